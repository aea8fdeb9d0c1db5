"""An RNA map: splicing events in matched classes, and binding around their splice sites."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.arrays import Array, Bools, Floats, Ints
from ribolex.core.errors import InputError
from ribolex.core.intervals import Intervals
from ribolex.core.jit import kernel
from ribolex.core.statistics import ALPHA
from ribolex.core.threads import chunks
from ribolex.inference.map_signals import Signal
from ribolex.io.splicing import Events, SpliceSite
from ribolex.options.results import MapSettings

_STEADY = 0.05
"""An unchanged event changes by less than this, however low `--min-change` is."""
_AMPLE, _AMPLE_EACH = 2000, 2
"""So many unchanged events are ample, or so many for each changed one if that is more."""
_MOST_SPLITS = 6
_LOOSE_INCLUSION, _LOOSE_READS = 0.15, 1.5
_FEWEST_UNCHANGED, _MOST_CHANGED_EACH = 25, 4
"""A stratum with changed events keeps this many unchanged ones, and one for every so many."""


class EventClass(IntEnum):
    UP = 0
    DOWN = 1
    UNCHANGED = 2

    @property
    def key(self) -> str:
        return self.name.lower()


CHANGED = (EventClass.UP, EventClass.DOWN)


@dataclass(frozen=True, eq=False)
class ClassedEvents:
    """Events of which no two overlap. Each array has one value an event."""

    events: Events
    classes: Ints
    strata: Ints
    """A number shared by events of like inclusion and coverage."""

    @cached_property
    def weights(self) -> Floats:
        """1 for a changed event. The unchanged fill each stratum as the changed do."""
        changed, strata = self.classes != EventClass.UNCHANGED, self.strata
        wanted, supply = (np.bincount(strata, side)[strata] for side in (changed, ~changed))
        return np.where(changed, 1, wanted / supply)

    def count(self, kind: EventClass) -> int:
        return int(np.count_nonzero(self.weights[self.classes == kind]))

    def means(self, values: Floats) -> Floats:
        """Class × column: the weighted means of an event × column array, leaving out NaN."""
        weights, known = self.class_weights.astype(values.dtype), ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            return np.asarray(weights @ np.where(known, values, 0) / (weights @ known))

    @cached_property
    def typical(self) -> tuple[Floats, Floats]:
        """Each class's mean inclusion, and its geometric mean of reads. NaN where not given."""
        figures = self.events.table.select("inclusion", pl.col("reads").log1p()).to_numpy()
        inclusion, logs = self.means(figures).T
        return inclusion, np.expm1(logs)

    @property
    def is_balanced(self) -> bool:
        """Whether the unchanged events could be weighted to resemble the changed ones."""
        counts = [self.count(kind) for kind in CHANGED]
        inclusion, reads = self.typical
        gaps = [
            np.average(each[:-1], weights=counts) - each[-1]
            for each in (inclusion, np.log1p(reads))
        ]
        return not (abs(gaps[0]) > _LOOSE_INCLUSION or abs(gaps[1]) > np.log(_LOOSE_READS))

    @cached_property
    def class_weights(self) -> Floats:
        """Class × event."""
        return np.asarray((self.classes == np.arange(len(EventClass))[:, None]) * self.weights)


def classify(events: Events, settings: MapSettings) -> ClassedEvents:
    """Keep one event for each stretch, class it, and match the unchanged to the changed."""
    events = events.skip(events.table["change"].is_null().to_numpy(), "no measured change")
    events = events.skip(_outdone(events, settings), "overlaps an event that is used instead")
    events = events.skip(_classes(events.table, settings) < 0, "neither changed nor unchanged")
    classes = _classes(events.table, settings)
    _require_each(events, classes, settings)
    changed = classes != EventClass.UNCHANGED
    figures = events.table.select(pl.col("inclusion", "reads").fill_null(strategy="mean"))
    strata = match_strata(figures.fill_null(0).cast(pl.Float64).to_numpy(), changed)
    return ClassedEvents(events, classes, strata)


