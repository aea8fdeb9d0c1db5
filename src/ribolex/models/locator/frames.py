"""The network's sizes, and records as it sees them: rows of one width. This needs no PyTorch."""

import math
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
from ribolex.models.layers import FILTER_WIDTH, POOL
from ribolex.options.models import LocatorSettings

DILATIONS = (1, 2, 4)
HEADS = 4
WORD = 7
"""Letters in the words of the bag-of-words term."""
CENTRAL_PAIRS = 11
"""Dinucleotides around the frame's middle that each have weights of their own."""
PAIR_CODES = 4**2 + 1
PRIOR_PACE = 15.0
"""Adam moves every weight at one pace, so a factor on a term sets how fast it learns."""

LEAST_WIDTH = 16
MOST_WIDTH = 2048

_FEW_RECORDS = 200
"""With no more than this in the smaller class, every guard against overfitting is at its most."""


@dataclass(frozen=True)
class TrainingPlan:
    """Few records call for a plainer model."""

    width: int
    """Letters in a frame: all but the longest records fit in it."""
    channels: int
    steps: int
    pairs: int
    """Positives in a batch; it has as many controls."""
    masked_share: float
    """The share of letters that a step hides from the trunk."""
    word_pace: float
    """How fast the bag of words learns, and so how much it does in the trunk's place."""
    scanner_weight: float
    """The scanner's say in a record's score. It finds a rare motif that the trunk would miss."""
    atlas_share: float
    """The most of a record's score that comes from the atlas in the network's place."""
    context_share: float
    """How much of its fitted context the scanner keeps. From few records it is mostly noise."""
    label_pull: float
    """The log-odds by which the scanner's targets lean from the network's to the true class."""

    @classmethod
    def of(cls, study: Study, settings: LocatorSettings) -> Self:
        longest = np.quantile(study.sequences.lengths, 0.95, method="higher")
        width = int(np.clip(longest, LEAST_WIDTH, MOST_WIDTH))
        size = int(min(study.labels.sum(), (~study.labels).sum()))
        scarcity = math.sqrt(_FEW_RECORDS / max(size, _FEW_RECORDS))
        steps = np.clip(size / 4, 8 * math.sqrt(size), 11 * math.sqrt(size))
        return cls(
            width=width,
            channels=settings.locator_channels,
            steps=settings.locator_steps or max(round(steps), 60),
            pairs=int(min(np.clip(math.sqrt(size), 32, 64), max(12_800 // width, 16))),
            masked_share=0.28 * scarcity,
            word_pace=2.25 / math.sqrt(width),
            scanner_weight=2 * scarcity**2,
            atlas_share=min(1.1 * scarcity, 0.7),
            context_share=min(1.5 * (1 - scarcity), 1),
            label_pull=max(2 - 4 * scarcity, 0),
        )


def cell_count(width: int) -> int:
    """How many cells hold a frame. It can lie on them in `POOL` phases."""
    return -(-(width + POOL - 1) // POOL)


def weight_shapes(width: int, channels: int) -> dict[str, tuple[int, ...]]:
    """Every array of a network, by name."""
    shapes: dict[str, tuple[int, ...]] = {
        "filters": (channels, 4, 1, FILTER_WIDTH),
        "thresholds": (channels,),
        "heads": (2 * HEADS + 1, channels),
        "prior": (HEADS, cell_count(width)),
        "words": (4**WORD + 1,),
        "pairs": (CENTRAL_PAIRS * PAIR_CODES,),
        "word_pace": (1,),
        "intercepts": (2,),
    }
    for layer in range(len(DILATIONS) + 1):
        shapes |= {f"{name}{layer}": (channels,) for name in ("gain", "shift", "mean", "variance")}
        if layer:
            shapes[f"block{layer}"] = (channels, channels, 1, 3)
    return shapes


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
class FrameSample:
    """Some of a study's records, cut so that their lengths say nothing of their class."""

    frames: Codes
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
        return cls(pieces.frames(study.sequences.codes, width), study.labels[records], weights)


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
