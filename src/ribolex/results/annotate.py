"""The tables and the summary of `annotate`."""

from typing import Any

import polars as pl

from ribolex.core.arrays import texts
from ribolex.core.sequences import Ledger
from ribolex.inference.binders import (
    Annotated,
)
from ribolex.results.study import Account, InputTables

_COLUMNS = (
    "name", "rank", "protein", "enriched", "evidence", "sites", "expected", "control_rate",
    "p", "q", "model", "motif", "auroc", "trust",
)  # fmt: skip


class AnnotateTables(InputTables):
    def __init__(self, found: Annotated, ledger: Ledger) -> None:
        super().__init__({"sequence": Account(ledger, len(found.sequences))})
        names = pl.Series(found.sequences.names.tolist())
        self._proteins = found.proteins.with_columns(name=names.gather(found.proteins["record"]))
        self.found, self.by_rna = found, self._proteins.partition_by("record")

    @property
    def summary(self) -> dict[str, Any]:
        rnas = [
            {"name": own["name"][0], "length": length, "enriched": enriched_in(own)}
            for own, length in zip(self.by_rna, self.found.sequences.lengths, strict=True)
        ]
        return {"rnas": rnas, **super().summary}

    @property
    def proteins(self) -> pl.DataFrame:
        return self._proteins.select(_COLUMNS)

    @property
    def sites(self) -> pl.DataFrame:
        found = self.found
        binders = [binder for panel in found.panels for binder in panel.binders]
        models = texts(binder.name for binder in binders)[found.sites.binders]
        labels = texts(binder.protein for binder in binders)[found.sites.binders]
        spliced = bool((found.sequences.loci.block_counts > 1).any())
        bed = found.sites.bed(found.sequences, names=labels, blocks=spliced).with_columns(
            model=pl.Series(models.tolist(), dtype=pl.String),
            record=pl.Series(found.sequences.names[found.sites.records].tolist(), dtype=pl.String),
            log_odds=found.site_log_odds,
        )
        return bed.with_columns(pl.col("model", "record").str.replace_all(r"\s", "_"))


def enriched_in(proteins: pl.DataFrame) -> list[str]:
    return proteins.filter("enriched")["protein"].to_list()
