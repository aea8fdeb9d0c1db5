"""The locator: networks and the atlas score records, and a scanner scores positions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self
from zlib import crc32

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Array, Codes, Floats, Ints, owners
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import fit_logistic, sigmoid, weighted_gram
from ribolex.core.study import Study
from ribolex.models.atlas.network import SEEN_WORDS, WINDOW, Members, prefixed, under
from ribolex.models.layers import POOL
from ribolex.models.locator.distillation import distil
from ribolex.models.locator.forward import TrainedNetwork
from ribolex.models.locator.frames import (
    LEAST_WIDTH,
    MOST_WIDTH,
    UNKNOWN,
    WORD,
    FrameSample,
    Pieces,
    TrainingPlan,
    score_records,
)
from ribolex.models.locator.scanner import Scanner
from ribolex.models.protocol import Explanation, Fold, Model, require_pytorch
from ribolex.options.models import LocatorSettings
lazy from ribolex.models.locator.network import Network, fit_network
lazy from ribolex.models.training import choose_device, on_device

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
    def fit(cls, atlas: Members, sample: FrameSample) -> tuple[Self, float, Floats]:
        """Also gives how far to trust it, from 0 to 1, and the sample's position-free log-odds."""
        windows = _windows(sample.frames)
        shares = _forced_shares(atlas, windows, sample)
        outputs = atlas.held_out(windows, _readers(atlas, windows, shares))
        free, logits = _regress(outputs.free, sample)
        centred, left_out = _regress(outputs.centred, sample)
        transfer = cls(atlas, sample.frames.shape[1], np.stack([free, centred]), shares)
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


def _forced_shares(atlas: Members, windows: Codes, sample: FrameSample) -> Floats:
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


def _regress(outputs: Floats, sample: FrameSample) -> tuple[Floats, Floats]:
    """Slopes and intercept, and about the log-odds that each frame gets when it is left out."""
    middle = np.average(outputs, axis=0, weights=sample.weights)
    spread = np.sqrt(np.square(outputs - middle).sum(axis=1).mean()) + 1e-6
    features = np.column_stack([(outputs - middle) / spread, np.ones(len(outputs))])
    labels, weights = sample.labels, sample.weights
    near = fit_logistic(features, labels, weights, _PENALTY, steps=_NEWTON_STEPS - 1)
    slopes, logits, _ = fit_logistic(
        features, labels, weights, _PENALTY, start=near.slopes, steps=1
    )
    # To leave a frame out is, nearly, to take the last step without it.
    chances = sigmoid(near.logits)
    errors, variances = weights * (labels - chances), weights * chances * (1 - chances)
    inverse = np.linalg.inv(weighted_gram(features, variances) + _PENALTY * np.eye(len(slopes)))
    pull = (features @ inverse * features).sum(axis=1)
    left_out = logits - pull * errors / (1 - pull * variances)
    own = slopes[:-1] / spread
    return np.append(own, slopes[-1] - own @ middle), left_out


def _trust(logits: Floats, sample: FrameSample) -> float:
    """The factor that would make true log-odds of `logits`, were both classes normal."""
    sides = sample.labels, ~sample.labels
    bound, unbound = (np.average(logits[own], weights=sample.weights[own]) for own in sides)
    scatter = np.square(logits - np.where(sample.labels, bound, unbound))
    variance = np.average(scatter, weights=sample.weights)
    return float(np.clip((bound - unbound) / (variance + 1e-6), 0, 1))


