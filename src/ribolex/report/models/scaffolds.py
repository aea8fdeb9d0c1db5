"""What a result says of the scaffolds model: its scaffolds, their files, and held-out curves."""

import json
from collections.abc import Sequence

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools
from ribolex.core.motif import Pwm
from ribolex.io.motifs import format_meme
from ribolex.models.scaffolds.scaffold import ScaffoldsExplanation, WeightedScaffolds
from ribolex.plot.figure import Figure, line_chart
from ribolex.plot.logos import scaffold_logo
from ribolex.report.part import Item, Part, Section, Table

_MOST_SHOWN = 12
_SENSITIVITIES = np.linspace(0.01, 1, 100)
_INTRODUCTION = (
    "A scaffold is one motif, or several at preferred distances, and the model kept {}. A weight "
    "is the change in log-odds for one standard deviation more of the scaffold, all others being "
    "equal. Similar scaffolds correct each other, so one that lowers the score can still be "
    "enriched. Enrichment is a scaffold's mean match in held-out bound sequences over that in "
    "controls. Under spaced motifs, bars show where each one lies. Scaffolds describe the model "
    "and are not tested one by one; scaffolds.json has them all."
)
_NONE_FOUND = "No scaffold told the bound sequences from the controls well enough to be kept."
_ENDS = (
    "These count only at the end that the bar marks. In whole exons they are parts of the splice "
    "sites. They bear on a sequence's score, but not on sites, scans or variants."
)


def scaffolds_part(explanation: ScaffoldsExplanation) -> Part:
    weighted = explanation.weighted
    raising = weighted.weights > 0
    pinned = np.array([bool(scaffold.place) for scaffold in weighted.scaffolds], bool)
    items: list[Item] = [
        _INTRODUCTION.format(len(raising)) if len(raising) else _NONE_FOUND,
        *_listing("Scaffolds that raise the score", explanation, ~pinned & raising),
        *_listing("Scaffolds that lower the score", explanation, ~pinned & ~raising),
        *_listing("Scaffolds at the ends of the sequences", explanation, pinned, _ENDS),
        *_precision_by_gc(explanation),
    ]
    counts = {"count": len(raising), "positive": int(raising.sum()), "pinned": int(pinned.sum())}
    meme = format_meme(_matrices(weighted), RNA, np.full(RNA.size, 1 / RNA.size))
    files: dict[str, str | bytes] = {"scaffolds.json": _json(weighted), "scaffolds.meme": meme}
    return Part([Section("Scaffolds", items)], {"scaffolds": counts}, files)


def _listing(
    title: str, explanation: ScaffoldsExplanation, chosen: Bools, *notes: str
) -> list[Section]:
    weighted = explanation.weighted
    rows: list[Sequence[str | int | float | Figure]] = [
        (
            index + 1,
            float(weighted.weights[index]),
            float(explanation.enrichments[index]),
            weighted.scaffolds[index].description,
            scaffold_logo(f"scaffold_{index + 1}", weighted.scaffolds[index]),
        )
        for index in np.flatnonzero(chosen)[:_MOST_SHOWN].tolist()
    ]
    caption = f"The strongest {len(rows)} of {chosen.sum()}." if len(rows) < chosen.sum() else ""
    table = Table(["Rank", "Weight", "Enrichment", "Motifs (gap)", "Scaffold"], rows, caption)
    return [Section(title, [*notes, table])] if rows else []


def _precision_by_gc(explanation: ScaffoldsExplanation) -> list[Section]:
    rankings = explanation.rankings
    if not rankings:
        return []
    curves = {
        name: np.interp(_SENSITIVITIES, *each.curves()[1:]) for name, each in rankings.items()
    }
    areas = ", ".join(f"{name} {each.areas()[0]:.3f}" for name, each in rankings.items())
    chart = line_chart(
        "precision_by_gc",
        pl.DataFrame({"sensitivity": _SENSITIVITIES, **curves}),
        x_label="Sensitivity",
        y_label="Precision",
        x_range=(0, 1),
        y_range=(0, 1.02),
        caption=f"Held-out sequences, divided at {explanation.median_gc:.0%} GC (AUROC: {areas}). "
        "A model that had learned only GC content would fail in both halves.",
    )
    return [Section("Precision at high and low GC content", [chart])]


def _matrices(weighted: WeightedScaffolds) -> list[Pwm]:
    """The matrices of scaffolds that may lie anywhere, named by rank, with the weight as alias."""
    return [
        Pwm(f"scaffold{rank}.{number}", part.matrix, alias=f"weight={weight:+.3f}")
        for rank, (scaffold, weight) in enumerate(
            zip(weighted.scaffolds, weighted.weights, strict=True), 1
        )
        for number, part in enumerate(scaffold.parts, 1)
        if not scaffold.place
    ]


def _json(weighted: WeightedScaffolds) -> str:
    """One scaffold a line."""
    lines = [
        json.dumps(
            {
                "description": scaffold.description,
                "weight": _rounded(weighted.weights[index]),
                "mean": _rounded(weighted.means[index]),
                "deviation": _rounded(weighted.deviations[index]),
                "place": scaffold.place.name.lower(),
                "motifs": [
                    {"offset": part.offset, "spread": part.spread, "matrix": part.matrix.tolist()}
                    for part in scaffold.parts
                ],
            }
        )
        for index, scaffold in enumerate(weighted.scaffolds)
    ]
    return f'{{"bias": {_rounded(weighted.bias)}, "scaffolds": [\n' + ",\n".join(lines) + "\n]}\n"


def _rounded(value: float) -> float:
    return float(f"{value:.7g}")
