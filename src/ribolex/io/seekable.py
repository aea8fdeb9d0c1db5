"""Reading scattered bytes of a large file: a plain one, or bgzip with its `.gzi` index."""

import struct
import threading
import weakref
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from ribolex.core.arrays import Codes, Ints
from ribolex.core.errors import InputError
from ribolex.core.intervals import Intervals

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
