"""The model's sites in the positives, and the genes that hold the strongest."""

import numpy as np
import polars as pl

from ribolex.core.loci import Region
from ribolex.core.sections import Findings, Section, Table
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.inference.sites import DEFAULT_RATE, Sites
from ribolex.io.bed import format_bed

_SHOWN = 10


def site_findings(study: Study, sites: Sites, *, blocks: bool, signal: bool) -> Findings:
    """`sites.bed`, with a site that two windows share written once."""
    sequences, listed = study.sequences, study.bound
    holding = len(np.unique(sites.records)) / listed.sum()
    rate = 1000 * len(sites) / sequences.known_lengths[listed].sum()
    sites = sites.take(np.argsort(-sites.scores, kind="stable"))
    bed = sites.bed(sequences, blocks=blocks or bool((sequences.loci.block_counts > 1).any()))
    place = bed.select(pl.struct("chrom", "start", "end", "strand").is_first_distinct())
    distinct = place.to_series().to_numpy() | ~sequences.loci.placed[sites.records]
    sites, bed = sites.take(distinct), bed.filter(distinct)
    unit = "kilobase" if sequences.alphabet.name == "rna" else "thousand residues"
    items: list[str | Table] = [
        f"The model finds {len(sites):,} sites, in {holding:.0%} of the positives. That is "
        f"{rate:.1f} a {unit}, where controls have at most {DEFAULT_RATE:g}. sites.bed lists them."
    ]
    if not signal:
        items.append("The model shows no held-out signal, so all of them may be chance.")
    elif len(sites):
        items.append(_strongest(sequences, sites, bed))
    return Findings(
        [Section("Sites", items)],
        {
            "sites": {
                "count": len(sites),
                "per_kilobase": round(rate, 3),
                "share": round(holding, 4),
            }
        },
        {"sites.bed": format_bed(bed.sort("chrom", "start", "end", maintain_order=True))},
    )


def _strongest(sequences: Sequences, sites: Sites, bed: pl.DataFrame) -> Table:
    """The best site of each of the best genes, or without genes of the best records."""
    genes = sequences.genes[sites.records]
    named = bool((genes != "").any())
    holders = pl.Series((genes if named else sequences.names[sites.records]).tolist())
    rows = np.flatnonzero((holders.is_first_distinct() & (holders != "")).to_numpy())[:_SHOWN]
    best = sites.take(rows)
    regions = sequences.regions[best.records].tolist()
    columns = {
        "Gene" if named else "Record": holders[rows].to_list(),
        "Sites": [int((holders == holder).sum()) for holder in holders[rows]],
        "Strongest": sequences.cut(best.records, best.starts, best.ends).strings(),
        "Where": [f"{row[0]}:{row[1]}-{row[2]}({row[5]})" for row in bed[rows].iter_rows()],
        "Region": [Region(region).label if region >= 0 else "" for region in regions],
        "Control rate": best.control_rates.tolist(),
    }
    shown = {heading: cells for heading, cells in columns.items() if any(cells)}
    caption = f"The {'genes' if named else 'records'} with the strongest sites."
    return Table(list(shown), list(zip(*shown.values(), strict=True)), caption)
