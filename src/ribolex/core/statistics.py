"""Tests of significance, corrections for many tests, intervals and regressions."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, Ints

ALPHA = 0.01
"""The level of every claim of significance."""

_RESAMPLES = 200
_FAR_TAIL = 30


def mid_ranks(values: Floats | Ints) -> Floats:
    """Ranks from 0 to 1. Equal values share the middle of theirs."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[which] / len(values))


def resample_groups(groups: Ints, rng: Generator) -> Iterator[Ints]:
    """A bootstrap of whole groups: for each resample, how often each record is drawn."""
    distinct, which = np.unique(groups, return_inverse=True)
    count = len(distinct)
    for _ in range(_RESAMPLES):
        yield np.bincount(rng.integers(count, size=count), minlength=count)[which]


def false_discovery_rates(p: Floats, false: Floats | None = None) -> Floats:
    """The q-values of Benjamini and Hochberg, along the last axis.

    `false` is how many false findings to expect at or below each p, if not p times their number.
    SciPy's are in `scipy.stats`, which takes longer to import than a short command takes to run.
    """
    count, order = p.shape[-1], np.argsort(p, kind="stable")[..., ::-1]
    ranked = np.take_along_axis(p * count if false is None else false, order, -1)
    q = np.empty(p.shape)
    np.put_along_axis(q, order, np.minimum.accumulate(ranked / np.arange(count, 0, -1), -1), -1)
    return q


def grouped_z(values: Floats, labels: Bools, groups: Ints, strata: Ints | None = None) -> float:
    """A z-score for "positives have higher values", where only groups are independent.

    It is the score test with a cluster-robust variance, after centring within strata. A group of
    n records weighs 1/√n a record, so no large group drowns the rest. For twins that share a
    group it is the paired test. `values` should be bounded, as ranks and indicators are.
    """
    strata = np.zeros(len(values), np.int64) if strata is None else strata
    weights = np.bincount(groups)[groups] ** -0.5
    totals = np.bincount(strata, weights)[strata]
    centred = [x - np.bincount(strata, weights * x)[strata] / totals for x in (values, labels)]
    shares = np.bincount(groups, weights * centred[0] * centred[1])
    # A small class that happens to be uniform hides its variance, which permuting would not.
    sums = [np.bincount(groups, weights * x) for x in centred]
    permuted = (sums[0] @ sums[0]) * (sums[1] @ sums[1]) / len(values)
    spread = math.sqrt(max(shares @ shares, permuted))
    return float(shares.sum() / spread) if spread > 1e-9 else 0.0


def log10_tail(z: float) -> float:
    """log10 of the chance that a standard normal exceeds `z`, without underflow.

    SciPy has this too, but a command would wait longer for that import than for all its tests.
    """
    if not z > _FAR_TAIL:
        return math.log10(math.erfc(z / math.sqrt(2)) / 2)
    ratio = 1 / (z + 1 / (z + 2 / (z + 3 / z)))  # To the density, by Laplace's continued fraction.
    return -z * z / 2 / math.log(10) + math.log10(ratio / math.sqrt(math.tau))


def log10_cross_fitted_p(z: float) -> float:
    """log10 of the one-sided p-value of a z-score that pools the folds of a split.

    Each fold is among the others' training records, which can double the variance of `z`.
    """
    return log10_tail(z / math.sqrt(2))
