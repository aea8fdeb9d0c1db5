"""What the report and the summary say about a set of peaks."""

from typing import Any

import numpy as np

from ribolex.core.arrays import Floats, Ints
from ribolex.core.axis import both_strands
from ribolex.core.loci import Region
from ribolex.core.progress import log
from ribolex.core.sections import Figure, Findings, Section, Table
from ribolex.genome.reference import Annotation
from ribolex.genome.selection import Selection
from ribolex.plots.charts import bar_chart
from ribolex.plots.svg import MUTED, PALETTE

_NOTABLE_SHARE = 0.05
_NOTABLE_COUNT = 10
_NOTABLE_RATIO = 1.5


def describe_peaks(selection: Selection) -> Findings:
    peaks: dict[str, Any] = {
        "merge_distance": selection.merge_distance,
        "with_summit": int((selection.peaks.summits[selection.rows] >= 0).sum()),
        "spliced_windows": int((selection.windows.chains.counts > 1).sum()),
    }
    if (annotation := selection.reference.annotation) is None:
        return Findings(summary={"peaks": peaks})
    counts = np.bincount(selection.windows.regions, minlength=len(Region))
    expected = _expected_counts(annotation, selection.windows.genes)
    shown = [region for region in Region if counts[region] or expected[region] >= 0.5]
    peaks["regions"] = {
        region.key: {"peaks": int(counts[region]), "expected": round(float(expected[region]), 1)}
        for region in shown
    }
    items: list[str | Figure | Table] = [*_doubts(selection, annotation)]
    if selection.settings.regions or selection.placer.space == "coding":
        items.append("Only peaks of the chosen region types were used.")
    elif expected.any():
        items.append(_verdict(counts, expected))
    items += [_chart(shown, counts, expected), _table(shown, counts, expected)]
    summary = {"peaks": peaks, "annotation": annotation.summary}
    return Findings([Section("Where the peaks lie", items)], summary)


def _expected_counts(annotation: Annotation, genes: Ints) -> Floats:
    """The peaks in genes, spread evenly over the length of those genes."""
    regions = annotation.regions
    held = np.isin(regions.genes, genes)
    lengths = np.bincount(regions.regions[held], regions.stretches.lengths[held], len(Region))
    return np.asarray(lengths / max(lengths.sum(), 1) * (genes >= 0).sum())


def _doubts(selection: Selection, annotation: Annotation) -> list[str]:
    outside = selection.windows.places[selection.windows.genes < 0]
    if 2 * len(outside) <= len(selection):
        return []
    opposite = (both_strands(annotation.transcripts.transcribed).find(outside) >= 0).mean() > 0.8
    doubt = f"{len(outside) / len(selection):.0%} of the peaks lie in no gene on their strand. " + (
        "Most of those lie opposite a gene: are the strands swapped?"
        if opposite
        else "Are the peaks and the annotation of one assembly?"
    )
    log.warning(f"{selection.source}: {doubt}")
    return [doubt]


def _verdict(counts: Ints, expected: Floats) -> str:
    shares = counts / counts.sum()
    ratios = np.divide(counts, expected, out=np.zeros(len(counts)), where=expected > 0)
    commonest = Region(int(counts.argmax()))
    sentence = f"The commonest region type is {commonest.label}, with {shares.max():.0%} of peaks."
    ratios[(shares < _NOTABLE_SHARE) | (counts < _NOTABLE_COUNT)] = 0
    if ratios.max() < _NOTABLE_RATIO:
        return sentence
    return (
        f"{sentence} Of the common types, {Region(int(ratios.argmax())).label} is the richest for "
        f"its length, with {ratios.max():.1f} times the peaks that an even spread would give it."
    )


def _chart(shown: list[Region], counts: Ints, expected: Floats) -> Figure:
    scale = 100 / counts.sum()
    return bar_chart(
        [region.label for region in shown],
        {"peaks": counts[shown] * scale, "expected from length": expected[shown] * scale},
        value_label="% of peaks",
        caption="Peaks by region type, beside an even spread over the genes that hold a peak.",
        colours=(PALETTE[0], MUTED),
    )


def _table(shown: list[Region], counts: Ints, expected: Floats) -> Table:
    rows = []
    for region in shown:
        count, due = int(counts[region]), expected[region]
        telling = due and max(count, due) >= _NOTABLE_COUNT
        rows.append((region.label, count, due or np.nan, count / due if telling else np.nan))
    return Table(("Region type", "Peaks", "Expected from length", "Ratio"), rows)
