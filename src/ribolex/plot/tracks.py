"""Tracks along one RNA, from the table of `results.tracks`.

They all lie on one axes, whose y counts inches from the top: a further axes for each track would
take longer to make than the whole figure.
"""

from collections.abc import Collection, Iterator
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import PolyCollection
lazy from matplotlib.ticker import MaxNLocator

from ribolex.core.arrays import Floats
from ribolex.plot.figure import GRID, INK, LETTER_INCHES, MUTED, PALETTE, Figure, Margins

_LANES = {
    "crosslinks": (("replicate", "mean"), 0.24, 0.72),
    "peaks": (("peaks", "peak"), 0.1, 0.09),
    "sites": (("predictions", "site", "score"), 0.11, 0.24),
    "transcript": (("transcript", "exon", "cds"), 0.06, 0.12),
}
"""From the top: each sort of lane's kinds of row, the inches above it, and its height."""
_BETWEEN_SORTS, _WIDTH, _LEAST_TOP_SCORE, _LONGEST_LABEL = 0.08, 7.2, 4, 28


class _Lane(NamedTuple):
    sort: str
    label: str
    rows: pl.DataFrame
    floor: float
    height: float

    def of(self, kind: str) -> pl.DataFrame:
        return self.rows.filter(kind=kind)


def tracks(
    name: str, table: pl.DataFrame, *, unit: str = "", muted: Collection[str] = (), caption: str
) -> Figure:
    """`unit` labels the crosslinks' axis. The tracks named in `muted` are grey."""

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        lanes, colours = list(_lanes(table)), cycle([PALETTE[0], *PALETTE[2:]])
        depth, colour = lanes[-1].floor + 0.1, next(colours)
        _draw_axis(table, ax, depth)
        for lane in lanes:
            own = PALETTE[1] if lane.rows["track"][0] in muted else colour
            if lane.sort == "crosslinks":
                _draw_crosslinks(lane, ax, own, _top(table, "replicate"))
                colour = next(colours) if own == colour else colour
                continue
            _text(ax, lane.label, (0, lane.floor - lane.height / 2), -6, color=INK)
            if lane.sort == "sites":
                _draw_sites(lane, ax, own, max(_top(table, "score"), _LEAST_TOP_SCORE))
            elif lane.sort == "peaks":
                middle = lane.floor - lane.height / 2
                ax.axhline(middle, color=GRID, linewidth=0.8, zorder=0.5)
                _draw_boxes(ax, lane.of("peak"), middle, lane.height, INK)
            else:
                _draw_transcript(lane, ax)
        if floors := [lane.floor for lane in lanes if lane.sort == "crosslinks"]:
            _text(ax, unit, (0, (floors[-1] + 0.2) / 2), -38, rotation=90, color=INK)
        if floors := [lane.floor for lane in lanes if len(lane.of("score"))]:
            _text(ax, "Score", (1, np.mean(floors) - 0.13), 20, rotation=90, color=INK)

    lanes = list(_lanes(table))
    longest = max((len(lane.label) for lane in lanes if lane.sort != "crosslinks"), default=0)
    left = max(0.2 + 1.08 * LETTER_INCHES * longest, 0.95 if unit else 0.4)
    margins = Margins(left, right=0.5, top=0.3 if table["track"][0] else 0.05)
    height = lanes[-1].floor + 0.1 + margins.top + margins.bottom
    return Figure(name, table, draw, caption, (_WIDTH, height), margins)


def _lanes(table: pl.DataFrame) -> Iterator[_Lane]:
    floor, several_genes = 0.0, table.filter(kind="transcript")["track"].n_unique() > 1
    for sort, (kinds, above, height) in _LANES.items():
        rows = table.filter(pl.col("kind").is_in(kinds))
        floor += _BETWEEN_SORTS * bool(floor and len(rows))
        key = "name" if sort == "transcript" else "track"
        for own in rows.partition_by(key):
            floor += above + height
            label = own["track" if several_genes else key][0]
            label = label if len(label) <= _LONGEST_LABEL else f"…{label[1 - _LONGEST_LABEL :]}"
            yield _Lane(sort, label, own, floor, height)


def _draw_axis(table: pl.DataFrame, ax: Axes, depth: float) -> None:
    """The title, the positions, and what runs through all tracks: marks and exon junctions."""
    region = table.row(0, named=True)
    length, locator = region["rna_end"], MaxNLocator(6, steps=[1, 2, 5, 10], integer=True)
    ticks, label = np.array(locator.tick_values(0, length)), "Position from the 5′ end (nt)"
    places = ticks
    if region.get("chrom") and region["end"] - region["start"] == length:
        ticks = np.array(locator.tick_values(region["start"], region["end"]))
        plus = region["strand"] == "+"
        # A tick stands mid-nucleotide, and counts from 1, as genome browsers do.
        places = ticks - 0.5 - region["start"] if plus else region["end"] - ticks + 0.5
        chrom = "chromosome " * (len(region["chrom"]) < 4) + region["chrom"]
        label = f"Position on {chrom}, {'plus' if plus else 'minus'} strand (5′ → 3′)"
    elif region.get("chrom"):
        label = "Position in the spliced RNA (nt, 5′ → 3′)"
        junctions = table.filter(pl.col("rna_start") > 0, kind="exon")["rna_start"].to_numpy()
        ax.vlines(junctions, 0.2, depth, GRID, linewidth=0.6, zorder=0)
        ax.vlines(junctions, depth - 0.23, depth - 0.09, "white", linewidth=0.6)
    ax.set_xticks(places, [f"{tick:,.0f}" for tick in ticks], fontsize=8)
    ax.set(xlim=(0, length), ylim=(depth, 0), xlabel=label, yticks=[])
    ax.set_title(region["track"], loc="left", fontweight="bold", fontsize=10, parse_math=False)
    ax.spines["left"].set_visible(False)
    _draw_boxes(ax, table.filter(kind="mark"), depth / 2, depth, "#f6edcf", zorder=0)


