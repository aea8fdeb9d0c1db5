"""The formats of a genome, each read in pieces so that no chromosome need be held whole."""

import struct
import threading
import weakref
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from ribolex.core.alphabet import INVALID, RNA
from ribolex.core.arrays import Codes, Ints
from ribolex.core.errors import InputError
from ribolex.core.intervals import Intervals
from ribolex.core.sequences import describe_invalid
from ribolex.io.fasta import BLANKS
from ribolex.io.source import Source, decode

PIECE_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Piece(ABC):
    """Letters `start:end` of a chromosome. They are read or encoded only when asked for."""

    name: str
    start: int
    end: int

    @abstractmethod
    def codes(self, indices: Ints | None = None) -> Codes:
        """The whole piece, or the letters at `indices` within it."""


@dataclass(frozen=True, eq=False)
class TextPiece(Piece):
    """A piece left in its lines of equal width. Joining them costs a third as much as gunzip."""

    text: Codes
    width: int
    column: int
    """Where in its line the first letter stands."""

    def codes(self, indices: Ints | None = None) -> Codes:
        if indices is None:
            return RNA.encode(self.text.tobytes(), drop=b"\n")
        return RNA.encode(self.text[indices + (indices + self.column) // self.width].tobytes())

    def letters(self) -> tuple[Codes, Codes, Codes]:
        """The end of the first line, the whole lines as rows, and the start of the last."""
        first, step = self.width - self.column, self.width + 1
        rest = self.text[first + 1 :]
        whole = len(rest) // step * step
        return self.text[:first], rest[:whole].reshape(-1, step)[:, :-1], rest[whole:]


def split_pieces(length: int) -> list[tuple[int, int]]:
    """The bounds of the pieces of a chromosome whose letters are read on demand."""
    step = 16 * PIECE_BYTES
    return [(start, min(start + step, length)) for start in range(0, length, step)]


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


_PAGE_BITS = 10
_BGZF = b"\x1f\x8b\x08\x04"


class Seekable:
    """Reads ask for what they need. A memory map would hold on to megabytes around each place."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._lock = stream, threading.Lock()
        self.size = stream.seek(0, 2)
        weakref.finalize(self, stream.close)

    def read(self, start: int, end: int) -> bytes:
        """Fewer bytes where the file ends."""
        with self._lock:
            self._stream.seek(start)
            return self._stream.read(end - start)

    def take(self, offsets: Ints) -> Codes:
        """The byte at each offset. Each page that holds any is read once."""
        if not len(offsets):
            return np.zeros(0, np.uint8)
        pages = offsets >> _PAGE_BITS
        first = int(pages.min())
        pages -= first
        wanted = np.zeros(int(pages.max()) + 1, bool)
        wanted[pages] = True
        chosen = (np.flatnonzero(wanted) + first) << _PAGE_BITS
        runs = Intervals(chosen, chosen + (1 << _PAGE_BITS)).union()
        data = b"".join(map(self.read, runs.starts.tolist(), runs.ends.tolist()))
        skipped = (np.cumsum(~wanted) + first) << _PAGE_BITS
        found: Codes = np.frombuffer(data, np.uint8).take(offsets - skipped.take(pages))
        return found


class Bgzip(Seekable):
    """Offsets are those of the unpacked text. A `ValueError` says that the index does not fit."""

    def __init__(self, path: Path, index: Path) -> None:
        super().__init__(path.open("rb"))
        self._path, self._last = path, (-1, b"")
        pairs = np.frombuffer(index.read_bytes(), "<i8")[1:].reshape(-1, 2)
        self._packed, self._starts = np.vstack([[0, 0], pairs]).T.copy()
        if (np.diff(self._packed) <= 0).any() or (np.diff(self._starts) < 0).any():
            raise ValueError("The blocks are out of order.")
        self._packed = np.append(self._packed, self.size)
        self.size = int(self._starts[-1]) + len(self._unpack(len(self._starts) - 1))

    def read(self, start: int, end: int) -> bytes:
        first, last = self._starts.searchsorted((start, end - 1), side="right").tolist()
        skip = start - int(self._starts[first - 1])
        return b"".join(map(self._block, range(first - 1, last)))[skip : skip + end - start]

    def _block(self, number: int) -> bytes:
        held, text = self._last
        if held != number:
            try:
                text = self._unpack(number)
            except ValueError:
                cause = "it is damaged, or its .gzi index is not its own. Make the index again."
                raise InputError(f"{self._path}: {cause}") from None
            self._last = number, text
        return text

    def _unpack(self, number: int) -> bytes:
        start, end = self._packed[number : number + 2].tolist()
        data = super().read(start, min(end, start + (1 << 17)))
        if len(data) < 18 or not data.startswith(_BGZF):
            raise ValueError("No block starts here.")
        size = struct.unpack_from("<H", data, 16)[0] + 1
        try:
            text = zlib.decompress(data[:size], 16 + zlib.MAX_WBITS)
        except zlib.error:
            raise ValueError("The block is damaged.") from None
        # Only the empty block that ends the file may be missing from the index.
        expected = np.diff(self._starts[number : number + 2]).tolist()
        if expected not in ([], [len(text)]) or end - start - size > 28:
            raise ValueError("The block is of another size.")
        return text


BYTE_ORDERS = {b"\x43\x27\x41\x1a": "<", b"\x1a\x41\x27\x43": ">"}
"""By the file's first four bytes."""

_FOURS = RNA.encode("TCAG")[np.array(list(np.ndindex(4, 4, 4, 4)))]


@dataclass(frozen=True, eq=False)
class _TwoBitPiece(Piece):
    file: Seekable
    offset: int
    gaps: Intervals
    """The set of the chromosome's unknown positions."""

    def codes(self, indices: Ints | None = None) -> Codes:
        if indices is not None:
            places = indices + self.start
            codes = _FOURS[self.file.take(self.offset + (places >> 2)), places & 3]
            return np.where(self.gaps.find(places) < 0, codes, RNA.size).astype(np.uint8)
        packed = self.file.read(self.offset + self.start // 4, self.offset + (self.end + 3) // 4)
        codes = _FOURS.take(np.frombuffer(packed, np.uint8), axis=0).ravel()
        inside = self.gaps.clip(Intervals(np.array([self.start]), np.array([self.end]))).blocks
        for low, high in zip(*inside.shift(-self.start).sides, strict=True):
            codes[low:high] = RNA.size
        return np.asarray(codes[: self.end - self.start])


class _Reader:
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
    reader, pieces = _Reader(source), list[Piece]()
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
        pieces += [
            _TwoBitPiece(name, *ends, reader.file, first, gaps) for ends in split_pieces(length)
        ]
    return pieces
