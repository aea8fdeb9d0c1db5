"""All that is learned from one study, and the one verdict on it, which every page words."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.loci import Region
from ribolex.core.statistics import grouped_z, is_significant
from ribolex.core.study import Doubt, Study
from ribolex.genome.clip_library import Crosslinking
from ribolex.genome.piles import Location
from ribolex.inference.conditions import side_motifs
from ribolex.inference.crossfit import Accuracy, CrossFit
from ribolex.inference.crosslink_signal import CrosslinkSignal, against_counts
from ribolex.inference.predictor import TrainedModel
from ribolex.inference.sites import Sites
from ribolex.inference.targets import Places, find_places
from ribolex.io.source import PathLike
from ribolex.models.protocol import Explanation
from ribolex.motif_engine.evidence import FEW_POSITIVES
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.motif_statistics import EnrichedMotif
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
    def location(self) -> Location | None:
        """Where the peaks pile up, unless the controls are the user's, which may lie there too."""
        own = self.study.control.method in ("condition", "given", "gc")
        return None if own or self.places is None else self.places.location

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


def analyse(
    study: Study,
    settings: MotifSettings,
    fitted: Fitted | None = None,
    *,
    atlas: WordAtlas | None = None,
    repeats: PathLike | None = None,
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


_UNBOUND_CONTROLS = ("genomic", "crosslinks", "neutral")
"""The methods that, for peaks, compare with real RNA that is unbound and like them otherwise."""
_DISQUALIFYING = (Doubt.NO_ANNOTATION, Doubt.ONE_STRAND, Doubt.UNMATCHED_PLACE)
_LEAST_EXPLAINED = 0.1
_BLIND = 0.5
"""A study that could only see a motif in more of its positives than this has not tested for one."""


class Verdict(StrEnum):
    BINDS = "binds"
    """The first motif is this protein's."""
    DIFFERS = "differs"
    """There is a signal, but no such motif."""
    NONE = "none"
    UNTESTABLE = "untestable"


class Reservation(StrEnum):
    """What in a study's results bears on its answer."""

    FEW_SEQUENCES = "few_sequences"
    """Only a strong signal could have shown."""
    MADE_UP_CONTROLS = "made_up_controls"
    """Any real sequence would differ from them."""
    UNMATCHED_CONTROLS = "unmatched_controls"
    """They are the user's or another condition's, so may differ in more than being unbound."""
    WEAK_MOTIF = "weak_motif"
    """The first motif's enrichment is too slight, or too uncertain."""
    RARE_MOTIF = "rare_motif"
    """It may explain too few of the positives."""


class Judgement(NamedTuple):
    verdict: Verdict
    doubts: tuple[Doubt | Reservation | Flag, ...]
    """Those of the study's making, then of its results. A flag is the first motif's."""


def judge(analysis: Analysis) -> Judgement:
    """`BINDS` needs the controls, the size of the effect and the atlas all to support it."""
    study, found = analysis.study, analysis.found
    if not len(study):  # The crosslinks gave no sites.
        crosslinking = study.detail(Crosslinking)
        testable = crosslinking and crosslinking.picked and crosslinking.picked.testable
        return Judgement(Verdict.NONE if testable else Verdict.UNTESTABLE, ())
    if not analysis.signal:
        blind = found.least_share is None or found.least_share > _BLIND
        few = found.tested and (blind or study.bound.sum() < FEW_POSITIVES)
        verdict = Verdict.UNTESTABLE if blind else Verdict.NONE
        return Judgement(
            verdict, (*study.doubts, Reservation.FEW_SEQUENCES) if few else study.doubts
        )
    against = _of_controls(study)
    if not found.motifs:
        return Judgement(Verdict.DIFFERS, (*study.doubts, *against))
    first = found.motifs[0]
    against += _of_first(found.motifs)
    binds = not against and _study_supports(first, study)
    return Judgement(Verdict.BINDS if binds else Verdict.DIFFERS, (*study.doubts, *against))


def _of_controls(study: Study) -> list[Reservation | Flag]:
    if study.control.made_up:
        return [Reservation.MADE_UP_CONTROLS]
    return [] if study.control.method in _UNBOUND_CONTROLS else [Reservation.UNMATCHED_CONTROLS]


def _of_first(motifs: list[EnrichedMotif]) -> list[Reservation | Flag]:
    found = motifs[0]
    # Peaks that are rich in a repeat are moderately rich in any vague word of it.
    in_repeats = any(Flag.FAMILY in each.flags for each in motifs)
    raised = {
        Reservation.WEAK_MOTIF: not (found.effect.strong if in_repeats else found.convincing),
        Reservation.RARE_MOTIF: found.effect.least_explained < _LEAST_EXPLAINED,
    }
    return [*found.flags, *(reservation for reservation, holds in raised.items() if holds)]


def _study_supports(found: EnrichedMotif, study: Study) -> bool:
    """Where many peaks lie outside the annotated genes, the motif must hold within them too."""
    if any(doubt in _DISQUALIFYING for doubt in study.doubts):
        return False
    if Doubt.OUTSIDE_GENES not in study.doubts:
        return True
    regions = study.sequences.regions[found.evidence.records]
    within = found.evidence.take((regions >= 0) & (regions < Region.INTERGENIC))
    both = within.labels.any() and not within.labels.all()
    return bool(both and within.effect.moderate)
