"""How well the model does on records that it never saw."""

from dataclasses import replace

import numpy as np
import polars as pl

from ribolex.core.sections import Figure, Findings, Section
from ribolex.inference.accuracy import Accuracy
from ribolex.inference.crossfit import CrossFit
from ribolex.io.tsv import format_log10, format_tsv
from ribolex.plots.charts import line_chart


def heldout_findings(fit: CrossFit, accuracy: Accuracy | None) -> Findings:
    """`scores.tsv`, and the curves and areas of its counted rows."""
    study, split = fit.study, fit.split
    scores = pl.DataFrame(
        {
            "name": pl.Series(study.sequences.names.tolist(), dtype=pl.String),
            "label": study.labels.astype(np.int8),
            "score": fit.scores,
            "fold": split.folds,
            "counted": split.counted.astype(np.int8),
        }
    ).filter(study.listed)
    left_out = int((~split.counted).sum())
    summary = accuracy.summary() if accuracy else {"auroc": None, "aupr": None}
    summary |= {"folds": split.count, "split": split.basis, "left_out": left_out}
    items: list[str | Figure]
    if accuracy is None:
        items = [
            "No held-out figure is possible: the sequences are too alike to set any apart from "
            "the rest. The model was fitted all the same, but nothing shows that it generalises."
        ]
    else:
        split_text = (
            f"The records were split into {split.count} folds by {split.basis}, and each fold was "
            f"scored by a model ({fit.kind}) that was fitted on the others."
        )
        if left_out:
            split_text += f" {left_out:,} records with a near-copy in another fold are not counted."
        items = [_verdict(accuracy), split_text, *_curves(accuracy)]
    return Findings(
        [Section("Held-out accuracy", items)],
        {"model": fit.kind, "heldout": summary},
        {"scores.tsv": format_tsv(scores)},
    )


def doubted(findings: Findings) -> Findings:
    """A model's account of itself, where nothing held out supports it."""
    doubt = "The model shows no held-out signal, so what follows may be noise."
    sections = [Section(each.title, [doubt, *each.items]) for each in findings.sections]
    return replace(findings, sections=sections)


def _verdict(accuracy: Accuracy) -> str:
    low, high = accuracy.auroc_interval
    return (
        f"A positive outscores a control {accuracy.auroc:.0%} of the time (AUROC "
        f"{accuracy.auroc:.3f}, 95% interval {low:.3f} to {high:.3f}). That is "
        f"{'more than' if accuracy.signal else 'no more than'} chance can explain "
        f"(p = {format_log10(accuracy.log10_p)})."
    )


def _curves(accuracy: Accuracy) -> list[Figure]:
    false, true, precision = accuracy.ranking.curves()
    share = accuracy.positives / (accuracy.positives + accuracy.controls)
    low, high = accuracy.aupr_interval
    return [
        line_chart(
            {"model": (np.append(0, false), np.append(0, true)), "chance": ([0, 1], [0, 1])},
            x_label="share of controls called",
            y_label="share of positives called",
            caption=f"ROC curve: AUROC {accuracy.auroc:.3f}.",
            x_range=(0, 1),
            y_range=(0, 1),
        ),
        line_chart(
            {"model": (true, precision), "chance": ([0, 1], [share, share])},
            x_label="share of positives called",
            y_label="share of calls that are positives",
            caption=f"Precision and recall: AUPR {accuracy.aupr:.3f} ({low:.3f} to {high:.3f}).",
            x_range=(0, 1),
            y_range=(0, 1),
        ),
    ]
