"""All that is learned from one study, as data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.loci import Region
from ribolex.core.statistics import grouped_z, is_significant
from ribolex.core.study import Study
from ribolex.genome.clip_library import Crosslinking
from ribolex.genome.piles import Location
from ribolex.genome.repeats import Repeats
from ribolex.inference.conditions import side_motifs
from ribolex.inference.crossfit import Accuracy, CrossFit
from ribolex.inference.crosslink_signal import CrosslinkSignal, against_counts
from ribolex.inference.predictor import TrainedModel
from ribolex.inference.sites import Sites
from ribolex.inference.targets import Places, Profiles, find_places
from ribolex.inference.verdict import Features, Judgement, Verdict, judge
from ribolex.models.protocol import Explanation
from ribolex.motif_engine.other_proteins import WordAtlas
from ribolex.motif_engine.structure import structure_of
from ribolex.motif_engine.study_motifs import StudyMotifs, find_motifs
from ribolex.options.results import MotifSettings
from ribolex.study.controls.conditions import Overlap

_MOST_FOLDED = 3
_LEAST_LEANING = 0.3
"""By how much two lists' shares of two region types must differ in sum. Replicates' differ too."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """A cross-fitted model, and what its folds say of the records that they never saw."""

    fit: CrossFit
    model: TrainedModel
    accuracy: Accuracy | None
    sites: Sites
    explanation: Explanation | None

    @property
    def signal(self) -> bool:
        return bool(self.accuracy and self.accuracy.signal)


@dataclass(frozen=True, eq=False)
class Analysis:
    study: Study
    found: StudyMotifs
    fitted: Fitted | None = None
    reverse: Analysis | None = None
    """With two conditions, the second against the first."""
    folded: bool = False
    """Whether the structure of its motifs was looked for."""
    places: Places | None = None
    """None in `reverse`, and in an empty study."""
    crosslinks: CrosslinkSignal | None = None

    @property
    def profiles(self) -> Profiles | None:
        """Where the peaks lie, unless the controls are the user's, which may lie there too."""
        own = self.study.control.method in ("condition", "given", "gc")
        return None if own or self.places is None else self.places.profiles

    @property
    def location(self) -> Location | None:
        return self.profiles.piles.location if self.profiles else None

    @cached_property
    def leaning_regions(self) -> tuple[Region, Region] | None:
        """With two conditions whose mixes of region types clearly differ, the one of each."""
        study = self.study
        if study.strata is None or self.reverse is None:
            return None
        within = [study.sequences.regions == region for region in Region]
        gains = [each[study.labels].mean() - each[~study.labels].mean() for each in within]
        ours, theirs = int(np.argmax(gains)), int(np.argmin(gains))
        if overlap := study.detail(Overlap):
            first, second = (side.windows.regions for side in overlap)
            leads = (np.mean(first == each) - np.mean(second == each) for each in (ours, theirs))
            if next(leads) - next(leads) < _LEAST_LEANING:
                return None
        z = grouped_z(within[ours] * 1.0 - within[theirs], study.labels, study.groups)
        # The pair was chosen among all, and this test must add little to the study's α.
        return (Region(ours), Region(theirs)) if is_significant(z, 10 * len(Region) ** 2) else None

    @property
    def signal(self) -> bool:
        others = (each and each.signal for each in (self.reverse, self.fitted))
        return bool(self.found.motifs or self.location or self.leaning_regions or any(others))

    @property
    def judgement(self) -> Judgement:
        study, found = self.study, self.found
        if not len(study):  # The crosslinks gave no sites.
            crosslinking = study.detail(Crosslinking)
            testable = crosslinking and crosslinking.picked and crosslinking.picked.testable
            return Judgement(Verdict.NONE if testable else Verdict.UNTESTABLE)
        motifs = [each.features for each in found.motifs]
        of_study = study.control, study.doubts, int(study.bound.sum())
        return judge(Features(*of_study, motifs, self.signal, found.tested, found.least_share))


def analyse(
    study: Study,
    settings: MotifSettings,
    fitted: Fitted | None = None,
    *,
    atlas: WordAtlas | None = None,
    repeats: Repeats | None = None,
    rng: Generator,
) -> Analysis:
    if not len(study):
        even = np.full(RNA.size, 1 / RNA.size)
        return Analysis(study, StudyMotifs([], [], even, False, 0, None, None, [], 0))
    if overlap := study.detail(Overlap):
        first, second = overlap
        control = replace(study.control, description=f"the peaks of {first.name}")
        flipped = replace(study, labels=~study.labels, control=control, anchors={})
        found = side_motifs(study, first, second, settings, atlas, rng=rng)
        reverse = Analysis(flipped, side_motifs(flipped, second, first, settings, atlas, rng=rng))
    else:
        found, reverse = find_motifs(study, settings, atlas, rng=rng), None
    scores = fitted.fit.scores if fitted else None
    sites = fitted.sites if fitted and fitted.signal else None
    places = find_places(study, found.motifs, repeats, scores=scores, sites=sites, rng=rng)
    heldout = np.where(fitted.fit.split.counted, fitted.fit.scores, np.nan) if fitted else None
    crosslinks = against_counts(study, found.motifs, heldout, rng=rng)
    return Analysis(study, found, fitted, reverse, places=places, crosslinks=crosslinks)


def with_structure(analysis: Analysis, *, rng: Generator) -> Analysis:
    """The analysis, with the RNA structure around its leading motifs."""
    motifs, sequences = analysis.found.motifs, analysis.study.sequences
    folded = [
        replace(each, structure=structure_of(each.motif, each.evidence, sequences, rng=rng))
        for each in motifs[:_MOST_FOLDED]
    ]
    found = replace(analysis.found, motifs=[*folded, *motifs[_MOST_FOLDED:]])
    return replace(analysis, found=found, folded=True)
