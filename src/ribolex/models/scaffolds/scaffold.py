"""A scaffold is weight matrices placed around one anchor. A model is a weighted sum of them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Codes, Floats, offsets_of
from ribolex.core.metrics import Ranking
from ribolex.core.motif import Pwm, information
from ribolex.models.protocol import Explanation

MAX_WIDTH = 8
"""A matrix is looked up in a table of all words of its width. A wider motif takes two."""
MAX_SPAN = 100
"""The most letters that can bear on a scaffold at one anchor."""
CUT = 2.5758
"""A Gaussian has 99% of its mass within this many standard deviations."""

_LEAST_PROBABILITY = 0.004
_COLUMN_COST, _PLACING_COST = 2.0, 3.0
"""Nats that a scaffold must bring for each informative column, and each spacing or pinned end."""


class Place(IntEnum):
    """Where in a record a scaffold may lie."""

    ANYWHERE = 0
    START = 1
    END = 2


@dataclass(frozen=True, eq=False)
class PlacedMatrix:
    """A position × ACGU matrix whose first letter lies `offset` ± `spread` after the anchor."""

    matrix: Floats
    offset: float = 0.0
    spread: float = 0.0

    @property
    def width(self) -> int:
        return len(self.matrix)

    @property
    def first(self) -> int:
        """The least position that the matrix can take."""
        return math.floor(self.offset - CUT * self.spread + 0.5)

    @property
    def last(self) -> int:
        return math.floor(self.offset + CUT * self.spread + 0.5)

    @cached_property
    def chances(self) -> Floats:
        """The discretized Gaussian, from `first` to `last`."""
        if self.first == self.last:
            return np.ones(1, np.float32)
        edges = (np.arange(self.first, self.last + 2) - 0.5 - self.offset) / self.spread
        mass = np.diff([math.erf(edge / math.sqrt(2)) for edge in edges])
        chances: Floats = (mass / mass.sum()).astype(np.float32)
        return chances


@dataclass(frozen=True, eq=False)
class Scaffold:
    """Parts, from 5′ to 3′."""

    parts: tuple[PlacedMatrix, ...]
    place: Place = Place.ANYWHERE

    @classmethod
    def of(cls, parts: Iterable[PlacedMatrix]) -> Self:
        """Sort the parts, and put the anchor on the one whose position is surest."""
        parts = sorted(parts, key=lambda part: part.offset)
        anchor = min(parts, key=lambda part: part.spread)
        shift = round(anchor.offset)
        moved = (
            PlacedMatrix(p.matrix) if p is anchor else replace(p, offset=p.offset - shift)
            for p in parts
        )
        return cls(tuple(moved))

    def with_part(self, index: int, *new: PlacedMatrix) -> Self:
        """The scaffold with one part replaced, or removed."""
        return self.of([*self.parts[:index], *new, *self.parts[index + 1 :]])

    @cached_property
    def start(self) -> int:
        """The first letter that can bear on the scaffold, counted from its anchor."""
        return min(part.first for part in self.parts)

    @cached_property
    def span(self) -> int:
        return max(part.last + part.width for part in self.parts) - self.start

    @property
    def within_limits(self) -> bool:
        return self.span <= MAX_SPAN and all(part.width <= MAX_WIDTH for part in self.parts)

    @property
    def is_word(self) -> bool:
        """Whether it is one matrix at its anchor, so that φ is a mean over words."""
        return len(self.parts) == 1 and self.span == self.parts[0].width

    @property
    def lone(self) -> bool:
        """Whether it is one such matrix that may lie anywhere."""
        return self.is_word and not self.place

    @property
    def gaps(self) -> list[float]:
        """The mean number of letters between each matrix and the next."""
        neighbours = zip(self.parts, self.parts[1:], strict=False)
        return [right.offset - left.offset - left.width for left, right in neighbours]

    @cached_property
    def cost(self) -> float:
        """The nats of evidence that it must bring, lest it be the best of many by chance.

        It grows as the logarithm of the number of scaffolds that are as specific.
        """
        bits = np.concatenate([information(part.matrix) for part in self.parts])
        columns = np.sqrt(np.clip(bits, 0, 1)).sum()
        placings = len(self.parts) - 1 + bool(self.place)
        return float(_COLUMN_COST * columns + _PLACING_COST * placings)

    @property
    def description(self) -> str:
        """Such as ACUAAC(8±3)UGCAUG, with the gap in brackets, or AG| at a record's end."""
        text, end, spread = "", None, 0.0
        for part in self.parts:
            word = Pwm("", part.matrix).consensus
            core = word if self.place else word.strip("N") or word
            start = part.offset + word.index(core)
            if end is not None:
                slack = round(math.hypot(spread, part.spread))
                text += f"({round(start - end)}±{slack})" if slack else f"({round(start - end)})"
            text, end, spread = text + core, start + len(core), part.spread
        return "|" * (self.place == Place.START) + text + "|" * (self.place == Place.END)


