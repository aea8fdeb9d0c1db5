"""Building on an atlas: a study's sites as a weighted mixture of the atlas's experiments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ribolex.core.arrays import Array, Codes, Floats
from ribolex.core.sequences import Sequences
from ribolex.models.atlas.members import Members, prefixed, under
from ribolex.models.atlas.sites import WINDOW
from ribolex.models.locator.frames import UNKNOWN, Sample, score_records
from ribolex.models.locator.plan import LEAST_WIDTH, MOST_WIDTH

_PENALTY = 0.05
"""On slopes for outputs that are scaled to a total variance of 1."""
_NEWTON_STEPS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Transfer:
    """A logistic regression on the atlas's outputs.

    A frame is always read by a member of the atlas that never trained on it, so sites that the
    atlas learned from get no better a score than new ones.
    """

    atlas: Members
    width: int
    slopes: Floats
    """Without and with position × experiment, and last the intercept."""

    @classmethod
    def fit(cls, atlas: Members, sample: Sample, width: int) -> tuple[Self, float, Floats]:
        """Also gives how far to trust it, from 0 to 1, and the sample's position-free log-odds."""
        outputs = atlas.held_out(_windows(sample.frames(width)))
        free, logits = _regress(outputs.free, sample)
        centred, left_out = _regress(outputs.centred, sample)
        return cls(atlas, width, np.stack([free, centred])), _trust(left_out, sample), logits

    @classmethod
    def mean(cls, transfers: Sequence[Self], weights: Sequence[float]) -> Self:
        slopes = np.average([each.slopes for each in transfers], axis=0, weights=weights)
        return replace(transfers[0], slopes=slopes)

    def score(self, sequences: Sequences, *, centred: bool) -> Floats:
        return score_records(self._score_frames, sequences, self.width, centred)

    def _score_frames(self, frames: Codes, centred: bool) -> Floats:
        outputs, slopes = self.atlas.held_out(_windows(frames)), self.slopes[int(centred)]
        # Unlike a product of matrices, this rounds alike however many frames there are.
        terms = (outputs.centred if centred else outputs.free) * slopes[:-1]
        return np.asarray(terms.sum(axis=1) + slopes[-1])

    def to_arrays(self) -> dict[str, Array]:
        own = {"width": np.array([self.width]), "slopes": self.slopes}
        return own | prefixed("atlas", self.atlas.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        atlas, width = Members.from_arrays(under("atlas", arrays)), int(arrays["width"].item())
        shapes = {(2, network.width + 1) for network in atlas.networks}
        if shapes != {arrays["slopes"].shape} or not LEAST_WIDTH <= width <= MOST_WIDTH:
            raise ValueError("These are not slopes for this atlas.")
        return cls(atlas, width, arrays["slopes"])


def _windows(frames: Codes) -> Codes:
    """Frames cut or padded to the atlas's width, about their middle."""
    padded = np.pad(frames, ((0, 0), (WINDOW // 2, WINDOW // 2)), constant_values=UNKNOWN)
    return padded[:, frames.shape[1] // 2 :][:, :WINDOW]


def _regress(outputs: Floats, sample: Sample) -> tuple[Floats, Floats]:
    """Slopes and intercept, and about the log-odds that each frame gets when it is left out."""
    middle = np.average(outputs, axis=0, weights=sample.weights)
    spread = np.sqrt(np.square(outputs - middle).sum(axis=1).mean()) + 1e-6
    features = np.column_stack([(outputs - middle) / spread, np.ones(len(outputs))])
    slopes = np.zeros(features.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = (1 + np.tanh(features @ slopes / 2)) / 2
        errors = sample.weights * (sample.labels - chances)
        variances = sample.weights * chances * (1 - chances)
        scaled = features * np.sqrt(variances)[:, None]
        inverse = np.linalg.inv(scaled.T @ scaled + _PENALTY * np.eye(len(slopes)))
        slopes += inverse @ (features.T @ errors - _PENALTY * slopes)
    pull = (features @ inverse * features).sum(axis=1)
    left_out = features @ slopes - pull * errors / (1 - pull * variances)
    own = slopes[:-1] / spread
    return np.append(own, slopes[-1] - own @ middle), left_out


def _trust(logits: Floats, sample: Sample) -> float:
    """The factor that would make true log-odds of `logits`, were both classes normal."""
    sides = sample.labels, ~sample.labels
    bound, unbound = (np.average(logits[own], weights=sample.weights[own]) for own in sides)
    scatter = np.square(logits - np.where(sample.labels, bound, unbound))
    variance = np.average(scatter, weights=sample.weights)
    return float(np.clip((bound - unbound) / (variance + 1e-6), 0, 1))
