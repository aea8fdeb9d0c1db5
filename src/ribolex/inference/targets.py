"""Where a study's positives lie: profiles around landmarks, and tables of peaks and genes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Bools, Floats, Ints
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import Region
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import Z95
from ribolex.core.study import Study
from ribolex.genome.clip_library import Crosslinking
from ribolex.genome.landmarks import Landmark
from ribolex.genome.peak_selection import Selection
from ribolex.genome.peak_windows import PeakWindows
from ribolex.genome.piles import (
    Piles,
    PreferredRegion,
    Stretch,
    find_piles,
    find_stretches,
    preferred_region,
)
from ribolex.genome.reference import Annotation
from ribolex.genome.regions import PROXIMAL_REACH, scatter
from ribolex.genome.repeats import Repeats
from ribolex.genome.windows import Windows
from ribolex.inference.sites import Sites
from ribolex.inference.word_enrichment import WordEnrichment, count_words
from ribolex.io.tsv import bed_table, locus_table
from ribolex.motif_engine.motif_statistics import EnrichedMotif, Occurrences
from ribolex.study.controls.conditions import Overlap, Side, gene_groups

BIN, METAGENE_BIN = 10, 2
"""The offsets that a figure averages over."""

_LEAST_ROOM = 0.1
"""An offset is left out where fewer than this share of the landmarks reach it."""


@dataclass(frozen=True, eq=False)
class Profile:
    """Frames of `landmark`, `offset`, `positives`, `controls`, `low`, `high`, `count` and `reach`.

    `count` is the weight at the offset, and `reach` the share of the landmarks in the places' genes
    that reach so far. `positives` is the count's share of all weight, divided by `reach`, so that
    short exons and introns draw no shape. `low` and `high` are its 95% interval, with genes as the
    units. `controls` is `positives` after spreading each place evenly over its gene's regions of
    the same kind; along the scaled mRNA, over all its gene's exons.
    """

    table: pl.DataFrame
    """A row for each offset."""
    binned: pl.DataFrame
    """A row for each run of offsets, under the first of them. Shares are still for one offset."""


def profile(annotation: Annotation, places: Ints, weights: Floats | None = None) -> Profile:
    """The profile of places on the annotation's axis. Without `weights`, each counts once."""
    weights = np.ones(len(places)) if weights is None else np.asarray(weights, float)
    compartments = annotation.compartments
    genes = compartments.genes_at(places) + 1
    totals = np.bincount(genes, weights, 1).astype(float)
    tables, binned = [], []
    for landmark, ruler in annotation.landmarks.rulers.items():
        scaled = landmark == Landmark.METAGENE
        spread = compartments.whole_exons if scaled else compartments
        expected, room = spread.expect(ruler, places, weights)
        reach = _reach(np.less(ruler.offsets, 0), expected, room)
        near, _, offsets = ruler.measure(places)
        tally = _Tally(landmark, ruler.offsets, offsets, genes[near], weights[near], totals)
        tables.append(tally.frame(expected, reach, 1))
        binned.append(tally.frame(expected, reach, METAGENE_BIN if scaled else BIN))
    return Profile(pl.concat(tables), pl.concat(binned))


def _reach(upstream: Bools, expected: Floats, room: Floats) -> Floats:
    """The share of landmarks that reach each offset, or if larger, their share of the expectation.

    Far into an exon only long ones are left. If those hold most of the peaks, as last exons may,
    the plain share would raise a hill there.
    """
    tops = np.where(upstream, expected[upstream].max(initial=0), expected[~upstream].max())
    return np.asarray(np.maximum(room / np.maximum(room.max(), 1), expected / tops.clip(1e-6)))


