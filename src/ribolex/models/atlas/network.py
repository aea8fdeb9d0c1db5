"""One member of the atlas, run with NumPy so that using an atlas never loads PyTorch.

Word detectors are pooled into cells, dilated blocks join neighbouring cells, and a hidden layer
reads the whole window. No layer is padded. The nucleotides around the site enter by a branch of
their own, since they tell of crosslinking more than of binding.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Codes, Floats, Ints
from ribolex.core.threads import chunks, thread_map
from ribolex.models.atlas.sites import WINDOW
from ribolex.models.layers import FILTER_WIDTH, LETTER_VECTORS, POOL, Detectors, dot_products

SPAN = 96
"""Nucleotides of a window that the trunk reads. Training moves them about within the window."""
SHIFTS = WINDOW - SPAN + 1
CELLS = (SPAN - FILTER_WIDTH + 1) // POOL
DILATIONS = (1, 2, 3)
LAST_CELLS = CELLS - 2 * sum(DILATIONS)
CHANNELS = 96
MEANS = 4
"""How many position-weighted means of the last cells the hidden layer reads."""
HIDDEN = 256
CENTRE = slice(WINDOW // 2 - 7, WINDOW // 2 + 8)
CENTRE_UNITS = 128

_BATCH, _STRETCH = 32, 512
"""Windows, and positions, in one pass. With one shape, rounding cannot depend on the others."""


def weight_shapes(experiments: int) -> dict[str, tuple[int, ...]]:
    """Each layer is inputs × outputs."""
    biased = {
        "filters": (FILTER_WIDTH * RNA.size, CHANNELS),
        **{f"block{dilation}": (3 * CHANNELS, CHANNELS) for dilation in DILATIONS},
        "hidden": ((MEANS + 1) * CHANNELS, HIDDEN),
        "outputs": (HIDDEN, experiments),
        "centre": ((CENTRE.stop - CENTRE.start) * RNA.size + HIDDEN, CENTRE_UNITS),
        "centre_outputs": (CENTRE_UNITS, experiments),
    }
    biases = {f"{name}_bias": shape[1:] for name, shape in biased.items()}
    return {**biased, **biases, "means": (MEANS, LAST_CELLS)}


class Outputs(NamedTuple):
    """Window × experiment: the log-odds of this experiment's site against another protein's."""

    centred: Floats
    """For a window whose middle is the site."""
    free: Floats
    """Without the branch for the central nucleotides."""


class Network:
    """A member's weights. Its file holds them in half precision."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.width = len(arrays["outputs_bias"])
        """The number of experiments."""
        shapes = weight_shapes(self.width)
        if any(arrays[name].shape != shape for name, shape in shapes.items()):
            raise ValueError("These are not the weights of an atlas.")
        self._weights = {name: np.asfortranarray(arrays[name], np.float32) for name in shapes}
        self._detectors = Detectors(self._weights["filters"], self._weights["filters_bias"])

    def to_arrays(self) -> dict[str, Array]:
        return {name: each.astype(np.float16) for name, each in self._weights.items()}

    def select(self, columns: Ints) -> Network:
        """The same for only these experiments."""
        own = {
            name: each[..., columns] for name, each in self._weights.items() if "outputs" in name
        }
        return Network(self._weights | own)

    def outputs(self, windows: Codes, shift: int = SHIFTS // 2) -> Outputs:
        """For window × `WINDOW` codes, of which the trunk reads those from `shift` on."""
        found = np.zeros((2, len(windows), self.width), np.float32)

        def fill(chunk: slice) -> None:
            codes = np.resize(windows[chunk], (_BATCH, WINDOW))
            (hidden,) = self._hidden(codes[:, shift : shift + SPAN])
            free = self._layer("outputs", hidden)
            central = LETTER_VECTORS.take(codes[:, CENTRE], axis=0).reshape(_BATCH, -1)
            centre = self._units("centre", np.hstack([central, hidden]))
            centred = free + self._layer("centre_outputs", centre)
            found[:, chunk] = np.stack([centred, free])[:, : chunk.stop - chunk.start]

        thread_map(fill, chunks(len(windows), _BATCH))
        return Outputs(*found)

    def along(self, codes: Codes) -> Floats:
        """Position × experiment: the free outputs for the window around every nucleotide.

        Windows that start `POOL` apart share their cells, so this takes a tenth of the time.
        """
        padded = np.pad(codes, (SPAN // 2, SPAN + _STRETCH), constant_values=RNA.size)
        rows = sliding_window_view(padded, _STRETCH + SPAN - POOL)
        found = np.zeros((len(codes), self.width), np.float32)

        def fill(chunk: slice) -> None:
            hidden = self._hidden(rows[chunk.start : chunk.start + POOL])
            free = self._layer("outputs", hidden).reshape(_STRETCH, -1)
            found[chunk] = free[: chunk.stop - chunk.start]

        thread_map(fill, chunks(len(codes), _STRETCH))
        return found

    def _hidden(self, codes: Codes) -> Floats:
        """Start × row × unit, for every `POOL`-th start of `SPAN` letters in each row.

        Position comes first in every array, so that a run of cells is one block of memory.
        """
        cells = np.ascontiguousarray(self._detectors.cells(codes).swapaxes(0, 1))
        composition = _running_means(np.full((1, CELLS), 1 / CELLS, np.float32), cells)
        for step in DILATIONS:
            taps = cells[: -2 * step], cells[step:-step], cells[2 * step :]
            cells = taps[1] + self._units(f"block{step}", np.concatenate(taps, axis=2))
        means = _running_means(self._weights["means"], cells)
        return self._units("hidden", np.concatenate([*means, *composition], axis=2))

    def _layer(self, name: str, inputs: Floats) -> Floats:
        sums = dot_products(inputs.reshape(-1, inputs.shape[-1]), self._weights[name].T)
        sums += self._weights[f"{name}_bias"]
        return sums.reshape(*inputs.shape[:-1], -1)

    def _units(self, name: str, inputs: Floats) -> Floats:
        sums = self._layer(name, inputs)
        return np.maximum(sums, 0, out=sums)


def _running_means(weights: Floats, cells: Floats) -> Floats:
    """Mean × start × row × channel: each row of `weights` slid along the cells."""
    runs = sliding_window_view(cells.reshape(len(cells), -1), weights.shape[1], axis=0)
    means: Floats = (weights @ runs.mT).swapaxes(0, 1)
    return means.reshape(*means.shape[:2], *cells.shape[1:])
