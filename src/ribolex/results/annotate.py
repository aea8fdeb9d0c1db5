"""The tables and the summary of `annotate`."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import polars as pl

from ribolex.core.arrays import gather, offsets_of
from ribolex.core.sequences import Ledger
from ribolex.inference.binders import Annotated
from ribolex.results.study import Account, InputTables

_PROTEINS = (
    "name", "rank", "protein", "enriched", "evidence", "sites", "expected", "control_rate",
    "p", "q", "model", "motif", "auroc", "trust", "group", "distinct", "cluster", "in_vitro",
    "paralogues",
)  # fmt: skip


class AnnotateTables(InputTables):
    def __init__(self, found: Annotated, ledger: Ledger) -> None:
        super().__init__({"sequence": Account(ledger, len(found.sequences))})
        self.found, self._names = found, pl.Series(found.sequences.names.tolist())

    @cached_property
    def rnas(self) -> pl.DataFrame:
        """Each RNA's `name` and `length`, its `enriched` proteins, and those that lead `groups`."""
        protein, enriched = pl.col("protein"), pl.col("enriched")
        table = self.found.proteins.group_by("record", maintain_order=True).agg(
            enriched=protein.filter(enriched),
            groups=protein.filter(enriched, protein == pl.col("group")),
        )
        return table.select(name=self._names, length=self.found.sequences.lengths).hstack(
            table[:, 1:]
        )

    @property
    def summary(self) -> dict[str, Any]:
        return {"rnas": self.rnas.to_dicts(), **super().summary}

    @property
    def proteins(self) -> pl.DataFrame:
        table = self.found.proteins
        return table.with_columns(name=self._names.gather(table["record"])).select(_PROTEINS)

    @cached_property
    def _of_sites(self) -> pl.DataFrame:
        """For each site, the row of its protein."""
        sites, keys = self.found.sites, ("record", "binder")
        own = pl.DataFrame([sites.records, sites.binders], keys, orient="col")
        rows = self.found.proteins.select(*keys, "protein", "group", "model", "trust")
        return own.join(rows, on=keys, how="left", maintain_order="left")

    @cached_property
    def sites(self) -> pl.DataFrame:
        found, rows = self.found, self._of_sites
        spliced = bool((found.sequences.loci.block_counts > 1).any())
        bed = found.sites.bed(found.sequences, blocks=spliced).with_columns(
            name=rows["protein"], model=rows["model"], record="name", log_odds=found.site_log_odds
        )
        return bed.with_columns(pl.col("name", "model").str.replace_all(r"\s", "_"))

    @cached_property
    def site_table(self) -> pl.DataFrame:
        """Positions count as BED's do. A site across a junction spans the intron on the genome."""
        sequences, sites, bed = self.found.sequences, self.found.sites, self.sites
        lengths = sites.ends - sites.starts
        letters = gather(sequences.codes, sequences.offsets[sites.records] + sites.starts, lengths)
        text, bounds = sequences.alphabet.decode(letters), offsets_of(lengths).tolist()
        is_placed = pl.Series(sequences.loci.placed[sites.records])
        return self._of_sites.select(
            self._names.gather(sites.records).alias("name"),
            "protein",
            "group",
            pl.Series("rna_start", sites.starts),
            pl.Series("rna_end", sites.ends),
            pl.Series("sequence", [text[a:b] for a, b in pairwise(bounds)], pl.String),
            *bed["score", "control_rate", "log_odds"].fill_nan(None),
            *(pl.when(is_placed).then(each) for each in bed["chrom", "start", "end", "strand"]),
            "model",
            "trust",
        )
