"""Records as the network sees them: rows of one width, padded with unknown letters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Codes, Floats, Ints, offsets_of, spans
from ribolex.core.kmers import number_words
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.core.threads import chunks
from ribolex.models.locator.plan import CENTRAL_PAIRS, PAIR_CODES

UNKNOWN = RNA.size

_LETTERS_AT_ONCE = 1 << 17
_SAMPLED_LETTERS = 500_000
"""The most of each class from which the scanner and the transfer learn."""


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


def pair_codes(frames: Codes) -> Ints:
    """A number for each of a frame's central dinucleotides, which also tells its position."""
    first = frames.shape[1] // 2 - CENTRAL_PAIRS // 2 - 1
    codes = word_codes(frames[:, first : first + CENTRAL_PAIRS + 1], 2)
    return codes + np.arange(CENTRAL_PAIRS) * PAIR_CODES


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of a study's records, cut so that their lengths say nothing of their class."""

    codes: Codes
    pieces: Pieces
    labels: Bools
    weights: Floats
    """Each class has as much weight in all as the smaller has records."""

    @classmethod
    def of(cls, study: Study, width: int, rng: Generator) -> Self:
        middles = Pieces.middles(study.sequences, width)
        sides = [rng.permutation(np.flatnonzero(study.labels == label)) for label in (True, False)]
        most = min(_SAMPLED_LETTERS // width, 2 * min(map(len, sides)))
        sides = [own[np.argsort(middles.lengths[own[:most]], kind="stable")] for own in sides]
        # Each record is cut to the length of the one of the same rank in the other class.
        partners = [b[np.arange(len(a)) * len(b) // len(a)] for a, b in (sides, sides[::-1])]
        records = np.concatenate(sides)
        pieces = middles.take(records).trim(middles.lengths[np.concatenate(partners)])
        shares = [study.importance[own] / study.importance[own].sum() for own in sides]
        weights = np.concatenate(shares) * min(map(len, sides))
        return cls(study.sequences.codes, pieces, study.labels[records], weights)

    def frames(self, width: int) -> Codes:
        return self.pieces.frames(self.codes, width)


def score_records(
    score_frames: Callable[[Codes, bool], Floats], sequences: Sequences, width: int, centred: bool
) -> Floats:
    """Each record's log-odds, from a function that gives that of frames, centred or not.

    Without position, a record has the mean odds of the frames that tile it. With it, the site of
    a record longer than a frame is as likely to lie in its middle frame as anywhere at all.
    """

    def score(pieces: Pieces, centred: bool) -> Floats:
        batches = (pieces.take(each) for each in chunks(len(pieces), _LETTERS_AT_ONCE // width))
        scores = [score_frames(batch.frames(sequences.codes, width), centred) for batch in batches]
        return np.concatenate([np.zeros(0), *scores])

    if not centred:
        tiles, counts = Pieces.tiles(sequences, width)
        totals = np.logaddexp.reduceat(score(tiles, False), offsets_of(counts)[:-1])
        return np.asarray(totals - np.log(counts))
    scores = score(Pieces.middles(sequences, width), True)
    if (longer := sequences.lengths > width).any():
        anywhere = score_records(score_frames, sequences.take(longer), width, False)
        scores[longer] = np.logaddexp(scores[longer], anywhere) - np.log(2)
    return scores
