"""Profiles around the landmarks of genes, and along the scaled mRNA."""

from collections.abc import Collection, Mapping
from functools import partial
from itertools import cycle

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.core.arrays import offsets_of
from ribolex.genome.landmarks import METAGENE_PARTS, Landmark
from ribolex.genome.location import FURTHEST
from ribolex.inference.profiles import BIN, METAGENE_BIN, Profile
from ribolex.plot.charts import legend_above
from ribolex.plot.figure import GRID, MUTED, PALETTE, Figure, Margins

_COLOURS = (PALETTE[0], *PALETTE[2:])
_EXONS = {
    Landmark.TSS: (0, 1),
    Landmark.START_CODON: (-1, 1),
    Landmark.SPLICE_SITE5: (-1, 0),
    Landmark.SPLICE_SITE3: (0, 1),
    Landmark.STOP_CODON: (-1, 1),
    Landmark.POLYA: (-1, 0),
}
"""The panels, and in each the side that is exon: from upstream (-1) to downstream (1)."""
_PITCH = 2 * FURTHEST + 50
_TICKS = (-100, 0, 100)
_ROW_INCHES, _ROW_GAP = 1.3, 0.2


def landmark_figure(name: str, tracks: Mapping[str, Profile], *, caption: str) -> Figure:
    """A row for each track, in which the landmarks share one scale."""
    table = _percentages(tracks, BIN).filter(
        pl.col("landmark") != Landmark.METAGENE.value, pl.col("offset").abs() < FURTHEST
    )
    margins = Margins(left=0.6, top=0.42)
    height = len(tracks) * _ROW_INCHES + margins.top + margins.bottom
    return Figure(name, table, _draw_landmarks, caption, (7.5, height), margins)


def metagene_figure(
    name: str, tracks: Mapping[str, Profile], drawn: Collection[str], *, caption: str
) -> Figure:
    """A line for each track that is `drawn`, with the interval and the expectation of the first.

    Each keeps the colour that it has among all the `tracks`.
    """
    colours = dict(zip(tracks, cycle(_COLOURS)))
    table = _percentages({track: tracks[track] for track in drawn}, METAGENE_BIN)
    table = table.filter(landmark=Landmark.METAGENE.value)
    return Figure(name, table, partial(_draw_metagene, colours=colours), caption, (4.4, 2.4))


def _percentages(tracks: Mapping[str, Profile], width: int) -> pl.DataFrame:
    """The percentage in each bin, at the bin's middle."""
    scale = 100 * width
    return pl.concat(
        each.binned.select(
            track=pl.lit(track),
            landmark="landmark",
            offset=pl.col("offset") + width / 2,
            percent=pl.col("positives") * scale,
            low=pl.col("low") * scale,
            high=pl.col("high") * scale,
            expected=pl.col("controls") * scale,
        )
        for track, each in tracks.items()
    )


def _draw_landmarks(table: pl.DataFrame, ax: Axes) -> None:
    tracks = table.partition_by("track")
    centres = [_PITCH * number for number in range(len(_EXONS))]
    for number, rows in enumerate(tracks):
        # One set of axes holds all the landmarks of a row, since each further set costs 30 ms.
        bottom, height = 1 - (number + 1) / len(tracks), (1 - _ROW_GAP) / len(tracks)
        row = ax.inset_axes((0, bottom, 1, height))
        _draw_track(_side_by_side(rows), row, _COLOURS[number % len(_COLOURS)], "x")
        exons = [
            (centre + start * FURTHEST, (end - start) * FURTHEST)
            for centre, (start, end) in zip(centres, _EXONS.values(), strict=True)
        ]
        full_height = row.get_xaxis_transform()
        row.broken_barh(exons, (0, 1), transform=full_height, color=GRID, alpha=0.5, lw=0, zorder=0)
        row.vlines(centres, 0, 1, transform=full_height, color=MUTED, linewidth=0.5, zorder=1)
        row.set(xlim=(-FURTHEST, centres[-1] + FURTHEST), xticks=[], ylabel=f"% per {BIN} nt")
        row.set_ylim(bottom=0)
        row.locator_params("y", nbins=3)
        row.set_title(rows["track"][0], loc="left", color=_COLOURS[number % len(_COLOURS)], pad=3)
        if number == len(tracks) - 1:
            labels = [f"{tick:+}".replace("-", "−").replace("+0", "0") for tick in _TICKS]
            row.set_xticks(np.add.outer(centres, _TICKS).ravel(), labels * len(centres), size=8)
            row.set_xlabel("Offset along the RNA (nt); exons are shaded")
    ax.set(xlim=(-FURTHEST, centres[-1] + FURTHEST), ylim=(0, 1))
    for centre, landmark in zip(centres, _EXONS, strict=True):
        ax.text(centre, 1, landmark.label, ha="center", va="bottom")
    ax.set_axis_off()


def _side_by_side(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows along one line `x`, with an empty row that breaks the curve after each landmark."""
    shifts = {landmark.value: _PITCH * number for number, landmark in enumerate(_EXONS)}
    placed = rows.with_columns(x=pl.col("offset") + pl.col("landmark").replace_strict(shifts))
    breaks = pl.DataFrame({"x": np.array(list(shifts.values())) + _PITCH / 2})
    return pl.concat([placed, breaks], how="diagonal").sort("x")


def _draw_track(rows: pl.DataFrame, ax: Axes, colour: str, along: str) -> None:
    x, percent, low, high, expected = rows[along, "percent", "low", "high", "expected"].to_numpy().T
    ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    ax.plot(x, percent, color=colour, linewidth=1.2, label=rows["track"][0])
    ax.plot(x, expected, color=MUTED, linewidth=0.9, linestyle=(0, (3, 1.5)), label="expected")


def _draw_metagene(table: pl.DataFrame, ax: Axes, *, colours: Mapping[str, str]) -> None:
    first, *others = table.partition_by("track")
    _draw_track(first, ax, _COLOURS[0], "offset")
    for rows in others:
        track = rows["track"][0]
        ax.plot(*rows["offset", "percent"].to_numpy().T, color=colours[track], lw=1, label=track)
    edges = offsets_of(METAGENE_PARTS)
    ax.axvspan(edges[1], edges[2], color=GRID, alpha=0.5, linewidth=0, zorder=0)
    ax.set_xticks((edges[:-1] + edges[1:]) / 2, ["5′UTR", "CDS", "3′UTR"])
    ax.tick_params("x", length=0)
    ax.set(xlim=(0, edges[-1]), xlabel="Position along the scaled mRNA", ylim=(0, None))
    ax.set_ylabel(f"% per 1/{edges[-1] // METAGENE_BIN} of the mRNA")
    ax.locator_params("y", nbins=4)
    legend_above(ax)
