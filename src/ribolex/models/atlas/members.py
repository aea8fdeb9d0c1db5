"""The atlas's networks, each trained without some chromosomes, and which may score a sequence.

A tenth of all long words, chosen by their hash, go into one Bloom filter for each group of
chromosomes. So no coordinates are needed, and the assembly does not matter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Codes, Floats, Ints
from ribolex.core.kmers import number_words
from ribolex.core.threads import chunks
from ribolex.models.atlas.network import Network, Outputs

_WORD = 18
_ONE_IN = 10
_BITS_A_WORD = 10
_PROBES = 6
"""With these, a filter takes a new word for one of its own about once in a hundred."""
_BATCH = 1 << 10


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
            found = [np.unique(_sample(own[chunk])[1]) for chunk in chunks(len(own), _BATCH)]
            words.append(np.unique(np.concatenate(found)))
        bits = np.zeros((len(words), max(map(len, words)) * _BITS_A_WORD // 8 * 8 + 64), bool)
        for group, hashes in enumerate(words):
            bits[group, _probes(hashes, bits.shape[1])] = True
        return cls(np.packbits(bits, axis=1, bitorder="little"))

    def hits(self, windows: Codes) -> Ints:
        """Window × group: how many of the window's sampled words the group holds."""
        hits = np.zeros((len(windows), len(self.filters)), np.int64)
        for chunk in chunks(len(windows), _BATCH):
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
