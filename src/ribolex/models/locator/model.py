"""The locator: networks and the atlas score records, and a scanner scores positions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Array, Codes, Floats, Ints, owners
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.models.atlas.members import Members, prefixed, under
from ribolex.models.layers import POOL
from ribolex.models.locator.distillation import distil
from ribolex.models.locator.forward import TrainedNetwork
from ribolex.models.locator.frames import WORD, Pieces, Plan, Sample
from ribolex.models.locator.scanner import Scanner
from ribolex.models.locator.transfer import Transfer
from ribolex.models.protocol import Fold, Model, require_pytorch
from ribolex.options.models import LocatorSettings
lazy from ribolex.models.locator.network import Network, fit_network
lazy from ribolex.models.training import choose_device, on_device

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
    """PyTorch is imported only to fit one."""

    folds: ClassVar[int] = 5
    ensemble: ClassVar[bool] = True
    calibration_letters: ClassVar[int] = 4_000_000

    networks: Sequence[TrainedNetwork]
    scanner: Scanner
    transfer: Transfer | None
    blend: Floats
    """Without and with position × the weights of the networks, the scanner and the transfer."""

    @property
    def alphabet(self) -> Alphabet:
        return RNA

    @property
    def reach(self) -> int:
        return self.scanner.reach

    @property
    def min_length(self) -> int:
        return WORD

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
        plan = Plan.of(study, settings)
        with on_device(device) as place:
            network = fit_network(study, plan, rng=rng, device=place)
            sample = Sample.of(study, plan.width, rng)
            credits = network.attribute(frames := sample.frames(plan.width))
            trained = TrainedNetwork(network.arrays(), plan.width)
        logits, transfer, share = credits.sum(axis=1), None, 0.0
        if atlas:
            transfer, trust, known = Transfer.fit(atlas, sample, plan.width)
            share = plan.atlas_share * trust
            logits = (1 - share) * logits + share * known
        scanner = distil(frames, credits, logits, sample, plan)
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
