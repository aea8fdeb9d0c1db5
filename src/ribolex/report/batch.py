"""The front page of a batch, which compares its experiments."""

from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.genome.landmarks import Landmark
from ribolex.models.explanations import BASELINE, PAPER_STAGES, RELABELED
from ribolex.motif_engine.compare import align
from ribolex.plot.experiments import cluster_order, clustered_map, distributions, enrichment_map
from ribolex.plot.figure import Figure
from ribolex.plot.logos import logo
from ribolex.report.inputs import listed
from ribolex.report.page import Answer, Cell, Item, Link, Page, Section, Table
from ribolex.results.batch import BatchTables, Entry
from ribolex.results.outputs import REPORT_NAME

_ALIKE = 0.8
_MOST_PAIRS, _MOST_WORDS, _MOST_MAPPED, _MOST_NAMED = 200, 48, 400, 3
_VERDICTS = {
    "binds": "the first motif is the protein's own",
    "differs": "there is a signal, but no such motif",
    "none": "no signal was found",
    "untestable": "the data allow no test",
    "failed": "the row could not be run",
}


def index_page(title: str, tables: BatchTables) -> Page:
    entries, table = tables.entries, tables.index
    verdicts = Counter(table["verdict"]) + Counter(failed=table["error"].count())
    facts = [
        (f"{verdicts[name]:,}", f"{name}: {meaning}")
        for name, meaning in _VERDICTS.items()
        if verdicts[name]
    ]
    count, binding = len(entries), verdicts["binds"]
    sentence = (
        f"There is a signal in {binding + verdicts['differs']:,} of {count:,} "
        f"experiment{'s' * (count != 1)}"
        + (f", and in {binding:,} the protein binds a motif of its own." if binding else ".")
    )
    sections = [
        Section("Experiments", [_overview(entries, table)]),
        Section("Each experiment's answer", [_answers(entries)]),
        *_word_maps(entries),
        Section("Motifs that are alike", [_alike(entries)]),
        *_contexts(entries),
    ]
    names = [entry.name for entry in entries[:_MOST_NAMED]]
    names += [f"{count - _MOST_NAMED:,} more"] * (count > _MOST_NAMED)
    return Page(f"{title}: {listed(names or ['no rows'])}", Answer(sentence, facts=facts), sections)


def _link(entry: Entry) -> Link | str:
    if entry.error or entry.summary["options"]["no_report"]:
        return entry.name
    return Link(entry.name, f"./{quote(entry.name, safe='')}/{REPORT_NAME}")


def _logo(entry: Entry) -> Figure:
    return logo(f"logo_{entry.name}", entry.motifs[0].matrix, entry.motifs[0].alphabet, small=True)


def _overview(entries: Sequence[Entry], table: pl.DataFrame) -> Table:
    rows = table.rows(named=True)
    columns: dict[str, list[Cell]] = {
        "Experiment": [_link(entry) for entry in entries],
        "Verdict": [row["verdict"] or "failed" for row in rows],
        "First motif": [row["word"] or "" for row in rows],
        "Logo": [_logo(entry) if entry.motifs else "" for entry in entries],
        "Share": [row["share"] and f"{row['share']:.0%}" for row in rows],
        "Enrichment": [row["enrichment"] and f"{row['enrichment']:.1f}×" for row in rows],
        "Doubts": [(row["doubts"] or "").replace("_", " ") for row in rows],
        "Place": [
            _place(row["landmark"], row["offset"]) if row["landmark"] else "" for row in rows
        ],
        "Used": [row["positives"] for row in rows],
        "AUROC": [row["auroc"] for row in rows],
    }
    caption = (
        "Each name leads to its report, which explains any doubt. Used counts the peaks or "
        "sequences, and Share those of them with a match to the logo. Place is where the "
        "peaks pile up, if they do. Share, enrichment and AUROC are held out."
    )
    return Table.of(columns, caption, shown=len(rows), searchable=True)


def _place(landmark: str, offset: int) -> str:
    side = "upstream" if offset < 0 else "downstream"
    return f"{abs(offset)} nt {side} of {Landmark(landmark).label}s"


def _answers(entries: Sequence[Entry]) -> Table:
    """Failures come first, so that none is missed in a long table."""
    rows = [
        (_link(each), f"Failed: {each.error}" if each.error else each.summary["answer"])
        for each in sorted(entries, key=lambda each: not each.error)
    ]
    return Table(["Experiment", "Answer"], rows, shown=len(rows))


