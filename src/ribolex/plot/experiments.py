"""Figures that set many experiments side by side."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from scipy.cluster.hierarchy import dendrogram, leaves_list, linkage

from ribolex.core.arrays import Floats, Ints
from ribolex.plot.charts import LETTER_INCHES
from ribolex.plot.figure import INK, MUTED, PALETTE, Figure, Margins

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROW_INCHES, _MOST_INCHES, _WIDTH_INCHES = 0.2, 9.0, 4.8
_TREE_INCHES, _SCALE_INCHES = 0.7, 0.9
_LONGEST_LABEL = 28


def cluster_order(profiles: Floats) -> Ints:
    """An order of the rows in which those that correlate stand together."""
    return np.asarray(leaves_list(linkage(profiles, "average", "correlation", True)))


def clustered_map(name: str, table: pl.DataFrame, *, caption: str = "") -> Figure:
    """A square table of correlations, with the tree that average linkage makes of them."""

    def draw(table: pl.DataFrame, ax: "Axes") -> None:
        names, values = table[:, 0].to_list(), table[:, 1:].to_numpy()
        distances = np.maximum(1 - values[np.triu_indices(len(values), 1)], 0)
        tree = dendrogram(linkage(distances, "average", optimal_ordering=True), no_plot=True)
        order = tree["leaves"]
        labels = [names[i] for i in order]
        _cells(ax, values[np.ix_(order, order)], labels, labels, size, "Correlation", 1)
        beside = ax.inset_axes((1.005, 0, _TREE_INCHES / size[0], 1))
        for heights, leaves in zip(tree["dcoord"], tree["icoord"], strict=True):
            beside.plot(heights, leaves, color=MUTED, linewidth=0.7)
        beside.set(ylim=(10 * len(order), 0), xlim=(0, None))  # SciPy sets leaves 10 apart.
        beside.set_axis_off()

    size = _map_size(table)
    return _map_figure(name, table, draw, caption, size)


def enrichment_map(name: str, table: pl.DataFrame, *, caption: str = "") -> Figure:
    """A row for each experiment, and a column for each word."""

    def draw(table: pl.DataFrame, ax: "Axes") -> None:
        values = table[:, 1:].to_numpy()
        largest = float(np.quantile(np.abs(values), 0.995)) or 1
        _cells(
            ax, values, table[:, 0].to_list(), table.columns[1:], size, "log₂ enrichment", largest
        )

    size = _map_size(table)
    return _map_figure(name, table, draw, caption, size)


def distributions(name: str, table: pl.DataFrame, *, label: str, caption: str = "") -> Figure:
    """For each column after the first, a box of its quartiles and a point for each row."""

    def draw(table: pl.DataFrame, ax: "Axes") -> None:
        columns = [each.drop_nulls().to_numpy() for each in table[:, 1:].iter_columns()]
        lines = {"color": MUTED, "linewidth": 0.8}
        ax.boxplot(
            columns,
            orientation="horizontal",
            tick_labels=table.columns[1:],
            widths=0.6,
            showfliers=False,
            showcaps=False,
            boxprops=lines,
            whiskerprops=lines,
            medianprops={"color": INK},
        )
        for row, values in enumerate(columns, 1):
            spread = row + np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
            ax.plot(values, spread, "o", color=PALETTE[0], ms=3, alpha=0.6, markeredgewidth=0)
        ax.set(xlabel=label, ylim=(len(columns) + 0.6, 0.4))
        ax.tick_params("y", length=0)
        ax.locator_params("x", nbins=4)

    left = 0.2 + LETTER_INCHES * max(map(len, table.columns[1:]))
    size = (4.4, 0.6 + 0.3 * (table.width - 1))
    return Figure(name, table, draw, caption, size, Margins(left=left, top=0.1))


def _map_size(table: pl.DataFrame) -> tuple[float, float]:
    """Of the cells alone. Rows get thinner where there would be too many for a page."""
    width, height = _ROW_INCHES * (table.width - 1), _ROW_INCHES * len(table)
    return float(np.clip(width, 1.4, _WIDTH_INCHES)), float(np.clip(height, 1.4, _MOST_INCHES))


def _map_figure(
    name: str,
    table: pl.DataFrame,
    draw: Callable[[pl.DataFrame, "Axes"], None],
    caption: str,
    size: tuple[float, float],
) -> Figure:
    left, bottom = (
        0.2
        + LETTER_INCHES / 8 * _font(inches, len(names)) * max(len(_short(n)) for n in names) * 1.1
        for names, inches in ((table[:, 0].to_list(), size[1]), (table.columns[1:], size[0]))
    )
    margins = Margins(left, bottom, _TREE_INCHES + _SCALE_INCHES, 0.1)
    whole = (left + size[0] + margins.right, bottom + size[1] + margins.top)
    return Figure(name, table, draw, caption, whole, margins)


def _cells(
    ax: "Axes",
    values: Floats,
    rows: list[str],
    columns: list[str],
    size: tuple[float, float],
    label: str,
    largest: float,
) -> None:
    image = ax.imshow(
        values, cmap="RdBu_r", vmin=-largest, vmax=largest, aspect="auto", interpolation="none"
    )
    for axis, names, inches, angle in (
        (ax.xaxis, columns, size[0], 90),
        (ax.yaxis, rows, size[1], 0),
    ):
        style = {"fontsize": _font(inches, len(names)), "rotation": angle, "parse_math": False}
        axis.set_ticks(range(len(names)), [_short(each) for each in names], color=INK, **style)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    height = min(1.4 / size[1], 1)
    bar = ax.inset_axes((1 + (_TREE_INCHES + 0.12) / size[0], 1 - height, 0.1 / size[0], height))
    ax.figure.colorbar(image, cax=bar, label=label).ax.locator_params(nbins=4)


def _font(inches: float, count: int) -> float:
    return min(8, 0.9 * 72 * inches / count)


def _short(name: str) -> str:
    """Names of one batch differ at either end, so the middle of a long one is left out."""
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"
