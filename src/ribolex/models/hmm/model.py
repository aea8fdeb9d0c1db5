"""The HMM as one of ribolex's models: grow it, choose a size, and fit that size to everything."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import Alphabet
from ribolex.core.arrays import Array, Bools, Floats, Ints, offsets_of, owners, spans
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.models.explanations import HmmExplanation, HmmSize
from ribolex.models.hmm.growth import HmmEstimator, HmmFit, grow, simplify
from ribolex.models.hmm.structure import FittedHmm, SiteFinder, explain_hmm
from ribolex.models.hmm.topology import (
    Background,
    HmmPair,
    Topology,
    chain_order,
    normalised,
    read_symbols,
)
from ribolex.models.protocol import Fold, Model, require_shapes
from ribolex.options.models import MOST_STATES, HmmSettings
from ribolex.study.folds import holdout

_SELECTION_SHARE = 0.25
_FAMILY_SHARE = 0.1
_SEARCH_LETTERS = 64_000
_SELECTION_LETTERS = 200_000
_FINAL_LETTERS = 500_000
"""The most letters of each class for growing, for choosing a size, and for the last fit."""

_LONGEST_PIECE = 500
_CONTROL_STEPS = 10

_TIE_ERRORS = 2.5
_TIE_MARGIN = 0.01
"""AUROCs tie if they are this close, or within `_TIE_ERRORS` standard errors."""
_GAIN_ERRORS = 1.25
"""Standard errors by which a larger HMM must be likelier."""
_THRIFT = 0.25
"""A further state must add this share of what the average state adds to the likelihood."""
_PROMISE = 0.3
"""A further state must add this share to keep the search going."""


@dataclass(frozen=True, eq=False)
class SizeTrial:
    """How one size did on the size-selection data."""

    contrast: HmmPair
    placements: tuple[Floats, Floats]
    """For each positive, and each control, the share of the other class that it is ranked
    rightly against. The mean of either is the AUROC."""
    gains: Floats
    """Each positive's log-likelihood, less that under the background alone."""

    @classmethod
    def of(cls, contrast: HmmPair, selection: Study, baseline: Floats) -> Self:
        positive, control = contrast.likelihoods(selection.sequences)
        gains = (positive - baseline)[selection.labels]
        return cls(contrast, _placements(positive - control, selection.labels), gains)

    @property
    def size(self) -> int:
        return self.contrast.positive.size

    @property
    def auroc(self) -> float:
        return float(self.placements[0].mean())

    @property
    def gain(self) -> float:
        return float(self.gains.mean())

    def ties_with(self, best: Self) -> bool:
        """Whether DeLong's paired test fails to tell the two accuracies apart."""
        pairs = zip(self.placements, best.placements, strict=True)
        error = math.hypot(*(_standard_error(mine - other) for mine, other in pairs))
        return bool(best.auroc - self.auroc <= max(_TIE_ERRORS * error, _TIE_MARGIN))

    def is_worth_more_than(self, smaller: Self) -> bool:
        """Whether it is likelier beyond chance, and by enough to pay for its further states."""
        price = max(smaller.gain, 0) * ((self.size / max(smaller.size, 1)) ** _THRIFT - 1)
        doubt = _GAIN_ERRORS * _standard_error(self.gains - smaller.gains)
        return bool(self.gain - smaller.gain > price + doubt)


def learn(study: Study, settings: HmmSettings, rng: Generator) -> FittedHmm:
    if study.weights is not None:
        study = _thinned(study, study.weights, rng)
    background = Background.fit(study.sequences.take(~study.labels))
    if settings.topology == "full":
        growing = _Classes.of(study, background, settings, _SEARCH_LETTERS, rng)
        topology, sizes = next(grow(growing.positives, rng)).topology, []
    else:
        training, selection = _divide(study, rng)
        growing = _Classes.of(training, background, settings, _SEARCH_LETTERS, rng)
        trials = try_sizes(_trials(growing, selection, rng), settings.sizes_past_best)
        topology = simplify(growing.positives, choose(trials).contrast.positive)
        sizes = [HmmSize(trial.size, trial.auroc, trial.gain) for trial in trials]
    everything = _Classes.of(study, background, settings, _FINAL_LETTERS, rng)
    fit = everything.positives.refit(topology)
    if settings.topology != "full":
        fit = everything.positives.prune(fit)
    order = _reading_order(fit)
    occupancy = normalised(fit.occupancy[order])
    return FittedHmm(everything.contrast(fit.topology.take(order)), occupancy, sizes)


