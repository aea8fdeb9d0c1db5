"""An RNA map: binding around the splice sites of each class, and how much of it is chance."""

from dataclasses import dataclass
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Array, Bools, Floats, Ints
from ribolex.core.intervals import Intervals
from ribolex.core.jit import kernel
from ribolex.core.statistics import ALPHA
from ribolex.core.threads import chunks
from ribolex.inference.event_classes import CHANGED, ClassedEvents, EventClass, members_of
from ribolex.inference.map_signals import STEP, WINDOW, Signal, SignalKind
from ribolex.io.splicing import Events, SpliceSite

_LEAST_FLANK = 1000
"""An event's amount of binding is taken over its exons and introns, or this far on each side. Any
further could lie outside a short gene, which would then seem to be bound less than it is."""
_FEWEST_BOUND = 10
_EVENTS_AT_ONCE = 4096
_DRAWS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Bands:
    """Arrays are changed class × step, and NaN where no event of the class reaches."""

    expected: Floats
    spread: Floats
    z: Floats
    """The class's distance from `expected`, in units of `spread`."""
    limit: float
    """The distance that the share `alpha` of shuffled maps exceed in any class at any step."""

    @property
    def sides(self) -> Ints:
        """1 above the band, -1 below it, and 0 within."""
        # A shuffle can draw the very same events, and then differs by rounding alone.
        z, limit = np.nan_to_num(self.z), self.limit * (1 + 1e-3)
        # Amounts are matched, so where a class has more in one place, less in others follows.
        is_open = z.max(axis=1, keepdims=True) > -z.min(axis=1, keepdims=True)
        return (z > limit).astype(np.int64) - ((z < -limit) & ~is_open)


def permutation_bands(
    values: Floats, classed: ClassedEvents, permutations: int, alpha: float, *, rng: Generator
) -> Bands:
    """Shuffle each changed class with the unchanged events of its own strata.

    `values` is event × step, with NaN for none.
    """
    terms = _terms(values)
    shuffled = [_shuffle(values, terms, classed, kind, permutations, rng) for kind in CHANGED]
    sums, shared = map(np.stack, zip(*shuffled, strict=True))
    totals, counts = np.split(sums, 2, axis=2)
    with np.errstate(invalid="ignore", divide="ignore"):
        expected = totals.sum(axis=1) / counts.sum(axis=1)
        deviations = np.nan_to_num(totals / counts - expected[:, None])
        variance = (deviations**2).mean(axis=1)
        # Where one event decides a step, its own variance alone would make that step set the limit.
        spread = np.sqrt((variance + variance.mean(axis=1, keepdims=True)) / 2).clip(1e-4)
        furthest = np.sort(np.abs(deviations / spread[:, None]).max(axis=(0, 2)))
        spread = np.sqrt(spread**2 + shared / counts.mean(axis=1) ** 2)
    limit = max(float(furthest[-int(alpha * (permutations + 1))]), 1.0)
    observed = classed.means(values)[: len(CHANGED)]
    return Bands(expected, spread, (observed - expected) / spread, limit)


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


