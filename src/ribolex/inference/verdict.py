"""The one verdict on a study, which the terminal, the report and a batch's index all word."""

from enum import StrEnum
from typing import NamedTuple

from ribolex.core.loci import Region
from ribolex.core.study import Doubt, Study
from ribolex.inference.analysis import Analysis
from ribolex.motif_engine.evidence import FEW_POSITIVES
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.motif_statistics import EnrichedMotif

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
