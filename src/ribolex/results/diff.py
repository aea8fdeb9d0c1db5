"""The tables and the summary of `diff`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools
from ribolex.core.axis import Axis
from ribolex.core.intervals import Chains
from ribolex.core.loci import Region
from ribolex.genome.abundance import Abundance
from ribolex.genome.reference import Annotation
from ribolex.genome.windows import Windows
from ribolex.inference.changed_sites import Place
from ribolex.inference.differential import Changes
from ribolex.io.crosslinks import Library
from ribolex.io.motifs import format_meme
from ribolex.io.sample_sheet import Sample
from ribolex.io.tsv import locus_table
from ribolex.results.analysis import MotifTables
from ribolex.results.outputs import DiffOutputs
from ribolex.results.study import Account, InputTables

WAYS = ("down", "up")


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two conditions' libraries, and what each site does between them."""

    samples: list[Sample]
    conditions: tuple[str, str]
    """The reference, and the other."""
    libraries: list[Library]
    axis: Axis
    annotation: Annotation | None
    abundance: Abundance
    windows: Windows
    """Around each site's strongest crosslink."""
    changes: Changes
    max_fdr: float

    def going(self, way: str) -> Bools:
        up = self.changes.raw_log2fc > 0
        return (self.changes.q <= self.max_fdr) & (up if way == "up" else ~up)


class Cause(NamedTuple):
    """What sets apart the sites that go one way. Places need genes, and motifs a genome."""

    places: list[Place]
    motifs: MotifTables | None


class DiffTables(InputTables):
    def __init__(
        self,
        comparison: Comparison,
        causes: Mapping[str, Cause],
        libraries: pl.DataFrame,
        accounts: Mapping[str, Account],
    ) -> None:
        """`causes` has those of the `WAYS` that enough sites go."""
        super().__init__(accounts)
        self.comparison, self.causes, self.libraries = comparison, causes, libraries
        self._motifs = {way: cause.motifs for way, cause in causes.items() if cause.motifs}
        found = list(map(self._motifs.get, WAYS))
        none = format_meme([], RNA, np.full(RNA.size, 1 / RNA.size))
        self.down_meme, self.up_meme = (each.meme if each else none for each in found)
        self.down_motif_table, self.up_motif_table = (
            each.table if each else DiffOutputs.up_motif_table.of([]) for each in found
        )

    @property
    def summary(self) -> dict[str, Any]:
        comparison, changes = self.comparison, self.comparison.changes
        return {
            "signal": any(map(self.count, WAYS)),
            "reference": comparison.conditions[0],
            "condition": comparison.conditions[1],
            "sites": {kind: self.count(kind) for kind in (*WAYS, "unchanged", "untestable")},
            "against": self.against,
            "replicate_cv": changes.cv,
            "typical_log2fc": changes.shift,
            **{
                f"{way}_motifs": self._motifs[way].summary["motifs"] if way in self._motifs else []
                for way in WAYS
            },
            "places": {
                way: [x._asdict() for x in each.places] for way, each in self.causes.items()
            },
            **super().summary,
        }

    def count(self, change: str) -> int:
        return int((self.sites["change"] == change).sum())

    @property
    def against(self) -> str:
        """What most sites were measured against."""
        return str(self.sites["against"].mode().min() or "surroundings")

    @cached_property
    def by_place(self) -> pl.DataFrame:
        """`sites`, in the order of the comparison's arrays."""
        comparison = self.comparison
        windows, changes, abundance = comparison.windows, comparison.changes, comparison.abundance
        genes = comparison.annotation and comparison.annotation.transcripts
        names, ids = (genes.gene_names, genes.gene_ids) if genes else ((), ())
        labels = {"gene": names, "gene_id": ids, "region": [region.key for region in Region]}
        numbers = {"gene": windows.genes, "gene_id": windows.genes, "region": windows.regions}
        fates = {"untestable": np.isnan(changes.q)} | {way: comparison.going(way) for way in WAYS}
        own = np.where(windows.genes >= 0, "gene", "surroundings")
        table = locus_table(comparison.axis.loci(Chains.single(abundance.sites))).with_columns(
            start=pl.col("start").clip(0),
            **{c: pl.Series([*labels[c], None], dtype=pl.String)[numbers[c]] for c in labels},
            log2fc=changes.log2fc,
            p=changes.p,
            q=changes.q,
            change=np.select(list(fates.values()), list(fates), "unchanged"),
            raw_log2fc=changes.raw_log2fc,
            against=np.where(abundance.from_input, "input", own),
        )
        for sample, cdnas in zip(comparison.samples, abundance.cdnas.T, strict=True):
            name = "cdnas_" * (sample.name in table.columns) + sample.name
            table = table.with_columns(pl.Series(name, cdnas).cast(int))
        return table.fill_nan(None)

    @cached_property
    def sites(self) -> pl.DataFrame:
        """The surest changes first."""
        size = -pl.col("log2fc").abs()
        return self.by_place.sort("q", "p", size, nulls_last=True, maintain_order=True)

    @cached_property
    def genes(self) -> pl.DataFrame:
        held = self.sites.drop_nulls("gene")
        return held.group_by("gene", "gene_id", "chrom", "strand", maintain_order=True).agg(
            sites=pl.len().cast(int),
            **{way: (pl.col("change") == way).sum().cast(int) for way in WAYS},
            best_log2fc=pl.col("log2fc").first(),
            best_q=pl.col("q").first(),
        )
