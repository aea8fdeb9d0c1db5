"""Algorithms 2 and 3: fitting the baseline, inherited labels, and rounds of relabeling."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Self

import numpy as np
import torch
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, Ints, sum_pieces
from ribolex.core.errors import InputError
from ribolex.core.metrics import Ranking
from ribolex.core.progress import track
from ribolex.core.threads import chunks
from ribolex.models.contexts.decomposition import Bags
from ribolex.models.contexts.networks import (
    Network,
    as_tensor,
    dropout_mask,
    loss_of,
    new_network,
    word_count_sums,
)
from ribolex.models.contexts.scorer import Design, TrainedNetwork, bag_logits, is_positive
from ribolex.models.training import Schedule, class_members, draw_by_class, train
from ribolex.options.models import BAG_SCORES, ContextsSettings

BASELINE_SCHEDULE = Schedule(rate=0.003, decay=1.0)
CONTEXT_SCHEDULE = Schedule(rate=0.015, decay=0.1)
FEWEST_SEQUENCES = 1000
"""An epoch draws as from this many sequences at least, so that small studies get enough steps."""


@dataclass(frozen=True, eq=False)
class LabelledBags:
    """Bags, and which of them are bound."""

    bags: Bags
    bound: Bools
    weights: Floats | None = None
    """As `Study.weights`: how often each bag is drawn, relative to others of its class."""

    def take(self, indices: Ints | Bools) -> Self:
        weights = None if self.weights is None else self.weights[indices]
        return type(self)(self.bags.take(indices), self.bound[indices], weights)

    def inherited(self) -> Bools:
        """Each context's label where it takes its bag's."""
        return np.repeat(self.bound, self.bags.counts)

    def relabeled(self, logits: Floats, threshold: float) -> Bools:
        """Each context's label, given the logits of all contexts or of the bound bags' alone.

        A demoted context may return, and a context of an unbound bag never changes.
        """
        inherited = self.inherited()
        free = logits[inherited] if len(logits) == len(inherited) else logits
        labels = np.zeros_like(inherited)
        labels[inherited] = is_positive(free, threshold)
        return labels

    @property
    def has_both(self) -> bool:
        return bool(self.bound.any() and not self.bound.all())


def fit_contexts(
    network: Network, training: LabelledBags, labels: Bools, *, epoch_contexts: int, rng: Generator
) -> None:
    """Train on a sample of the contexts: neighbours share most letters, so a few stand for all."""
    bags = training.bags
    drawn = _draw_bags(training, network.design.epochs * epoch_contexts, rng)
    _descend(
        network,
        bags.offsets[drawn] + rng.integers(bags.counts[drawn]),
        labels,
        lambda contexts: network(as_tensor(bags.gather(contexts), network), rng),
        CONTEXT_SCHEDULE,
        rng,
    )


def _draw_bags(training: LabelledBags, passes: int, rng: Generator) -> Ints:
    """Bound and unbound bags in turn, each class in shuffled passes over its members.

    The threshold of relabeling presumes balanced classes. A pass has the harmonic mean of the two
    counts from each, so it repeats no member of the rarer class more than twice.
    """
    bound, weights = training.bound, training.weights
    harmonic = 2 * int(bound.sum()) * int((~bound).sum()) // len(bound)
    count = passes * max(harmonic, FEWEST_SEQUENCES // 2)
    return draw_by_class(bound, count, rng, weights).T.ravel()


def _descend(
    network: Network,
    order: Ints,
    labels: Bools,
    sums_of: Callable[[Ints], torch.Tensor],
    schedule: Schedule,
    rng: Generator,
) -> None:
    def loss(batch: Ints) -> torch.Tensor:
        kept = dropout_mask(len(batch), network.design.units, rng)
        return loss_of(network, sums_of(batch), labels[batch], kept)

    batches = [order[chunk] for chunk in chunks(len(order), network.design.batch)]
    train(network, batches, loss, schedule)


EMBEDDINGS = (8, 16, 32, 64, 128)
UNITS = (16, 32, 64, 128, 256, 512, 1024, 2048)
BATCHES = (32, 64, 128, 256, 512, 1024, 2048)
EPOCHS = range(2, 11)
GAP_STEP = 0.005


@dataclass(frozen=True)
class TuningTrial:
    """A design, and its bag AUPR on training and validation groups."""

    design: Design
    training: float
    validation: float

    @property
    def gap(self) -> float:
        return abs(self.training - self.validation)


def random_search(
    architecture: str, count: int, attempt: Callable[[Design], TuningTrial], *, rng: Generator
) -> list[TuningTrial]:
    """Attempt `count` different combinations from the ranges of Supplemental Note 3."""
    embeddings = EMBEDDINGS[:1] if architecture == "nn-bow" else EMBEDDINGS  # It has none.
    grid = list(product(embeddings, UNITS, BATCHES, EPOCHS))
    designs = [Design(architecture, *grid[i]) for i in rng.permutation(len(grid))[:count]]
    return [attempt(design) for design in track(designs, f"Tuning {architecture}")]


def choose(trials: Sequence[TuningTrial]) -> TuningTrial:
    """The best on validation of those under the least multiple of `GAP_STEP` that admits any."""
    return min(trials, key=lambda trial: (math.floor(trial.gap / GAP_STEP), -trial.validation))


_MOST_INSTANCES = 100_000
_MOST_OF_A_CLASS = 1000


@dataclass(frozen=True, eq=False)
class StageMetrics:
    """One network on one set of bags. A figure that the bags cannot give is NaN."""

    instance_aupr: float
    """Agreement with the labels of the stage before: no context has a known label."""
    bag_aupr: dict[str, float]
    """Under each of `BAG_SCORES`."""
    global_witness_rate: float
    local_witness_rates: Floats
    """The share of positive contexts in each bound bag."""

    @property
    def local_witness_rate(self) -> float:
        rates = self.local_witness_rates
        return float(rates.mean()) if len(rates) else math.nan

    def instance_gap(self, other: StageMetrics) -> float:
        return abs(self.instance_aupr - other.instance_aupr)

    def bag_gap(self, other: StageMetrics, bag_score: str) -> float:
        return abs(self.bag_aupr[bag_score] - other.bag_aupr[bag_score])


class StageEvaluator:
    """Measures stage after stage on the same bags, and keeps their labels of the last round."""

    def __init__(
        self, labelled: LabelledBags, threshold: float, *, rng: Generator, balanced: bool = False
    ) -> None:
        """With `balanced`, the classes weigh the same in AUPR, so that two sets can be compared."""
        self.labelled, self.threshold = labelled, threshold
        bound, count = labelled.bound, labelled.bags.context_count
        sizes = np.where(bound, bound.sum(), (~bound).sum())
        self._weights = 1 / sizes if balanced else np.ones(len(bound))
        self._instances = rng.choice(count, min(count, _MOST_INSTANCES), replace=False)
        self._instance_weights = self._weights[labelled.bags.locate(self._instances)[0]]
        self._labels = labelled.inherited()

    @classmethod
    def sampling(
        cls, labelled: LabelledBags, threshold: float, *, rng: Generator
    ) -> StageEvaluator:
        """A balanced judge of enough of the bags to choose by."""
        classes = class_members(labelled.bound)
        chosen = np.concatenate([rng.permutation(each)[:_MOST_OF_A_CLASS] for each in classes])
        return cls(labelled.take(chosen), threshold, rng=rng, balanced=True)

    def measure(self, network: TrainedNetwork, *, relabel: bool = False) -> StageMetrics:
        """With `relabel`, the next stage is compared with this network's labels."""
        bags, bound = self.labelled.bags, self.labelled.bound
        logits = network.context_logits(bags)
        positive = is_positive(logits, self.threshold)
        measures = StageMetrics(
            _aupr(self._labels[self._instances], logits[self._instances], self._instance_weights),
            {
                kind: _aupr(bound, bag_logits(logits, bags.offsets, kind), self._weights)
                for kind in BAG_SCORES
            },
            float(positive.mean()) if len(bags) else math.nan,
            (sum_pieces(positive, bags.offsets) / bags.counts)[bound],
        )
        if relabel:
            self._labels = self.labelled.relabeled(logits, self.threshold)
        return measures

    def baseline_aupr(self, baseline: TrainedNetwork) -> float:
        """The baseline's AUPR on whole sequences."""
        logits = baseline.sequence_logits(self.labelled.bags)
        return _aupr(self.labelled.bound, logits, self._weights)


