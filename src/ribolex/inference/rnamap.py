"""An RNA map: binding around the splice sites of events that go up, go down or stay."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.intervals import Intervals
from ribolex.core.splicing import SpliceSite
from ribolex.core.threads import chunks
from ribolex.inference.event_classes import CHANGED, ClassedEvents, EventClass
from ribolex.inference.map_bands import Bands, chance_bands
from ribolex.inference.map_signals import Signal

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