def _word_maps(entries: Sequence[Entry]) -> list[Section]:
    """The experiments by how alike their 5-mers are, whether or not they have a motif."""
    tables = {
        each.name: each.words.sort("word")
        for each in entries
        if each.words is not None and each.words["enrichment"].n_unique() > 1
    }
    if len(tables) < 2:
        return []
    text = (
        "Experiments stand together where the same 5-mers are enriched in them. Their proteins "
        "may bind alike or bind together, or the experiments may only share the assay's background."
    )
    if len(tables) > _MOST_MAPPED:
        text += f" The maps show the {_MOST_MAPPED} experiments with the clearest enrichment."
        clearest = sorted(tables, key=lambda name: -tables[name]["z"].to_numpy().max())
        tables = {name: tables[name] for name in clearest[:_MOST_MAPPED]}
    words = next(iter(tables.values()))["word"].to_numpy()
    values = np.log2([each["enrichment"].to_numpy() for each in tables.values()])
    order = cluster_order(np.corrcoef(values))
    names, values = np.array(list(tables))[order].tolist(), values[order]
    # Every experiment's surest word comes before any experiment's second.
    z = np.array([tables[name]["z"].to_numpy() for name in names])
    ranked = np.argsort(-z[np.argsort(-z.max(axis=1))], axis=1).T.ravel()
    leading = np.array(list(dict.fromkeys(ranked.tolist()))[: min(_MOST_WORDS, 6 * len(names))])
    leading = leading[np.argsort(values[:, leading].argmax(axis=0), kind="stable")]
    # The first heading has a slash, which no experiment's name can have.
    rows = {"experiment/row": names}
    figures = [
        clustered_map(
            "experiment_map",
            pl.DataFrame(rows | dict(zip(names, np.corrcoef(values), strict=True))),
            caption="How well two experiments' log₂ enrichments of all 5-mers correlate.",
        ),
        enrichment_map(
            "word_map",
            pl.DataFrame({"experiment": names} | {words[i]: values[:, i] for i in leading}),
            caption="Each experiment's highest-ranking 5-mers, and their enrichment in all. Even "
            "an experiment with no signal has some, by chance.",
        ),
    ]
    return [Section("Which experiments are alike", [text, *figures])]


def _alike(entries: Sequence[Entry]) -> Item:
    """Pairs of experiments whose first motifs are alike, the closest first."""
    found = [entry for entry in entries if entry.motifs and entry.motifs[0].alphabet == RNA]
    likeness = np.triu(align([each.motifs[0].matrix - 1 / RNA.size for each in found]).likeness, 1)
    pairs = sorted(np.argwhere(likeness >= _ALIKE).tolist(), key=lambda ab: -likeness[*ab])
    named = [(_link(each), each.row()["word"]) for each in found]
    rows = [(*named[a], *named[b], float(likeness[a, b])) for a, b in pairs[:_MOST_PAIRS]]
    caption = "Likeness is the correlation of two motifs at their best offset; 1 is identical."
    if len(pairs) > len(rows):
        caption += f" These are the closest {len(rows)} of {len(pairs):,} pairs."
    table = Table(("Experiment", "Motif", "Other", "Its motif", "Likeness"), rows, caption)
    return table if rows else "No two experiments have first motifs that are alike."


def _contexts(entries: Sequence[Entry]) -> list[Section]:
    """Figures 3 and 4 of Elhajjajy & Weng, with a point for each experiment."""
    fits = [each for each in entries if "stages" in each.summary.get("contexts", ())]
    if not fits:
        return []
    stages = [{row["stage"]: row for row in each.summary["contexts"]["stages"]} for each in fits]
    methods = [each.summary["options"]["relabel"] for each in fits]

    def by_stage(**columns: str) -> dict[str, list[float | None]]:
        return {
            f"{stage} ({level})": [each[stage][column] for each in stages]
            for stage in PAPER_STAGES[1:]
            for level, column in columns.items()
        }

    gaps = {
        f"{method} ({level})": [
            each[RELABELED][f"{level}_gap"] if own == method else None
            for each, own in zip(stages, methods, strict=True)
        ]
        for level in ("instance", "bag")
        for method in sorted(set(methods))
    }
    baseline = {BASELINE: [each[BASELINE]["collective_aupr"] for each in stages]}
    figures = {
        "accuracy": (
            baseline | by_stage(instance="instance_aupr", bag="collective_aupr"),
            "Held-out AUPR",
            "Accuracy at each stage (the paper's Figure 3A). For instances it is only the "
            "agreement with the labels of the stage before.",
        ),
        "witness_rates": (
            by_stage(**{kind: f"{kind}_witness_rate" for kind in ("global", "local")}),
            "Witness rate",
            "The share of contexts that are still labelled bound (Figure 3C).",
        ),
        "bag_scores": (
            by_stage(collective="collective_aupr", standard="standard_aupr"),
            "Held-out bag AUPR",
            "Scoring a sequence by the mean of its contexts (collective), or by the best of them "
            "(standard; Figure 4A).",
        ),
        "generalization": (
            gaps,
            "Generalization gap",
            "How far AUPR differs between training and held-out sequences (Figure 4C). To compare "
            "new-fit with re-fit, give the manifest a relabel column.",
        ),
    }
    names = {"experiment": [each.name for each in fits]}
    items: list[Item] = [
        "These follow Elhajjajy & Weng (2026). Each point is one experiment's mean over its folds, "
        "and each box holds the middle half of the experiments."
    ]
    for name, (columns, label, caption) in figures.items():
        table = pl.DataFrame(names | columns).cast(dict.fromkeys(columns, pl.Float64))
        items.append(distributions(f"contexts_{name}", table, label=label, caption=caption))
    return [Section("The contexts model across experiments", items)]
