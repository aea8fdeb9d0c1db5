"""Controls made by swapping synonymous codons, keeping dinucleotides (Katz & Burge 2003)."""

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Codes, Ints, owners
from ribolex.core.genetic_code import CODON_LETTERS, Codons
from ribolex.core.jit import kernel
from ribolex.core.records import Records
from ribolex.core.sequences import Sequences
from ribolex.core.study import Control, Study
from ribolex.core.threads import chunks, thread_map
from ribolex.options.study import ControlSettings
from ribolex.study.controls.draws import counters, random_below
from ribolex.study.controls.neutral import synonym_classes
from ribolex.study.controls.twins import readable, twin_study

DICODON = Control("dicodon", "sequence with synonymous codons swapped", made_up=True)

_CYCLES_PER_CODON = 12
_TRIES = 16
"""How many second swaps are tried, to restore the dinucleotides that the first one changed."""

# A swap trades four junctions for four others. With one digit in base 9 for each dinucleotide of
# known letters, the sum over junctions is unchanged exactly when all their counts are.
_BEFORE, _AFTER = CODON_LETTERS[:, 2:].astype(np.int64), CODON_LETTERS[:, 0].astype(np.int64)
_JUNCTIONS = np.where((_BEFORE < 4) & (_AFTER < 4), 9 ** ((4 * _BEFORE + _AFTER) % 16), 0)


def dicodon_study(positives: Records, settings: ControlSettings, *, rng: Generator) -> Study:
    positives = readable(positives, settings.genetic_code)
    twins = swap_codons(positives.sequences, settings.genetic_code, rng=rng)
    return twin_study(positives, twins, DICODON, exact=True)


def swap_codons(exons: Sequences, code: int, *, rng: Generator) -> Sequences:
    """Draw uniformly from the orders that single and paired swaps of synonyms can reach."""
    read = Codons.of(exons)
    codons, classes = read.codons.copy(), synonym_classes(code)
    keys = owners(read.offsets) * (classes.max() + 1) + classes[codons]
    sites = np.argsort(keys, kind="stable")
    _, firsts, counts = np.unique(keys[sites], return_index=True, return_counts=True)
    # `sites` keeps each record's range, and within it one amino acid's sites lie together.
    peers = np.repeat(np.stack([firsts, counts], axis=1), counts, axis=0)
    seeds = counters(len(exons), rng)

    def run(chunk: slice) -> None:
        offsets = read.offsets[chunk.start : chunk.stop + 1]
        _sample(codons, offsets, seeds[chunk], sites, peers, _JUNCTIONS)

    thread_map(run, chunks(len(exons), 512))
    return read.spell(codons)


@kernel
def _sample(
    codons: Codes, offsets: Ints, seeds: Ints, sites: Ints, peers: Ints, junctions: Ints
) -> None:
    """Swap once; if that changes the dinucleotides, look for a swap that restores them.

    The way back passes through the same state between the two swaps, so the chain is symmetric.
    """
    for record in range(len(seeds)):
        first, count = offsets[record], offsets[record + 1] - offsets[record]
        counter = seeds[record]
        for _ in range(_CYCLES_PER_CODON * count):
            debt = opened = partner = 0
            for attempt in range(_TRIES + 1):
                counter += 2
                rank = first + random_below(counter, count)
                i, j = (
                    sites[rank],
                    sites[peers[rank, 0] + random_below(counter + 1, peers[rank, 1])],
                )
                change = 0
                if codons[i] != codons[j]:
                    change = _swap_change(codons, min(i, j), max(i, j), junctions)
                if attempt == 0 or debt + change == 0:
                    codons[i], codons[j] = codons[j], codons[i]
                    debt, opened, partner = debt + change, i, j
                    if debt == 0:
                        break
            if debt:
                codons[opened], codons[partner] = codons[partner], codons[opened]


@kernel
def _swap_change(codons: Codes, i: int, j: int, junctions: Ints) -> int:
    """What swapping the codons at `i < j` would add to the sum over junctions."""
    a, b, before, after = codons[i], codons[j], codons[i - 1], codons[j + 1]
    change = junctions[before, b] + junctions[a, after] - junctions[before, a] - junctions[b, after]
    if j == i + 1:
        return int(change + junctions[b, a] - junctions[a, b])
    second, last = codons[i + 1], codons[j - 1]
    change += junctions[b, second] + junctions[last, a] - junctions[a, second] - junctions[last, b]
    return int(change)
