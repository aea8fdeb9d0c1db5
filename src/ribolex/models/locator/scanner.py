"""The scanner: one table look-up a letter, in place of the network."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ribolex.core.arrays import Bools, Codes, Floats, Ints, sum_pieces
from ribolex.core.jit import kernel
from ribolex.core.sequences import Sequences
from ribolex.models.locator.frames import word_codes

WORD = 7
_FLANK = 20
"""Words on each side that add a little to a position's score."""
REACH = _FLANK + WORD // 2
_HERE = REACH + 1 + WORD // 2
"""How far past a letter's index the running total takes in the word centred on it."""

_UNIT = 2.0**-10
"""The log-odds of one step in the table. Whole numbers add up exactly, at any offset."""
_SHARPNESS = 2
"""Makes up for smoothing, which blends a site's best word with its weaker neighbours."""
_PSEUDOCOUNT = 10
_SUBWORDS = (3, 3, 4, 4, 5, 5, 6, 6, 7, 7)
"""The subword length of each pass of the regression."""
_LABEL_WEIGHT = 1.5
"""At 4, the label's part of an effect would be about the word's log enrichment."""


@dataclass(frozen=True, eq=False)
class Scanner:
    """A position's score is the mean effect of the words centred on and beside it, plus a
    little of those in its flanks. Words with unknown letters, or past an end, have none."""

    table: Ints
    """The effect of each word, as int16."""

    @classmethod
    def fit(cls, frames: Codes, credits: Floats, labels: Bools) -> Self:
        """Regress the summed `credits` of a word's letters, and its frame's label, on the word.

        The controls' mean word gets no effect, as an unknown word has none: so the short flanks
        at a record's ends do not bias its scores.
        """
        words = word_codes(frames, WORD)
        targets = sliding_window_view(credits, WORD, axis=1).sum(axis=2)
        targets = targets + _LABEL_WEIGHT * labels[:, None]
        known = words < 4**WORD
        if not known[~labels].any():
            return cls(np.zeros(4**WORD, np.int16))
        effects = _word_means(words[known], targets[known] - targets[known].mean())
        effects -= effects[words[known & ~labels[:, None]]].mean()
        most = np.iinfo(np.int16).max
        return cls(np.clip(np.round(effects / _UNIT), -most, most).astype(np.int16))

    def score(self, sequences: Sequences) -> Floats:
        """The log-odds that each record holds one site, wherever it may lie."""
        odds = np.multiply(self.score_positions(sequences), _SHARPNESS, dtype=np.float64)
        totals = sum_pieces(np.exp(odds, out=odds), sequences.offsets)
        return np.log(totals / sequences.lengths, dtype=np.float64)

    def score_positions(self, sequences: Sequences) -> Floats:
        scores = np.empty(len(sequences.codes), np.float32)
        totals = np.empty(sequences.lengths.max(initial=0) + 2 * REACH + 1, np.int32)
        _scan(sequences.codes, sequences.offsets, self.table, totals, scores)
        return scores


def _word_means(words: Ints, targets: Floats) -> Floats:
    """Each word's mean target. Short subwords are fitted first, and longer ones to what is left,
    with shrinkage: a rare word keeps the effect of its parts."""
    counts, sums = (np.bincount(words, weights, 4**WORD) for weights in (None, targets))
    means = np.zeros(4**WORD)
    for k in _SUBWORDS:
        places = [np.arange(4**WORD) // 4**place % 4**k for place in range(WORD - k + 1)]
        left = sums - counts * means
        for subwords in places:
            seen = np.bincount(subwords, counts) + _PSEUDOCOUNT
            means += (np.bincount(subwords, left) / seen)[subwords] / len(places)
    return means


@kernel
def _scan(codes: Codes, offsets: Ints, table: Ints, totals: Ints, scores: Floats) -> None:
    """`totals[REACH + 1 + i]` sums the words that end by letter `i`. It may wrap around, which
    leaves the differences over short spans as they are, in 32 bits."""
    for record in range(len(offsets) - 1):
        letters = codes[offsets[record] : offsets[record + 1]]
        out = scores[offsets[record] : offsets[record + 1]]
        for place in range(REACH + 1):
            totals[place] = 0
        word = known = total = 0
        for place in range(len(letters)):
            known = known + 1 if letters[place] < 4 else 0
            word = (word << 2 | letters[place] & 3) & (4**WORD - 1)
            if known >= WORD:
                total += table[word]
            totals[REACH + 1 + place] = total
        for place in range(REACH):
            totals[REACH + 1 + len(letters) + place] = total
        for place in range(len(letters)):
            # Three nested sums weigh the five nearest words 1, 2, 3, 2, 1.
            site = totals[place + _HERE] - totals[place + _HERE - 1]
            site += totals[place + _HERE + 1] - totals[place + _HERE - 2]
            site += totals[place + _HERE + 2] - totals[place + _HERE - 3]
            flanks = totals[place + _HERE + _FLANK] - totals[place + _HERE - _FLANK - 1]
            out[place] = np.float32(np.int32(3 * site + flanks)) * np.float32(_UNIT / 27)
