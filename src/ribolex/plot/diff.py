"""The MA plot of two conditions."""

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.plot.figure import PALETTE, Figure, legend_above, zero_line

_DOTS = {"untestable": ("#cdd4db", 4), "unchanged": (PALETTE[1], 4)}
_DOTS |= {"down": (PALETTE[0], 6), "up": (PALETTE[5], 6)}


def ma_plot(table: pl.DataFrame, *, caption: str) -> Figure:
    """`table` has each site's `mean_cdnas`, `log2fc` and `change`."""

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        for change, (colour, size) in _DOTS.items():
            x, y = table.filter(change=change)["mean_cdnas", "log2fc"].to_numpy().T
            if len(x):
                ax.plot(x, y, ".", c=colour, ms=size, mew=0, label=change, rasterized=len(x) > 500)
        reach = 1.1 * np.abs(table["log2fc"].to_numpy()).max(initial=1)
        ax.set(xscale="log", xlabel="Mean cDNAs", ylabel="log₂ fold change", ylim=(-reach, reach))
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.tick_params("x", which="minor", labelbottom=False)
        zero_line(ax)
        legend_above(ax)

    return Figure("ma_plot", table, draw, caption, (6.0, 3.2))
