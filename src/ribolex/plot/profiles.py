"""Profiles: around the landmarks of genes, along the scaled mRNA, and RNA maps."""

from collections.abc import Collection, Mapping
from functools import partial
from itertools import cycle

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.core.arrays import Floats, offsets_of
from ribolex.genome.landmarks import METAGENE_PARTS, Landmark
from ribolex.genome.piles import FURTHEST
from ribolex.inference.targets import BIN, METAGENE_BIN, Profile
from ribolex.io.splicing import INTO_EXON, INTO_INTRON
from ribolex.plot.figure import GRID, INK, MUTED, PALETTE, Figure, Margins, legend_above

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


_CLASS_COLOURS = {"up": PALETTE[5], "down": PALETTE[0]}
_MAP_PITCH = INTO_EXON + INTO_INTRON + 30
"""From one splice site's stretch of the axis to the next."""
_TICK = 200


def map_figure(
    table: pl.DataFrame,
    *,
    classes: Mapping[str, str],
    sites: Mapping[str, str],
    y_label: str,
    caption: str,
) -> Figure:
    """`table` has `class`, `site`, `offset`, `value`, `low`, `high`, `marked` and `marked_as_one`.

    `classes` and `sites` give the label of each, and their order. A changed class has a panel.
    """
    boundaries = {
        site: number * _MAP_PITCH + (INTO_EXON if site.endswith("5ss") else INTO_INTRON)
        for number, site in enumerate(sites)
    }
    kinds = [kind for kind in classes if kind != "unchanged"]

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        ax.set_axis_off()
        lower = ax.inset_axes((0, 0, 1, 0.44 if kinds[1:] else 1))
        panels = [ax.inset_axes((0, 0.56, 1, 0.44), sharey=lower) for _ in kinds[1:]]
        placed = table.with_columns(x=pl.col("site").replace_strict(boundaries) + pl.col("offset"))
        for panel, kind in zip([*panels, lower], kinds, strict=True):
            _draw_class(panel, placed, kind, classes)
            for site, x in boundaries.items():
                start = x - INTO_EXON if site.endswith("5ss") else x
                panel.axvspan(start, start + INTO_EXON, color=GRID, linewidth=0, zorder=0)
            panel.set(xlim=(-10, len(sites) * _MAP_PITCH - 20), xticks=[])
            panel.locator_params("y", nbins=4)
        ticks, under = dict.fromkeys(boundaries.values(), "0"), lower.get_xaxis_transform()
        for number, (site, x) in enumerate(boundaries.items()):
            offset = _TICK if site.endswith("5ss") else -_TICK
            ticks[x + offset] = f"{offset:+}".replace("-", "−")
            middle = number * _MAP_PITCH + (INTO_EXON + INTO_INTRON) / 2
            lower.annotate(sites[site], (middle, 0), (0, -25), under, "offset points", ha="center")
        lower.set_xticks(list(ticks), list(ticks.values()))
        lower.set_xlabel("Nucleotides from the splice site (exons are shaded)", labelpad=20)
        lower.set_ylabel(y_label, y=1.14 if panels else 0.5)

    size = (8.2, 4.6 if kinds[1:] else 3)
    return Figure("rna_map", table, draw, caption, size, Margins(0.7, 0.75, 0.15, 0.3))


def _draw_class(ax: Axes, table: pl.DataFrame, kind: str, labels: Mapping[str, str]) -> None:
    x, value, low, high, marked = _broken(table, kind, "x", "value", "low", "high", "marked")
    (unchanged,) = _broken(table, "unchanged", "value")
    colour = _CLASS_COLOURS[kind]
    ax.plot(x, value, color=colour, label=labels[kind], zorder=3)
    ax.plot(x, unchanged, color=MUTED, linewidth=1, label=labels["unchanged"])
    ax.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0, label="chance")
    if (outside := marked == 1).any():
        ax.plot(x[outside], value[outside], "o", color=INK, ms=2.5, zorder=4, label="beyond chance")
    if (broad := _broken(table, kind, "marked_as_one")[0] == 1).any():
        ends, above = x[broad][[0, -1]], [1.08 * np.nanmax([value[broad], high[broad]])] * 2
        ax.plot(ends, above, "|-", color=INK, linewidth=1, label="beyond chance as a whole")
    legend_above(ax)


def _broken(table: pl.DataFrame, kind: str, *columns: str) -> list[Floats]:
    """One class's columns, with a NaN between splice sites to lift the pen."""
    rows = table.filter(pl.col("class") == kind)
    breaks = np.flatnonzero(np.diff(rows["site"].rle_id().to_numpy())) + 1
    return [np.insert(rows[name].cast(pl.Float64).to_numpy(), breaks, np.nan) for name in columns]
