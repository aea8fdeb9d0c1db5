"""Building on an atlas: a study's sites as a weighted mixture of the atlas's experiments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self
from zlib import crc32

import numpy as np

from ribolex.core.arrays import Array, Codes, Floats, Ints
from ribolex.core.sequences import Sequences
from ribolex.models.atlas.members import SEEN_WORDS, Members, prefixed, under
from ribolex.models.atlas.sites import WINDOW
from ribolex.models.locator.frames import LEAST_WIDTH, MOST_WIDTH, UNKNOWN, Sample, score_records

_PENALTY = 0.05
"""On slopes for outputs that are scaled to a total variance of 1."""
_NEWTON_STEPS = 6
_CHANCE_SURPLUS = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class Transfer:
    """A logistic regression on the atlas's outputs.

    A frame is always read by a member of the atlas that never trained on it, so sites that the
    atlas learned from get no better a score than new ones. New frames are dealt to the members in
    the shares that the bound sites force, or else the member's quirks would give the class away.
    """

    atlas: Members
    width: int
    slopes: Floats
    """Without and with position × experiment, and last the intercept."""
    shares: Floats
    """How much of the sequence that the atlas never saw goes to each member."""

    @classmethod
    def fit(cls, atlas: Members, sample: Sample, width: int) -> tuple[Self, float, Floats]:
        """Also gives how far to trust it, from 0 to 1, and the sample's position-free log-odds."""
        windows = _windows(sample.frames(width))
        shares = _forced_shares(atlas, windows, sample)
        outputs = atlas.held_out(windows, _readers(atlas, windows, shares))
        free, logits = _regress(outputs.free, sample)
        centred, left_out = _regress(outputs.centred, sample)
        transfer = cls(atlas, width, np.stack([free, centred]), shares)
        return transfer, _trust(left_out, sample), logits

    @classmethod
    def mean(cls, transfers: Sequence[Self], weights: Sequence[float]) -> Self:
        slopes = np.average([each.slopes for each in transfers], axis=0, weights=weights)
        shares = np.average([each.shares for each in transfers], axis=0, weights=weights)
        return replace(transfers[0], slopes=slopes, shares=shares)

    def score(self, sequences: Sequences, *, centred: bool) -> Floats:
        return score_records(self._score_frames, sequences, self.width, centred)

    def _score_frames(self, frames: Codes, centred: bool) -> Floats:
        windows, slopes = _windows(frames), self.slopes[int(centred)]
        outputs = self.atlas.held_out(windows, _readers(self.atlas, windows, self.shares))
        # Unlike a product of matrices, this rounds alike however many frames there are.
        terms = (outputs.centred if centred else outputs.free) * slopes[:-1]
        return np.asarray(terms.sum(axis=1) + slopes[-1])

    def to_arrays(self) -> dict[str, Array]:
        own = {"width": np.array([self.width]), "slopes": self.slopes, "shares": self.shares}
        return own | prefixed("atlas", self.atlas.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        atlas, width = Members.from_arrays(under("atlas", arrays)), int(arrays["width"].item())
        slopes, shares = arrays["slopes"], arrays["shares"]
        shapes = {(2, network.width + 1, len(atlas.networks)) for network in atlas.networks}
        if shapes != {slopes.shape + shares.shape} or not LEAST_WIDTH <= width <= MOST_WIDTH:
            raise ValueError("These are not slopes for this atlas.")
        return cls(atlas, width, slopes, shares)


def _windows(frames: Codes) -> Codes:
    """Frames cut or padded to the atlas's width, about their middle."""
    padded = np.pad(frames, ((0, 0), (WINDOW // 2, WINDOW // 2)), constant_values=UNKNOWN)
    return padded[:, frames.shape[1] // 2 :][:, :WINDOW]


def _forced_shares(atlas: Members, windows: Codes, sample: Sample) -> Floats:
    """Each member's part of the positives that it must read, beyond its part of the controls."""
    hits = atlas.sketch.hits(windows)
    signed = np.where(sample.labels, 2, -2) * sample.weights / sample.weights.sum()
    seen = hits.max(axis=1) >= SEEN_WORDS
    surplus = np.bincount(hits.argmax(axis=1), signed * seen, len(atlas.networks))
    surplus = np.maximum(surplus - _CHANCE_SURPLUS, 0)
    # Where nothing is forced, one member reads all, and its quirks cancel.
    return np.asarray(surplus / surplus.sum() if surplus.any() else np.eye(len(surplus))[0])


def _readers(atlas: Members, windows: Codes, shares: Floats) -> Ints:
    """For each window the member that its checksum draws, unless that one has seen it."""
    draws = np.array([crc32(window.tobytes()) for window in windows]) / 2**32
    drawn = np.searchsorted(np.cumsum(shares)[:-1], draws, side="right")
    hits = atlas.sketch.hits(windows)
    lead = hits.max(axis=1) - hits[np.arange(len(windows)), drawn]
    return np.asarray(np.where(lead >= SEEN_WORDS, hits.argmax(axis=1), drawn))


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
