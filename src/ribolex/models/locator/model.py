"""The locator: a network scores records, and a scanner distilled from it scores positions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Array, Floats, offsets_of
from ribolex.core.sections import Findings
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.models.locator import layout, scanner
from ribolex.models.locator.findings import describe
from ribolex.models.locator.frames import Pieces
from ribolex.models.locator.plan import Plan
from ribolex.models.locator.scanner import Scanner
from ribolex.models.protocol import Fold, Model
from ribolex.options.models import LocatorSettings

if TYPE_CHECKING:
    from ribolex.models.locator.network import Network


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
        shapes = layout.weight_shapes(width, channels)
        sound = (
            alphabet == RNA
            and layout.LEAST_WIDTH <= width <= layout.MOST_WIDTH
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
    def explain(cls, folds: Sequence[Fold[Self]], *, rng: Generator) -> Findings:
        return describe([fold.listed() for fold in folds], rng=rng)
