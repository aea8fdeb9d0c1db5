"""The tables of an RNA map."""

import numpy as np
import polars as pl

from ribolex.core.arrays import Array, Bools
from ribolex.inference.map_signals import SignalKind
from ribolex.inference.rnamap import STEP, EventClass, RnaMap

_CLASSES = pl.Series("class", [kind.key for kind in EventClass])
_ROW_FOR_UNCHANGED = ((0, 1), (0, 0))


def map_table(rna_map: RnaMap) -> pl.DataFrame:
    """`map.tsv`: a row for each class and nucleotide."""
    marked = np.repeat(_marked(rna_map), STEP, axis=1)
    return _by_offset(rna_map, 1, value=rna_map.values, events=rna_map.reaching, marked=marked)


def smoothed_table(rna_map: RnaMap) -> pl.DataFrame:
    """What the figure shows: a row for each class and window, at the window's middle."""
    bands, least = rna_map.bands, -np.inf if rna_map.signal.kind == SignalKind.MODEL else 0
    low, high = (
        np.pad(bound, _ROW_FOR_UNCHANGED, constant_values=np.nan)
        for bound in (np.maximum(bands.low, least), bands.high)
    )
    value, marked = rna_map.smoothed, _marked(rna_map)
    return _by_offset(rna_map, STEP, value=value, low=low, high=high, marked=marked)


def event_table(rna_map: RnaMap) -> pl.DataFrame:
    """`events.tsv`: a row for each event, with its highest value in each exon and intron."""
    classed, number = (
        rna_map.classed,
        pl.Int8 if rna_map.signal.kind.is_present_or_not else pl.Float64,
    )
    zones = pl.DataFrame(rna_map.highest, [zone.key for zone in rna_map.zones], orient="row")
    table = classed.events.table.with_columns(_CLASSES[classed.classes], weight=classed.weights)
    return table.drop("line").hstack(zones.fill_nan(None).cast(number))


def _marked(rna_map: RnaMap) -> Bools:
    return np.pad(rna_map.bands.sides != 0, _ROW_FOR_UNCHANGED)


def _by_offset(rna_map: RnaMap, step: int, **columns: Array) -> pl.DataFrame:
    """Class × offset arrays as the columns of one long table."""
    offsets = [site.offsets[step // 2 :: step] for site in rna_map.sites]
    names = np.repeat([site.name for site in rna_map.sites], list(map(len, offsets)))
    places = pl.DataFrame({"site": names, "offset": np.concatenate(offsets)})
    table = _CLASSES.to_frame().join(places, how="cross", maintain_order="left_right")
    return table.with_columns(**{n: each.ravel() for n, each in columns.items()}).fill_nan(None)
