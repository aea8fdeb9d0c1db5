"""UCSC's 2bit genomes. py2bit would do, but a cut-off file makes it crash the whole process."""

from dataclasses import dataclass

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Ints
from ribolex.core.errors import InputError
from ribolex.core.intervals import Intervals
from ribolex.io.genome import Piece, split_pieces
from ribolex.io.seekable import Seekable
from ribolex.io.source import Source, decode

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
