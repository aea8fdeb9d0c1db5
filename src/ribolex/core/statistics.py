"""Tests of significance, corrections for many tests, intervals and regressions."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, Ints

ALPHA = 0.01
"""The level of every claim of significance."""
Z95 = 1.96
"""The standard errors on each side of a 95% interval."""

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


def effective_weights(labels: Bools, weights: Floats, groups: Ints | None = None) -> Floats:
    """Weigh a group of n records as √n, and each class as its effective number of groups.

    Weighted counts can then be tested as if they were plain ones.
    """
    kinds = labels.astype(np.int64)
    members = np.arange(len(labels)) if groups is None else 2 * groups + kinds
    weights = weights / np.sqrt(np.bincount(members)[members])
    squares = np.bincount(kinds, weights * np.bincount(members, weights)[members])
    return np.asarray(weights * (np.bincount(kinds, weights)[kinds] / squares[kinds]))


def enrichment_z(controls: Floats, positives: Floats, totals: Floats) -> Floats:
    """The signed root of the G statistic, for counts of records out of each class's total."""
    pooled = np.clip((controls + positives) / totals.sum(), 1e-12, 1 - 1e-12)
    deviance = _divergence(controls / totals[0], pooled) * totals[0]
    deviance += _divergence(positives / totals[1], pooled) * totals[1]
    return np.asarray(np.sqrt(2 * deviance.clip(0)) * np.sign(positives / totals[1] - pooled))


def binomial_z(successes: Floats, trials: Floats | int, chance: Floats | float) -> Floats:
    """The same for one count, against a known chance of success."""
    rate, due = successes / np.maximum(trials, 1), np.clip(chance, 1e-9, 1 - 1e-9)
    return np.asarray(np.sqrt(2 * trials * _divergence(rate, due).clip(0)) * np.sign(rate - due))


def _divergence(observed: Floats, expected: Floats) -> Floats:
    """The Kullback-Leibler divergence of one chance of success from another, in nats."""
    hit = np.clip(observed, 1e-12, 1 - 1e-12)
    return np.asarray(hit * np.log(hit / expected) + (1 - hit) * np.log((1 - hit) / (1 - expected)))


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


def is_significant(z: float, tests: float = 1) -> bool:
    """Whether a one-sided z-score passes at `ALPHA`, with Bonferroni's correction for `tests`."""
    return log10_tail(z) <= math.log10(ALPHA / tests)


def log10_cross_fitted_p(z: float) -> float:
    """log10 of the one-sided p-value of a z-score that pools the folds of a split.

    Each fold is among the others' training records, which can double the variance of `z`.
    """
    return log10_tail(z / math.sqrt(2))


def sigmoid(logits: Floats) -> Floats:
    return np.tanh(logits * 0.5) * 0.5 + 0.5


def weighted_gram(features: Floats, weights: Floats) -> Floats:
    """XᵀWX for record × feature values, worked out in their own precision."""
    scaled = features * np.sqrt(weights).astype(features.dtype)[:, None]
    return np.asarray(scaled.T @ scaled, np.float64)


def fit_ridge(features: Floats, targets: Floats, weights: Floats, penalty: float) -> Floats:
    """The slopes of a weighted ridge regression with a free intercept."""
    centred = features - np.average(features, axis=0, weights=weights)
    gram = weighted_gram(centred, weights) + penalty * np.eye(features.shape[1])
    return np.linalg.solve(gram, centred.T @ (targets * weights))


class LogisticFit(NamedTuple):
    slopes: Floats
    logits: Floats
    """Of each record."""
    log_posterior: float
    """The log-likelihood, less the penalty."""


def fit_logistic(
    features: Floats,
    targets: Floats | Bools,
    weights: Floats,
    penalties: Floats | float,
    *,
    start: Floats | None = None,
    steps: int = 20,
    tolerance: float = 1e-12,
) -> LogisticFit:
    """A weighted logistic regression with a ridge, by at most `steps` of Newton's method.

    `features` is record × feature, with a column of ones if an intercept is wanted. A target may
    be a share of successes, out of as many trials as its weight. A slope costs half its square
    times its penalty. The fit ends with a step that promises under half `tolerance`, in nats.
    """
    features = features.astype(np.result_type(features, np.float32), copy=False)
    penalties = np.broadcast_to(penalties, features.shape[1])

    def at(slopes: Floats) -> LogisticFit:
        logits = np.asarray(features @ slopes.astype(features.dtype), np.float64)
        likelihood = weights @ (targets * logits - np.logaddexp(0, logits))
        return LogisticFit(slopes, logits, float(likelihood - slopes**2 @ penalties / 2))

    fit = at(np.zeros(features.shape[1]) if start is None else start)
    for _ in range(steps):
        chances = sigmoid(fit.logits)
        errors = (weights * (targets - chances)).astype(features.dtype)
        gradient = errors @ features - penalties * fit.slopes
        hessian = weighted_gram(features, chances * (1 - chances) * weights) + np.diag(penalties)
        step = np.linalg.solve(hessian, gradient)
        moved = at(fit.slopes + step)
        # Far from the peak a whole step can overshoot. Near it, only rounding could say so.
        while step @ gradient > 1e-3 and moved.log_posterior < fit.log_posterior:
            step /= 2
            moved = at(fit.slopes + step)
        fit = moved
        if step @ gradient < tolerance:
            break
    return fit
