"""Fitting the baseline to sequences, and a network to labelled contexts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.threads import chunks
from ribolex.models.contexts.decomposition import Bags
from ribolex.models.contexts.loss import dropout_mask, loss_of
from ribolex.models.contexts.networks import Network
from ribolex.models.contexts.scoring import as_tensor, is_positive, word_count_sums
from ribolex.models.training import Schedule, draw_by_class, train

BASELINE_SCHEDULE = Schedule(rate=0.003, decay=1.0)
CONTEXT_SCHEDULE = Schedule(rate=0.015, decay=0.1)
FEWEST_SEQUENCES = 1000
"""An epoch draws as from this many sequences at least, so that small studies get enough steps."""


@dataclass(frozen=True, eq=False)
class Labelled:
    """Bags, and which of them are bound."""

    bags: Bags
    bound: Bools

    def take(self, indices: Ints | Bools) -> Self:
        return type(self)(self.bags.take(indices), self.bound[indices])

    def inherited(self) -> Bools:
        """Each context's label where it takes its bag's."""
        return np.repeat(self.bound, self.bags.counts)

    def relabeled(self, logits: Floats, threshold: float) -> Bools:
        """Each context's label, given the logits of all contexts or of the bound bags' alone.

        A demoted context may return, and a context of an unbound bag never changes.
        """
        inherited = self.inherited()
        free = logits[inherited] if len(logits) == len(inherited) else logits
        labels = np.zeros_like(inherited)
        labels[inherited] = is_positive(free, threshold)
        return labels

    @property
    def has_both(self) -> bool:
        return bool(self.bound.any() and not self.bound.all())


def fit_baseline(network: Network, training: Labelled, *, rng: Generator) -> None:
    """Train NN-BoW on the word counts of whole sequences."""
    _descend(
        network,
        _draw_bags(training.bound, network.design.epochs, rng),
        training.bound,
        lambda chosen: word_count_sums(network, training.bags, chosen),
        BASELINE_SCHEDULE,
        rng,
    )


def fit_contexts(
    network: Network, training: Labelled, labels: Bools, *, epoch_contexts: int, rng: Generator
) -> None:
    """Train on a sample of the contexts: neighbours share most letters, so a few stand for all."""
    bags = training.bags
    drawn = _draw_bags(training.bound, network.design.epochs * epoch_contexts, rng)
    _descend(
        network,
        bags.offsets[drawn] + rng.integers(bags.counts[drawn]),
        labels,
        lambda contexts: network(as_tensor(bags.gather(contexts), network)),
        CONTEXT_SCHEDULE,
        rng,
    )


def _draw_bags(bound: Bools, passes: int, rng: Generator) -> Ints:
    """Bound and unbound bags in turn, each class in shuffled passes over its members.

    The threshold of relabeling presumes balanced classes. A pass has the harmonic mean of the two
    counts from each, so it repeats no member of the rarer class more than twice.
    """
    harmonic = 2 * int(bound.sum()) * int((~bound).sum()) // len(bound)
    return draw_by_class(bound, passes * max(harmonic, FEWEST_SEQUENCES // 2), rng).T.ravel()


def _descend(
    network: Network,
    order: Ints,
    labels: Bools,
    sums_of: Callable[[Ints], torch.Tensor],
    schedule: Schedule,
    rng: Generator,
) -> None:
    def loss(batch: Ints) -> torch.Tensor:
        kept = dropout_mask(len(batch), network.design.units, rng)
        return loss_of(network, sums_of(batch), labels[batch], kept)

    batches = [order[chunk] for chunk in chunks(len(order), network.design.batch)]
    train(network, batches, loss, schedule)
