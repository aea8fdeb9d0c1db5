"""A genome in pieces, so that no chromosome need be held whole; and FASTA from end to end."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ribolex.core.alphabet import INVALID, RNA
from ribolex.core.arrays import Codes, Ints
from ribolex.core.errors import InputError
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
