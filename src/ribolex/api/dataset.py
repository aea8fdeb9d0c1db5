"""`dataset`: positives and their controls."""

from typing import Any

from ribolex.api.assembly import Positives, Request, assemble
from ribolex.api.provenance import provenance, start_checksums
from ribolex.api.results import Result, finish, open_folder
from ribolex.api.running import running
from ribolex.core.sections import Findings
from ribolex.io.fasta import format_fasta
from ribolex.io.output import Destination
from ribolex.options.base import RunSettings
from ribolex.report.account import account_findings


def dataset(
    positives: Positives = None, *, output: Destination | None = None, **options: Any
) -> Result:
    """Make a study's sequences: `result.study.positives` and `result.study.controls`."""
    request = Request.of("dataset", positives, options)
    folder = open_folder(output, request.inputs, ("positive.fa", "control.fa"))
    with running(request.options[RunSettings]) as rng:
        start_checksums(request)
        study = assemble(request, rng)
        sides = {"positive.fa": study.bound, "control.fa": study.unbound}
        files: dict[str, str | bytes] = {
            name: format_fasta(study.sequences.take(side)) for name, side in sides.items()
        }
        parts = [Findings(summary=provenance(request), files=files), account_findings(study)]
        return finish(Findings.join([*parts, study.findings]), study, folder)
