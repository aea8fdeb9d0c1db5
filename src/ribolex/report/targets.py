"""What a result says of its targets: motif sites, peaks, genes and repeats."""

import polars as pl

from ribolex.core.loci import Region
from ribolex.core.study import Study
from ribolex.inference.targets import Places
from ribolex.report.account import describe_sides
from ribolex.report.part import Item, Part, Section, Table

_MOST_GENES = 20_000
_SHOWN_GENES, _SHOWN_REPEATS = 10, 8


def targets_part(places: Places, study: Study) -> Part:
    tables = {"motif_sites.bed": places.motif_sites}
    sections, summary = [], {}
    if targets := places.targets:
        tables["peaks.tsv"] = targets.peaks
        if targets.genes is not None:
            tables["genes.tsv"] = targets.genes
            peaks = f"{len(targets.peaks):,} {describe_sides(study)[0]}"
            items = _gene_items(targets.genes, peaks, has_sites=len(places.motif_sites) > 0)
            sections.append(Section("Target genes", items))
            summary["targets"] = {"genes": len(targets.genes)}
        if (repeats := targets.repeats) is not None:
            tables["repeats.tsv"] = repeats
            items = _repeat_items(repeats, len(targets.peaks), annotated=targets.genes is not None)
            sections.append(Section("Repeats", items))
            summary["repeats"] = (
                repeats.select("peaks", "share", "expected").sum().row(0, named=True)
            )
    return Part(sections, summary, tables=tables)


def _gene_items(genes: pl.DataFrame, peaks: str, *, has_sites: bool) -> list[Item]:
    if genes.is_empty():
        return ["No peak lies in a gene."]
    regions = [region for region in Region if region.key in genes.columns]
    commonest = genes[[region.key for region in regions]].to_numpy().argmax(axis=1)
    columns = {
        "Gene": genes["gene_name"],
        "Gene ID": genes["gene_id"],
        "Peaks": genes["peaks"],
        "Peaks per kb": genes["peaks_per_kb"],
        "Commonest region": pl.Series([regions[number].label for number in commonest]),
        "Best site": genes["best_site_sequence"],
        "Position": genes["best_site"],
    }
    if genes["gene_id"].equals(genes["gene_name"]):
        del columns["Gene ID"]
    text = (
        f"Of the {peaks} that were used, {genes['peaks'].sum():,} lie in {len(genes):,} "
        f"gene{'s' * (len(genes) > 1)}. Long and highly expressed genes collect more peaks. "
        "genes.tsv and peaks.tsv list them all."
        + " motif_sites.bed shows the motifs' sites in a genome browser."
        * has_sites
    )
    caption = (
        "A gene's best site is the one in its peaks that the model scores highest. Without a model "
        "that shows a signal, it is the best match to the first motif. A dash means none."
    ) * bool(genes["best_site"].count())
    cells = {heading: each.head(_MOST_GENES).to_list() for heading, each in columns.items()}
    return [text, Table.of(cells, caption, shown=_SHOWN_GENES, searchable=True)]


def _repeat_items(repeats: pl.DataFrame, peaks: int, *, annotated: bool) -> list[Item]:
    room = "its own part of its gene" if annotated else "a few kilobases"
    text = (
        f"Of the peaks, {repeats['peaks'].sum() / peaks:.0%} lie in a repeat, and "
        f"{repeats['expected'].sum() / peaks:.0%} would if each were moved at random within "
        f"{room}. Reads that map to many copies are usually discarded before peaks are called, so "
        "young repeats are undercounted."
    )
    held = repeats.filter(pl.col("peaks") > 0).select("family", "orientation", "peaks", "expected")
    if held.is_empty():
        return [text]
    columns = ("Repeat", "Orientation in the RNA", "Peaks", "Expected by chance")
    return [text, Table(columns, held.rows(), shown=_SHOWN_REPEATS)]