@dataclass(frozen=True)
class _Classes:
    """A sample of each class, ready to be fitted."""

    positives: HmmEstimator
    controls: HmmEstimator

    @classmethod
    def of(
        cls, study: Study, background: Background, settings: HmmSettings, most: int, rng: Generator
    ) -> Self:
        def estimator(chosen: Bools) -> HmmEstimator:
            sequences = study.sequences.take(chosen)
            pieces = _pieces(sequences.take(_sample(sequences.lengths, most, rng)))
            return HmmEstimator(read_symbols(pieces), background, settings)

        return cls(estimator(study.labels), estimator(~study.labels))

    def contrast(self, topology: Topology) -> HmmPair:
        usual = self.positives.usual_length
        control = self.controls.refit(topology.opened(usual, usual), _CONTROL_STEPS).topology
        return HmmPair(self.positives.background, topology, control, usual)


def _trials(growing: _Classes, selection: Study, rng: Generator) -> Iterator[SizeTrial]:
    """The background alone, and then ever larger HMMs."""
    empty = Topology.empty(growing.positives.background)
    plain = growing.contrast(growing.positives.refit(empty).topology)
    baseline = plain.likelihoods(selection.sequences)[0]
    yield SizeTrial.of(plain, selection, baseline)
    for fit in grow(growing.positives, rng):
        yield SizeTrial.of(growing.contrast(fit.topology), selection, baseline)


def _thinned(study: Study, weights: Floats, rng: Generator) -> Study:
    """Records drawn by their weights, since Baum-Welch counts each record once."""
    heaviest = np.where(study.labels, weights[study.labels].max(), weights[~study.labels].max())
    return study.take(rng.random(len(study)) < weights / heaviest)


def _divide(study: Study, rng: Generator) -> tuple[Study, Study]:
    """Training and size-selection data; both are the whole study where it cannot be parted.

    A group as large as a whole family is parted, or only one side would know of that family.
    """
    large = np.bincount(study.groups)[study.groups] > _FAMILY_SHARE * len(study)
    units = np.where(large, study.groups.max() + 1 + study.pairs, study.groups)
    study = replace(study, groups=np.unique(units, return_inverse=True)[1])
    held = holdout(study, _SELECTION_SHARE, rng=rng)
    judging = held if held.any() else ~held
    classes = (np.flatnonzero(judging & (study.labels == label)) for label in (True, False))
    lengths = study.sequences.lengths
    chosen = [each[_sample(lengths[each], _SELECTION_LETTERS, rng)] for each in classes]
    return study.take(~held), study.take(np.concatenate(chosen))


def _reading_order(fit: HmmFit) -> Ints:
    """The background, then the states along the busiest paths from it."""
    flow = fit.counts.transitions.copy()
    flow[0] += fit.counts.initial
    order = [0]
    while len(order) < len(flow):
        flow[:, order[-1]] = -1
        onward = flow[order[-1]]
        busy = onward.max() >= 0.2 * fit.occupancy[order[-1]]
        order.append(int((onward if busy else flow[order].sum(axis=0)).argmax()))
    return np.array(order)


def _sample(lengths: Ints, letters: int, rng: Generator) -> Ints:
    """Random records, as many as it takes to reach that many letters."""
    order = rng.permutation(len(lengths))
    return np.sort(order[offsets_of(lengths[order])[:-1] < letters])


