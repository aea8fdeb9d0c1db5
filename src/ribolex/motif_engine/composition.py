"""Telling a motif from a mere difference in how common the letters are."""

import numpy as np

from ribolex.core.arrays import Bools, Floats, Ints, owners
from ribolex.core.sequences import Sequences
from ribolex.core.threads import chunks

_STRATA = 20
_NEWTON_STEPS = 6
_RECORDS_PER_CHUNK = 2_000
_ONE_SIDED_Z = 2.33
"""The z of a one-sided test at 0.01."""


def letter_counts(sequences: Sequences) -> Floats:
    """Record × letter."""
    kinds = sequences.alphabet.size + 1
    counts = np.zeros((len(sequences), kinds))
    for chunk in chunks(len(sequences), _RECORDS_PER_CHUNK):
        offsets = sequences.offsets[chunk.start : chunk.stop + 1]
        cells = owners(offsets) * kinds + sequences.codes[offsets[0] : offsets[-1]]
        counts[chunk] = np.bincount(cells, minlength=counts[chunk].size).reshape(-1, kinds)
    return counts[:, :-1]


def shares_of(counts: Floats) -> Floats:
    """Counts as shares along the last axis, none of them zero."""
    shares: Floats = (counts + 1) / (counts + 1).sum(axis=-1, keepdims=True)
    return shares


def match_strata(matrix: Floats, counts: Floats) -> Ints:
    """Class records by how well their letters, shuffled, would match the matrix."""
    return quantile_strata(np.log(shares_of(counts) @ matrix.T).sum(axis=1))


def quantile_strata(values: Floats) -> Ints:
    """Each value's stratum, among strata of about one size. Equal values share one."""
    edges = np.sort(values)[np.arange(1, _STRATA) * len(values) // _STRATA]
    strata: Ints = np.searchsorted(edges, values)
    return strata


def is_mere_composition(z: float, stratified_z: float) -> bool:
    """Whether next to nothing of a motif's enrichment is left among records of like composition."""
    return stratified_z < max(_ONE_SIDED_Z, z / 10)


def overlap_weights(counts: Floats, labels: Bools) -> Floats:
    """Each record's chance of being of the other class, which gives both one mean composition."""
    weights: Floats = np.abs(labels - propensities(counts, labels)).clip(1e-6)
    return weights


def propensities(counts: Floats, labels: Bools) -> Floats:
    """Each record's chance of being a positive, judged by its composition alone.

    It is from a logistic regression with a slight ridge, in which the classes count equally.
    """
    shares = shares_of(counts)
    features = np.column_stack([10 * (shares - shares.mean(axis=0)), np.ones(len(labels))])
    balance = 0.5 / np.where(labels, labels.mean(), 1 - labels.mean())
    slopes, chances = np.zeros(features.shape[1]), np.full(len(labels), 0.5)
    for _ in range(_NEWTON_STEPS):
        curvature = features.T * (balance * chances * (1 - chances)) @ features
        gradient = features.T @ (balance * (labels - chances)) - slopes
        slopes += np.linalg.solve(curvature + np.eye(len(slopes)), gradient)
        chances = (1 + np.tanh(features @ slopes / 2)) / 2
    return chances
