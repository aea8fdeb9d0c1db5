"""A CLIP library beside its input, on the axis of the genes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.axis import Axis, chromosome_of, positions, sense_and_opposite
from ribolex.core.cdna_counts import Counts
from ribolex.core.errors import InputError
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import Loci
from ribolex.core.progress import log, task
from ribolex.core.study import Detail
from ribolex.genome.reference import Annotation, name_both
from ribolex.genome.site_calling import CalledSites, above_input, above_surroundings
from ribolex.io.crosslinks import Library, read_crosslinks
from ribolex.io.source import PathLike, Source
from ribolex.io.tsv import format_bed

SITES_NAME = "crosslink_sites.bed"

_SAMPLED_CDNAS = 200_000
_CHECKED_CROSSLINKS, _ENOUGH_TO_JUDGE = 100_000, 100


@dataclass(frozen=True, eq=False)
class Picked:
    """The sites that were picked from the counts."""

    table: pl.DataFrame
    """The columns of narrowPeak, along each chromosome. The summit is the strongest crosslink."""
    fdr: float
    tested: int

    @property
    def source(self) -> Source:
        """The sites as a file of peaks, so that they are treated as peaks are."""
        return Source(SITES_NAME, content=format_bed(self.table).encode())


@dataclass(frozen=True, eq=False)
class Digest:
    """As much of a library as a result needs, so that the rest can be freed."""

    source: str
    minus_files: list[str]
    positions: int
    cdnas: int
    near_sites: Counts
    """All the counts in the bound windows."""
    sample: Counts
    """A random sample of all cDNAs."""


@dataclass(frozen=True, eq=False)
class Crosslinking(Detail):
    """What a study keeps of its experiment."""

    clip: Digest
    input: Digest | None
    axis: Axis
    annotated: bool
    picked: Picked | None
    """None where the user gave peaks."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """Both libraries' places are on `axis`."""

    clip: Library
    input: Library | None
    axis: Axis
    annotation: Annotation | None

    def pick_sites(self, fdr: float) -> Picked:
        """The sites that stand above the input, or else above their gene and region."""
        regions = self.annotation.regions if self.annotation else None
        with task("Picking sites"):
            if self.input is None:
                sites = above_surroundings(self.clip.counts, regions, fdr)
            else:
                sites = above_input(self.clip.counts, self.input.counts, regions, fdr)
        log.info(f"Picked {len(sites):,} sites at a false discovery rate of {100 * fdr:g}%.")
        return Picked(self._narrow_peaks(sites), fdr, sites.tested)

    def digest(self, bound: Loci, picked: Picked | None, *, rng: Generator) -> Crosslinking:
        """Keep the counts in the `bound` windows, and a sample of all."""
        windows = self.axis.chains(bound).blocks.union()

        def of(library: Library) -> Digest:
            counts = library.counts
            kept = counts.inside(windows)[0], counts.thinned(_SAMPLED_CDNAS, rng)
            return Digest(library.source, library.minus_files, len(counts), counts.total, *kept)

        background = of(self.input) if self.input else None
        return Crosslinking(of(self.clip), background, self.axis, bool(self.annotation), picked)

    def _narrow_peaks(self, sites: CalledSites) -> pl.DataFrame:
        chains = Chains.single(sites.windows)
        loci, strongest = self.axis.loci(chains), self.clip.counts.strongest(chains)
        starts, summits = loci.starts.clip(0), positions(Intervals(strongest, strongest + 1)).starts
        table = pl.DataFrame(
            {
                "chrom": pl.Series(loci.chroms.tolist(), dtype=pl.String),
                "start": starts,
                "end": loci.ends,
                "name": pl.repeat("", len(sites), eager=True),
                "cdnas": sites.cdnas,
                "strand": pl.Series(np.where(loci.strands < 0, "-", "+"), dtype=pl.String),
                "log2fc": np.log2(sites.cdnas / sites.expected),
                "log10p": -np.log10(sites.p.clip(1e-300)),
                "log10q": -np.log10(sites.q.clip(1e-300)),
                "summit": summits - starts,
            }
        )
        names = pl.format("site_{}", pl.int_range(1, pl.len() + 1))
        return table.sort("chrom", "start", "strand").with_columns(name=names)


def read_experiment(
    clip_paths: Sequence[PathLike], input_paths: Sequence[PathLike], annotation: Annotation | None
) -> Experiment:
    """Read the libraries, and stop where they do not fit each other or the genes."""
    clip = read_crosslinks(clip_paths, annotation.transcripts.axis if annotation else None)
    background = read_crosslinks(input_paths, clip.axis) if input_paths else None
    axis = background.axis.including(clip.axis.names) if background else clip.axis
    if background:
        _check_input(clip, background)
    for library in (clip, background):
        if library and annotation:
            check_strands(library, annotation.transcripts.transcribed, annotation.source)
    return Experiment(clip, background, axis, annotation)


def check_strands(library: Library, genes: Intervals, source: str) -> None:
    """Stop where the crosslinks lie opposite the set of places that `source` says are genes."""
    places = _evenly(library.counts).places
    sense, opposite = sense_and_opposite(genes, places)
    if opposite > max(2 * sense, _ENOUGH_TO_JUDGE):
        raise InputError(
            f"{library.source}: {opposite / len(places):.0%} of the crosslinks lie opposite a gene "
            f"of {source}, and {sense / len(places):.0%} in one. Are the strands swapped? In "
            "paired-end eCLIP, read 2 is on the RNA's strand."
        )


def _evenly(counts: Counts) -> Counts:
    return counts[:: len(counts) // _CHECKED_CROSSLINKS + 1]


def _check_input(clip: Library, background: Library) -> None:
    ours, theirs = (chromosome_of(_evenly(each.counts).places) for each in (clip, background))
    if np.isin(ours, theirs).mean() < 0.5:
        names = [[background.axis.names[i] for i in np.unique(x)] for x in (ours, theirs)]
        raise InputError(
            f"{background.source}: the input has no counts on the chromosomes of most crosslinks. "
            + name_both(crosslinks=names[0], input=names[1])
        )