def _pieces(sequences: Sequences) -> Sequences:
    """Long records in equal pieces, which fill the kernels' lanes and bound their memory."""
    counts = -(-sequences.lengths // _LONGEST_PIECE)
    records, numbers = owners(offsets_of(counts)), spans(np.zeros_like(counts), counts)
    starts, ends = ((numbers + n) * sequences.lengths[records] // counts[records] for n in (0, 1))
    return sequences.cut(records, starts, ends)


def choose(trials: Sequence[SizeTrial]) -> SizeTrial:
    """The most accurate HMM; among ties, the likeliest for its size.

    The background alone can tie, but sets no standard: composition may well be the better
    predictor, and is not what was asked for.
    """
    best = max(trials, key=lambda trial: (trial.size > 0, trial.auroc))
    tied = (trial for trial in trials if trial.ties_with(best))
    chosen, *larger = sorted(tied, key=lambda trial: (trial.size, -trial.gain))
    for trial in larger:
        chosen = trial if trial.is_worth_more_than(chosen) else chosen
    return chosen


def try_sizes(trials: Iterable[SizeTrial], patience: int) -> list[SizeTrial]:
    """Take trials until `patience` in a row are neither chosen nor the likeliest for their size.

    A large HMM gets half its size in trials, as it takes longer to untangle.
    """
    taken: list[SizeTrial] = []
    idle, likeliest = 0, 0.0
    for trial in trials:
        idle += not taken or trial.size >= taken[-1].size
        taken.append(trial)
        promise = trial.gain / max(trial.size, 1) ** _PROMISE
        chosen = choose(taken)
        if chosen is trial or promise > likeliest:
            idle, likeliest = 0, max(promise, likeliest)
        if idle >= max(patience, chosen.size // 2):
            break
    return taken


def _standard_error(values: Floats) -> float:
    return float(np.sqrt(np.var(values) / len(values)))


def _placements(scores: Floats, labels: Bools) -> tuple[Floats, Floats]:
    def share_below(values: Floats, others: Floats) -> Floats:
        ranked = np.sort(others)
        ranks = np.searchsorted(ranked, values) + np.searchsorted(ranked, values, side="right")
        return np.asarray(ranks / (2 * len(others)))

    positives, controls = scores[labels], scores[~labels]
    return share_below(positives, controls), 1 - share_below(controls, positives)


_PARTS = ("initial", "transitions", "emissions", "flanks")


@dataclass(frozen=True, eq=False)
class Hmm(Model):
    """An HMM of the positives whose topology was learned, against one of the controls."""

    folds = 4
    ensemble = False
    min_length = 1

    learned: FittedHmm
    letters: Alphabet

    @property
    def alphabet(self) -> Alphabet:
        return self.letters

    @property
    def reach(self) -> int:
        return self._finder.radius + chain_order(self.alphabet.size)

    @classmethod
    def fit(cls, study: Study, settings: HmmSettings, *, rng: Generator, device: str) -> Self:
        return cls(learn(study, settings, rng), study.sequences.alphabet)

    def score(self, sequences: Sequences, *, centred: bool = True) -> Floats:
        positive, control = self.learned.contrast.likelihoods(sequences)
        return np.asarray(positive - control)

    def score_positions(self, sequences: Sequences) -> Floats:
        return self._finder.scores(sequences)

    def site_spans(self, sequences: Sequences, records: Ints, peaks: Ints) -> tuple[Ints, Ints]:
        return self._finder.spans(sequences, records, peaks)

    @cached_property
    def _finder(self) -> SiteFinder:
        return SiteFinder(self.learned)

    def to_arrays(self) -> dict[str, Array]:
        contrast, occupancy, _ = self.learned
        both = zip(_PARTS, contrast.positive.parts, contrast.control.parts, strict=True)
        return {
            **{name: np.stack(pair) for name, *pair in both},
            "background": contrast.background.chain,
            "occupancy": occupancy,
            "usual_length": np.array([contrast.usual_length]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], alphabet: Alphabet) -> Self:
        _check(arrays, alphabet)
        positive, control = (Topology(*(arrays[name][i] for name in _PARTS)) for i in (0, 1))
        usual = float(arrays["usual_length"][0])
        contrast = HmmPair(Background(arrays["background"]), positive, control, usual)
        return cls(FittedHmm(contrast, arrays["occupancy"], []), alphabet)

    @classmethod
    def explain(
        cls, folds: Sequence[Fold[Self]], *, signal: bool, rng: Generator
    ) -> HmmExplanation:
        first, *others = (fold.listed() for fold in folds)
        fitted = [fold.heldout.positives for fold in others]
        return explain_hmm(first.model.learned, first.heldout, fitted)


def _check(arrays: Mapping[str, Array], alphabet: Alphabet) -> None:
    states, size = arrays["occupancy"].size, alphabet.size
    contexts = (size + 1) ** chain_order(size)
    shapes = {
        "initial": (2, states),
        "transitions": (2, states, states),
        "emissions": (2, states, size),
        "flanks": (2, contexts, size),
        "background": (contexts, size),
        "occupancy": (states,),
        "usual_length": (1,),
    }
    require_shapes(arrays, shapes)
    for name in shapes:
        if (arrays[name] < (0 if name in ("initial", "transitions", "occupancy") else 1e-30)).any():
            raise ValueError(f"{name} is not that of an HMM")
    if not 0 < states <= MOST_STATES + 1:
        raise ValueError(f"{states} states")
