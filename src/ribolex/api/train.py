"""`train`: only the model."""

from typing import Any

from numpy.random import Generator

from ribolex.api.assembly import Positives, Request, assemble
from ribolex.api.running import running
from ribolex.api.settings import ModelSettings
from ribolex.core.errors import InputError, UsageError
from ribolex.core.study import Study
from ribolex.inference.crossfit import CrossFit, cross_fit
from ribolex.inference.predictor import TrainedModel
from ribolex.io.output import Destination, optional_output
from ribolex.models.registry import model_class
from ribolex.options.base import RunSettings
from ribolex.options.models import MODELS
from ribolex.options.study import ReferenceSettings
from ribolex.study.splits.folds import make_split
from ribolex.study.splits.groups import group

FEWEST_RECORDS = 5


def train(
    positives: Positives = None, *, output: Destination | None = None, **options: Any
) -> TrainedModel:
    """Fit the model that `discover` would, with its thresholds for sites."""
    request = Request.of("train", positives, options)
    check_alphabet(request)
    writing = optional_output(output, request.inputs)
    with running(request.options[RunSettings]) as rng, writing as stream:
        fit = fit_study(assemble(request, rng), request, rng, only_kept=True)
        predictor = fit.predictor(fit.recipe(space=request.options[ReferenceSettings].space))
        if stream:
            stream.write(predictor.to_bytes())
    return predictor


def check_alphabet(request: Request) -> None:
    name = request.alphabet.name
    able = [model for model, kind in MODELS.items() if name in kind.alphabets]
    if request.options[ModelSettings].model not in able:
        raise UsageError(f"--alphabet {name} needs --model {' or '.join(able)}.")


def fit_study(
    study: Study, request: Request, rng: Generator, *, only_kept: bool = False
) -> CrossFit:
    """Group, split and cross-fit."""
    for side, ledger in (
        (study.labels, study.positive_ledger),
        (~study.labels, study.control_ledger),
    ):
        if side.sum() < FEWEST_RECORDS:
            raise InputError(
                f"{ledger.source}: {side.sum()} usable records are too few to fit a model. "
                f"It takes at least {FEWEST_RECORDS}, and a hundred or more to do well."
            )
    settings = request.options[ModelSettings]
    study = group(study)
    split = make_split(study, settings.fold_count(model_class(settings.model).folds), rng=rng)
    return cross_fit(
        study,
        split,
        settings.model,
        request.options.model,
        rng=rng,
        device=request.options[RunSettings].device,
        only_kept=only_kept,
    )
