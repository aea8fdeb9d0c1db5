"""Which sites change between two conditions, relative to their RNA's abundance.

A site's share of its own and its yardstick's cDNAs is beta-binomial. Its *dispersion* is the
variance that replicates add to the logit of that share: the square of their CV. Arrays of counts
are site × library.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy.special import erfc, gammaln, softmax

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.statistics import false_discovery_rates, sigmoid
from ribolex.core.threads import checkpoint
from ribolex.genome.abundance import Abundance

_DISPERSIONS = np.geomspace(0.005, 8, 17)
_USUAL, _SHARED_INPUT = 0.1, 0.05
"""What is assumed at first or without replicates, and for an input that has no replicate."""
_SPREADS, _OUTLYING = (0.3, 0.5, 0.8, 1.2, 1.8), 1e-3
"""Dispersions are log-normal with one of these spreads, but for this share, which may have any."""
_SITES_PER_PRIOR, _MOST_PRIORS, _MOST_SAMPLED = 300, 12, 5000
_RIDGE = 0.02
"""Keeps an estimate finite where one condition has no cDNA."""
_SUSPECT_Z, _ROUNDS = 2.5, 6
_LEVEL_PRECISION = 100
"""That of a few dozen sites, so that a change at a handful is not taken for the libraries'."""
_WIDEST_ERROR = 1.0
"""A site is untestable if its natural log fold change could be known no better than this."""
_FEWEST_ELSEWHERE = 3
"""Or if it has fewer cDNAs outside its richest library, whose stack may be an artefact."""
_MARGIN = 1.05
"""A deviance of so few libraries runs a little above its χ² distribution."""
_CLEAR, _EVEN_SITES, _MIXING_STEPS = 0.05, 10, 50
_SCALES = np.geomspace(0.05, 3.2, 7)
"""True log fold changes are a mixture of normal distributions of these widths."""


class Changes(NamedTuple):
    """One value for each site, but for the last two. `p` and `q` are NaN where it is untestable."""

    log2fc: Floats
    """Shrunken."""
    raw_log2fc: Floats
    p: Floats
    q: Floats
    cv: float
    """The median between replicates, beyond sampling."""
    shift: float
    """The typical site's log2 fold change, which was taken off every site's."""


def design_of(treated: Bools, batches: Ints) -> Floats:
    """Library × coefficient: one for each batch, and last the condition's."""
    return np.column_stack([np.eye(batches.max() + 1)[batches], treated - 0.5])


