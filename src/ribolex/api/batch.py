"""`batch`: `discover` for every row of a manifest, in other processes or on a Dask cluster."""

import json
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import polars as pl
from loky import ProcessPoolExecutor
lazy from distributed import Client

from ribolex.api.commands import Batch, Discover
from ribolex.api.discover import run_discovery
from ribolex.api.results import BatchResult
from ribolex.api.running import command, provenance_of
from ribolex.core.errors import BatchError, InputError, RibolexError, UsageError
from ribolex.core.progress import log, task
from ribolex.core.threads import limit_threads, thread_count, usable_memory
from ribolex.genome.reference import Reference, open_reference
from ribolex.io.folder import ResultFolder
from ribolex.io.manifest import Row, cell_paths, check_name, read_manifest
from ribolex.io.motifs import read_motifs
from ribolex.io.source import Source, as_source
from ribolex.options.base import NO_ATLAS, Kind, option_fields
from ribolex.options.models import ModelSettings
from ribolex.options.study import ReferenceSettings
from ribolex.report.batch import index_page
from ribolex.results.batch import BatchTables, Entry
from ribolex.results.outputs import INDEX_NAME, SUMMARY_NAME, StudyOutputs, When, files_of

__all__ = ["batch"]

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


_OPTIONS = {
    name: Kind.of(spec)
    for name, spec in option_fields(Discover).items()
    if name not in ("positives", "output")
}
_references: dict[object, Reference] = {}
"""A worker keeps its genome and annotation for as long as rows share them, unchanged."""
_opening = Lock()


@command(Batch)
def batch(request: Batch) -> pl.DataFrame:
    """Run `discover` for the rows of a manifest that are new or changed.

    Options apply to every row that does not set its own. If any row fails, the others are still
    finished and indexed, and then `BatchError` is raised.

    Returns:
        A table of all rows.
    """
    if request.output is None:
        raise UsageError("A batch writes a folder. Give its name as output.")
    source = as_source(request.manifest, "manifest")
    for shared in request.inputs:
        if shared is not source and (str(shared.path) == "-" or shared.path.is_fifo()):
            raise UsageError(f"{shared}: each row reads this, so it must be a file, not a pipe.")
    # The threads are shared out among the rows.
    options = {n: v for n, v in request.given_values().items() if n in _OPTIONS and n != "threads"}
    threads, root = request.run.threads or thread_count(), Path(request.output).absolute()
    index = ResultFolder(request.output, [source])
    index.check([INDEX_NAME, *(file.name for file in files_of(BatchResult))])
    rows = read_manifest(source)
    if notes := sorted({column for row in rows for column in row.cells} - {"positives", *_OPTIONS}):
        log.warning("%s: ignoring columns that name no option: %s.", source, ", ".join(notes))
    jobs, errors = {}, {}
    for row in rows:
        try:
            check_name(row.name)
            job = _request(row, source.path.parent, options, root / row.name)
            if not _is_done(job, root / row.name):
                jobs[row.line] = job
        except RibolexError as error:
            errors[row.line] = str(error)
    log.info(
        "%s rows, of which %s are already done.", len(rows), len(rows) - len(jobs) - len(errors)
    )
    errors |= _run_all(jobs, request, threads)
    tables = BatchTables([_entry(row, root, errors.get(row.line)) for row in rows])
    page = index_page(request.report.name or (source.stem if source.files() else "Batch"), tables)
    report = None if request.report.no_report else request.report
    index.write(BatchResult.of(tables, When.ALWAYS, None, page, report, folder=root).files)
    log.info("The index is %s", index.path / (INDEX_NAME if report else BatchResult.index.name))
    if errors:
        causes = [
            f"\n  line {r.line} ({r.name}): {errors[r.line]}" for r in rows if r.line in errors
        ]
        raise BatchError(f"{source}: {len(errors)} of {len(rows)} rows failed:" + "".join(causes))
    return tables.index


