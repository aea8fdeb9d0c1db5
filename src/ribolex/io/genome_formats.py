"""The formats of a genome, each read in pieces so that no chromosome need be held whole.

pysam does not serve here. It trusts a stale index, and then gives other letters than the genome's.
It also takes four times as long to index a file, and longer to read a chromosome. py2bit crashes
the whole process at a cut-off file.
"""

import gzip
import weakref
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import IO, Any, NamedTuple

import numpy as np

from ribolex.core.alphabet import INVALID, RNA
from ribolex.core.arrays import Codes, Ints, gather
from ribolex.core.errors import InputError
from ribolex.core.intervals import Intervals
from ribolex.core.sequences import describe_invalid
from ribolex.core.threads import chunks
from ribolex.io.fasta import BLANKS
from ribolex.io.source import Source, decode

PIECE_BYTES = 1 << 20
BYTE_ORDERS = {b"\x43\x27\x41\x1a": "<", b"\x1a\x41\x27\x43": ">"}
"""Of 2bit, by the file's first four bytes."""

_NEAR_BYTES = 1 << 11
"""Stretches this close together are read at once."""
_FOURS = RNA.encode("TCAG")[np.array(list(np.ndindex(4, 4, 4, 4)))].view(np.uint32).ravel()


class Seekable:
    """Reads ask for what they need. A memory map would hold on to megabytes around each place."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._lock = stream, Lock()
        self.size = stream.seek(0, 2)
        weakref.finalize(self, stream.close)

    def read(self, start: int, end: int) -> bytes:
        """Fewer bytes where the file ends."""
        with self._lock:
            self._stream.seek(start)
            return self._stream.read(end - start)

    def gather(self, stretches: Intervals) -> Codes:
        """The bytes of the stretches, end to end."""
        runs = stretches.widen(0, _NEAR_BYTES).union().widen(0, -_NEAR_BYTES)
        data = b"".join(map(self.read, runs.starts.tolist(), runs.ends.tolist()))
        return gather(np.frombuffer(data, np.uint8), runs.rank(stretches.starts), stretches.lengths)


class Bgzip(Seekable):
    """Offsets are those of the unpacked text, by way of the `.gzi` index."""

    def __init__(self, path: Path, index: Path) -> None:
        super().__init__(path.open("rb"))
        cause = "it is damaged, or its .gzi index is not its own. Make the index again."
        self._fault, self._block = InputError(f"{path}: {cause}"), lru_cache(1)(self._unpack)
        pairs = np.frombuffer(index.read_bytes(), "<i8")[1:].reshape(-1, 2)
        packed, self._starts = np.vstack([[0, 0], pairs]).T.copy()
        self._packed = np.append(packed, self.size)
        if (np.diff(self._packed) <= 0).any() or (np.diff(self._starts) < 0).any():
            raise self._fault
        self.size = int(self._starts[-1]) + len(self._block(len(self._starts) - 1))

    def read(self, start: int, end: int) -> bytes:
        first, last = self._starts.searchsorted((start, end - 1), side="right").tolist()
        skip = start - int(self._starts[first - 1])
        return b"".join(map(self._block, range(first - 1, last)))[skip : skip + end - start]

    def _unpack(self, number: int) -> bytes:
        start, end = self._packed[number : number + 2].tolist()
        try:
            text = gzip.decompress(super().read(start, min(end, start + (1 << 17))))
        except OSError, EOFError, zlib.error:
            raise self._fault from None
        if np.diff(self._starts[number : number + 2]).tolist() not in ([], [len(text)]):
            raise self._fault
        return text


@dataclass(frozen=True, eq=False)
class Piece(ABC):
    """Letters `start:end` of a chromosome. They are read or encoded only when asked for."""

    name: str
    start: int
    end: int

    @abstractmethod
    def codes(self, stretches: Intervals) -> Codes:
        """The letters of stretches of the chromosome, which lie in this piece and are not empty."""


@dataclass(frozen=True, eq=False)
class TextPiece(Piece):
    """A piece left in its lines of equal width. Joining them costs a third as much as gunzip."""

    text: Codes
    width: int
    column: int
    """Where in its line the first letter stands."""

    def codes(self, stretches: Intervals) -> Codes:
        sides = stretches.widen(0, -1).shift(-self.start).sides
        first, last = (side + (side + self.column) // self.width for side in sides)
        return RNA.encode(gather(self.text, first, last + 1 - first).data, drop=b"\n")

    def letters(self) -> tuple[Codes, Codes, Codes]:
        """The end of the first line, the whole lines as rows, and the start of the last."""
        first, step = self.width - self.column, self.width + 1
        rest = self.text[first + 1 :]
        whole = len(rest) // step * step
        return self.text[:first], rest[:whole].reshape(-1, step)[:, :-1], rest[whole:]


class Record(NamedTuple):
    """A row of a `.fai`."""

    name: str
    length: int
    offset: int
    line_letters: int
    line_bytes: int

    def offsets(self, positions: Any) -> Any:
        """Where in the file the letters at these positions stand."""
        breaks = positions // self.line_letters * (self.line_bytes - self.line_letters)
        return self.offset + positions + breaks


@dataclass(frozen=True, eq=False)
class IndexedPiece(Piece):
    """A piece of FASTA that is left in its file."""

    file: Seekable
    record: Record

    def codes(self, stretches: Intervals) -> Codes:
        first, last = map(self.record.offsets, (stretches.starts, stretches.ends - 1))
        return RNA.encode(self.file.gather(Intervals(first, last + 1)).data, drop=b"\r\n")


@dataclass(frozen=True, eq=False)
class PackedPiece(Piece):
    """Several letters a byte: four in 2bit, and two in the cache's copy of a gzipped genome."""

    file: Seekable
    first: int
    """How many letters the file could hold before the chromosome."""
    unpacking: Ints
    """For each byte, its codes as the bytes of one number."""
    gaps: Intervals | None = None
    """The set of the chromosome's unknown positions, where no code stands for them."""

    def codes(self, stretches: Intervals) -> Codes:
        (starts, ends), each = stretches.shift(self.first).sides, self.unpacking.itemsize
        packed = Intervals(starts // each, -(-ends // each))
        # Unlike `take`, indexing makes no copy of the indices at eight bytes each.
        unpacked = self.unpacking[self.file.gather(packed)].view(np.uint8)
        codes = gather(unpacked, each * packed.passed[:-1] + starts % each, stretches.lengths)
        if self.gaps is not None:
            unknown = self.gaps.clip(stretches)
            shifts = (stretches.passed[:-1] - stretches.starts)[unknown.owners]
            for low, high in zip(*unknown.blocks.shift(shifts).sides, strict=True):
                codes[low:high] = RNA.size
        return codes


def split_pieces(length: int) -> list[tuple[int, int]]:
    """The bounds of the pieces of a chromosome whose letters are read on demand."""
    return [(chunk.start, chunk.stop) for chunk in chunks(length, 16 * PIECE_BYTES)]


def read_fasta_pieces(source: Source) -> Iterator[TextPiece]:
    """The pieces of every chromosome, in the file's order."""
    name, position, line, at_line_start = None, 0, 1, True
    for text in fasta_stretches(source):
        if text.startswith(b">"):
            if not at_line_start:
                raise InputError.at(source, line, describe_invalid(">", RNA))
            if not (words := text[1:].split(maxsplit=1)):
                raise InputError.at(source, line, "this chromosome has no name.")
            name, position, line = decode(words[0]), 0, line + 1
        elif name is None:
            if any(row.strip()[:1] not in b"#;" for row in text.splitlines()):
                cause = "expected a FASTA header, which starts with '>'. A genome is FASTA or 2bit."
                raise InputError.at(source, line, cause)
            line += text.count(b"\n")
        else:
            wrapped = _wrapped(name, position, text)
            piece = wrapped or _joined(name, position, text, source, line)
            if piece.end > position:
                yield piece
            line += len(text) - (piece.end - position) if wrapped else text.count(b"\n")
            position = piece.end
        at_line_start = text.endswith(b"\n")


def fasta_stretches(source: Source) -> Iterator[bytes]:
    """The text, cut so that each header line comes whole and by itself."""
    header = b""
    for more in source.blocks(PIECE_BYTES):
        block, done, header = header + more, 0, b""
        while (mark := block.find(b">", done)) >= 0:
            if mark > done:
                yield block[done:mark]
            if done := block.find(b"\n", mark) + 1:
                yield block[mark:done]
            else:
                header, done = block[mark:], len(block)
                source.check_line(header)
        if done < len(block):
            yield block[done:]
    if header:
        yield header


def _wrapped(name: str, start: int, text: bytes) -> TextPiece | None:
    """The piece, if its lines are of one width and hold only letters."""
    first = text.find(b"\n")
    width = text.find(b"\n", first + 1) - first - 1
    # A sample is enough to tell nucleotides from proteins.
    if width < max(first, 1) or INVALID in RNA.encode(text[:100], drop=b"\n"):
        return None
    stored = np.frombuffer(text, np.uint8)
    breaks = stored[first :: width + 1]
    # Anything but a letter could shift every position after it, so none may slip by.
    if (breaks != ord("\n")).any() or np.count_nonzero(stored < ord("A")) != len(breaks):
        return None
    return TextPiece(name, start, start + len(text) - len(breaks), stored, width, width - first)


def _joined(name: str, start: int, text: bytes, source: Source, line: int) -> TextPiece:
    """The piece of any other lines, with their blanks taken out."""
    letters = text.translate(None, BLANKS)
    if INVALID in RNA.encode(letters):
        codes = RNA.encode(text.translate(bytes.maketrans(BLANKS, b"N" * len(BLANKS))))
        fault = int(codes.argmax())
        cause = f"{decode(text[fault : fault + 1])!r} is not a nucleotide. Is this a genome?"
        raise InputError.at(source, line + text.count(b"\n", 0, fault), cause)
    stored = np.frombuffer(letters, np.uint8)
    return TextPiece(name, start, start + len(letters), stored, max(len(letters), 1), 0)


class _TwoBitReader:
    """Reads only what the file can hold, whatever its counts claim."""

    def __init__(self, source: Source) -> None:
        self.file, self.at = Seekable(source.reopen()), 4
        cause = "this 2bit file is compressed, cut off or damaged. Unpack or download it again."
        self._fault = InputError(f"{source}: {cause}")
        self._order = BYTE_ORDERS.get(self.file.read(0, 4))

    def skip(self, count: int) -> int:
        """Pass over bytes, and tell where they began."""
        if self._order is None or not 0 <= self.at <= self.file.size - count:
            raise self._fault
        self.at += count
        return self.at - count

    def read(self, count: int) -> bytes:
        return self.file.read(self.skip(count), self.at)

    def numbers(self, count: int, width: int = 4) -> Ints:
        return np.frombuffer(self.read(count * width), f"{self._order}u{width}").astype(np.int64)

    def number(self, width: int = 4) -> int:
        return int(self.numbers(1, width)[0])


def two_bit_pieces(source: Source) -> list[Piece]:
    """The pieces of every chromosome. Only the file's index is read here."""
    reader, pieces = _TwoBitReader(source), list[Piece]()
    version, count, _ = reader.numbers(3).tolist()
    index = [
        (decode(reader.read(reader.number(1))), reader.number(8 if version else 4))
        for _ in range(count)
    ]
    for name, offset in index:
        reader.at = offset
        length = reader.number()
        starts, lengths = reader.numbers(2 * reader.number()).reshape(2, -1)
        gaps = Intervals(starts, starts + lengths).union()
        reader.skip(8 * reader.number() + 4)  # Lower-case blocks, and a reserved word.
        first = reader.skip((length + 3) // 4)
        layout = (reader.file, 4 * first, _FOURS, gaps)
        pieces += [PackedPiece(name, start, end, *layout) for start, end in split_pieces(length)]
    return pieces
