"""Models and motifs as arguments: a file, or the thing itself."""

import math
import os
from collections.abc import Iterable
from typing import TypeGuard

from ribolex.api.commands import ModelInput, MotifInput
from ribolex.core.errors import InputError, UsageError
from ribolex.core.motif import Pwm
from ribolex.inference.predictor import TrainedModel
from ribolex.io.model_file import is_model_file
from ribolex.io.motifs import (
    is_scaffold_file,
    parse_motifs,
    read_motifs,
    read_scaffold_motifs,
    scaffold_motifs,
)
from ribolex.io.text import PathLike, Source


def is_path(given: object) -> TypeGuard[PathLike]:
    return isinstance(given, str | os.PathLike | Source)


def trained_model(given: ModelInput, *, device: str = "auto") -> TrainedModel:
    """The model itself, or that of a model file or of the folder of `discover`."""
    if isinstance(given, TrainedModel):
        return given
    if not is_path(given):
        raise UsageError(f"Expected a model or its file, not {type(given).__name__}.")
    inside = Source.of(given).files()[1:]
    return TrainedModel.load(inside[0] if inside else given, device=device)


def is_model(given: object) -> TypeGuard[ModelInput]:
    """Whether `trained_model` is the one to take this."""
    if not is_path(given):
        return isinstance(given, TrainedModel)
    source = Source.of(given)
    return len(source.files()) > 1 or is_model_file(source)


def load_motifs(given: MotifInput, *, above: float = -math.inf) -> list[Pwm]:
    """The motifs; of scaffolds, the matrices of those whose weight is `above` this."""
    if isinstance(given, TrainedModel):
        return _model_motifs(given, above)
    if is_path(given):
        source = Source.of(given)
        if is_model_file(source):
            return _model_motifs(trained_model(source, device="cpu"), above)
        if is_scaffold_file(source):
            return read_scaffold_motifs(source, above=above)
        return read_motifs(source)
    return [_motif(each) for each in (given if isinstance(given, Iterable) else [given])]


def _motif(given: object) -> Pwm:
    if isinstance(given, str):
        return parse_motifs(given, Source(repr(given)))[0]
    if not isinstance(given, Pwm):
        raise UsageError(f"Expected a path, motifs or IUPAC words, not {type(given).__name__}.")
    return given


def _model_motifs(predictor: TrainedModel, above: float) -> list[Pwm]:
    from ribolex.models.scaffolds.model import Scaffolds

    model = predictor.members[0]
    if not isinstance(model, Scaffolds):
        raise InputError(
            f"A {predictor.kind} model holds no matrices. Pass the motifs.meme of `discover`."
        )
    matrices = ([part.matrix for part in scaffold.parts] for scaffold in model.weighted.scaffolds)
    return scaffold_motifs(zip(model.weighted.weights.tolist(), matrices, strict=True), above=above)
