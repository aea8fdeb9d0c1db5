"""Figures made of letters or along a sequence: logos, scaffolds, mutations and sites."""

from functools import cache

import numpy as np
import polars as pl
lazy from matplotlib import get_data_path
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import PathCollection
lazy from matplotlib.font_manager import FontProperties
lazy from matplotlib.path import Path
lazy from matplotlib.textpath import TextPath

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Floats
from ribolex.core.motif import information
from ribolex.models.scaffolds.scaffold import Place, PlacedMatrix, Scaffold
from ribolex.plot.figure import (
    GRID,
    INK,
    MUTED,
    Figure,
    Margins,
    draw_cells,
    zero_line,
)

RNA_COLOURS = {"A": "#1b9e4b", "C": "#1f63c6", "G": "#f0a202", "U": "#d62839"}
_RESIDUE_COLOURS = {
    residue: colour
    for residues, colour in {
        "AVLIMFWP": "#30363d", "GSTYC": "#1b9e4b", "NQ": "#8e54b8", "KRH": "#1f63c6",
        "DE": "#d62839",
    }.items()
    for residue in residues
}  # fmt: skip
_LEAST_SHARE = 0.004
"""Letters under this share of the tallest are too thin to see."""


def logo(
    name: str, matrix: Floats, alphabet: Alphabet = RNA, *, caption: str = "", small: bool = False
) -> Figure:
    """The logo of a position × letter matrix of probabilities; if `small`, for a table's cell."""

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        draw_stacks(ax, logo_heights(table.select(*alphabet.letters).to_numpy()), alphabet, x=1)
        ax.set(xlim=(0.45, len(table) + 0.55), ylim=(0, np.log2(alphabet.size)))
        if small:
            ax.set_axis_off()
        else:
            ax.set(xticks=[], yticks=range(int(np.log2(alphabet.size)) + 1), ylabel="bits")

    table = letter_table(matrix, alphabet, first=1)
    if small:
        return Figure(name, table, draw, caption, (0.17 * len(matrix), 0.4), Margins(0, 0, 0, 0))
    size = (0.5 + min(0.5 * len(matrix), 5), 1.45)
    return Figure(name, table, draw, caption, size, Margins(0.45, 0.1, 0.05, 0.1))


def letter_table(values: Floats, alphabet: Alphabet, *, first: int = 0) -> pl.DataFrame:
    """A position × letter array as the columns `position`, and one for each letter."""
    letters = dict(zip(alphabet.letters, values.T, strict=True))
    return pl.DataFrame({"position": np.arange(len(values)) + first, **letters})


def logo_heights(matrix: Floats) -> Floats:
    """Each letter's share of its position's information, in bits."""
    heights: Floats = matrix * information(matrix)[:, None]
    return heights


def draw_stacks(
    ax: Axes,
    heights: Floats,
    alphabet: Alphabet,
    *,
    x: float = 0,
    y: float = 0,
    step: float = 1,
) -> None:
    """Columns of letters from a position × letter array of heights, in the axes' units.

    The first column is centred on `x`. The tallest letter is furthest from the baseline `y`, and
    negative heights hang below it. The axes' limits are left for the caller to set.
    """
    palette = RNA_COLOURS if alphabet == RNA else _RESIDUE_COLOURS
    paths, colours, least = [], [], _LEAST_SHARE * np.abs(heights).max(initial=0)
    for position, row in enumerate(heights):
        top = bottom = y
        for code in np.argsort(np.abs(row), kind="stable"):
            if not (size := abs(float(row[code]))) > least:
                continue
            base = top if row[code] > 0 else bottom - size
            top, bottom = max(top, base + size), min(bottom, base)
            glyph, left = _glyph(alphabet.letters[code]), x + (position - 0.46) * step
            corners = np.asarray(glyph.vertices) * (0.92 * step, size) + (left, base)
            paths.append(Path(corners, glyph.codes))
            colours.append(palette[alphabet.letters[code]])
    ax.add_collection(PathCollection(paths, facecolors=colours, linewidths=0), autolim=False)


@cache
def _glyph(letter: str) -> Path:
    """The letter's outline on the unit square, from the font that Matplotlib ships."""
    font = FontProperties(fname=f"{get_data_path()}/fonts/ttf/DejaVuSans-Bold.ttf")
    outline = TextPath((0, 0), letter, size=1, prop=font)
    corners = np.asarray(outline.vertices)
    drawn = corners[np.asarray(outline.codes) != Path.CLOSEPOLY]
    unit = (corners - drawn.min(axis=0)) / np.ptp(drawn, axis=0)
    return Path(unit * (0.4, 1) + (0.3, 0) if letter == "I" else unit, outline.codes)


_COLUMN_INCHES, _MOST_INCHES, _BIT_INCHES = 0.15, 4.2, 0.18
_LOGO, _BARS = 2.2, 0.9
"""The room for a logo and for the bars under it, in bits."""


def scaffold_logo(name: str, scaffold: Scaffold) -> Figure:
    """Each logo at its mean position; under it, the chance of its middle lying at each place."""
    table = pl.concat(
        letter_table(part.matrix, RNA, first=1).select(
            pl.lit(number).alias("matrix"),
            pl.lit(float(part.offset)).alias("offset"),
            pl.lit(float(part.spread)).alias("spread"),
            pl.lit(scaffold.place.name.lower()).alias("place"),
            pl.all(),
        )
        for number, part in enumerate(scaffold.parts, 1)
    )
    width = min(_COLUMN_INCHES * (scaffold.span + 0.6), _MOST_INCHES)
    height = _BIT_INCHES * (_LOGO + _BARS * (len(scaffold.parts) > 1) - _baselines(scaffold)[-1])
    return Figure(name, table, _draw, size=(width, height), margins=Margins(0, 0, 0, 0))


