"""Libraries of cDNA counts, from any number of files of reads, tables and tracks."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Self

import numpy as np
import polars as pl

from ribolex.core.arrays import Ints, spans
from ribolex.core.axis import Axis, lay, on_minus
from ribolex.core.cdna_counts import Counts
from ribolex.core.errors import InputError
from ribolex.core.progress import log, task
from ribolex.core.threads import checkpoint, chunks
from ribolex.io.alignments import ReadOptions, holds_reads
from ribolex.io.crosslink_rows import ENOUGH_TO_JUDGE, count_rows
from ribolex.io.reads import ReadAccount, count_reads
from ribolex.io.source import PathLike, Source
from ribolex.io.table import refuse

MAX_CROSSLINKS = 500_000_000
"""The most positions in the files of one library."""

_COUNT_BITS = 30
"""While files are read, a position and its count share 63 bits, and so sort together in place."""
_MOST_CDNAS, _LAST_POSITION = (1 << _COUNT_BITS) - 1, 1 << 63 - _COUNT_BITS
_LONGEST_RUN = 5
"""Neighbouring crosslinks with one count may share a row, but seldom more than this many."""
_SHORTEST_READ, _LONGEST_GENE = 15, 2_500_000
_AT_ONCE = 1 << 21
_COVERAGE = (
    "These look like peaks or read coverage, where the number of cDNAs that stop at each "
    "nucleotide is needed. The BAM file itself will do."
)
_STRAND_WORD = re.compile(
    r"(?<![a-z])(?:(plus|pos|positive|fwd?|forward)|minus|neg|negative|rev|rv|reverse)"
    r"(?:strand)?(?![a-z])|(?<=[._(])(?:(\+)|-)(?=[._)])",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Library:
    """The counts of one library."""

    counts: Counts
    axis: Axis
    """The axis that was given, and after its chromosomes any others of the library."""
    source: str
    name: str
    """The first file's, without its extensions or a word for its strand."""
    minus_files: list[str]
    """The bedGraph and bigWig files that were taken for the minus strand."""
    reads: list[ReadAccount]
    """One for each file of reads."""
    counted: bool = True
    """False where the values were no multiples of one cDNA's, and so were rounded."""

    @classmethod
    def pooled(cls, libraries: Sequence[Self]) -> Self:
        """The sum of libraries, of which the last has the whole axis."""
        return cls(
            Counts.added([each.counts for each in libraries]),
            libraries[-1].axis,
            ", ".join(each.source for each in libraries),
            " + ".join(each.name for each in libraries),
            [*each.minus_files for each in libraries],
            [*each.reads for each in libraries],
            all(each.counted for each in libraries),
        )


@dataclass(eq=False)
class _File:
    """One file's packed crosslinks, by chromosome and by whether they are on the minus strand."""

    source: Source
    room: int
    parts: dict[tuple[str, bool], list[Ints]] = field(default_factory=lambda: defaultdict(list))
    has_strands: bool = True
    is_minus: bool = False
    counted: bool = True
    reads: list[ReadAccount] = field(default_factory=list)
    size: int = 0
    fingerprint: int = 0
    divisor: int = 0
    """The greatest that all its counts have."""

    @property
    def signs(self) -> set[bool]:
        return {minus for _, minus in self.parts}

    def add(self, chrom: str, minus: bool, positions: Ints, cdnas: Ints) -> None:
        self.parts[chrom, minus].append(packed := positions << _COUNT_BITS | cdnas)
        self.fingerprint += int((packed % _MOST_CDNAS).sum())
        if self.divisor != 1:
            self.divisor = math.gcd(self.divisor, int(np.gcd.reduce(cdnas)))
        self.size += len(packed)
        if self.size > self.room:
            limit = f"{MAX_CROSSLINKS:,} crosslink positions"
            raise InputError(f"{self.source}: over the limit of {limit}.")


