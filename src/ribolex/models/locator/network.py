"""The network in training: word detectors, dilated blocks over pooled cells, and attention."""

import math
from collections.abc import Callable, Mapping
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from ribolex.core.arrays import Array, Bools, Codes, Floats, Ints
from ribolex.core.study import Study
from ribolex.core.threads import checkpoint, chunks
from ribolex.models.layers import FILTER_WIDTH, LETTER_VECTORS, POOL
from ribolex.models.locator.frames import (
    DILATIONS,
    HEADS,
    PRIOR_PACE,
    UNKNOWN,
    WORD,
    Pieces,
    TrainingPlan,
    cell_count,
    pair_codes,
    weight_shapes,
    word_codes,
)
from ribolex.models.training import Schedule, draw_by_class, train

_UNTRAINED = ("mean", "variance", "word_pace")
_BATCH_LETTERS = 1 << 13


class Network(nn.Module):
    """Gives each frame of `width` letters a log-odds.

    That is the sum of attention heads over the frame's pooled cells, their plain mean, a weight for
    each 7-mer, and a weight for each central dinucleotide.
    """

    def __init__(self, arrays: Mapping[str, Array], width: int, device: torch.device) -> None:
        super().__init__()
        self.width, self.device = width, device
        self.weights: dict[str, Tensor] = {}
        for name, array in arrays.items():
            tensor = torch.tensor(array, dtype=torch.float32, device=device)
            if tensor.ndim == 4:  # A position's channels side by side: much the faster on a CPU.
                tensor = tensor.to(memory_format=torch.channels_last)
            if not name.startswith(_UNTRAINED):
                tensor = nn.Parameter(tensor)
                self.register_parameter(name, tensor)
            self.weights[name] = tensor
        self.eval()

    @classmethod
    def random(cls, plan: TrainingPlan, *, rng: Generator, device: torch.device) -> Self:
        arrays: dict[str, Array] = {}
        for name, shape in weight_shapes(plan.width, plan.channels).items():
            if name.startswith(("filters", "block", "heads")):
                arrays[name] = rng.uniform(-1, 1, shape) / math.sqrt(math.prod(shape[1:]))
            else:
                arrays[name] = np.full(shape, float(name.startswith(("gain", "variance"))))
        arrays["word_pace"][:] = plan.word_pace
        return cls(arrays, plan.width, device)

    def arrays(self) -> dict[str, Array]:
        return {name: each.detach().cpu().numpy().copy() for name, each in self.weights.items()}

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def embed(self, frames: Codes, phase: int) -> Tensor:
        """Letter vectors as (frames, letters, 4), filling whole cells and starting at `phase`."""
        padded = np.full((len(frames), cell_count(self.width) * POOL), UNKNOWN, np.uint8)
        padded[:, phase : phase + self.width] = frames
        return self.tensor(LETTER_VECTORS.take(padded, axis=0))

    def cells(self, letters: Tensor, dropout: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """What the trunk makes of `embed`'s letters, as (frames, cells, channels)."""
        weights = self.weights
        hidden = letters[:, None].permute(0, 3, 1, 2)
        hidden = functional.conv2d(
            hidden, weights["filters"], weights["thresholds"], padding=(0, FILTER_WIDTH // 2)
        )
        hidden = self._normalise(functional.avg_pool2d(hidden.relu_(), (1, POOL)), 0)
        for layer, dilation in enumerate(DILATIONS, 1):
            change = functional.conv2d(
                hidden, weights[f"block{layer}"], padding=(0, dilation), dilation=(1, dilation)
            )
            change = self._normalise(change, layer).relu_()
            hidden = hidden + (dropout(change) if dropout else change)
        return hidden.permute(0, 2, 3, 1).flatten(1, 2)

    def _normalise(self, hidden: Tensor, layer: int) -> Tensor:
        mean, variance, gain, shift = (
            self.weights[f"{name}{layer}"] for name in ("mean", "variance", "gain", "shift")
        )
        return functional.batch_norm(hidden, mean, variance, gain, shift, self.training)

    def pool(self, cells: Tensor, frames: Codes, phase: int, centred: Bools) -> Tensor:
        """The trunk's share of each frame's log-odds. Cells with no known letter do not count."""
        known = np.zeros((len(frames), cells.shape[1] * POOL), bool)
        known[:, phase : phase + self.width] = frames != UNKNOWN
        filled = known.reshape(len(frames), 1, -1, POOL).any(axis=3)
        # The last head has no attention of its own: it is a plain mean.
        outputs = (cells @ self.weights["heads"].T).mT
        attention, logits = torch.split(outputs, [HEADS, HEADS + 1], dim=1)
        pace = self.tensor(centred[:, None, None] * np.float32(PRIOR_PACE))
        attention = functional.pad(attention + pace * self.weights["prior"], (0, 0, 0, 1))
        shares = (attention - 1e4 * self.tensor(np.asarray(~filled))).softmax(dim=2)
        return (shares * logits).sum(dim=(1, 2))

    def linear_terms(self, frames: Codes, centred: Bools) -> Tensor:
        """The share of the bag of words, the central dinucleotides and the intercept."""
        pairs = self._look_up("pairs", pair_codes(frames))
        words = self.word_effects(frames).sum(dim=1)
        is_centred = self.tensor(centred.astype(np.float32))
        intercepts = self._look_up("intercepts", centred.astype(np.int64))
        return words + is_centred * pairs.sum(dim=1) + intercepts

    def word_effects(self, frames: Codes) -> Tensor:
        """What each word of each frame adds to its log-odds."""
        words = word_codes(frames, WORD)
        pace = self.tensor(words < 4**WORD) * self.weights["word_pace"]
        return self._look_up("words", words) * pace

    def _look_up(self, name: str, indices: Array) -> Tensor:
        return self.weights[name].index_select(0, self.tensor(indices.ravel())).view(indices.shape)

    def attribute(self, frames: Codes) -> Floats:
        """Each letter's share of its frame's position-free log-odds.

        A letter gets what it adds over an unknown one, to first order. Gradients can miss all
        the evidence of a diffuse signal, so what they leave unexplained is shared out evenly.
        """
        torch.set_num_threads(1)  # So that rounding cannot depend on the number of cores.
        credits = np.zeros(frames.shape, np.float32)
        for chunk in chunks(len(frames), _BATCH_LETTERS // self.width):
            checkpoint()
            with torch.enable_grad():
                credits[chunk] = self._credits(frames[chunk]).detach().cpu().numpy()
        return credits

    def _credits(self, frames: Codes) -> Tensor:
        centred = np.zeros(len(frames), bool)
        letters = self.embed(frames, 0).requires_grad_()
        logits = self.pool(self.cells(letters), frames, 0, centred)
        (slopes,) = torch.autograd.grad(logits.sum(), letters)
        words = functional.pad(self.word_effects(frames), (WORD - 1,) * 2)
        effects = (slopes * letters).sum(dim=2)[:, : self.width]
        effects += words.unfold(1, WORD, 1).mean(dim=2)
        left = logits + self.linear_terms(frames, centred) - effects.sum(dim=1)
        known = frames != UNKNOWN
        even = known / np.maximum(known.sum(axis=1, keepdims=True), 1).astype(np.float32)
        return effects + left[:, None] * self.tensor(even)


_SCHEDULE = Schedule(rate=0.01, decay=0.3, memory=0.99)
_DROPOUT = 0.1
_ROTATED_SHARE = 0.15
"""These records train the score that knows nothing of position."""


def fit_network(
    study: Study, plan: TrainingPlan, *, rng: Generator, device: torch.device
) -> Network:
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


def _draw_batches(study: Study, plan: TrainingPlan, rng: Generator) -> Ints:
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
