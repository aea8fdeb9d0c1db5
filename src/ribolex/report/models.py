"""What a result says of each kind of model. All of it comes from held-out sequences."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools
from ribolex.io.tsv import format_log10
from ribolex.models.explanations import (
    BASELINE,
    INHERITED,
    PAPER_STAGES,
    RELABELED,
    ContextsExplanation,
    HmmExplanation,
    Stages,
)
from ribolex.models.locator.model import Example, LocatorExplanation
from ribolex.models.protocol import Explanation
from ribolex.models.scaffolds.scaffold import ScaffoldsExplanation
from ribolex.plot.figure import Figure, bar_chart, line_chart
from ribolex.plot.logos import attribution_logos, logo, scaffold_logo
from ribolex.report.page import Item, Section, Table
from ribolex.results.analysis import describe_motif
from ribolex.results.models import repeats_of
lazy from ribolex.plot.state_graph import state_graph


def model_section(explanation: Explanation) -> Section:
    match explanation:
        case LocatorExplanation():
            return _locator_section(explanation)
        case ContextsExplanation():
            return _contexts_section(explanation)
        case ScaffoldsExplanation():
            return _scaffolds_section(explanation)
        case HmmExplanation():
            return _hmm_section(explanation)
    raise TypeError(f"{type(explanation).__name__} explains no model")


_SHOWN_NUCLEOTIDES = 101


def _locator_section(explanation: LocatorExplanation) -> Section:
    examples = attribution_logos(
        "model_examples",
        pl.concat(_example_table(*each) for each in enumerate(explanation.examples, 1)),
        caption="The best-scoring bound sequence of each of a few folds, read by a network that "
        "never saw it. Tall nucleotides raise the score, and those under the line lower it.",
    )
    means = {"bound": explanation.positives, "controls": explanation.controls}
    profile = line_chart(
        "model_profile",
        pl.DataFrame({"offset": explanation.offsets, **means}),
        x_label="Distance from the middle of the sequence (nt)",
        y_label="Mean site score",
        caption="Where the evidence lies in held-out sequences. Look at the gap between the "
        "lines. Scores shrink near the ends, where less sequence bears on them.",
    )
    return Section("What the model looks at", [examples, profile])


def _example_table(number: int, example: Example) -> pl.DataFrame:
    """The stretch of an example that holds the most evidence."""
    count = min(len(example.codes), _SHOWN_NUCLEOTIDES)
    start = int(np.convolve(np.abs(example.credits), np.ones(count), "valid").argmax())
    shown = slice(start, start + count)
    return pl.DataFrame(
        {
            "number": number,
            "sequence": example.name,
            "nucleotide": list(RNA.decode(example.codes[shown])),
            "contribution": example.credits[shown],
        }
    )


_MOST_CHROMOSOMES = 8
_BINS = np.linspace(0, 1, 11)
_STAGE_COLUMNS = {
    "stage": "Stage",
    "instance_aupr": "Instance AUPR (agreement)",
    "collective_aupr": "Bag AUPR, collective",
    "standard_aupr": "Bag AUPR, standard",
    "global_witness_rate": "Global witness rate",
    "local_witness_rate": "Local witness rate",
}


def _contexts_section(explanation: ContextsExplanation) -> Section:
    stages, trials = explanation.stages, explanation.tuning
    sections = [_stages(stages, explanation.settings.bag_score)] if stages else []
    sections += [_tuning(trials)] if len(trials) else []
    sections += [_regions(explanation), _motifs(explanation)]
    introduction = (
        f"Each sequence was cut into overlapping contexts of {explanation.context_length} "
        f"nucleotides: a target of {explanation.target_width} between two flanks. At first every "
        "context of a bound sequence is labelled bound, or positive. Each round of relabeling "
        "then keeps only those that the last network scored as bound, and trains on these. What "
        "remains marks the regions that the model relies on."
    )
    return Section("The contexts model", [introduction, *sections])


def _stages(stages: Stages, bag_score: str) -> Section:
    """The paper's Tables 2 to 5, and its Figures 3 and 4."""
    means = stages.means
    overview = Table(
        list(_STAGE_COLUMNS.values()),
        means.select(*_STAGE_COLUMNS).fill_null(math.nan).rows(),
        f"Held-out figures, as means over the folds. {BASELINE} counts the words of whole "
        f"sequences, and {INHERITED} is the network before any relabeling. No context has a known "
        "label, so the instance AUPR only says how well a stage agrees with the labels before it.",
    )
    figures = [_accuracy(means), *_by_round(means), _local_rates(stages)]
    return Section("Stages", [overview, *figures, _by_fold(stages, bag_score)])


def _accuracy(means: pl.DataFrame) -> Figure:
    table = means.filter(pl.col("stage").is_in(PAPER_STAGES)).select(
        "stage", collective="collective_aupr", standard="standard_aupr", instance="instance_aupr"
    )
    return bar_chart(
        "contexts_accuracy",
        table.fill_null(math.nan),
        value_label="Held-out AUPR",
        caption="Accuracy at each stage, scoring a sequence by the mean of its contexts "
        "(collective) or by the best of them (standard).",
    )


def _by_round(means: pl.DataFrame) -> list[Figure]:
    rounds = means.filter(~pl.col("stage").is_in([BASELINE, INHERITED, RELABELED]))
    rounds = rounds.with_row_index("round").fill_null(math.nan)
    rates = {"local": "local_witness_rate", "global": "global_witness_rate"}
    return [
        line_chart(
            "contexts_witness_rates",
            rounds.select("round", **rates),
            x_label="Round of relabeling",
            y_label="Witness rate",
            y_range=(0, 1),
            caption="The share of contexts still labelled bound. Round 0 is the baseline's.",
        ),
        line_chart(
            "contexts_generalization",
            rounds.select("round", bags="bag_gap", instances="instance_gap"),
            x_label="Round of relabeling",
            y_label="Generalization gap",
            y_range=(0, None),
            caption="How far AUPR differs between training and held-out sequences. A large gap "
            "means overfitting.",
        ),
    ]