def floored_matrix(weights: Floats) -> Floats:
    """Rows of probabilities, none so small that one wrong letter would erase a site."""
    rows = np.maximum(weights, 0) + 1e-12
    rows = np.maximum(rows / rows.sum(axis=-1, keepdims=True), _LEAST_PROBABILITY)
    matrix: Floats = rows / rows.sum(axis=-1, keepdims=True)
    return matrix


def preferring(word: Codes, strength: float) -> Floats:
    """A matrix that gives each letter of a word this probability. Code 4 is any letter."""
    rows = np.vstack([np.where(np.eye(4), strength, (1 - strength) / 3), np.full(4, 0.25)])
    return rows[word]


@dataclass(frozen=True, eq=False)
class WeightedScaffolds:
    """A record's log-odds is `bias + Σ weight · (φ − mean) / deviation`, strongest term first.

    Means are those of the training controls, and deviations those of all training records.
    """

    scaffolds: Sequence[Scaffold]
    weights: Floats
    means: Floats
    deviations: Floats
    bias: float

    @property
    def coefficients(self) -> Floats:
        """The log-odds of a unit of each φ."""
        return self.weights / self.deviations

    def to_arrays(self) -> dict[str, Array]:
        parts = [part for scaffold in self.scaffolds for part in scaffold.parts]
        return {
            "bias": np.array([self.bias]),
            "weights": self.weights,
            "means": self.means,
            "deviations": self.deviations,
            "places": np.array([scaffold.place for scaffold in self.scaffolds], np.int64),
            "sizes": np.array([len(scaffold.parts) for scaffold in self.scaffolds], np.int64),
            "widths": np.array([part.width for part in parts], np.int64),
            "offsets": np.array([part.offset for part in parts], float),
            "spreads": np.array([part.spread for part in parts], float),
            "columns": np.concatenate([np.zeros((0, RNA.size)), *(part.matrix for part in parts)]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Undo `to_arrays`. The kernels check no bounds, so everything is checked here."""
        columns, widths, sizes = arrays["columns"], arrays["widths"], arrays["sizes"]
        offsets, spreads = arrays["offsets"], arrays["spreads"]
        weights, means, deviations = (arrays[key] for key in ("weights", "means", "deviations"))
        if not (
            all(np.isfinite(array).all() for array in arrays.values())
            and widths.dtype == sizes.dtype == np.int64
            and columns.shape == (widths.sum(), RNA.size)
            and widths.shape == offsets.shape == spreads.shape == (sizes.sum(),)
            and weights.shape == means.shape == deviations.shape == arrays["places"].shape
            and sizes.shape == weights.shape == (sizes.size,)
            and all((array > 0).all() for array in (widths, sizes, deviations))
            and ((columns >= 0) & (columns <= 1)).all()
            and ((spreads >= 0) & (spreads <= MAX_SPAN) & (np.abs(offsets) <= MAX_SPAN)).all()
        ):
            raise ValueError("the scaffolds' arrays do not fit together")
        matrices = np.split(columns, offsets_of(widths)[1:-1])
        parts = list(map(PlacedMatrix, matrices, offsets.tolist(), spreads.tolist()))
        scaffolds = [
            Scaffold(tuple(parts[first : first + size]), Place(place))
            for first, size, place in zip(offsets_of(sizes), sizes, arrays["places"], strict=False)
        ]
        if not all(scaffold.within_limits for scaffold in scaffolds):
            raise ValueError("a scaffold is too wide")
        return cls(scaffolds, weights, means, deviations, float(arrays["bias"].item()))


@dataclass(frozen=True, eq=False)
class ScaffoldsExplanation(Explanation):
    """The scaffolds that users get, and how all folds did on held-out sequences."""

    weighted: WeightedScaffolds
    enrichments: Floats
    """Each scaffold's mean in held-out positives over that in controls; NaN without both."""
    median_gc: float
    rankings: dict[str, Ranking]
    """Of `all` sequences, and those of `high GC` and `low GC`, where they hold both classes."""
