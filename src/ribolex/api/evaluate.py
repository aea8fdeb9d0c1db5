"""`evaluate`: a model's accuracy on new data."""

from collections.abc import Iterable
from typing import Any

from numpy.random import Generator

from ribolex.api.assembly import Positives, Request, assemble, read_sides
from ribolex.api.inputs import ModelInput, is_path, load_model
from ribolex.api.results import format_json
from ribolex.api.running import running
from ribolex.core.errors import InputError
from ribolex.core.metrics import auroc
from ribolex.core.progress import log, task
from ribolex.core.records import Records
from ribolex.core.study import Study
from ribolex.genome.reference import open_reference
from ribolex.inference.accuracy import measure
from ribolex.inference.predictor import TrainedModel
from ribolex.io.kinds import kind_of
from ribolex.io.output import Destination, optional_output
from ribolex.io.text import Source
from ribolex.options.base import RunSettings
from ribolex.options.study import ControlSettings, ReferenceSettings
from ribolex.report.account import account_findings
from ribolex.study.controls.given import CONTROL as GIVEN
from ribolex.study.splits.groups import group


def evaluate(
    model: ModelInput,
    positives: Positives = None,
    *,
    output: Destination | None = None,
    **options: Any,
) -> dict[str, Any]:
    """`auroc` and `aupr`, with 95% intervals. Peaks are cut as the model's own windows were."""
    request = Request.of("evaluate", positives, options)
    writing = optional_output(output, [model, *request.inputs])
    with running(request.options[RunSettings]) as rng, writing as stream:
        predictor = load_model(model, device=request.options[RunSettings].device)
        trained: dict[str, Any] = {"alphabet": predictor.alphabet.name}
        if _holds_peaks([*request.files, request.control]):
            trained |= {"window": predictor.window, "space": predictor.space}
        request = Request.of("evaluate", positives, trained | options)
        study = group(_study(request, predictor, rng))
        with task("Scoring"):
            accuracy = measure(study, predictor.score(study.sequences), rng=rng)
        if accuracy is None:
            raise InputError("The model can score none of the positives, or none of the controls.")
        summary = accuracy.summary() | account_findings(study).summary
        if abs((by_length := auroc(study.labels, study.sequences.lengths * 1.0)) - 0.5) > 0.05:
            log.warning("Length alone gives an AUROC of %.2f. Cut both sets alike.", by_length)
        if stream:
            stream.write(format_json(summary).encode())
    return summary


def _study(request: Request, predictor: TrainedModel, rng: Generator) -> Study:
    """Given sequences are scored as they are, so that the figure agrees with `predict`."""
    if not _holds_peaks(request.files) and request.options[ControlSettings].control_method is None:
        positives, given = read_sides(request, open_reference(request.options[ReferenceSettings]))
        if given is not None:
            return Study.of(_scorable(positives, predictor), _scorable(given, predictor), GIVEN)
    return assemble(request, rng)


def _holds_peaks(inputs: Iterable[object]) -> bool:
    return any(is_path(each) and kind_of(Source.of(each)) == "peaks" for each in inputs)


def _scorable(records: Records, predictor: TrainedModel) -> Records:
    reason = f"fewer than {predictor.min_length} known letters"
    return records.skip_unusable(~predictor.can_score(records.sequences), reason)
