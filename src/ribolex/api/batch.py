"""`batch`: `discover` for every row of a manifest."""

import json
import os
import re
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import polars as pl

from ribolex.api.assembly import Request
from ribolex.api.commands import COMMANDS
from ribolex.api.discover import run_discovery
from ribolex.api.executors import affordable_workers, run_jobs
from ribolex.api.options import Options, option_types
from ribolex.api.provenance import provenance
from ribolex.api.settings import BatchSettings
from ribolex.core.errors import BatchError, InputError, RibolexError, UsageError
from ribolex.core.progress import log, task
from ribolex.core.threads import limit_threads, thread_count
from ribolex.genome.reference import Reference, open_reference
from ribolex.io.folder import ResultFolder
from ribolex.io.manifest import Row, check_name, read_manifest
from ribolex.io.motifs import read_motifs
from ribolex.io.output import Destination
from ribolex.io.text import PathLike, Source
from ribolex.io.tsv import format_tsv
from ribolex.options.base import RunSettings
from ribolex.options.models import MODELS
from ribolex.options.study import ReferenceSettings
from ribolex.report.index import Entry, index_page, index_table

_MODEL_OPTIONS = {name: option_types(kind.settings) for name, kind in MODELS.items()}
_OPTIONS = {
    name: kind
    for types in (
        *map(option_types, (*COMMANDS["discover"].settings, RunSettings)),
        *_MODEL_OPTIONS.values(),
    )
    for name, kind in types.items()
}


class Job(NamedTuple):
    request: Request
    folder: Path


def batch(manifest: PathLike, *, output: Destination, **options: Any) -> pl.DataFrame:
    """Run the rows that are new or changed, and return a table of all rows.

    Options apply to every row that does not set its own. If any row fails, the others are still
    finished and indexed, and then `BatchError` is raised.
    """
    own = {name: options.pop(name, None) for name in option_types(BatchSettings)}
    settings = Options(own, [BatchSettings])[BatchSettings]
    shared = COMMANDS["discover"].parse(_for_model(options))
    for path in shared.files():
        if str(path) == "-" or path.is_fifo():
            raise UsageError(
                f"{Source(path)}: each row reads this, so it must be a file, not a pipe."
            )
    threads = shared[RunSettings].threads or thread_count()
    source, root = Source.of(manifest), Path(output).absolute()
    index = ResultFolder(output, [source])
    index.check(("index.html", "index.tsv"))
    rows = read_manifest(source)
    if notes := sorted({column for row in rows for column in row.cells} - {"positives", *_OPTIONS}):
        log.warning("%s: ignoring columns that name no option: %s.", source, ", ".join(notes))
    options.pop("threads", None)  # They are shared out among the rows.
    jobs, errors = {}, {}
    for row in rows:
        try:
            check_name(row.name)
            job = Job(_request(row, source.path.parent, options), root / row.name)
            if not _is_done(job):
                jobs[row.line] = job
        except RibolexError as error:
            errors[row.line] = str(error)
    log.info(
        "%s rows, of which %s are already done.", len(rows), len(rows) - len(jobs) - len(errors)
    )
    errors |= _run_all(jobs, settings, threads)
    entries = [_entry(row, root, errors.get(row.line)) for row in rows]
    table = index_table(entries)
    index.write(
        {"index.html": index_page(source.path.stem, entries), "index.tsv": format_tsv(table)}
    )
    log.info("The index is %s", index.path / "index.html")
    if errors:
        causes = [
            f"\n  line {r.line} ({r.name}): {errors[r.line]}" for r in rows if r.line in errors
        ]
        raise BatchError(f"{source}: {len(errors)} of {len(rows)} rows failed:" + "".join(causes))
    return table


