"""The study's answer, in words that claim no more than its control allows."""

from ribolex.inference.analysis import Analysis
from ribolex.plot.logos import logo
from ribolex.report.motif_tables import describe_motif
from ribolex.report.part import Answer

_FEW = 100


def answer(analysis: Analysis) -> Answer:
    sides = {
        "logo": ("the positives", analysis),
        "control_logo": ("the other condition", analysis.reverse),
    }
    logos = [
        logo(
            name,
            first.motif.matrix,
            first.motif.alphabet,
            caption=f"In {label}" * bool(analysis.reverse),
        )
        for name, (label, side) in sides.items()
        for first in (side.found.motifs[:1] if side else ())
    ]
    return Answer(_sentence(analysis), _caveats(analysis), logos, _facts(analysis))


def _sentence(analysis: Analysis) -> str:
    control = analysis.study.control
    if not analysis.found.tested:
        return "No answer: the sequences are too alike for any to be held out as a test."
    if not analysis.signal:
        return f"No signal: nothing tells the positives from {control.description}."
    differs = f"This set differs from {control.description}"
    if analysis.reverse and analysis.reverse.found.motifs:
        first = describe_motif(analysis.found.motifs[0]) if analysis.found.motifs else "no motif"
        other = describe_motif(analysis.reverse.found.motifs[0])
        return f"The positives are enriched for {first}; the other condition for {other}."
    if not analysis.found.motifs:
        return f"{differs}, but by no single motif."
    best = analysis.found.motifs[0]
    if best.flags:
        return f"{differs}, most of all by {describe_motif(best)}."
    if control.method == "genomic":
        return f"The protein binds {describe_motif(best)}."
    if control.made_up:
        return f"{differs}: it is enriched for {describe_motif(best)}."
    return f"The positives are enriched for {describe_motif(best)}."


def _caveats(analysis: Analysis) -> list[str]:
    control, notes = analysis.study.control, []
    if not analysis.signal and analysis.study.bound.sum() < _FEW:
        notes.append(
            f"With {analysis.study.bound.sum()} positives, only a very strong signal could show."
        )
    if analysis.found.motifs and (flags := analysis.found.motifs[0].flags):
        notes.append(f"Even the best motif is flagged ({', '.join(flags)}); see below.")
    if analysis.signal and control.made_up:
        notes.append(
            "The controls are made up, and any real sequence differs from them in some way. "
            "To learn what is particular to these, compare them with real controls."
        )
    elif analysis.signal and control.method == "genomic":
        notes.append(f"The peaks were compared with {control.description}.")
    return notes


def _facts(analysis: Analysis) -> list[tuple[str, str]]:
    facts = [(f"{analysis.study.bound.sum():,}", "positives used")]
    if analysis.found.motifs:
        best = analysis.found.motifs[0]
        facts.append((f"{best.share:.0%}", "of them hold the motif"))
        facts.append((f"{best.enrichment:.1f}×", "as often as controls"))
    if analysis.fitted and analysis.fitted.accuracy:
        facts.append((f"{analysis.fitted.accuracy.auroc:.2f}", "held-out AUROC"))
    return facts
