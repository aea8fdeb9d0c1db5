"""A protein's CLIP libraries beside their input, on the axis of the genes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.axis import Axis, positions
from ribolex.core.cdna_counts import Counts
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import Loci
from ribolex.core.progress import log, task
from ribolex.core.study import Detail
from ribolex.genome.libraries import check_lengths, check_libraries, library_table
from ribolex.genome.reference import Annotation, Reference
from ribolex.genome.site_calling import CalledSites, call_sites
from ribolex.io.alignments import ReadOptions
from ribolex.io.crosslinks import Library, read_replicates
from ribolex.io.reads import ReadAccount
from ribolex.io.source import PathLike, Source
from ribolex.io.tsv import format_bed

SITES_NAME = "crosslink_sites.bed"
CLIP, INPUT = "CLIP", "input"

_SAMPLED_CDNAS = 200_000


@dataclass(frozen=True, eq=False)
class Picked:
    """The sites that were picked from the counts."""

    table: pl.DataFrame
    """The columns of narrowPeak, along each chromosome. The summit is the strongest crosslink."""
    fdr: float
    tested: int
    testable: bool
    windows: Intervals

    @property
    def source(self) -> Source:
        """The sites as a file of peaks, so that they are treated as peaks are."""
        return Source(SITES_NAME, content=format_bed(self.table).encode())


@dataclass(frozen=True, eq=False)
class Digest:
    """As much of a library as a result needs, so that the rest can be freed."""

    minus_files: list[str]
    reads: list[ReadAccount]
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
    libraries: pl.DataFrame
    """From `library_table`."""

    @property
    def replicates(self) -> int:
        return int((self.libraries["group"] == CLIP).sum())


@dataclass(frozen=True, eq=False)
class Experiment:
    """The replicates of the protein and of its input. All their places are on `axis`."""

    clips: list[Library]
    inputs: list[Library]
    shifts: list[int]
    axis: Axis
    annotation: Annotation | None

    @cached_property
    def clip(self) -> Library:
        return Library.pooled(self.clips)

    @cached_property
    def input(self) -> Library | None:
        return Library.pooled(self.inputs) if self.inputs else None

    def pick_sites(self, fdr: float) -> Picked:
        """The sites that stand above the input, or else above their surroundings."""
        regions = self.annotation.regions if self.annotation else None
        with task("Picking sites"):
            clips, inputs = ([each.counts for each in side] for side in (self.clips, self.inputs))
            sites = call_sites(clips, inputs, regions, fdr)
        log.info(f"Picked {len(sites):,} sites at a false discovery rate of {100 * fdr:g}%.")
        return Picked(self._narrow_peaks(sites), fdr, sites.tested, sites.testable, sites.windows)

    def digest(
        self, bound: Loci, sites: Intervals, picked: Picked | None, *, rng: Generator
    ) -> Crosslinking:
        """Keep the counts in the `bound` windows, and a sample of all."""
        windows = self.axis.chains(bound).blocks.union()

        def of(library: Library) -> Digest:
            counts = library.counts
            kept = counts.inside(windows)[0], counts.thinned(_SAMPLED_CDNAS, rng)
            return Digest(library.minus_files, library.reads, len(counts), counts.total, *kept)

        background = of(self.input) if self.input else None
        groups = [CLIP] * len(self.clips) + [INPUT] * len(self.inputs)
        table = library_table([*self.clips, *self.inputs], groups, self.shifts, sites)
        annotated = bool(self.annotation)
        return Crosslinking(of(self.clip), background, self.axis, annotated, picked, table)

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
    clip_paths: Sequence[PathLike],
    input_paths: Sequence[PathLike],
    reference: Reference,
    *,
    need_counts: bool,
) -> Experiment:
    """Read the libraries, and stop where they do not fit each other or the genes."""
    read = partial(
        read_replicates, options=ReadOptions(genome=reference.genome), need_counts=need_counts
    )
    clips = read(clip_paths, reference.axis_of(()))
    inputs = read(input_paths, clips[0].axis) if input_paths else []
    axis = [*clips, *inputs][-1].axis.including(clips[0].axis.names)
    shifts = check_libraries([*clips, *inputs], reference.annotation)
    if any(each.reads for each in (*clips, *inputs)):
        check_lengths([*clips, *inputs], axis, reference.lengths_on(axis), str(reference.genome))
    return Experiment(clips, inputs, shifts, axis, reference.annotation)
