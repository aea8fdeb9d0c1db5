"""Which events go up, go down or stay, and which unchanged ones are like the changed."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.errors import InputError
from ribolex.io.splicing import Events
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
