"""A scaffold as logos over the distributions of their positions (Down et al., Figures 2 and 3)."""

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.core.alphabet import RNA
from ribolex.models.scaffolds.scaffold import Place, PlacedMatrix, Scaffold
from ribolex.plot.figure import GRID, INK, MUTED, Figure, Margins
from ribolex.plot.logos import draw_stacks, letter_table, logo_heights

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