def _shuffle(
    values: Floats, terms: Array, classed: ClassedEvents, kind: int, times: int, rng: Generator
) -> tuple[Floats, Floats]:
    """Permutation × column: the sums over as many events from each stratum as the class has.

    Also the variance that these lack, since a gene's events may share exons, peaks or a repeat.
    That is the part of the sandwich estimate which comes from pairs of events.
    """
    sums, parts = np.zeros((times, terms.shape[1])), np.zeros_like(values)
    pooled = (classed.classes == kind) | ~classed.changed
    for pool in (rows[pooled[rows]] for rows in members_of(classed.strata)):
        if count := int((members := classed.classes[pool] == kind).sum()):
            residuals = np.nan_to_num(values[pool] - _known_means(values[pool], axis=0))
            parts[pool] = (members - members.mean())[:, None] * residuals
            for chunk in chunks(times, _DRAWS_AT_ONCE // count + 1):
                _add_draws(terms, pool, rng.random((chunk.stop - chunk.start, count)), sums[chunk])
    rows = parts.any(axis=1)
    pairs = [np.sum(np.bincount(classed.genes[rows], x) ** 2) - x @ x for x in parts[rows].T]
    return sums, np.clip(pairs, 0, None)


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
    """Neighbouring windows in which a class leaves its band, or several zones taken as one."""

    kind: EventClass
    zones: list[Zone]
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
    broad: Bands | None
    """One step: the mean over all the windows at the splice sites of the stretch that changes."""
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
        """The strongest first. A broad mark is made only where no window within it has one."""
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
                    marks.append(Mark(kind, [zone], first, last, float(max(z[own], key=abs))))
            inner = [zone for zone in self.zones if zone.site.is_inner]
            is_placed = any(m.kind == kind and m.zones[0] in inner for m in marks)
            if self.broad and self.broad.sides[kind, 0] > 0 and not is_placed:
                first, last = int(inner[0].site.offsets[0]), int(inner[-1].site.offsets[-1])
                marks.append(Mark(kind, inner, first, last, float(self.broad.z[kind, 0])))
        return sorted(marks, key=lambda mark: -abs(mark.z))


def make_map(
    classed: ClassedEvents, signal: Signal, permutations: int, *, rng: Generator
) -> RnaMap:
    """Hold each event's amount of binding fixed, and compare the classes in where it lies.

    The amount says little of regulation: exons are seen to change, and RNAs to be bound, in
    well-expressed genes, which also differ from the others in composition.
    """
    events, sites, broad, alpha = classed.events, classed.events.sites, None, ALPHA
    cells, by_site, highest = zip(*(_measure(events, signal, site) for site in sites), strict=True)
    windows = np.hstack(by_site)
    if signal.totals is None:
        classed = classed.matched(_levels(_known_means(windows, axis=1), classed, signal))
    else:
        starts, ends = events.stretches.widen(_LEAST_FLANK, _LEAST_FLANK).sides
        nearby = Intervals(starts.clip(max=events.extents.starts), ends.clip(events.extents.ends))
        amounts = signal.totals(nearby) / nearby.lengths
        classed = classed.matched(_levels(amounts, classed, signal), nearby.lengths)
        if permutations >= 2 / ALPHA:  # With fewer, no shuffle is as rare as half of the rate.
            inner = np.hstack(list(compress(by_site, (site.is_inner for site in sites))))
            inner -= classed.means(inner)[EventClass.UNCHANGED]  # Short exons lack some windows.
            excess, alpha = _known_means(inner, axis=1) - amounts, ALPHA / 2
            broad = permutation_bands(excess[:, None], classed, 4 * permutations, alpha, rng=rng)
    means = (_means(classed, site, own) for site, own in zip(sites, cells, strict=True))
    values, reaching = map(np.hstack, zip(*means, strict=True))
    bands = permutation_bands(windows, classed, permutations, alpha, rng=rng)
    smoothed = classed.means(windows)
    return RnaMap(classed, signal, values, reaching, smoothed, bands, broad, np.hstack(highest))


def _zones(site: SpliceSite) -> tuple[Zone, Zone]:
    return Zone(site, downstream=False), Zone(site, downstream=True)


def _known_means(values: Floats, axis: int) -> Floats:
    return np.asarray(np.nansum(values, axis) / (~np.isnan(values)).sum(axis).clip(1))


def _levels(amounts: Floats, classed: ClassedEvents, signal: Signal) -> Ints:
    """What differs within a level falls with the square of its width, and chance with the root of
    the number of events. So levels narrow with the fourth root."""
    bound, unchanged = amounts != 0, ~classed.changed
    # Expressed genes have unchanged exons too, so expression cannot explain that these are bare.
    if np.sum(bound & unchanged) < min(_FEWEST_BOUND, unchanged.sum() / 10, bound.sum() / 5):
        return np.zeros_like(classed.classes)
    is_score = signal.kind == SignalKind.MODEL
    scale = amounts / (amounts.std() or 1) if is_score else np.log(np.expm1(amounts) + 1e-6)
    levels = np.floor(scale * max(map(classed.count, CHANGED)) ** 0.25).astype(np.int64)
    # Events that are bound more than any unchanged one are compared with the best-bound of those.
    return np.asarray(levels.clip(max=levels[unchanged].max()))


type _Cells = list[tuple[Ints, Ints, Floats]]
"""In batches: the event, offset and value of each nucleotide whose value is not 0."""


def _measure(events: Events, signal: Signal, site: SpliceSite) -> tuple[_Cells, Floats, Floats]:
    """At one site: each event's value at each nucleotide, in each window, and in each zone."""
    places, reach, zones = events.windows(site), events.reach(site), _zones(site)
    cells, width = [], len(site.offsets)
    windows = np.empty((len(events), width // STEP), np.float32)
    highest = np.zeros((len(events), len(zones)), np.float32)
    for chunk in chunks(len(events), _EVENTS_AT_ONCE):
        values = signal.values(places[chunk])
        # Most events have no peak, and so nothing to add.
        filled = np.flatnonzero(values.any(axis=1))
        rows, values = chunk.start + filled, values[filled].astype(np.float32)
        inside = _holds(reach[rows], np.arange(width), np.arange(width) + 1)
        own, columns = np.nonzero(inside & (values != 0))
        cells.append((rows[own].astype(np.int32), columns.astype(np.int16), values[own, columns]))
        steps = np.zeros_like(windows[chunk])
        steps[filled] = np.maximum.reduce([values[:, shift::STEP] for shift in range(STEP)])
        windows[chunk] = np.hstack([_windows(steps, reach[chunk], zone) for zone in zones])
        values[~inside] = -np.inf
        highest[rows] = np.column_stack([values[:, zone.columns].max(axis=1) for zone in zones])
    highest[~events.has(site)] = np.nan
    return cells, windows, highest


def _means(classed: ClassedEvents, site: SpliceSite, cells: _Cells) -> tuple[Floats, Ints]:
    """One site's `values` and `reaching`."""
    reach, weights, width = classed.events.reach(site), classed.class_weights, len(site.offsets)
    sums = sum(
        np.array([np.bincount(columns, each[rows] * values, width) for each in weights])
        for rows, columns, values in cells
    )
    reaching = _depths(reach, weights > 0, width).astype(np.int64)
    means = sums / np.maximum(_depths(reach, weights, width), 1e-9)
    return np.where(reaching > 0, means, np.nan), reaching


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
