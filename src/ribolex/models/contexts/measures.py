"""What the paper measures at each stage: AUPR of instances and bags, and witness rates."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, sum_pieces
from ribolex.core.metrics import Ranking
from ribolex.models.contexts.fitting import Labelled
from ribolex.models.contexts.networks import Network
from ribolex.models.contexts.scoring import (
    bag_logits,
    context_logits,
    is_positive,
    sequence_logits,
)
from ribolex.models.training import class_members
from ribolex.options.models import BAG_SCORES

_MOST_INSTANCES = 100_000
_MOST_OF_A_CLASS = 1000


@dataclass(frozen=True, eq=False)
class Measures:
    """One network on one set of bags. A figure that the bags cannot give is NaN."""

    instance_aupr: float
    """Agreement with the labels of the stage before: no context has a known label."""
    bag_aupr: dict[str, float]
    """Under each of `BAG_SCORES`."""
    global_witness_rate: float
    local_witness_rates: Floats
    """The share of positive contexts in each bound bag."""

    @property
    def local_witness_rate(self) -> float:
        rates = self.local_witness_rates
        return float(rates.mean()) if len(rates) else math.nan

    def instance_gap(self, other: "Measures") -> float:
        return abs(self.instance_aupr - other.instance_aupr)

    def bag_gap(self, other: "Measures", bag_score: str) -> float:
        return abs(self.bag_aupr[bag_score] - other.bag_aupr[bag_score])


class Judge:
    """Measures stage after stage on the same bags, and keeps their labels of the last round."""

    def __init__(
        self, labelled: Labelled, threshold: float, *, rng: Generator, balanced: bool = False
    ) -> None:
        """With `balanced`, the classes weigh the same in AUPR, so that two sets can be compared."""
        self.labelled, self.threshold = labelled, threshold
        bound, count = labelled.bound, labelled.bags.context_count
        sizes = np.where(bound, bound.sum(), (~bound).sum())
        self._weights = 1 / sizes if balanced else np.ones(len(bound))
        self._instances = rng.choice(count, min(count, _MOST_INSTANCES), replace=False)
        self._instance_weights = self._weights[labelled.bags.locate(self._instances)[0]]
        self._labels = labelled.inherited()

    @classmethod
    def sampling(cls, labelled: Labelled, threshold: float, *, rng: Generator) -> "Judge":
        """A balanced judge of enough of the bags to choose by."""
        classes = class_members(labelled.bound)
        chosen = np.concatenate([rng.permutation(each)[:_MOST_OF_A_CLASS] for each in classes])
        return cls(labelled.take(chosen), threshold, rng=rng, balanced=True)

    def measure(self, network: Network, *, relabel: bool = False) -> Measures:
        """With `relabel`, the next stage is compared with this network's labels."""
        bags, bound = self.labelled.bags, self.labelled.bound
        logits = context_logits(network, bags)
        positive = is_positive(logits, self.threshold)
        measures = Measures(
            _aupr(self._labels[self._instances], logits[self._instances], self._instance_weights),
            {
                kind: _aupr(bound, bag_logits(logits, bags.offsets, kind), self._weights)
                for kind in BAG_SCORES
            },
            float(positive.mean()) if len(bags) else math.nan,
            (sum_pieces(positive, bags.offsets) / bags.counts)[bound],
        )
        if relabel:
            self._labels = self.labelled.relabeled(logits, self.threshold)
        return measures

    def baseline_aupr(self, baseline: Network) -> float:
        """The baseline's AUPR on whole sequences."""
        logits = sequence_logits(baseline, self.labelled.bags)
        return _aupr(self.labelled.bound, logits, self._weights)


def _aupr(labels: Bools, scores: Floats, weights: Floats) -> float:
    if labels.all() or not labels.any():
        return math.nan
    return Ranking(labels, scores).areas(weights)[1]
