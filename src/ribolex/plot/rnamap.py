"""An RNA map: a panel for each changed class, along the splice sites laid side by side."""

from collections.abc import Mapping

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.core.arrays import Floats
from ribolex.core.splicing import INTO_EXON, INTO_INTRON
from ribolex.plot.charts import legend_above
from ribolex.plot.figure import GRID, INK, MUTED, PALETTE, Figure, Margins

_COLOURS = {"up": PALETTE[5], "down": PALETTE[0]}
_PITCH = INTO_EXON + INTO_INTRON + 30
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
    """`table` has `class`, `site`, `offset`, `value`, `low`, `high` and `marked`.

    `classes` and `sites` give the label of each, and the sites' order.
    """
    boundaries = {
        site: number * _PITCH + (INTO_EXON if site.endswith("5ss") else INTO_INTRON)
        for number, site in enumerate(sites)
    }

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        ax.set_axis_off()
        upper = ax.inset_axes((0, 0.56, 1, 0.44))
        lower = ax.inset_axes((0, 0, 1, 0.44), sharey=upper)
        placed = table.with_columns(x=pl.col("site").replace_strict(boundaries) + pl.col("offset"))
        for panel, kind in ((upper, "up"), (lower, "down")):
            _draw_class(panel, placed, kind, classes)
            _draw_exons(panel, boundaries)
            panel.set(xlim=(-10, len(sites) * _PITCH - 20), xticks=[])
            panel.locator_params("y", nbins=4)
        ticks, under = dict.fromkeys(boundaries.values(), "0"), lower.get_xaxis_transform()
        for number, (site, x) in enumerate(boundaries.items()):
            offset = _TICK if site.endswith("5ss") else -_TICK
            ticks[x + offset] = f"{offset:+}".replace("-", "−")
            middle = number * _PITCH + (INTO_EXON + INTO_INTRON) / 2
            lower.text(middle, -0.22, sites[site], ha="center", transform=under)
        lower.set_xticks(list(ticks), list(ticks.values()))
        lower.set_xlabel("Nucleotides from the splice site (exons are shaded)", labelpad=20)
        lower.set_ylabel(y_label, y=1.14)

    size = (8.2, 4.6)
    return Figure("rna_map", table, draw, caption, size, Margins(0.7, 0.75, 0.15, 0.3))


def _draw_class(ax: Axes, table: pl.DataFrame, kind: str, labels: Mapping[str, str]) -> None:
    x, value, low, high, marked = _broken(table, kind, "x", "value", "low", "high", "marked")
    (unchanged,) = _broken(table, "unchanged", "value")
    colour = _COLOURS[kind]
    ax.plot(x, value, color=colour, label=labels[kind], zorder=3)
    ax.plot(x, unchanged, color=MUTED, linewidth=1, label=labels["unchanged"])
    ax.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0, label="chance")
    if (outside := marked == 1).any():
        ax.plot(x[outside], value[outside], "o", color=INK, ms=2.5, zorder=4, label="beyond chance")
    legend_above(ax)


def _draw_exons(ax: Axes, boundaries: Mapping[str, int]) -> None:
    for site, x in boundaries.items():
        start = x - INTO_EXON if site.endswith("5ss") else x
        ax.axvspan(start, start + INTO_EXON, color=GRID, linewidth=0, zorder=0)


def _broken(table: pl.DataFrame, kind: str, *columns: str) -> list[Floats]:
    """One class's columns, with a NaN between splice sites to lift the pen."""
    rows = table.filter(pl.col("class") == kind)
    breaks = np.flatnonzero(np.diff(rows["site"].rle_id().to_numpy())) + 1
    return [np.insert(rows[name].cast(pl.Float64).to_numpy(), breaks, np.nan) for name in columns]