def _local_rates(stages: Stages) -> Figure:
    shares = {
        name: np.histogram(rates, _BINS)[0] / max(len(rates), 1)
        for name, rates in stages.local_rates.items()
    }
    return line_chart(
        "contexts_local_witness_rates",
        pl.DataFrame({"local_witness_rate": (_BINS[1:] + _BINS[:-1]) / 2, **shares}),
        x_label="Local witness rate",
        y_label="Share of bound sequences",
        x_range=(0, 1),
        caption="How much of each bound sequence scores as bound.",
        width=5,
    )


def _by_fold(stages: Stages, bag_score: str) -> Table:
    kept = stages.table.filter(stage=RELABELED).fill_null(math.nan)
    rows = [
        (
            number,
            ", ".join(names) if len(names) <= _MOST_CHROMOSOMES else f"{len(names):,} in all",
            sequences,
            kept_round or "none",
            ending,
            *kept.select(f"{bag_score}_aupr", "local_witness_rate", "bag_gap").row(number),
        )
        for number, (names, sequences, kept_round, ending) in enumerate(stages.folds)
    ]
    columns = ["Fold", "Chromosomes", "Sequences", "Round kept", "Stopped by"]
    return Table(
        [*columns, "Bag AUPR", "Local witness rate", "Generalization gap"],
        rows,
        "Each fold's model on the sequences that it never saw, with the round of relabeling that "
        "it kept, and the rule that ended its rounds.",
    )


def _tuning(trials: pl.DataFrame) -> Section:
    chosen = trials.filter(chosen=1).drop("chosen")
    caption = "The best of the trials that overfit least, on validation sequences of each fold."
    names = [name.replace("_", " ").capitalize().replace("aupr", "AUPR") for name in chosen.columns]
    return Section("Tuning", [Table(names, chosen.rows(), caption)])


def _regions(explanation: ContextsExplanation) -> Section:
    regions = explanation.regions
    listed = (
        "every context"
        if explanation.settings.list_contexts == "all"
        else "the best context of each region, unless a better one overlaps it, and the middle "
        "context of each sequence without a region"
    )
    text = (
        f"Neighbouring positive contexts join into {len(regions):,} regions, in "
        f"{explanation.positives_with_region:,} of the {explanation.positives:,} bound sequences "
        "(regions.bed). The table contexts.tsv and the FASTA files of positive and negative "
        f"contexts hold {listed}. A region is what the model scores as bound. It is no test of "
        "significance, and noise gives regions too."
    )
    return Section("Regions", [text])


def _motifs(explanation: ContextsExplanation) -> Section:
    """The paper's Figure 5."""
    found = explanation.motifs or []
    rows = [
        (
            logo(f"context_motif_{number}", each.motif.matrix, small=True),
            describe_motif(each),
            f"{each.share:.0%}",
            each.enrichment,
            format_log10(each.motif.log10_evalue),
            ", ".join(each.flags),
        )
        for number, each in enumerate(found, 1)
    ]
    columns = ["Logo", "Motif", "Positive contexts", "Enrichment", "E-value", "Flags"]
    items: list[Item] = [
        "The model chose these contexts by their sequence, so the two sets differ by construction. "
        "An E-value here says that the model relies on the motif, not that it is enriched: for "
        "that, see the motifs of the whole sequences.",
        Table(columns, rows, "The matrices are in context_motifs.meme."),
    ]
    if explanation.motifs is None:
        items = ["None were sought: the model finds no clear difference in held-out sequences."]
    elif not found:
        items = ["No motif sets the positive contexts apart."]
    return Section("Motifs of the positive contexts", items)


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


def _scaffolds_section(explanation: ScaffoldsExplanation) -> Section:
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
    return Section("Scaffolds", items)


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


_NOTHING = "The hidden Markov model found no pattern in the sequences beyond their composition."
_GRAPH = (
    "Each circle is a state, with its {} in proportion. They are pale where they are much like the "
    "background's. An arrow's label is the chance of that step, and most rare steps are left out. "
    "Any dashed arrows show where the motif usually begins or ends, and any dashed circles only "
    "describe what lies around it. Colours mark repeats and branches."
)


def _hmm_section(hmm: HmmExplanation) -> Section:
    items: list[Item] = [_NOTHING]
    if hmm.in_motif.any():
        graph = state_graph("hmm_states", hmm, caption=_GRAPH.format(hmm.alphabet.units))
        items = [_hmm_overview(hmm), graph, *_cycles(hmm), *_branches(hmm)]
    return Section("The shape of the motif", [*items, *_sizes(hmm)])


def _hmm_overview(hmm: HmmExplanation) -> str:
    sentences = [
        f"The hidden Markov model has {hmm.size} states besides the background. A sequence walks "
        f"along the arrows, and takes one of its {hmm.alphabet.units} from each state."
    ]
    if repeats := repeats_of(hmm):
        main = repeats[0]
        sentences.append(
            f"Its main cycle, {main.word}, has a period of {len(main.states)}, and "
            f"{main.positives:.0%} of the held-out sequences go round it."
        )
    else:
        sentences.append("No cycle is common and particular to these sequences, as a repeat's is.")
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
        "Sequences and Controls are the held-out shares that go all the way round a cycle. It is a "
        "repeat of your sequences only if many of them do, and more than of the controls. Turns is "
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
