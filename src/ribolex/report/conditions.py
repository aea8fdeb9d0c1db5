"""What a result says of two sets of peaks."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ribolex.core.loci import Region
from ribolex.inference.analysis import Analysis
from ribolex.inference.conditions import MOST_MISSED
from ribolex.inference.word_enrichment import K, WordEnrichment
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.motif_statistics import EnrichedMotif
from ribolex.plot.experiments import SIDE_COLOURS, word_scatter
from ribolex.plot.figure import Figure, bar_chart
from ribolex.report.motifs import describe_power
from ribolex.report.page import Item, Section, Table
from ribolex.results.analysis import AnalysisTables, describe_motif
from ribolex.study.controls.conditions import Overlap

_STARK_ENRICHMENT = 4
_LABELLED, _LEAST_LEAD = 4, 4.0
"""The most words to name on each side, and by how much their z must lead the other side's."""


def telling_motif(side: Analysis | None) -> EnrichedMotif | None:
    """A side's first motif that can be named."""
    for found in side.found.motifs if side else ():
        # What many proteins have is also what differs between replicates, but by far less.
        is_stark = found.effect.enrichment_interval[0] >= _STARK_ENRICHMENT
        if found.convincing and {*found.flags} <= {Flag.COMPOSITION, *[Flag.COMMON] * is_stark}:
            return found
    return None


def describe_difference(analysis: Analysis, overlap: Overlap) -> tuple[str, list[str]]:
    """The sentence for two sets that differ, and what it rests on."""
    first, second = (side.name for side in overlap)
    sides = {first: analysis, second: analysis.reverse}
    leading = [(name, found) for name, side in sides.items() if (found := telling_motif(side))]
    notes = ["Only the loci that the two do not share were compared."]
    match [(name, describe_motif(found)) for name, found in leading]:
        case [(_, one), (_, other)]:
            return f"The peaks of {first} are richer in {one}; those of {second} in {other}.", notes
        case [(name, motif)]:
            rest = f"no motif stands out in those of {second if name == first else first}"
            return f"The peaks of {name} are richer in {motif}; {rest}.", notes
    if analysis.fitted and analysis.fitted.signal:
        notes.append("A model tells their sequences apart, which it may do by composition alone.")
    if not any(side and side.found.motifs for side in sides.values()):
        notes.append(describe_power(analysis.found, analysis.study))
    if analysis.leaning_regions is None:
        return f"The peaks of {first} and {second} differ, but no motif stands out.", notes
    ours, theirs = (region.label for region in analysis.leaning_regions)
    sentence = f"The peaks of {first} favour the {ours}, and those of {second} the {theirs}."
    return sentence, ["Within region types, no motif stands out between the two.", *notes]


def condition_facts(tables: AnalysisTables, overlap: Overlap) -> list[tuple[str, str]]:
    own = [(f"{sure:,}", f"clearly only in {name}") for name, _, sure in _own(tables, overlap)]
    shared = len(overlap.shared)
    return [(f"{shared:,}", "shared locus" if shared == 1 else "shared loci"), *own]


def _own(tables: AnalysisTables, overlap: Overlap) -> list[tuple[str, int, int]]:
    """Each side's name, the loci that only its list has, and those with evidence."""
    lists = (tables.only_positive, tables.only_control)
    return [
        (side.name, int((~side.shared).sum()), 0 if sure is None else len(sure))
        for side, sure in zip(overlap, lists, strict=True)
    ]


def condition_section(
    tables: AnalysisTables, sides: Overlap, words: Sequence[WordEnrichment]
) -> Section:
    """`words` are those of each side against its own background."""
    first, second = sides
    caption = (
        "A locus is one peak, or several merged ones. Even replicates miss many of each other's "
        "peaks. So a locus counts as evidence only if the other list has a peak in its gene, and "
        f"so seldom has loci of its kind that at most {MOST_MISSED:.0%} can be mere misses. "
        "only_positive.bed and only_control.bed list those, and shared.bed the shared ones."
    )
    columns = ("Peaks", "Loci in this list alone", "With evidence of a difference")
    items: list[Item] = [_overlap_sentence(sides), Table(columns, _own(tables, sides), caption)]
    if (first.windows.regions >= 0).all():
        items.append(_region_chart(sides))
    if words:
        items.append(_word_figure(words, (first.name, second.name)))
    return Section("What the two share, and where they differ", items)


def _overlap_sentence(sides: Overlap) -> str:
    first, shared, chance = sides.first, len(sides.shared), sides.by_chance
    margin = 3 * max(chance.std(), np.sqrt(chance.mean()), 1)
    if abs(shared - chance.mean()) <= margin:
        verdict = "about as many as"
    else:
        verdict = "more than" if shared > chance.mean() else "fewer than"
    moved = (
        "within their own genes' introns, CDS or UTRs"
        if (first.windows.regions >= 0).all()
        else "within a few kilobases"
    )
    loci = "locus" if shared == 1 else "loci"
    return (
        f"{first.name} and {sides.second.name} share {shared:,} {loci}. "
        f"That is {verdict} the {chance.mean():,.0f} expected if the loci of {first.name} were "
        f"moved at random {moved}."
    )


def _region_chart(sides: Overlap) -> Figure:
    shares = {
        side.name: 100 * np.bincount(side.windows.regions, minlength=len(Region)) / len(side.shared)
        for side in sides
    }
    table = pl.DataFrame({"region type": [region.label for region in Region], **shares})
    return bar_chart(
        "condition_regions",
        table.filter(sum(shares.values()) > 0),
        value_label="Loci (%)",
        caption="The region types of all the loci of each, shared or not.",
        colours=SIDE_COLOURS,
    )


def _word_figure(words: Sequence[WordEnrichment], names: tuple[str, str]) -> Figure:
    first, second = (each.table.sort("word") for each in words)
    table = first.select(
        "word", first=first["enrichment"].log(2), second=second["enrichment"].log(2)
    )
    labelled = np.zeros(len(table), np.int64)
    for side, (own, other) in enumerate([(first, second), (second, first)], 1):
        lead = (own["z"] - other["z"].clip(0)).to_numpy()
        best = np.argsort(-lead, kind="stable")[:_LABELLED]
        labelled[best[lead[best] >= _LEAST_LEAD]] = side
    table = table.with_columns(labelled=labelled)
    caption = (
        f"Each {K}-mer's enrichment in all the loci of each, over unbound sequence like them. "
        "What both prefer equally lies on the line, and what only one clearly prefers is named."
    )
    return word_scatter("condition_words", table, names, caption=caption)
