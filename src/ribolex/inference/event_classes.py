"""Splicing events in classes, with the unchanged ones matched to the changed."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.arrays import Array, Bools, Floats, Ints
from ribolex.core.errors import InputError
from ribolex.io.splicing import Events
from ribolex.options.results import MapSettings

_STEADY = 0.05
"""An unchanged event changes by less than this, however low `--min-change` is."""
_AMPLE, _AMPLE_EACH = 2000, 2
"""So many unchanged events are ample, or so many for each changed one if that is more."""
_MOST_SPLITS = 6
_LONGEST_GENE = 3_000_000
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
    """A number shared by events that are alike, and so may stand in for each other."""

    @property
    def changed(self) -> Bools:
        return np.not_equal(self.classes, EventClass.UNCHANGED)

    @cached_property
    def weights(self) -> Floats:
        """1 for a changed event. The unchanged fill each stratum as the changed do."""
        changed, supplied = self.changed, np.unique(self.strata[~self.changed])
        # A stratum that has no unchanged event borrows from the next that does.
        strata = np.searchsorted(supplied, self.strata).clip(max=len(supplied) - 1)
        wanted, supply = (np.bincount(strata, side)[strata] for side in (changed, ~changed))
        return np.where(changed, 1, wanted / supply)

    @cached_property
    def genes(self) -> Ints:
        """A number shared by events that name one gene, or whose exons and introns overlap."""
        extents, table = self.events.extents, self.events.table
        names = table.select(pl.struct("gene", "chrom", "strand").rank("dense")).to_numpy()[:, 0]
        spans = extents.hulls(names, len(table) + 1)[names]
        named = table["gene"].is_not_null().to_numpy() & (spans.lengths < _LONGEST_GENE)
        return (extents | spans[named]).find(extents.starts)

    def matched(self, levels: Ints, *others: Ints) -> Self:
        """In strata of one level each, and alike in the other figures, inclusion and reads."""
        own = self.events.table.select(pl.col("inclusion", "reads").fill_null(strategy="mean"))
        figures = np.column_stack([*others, own.fill_null(0).cast(pl.Float64).to_numpy()])
        return replace(self, strata=_halve(levels, figures, self.changed))

    def count(self, kind: EventClass) -> int:
        return int(np.count_nonzero(self.classes == kind))

    def means(self, values: Floats) -> Floats:
        """Class × column: the weighted means of an event × column array, leaving out NaN."""
        weights, known = self.class_weights.astype(values.dtype), ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            return np.asarray(weights @ np.where(known, values, 0) / (weights @ known))

    @cached_property
    def class_weights(self) -> Floats:
        """Class × event."""
        return np.asarray((self.classes == np.arange(len(EventClass))[:, None]) * self.weights)


def classify(events: Events, settings: MapSettings) -> ClassedEvents:
    """Keep one event for each stretch, and class it."""
    events = events.skip(events.table["change"].is_null().to_numpy(), "no measured change")
    events = events.skip(_outdone(events, settings), "overlaps an event that is used instead")
    events = events.skip(_classes(events.table, settings) < 0, "neither changed nor unchanged")
    classes = _classes(events.table, settings)
    source, unchanged = events.ledger.source, np.count_nonzero(classes == EventClass.UNCHANGED)
    if unchanged == len(classes):
        raise InputError(
            f"{source}: no event changes by at least {settings.min_change:g} with an FDR of at "
            f"most {settings.max_fdr:g}. Raise --max-fdr, or lower --min-change."
        )
    if not unchanged:
        raise InputError(
            f"{source}: no event is unchanged, so there is nothing to compare with. "
            "Pass the whole table, not only its significant rows."
        )
    return ClassedEvents(events, classes, np.zeros_like(classes))


def thin(classed: ClassedEvents, *, rng: Generator) -> ClassedEvents:
    """Keep only as many unchanged events as each stratum can use, where each is costly."""
    changed, strata = classed.changed, classed.matched(classed.strata).strata
    if np.count_nonzero(~changed) <= _AMPLE:
        return classed
    rows = rng.permutation(np.flatnonzero(~changed))
    turns = pl.DataFrame({"stratum": strata[rows]}).select(pl.int_range(pl.len()).over("stratum"))
    allowed = np.bincount(strata, changed)[strata[rows]] * max(_AMPLE_EACH, _AMPLE / changed.sum())
    spare = np.zeros(len(changed), bool)
    spare[rows] = turns.to_series().to_numpy() >= allowed
    events = classed.events.skip(spare, "unchanged, and enough like it are used")
    return ClassedEvents(events, classed.classes[~spare], strata[~spare])


def members_of(strata: Ints) -> list[Ints]:
    order = np.argsort(strata, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)


def _halve(strata: Ints, figures: Array, changed: Bools) -> Ints:
    """Halve each stratum again and again, by each column of `figures` in turn.

    A cut runs between the medians of the changed and the unchanged. It is not made where it would
    leave changed events with too few to be compared with, so no changed event is ever lost.
    """
    for split in range(_MOST_SPLITS):
        values, upper = figures[:, split % figures.shape[1]], np.zeros(len(changed), bool)
        for rows in members_of(strata):
            here, moved = values[rows], changed[rows]
            if moved.any() and _can_compare(moved):
                above = here > (np.median(here[moved]) + np.median(here[~moved])) / 2
                upper[rows] = above & _can_compare(moved[above]) & _can_compare(moved[~above])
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
