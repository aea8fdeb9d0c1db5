"""The files and summary figures of what each kind of model has to show."""

import json
from typing import Any

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.motif import Pwm
from ribolex.io.fasta import format_fasta
from ribolex.io.motifs import format_meme
from ribolex.models.explanations import (
    ContextsExplanation,
    HmmCycle,
    HmmExplanation,
)
from ribolex.models.protocol import Explanation
from ribolex.models.scaffolds.scaffold import ScaffoldsExplanation, WeightedScaffolds


class ModelTables:
    """Those of the other kinds of model stay None."""

    model_contexts: pl.DataFrame | None = None
    positive_contexts: str | None = None
    negative_contexts: str | None = None
    context_meme: str | None = None
    regions: pl.DataFrame | None = None
    stages: pl.DataFrame | None = None
    tuning: pl.DataFrame | None = None
    scaffold_json: str | None = None
    scaffold_meme: str | None = None
    topology_json: str | None = None
    topology_dot: str | None = None
    branches: pl.DataFrame | None = None

    def __init__(self, explanation: Explanation | None) -> None:
        self.model_summary: dict[str, Any] = {}
        match explanation:
            case ContextsExplanation():
                self._of_contexts(explanation)
            case ScaffoldsExplanation():
                self._of_scaffolds(explanation.weighted)
            case HmmExplanation():
                self._of_hmm(explanation)

    def _of_contexts(self, own: ContextsExplanation) -> None:
        motifs, summary = [each.motif for each in own.motifs or []], dict[str, Any]()
        self.model_contexts, self.regions = own.contexts, own.regions
        self.positive_contexts = format_fasta(own.positive_contexts)
        self.negative_contexts = format_fasta(own.negative_contexts)
        self.context_meme = format_meme(motifs, RNA, own.background)
        self.tuning = own.tuning if len(own.tuning) else None
        if stages := own.stages:
            self.stages = stages.table
            summary["stages"] = stages.means.with_columns(pl.col(pl.Float64).round(6)).to_dicts()
            summary["kept_rounds"] = [fold.kept_round for fold in stages.folds]
        summary |= {"regions": len(own.regions), "motifs": [each.consensus for each in motifs]}
        self.model_summary["contexts"] = summary

    def _of_scaffolds(self, weighted: WeightedScaffolds) -> None:
        self.scaffold_json = _scaffold_json(weighted)
        self.scaffold_meme = format_meme(_matrices(weighted), RNA, np.full(RNA.size, 1 / RNA.size))
        self.model_summary["scaffolds"] = {
            "count": len(weighted.weights),
            "positive": int((weighted.weights > 0).sum()),
            "pinned": sum(bool(scaffold.place) for scaffold in weighted.scaffolds),
        }

    def _of_hmm(self, hmm: HmmExplanation) -> None:
        self.topology_json, self.topology_dot = _topology_json(hmm), _format_dot(hmm)
        self.branches = hmm.taken
        self.model_summary["hmm"] = {
            "states": len(hmm.transitions),
            "transitions": int(np.count_nonzero(hmm.transitions)),
            **_structure(hmm),
            "sizes": [size._asdict() for size in hmm.sizes],
        }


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


def _scaffold_json(weighted: WeightedScaffolds) -> str:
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


def _structure(hmm: HmmExplanation) -> dict[str, Any]:
    cycles = [
        {
            "states": cycle.states,
            "period": len(cycle.states),
            "letters": cycle.word,
            "share_of_positives": cycle.positives,
            "share_of_transitions": cycle.transitions,
        }
        for cycle in hmm.cycles
    ]
    branches = [
        {"states": branch.states, "letters": branch.word, "share": branch.share}
        for branch in hmm.branches
    ]
    return {"cycles": cycles, "branches": branches}


def _topology_json(hmm: HmmExplanation) -> str:
    """One key a line."""
    content = {
        "alphabet": hmm.alphabet.letters,
        "initial": hmm.initial.tolist(),
        "transitions": hmm.transitions.tolist(),
        "emissions": hmm.emissions.tolist(),
        "motif_states": np.flatnonzero(hmm.in_motif).tolist(),
        "background_states": np.flatnonzero(~hmm.in_motif).tolist(),
        **_structure(hmm),
    }
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _format_dot(hmm: HmmExplanation) -> str:
    letters = hmm.alphabet.letters
    lines = ["digraph hmm {", "  rankdir=LR;", '  node [shape=circle, fontname="Helvetica"];']
    for number, row in enumerate(hmm.emissions):
        likeliest = (f"{letters[code]} {row[code]:.2f}" for code in np.argsort(-row)[:2])
        label = "\\n".join([str(number), *likeliest])
        style = "solid" if hmm.in_motif[number] else "dashed"
        lines.append(f'  {number} [label="{label}", style={style}];')
    for source, target in np.argwhere(hmm.transitions):
        p = hmm.transitions[source, target]
        lines.append(f'  {source} -> {target} [label="{p:.2g}", penwidth={0.3 + 2.7 * p:.2f}];')
    return "\n".join([*lines, "}\n"])


_LEAST_REPEATING = 0.25


def repeats_of(hmm: HmmExplanation) -> list[HmmCycle]:
    """The cycles that many positives go round. A plain motif's states close rare ones by chance."""
    return [x for x in hmm.cycles if x.positives >= _LEAST_REPEATING and x.positives > x.controls]
