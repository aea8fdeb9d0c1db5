"""Site scores along a sequence: the network judges the surroundings, and words mark the place."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Codes, Floats, Ints, owners
from ribolex.core.kmers import kmer_letters, number_words
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.models.atlas.members import Members
from ribolex.models.atlas.network import SPAN, Network
from ribolex.models.atlas.sites import WINDOW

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
