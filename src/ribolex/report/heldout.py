"""What the model does on sequences that it never saw: its accuracy, and its sites."""

import numpy as np
import polars as pl

from ribolex.core.arrays import label_codes
from ribolex.core.loci import Region
from ribolex.core.study import Study
from ribolex.genome.peak_windows import PeakWindows
from ribolex.inference.analysis import Fitted
from ribolex.inference.crossfit import MODEL_ALPHA, Accuracy
from ribolex.inference.sites import DEFAULT_RATE, Sites
from ribolex.io.tsv import format_log10
from ribolex.plot.figure import Figure, line_chart
from ribolex.report.inputs import describe_sides
from ribolex.report.page import Section, Table
from ribolex.results.analysis import CalledSites

_SHOWN = 10
_MOST_POINTS = 300


def heldout_section(fitted: Fitted) -> Section:
    fit, accuracy = fitted.fit, fitted.accuracy
    study, split = fit.study, fit.split
    items: list[str | Figure]
    if accuracy is None:
        items = [
            "No held-out figure is possible: the sequences are too alike to set any apart from "
            "the rest. The model was fitted all the same, but nothing shows that it generalises."
        ]
    else:
        split_text = (
            f"The sequences were split into {split.count} folds by {split.basis}, and each fold "
            f"was scored by a model ({fit.kind}) that was fitted on the others."
        )
        if left_out := (~split.counted).sum():
            split_text += f" The {left_out:,} with a near-copy in another fold are not counted."
        if study.weights is not None:
            split_text += " They are weighted so that both sides have one mix of region types."
        items = [_accuracy_sentence(accuracy, study), split_text, *_curves(accuracy)]
    return Section("Held-out accuracy", items)


def _accuracy_sentence(accuracy: Accuracy, study: Study) -> str:
    (low, high), (own, others) = accuracy.auroc_interval, describe_sides(study)
    return (
        f"Given one of the {own} and one of the {others}, the model scores the first higher "
        f"{accuracy.auroc:.0%} of the time (AUROC {accuracy.auroc:.3f}, 95% interval {low:.3f} to "
        f"{high:.3f}). "
    ) + (
        f"That is more than chance can explain (p = {format_log10(accuracy.log10_p)})."
        if accuracy.signal
        else f"That could be chance: p is {10**accuracy.log10_p:.2g}, and a signal needs "
        f"{MODEL_ALPHA} or less."
    )


def _curves(accuracy: Accuracy) -> list[Figure]:
    false, true, precision = accuracy.curves
    share = precision[-1]
    low, high = accuracy.aupr_interval
    shown = np.unique(np.linspace(0, len(true) - 1, _MOST_POINTS).astype(int))
    false, true, precision = false[shown], true[shown], precision[shown]
    false_from_0, true_from_0 = np.append(0, false), np.append(0, true)
    roc = {"false_positive_rate": false_from_0, "model": true_from_0, "chance": false_from_0}
    return [
        line_chart(
            "roc",
            pl.DataFrame(roc),
            x_label="False positive rate",
            y_label="True positive rate",
            caption=f"ROC curve: AUROC {accuracy.auroc:.3f}. For each threshold of the score, the "
            "share of bound sequences that pass it (true positives) is drawn against the share of "
            "controls that do (false positives).",
            x_range=(0, 1),
            y_range=(0, 1.01),
        ),
        line_chart(
            "precision_recall",
            pl.DataFrame({"recall": true, "model": precision, "chance": share}),
            x_label="Recall",
            y_label="Precision",
            caption=f"Precision and recall: AUPR {accuracy.aupr:.3f} (95% interval {low:.3f} to "
            f"{high:.3f}).",
            x_range=(0, 1),
            y_range=(0, 1.01),
        ),
    ]


def site_section(fitted: Fitted, called: CalledSites, *, ranks: bool) -> Section:
    """`ranks` is false where the page has a list of target genes already."""
    study, (sites, bed, holding, rate) = fitted.fit.study, called
    unit = "kilobase" if study.sequences.alphabet.name == "rna" else "thousand residues"
    unbound = "unbound parts of the genes have" if fitted.fit.from_genes else "controls have"
    own, others = describe_sides(study)
    items: list[str | Table] = [
        f"A model was trained to tell the {own} from the {others}. It predicts {len(sites):,} "
        f"sites, in {holding:.0%} of the {own}. That is {rate:.1f} per {unit}, where {unbound} at "
        f"most {DEFAULT_RATE:g}. sites.bed lists them."
    ]
    if not fitted.signal:
        items.append("The model shows no held-out signal, so all of them may be chance.")
    elif ranks and len(sites):
        items.append(_strongest(study, sites, bed))
    return Section("Predicted sites", items)


def _strongest(study: Study, sites: Sites, bed: pl.DataFrame) -> Table:
    """The best site of each of the best genes, or without genes of the best records.

    Genes are ranked by all their sites, since which has the very best one changes with the seed.
    """
    sequences = study.sequences
    genes = sequences.genes[sites.records]
    named = bool((genes != "").any())
    holders = pl.Series((genes if named else sequences.names[sites.records]).tolist())
    rows = np.flatnonzero((holders.is_first_distinct() & (holders != "")).to_numpy())
    numbers = label_codes(holders)
    totals = np.bincount(numbers, 1 - np.log10(sites.control_rates))[numbers[rows]]
    order = np.argsort(-totals, kind="stable")[:_SHOWN]
    rows = rows[order]
    best = sites.take(rows)
    peaks = study.detail(PeakWindows)
    own = peaks.regions_at(sequences, best.records, best.peaks) if peaks else None
    regions = (sequences.regions[best.records] if own is None else own).tolist()
    place = "{0}:{1}-{2}" + "({5})" * (sequences.alphabet.name == "rna")
    columns = {
        "Gene" if named else "Sequence": holders[rows].to_list(),
        "Sites": [int((holders == holder).sum()) for holder in holders[rows]],
        "Strength": totals[order].tolist(),
        "Strongest": sequences.cut(best.records, best.starts, best.ends).strings(),
        "Position": [place.format(*row) for row in bed[rows].iter_rows()],
        "Region": [Region(region).label if region >= 0 else "" for region in regions],
        "Control rate": best.control_rates.tolist(),
    }
    caption = (
        f"The {'genes' if named else 'sequences'} with the most and strongest sites, and the "
        "strongest site of each. A site adds 1 to the strength if its control rate is 1, 2 if "
        "that is 0.1, 3 if it is 0.01, and so on."
    )
    return Table.of(columns, caption)
