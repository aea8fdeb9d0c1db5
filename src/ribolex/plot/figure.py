"""A figure: a table of numbers, and the function that draws it."""

import io
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
lazy from matplotlib import rc_context
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure as Canvas

from ribolex.core.errors import UsageError
from ribolex.io.output import output_file
from ribolex.io.tsv import format_tsv

INK, MUTED, GRID = "#1f2933", "#66727f", "#e1e5ea"
PALETTE = ("#1a6fb5", "#9aa5b1", "#d9730d", "#2c9a66", "#8e54b8", "#c93c4e", "#7a5c2e", "#1aa3b0")
"""The first is for what is bound, and the second for what it is compared with."""

_STYLE: dict[Any, Any] = {
    "font.size": 9,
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


@contextmanager
def _styled() -> Iterator[None]:
    with _styling, rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # SVG leaves letters to the viewer.
        yield
