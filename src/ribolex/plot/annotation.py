"""Proteins' sites along an RNA."""

from collections.abc import Sequence

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.plot.charts import LETTER_INCHES
from ribolex.plot.figure import GRID, PALETTE, Figure, Margins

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
