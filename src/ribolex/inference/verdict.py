"""The one verdict on a study, which the terminal, the report and a batch's index all word."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from ribolex.core.arrays import Floats
from ribolex.core.study import Control, Doubt
from ribolex.motif_engine.evidence import FEW_POSITIVES
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.support import BINDS, MAY_BIND, STRONG_ODDS, WEIGHTS, MotifFeatures

_UNBOUND_CONTROLS = ("genomic", "crosslinks", "neutral")
"""The methods that, for peaks, compare with real RNA that is unbound and like them otherwise."""
_VETOES = (Doubt.NO_ANNOTATION, Doubt.ONE_STRAND, Doubt.UNMATCHED_PLACE)
_OF_THE_LIBRARY = (Flag.ADAPTER, Flag.NUCLEASE)
"""Where the most enriched motif has one of these flags, it has shaped all the peaks."""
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
    BORDERLINE = "borderline"
    """It may be the protein's, but the evidence falls short."""


class Features(NamedTuple):
    """All that the verdict rests on. With a motif, no model has a part in it."""

    control: Control
    doubts: tuple[Doubt, ...]
    positives: int
    motifs: Sequence[MotifFeatures]
    """The verdict is on the first."""
    signal: bool = True
    tested: bool = True
    least_share: float | None = None


class Judgement(NamedTuple):
    verdict: Verdict
    doubts: tuple[Doubt | Reservation | Flag, ...] = ()
    """Those of the study's making, then of its results. A flag is the first motif's, or else that
    of the most enriched one."""
    confidence: float = 0.0
    """The support for `BINDS`, from 0 to 1."""


def judge(features: Features, weights: Floats = WEIGHTS) -> Judgement:
    if not features.signal:
        blind = features.least_share is None or features.least_share > _BLIND
        few = features.tested and (blind or features.positives < FEW_POSITIVES)
        verdict = Verdict.UNTESTABLE if blind else Verdict.NONE
        return Judgement(verdict, (*features.doubts, *[Reservation.FEW_SEQUENCES] * few))
    of_controls = _of_controls(features.control)
    if not features.motifs:
        return Judgement(Verdict.DIFFERS, (*features.doubts, *of_controls))

    first, strongest = features.motifs[0], max(features.motifs, key=lambda each: each.z)
    artefacts = [flag for flag in strongest.flags if flag in _OF_THE_LIBRARY]
    vetoed = of_controls or Flag.ADAPTER in artefacts or {*features.doubts} & {*_VETOES}
    confidence = 0.0 if vetoed else first.confidence(weights, doubted=bool(artefacts))
    unsure = first.confidence(weights) < MAY_BIND and first.odds_ratio < STRONG_ODDS
    raised = {
        Reservation.WEAK_MOTIF: not first.vetoed and (first.slight or unsure),
        Reservation.RARE_MOTIF: first.rare,
        Reservation.BORDERLINE: MAY_BIND <= confidence < BINDS,
    }
    doubts: list[Doubt | Reservation | Flag] = [*features.doubts, *of_controls]
    doubts += dict.fromkeys([*first.flags, *artefacts])
    doubts += [reservation for reservation, holds in raised.items() if holds]
    verdict = Verdict.BINDS if confidence >= BINDS else Verdict.DIFFERS
    return Judgement(verdict, tuple(doubts), confidence)


def _of_controls(control: Control) -> list[Reservation]:
    if control.made_up:
        return [Reservation.MADE_UP_CONTROLS]
    return [] if control.method in _UNBOUND_CONTROLS else [Reservation.UNMATCHED_CONTROLS]
