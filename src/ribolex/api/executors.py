"""Running independent jobs in other processes, here or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager

from loky import ProcessPoolExecutor
lazy from distributed import Client

from ribolex.core.errors import InputError, UsageError
from ribolex.core.limits import usable_memory

_BYTES_A_WORKER = 3 << 30
_CONNECT_SECONDS = 15


def run_jobs[Key, Job, Outcome](
    function: Callable[[Job], Outcome],
    jobs: Mapping[Key, Job],
    *,
    scheduler: str | None,
    workers: int,
) -> Iterator[tuple[Key, Outcome | BaseException]]:
    """Each job's outcome as it ends, or the exception of a job that kept killing its worker.

    A worker's death fails every job of a local pool. Those run again together, and then one by
    one, so that only the job at fault is lost.
    """
    waiting = dict(jobs)
    for attempt in ("first", "again", "alone"):
        groups = [[key] for key in waiting] if attempt == "alone" else [list(waiting)]
        for keys in filter(None, groups):
            with _cluster(scheduler) if scheduler else _pool(min(workers, len(keys))) as executor:
                futures = {executor.submit(function, waiting[key]): key for key in keys}
                for future in as_completed(futures):
                    if (error := future.exception()) is None or attempt == "alone":
                        del waiting[futures[future]]
                        yield futures[future], error or future.result()


def affordable_workers(wanted: int) -> int:
    """No more workers than memory can hold, since each keeps its own genome."""
    return max(min(wanted, usable_memory() // _BYTES_A_WORKER), 1)


@contextmanager
def _pool(workers: int) -> Iterator[Executor]:
    pool = ProcessPoolExecutor(workers, initializer=_follow, initargs=(os.getpid(),))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """End this worker when the run that started it is killed, and leave interrupts to that run."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ImportError:
        raise UsageError("--scheduler needs Dask. Install ribolex's 'cluster' extra.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
