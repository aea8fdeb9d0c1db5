"""What a study reports of its scaffolds: their files, their pictures, and held-out curves."""

import json
from collections.abc import Sequence

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats, Ints
from ribolex.core.metrics import Ranking
from ribolex.core.motif import Pwm
from ribolex.core.sections import Figure, Findings, Section, Table
from ribolex.core.study import Study
from ribolex.io.motifs import format_meme
from ribolex.models.protocol import Fold, Model
from ribolex.models.scaffolds.pictures import draw
from ribolex.models.scaffolds.weighted import Weighted
from ribolex.plots.charts import line_chart

_MOST_SHOWN = 12


def describe(weighted: Weighted, folds: Sequence[Fold[Model]]) -> Findings:
    """Findings on the scaffolds that users get, and on all folds' held-out scores."""
    signs = np.sign(weighted.weights)
    pinned = np.array([bool(scaffold.place) for scaffold in weighted.scaffolds], bool)
    items: list[str | Figure | Section] = [
        _INTRODUCTION.format(len(signs)) if len(signs) else _NONE_FOUND,
        *_listing("Commoner in the positives", weighted, np.flatnonzero(~pinned & (signs > 0))),
        *_listing("Rarer in the positives", weighted, np.flatnonzero(~pinned & (signs < 0))),
        *_listing("At the ends of the sequences", weighted, np.flatnonzero(pinned), _ENDS),
        *_precision_by_gc(folds),
    ]
    counts = {"count": len(signs), "positive": int((signs > 0).sum()), "pinned": int(pinned.sum())}
    meme = format_meme(_matrices(weighted), RNA, np.full(RNA.size, 1 / RNA.size))
    files: dict[str, str | bytes] = {"scaffolds.json": _json(weighted), "scaffolds.meme": meme}
    return Findings([Section("Scaffolds", items)], {"scaffolds": counts}, files)


_INTRODUCTION = (
    "A scaffold is one motif, or several at preferred distances. The model kept {}. A weight is "
    "the change in log-odds for one standard deviation more of the scaffold, all others being "
    "equal. Under spaced motifs, black bars show where each one lies. Scaffolds describe the model "
    "and are not tested one by one; scaffolds.json has them all."
)
_NONE_FOUND = "No scaffold told the positives from the controls well enough to be kept."
_ENDS = (
    "These count only at the end that the bar marks. In whole exons they are parts of the splice "
    "sites. They bear on a sequence's score, but not on sites, scans or variants."
)


def _matrices(weighted: Weighted) -> list[Pwm]:
    """The matrices of scaffolds that may lie anywhere, named by rank, with the weight as alias."""
    return [
        Pwm(f"scaffold{rank}.{number}", part.matrix, alias=f"weight={weight:+.3f}")
        for rank, (scaffold, weight) in enumerate(
            zip(weighted.scaffolds, weighted.weights, strict=True), 1
        )
        for number, part in enumerate(scaffold.parts, 1)
        if not scaffold.place
    ]


def _json(weighted: Weighted) -> str:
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


def _listing(title: str, weighted: Weighted, indices: Ints, *notes: str) -> list[Section]:
    rows: list[Sequence[str | int | float | Figure]] = [
        (index + 1, float(weighted.weights[index]), scaffold.description, draw(scaffold))
        for index in indices[:_MOST_SHOWN].tolist()
        for scaffold in [weighted.scaffolds[index]]
    ]
    caption = f"The strongest {len(rows)} of {len(indices)}." if len(rows) < len(indices) else ""
    table = Table(["Rank", "Weight", "Letters (gap)", "Scaffold"], rows, caption)
    return [Section(title, [*notes, table])] if rows else []


def pair_gc(study: Study) -> Floats:
    """The GC content of each record with its twin, so that twins fall on one side of any cut."""
    totals = np.bincount(study.pairs, study.sequences.gc_content())
    return np.asarray(totals[study.pairs] / np.bincount(study.pairs)[study.pairs])


def _precision_by_gc(folds: Sequence[Fold[Model]]) -> list[Section]:
    labels = np.concatenate([fold.heldout.labels for fold in folds])
    scores = np.concatenate([fold.scores for fold in folds])
    gc = np.concatenate([pair_gc(fold.heldout) for fold in folds])
    if not len(gc):
        return []
    middle, series = np.median(gc), {}
    halves = {f"GC over {middle:.0%}": gc > middle, "the rest": gc <= middle}
    for name, chosen in {"all": np.ones(len(gc), bool), **halves}.items():
        if labels[chosen].any() and not labels[chosen].all():
            ranking = Ranking(labels[chosen], scores[chosen])
            series[f"{name} (AUROC {ranking.areas()[0]:.3f})"] = ranking.curves()[1:]
    chart = line_chart(
        series,
        x_label="Sensitivity",
        y_label="Precision",
        x_range=(0, 1),
        y_range=(0, 1),
        caption="Held-out sequences. A model that had only learned GC content would fail in "
        "both halves.",
    )
    return [Section("Precision at high and low GC content", [chart])] if series else []
