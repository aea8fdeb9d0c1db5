"""The words of two conditions against each other."""

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.plot.figure import MUTED, PALETTE, Figure, Margins

SIDE_COLOURS = (PALETTE[0], PALETTE[2])

_LABEL_GAP = 0.055


def word_scatter(name: str, table: pl.DataFrame, names: tuple[str, str], *, caption: str) -> Figure:
    """`table` has each `word`, its log2 enrichment in the `first` and `second` condition, and the
    side (1 or 2) that it is `labelled` for.
    """

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        values = table["first", "second"].to_numpy()
        low, high = values.min() - 0.2, values.max() + 0.2
        high += 0.18 * (high - low)  # Room for the labels.
        ax.axline((0, 0), slope=1, color=MUTED, linewidth=0.6)
        ax.plot(*values.T, ".", color=PALETTE[1], markersize=3, markeredgewidth=0)
        for side, colour in enumerate(SIDE_COLOURS, 1):
            best = np.flatnonzero(table["labelled"].to_numpy() == side)
            best = best[np.argsort(values[best, 1], kind="stable")]
            ax.plot(*values[best].T, ".", color=colour, markersize=6, markeredgewidth=0)
            steps = _LABEL_GAP * (high - low) * np.arange(len(best))
            heights = np.maximum.accumulate(values[best, 1] - steps) + steps
            left = values[best, 0].max(initial=low) + 0.05 * (high - low)
            for row, height in zip(best.tolist(), heights, strict=True):
                ax.plot((values[row, 0], left), (values[row, 1], height), color=colour, lw=0.4)
                ax.text(left, height, f" {table['word'][row]}", color=colour, size=8, va="center")
        ax.set(xlim=(low, high), ylim=(low, high))
        ax.set_xlabel(f"log₂ enrichment in {names[0]}", parse_math=False)
        ax.set_ylabel(f"log₂ enrichment in {names[1]}", parse_math=False)
        ax.locator_params(nbins=5)

    return Figure(name, table, draw, caption, (4.0, 3.8), Margins(top=0.12))
