"""Proteins' sites along an RNA."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ribolex.plot.charts import LETTER_INCHES
from ribolex.plot.figure import GRID, PALETTE, Figure, Margins

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROW_INCHES = 0.24


def site_map(
    name: str, table: pl.DataFrame, proteins: Sequence[str], length: int, *, caption: str
) -> Figure:
    """A row for each protein, with a bar at each `position` that is taller for a lower
    `control_rate`, and in colour where the protein is `enriched`."""

    def draw(table: pl.DataFrame, ax: "Axes") -> None:
        rows = (
            table["protein"]
            .replace_strict(proteins, range(len(proteins)), return_dtype=pl.Int64)
            .to_numpy()
        )
        heights = np.clip(0.25 - 0.2 * np.log10(table["control_rate"].to_numpy()), 0.15, 0.85)
        colours = np.where(table["enriched"], PALETTE[0], PALETTE[1]).tolist()
        ax.hlines(np.arange(len(proteins)) + 0.4, 0, length, color=GRID, linewidth=0.8)
        ax.vlines(table["position"].to_numpy(), rows + 0.4, rows + 0.4 - heights, colours, lw=1.8)
        ax.set_yticks(np.arange(len(proteins)), proteins, parse_math=False)
        ax.set(xlim=(0, length), ylim=(len(proteins) - 0.4, -0.6))
        ax.set_xlabel("Position from the 5′ end (nt)")
        ax.tick_params("y", length=0)
        ax.spines["left"].set_visible(False)
        ax.locator_params("x", nbins=6, integer=True)

    left = min(0.25 + 1.25 * LETTER_INCHES * max(map(len, proteins)), 2.4)
    size = (7.2, 0.7 + _ROW_INCHES * len(proteins))
    return Figure(name, table, draw, caption, size, Margins(left=left, right=0.3, top=0.1))
