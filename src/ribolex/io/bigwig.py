"""Reading bigWig and bigBed with oxbow; and writing bigWig, which oxbow cannot."""

import os
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from threading import Lock
from typing import IO, NamedTuple

import numpy as np
import polars as pl
from isal import isal_zlib
lazy from oxbow.oxbow import PyBigBedScanner, PyBigWigScanner

from ribolex.core.arrays import Array, Floats, Ints
from ribolex.core.errors import InputError
from ribolex.io.source import BIGBED, Source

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
