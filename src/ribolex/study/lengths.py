"""Making two sets of sequences alike in length and in Ns, so that neither can pass for a signal."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Floats, Ints, owners
from ribolex.core.kmers import kmer_codes
from ribolex.core.sequences import Sequences

type Kept = Literal["centre", "5prime", "3prime", "either_end"]

_TELLING_Z = 2.3
"""Just below the z-score that a claim of signal needs."""
_WORD, _WORD_Z = 5, 5.5
"""A word must pile up this clearly in one part of the sequences to move the crop there."""


class Matched(NamedTuple):
    first: Sequences
    second: Sequences
    kept: Kept
    """The part that was kept of each sequence that was cropped."""
    masked: int
    """Known letters that were made unknown, to match the other set's."""


def match_lengths(first: Sequences, second: Sequences, *, rng: Generator) -> Matched:
    """Change the sets only where length or Ns could tell them apart. Ns at an end are padding."""
    sides = first, second
    kept: Kept = "centre"
    if any(_differ(*each) for each in zip(_margins(first), _margins(second), strict=True)):
        sides = _unpadded(first), _unpadded(second)
    if _differ(sides[0].lengths, sides[1].lengths):
        wanted = [
            matched_lengths(own.lengths, other.lengths, rng.random(len(own)))
            for own, other in (sides, sides[::-1])
        ]
        kept = _telling_part(sides, wanted)
        sides = _crop(sides[0], wanted[0], kept), _crop(sides[1], wanted[1], kept)
    before = sum(side.known_lengths.sum() for side in sides)
    if _differ(*(side.lengths - side.known_lengths for side in sides)):
        sides = _with_unknowns(sides[0], sides[1], rng), _with_unknowns(sides[1], sides[0], rng)
    return Matched(*sides, kept, int(before - sum(side.known_lengths.sum() for side in sides)))


def matched_lengths(lengths: Ints, others: Ints, ties: Floats) -> Ints:
    """Each length, or the other set's at the same quantile if less. `ties` orders equal ones."""
    return np.minimum(lengths, np.sort(others)[_quantile_ranks(lengths, len(others), ties)])


def _quantile_ranks(lengths: Ints, count: int, ties: Floats) -> Ints:
    """The rank, among `count` others, that lies at the same quantile as each length."""
    ranks = np.argsort(np.lexsort((ties, lengths)))
    return (2 * ranks + 1) * count // (2 * len(lengths))


def _differ(first: Ints, second: Ints) -> bool:
    """Whether any threshold on these numbers tells the two sets apart."""
    thresholds = np.unique(np.concatenate([first, second]))[:-1]
    a, b = (np.searchsorted(np.sort(side), thresholds, "right") for side in (first, second))
    pooled = (a + b) / (len(first) + len(second))
    spread = np.sqrt(pooled * (1 - pooled) * (1 / len(first) + 1 / len(second)))
    return bool((np.abs(a / len(first) - b / len(second)) / spread).max(initial=0) > _TELLING_Z)


def _margins(sequences: Sequences) -> tuple[Ints, Ints]:
    """The unknown letters before each record's first known one, and after its last."""
    starts, ends = sequences.offsets[:-1], sequences.offsets[1:]
    if (sequences.known_lengths == sequences.lengths).all():
        return starts * 0, ends * 0
    known = np.flatnonzero(sequences.codes < sequences.alphabet.size)
    first, last = known[np.searchsorted(known, starts)], known[np.searchsorted(known, ends) - 1]
    return first - starts, ends - 1 - last


def _unpadded(sequences: Sequences) -> Sequences:
    before, after = _margins(sequences)
    return sequences.cut(np.arange(len(sequences)), before, sequences.lengths - after)


def _crop(sequences: Sequences, wanted: Ints, kept: Kept) -> Sequences:
    records, spare = np.arange(len(sequences)), sequences.lengths - wanted
    starts = {
        "centre": sequences.lengths // 2 - wanted // 2,
        "5prime": 0 * spare,
        "3prime": spare,
        "either_end": records % 2 * spare,
    }[kept]
    return sequences.cut(records, starts, starts + wanted)


def _telling_part(sides: tuple[Sequences, Sequences], wanted: list[Ints]) -> Kept:
    """The centre, unless a word piles up at an end that keeping the centre would cut off.

    Each sequence is compared only with itself, so the choice knows nothing of the classes.
    """
    if sides[0].alphabet.name != "rna":
        return "centre"
    sequences, lengths = Sequences.concatenate(sides), np.concatenate(wanted)
    longer = lengths < sequences.lengths
    sequences, lengths = sequences.take(longer), lengths[longer]
    parts: tuple[Kept, ...] = ("centre", "5prime", "3prime")
    centre, *ends = (_holders(_crop(sequences, lengths, part)) for part in parts)
    first, last = (((end - centre) / np.sqrt(end + centre + 1)).max() for end in ends)
    central = ((centre - np.maximum(*ends)) / np.sqrt(np.maximum(*ends) + centre + 1)).max()
    least = max(_WORD_Z, central)
    if min(first, last) > max(least, max(first, last) / 2):
        return "either_end"
    return "centre" if max(first, last) <= least else "5prime" if first > last else "3prime"


def _holders(sequences: Sequences) -> Ints:
    """How many records hold each word."""
    kinds = 4**_WORD + 1
    held = np.unique(owners(sequences.offsets) * kinds + kmer_codes(sequences, _WORD))
    return np.bincount(held % kinds, minlength=kinds)[:-1]


def _with_unknowns(own: Sequences, other: Sequences, rng: Generator) -> Sequences:
    """Give each record the Ns of a record of the other set that is about as long."""
    by_length = np.lexsort((rng.random(len(other)), other.lengths))
    partners = by_length[_quantile_ranks(own.lengths, len(other), rng.random(len(own)))]
    records, unknown = owners(own.offsets), own.alphabet.size
    positions = np.arange(len(own.codes)) - own.offsets[records]
    theirs = other.codes.take(other.offsets[partners][records] + positions, mode="clip")
    hidden = (theirs == unknown) & (positions < other.lengths[partners][records])
    return replace(own, codes=np.where(hidden, np.uint8(unknown), own.codes))
