"""What the methods share that make one control, its twin, from each positive.

Each record has a counter of its own, seeded from the caller's generator, so that results do not
depend on how records are shared among threads.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats, Ints, texts
from ribolex.core.genetic_code import has_stop
from ribolex.core.jit import kernel
from ribolex.core.kmers import kmer_codes
from ribolex.core.loci import Loci
from ribolex.core.sequences import Ledger, Records, Sequences
from ribolex.core.study import Control, Study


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
class Twins:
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


def twinning_method(positives: Sequences, controls: Sequences) -> str | None:
    """The suffix with which `as_twins` would have named these controls, if there is one."""
    method: str = controls.names[0].rpartition("_")[2]
    named = np.array_equal(controls.names, positives.names + f"_{method}")
    return method if named and np.array_equal(controls.lengths, positives.lengths) else None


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
