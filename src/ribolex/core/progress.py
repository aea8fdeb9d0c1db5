"""Messages and progress. The library only announces them; the command line shows them."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from ribolex.core.threads import checkpoint

type Display = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]
"""Shows a task, given its description and total, and yields a function that advances it."""

log = logging.getLogger("ribolex")
displays: list[Display] = []
"""Where tasks are shown. Like the handlers of `log`, the command line adds its own."""


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Announce a piece of work; call what this yields after each of its `total` steps."""
    with displays[-1](description, total) if displays else nullcontext(lambda: None) as advance:
        yield advance


def track[Item](items: Collection[Item], description: str) -> Iterator[Item]:
    """Iterate over `items` as the steps of a task that an interrupt can end."""
    with task(description, len(items)) as advance:
        for item in items:
            checkpoint()
            yield item
            advance()
