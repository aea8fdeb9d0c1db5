"""Training the network on balanced, augmented batches."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ribolex.core.arrays import Ints
from ribolex.core.study import Study
from ribolex.models.layers import POOL
from ribolex.models.locator.frames import UNKNOWN, Pieces
from ribolex.models.locator.network import Network
from ribolex.models.locator.plan import Plan, cell_count
from ribolex.models.training import Schedule, draw_by_class, train

_SCHEDULE = Schedule(rate=0.01, decay=0.3, memory=0.99)
_DROPOUT = 0.1
_ROTATED_SHARE = 0.15
"""These records train the score that knows nothing of position."""


def fit_network(study: Study, plan: Plan, *, rng: Generator, device: torch.device) -> Network:
    """Train on each record's middle frame. A step hides some letters and rotates some records."""
    network = Network.random(plan, rng=rng, device=device)
    middles = Pieces.middles(study.sequences, plan.width)
    size = 2 * plan.pairs
    labels = network.tensor(np.repeat(np.array([1, 0], np.float32), plan.pairs))
    dropout = _Dropout(network, size * cell_count(plan.width) * plan.channels, rng)

    def loss(records: Ints) -> Tensor:
        pieces = _match_lengths(middles.take(records))
        centred = rng.random(size) >= _ROTATED_SHARE
        turns = rng.integers(pieces.lengths) * ~centred
        frames = pieces.frames(study.sequences.codes, plan.width, turns)
        masked = frames.copy()
        masked.put(rng.integers(frames.size, size=round(plan.masked_share * frames.size)), UNKNOWN)
        phase = int(rng.integers(POOL))
        cells = network.cells(network.embed(masked, phase), dropout)
        logits = network.pool(cells, frames, phase, centred) + network.linear_terms(frames, centred)
        return functional.binary_cross_entropy_with_logits(logits, labels)

    train(network, list(_draw_batches(study, plan, rng)), loss, _SCHEDULE)
    return network


def _draw_batches(study: Study, plan: Plan, rng: Generator) -> Ints:
    """Records as (steps, batch): positives, then as many controls, each half by rising length."""
    drawn = draw_by_class(study.labels, plan.steps * plan.pairs, rng, study.weights)
    halves = drawn.reshape(2, plan.steps, plan.pairs)
    order = np.argsort(study.sequences.lengths[halves], axis=2, kind="stable")
    return np.concatenate(np.take_along_axis(halves, order, axis=2), axis=1)


def _match_lengths(batch: Pieces) -> Pieces:
    """Cut each positive and its control to one length, so that length tells the network nothing."""
    return batch.trim(np.tile(batch.lengths.reshape(2, -1).min(axis=0), 2))


class _Dropout:
    """Masks are slices of one drawn at the start: drawing each afresh costs as much as a layer."""

    def __init__(self, network: Network, size: int, rng: Generator) -> None:
        kept = rng.random(2 * size) >= _DROPOUT
        self._factors = network.tensor(kept / np.float32(1 - _DROPOUT))
        self._size, self._rng = size, rng

    def __call__(self, hidden: Tensor) -> Tensor:
        start = int(self._rng.integers(self._size))
        factors = self._factors[start : start + self._size]
        return hidden * factors.as_strided(hidden.shape, hidden.stride())
