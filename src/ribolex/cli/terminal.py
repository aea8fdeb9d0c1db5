"""Messages and progress bars, on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import Lock

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from ribolex.core.progress import Display, displays, log


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


@contextmanager
def showing_progress(*, quiet: bool) -> Iterator[None]:
    """Show the library's messages, and its progress where a person is watching."""
    handler = _Messages()
    with ExitStack() as stack:
        stack.callback(log.setLevel, log.level)
        stack.callback(log.removeHandler, handler)
        log.setLevel(logging.WARNING if quiet else logging.INFO)
        log.addHandler(handler)
        if sys.stderr.isatty() and not quiet:
            displays.append(_bars(stack))
            stack.callback(displays.pop)
        yield


def _bars(stack: ExitStack) -> Display:
    """Bars show only while a task runs, so that they never mix with a table on the terminal."""
    title = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), title, BarColumn(), TimeElapsedColumn())
    progress = Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    stack.callback(progress.stop)
    lock = Lock()

    @contextmanager
    def show(description: str, total: int | None) -> Iterator[Callable[[], None]]:
        with lock:
            task = progress.add_task(description, total=total)
            progress.start()
        try:
            yield partial(progress.advance, task)
        finally:
            with lock:
                progress.remove_task(task)
                if not progress.tasks:
                    progress.stop()

    return show
