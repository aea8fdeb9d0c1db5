"""The atlas's networks, run with NumPy so that using an atlas never loads PyTorch.

Word detectors are pooled into cells, dilated blocks join neighbouring cells, and a hidden layer
reads the whole window. No layer is padded. The nucleotides around the site enter by a branch of
their own, since they tell of crosslinking more than of binding.

Each member is trained without a group of chromosomes, and a sketch tells which may score a
sequence: a tenth of all long words, chosen by their hash, go into one Bloom filter for each group.
So no coordinates are needed, and the assembly does not matter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Codes, Floats, Ints
from ribolex.core.kmers import number_words
from ribolex.core.threads import chunks, thread_map
from ribolex.models.layers import FILTER_WIDTH, LETTER_VECTORS, POOL, Detectors, dot_products

WINDOW = 101
"""Nucleotides around each site, which is the middle one."""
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

    def along(self, codes: Codes, *, every_nucleotide: bool = True) -> Floats:
        """Position × experiment: the free outputs around every nucleotide, or every `POOL`-th.

        Windows that start `POOL` apart share their cells, so this takes a tenth of the time.
        """
        phases = POOL if every_nucleotide else 1
        stretch = _STRETCH * POOL // phases
        padded = np.pad(codes, (SPAN // 2, SPAN + stretch), constant_values=RNA.size)
        rows = sliding_window_view(padded, stretch + SPAN - POOL)
        found = np.zeros((-(-len(codes) * phases // POOL), self.width), np.float32)

        def fill(chunk: slice) -> None:
            first = chunk.start * POOL // phases
            free = self._layer("outputs", self._hidden(rows[first : first + phases]))
            found[chunk] = free.reshape(_STRETCH, self.width)[: chunk.stop - chunk.start]

        thread_map(fill, chunks(len(found), _STRETCH))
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
        return sums.reshape(*inputs.shape[:-1], sums.shape[1])

    def _units(self, name: str, inputs: Floats) -> Floats:
        sums = self._layer(name, inputs)
        return np.maximum(sums, 0, out=sums)


def _running_means(weights: Floats, cells: Floats) -> Floats:
    """Mean × start × row × channel: each row of `weights` slid along the cells."""
    runs = sliding_window_view(cells.reshape(len(cells), -1), weights.shape[1], axis=0)
    means: Floats = (weights @ runs.mT).swapaxes(0, 1)
    return means.reshape(*means.shape[:2], *cells.shape[1:])


_WORD = 18
_ONE_IN = 10
_BITS_A_WORD = 10
_PROBES = 6
"""With these, a filter takes a new word for one of its own about once in a hundred."""
_HASHED_AT_ONCE = 1 << 10


@dataclass(frozen=True, eq=False)
class Sketch:
    filters: Codes
    """Group × packed bits."""

    @classmethod
    def of(cls, windows: Codes, groups: Ints) -> Self:
        """From windows of one length, and the group of each."""
        words = []
        for group in range(groups.max() + 1):
            own = windows[groups == group]
            found = [
                np.unique(_sample(own[chunk])[1]) for chunk in chunks(len(own), _HASHED_AT_ONCE)
            ]
            words.append(np.unique(np.concatenate(found)))
        bits = np.zeros((len(words), max(map(len, words)) * _BITS_A_WORD // 8 * 8 + 64), bool)
        for group, hashes in enumerate(words):
            bits[group, _probes(hashes, bits.shape[1])] = True
        return cls(np.packbits(bits, axis=1, bitorder="little"))

    def hits(self, windows: Codes) -> Ints:
        """Window × group: how many of the window's sampled words the group holds."""
        hits = np.zeros((len(windows), len(self.filters)), np.int64)
        for chunk in chunks(len(windows), _HASHED_AT_ONCE):
            rows, hashes = _sample(windows[chunk])
            places = _probes(hashes, 8 * self.filters.shape[1])
            held = (self.filters[:, places >> 3] >> (places & 7) & 1).all(axis=1)
            np.add.at(hits, rows + chunk.start, held.T)
        return hits

    def groups(self, windows: Codes) -> Ints:
        """The group that holds most of each window. Ties go by the window's nucleotides, evenly,
        so that the group says nothing of whether the window was seen."""
        count = len(self.filters)
        turns = (windows.sum(axis=1, dtype=np.int64)[:, None] + np.arange(count)) % count
        return np.asarray((self.hits(windows) * count + turns).argmax(axis=1))


def _sample(windows: Codes) -> tuple[Ints, Array]:
    """The row and hash of each sampled word that has no unknown nucleotide."""
    hashes = _mix(number_words(windows, _WORD, base=RNA.size + 1, dtype=np.uint64))
    rows, starts = np.nonzero(hashes < 2**64 // _ONE_IN)
    known = (windows[rows[:, None], starts[:, None] + np.arange(_WORD)] < RNA.size).all(axis=1)
    return rows[known], hashes[rows, starts][known]


def _probes(hashes: Array, bits: int) -> Ints:
    """Probe × word: the bits that stand for each word."""
    return (_mix(hashes + np.arange(_PROBES, dtype=np.uint64)[:, None]) % bits).astype(np.int64)


def _mix(numbers: Array) -> Array:
    """The finalizer of SplitMix64."""
    numbers = (numbers ^ numbers >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ numbers >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(numbers ^ numbers >> 31)


MEMBERS = 3

SEEN_WORDS = 2
"""One word of a new window is too often in the sketch by chance."""


@dataclass(frozen=True, eq=False)
class Members:
    """Member `i` never saw group `i` of the sketch. Windows are window × `WINDOW` codes."""

    networks: Sequence[Network]
    sketch: Sketch

    def mean(self, windows: Codes) -> Outputs:
        """Each member reads the window at another shift."""
        each = [network.outputs(windows, 1 + i) for i, network in enumerate(self.networks)]
        return Outputs(*np.mean(each, axis=0))

    def centred(self, windows: Codes) -> Floats:
        """The mean of the members that never trained on each window: all three, or one."""
        seen = self.sketch.hits(windows).max(axis=1) >= SEEN_WORDS
        scores = np.empty((len(windows), self.networks[0].width), np.float32)
        scores[seen] = self.held_out(windows[seen]).centred
        scores[~seen] = self.mean(windows[~seen]).centred
        return scores

    def held_out(self, windows: Codes, groups: Ints | None = None) -> Outputs:
        """Each window's outputs from the one member that never trained on it.

        Unless `groups` names that member, the sketch does. A repeat that lies in several groups
        gets the member that saw least of it.
        """
        groups = self.sketch.groups(windows) if groups is None else groups
        each = [network.outputs(windows[groups == i]) for i, network in enumerate(self.networks)]
        back = np.argsort(np.argsort(groups, kind="stable"))
        return Outputs(*(np.concatenate(parts)[back] for parts in zip(*each, strict=True)))

    def select(self, columns: Ints) -> Self:
        return type(self)([network.select(columns) for network in self.networks], self.sketch)

    def to_arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {"sketch": self.sketch.filters}
        for number, network in enumerate(self.networks):
            arrays |= prefixed(f"member{number}", network.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Raises KeyError or ValueError where the arrays are not an atlas's."""
        sketch = Sketch(arrays["sketch"])
        numbers = range(len(sketch.filters))
        return cls([Network(under(f"member{number}", arrays)) for number in numbers], sketch)


def prefixed(folder: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def under(folder: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Undo `prefixed`."""
    prefix = f"{folder}/"
    return {name[len(prefix) :]: each for name, each in arrays.items() if name.startswith(prefix)}
