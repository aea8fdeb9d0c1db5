"""The atlas's networks. Each was trained without one group of chromosomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ribolex.core.arrays import Array, Codes, Floats, Ints
from ribolex.models.atlas.network import Network, Outputs
from ribolex.models.atlas.sketch import Sketch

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
