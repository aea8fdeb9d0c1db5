"""The entry point: messages, progress bars, and the one place where errors become exit statuses."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Lock

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

import ribolex
from ribolex.cli.parser import parse
from ribolex.core.errors import RibolexError, UsageError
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


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        _execute(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        return 0
    except (Exception, KeyboardInterrupt) as error:
        if "--debug" in arguments:
            raise
        status, message = _explain(error)
        with suppress(OSError):  # After a hang-up there is no terminal to write to.
            print(f"error: {message}", file=sys.stderr)
        return status
    return 0


def _execute(arguments: list[str]) -> None:
    name, keywords = parse(arguments)
    keywords.pop("debug", None)
    # Both libraries size their thread pools as they load, which is next.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if keywords.get("threads", "").isdigit() and int(keywords["threads"]):
        os.environ.setdefault("POLARS_MAX_THREADS", keywords["threads"])

    with showing_progress(quiet=keywords.pop("quiet", False)):
        getattr(ribolex, name.replace(" ", "_"))(**keywords)


def _explain(error: BaseException) -> tuple[int, str]:
    match error:
        case KeyboardInterrupt():
            return 130, "interrupted."
        case UsageError():
            return 2, str(error)
        case RibolexError():
            return 1, str(error)
        case MemoryError():
            return 1, "out of memory. Use fewer peaks (--top) or fewer --threads."
    return 1, f"{type(error).__name__}: {error}. This is a bug in ribolex; --debug shows where."


def run() -> None:
    """The program. It skips the interpreter's slow teardown, which has nothing left to save."""
    gc.set_threshold(200_000)  # At the default, collections take a quarter of the imports' time.
    for sent in signal.Signals:
        # These end a run as an interrupt does, with its drafts removed. `nohup` is obeyed.
        if sent.name in ("SIGTERM", "SIGHUP") and signal.getsignal(sent) == signal.SIG_DFL:
            signal.signal(sent, signal.default_int_handler)
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed, as by `2>&-`.
            setattr(sys, name, Path(os.devnull).open("r+"))  # noqa: SIM115
    status = main()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)
