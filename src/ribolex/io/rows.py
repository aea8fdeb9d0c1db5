"""Cutting a file into headings and rows, as genome tools, R, pandas and Excel save them."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from threading import Lock
from typing import NamedTuple
lazy from _csv import Reader

import polars as pl
lazy import fastexcel
lazy from oxbow.oxbow import PyBigBedScanner, PyBigWigScanner

from ribolex.core.errors import InputError
from ribolex.io.source import BIGBED, WORKBOOK, Source, decode

MAX_ROWS = 10_000_000
MAX_ROW_BYTES = 1 << 27
"""A row of a VCF holds the genotype of every sample."""
MOST_TITLE_LINES = 50
"""How far down a file its headings, or its first row, are sought."""

type Recognizer = Callable[[list[str]], int]
"""Counts the cells of a line that are headings which the caller knows."""

_SEPARATORS = "\t,; "
_BLANK = r'^[\s,;"]*$|^"?(##|track\s+\w+=|browser\s+(position|hide|pack|dense|full)|track$)'
_NUMBER = re.compile(r"-?\d[\d,.]*([eE][+-]?\d+)?")
_LETTERS = re.compile(r"(?i)[ACGTUN]{6,}")
_LOCUS = re.compile(r"[^\s,;]+:\d+(,\d{3})*(-|–|\.\.)\d+(,\d{3})*[^\s,;]{0,3}")
_VARIANT = re.compile(
    r'"?[\w.]+[-:_,;"\s]+(g\.)?\d+[-:_,;"\s]*[ACGT]+[-:_/>,;"\s]+[ACGT]+(?![a-z])'
)
_SPACED_BED = r"^\S+( +\d+\s+|\t\d+ +)\d+(\s|$)"
"""BED may have blanks in place of some of its tabs."""
_DEFAULT_HEADING = re.compile(r"|(V|X|column_?)?\d{1,2}|Unnamed: 0")


class Rows(NamedTuple):
    headings: list[str]
    """Empty where the file has none."""
    cells: pl.Series
    """A list of text for each row."""
    lines: pl.Series
    separator: str


class LineLimit(NamedTuple):
    """For a kind of table that may have fewer lines than `MAX_ROWS`."""

    lines: int
    advice: str


class _Layout(NamedTuple):
    headings: list[str]
    first_line: int
    separator: str


def read_rows(
    source: Source,
    recognize: Recognizer,
    *,
    sheet: str | None = None,
    sample: bool = False,
    first_cells: int | None = None,
    limit: LineLimit | None = None,
) -> Rows:
    """The rows of text, of a workbook or of a bigBed, without titles, comments and blank lines.

    With `sample`, only the top of the file need be read. With `first_cells`, only so many cells
    of each line are kept in memory. Text is read no further than its `limit`.
    """
    if (magic := source.head(4)) in WORKBOOK:
        lines = _workbook_lines(source, recognize, sheet)
    elif magic in BIGBED:
        lines = _numbered(source, _bigbed_lines(source))
    else:
        lines = _numbered(source, _text_lines(source, sample, first_cells), limit)
    if (layout := _find_layout(lines, recognize)) is None:
        return Rows([], pl.Series(dtype=pl.List(pl.String)), lines["line"].clear(), "\t")
    line, text = pl.col("line"), pl.col("text")
    # Files that were joined end to end repeat what stands above their first row.
    above = lines.filter(line < layout.first_line)["text"].to_list()
    lines = lines.filter(line >= layout.first_line, ~text.is_in(above))
    lines = lines.filter(~text.str.contains(_comment(layout)))
    rows = _split(source, lines, layout)
    return rows if sample or not rows.headings else _aligned(source, rows)


def is_binary_table(source: Source) -> bool:
    return source.head(4) in (*WORKBOOK, *BIGBED)


def _text_lines(source: Source, sample: bool, first_cells: int | None) -> Iterator[pl.Series]:
    for text in [source.head_text()] if sample else map(decode, source.line_blocks(MAX_ROW_BYTES)):
        lines = pl.Series([text.removesuffix("\n")]).str.split("\n").explode(empty_as_null=False)
        if first_cells:
            more = first_cells - 1
            lines = lines.str.extract(
                rf"^([^\t]*\t){{1,{more}}}[^\t]*|^ *\S*( +\S+){{0,{more}}}", 0
            )
            lines = pl.Series(lines.to_list())  # A copy, so that the rest of each line is freed.
        yield lines


def _numbered(
    source: Source, blocks: Iterable[pl.Series], limit: LineLimit | None = None
) -> pl.DataFrame:
    most, advice = limit or LineLimit(MAX_ROWS, "Are these reads?")
    parts, count = [pl.Series(dtype=pl.String)], 0
    for block in blocks:
        parts.append(block)
        if (count := count + len(block)) > most:
            raise InputError(f"{source}: over the limit of {most:,} lines. {advice}")
    lines = pl.concat(parts).to_frame("text").with_row_index("line", offset=1)
    return lines.filter(~pl.col("text").str.contains(_BLANK))


def _workbook_lines(source: Source, recognize: Recognizer, wanted: str | None) -> pl.DataFrame:
    """The one sheet that holds a table, as tab-separated lines."""
    sheets = {}
    try:
        with source.open() as stream:
            content = stream.read()
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            # Read as text, a small p value would be rounded to 0.
            words, numbers = (
                book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
                for kind in ("string", "float")
            )
            cells = [
                pl.coalesce(number.cast(pl.String).str.strip_suffix(".0"), word, pl.lit(""))
                for number, word in zip(numbers, words, strict=True)
            ]
            if cells:
                tidy = (cell.str.replace_all(r'[\t\r\n"]', " ") for cell in cells)
                text = pl.select(pl.concat_str(tidy, separator="\t")).to_series()
                sheets[name] = _numbered(source, [text])
    except fastexcel.FastExcelError:
        cause = "this is a zip archive or a damaged Excel workbook. Unpack it, or save it again."
        raise InputError(f"{source}: {cause}") from None
    tables = [name for name, lines in sheets.items() if _find_layout(lines, recognize)]
    if not tables:
        raise InputError(f"{source}: no sheet of this workbook holds a table.")
    if wanted not in tables and (wanted or len(tables) > 1):
        raise InputError(
            f"{source}: the workbook has tables in the sheets {', '.join(map(repr, tables))}. "
            f"Choose one, as in --columns 'sheet={tables[0]}'"
        )
    return sheets[wanted or tables[0]]


_silencing = Lock()


def big_rows(source: Source) -> Iterator[pl.DataFrame]:
    """Blocks of `chrom`, `start` and `end`, with a bigWig's `value` or a bigBed's `rest`."""
    is_bed = source.head(4) in BIGBED
    kind, scanner = ("bigBed", PyBigBedScanner) if is_bed else ("bigWig", PyBigWigScanner)
    damage = InputError(f"{source}: this {kind} is cut off or damaged. Download or copy it again.")
    with source.open() as stream:
        with _in_place_of_panics(damage):
            batches = scanner(stream, fields="*").scan(batch_size=1 << 19)
        while True:
            with _in_place_of_panics(damage):
                if (batch := next(batches, None)) is None:
                    return
            yield pl.DataFrame(batch)


@contextmanager
def _in_place_of_panics(error: InputError) -> Iterator[None]:
    """oxbow panics at damaged data, and Rust then prints a trace straight to standard error."""
    with _silencing, open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        standard = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        except KeyboardInterrupt, MemoryError:
            raise
        except BaseException:  # A panic is no `Exception`, and its class cannot be imported.
            raise error from None
        finally:
            os.dup2(standard, 2)
            os.close(standard)


def _bigbed_lines(source: Source) -> Iterator[pl.Series]:
    for rows in big_rows(source):
        cells = pl.all().cast(pl.String).replace("", None)
        yield rows.select(pl.concat_str(cells, separator="\t", ignore_nulls=True)).to_series()


def _find_layout(lines: pl.DataFrame, recognize: Recognizer) -> _Layout | None:
    """The line with the most known headings above the first row of values; else that row."""
    is_comment = pl.col("text").str.contains(r'^[\s"]*#')
    top = lines.head(100_000).filter(~is_comment | ~is_comment.shift(-1, fill_value=False))
    head = [(line, text[:100_000]) for line, text in top.head(MOST_TITLE_LINES).rows()]
    best, rank, above = None, (0, False, 0), ""
    for index, (line, text) in enumerate(head):
        below = head[index + 1][1] if head[index + 1 :] else text
        commented = text.lstrip('" ').startswith("#")
        for separator in "\t" if "\t" in text.strip() else _SEPARATORS:
            cells, width = _cells(text.lstrip("# "), separator), len(_cells(below, separator))
            known, filled = recognize(cells), sum(map(bool, cells))
            # A title or a comment may use a heading's word, but seldom lines up with the rows.
            lined_up = 0 <= width - len(cells) <= 1 or not (commented or separator == " ")
            own = (known, separator != " ", filled)
            if known > _count(_NUMBER, cells) and lined_up and own > rank:
                best, rank = _Layout(cells, line + 1, separator), own
        if commented or (best and best.first_line == line + 1):
            continue
        separator = _first_separator(text)
        if _holds_values(text, cells := _cells(text, separator), separator):
            if best and (rank[2] > 1 or len(_cells(text, best.separator)) >= len(cells)):
                return best
            unknown = _cells(above, separator)
            are_headings = sum(map(bool, unknown)) >= max(sum(map(bool, cells)) - 1, 2)
            are_headings &= _count(_DEFAULT_HEADING, unknown) < len(unknown)
            return _Layout(unknown if are_headings else [], line, separator)
        above = text
    return best


def _first_separator(text: str) -> str:
    """A tab if the line has one between its cells, else what follows its first cell."""
    found = re.match(r'\s*(?:"[^"]*"|[^,; ]*)([,;]?)', text)
    is_whole = "\t" in text.strip() or _LOCUS.fullmatch(text.strip())
    return "\t" if is_whole else (found and found[1]) or " "


def _holds_values(text: str, cells: list[str], separator: str) -> bool:
    """Whether a line is meant as a row, be it faulty, and not as a title or headings."""
    filled = [cell for cell in cells if cell]
    if filled == [str(number) for number in range(len(filled))]:  # As pandas names columns.
        return False
    # A title may hold numbers too, but seldom two in a row, or in a cell of their own.
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in filled]
    has_numbers = any(numeric) if separator == "\t" else any(map(all, pairwise(numeric)))
    has_numbers |= separator != " " and sum(numeric) > 1
    is_plain = _count(_LETTERS, filled) or _count(_LOCUS, filled) or re.match(_SPACED_BED, text)
    return (len(filled) >= 3 and has_numbers) or bool(is_plain or _VARIANT.match(text))


def _count(pattern: re.Pattern[str], cells: list[str]) -> int:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells)


def _cells(text: str, separator: str) -> list[str]:
    text = text.strip() if separator == " " else text
    return [cell.strip() for cell in next(_reader([text], separator), [])]


def _reader(lines: Iterable[str], separator: str) -> Reader:
    csv.field_size_limit(1 << 30)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _comment(layout: _Layout) -> str:
    """Under headings, a line with several cells is a row, though its first may be `#1`."""
    return rf"^\s*#( |[^{layout.separator}]*$)" if layout.headings else r'^[\s"]*#'


def _split(source: Source, lines: pl.DataFrame, layout: _Layout) -> Rows:
    headings, _, separator = layout
    text = lines["text"]
    if separator == " ":
        text = text.str.strip_chars().str.replace_all(r"\s+", " ")
    elif separator == "\t" and not headings and (spaced := text.str.contains(_SPACED_BED)).any():
        text = text.str.replace_all(r"\s+", "\t").zip_with(spaced, text)
    if text.str.contains(f'(^|{separator}) *"').any():
        cell = f'( *"[^"{separator}]*" *|[^"{separator}]*)'
        if not text.str.contains(f"^{cell}({separator}{cell})*$").all():
            return _split_quoted(source, text, lines["line"], layout)
        text = text.str.replace_all('"', "", literal=True)
    return Rows(headings, text.str.split(separator), lines["line"], separator)


def _split_quoted(source: Source, text: pl.Series, lines: pl.Series, layout: _Layout) -> Rows:
    """The slow way, for cells that hold separators, quotation marks or line breaks."""
    headings, _, separator = layout
    reader, rows, firsts = _reader(text + "\n", separator), [], [0]
    for row in reader:
        rows.append(joined := "\0".join(row))
        firsts.append(reader.line_num)
        wrapped = (part.partition("\0")[0] for part in joined.split("\n")[1:])
        if "\n" in joined and any(part.count(separator) >= len(headings) - 1 for part in wrapped):
            cause = "a quotation mark opens here and swallows other rows."
            raise InputError.at(source, lines[firsts[-2]], cause)
    return Rows(headings, pl.Series(rows).str.split("\0"), lines.gather(firsts[:-1]), separator)


def _aligned(source: Source, rows: Rows) -> Rows:
    """The rows with a heading, if only an empty one, over each of their cells."""
    headings, widths = rows.headings, rows.cells.list.len()
    if len(widths) and (widths == len(headings) + 1).all():
        has_last = (rows.cells.list.get(-1 if headings[-1] else -2).str.strip_chars() != "").any()
        if has_last and rows.cells.list.first().is_unique().all():
            headings = ["", *headings]  # R writes row names without a heading.
    if rows.separator == "\t" and widths.n_unique() == 1:  # No cell can have spilled over.
        headings = headings + [""] * (widths[0] - len(headings))
    if (widths > len(headings)).any():
        beyond = rows.cells.list.slice(len(headings)).list.join("").str.strip_chars() != ""
        for row in beyond.arg_true().head(1):
            cause = f"{widths[row]} cells stand under {len(headings)} headings."
            advice = f"Name each column, and quote any cell that holds {rows.separator!r}."
            raise InputError.at(source, rows.lines[row], f"{cause} {advice}")
    return rows._replace(headings=headings)
