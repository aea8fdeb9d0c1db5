"""What a result says of the hidden Markov model: its graph, cycles, branches and files."""

import json
from typing import Any

import numpy as np
import polars as pl

from ribolex.models.explanations import HmmExplanation
from ribolex.plot.figure import Figure, line_chart
from ribolex.plot.logos import logo
from ribolex.plot.state_graph import state_graph
from ribolex.report.part import Item, Part, Section, Table

_NOTHING = "The hidden Markov model found no pattern in the sequences beyond their composition."
_GRAPH = (
    "Each circle is a state, with its {} in proportion. They are pale where they are much like the "
    "background's. Thicker arrows are likelier. Dashed arrows show where the motif usually begins "
    "and ends, and dashed circles only describe what lies around it."
)


def hmm_part(hmm: HmmExplanation) -> Part:
    items: list[Item] = [_NOTHING]
    if hmm.in_motif.any():
        graph = state_graph("hmm_states", hmm, caption=_GRAPH.format(hmm.alphabet.units))
        items = [_overview(hmm), graph, *_cycles(hmm), *_branches(hmm)]
    summary = {
        "states": len(hmm.transitions),
        "transitions": int(np.count_nonzero(hmm.transitions)),
        **_structure(hmm),
        "sizes": [size._asdict() for size in hmm.sizes],
    }
    return Part(
        [Section("The shape of the motif", [*items, *_sizes(hmm)])],
        {"hmm": summary},
        {"topology.json": _format_json(hmm), "topology.dot": _format_dot(hmm)},
        {"branches.tsv": hmm.taken},
    )


def _overview(hmm: HmmExplanation) -> str:
    sentences = [
        f"The hidden Markov model has {hmm.size} states besides the background. A sequence walks "
        f"along the arrows, and takes one of its {hmm.alphabet.units} from each state."
    ]
    if hmm.cycles:
        main = hmm.cycles[0]
        sentences.append(
            f"Its main cycle, {main.word}, has a period of {len(main.states)}, and "
            f"{main.positives:.0%} of the held-out sequences go round it."
        )
    else:
        sentences.append("The held-out sequences go round no cycle, so the motif is not a repeat.")
    if len(hmm.branches) > 1:
        sentences.append(f"The motif has {len(hmm.branches)} branches, or alternative forms.")
    return " ".join(sentences)


def _cycles(hmm: HmmExplanation) -> list[Section]:
    rows: list[list[str | int | Figure]] = [
        [
            cycle.word,
            logo(f"hmm_cycle_{number}", hmm.emissions[cycle.states], hmm.alphabet, small=True),
            len(cycle.states),
            " → ".join(map(str, cycle.states)),
            f"{cycle.positives:.0%}",
            f"{cycle.controls:.0%}",
            f"{cycle.turns:.1f}",
            f"{cycle.transitions:.0%}",
        ]
        for number, cycle in enumerate(hmm.cycles, 1)
    ]
    columns = ("Cycle", "Logo", "Period", "States", "Sequences", "Controls", "Turns", "Steps")
    caption = (
        "A cycle is a repeat. Sequences and Controls are the held-out shares that go all the way "
        "round it; where the two are alike, the repeat is not special to your sequences. Turns is "
        "how often such a sequence goes round, and Steps is the cycle's share of the motif's steps."
    ) + " In a cycle, a capital is over 50% likely, a small letter over 20%, and x is anything." * (
        hmm.alphabet.name == "protein"
    )
    return [Section("Cycles", [Table(columns, rows, caption)])] if rows else []


def _branches(hmm: HmmExplanation) -> list[Section]:
    if len(hmm.branches) < 2:
        return []
    rows: list[list[str | int | Figure]] = [
        [
            number,
            logo(f"hmm_branch_{number}", hmm.emissions[branch.states], hmm.alphabet, small=True),
            ", ".join(map(str, branch.states)),
            f"{branch.share:.0%}",
            ", ".join(branch.examples),
        ]
        for number, branch in enumerate(hmm.branches, 1)
    ]
    columns = ("Branch", "Logo", "States", "Sequences", "Examples")
    caption = (
        "A branch is a set of states that sequences use together, in place of another set. The "
        "shares are of held-out sequences; branches.tsv has the branch of every sequence."
    )
    return [Section("Branches", [Table(columns, rows, caption)])]


def _sizes(hmm: HmmExplanation) -> list[Section]:
    if not hmm.sizes:
        return []
    # Deletions can bring the search back to a size; its likeliest HMM stands for it.
    sizes = pl.DataFrame(hmm.sizes).sort("states", "gain")
    sizes = sizes.unique("states", keep="last", maintain_order=True)
    charts = [
        line_chart(
            f"hmm_{column}_by_size",
            sizes.select("states", column),
            x_label="States",
            y_label=label,
            caption=caption,
        )
        for column, label, caption in (
            ("auroc", "AUROC", "Accuracy by the number of states."),
            ("gain", "Log-likelihood gain (nats)", "Fit per sequence, beyond the background's."),
        )
    ]
    how = (
        "The model grew by splitting its states, and each size was tried on sequences set aside "
        "for the purpose. Among the sizes that tied for the best accuracy, the one with the best "
        "likelihood for its size was kept. States that added nothing were then merged, which "
        f"left {hmm.size}."
    )
    return [Section("Choosing the size", [how, *charts])]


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


def _format_json(hmm: HmmExplanation) -> str:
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
