"""`train`: only the model."""

from numpy.random import Generator

from ribolex.api.commands import Discover, Train
from ribolex.api.predictor import Predictor
from ribolex.api.running import command, running
from ribolex.api.studies import make_study, title_of
from ribolex.core.errors import InputError
from ribolex.core.study import Study
from ribolex.genome.gene_sequences import unbound_letters
from ribolex.genome.peak_windows import PeakWindows
from ribolex.inference.crossfit import Accuracy, CrossFit, Fitter, cross_fit, measure
from ribolex.inference.predictor import TrainedModel
from ribolex.io.output import optional_output
from ribolex.models import model_class
from ribolex.models.atlas.atlas import open_atlas
from ribolex.models.locator.model import Locator
from ribolex.study.folds import group, make_split

__all__ = ["train"]

FEWEST_RECORDS = 5


@command(Train)
def train(request: Train) -> Predictor:
    """Fit the model that `discover` would, with its thresholds for sites.

    Returns:
        The model, which can predict, scan and be saved.

    Example:
        >>> ribolex.train(bound, control=unbound).recipe.auroc > 0.9
        True
    """
    with running(request) as rng, optional_output(request.output, request.inputs) as stream:
        study = group(make_study(request, rng=rng))
        *_, model = fit_model(study, request, None, rng=rng, only_kept=True)
        if stream:
            stream.write(model.to_bytes())
    return Predictor.of(model)


def fit_model(
    study: Study,
    request: Train | Discover,
    name: str | None,
    *,
    rng: Generator,
    only_kept: bool = False,
) -> tuple[CrossFit, Accuracy | None, TrainedModel]:
    """Split a grouped study, cross-fit it, and measure the model on what each fold held out."""
    for side, ledger in (
        (study.labels, study.positive_ledger),
        (~study.labels, study.control_ledger),
    ):
        if side.sum() < FEWEST_RECORDS:
            raise InputError(
                f"{ledger.source}: {side.sum()} usable sequences are too few to fit a model. "
                f"It takes at least {FEWEST_RECORDS}, and a hundred or more to do well."
            )
    kind, peaks = model_class(request.fitting.model), study.detail(PeakWindows)
    split = make_split(study, request.fitting.fold_count(kind.folds), rng=rng)
    genes = unbound_letters(peaks.selection, kind.calibration_letters) if peaks else None
    fit = cross_fit(
        study,
        split,
        request.fitting.model,
        _fitter(request),
        rng=rng,
        genes=genes,
        only_kept=only_kept,
    )
    accuracy = measure(study, fit.scores, split=split, rng=rng)
    recipe = fit.recipe(
        accuracy,
        name=name or title_of(request),
        anchor=peaks.selection.anchor if peaks else None,
        space=request.study.reference.space,
    )
    return fit, accuracy, fit.predictor(recipe)


def _fitter(request: Train | Discover) -> Fitter:
    kind, device = model_class(request.fitting.model), request.run.device
    if kind is Locator and (atlas := open_atlas(request.atlas)):
        members = atlas.members
        return lambda study, rng: Locator.fit(
            study, request.fitting.locator, rng=rng, device=device, atlas=members
        )
    return lambda study, rng: kind.fit(study, request.fitting.own, rng=rng, device=device)
