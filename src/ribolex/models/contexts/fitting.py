"""Fitting one network: its examples, its loss, and the random search for its sizes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ribolex.core.arrays import Array, Bools, Codes, Floats, Ints
from ribolex.core.jit import vector_kernel
from ribolex.core.progress import track
from ribolex.core.threads import chunks
from ribolex.models.contexts.decomposition import Bags
from ribolex.models.contexts.networks import Network, as_tensor, word_count_sums
from ribolex.models.contexts.scorer import Design, is_positive
from ribolex.models.training import Schedule, draw_by_class, train

BASELINE_SCHEDULE = Schedule(rate=0.003, decay=1.0)
CONTEXT_SCHEDULE = Schedule(rate=0.015, decay=0.1)
FEWEST_SEQUENCES = 1000
"""An epoch draws as from this many sequences at least, so that small studies get enough steps."""


@dataclass(frozen=True, eq=False)
class LabelledBags:
    """Bags, and which of them are bound."""

    bags: Bags
    bound: Bools
    weights: Floats | None = None
    """As `Study.weights`: how often each bag is drawn, relative to others of its class."""

    def take(self, indices: Ints | Bools) -> Self:
        weights = None if self.weights is None else self.weights[indices]
        return type(self)(self.bags.take(indices), self.bound[indices], weights)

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


def fit_baseline(network: Network, training: LabelledBags, *, rng: Generator) -> None:
    """Train NN-BoW on the word counts of whole sequences."""
    _descend(
        network,
        _draw_bags(training, network.design.epochs, rng),
        training.bound,
        lambda chosen: word_count_sums(network, training.bags, chosen),
        BASELINE_SCHEDULE,
        rng,
    )


def fit_contexts(
    network: Network, training: LabelledBags, labels: Bools, *, epoch_contexts: int, rng: Generator
) -> None:
    """Train on a sample of the contexts: neighbours share most letters, so a few stand for all."""
    bags = training.bags
    drawn = _draw_bags(training, network.design.epochs * epoch_contexts, rng)
    _descend(
        network,
        bags.offsets[drawn] + rng.integers(bags.counts[drawn]),
        labels,
        lambda contexts: network(as_tensor(bags.gather(contexts), network), rng),
        CONTEXT_SCHEDULE,
        rng,
    )


def _draw_bags(training: LabelledBags, passes: int, rng: Generator) -> Ints:
    """Bound and unbound bags in turn, each class in shuffled passes over its members.

    The threshold of relabeling presumes balanced classes. A pass has the harmonic mean of the two
    counts from each, so it repeats no member of the rarer class more than twice.
    """
    bound, weights = training.bound, training.weights
    harmonic = 2 * int(bound.sum()) * int((~bound).sum()) // len(bound)
    count = passes * max(harmonic, FEWEST_SEQUENCES // 2)
    return draw_by_class(bound, count, rng, weights).T.ravel()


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


def dropout_mask(count: int, units: int, rng: Generator) -> Codes:
    """Which units each example keeps: one random bit a unit, for dropout of a half."""
    bits = rng.bit_generator.random_raw(count * units // 64 + 1).view(np.uint8)
    return np.unpackbits(bits, count=count * units).reshape(count, units)


def loss_of(network: Network, sums: Tensor, labels: Bools, kept: Codes) -> Tensor:
    """The batch's mean loss."""
    if not sums.is_cpu:
        return layered_loss(network, sums, labels, kept)
    weights = network.bias, network.output.weight, network.output.bias
    loss: Tensor = _FusedLoss.apply(sums, *weights, labels, kept)
    return loss


def layered_loss(network: Network, sums: Tensor, labels: Bools, kept: Codes) -> Tensor:
    """The loss from PyTorch's own layers, for a GPU."""
    hidden = (sums + network.bias).relu() * 2 * torch.from_numpy(kept).to(sums)
    logits = network.output(hidden)[:, 0]
    return binary_cross_entropy_with_logits(logits, torch.from_numpy(labels).to(sums))


class _FusedLoss(torch.autograd.Function):
    """The small layers in one pass. With `sum_rows`, it saves over a third of a fit on a CPU."""

    @staticmethod
    def forward(context: Any, *inputs: Any) -> Tensor:
        *tensors, labels, kept = inputs
        sums, bias, weights, offset = (each.detach().numpy() for each in tensors)
        slopes = [np.zeros_like(each) for each in (sums, bias, weights, offset)]
        context.slopes = slopes
        loss = _loss_and_slopes(sums, bias, weights[0], offset[0], labels, kept, tuple(slopes))
        return torch.scalar_tensor(loss)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        factor = gradient.item()
        return *(torch.from_numpy(each * factor) for each in context.slopes), None, None


@vector_kernel
def _loss_and_slopes(
    sums: Floats,
    bias: Floats,
    weights: Floats,
    offset: float,
    labels: Bools,
    kept: Codes,
    slopes: tuple[Array, ...],
) -> float:
    """The mean loss. `slopes` get its gradient by the sums, bias, weights and offset."""
    by_sums, by_bias, by_weights, by_offset = slopes
    count, zero, loss = len(sums), np.float32(0), 0.0
    for row in range(count):
        total = zero
        for unit in range(len(bias)):
            hidden = max(sums[row, unit] + bias[unit], zero) * np.float32(kept[row, unit])
            by_sums[row, unit] = hidden
            total += hidden * weights[unit]
        logit = 2.0 * total + offset
        loss += max(logit, 0.0) - logit * labels[row] + math.log1p(math.exp(-abs(logit)))
        error = (1 / (1 + math.exp(-logit)) - labels[row]) / count
        by_offset[0] += error
        doubled = np.float32(2 * error)
        for unit in range(len(bias)):
            hidden = by_sums[row, unit]
            slope = doubled * weights[unit] * np.float32(hidden > zero)
            by_weights[0, unit] += doubled * hidden
            by_bias[unit] += slope
            by_sums[row, unit] = slope
    return loss / count


EMBEDDINGS = (8, 16, 32, 64, 128)
UNITS = (16, 32, 64, 128, 256, 512, 1024, 2048)
BATCHES = (32, 64, 128, 256, 512, 1024, 2048)
EPOCHS = range(2, 11)
GAP_STEP = 0.005


@dataclass(frozen=True)
class TuningTrial:
    """A design, and its bag AUPR on training and validation groups."""

    design: Design
    training: float
    validation: float

    @property
    def gap(self) -> float:
        return abs(self.training - self.validation)


def random_search(
    architecture: str, count: int, attempt: Callable[[Design], TuningTrial], *, rng: Generator
) -> list[TuningTrial]:
    """Attempt `count` different combinations from the ranges of Supplemental Note 3."""
    embeddings = EMBEDDINGS[:1] if architecture == "nn-bow" else EMBEDDINGS  # It has none.
    grid = list(product(embeddings, UNITS, BATCHES, EPOCHS))
    designs = [Design(architecture, *grid[i]) for i in rng.permutation(len(grid))[:count]]
    return [attempt(design) for design in track(designs, f"Tuning {architecture}")]


def choose(trials: Sequence[TuningTrial]) -> TuningTrial:
    """The best on validation of those under the least multiple of `GAP_STEP` that admits any."""
    return min(trials, key=lambda trial: (math.floor(trial.gap / GAP_STEP), -trial.validation))
