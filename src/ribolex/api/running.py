"""The steps that commands share: their signature and threads, making a study, and delivering it."""

import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import MISSING, Field, replace
from functools import wraps
from inspect import Parameter, getdoc, signature
from threading import Thread
from typing import Any

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from ribolex.api.commands import Command, Discover, Motifs, StudyCommand, Train
from ribolex.core.errors import InputError, UsageError
from ribolex.core.progress import log
from ribolex.core.threads import limit_threads, thread_count
from ribolex.io.source import Source
from ribolex.options.base import describe, flag, is_positional, option_fields
from ribolex.options.results import ReportSettings
from ribolex.options.running import names_atlas
from ribolex.options.study import PeakSettings
lazy from ribolex.api.results import Output
lazy from ribolex.core.study import Study
lazy from ribolex.genome.reference import Reference, open_reference
lazy from ribolex.io.folder import ResultFolder
lazy from ribolex.report.controls import given_notes, without_sites
lazy from ribolex.report.inputs import account_lines, rerun_section
lazy from ribolex.report.methods import methods_paragraph
lazy from ribolex.report.page import Page, Section
lazy from ribolex.results.outputs import (
    REPORT_NAME,
    SUMMARY_FORMAT,
    SUMMARY_NAME,
    When,
    files_of,
    format_json,
)
lazy from ribolex.results.study import Input, InputTables, Provenance
lazy from ribolex.study.build import build_study, peak_sources
lazy from ribolex.study.controls.conditions import name_first_side


def command[Request: Command](
    kind: type[Request],
) -> Callable[[Callable[[Request], Any]], Callable[..., Any]]:
    """Let a function of a request be called with the request's inputs and options.

    `help()` reads the signature from here. Editors and type checkers read `__init__.pyi`.
    """

    def decorate(run: Callable[[Request], Any]) -> Callable[..., Any]:
        @wraps(run)
        def function(*arguments: Any, **keywords: Any) -> Any:
            return run(kind.parse(*arguments, **keywords))

        parameters = [_parameter(spec) for spec in option_fields(kind).values()]
        vars(function)["__signature__"] = signature(run).replace(parameters=parameters)
        function.__doc__ = _with_arguments(getdoc(run) or "", kind)
        return function

    return decorate


def _parameter(spec: Field[Any]) -> Parameter:
    kind = Parameter.POSITIONAL_OR_KEYWORD if is_positional(spec) else Parameter.KEYWORD_ONLY
    default = Parameter.empty if spec.default is MISSING else spec.default
    return Parameter(spec.name, kind, default=default, annotation=spec.type)


def _with_arguments(doc: str, kind: type[Command]) -> str:
    specs = option_fields(kind).values()
    output = f"where to write {kind.writes}; without it, nothing is written"
    lines = [f"{spec.name}: {describe(spec) if spec.metadata else output}" for spec in specs]
    wrapper = textwrap.TextWrapper(92, initial_indent=" " * 4, subsequent_indent=" " * 8)
    return doc.replace("Returns:", "\n".join(["Args:", *map(wrapper.fill, lines), "", "Returns:"]))


@contextmanager
def running(request: Command) -> Iterator[Generator]:
    """Apply the limit on threads, and yield the run's random generator.

    BLAS and PyTorch keep to one thread: ribolex spreads its own work, and sums then round the
    same way however many cores there are. The caller gets both back as they were.
    """
    for role, source in request.sources():  # A fault in the last must not wait for the work.
        is_model = names_atlas(source) or len(source.files()) > 1
        if not (is_model or (role == "models" and str(source).isalpha())):  # It may be a word.
            source.head(1)
    before = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else thread_count()
    try:
        with limit_threads(request.run.threads), threadpool_limits(1, "blas"):
            yield np.random.default_rng(request.run.seed)
    finally:
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(before)


def make_study(
    request: StudyCommand,
    reference: Reference | None = None,
    *,
    rng: Generator,
    scorable: int | None = None,
    may_be_empty: bool = False,
) -> Study:
    """Build the request's study, and tell the user what became of the input.

    It is empty where the crosslinks give no sites, which is an error unless `may_be_empty`.
    """
    if not has_peaks(request):
        # No error, since the options of a batch reach rows of every kind.
        names = [
            *option_fields(PeakSettings),
            "repeats",
            *["genome"] * (not request.study.controls.coding_exons),
        ]
        if idle := ", ".join(flag(name) for name in names if name in request.given - {"columns"}):
            log.warning("Only peaks take %s. These sequences are used as they are.", idle)
    reference = reference or open_reference(request.study.reference)
    study = build_study(request.positives, request.study, reference, rng=rng, scorable=scorable)
    if isinstance(request, Motifs) and request.report.name:
        study = name_first_side(study, request.report.name)
    if not len(study):
        if not may_be_empty:
            advice = "Give peaks, or raise --site-fdr."
            raise InputError(f"{title_of(request)}: {without_sites(study)} {advice}")
        return study
    for note in given_notes(study):
        log.warning("%s", note)
    for line in account_lines(study):
        log.info("%s", line)
    return study


