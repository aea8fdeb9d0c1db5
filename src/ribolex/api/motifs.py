"""`motifs`: only the motifs and their contexts."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.random import Generator

from ribolex.api.assembly import Positives, Request, assemble
from ribolex.api.provenance import provenance_findings, start_checksums
from ribolex.api.results import Result, finish, open_folder
from ribolex.api.running import running
from ribolex.core.progress import log
from ribolex.core.sections import Findings, Section
from ribolex.core.study import Study
from ribolex.inference.accuracy import Accuracy
from ribolex.io.folder import ResultFolder
from ribolex.io.motifs import read_motifs
from ribolex.io.output import Destination
from ribolex.io.text import Source
from ribolex.motif_engine.findings import find_motifs
from ribolex.options.base import RunSettings
from ribolex.options.motifs import MotifSettings
from ribolex.report.account import account_findings
from ribolex.report.answer import Evidence, answer
from ribolex.report.motifs import motif_part
from ribolex.report.pages import report_page
from ribolex.study.splits.folds import Split, make_split
from ribolex.study.splits.groups import group

MOTIF_FILES = ("report.html", "motifs.meme", "motifs.tsv", "context.tsv", "pairs.tsv")
_FOLDS = 4


def motifs(
    positives: Positives = None, *, output: Destination | None = None, **options: Any
) -> Result:
    """Find the significant motifs, best first, with no model."""
    request = Request.of("motifs", positives, options)
    folder = open_folder(output, request.inputs, MOTIF_FILES)
    with running(request.options[RunSettings]) as rng:
        start_checksums(request)
        check_library(request)
        study = group(assemble(request, rng))
        return conclude(request, study, make_split(study, _FOLDS, rng=rng), rng, folder)


def check_library(request: Request) -> None:
    """A fault in `--known` should show before the work, not after it."""
    if known := request.options[MotifSettings].known:
        read_motifs(known)


def conclude(
    request: Request,
    study: Study,
    split: Split,
    rng: Generator,
    folder: ResultFolder | None,
    *,
    model: Findings | None = None,
    accuracy: Accuracy | None = None,
) -> Result:
    """Find the motifs, and write the report with them and whatever a model found."""
    settings = request.options[MotifSettings]
    title = " + ".join(map(_title, request.files)) or _title(None)
    found = find_motifs(study, split, settings, rng=rng)
    parts, opposite = [motif_part(found, study)], None
    if study.control.method == "condition":
        opposite = find_motifs(_flipped(study, title), split, settings, rng=rng)
        parts.append(
            _of_controls(motif_part(opposite, _flipped(study, title)), _title(request.control))
        )
    evidence = Evidence(
        study=study,
        motifs=found.motifs,
        control_motifs=opposite.motifs if opposite else (),
        accuracy=accuracy,
        testable=bool(split.counted.any()),
    )
    verdict, origin = answer(evidence), provenance_findings(request)
    parts += [model or Findings(), account_findings(study), study.findings]
    lead = {
        "format": origin.summary["format"],
        "answer": verdict.sentence,
        "signal": evidence.signal,
    }
    findings = Findings.join([Findings(summary=lead), *parts, origin])
    page = report_page(title, verdict, findings.sections)
    result = finish(replace(findings, files={"report.html": page, **findings.files}), study, folder)
    log.info("%s", verdict.sentence)
    if folder:
        log.info("The report is %s", folder.path / "report.html")
    return replace(result, motifs=[each.motif for each in found.motifs])


def _flipped(study: Study, name: str) -> Study:
    control = replace(study.control, description=f"the peaks of {name}")
    return replace(study, labels=~study.labels, control=control, anchors={})


def _of_controls(findings: Findings, name: str) -> Findings:
    """The other condition's motifs, under names of their own."""
    return Findings(
        [
            Section(
                "The other way", [f"Here the positives are those of {name}.", *findings.sections]
            )
        ],
        {f"control_{key}": value for key, value in findings.summary.items()},
        {f"control_{file}": content for file, content in findings.files.items()},
        {f"control_{file}": content for file, content in findings.tables.items()},
    )


def _title(given: object) -> str:
    if not isinstance(given, str | Path | Source) or str(given) == "-":
        return "Sequences"
    return Path(str(given).removesuffix(".gz")).stem
