"""The study's answer, in words that claim no more than its control allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ribolex.core.sections import Figure
from ribolex.core.study import Study
from ribolex.plots.logos import logo

if TYPE_CHECKING:
    from ribolex.inference.accuracy import Accuracy
    from ribolex.motif_engine.discovery import FoundMotif

_FEW = 100


@dataclass(frozen=True)
class Evidence:
    study: Study
    motifs: "Sequence[FoundMotif]"
    control_motifs: "Sequence[FoundMotif]"
    """With two conditions, the motifs of the second."""
    accuracy: "Accuracy | None"
    testable: bool

    @property
    def signal(self) -> bool:
        return bool(self.motifs or self.control_motifs or (self.accuracy and self.accuracy.signal))

    @property
    def positives(self) -> int:
        return int(self.study.bound.sum())


class Answer(NamedTuple):
    sentence: str
    caveat: str
    logos: list[Figure]
    facts: list[tuple[str, str]]
    """Figures, each with what it is."""


def answer(evidence: Evidence) -> Answer:
    firsts = {"the positives": evidence.motifs, "the other condition": evidence.control_motifs}
    both = bool(evidence.control_motifs)
    logos = [
        logo(each[0].motif.matrix, each[0].motif.alphabet, caption=f"In {side}" * both, height=130)
        for side, each in firsts.items()
        if each
    ]
    return Answer(_sentence(evidence), _caveat(evidence), logos, _facts(evidence))


def _sentence(evidence: Evidence) -> str:
    control = evidence.study.control
    if not evidence.testable:
        return "No answer: the sequences are too alike for any to be held out as a test."
    if not evidence.signal:
        return f"No signal: nothing tells the positives from {control.description}."
    differs = f"This set differs from {control.description}"
    if evidence.control_motifs:
        first = evidence.motifs[0].description if evidence.motifs else "no motif"
        other = evidence.control_motifs[0].description
        return f"The positives are enriched for {first}; the other condition for {other}."
    if not evidence.motifs:
        return f"{differs}, but by no single motif."
    best = evidence.motifs[0]
    if best.flags:
        return f"{differs}, most of all by {best.description}."
    if control.method == "genomic":
        return f"The protein binds {best.description}."
    if control.made_up:
        return f"{differs}: it is enriched for {best.description}."
    return f"The positives are enriched for {best.description}."


def _caveat(evidence: Evidence) -> str:
    control, notes = evidence.study.control, []
    if not evidence.signal and evidence.positives < _FEW:
        notes.append(f"With {evidence.positives} positives, only a very strong signal could show.")
    if evidence.motifs and (flags := evidence.motifs[0].flags):
        notes.append(f"Even the best motif is flagged ({', '.join(flags)}); see below.")
    if evidence.signal and control.made_up:
        notes.append(
            "The controls are made up, and any real sequence differs from them in some way. "
            "To learn what is particular to these, compare them with real controls."
        )
    elif evidence.signal and control.method == "genomic":
        notes.append(f"The peaks were compared with {control.description}.")
    return " ".join(notes)


def _facts(evidence: Evidence) -> list[tuple[str, str]]:
    facts = [(f"{evidence.positives:,}", "positives used")]
    if evidence.motifs:
        best = evidence.motifs[0]
        facts.append((f"{best.share:.0%}", "of them hold the motif"))
        facts.append((f"{best.enrichment:.1f}×", "as often as controls"))
    if evidence.accuracy:
        facts.append((f"{evidence.accuracy.auroc:.2f}", "held-out AUROC"))
    return facts
