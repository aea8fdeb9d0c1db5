"""Records as the network sees them: rows of one width, padded with unknown letters."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Ints, spans
from ribolex.core.kmers import number_words
from ribolex.core.sequences import Sequences

UNKNOWN = RNA.size


@dataclass(frozen=True, eq=False)
class Pieces:
    """Stretches of packed letters, each of at least one letter and at most a frame."""

    starts: Ints
    lengths: Ints

    @classmethod
    def middles(cls, sequences: Sequences, width: int) -> Self:
        """The middle `width` letters of each record, or all of a shorter one."""
        return cls(sequences.offsets[:-1], sequences.lengths).trim(width)

    @classmethod
    def tiles(cls, sequences: Sequences, width: int) -> tuple[Self, Ints]:
        """Evenly spaced pieces that overlap by half or more, and how many each record has."""
        spare = np.maximum(sequences.lengths - width, 0)
        gaps = -(-spare // (width // 2))
        records = np.repeat(np.arange(len(sequences)), gaps + 1)
        ranks = spans(np.zeros_like(gaps), gaps + 1)
        starts = sequences.offsets[records] + ranks * spare[records] // np.maximum(gaps, 1)[records]
        return cls(starts, (sequences.lengths - spare)[records]), gaps + 1

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, indices: Ints | slice) -> Self:
        return type(self)(self.starts[indices], self.lengths[indices])

    def trim(self, most: Ints | int) -> Self:
        """Cut each piece to at most `most` letters, around its middle letter."""
        lengths = np.minimum(self.lengths, most)
        return type(self)(self.starts + self.lengths // 2 - lengths // 2, lengths)

    def frames(self, codes: Codes, width: int, turns: Ints | None = None) -> Codes:
        """Letters as (pieces, width), with each piece's middle letter in the frame's middle.

        With `turns`, each piece is rotated by that many letters.
        """
        lengths = self.lengths[:, None]
        places: Ints = np.arange(width) - width // 2 + lengths // 2
        inside = (places >= 0) & (places < lengths)
        if turns is not None:
            places = (places + turns[:, None]) % lengths
        letters = codes.take(self.starts[:, None] + places, mode="clip")
        return np.where(inside, letters, np.uint8(UNKNOWN))


def word_codes(frames: Codes, k: int) -> Ints:
    """Each row's k-mers as (rows, width - k + 1); `4**k` where one holds an unknown letter."""
    # An unknown letter counts as 4**k, which puts any word that holds it past the known words.
    letters = np.where(frames == UNKNOWN, np.int32(4**k), frames)
    return number_words(letters, k, base=4, dtype=np.int32).clip(max=4**k)
