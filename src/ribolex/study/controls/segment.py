"""Controls made by swapping segments, ABC to BAC (Down, Leong & Hubbard 2006)."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Floats, Ints, offsets_of
from ribolex.core.jit import kernel
from ribolex.core.records import Records
from ribolex.core.sequences import Sequences
from ribolex.core.study import Control, Study
from ribolex.core.threads import chunks, thread_map
from ribolex.options.study import ControlSettings
from ribolex.study.controls.draws import counters, random_below
from ribolex.study.controls.twins import (
    describe_twins,
    dinucleotide_counts,
    dinucleotide_table,
    known_stretches,
    twin_study,
)

ALPHABETS = (RNA,)
CONTROL = Control("segment", "rearranged sequence", made_up=True)

_CYCLES_PER_LETTER = 5
_TRIALS = 2
_TRIAL_LETTERS = 300_000
_DAMPING = 50
"""Added to both counts of a dinucleotide, so that chance in a small set corrects little."""
_LONGEST_PIECE = 500
"""A swap moves many letters, so longer records are rearranged in pieces, to keep time linear."""


def make_controls(positives: Records, settings: ControlSettings, *, rng: Generator) -> Study:
    real = positives.sequences
    twins = swap_segments(real, rng=rng)
    words = (
        "Each control is one positive with its segments swapped many times. It keeps its own "
        "letters, and the whole set keeps about the same dinucleotides."
    )
    findings = describe_twins(real, twins, words, [dinucleotide_table(real, twins)])
    return twin_study(positives, twins, CONTROL, findings)


def swap_segments(sequences: Sequences, *, rng: Generator) -> Sequences:
    """Rearrange each record, so that the set keeps its dinucleotide frequencies.

    The odds of each pair start as those of the set's Markov chain. Records differ in composition
    and keep their own, which would shift the frequencies, so trial runs correct the odds.
    """
    counts = dinucleotide_counts(sequences) + 1.0
    odds = counts / counts.sum(axis=0) / counts.sum(axis=1, keepdims=True)
    order = rng.permutation(len(sequences))
    trial = sequences.take(order[offsets_of(sequences.lengths[order])[:-1] < _TRIAL_LETTERS])
    wanted = dinucleotide_counts(trial) + _DAMPING
    for _ in range(_TRIALS):
        odds *= wanted / (dinucleotide_counts(rearrange(trial, odds, rng=rng)) + _DAMPING)
    return rearrange(sequences, odds, rng=rng)


def rearrange(sequences: Sequences, odds: Floats, *, rng: Generator) -> Sequences:
    """Sample each record's rearrangements in proportion to the product of their pairs' odds.

    Unknown letters stay in place, and so does the last letter before one or before the end.
    """
    codes, (starts, ends) = sequences.codes.copy(), known_stretches(sequences)
    seeds = counters(len(starts), rng)

    def run(chunk: slice) -> None:
        spare = np.empty(_LONGEST_PIECE, np.uint8)
        _rearrange(codes, starts[chunk], ends[chunk], seeds[chunk], odds, spare)

    thread_map(run, chunks(len(starts), 1024))
    return replace(sequences, codes=codes)


@kernel
def _rearrange(
    codes: Codes, starts: Ints, ends: Ints, seeds: Ints, odds: Floats, spare: Codes
) -> None:
    for stretch in range(len(starts)):
        counter, size = seeds[stretch], ends[stretch] - starts[stretch]
        pieces = -(-size // _LONGEST_PIECE)
        for number in range(pieces):
            start = starts[stretch] + size * number // pieces
            piece = codes[start : starts[stretch] + size * (number + 1) // pieces]
            for _ in range(_CYCLES_PER_LETTER * len(piece) if len(piece) > 2 else 0):
                counter += 3
                one = 1 + random_below(counter, len(piece) - 1)
                other = 1 + random_below(counter + 1, len(piece) - 1)
                b, c = min(one, other), max(one, other)
                broken = odds[piece[b - 1], piece[b]] * odds[piece[c - 1], piece[c]]
                made = odds[piece[c - 1], piece[0]] * odds[piece[b - 1], piece[c]]
                if b < c and random_below(counter + 2, 2**24) * broken < 2**24 * made:
                    _copy(piece[:c], spare)
                    _copy(spare[b:c], piece)
                    _copy(spare[:b], piece[c - b :])


@kernel
def _copy(source: Codes, out: Codes) -> None:
    for i in range(len(source)):
        out[i] = source[i]
