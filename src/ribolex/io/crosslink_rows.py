"""The rows of a table or track of crosslinks: BED, bedGraph, bigWig, or a table with headings."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from ribolex.core.errors import InputError
from ribolex.core.progress import log
from ribolex.io import peak_formats
from ribolex.io.rows import big_rows
from ribolex.io.source import BIGWIG, Source, decode
from ribolex.io.table import Roles, Table, coordinates, numbers, read_table, refuse, strands

ENOUGH_TO_JUDGE = 100

_HIGHEST_MAPQ, _LOWEST_TOP_MAPQ = 255, 20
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
    per_read: bool
    """Whether each row is one cDNA, whatever its score."""
    from_one: bool


def count_rows(source: Source) -> Iterator[pl.DataFrame]:
    """Blocks with the columns `chrom`, `start`, `end` and `value`. BED's also have `strand`.

    Those of a text file have `line`.
    """
    if source.head(4) in BIGWIG:
        for rows in big_rows(source):
            yield rows.cast({name: _TYPES[name] for name in rows.columns}).fill_nan(0)
        return
    layout, line = _layout(source), 1
    for block in source.line_blocks():
        tidy = _tidy_rows(block, layout, line)
        rows = _untidy_rows(source, block, layout, line) if tidy is None else tidy
        rows = rows.with_columns(value=1.0) if layout.per_read else rows
        yield rows.with_columns(pl.col("start") - int(layout.from_one))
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
    starts, ends = (coordinates(table.column(columns[role])) for role in ("start", "end"))
    # BED has no empty rows, but R gives a single nucleotide the same start and end.
    if from_one := bool(2 * (starts == ends).sum() > len(table)):
        log.info("%s: rows end where they start, so positions are read as counting from 1.", source)
    if per_read := _lists_reads(table, columns):
        log.info("%s: each row is a read, so rows are counted, and not their scores.", source)
    return _Layout(columns, table.rows.separator, preamble, per_read, from_one)


def _lists_reads(table: Table, columns: dict[str, int]) -> bool:
    """Whether this is BED from htseq-clip or `bamtobed`, with a tag or MAPQ as its score."""
    if columns["value"] != 4 or 3 in columns.values():
        return False
    names, scores = table.column(3), numbers(table.column(4)).drop_nulls()
    if names.str.contains(r"\|\d+$").fill_null(False).all():
        return True
    usual = scores.filter(scores.is_between(_LOWEST_TOP_MAPQ, _HIGHEST_MAPQ))
    is_mapq = len(usual) >= ENOUGH_TO_JUDGE and 2 * usual.unique_counts().to_numpy().max() > len(
        table
    )
    if names.n_unique() < 0.9 * len(table):
        if is_mapq:
            cause = f"most rows have the value {usual.mode()[0]:g}, so these are not cDNA counts."
            raise InputError(f"{table.source}: {cause} Is it MAPQ? Give the BAM file itself.")
        return False
    places = pl.DataFrame({r: table.column(i) for r, i in columns.items() if r != "value"})
    return bool(is_mapq or places.is_duplicated().sum() > max(len(table) / 20, 2))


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
    refuse(source, cells, cells["chrom"] == "", "the chromosome is missing.")
    refuse(source, cells, value.is_null(), "the count, {value}, is not a number. " + _EXPECTED)
    if "strand" in cells.columns:
        signs = strands(cells["strand"]).fill_null(0)
        refuse(source, cells, signs == 0, "the strand is {strand}, but a crosslink needs + or -.")
        cells = cells.with_columns(strand=signs.replace_strict({1: "+", -1: "-"}))
    typed = cells.with_columns(start=start, end=end, value=value)
    return typed.with_columns(pl.col(role).cast(_TYPES[role]) for role in layout.columns)