def _aupr(labels: Bools, scores: Floats, weights: Floats) -> float:
    if labels.all() or not labels.any():
        return math.nan
    return Ranking(labels, scores).areas(weights)[1]


BASELINE = Design("nn-bow", embedding=0, units=64, batch=128, epochs=8)


@dataclass(frozen=True, eq=False)
class Stage:
    """A network that scores contexts, and how it did while the model was fitted."""

    round: int | None
    """None for the fit to inherited labels, and 0 for the baseline."""
    network: TrainedNetwork
    training: StageMetrics
    validation: StageMetrics
    changed: float
    """The share of the bound training bags' labels that this stage changed."""


@dataclass(frozen=True, eq=False)
class History:
    """A run of Algorithm 3: the inherited stage, round 0, and the later rounds."""

    settings: ContextsSettings
    stages: list[Stage]
    kept: Stage
    ending: str
    """Why relabeling stopped."""
    trials: dict[str, list[TuningTrial]]
    """The random search for "baseline" and for "contexts", where there was one."""

    @property
    def baseline(self) -> TrainedNetwork:
        """The bag-of-words network, which is round 0's."""
        return self.stages[1].network


class Relabeler:
    """Runs Algorithm 3 on the training bags, and makes its choices on the validation bags."""

    def __init__(
        self,
        training: LabelledBags,
        validation: LabelledBags,
        settings: ContextsSettings,
        *,
        rng: Generator,
        device: torch.device,
    ) -> None:
        if settings.tune and not validation.has_both:
            raise InputError(
                "--tune needs validation groups of both classes, and this study has too few "
                "independent sequences to spare any. Leave --tune out."
            )
        self._training, self._settings, self._rng, self._device = training, settings, rng, device
        self._judges = [
            StageEvaluator.sampling(each, settings.relabel_threshold, rng=rng)
            for each in (training, validation)
        ]
        self._labels = training.inherited()
        self._trials: dict[str, list[TuningTrial]] = {}

    def run(self) -> History:
        settings = self._settings
        baseline = self._fit_baseline(self._tuned("baseline", BASELINE, self._try_baseline))
        design = self._tuned("contexts", Design.of(settings), self._try_contexts)
        network = self._fit_contexts(self._new(design))
        stages = [self._stage(None, network), self._stage(0, baseline)]
        while not (ending := self._ending(stages[-1])):
            start = copy.deepcopy(network) if settings.relabel == "re-fit" else self._new(design)
            network = self._fit_contexts(start)
            stages.append(self._stage(len(stages) - 1, network))
        return History(settings, stages, self._keep(stages, ending), ending, self._trials)

    def _new(self, design: Design) -> Network:
        return new_network(design, self._training.bags.syntax, rng=self._rng, device=self._device)

    def _fit_baseline(self, design: Design) -> Network:
        """Train NN-BoW on the word counts of whole sequences."""
        network, training, rng = self._new(design), self._training, self._rng
        order = _draw_bags(training, design.epochs, rng)
        sums_of = partial(word_count_sums, network, training.bags)
        _descend(network, order, training.bound, sums_of, BASELINE_SCHEDULE, rng)
        return network

    def _fit_contexts(self, network: Network) -> Network:
        draws = self._settings.epoch_contexts
        fit_contexts(network, self._training, self._labels, epoch_contexts=draws, rng=self._rng)
        return network

    def _tuned(
        self, name: str, default: Design, attempt: Callable[[Design], TuningTrial]
    ) -> Design:
        if not self._settings.tune:
            return default
        trials = random_search(default.architecture, self._settings.tune, attempt, rng=self._rng)
        self._trials[name] = trials
        return choose(trials).design

    def _try_baseline(self, design: Design) -> TuningTrial:
        network = self._fit_baseline(design).scorer()
        return TuningTrial(design, *(judge.baseline_aupr(network) for judge in self._judges))

    def _try_contexts(self, design: Design) -> TuningTrial:
        network, kind = self._fit_contexts(self._new(design)).scorer(), self._settings.bag_score
        return TuningTrial(
            design, *(judge.measure(network).bag_aupr[kind] for judge in self._judges)
        )

    def _stage(self, number: int | None, trained: Network) -> Stage:
        """Measure a network and, if it is a round's, take its labels."""
        network, relabels = trained.scorer(), number is not None
        training, validation = (judge.measure(network, relabel=relabels) for judge in self._judges)
        changed = math.nan
        if relabels:
            logits = network.context_logits(self._training.bags.take(self._training.bound))
            labels = self._training.relabeled(logits, self._settings.relabel_threshold)
            changed = int(np.count_nonzero(labels != self._labels)) / len(logits)
            self._labels = labels
        return Stage(number, network, training, validation, changed)

    def _ending(self, last: Stage) -> str:
        """Why no round follows `last`, or "" where one does."""
        settings = self._settings
        rule = settings.relabel_stop if last.round else "rounds"
        gap = last.training.bag_gap(last.validation, settings.bag_score)
        if rule == "overfitting" and gap > settings.overfitting_gap:
            return "overfitting"
        if rule == "convergence" and last.changed < settings.converged_share:
            return "convergence"
        if last.round == settings.relabel_rounds:
            return "rounds"
        return "" if self._labels.any() else "no positive context"

    def _keep(self, stages: list[Stage], ending: str) -> Stage:
        """A round that overfits is kept only if it is the first; with no round, the first fit."""
        rounds = stages[2:] or stages[:1]
        if ending == "overfitting":
            rounds = rounds[:-1] or rounds
        if self._settings.keep_round == "last" or not self._judges[1].labelled.has_both:
            return rounds[-1]
        return max(rounds, key=lambda stage: stage.validation.bag_aupr[self._settings.bag_score])
