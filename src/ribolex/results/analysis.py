"""The tables and the summary of `motifs` and `discover`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ribolex.core.arrays import Bools, Ints
from ribolex.core.loci import Loci
from ribolex.core.study import Study
from ribolex.genome.piles import RADIUS, Location
from ribolex.inference.analysis import Analysis
from ribolex.inference.conditions import surely_own
from ribolex.inference.sites import Sites
from ribolex.io.motifs import format_meme
from ribolex.io.tsv import format_log10, locus_table
from ribolex.motif_engine.evidence import OwnPlace
from ribolex.motif_engine.motif_statistics import CENTRE, EnrichedMotif, Pair, near_share
from ribolex.motif_engine.structure import FLANK, Shape, Structure
from ribolex.motif_engine.study_motifs import StudyMotifs
from ribolex.results.models import ModelTables
from ribolex.results.outputs import StudyOutputs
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
    """A table is None where the study has no such file, as one without peaks has no genes."""

    def __init__(self, analysis: Analysis) -> None:
        study, places = analysis.study, analysis.places
        fitted, reverse = analysis.fitted, analysis.reverse
        StudyTables.__init__(self, study, analysis.crosslinks)
        ModelTables.__init__(self, fitted.explanation if fitted else None)
        self.analysis, self.judgement = analysis, analysis.judgement
        self.model_file = fitted.model.to_bytes() if fitted else None
        self._profiles = places.profiles if places else None

        self._motifs = own = MotifTables(analysis.found, study)
        self.motif_meme, self.motif_table = own.meme, own.table
        self.contexts, self.pairs = own.contexts, own.pairs
        self.structure = own.structure if analysis.folded else None
        self._second = second = MotifTables(reverse.found, reverse.study) if reverse else None
        self.control_meme = second.meme if second else None
        self.control_motif_table = second.table if second else None
        self.control_contexts = second.contexts if second else None
        self.control_pairs = second.pairs if second else None

        self.motif_sites = places.motif_sites if places else None
        self.words = places.words.table if places and places.words else None
        targets, overlap = places.targets if places else None, study.detail(Overlap)
        self.peaks = targets.peaks if targets else None
        self.genes = targets.genes if targets else None
        self.repeats = targets.repeats if targets else None
        self.shared = self.only_positive = self.only_control = None
        if overlap and reverse:
            first, other = overlap
            self.shared = _loci([first, other], overlap.shared)
            self.only_positive = _loci([first], surely_own(first, other, analysis.found))
            self.only_control = _loci([other], surely_own(other, first, reverse.found))

    @property
    def summary(self) -> dict[str, Any]:
        summary = self.judgement._asdict() | {"signal": self.analysis.signal} | self._motifs.summary
        if self._second:
            summary |= {f"control_{key}": value for key, value in self._second.summary.items()}
        summary["location"] = (
            _location_summary(self._profiles.piles.location) if self._profiles else None
        )
        region = self._profiles.region if self._profiles else None
        summary["region"] = region and {
            "shares": {part.key: round(share, 4) for part, share in region.parts.items()},
            "expected_share": round(region.expected, 4),
        }
        if self.genes is not None:
            summary["targets"] = {"genes": len(self.genes)}
        if (repeats := self.repeats) is not None:
            summary["repeats"] = repeats["peaks", "share", "expected"].sum().row(0, named=True)
        if not len(self.study):
            return summary | {"heldout": {"auroc": None, "aupr": None}} | self.input_summary
        return summary | self._heldout_summary() | super().summary | self.model_summary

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


def _loci(sides: list[Side], chosen: Bools | Ints) -> pl.DataFrame:
    """BED6 of each locus's strongest peak, under the name that the other tables give it."""
    table = locus_table(Loci.concatenate([side.peaks for side in sides]).take(chosen))
    names = np.concatenate([side.sequences.names for side in sides])[chosen]
    table = table.with_columns(name=pl.Series(names.tolist(), dtype=pl.String), shade=0)
    return table["chrom", "start", "end", "name", "shade", "strand"].sort(pl.exclude("name"))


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


_SUMMARIZED = (
    "consensus", "word", "word_share", "sites", "share", "control_share", "enrichment", "explained",
    "common_share", "known",
)  # fmt: skip
_PHRASES = {
    Shape.HAIRPIN_LOOP: "in a hairpin loop",
    Shape.UNPAIRED: "in unpaired RNA",
    Shape.PAIRED: "in paired RNA",
}


