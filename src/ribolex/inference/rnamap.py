"""An RNA map: binding around the splice sites of changed events, and how far chance strays."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Array, Bools, Floats, Ints
from ribolex.core.intervals import Intervals
from ribolex.core.jit import kernel
from ribolex.core.metrics import ALPHA
from ribolex.core.threads import chunks
from ribolex.inference.event_classes import CHANGED, ClassedEvents, EventClass
from ribolex.inference.map_signals import Signal
from ribolex.io.splicing import SpliceSite

_DRAWS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Bands:
    """Arrays are changed class × step, and NaN where no event of the class reaches."""

    expected: Floats
    spread: Floats
    z: Floats
    """The class's distance from `expected`, in units of `spread`."""
    limit: float
    """The distance that a share `ALPHA` of shuffled maps exceed in any class at any step."""

    @property
    def low(self) -> Floats:
        return self.expected - self.limit * self.spread

    @property
    def high(self) -> Floats:
        return self.expected + self.limit * self.spread

    @property
    def sides(self) -> Ints:
        """1 above the band, -1 below it, and 0 within."""
        # A shuffle can draw the very same events, and then differs by rounding alone.
        limit = self.limit * (1 + 1e-3)
        return (self.z > limit).astype(np.int64) - (self.z < -limit)


def chance_bands(
    values: Floats, observed: Floats, classed: ClassedEvents, permutations: int, *, rng: Generator
) -> Bands:
    """Shuffle each changed class with the unchanged events of its own strata.

    `values` is event × step, with NaN for none, and `observed` has the classes' means.
    """
    terms = _terms(values)
    sums = np.stack([_shuffled_sums(terms, classed, kind, permutations, rng) for kind in CHANGED])
    totals, counts = np.split(sums, 2, axis=2)
    with np.errstate(invalid="ignore", divide="ignore"):
        expected = totals.sum(axis=1) / counts.sum(axis=1)
        departures = np.nan_to_num(totals / counts - expected[:, None])
        variance = (departures**2).mean(axis=1)
        # Where one event decides a step, its own variance alone would make that step set the limit.
        spread = np.sqrt((variance + variance.mean(axis=1, keepdims=True)) / 2).clip(1e-4)
    furthest = np.sort(np.abs(departures / spread[:, None]).max(axis=(0, 2)))
    limit = max(float(furthest[-int(ALPHA * (permutations + 1))]), 1.0)
    return Bands(expected, spread, (observed[: len(CHANGED)] - expected) / spread, limit)


def _terms(values: Floats) -> Array:
    """Each event's values, with 0 for none, and then 1 for each that it has.

    Shuffling waits on memory, so values that are all 0 or 1 take a byte each.
    """
    known = ~np.isnan(values)
    is_binary = ((values == 0) | (values == 1) | ~known).all()
    terms = np.zeros((len(values), 2, values.shape[1]), np.uint8 if is_binary else np.float32)
    np.copyto(terms[:, 0], values, casting="unsafe", where=known)
    terms[:, 1] = known
    return terms.reshape(len(values), -1)