def has_peaks(request: StudyCommand) -> bool:
    sides = request.positives, request.study.controls.control
    return bool(request.study.counts.crosslinks) or any(
        peak_sources(side, request.study) for side in sides
    )


def title_of(request: StudyCommand) -> str:
    """The names of the files of positives, or else of crosslinks."""
    wanted = "crosslinks" if request.positives is None else "positives"
    files = [each for role, each in request.sources() if role == wanted and each.files()]
    return " + ".join(each.stem for each in files) or "Sequences"


class Delivery[Made: Output]:
    """Refuses before the work a folder that could not take the result, and afterwards fills it."""

    def __init__(
        self,
        kind: type[Made],
        request: Command,
        report: ReportSettings | None,
        run: When | None = None,
    ) -> None:
        """Without `report` there is no page. `run` says which of the files may be written."""
        self._kind, self._request, self._folder = kind, request, None
        self._report = None if report is None or report.no_report else report
        self._run = (run or When.ALWAYS) | (When.REPORT if self._report else When.ALWAYS)
        if request.output in ("", "-"):
            raise UsageError("This command writes a folder. Give -o the folder's name.")
        if request.output is not None:
            names = [file.name for file in files_of(kind, self._run)]
            self._folder = ResultFolder(request.output, request.inputs)
            self._folder.check([*names, *[REPORT_NAME] * bool(self._report), SUMMARY_NAME])

    def deliver(self, tables: InputTables, page: Page | None, **held: Any) -> Made:
        """Make the result, with what else its class holds. Write it, and say what it found."""
        provenance = provenance_of(self._request)
        answer = page.answer.summary if page else {}
        if page:
            answer["methods"] = methods = methods_paragraph(provenance, page.methods)
            sections = [*page.sections, Section("Methods", [methods]), rerun_section(provenance)]
            protein = provenance.options.get("alphabet") == "protein"
            page = replace(page, sections=sections, protein=protein)
        summary = format_json(
            {"format": SUMMARY_FORMAT} | answer | tables.summary | provenance.summary
        )
        result = self._kind.of(tables, self._run, summary, page, self._report, **held)
        if self._folder:
            self._folder.write(result.files)
        if answer:
            log.info("%s", "\n  ".join([answer["answer"], *answer["caveats"]]))
        if self._folder and self._report:
            log.info("The report is %s", self._folder.path / REPORT_NAME)
        return result


def start_checksums(sources: Iterable[Source]) -> None:
    """Hash the files on a spare thread, so that a genome's checksum is ready when it is wanted."""

    def hash_files() -> None:
        for source in sources:
            with suppress(InputError, OSError):  # Reading the file will say what is wrong.
                if source.path.is_file():
                    source.checksum()

    if thread_count() > 1:
        Thread(target=hash_files, daemon=True).start()


def provenance_of(request: Command) -> Provenance:
    specs = option_fields(type(request))
    subject = next(name for name, spec in specs.items() if is_positional(spec))
    idle = {subject, "output", "threads"}  # No result depends on the last two.
    idle |= request.fitting.unused_options() if isinstance(request, Train | Discover) else set()
    options = request.values()
    roles = [name for name, spec in specs.items() if "usage" in spec.metadata]
    on_disk = {role for role, source in request.sources() if source.content is None}
    in_memory = tuple(role for role in roles if options[role] is not None and role not in on_disk)
    options |= dict.fromkeys(in_memory)
    files = (each for each in request.sources() if not names_atlas(each[1]))
    sources = sorted(files, key=lambda each: each[0] != subject)
    return Provenance(
        command=request.command,
        subject=subject,
        options={name: _plain(value) for name, value in options.items() if name not in idle},
        given=request.given,
        inputs=[Input(role, str(source.path), source.checksum()) for role, source in sources],
        in_memory=in_memory,
    )


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return str(value.path) if isinstance(value, Source) else value
