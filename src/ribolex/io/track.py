"""Writing per-nucleotide tracks: a bedGraph, or a bigWig (which oxbow only reads), a strand."""

import re
import struct
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl
from isal import isal_zlib

from ribolex.core.arrays import Array, Floats, Ints, offsets_of, owners, spans
from ribolex.core.errors import InputError, UsageError
from ribolex.core.loci import Loci
from ribolex.core.progress import track
from ribolex.io.output import blaming, output_file

DECIMALS = 2

_NAME = re.compile(r"(.+)(\.bw|\.bigwig|\.(?:bg|bedgraph)(?:\.gz)?)", re.IGNORECASE)
_WINDOW = 1 << 20
_BLOCK = {
    "chrom": pl.String, "minus": pl.Boolean, "start": pl.Int64, "end": pl.Int64, "at": pl.Int64
}  # fmt: skip


class Track:
    """Values along loci, given in any order. Where loci overlap, the highest value stands.

    Values wait in a scratch file, so memory does not grow with them.
    """

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._blocks = [pl.DataFrame(schema=_BLOCK)]
        self.known_sizes: Mapping[str, int] = {}
        """Lengths of chromosomes. Any other is taken to end with its last locus."""

    def add(self, loci: Loci, values: Floats) -> None:
        """`values` has a number or NaN for each letter of each locus, 5′ to 3′."""
        if loci.ends.max(initial=0) > MAX_CHROMOSOME:
            raise InputError(f"A track cannot reach past position {MAX_CHROMOSOME:,}.")
        owner, passed = owners(loci.offsets), offsets_of(loci.ends - loci.starts)
        minus, bounds = loci.strands[owner] < 0, passed[loci.offsets]
        firsts = np.where(minus, bounds[owner] + bounds[owner + 1] - passed[1:], passed[:-1])
        places = self._scratch.tell() + 4 * firsts
        columns = (loci.chroms[owner].tolist(), minus, loci.starts, loci.ends, places)
        blocks = pl.DataFrame(dict(zip(_BLOCK, columns, strict=True)), schema=_BLOCK)
        self._blocks.append(blocks.with_columns(pl.col("chrom").str.replace_all(r"\s", "_")))
        self._scratch.write(values.astype(np.float32).round(DECIMALS).tobytes())

    def sizes(self) -> dict[str, int]:
        """The length of each chromosome, in order of name."""
        ends = pl.concat(self._blocks).group_by("chrom").agg(pl.col("end").max()).sort("chrom")
        return {name: max(end, self.known_sizes.get(name, 0)) for name, end in ends.iter_rows()}

    def points(self, *, minus: bool) -> Iterator[Points]:
        """One strand's values, in order, a window at a time."""
        sizes = self.sizes()
        # Chromosomes lie end to end, so that many short ones share a window.
        bases = offsets_of(list(sizes.values()))
        blocks = pl.concat(self._blocks).filter(minus=minus).sort("chrom", "start")
        names = pl.Series(list(sizes), dtype=pl.String)
        shifts = bases[names.search_sorted(blocks["chrom"]).to_numpy()]
        starts, ends = blocks["start"].to_numpy() + shifts, blocks["end"].to_numpy() + shifts
        places, reached = blocks["at"].to_numpy(), np.maximum.accumulate(ends)
        windows = np.unique(spans(starts // _WINDOW, (ends - 1) // _WINDOW - starts // _WINDOW + 1))
        for low in track((windows * _WINDOW).tolist(), "Writing the track"):
            near = slice(np.searchsorted(reached, low), np.searchsorted(starts, low + _WINDOW))
            values = self._window(low, starts[near], ends[near], places[near], minus)
            if len(filled := np.flatnonzero(~np.isnan(values))):
                chroms = np.searchsorted(bases, low + filled, side="right") - 1
                yield Points(chroms, low + filled - bases[chroms], values[filled])

    def _window(self, low: int, starts: Ints, ends: Ints, places: Ints, minus: bool) -> Floats:
        values = np.full(_WINDOW, np.nan, np.float32)
        for start, end, at in zip(starts.tolist(), ends.tolist(), places.tolist(), strict=True):
            first, last = max(start, low), min(end, low + _WINDOW)
            if first < last:
                self._scratch.seek(at + 4 * (end - last if minus else first - start))
                read = np.frombuffer(self._scratch.read(4 * (last - first)), np.float32)
                covered = values[first - low : last - low]
                np.fmax(covered, read[::-1] if minus else read, out=covered)
        return values


def track_paths(path: Path) -> list[Path]:
    """The files of the plus strand and of the minus strand."""
    if not (name := _NAME.fullmatch(path.name)):
        raise UsageError(f"--track {path}: the name must end in .bw, .bigWig, .bg or .bedGraph.")
    return [path.with_name(f"{name[1]}.{strand}{name[2]}") for strand in ("plus", "minus")]


@contextmanager
def track_files(path: Path, inputs: Collection[object] = ()) -> Iterator[Track]:
    """A track to add to. Both strands' files appear, whole, when the `with` ends well."""
    paths = track_paths(path)
    with ExitStack() as stack:
        streams = [stack.enter_context(output_file(each, inputs)) for each in paths]
        # Beside the output, since the system's own scratch folder is often small or in memory.
        values = Track(stack.enter_context(tempfile.TemporaryFile(dir=path.parent)))
        yield values
        for stream, written, minus in zip(streams, paths, (False, True), strict=True):
            with blaming(written):
                if path.suffix.lower() in (".bw", ".bigwig"):
                    write_bigwig(stream, values.sizes(), values.points(minus=minus))
                else:
                    _write_bedgraph(stream, list(values.sizes()), values.points(minus=minus))
                stream.flush()


def _write_bedgraph(stream: IO[bytes], names: list[str], batches: Iterable[Points]) -> None:
    chroms = pl.Series(names, dtype=pl.String)
    for points in batches:
        breaks = points.gaps | (np.diff(points.values) != 0)
        first, last = np.append(True, breaks), np.append(breaks, True)
        columns = {
            "chrom": chroms.gather(points.chroms[first]),
            "start": points.positions[first],
            "end": points.positions[last] + 1,
            "value": points.values[first],
        }
        text = pl.DataFrame(columns).write_csv(
            separator="\t", include_header=False, quote_style="never", float_precision=DECIMALS
        )
        stream.write(text.encode())


MAX_CHROMOSOME = (1 << 32) - 1

_ZOOMS = (256, 2048, 16_384, 131_072, 1_048_576)
_SECTION_VALUES = 4096
_ZOOM_RECORDS = 512
_BRANCHES = 256
_FIXED_STEP = 3
_HEADER, _ZOOM_HEADER = struct.Struct("<IHHQQQHHQQIQ"), struct.Struct("<IIQQ")
_SUMMARY, _SECTION = struct.Struct("<Qdddd"), struct.Struct("<IIIIIBBH")
_BOUNDS = [(name, "<u4") for name in ("chrom", "start", "end_chrom", "end")]
_INDEXED = np.dtype([*_BOUNDS, ("at", "<u8"), ("size", "<u8")])
_ZOOM = np.dtype(
    [(name, "<u4") for name in ("chrom", "start", "end", "count")]
    + [(name, "<f4") for name in ("least", "most", "sum", "squares")]
)


class Points(NamedTuple):
    """Values at single positions, in order. `chroms` numbers the chromosomes by name."""

    chroms: Ints
    positions: Ints
    values: Floats

    @property
    def gaps(self) -> Array:
        """For each point but the first, whether it fails to follow on from the one before."""
        gaps: Array = (np.diff(self.positions) != 1) | (np.diff(self.chroms) != 0)
        return gaps


def write_bigwig(stream: IO[bytes], sizes: Mapping[str, int], batches: Iterable[Points]) -> None:
    """`sizes` must be in order of name, and no batch may be empty. `stream` must allow seeking."""
    summary_at = _HEADER.size + _ZOOM_HEADER.size * len(_ZOOMS)
    stream.write(bytes(summary_at + _SUMMARY.size))
    names_at = _write_names(stream, sizes)
    data_at = stream.tell()
    stream.write(bytes(8))
    sections, summaries = [np.zeros(0, _INDEXED)], [np.zeros(0, _ZOOM)]
    for points in batches:
        sections.append(_write_sections(stream, points))
        summaries.append(_summarize(points))
    index_at = _write_index(stream, np.concatenate(sections))

    records, zooms = np.concatenate(summaries), []
    totals = [records[name].sum(dtype=float) for name in ("count", "sum", "squares")]
    extremes = (records["least"].min(), records["most"].max()) if len(records) else (0, 0)
    for span in _ZOOMS if len(records) else ():
        records = _coarsen(records, span)
        zooms.append(_ZOOM_HEADER.pack(span, 0, *_write_zoom(stream, records)))
    stream.write(struct.pack("<I", magic := 0x888FFC26))

    largest = max(_SECTION.size + 4 * _SECTION_VALUES, _ZOOM.itemsize * _ZOOM_RECORDS)
    places = (names_at, data_at, index_at, 0, 0, 0, summary_at)
    for at, content in (
        (0, _HEADER.pack(magic, 4, len(zooms), *places, largest, 0) + b"".join(zooms)),
        (summary_at, _SUMMARY.pack(int(totals[0]), *extremes, *totals[1:])),
        (data_at, struct.pack("<Q", sum(map(len, sections)))),
    ):
        stream.seek(at)
        stream.write(content)


def _write_sections(stream: IO[bytes], points: Points) -> Array:
    gaps = points.gaps | (points.positions[1:] % _SECTION_VALUES == 0)
    written = []
    for first, last in pairwise([0, *(np.flatnonzero(gaps) + 1).tolist(), len(gaps) + 1]):
        chrom, start, count = points.chroms[first], points.positions[first], last - first
        header = _SECTION.pack(chrom, start, start + count, 1, 1, _FIXED_STEP, 0, count)
        content = header + points.values[first:last].astype("<f4").tobytes()
        written.append((chrom, start, chrom, start + count, *_write_block(stream, content)))
    return np.array(written, _INDEXED)


def _write_block(stream: IO[bytes], content: bytes) -> tuple[int, int]:
    """Where the block is, and its size."""
    return stream.tell(), stream.write(isal_zlib.compress(content, 2))


def _summarize(points: Points) -> Array:
    values, starts = points.values, points.positions
    columns = (points.chroms, starts, starts + 1, np.ones(len(starts)), *[values] * 3, values**2)
    return _coarsen(dict(zip(_ZOOM.names or (), columns, strict=True)), _ZOOMS[0])


def _coarsen(records: Array | Mapping[str, Array], span: int) -> Array:
    """Join the zoom records that start in the same `span` positions."""
    same = (np.diff(records["chrom"]) == 0) & (np.diff(records["start"] // span) == 0)
    firsts = np.flatnonzero(np.append(True, ~same))
    joined = np.zeros(len(firsts), _ZOOM)
    joiners = (np.minimum, np.minimum, np.maximum, np.add, np.minimum, np.maximum, np.add, np.add)
    for name, joiner in zip(_ZOOM.names or (), joiners, strict=True):
        joined[name] = joiner.reduceat(records[name], firsts)
    return joined


def _write_zoom(stream: IO[bytes], records: Array) -> tuple[int, int]:
    """Where the records are, and where their index is."""
    at = stream.tell()
    stream.write(struct.pack("<I", len(records)))
    cuts = np.flatnonzero(np.diff(records["chrom"])) + 1
    cuts = np.union1d(cuts, np.arange(_ZOOM_RECORDS, len(records), _ZOOM_RECORDS))
    written = []
    for block in np.split(records, cuts):
        bounds = (block["chrom"][0], block["start"][0], block["chrom"][0], block["end"][-1])
        written.append((*bounds, *_write_block(stream, block.tobytes())))
    return at, _write_index(stream, np.array(written, _INDEXED))


def _write_names(stream: IO[bytes], sizes: Mapping[str, int]) -> int:
    names, at = [name.encode() for name in sizes], stream.tell()
    key = [("name", f"S{max(map(len, names), default=1)}")]
    leaves = np.array(
        list(zip(names, range(len(names)), sizes.values(), strict=True)),
        [*key, ("number", "<u4"), ("size", "<u4")],
    )
    width = leaves.dtype["name"].itemsize
    stream.write(struct.pack("<IIIIQQ", 0x78CA8C91, _BRANCHES, width, 8, len(names), 0))
    _write_tree(stream, leaves, key)
    return at


def _write_index(stream: IO[bytes], blocks: Array) -> int:
    at = stream.tell()
    bounds = (*blocks[0].item()[:2], *blocks[-1].item()[2:4]) if len(blocks) else (0, 0, 0, 0)
    stream.write(struct.pack("<IIQIIIIQII", 0x2468ACE0, _BRANCHES, len(blocks), *bounds, at, 1, 0))
    _write_tree(stream, blocks, _BOUNDS)
    return at


def _write_tree(stream: IO[bytes], leaves: Array, keys: list[tuple[str, str]]) -> None:
    """Root first. A branch has its first child's keys, but for the ends, which are its last's."""
    levels = [leaves]
    while len(children := levels[0]) > _BRANCHES:
        firsts = np.arange(0, len(children), _BRANCHES)
        lasts = np.minimum(firsts + _BRANCHES, len(children)) - 1
        branches = np.zeros(len(firsts), [*keys, ("at", "<u8")])
        for name, _ in keys:
            branches[name] = children[name][lasts if name.startswith("end") else firsts]
        levels.insert(0, branches)
    for depth, level in enumerate(levels):
        nodes = range(0, max(len(level), 1), _BRANCHES)
        if level is not leaves:
            below = stream.tell() + len(nodes) * (4 + _BRANCHES * level.itemsize)
            level["at"] = below + np.arange(len(level)) * (
                4 + _BRANCHES * levels[depth + 1].itemsize
            )
        for first in nodes:
            node = level[first : first + _BRANCHES]
            stream.write(struct.pack("<BBH", level is leaves, 0, len(node)))
            stream.write(node.tobytes().ljust(_BRANCHES * level.itemsize, b"\0"))
