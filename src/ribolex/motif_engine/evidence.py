"""Which held-out records hold a motif, and how large and how certain its enrichment is."""

import math
from dataclasses import dataclass, replace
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

_PLACE_WIDTHS, _PLACE_REACH = (7, 15, 31), 50
"""A motif's own place is so many offsets in a row, this near to the middle of the records."""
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
    def odds_ratio(self) -> float:
        return math.sqrt(math.prod(self.odds_ratio_interval))

    @property
    def explained(self) -> float:
        """The share of the positives that hold a site for a reason other than chance."""
        return max(self.share - self.control_share, 0) / max(1 - self.control_share, 1e-9)

    @property
    def least_explained(self) -> float:
        """The lower end of an interval for `explained`."""
        return self._replace(share=self.share - Z95 * self.share_error).explained


class OwnPlace(NamedTuple):
    """The offsets from the records' middle at which a motif's middle is most clearly enriched."""

    first: int
    last: int
    evidence: Evidence
    """Of sites there. Each fold counts at the place that the other folds chose."""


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

    def take(self, chosen: Bools | Ints) -> Self:
        return type(self)(**{name: column[chosen] for name, column in vars(self).items()})

    def levelled(self, strata: Ints) -> Self:
        """With weights that give both classes one mix of `strata`, which are as for `z`."""
        own, size = strata[self.records], strata.max() + 1
        sizes = [np.bincount(own, self.weights * (self.labels == c), size) + 0.5 for c in (0, 1)]
        controls, positives = (each / each.sum() for each in sizes)
        factors = np.abs(self.labels - (positives / (positives + controls))[own])
        return replace(self, weights=self.weights * factors)

    def own_place(self, lengths: Ints, width: int, strata: Ints) -> OwnPlace | None:
        """None unless, within `strata`, it is clearly more enriched at one place than overall."""
        offsets = self.starts + width // 2 - lengths[self.records] // 2
        cells = (offsets + _PLACE_REACH + 1).clip(0, last := 2 * _PLACE_REACH + 2)
        ranges = [(low, low + each) for each in _PLACE_WIDTHS for low in range(1, last - each + 1)]
        lows, highs = np.array([(0, last + 1), *ranges]).T

        def best_range(chosen: Bools) -> int:
            weights = [self.weights * (chosen & (self.labels == c)) for c in (0, 1)]
            sums = np.array([np.bincount(cells + 1, w * self.hits, last + 2) for w in weights])
            held = sums.cumsum(axis=1)[:, highs] - sums.cumsum(axis=1)[:, lows]
            return int(enrichment_z(held[0], held[1], np.sum(weights, axis=1) + 1e-9).argmax())

        if not (best := best_range(np.ones(len(cells), bool))):
            return None
        chosen = np.array([best_range(self.folds != f) for f in range(self.folds.max() + 1)])
        there = (lows[chosen[self.folds]] <= cells) & (cells < highs[chosen[self.folds]])
        placed = replace(self, margins=np.where(there, self.margins, -np.inf))
        narrow, whole = (each.levelled(strata).effect for each in (placed, self))
        if narrow.odds_ratio_interval[0] <= whole.odds_ratio_interval[1]:
            return None
        first, end = (int(each[best]) - _PLACE_REACH - 1 for each in (lows, highs))
        return OwnPlace(first, end - 1, placed)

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
