"""Transcripts on the genome's axis, and following one across its exon junctions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Bools, Codes, Ints, Texts, label_codes, offsets_of
from ribolex.core.axis import Axis, lay
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import Region
from ribolex.core.progress import task
from ribolex.io.gtf import GeneModels, read_annotation
from ribolex.io.source import Source

CODON = 3

type Cut = Callable[[Axis, Intervals], Codes]
"""Gives the genome's letters at places, end to end."""

_STOP_CODONS = np.array([RNA.encode(codon) for codon in ("UAA", "UAG", "UGA")])
_CODONS_SAMPLED = 2_000


@dataclass(frozen=True, eq=False)
class Transcripts:
    """One value a transcript, the longest coding sequence first and then the longest RNA.

    Wherever one transcript must stand for several, the first does.
    """

    axis: Axis
    exons: Chains
    exon_lines: Ints
    """The line of the annotation that gave each exon."""
    coding: Intervals
    """From the start codon through the stop codon, as ranks among all exons; empty without CDS."""
    phases: Ints
    """Bases of the coding sequence before its first whole codon; -1 where unknown."""
    kinds: Ints
    """`Region.TRNA`, `Region.MIRNA` or -1."""
    files: Ints
    """Which of the annotation's files gave the transcript."""
    ids: Texts
    genes: Ints
    gene_ids: Texts
    gene_names: Texts
    """One a gene, as are `gene_ids`. Copies of a gene may share both."""
    unstranded: int
    """Transcripts that were left out for having no strand."""

    @cached_property
    def gene_spans(self) -> Intervals:
        return self.exons.hulls.hulls(self.genes, len(self.gene_names))

    def gene_rnas(self, *, spliced: bool) -> Chains:
        """Each gene's whole pre-mRNA, or the exons of its first transcript."""
        if spliced:
            return self.exons[np.unique(self.genes, return_index=True)[1]]
        return Chains.single(self.gene_spans)

    @cached_property
    def transcribed(self) -> Intervals:
        """The set of places in genes."""
        return self.gene_spans.union()

    @property
    def sense_codons(self) -> Intervals:
        """`coding` without the stop codon."""
        starts, ends = self.coding.sides
        return Intervals(starts, np.maximum(ends - CODON, starts))

    def phases_at(self, transcripts: Ints, ranks: Ints) -> Ints:
        """Bases from each rank to the next whole codon; -1 where the frame is unknown."""
        phases = self.phases[transcripts]
        ahead = (self.coding.starts[transcripts] + phases - ranks) % CODON
        return np.where(phases < 0, -1, ahead).astype(np.int8)


def read_transcripts(sources: Sequence[Source], cut: Cut | None) -> Transcripts:
    """`cut` reads the genome, which settles where coding sequences end."""
    with task("Reading the annotation"):
        files = [read_annotation(source) for source in sources]
        transcripts = _assemble(files)
    for number, models in enumerate(files):
        own = (transcripts.files == number) & (transcripts.coding.lengths > 0)
        if own.any() and not (models.parts["part"] == "stop").any():
            lead = _stop_codons_outside(transcripts, transcripts.coding[own], cut) if cut else 0
            if lead > 0 or (lead == 0 and models.is_gtf):
                starts, ends = transcripts.coding.sides
                ends = np.where(own, np.minimum(ends + CODON, transcripts.exons.ranks.ends), ends)
                transcripts = replace(transcripts, coding=Intervals(starts, ends))
    return transcripts


