"""Figures along a sequence: each nucleotide's score and mutations, and proteins' sites."""

from collections.abc import Sequence

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Floats
from ribolex.plot.figure import GRID, LETTER_INCHES, MUTED, PALETTE, Figure, Margins, zero_line
from ribolex.plot.logos import draw_stacks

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
            image = row.imshow(
                deltas[shown].T,
                cmap="RdBu_r",
                vmin=-largest,
                vmax=largest,
                aspect="auto",
                interpolation="none",
                extent=(first - 0.5, first + len(deltas[shown]) - 0.5, -alphabet.size, 0),
            )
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


_ROW_INCHES, _TALLEST = 0.28, 0.85
_FULL_LOG_ODDS = 4
"""The log-odds that fills a row."""


def site_map(
    name: str, table: pl.DataFrame, proteins: Sequence[str], length: int, *, caption: str
) -> Figure:
    """A row for each protein, in colour where it is `enriched`.

    A `position` with a `control_rate` is a site, drawn as a bar. The others have a `log_odds`,
    drawn as a shaded profile.
    """

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        floors = np.arange(len(proteins)) + 0.4
        ax.hlines(floors, 0, length, color=GRID, linewidth=0.8)
        for protein, floor in zip(proteins, floors, strict=True):
            own = table.filter(protein=protein)
            colour = PALETTE[0 if own["enriched"][0] else 1]
            places, values = own.drop_nulls("log_odds")["position", "log_odds"].to_numpy().T
            tops = floor - _TALLEST * np.clip(values / _FULL_LOG_ODDS, 0, 1)
            ax.fill_between(places, floor, tops, color=colour, alpha=0.25, linewidth=0)
            places, rates = own.drop_nulls("control_rate")["position", "control_rate"].to_numpy().T
            tops = floor - np.clip(0.4 - 0.25 * np.log10(rates), 0.15, _TALLEST)
            ax.vlines(places, floor, tops, colour, linewidth=1.6)
        ax.set_yticks(floors - 0.3, proteins, parse_math=False)
        ax.set(xlim=(0, length), ylim=(len(proteins) - 0.4, -0.6))
        ax.set_xlabel("Position from the 5′ end (nt)")
        ax.tick_params("y", length=0)
        ax.spines["left"].set_visible(False)
        ax.locator_params("x", nbins=6, integer=True)

    left = min(0.25 + 1.25 * LETTER_INCHES * max(map(len, proteins)), 2.4)
    size = (7.2, 0.7 + _ROW_INCHES * len(proteins))
    return Figure(name, table, draw, caption, size, Margins(left=left, right=0.3, top=0.1))
