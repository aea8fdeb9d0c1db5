"""A relevance vector machine for classification, with basis functions that come and go.

Each weight has its own Gaussian prior, whose variance maximises the marginal likelihood; a variance
of zero prunes the function. Functions are added, re-estimated, exchanged and deleted one at a time,
each given all the others (Tipping & Faul 2003). Row 0 of every array is the bias.
"""

from dataclasses import dataclass

import numpy as np

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.statistics import fit_logistic, sigmoid, weighted_gram

_BIAS_VARIANCE = 100.0
_LABEL_NOISE = 0.002
"""Keeps weights finite where the classes can be told apart without error."""
_LEAST_COST, _FIRST_COST = 1.0, 5.0
"""Nats that the simplest function must bring, and how many more in an empty model."""
_LEAST_GAIN = 0.02
"""Nats of marginal likelihood below which a step is not worth taking."""
_LEAST_NOVELTY = 0.08
"""The share of a newcomer's variance that the model must leave unexplained."""
_MOST_LIKENESS = 0.9
"""The highest correlation of two functions in use. Without these two limits, near-twins enter
with large opposite weights, and neither can be read."""
_EXCHANGE_TOLL = 1.0
"""Nats by which a candidate must beat the function that it replaces."""
_MOST_STEPS = 400


class RelevanceMachine:
    """Logistic regression on the standardized functions in use, at its posterior mode.

    `counts` says how many independent observations each record counts as.
    """

    def __init__(self, labels: Bools, counts: Floats) -> None:
        self.targets = np.where(labels, 1 - _LABEL_NOISE, _LABEL_NOISE)
        self._counts = counts
        self.values: Floats = np.ones((1, len(labels)), np.float32)
        self.variances: Floats = np.array([_BIAS_VARIANCE])
        self._settle(np.zeros(1))

    def _settle(self, start: Floats) -> None:
        """Move the weights to the mode, and bound the likelihood there."""
        penalties = 1 / self.variances
        self.weights, self.logits, self._log_posterior = fit_logistic(
            self.values.T, self.targets, self._counts, penalties, start=start, tolerance=0.5
        )
        self.residuals = (self.targets - sigmoid(self.logits)) * self._counts
        # Jaakkola and Jordan's curvature. Laplace's vanishes where records are classified with
        # certainty, and would make the very function that classifies them look dispensable.
        sizes = np.abs(self.logits) + 1e-6
        self.curvature = np.tanh(sizes / 2) / (2 * sizes) * self._counts
        self._weighted = self.values * self.curvature.astype(np.float32)
        self._gram = weighted_gram(self.values.T, self.curvature)
        self._covariance = np.linalg.inv(self._gram + np.diag(penalties))

    @property
    def evidence(self) -> float:
        """The log marginal likelihood, in nats."""
        volume = np.linalg.slogdet(self._covariance)[1] - np.log(self.variances).sum()
        return self._log_posterior + float(volume) / 2

    def factors(self, values: Floats) -> tuple[Floats, Floats]:
        """Tipping and Faul's sparsity (as a matrix) and quality of functions not in use."""
        cross = np.asarray(values @ self._weighted.T, np.float64)
        sparsity = weighted_gram(values.T, self.curvature) - cross @ self._covariance @ cross.T
        return sparsity, values @ self.residuals.astype(np.float32)

    def select(self, candidates: Floats, costs: Floats, *, most: int, favour: float = 0) -> Ints:
        """Choose at most `most` of the functions in use and the candidates, and refit.

        `costs` is the evidence, in nats, that each of those must bring, and `favour` is each
        candidate's head start in an exchange. Returns the indices of the chosen, counting first
        the functions in use, less the bias, and then the candidates.
        """
        cross = np.asarray(candidates @ self._weighted.T, np.float64)
        gram = np.block(
            [[self._gram, cross.T], [cross, weighted_gram(candidates.T, self.curvature)]]
        )
        used = gram[:, : len(self.values)]
        pull = (self.curvature * self.logits + self.residuals).astype(np.float32)
        fit = np.concatenate([self.values @ pull, candidates @ pull]).astype(np.float64)
        evidence = _Evidence(
            sparsity=gram - used @ self._covariance @ used.T,
            quality=fit - used @ (self._covariance @ fit[: len(self.values)]),
            variances=np.pad(self.variances, (0, len(candidates))),
            floors=_LEAST_NOVELTY * gram.diagonal() + 1e-9,
            costs=np.append(0, costs),
            tolls=_EXCHANGE_TOLL - favour * (np.arange(len(gram)) >= len(self.values)),
            likeness=_likeness(gram),
        )
        for _ in range(_MOST_STEPS):
            if not evidence.improve(most):
                break
        chosen = np.flatnonzero(evidence.variances)
        old, new = np.split(chosen, [np.searchsorted(chosen, len(self.values))])
        self.values = np.concatenate([self.values[old], candidates[new - len(self.values)]])
        self.variances = evidence.variances[chosen]
        self._settle(self.variances * evidence.quality[chosen])
        return chosen[1:] - 1


