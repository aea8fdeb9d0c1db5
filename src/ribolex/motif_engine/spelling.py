"""The word that stands for a motif in a sentence, chosen so that word and share agree."""

import math

import numpy as np

from ribolex.core.alphabet import IUPAC, RNA
from ribolex.core.arrays import Bools, Ints, owners
from ribolex.core.motif import Pwm, information
from ribolex.core.sequences import Sequences
from ribolex.motif_engine.evidence import Evidence

_SYMBOLS = {letters: symbol for symbol, letters in IUPAC.items()}
_CUTOFFS = (0.5, 1.0, 0.3)
"""A column allows the letters that are over this share as probable as its best, and that one."""
_SHORTEST = 4
_AMPLE_BITS = 9
"""The word says as much as the matrix does, up to these bits."""
_MOST_LETTERS = 30_000
"""Of each class."""
_TOLERANCE = 0.04
"""A word that agrees this much less than the best one is as good, if it says more."""


def spell(motif: Pwm, sequences: Sequences, evidence: Evidence) -> str:
    """The piece of the consensus that best picks out the records, or positives, with a site."""
    if motif.alphabet != RNA:
        empty = information(motif.matrix) < 1
        return "".join(np.where(empty, "X", list(motif.best_word))).strip("X") or motif.best_word
    chosen = evidence.take(_some_of_each_class(evidence, sequences.lengths))
    sequences, hits, bound = sequences.take(chosen.records), chosen.hits, chosen.labels
    least_bits, agreements = min(int(information(motif.matrix).sum() + 0.5), _AMPLE_BITS), {}
    for cutoff in _CUTOFFS:
        allowed = motif.matrix > cutoff * motif.matrix.max(axis=1, keepdims=True)
        allowed[np.arange(motif.width), motif.matrix.argmax(axis=1)] = True
        symbols = "".join(_SYMBOLS[RNA.decode(np.flatnonzero(r).astype(np.uint8))] for r in allowed)
        matches, owner = _matching_columns(sequences, allowed), owners(sequences.offsets)
        for start in range(motif.width):
            for end in range(start + min(_SHORTEST, motif.width), motif.width + 1):
                word = symbols[start:end]
                if word == word.strip("BDHVN") and _bits(word) >= least_bits:
                    wanted, holds = (1 << end) - (1 << start), np.zeros(len(hits), bool)
                    holds[owner[np.flatnonzero(matches & wanted == wanted)]] = True
                    agreements[word] = max(_dice(holds, hits), _dice(holds[bound], hits[bound]))
    least = max(agreements.values()) - _TOLERANCE
    return max((word for word, agreement in agreements.items() if agreement >= least), key=_bits)


def holders(word: str, sequences: Sequences) -> Bools:
    """Whether each record holds the word itself."""
    letters = sequences.alphabet.letters
    symbols = IUPAC if sequences.alphabet == RNA else {"X": letters}
    choices = [symbols.get(symbol, symbol) for symbol in word]
    allowed = np.array([[letter in each for letter in letters] for each in choices])
    found = _matching_columns(sequences, allowed) == (1 << len(word)) - 1
    return np.bincount(owners(sequences.offsets)[found], minlength=len(sequences)) > 0


def _matching_columns(sequences: Sequences, allowed: Bools) -> Ints:
    """For each start of a word, a bit for each of its columns that the record's letter fits."""
    left = np.repeat(sequences.offsets[1:], sequences.lengths) - np.arange(len(sequences.codes))
    padded, matches = np.pad(sequences.codes, (0, len(allowed))), np.zeros(len(left), np.int16)
    for column, row in enumerate(allowed):
        bits = np.append(row, False).astype(np.int16) << column
        matches |= bits[padded[column : column + len(left)]] * (left > column)
    return matches


def _some_of_each_class(evidence: Evidence, lengths: Ints) -> Bools:
    """Records at even steps through each class, as many of one as of the other."""
    chosen, sizes = np.zeros(len(evidence.labels), bool), np.bincount(evidence.labels, minlength=2)
    count = min(int(sizes.min()), int(_MOST_LETTERS / lengths.mean()) + 1)
    for label in (False, True):
        side = np.flatnonzero(evidence.labels == label)
        chosen[side[np.linspace(0, len(side) - 1, count).astype(int)]] = True
    return chosen


def _dice(first: Bools, second: Bools) -> float:
    return float(2 * (first & second).sum() / np.maximum(first.sum() + second.sum(), 1))


def _bits(word: str) -> float:
    return sum(math.log2(RNA.size / len(IUPAC[symbol])) for symbol in word)
