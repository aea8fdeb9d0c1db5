"""The locator: a network scores records, and a scanner distilled from it scores positions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Array, Codes, Floats, Ints, offsets_of, owners
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.models.locator import scanner
from ribolex.models.locator.frames import Pieces
from ribolex.models.locator.plan import LEAST_WIDTH, MOST_WIDTH, Plan, weight_shapes
from ribolex.models.locator.scanner import Scanner
from ribolex.models.protocol import Fold, Model
from ribolex.options.models import LocatorSettings

if TYPE_CHECKING:
    from ribolex.models.locator.network import Network

_EXAMPLES = 3
_PROFILED_RECORDS = 2_000
"""The most records of each fold and class that go into the profile."""


@dataclass(frozen=True, eq=False)
class Example:
    """A held-out positive, with each letter's share of its score."""

    name: str
    codes: Codes
    credits: Floats


@dataclass(frozen=True, eq=False)
class LocatorExplanation:
    """What the locator sees in held-out records."""

    examples: list[Example]
    """The best-scoring positive of each of a few folds."""
    offsets: Ints
    """Distances from a record's middle."""
    positives: Floats
    """The positives' mean site score at each offset; NaN where none reaches."""
    controls: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Locator(Model):
    """PyTorch is imported only when the network is needed, which for a scan is never."""

    folds: ClassVar[int] = 5
    ensemble: ClassVar[bool] = True

    weights: dict[str, Array]
    width: int
    scanner: Scanner
    scanner_weight: float
    device: str

    @property
    def alphabet(self) -> Alphabet:
        return RNA

    @property
    def reach(self) -> int:
        return scanner.REACH

    @property
    def min_length(self) -> int:
        return scanner.WORD

    @cached_property
    def network(self) -> "Network":
        from ribolex.models.locator.network import Network
        from ribolex.models.training import choose_device

        return Network(self.weights, self.width, choose_device(self.device))

    @classmethod
    def fit(cls, study: Study, settings: LocatorSettings, *, rng: Generator, device: str) -> Self:
        from ribolex.models.locator.fitting import distil, fit_network

        plan = Plan.of(study, settings)
        network = fit_network(study, plan, rng=rng, device=device)
        distilled = distil(network, study, rng=rng)
        return cls(network.arrays(), plan.width, distilled, plan.scanner_weight, device)

    def score(self, sequences: Sequences, *, centred: bool = True) -> Floats:
        whole = self._score_centred(sequences) if centred else self._score_tiles(sequences)
        return whole + self.scanner_weight * self.scanner.score(sequences)

    def _score_centred(self, sequences: Sequences) -> Floats:
        """A longer record's site is as likely to lie in its middle frame as anywhere at all."""
        middles = Pieces.middles(sequences, self.width)
        scores = self.network.score(sequences.codes, middles, centred=True)
        longer = sequences.lengths > self.width
        anywhere = self._score_tiles(sequences.take(longer))
        scores[longer] = np.logaddexp(scores[longer], anywhere) - np.log(2)
        return scores

    def _score_tiles(self, sequences: Sequences) -> Floats:
        """The log of the mean odds of each record's frames."""
        tiles, counts = Pieces.tiles(sequences, self.width)
        scores = self.network.score(sequences.codes, tiles, centred=False).astype(np.float64)
        totals = np.logaddexp.reduceat(scores, offsets_of(counts)[:-1])
        return np.asarray(totals - np.log(counts), np.float32)

    def score_positions(self, sequences: Sequences) -> Floats:
        return self.scanner.score_positions(sequences)

    def to_arrays(self) -> dict[str, Array]:
        return self.weights | {
            "width": np.array([self.width]),
            "scanner": self.scanner.table,
            "scanner_weight": np.array([self.scanner_weight]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], alphabet: Alphabet, *, device: str) -> Self:
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("a locator's arrays are finite")
        (width,), (channels,) = arrays["width"].astype(int).tolist(), arrays["thresholds"].shape
        (scanner_weight,) = arrays["scanner_weight"].astype(float).tolist()
        shapes = weight_shapes(width, channels)
        sound = (
            alphabet == RNA
            and LEAST_WIDTH <= width <= MOST_WIDTH
            and channels > 0
            and 0 <= scanner_weight <= 1
            and arrays["scanner"].shape == (4**scanner.WORD,)
            and all(arrays[name].shape == shape for name, shape in shapes.items())
        )
        if not sound:
            raise ValueError("these arrays are not a locator's")
        weights = {name: arrays[name] for name in shapes}
        return cls(
            weights, width, Scanner(arrays["scanner"].astype(np.int16)), scanner_weight, device
        )

    @classmethod
    def explain(
        cls, folds: Sequence[Fold[Self]], *, signal: bool, rng: Generator
    ) -> LocatorExplanation | None:
        folds = [fold.listed() for fold in folds]
        examples = [_example(fold) for fold in folds if fold.heldout.labels.any()][:_EXAMPLES]
        if not examples:
            return None
        half = max(fold.model.width for fold in folds) // 2
        means = (_mean_scores(folds, label, half, rng) for label in (True, False))
        return LocatorExplanation(examples, np.arange(-half, half + 1), *means)


def _example(fold: Fold[Locator]) -> Example:
    best = np.where(fold.heldout.labels, fold.scores, -np.inf).argmax(axis=0, keepdims=True)
    record, width = fold.heldout.sequences.take(best), fold.model.width
    piece = Pieces.middles(record, width)
    credits = fold.model.network.attribute(record.codes, piece)[0]
    length = int(piece.lengths[0])
    inside = slice(first := width // 2 - length // 2, first + length)
    codes = piece.frames(record.codes, width)[0]
    return Example(str(record.names[0]), codes[inside], credits[inside])


def _mean_scores(folds: Sequence[Fold[Locator]], label: bool, half: int, rng: Generator) -> Floats:
    totals = np.zeros((2, 2 * half + 1))
    for fold in folds:
        chosen = rng.permutation(np.flatnonzero(fold.heldout.labels == label))[:_PROFILED_RECORDS]
        records = fold.heldout.sequences.take(chosen)
        middles = records.offsets[:-1] + records.lengths // 2
        places = np.arange(len(records.codes)) - middles[owners(records.offsets)] + half
        shown = (places >= 0) & (places <= 2 * half)
        scores = fold.model.score_positions(records)[shown]
        totals += [np.bincount(places[shown], weights, 2 * half + 1) for weights in (scores, None)]
    return np.asarray(totals[0] / np.where(totals[1] > 0, totals[1], np.nan))
