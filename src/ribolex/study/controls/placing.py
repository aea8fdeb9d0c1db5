"""Drawing places for control windows: clear of the peaks, and at a landmark where those are.

A landmark has a sequence of its own: a polypyrimidine tract, a splice site, a GC-rich 5′ end. Where
peaks pile up at one, that sequence would pass for a motif against controls from anywhere else.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Columns, Ints
from ribolex.core.axis import MAX_POSITION, both_strands, chromosome_of, lay
from ribolex.core.intervals import Intervals
from ribolex.core.loci import Region
from ribolex.genome.landmarks import Landmark, Marks
from ribolex.genome.peak_selection import Selection
from ribolex.genome.piles import RADIUS, Piles, find_piles
from ribolex.genome.regions import RegionMap
from ribolex.genome.windows import Placer, Windows

_WITHIN, _WITHIN_AT_TSS = 100, 500
"""Peaks this near to a pile are matched, since the landmark's own sequence reaches so far."""
_TRIES, _LAST_ROUNDS = 8, 3


@dataclass(frozen=True, eq=False)
class Candidates(Columns):
    """Possible controls, each made for one row of the peaks. Better ones come first."""

    windows: Windows
    rows: Ints
    origins: Ints
    """Indices of `ORIGINS`."""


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

    def matches(self, peaks: Windows, piles: Piles, count: int) -> Candidates:
        """Up to `count` for each peak near a pile. Every peak has one before any has a second."""
        none = np.zeros(0, np.int64)
        found, wishes = [Candidates(peaks[none], none, none)], list(self._wishes(peaks, piles))
        for marks, asking, own in wishes * count:
            found += self._draw(marks, peaks, asking, own)
        return Candidates.concatenate(found)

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

    def _draw(self, marks: Marks, peaks: Windows, asking: Ints, own: Ints) -> Iterator[Candidates]:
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
            usable = (drawn >= 0) & _are_free(windows, self._placer, self.taken)
            if same_region:
                usable &= windows.regions == peaks.regions[asking[rows]]
            kept = self._take(windows, rows, usable)
            waiting[rows[kept]] = False
            yield Candidates(windows[kept], asking[rows[kept]], np.zeros_like(kept))

    def _one_of_each(self, strata: Ints, wanted: Ints) -> Ints:
        """A random member of each wanted stratum; -1 where it has none."""
        order = np.argsort(strata, kind="stable")
        first, last = _runs(strata[order], wanted)
        ranks = first + self._rng.integers((last - first).clip(1))
        return np.where(last > first, order.take(ranks, mode="clip"), -1)

    def _take(self, windows: Windows, rows: Ints, usable: Bools) -> Ints:
        """Each row's first usable window, unless it overlaps that of another row."""
        firsts = np.flatnonzero(usable)[np.unique(rows[usable], return_index=True)[1]]
        hulls = windows.chains[firsts].hulls
        kept = firsts[np.unique(hulls.union().find(hulls.starts), return_index=True)[1]]
        self.taken |= both_strands(windows.chains[kept].blocks)
        return kept


ORIGINS = ("landmark", "same_gene", "bound_gene", "other_gene", "nearby", "other_region")
"""Where a control may come from, best first. All are on its peak's chromosome."""

_RADII = (500, 5_000, 50_000, 5_000_000)
_SPARE_ROUNDS = 4


class _Pool(NamedTuple):
    """Stretches to draw from, each of a stratum; and the stratum that each peak asks for."""

    stretches: Intervals
    strata: Ints
    wanted: Ints