def _stop_codons_outside(transcripts: Transcripts, coding: Intervals, cut: Cut) -> int:
    """By how many the CDS rows followed by a stop codon outnumber those that end in one.

    GTF should leave it out and GFF3 take it in, but converters keep whichever they were given.
    """
    ends = np.unique(transcripts.exons.blocks.at(coding.ends - 1)) + 1
    ends = ends[:: len(ends) // _CODONS_SAMPLED + 1]
    codons = cut(transcripts.axis, Intervals(ends - CODON, ends + CODON)).reshape(-1, 2, 1, CODON)
    inside, outside = (codons == _STOP_CODONS).all(axis=3).sum(axis=(0, 2))
    return int(outside - inside)


def _assemble(files: Sequence[GeneModels]) -> Transcripts:
    """Join the rows of annotations into transcripts."""
    labels = pl.concat(each.transcripts.with_columns(file=i) for i, each in enumerate(files))
    firsts = offsets_of([len(each.transcripts) for each in files])[:-1].tolist()
    rows = pl.concat(
        each.parts.with_columns(pl.col("owner") + first)
        for each, first in zip(files, firsts, strict=True)
    )
    stranded = labels["strand"].is_in(["+", "-"])
    axis = Axis(aliases=sum((each.aliases for each in files), ()))
    axis = axis.including(labels["chrom"].filter(stranded).unique(maintain_order=True))
    labels = labels.with_columns(number=pl.Series(axis.numbers(labels["chrom"].to_numpy())))
    parts = _Parts(rows if stranded.all() else rows.filter(stranded.gather(rows["owner"])), labels)
    exons = parts.exons()
    coding, phases = parts.coding(exons, labels["noncoding"].to_numpy())
    first, last = exons.hulls.sides
    order = np.lexsort((last, first, -exons.ranks.lengths, -coding.lengths))
    order = order[exons.counts[order] > 0]
    labels, ranked = labels[order], exons[order]
    genes = _number_genes(labels, ranked.hulls)
    leaders = labels[np.unique(genes, return_index=True)[1]]
    return Transcripts(
        axis=axis,
        exons=ranked,
        exon_lines=parts.exon_lines(ranked, order),
        coding=coding[order].shift(ranked.ranks.starts),
        phases=phases[order],
        kinds=_kinds(labels["kind"]),
        files=labels["file"].to_numpy(),
        ids=labels["id"].to_numpy(),
        genes=genes,
        gene_ids=leaders["gene"].to_numpy(),
        gene_names=leaders["name"].to_numpy(),
        unstranded=int((~stranded).sum()),
    )


class _Parts:
    """The rows of an annotation as places, each with the number of its transcript."""

    def __init__(self, rows: pl.DataFrame, labels: pl.DataFrame) -> None:
        self.rows, self.count = rows, len(labels)
        self.owners = rows["owner"].to_numpy().astype(np.int64)
        numbers, minus = labels["number"].to_numpy(), (labels["strand"] == "-").to_numpy()
        sides = rows["start"].to_numpy(), rows["end"].to_numpy()
        self.places = lay(numbers[self.owners], minus[self.owners], *sides)
        self.shifts = self.places.shifts_apart(self.owners, self.count)

    def _are(self, *parts: str) -> Bools:
        return self.rows["part"].is_in(parts).to_numpy()

    def _apart(self, chosen: Bools) -> Intervals:
        """The chosen rows, shifted so that those of different transcripts never overlap."""
        return self.places[chosen].shift(self.shifts[self.owners[chosen]])

    def exons(self) -> Chains:
        """The union of exon, CDS and UTR rows; without any, the transcript less its introns."""
        exonic = self._are("exon", "cds", "stop")
        bare = np.bincount(self.owners[exonic], minlength=self.count)[self.owners] == 0
        spans = bare & self._are("span")
        introns = self._apart(bare & self._are("intron")).union()
        spliced = introns.complement().clip(self._apart(spans))
        owners = self.owners[spans][spliced.owners]
        return Chains.gather(
            Intervals.concatenate(
                [self.places[exonic], spliced.blocks.shift(-self.shifts[owners])]
            ),
            np.concatenate([self.owners[exonic], owners]),
            self.count,
        )

    def coding(self, exons: Chains, noncoding: Bools) -> tuple[Intervals, Ints]:
        """Each transcript's coding stretch, counted from its 5′ end, and its phase.

        Only the first CDS row's phase is read, since PomBase writes 0 in all. PomBase also writes
        the exons of noncoding RNAs as CDS.
        """
        cds = self._are("cds") & ~noncoding[self.owners]
        has_cds = np.bincount(self.owners[cds], minlength=self.count) > 0
        chosen = cds | (self._are("stop") & has_cds[self.owners])
        hulls = self.places[chosen].hulls(self.owners[chosen], self.count)
        coding = Intervals(*(np.where(has_cds, exons.locate(side), 0) for side in hulls.sides))
        phases = np.full(self.count, -1, np.int8)
        first = cds & (self.places.starts == hulls.starts[self.owners])
        phases[self.owners[first]] = self.rows["phase"].to_numpy()[first]
        phases[has_cds & (phases < 0) & (coding.lengths % CODON == 0)] = 0
        return coding, phases

    def exon_lines(self, exons: Chains, transcripts: Ints) -> Ints:
        """The first exon or CDS row of each block of `exons`; 0 where there is none."""
        blocks = exons.blocks.shift(self.shifts[transcripts][exons.owners])
        order = np.argsort(blocks.starts)
        exonic = self._are("exon", "cds")
        lines = np.zeros(len(blocks), np.int64)
        found = order[blocks[order].find(self._apart(exonic).starts)]
        lines[found[::-1]] = self.rows["line"].to_numpy()[exonic][::-1]
        return lines


def _number_genes(labels: pl.DataFrame, spans: Intervals) -> Ints:
    """A gene is a run of overlapping transcripts with one identifier.

    The identifier alone will not do: it may stand on X and Y, or on every copy of a Y RNA.
    """
    first_rows = pl.col("row").min().over("number", "strand", "gene").cast(pl.Int64)
    groups = labels.with_row_index("row").select(first_rows).to_series().to_numpy()
    return label_codes(spans.runs_within(groups).tolist())


def _kinds(kinds: pl.Series) -> Array:
    small = [kinds.str.contains(rf"(^|[ _]){rna}( |$)").to_numpy() for rna in ("trna", "mirna")]
    return np.select(small, [Region.TRNA, Region.MIRNA], -1)


@dataclass(frozen=True, eq=False)
class Paths:
    """Chains to read along. Where several pass through a place, the first is taken."""

    chains: Chains

    @cached_property
    def _painted(self) -> tuple[Intervals, Ints]:
        return self.chains.blocks.paint()

    def enter(self, places: Ints) -> tuple[Ints, Ints, Ints]:
        """Which of the places lie on a path; and for those, the path and the place's rank."""
        stretches, winners = self._painted
        found = stretches.find(places)
        entered = np.flatnonzero(found >= 0)
        block, blocks = winners[found[entered]], self.chains.blocks
        ranks = blocks.passed[block] + places[entered] - blocks.starts[block]
        return entered, self.chains.owners[block], ranks

    def reach(self, places: Ints, before: int, after: int) -> Chains:
        """Each place with its flanks: along a path and no further than its ends, else straight."""
        entered, paths, ranks = self.enter(places)
        bounds = self.chains.ranks[paths].sides
        runs = Intervals(np.clip(ranks - before, *bounds), np.clip(ranks + after + 1, *bounds))
        straight = Chains.single(Intervals(places - before, places + after + 1))
        return straight.replace(entered, self.chains.blocks.between(runs))


def centre(chains: Chains, chosen: Ints, ranks: Ints, width: int) -> tuple[Ints, Intervals]:
    """Runs of `width` ranks around `ranks`, slid to stay within the chosen chains.

    Returns which of the chains are long enough, and their runs.
    """
    bounds = chains.ranks[chosen]
    fits = np.flatnonzero(bounds.lengths >= width)
    starts = np.clip(ranks - width // 2, bounds.starts, bounds.ends - width)[fits]
    return fits, Intervals(starts, starts + width)
