"""Tables of P(codon | amino acid, flanking bases), one for each class of GC content."""

import numpy as np

from ribolex.core.arrays import Floats, Ints
from ribolex.core.genetic_code import CODON_LETTERS, CODONS, UNKNOWN, Codons, amino_acids

_LEAST_CODONS = 500
"""A stratum needs about this many codons to estimate its own codon usage."""
_PRIOR_CODONS = 10
"""How many observations each table's prior is worth, for one amino acid in one context."""
_FITTING_ROUNDS = 4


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
