"""Joining the folds' versions of one motif, and their held-out evidence for it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.metrics import grouped_z
from ribolex.core.study import Study
from ribolex.motif_engine.refine import MARGIN, Profile, with_core
from ribolex.motif_engine.search import Trial
from ribolex.options.motifs import MotifSettings

_LEAST_LIKENESS = 0.7
"""By `align`, for two folds' versions to be one motif."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Whether each tested record holds a motif, by the version of it that never saw the record."""

    records: Ints
    labels: Bools
    groups: Ints
    folds: Ints
    margins: Floats
    """By how much the record's best match exceeds the score that makes a site."""
    starts: Ints
    """Of that match."""

    @property
    def hits(self) -> Bools:
        return self.margins >= 0

    def take(self, chosen: Bools) -> Self:
        return type(self)(**{name: column[chosen] for name, column in vars(self).items()})

    def z(self, strata: Ints, *, graded: bool = False) -> float:
        """How much more often positives hold it than controls of the same fold and stratum.

        `strata` has a number for each record of the study. With `graded`, the test is of the rank
        of each record's best match, which says more where most records hold a site.
        """
        cells = strata[self.records] * (self.folds.max() + 1) + self.folds
        values = np.searchsorted(np.sort(self.margins), self.margins) if graded else self.hits
        return grouped_z(values.astype(float), self.labels, self.groups, cells)

    def share(self, label: bool) -> float:
        """The share of the positives, or of the controls, that hold it."""
        side = self.labels == label
        return float(self.hits[side].sum() / max(side.sum(), 1))

    @property
    def surplus(self) -> float:
        """The positives' share less the controls'."""
        return self.share(True) - self.share(False)


class Pooled(NamedTuple):
    """A motif of one or more folds. `levelled` is that of its strongest trial."""

    profile: Profile
    evidence: Evidence
    levelled: bool


def pool(
    study: Study, trials: list[Trial], background: Floats, settings: MotifSettings
) -> list[Pooled]:
    """The strongest trial takes its like from each other fold; then the strongest of the rest."""
    waiting = sorted(trials, key=lambda trial: -trial.candidate.z)
    pooled = []
    while waiting:
        members = _members(waiting, background)
        waiting = [t for t in waiting if all(t is not member for member, _ in members)]
        profile = with_core(_summed(members), background, settings)
        evidence = _evidence(study, members, profile.core.start)
        pooled.append(Pooled(profile, evidence, members[0][0].levelled))
    return pooled


def _members(waiting: list[Trial], background: Floats) -> list[tuple[Trial, int]]:
    """Trials like the first, one a fold, each with where its core starts in the first's."""
    first = waiting[0]
    members = {first.fold: (first, 0)}
    for trial in waiting:
        if trial.fold not in members:
            likeness, shift = align(first.candidate.profile, trial.candidate.profile, background)
            if likeness >= _LEAST_LIKENESS:
                members[trial.fold] = (trial, shift)
    return list(members.values())


def align(first: Profile, second: Profile, background: Floats) -> tuple[float, int]:
    """How alike two motifs are, and where the second's core then starts in the first's.

    Each core is compared with the other's columns, flanks included, so that two cuts of one motif
    match. The likeness is the lesser of the two cosines between departures from background.
    """
    likeness = np.minimum(
        _cosines(second, first, background), _cosines(first, second, background)[::-1]
    )
    return float(likeness.max()), int(likeness.argmax()) + 1 - len(second.matrix)


def _cosines(moving: Profile, fixed: Profile, background: Floats) -> Floats:
    """For each place of one core along the other's profile at which the two cores overlap."""
    core, width = moving.matrix - background, len(moving.matrix)
    padded = np.pad(fixed.frequencies - background, ((width, width), (0, 0)))
    windows = padded[
        np.arange(fixed.core.start + 1, fixed.core.stop + width)[:, None] + np.arange(width)
    ]
    norms = np.sqrt((windows**2).sum(axis=(1, 2)) * (core**2).sum())
    cosines: Floats = (windows * core).sum(axis=(1, 2)) / norms.clip(1e-9)
    return cosines


def _summed(members: list[tuple[Trial, int]]) -> Profile:
    """The members' profiles in the columns of the first."""
    first = members[0][0].candidate.profile
    excess, noise = np.zeros((2, *first.excess.shape))
    for trial, shift in members:
        profile = trial.candidate.profile
        columns = np.arange(len(profile.excess)) + shift
        inside = (columns >= 0) & (columns < len(excess))
        excess[columns[inside]] += profile.excess[inside]
        noise[columns[inside]] += profile.noise[inside]
    # The searches share most of their records, so summing them averages little noise away.
    return replace(first, excess=excess / len(members), noise=noise / len(members))


def _evidence(study: Study, members: list[tuple[Trial, int]], core_start: int) -> Evidence:
    records = np.concatenate([trial.records for trial, _ in members])
    return Evidence(
        records=records,
        labels=study.labels[records],
        groups=study.groups[records],
        folds=np.concatenate([np.full(len(trial.records), trial.fold) for trial, _ in members]),
        margins=np.concatenate([trial.margins for trial, _ in members]),
        starts=np.concatenate([t.starts - shift + core_start - MARGIN for t, shift in members]),
    )
