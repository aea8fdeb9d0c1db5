"""The tables and the summary of an RNA map."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ribolex.core.arrays import Array
from ribolex.inference.event_classes import EventClass
from ribolex.inference.map_signals import STEP, SignalKind
from ribolex.inference.rnamap import Mark, RnaMap
from ribolex.options.results import MapSettings
from ribolex.results.study import Account, InputTables

_CLASSES = pl.Series("class", [kind.key for kind in EventClass])
_ROW_FOR_UNCHANGED = ((0, 1), (0, 0))


class MapTables(InputTables):
    def __init__(
        self, rna_map: RnaMap, settings: MapSettings, others: Mapping[str, Account]
    ) -> None:
        """`others` are the accounts of the inputs other than the events."""
        events = rna_map.classed.events
        super().__init__({"event": Account(events.ledger, len(events)), **others})
        self.rna_map, self.settings = rna_map, settings
        first, second = settings.samples or ("sample 1", "sample 2")
        self.samples = (first, second) if events.first_less_second else (second, first)
        self._marked = np.pad(rna_map.bands.sides != 0, _ROW_FOR_UNCHANGED)
        self._broad = np.zeros_like(self._marked)
        inner = [site.is_inner for site in rna_map.sites for _ in site.offsets[::STEP]]
        for mark in (mark for mark in rna_map.marks if len(mark.zones) > 1):
            self._broad[mark.kind] = inner

    @property
    def summary(self) -> dict[str, Any]:
        classed, marks = self.rna_map.classed, self.rna_map.marks
        return {
            "signal": bool(marks),
            "event_kind": classed.events.kind.value,
            "mapped": self.rna_map.signal.kind.value,
            "change": " less ".join(self.samples),
            "classes": {kind.key: classed.count(kind) for kind in EventClass},
            "marks": list(map(_mark_summary, marks)),
            **super().summary,
        }

    @property
    def map(self) -> pl.DataFrame:
        rna_map, marked = self.rna_map, np.repeat(self._marked | self._broad, STEP, axis=1)
        return _by_offset(rna_map, 1, value=rna_map.values, events=rna_map.reaching, marked=marked)

    @property
    def smoothed(self) -> pl.DataFrame:
        """What the figure shows: a row for each class and window, at the window's middle."""
        rna_map, bands = self.rna_map, self.rna_map.bands
        # Where less binding is not marked, the band reaches down to it.
        lowest = np.where(bands.sides < 0, -bands.limit, np.minimum(bands.z, -bands.limit))
        low, high = (
            np.pad(bands.expected + z * bands.spread, _ROW_FOR_UNCHANGED, constant_values=np.nan)
            for z in (lowest, bands.limit)
        )
        low = low if rna_map.signal.kind == SignalKind.MODEL else low.clip(0)
        marks = {"marked": self._marked, "marked_as_one": self._broad}
        return _by_offset(rna_map, STEP, value=rna_map.smoothed, low=low, high=high, **marks)

    @cached_property
    def events(self) -> pl.DataFrame:
        """A row for each event, with its highest value in each exon and intron."""
        rna_map, classed = self.rna_map, self.rna_map.classed
        number = pl.Int8 if rna_map.signal.kind.is_present_or_not else pl.Float64
        zones = pl.DataFrame(rna_map.highest, [zone.key for zone in rna_map.zones], orient="row")
        table = classed.events.table.with_columns(_CLASSES[classed.classes], weight=classed.weights)
        return table.drop("line").hstack(zones.fill_nan(None).cast(number))


def _by_offset(rna_map: RnaMap, step: int, **columns: Array) -> pl.DataFrame:
    """Class × offset arrays as the columns of one long table."""
    offsets = [site.offsets[step // 2 :: step] for site in rna_map.sites]
    names = np.repeat([site.name for site in rna_map.sites], list(map(len, offsets)))
    places = pl.DataFrame({"site": names, "offset": np.concatenate(offsets)})
    table = _CLASSES.to_frame().join(places, how="cross", maintain_order="left_right")
    return table.with_columns(**{n: each.ravel() for n, each in columns.items()}).fill_nan(None)


def _mark_summary(mark: Mark) -> dict[str, Any]:
    (site, downstream), *others = mark.zones
    return {
        "class": mark.kind.key,
        "site": site.name,
        "side": "both" if others else site.side(downstream=downstream),
        "first": mark.first,
        "last_site": mark.zones[-1].site.name,
        "last": mark.last,
        "z": mark.z,
    }
