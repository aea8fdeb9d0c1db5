"""What is bound: a row for each motif site, each peak, each gene and each family of repeats."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.arrays import Array, Floats, Ints
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import Region
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.genome.chance import scatter
from ribolex.genome.reference import Annotation
from ribolex.genome.repeats import Repeats
from ribolex.genome.windows import PeakWindows
from ribolex.inference.sites import Sites
from ribolex.io.bed import bed_table, locus_table
from ribolex.motif_engine.found import FoundMotif

_SCATTERINGS = 10


class Spans(NamedTuple):
    """Scored stretches of a study's records, counted from each record's 5′ end."""

    records: Ints
    starts: Ints
    ends: Ints
    scores: Floats


_NONE = np.zeros(0, np.int64)
_NO_SPANS = Spans(_NONE, _NONE, _NONE, np.zeros(0))


def motif_spans(found: FoundMotif, study: Study) -> Spans:
    """Every occurrence of the motif in the positives."""
    records, starts, scores = found.occurrences(study.positives)
    return Spans(np.flatnonzero(study.bound)[records], starts, starts + found.motif.width, scores)


def motif_site_table(sequences: Sequences, motifs: dict[str, Spans]) -> pl.DataFrame:
    """BED6, or BED12 where a window is spliced, and then `score` and `sequence`.

    A site that two windows share is one row. BED's own score is 1000 for a motif's best site.
    """
    blocks, tables = bool((sequences.loci.block_counts > 1).any()), []
    for name, spans in (motifs or {"": _NO_SPANS}).items():
        where = (spans.records, spans.starts, spans.ends)
        shades = 1000 * spans.scores.clip(0) / spans.scores.max(initial=1e-9)
        table = bed_table(
            sequences,
            *where,
            names=np.full(len(shades), name, object),
            shades=shades.round().astype(np.int64),
            extra={"score": spans.scores.astype(float)},
            blocks=blocks,
        )
        letters = pl.Series(sequences.cut(*where).strings(), dtype=pl.String)
        first = pl.struct("chrom", "start", "end", "strand").is_first_distinct()
        unplaced = pl.Series(~sequences.loci.placed[spans.records])
        tables.append(table.with_columns(sequence=letters).filter(first | unplaced))
    return pl.concat(tables).sort("chrom", "start", "end", maintain_order=True)


def peak_table(
    study: Study,
    peaks: PeakWindows,
    motifs: dict[str, Spans],
    *,
    scores: Floats | None,
    sites: Sites | None,
) -> pl.DataFrame:
    """A row for each bound record. Its extent is that of the strongest peak at its locus.

    Its best site is the model's, or without `sites`, that of the first motif.
    """
    selection, records = peaks.selection, np.flatnonzero(study.bound)
    chosen = peaks.rows_of(study)[records]
    rows, windows = selection.rows[chosen], selection.windows[chosen]
    anchors = selection.axis.loci(Chains.single(Intervals(windows.places, windows.places + 1)))
    table = locus_table(selection.peaks.loci.take(rows)).select(
        _text(study.sequences.names[records]).alias("name"),
        pl.all(),
        anchor=anchors.starts,
        **_gene_columns(selection.reference.annotation, windows.genes),
        region=_region_keys(windows.regions),
        peak_name=_text(selection.peaks.names[rows]),
        peak_score=pl.Series(selection.peaks.strengths[rows], nan_to_null=True),
    )
    if scores is not None:
        table = table.with_columns(score=scores[records])
    counts = {
        name: np.bincount(spans.records, minlength=len(study))[records]
        for name, spans in motifs.items()
    }
    held = [pl.when(pl.Series(each) > 0).then(pl.lit(name)) for name, each in counts.items()]
    names = pl.concat_str(held or [pl.lit("")], separator=",", ignore_nulls=True)
    table = table.with_columns(
        motifs=names.replace("", None),
        **{f"motif_{rank}_sites": each for rank, each in enumerate(counts.values(), 1)},
    )
    first = next(iter(motifs.values()), _NO_SPANS)
    best = _best_sites(study.sequences, peaks, first if sites is None else sites)
    joined = table.with_columns(record=records).join(best, "record", "left", maintain_order="left")
    return joined.drop("record")


def _gene_columns(annotation: Annotation | None, genes: Ints) -> dict[str, pl.Series]:
    if annotation is None:
        return dict.fromkeys(("gene", "gene_id"), _text(np.full(len(genes), "")))
    transcripts = annotation.transcripts
    labels = {"gene": transcripts.gene_names, "gene_id": transcripts.gene_ids}
    return {column: _text(np.append(each, "")[genes]) for column, each in labels.items()}


def _best_sites(sequences: Sequences, peaks: PeakWindows, spans: Spans | Sites) -> pl.DataFrame:
    order = np.argsort(-spans.scores, kind="stable")
    records, firsts = np.unique(spans.records[order], return_index=True)
    best = order[firsts]
    middles = (spans.starts[best] + spans.ends[best]) // 2
    pieces = sequences.cut(records, spans.starts[best], spans.ends[best])
    return pl.DataFrame(
        {
            "record": records,
            "best_site": _text(pieces.loci.describe()),
            "best_site_sequence": _text(pieces.strings()),
            "best_site_region": _region_keys(peaks.regions_at(sequences, records, middles)),
            "best_site_score": spans.scores[best].astype(float),
        }
    )


def gene_table(annotation: Annotation, peaks: pl.DataFrame, genes: Ints) -> pl.DataFrame:
    """A row for each gene that holds a row of `peak_table`, those with most peaks first."""
    transcripts, targets = annotation.transcripts, np.unique(genes[genes >= 0])
    ranked = peaks.with_columns(number=genes).sort(
        "best_site_score", "peak_score", descending=True, nulls_last=True, maintain_order=True
    )
    sums = ranked.group_by("number").agg(
        pl.col("gene_id", "chrom").first(),
        pl.col("gene").first().alias("gene_name"),
        pl.len().cast(pl.Int64).alias("peaks"),
        *((pl.col("region") == each.key).sum().alias(each.key) for each in list(Region)[:-1]),
        pl.col(r"^motif_\d+_sites$").sum(),
        pl.col("peak_score").max().alias("best_peak_score"),
        pl.col("^best_site.*$").first(),
    )
    spans = locus_table(transcripts.axis.loci(Chains.single(transcripts.gene_spans[targets])))
    table = spans.drop("chrom").with_columns(number=targets).join(sums, "number")
    leading = ("gene_id", "gene_name", "chrom", "start", "end", "strand", "peaks")
    return table.sort(-pl.col("peaks"), "gene_name", "number").select(
        *leading,
        (1000 * pl.col("peaks") / (pl.col("end") - pl.col("start"))).alias("peaks_per_kb"),
        pl.exclude(*leading, "number"),
    )


def repeat_table(
    repeats: Repeats, annotation: Annotation | None, places: Ints, *, rng: Generator
) -> pl.DataFrame:
    """The `peaks` in each `family` and `orientation`, and how many chance would put there."""
    compartments = annotation.compartments if annotation else None
    moved = scatter(compartments, places, _SCATTERINGS, rng).ravel()
    real = np.arange(len(places) + len(moved)) < len(places)
    return (
        repeats.at(np.concatenate([places, moved]))
        .with_columns(real=real)
        .drop_nulls("family")
        .group_by("family", "orientation")
        .agg(peaks=pl.col("real").sum(), expected=(~pl.col("real")).sum() / _SCATTERINGS)
        .with_columns(share=pl.col("peaks") / len(places))
        .sort(-pl.col("peaks").cast(pl.Int64), -pl.col("expected"), "family", "orientation")
    )


def _region_keys(regions: Ints) -> pl.Series:
    return _text(np.array([*(region.key for region in Region), ""])[regions])


def _text(values: Sequence[str] | Array) -> pl.Series:
    """A column in which "" is missing."""
    return pl.Series(list(values), dtype=pl.String).replace("", None)
