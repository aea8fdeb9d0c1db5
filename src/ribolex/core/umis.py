"""Collapsing PCR copies by their UMIs, by the directional method of Smith et al. 2017."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ribolex.core.arrays import Bools, Codes, Ints

LONGEST_UMI = 16
"""Letters past these are left out, so that a UMI and its group fit in one integer."""

_BASE = 5
_DIGITS = np.full(256, _BASE, np.uint8)
_DIGITS[list(b"ACGTN+-")] = [0, 1, 2, 3, 4, 4, 4]


def encode_umis(letters: Codes) -> Ints:
    """A number for each row of ASCII letters; -1 for one that is no UMI."""
    digits = _DIGITS.take(letters.T)
    numbers = _BASE ** np.arange(len(digits)) @ digits
    return np.where(digits.max(axis=0, initial=0) < _BASE, numbers, -1)


@dataclass(frozen=True, eq=False)
class UmiCounts:
    """The distinct UMIs of each group of reads that align alike, ascending, with their reads."""

    groups: Ints
    umis: Ints
    reads: Ints
    length: int

    @classmethod
    def of(cls, groups: Ints, umis: Ints, length: int) -> Self:
        """From each read's UMI, and its group's number from 0."""
        keys, reads = np.unique(groups * _BASE**length + umis, return_counts=True)
        return cls(*np.divmod(keys, _BASE**length), reads, length)

    def twins(self) -> tuple[float, float]:
        """The pairs of reads with one group and UMI, and how many chance alone would give.

        Groups that use up many of the possible UMIs say nothing of copies, and are left out.
        """
        possible = 4.0**self.length
        sparse = np.bincount(self.groups) <= possible / 10
        same = np.bincount(self.groups, self.reads * (self.reads - 1.0))[sparse].sum() / 2
        sizes = np.bincount(self.groups, self.reads)[sparse]
        return float(same), float(sizes @ (sizes - 1)) / 2 / possible

    def originals(self) -> Bools:
        """Which UMIs stand for a cDNA.

        A UMI with n reads is a misreading of one that differs in one letter and has 2n − 1 or more.
        """
        first, second = self._neighbours()
        ours, theirs = self.reads[first], self.reads[second]
        misread = np.zeros(len(self.reads), bool)
        misread[first[(theirs > ours) & (theirs >= 2 * ours - 1)]] = True
        misread[second[(ours > theirs) & (ours >= 2 * theirs - 1)]] = True
        # Single reads explain each other, so a chain of them is one cDNA, or else none.
        linked, own = (ours == 1) & (theirs == 1), np.arange(len(misread))
        first, second, leaders = first[linked], second[linked], np.where(misread, -1, own)
        while (leaders[first] != leaders[second]).any():
            np.minimum.at(leaders, first, leaders[second])
            np.minimum.at(leaders, second, leaders[first])
        return np.asarray(leaders == own)

    def _neighbours(self) -> tuple[Ints, Ints]:
        """The pairs of UMIs of one group that differ in one letter."""
        shared = np.flatnonzero(np.bincount(self.groups)[self.groups] > 1)
        keys, pairs = self.groups[shared] * _BASE**self.length + self.umis[shared], []
        for digit in _BASE ** np.arange(self.length):
            masked = keys - keys // digit % _BASE * digit
            order = np.argsort(masked, kind="stable")
            masked = masked[order]
            for step in range(1, _BASE):
                found = np.flatnonzero(masked[step:] == masked[:-step])
                pairs.append(shared[order[[found, found + step]]])
        first, second = np.hstack(pairs)
        return first, second
