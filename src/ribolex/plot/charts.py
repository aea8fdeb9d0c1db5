"""Line charts, bar charts and heat maps. The headings of a table are the labels of its chart."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.plot.figure import MUTED, PALETTE, Figure, Margins

Range = tuple[float | None, float | None]

LETTER_INCHES = 0.068
"""The width of an average character of a label."""

_MOST_MARKED = 20


def line_chart(
    name: str,
    table: pl.DataFrame,
    *,
    x_label: str,
    y_label: str,
    caption: str = "",
    x_range: Range = (None, None),
    y_range: Range = (None, None),
    colours: Sequence[str] = PALETTE,
    bands: Mapping[str, tuple[str, str]] | None = None,
    width: float = 4.4,
) -> Figure:
    """A line for each column against the first. A line passes over rows that have no value.

    `bands` gives, for a line, the two columns that bound the shaded interval around it.
    """
    bounds = dict(bands or {})

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        x, *others = table.columns
        lines = [each for each in others if all(each not in pair for pair in bounds.values())]
        for number, line in enumerate(lines):
            rows = table.filter(pl.col(line).cast(pl.Float64).is_not_nan())
            colour, marker = colours[number % len(colours)], "o" * (len(rows) <= _MOST_MARKED)
            xs = rows[x].to_numpy()
            ax.plot(xs, rows[line].to_numpy(), color=colour, marker=marker, ms=3, label=line)
            if line in bounds:
                low, high = (rows[each].to_numpy() for each in bounds[line])
                ax.fill_between(xs, low, high, color=colour, alpha=0.2, linewidth=0)
        if y_range[0] is not None:  # Or the room above the lines is a share of their own span.
            ax.update_datalim([(0, y_range[0])], updatex=False)
        ax.set(xlabel=x_label, ylabel=y_label, xlim=x_range, ylim=y_range)
        ax.locator_params(nbins=5)
        if table[x].dtype.is_integer():
            ax.locator_params("x", integer=True)
        if len(lines) > 1:
            legend_above(ax)

    return Figure(name, table, draw, caption, (width, 2.8))


def bar_chart(
    name: str,
    table: pl.DataFrame,
    *,
    value_label: str,
    caption: str = "",
    colours: Sequence[str] = PALETTE,
) -> Figure:
    """Horizontal bars: a row for each value of the first column, and a bar for each other."""

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        categories, *series = table.iter_columns()
        rows, thickness = np.arange(len(table)), 0.8 / len(series)
        for number, values in enumerate(series):
            shift, colour = (number + 0.5) * thickness - 0.4, colours[number % len(colours)]
            ax.barh(rows + shift, values.to_numpy(), thickness, color=colour, label=values.name)
        ax.set_yticks(rows, categories.to_list(), parse_math=False)
        ax.set(xlabel=value_label, ylim=(len(table) - 0.5, -0.5))
        ax.tick_params("y", length=0)
        ax.locator_params("x", nbins=5)
        if len(series) > 1:
            legend_above(ax)

    height = 0.8 + len(table) * (0.06 + 0.09 * (table.width - 1))
    return Figure(name, table, draw, caption, (4.4, height), Margins(left=_label_room(table)))


def heat_map(
    name: str,
    table: pl.DataFrame,
    *,
    x_label: str,
    value_label: str,
    caption: str = "",
    least_range: float = 1,
    width: float = 7.5,
) -> Figure:
    """A row for each value of the first column. The other headings are evenly spaced numbers.

    Zero is white, and the colours of the two signs reach at least to `least_range`.
    """

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        values = table[:, 1:].cast(pl.Float64).to_numpy()
        largest = float(np.abs(np.nan_to_num(values)).max(initial=least_range))
        first, last = float(table.columns[1]), float(table.columns[-1])
        half = (last - first) / max(table.width - 2, 1) / 2 or 0.5
        image = ax.imshow(
            values,
            cmap="RdBu_r",
            vmin=-largest,
            vmax=largest,
            aspect="auto",
            interpolation="none",
            extent=(first - half, last + half, len(table) - 0.5, -0.5),
        )
        ax.set_yticks(range(len(table)), table[:, 0].to_list(), parse_math=False)
        ax.tick_params("y", length=0)
        ax.set_xlabel(x_label)
        scale = ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.02, 1)), label=value_label)
        scale.ax.locator_params(nbins=4)

    height = 0.6 + max(0.16 * len(table), 1.4)
    margins = Margins(left=_label_room(table), right=0.95, top=0.12)
    return Figure(name, table, draw, caption, (width, height), margins)


def legend_above(ax: Axes) -> None:
    """The labelled lines and bars, in one row in the top margin."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=8,
        frameon=False,
        borderaxespad=0.2,
        borderpad=0,
        handlelength=1.2,
        handletextpad=0.4,
        columnspacing=1.2,
    )


def zero_line(ax: Axes, *, vertical: bool = False) -> None:
    (ax.axvline if vertical else ax.axhline)(0, color=MUTED, linewidth=0.6, zorder=0)


def _label_room(table: pl.DataFrame) -> float:
    longest = max(map(len, table[:, 0].to_list()), default=0)
    return min(0.25 + LETTER_INCHES * longest * 1.1, 2.4)
