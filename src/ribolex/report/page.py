"""A page and its layout: one file that opens offline, in which users' text is always escaped."""

import base64
import hashlib
import html
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count, groupby
from numbers import Integral
from typing import Any, NamedTuple, Self

lazy from jinja2 import Environment, PackageLoader, StrictUndefined
lazy from markupsafe import Markup

from ribolex._version import __version__
from ribolex.plot.figure import GRID, INK, MUTED, PALETTE, Figure
from ribolex.report.glossary import Glossary, Term


@dataclass(frozen=True)
class Link:
    """Text that leads to another page of the result."""

    text: str
    address: str


type Cell = str | int | float | Figure | Link | None
"""Plain text, a number (the page formats it), a small figure, a link, or no value."""


@dataclass(frozen=True)
class Table:
    """On the page, its rows can be sorted and searched."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    shown: int = 20
    """How many rows are displayed at first."""
    searchable: bool = False
    """Whether it has a search box even when it is short."""

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[Cell]], caption: str = "", **display: Any) -> Self:
        """A table of those of the columns that hold anything."""
        held = {
            heading: cells
            for heading, cells in columns.items()
            if any(cell not in (None, "") for cell in cells)
        }
        return cls(list(held), list(zip(*held.values(), strict=True)), caption, **display)


@dataclass(frozen=True)
class Verbatim:
    """Text to copy, such as a command."""

    text: str


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs of plain text, figures, tables and subsections, in order."""

    title: str
    items: Sequence[Item]


type Item = str | Figure | Table | Verbatim | Section


class Answer(NamedTuple):
    """A page's first screen."""

    sentence: str
    caveats: Sequence[str] = ()
    figures: Sequence[Figure] = ()
    facts: Sequence[tuple[str, str]] = ()
    """Numbers, each with what it is."""
    notes: Sequence[str] = ()
    """What the sentence rests on. Unlike the caveats, these cast no doubt on it."""

    @property
    def summary(self) -> dict[str, Any]:
        return {"answer": self.sentence, "caveats": [*self.caveats, *self.notes]}


@dataclass(frozen=True)
class Page:
    title: str
    answer: Answer
    sections: Sequence[Section] = ()
    index: str | None = None
    """For a row of a batch, the address of the index."""
    methods: Sequence[str] = ()
    """The command's own sentences of the methods paragraph."""
    protein: bool = False
    """Whether the sequences are of amino acids, for which some terms mean other things."""

    @cached_property
    def figures(self) -> dict[str, Figure]:
        figures = [*self.answer.figures, *figures_in(self.sections)]
        named = {figure.name: figure for figure in figures}
        assert all(named[each.name] is each for each in figures), "two figures share a name"
        return named


def figures_in(items: Iterable[object]) -> Iterator[Figure]:
    """The figures among these items, their subsections and their tables, in order."""
    for item in items:
        match item:
            case Figure():
                yield item
            case Section():
                yield from figures_in(item.items)
            case Table():
                yield from figures_in(cell for row in item.rows for cell in row)


_IN_THE_DARK = {
    INK: "#e4e9ee", MUTED: "#9eabb8", GRID: "#323c47", "#ffffff": "#12171d", "#30363d": "#cfd6dd",
    "#1f63c6": "#5b9bf5", PALETTE[0]: "#5aa9ec", PALETTE[1]: "#77838f", PALETTE[4]: "#b587da",
    PALETTE[5]: "#ea6c7b", PALETTE[6]: "#bb9559",
}  # fmt: skip
"""What the dark theme shows in place of each colour of a figure that would be lost in it."""
_NUMERIC = re.compile(r"[<>≤≥~+−-]? ?\d[\d,.]*(e[+-]?\d+)? ?(%|×|nt)?|–|")
_LONGEST_UNBROKEN, _LONGEST_PREFIX = 24, 60


def report_page(page: Page) -> str:
    """The HTML of any command's report."""
    layout, answer, (style, script) = (
        _Layout(Glossary(protein=page.protein), page.title),
        page.answer,
        _assets(),
    )
    opening = [answer.sentence, *answer.caveats, *answer.notes, *(m for _, m in answer.facts)]
    template = _environment().get_template("page.html")
    return template.render(
        title=page.title,
        index=page.index,
        answer=answer,
        opening_terms=layout.terms([*opening, *answer.figures]),
        sections=page.sections,
        layout=layout,
        style=style,
        script=script,
        version=__version__,
    )


def notebook_card(page: Page) -> str:
    """The first screen, as a notebook shows it."""
    template = _environment().get_template("card.html")
    return template.render(answer=page.answer, layout=_Layout(Glossary()))


