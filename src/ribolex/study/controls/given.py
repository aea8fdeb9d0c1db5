"""The user's own controls: matched in length, or cut to the positives' GC content too."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Floats, Ints, offsets_of, owners, spans
from ribolex.core.jit import kernel
from ribolex.core.kmers import kmer_codes
from ribolex.core.sequences import Records, Sequences
from ribolex.core.study import Control, Detail, Study
from ribolex.study.controls.twins import counters, random_below

GIVEN = Control("given", "the given controls", made_up=False)

GC_MATCHED = Control("gc", "GC-matched pieces of the given controls", made_up=False)

_GC_BINS = 40
_LENGTH_BINS = 4
_TRIES = 2000
_MOST_SKIPPED = 0.2
"""The share of positives that may be given up so that the rest can have more controls."""


@dataclass(frozen=True, eq=False)
class GivenControls(Detail):
    """What was found in the user's controls. Each pair is of the positives, and the controls."""

    shared: int
    """Controls that have the sequence of a positive."""
    lengths: tuple[Ints, Ints]
    """As they were given, less the Ns."""
    cropped: tuple[int, int]
    kept: Kept
    masked: int


def given_study(positives: Records, controls: Records, *, rng: Generator) -> Study:
    """Use every record, matched in length and Ns where those could tell the classes apart.

    Sequences that both sides have are kept: dropping them from one side would leave the other
    richer in whatever recurs, such as repeats.
    """
    sides = positives.sequences, controls.sequences
    first, second, kept, masked = match_lengths(*sides, rng=rng)
    a, b = (int((x.lengths < y.lengths).sum()) for x, y in zip((first, second), sides, strict=True))
    study = Study.of(Records(first, positives.ledger), Records(second, controls.ledger), GIVEN)
    lengths = sides[0].known_lengths, sides[1].known_lengths
    return study.with_details(GivenControls(_count_shared(*sides), lengths, (a, b), kept, masked))


def _count_shared(positives: Sequences, controls: Sequences) -> int:
    bound = set(positives.strings())
    return sum(letters in bound for letters in controls.strings())


@dataclass(frozen=True, eq=False)
class GcPool(Detail):
    """The sequences that GC-matched controls were cut from."""

    contents: Floats


def gc_study(positives: Records, pool: Records, *, rng: Generator) -> Study:
    """Cut one unused piece for each positive, then even out the bins where the pool ran short."""
    real, order = positives.sequences, rng.permutation(len(positives))
    places = np.empty(len(real), np.int64)
    places[order] = _find_pieces(real.take(order), pool.sequences, rng)
    kept, drawn = _even_out(_bins(real, pool.sequences), places >= 0, rng)
    positives = positives.skip_unusable(
        ~kept,
        "too few controls of like length and GC content",
        "Give --control more sequences, as long as the bound ones and nearer in GC content.",
    )
    study = Study.of(positives, _cut(pool, places[drawn], real.lengths[drawn]), GC_MATCHED)
    return study.with_details(GcPool(pool.sequences.gc_content()))


def _find_pieces(wanted: Sequences, pool: Sequences, rng: Generator) -> Ints:
    """Where in the pool's codes each record's match starts, or -1.

    The pool is cut into shreds as long as the longest positive, and each is used from its start.
    """
    longest = max(int(wanted.lengths.max()), 1)
    counts = np.maximum(pool.lengths // longest, 1)
    starts = np.repeat(pool.offsets[:-1], counts) + longest * spans(np.zeros_like(counts), counts)
    ends = np.append(starts[1:], pool.offsets[-1])
    strong = offsets_of((pool.codes == 1) | (pool.codes == 2))
    known = offsets_of(pool.codes < RNA.size)
    places, seeds = np.full(len(wanted), -1), counters(len(wanted), rng)
    shortest = int(wanted.lengths.min())
    _match(
        wanted.lengths, wanted.gc_content(), seeds, starts, ends, strong, known, shortest, places
    )
    return places


@kernel
def _match(
    lengths: Ints,
    contents: Floats,
    seeds: Ints,
    starts: Ints,
    ends: Ints,
    strong: Ints,
    known: Ints,
    shortest: int,
    places: Ints,
) -> None:
    """Of many shreds in the right GC bin, from a random one on, take the nearest in GC.

    `strong` and `known` are running counts, along the pool, of G or C and of known letters.
    """
    left = len(starts)
    for record in range(len(lengths)):
        length, wanted, best, nearest = lengths[record], contents[record], -1, 1.0
        first = random_below(seeds[record], min(left, 2**24))
        for attempt in range(min(left, _TRIES)):
            # A prime stride visits each shred once, and neighbours in the file far apart.
            shred = (first + attempt * 2_147_483_647) % left
            start, end = starts[shred], starts[shred] + length
            if end > ends[shred] or 2 * (known[end] - known[start]) < length:
                continue
            content = (strong[end] - strong[start]) / max(known[end] - known[start], 1)
            if (
                int(content * _GC_BINS) == int(wanted * _GC_BINS)
                and abs(content - wanted) < nearest
            ):
                best, nearest = shred, abs(content - wanted)
                if nearest * length < 0.5:
                    break
        if best >= 0:
            places[record] = starts[best]
            starts[best] += length
            if ends[best] - starts[best] < shortest:
                left -= 1
                starts[best], ends[best] = starts[left], ends[left]


def _bins(real: Sequences, pool: Sequences) -> Ints:
    """Each positive's bin of GC content and length. No bin spans the pool's greatest length."""
    edges = np.quantile(real.lengths, np.arange(1, _LENGTH_BINS) / _LENGTH_BINS)
    by_length = np.searchsorted(np.sort(np.append(edges, pool.lengths.max())), real.lengths)
    by_content = (real.gc_content() * _GC_BINS).astype(np.int64)
    return np.asarray(np.unique_inverse(by_length * (_GC_BINS + 1) + by_content).inverse_indices)


def _even_out(bins: Ints, matched: Bools, rng: Generator) -> tuple[Bools, Bools]:
    """Which positives, and whose pieces, to keep for one ratio of the two in every bin.

    A high ratio costs positives, and a low one controls: take the one with most statistical power.
    """
    positives, pieces = np.bincount(bins), np.bincount(bins, matched)
    if not matched.any():
        return matched, matched
    ratios = np.unique((pieces / positives)[pieces > 0])
    quotas = np.minimum(positives, pieces / ratios[:, None])
    totals = quotas.sum(axis=1)
    allowed = totals >= min((1 - _MOST_SKIPPED) * len(bins), totals[0])
    best = np.argmax(allowed * totals * ratios / (1 + ratios))
    order = np.lexsort((rng.random(len(bins)), ~matched, bins))
    ranks = np.argsort(order) - offsets_of(positives)[bins]
    # A fraction of a record is kept with that probability.
    steps = ranks + rng.random(len(positives))[bins]
    return steps < quotas[best][bins], matched & (steps < ratios[best] * quotas[best][bins])


def _cut(pool: Records, places: Ints, lengths: Ints) -> Records:
    """The pieces, with the records that gave none in the ledger."""
    whole = pool.sequences
    records = np.searchsorted(whole.offsets, places, side="right") - 1
    starts = places - whole.offsets[records]
    unused = np.bincount(records, minlength=len(whole)) == 0
    ledger = pool.skip(unused, "not drawn for the GC match").ledger
    return Records(whole.cut(records, starts, starts + lengths), ledger)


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
