"""Twins: controls that are each made from one positive, here by reordering its letters.

Each record has a counter of its own, seeded from the caller's generator, so that results do not
depend on how records are shared among threads.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Floats, Ints, offsets_of, owners, texts
from ribolex.core.genetic_code import has_stop
from ribolex.core.jit import kernel
from ribolex.core.kmers import kmer_codes
from ribolex.core.loci import Loci
from ribolex.core.sequences import Ledger, Records, Sequences
from ribolex.core.study import Control, Detail, Study
from ribolex.core.threads import chunks, thread_map
from ribolex.options.study import ControlSettings


def counters(count: int, rng: Generator) -> Ints:
    """Starting points so far apart that their streams do not meet."""
    return rng.integers(2**62, size=count)


@kernel
def random_bits(counter: int) -> int:
    """63 random bits for each value of the counter (SplitMix64)."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(1)))


@kernel
def random_below(counter: int, bound: int) -> int:
    """A whole number in `range(bound)`, for a bound of up to 2**24."""
    return (random_bits(counter) >> 24) * bound >> 39


@dataclass(frozen=True, eq=False)
class Twins(Detail):
    """How close the twins are to their sources."""

    identity: float
    """The share of all letters that they keep in place."""
    dinucleotides: Floats | None
    """The 16 shares in the sources, and in the twins; None where the method keeps them exactly."""

    @classmethod
    def of(cls, real: Sequences, twins: Sequences, *, exact: bool) -> Self:
        shares = None if exact else np.stack([dinucleotide_shares(each) for each in (real, twins)])
        return cls(identity(real, twins), shares)


def twin_study(positives: Records, twins: Sequences, control: Control, *, exact: bool) -> Study:
    """With `exact`, each twin has the very dinucleotides of its source."""
    made = Records(as_twins(twins, control.method), Ledger(control.description))
    study = Study.of(positives, made, control, twins=True)
    return study.with_details(Twins.of(positives.sequences, twins, exact=exact))


def as_twins(rewritten: Sequences, method: str) -> Sequences:
    """Name rewritten records after their sources. They keep a chromosome, but lie nowhere on it."""
    count = len(rewritten)
    return replace(
        rewritten,
        names=texts(f"{name}_{method}" for name in rewritten.names),
        loci=replace(Loci.unknown(count), chroms=rewritten.loci.chroms),
        lines=np.zeros(count, np.int64),
        origins=np.zeros(count, np.int64),
    )


def twinning_method(positives: Sequences, controls: Sequences) -> str:
    """The suffix with which `as_twins` would have named these controls, if there is one."""
    method: str = controls.names[0].rpartition("_")[2]
    named = np.array_equal(controls.names, positives.names + f"_{method}")
    return method if named and np.array_equal(controls.lengths, positives.lengths) else ""


def readable(records: Records, code: int) -> Records:
    """Skip the records that cannot be read as coding sequence."""
    records = records.skip_unusable(
        records.sequences.phases < 0,
        "no reading frame",
        "Put phase=0, 1 or 2 (the bases before the first whole codon) in each FASTA header, or "
        "take exons from an annotation with `ribolex dataset --coding-exons`.",
    )
    return records.skip_unusable(
        has_stop(records.sequences, code),
        "a stop codon in frame",
        "Check phase= and --genetic-code, and cut the final stop codon off whole genes.",
    )


def known_stretches(sequences: Sequences) -> tuple[Ints, Ints]:
    """The start and end, in `sequences.codes`, of each run of known letters within a record."""
    unknown = np.flatnonzero(sequences.codes == sequences.alphabet.size)
    starts = np.sort(np.concatenate([sequences.offsets[:-1], unknown + 1]))
    ends = np.sort(np.concatenate([sequences.offsets[1:], unknown]))
    return starts[ends > starts], ends[ends > starts]


def dinucleotide_counts(sequences: Sequences) -> Ints:
    """Counts of adjacent known letters, first letter by second."""
    return np.bincount(kmer_codes(sequences, 2), minlength=17)[:16].reshape(RNA.size, RNA.size)


def dinucleotide_shares(sequences: Sequences) -> Floats:
    counts = dinucleotide_counts(sequences).ravel()
    return np.asarray(counts / np.maximum(counts.sum(), 1))


