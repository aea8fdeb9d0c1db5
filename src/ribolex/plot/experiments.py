"""Figures that set two conditions, or many experiments, side by side."""

import numpy as np
import polars as pl
from scipy.cluster.hierarchy import dendrogram, leaves_list, linkage
lazy from matplotlib.axes import Axes

from ribolex.core.arrays import Floats, Ints
from ribolex.plot.figure import INK, LETTER_INCHES, MUTED, PALETTE, Figure, Margins, draw_cells

_CELL_INCHES, _LEAST_INCHES, _MOST_INCHES = 0.22, 1.4, (4.8, 9.0)
_TREE_INCHES, _SCALE_INCHES = 0.7, 0.9
_LONGEST_LABEL = 28


def cluster_order(correlations: Floats) -> Ints:
    """An order of experiments in which those that correlate stand together."""
    return np.asarray(leaves_list(_tree(correlations)))


def clustered_map(name: str, table: pl.DataFrame, *, caption: str = "") -> Figure:
    """A square table of correlations, with the tree that average linkage makes of them."""

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        tree = dendrogram(_tree(table[:, 1:].to_numpy()), no_plot=True)
        ordered = table[tree["leaves"], [0, *(leaf + 1 for leaf in tree["leaves"])]]
        _draw_map(ordered, ax, "Correlation", 1, gap=_TREE_INCHES)
        beside = ax.inset_axes((1.005, 0, _TREE_INCHES / _inches(table)[0], 1))
        for heights, leaves in zip(tree["dcoord"], tree["icoord"], strict=True):
            beside.plot(heights, leaves, color=MUTED, linewidth=0.7)
        beside.set(ylim=(10 * len(table), 0), xlim=(0, None))  # SciPy sets leaves 10 apart.
        beside.set_axis_off()

    return Figure(name, table, draw, caption, *_frame(table, gap=_TREE_INCHES))


def enrichment_map(name: str, table: pl.DataFrame, *, caption: str = "") -> Figure:
    """A row for each experiment, and a column for each word."""

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        largest = float(np.abs(table[:, 1:].to_numpy()).max()) or 1
        _draw_map(table, ax, "log₂ enrichment", largest)

    return Figure(name, table, draw, caption, *_frame(table))


def distributions(name: str, table: pl.DataFrame, *, label: str, caption: str = "") -> Figure:
    """For each column after the first, a box of its quartiles and a point for each row."""

    def draw(table: pl.DataFrame, ax: Axes) -> None:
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


def _tree(correlations: Floats) -> Floats:
    distances = np.maximum(1 - correlations[np.triu_indices(len(correlations), 1)], 0)
    return np.asarray(linkage(distances, "average", optimal_ordering=True))


def _draw_map(table: pl.DataFrame, ax: Axes, label: str, largest: float, *, gap: float = 0) -> None:
    """The heat map with its labels, and its scale `gap` inches to the right."""
    image = draw_cells(ax, table[:, 1:].to_numpy(), largest)
    for axis, angle, (names, font) in zip(
        (ax.xaxis, ax.yaxis), (90, 0), _labels(table), strict=True
    ):
        axis.set_ticks(
            range(len(names)), names, color=INK, fontsize=font, rotation=angle, parse_math=False
        )
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    width, height = _inches(table)
    share = _LEAST_INCHES / height
    bar = ax.inset_axes((1 + (gap + 0.12) / width, 1 - share, 0.1 / width, share))
    ax.figure.colorbar(image, cax=bar, label=label).ax.locator_params(nbins=4)


def _inches(table: pl.DataFrame) -> list[float]:
    """The width and height of all cells, which get smaller where a page would not hold them."""
    wanted = _CELL_INCHES * np.array([table.width - 1, len(table)])
    return list(np.clip(wanted, _LEAST_INCHES, _MOST_INCHES))


def _labels(table: pl.DataFrame) -> list[tuple[list[str], float]]:
    """The labels of the columns and of the rows, each with the size of font that fits them."""
    sides = zip((table.columns[1:], table[:, 0].to_list()), _inches(table), strict=True)
    return [(list(map(_short, names)), min(8, 65 * inches / len(names))) for names, inches in sides]


def _frame(table: pl.DataFrame, *, gap: float = 0) -> tuple[tuple[float, float], Margins]:
    bottom, left = (
        0.2 + LETTER_INCHES * font / 7 * max(map(len, names)) for names, font in _labels(table)
    )
    (width, height), margins = _inches(table), Margins(left, bottom, gap + _SCALE_INCHES, 0.1)
    return (left + width + margins.right, bottom + height + margins.top), margins


def _short(name: str) -> str:
    """Names of one batch differ at either end, so the middle of a long one is left out."""
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"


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
