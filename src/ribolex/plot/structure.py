"""Pairing around a motif."""

from typing import TYPE_CHECKING

import polars as pl

from ribolex.plot.charts import legend_above
from ribolex.plot.figure import GRID, PALETTE, Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def structure_figure(
    name: str, table: pl.DataFrame, *, width: int, y_label: str, caption: str
) -> Figure:
    """A line for each column against `offset`. The motif, from offset 0, is shaded."""

    def draw(table: pl.DataFrame, ax: "Axes") -> None:
        offsets, *lines = table.iter_columns()
        ax.axvspan(-0.5, width - 0.5, color=GRID, linewidth=0)
        for line, colour in zip(lines, PALETTE, strict=False):
            ax.plot(offsets.to_numpy(), line.to_numpy(), color=colour, label=line.name)
        ax.set(xlabel="Nucleotides from the start of the motif", ylabel=y_label, ylim=(0, 1))
        ax.set_yticks((0, 0.5, 1))
        ax.locator_params("x", nbins=5, integer=True)
        legend_above(ax)

    return Figure(name, table, draw, caption)