class _Layout:
    """What the template needs for the items of one page, which it takes from top to bottom."""

    def __init__(self, glossary: Glossary, title: str = "") -> None:
        self._glossary, self._numbers = glossary, count(1)
        words = re.findall(r"[\w-]+", title[:_LONGEST_PREFIX])
        self._prefix = "".join(f"{word}_" for word in words)

    def runs(self, items: Sequence[Item]) -> list[tuple[str, list[Item]]]:
        """Neighbouring items of a kind, so that figures can stand side by side."""
        kinds = {Figure: "figures", Table: "tables", Section: "sections", Verbatim: "verbatim"}
        runs = groupby(items, lambda item: kinds.get(type(item), "paragraphs"))
        return [(kind, list(run)) for kind, run in runs]

    def terms(self, items: Iterable[Item]) -> list[Term]:
        """The terms that these items are the first to use."""
        return self._glossary.introduced_by("\n".join(_texts(items)))

    def picture(self, figure: Figure) -> Markup:
        """The figure's SVG, without the style sheet and the ids that its neighbours share."""
        svg = figure.svg[figure.svg.index("<svg") :]
        svg = re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"', "", svg)
        prefix = rf"\g<0>f{next(self._numbers)}"
        svg = re.sub(r"<[^>]*>", lambda tag: re.sub(r' id="|url\(#|href="#', prefix, tag[0]), svg)
        label = html.escape(figure.caption or figure.name.replace("_", " "))
        return Markup(svg.replace("<svg", f'<svg role="img" aria-label="{label}"', 1))

    def downloads(self, figure: Figure) -> Markup:
        """Links that hold the figure's two files, so that the page can travel alone."""
        link = Markup(
            '<a data-file="{1}.{2}" download="{0}{1}.{2}" href="data:{3};base64,{4}" '
            'title="Download {5}">{6}</a>'
        )
        files = (
            ("svg", "image/svg+xml", figure.svg, "the image"),
            ("tsv", "text/tab-separated-values", figure.tsv, "its numbers"),
        )
        links = Markup("").join(
            link.format(
                self._prefix,
                figure.name,
                suffix,
                kind,
                _base64(text.encode()),
                what,
                suffix.upper(),
            )
            for suffix, kind, text, what in files
        )
        return Markup('<span class="downloads">{}</span>').format(links)

    def numeric_columns(self, table: Table) -> list[bool]:
        def is_numeric(cell: Cell) -> bool:
            return not isinstance(cell, Figure | Link) and bool(_NUMERIC.fullmatch(_text(cell)))

        shown = table.rows[: table.shown]
        return [all(is_numeric(row[i]) for row in shown) for i in range(len(table.columns))]

    def rows(self, table: Table) -> Markup:
        """Made here, since a template is slow over a table of every gene."""
        numeric = self.numeric_columns(table)
        return Markup(
            "\n".join(
                ("<tr>" if number < table.shown else "<tr hidden>")
                + "".join(map(self._cell, row, numeric))
                + "</tr>"
                for number, row in enumerate(table.rows)
            )
        )

    def _cell(self, cell: Cell, numeric: bool) -> str:
        if isinstance(cell, Figure):
            picture = self.picture(cell) + self.downloads(cell)
            return f'<td class="picture" tabindex="0">{picture}</td>'
        text = html.escape(_text(cell))
        if isinstance(cell, Link):
            text = f'<a href="{html.escape(cell.address)}">{text}</a>'
        elif len(text) > _LONGEST_UNBROKEN:
            return f'<td class="prose">{text}</td>'
        return f'<td class="number">{text}</td>' if numeric else f"<td>{text}</td>"


def _texts(items: Iterable[Item | Cell]) -> Iterator[str]:
    """What a reader sees of these items, their subsections aside."""
    for item in items:
        match item:
            case str():
                yield item
            case Figure():
                yield item.caption
                yield from re.findall(r">([^<>]+)</text>", item.svg)
            case Table():
                yield from (*item.columns, item.caption)
                yield from _texts(cell for row in item.rows[: item.shown] for cell in row)


def _text(cell: str | float | Link | None) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Link):
        return cell.text
    if cell is None or not math.isfinite(cell):
        return "–"
    if abs(cell) >= 100 or isinstance(cell, Integral):
        return f"{cell:,.0f}"
    return f"{cell:#.3g}" if cell else "0"


@cache
def _assets() -> tuple[Markup, Markup]:
    """The style sheet and the script. The page's policy admits these two, by their hashes."""
    style = _environment().get_template("style.css").render(in_the_dark=_IN_THE_DARK)
    return Markup(style), Markup(_environment().get_template("tables.js").render())


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("ribolex.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["sha256"] = lambda text: _base64(hashlib.sha256(text.encode()).digest())
    return environment


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
