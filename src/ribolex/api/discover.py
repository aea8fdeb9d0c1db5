"""`discover`: the whole study."""

from dataclasses import replace
from typing import Any

from ribolex.api.assembly import Positives, Request, assemble
from ribolex.api.motifs import MOTIF_FILES, check_library, conclude
from ribolex.api.provenance import start_checksums
from ribolex.api.results import Result, open_folder
from ribolex.api.running import running
from ribolex.api.train import check_alphabet, fit_study
from ribolex.core.sections import Findings
from ribolex.genome.reference import Reference
from ribolex.inference.accuracy import measure
from ribolex.io.output import Destination
from ribolex.io.text import MODEL_NAME
from ribolex.options.base import RunSettings
from ribolex.options.study import ReferenceSettings
from ribolex.report.heldout import doubted, heldout_findings
from ribolex.report.models import model_part
from ribolex.report.sites import site_findings

DISCOVER_FILES = (*MOTIF_FILES, "sites.bed", "scores.tsv", MODEL_NAME)


def discover(
    positives: Positives = None, *, output: Destination | None = None, **options: Any
) -> Result:
    """Make controls, cross-fit a model, call its sites, find motifs and write a report.

    `control` may be sequences in memory, like `positives`. Without `output` nothing is written,
    and the result still holds every file.
    """
    return run_discovery(Request.of("discover", positives, options), output)


def run_discovery(
    request: Request, output: Destination | None, reference: Reference | None = None
) -> Result:
    check_alphabet(request)
    folder = open_folder(output, request.inputs, DISCOVER_FILES)
    with running(request.options[RunSettings]) as rng:
        start_checksums(request)
        check_library(request)
        fit = fit_study(assemble(request, rng, reference), request, rng)
        study, space = fit.study, request.options[ReferenceSettings].space
        accuracy = measure(study, fit.scores, split=fit.split, rng=rng)
        predictor = fit.predictor(fit.recipe(accuracy, space=space))
        signal = bool(accuracy and accuracy.signal)
        own = model_part(predictor.members[0].explain(fit.folds(), signal=signal, rng=rng))
        parts = [
            site_findings(study, fit.sites(), blocks=predictor.space == "spliced", signal=signal),
            heldout_findings(fit, accuracy),
            own if signal else doubted(own),
            Findings(files={MODEL_NAME: predictor.to_bytes()}),
        ]
        model = Findings.join(parts)
        result = conclude(request, study, fit.split, rng, folder, model=model, accuracy=accuracy)
    return replace(result, model=predictor)
