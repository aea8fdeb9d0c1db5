"""What a result says of two conditions: what they share, and how they differ."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ribolex.core.arrays import Bools
from ribolex.core.loci import Region
from ribolex.inference.word_enrichment import K, WordEnrichment
from ribolex.io.tsv import locus_table
from ribolex.plot.experiments import SIDE_COLOURS, word_scatter
from ribolex.plot.figure import Figure, bar_chart
from ribolex.report.part import Item, Part, Section, Table
from ribolex.study.controls.conditions import Overlap, Side

_LABELLED, _LEAST_LEAD = 4, 4.0
"""The most words to name on each side, and by how much their z must lead the other side's."""


def conditions_part(overlap: Overlap | None, words: Sequence[WordEnrichment]) -> Part:
    """`words` are those of each side against its own background."""
    if overlap is None:
        return Part()
    first, second = sides = overlap
    items: list[Item] = [_overlap_sentence(first, second), _overlap_table(sides)]
    if (first.windows.regions >= 0).all():
        items.append(_region_chart(sides))
    if words:
        items.append(_word_figure(words, (first.name, second.name)))
    tables = {
        "shared.bed": _bed(first, first.shared),
        "only_positive.bed": _bed(first, ~first.shared),
        "only_control.bed": _bed(second, ~second.shared),
    }
    return Part([Section("What the two share, and where they differ", items)], tables=tables)


def _overlap_sentence(first: Side, second: Side) -> str:
    shared, chance = first.shared.sum(), first.by_chance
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
    return (
        f"Of the {len(first.shared):,} loci of {first.name}, {shared:,} also have a peak of "
        f"{second.name} ({first.shared.mean():.0%}). That is {verdict} the {chance.mean():,.0f} "
        f"expected if they were moved at random {moved}. A locus can lack a peak merely because "
        "its RNA is scarce in that experiment."
    )


def _overlap_table(sides: Overlap) -> Table:
    rows = [
        (
            *(side.name, len(side.shared), int((~side.shared).sum()), int(side.shared.sum())),
            float(side.by_chance.mean()),
        )
        for side in sides
    ]
    caption = (
        "A locus is one peak, or several merged ones. shared.bed lists those that both have, "
        "only_positive.bed the first's own, and only_control.bed the second's."
    )
    return Table(("Peaks", "Loci", "Its own", "Shared", "Shared by chance"), rows, caption)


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


def _bed(side: Side, chosen: Bools) -> pl.DataFrame:
    """BED6 of each locus's strongest peak, under the name that the other tables give it."""
    table = locus_table(side.peaks).with_columns(
        name=pl.Series(side.sequences.names.tolist(), dtype=pl.String), shade=0
    )
    columns = ("chrom", "start", "end", "name", "shade", "strand")
    return table.filter(chosen).select(columns).sort("chrom", "start", "end", "strand")
