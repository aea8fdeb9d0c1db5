"""The rows of one file of cDNA counts, a block at a time: BED, bedGraph or bigWig."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from ribolex.core.errors import InputError
from ribolex.io import peak_formats
from ribolex.io.bigwig import big_rows
from ribolex.io.table import Roles, coordinates, numbers, read_table, refuse, strands
from ribolex.io.text import Source, decode

_BIGWIG = (b"\x26\xfc\x8f\x88", b"\x88\x8f\xfc\x26")
_NO_ROW = r'^[\s,;"]*$|^[\s"]*(#|(track|browser)(\s|$))'
_ROLES: Roles = {
    **{role: peak_formats.ROLES[role] for role in ("chrom", "start", "end", "strand")},
    "value": (r"(n|num)?(cdna|count|read|crosslink)s?(counts?)?", r"score|(data)?value"),
}
_TYPES: dict[str, pl.DataType | type[pl.DataType]] = {
    "chrom": pl.Categorical,
    "start": pl.Int64,
    "end": pl.Int64,
    "value": pl.Float64,
    "strand": pl.Enum(["+", "-"]),
}
_EXPECTED = (
    "Crosslinks are BED with the count in column 5 and the strand in column 6, or bedGraph or "
    "bigWig for each strand."
)


class _Layout(NamedTuple):
    """Which column holds what, and where the rows begin."""

    columns: dict[str, int]
    separator: str
    preamble: list[str]
    """The title and headings above the first row."""


def count_rows(source: Source) -> Iterator[pl.DataFrame]:
    """Blocks with the columns `chrom`, `start`, `end` and `value`. BED's also have `strand`.

    Those of a text file have `line`.
    """
    with source.open_raw() as raw:
        is_bigwig = raw.read(4) in _BIGWIG
    return _bigwig_rows(source) if is_bigwig else _text_rows(source)


def _bigwig_rows(source: Source) -> Iterator[pl.DataFrame]:
    for rows in big_rows(source):
        yield rows.cast({name: _TYPES[name] for name in rows.columns}).fill_nan(0)


def _text_rows(source: Source) -> Iterator[pl.DataFrame]:
    layout, line = _layout(source), 1
    for block in source.line_blocks():
        rows = _tidy_rows(block, layout, line)
        yield _untidy_rows(source, block, layout, line) if rows is None else rows
        line += block.count(b"\n")


def _layout(source: Source) -> _Layout:
    table = read_table(source, _ROLES, sample=True)
    if len(table) and not table.headings:
        signed = [i for i in range(3, min(table.width, 6)) if table.column(i)[0] in ("+", "-")]
        last = {"strand": signed[0]} if signed else {"strand": 5} if table.width > 5 else {}
        value = 4 if table.width > 5 or signed == [3] else 3
        table = table.assuming({"chrom": 0, "start": 1, "end": 2, "value": value} | last)
    columns = {role: fits[0] for role, fits in table.fits.items() if len(fits) == 1}
    if set(_ROLES) - set(columns) - ({"strand"} if table.width == 4 else set()):
        raise InputError(f"{source}: its columns are not those of crosslink counts. {_EXPECTED}")
    preamble = source.head_text().split("\n")[: table.lines[0] - 1]
    return _Layout(columns, table.rows.separator, preamble)


def _tidy_rows(block: bytes, layout: _Layout, first_line: int) -> pl.DataFrame | None:
    """A block in which every line is a plain row, as nearly all are; else None."""
    roles = {column: role for role, column in layout.columns.items()}
    names = [roles.get(column, str(column)) for column in range(max(roles) + 1)]
    if b"#" not in block and b'"' not in block:
        with suppress(pl.exceptions.PolarsError):
            rows = pl.scan_csv(
                block,
                has_header=False,
                separator=layout.separator,
                schema={name: _TYPES.get(name, pl.String) for name in names},
                truncate_ragged_lines=True,
            ).select(list(layout.columns))
            found = rows.with_row_index("line", first_line).collect()
            if not any(column.has_nulls() for column in found):
                return found
    return None


def _untidy_rows(source: Source, block: bytes, layout: _Layout, first_line: int) -> pl.DataFrame:
    """Pass over comments and headings, take numbers as spreadsheets write them, or name a fault."""
    text, separator = pl.col("text"), layout.separator
    lines = pl.DataFrame({"text": decode(block).split("\n")}).with_row_index("line", first_line)
    lines = lines.filter(~text.str.contains(_NO_ROW), ~text.is_in(layout.preamble))
    spaced = ~text.str.contains(separator, literal=True) | (separator == " ")
    tidied = text.str.strip_chars().str.replace_all(r"\s+", separator)
    parts = pl.when(spaced).then(tidied).otherwise(text).str.split(separator)
    cells = lines.select(
        "line",
        **{
            role: parts.list.get(column, null_on_oob=True).str.strip_chars('" ')
            for role, column in layout.columns.items()
        },
    )
    start, end = coordinates(cells["start"]), coordinates(cells["end"])
    value = numbers(cells["value"])
    cause = "the start, {start}, or the end, {end}, is not a position. "
    refuse(source, cells, start.is_null() | end.is_null(), cause + _EXPECTED)
    refuse(source, cells, value.is_null(), "the count, {value}, is not a number. " + _EXPECTED)
    if "strand" in cells.columns:
        signs = strands(cells["strand"]).fill_null(0)
        refuse(source, cells, signs == 0, "the strand is {strand}, but a crosslink needs + or -.")
        cells = cells.with_columns(strand=signs.replace_strict({1: "+", -1: "-"}))
    typed = cells.with_columns(start=start, end=end, value=value)
    return typed.with_columns(pl.col(role).cast(_TYPES[role]) for role in layout.columns)
