"""Neutralized controls (Down, Leong & Hubbard 2006): the same protein, with codons redrawn."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Codes, Floats, Ints
from ribolex.core.errors import InputError
from ribolex.core.genetic_code import CODON_LETTERS, CODONS, UNKNOWN, Codons, amino_acids
from ribolex.core.jit import kernel
from ribolex.core.records import Records
from ribolex.core.sequences import Sequences
from ribolex.core.study import Control, Study
from ribolex.core.threads import chunks, thread_map
from ribolex.options.study import ControlSettings
from ribolex.study.controls.draws import counters, random_bits
from ribolex.study.controls.twins import (
    Twins,
    as_twins,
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


class Neutralized(NamedTuple):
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
