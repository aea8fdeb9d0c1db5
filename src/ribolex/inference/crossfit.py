"""Cross-fitting: each record is judged by a model that never saw it or its relatives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Codes, Floats, Ints
from ribolex.core.progress import task
from ribolex.core.study import Study
from ribolex.core.threads import thread_map
from ribolex.inference.accuracy import Accuracy
from ribolex.inference.predictor import Recipe, TrainedModel
from ribolex.inference.sites import Calibration, Sites, find_peaks
from ribolex.models.protocol import Fold, Model
from ribolex.models.registry import model_class
from ribolex.options.base import Settings
from ribolex.study.splits.folds import Split

_CHROMOSOMES_KEPT = 100
_BACKGROUND_LETTERS = 100_000


@dataclass(frozen=True, eq=False)
class Member:
    """One fold's model, with the peaks that it finds in its held-out controls."""

    model: Model
    heldout: Ints
    control_peaks: Floats
    control_letters: int


@dataclass(frozen=True, eq=False)
class CrossFit:
    """The members of a study's folds, in order, and what they say of the records they never saw."""

    kind: str
    study: Study
    split: Split
    members: list[Member]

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
        kept = self.members if self.members[0].model.ensemble else self.members[:1]
        return replace(self._join(kept), recipe=recipe)

    def _join(self, members: list[Member]) -> TrainedModel:
        peaks = np.concatenate([member.control_peaks for member in members])
        calibration = Calibration.of(peaks, sum(member.control_letters for member in members))
        models = [member.model for member in members]
        return TrainedModel(self.kind, models, calibration, self._background, self.recipe())

    @cached_property
    def _background(self) -> Codes:
        controls = np.flatnonzero(self.study.unbound)
        step = 1 + self.study.sequences.lengths[controls].sum() // _BACKGROUND_LETTERS
        return self.study.sequences.take(controls[::step]).codes

    @cached_property
    def scores(self) -> Floats:
        """Each record's held-out score; NaN where it is too short for the model."""
        scores = np.full(len(self.study), np.nan)

        def fill(member: Member) -> None:
            heldout = self.study.sequences.take(member.heldout)
            scores[member.heldout] = self._join([member]).score(heldout)

        thread_map(fill, self.members)
        return scores

    def folds(self) -> list[Fold[Model]]:
        scored = (each.heldout[~np.isnan(self.scores[each.heldout])] for each in self.members)
        return [
            Fold(member.model, self.study.take(own), self.scores[own], self.split.counted[own])
            for member, own in zip(self.members, scored, strict=True)
        ]

    def sites(self) -> Sites:
        """The sites of the positives, each called by its own fold's model and thresholds."""
        listed = self.study.bound

        def call(member: Member) -> Sites:
            records = member.heldout[listed[member.heldout]]
            sites = self._join([member]).sites(self.study.sequences.take(records))
            return replace(sites, records=records[sites.records])

        return Sites.concatenate(thread_map(call, self.members))


def cross_fit(
    study: Study,
    split: Split,
    kind: str,
    settings: Settings,
    *,
    rng: Generator,
    device: str = "auto",
    only_kept: bool = False,
) -> CrossFit:
    """Fit a model for each fold on the other folds; with `only_kept`, just those that users get."""
    chosen = model_class(kind)
    rngs = rng.spawn(split.count)
    count = 1 if only_kept and not chosen.ensemble else split.count

    def fit(fold: int) -> Member:
        heldout = split.folds == fold
        model = chosen.fit(study.take(~heldout), settings, rng=rngs[fold], device=device)
        controls = study.sequences.take(heldout & study.unbound)
        scores = model.score_positions(controls) if len(controls) else np.zeros(0, np.float32)
        peaks = scores[find_peaks(controls, scores)]
        advance()
        return Member(model, np.flatnonzero(heldout), peaks, int(controls.known_lengths.sum()))

    with task(f"Fitting {kind}", count) as advance:
        return CrossFit(kind, study, split, thread_map(fit, range(count)))
