"""The user's own controls: matched in length, or cut to the positives' GC content too."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Floats, Ints, offsets_of, spans
from ribolex.core.jit import kernel
from ribolex.core.sequences import Records, Sequences
from ribolex.core.study import Control, Study
from ribolex.study.controls.twins import counters, random_below
from ribolex.study.lengths import Kept, match_lengths

GIVEN = Control("given", "the given controls", made_up=False)

GC_MATCHED = Control("gc", "GC-matched pieces of the given controls", made_up=False)

_GC_BINS = 40
_LENGTH_BINS = 4
_TRIES = 2000
_MOST_SKIPPED = 0.2
"""The share of positives that may be given up so that the rest can have more controls."""


@dataclass(frozen=True, eq=False)
class GivenControls:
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
class GcPool:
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