def thin(classed: ClassedEvents, *, rng: Generator) -> ClassedEvents:
    """Keep only as many unchanged events as each stratum can use, where each is costly."""
    changed, strata = classed.classes != EventClass.UNCHANGED, classed.strata
    if np.count_nonzero(~changed) <= _AMPLE:
        return classed
    rows = rng.permutation(np.flatnonzero(~changed))
    turns = pl.DataFrame({"stratum": strata[rows]}).select(pl.int_range(pl.len()).over("stratum"))
    allowed = np.bincount(strata, changed)[strata[rows]] * max(_AMPLE_EACH, _AMPLE / changed.sum())
    spare = np.zeros(len(changed), bool)
    spare[rows] = turns.to_series().to_numpy() >= allowed
    events = classed.events.skip(spare, "unchanged, and enough like it are used")
    return ClassedEvents(events, classed.classes[~spare], strata[~spare])


def match_strata(figures: Floats, changed: Bools) -> Ints:
    """Halve the events again and again, by each column of `figures` in turn.

    A cut runs between the medians of the changed and the unchanged. It is not made where it would
    leave changed events with too few to be compared with, so no changed event is ever lost.
    """
    strata = np.zeros(len(changed), np.int64)
    for split in range(_MOST_SPLITS):
        values, upper = figures[:, split % figures.shape[1]], np.zeros(len(changed), bool)
        for stratum in np.unique(strata[changed]):
            rows = np.flatnonzero(strata == stratum)
            here, moved = values[rows], changed[rows]
            above = here > (np.median(here[moved]) + np.median(here[~moved])) / 2
            if _can_compare(moved[above]) and _can_compare(moved[~above]):
                upper[rows] = above
        strata = 2 * strata + upper
    return strata


def _can_compare(changed: Bools) -> bool:
    count = int(changed.sum())
    return not count or len(changed) - count >= max(_FEWEST_UNCHANGED, count / _MOST_CHANGED_EACH)


def _classes(table: pl.DataFrame, settings: MapSettings) -> Ints:
    """-1 for an event that is in no class."""
    change, fdr = table["change"].to_numpy(), table["fdr"].to_numpy()
    untested = np.isnan(fdr).all()
    moved = (np.abs(change) >= settings.min_change) & (untested | (fdr <= settings.max_fdr))
    steady = np.abs(change) < (settings.min_change or _STEADY)
    steady &= untested | (fdr > settings.max_fdr) | (fdr == 1)
    return np.select([moved & (change > 0), moved & (change < 0), steady], list(EventClass), -1)


def _outdone(events: Events, settings: MapSettings) -> Bools:
    """Of overlapping events, a changed one stands if there is any, and then the best covered."""
    stretches = events.stretches
    clusters = stretches.union().find(stretches.starts)
    changed = np.isin(_classes(events.table, settings), CHANGED)
    order = np.lexsort((-events.table["reads"].fill_null(0).to_numpy(), ~changed))
    outdone = np.ones(len(events), bool)
    outdone[order[np.unique(clusters[order], return_index=True)[1]]] = False
    return outdone


def _require_each(events: Events, classes: Ints, settings: MapSettings) -> None:
    up, down, unchanged = np.bincount(classes, minlength=len(EventClass))
    source, counts = events.ledger.source, f"{up:,} up, {down:,} down and {unchanged:,} unchanged"
    if not up or not down:
        empty = "up" if down else "down" if up else "up or down"
        raise InputError(
            f"{source}: no event goes {empty} with an FDR of at most {settings.max_fdr:g} and a "
            f"change of at least {settings.min_change:g} ({counts}). A map needs all three "
            "classes. Raise --max-fdr, or lower --min-change."
        )
    if not unchanged:
        raise InputError(
            f"{source}: no event is unchanged ({counts}), so there is nothing to compare with. "
            "Pass the whole table, not only its significant rows."
        )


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


def permutation_bands(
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
        deviations = np.nan_to_num(totals / counts - expected[:, None])
        variance = (deviations**2).mean(axis=1)
        # Where one event decides a step, its own variance alone would make that step set the limit.
        spread = np.sqrt((variance + variance.mean(axis=1, keepdims=True)) / 2).clip(1e-4)
    furthest = np.sort(np.abs(deviations / spread[:, None]).max(axis=(0, 2)))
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
    bands = permutation_bands(windows, smoothed, classed, permutations, rng=rng)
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
