"""What a result says of one subject: its sections of the page, its tables and its summary."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import polars as pl

from ribolex.plot.figure import Figure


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


@dataclass(frozen=True)
class Part:
    """One subject's share of a result."""

    sections: Sequence[Section] = ()
    summary: dict[str, Any] = field(default_factory=dict)
    """Top-level keys of `summary.json`."""
    files: dict[str, str | bytes] = field(default_factory=dict)
    """Contents by file name, for what is not a plain table."""
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Frames by file name. Each is written as BED or TSV, unless `files` has that name too."""

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        return cls(
            [section for part in parts for section in part.sections],
            {key: value for part in parts for key, value in part.summary.items()},
            {name: content for part in parts for name, content in part.files.items()},
            {name: table for part in parts for name, table in part.tables.items()},
        )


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
    part: Part
    index: str | None = None
    """For a row of a batch, the address of the index."""

    @cached_property
    def figures(self) -> dict[str, Figure]:
        figures = [*self.answer.figures, *figures_in(self.part.sections)]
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
