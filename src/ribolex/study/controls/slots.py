"""Drawing places for control windows: evenly, clear of the peaks and clear of each other."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Ints
from ribolex.core.axis import MAX_POSITION, both_strands, chromosome_of, lay
from ribolex.core.intervals import Intervals
from ribolex.core.loci import Region
from ribolex.genome.location import Piles, find_piles
from ribolex.genome.placement import Windows
from ribolex.genome.regions import RegionMap
from ribolex.genome.selection import Selection
from ribolex.study.controls.landmark import LandmarkDraw, Matches

ORIGINS = ("landmark", "same_gene", "bound_gene", "other_gene", "nearby", "other_region")
"""Where a control may come from, best first. All are on its peak's chromosome."""

_RADII = (500, 5_000, 50_000, 5_000_000)
_SPARE_ROUNDS = 4


class Candidates(NamedTuple):
    """Possible controls, each made for one row of the peaks. Better ones come first."""

    windows: Windows
    rows: Ints
    origins: Ints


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
        blocks = Intervals.concatenate([selection.avoided, selection.windows.chains.blocks])
        self._avoided = both_strands(blocks)
        self._blocked = blocks[:0]
        self._drawn: list[Intervals] = []
        annotation = selection.placer.annotation
        self.piles = find_piles(annotation, selection.windows.places) if annotation else Piles()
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
        windows, matched = self._at_landmarks(selection.windows[chosen], count)
        found = [(windows, selection.rows[chosen[matched]], np.zeros_like(matched))]
        missing = np.full(len(chosen), count)
        missing[matched] = 0
        for _ in range(count + _SPARE_ROUNDS):
            asking = np.flatnonzero(missing > 0)
            places, origins = self._draw_places(selection.windows[chosen[asking]])
            missing[asking[places < 0]] = 0
            asking, origins = asking[places >= 0], origins[places >= 0]
            windows = selection.placer.around(places[places >= 0])
            # Only a window that follows a junction can reach a peak from a free anchor.
            clear = ~windows.chains.touch(self._avoided)
            if selection.placer.space == "coding":
                clear &= windows.phases >= 0
            missing[asking[clear]] -= 1
            self._drawn.append(windows.chains.blocks)
            found.append((windows[clear], selection.rows[chosen[asking[clear]]], origins[clear]))
            if not missing.any():
                break
        parts, rows, sources = zip(*found, strict=True)
        return Candidates(Windows.concatenate(parts), np.concatenate(rows), np.concatenate(sources))

    def _at_landmarks(self, peaks: Windows, count: int) -> Matches:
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
        self._blocked = Intervals.concatenate([self._blocked, Intervals(slots, slots + 1)]).union()
        places = np.full(len(wanted), -1)
        places[order[served]] = slots * self._width + self._phase
        return places

    def _block(self, places: Intervals) -> None:
        """Rule out every anchor whose window would reach these places."""
        before = self._width // 2
        anchors = self._slots(places.widen(self._width - before - 1, before))
        self._blocked = Intervals.concatenate([self._blocked, anchors]).union()

    def _slots(self, places: Intervals) -> Intervals:
        """The slots whose anchors lie in these places. Slot i is at `i * width + phase`."""
        return Intervals(*(-((self._phase - side) // self._width) for side in places.sides))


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
