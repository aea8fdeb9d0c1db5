"""One experiment of an atlas, as a model like any other."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Array, Codes, Floats, Ints, offsets_of, owners, spans
from ribolex.core.errors import UsageError
from ribolex.core.kmers import letters_around
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.models.atlas.members import Members
from ribolex.models.atlas.scanner import REACH, Scanner
from ribolex.models.atlas.sites import WINDOW
from ribolex.models.protocol import Model

KIND = "experiment"
MIN_LENGTH = 10


def windows_at(sequences: Sequences, records: Ints, middles: Ints) -> Codes:
    """What the network takes. Past a record's ends, nucleotides are unknown."""
    return letters_around(sequences, records, middles, np.arange(WINDOW) - WINDOW // 2)


def middle_windows(sequences: Sequences) -> Codes:
    return windows_at(sequences, np.arange(len(sequences)), sequences.lengths // 2)


def free_scores(members: Members, sequences: Sequences) -> Floats:
    """Record × experiment. A long record gets the best of windows that overlap by half."""
    counts = np.maximum(np.round(2 * sequences.lengths / WINDOW).astype(np.int64) - 1, 1)
    offsets = offsets_of(counts)
    records, numbers = owners(offsets), spans(np.ones_like(counts), counts)
    middles = sequences.lengths[records] * numbers // (counts[records] + 1)
    scores = members.mean(windows_at(sequences, records, middles)).free
    return np.maximum.reduceat(scores, offsets[:-1])


@dataclass(frozen=True, eq=False)
class ExperimentModel(Model):
    """Its members and word effects have one output."""

    folds, ensemble = 1, False
    members: Members
    word_effects: Array

    @property
    def alphabet(self) -> Alphabet:
        return RNA

    @property
    def reach(self) -> int:
        return REACH

    @property
    def min_length(self) -> int:
        return MIN_LENGTH

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self.members.networks[0], self.word_effects)

    @classmethod
    def fit(cls, study: Study, settings: Any, *, rng: Generator, device: str) -> Self:
        raise UsageError("An atlas's experiments are fitted together, by `ribolex atlas build`.")

    def score(self, sequences: Sequences, *, centred: bool = True) -> Floats:
        if centred:
            return self.members.centred(middle_windows(sequences))[:, 0]
        return free_scores(self.members, sequences)[:, 0]

    def score_positions(self, sequences: Sequences) -> Floats:
        return self._scanner.scores(sequences)[:, 0]

    def to_arrays(self) -> dict[str, Array]:
        return {**self.members.to_arrays(), "word_effects": self.word_effects}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], alphabet: Alphabet) -> Self:
        return cls(Members.from_arrays(arrays), arrays["word_effects"])
