"""What a result says of a set of peaks: above all, the region types that they lie in."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ribolex.core.arrays import Floats, Ints
from ribolex.core.loci import Region
from ribolex.genome.peak_windows import PeakWindows
from ribolex.plot.figure import Figure, bar_chart
from ribolex.report.part import Item, Part, Section, Table

_NOTABLE_SHARE = 0.05
_NOTABLE_COUNT = 10
_NOTABLE_RATIO = 1.5


class Richest(NamedTuple):
    """A region type, its share of the peaks, and that over the share of an even spread."""

    region: Region
    share: float
    ratio: float


def richest_region(windows: PeakWindows | None) -> Richest | None:
    """Among the types that hold many peaks; None where the user chose the types."""
    if windows is None or windows.selection.reference.annotation is None:
        return None
    if windows.selection.placer.space == "coding" or windows.selection.settings.regions:
        return None
    counts, expected = windows.region_counts()
    shares = counts / counts.sum()
    many = (shares >= _NOTABLE_SHARE) & (counts >= _NOTABLE_COUNT) & (expected > 0)
    ratios = np.divide(counts, expected, out=np.zeros(len(counts)), where=many)
    best = int(ratios.argmax())
    return Richest(Region(best), shares[best], ratios[best]) if many.any() else None


def peaks_part(windows: PeakWindows | None) -> Part:
    if windows is None:
        return Part()
    selection = windows.selection
    peaks: dict[str, Any] = {
        "anchor": selection.anchor,
        "merge_distance": selection.merge_distance,
        "with_summit": int((selection.peaks.summits[selection.rows] >= 0).sum()),
        "spliced_windows": int((selection.windows.chains.counts > 1).sum()),
    }
    if (annotation := selection.reference.annotation) is None:
        return Part(summary={"peaks": peaks})
    counts, expected = windows.region_counts()
    shown = [region for region in Region if counts[region] or expected[region] >= 0.5]
    peaks["regions"] = {
        region.key: {"peaks": int(counts[region]), "expected": round(float(expected[region]), 1)}
        for region in shown
    }
    items: list[Item] = []
    if selection.placer.space == "coding":
        items.append("Only peaks in coding sequence were used.")
    elif selection.settings.regions:
        items.append("Only peaks of the chosen region types were used.")
    elif expected.any():
        items.append(_commonest(counts, richest_region(windows)))
    items += [_chart(shown, counts, expected), _table(shown, counts, expected)]
    summary = {"peaks": peaks, "annotation": annotation.summary}
    return Part([Section("Where the peaks lie", items)], summary)


def _commonest(counts: Ints, richest: Richest | None) -> str:
    commonest, share = Region(int(counts.argmax())), counts.max() / counts.sum()
    sentence = f"The commonest region type is {commonest.label}, with {share:.0%} of the peaks."
    if richest is None or richest.ratio < _NOTABLE_RATIO:
        return sentence
    excess = f"{richest.ratio:.1f} times the peaks that its length would give it"
    if richest.region == commonest:
        return f"{sentence} It has {excess}."
    return (
        f"{sentence} Of the types with at least {_NOTABLE_SHARE:.0%} of them, "
        f"{richest.region.label} is the densest, with {excess}."
    )


def _chart(shown: list[Region], counts: Ints, expected: Floats) -> Figure:
    scale = 100 / counts.sum()
    shares = {"peaks": counts[shown] * scale, "expected from length": expected[shown] * scale}
    return bar_chart(
        "regions",
        pl.DataFrame({"region": [region.label for region in shown], **shares}),
        value_label="Peaks (%)",
        caption="Peaks by region type, beside an even spread over the genes that hold a peak.",
    )


def _table(shown: list[Region], counts: Ints, expected: Floats) -> Table:
    rows = []
    for region in shown:
        count, due = int(counts[region]), expected[region]
        ratio = f"{count / due:.2f}" if due and max(count, due) >= _NOTABLE_COUNT else None
        rows.append((region.label, count, f"{due:,.1f}" if due else None, ratio))
    caption = (
        f"No ratio is given where both numbers are under {_NOTABLE_COUNT}. Exons are more abundant "
        "in a cell than introns, so length alone expects too few peaks in them."
    )
    return Table(("Region type", "Peaks", "Expected from length", "Ratio"), rows, caption)
