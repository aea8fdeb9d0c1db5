"""Cross-fitting, in which a model that never saw a record judges it; and the accuracy it shows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Codes, Floats, Ints
from ribolex.core.metrics import Ranking
from ribolex.core.progress import task
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import (
    ALPHA,
    grouped_z,
    log10_cross_fitted_p,
    log10_tail,
    mid_ranks,
    resample_groups,
)
from ribolex.core.study import Study
from ribolex.core.threads import thread_map
from ribolex.inference.predictor import Recipe, TrainedModel
from ribolex.inference.sites import Calibration, Rescaling, Sites, find_peaks
from ribolex.models import model_class
from ribolex.models.protocol import Fold, Model
from ribolex.study.controls.twins import shuffle
from ribolex.study.folds import Split, units_and_strata

MODEL_ALPHA = ALPHA / 2
"""The model gets half of the study's α, since a motif can show a signal too."""


@dataclass(frozen=True, eq=False)
class Accuracy:
    """Intervals hold 95%, from resampling whole groups."""

    curves: tuple[Floats, Floats, Floats]
    """See `Ranking.curves`."""
    auroc: float
    aupr: float
    auroc_interval: tuple[float, float]
    aupr_interval: tuple[float, float]
    positives: int
    controls: int
    log10_p: float

    @property
    def signal(self) -> bool:
        return self.log10_p <= math.log10(MODEL_ALPHA)

    def summary(self) -> dict[str, Any]:
        return {
            "auroc": round(self.auroc, 6),
            "auroc_interval": [round(bound, 6) for bound in self.auroc_interval],
            "aupr": round(self.aupr, 6),
            "aupr_interval": [round(bound, 6) for bound in self.aupr_interval],
            "positives": self.positives,
            "controls": self.controls,
            "log10_p": round(self.log10_p, 2),
        }


def measure(
    study: Study, scores: Floats, *, rng: Generator, split: Split | None = None
) -> Accuracy | None:
    """The accuracy of held-out scores, or None unless both classes have some that count.

    Records count by `Study.weights`. Pass `split` for cross-fitted scores, whose folds are not
    independent of each other.
    """
    counted = ~np.isnan(scores) & (split.counted if split else True)
    labels, scores = study.labels[counted], scores[counted]
    if labels.all() or not labels.any():
        return None
    ranking, weights = Ranking(labels, scores), study.importance[counted]
    areas = ranking.areas(weights)
    draws = resample_groups(study.groups[counted], rng)
    resampled = np.array([areas, *(ranking.areas(draw * weights) for draw in draws)])
    low, high = np.quantile(resampled[~np.isnan(resampled[:, 0])], [0.025, 0.975], axis=0).tolist()
    folds = split.folds[counted] if split else np.zeros(len(labels), np.int64)
    units, strata = (each[counted] for each in units_and_strata(study))
    z = grouped_z(_ranks(scores, folds), labels, units, strata * (folds.max() + 1) + folds)
    return Accuracy(
        ranking.curves(weights),
        *areas,
        auroc_interval=(low[0], high[0]),
        aupr_interval=(low[1], high[1]),
        positives=int(labels.sum()),
        controls=int((~labels).sum()),
        log10_p=log10_cross_fitted_p(z) if split else log10_tail(z),
    )


def _ranks(scores: Floats, strata: Ints) -> Floats:
    """Mid-ranks within each stratum, from 0 to 1."""
    ranks = np.empty(len(scores))
    for stratum in np.unique(strata):
        ranks[strata == stratum] = mid_ranks(scores[strata == stratum])
    return ranks


type Fitter = Callable[[Study, Generator], Model]

_CHROMOSOMES_KEPT = 100
_BACKGROUND_LETTERS = 100_000
_SHUFFLED_LETTERS = 1_000_000
_FEWEST_GENE_LETTERS = 50_000
_JOINED_LETTERS = 1 << 15
_COMPARED_SHARE = 4
"""Folds' models are compared on one part in this many of the unbound sequence."""
_UNCALIBRATED = Calibration.of(np.zeros(0), 0)


@dataclass(frozen=True, eq=False)
class FoldModel:
    """One fold's model, and the records that it never saw."""

    model: Model
    heldout: Ints


