"""What a step of a study has to say for itself, in a form that the report can lay out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Figure:
    """A picture made by `ribolex.plots`. It shows itself in a notebook."""

    svg: str
    caption: str = ""
    wide: bool = False
    """Whether it needs the page's whole width."""

    def _repr_svg_(self) -> str:
        return self.svg


@dataclass(frozen=True)
class Table:
    """Cells are plain text, numbers (the page formats them) or small figures."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str | int | float | Figure]]
    caption: str = ""


@dataclass(frozen=True)
class Verbatim:
    """Text to copy, such as a command."""

    text: str


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs of plain text, figures, tables and subsections, in order."""

    title: str
    items: Sequence["str | Figure | Table | Verbatim | Section"]


@dataclass(frozen=True)
class Findings:
    """A step's share of a result folder."""

    sections: Sequence[Section] = ()
    summary: dict[str, Any] = field(default_factory=dict)
    """Top-level keys for `summary.json`."""
    files: dict[str, str | bytes] = field(default_factory=dict)
    """Contents, by file name."""
    tables: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        return cls(
            [section for part in parts for section in part.sections],
            {key: value for part in parts for key, value in part.summary.items()},
            {name: content for part in parts for name, content in part.files.items()},
            {name: content for part in parts for name, content in part.tables.items()},
        )