class Slots:
    """A grid of anchors, one window's width apart, from which none is drawn twice.

    The grid starts at random, so every free place is equally likely.
    """

    def __init__(self, selection: Selection, *, rng: Generator) -> None:
        self._selection, self._rng = selection, rng
        self._width = selection.placer.width
        self._phase = int(rng.integers(self._width))
        self._avoided = selection.occupied
        self._blocked = self._avoided[:0]
        self._drawn: list[Intervals] = []
        self.piles = find_piles(selection.placer.annotation, selection.windows.places)
        self._block(self._avoided)
        self.confine(np.full(len(selection.axis.names), MAX_POSITION))

    def confine(self, lengths: Ints) -> None:
        """Keep further draws within chromosomes of these lengths."""
        numbers, reach = np.arange(len(lengths)), 2 * (_RADII[-1] + self._width)
        for starts in (np.full(len(lengths), -reach), lengths):
            self._block(both_strands(lay(numbers, False, starts, starts + reach)))

    def candidates(self, chosen: Ints, count: int) -> Candidates:
        """Up to `count` for each of the chosen windows of the selection."""
        selection = self._selection
        found = [self._at_landmarks(selection.windows[chosen], count)]
        missing = np.full(len(chosen), count)
        missing[found[0].rows] = 0
        for _ in range(count + _SPARE_ROUNDS):
            asking = np.flatnonzero(missing > 0)
            places, origins = self._draw_places(selection.windows[chosen[asking]])
            missing[asking[places < 0]] = 0
            asking, origins = asking[places >= 0], origins[places >= 0]
            windows = selection.placer.around(places[places >= 0])
            # Only a window that follows a junction can reach a peak from a free anchor.
            clear = _are_free(windows, selection.placer, self._avoided)
            missing[asking[clear]] -= 1
            self._drawn.append(windows.chains.blocks)
            found.append(Candidates(windows, asking, origins)[clear])
            if not missing.any():
                break
        every = Candidates.concatenate(found)
        return replace(every, rows=selection.rows[chosen[every.rows]])

    def _at_landmarks(self, peaks: Windows, count: int) -> Candidates:
        """These lie off the grid, so they and the slots must be kept from each other."""
        taken = Intervals.concatenate([self._avoided, *self._drawn]).union()
        draw = LandmarkDraw(self._selection.placer, taken, rng=self._rng)
        matches = draw.matches(peaks, self.piles, count)
        self._block(draw.taken)
        self._drawn.append(matches.windows.chains.blocks)
        return matches

    def _draw_places(self, peaks: Windows) -> tuple[Ints, Ints]:
        """A place for each peak from the first pool with room, or -1; and that pool's origin."""
        places, origins = np.full((2, len(peaks)), -1)
        for origin, make_pool in self._pools():
            if not len(asking := np.flatnonzero(places < 0)):
                break
            places[asking] = self._draw(make_pool(peaks[asking]))
            origins[asking] = ORIGINS.index(origin)
        return places, origins

    def _pools(self) -> Iterator[tuple[str, Callable[[Windows], _Pool]]]:
        placer = self._selection.placer
        near = [partial(_near, radius=radius + self._width) for radius in _RADII]
        if placer.annotation is None:
            yield from (("nearby", pool) for pool in near)
            return
        regions, bound_genes = placer.annotation.regions, self._selection.windows.genes
        yield "same_gene", partial(_same_gene, regions)
        yield "bound_gene", partial(_same_chromosome, regions, bound_genes)
        yield "other_gene", partial(_same_chromosome, regions, None)
        if placer.space != "coding":
            yield from (("nearby", partial(_intergenic, regions, pool)) for pool in near[:-1])
            yield from (("other_region", pool) for pool in near)

    def _draw(self, pool: _Pool) -> Ints:
        """Cut each stratum's free slots into equal shares, and draw one from each share."""
        asked = np.flatnonzero(np.isin(pool.strata, pool.wanted))
        asked = asked[np.argsort(pool.strata[asked], kind="stable")]
        free = self._blocked.complement().clip(self._slots(pool.stretches[asked]))
        strata = pool.strata[asked][free.owners]

        order = np.lexsort((self._rng.random(len(pool.wanted)), pool.wanted))
        wanted = pool.wanted[order]
        first, last = (free.blocks.passed[end] for end in _runs(strata, wanted))
        head, tail = _runs(wanted, wanted)
        turn, shares = np.arange(len(wanted)) - head, np.minimum(tail - head, last - first)
        served = turn < shares
        first, size, turn, shares = (each[served] for each in (first, last - first, turn, shares))
        ranks = first + self._rng.integers(turn * size // shares, (turn + 1) * size // shares)

        slots = free.blocks.at(ranks)
        self._blocked |= Intervals(slots, slots + 1)
        places = np.full(len(wanted), -1)
        places[order[served]] = slots * self._width + self._phase
        return places

    def _block(self, places: Intervals) -> None:
        """Rule out every anchor whose window would reach these places."""
        before = self._width // 2
        self._blocked |= self._slots(places.widen(self._width - before - 1, before))

    def _slots(self, places: Intervals) -> Intervals:
        """The slots whose anchors lie in these places. Slot i is at `i * width + phase`."""
        return Intervals(*(-((self._phase - side) // self._width) for side in places.sides))


def _are_free(windows: Windows, placer: Placer, taken: Intervals) -> Bools:
    """Which windows are clear of the set `taken`, and in coding space have a frame."""
    return ~windows.chains.touch(taken) & ((windows.phases >= 0) | (placer.space != "coding"))


def _runs(ascending: Ints, values: Ints) -> tuple[Ints, Ints]:
    """Where the run of each value starts and ends in a sorted array."""
    return np.searchsorted(ascending, values), np.searchsorted(ascending, values, side="right")


def _same_gene(regions: RegionMap, peaks: Windows) -> _Pool:
    strata = regions.genes * len(Region) + regions.regions
    return _Pool(regions.stretches, strata, peaks.genes * len(Region) + peaks.regions)


def _same_chromosome(regions: RegionMap, genes: Ints | None, peaks: Windows) -> _Pool:
    chosen = slice(None) if genes is None else np.isin(regions.genes, genes)
    stretches = regions.stretches[chosen]
    strata = chromosome_of(stretches.starts) * len(Region) + regions.regions[chosen]
    return _Pool(stretches, strata, chromosome_of(peaks.places) * len(Region) + peaks.regions)


def _near(peaks: Windows, *, radius: int) -> _Pool:
    """Peaks whose surroundings overlap share them."""
    stretches = Intervals(peaks.places - radius, peaks.places + radius + 1).union()
    return _Pool(stretches, np.arange(len(stretches)), stretches.find(peaks.places))


def _intergenic(regions: RegionMap, near: Callable[[Windows], _Pool], peaks: Windows) -> _Pool:
    pool = near(peaks)
    between = regions.stretches.union().complement().clip(pool.stretches)
    return _Pool(between.blocks, between.owners, np.where(peaks.genes < 0, pool.wanted, -1))