def identity(real: Sequences, twins: Sequences) -> float:
    """The share of all letters that the twins keep in place."""
    return int((real.codes == twins.codes).sum()) / max(len(real.codes), 1)


SHUFFLE = Control("shuffle", "shuffled sequence", made_up=True)
SEGMENT = Control("segment", "rearranged sequence", made_up=True)

_CYCLES_PER_LETTER = 5
_TRIALS = 2
_TRIAL_LETTERS = 300_000
_DAMPING = 50
"""Added to both counts of a dinucleotide, so that chance in a small set corrects little."""
_LONGEST_PIECE = 500
"""A swap moves many letters, so longer records are rearranged in pieces, to keep time linear."""


def shuffle_study(positives: Records, settings: ControlSettings, *, rng: Generator) -> Study:
    return twin_study(positives, shuffle(positives.sequences, rng=rng), SHUFFLE, exact=True)


def shuffle(sequences: Sequences, *, rng: Generator) -> Sequences:
    """Draw uniformly from the orders that keep a record's dinucleotides, or a protein's residues.

    Unknown letters stay in place, and in RNA each stretch between them is shuffled on its own.
    """
    codes = sequences.codes.copy()
    if sequences.alphabet == RNA:
        starts, ends = known_stretches(sequences)
        seeds = counters(len(starts), rng)

        def run(chunk: slice) -> None:
            work = np.zeros((4, 5), np.int64), np.zeros(4, np.int64)
            _shuffle_stretches(codes, starts[chunk], ends[chunk], seeds[chunk], *work)

        thread_map(run, chunks(len(starts), 8192))
    else:
        known = np.flatnonzero(codes < sequences.alphabet.size)
        order = np.argsort(owners(sequences.offsets)[known] + rng.random(len(known)) / 2)
        codes[known] = codes[known[order]]
    return replace(sequences, codes=codes)


@kernel
def _shuffle_stretches(
    codes: Codes, starts: Ints, ends: Ints, seeds: Ints, edges: Ints, exits: Ints
) -> None:
    """A uniform Eulerian path through each stretch's graph of dinucleotides (Kandel et al.).

    `edges[a, b]` counts the unused steps from letter a to b, and `edges[a, 4]` is their sum.
    `exits[a]` is the step that leaves a for the last time. Those steps must form a tree toward
    the last letter, which Wilson's loop-erased walk draws with the right probability.
    """
    for stretch in range(len(starts)):
        start, end, counter = starts[stretch], ends[stretch], seeds[stretch]
        for position in range(start, end - 1):
            edges[codes[position], codes[position + 1]] += 1
            edges[codes[position], 4] += 1
        in_tree = 1 << codes[end - 1]
        for first in range(4):
            letter = first
            while edges[first, 4] and not in_tree >> letter & 1:
                counter += 1
                exits[letter] = _draw_step(edges, letter, counter)
                letter = exits[letter]
            letter = first
            while edges[first, 4] and not in_tree >> letter & 1:
                in_tree |= 1 << letter
                edges[letter, exits[letter]] -= 1
                letter = exits[letter]
        for letter in range(4):
            edges[letter, 4] -= edges[letter, 4] > 0 and letter != codes[end - 1]
        letter = int(codes[start])
        for position in range(start + 1, end):
            step = exits[letter]
            if edges[letter, 4]:
                step = _draw_step(edges, letter, counter + position - start)
                edges[letter, step] -= 1
                edges[letter, 4] -= 1
            codes[position] = letter = step


@kernel
def _draw_step(edges: Ints, letter: int, counter: int) -> int:
    rank = random_below(counter, edges[letter, 4])
    step = passed = 0
    for candidate in range(3):
        passed += edges[letter, candidate]
        step += rank >= passed
    return step


def segment_study(positives: Records, settings: ControlSettings, *, rng: Generator) -> Study:
    return twin_study(positives, swap_segments(positives.sequences, rng=rng), SEGMENT, exact=False)


def swap_segments(sequences: Sequences, *, rng: Generator) -> Sequences:
    """Turn ABC to BAC many times, keeping the set's dinucleotides (Down, Leong & Hubbard 2006).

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