def read_crosslinks(
    paths: Sequence[PathLike],
    axis: Axis | None = None,
    options: ReadOptions | None = None,
    *,
    need_counts: bool = True,
) -> Library:
    """Add up files as one library, in 12 bytes of memory a position.

    They are BAM, CRAM or SAM; stranded BED; or bedGraph or bigWig. In those two, negative values
    are on the minus strand. Where a file has none, its name must tell the strand, unless its
    partner is negative. Without `need_counts`, values that give no counts will do too.
    """
    return _library(*_read_files(paths, axis, options, need_counts))


def read_replicates(
    paths: Sequence[PathLike],
    axis: Axis | None = None,
    options: ReadOptions | None = None,
    *,
    need_counts: bool = True,
) -> list[Library]:
    """The same, with a library for each file. Files that share no strand are parts of one."""
    files, axis = _read_files(paths, axis, options, need_counts)
    unstranded = [(file.source.path.parent, _plain_name(file.source)) for file in files]
    groups: list[tuple[list[_File], set[tuple[int, bool]]]] = []
    # A file's partner has its name but for the strand, or else the same turn among its kind.
    for file, _ in sorted(
        zip(files, unstranded, strict=True), key=lambda x: unstranded.index(x[1])
    ):
        strands = {(axis.number(chrom), minus or file.is_minus) for chrom, minus in file.parts}
        free = (group for group in groups if not group[1] & strands and not file.reads)
        if (group := next(free, None)) is None:
            groups.append(group := ([], set()))
        group[0].append(file)
        group[1].update(strands)
    return [_library(members, axis) for members, _ in groups]


def _read_files(
    paths: Sequence[PathLike], axis: Axis | None, options: ReadOptions | None, need_counts: bool
) -> tuple[list[_File], Axis]:
    files: list[_File] = []
    with task("Reading the crosslinks"):
        for source in map(Source.of, paths):
            room = MAX_CROSSLINKS - sum(file.size for file in files)
            if holds_reads(source):
                files.append(file := _File(source, room))
                for part in count_reads(source, options or ReadOptions(), file.reads):
                    file.add(*part)
            else:
                files.append(_read_table(source, room, need_counts))
    names = ", ".join(str(file.source) for file in files)
    for file in _minus_files([file for file in files if not file.has_strands], names):
        log.info("%s: read as the minus strand.", file.source)
        file.is_minus = True
    return files, (axis or Axis()).including(chrom for file in files for chrom, _ in file.parts)


def _library(files: list[_File], axis: Axis) -> Library:
    source = ", ".join(str(file.source) for file in files)
    strands: dict[tuple[int, bool], list[Ints]] = defaultdict(list)
    for file in files:
        while file.parts:
            (chrom, minus), parts = file.parts.popitem()
            strands[axis.number(chrom), minus or file.is_minus] += parts
    one_strand = len({minus for _, minus in strands}) == 1
    counts, reads = _join(strands, sum(f.size for f in files)), [*file.reads for file in files]
    if not reads:
        if one_strand and counts.places[-1] - counts.places[0] > _LONGEST_GENE:
            strand = "minus" if on_minus(counts.places[0]) else "plus"
            cause = f"all the counts are on the {strand} strand. Give the counts of both strands."
            raise InputError(f"{source}: {cause}")
        if _is_coverage(counts[:_AT_ONCE]):
            raise InputError(f"{source}: neighbouring nucleotides have like values. {_COVERAGE}")
    minus_files = [str(file.source) for file in files if file.is_minus]
    counted = all(file.counted for file in files)
    return Library(counts, axis, source, _plain_name(files[0].source), minus_files, reads, counted)


def _is_coverage(counts: Counts) -> bool:
    """Whole reads cover long runs, within which the count changes far less than by sampling."""
    joined, steps = np.diff(counts.places) == 1, np.diff(counts.cdnas).astype(float)
    if len(counts) < max(_SHORTEST_READ * ((~joined).sum() + 1), ENOUGH_TO_JUDGE):
        return False
    sampling = counts.cdnas[1:] + counts.cdnas[:-1]
    return bool((steps**2 / sampling)[joined].mean() < 0.25)