@dataclass
class _Evidence:
    """The marginal likelihood of a pool of functions, as their prior variances change.

    With C the covariance of the targets under the model, `sparsity` is ΦᵀC⁻¹Φ and `quality` is
    ΦᵀC⁻¹t. Every step changes both by rank one, whatever the number of records. A function whose
    sparsity is under its floor cannot enter; `likeness` holds absolute correlations.
    """

    sparsity: Floats
    quality: Floats
    variances: Floats
    floors: Floats
    costs: Floats
    tolls: Floats
    likeness: Floats

    def improve(self, most: int) -> bool:
        """Take the step that gains most, if any gains enough."""
        used = self.variances > 0
        count = int(used.sum()) - 1
        # Naming one more of many takes fewer nats, the more have been named.
        costs = np.maximum(self.costs - np.log1p(count), _LEAST_COST + _FIRST_COST / (1 + count))
        s, q = self.sparsity.diagonal() * self._inflation, self.quality * self._inflation
        ratio = 1 + self.variances * np.maximum(s, 0)
        worth = np.where(used, (q * q * self.variances / ratio - np.log(ratio)) / 2 - costs, 0)
        rivals, twins = self._rivals(worth, full=count >= most)

        best, variances = _peak(s, q, np.where(used, 1e-9, self.floors))
        gains = np.maximum(best - costs, 0) - worth
        gains[0] = gains[~used & ((twins > 0) | (count >= most))] = 0

        heir_best, heir_variances = _peak(*self._without(rivals), self.floors)
        exchanges = heir_best - worth[rivals] - np.maximum(costs, costs[rivals]) - self.tolls
        crowded = (twins > 1) & (self.tolls > 0)
        exchanges[used | crowded | (rivals == 0) | (heir_variances == 0)] = 0

        index, heir = int(gains.argmax()), int(exchanges.argmax())
        if max(gains[index], exchanges[heir]) < _LEAST_GAIN:
            return False
        if exchanges[heir] > gains[index]:
            self._set(rivals[heir], 0)
            self._set(heir, heir_variances[heir])
            # To come back, the rival must make up the heir's head start, or the two would cycle.
            self.tolls[rivals[heir]] += _EXCHANGE_TOLL - self.tolls[heir]
        else:
            self._set(index, variances[index] if best[index] > costs[index] else 0)
        return True

    @property
    def _inflation(self) -> Floats:
        """What turns a function's factors into those that it has when it is itself left out."""
        return 1 / np.maximum(1 - self.variances * self.sparsity.diagonal(), 1e-12)

    def _rivals(self, worth: Floats, *, full: bool) -> tuple[Ints, Ints]:
        """The member that each candidate might replace, and how many members are its near-twins.

        It is the member most like it or, where none is and there is no room, the weakest.
        """
        members = np.flatnonzero(self.variances)
        likeness = self.likeness[members]
        rivals = members[likeness.argmax(axis=0)]
        if full:
            weakest = members[1:][worth[members[1:]].argmin()]
            rivals[likeness.max(axis=0) < _MOST_LIKENESS / 2] = weakest
        return rivals, (likeness > _MOST_LIKENESS).sum(axis=0)

    def _without(self, rivals: Ints) -> tuple[Floats, Floats]:
        """Each function's sparsity and quality, were its rival deleted."""
        shared = self.sparsity[np.arange(len(rivals)), rivals]
        share = shared * (self.variances * self._inflation)[rivals]
        sparsity = self.sparsity.diagonal() + share * shared
        return sparsity, self.quality + share * self.quality[rivals]

    def _set(self, index: int, variance: float) -> None:
        change, row = variance - self.variances[index], self.sparsity[index].copy()
        scaled = row * change / max(1 + change * row[index], 1e-12)
        self.quality -= scaled * self.quality[index]
        self.sparsity -= np.outer(scaled, row)
        self.variances[index] = variance


def _peak(s: Floats, q: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """The most that each function can add to the log marginal likelihood, and at what variance.

    `s` and `q` are its sparsity and quality, given all the others.
    """
    safe = np.maximum(s, floors)
    ratio = np.where(s > floors, np.maximum(q * q / safe, 1), 1)
    return (ratio - 1 - np.log(ratio)) / 2, (ratio - 1) / safe


def _likeness(gram: Floats) -> Floats:
    covariance = gram - np.outer(gram[0], gram[0]) / gram[0, 0]
    scales = np.sqrt(np.abs(covariance.diagonal())) + 1e-4
    return np.asarray(np.abs(covariance) / scales / scales[:, None], np.float32)
