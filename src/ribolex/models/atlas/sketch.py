"""Which chromosomes a sequence was learnt from, told from the sequence alone.

A tenth of all long words, chosen by their hash, go into one Bloom filter for each group of
chromosomes. So no coordinates are needed, and the assembly does not matter.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Codes, Ints
from ribolex.core.kmers import number_words
from ribolex.core.threads import chunks

_WORD = 18
_ONE_IN = 10
_BITS_A_WORD = 10
_PROBES = 6
"""With these, a filter takes a new word for one of its own about once in a hundred."""
_BATCH = 1 << 10


@dataclass(frozen=True, eq=False)
class Sketch:
    filters: Codes
    """Group × packed bits."""

    @classmethod
    def of(cls, windows: Codes, groups: Ints) -> Self:
        """From windows of one length, and the group of each."""
        words = []
        for group in range(groups.max() + 1):
            own = windows[groups == group]
            found = [np.unique(_sample(own[chunk])[1]) for chunk in chunks(len(own), _BATCH)]
            words.append(np.unique(np.concatenate(found)))
        bits = np.zeros((len(words), max(map(len, words)) * _BITS_A_WORD // 8 * 8 + 64), bool)
        for group, hashes in enumerate(words):
            bits[group, _probes(hashes, bits.shape[1])] = True
        return cls(np.packbits(bits, axis=1, bitorder="little"))

    def hits(self, windows: Codes) -> Ints:
        """Window × group: how many of the window's sampled words the group holds."""
        hits = np.zeros((len(windows), len(self.filters)), np.int64)
        for chunk in chunks(len(windows), _BATCH):
            rows, hashes = _sample(windows[chunk])
            places = _probes(hashes, 8 * self.filters.shape[1])
            held = (self.filters[:, places >> 3] >> (places & 7) & 1).all(axis=1)
            np.add.at(hits, rows + chunk.start, held.T)
        return hits

    def groups(self, windows: Codes) -> Ints:
        """The group that holds most of each window. Ties go by the window's nucleotides, evenly,
        so that the group says nothing of whether the window was seen."""
        count = len(self.filters)
        turns = (windows.sum(axis=1, dtype=np.int64)[:, None] + np.arange(count)) % count
        return np.asarray((self.hits(windows) * count + turns).argmax(axis=1))


def _sample(windows: Codes) -> tuple[Ints, Array]:
    """The row and hash of each sampled word that has no unknown nucleotide."""
    hashes = _mix(number_words(windows, _WORD, base=RNA.size + 1, dtype=np.uint64))
    rows, starts = np.nonzero(hashes < 2**64 // _ONE_IN)
    known = (windows[rows[:, None], starts[:, None] + np.arange(_WORD)] < RNA.size).all(axis=1)
    return rows[known], hashes[rows, starts][known]


def _probes(hashes: Array, bits: int) -> Ints:
    """Probe × word: the bits that stand for each word."""
    return (_mix(hashes + np.arange(_PROBES, dtype=np.uint64)[:, None]) % bits).astype(np.int64)


def _mix(numbers: Array) -> Array:
    """The finalizer of SplitMix64."""
    numbers = (numbers ^ numbers >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ numbers >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(numbers ^ numbers >> 31)