def _run_all(jobs: dict[int, Job], settings: BatchSettings, threads: int) -> dict[int, str]:
    """The error of each job that fails."""
    workers = min(settings.workers or affordable_workers(threads), max(len(jobs), 1))
    # On a cluster, the scheduler gives each job one of a worker's threads.
    share = 1 if settings.scheduler else max(threads // workers, 1)
    sized = {line: (job, share) for line, job in jobs.items()}
    errors = {}
    with task("Running rows", len(jobs)) as advance:
        for line, error in run_jobs(_run, sized, scheduler=settings.scheduler, workers=workers):
            if isinstance(error, BaseException):
                errors[line] = f"its worker died or failed ({type(error).__name__}: {error})."
            elif error:
                errors[line] = error
            log.info("%s: %s", jobs[line].folder.name, "failed" if error else "done")
            advance()
    return errors


def _for_model(options: dict[str, Any]) -> dict[str, Any]:
    """Less the options of other models, which may be meant for other rows."""
    others = {name for types in _MODEL_OPTIONS.values() for name in types}
    others -= set(_MODEL_OPTIONS.get(options.get("model") or next(iter(MODELS)), ()))
    return {name: value for name, value in options.items() if name not in others}


def _request(row: Row, home: Path, shared: dict[str, Any]) -> Request:
    """Paths become absolute, since a worker may run in another folder."""
    options = {name: value for name, value in shared.items() if value is not None}
    for name, value in options.items():
        if name in _OPTIONS and _OPTIONS[name].base is Path:
            paths = value if isinstance(value, list | tuple) else [value]
            options[name] = _one_or_all(name, [Path(each).absolute() for each in paths])
    for name, cell in row.cells.items():
        if name in _OPTIONS:
            is_file = _OPTIONS[name].base is Path
            options[name] = _one_or_all(name, _paths(cell, home)) if is_file else cell
    if "positives" not in row.cells and "coding_exons" not in options:
        raise InputError("the row has no positives.")
    positives = _paths(row.cells["positives"], home) if "positives" in row.cells else None
    return Request.of("discover", positives, _for_model(options))


def _one_or_all(name: str, paths: list[Path]) -> Path | list[Path]:
    if len(paths) > 1 and not _OPTIONS[name].many:
        raise UsageError(f"{name} takes one file, not {len(paths)}.")
    return paths if _OPTIONS[name].many else paths[0]


def _paths(cell: str, home: Path) -> list[Path]:
    """The files of a cell: beside the manifest, or else in the working folder."""

    def find(word: str) -> Path:
        path = Path(os.path.expanduser(word))  # noqa: PTH111 (Path's raises for an unknown user)
        is_here = Source(path).files() and not Source(home / path).files()
        return (path if is_here else home / path).absolute()

    words = [cell] if Source(find(cell)).files() else re.split(r"\s*[,;]\s*", cell)
    return [find(word) for word in words]


def _is_done(job: Job) -> bool:
    wanted = provenance(job.request)
    if not ResultFolder(job.folder).is_whole() or not (job.folder / "summary.json").is_file():
        return False
    summary = _summary(job.folder)
    return all(summary.get(key) == value for key, value in wanted.items())


def _summary(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "summary.json").read_text("utf-8")))


def _entry(row: Row, root: Path, error: str | None) -> Entry:
    if error:
        return Entry(row.name, error=error)
    return Entry(row.name, _summary(root / row.name), read_motifs(root / row.name / "motifs.meme"))


def _run(sized: tuple[Job, int]) -> str | None:
    """One row, in a worker. Returns what was wrong with it, if anything."""
    (request, folder), threads = sized
    try:
        settings = request.options[ReferenceSettings]
        files = (settings.genome, settings.annotation)
        with _opening:
            reference = _reference(settings, tuple(Source(f).checksum() for f in files if f))
        with limit_threads(threads):
            run_discovery(request, folder, reference)
    except RibolexError as error:
        return str(error)
    return None


_opening = Lock()


@lru_cache(maxsize=1)
def _reference(settings: ReferenceSettings, checksums: tuple[str, ...]) -> Reference:
    """A worker keeps its genome and annotation for as long as rows share them, unchanged."""
    return open_reference(settings, keep=True)
