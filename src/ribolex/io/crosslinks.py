"""One library's cDNA counts, from any number of BED, bedGraph and bigWig files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.arrays import Ints, spans
from ribolex.core.axis import Axis, lay
from ribolex.core.cdna_counts import Counts
from ribolex.core.errors import InputError
from ribolex.core.progress import log, task
from ribolex.core.threads import checkpoint, chunks
from ribolex.io import peak_formats
from ribolex.io.rows import big_rows
from ribolex.io.source import BIGWIG, PathLike, Source, decode
from ribolex.io.table import Roles, coordinates, numbers, read_table, refuse, strands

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
    if source.head(4) in BIGWIG:
        for rows in big_rows(source):
            yield rows.cast({name: _TYPES[name] for name in rows.columns}).fill_nan(0)
        return
    layout, line = _layout(source), 1
    for block in source.line_blocks():
        tidy = _tidy_rows(block, layout, line)
        yield _untidy_rows(source, block, layout, line) if tidy is None else tidy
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


MAX_CROSSLINKS = 500_000_000
"""The most positions in the files of one library."""

_COUNT_BITS = 30
"""While files are read, a position and its count share 63 bits, and so sort together in place."""
_MOST_CDNAS, _LAST_POSITION = (1 << _COUNT_BITS) - 1, 1 << 63 - _COUNT_BITS
_LONGEST_RUN = 5
"""Neighbouring crosslinks with one count may share a row, but seldom more than this many."""
_ENOUGH_TO_JUDGE = 100
_AT_ONCE = 1 << 21
_STRAND_WORD = re.compile(
    r"(?<![a-z])(?:(plus|pos|positive|fwd?|forward)|minus|neg|negative|rev|rv|reverse)"
    r"(?:strand)?(?![a-z])|(?<=[._(])(?:(\+)|-)(?=[._)])"
)


@dataclass(frozen=True, eq=False)
class Library:
    """The counts of one library, with its replicates added up."""

    counts: Counts
    axis: Axis
    """The axis that was given, and after its chromosomes any others of the library."""
    source: str
    minus_files: list[str]
    """The bedGraph and bigWig files that were taken for the minus strand."""


@dataclass(eq=False)
class _File:
    """One file's packed crosslinks, by chromosome and by whether the rows say minus."""

    source: Source
    parts: dict[tuple[str, bool], list[Ints]] = field(default_factory=lambda: defaultdict(list))
    has_strands: bool = False
    size: int = 0
    fingerprint: int = 0
    values: set[float] = field(default_factory=set)
    """The least and the greatest count of each block."""

    @property
    def signs(self) -> set[bool]:
        return {minus for _, minus in self.parts}


def read_crosslinks(paths: Sequence[PathLike], axis: Axis | None = None) -> Library:
    """Read stranded BED, bedGraph or bigWig, in 12 bytes of memory a position.

    In bedGraph and bigWig, negative values are on the minus strand. Where a file has none, its
    name must tell the strand, unless its partner is negative.
    """
    with task("Reading the crosslinks"):
        files: list[_File] = []
        for path in paths:
            files.append(_read(Source.of(path), MAX_CROSSLINKS - sum(f.size for f in files)))
        source = ", ".join(str(file.source) for file in files)
        minus_files = _minus_files([file for file in files if not file.has_strands], source)
        for file in minus_files:
            log.info("%s: read as the minus strand.", file.source)
        axis = (axis or Axis()).including(chrom for file in files for chrom, _ in file.parts)
        strands: dict[tuple[int, bool], list[Ints]] = defaultdict(list)
        for file in files:
            while file.parts:
                (chrom, minus), parts = file.parts.popitem()
                strands[axis.number(chrom), minus or file in minus_files] += parts
        if len(signs := {minus for _, minus in strands}) == 1:
            raise InputError(
                f"{source}: all the counts are on the {'minus' if any(signs) else 'plus'} strand. "
                "Give the counts of both strands."
            )
        counts = _join(strands, sum(file.size for file in files))
        return Library(counts, axis, source, [str(file.source) for file in minus_files])


def _read(source: Source, room: int) -> _File:
    file = _File(source)
    for rows in count_rows(source):
        checkpoint()
        file.has_strands = "strand" in rows.columns
        rows = _checked(source, rows.filter(pl.col("value") != 0))
        minus = pl.col("strand") == "-" if file.has_strands else pl.col("value") < 0
        for (chrom, sign), part in rows.group_by("chrom", minus.alias("-"), maintain_order=True):
            starts, ends, values = (part[name].to_numpy() for name in ("start", "end", "value"))
            lengths, cdnas = np.maximum(ends - starts, 1), np.abs(values).astype(np.int64)
            packed = spans(starts, lengths) << _COUNT_BITS | np.repeat(cdnas, lengths)
            file.parts[str(chrom), bool(sign)].append(packed)
            file.size += len(packed)
            file.fingerprint += int((packed % _MOST_CDNAS).sum())
            file.values |= {int(cdnas.min()), int(cdnas.max())}
        if file.size > room:
            raise InputError(f"{source}: over the limit of {MAX_CROSSLINKS:,} crosslink positions.")
    if not file.size:
        raise InputError(f"{source}: the file has no count above 0. BED holds them in column 5.")
    if len(file.values) == 1 and min(file.values) > 1 and file.size >= _ENOUGH_TO_JUDGE:
        cause = f"every row has the value {min(file.values)}, so these are not cDNA counts."
        raise InputError(f"{source}: {cause} BED holds the counts in column 5.")
    return file


