"""The network: word detectors, dilated blocks over their pooled cells, and attention."""

import math
from collections.abc import Callable, Mapping
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from ribolex.core.arrays import Array, Bools, Codes, Floats
from ribolex.core.threads import checkpoint, chunks
from ribolex.models.locator.frames import UNKNOWN, Pieces, word_codes
from ribolex.models.locator.plan import (
    CENTRAL_PAIRS,
    DILATIONS,
    FILTER_WIDTH,
    HEADS,
    PAIR_CODES,
    POOL,
    WORD,
    Plan,
    cell_count,
    weight_shapes,
)

_PRIOR_PACE = 15.0
"""Adam moves every weight at one pace, so a factor on a term sets how fast it learns."""
_UNTRAINED = ("mean", "variance", "word_pace")

_BATCH_LETTERS = 1 << 13
_LETTER_VECTORS = np.vstack([2 * np.eye(4) - 0.5, np.zeros(4)]).astype(np.float32)
"""Centred, so that an unknown letter, at zero, is the mean of the four."""


class Network(nn.Module):
    """Gives each frame of `width` letters a log-odds. docs/methods/locator.md has the formula."""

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
    def random(cls, plan: Plan, *, rng: Generator, device: torch.device) -> Self:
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
        return self.tensor(_LETTER_VECTORS.take(padded, axis=0))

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
        pace = self.tensor(centred[:, None, None] * np.float32(_PRIOR_PACE))
        attention = functional.pad(attention + pace * self.weights["prior"], (0, 0, 0, 1))
        shares = (attention - 1e4 * self.tensor(np.asarray(~filled))).softmax(dim=2)
        return (shares * logits).sum(dim=(1, 2))

    def linear_terms(self, frames: Codes, centred: Bools) -> Tensor:
        """The share of the bag of words, the central dinucleotides and the intercept."""
        first = self.width // 2 - CENTRAL_PAIRS // 2 - 1
        codes = word_codes(frames[:, first : first + CENTRAL_PAIRS + 1], 2)
        pairs = self._look_up("pairs", codes + np.arange(CENTRAL_PAIRS) * PAIR_CODES)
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

    def score(self, codes: Codes, pieces: Pieces, *, centred: bool) -> Floats:
        """Each piece's log-odds, averaged over the phases."""

        def mean(frames: Codes) -> Tensor:
            flags = np.full(len(frames), centred)
            total = self.linear_terms(frames, flags)
            for phase in range(POOL):
                cells = self.cells(self.embed(frames, phase))
                total = total + self.pool(cells, frames, phase, flags) / POOL
            return total

        with torch.no_grad():
            return self._in_batches(mean, codes, pieces)

    def attribute(self, codes: Codes, pieces: Pieces) -> Floats:
        """Each letter's share of the position-free log-odds, as (pieces, width).

        A letter gets what it adds over an unknown one, to first order. Gradients can miss all
        the evidence of a diffuse signal, so what they leave unexplained is shared out evenly.
        """

        def credits(frames: Codes) -> Tensor:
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
            return (effects + left[:, None] * self.tensor(even)).detach()

        with torch.enable_grad():
            return self._in_batches(credits, codes, pieces)

    def _in_batches(
        self, function: Callable[[Codes], Tensor], codes: Codes, pieces: Pieces
    ) -> Floats:
        """Batches have one shape and one thread, so that rounding cannot depend on the others."""
        torch.set_num_threads(1)
        size = 16 * max(_BATCH_LETTERS // self.width // 16, 1)
        results = []
        for chunk in chunks(len(pieces), size):
            checkpoint()
            frames = pieces.take(chunk).frames(codes, self.width)
            full = np.resize(frames, (size, self.width))
            results.append(function(full)[: len(frames)].cpu().numpy().copy())
        return np.concatenate(results) if results else np.zeros(0, np.float32)
