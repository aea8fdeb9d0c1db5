"""Controls as far from an unbound landmark as their peaks are from a bound one.

A landmark has a sequence of its own: a polypyrimidine tract, a splice site, a GC-rich 5′ end. Where
peaks pile up at one, that sequence would pass for a motif against controls from anywhere else.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Ints
from ribolex.core.axis import both_strands, chromosome_of
from ribolex.core.intervals import Intervals
from ribolex.genome.landmarks import Landmark, Marks
from ribolex.genome.location import RADIUS, Piles
from ribolex.genome.placement import Placer, Windows

_WITHIN, _WITHIN_AT_TSS = 100, 500
"""Peaks this near to a pile are matched, since the landmark's own sequence reaches so far."""
_TRIES, _LAST_ROUNDS = 8, 3


class Matches(NamedTuple):
    """Control windows, and for each the number of its peak."""

    windows: Windows
    peaks: Ints


def piled_offsets(piles: Piles) -> dict[Landmark, int]:
    """The landmarks to match on, each with its pile's offset; none where no pile stands out."""
    if piles.location is None and not piles.cut:
        return {}
    offsets = {each.landmark: each.offset for each in piles.locations}
    if piles.cut:
        offsets.setdefault(Landmark.SPLICE_SITE3, 0)
    return offsets


def needs_gc(piles: Piles) -> bool:
    """Whether the controls must match in GC content too."""
    return piles.location is not None and piles.location.landmark == Landmark.TSS


class LandmarkDraw:
    """Draws windows that touch neither the avoided places nor each other."""

    def __init__(self, placer: Placer, avoided: Intervals, *, rng: Generator) -> None:
        self._placer, self._rng = placer, rng
        self.taken = avoided
        """The set of places that are avoided or in use, on both strands."""

    def matches(self, peaks: Windows, piles: Piles, count: int) -> Matches:
        """Up to `count` for each peak near a pile. Every peak has one before any has a second."""
        none = np.zeros(0, np.int64)
        found = [Matches(peaks[none], none)]
        wishes = list(self._wishes(peaks, piles))
        for _ in range(count):
            for marks, asking, own in wishes:
                found += self._draw(marks, peaks, asking, own)
        windows, owners = zip(*found, strict=True)
        return Matches(Windows.concatenate(windows), np.concatenate(owners))

    def _wishes(self, peaks: Windows, piles: Piles) -> Iterator[tuple[Marks, Ints, Ints]]:
        """For each kind, the peaks that are nearest to its pile, and their own landmarks."""
        annotation, piled = self._placer.annotation, piled_offsets(piles)
        if annotation is None or not piled:
            return
        kinds = [annotation.landmarks.marks[landmark] for landmark in piled]
        aims = [peaks.places - offset for offset in piled.values()]
        owns = [marks.nearest(aim) for marks, aim in zip(kinds, aims, strict=True)]
        distances = np.abs(
            [m.places[own] for m, own in zip(kinds, owns, strict=True)] - np.array(aims)
        )
        nearest = distances.clip(min=RADIUS).argmin(axis=0)  # Within two piles, the first.
        for number, landmark in enumerate(piled):
            within = _WITHIN_AT_TSS if landmark == Landmark.TSS else _WITHIN
            near = (nearest == number) & (distances[number] <= within)
            yield kinds[number], np.flatnonzero(near), owns[number][near]

    def _draw(self, marks: Marks, peaks: Windows, asking: Ints, own: Ints) -> Iterator[Matches]:
        """From the peak's gene, else a gene with peaks, else any gene of its chromosome.

        A gene's main landmarks are stronger than those of its rare transcripts, so like is drawn
        for like.
        """
        offsets = peaks.places[asking] - marks.places[own]
        chromosomes, bound = chromosome_of(marks.places), np.isin(marks.genes, peaks.genes)
        waiting = np.ones(len(asking), bool)
        for offered, wanted, same_region in (
            (marks.genes, marks.genes[own], True),
            (np.where(bound, chromosomes, -1), chromosomes[own], True),
            (chromosomes, chromosomes[own], True),
            *[(chromosomes, chromosomes[own], False)] * _LAST_ROUNDS,
        ):
            if not waiting.any():
                break
            rows = np.flatnonzero(waiting).repeat(_TRIES)
            strata = 2 * offered + marks.principal, (2 * wanted + marks.principal[own])[rows]
            drawn = self._one_of_each(*strata)
            windows = self._placer.around(marks.places[drawn] + offsets[rows])
            usable = (drawn >= 0) & ~windows.chains.touch(self.taken)
            if same_region:
                usable &= windows.regions == peaks.regions[asking[rows]]
            if self._placer.space == "coding":
                usable &= windows.phases >= 0
            kept = self._take(windows, rows, usable)
            waiting[rows[kept]] = False
            yield Matches(windows[kept], asking[rows[kept]])

    def _one_of_each(self, strata: Ints, wanted: Ints) -> Ints:
        """A random member of each wanted stratum; -1 where it has none."""
        order = np.argsort(strata, kind="stable")
        first, last = (np.searchsorted(strata[order], wanted + step) for step in (0, 1))
        ranks = first + self._rng.integers((last - first).clip(1))
        return np.where(last > first, order.take(ranks, mode="clip"), -1)

    def _take(self, windows: Windows, rows: Ints, usable: Bools) -> Ints:
        """Each row's first usable window, unless it overlaps that of another row."""
        firsts = np.flatnonzero(usable)[np.unique(rows[usable], return_index=True)[1]]
        hulls = windows.chains[firsts].hulls
        kept = firsts[np.unique(hulls.union().find(hulls.starts), return_index=True)[1]]
        blocks = both_strands(windows.chains[kept].blocks)
        self.taken = Intervals.concatenate([self.taken, blocks]).union()
        return kept
