"""Controls that code for the same protein.

They are neutralized (Down, Leong & Hubbard 2006), or have synonymous codons swapped so that
dinucleotides are kept (Katz & Burge 2003).
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Codes, Floats, Ints, owners
from ribolex.core.errors import InputError
from ribolex.core.genetic_code import CODON_LETTERS, CODONS, UNKNOWN, Codons, amino_acids
from ribolex.core.jit import kernel
from ribolex.core.sequences import Records, Sequences
from ribolex.core.study import Control, Detail, Study
from ribolex.core.threads import chunks, thread_map
from ribolex.options.study import ControlSettings
from ribolex.study.controls.twins import (
    Twins,
    as_twins,
    counters,
    random_below,
    random_bits,
    readable,
    twin_study,
)

NEUTRAL = Control("neutral", "synonymous rewrites", made_up=True)
CONTRAST = Control("neutral", "unbound coding sequence, net of the protein code", made_up=False)

SWEEPS = 10
"""Cycles for each codon: the paper's 1,000 cycles for 300 bases."""

_DIFFERENCES = (CODON_LETTERS[:, None] != CODON_LETTERS).sum(axis=2)
_LEAST_CODONS = 500
"""A stratum needs about this many codons to estimate its own codon usage."""
_PRIOR_CODONS = 10
"""How many observations each table's prior is worth, for one amino acid in one context."""
_FITTING_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Neutralized(Detail):
    sequences: Sequences
    identities: Floats
    """The share of letters that are as in the source, at the start and after each sweep."""
    strata: int


def neutralize(exons: Sequences, settings: ControlSettings, *, rng: Generator) -> Neutralized:
    """Redraw synonymous codons, keeping the protein and codon use in context.

    Each GC stratum has its own table of P(codon | amino acid, flanking bases): with one table,
    every exon drifts to the mean GC and a model learns that instead of a motif.
    """
    read = Codons.of(exons)
    strata = gc_strata(read, settings.gc_strata)
    tables = usage_tables(read, strata, settings.genetic_code)
    proposals, seeds = _proposals(settings.genetic_code), counters(len(exons), rng)
    codons = read.codons.copy()

    def run(chunk: slice) -> Ints:
        changed = np.zeros(SWEEPS + 1, np.int64)
        records = (read.offsets[chunk.start : chunk.stop + 1], strata[chunk], seeds[chunk])
        _sample(read.codons, *records, tables, proposals, _DIFFERENCES, codons, changed)
        return changed

    changed = np.sum(thread_map(run, chunks(len(exons), 2048)), axis=0)
    return Neutralized(read.spell(codons), 1 - changed / max(len(exons.codes), 1), len(tables))


@cache
def _proposals(code: int) -> Codes:
    """For each codon, a row in which all its synonyms, itself included, are equally common."""
    classes = synonym_classes(code)
    rows = [np.flatnonzero(classes == own) for own in classes]
    width = np.lcm.reduce([len(row) for row in rows])
    return np.array([np.resize(row, width) for row in rows], np.uint8)


@kernel
def _sample(
    source: Codes,
    offsets: Ints,
    strata: Ints,
    seeds: Ints,
    tables: Floats,
    proposals: Codes,
    differences: Ints,
    codons: Codes,
    changed: Ints,
) -> None:
    """Metropolis–Hastings. One draw gives a cycle its position, its proposal and its verdict."""
    width = proposals.shape[1]
    for record in range(len(strata)):
        first, count = offsets[record] + 1, offsets[record + 1] - offsets[record] - 2
        stratum, counter = strata[record], seeds[record]
        for sweep in range(1, len(changed)):
            for _ in range(count):
                counter += 1
                bits = random_bits(counter)
                site = np.uint64(first + ((bits >> 37) * count >> 26))
                old = codons[site]
                new = proposals[old, np.uint64((bits >> 21 & 0xFFFF) * width >> 16)]
                before = codons[site - np.uint64(1)] % np.uint8(5)
                after = codons[site + np.uint64(1)] // np.uint8(25)
                bar = (bits & 0x1FFFFF) * 2.0**-21 * tables[stratum, before, after, old]
                # Arithmetic, since a branch on a coin toss costs more than all the rest.
                codons[site] = old ^ (old ^ new) * (bar < tables[stratum, before, after, new])
            total = 0
            for position in range(first, first + count):
                total += differences[source[position], codons[position]]
            changed[sweep] += total


def neutral_study(positives: Records, settings: ControlSettings, *, rng: Generator) -> Study:
    positives = readable(positives, settings.genetic_code)
    result = neutralize(positives.sequences, settings, rng=rng)
    return twin_study(positives, result.sequences, NEUTRAL, exact=False).with_details(result)