def _draw(table: pl.DataFrame, ax: Axes) -> None:
    parts = tuple(
        PlacedMatrix(rows.select(*RNA.letters).to_numpy(), rows["offset"][0], rows["spread"][0])
        for rows in table.partition_by("matrix")
    )
    scaffold, spaced = Scaffold(parts, Place[table["place"][0].upper()]), len(parts) > 1
    left, right, baselines = scaffold.start, scaffold.start + scaffold.span, _baselines(scaffold)
    for part, y in zip(parts, baselines, strict=True):
        draw_stacks(ax, logo_heights(part.matrix), RNA, x=part.offset + 0.5, y=y)
        ax.plot([part.offset, part.offset + part.width], [y - 0.05] * 2, color=MUTED, lw=0.6)
        if spaced:
            edges = part.first + (part.width - 1) / 2 + np.arange(len(part.chances) + 1)
            tops = y - _BARS + 0.7 * part.chances / part.chances.max()
            ax.plot([left, right], [y - _BARS] * 2, color=GRID, lw=0.6)
            ax.stairs(tops, edges, baseline=y - _BARS, fill=True, color=INK)
    if scaffold.place:
        ax.axvline(left - 0.2 if scaffold.place == Place.START else right + 0.2, color=INK)
    ax.set(xlim=(left - 0.3, right + 0.3), ylim=(baselines[-1] - _BARS * spaced - 0.1, _LOGO - 0.1))
    ax.set_axis_off()


def _baselines(scaffold: Scaffold) -> list[float]:
    """A logo that would cover the one before it goes on the next row."""
    rows = np.cumsum([0, *(gap < 0 for gap in scaffold.gaps)])
    return [-row * (_LOGO + _BARS) for row in rows.tolist()]


_PER_ROW = 105
_WIDTH = 9.0
_MARGINS = Margins(left=0.35, bottom=0.25, right=0.9, top=0.1)


def attribution_logos(name: str, table: pl.DataFrame, *, caption: str = "") -> Figure:
    """A row for each `sequence`, in which each `nucleotide` is as tall as its `contribution`."""

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        rows = table.partition_by("number", maintain_order=True)
        for number, row in enumerate(rows):
            heights = _own(row["nucleotide"], RNA) * row["contribution"].to_numpy()[:, None]
            heights *= 0.75 / (np.ptp(heights) or 1)
            baseline = -number - 0.22 - heights.max()
            draw_stacks(ax, heights, RNA, y=baseline)
            ax.plot([-0.5, len(row) - 0.5], [baseline] * 2, color=MUTED, linewidth=0.4)
            ax.text(-0.5, -number - 0.18, row["sequence"][0][:100], fontsize=8, parse_math=False)
        ax.set(xlim=(-0.5, max(map(len, rows)) - 0.5), ylim=(-len(rows), 0))
        ax.set_axis_off()

    size = (_WIDTH, 0.9 * table["number"].n_unique())
    return Figure(name, table, draw, caption, size, Margins(0.05, 0, 0.05, 0))


def mutation_map(table: pl.DataFrame, alphabet: Alphabet, *, caption: str = "") -> Figure:
    """A heat map of each substitution's effect, under the letters that the score rests on.

    `table` has `position`, `letter`, and a column for each letter of the alphabet.
    """
    row_count = -(-len(table) // _PER_ROW)

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        deltas = np.nan_to_num(table.select(*alphabet.letters).to_numpy())
        losses = np.maximum(-deltas.sum(axis=1), 0)
        heights = _own(table["letter"], alphabet) * (4 * losses / (losses.max() or 1))[:, None]
        largest = float(np.abs(deltas).max()) or 1.0
        ax.set_axis_off()
        for number in range(row_count):
            first = number * _PER_ROW
            shown = slice(first, first + _PER_ROW)
            row = ax.inset_axes((0, 1 - (number + 1) / row_count, 1, 0.85 / row_count))
            extent = (first - 0.5, first + len(deltas[shown]) - 0.5, -alphabet.size, 0)
            image = draw_cells(row, deltas[shown].T, largest, extent)
            _label_row(row, table[shown], heights[shown], alphabet)
            row.set_xlim(first - 0.5, first + min(len(table), _PER_ROW) - 0.5)
        scale = ax.inset_axes((1.015, 1 - 0.9 / row_count, 0.012, 0.7 / row_count))
        ax.figure.colorbar(image, cax=scale, label="Change in score")

    height = 0.35 + row_count * (0.95 + 0.14 * alphabet.size)
    return Figure("mutagenesis", table, draw, caption, (_WIDTH, height), _MARGINS)


def _label_row(ax: Axes, table: pl.DataFrame, heights: Floats, alphabet: Alphabet) -> None:
    """The logo above a row of the map, and a dot in the cell of each position's own letter."""
    first = table["position"][0]
    draw_stacks(ax, heights, alphabet, x=first, y=0.1)
    positions, codes = np.nonzero(_own(table["letter"], alphabet))
    ax.plot(first + positions, -0.5 - codes, ".", color=MUTED, markersize=2)
    zero_line(ax)
    ax.set_yticks(-0.5 - np.arange(alphabet.size), list(alphabet.letters))
    ax.set_ylim(-alphabet.size, 4.2)
    ax.tick_params("y", length=0)
    ax.spines["left"].set_visible(False)


def _own(letters: pl.Series, alphabet: Alphabet) -> Floats:
    """Position × letter: 1 for the position's own letter, unless that is unknown."""
    return np.eye(alphabet.size + 1)[alphabet.encode("".join(letters)), :-1]