def _run_all(jobs: dict[int, Discover], settings: Batch, threads: int) -> dict[int, str]:
    """The error of each job that fails. One process opens a GPU, and takes its rows in turn."""
    errors = {}
    with task("Running rows", len(jobs)) as advance:
        for device in sorted({job.run.device for job in jobs.values()}):
            own = {line: job for line, job in jobs.items() if job.run.device == device}
            wanted = settings.workers or affordable_workers(threads)
            workers = min(wanted, len(own)) if device == "cpu" else 1
            # On a cluster, the scheduler gives each job one of a worker's threads.
            share = 1 if settings.scheduler else max(threads // workers, 1)
            sized = {line: (job, share) for line, job in own.items()}
            for line, error in run_jobs(_run, sized, scheduler=settings.scheduler, workers=workers):
                if isinstance(error, BaseException):
                    errors[line] = f"its worker died or failed ({type(error).__name__}: {error})."
                elif error:
                    errors[line] = error
                log.info("%s: %s", jobs[line].report.name, "failed" if error else "done")
                advance()
    return errors


def _request(row: Row, home: Path, shared: dict[str, Any], folder: Path) -> Discover:
    options = {name: _absolute(value) for name, value in shared.items()} | {"name": row.name}
    for name, cell in row.cells.items():
        if name in _OPTIONS:
            is_file = _OPTIONS[name].base is Source and cell != NO_ATLAS
            options[name] = _one_or_all(name, cell_paths(cell, home)) if is_file else cell
    if options.get("device", "auto") == "auto":
        options["device"] = "cpu"  # Or every worker would open the one GPU.
    if "positives" not in row.cells and not options.keys() & {"coding_exons", "crosslinks"}:
        raise InputError("the row has no positives.")
    positives = cell_paths(row.cells["positives"], home) if "positives" in row.cells else None
    # The options of other models may be meant for other rows.
    unused = ModelSettings.of(model=options.get("model", ModelSettings.model)).unused_options()
    used = {name: value for name, value in options.items() if name not in unused}
    return Discover.parse(positives, output=folder, **used)


def _absolute(value: Any) -> Any:
    """A worker may run in another folder."""
    if isinstance(value, tuple):
        return tuple(map(_absolute, value))
    return value.path.absolute() if isinstance(value, Source) and value.content is None else value


def _one_or_all(name: str, paths: list[Path]) -> Path | list[Path]:
    if len(paths) > 1 and not _OPTIONS[name].many:
        raise UsageError(f"{name} takes one file, not {len(paths)}.")
    return paths if _OPTIONS[name].many else paths[0]


def _is_done(job: Discover, folder: Path) -> bool:
    wanted = provenance_of(job).summary
    if not ResultFolder(folder).is_whole() or not (folder / SUMMARY_NAME).is_file():
        return False
    summary = _summary(folder)
    return all(summary.get(key) == value for key, value in wanted.items())


def _summary(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / SUMMARY_NAME).read_text("utf-8")))


def _entry(row: Row, root: Path, error: str | None) -> Entry:
    if error:
        return Entry(row.name, error=error)
    folder = root / row.name
    table, meme = folder / StudyOutputs.words.name, folder / StudyOutputs.motif_meme.name
    words = StudyOutputs.words.frame(table.read_bytes()) if table.is_file() else None
    return Entry(row.name, _summary(folder), read_motifs(meme), words)


def _run(sized: tuple[Discover, int]) -> str | None:
    """One row, in a worker. Returns what was wrong with it, if anything."""
    request, threads = sized
    try:
        shared = option_fields(ReferenceSettings)
        files = [(role, each) for role, each in request.sources() if role in shared]
        key = (
            request.study.reference.space,
            tuple((role, each.path, each.checksum()) for role, each in files),
        )
        with _opening:
            if key not in _references:
                _references.clear()
                _references[key] = open_reference(request.study.reference, keep=True)
            reference = _references[key]
        with limit_threads(threads):
            run_discovery(request, reference, index=f"../{INDEX_NAME}")
    except RibolexError as error:
        return str(error)
    return None
