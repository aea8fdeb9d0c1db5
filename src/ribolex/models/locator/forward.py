"""A trained network, run with NumPy: loading PyTorch would take longer than most predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ribolex.core.arrays import Array, Codes, Floats
from ribolex.core.sequences import Sequences
from ribolex.core.threads import checkpoint, chunks
from ribolex.models.layers import FILTER_WIDTH, POOL, Detectors
from ribolex.models.locator.frames import (
    DILATIONS,
    HEADS,
    LEAST_WIDTH,
    MOST_WIDTH,
    PRIOR_PACE,
    UNKNOWN,
    WORD,
    cell_count,
    pair_codes,
    score_records,
    weight_shapes,
    word_codes,
)
from ribolex.models.protocol import require_shapes

_BATCH_LETTERS = 1 << 13
_EPSILON = 1e-5
"""What PyTorch's batch norm adds to a variance."""


@dataclass(frozen=True, eq=False, repr=False)
class TrainedNetwork:
    """Gives what `network.Network` does, averaged over `phases`.

    Arrays are frame × place × channel. Each frame has its own products of matrices, since BLAS
    rounds a row differently by where it lies among the others.
    """

    weights: Mapping[str, Array]
    width: int
    phases: tuple[int, ...] = tuple(range(POOL))

    def to_arrays(self) -> dict[str, Array]:
        return {**self.weights, "width": np.array([self.width]), "phases": np.array(self.phases)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        (width,), (channels,) = arrays["width"].astype(int).tolist(), arrays["thresholds"].shape
        shapes = weight_shapes(width, channels)
        phases = tuple(arrays["phases"].astype(int).tolist())
        require_shapes(arrays, shapes)
        known_phases = phases and set(phases) <= set(range(POOL))
        if not (LEAST_WIDTH <= width <= MOST_WIDTH and channels and known_phases):
            raise ValueError("These arrays are not a locator's network.")
        return cls({name: arrays[name].astype(np.float32) for name in shapes}, width, phases)

    def score(self, sequences: Sequences, *, centred: bool) -> Floats:
        return score_records(self.score_frames, sequences, self.width, centred)

    def score_frames(self, frames: Codes, centred: bool) -> Floats:
        scores = self._linear_terms(frames, centred)
        for chunk in chunks(len(frames), _BATCH_LETTERS // self.width):
            checkpoint()
            pooled = [self._pooled(frames[chunk], phase, centred) for phase in self.phases]
            scores[chunk] += np.mean(pooled, axis=0)
        return scores

    def _linear_terms(self, frames: Codes, centred: bool) -> Floats:
        words = self.weights["words"] * self.weights["word_pace"]
        words[4**WORD] = 0
        terms = words.take(word_codes(frames, WORD)).sum(axis=1)
        if centred:
            terms += self.weights["pairs"].take(pair_codes(frames)).sum(axis=1)
        return np.asarray(terms + self.weights["intercepts"][int(centred)])

    def _pooled(self, frames: Codes, phase: int, centred: bool) -> Floats:
        """The trunk's share of each frame's log-odds. Cells with no known letter do not count."""
        margin, count = FILTER_WIDTH // 2, cell_count(self.width)
        letters = np.full((len(frames), count * POOL + 2 * margin), UNKNOWN, np.uint8)
        letters[:, margin + phase : margin + phase + self.width] = frames
        outputs = self.weights["heads"] @ self._cells(letters).swapaxes(1, 2)
        # The last head has no attention of its own: it is a plain mean.
        attention = np.zeros_like(outputs[:, HEADS:])
        attention[:, :HEADS] = outputs[:, :HEADS]
        if centred:
            attention[:, :HEADS] += PRIOR_PACE * self.weights["prior"]
        empty = (letters[:, margin:-margin] == UNKNOWN).reshape(-1, 1, count, POOL).all(axis=3)
        attention -= np.float32(1e4) * empty
        shares = np.exp(attention - attention.max(axis=2, keepdims=True))
        means = (shares * outputs[:, HEADS:]).sum(axis=2) / shares.sum(axis=2)
        return np.asarray(means.sum(axis=1))

    def _cells(self, letters: Codes) -> Floats:
        detectors, (scale, shift), blocks = self._layers
        cells = detectors.cells(letters)
        cells *= scale
        cells += shift
        for step, (taps, bias) in zip(DILATIONS, blocks, strict=True):
            change = cells @ taps[1]
            change[:, step:] += cells[:, :-step] @ taps[0]
            change[:, :-step] += cells[:, step:] @ taps[2]
            cells += np.maximum(change, -bias, out=change)
            cells += bias
        return cells

    @cached_property
    def _layers(self) -> tuple[Detectors, tuple[Floats, Floats], list[tuple[Floats, Floats]]]:
        """The weights with each batch norm folded in, and with biases repeated for every cell.

        A bias is added after the rectifier, since relu(x + b) = max(x, −b) + b.
        """
        weights = self.weights

        def norm(layer: int) -> tuple[Floats, Floats]:
            scale = weights[f"gain{layer}"] / np.sqrt(weights[f"variance{layer}"] + _EPSILON)
            return scale, weights[f"shift{layer}"] - scale * weights[f"mean{layer}"]

        def repeated(values: Floats) -> Floats:
            return np.tile(values, (cell_count(self.width), 1))

        def taps(name: str) -> Floats:
            """Tap × input × output."""
            return np.ascontiguousarray(weights[name][:, :, 0].T)

        blocks: list[tuple[Floats, Floats]] = []
        for layer in range(1, len(DILATIONS) + 1):
            scale, shift = norm(layer)
            blocks.append((taps(f"block{layer}") * scale, repeated(shift)))
        detectors = Detectors(np.concatenate(taps("filters")), weights["thresholds"])
        scale, shift = norm(0)
        return detectors, (repeated(scale), repeated(shift)), blocks
