"""Models and motifs as arguments: a file, or the thing itself."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeGuard, cast

import numpy as np

from ribolex.api.commands import ModelInput, Models, MotifInput
from ribolex.core.alphabet import IUPAC, RNA
from ribolex.core.errors import InputError, UsageError
from ribolex.core.progress import log
from ribolex.inference.predictor import TrainedModel
from ribolex.io.model_file import is_model_file, read_model
from ribolex.io.source import PathLike, Source
from ribolex.options.running import names_atlas
lazy from ribolex.core.motif import Pwm
lazy from ribolex.inference.panels import (
    AtlasPanel,
    ModelPanel,
    MotifPanel,
    Panel,
    experiment_model,
)
lazy from ribolex.io.motifs import (
    is_scaffold_file,
    parse_motifs,
    read_motifs,
    read_scaffold_motifs,
    scaffold_motifs,
)
lazy from ribolex.models.atlas.atlas import Atlas, open_atlas
lazy from ribolex.models.scaffolds.model import Scaffolds


def is_path(given: object) -> TypeGuard[PathLike]:
    return isinstance(given, str | os.PathLike | Source)


def name_of(given: object) -> str:
    """What an error calls an input, which may be no file."""
    return str(Source.of(given)) if is_path(given) else "The input"


def open_model(given: ModelInput, *, atlas: PathLike | None = None) -> TrainedModel | Atlas:
    """The model itself, or what a name, a file or the folder of `discover` stands for.

    `atlas` is the value of `--atlas`, in which names such as `atlas:QKI` are looked up.
    """
    if isinstance(given, TrainedModel):
        return given
    if not is_path(given):
        raise UsageError(f"Expected a model or its file, not {type(given).__name__}.")
    source = Source.of(given)
    if names_atlas(source):
        if (whole := open_atlas(atlas)) is None:
            raise UsageError(f"The model {source} needs an atlas. Leave out --atlas none.")
        _, colon, wanted = str(source).partition(":")
        return whole.choose(wanted) if colon else whole
    source = next(map(Source, source.files()[1:]), source)
    arrays, description = read_model(source)
    if description.get("model") == "atlas":
        return Atlas.of(arrays, description, source)
    return TrainedModel.of_file(arrays, description, source)


def trained_model(given: ModelInput, *, atlas: PathLike | None = None) -> TrainedModel:
    """One model. A protein of an atlas is stood for by its most accurate experiment."""
    model = open_model(given, atlas=atlas)
    if isinstance(model, TrainedModel):
        return model
    if len(set(model.proteins)) > 1:
        raise UsageError(f"This takes one model. Name one, such as atlas:{model.names[0]}.")
    column = int(np.argmax([each.auroc or 0 for each in model.experiments]))
    if len(model.names) > 1:
        log.info("%s stands for %s, its most accurate experiment.", given, model.names[column])
    return experiment_model(model, column)


def is_model(given: object) -> TypeGuard[ModelInput]:
    """Whether `open_model` is the one to take this."""
    if not is_path(given):
        return isinstance(given, TrainedModel)
    source = Source.of(given)
    return names_atlas(source) or len(source.files()) > 1 or is_model_file(source)


def named_models(given: Models) -> dict[str, MotifInput]:
    """Each model or library of motifs, named by its key in a mapping, or else by its path."""
    if not isinstance(given, Mapping):
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        listed: list[Any] = list(cast(Iterable[object], given)) if is_list else [given]
        if is_list and listed and all(map(is_motif, listed)):
            return {"motifs": listed}
        given = {
            str(Source.of(each)) if is_path(each) else f"model{number}": each
            for number, each in enumerate(listed, 1)
        }
    if not given:
        raise UsageError("Pass at least one model with --models.")
    return dict(given)


def open_panel(
    name: str, given: MotifInput, *, atlas: PathLike | None, background: Sequence[float] = ()
) -> Panel | None:
    """None for a file of no motifs. `background` weighs the letters of motifs' control sequence."""
    if not is_model(given):
        if not (motifs := load_motifs(given)):
            log.warning("%s: there is no motif.", name)
            return None
        if background and len(background) != len(letters := motifs[0].alphabet.letters):
            raise UsageError(f"--background needs a number for each of {' '.join(letters)}.")
        return MotifPanel(motifs, background)
    model = open_model(given, atlas=atlas)
    tested = [model.recipe] if isinstance(model, TrainedModel) else model.experiments
    if all(each.signal is False for each in tested):
        log.warning(
            f"{name} showed no signal when it was trained: it ranked held-out sequences no better "
            "than chance can explain. Its sites and scores may be noise."
        )
    return ModelPanel(name, model) if isinstance(model, TrainedModel) else AtlasPanel(model)


def open_panels(named: Mapping[str, MotifInput], *, atlas: PathLike | None) -> list[Panel]:
    """A panel for each. They must all be of RNA."""
    panels = []
    for name, given in named.items():
        if panel := open_panel(name, given, atlas=atlas):
            if panel.alphabet != RNA:
                raise InputError(f"{name}: this is a protein model, where one of RNA is needed.")
            panels.append(panel)
    if not panels:
        raise InputError(f"{', '.join(named)}: expected motifs of RNA, or a model.")
    return panels


def is_motif(given: object) -> bool:
    """In a list, a `str` is an IUPAC word, unless it names a file."""
    if isinstance(given, str):
        return set(given.upper()) <= {*IUPAC, "T"} and not Source(given).files()
    return isinstance(given, Pwm)


def load_motifs(given: MotifInput, *, above: float = -math.inf) -> list[Pwm]:
    """The motifs; of scaffolds, the matrices of those whose weight is `above` this."""
    if isinstance(given, TrainedModel):
        return _model_motifs(given, above)
    if is_path(given):
        source = Source.of(given)
        if is_model_file(source):
            return _model_motifs(trained_model(source), above)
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
    model = predictor.members[0]
    if not isinstance(model, Scaffolds):
        raise InputError(
            f"A {predictor.kind} model holds no matrices. Pass the motifs.meme of `discover`."
        )
    matrices = ([part.matrix for part in scaffold.parts] for scaffold in model.weighted.scaffolds)
    return scaffold_motifs(zip(model.weighted.weights.tolist(), matrices, strict=True), above=above)