def neutral_contrast(coding: Study, settings: ControlSettings, *, rng: Generator) -> Study:
    """Contrast bound-minus-twin with unbound-minus-twin, given bound and unbound coding windows.

    Positives are the bound windows and the twins of as many unbound ones; controls are the twins
    of the bound, and the unbound themselves. Each class is then half real and half rewritten, and
    both code for the same proteins, so without binding they have one distribution.
    """
    code = settings.genetic_code
    bound = readable(Records(coding.positives, coding.positive_ledger), code)
    unbound = readable(Records(coding.controls, coding.control_ledger), code)
    count = min(len(bound), len(unbound))
    if not count:
        raise InputError(f"{bound.ledger.source}: no bound or no unbound coding window is left.")
    bound = bound.skip(rng.permutation(len(bound)) >= count, "no unbound window to match")
    unbound = unbound.skip(rng.permutation(len(unbound)) >= count, "no bound window to match")
    real = Sequences.concatenate([bound.sequences, unbound.sequences])
    # One set of tables for both: tables of their own would absorb part of the binding signal.
    result = neutralize(real, settings, rng=rng)
    quarter, pairs = np.repeat(np.arange(4), count), np.tile(np.arange(2 * count), 2)
    return Study(
        sequences=Sequences.concatenate([real, as_twins(result.sequences, CONTRAST.method)]),
        labels=np.isin(quarter, (0, 3)),
        pairs=pairs,
        groups=pairs,
        listed=np.isin(quarter, (0, 2)),
        control=CONTRAST,
        positive_ledger=bound.ledger,
        control_ledger=unbound.ledger,
        details=(*coding.details, Twins.of(real, result.sequences, exact=False), result),
        doubts=coding.doubts,
    )


def synonym_classes(code: int) -> Ints:
    """A number that synonymous codons share. A codon with an unknown letter has no synonym."""
    whole = (CODON_LETTERS < UNKNOWN).all(axis=1)
    return np.where(whole, amino_acids(code), 256 + np.arange(CODONS))


def gc_strata(read: Codons, most: int) -> Ints:
    """Each record's class of GC content: up to `most` classes with equally many records."""
    count = len(read.sequences)
    strata = max(min(most, len(read.codons) // _LEAST_CODONS, count), 1)
    ranks = np.argsort(np.argsort(read.sequences.gc_content(), kind="stable"))
    return np.asarray(ranks * strata // count)


def usage_tables(read: Codons, strata: Ints, code: int) -> Floats:
    """P(codon | amino acid, flanks), indexed by stratum, base before, base after and codon.

    Sparse counts are shrunk toward the pooled table, tilted to the stratum's own codon usage so
    that shrinking does not move GC content. The pooled table is shrunk in turn toward one that
    keeps the dinucleotides between codons. An unknown or absent flank is a fifth base.
    """
    classes = synonym_classes(code)
    synonymous = (classes[:, None] == classes).astype(float)
    counts = _count_contexts(read, strata)
    all_counts = counts.sum(axis=0)
    smooth = _junction_table(all_counts, synonymous)
    pooled = _given_amino_acid(all_counts + _PRIOR_CODONS * smooth, synonymous)
    overall = _given_amino_acid(all_counts.sum(axis=(0, 1)) + 0.5, synonymous)
    own = _given_amino_acid(counts.sum(axis=(1, 2), keepdims=True) + overall, synonymous)
    tilted = _given_amino_acid(pooled * own / overall, synonymous)
    return _given_amino_acid(counts + _PRIOR_CODONS * tilted, synonymous)


def _given_amino_acid(weights: Floats, synonymous: Floats) -> Floats:
    return np.asarray(weights / (weights @ synonymous))


def _junction_table(counts: Floats, synonymous: Floats) -> Floats:
    """The table with only a factor for the codon and one for the dinucleotide at each of its ends.

    Iterative proportional fitting matches each factor's expected counts to those observed.
    """
    before, after, codon = np.indices(counts.shape)
    margins = (codon, 5 * before + CODON_LETTERS[codon, 0], 5 * after + CODON_LETTERS[codon, 2])
    table, totals = _given_amino_acid(np.ones(counts.shape), synonymous), counts @ synonymous
    for cells in margins * _FITTING_ROUNDS:
        seen, expected = (np.bincount(cells.ravel(), x.ravel()) for x in (counts, table * totals))
        table = _given_amino_acid(table * ((seen + 0.5) / (expected + 0.5))[cells], synonymous)
    return table


def _count_contexts(read: Codons, strata: Ints) -> Floats:
    codons, shape = read.codons, (int(strata.max()) + 1, 5, 5, CODONS)
    flanks = codons[:-2] % 5 * 5 + codons[2:] // 25
    cells = (np.repeat(25 * strata, np.diff(read.offsets))[1:-1] + flanks) * CODONS + codons[1:-1]
    return np.bincount(cells, minlength=np.prod(shape)).reshape(shape).astype(float)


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
        _sample_swaps(codons, offsets, seeds[chunk], sites, peers, _JUNCTIONS)

    thread_map(run, chunks(len(exons), 512))
    return read.spell(codons)


@kernel
def _sample_swaps(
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
                i = sites[rank]
                j = sites[peers[rank, 0] + random_below(counter + 1, peers[rank, 1])]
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
