"""Which held-out records hold a motif, and how large and how certain its enrichment is."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.statistics import ALPHA, Z95, effective_weights, enrichment_z, grouped_z
from ribolex.core.study import Study
from ribolex.study.folds import units_and_strata

FEW_POSITIVES = 100
"""With fewer, a motif is also tested by its counts."""
TYPICAL_WIDTH = 6

_STRONG_ODDS, _MODERATE_ODDS = 2.35, 1.6
"""Bounds that the interval of a motif's odds ratio may clear."""
_SECOND_TEST = 1.0
"""What the z of the test by counts pays for being a second one."""
_POWER_Z = 1.0
"""A motif whose expected z clears the threshold by this much is found five times in six."""


class Effect(NamedTuple):
    """The shares of positives and of controls that hold a site. Intervals hold 95%."""

    share: float
    control_share: float
    enrichment: float
    """Their ratio, as if half a control held a site where none does."""
    enrichment_interval: tuple[float, float]
    odds_ratio_interval: tuple[float, float]
    """Unlike the plain ratio, this hardly moves with the score that makes a site."""
    share_error: float
    """The standard error of `share`, were the positives independent."""

    @property
    def strong(self) -> bool:
        return self.odds_ratio_interval[0] >= _STRONG_ODDS

    @property
    def moderate(self) -> bool:
        """Whether it is at least that."""
        return self.odds_ratio_interval[0] >= _MODERATE_ODDS

    @property
    def explained(self) -> float:
        """The share of the positives that hold a site for a reason other than chance."""
        return max(self.share - self.control_share, 0) / max(1 - self.control_share, 1e-9)

    @property
    def least_explained(self) -> float:
        """The lower end of an interval for `explained`."""
        return self._replace(share=self.share - Z95 * self.share_error).explained


@dataclass(frozen=True, eq=False)
class Evidence:
    """Whether each tested record holds a motif, by a version of it that never saw the record."""

    records: Ints
    labels: Bools
    groups: Ints
    weights: Floats
    """Those of the study, which give both classes one mix of strata."""
    folds: Ints
    margins: Floats
    """By how much the record's best match exceeds the score that makes a site."""
    starts: Ints
    """Of that match."""

    @property
    def hits(self) -> Bools:
        return self.margins >= 0

    def take(self, chosen: Bools) -> Self:
        return type(self)(**{name: column[chosen] for name, column in vars(self).items()})

    def z(self, strata: Ints, *, graded: bool = False) -> float:
        """How much more often positives hold it than controls of the same fold and stratum.

        `strata` has a number for each record of the study. With `graded`, the test is of the rank
        of each record's best match, which says more where most records hold a site.
        """
        cells = strata[self.records] * (self.folds.max() + 1) + self.folds
        values = np.searchsorted(np.sort(self.margins), self.margins) if graded else self.hits
        return grouped_z(values.astype(float), self.labels, self.groups, cells)

    def counted_z(self, groups: Ints) -> float:
        """The G-test of the two shares, in effective numbers of `counting_groups`.

        It serves where the positives are few, since `z` cannot exceed the root of their number.
        """
        weights = effective_weights(self.labels, self.weights, groups[self.records])
        holders, totals = (np.bincount(self.labels, weights * x, 2) for x in (self.hits, 1))
        return float(enrichment_z(holders[:1], holders[1:], totals)[0]) - _SECOND_TEST

    def share(self, label: bool) -> float:
        """The share of the positives, or of the controls, that hold it."""
        weights = self.weights * (self.labels == label)
        return float(weights @ self.hits / max(weights.sum(), 1e-9))

    @property
    def surplus(self) -> float:
        """The positives' share less the controls'."""
        return self.share(True) - self.share(False)

    @property
    def effect(self) -> Effect:
        counts = np.bincount(self.labels, minlength=2).clip(1)
        control_share, share = shares = np.array([self.share(False), self.share(True)])
        firm = shares.clip(0.5 / counts, 1 - 0.5 / counts)
        enrichment, odds = share / max(control_share, 0.5 / counts[0]), firm / (1 - firm)
        return Effect(
            float(share),
            float(control_share),
            float(enrichment),
            self._interval(enrichment, firm, 1 / firm),
            self._interval(odds[1] / odds[0], firm, 1 / (firm * (1 - firm))),
            math.sqrt(firm[1] * (1 - firm[1]) / counts[1]),
        )

    def _interval(self, ratio: float, shares: Floats, slopes: Floats) -> tuple[float, float]:
        """By the delta method over whole groups. `slopes` are of the log ratio, by each share."""
        kinds = self.labels.astype(np.int64)
        pulls = self.weights * (slopes * [-1, 1])[kinds] / np.bincount(kinds, self.weights)[kinds]
        by_group = np.bincount(self.groups, pulls * (self.hits - shares[kinds]))
        # A class without any site shows no variance, though it has some.
        independent = pulls**2 @ (shares * (1 - shares))[kinds]
        reach = math.exp(Z95 * math.sqrt(max(by_group @ by_group, independent)))
        return float(ratio / reach), float(ratio * reach)


def counting_groups(study: Study) -> Ints:
    """For `counted_z`: the positives' whole groups, and the controls' separate loci."""
    return np.where(study.labels, study.groups, units_and_strata(study)[0])


def needed_z(tries: int) -> float:
    """The cross-fitted z at which one of `tries` motifs is significant at a family-wise `ALPHA`."""
    return -NormalDist().inv_cdf(ALPHA / tries) * math.sqrt(2)


def least_share(study: Study, counted: Bools, tries: int) -> float | None:
    """The least share of positives that a word must be added to for it to be found, if any.

    The word has `TYPICAL_WIDTH` letters, and chance alone puts it in both classes.
    """
    labels, sequences = study.labels[counted], study.sequences
    if labels.all() or not labels.any():
        return None
    few = study.labels.sum() < FEW_POSITIVES
    units = counting_groups(study) if few else units_and_strata(study)[0]
    weights = effective_weights(labels, study.importance[counted], units[counted])
    totals = np.bincount(labels, weights)
    starts = max(float(np.median(sequences.known_lengths)) - TYPICAL_WIDTH + 1, 1)
    by_chance = -math.expm1(-starts / sequences.alphabet.size**TYPICAL_WIDTH)
    shares = np.arange(1, 1000) / 1000
    unbound, holding = np.full(len(shares), by_chance), by_chance + shares * (1 - by_chance)
    if few:
        z = enrichment_z(unbound * totals[0], holding * totals[1], totals)
        z -= _SECOND_TEST
    else:
        pooled = (unbound * totals[0] + holding * totals[1]) / totals.sum()
        spreads = [
            (share * (1 - pooled) ** 2 + (1 - share) * pooled**2) / total
            for share, total in ((unbound, totals[0]), (holding, totals[1]))
        ]
        z = (holding - unbound) / np.sqrt(spreads[0] + spreads[1])
    found = shares[z >= needed_z(tries) + _POWER_Z]
    return float(found[0]) if found.size else None
