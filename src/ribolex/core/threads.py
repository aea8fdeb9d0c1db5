"""Spreading work over the cores of a job, with results that do not depend on their number.

SLURM confines a job in a control group deep in the tree, where loky and Dask, which read only the
root's limits, do not look.
"""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from threading import Event, local
lazy from concurrent.futures import ThreadPoolExecutor, as_completed

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MEGABYTE = 1 << 20


@cache
def usable_cores() -> int:
    """The least of the cores that it may run on, its CPU quota, and what SLURM granted."""
    counts = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for group in _control_groups("cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                counts.append(math.ceil(quota / period))
    return min([*counts, *_granted("SLURM_CPUS_PER_TASK"), *_granted("SLURM_CPUS_ON_NODE")])


def usable_memory() -> int:
    """Bytes: the least of the machine's, its control groups' limits, and what SLURM granted."""
    sizes = [sys.maxsize]
    if sys.platform != "win32":
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for group in _control_groups("memory"):
        sizes += _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes")
    sizes += [size * _MEGABYTE for size in _granted("SLURM_MEM_PER_NODE")]
    sizes += [size * _MEGABYTE * usable_cores() for size in _granted("SLURM_MEM_PER_CPU")]
    return min(sizes)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's groups and of all above them, in version 1 or 2."""
    for line in _read(_MEMBERSHIPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            # CentOS 7 lists `cpuacct,cpu`, and calls that folder `cpu,cpuacct`.
            for top in {controllers, ",".join(sorted(controllers.split(",")))}:
                yield from (_GROUPS / top / each for each in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """The limits in these files. Where there is none, a file says `max` or -1, or is missing."""
    return [int(word) for name in names for word in _read(group / name).split() if word.isdigit()]


def _granted(variable: str) -> list[int]:
    """The variable's number, if it sets a limit: to SLURM, 0 means all that the node has."""
    value = os.environ.get(variable, "")
    return [int(value)] if value.isdigit() and int(value) else []


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""


_limits: list[int] = []
"""The limits in force in this process, as BLAS and PyTorch keep theirs. The latest holds."""


class _AbandonedError(Exception):
    """Ends a worker whose caller was interrupted or has failed."""


class _Worker(local):
    """In a thread of `thread_map`, its share of the cores and the events that end it early."""

    share = 0
    stops: tuple[Event, ...] = ()


_worker = _Worker()


def thread_count() -> int:
    """How many threads the running code may use."""
    return _worker.share or next(reversed(_limits), 0) or usable_cores()


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    _limits.append(limit := count or thread_count())
    try:
        yield
    finally:
        del _limits[len(_limits) - 1 - _limits[::-1].index(limit)]


def checkpoint() -> None:
    """Call this in long loops, so that an interrupt need not wait for them."""
    if any(stop.is_set() for stop in _worker.stops):
        raise _AbandonedError


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """`function` of each item, in order. Calls within a call share their caller's threads.

    The first failure ends the other calls at their next `checkpoint`, and is raised.
    """
    items, stop = list(items), Event()
    count = min(thread_count(), len(items)) or 1
    share, stops = thread_count() // count, (stop, *_worker.stops)

    def call(item: Item) -> Result:
        checkpoint()
        return function(item)

    def enlist() -> None:
        _worker.share, _worker.stops = share, stops

    if count == 1:
        return [call(item) for item in items]
    with ThreadPoolExecutor(count, initializer=enlist) as pool:
        try:
            futures = [pool.submit(call, item) for item in items]
            for future in as_completed(futures):
                future.result()
        finally:
            stop.set()
    return [future.result() for future in futures]


def chunks(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(count)`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
