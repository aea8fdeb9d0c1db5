"""Each experiment's word statistics and motifs."""

from collections.abc import Mapping, Sequence

from numpy.random import Generator

from ribolex.core.arrays import Array
from ribolex.core.motif import Pwm
from ribolex.models.atlas.sites import TrainingSites


def learn_words(sites: TrainingSites, *, rng: Generator) -> dict[str, Array]:
    return {}


def motifs_of(words: Mapping[str, Array], names: Sequence[str]) -> list[Pwm | None]:
    return [None] * len(names)
