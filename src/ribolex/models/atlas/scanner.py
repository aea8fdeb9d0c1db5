"""Site scores along a sequence, and one experiment of an atlas as a model like any other."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Array, Codes, Floats, Ints, offsets_of, owners, spans
from ribolex.core.errors import UsageError
from ribolex.core.kmers import kmer_letters, letters_around, number_words
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.models.atlas.members import Members
from ribolex.models.atlas.network import SPAN, Network
from ribolex.models.atlas.sites import WINDOW
from ribolex.models.protocol import Model

WORD = 6
REACH = SPAN // 2
EFFECT_UNIT = 1 / 32
"""The log-odds of one step in the table of word effects."""

_WORD_WEIGHT = 2
"""The network's output is flat across a site, so its words must stand out from that."""
_SPREAD = 12
"""How far from a window's middle a word is tried."""


@dataclass(frozen=True, eq=False)
class Scanner:
    """A position's score is one member's output for the window around it, without the central
    nucleotides' branch, plus the effects of the three words nearest to it."""

    network: Network
    word_effects: Array
    """Word × experiment, as int8: what writing the word into a window adds to the output."""

    @cached_property
    def _table(self) -> Floats:
        """With a last row of zeros, for any word with an unknown nucleotide."""
        steps = np.pad(self.word_effects, ((0, 1), (0, 0))).astype(np.float32)
        return steps * np.float32(EFFECT_UNIT * _WORD_WEIGHT / 4)

    def scores(self, sequences: Sequences) -> Floats:
        """Position × experiment, laid out like `sequences.codes`."""
        return self.surroundings(sequences) + self.words(sequences)

    def surroundings(self, sequences: Sequences) -> Floats:
        """The network's share of `scores`."""
        codes, places = _end_to_end(sequences, REACH)
        return self.network.along(codes)[places]

    def words(self, sequences: Sequences) -> Floats:
        """The words' share of `scores`, which takes far less time."""
        codes, places = _end_to_end(sequences, WORD)
        return self.word_scores(codes)[places]

    def word_scores(self, codes: Codes) -> Floats:
        """`words` for each position along the last axis of `codes`."""
        margins = [(0, 0)] * (codes.ndim - 1) + [(WORD // 2 + 1, WORD // 2)]
        padded = np.pad(codes, margins, constant_values=RNA.size)
        words = number_words(padded & 3, WORD, base=RNA.size, dtype=np.int32)
        words[number_words(padded >> 2, WORD, base=1, dtype=np.int32) > 0] = RNA.size**WORD
        effects = self._table[words]
        pairs = effects[..., 1:, :] + effects[..., :-1, :]
        return pairs[..., 1:, :] + pairs[..., :-1, :]


def _end_to_end(sequences: Sequences, gap: int) -> tuple[Codes, Ints]:
    """The records with `gap` unknown nucleotides after each, and where their own lie."""
    places = np.arange(len(sequences.codes)) + gap * owners(sequences.offsets)
    codes = np.full(len(places) + gap * len(sequences), RNA.size, np.uint8)
    codes[places] = sequences.codes
    return codes, places


def measure_word_effects(members: Members, windows: Codes, draws: int, rng: Generator) -> Array:
    """Write every word into `draws` of these windows, and see what the outputs gain."""
    words = kmer_letters(np.arange(RNA.size**WORD), WORD)
    gains = np.zeros((len(words), members.networks[0].width))
    for draw in track(range(draws), "Measuring words"):
        network = members.networks[draw % len(members.networks)]
        before = windows[rng.integers(len(windows), size=len(words))]
        starts = (WINDOW - WORD) // 2 + rng.integers(-_SPREAD, _SPREAD + 1, (len(words), 1))
        after = before.copy()
        np.put_along_axis(after, starts + np.arange(WORD), words, axis=1)
        gains += network.outputs(after).free - network.outputs(before).free
    gains -= np.median(gains, axis=0)
    return np.asarray(np.clip(np.round(gains / draws / EFFECT_UNIT), -127, 127), np.int8)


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