def _checked(source: Source, rows: pl.DataFrame) -> pl.DataFrame:
    """Refuse what is not a count of cDNAs at single nucleotides."""
    start, end, value = pl.col("start"), pl.col("end"), pl.col("value")
    lengths = rows["end"] - rows["start"]
    in_long_runs = lengths.filter(lengths > _LONGEST_RUN).sum()
    faults = {
        "{start} to {end} is not a stretch of a chromosome.": (
            (start < 0) | (start > end) | (end >= _LAST_POSITION)
        ),
        "the rows span many nucleotides, as from {start} to {end}. These look like peaks or read "
        "coverage, where the number of cDNAs that stop at each nucleotide is needed.": (
            (end - start > _LONGEST_RUN) & (in_long_runs > max(lengths.sum() / 2, _ENOUGH_TO_JUDGE))
        ),
        "{value} is not a count of cDNAs. Give the raw counts, not normalized values or scores.": (
            (value % 1 != 0) | (value.abs() > _MOST_CDNAS)
        ),
    }
    if "strand" in rows.columns:
        cause = "the count, {value}, is negative on the plus strand. Give counts, not scores."
        faults[cause] = (value < 0) & (pl.col("strand") == "+")
    for cause, faulty in faults.items():
        if "line" in rows.columns:
            refuse(source, rows, faulty, cause)
        elif len(found := rows.filter(faulty)):
            row = found.row(0, named=True)
            raise InputError(f"{source}, {row['chrom']}:{row['start']}: {cause.format(**row)}")
    return rows


def _minus_files(files: list[_File], source: str) -> list[_File]:
    """Which of these files without a strand column hold the minus strand alone."""
    single = [file for file in files if len(file.signs) == 1]
    named = {file: _named_strand(file.source) for file in single}
    for file in single:
        if file.signs == {True} and named[file] == "+":
            cause = "its name says plus, but its values are negative, as on the minus strand."
            raise InputError(f"{file.source}: {cause} Rename it if the name is wrong.")
    minus = [file for file in single if file.signs == {True} or named[file] == "-"]
    if 2 * len(minus) == len(single):
        _refuse_unstranded([file for file in single if file not in minus], minus)
        return minus
    if unknown := [file for file in single if file not in minus and not named[file]]:
        raise InputError(
            f"{unknown[0].source}: nothing tells which strand these counts are on. Give a file for "
            "each strand, with plus and minus in their names or with negative values for minus."
        )
    raise InputError(
        f"{source}: {len(single) - len(minus)} of the files hold the plus strand and "
        f"{len(minus)} the minus strand. Give both strands of each replicate."
    )


def _refuse_unstranded(plus: list[_File], minus: list[_File]) -> None:
    for first, second in product(plus, minus):
        if first.fingerprint == second.fingerprint and first.size >= _ENOUGH_TO_JUDGE:
            cause = f"it has the same counts as {second.source}. Count each strand on its own."
            raise InputError(f"{first.source}: {cause}")


def _named_strand(source: Source) -> str:
    """The strand that the last such word of the file's name tells: +, - or nothing."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", source.path.name).lower()
    signs = ["+" if any(match.groups()) else "-" for match in _STRAND_WORD.finditer(name)]
    return signs[-1] if signs else ""


def _join(strands: dict[tuple[int, bool], list[Ints]], size: int) -> Counts:
    """Lay the strands along the axis, and add up the counts of each place.

    Each part is freed as soon as it is copied, and the sorting and adding are done in place.
    """
    places, cdnas, filled = np.empty(size, np.int64), np.empty(size, np.int32), 0
    for number, minus in sorted(strands, key=lambda strand: (strand[0], not strand[1])):
        parts, end = strands.pop((number, minus)), filled
        while parts:
            part = parts.pop()
            places[end : end + len(part)] = -part if minus else part
            end += len(part)
        packed = places[filled:end]
        packed.sort()
        for chunk in chunks(len(packed), _AT_ONCE):
            positions, counts = np.divmod(np.abs(packed[chunk]), 1 << _COUNT_BITS)
            laid = lay(np.array(number), minus, positions, positions + 1).starts
            firsts = np.flatnonzero(np.diff(laid, prepend=-1))
            laid, counts = laid[firsts], np.add.reduceat(counts, firsts)
            if chunk.start and laid[0] == places[filled - 1]:
                filled -= 1
                counts[0] += cdnas[filled]
            places[filled : filled + len(laid)] = laid
            cdnas[filled : filled + len(laid)] = np.minimum(counts, _MOST_CDNAS)
            filled += len(laid)
    return Counts(places[:filled], cdnas[:filled])
