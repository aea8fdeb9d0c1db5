"""Joining the folds' versions of one motif, and their held-out evidence for it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Floats, Ints
from ribolex.core.study import Study
from ribolex.motif_engine.compare import Alignments, align
from ribolex.motif_engine.evidence import Evidence
from ribolex.motif_engine.refine import MARGIN, Profile, with_core
from ribolex.motif_engine.search import Trial
from ribolex.options.results import MotifSettings

_LEAST_LIKENESS = 0.7
"""By `align`, for two folds' versions to be one motif."""


class Pooled(NamedTuple):
    """A motif of one or more folds. `levelled` is that of its strongest trial."""

    profile: Profile
    evidence: Evidence
    levelled: bool


def pool(
    study: Study, folds: Ints, trials: list[Trial], background: Floats, settings: MotifSettings
) -> list[Pooled]:
    """The strongest trial takes its like from each other fold; then the strongest of the rest."""
    trials = sorted(trials, key=lambda trial: -trial.candidate.z)
    likeness, shifts = align_profiles([trial.candidate.profile for trial in trials], background)
    waiting, pooled = list(range(len(trials))), []
    while waiting:
        first = waiting[0]
        of_fold = {trials[first].fold: first}
        for other in waiting:
            if likeness[first, other] >= _LEAST_LIKENESS:
                of_fold.setdefault(trials[other].fold, other)
        waiting = [other for other in waiting if other not in of_fold.values()]
        members = [(trials[i], int(shifts[first, i]) * (i != first)) for i in of_fold.values()]
        profile = with_core(_summed(members), background, settings)
        evidence = _evidence(study, folds, members, profile.core.start)
        pooled.append(Pooled(profile, evidence, trials[first].levelled))
    return pooled


def align_profiles(profiles: list[Profile], background: Floats) -> Alignments:
    """Flanks count too, so that two cuts of one motif match."""
    return align([each.frequencies - background for each in profiles], [p.core for p in profiles])


def _summed(members: list[tuple[Trial, int]]) -> Profile:
    """The trials' profiles in the columns of the first; each comes with its shift from that."""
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


def _evidence(
    study: Study, folds: Ints, members: list[tuple[Trial, int]], core_start: int
) -> Evidence:
    """Where several splits test a record, the middle one of its versions speaks for it."""
    records = np.concatenate([trial.records for trial, _ in members])
    margins = np.concatenate([trial.margins for trial, _ in members])
    starts = np.concatenate([t.starts - shift + core_start - MARGIN for t, shift in members])
    order = np.lexsort((margins, records))
    tested, firsts, votes = np.unique(records[order], return_index=True, return_counts=True)
    middle = order[firsts + votes // 2]
    return Evidence(
        tested,
        study.labels[tested],
        study.groups[tested],
        study.importance[tested],
        folds[tested],
        margins[middle],
        starts[middle],
    )