_NETWORKS_BESIDE_ATLAS, _NETWORKS_ALONE = 2, 5
"""How many of the folds' networks users get. Beside the atlas, more add only time."""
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
class LocatorExplanation(Explanation):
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
    """PyTorch is imported only to fit one."""

    folds = 5
    ensemble = True
    min_length = WORD
    calibration_letters = 4_000_000

    networks: Sequence[TrainedNetwork]
    scanner: Scanner
    transfer: Transfer | None
    blend: Floats
    """Without and with position × the weights of the networks, the scanner and the transfer."""

    @property
    def reach(self) -> int:
        return self.scanner.reach

    @classmethod
    def fit(
        cls,
        study: Study,
        settings: LocatorSettings,
        *,
        rng: Generator,
        device: str,
        atlas: Members | None = None,
    ) -> Self:
        require_pytorch()
        plan = TrainingPlan.of(study, settings)
        with on_device(device) as place:
            network = fit_network(study, plan, rng=rng, device=place)
            sample = FrameSample.of(study, plan.width, rng)
            credits = network.attribute(sample.frames)
            trained = TrainedNetwork(network.arrays(), plan.width)
        logits, transfer, share = credits.sum(axis=1), None, 0.0
        if atlas:
            transfer, trust, known = Transfer.fit(atlas, sample)
            share = plan.atlas_share * trust
            logits = (1 - share) * logits + share * known
        scanner = distil(sample, credits, logits, plan)
        centred = 1 - share, (1 - share) * plan.scanner_weight, share
        return cls([trained], scanner, transfer if share else None, np.array([(0, 1, 0), centred]))

    @classmethod
    def merge(cls, models: Sequence[Self]) -> Sequence[Self]:
        """One locator, with the mean of the scanners and of the transfers, and a few networks that
        each read a frame in one phase."""
        transfers = [model.transfer for model in models if model.transfer]
        shares = [model.blend[1, 2] for model in models if model.transfer]
        kept = models[: _NETWORKS_BESIDE_ATLAS if transfers else _NETWORKS_ALONE]
        networks = [
            replace(model.networks[0], phases=(number * POOL // len(kept),))
            for number, model in enumerate(kept)
        ]
        scanner = Scanner.mean([model.scanner for model in models])
        transfer = Transfer.mean(transfers, shares) if transfers else None
        return [cls(networks, scanner, transfer, np.mean([each.blend for each in models], axis=0))]

    def score(self, sequences: Sequences, *, centred: bool = True) -> Floats:
        of_networks, of_scanner, of_transfer = self.blend[int(centred)]
        scores: Floats = of_scanner * self.scanner.score(sequences)
        for network in self.networks if of_networks else ():
            scores += of_networks / len(self.networks) * network.score(sequences, centred=centred)
        if self.transfer and of_transfer:
            scores += of_transfer * self.transfer.score(sequences, centred=centred)
        return scores

    def score_positions(self, sequences: Sequences) -> Floats:
        return self.scanner.score_positions(sequences)

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"blend": self.blend} | prefixed("scanner", self.scanner.to_arrays())
        for number, network in enumerate(self.networks):
            arrays |= prefixed(f"network{number}", network.to_arrays())
        return arrays | prefixed("transfer", self.transfer.to_arrays() if self.transfer else {})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], alphabet: Alphabet) -> Self:
        if "scanner_weight" in arrays:
            arrays = _from_format_1(arrays)
        finite = all(np.isfinite(array).all() for array in arrays.values())
        if alphabet != RNA or not finite or arrays["blend"].shape != (2, 3):
            raise ValueError("These arrays are not a locator's.")
        count = len({name.partition("/")[0] for name in arrays if name.startswith("network")})
        networks = [under(f"network{number}", arrays) for number in range(max(count, 1))]
        has_transfer = arrays["blend"][:, 2].any()
        return cls(
            [TrainedNetwork.from_arrays(each) for each in networks],
            Scanner.from_arrays(under("scanner", arrays)),
            Transfer.from_arrays(under("transfer", arrays)) if has_transfer else None,
            arrays["blend"],
        )

    @classmethod
    def explain(
        cls, folds: Sequence[Fold[Self]], *, signal: bool, rng: Generator
    ) -> LocatorExplanation | None:
        folds = [fold.listed() for fold in folds]
        examples = [_example(fold) for fold in folds if fold.heldout.labels.any()][:_EXAMPLES]
        if not examples:
            return None
        half = max(fold.model.networks[0].width for fold in folds) // 2
        means = (_mean_scores(folds, label, half, rng) for label in (True, False))
        return LocatorExplanation(examples, np.arange(-half, half + 1), *means)


def _from_format_1(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Format 1 has one network, which gives both kinds of score, and a scanner without context."""
    blend = (1, 2 * arrays["scanner_weight"].item(), 0)
    return {
        "blend": np.array([blend, blend]),
        **prefixed("scanner", Scanner.of_sites(arrays["scanner"]).to_arrays()),
        **prefixed("network0", {**arrays, "phases": np.arange(POOL)}),
    }


def _example(fold: Fold[Locator]) -> Example:
    best = np.where(fold.heldout.labels, fold.scores, -np.inf).argmax(axis=0, keepdims=True)
    record, (network,) = fold.heldout.sequences.take(best), fold.model.networks
    piece = Pieces.middles(record, width := network.width)
    frames = piece.frames(record.codes, width)
    credits = Network(network.weights, width, choose_device("cpu")).attribute(frames)
    length = int(piece.lengths[0])
    inside = slice(first := width // 2 - length // 2, first + length)
    return Example(str(record.names[0]), frames[0, inside], credits[0, inside])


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
