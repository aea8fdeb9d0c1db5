"""Spreading work over cores, with results that do not depend on how many there are."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Event, Thread, current_thread

from ribolex.core.limits import usable_cores

_limits: list[int] = []
"""The limits in force in this process, as BLAS and PyTorch keep theirs. The latest holds."""


class _AbandonedError(Exception):
    """Ends a worker whose caller was interrupted or has failed."""


class _Worker(Thread):
    """A thread of `thread_map`, with its share of the cores and the events that end it early."""

    def __init__(self, work: Callable[[], None], share: int, stop: Event) -> None:
        super().__init__(target=work)
        caller = current_thread()
        self.share = share
        self.stops: list[Event] = [stop, *(caller.stops if isinstance(caller, _Worker) else ())]


def thread_count() -> int:
    """How many threads the running code may use."""
    if isinstance(thread := current_thread(), _Worker):
        return thread.share
    return next(reversed(_limits), 0) or usable_cores()


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    _limits.append(limit := count or thread_count())
    try:
        yield
    finally:
        del _limits[len(_limits) - 1 - _limits[::-1].index(limit)]


def checkpoint() -> None:
    """Call this in long loops, so that an interrupt need not wait for them."""
    if isinstance(thread := current_thread(), _Worker) and any(s.is_set() for s in thread.stops):
        raise _AbandonedError


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """`function` of each item, in order. Calls within a call share their caller's threads.

    The first failure ends the other calls at their next `checkpoint`, and is raised.
    """
    items = list(items)
    count = min(thread_count(), len(items))
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    turns, stop = iter(range(len(items))), Event()

    def work() -> None:
        try:
            for index in turns:
                checkpoint()
                results[index] = function(items[index])
        except BaseException as error:
            failures.append(error)
            stop.set()

    if count > 1:
        _run([_Worker(work, thread_count() // count, stop) for _ in range(count)], stop)
    else:
        work()
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


def _run(workers: list[_Worker], stop: Event) -> None:
    """Wait for the workers. An interrupt stops them first."""
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    finally:
        stop.set()
        for worker in filter(Thread.is_alive, workers):
            worker.join()


def chunks(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(count)`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
