"""Accuracy with its uncertainty, and the test of whether there is any signal."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Floats, Ints
from ribolex.core.metrics import (
    ALPHA,
    Ranking,
    grouped_z,
    log10_cross_fitted_p,
    log10_tail,
    mid_ranks,
    resample_groups,
)
from ribolex.core.study import Study
from ribolex.study.splits.folds import Split
from ribolex.study.splits.groups import units_and_strata

MODEL_ALPHA = ALPHA / 2
"""The model gets half of the study's α, since a motif can show a signal too."""


@dataclass(frozen=True, eq=False)
class Accuracy:
    """Intervals hold 95%, from resampling whole groups."""

    curves: tuple[Floats, Floats, Floats]
    """See `Ranking.curves`."""
    auroc: float
    aupr: float
    auroc_interval: tuple[float, float]
    aupr_interval: tuple[float, float]
    positives: int
    controls: int
    log10_p: float

    @property
    def signal(self) -> bool:
        return self.log10_p <= math.log10(MODEL_ALPHA)

    def summary(self) -> dict[str, Any]:
        return {
            "auroc": round(self.auroc, 6),
            "auroc_interval": [round(bound, 6) for bound in self.auroc_interval],
            "aupr": round(self.aupr, 6),
            "aupr_interval": [round(bound, 6) for bound in self.aupr_interval],
            "positives": self.positives,
            "controls": self.controls,
            "log10_p": round(self.log10_p, 2),
        }


def measure(
    study: Study, scores: Floats, *, rng: Generator, split: Split | None = None
) -> Accuracy | None:
    """The accuracy of held-out scores, or None unless both classes have some that count.

    Records count by `Study.weights`. Pass `split` for cross-fitted scores, whose folds are not
    independent of each other.
    """
    counted = ~np.isnan(scores) & (split.counted if split else True)
    labels, scores = study.labels[counted], scores[counted]
    if labels.all() or not labels.any():
        return None
    ranking, weights = Ranking(labels, scores), study.importance[counted]
    areas = ranking.areas(weights)
    draws = resample_groups(study.groups[counted], rng)
    resampled = np.array([areas, *(ranking.areas(draw * weights) for draw in draws)])
    low, high = np.quantile(resampled[~np.isnan(resampled[:, 0])], [0.025, 0.975], axis=0).tolist()
    folds = split.folds[counted] if split else np.zeros(len(labels), np.int64)
    units, strata = (each[counted] for each in units_and_strata(study))
    z = grouped_z(_ranks(scores, folds), labels, units, strata * (folds.max() + 1) + folds)
    return Accuracy(
        ranking.curves(weights),
        *areas,
        auroc_interval=(low[0], high[0]),
        aupr_interval=(low[1], high[1]),
        positives=int(labels.sum()),
        controls=int((~labels).sum()),
        log10_p=log10_cross_fitted_p(z) if split else log10_tail(z),
    )


def _ranks(scores: Floats, strata: Ints) -> Floats:
    """Mid-ranks within each stratum, from 0 to 1."""
    ranks = np.empty(len(scores))
    for stratum in np.unique(strata):
        ranks[strata == stratum] = mid_ranks(scores[strata == stratum])
    return ranks