@dataclass(frozen=True, eq=False)
class MotifTables:
    found: StudyMotifs
    study: Study

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "motifs": list(map(_motif_summary, self.found.motifs, self.table.to_dicts())),
            "background": self.found.assay,
            "least_detectable_share": self.found.least_share,
            "similar_experiments": [each._asdict() for each in self.found.similar],
        }

    @property
    def meme(self) -> str:
        motifs = [each.motif for each in self.found.motifs]
        return format_meme(motifs, self.study.sequences.alphabet, self.found.background)

    @cached_property
    def table(self) -> pl.DataFrame:
        rows = [_motif_row(*each, self.study) for each in enumerate(self.found.motifs, 1)]
        return StudyOutputs.motif_table.of(rows)

    @property
    def contexts(self) -> pl.DataFrame:
        rows = [
            [
                *(found.motif.name, each.side, each.word, each.bound, each.unbound, each.ratio),
                *(each.z, format_log10(each.log10_evalue), each.significant),
            ]
            for found in self.found.motifs
            for each in found.context.preferences
        ]
        return StudyOutputs.contexts.of(rows)

    @property
    def pairs(self) -> pl.DataFrame:
        return StudyOutputs.pairs.of(list(map(_pair_row, self.found.pairs)))

    @property
    def structure(self) -> pl.DataFrame:
        tables = (pairing_table(each.structure) for each in self.found.motifs if each.structure)
        return pl.concat([StudyOutputs.structure.of([]), *tables])


def pairing_table(structure: Structure) -> pl.DataFrame:
    """The mean pairing at each offset, for bound sites, unbound ones and shuffled flanks."""
    offsets, frames = np.arange(-FLANK, structure.core.width + FLANK), []
    types = StudyOutputs.structure.columns
    sets = {"bound": structure.bound, "unbound": structure.unbound, "shuffled": structure.shuffled}
    for name, folded in sets.items():
        sites = np.isfinite(folded.pairing.paired).sum(axis=0)
        means = (
            np.nansum(each, axis=0) / np.where(sites, sites, np.nan) for each in folded.pairing
        )
        columns = (structure.core.name, name, offsets, sites, *means)
        frames.append(pl.DataFrame(dict(zip(types, columns, strict=True)), types))
    return pl.concat(frames).fill_nan(None)


def describe_structure(structure: Structure | None) -> str:
    """Such as "in a hairpin loop"; empty where no structure is claimed."""
    if not (structure and structure.shape):
        return ""
    return f"with {structure.core.consensus} " * structure.has_own_stem + _PHRASES[structure.shape]


def describe_motif(found: EnrichedMotif) -> str:
    """Such as "UGCAUG, in a G-rich context", or "GCNGG in a hairpin loop"."""
    word = " ".join(filter(None, [found.word, describe_structure(found.structure)]))
    return ", ".join(filter(None, [word, describe_context(found)]))


def describe_context(found: EnrichedMotif) -> str:
    """Such as "in a G-rich context"; empty where no letter is clearly preferred."""
    rich = {side: "/".join(letters) for side, letters in found.context.rich.items()}
    if both := rich.get("both"):
        return f"in {'an' if both[0] in 'AEFHILMNRS' else 'a'} {both}-rich context"
    sides = [f"{letters}-rich sequence {side}" for side, letters in rich.items()]
    return "with " + " and ".join(sides) if sides else ""


def _motif_row(rank: int, found: EnrichedMotif, study: Study) -> list[object]:
    motif, offsets = found.motif, found.offsets(study).get(CENTRE)
    shares = found.region_shares(study).items()
    regions = [f"{region.key}:{share:.2f}" for region, (share, _) in shares if share >= 0.01]
    best, common = found.matches[0] if found.matches else None, found.commonness
    return [
        *(rank, motif.name, motif.consensus, motif.width, found.tested, motif.sites),
        *(found.share, found.control_share, found.enrichment, found.explained),
        *(found.z, found.stratified_z),
        *map(format_log10, (found.log10_pvalue, motif.log10_evalue)),
        ",".join(found.flags) or None,
        describe_context(found) or None,
        *((None, None) if offsets is None else (np.median(offsets), near_share(offsets))),
        ",".join(regions) or None,
        *((best.name, f"{best.p:.1e}", f"{best.q:.1e}") if best else (None, None, None)),
        *(found.word, found.word_share, *found.effect.enrichment_interval),
        *((common.motif, max(common.context.values(), default=None)) if common else (None, None)),
        found.word_enrichment,
    ]


def _motif_summary(found: EnrichedMotif, cells: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "name": found.motif.name,
        "description": describe_motif(found),
        **{column: cells[column] for column in _SUMMARIZED},
        "enrichment_interval": found.effect.enrichment_interval,
        "log10_evalue": found.motif.log10_evalue,
        "own_place": found.place and _own_place_summary(found.place),
        "structure": found.structure.shape if found.structure else None,
        "flags": [flag.value for flag in found.flags],
    }


def _own_place_summary(place: OwnPlace) -> dict[str, float]:
    enrichment = place.evidence.effect.enrichment
    return {"first": place.first, "last": place.last, "enrichment": enrichment}


def _pair_row(pair: Pair) -> list[object]:
    counts = (pair.observed, pair.expected, pair.mirrored)
    observed, expected, mirrored = (float(each[pair.gaps].sum()) for each in counts)
    return [
        *(pair.first.motif.name, pair.second.motif.name, pair.min_gap, pair.max_gap),
        *(round(observed), expected, round(mirrored), format_log10(pair.log10_evalue)),
    ]
