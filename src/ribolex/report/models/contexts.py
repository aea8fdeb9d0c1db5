"""What a result says of the contexts model. All of it is from held-out sequences."""

import math

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.io.fasta import format_fasta
from ribolex.io.motifs import format_meme
from ribolex.io.tsv import format_log10
from ribolex.models.explanations import (
    BASELINE,
    INHERITED,
    PAPER_STAGES,
    RELABELED,
    ContextsExplanation,
    Stages,
)
from ribolex.plot.figure import Figure, bar_chart, line_chart
from ribolex.plot.logos import logo
from ribolex.report.motifs import describe_motif
from ribolex.report.part import Item, Part, Section, Table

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


def contexts_part(explanation: ContextsExplanation) -> Part:
    stages = explanation.stages
    parts = Part.join(
        [
            _stages(stages, explanation.settings.bag_score) if stages else Part(),
            _tuning(explanation.tuning),
            _regions(explanation),
            _motifs(explanation),
        ]
    )
    introduction = (
        f"Each sequence was cut into overlapping contexts of {explanation.context_length} "
        f"nucleotides: a target of {explanation.target_width} between two flanks. At first every "
        "context of a bound sequence is labelled bound, or positive. Each round of relabeling "
        "then keeps only those that the last network scored as bound, and trains on these. What "
        "remains marks the regions that the model relies on."
    )
    section = Section("The contexts model", [introduction, *parts.sections])
    return Part([section], {"contexts": parts.summary}, parts.files, parts.tables)


def _stages(stages: Stages, bag_score: str) -> Part:
    """The paper's Tables 2 to 5, and its Figures 3 and 4."""
    means = (
        stages.table.group_by("stage", maintain_order=True)
        .agg(pl.exclude("fold", "round").mean())
        .sort(pl.col("stage") == RELABELED, maintain_order=True)
    )
    overview = Table(
        list(_STAGE_COLUMNS.values()),
        means.select(*_STAGE_COLUMNS).fill_null(math.nan).rows(),
        f"Held-out figures, as means over the folds. {BASELINE} counts the words of whole "
        f"sequences, and {INHERITED} is the network before any relabeling. No context has a known "
        "label, so the instance AUPR only says how well a stage agrees with the labels before it.",
    )
    summary = {
        "stages": means.with_columns(pl.col(pl.Float64).round(6)).to_dicts(),
        "kept_rounds": [fold.kept_round for fold in stages.folds],
    }
    figures = [_accuracy(means), *_by_round(means), _local_rates(stages)]
    section = Section("Stages", [overview, *figures, _by_fold(stages, bag_score)])
    return Part([section], summary, tables={"stages.tsv": stages.table})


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


def _tuning(trials: pl.DataFrame) -> Part:
    if trials.is_empty():
        return Part()
    chosen = trials.filter(chosen=1).drop("chosen")
    caption = "The best of the trials that overfit least, on validation sequences of each fold."
    names = [name.replace("_", " ").capitalize().replace("aupr", "AUPR") for name in chosen.columns]
    section = Section("Tuning", [Table(names, chosen.rows(), caption)])
    return Part([section], tables={"tuning.tsv": trials})


def _regions(explanation: ContextsExplanation) -> Part:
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
    files: dict[str, str | bytes] = {
        "positive_contexts.fa": format_fasta(explanation.positive_contexts).encode(),
        "negative_contexts.fa": format_fasta(explanation.negative_contexts).encode(),
    }
    tables = {"regions.bed": regions, "contexts.tsv": explanation.contexts}
    return Part([Section("Regions", [text])], {"regions": len(regions)}, files, tables)


def _motifs(explanation: ContextsExplanation) -> Part:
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
    meme = format_meme([each.motif for each in found], RNA, explanation.background)
    return Part(
        [Section("Motifs of the positive contexts", items)],
        {"motifs": [each.motif.consensus for each in found]},
        {"context_motifs.meme": meme},
    )