@dataclass(frozen=True, eq=False)
class _Tally:
    """The places near one kind of landmark. `totals` is the whole weight of each gene."""

    landmark: Landmark
    span: range
    offsets: Ints
    genes: Ints
    weights: Floats
    totals: Floats

    def frame(self, expected: Floats, reach: Floats, width: int) -> pl.DataFrame:
        firsts = np.arange(0, len(self.span), width)
        bins = (self.offsets - self.span.start) // width
        counts = np.bincount(bins, self.weights, len(firsts)).astype(float)
        reach = np.add.reduceat(reach, firsts) / width
        scale = 1 / (np.maximum(self.totals.sum(), 1e-9) * width * reach.clip(_LEAST_ROOM))
        # The square root of a count has an even spread, and keeps the interval above zero.
        margin = Z95 * np.sqrt(self._dispersions(bins, counts)) / 2
        columns = {
            "landmark": self.landmark.value,
            "offset": firsts + self.span.start,
            "positives": counts * scale,
            "controls": np.add.reduceat(expected, firsts) * scale,
            "low": (np.sqrt(counts) - margin).clip(0) ** 2 * scale,
            "high": (np.sqrt(counts) + margin) ** 2 * scale,
            "count": counts,
            "reach": reach,
        }
        return pl.DataFrame(columns).filter(reach >= _LEAST_ROOM)

    def _dispersions(self, bins: Ints, counts: Floats) -> Floats:
        """Each count's variance over its mean, were the genes drawn again; at least Poisson's."""
        cells, cell_of = np.unique(self.genes * len(counts) + bins, return_inverse=True)
        held, (genes, cell_bins) = np.bincount(cell_of, self.weights), np.divmod(cells, len(counts))
        shares = counts / np.maximum(self.totals.sum(), 1e-9)
        # The sum over all genes of (held - share × total)², without a cell for every gene.
        own = held * (held - 2 * shares[cell_bins] * self.totals[genes])
        variances = np.bincount(cell_bins, own, len(counts)) + shares**2 * (self.totals**2).sum()
        least = self.weights.mean() if len(self.weights) else 1.0
        return np.asarray(np.maximum(variances / counts.clip(1e-9), least))


_SCATTERINGS = 10


_NONE = np.zeros(0, np.int64)
_NO_SPANS = Occurrences(_NONE, _NONE, _NONE, np.zeros(0))


def motif_spans(found: EnrichedMotif, study: Study) -> Occurrences:
    """Every occurrence of the motif in the positives."""
    spans = found.occurrences(study.positives)
    return spans._replace(records=np.flatnonzero(study.bound)[spans.records])


def motif_site_table(sequences: Sequences, motifs: dict[str, Occurrences]) -> pl.DataFrame:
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
    motifs: dict[str, Occurrences],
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


