"""The tables and the summary of `motifs` and `discover`."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ribolex.genome.piles import RADIUS, Location
from ribolex.inference.analysis import Analysis, judge
from ribolex.inference.sites import Sites
from ribolex.io.tsv import locus_table
from ribolex.results.models import ModelTables
from ribolex.results.motifs import MotifTables
from ribolex.results.study import StudyTables
from ribolex.study.controls.conditions import Overlap, Side


class CalledSites(NamedTuple):
    """The model's held-out sites, best first. One that two windows share is here once."""

    sites: Sites
    bed: pl.DataFrame
    share: float
    """Of the positives, those that hold a site."""
    per_kilobase: float


class AnalysisTables(StudyTables, ModelTables):
    """A property is None where the study has no such file, as one without peaks has no genes."""

    def __init__(self, analysis: Analysis) -> None:
        study, fitted, reverse = analysis.study, analysis.fitted, analysis.reverse
        StudyTables.__init__(self, study, analysis.crosslinks)
        ModelTables.__init__(self, fitted.explanation if fitted else None)
        self.analysis, self.judgement = analysis, judge(analysis)
        self._motifs = MotifTables(analysis.found, study)
        self._second = MotifTables(reverse.found, reverse.study) if reverse else None
        self._places, self._overlap = analysis.places, study.detail(Overlap)
        self._targets = self._places.targets if self._places else None
        self._profiles = self._places.profiles if self._places else None

    @property
    def summary(self) -> dict[str, Any]:
        summary = self.judgement._asdict() | {"signal": self.analysis.signal} | self._motifs.summary
        if self._second:
            summary |= {f"control_{key}": value for key, value in self._second.summary.items()}
        summary["location"] = (
            _location_summary(self._profiles.piles.location) if self._profiles else None
        )
        if self.genes is not None:
            summary["targets"] = {"genes": len(self.genes)}
        if (repeats := self.repeats) is not None:
            summary["repeats"] = repeats["peaks", "share", "expected"].sum().row(0, named=True)
        if not len(self.study):
            return summary | {"heldout": {"auroc": None, "aupr": None}} | self.input_summary
        return summary | self._heldout_summary() | super().summary | self.model_summary

    @property
    def motif_meme(self) -> str:
        return self._motifs.meme

    @property
    def motif_table(self) -> pl.DataFrame:
        return self._motifs.table

    @property
    def contexts(self) -> pl.DataFrame:
        return self._motifs.contexts

    @property
    def pairs(self) -> pl.DataFrame:
        return self._motifs.pairs

    @property
    def motif_sites(self) -> pl.DataFrame | None:
        return self._places.motif_sites if self._places else None

    @property
    def structure(self) -> pl.DataFrame | None:
        return self._motifs.structure if self.analysis.folded else None

    @property
    def words(self) -> pl.DataFrame | None:
        return self._places.words.table if self._places and self._places.words else None

    @property
    def peaks(self) -> pl.DataFrame | None:
        return self._targets.peaks if self._targets else None

    @property
    def genes(self) -> pl.DataFrame | None:
        return self._targets.genes if self._targets else None

    @property
    def repeats(self) -> pl.DataFrame | None:
        return self._targets.repeats if self._targets else None

    @property
    def profiles(self) -> pl.DataFrame | None:
        if (profiles := self._profiles) is None:
            return None
        peaks, place = profiles.peaks.table.cast({"count": pl.Int64}), ["landmark", "offset"]
        if profiles.other:
            other = profiles.other.table.select(*place, controls="positives")
            joined = peaks.rename({"controls": "expected"}).join(
                other, place, "left", maintain_order="left"
            )
            peaks = joined.select(*peaks.columns, "expected")
        for name, each in profiles.crosslinks.items():
            cdnas = each.table.select(*place, pl.col("positives").alias(name))
            peaks = peaks.join(cdnas, place, "left", maintain_order="left")
        return peaks

    @property
    def motif_profiles(self) -> pl.DataFrame | None:
        if (profiles := self._profiles) is None:
            return None
        tables = {name: each.table for name, each in profiles.motifs.items()}
        return pl.concat(
            table.select(pl.lit(name).alias("motif"), pl.all()).cast({"count": pl.Int64})
            for name, table in (tables or {"": profiles.peaks.table.clear()}).items()
        )

    @property
    def shared(self) -> pl.DataFrame | None:
        return _loci(self._overlap.first, shared=True) if self._overlap else None

    @property
    def only_positive(self) -> pl.DataFrame | None:
        return _loci(self._overlap.first, shared=False) if self._overlap else None

    @property
    def only_control(self) -> pl.DataFrame | None:
        return _loci(self._overlap.second, shared=False) if self._overlap else None

    @property
    def control_meme(self) -> str | None:
        return self._second.meme if self._second else None

    @property
    def control_motif_table(self) -> pl.DataFrame | None:
        return self._second.table if self._second else None

    @property
    def control_contexts(self) -> pl.DataFrame | None:
        return self._second.contexts if self._second else None

    @property
    def control_pairs(self) -> pl.DataFrame | None:
        return self._second.pairs if self._second else None

    @property
    def model_file(self) -> bytes | None:
        return self.analysis.fitted.model.to_bytes() if self.analysis.fitted else None

    @property
    def scores(self) -> pl.DataFrame | None:
        if self.analysis.fitted is None:
            return None
        study, fit = self.study, self.analysis.fitted.fit
        columns = {
            "name": pl.Series(study.sequences.names.tolist(), dtype=pl.String),
            "label": study.labels.astype(np.int8),
            "score": fit.scores,
            "fold": fit.split.folds,
            "counted": fit.split.counted.astype(np.int8),
            **({} if study.weights is None else {"weight": study.weights}),
        }
        return pl.DataFrame(columns).filter(study.listed).fill_nan(None)

    @property
    def sites(self) -> pl.DataFrame | None:
        called = self.called
        return (
            None
            if called is None
            else called.bed.sort("chrom", "start", "end", maintain_order=True)
        )

    @cached_property
    def called(self) -> CalledSites | None:
        if (fitted := self.analysis.fitted) is None:
            return None
        sequences, bound = self.study.sequences, self.study.bound
        sites = fitted.sites.take(np.argsort(-fitted.sites.scores, kind="stable"))
        spliced = fitted.model.space == "spliced" or bool((sequences.loci.block_counts > 1).any())
        bed = sites.bed(sequences, blocks=spliced)
        place = bed.select(pl.struct("chrom", "start", "end", "strand").is_first_distinct())
        distinct = place.to_series().to_numpy() | ~sequences.loci.placed[sites.records]
        share = len(np.unique(sites.records)) / bound.sum()
        rate = 1000 * len(sites) / sequences.known_lengths[bound].sum()
        return CalledSites(sites.take(distinct), bed.filter(distinct), share, rate)

    def _heldout_summary(self) -> dict[str, Any]:
        if (fitted := self.analysis.fitted) is None or (called := self.called) is None:
            return {}
        split = fitted.fit.split
        heldout = fitted.accuracy.summary() if fitted.accuracy else {"auroc": None, "aupr": None}
        heldout |= {
            "folds": split.count,
            "split": split.basis,
            "left_out": int((~split.counted).sum()),
        }
        sites = {
            "count": len(called.sites),
            "per_kilobase": round(called.per_kilobase, 3),
            "share": round(called.share, 4),
        }
        return {"sites": sites, "model": fitted.fit.kind, "heldout": heldout}


def _loci(side: Side, *, shared: bool) -> pl.DataFrame:
    """BED6 of each locus's strongest peak, under the name that the other tables give it."""
    table = locus_table(side.peaks).with_columns(
        name=pl.Series(side.sequences.names.tolist(), dtype=pl.String), shade=0
    )
    columns = ("chrom", "start", "end", "name", "shade", "strand")
    return (
        table.filter(side.shared == shared).select(columns).sort("chrom", "start", "end", "strand")
    )


def _location_summary(location: Location | None) -> dict[str, object] | None:
    if location is None:
        return None
    return {
        "landmark": location.landmark.value,
        "offset": location.offset,
        "share": round(location.share, 4),
        "expected_share": round(location.expected, 4),
        "radius": RADIUS,
    }
