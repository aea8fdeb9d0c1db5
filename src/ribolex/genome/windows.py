"""Laying windows around places. Peaks and their controls go through the same code."""

from dataclasses import dataclass, replace

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Columns, Ints
from ribolex.core.axis import Axis
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.sequences import Sequences
from ribolex.genome.reference import Annotation
from ribolex.genome.transcripts import Paths, centre


@dataclass(frozen=True, eq=False)
class Windows(Columns):
    """Windows without their letters. What is unknown is -1."""

    chains: Chains
    places: Ints
    """The anchors, which also give the region type and gene."""
    regions: Ints
    genes: Ints
    phases: Ints

    def __len__(self) -> int:
        return len(self.places)

    def sequences(self, codes: Codes, axis: Axis, annotation: Annotation | None) -> Sequences:
        """The windows with their letters, named by position."""
        loci = axis.loci(self.chains)
        offsets = self.chains.blocks.passed[self.chains.offsets]
        sequences = Sequences.pack(codes.ravel(), offsets, RNA, loci.describe())
        names = np.append(
            annotation.transcripts.gene_names if annotation else sequences.genes[:0], ""
        )
        return replace(
            sequences, loci=loci, genes=names[self.genes], regions=self.regions, phases=self.phases
        )


@dataclass(frozen=True)
class Placer:
    """Lays windows of one width in one space: genomic, spliced or coding.

    In the last two a window follows the transcript, or its coding sequence, that passes through
    its anchor, and slides so as not to run off an end. Without one long enough, it is genomic.
    """

    width: int
    space: str
    annotation: Annotation | None

    def around(self, places: Ints) -> Windows:
        starts = places - self.width // 2
        chains = Chains.single(Intervals(starts, starts + self.width))
        unknown = np.full(len(places), -1, np.int8)
        if self.annotation is None:
            return Windows(chains, places, unknown, unknown, unknown)
        phases, transcripts = unknown.copy(), self.annotation.transcripts
        if self.space != "genomic":
            paths = self.annotation.coding if self.space == "coding" else self.annotation.mature
            entered, chosen, ranks = paths.enter(places)
            fits, runs = centre(paths.chains, chosen, ranks, self.width)
            chains = chains.replace(entered[fits], paths.chains.blocks.between(runs))
            if self.space == "coding":
                chosen = chosen[fits]
                passed = runs.starts - paths.chains.ranks.starts[chosen]
                ranks = transcripts.coding.starts[chosen] + passed
                phases[entered[fits]] = transcripts.phases_at(chosen, ranks)
        return Windows(chains, places, *self.annotation.regions.at(places), phases)

    def around_peaks(self, places: Ints, peaks: Chains) -> Windows:
        """In spliced space, a peak's own junctions come before those of the annotation."""
        windows, split = self.around(places), np.flatnonzero(peaks.counts > 1)
        if self.space != "spliced" or self.annotation is None or not len(split):
            return windows
        paths = self._with_flanks(peaks[split], self.annotation.mature)
        ranks = paths.ranks.starts + paths.locate(places[split])
        fits, runs = centre(paths, np.arange(len(split)), ranks, self.width)
        chains = windows.chains.replace(split[fits], paths.blocks.between(runs))
        return replace(windows, chains=chains)

    def _with_flanks(self, peaks: Chains, mature: Paths) -> Chains:
        first, last = peaks.hulls.sides
        parts = [mature.reach(first, self.width, 0), peaks, mature.reach(last - 1, 0, self.width)]
        blocks = Intervals.concatenate([part.blocks for part in parts])
        return Chains.gather(blocks, np.concatenate([part.owners for part in parts]), len(peaks))