def _shuffled_sums(
    terms: Array, classed: ClassedEvents, kind: EventClass, permutations: int, rng: Generator
) -> Floats:
    """Permutation × column: the sums over as many events from each stratum as the class has."""
    sums, members = np.zeros((permutations, terms.shape[1])), classed.classes == kind
    pooled = members | (classed.classes == EventClass.UNCHANGED)
    for stratum in np.unique(classed.strata[members]):
        alike = classed.strata == stratum
        pool, count = np.flatnonzero(pooled & alike), int((members & alike).sum())
        for chunk in chunks(permutations, _DRAWS_AT_ONCE // count + 1):
            _add_draws(terms, pool, rng.random((chunk.stop - chunk.start, count)), sums[chunk])
    return sums


@kernel
def _add_draws(terms: Array, pool: Ints, uniform: Floats, sums: Floats) -> None:
    """Add to each row of `sums` the terms of a draw without replacement (Fisher and Yates)."""
    for permutation in range(len(uniform)):
        total = sums[permutation]
        for drawn in range(uniform.shape[1]):
            other = drawn + int(uniform[permutation, drawn] * (len(pool) - drawn))
            pool[drawn], pool[other] = pool[other], pool[drawn]
            row = terms[pool[drawn]]
            for column in range(len(row)):
                total[column] += row[column]


STEP, WINDOW = 10, 50
"""Nucleotides. Classes are compared by each event's highest value in a sliding window."""

_EVENTS_AT_ONCE = 4096


class Zone(NamedTuple):
    """The exon or the intron beside a splice site, as far as the map shows it."""

    site: SpliceSite
    downstream: bool

    @property
    def key(self) -> str:
        return f"{self.site.name}_{self.site.side(downstream=self.downstream)}"

    @property
    def columns(self) -> slice:
        """Among the site's offsets."""
        boundary = -int(self.site.offsets[0])
        return slice(boundary, len(self.site.offsets)) if self.downstream else slice(0, boundary)


class Mark(NamedTuple):
    """Neighbouring windows in which a class leaves its band."""

    kind: EventClass
    zone: Zone
    first: int
    last: int
    """Offsets: from the first window's middle step through the last one's."""
    z: float
    """Where the class lies furthest out; negative below the band."""


@dataclass(frozen=True, eq=False)
class RnaMap:
    """Along the last axis of each array, the splice sites follow one another 5′ to 3′."""

    classed: ClassedEvents
    signal: Signal
    values: Floats
    """Class × offset: the mean among the events whose exon or intron reaches that far."""
    reaching: Ints
    """Class × offset: how many those are."""
    smoothed: Floats
    """Class × step: the mean of the events' highest values in the window around the step."""
    bands: Bands
    highest: Floats
    """Event × zone: the highest value there. NaN where the event lacks the splice site."""

    @property
    def sites(self) -> list[SpliceSite]:
        return self.classed.events.sites

    @property
    def zones(self) -> list[Zone]:
        return [zone for site in self.sites for zone in _zones(site)]

    @property
    def marks(self) -> list[Mark]:
        """Those above the band first, and the strongest of them first."""
        steps = [
            (zone, offset)
            for zone in self.zones
            for offset in zone.site.offsets[zone.columns][::STEP].tolist()
        ]
        marks = []
        for kind in CHANGED:
            z, sides = self.bands.z[kind], self.bands.sides[kind]
            runs = groupby(range(len(steps)), lambda step: (steps[step][0], sides[step]))  # noqa: B023
            for (zone, side), run in runs:
                if side:
                    own = list(run)
                    first, last = steps[own[0]][1], steps[own[-1]][1] + STEP - 1
                    marks.append(Mark(kind, zone, first, last, float(side * np.abs(z[own]).max())))
        return sorted(marks, key=lambda mark: (mark.z < 0, -abs(mark.z)))


def make_map(
    classed: ClassedEvents, signal: Signal, permutations: int, *, rng: Generator
) -> RnaMap:
    by_site = (_measure(classed, signal, site) for site in classed.events.sites)
    values, reaching, windows, highest = (np.hstack(each) for each in zip(*by_site, strict=True))
    smoothed = classed.means(windows)
    bands = chance_bands(windows, smoothed, classed, permutations, rng=rng)
    return RnaMap(classed, signal, values, reaching, smoothed, bands, highest)


def _zones(site: SpliceSite) -> tuple[Zone, Zone]:
    return Zone(site, downstream=False), Zone(site, downstream=True)


def _measure(
    classed: ClassedEvents, signal: Signal, site: SpliceSite
) -> tuple[Floats, Ints, Floats, Floats]:
    """One site's `values` and `reaching`, each event's value in each window, and `highest`."""
    events, weights, width = classed.events, classed.class_weights, len(site.offsets)
    places, reach, zones = events.windows(site), events.reach(site), _zones(site)
    sums = np.zeros((len(weights), width))
    windows = np.empty((len(events), width // STEP), np.float32)
    highest = np.zeros((len(events), len(zones)), np.float32)
    for chunk in chunks(len(events), _EVENTS_AT_ONCE):
        values = signal.values(places[chunk])
        # Most events have no peak, and so nothing to add.
        filled = np.flatnonzero(values.any(axis=1))
        rows, values = chunk.start + filled, values[filled].astype(np.float32)
        inside = _holds(reach[rows], np.arange(width), np.arange(width) + 1)
        sums += weights[:, rows] @ np.where(inside, values, 0)
        steps = np.zeros_like(windows[chunk])
        steps[filled] = np.maximum.reduce([values[:, shift::STEP] for shift in range(STEP)])
        windows[chunk] = np.hstack([_windows(steps, reach[chunk], zone) for zone in zones])
        values[~inside] = -np.inf
        highest[rows] = np.column_stack([values[:, zone.columns].max(axis=1) for zone in zones])
    highest[~events.has(site)] = np.nan
    reaching = _depths(reach, weights > 0, width).astype(np.int64)
    means = np.where(reaching > 0, sums / np.maximum(_depths(reach, weights, width), 1e-9), np.nan)
    return means, reaching, windows, highest


def _windows(steps: Floats, reach: Intervals, zone: Zone) -> Floats:
    """Event × step: the highest value in the window around each. Windows stop at the zone's ends.

    It is NaN unless the whole window lies in the event's exon or intron, so that a class with
    shorter exons does not seem to have less.
    """
    start, stop, span = zone.columns.start // STEP, zone.columns.stop // STEP, WINDOW // STEP
    firsts = np.clip(np.arange(start, stop) - span // 2, start, stop - span)
    best = np.maximum.reduce([steps[:, firsts + shift] for shift in range(span)])
    return np.where(_holds(reach, firsts * STEP, firsts * STEP + WINDOW), best, np.nan)


def _holds(reach: Intervals, starts: Ints, ends: Ints) -> Bools:
    """Event × stretch: whether the event reaches over the whole stretch."""
    return (reach.starts[:, None] <= starts) & (ends <= reach.ends[:, None])


def _depths(reach: Intervals, weights: Floats | Bools, width: int) -> Floats:
    """Class × offset: the weight of the events that reach each offset."""
    opened, closed = (
        np.array([np.bincount(side, each, width + 1) for each in weights]) for side in reach.sides
    )
    return np.asarray(np.cumsum(opened - closed, axis=1)[:, :width])