def _draw_crosslinks(lane: _Lane, ax: Axes, colour: str, top: float) -> None:
    replicates = lane.of("replicate").partition_by("name")
    for rows in replicates * (len(replicates) > 1):
        ax.plot(*_curve(lane, rows, top), color=colour, linewidth=0.45, alpha=0.6)
    mean = _curve(lane, lane.of("mean"), top)
    ax.fill_between(*mean, lane.floor, color=colour, alpha=0.25, linewidth=0)
    ax.plot(*mean, color=colour, linewidth=1.1)
    label = lane.label + f" (n = {len(replicates)})" * (len(replicates) > 1)
    _text(ax, label, (0, lane.floor - lane.height - 0.07), 4, color=colour, fontweight="bold")
    _draw_scale(lane, ax, top, side=0)


def _draw_sites(lane: _Lane, ax: Axes, colour: str, top: float) -> None:
    ax.axhline(lane.floor, color=GRID, linewidth=0.8, zorder=1)
    if len(scores := lane.of("score")):
        ax.fill_between(*_curve(lane, scores, top), lane.floor, color=colour, alpha=0.3, lw=0)
        _draw_scale(lane, ax, top, side=1)
    sites = lane.of("site")
    rarity = -np.log10(sites["value"].to_numpy().clip(1e-9))
    heights = lane.height * np.clip(0.45 + 0.25 * rarity, 0.2, 1)
    _draw_boxes(ax, sites, lane.floor - heights / 2, heights, colour)


def _draw_transcript(lane: _Lane, ax: Axes) -> None:
    middle = lane.floor - lane.height / 2
    for kind, share in (("transcript", 0), ("exon", 0.5), ("cds", 1)):
        _draw_boxes(ax, lane.of(kind), middle, share * lane.height, "#3e4c59")


def _draw_boxes(
    ax: Axes, rows: pl.DataFrame, y: Floats | float, tall: Floats | float, colour: str, **style: Any
) -> None:
    """Their outline keeps the narrowest visible."""
    starts, ends = rows["rna_start"].to_numpy(), rows["rna_end"].to_numpy()
    low, high = (np.broadcast_to(y + side * tall / 2, len(rows)) for side in (-1, 1))
    corners = np.array([(starts, low), (ends, low), (ends, high), (starts, high)])
    style |= {"color": colour, "linewidth": 0.6, "joinstyle": "miter"}
    ax.add_collection(PolyCollection(list(corners.transpose(2, 0, 1)), **style), autolim=False)


def _draw_scale(lane: _Lane, ax: Axes, top: float, *, side: int) -> None:
    """A bracket from 0 to `top`, on the left (0) or the right (1)."""
    ends, out = np.array([lane.floor, lane.floor - lane.height]), 2 * side - 1
    style: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "clip_on": False}
    xs = side + out * np.array([0.006, 0, 0, 0.006])
    ax.plot(xs, ends.repeat(2), color=MUTED, linewidth=0.7, **style)
    for value, y in zip((0, top), ends, strict=True):
        _text(ax, f"{value:,.10g}", (side, y), 5 * out, color=MUTED, fontsize=7)


def _text(ax: Axes, text: str, at: tuple[float, Any], shift: float, **style: Any) -> None:
    """Text `shift` points aside of a point, whose x is a share of the width."""
    style = {"fontsize": 8, "ha": "left" if shift > 0 else "right", "va": "center"} | style
    place: dict[str, Any] = {"xycoords": ax.get_yaxis_transform(), "textcoords": "offset points"}
    ax.annotate(text, at, (shift, 0), parse_math=False, multialignment="center", **place, **style)


def _curve(lane: _Lane, rows: pl.DataFrame, top: float) -> tuple[Floats, Floats]:
    middles = (rows["rna_start"] + rows["rna_end"]).to_numpy() / 2
    return middles, lane.floor - lane.height * rows["value"].to_numpy().clip(0) / top


def _top(table: pl.DataFrame, kind: str) -> float:
    """A round number at or above every value of a kind."""
    highest = np.nanmax(table.filter(kind=kind)["value"].to_numpy(), initial=0) or 1
    unit = 10 ** np.floor(np.log10(highest)) / 2
    return float(np.ceil(highest / unit) * unit)
