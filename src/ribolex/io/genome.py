"""Opening a genome in the cheapest way: through an index, from a packed copy, or end to end."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from threading import Lock, Thread, current_thread
from typing import IO, Any
from weakref import WeakSet

import numpy as np

from ribolex.core.alphabet import INVALID, RNA
from ribolex.core.arrays import Codes, offsets_of
from ribolex.core.errors import InputError
from ribolex.core.progress import log
from ribolex.core.threads import checkpoint, thread_count
from ribolex.io import genome_formats as formats
from ribolex.io.cache import BLOCK, Entry, Notes, cached, is_intact
from ribolex.io.genome_formats import Piece, Record, Seekable, TextPiece
from ribolex.io.source import Source, decode

_MOST_THROUGH_BGZIP = 3_000
"""Each stretch costs a block of 64 kB. For more than this, a packed copy soon pays for itself."""
_NOT_A_LETTER = 15
_HALVES = np.array([(byte & 15, byte >> 4) for byte in range(256)], np.uint8)
_UNPACKING = np.where(RNA.size < _HALVES, INVALID, _HALVES).astype(np.uint8).view(np.uint16).ravel()


class Genome:
    """A genome's file, read in the cheapest way that is open. Every way gives the same letters."""

    def __init__(self, source: Source, *, keep: bool) -> None:
        """With `keep`, a genome that would be read through each time is packed in memory."""
        self.source, self._keep = source, keep
        self._indexed: list[Piece] | None = None
        self._is_open, self._is_bgzip = False, False
        self._lock, self._unwanted = Lock(), WeakSet[Thread]()

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Let a second thread, where allowed, index the genome while the caller does other work."""

        def open_quietly() -> None:
            with suppress(Exception):  # `pieces` meets the same fault, and raises it.
                self._open()

        if thread_count() == 1:
            yield
            return
        thread = Thread(target=open_quietly, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._unwanted.add(thread)
            thread.join()

    def pieces(self, stretches: int = 1) -> Iterable[Piece]:
        """Those of every chromosome in the file's order, for reading so many stretches."""
        self._open()
        if self._is_bgzip and stretches > _MOST_THROUGH_BGZIP:
            self._indexed, self._is_bgzip = self._packed(make=True) or self._indexed, False
        return formats.read_fasta_pieces(self.source) if self._indexed is None else self._indexed

    def _open(self) -> None:
        with self._lock:
            if not self._is_open:
                self._indexed, self._is_open = self._index(), True

    def _index(self) -> list[Piece] | None:
        if self.source.head(4) in formats.BYTE_ORDERS:
            return formats.two_bit_pieces(self.source)
        if packed := self._packed(make=False):
            return packed
        if (path := self.source.file) and (found := _index_beside(path, self.source.is_compressed)):
            self._is_bgzip = self.source.is_compressed
            return _fasta_pieces(*found)
        is_plain = not self.source.is_compressed
        if path and is_plain and (records := cached(Entry.of("index", [path]), self._own_index)):
            return _fasta_pieces(Seekable(path.open("rb", buffering=0)), records)
        if (packed := self._packed(make=True)) or not self._keep:
            return packed
        return _packed_pieces(*self._held())

    def _held(self) -> tuple[Seekable, Notes]:
        notes = self._pack_into((held := io.BytesIO()).write)
        return Seekable(held), notes

    def _pack_into(self, add: Callable[[Any], object]) -> Notes:
        return _pack(self._while_wanted(formats.read_fasta_pieces(self.source)), add)

    def _own_index(self) -> list[Record] | None:
        records = _measure(self._while_wanted(formats.fasta_stretches(self.source)))
        # A byte order mark, or Windows' line ends, shift the offsets.
        fits = records and _fits(records, Seekable(self.source.reopen()))
        return records if fits else None

    def _packed(self, *, make: bool) -> list[Piece] | None:
        if (entry := Entry.of("packed", [self.source.file])) is None:
            return None
        if make:
            entry.write(self._pack_into, wait=self._keep)
        found = entry.open()
        return found and _packed_pieces(_Checked(*found, partial(self._mended, entry)), found[1])

    def _mended(self, entry: Entry) -> Seekable:
        """A new copy in place of a damaged one; in memory, if the cache cannot give one."""
        entry.discard()
        entry.write(self._pack_into, wait=True)
        found = entry.open()
        return _Checked(*found, lambda: self._held()[0]) if found else self._held()[0]

    def _while_wanted[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            checkpoint()
            if current_thread() in self._unwanted:
                raise InputError(f"{self.source}: reading was stopped.")
            yield item


class _Checked(Seekable):
    """An entry of the cache, whose blocks are checked as they are read."""

    def __init__(self, stream: IO[bytes], notes: Notes, mend: Callable[[], Seekable]) -> None:
        super().__init__(stream)
        self._notes, self._mended, self._mending = notes, cache(mend), Lock()

    def read(self, start: int, end: int) -> bytes:
        first, last = start - start % BLOCK, min(end + -end % BLOCK, self._notes["size"])
        blocks = super().read(first, last)
        if len(blocks) == last - first and is_intact(blocks, first, self._notes):
            return blocks[start - first : end - first]
        with self._mending:
            return self._mended().read(start, end)


def _fasta_pieces(file: Seekable, records: list[Record]) -> list[Piece]:
    return [
        formats.IndexedPiece(record.name, start, end, file, record)
        for record in records
        for start, end in formats.split_pieces(record.length)
    ]


def _index_beside(path: Path, is_compressed: bool) -> tuple[Seekable, list[Record]] | None:
    """What `samtools faidx` left beside the file, if it is there and is this file's."""
    fai, gzi = (path.with_name(path.name + ending) for ending in (".fai", ".gzi"))
    if not fai.is_file() or (is_compressed and not gzi.is_file()):
        return None
    with suppress(OSError, ValueError, TypeError, InputError):
        file = formats.Bgzip(path, gzi) if is_compressed else Seekable(path.open("rb", buffering=0))
        rows = [line.split("\t") for line in decode(fai.read_bytes()).splitlines()]
        if _fits(records := [Record(name, *map(int, rest)) for name, *rest in rows], file):
            return file, records
    log.warning(f"{fai} does not fit {path}, and was ignored. `samtools faidx` makes a new one.")
    return None


def _fits(records: list[Record], file: Seekable) -> bool:
    """Whether headers and line ends are where the index says. Times change with every copy."""
    end = 0
    for record in records:
        if not 0 < record.offset - end < 1 << 24 or record.line_bytes < record.line_letters:
            return False
        before, mark, words = file.read(max(end - 1, 0), record.offset).partition(b">")
        named = decode(words).split()[:1] == [record.name] and b"\n" not in words[:-1]
        on_new_line = before.endswith(b"\n") or not before
        if before[1:].strip() or not (mark and named and on_new_line and words.endswith(b"\n")):
            return False
        end = record.offset
        if record.length:
            if record.line_letters < 1:
                return False
            end = record.offsets(record.length - 1) + 1
            last_line = record.offsets(
                record.length - 1 - (record.length - 1) % record.line_letters
            )
            starts = (record.offset, record.offset + record.line_bytes, last_line)
            edges = [file.read(start - 1, start + 1) for start in starts if start < end]
            if not all(edge[:1] == b"\n" and edge[1:].strip() for edge in edges):
                return False
    return (
        bool(records) and 0 <= file.size - end < 1 << 10 and not file.read(end, end + 1024).strip()
    )


def _measure(stretches: Iterable[bytes]) -> list[Record] | None:
    """The index of a FASTA file; None unless each record's lines are letters, and of one width."""
    records: list[Record] = []
    offset, ended = 0, False
    for text in stretches:
        offset += len(text)
        if text.startswith(b">"):
            name = decode(b"".join(text[1:].split()[:1]))
            records.append(Record(name, 0, offset, 0, 0))
            ended = False
            continue
        if not records or ended or INVALID in RNA.encode(text[:100], drop=b"\n"):
            return None
        name, length, start, _, line_bytes = records[-1]
        before, data = offset - len(text) - start, np.frombuffer(text, np.uint8)
        line_bytes = line_bytes or (before + text.find(b"\n") + 1) * (b"\n" in text)
        breaks = data[(-before - 1) % line_bytes :: line_bytes] if line_bytes else data[:0]
        others = int(np.count_nonzero(data < ord("A"))) - len(breaks)
        # Only a record's last line may be short.
        if (breaks != ord("\n")).any() or others > text.endswith(b"\n") or line_bytes == 1:
            return None
        if (ended := bool(others)) and line_bytes and (offset - start) % line_bytes == 0:
            return None
        length += len(text) - len(breaks) - others
        records[-1] = Record(
            name, length, start, line_bytes - 1 if line_bytes else length, line_bytes
        )
    return [each._replace(line_bytes=each.line_bytes or each.length + 1) for each in records]


def _pack(pieces: Iterable[TextPiece], add: Callable[[Any], object]) -> Notes:
    chromosomes: list[tuple[str, int]] = []
    odd = np.zeros(0, np.uint8)
    for piece in pieces:
        chromosomes[len(chromosomes) - bool(piece.start) :] = [(piece.name, piece.end)]
        letters = np.concatenate([odd, *piece.letters()], axis=None)
        even = len(letters) // 2 * 2
        add(_packing().take(letters[:even].view("<u2")))
        odd = letters[even:]
    add(_packing().take(odd))
    return {"chromosomes": chromosomes}


def _packed_pieces(file: Seekable, notes: Notes) -> list[Piece]:
    firsts = offsets_of([length for _, length in notes["chromosomes"]]).tolist()
    return [
        formats.PackedPiece(name, start, end, file, first, _UNPACKING)
        for (name, length), first in zip(notes["chromosomes"], firsts, strict=False)
        for start, end in formats.split_pieces(length)
    ]


@cache
def _packing() -> Codes:
    """The packed byte for each two bytes of text."""
    codes = np.minimum(RNA.encode(bytes(range(256))), _NOT_A_LETTER)
    return np.ravel(codes[:, None] << 4 | codes)