@dataclass(frozen=True, eq=False)
class _Shares:
    """The regression of each site's share, in which `offsets` are known parts of the logit."""

    cdnas: Floats
    totals: Floats
    offsets: Floats
    design: Floats

    def chances(self, slopes: Floats) -> Floats:
        logits = slopes @ self.design.T[: slopes.shape[1]] + self.offsets
        return sigmoid(logits).clip(1e-7, 1 - 1e-7)

    def working(self, slopes: Floats, dispersion: Floats | float) -> tuple[Floats, Floats]:
        """Each count's quasi-score, and its information, about its logit."""
        chances = self.chances(slopes)
        binomial = chances * (1 - chances)
        inflation = 1 + dispersion * self._pairs * binomial
        return (self.cdnas - self.totals * chances) / inflation, self.totals * binomial / inflation

    @cached_property
    def _pairs(self) -> Floats:
        return np.maximum(self.totals - 1, 1e-3)

    def curvature(self, information: Floats, size: int) -> Floats:
        columns = self.design[:, :size]
        products = columns[..., None] * columns[:, None]
        return np.tensordot(information, products, 1) + _RIDGE * np.eye(size)

    def fit(self, slopes: Floats, dispersion: Floats | float, steps: int) -> Floats:
        """Improve the slopes, by Fisher scoring. Without the last, the condition has no effect."""
        size = slopes.shape[1]
        for _ in range(steps):
            scores, information = self.working(slopes, dispersion)
            gradient = scores @ self.design[:, :size] - _RIDGE * slopes
            step = np.linalg.solve(self.curvature(information, size), gradient[..., None])[..., 0]
            slopes = slopes + step / np.abs(step).max(axis=1, keepdims=True).clip(1)
        return slopes

    def errors(self, slopes: Floats, dispersion: Floats | float) -> Floats:
        """The standard error of the condition's effect."""
        curvature = self.curvature(self.working(slopes, dispersion)[1], self.design.shape[1])
        return np.asarray(np.sqrt(np.linalg.inv(curvature)[:, -1, -1]))

    def z(self, null: Floats, full: Floats, dispersion: Floats | float) -> Floats:
        """The root of the quasi-deviance that the condition explains."""
        edge = np.sqrt(0.25 + 1 / (dispersion * self._pairs)) - 0.5

        def quasi_likelihood(slopes: Floats) -> Floats:
            chances, rest, pad = self.chances(slopes), self.totals - self.cdnas, edge * self.totals
            plain = self.cdnas * np.log(chances) + rest * np.log1p(-chances)
            noise = (self.cdnas + pad) * np.log1p(chances / edge)
            noise += (rest + pad) * np.log1p((1 - chances) / edge)
            return np.asarray((plain - noise / (1 + 2 * edge)).sum(axis=1))

        return np.asarray(np.sqrt(2 * (quasi_likelihood(full) - quasi_likelihood(null)).clip(0)))

    def evidence(self, slopes: Floats, dispersion: float) -> Floats:
        """The log-likelihood of a dispersion, with Cox and Reid's allowance for the slopes."""
        chances = self.chances(slopes)
        ours, theirs = 1 / (dispersion * (1 - chances)), 1 / (dispersion * chances)
        likelihood = _rising(ours, self.cdnas) + _rising(theirs, self.totals - self.cdnas)
        likelihood -= _rising(ours + theirs, self.totals)
        curvature = self.curvature(self.working(slopes, dispersion)[1], slopes.shape[1])
        return np.asarray(np.sum(likelihood, axis=1) - np.linalg.slogdet(curvature)[1] / 2)


def _rising(shapes: Floats, counts: Floats) -> Floats:
    return np.asarray(gammaln(shapes + counts) - gammaln(shapes))


def find_changes(abundance: Abundance, design: Floats, sharers: Ints) -> Changes:
    """Test each site. `sharers` says for each library how many have its input, itself included."""
    shares, null, full, levels = _normalized(abundance, design)
    # An input that several libraries share is no more certain for that.
    unseen = (sharers - 1) / (abundance.background + 1) + _SHARED_INPUT * sharers * (sharers > 1)
    replicated, grid = len(design) > design.shape[1], []
    blind_errors = shares.errors(null, _USUAL + unseen)
    for dispersion in _DISPERSIONS:
        checkpoint()
        whole = dispersion + unseen
        null, full = shares.fit(null, whole, 2), shares.fit(full, whole, 2)
        estimates = shares.z(null, full, whole), full[:, -1], shares.errors(null, whole)
        grid.append((shares.evidence(full, dispersion), *estimates))
    evidence, z, slopes, errors = np.transpose(grid, (1, 2, 0))
    # Where a condition has no cDNA, the curvature at the estimate would write off a clear change.
    errors = np.where(z > 1, np.abs(slopes) / z.clip(1), errors)
    assumed = np.eye(len(_DISPERSIONS))[np.searchsorted(_DISPERSIONS, _USUAL)]
    belief = _posterior(evidence, abundance.cdnas.sum(axis=1)) if replicated else assumed
    tails = erfc(z / np.sqrt(2 * _MARGIN))
    p, slopes, errors = ((belief * each).sum(axis=1) for each in (tails, slopes, errors))
    others = abundance.cdnas.sum(axis=1) - abundance.cdnas.max(axis=1)
    testable = (blind_errors <= _WIDEST_ERROR) & (others >= _FEWEST_ELSEWHERE) & replicated
    q = np.full(len(p), np.nan)
    q[testable] = _directed_rates(p[testable], slopes[testable] > 0)
    cv = np.sqrt(np.median(belief @ _DISPERSIONS)) if replicated else np.nan
    # Errors that are only assumed cannot teach a prior, which is then a standard normal.
    shrunken = _shrunken(slopes, errors) if replicated else slopes / (1 + errors**2)
    shift, bit = np.linalg.lstsq(design, levels)[0][-1], np.log(2)
    return Changes(shrunken / bit, slopes / bit, np.where(testable, p, np.nan), q, cv, shift / bit)