def _best_sites(
    sequences: Sequences, peaks: PeakWindows, spans: Occurrences | Sites
) -> pl.DataFrame:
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
    # The peaks beside a miRNA are its own too, so its flanks count towards its length.
    is_mirna = np.isin(targets, transcripts.genes[transcripts.kinds == Region.MIRNA])
    room = transcripts.gene_spans.lengths[targets] + 2 * PROXIMAL_REACH * is_mirna
    table = spans.drop("chrom").with_columns(number=targets, room=room).join(sums, "number")
    leading = ("gene_id", "gene_name", "chrom", "start", "end", "strand", "peaks")
    return table.sort(-pl.col("peaks"), "gene_name", "number").select(
        *leading,
        (1000 * pl.col("peaks") / pl.col("room")).alias("peaks_per_kb"),
        pl.exclude(*leading, "number", "room"),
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


@dataclass(frozen=True, eq=False)
class Targets:
    """The tables of peaks, genes and repeats. Genes need an annotation, and repeats their file."""

    peaks: pl.DataFrame
    genes: pl.DataFrame | None
    repeats: pl.DataFrame | None


@dataclass(frozen=True, eq=False)
class Profiles:
    """With two conditions, `peaks` and `other` have all the loci of each, shared or not."""

    piles: Piles
    stretches: Sequence[Stretch]
    region: PreferredRegion | None
    """None also where the user chose the region types."""
    peaks: Profile
    other: Profile | None
    motifs: dict[str, Profile]
    """Of each motif's sites in the peaks, by the motif's name."""
    crosslinks: dict[str, Profile]
    """Of the cDNAs, under `crosslinks` and `input_crosslinks`."""


@dataclass(frozen=True, eq=False)
class Places:
    """What a study lacks the means for is None: proteins have no words, and sequences no genes."""

    motif_sites: pl.DataFrame
    words: WordEnrichment | None
    targets: Targets | None
    profiles: Profiles | None
    words_by_condition: Sequence[WordEnrichment]
    """With two conditions, each one's words against unbound sequence of its own genes."""


def find_places(
    study: Study,
    motifs: Sequence[EnrichedMotif],
    repeats: Repeats | None,
    *,
    scores: Floats | None = None,
    sites: Sites | None = None,
    rng: Generator,
) -> Places:
    """`scores` and `sites` are a model's, each from the fold that held its record out."""
    spans = {found.motif.name: motif_spans(found, study) for found in motifs}
    sides = study.detail(Overlap) or ()
    words, targets, profiles = None, None, None
    if study.sequences.alphabet == RNA:
        # With the unlisted records, or every word that real codons favour would seem enriched.
        words = count_words(study.sequences, study.labels, study.groups, study.weights)
    if peaks := study.detail(PeakWindows):
        selection = peaks.selection
        windows = selection.windows[peaks.rows_of(study)[study.bound]]
        table = peak_table(study, peaks, spans, scores=scores, sites=sites)
        targets = _targets(table, windows, selection, repeats, rng)
        if annotation := selection.reference.annotation:
            first, *others = [side.windows.places for side in sides] or [windows.places]
            middles = {name: _middles(s, study.sequences, selection) for name, s in spans.items()}
            chosen = selection.settings.regions or selection.placer.space == "coding"
            profiles = Profiles(
                piles=find_piles(annotation, first),
                stretches=find_stretches(annotation, first),
                region=None if chosen else preferred_region(annotation, first),
                peaks=profile(annotation, first),
                other=profile(annotation, others[0]) if others else None,
                motifs={name: profile(annotation, places) for name, places in middles.items()},
                crosslinks=_cdna_profiles(annotation, study.detail(Crosslinking)),
            )
    motif_sites = motif_site_table(study.sequences, spans)
    return Places(motif_sites, words, targets, profiles, [_own_words(side) for side in sides])


def _targets(
    peaks: pl.DataFrame,
    windows: Windows,
    selection: Selection,
    repeats: Repeats | None,
    rng: Generator,
) -> Targets:
    annotation = selection.reference.annotation
    genes = gene_table(annotation, peaks, windows.genes) if annotation else None
    if repeats is None:
        return Targets(peaks, genes, None)
    peaks = peaks.hstack(repeats.at(windows.places).select("repeat"))
    return Targets(peaks, genes, repeat_table(repeats, annotation, windows.places, rng=rng))


def _cdna_profiles(annotation: Annotation, crosslinking: Crosslinking | None) -> dict[str, Profile]:
    if crosslinking is None:
        return {}
    libraries = {"crosslinks": crosslinking.clip, "input_crosslinks": crosslinking.input}
    samples = {name: each.sample for name, each in libraries.items() if each}
    return {
        name: profile(annotation, each.places, each.cdnas * 1.0) for name, each in samples.items()
    }


def _middles(spans: Occurrences, sequences: Sequences, selection: Selection) -> Ints:
    """The place of the middle of each site; once, though two windows hold it."""
    middles = (spans.starts + spans.ends) // 2
    loci = sequences.loci.cut(spans.records, middles, middles + 1)
    return np.unique(selection.axis.chains(loci).blocks.starts)


def _own_words(side: Side) -> WordEnrichment:
    study = side.against_background(side.sequences)
    return count_words(study.sequences, study.labels, gene_groups(study.sequences))