@dataclass(frozen=True, eq=False)
class CrossFit:
    """The members of a study's folds, in order, and what they say of the records they never saw."""

    kind: str
    study: Study
    split: Split
    members: list[FoldModel]
    unbound: Sequences
    """Sequence that no member saw, in which sites are counted to give their rates."""
    from_genes: bool
    """Whether that is from the genome. If not it is shuffled controls, which count only within
    the error of what the controls themselves give."""

    def recipe(
        self,
        accuracy: Accuracy | None = None,
        *,
        name: str = "",
        anchor: str | None = None,
        space: str = "genomic",
    ) -> Recipe:
        """How the model was made: what the study knows of that, and what the caller does."""
        chroms = [*dict.fromkeys(self.study.positives.loci.chroms)]
        recipe = Recipe(
            name=name,
            window=int(np.median(self.study.sequences.lengths)),
            anchor=anchor,
            space=space,
            chromosomes=tuple(chroms[:_CHROMOSOMES_KEPT]) if anchor else (),
            control=self.study.control.method,
        )
        if accuracy is None:
            return recipe
        auroc, aupr = round(accuracy.auroc, 6), round(accuracy.aupr, 6)
        return replace(recipe, auroc=auroc, aupr=aupr, signal=accuracy.signal)

    def predictor(self, recipe: Recipe) -> TrainedModel:
        """The model for users."""
        return replace(self._merged, calibration=self._calibration, recipe=recipe)

    @cached_property
    def scores(self) -> Floats:
        """Each record's held-out score; NaN where it is too short for the model."""
        scores = np.full(len(self.study), np.nan)

        def fill(member: FoldModel) -> None:
            heldout = self.study.sequences.take(member.heldout)
            scores[member.heldout] = self._alone(member).score(heldout)

        thread_map(fill, self.members)
        return scores

    def folds(self) -> list[Fold[Model]]:
        scored = (each.heldout[~np.isnan(self.scores[each.heldout])] for each in self.members)
        return [
            Fold(member.model, self.study.take(own), self.scores[own], self.split.counted[own])
            for member, own in zip(self.members, scored, strict=True)
        ]

    def sites(self) -> Sites:
        """The sites of the positives. Each is found by its own fold's model, and its score and
        rate are on the scale of the model for users."""
        calibration = self._calibration

        def call(fold: int) -> Sites:
            member, rescale = self.members[fold], self._rescalings[fold]
            records = member.heldout[self.study.bound[member.heldout]]
            undo = Rescaling(rescale.after, rescale.before)
            own = replace(calibration, scores=undo(calibration.scores))
            model = replace(self._alone(member), calibration=own)
            sites = model.sites(self.study.sequences.take(records))
            return replace(sites, records=records[sites.records], scores=rescale(sites.scores))

        return Sites.concatenate([call(fold) for fold in range(len(self.members))])

    @property
    def _kept(self) -> list[FoldModel]:
        return self.members if self.members[0].model.ensemble else self.members[:1]

    @cached_property
    def _merged(self) -> TrainedModel:
        models = model_class(self.kind).merge([member.model for member in self._kept])
        controls = np.flatnonzero(self.study.unbound)
        step = 1 + self.study.sequences.lengths[controls].sum() // _BACKGROUND_LETTERS
        background = self.study.sequences.take(controls[::step]).codes
        return TrainedModel(self.kind, models, _UNCALIBRATED, background, self.recipe())

    def _alone(self, member: FoldModel) -> TrainedModel:
        return replace(self._merged, members=[member.model])

    @cached_property
    def _calibration(self) -> Calibration:
        with task("Setting thresholds"):
            counted = _count_sites(self._merged, self.unbound)
            if self.from_genes:
                return counted
            peaks, letters = [], 0
            for member, rescale in zip(self._kept, self._rescalings, strict=False):
                own = self.study.sequences.take(member.heldout[self.study.unbound[member.heldout]])
                controls = _joined(own.codes, own.alphabet)
                peaks.append(rescale(_peak_scores(self._alone(member), controls)))
                letters += int(own.known_lengths.sum())
            return Calibration.of(np.concatenate(peaks), letters).refined(counted)

    @cached_property
    def _rescalings(self) -> list[Rescaling]:
        part = self.unbound.take(np.arange(0, len(self.unbound), _COMPARED_SHARE))
        after = _count_sites(self._merged, part)
        befores = (_count_sites(self._alone(member), part) for member in self.members)
        return [Rescaling.between(before, after) for before in befores]


def cross_fit(
    study: Study,
    split: Split,
    kind: str,
    fitter: Fitter,
    *,
    rng: Generator,
    genes: Codes | None = None,
    only_kept: bool = False,
) -> CrossFit:
    """Fit a model for each fold on the other folds; with `only_kept`, just those that users get.

    `genes` is unbound sequence of the genes, end to end, where there is a genome.
    """
    *rngs, shuffling = rng.spawn(split.count + 1)
    count = 1 if only_kept and not model_class(kind).ensemble else split.count

    def fit(fold: int) -> FoldModel:
        heldout = split.folds == fold
        model = fitter(study.take(~heldout), rngs[fold])
        advance()
        return FoldModel(model, np.flatnonzero(heldout))

    with task(f"Fitting {kind}", count) as advance:
        members = thread_map(fit, range(count))
    controls = study.controls
    if genes is not None and (genes < RNA.size).sum() >= _FEWEST_GENE_LETTERS:
        return CrossFit(kind, study, split, members, _joined(genes, RNA), from_genes=True)
    wanted = _SHUFFLED_LETTERS * len(controls) // len(controls.codes) + 1
    copies = np.resize(shuffling.permutation(len(controls)), wanted)
    shuffled = _joined(shuffle(controls.take(copies), rng=shuffling).codes, controls.alphabet)
    return CrossFit(kind, study, split, members, shuffled, from_genes=False)


def _joined(codes: Codes, alphabet: Alphabet) -> Sequences:
    """Long records, since short ones cut a site's context short, which a scan seldom does."""
    offsets = np.append(np.arange(0, len(codes), _JOINED_LETTERS), len(codes))
    return Sequences.pack(codes, offsets, alphabet)


def _peak_scores(model: TrainedModel, sequences: Sequences) -> Floats:
    scores = model.score_positions(sequences)
    return scores[find_peaks(sequences, scores)]


def _count_sites(model: TrainedModel, sequences: Sequences) -> Calibration:
    return Calibration.of(_peak_scores(model, sequences), int(sequences.known_lengths.sum()))
