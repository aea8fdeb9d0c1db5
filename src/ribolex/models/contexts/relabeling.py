"""Algorithms 2 and 3: the baseline, label inheritance, and rounds of relabeling."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator

from ribolex.core.errors import InputError
from ribolex.models.contexts.fitting import Labelled, fit_baseline, fit_contexts
from ribolex.models.contexts.measures import Judge, Measures
from ribolex.models.contexts.networks import Design, Network, new_network
from ribolex.models.contexts.scoring import context_logits
from ribolex.models.contexts.tuning import Trial, choose, search
from ribolex.options.models import ContextsSettings

BASELINE = Design("nn-bow", embedding=0, units=64, batch=128, epochs=8)


@dataclass(frozen=True, eq=False)
class Stage:
    """A network that scores contexts, and how it did while the model was fitted."""

    round: int | None
    """None for the fit to inherited labels, and 0 for the baseline."""
    network: Network
    training: Measures
    validation: Measures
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
    trials: dict[str, list[Trial]]
    """The random search for "baseline" and for "contexts", where there was one."""

    @property
    def baseline(self) -> Network:
        """The bag-of-words network, which is round 0's."""
        return self.stages[1].network


class Learner:
    """Runs Algorithm 3 on the training bags, and makes its choices on the validation bags."""

    def __init__(
        self,
        training: Labelled,
        validation: Labelled,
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
            Judge.sampling(each, settings.relabel_threshold, rng=rng)
            for each in (training, validation)
        ]
        self._labels = training.inherited()
        self._trials: dict[str, list[Trial]] = {}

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
        network = self._new(design)
        fit_baseline(network, self._training, rng=self._rng)
        return network

    def _fit_contexts(self, network: Network) -> Network:
        draws = self._settings.epoch_contexts
        fit_contexts(network, self._training, self._labels, epoch_contexts=draws, rng=self._rng)
        return network

    def _tuned(self, name: str, default: Design, attempt: Callable[[Design], Trial]) -> Design:
        if not self._settings.tune:
            return default
        trials = search(default.architecture, self._settings.tune, attempt, rng=self._rng)
        self._trials[name] = trials
        return choose(trials).design

    def _try_baseline(self, design: Design) -> Trial:
        network = self._fit_baseline(design)
        return Trial(design, *(judge.baseline_aupr(network) for judge in self._judges))

    def _try_contexts(self, design: Design) -> Trial:
        network, kind = self._fit_contexts(self._new(design)), self._settings.bag_score
        return Trial(design, *(judge.measure(network).bag_aupr[kind] for judge in self._judges))

    def _stage(self, number: int | None, network: Network) -> Stage:
        """Measure a network and, if it is a round's, take its labels."""
        relabels = number is not None
        training, validation = (judge.measure(network, relabel=relabels) for judge in self._judges)
        changed = math.nan
        if relabels:
            logits = context_logits(network, self._training.bags.take(self._training.bound))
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