def _normalized(abundance: Abundance, design: Floats) -> tuple[_Shares, Floats, Floats, Floats]:
    """The regression, its slopes without and with the condition, and each library's level.

    A level is how much more a library has at the typical site, as a cleaner one does. A site that
    seems to change has little say in it, and none in its neighbours' yardsticks.
    """
    cdnas, levels = abundance.cdnas, np.zeros(len(design))
    z: Floats = np.zeros(len(cdnas))
    null = np.zeros((len(z), design.shape[1] - 1))
    for _ in range(_ROUNDS):
        # At this weight, a strong site brings no more noise to a yardstick than sampling does.
        yardstick = abundance.yardstick((z < _SUSPECT_Z) / (1 + _USUAL * cdnas.mean(axis=1)))
        # The other sites in a yardstick rise with the level too.
        exposed = (abundance.background.sum(axis=1) + 1) / (yardstick.sum(axis=1) + 1)
        offsets = abundance.depths + np.outer(exposed, levels)
        shares = _Shares(cdnas, cdnas + yardstick, offsets, design)
        null = shares.fit(null, _USUAL, 3 if null.any() else 10)
        full = shares.fit(np.pad(null, ((0, 0), (0, 1))), _USUAL, 4)
        z, (scores, information) = shares.z(null, full, _USUAL), shares.working(null, _USUAL)
        say = exposed * np.exp(-((z / _SUSPECT_Z) ** 2) * levels.any())
        pull = say @ scores - _LEVEL_PRECISION * levels
        levels = levels + pull / (say * exposed @ information + _LEVEL_PRECISION)
    return shares, null, full, levels


def _posterior(evidence: Floats, strengths: Floats) -> Floats:
    """Site × dispersion: its chance, under a prior that is learned from sites of like strength."""
    logs = np.log(_DISPERSIONS)
    centres = np.linspace(logs[0], logs[-1], 3 * len(logs))[:, None]
    priors = softmax(np.vstack([-(((logs - centres) / each) ** 2) / 2 for each in _SPREADS]), 1)
    priors += _OUTLYING / len(logs)
    belief = softmax(evidence, 1)
    count = np.clip(len(belief) // _SITES_PER_PRIOR, 1, _MOST_PRIORS)
    for alike in np.array_split(np.argsort(strengths, kind="stable"), count):
        sample = belief[alike[:: len(alike) // _MOST_SAMPLED + 1]]
        belief[alike] *= softmax(np.log(sample @ priors.T).sum(axis=0)) @ priors
    return np.asarray(belief / belief.sum(axis=1, keepdims=True))


def _directed_rates(p: Floats, up: Bools) -> Floats:
    """q-values that spend more of the error rate on the way that most changes go.

    Where Benjamini and Hochberg's find nothing, these are theirs.
    """
    found = up[false_discovery_rates(p) <= _CLEAR]
    share = (found.sum() + _EVEN_SITES / 2) / (len(found) + _EVEN_SITES)
    return false_discovery_rates(p / (2 * np.where(up, share, 1 - share))).clip(p, 1)


def _shrunken(slopes: Floats, errors: Floats) -> Floats:
    """The posterior means, under a prior that is learned from all the sites."""
    variances = errors[:, None] ** 2 + _SCALES**2
    fits = softmax(-(slopes[:, None] ** 2 / variances + np.log(variances)) / 2, 1)
    mix = np.full(len(_SCALES), 1 / len(_SCALES))
    for _ in range(_MIXING_STEPS):
        mix = (mix * (1 / (fits @ mix) @ fits) + 1) / (len(slopes) + len(mix))
    return np.asarray(slopes * ((fits * _SCALES**2 / variances) @ mix) / (fits @ mix))