def _read_table(source: Source, room: int, need_counts: bool) -> _File:
    """Values per million are multiples of one cDNA's value, and are divided by that."""
    file = _read_rows(source, room, None)
    if file and (file.divisor == 1 or file.size < ENOUGH_TO_JUDGE):
        return file
    distinct = (rows["value"].abs().unique().to_numpy() for rows in count_rows(source))
    values = np.setdiff1d(np.concatenate(list(distinct)), [0])
    if file and len(values) == 1:
        cause = f"every row has the value {values[0]:g}, so these are not cDNA counts."
        raise InputError(f"{source}: {cause} BED holds the counts in column 5.")
    unit = values[0]
    for most in 2.0 ** np.arange(1, 24):  # Each range tells the unit well enough for the next.
        near = values[values < (most + 0.5) * unit]
        unit = near.sum() / np.rint(near / unit).sum()
    multiples = values[values < 50 * unit] / unit
    if counted := bool(np.abs(multiples - np.rint(multiples)).max(initial=0) <= 0.2):
        log.info("%s: its values are multiples of %.4g, which is read as one cDNA.", source, unit)
    elif need_counts:
        raise InputError(
            f"{source}: its values, such as {values[0]:g} and {values[1]:g}, are no multiples of "
            "one cDNA's. Give the raw counts, not scores or averages of replicates."
        )
    else:
        unit = np.quantile(values, 0.01)
        log.warning("%s: its values are no counts, so %.4g is taken for one cDNA.", source, unit)
    file = _read_rows(source, room, unit)
    assert file
    file.counted = counted
    return file


def _read_rows(source: Source, room: int, unit: float | None) -> _File | None:
    """None where there is no `unit`, and some value is not whole."""
    file = _File(source, room)
    for rows in count_rows(source):
        checkpoint()
        file.has_strands = "strand" in rows.columns
        rows = _checked(source, rows.filter(pl.col("value") != 0))
        if unit is None and (rows["value"] % 1 != 0).any():
            return None
        minus = pl.col("strand") == "-" if file.has_strands else pl.col("value") < 0
        for (chrom, sign), part in rows.group_by("chrom", minus.alias("-"), maintain_order=True):
            starts, ends, values = (part[name].to_numpy() for name in ("start", "end", "value"))
            cdnas = np.rint(np.abs(values) / (unit or 1)).clip(1, _MOST_CDNAS).astype(np.int64)
            lengths = np.maximum(ends - starts, 1)
            file.add(str(chrom), bool(sign), spans(starts, lengths), np.repeat(cdnas, lengths))
    if not file.size:
        raise InputError(f"{source}: the file has no count above 0. BED holds them in column 5.")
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
        "the rows span many nucleotides, as from {start} to {end}. " + _COVERAGE: (
            (end - start > _LONGEST_RUN) & (in_long_runs > max(lengths.sum() / 2, ENOUGH_TO_JUDGE))
        ),
        "{value} is not a count of cDNAs.": value.is_nan() | (value.abs() > _MOST_CDNAS),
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
        if first.fingerprint == second.fingerprint and first.size >= ENOUGH_TO_JUDGE:
            cause = f"it has the same counts as {second.source}. Count each strand on its own."
            raise InputError(f"{first.source}: {cause}")


def _named_strand(source: Source) -> str:
    """The strand that the last such word of the file's name tells: +, - or nothing."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", source.path.name).lower()
    signs = ["+" if any(match.groups()) else "-" for match in _STRAND_WORD.finditer(name)]
    return signs[-1] if signs else ""


def _plain_name(source: Source) -> str:
    if not (words := list(_STRAND_WORD.finditer(stem := source.stem))) or holds_reads(source):
        return stem
    return (stem[: words[-1].start()].rstrip("._-") + stem[words[-1].end() :]).strip("._-") or stem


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
