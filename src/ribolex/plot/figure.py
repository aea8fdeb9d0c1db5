"""A figure is a table and the function that draws it, such as a line chart or a heat map."""

import io
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self
lazy from xml.etree import ElementTree

import numpy as np
import polars as pl
lazy from matplotlib import rc_context
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure as Canvas
lazy from matplotlib.image import AxesImage

from ribolex.core.arrays import Floats
from ribolex.core.errors import UsageError
from ribolex.io.output import output_file
from ribolex.io.tsv import format_tsv

INK, MUTED, GRID = "#1f2933", "#66727f", "#e1e5ea"
PALETTE = ("#1a6fb5", "#9aa5b1", "#d9730d", "#2c9a66", "#8e54b8", "#c93c4e", "#7a5c2e", "#1aa3b0")
"""The first is for what is bound, and the second for what it is compared with."""

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.family": ["sans-serif", "DejaVu Sans"],  # The second has what Arial lacks, such as ₂.
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "savefig.dpi": 300,
    "savefig.transparent": True,
    # Text stays text, which an illustrator can edit, and one figure always gives the same bytes.
    "svg.fonttype": "none",
    "svg.hashsalt": "ribolex",
    "pdf.fonttype": 42,
}
_UNDATED: dict[str, dict[str, Any]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None},
    "png": {},
}
_styling = threading.RLock()
"""Matplotlib keeps its style in one place for all threads."""

type Drawing = Callable[[pl.DataFrame, Axes], object]
"""An alias, since a field's own annotation would load Matplotlib as the class is made."""


class Margins(NamedTuple):
    """Inches around the axes. Having Matplotlib measure the labels would double the time."""

    left: float = 0.62
    bottom: float = 0.48
    right: float = 0.15
    top: float = 0.3


@dataclass(frozen=True, eq=False, repr=False)
class Figure:
    """A picture with the numbers that it shows. It is drawn when first looked at or saved.

    Attributes:
        name: The stem of its files in a result folder's `figures/`.
        table: Every number that it shows.
        draw: Draws such a table on Matplotlib axes. Panels are insets of those axes.
        caption: What it shows, in a sentence or two.
        size: Its width and height in inches.
    """

    name: str
    table: pl.DataFrame
    draw: Drawing
    caption: str = ""
    size: tuple[float, float] = (4.4, 2.8)
    margins: Margins = Margins()  # noqa: RUF009 (a tuple)

    def __repr__(self) -> str:
        return f"<Figure: {self.name}>"

    def _repr_svg_(self) -> str:
        return self.svg

    @property
    def wide(self) -> bool:
        """Whether it needs a page's whole width."""
        return self.size[0] > 5.5

    @cached_property
    def svg(self) -> str:
        """The text of its SVG file, which may also stand within a page."""
        text = self.render("svg").decode()
        return text[text.index("<svg") :]

    @cached_property
    def tsv(self) -> str:
        """The text of the file of its numbers."""
        rounded = pl.col(pl.Float32, pl.Float64).cast(pl.Float64).round_sig_figs(6)
        return format_tsv(self.table.with_columns(rounded), decimals=None)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw it, and return the axes, on which anything can be changed.

        Args:
            ax: Your own axes, whose style is kept. By default, those of a new figure.
        """
        if ax is not None:
            self.draw(self.table, ax)
            return ax
        (width, height), (left, bottom, right, top) = self.size, self.margins
        with _styled():
            inner = (1 - (left + right) / width, 1 - (bottom + top) / height)
            return self.plot(Canvas(self.size).add_axes((left / width, bottom / height, *inner)))

    def render(self, kind: str) -> bytes:
        """The contents of its file.

        Args:
            kind: `svg`, `pdf` or `png`.
        """
        if kind not in _UNDATED:
            raise UsageError(f"A figure is saved as {', '.join(_UNDATED)}, not as {kind!r}.")
        stream = io.BytesIO()
        with _styled():
            canvas = self.plot().get_figure(root=True)
            assert canvas is not None
            canvas.savefig(stream, format=kind, metadata=_UNDATED[kind], transparent=kind != "png")
        return stream.getvalue()

    def save(self, path: str | PathLike[str]) -> None:
        """Write it to a file.

        Args:
            path: A name that ends in `.svg`, `.pdf` or `.png`.
        """
        with output_file(path) as stream:
            stream.write(self.render(Path(path).suffix.lower().removeprefix(".")))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SavedFigure(Figure):
    """A figure of a folder that was opened again. It has its pictures, but cannot be redrawn."""

    pictures: Mapping[str, bytes]
    """By their kind, such as `svg`."""

    @classmethod
    def of(cls, name: str, table: pl.DataFrame, caption: str, pictures: dict[str, bytes]) -> Self:
        def draw(table: pl.DataFrame, ax: Axes) -> None:
            raise UsageError(
                f"The figure {name} was saved as {' and '.join(pictures)}, and cannot be redrawn. "
                "Plot its table, or run the command again with --figure-formats."
            )

        # Matplotlib's files count in points, and those of version 0.1.0 in pixels.
        root = ElementTree.fromstring(pictures["svg"])
        inch = 72 if root.get("width", "").endswith("pt") else 96
        width, height = (float(side) / inch for side in root.attrib["viewBox"].split()[2:])
        return cls(name, table, draw, caption, (width, height), pictures=pictures)

    def render(self, kind: str) -> bytes:
        return self.pictures.get(kind) or super().render(kind)


@contextmanager
def _styled() -> Iterator[None]:
    with _styling, rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # SVG leaves letters to the viewer.
        yield


type Range = tuple[float | None, float | None]
type Extent = tuple[float, float, float, float]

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
        image = draw_cells(ax, values, largest, (first - half, last + half, len(table) - 0.5, -0.5))
        ax.set_yticks(range(len(table)), table[:, 0].to_list(), parse_math=False)
        ax.tick_params("y", length=0)
        ax.set_xlabel(x_label)
        scale = ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.02, 1)), label=value_label)
        scale.ax.locator_params(nbins=4)

    height = 0.6 + max(0.16 * len(table), 1.4)
    margins = Margins(left=_label_room(table), right=0.95, top=0.12)
    return Figure(name, table, draw, caption, (width, height), margins)


def draw_cells(ax: Axes, values: Floats, largest: float, extent: Extent | None = None) -> AxesImage:
    """The cells of a heat map, from blue at `-largest` through white to red."""
    style: dict[str, Any] = {"cmap": "RdBu_r", "aspect": "auto", "interpolation": "none"}
    return ax.imshow(values, vmin=-largest, vmax=largest, extent=extent, **style)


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
