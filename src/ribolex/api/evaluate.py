"""`evaluate`: a model's accuracy on new data."""

from typing import Any

from ribolex.api.commands import Evaluate
from ribolex.api.inputs import trained_model
from ribolex.api.running import command, running
from ribolex.api.studies import has_peaks, make_study
from ribolex.core.errors import InputError
from ribolex.core.progress import task
from ribolex.inference.accuracy import measure
from ribolex.inference.crosslinks import against_counts
from ribolex.io.output import optional_output
from ribolex.report.account import account_part
from ribolex.report.crosslinks import crosslinks_part
from ribolex.report.files import format_json
from ribolex.study.splits.groups import group

__all__ = ["evaluate"]


@command(Evaluate)
def evaluate(request: Evaluate) -> dict[str, Any]:
    """Measure a model on new data. Peaks are cut as the model's own windows were.

    Returns:
        `auroc` and `aupr` with their 95% intervals, and what became of the input.

    Example:
        >>> ribolex.evaluate(model, bound, control=unbound)["auroc"] > 0.9
        True
    """
    with running(request) as rng, optional_output(request.output, request.inputs) as stream:
        model = trained_model(request.model, atlas=request.atlas)
        request, recipe = request.with_defaults(alphabet=model.alphabet.name), model.recipe
        if has_peaks(request):
            # A model in format 1 does not say, but had this anchor unless it was told otherwise.
            anchor = (
                recipe.anchor
                if recipe.control and not request.study.counts.crosslinks
                else "summit"
            )
            request = request.with_defaults(window=recipe.window, anchor=anchor, space=recipe.space)
        study = group(make_study(request, rng=rng, scorable=model.min_length))
        with task("Scoring"):
            scores = model.score(study.sequences)
            accuracy = measure(study, scores, rng=rng)
        if accuracy is None:
            raise InputError("The model can score no bound sequence, or no control.")
        summary = accuracy.summary() | account_part(study).summary
        summary |= crosslinks_part(study, against_counts(study, (), scores, rng=rng)).summary
        if stream:
            stream.write(format_json(summary).encode())
    return summary
