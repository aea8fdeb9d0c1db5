"""The landmarks of genes, and how far each place lies from one.

Offsets run along the RNA and are negative upstream. Offset 0 is the first nucleotide after a
boundary: of the transcript, of the start or stop codon, of the intron at a 5′ splice site, of the
exon at a 3′ splice site, and the first past the transcript's end at a poly(A) site.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from ribolex.core.arrays import Bools, Floats, Ints, offsets_of
from ribolex.core.intervals import Intervals
from ribolex.genome.transcripts import CODON, Transcripts

REACH = 300
"""The furthest offset from a landmark."""
METAGENE_PARTS = (10, 50, 40)
"""The bins into which the 5′UTR, the CDS and the 3′UTR are scaled, about as in a human mRNA."""


class Landmark(StrEnum):
    TSS = "tss"
    START_CODON = "start_codon"
    SPLICE_SITE5 = "5ss"
    SPLICE_SITE3 = "3ss"
    STOP_CODON = "stop_codon"
    POLYA = "polya"
    METAGENE = "metagene"

    @property
    def label(self) -> str:
        """The name in prose."""
        return _LABELS[self]


_LABELS = {
    Landmark.TSS: "transcription start",
    Landmark.START_CODON: "start codon",
    Landmark.SPLICE_SITE5: "5′ splice site",
    Landmark.SPLICE_SITE3: "3′ splice site",
    Landmark.STOP_CODON: "stop codon",
    Landmark.POLYA: "poly(A) site",
    Landmark.METAGENE: "scaled mRNA",
}


@dataclass(frozen=True, eq=False)
class Ruler:
    """A set of stretches whose places have an offset from one kind of landmark."""

    stretches: Intervals
    firsts: Floats
    """The offset at which each stretch begins."""
    steps: Floats
    """The offsets that one nucleotide covers: 1, but for the scaled mRNA."""
    genes: Ints
    offsets: range = range(-REACH, REACH + 1)

    def measure(self, places: Ints) -> tuple[Ints, Ints, Ints]:
        """Which of the places have an offset; and for those, the stretch and the offset."""
        found = self.stretches.find(places)
        near = np.flatnonzero(found >= 0)
        held = found[near]
        passed = (places[near] - self.stretches.starts[held] + 0.5) * self.steps[held]
        return near, held, np.floor(self.firsts[held] + passed).astype(np.int64)

    def __getitem__(self, chosen: Ints | Bools) -> Self:
        firsts, steps, genes = self.firsts[chosen], self.steps[chosen], self.genes[chosen]
        return type(self)(self.stretches[chosen], firsts, steps, genes, self.offsets)

    def within(self, others: Intervals) -> Self:
        """The parts of the stretches that lie in the set `others`."""
        pieces = others.clip(self.stretches)
        whole = self[pieces.owners]
        passed = pieces.blocks.starts - whole.stretches.starts
        return replace(whole, stretches=pieces.blocks, firsts=whole.firsts + passed * whole.steps)

    def cover(self, densities: Floats) -> Floats:
        """The total at each offset, if every nucleotide of a stretch carries its density."""
        size, heights = len(self.offsets), densities / self.steps
        begins = self.firsts - self.offsets.start
        changes = np.zeros(size + 2)
        for edges, sign in ((begins, 1), (begins + self.stretches.lengths * self.steps, -1)):
            bins = edges.astype(np.int64)
            changes += sign * np.bincount(bins, heights * (1 - edges + bins), size + 2)
            changes += sign * np.bincount(bins + 1, heights * (edges - bins), size + 2)
        return np.cumsum(changes)[:size].round(9).clip(0)


@dataclass(frozen=True, eq=False)
class Marks:
    """The landmarks of one kind, in order along the axis. Each is its place at offset 0."""

    places: Ints
    genes: Ints
    principal: Bools
    """Whether the gene's first transcript has it; a transcript's end may be `REACH` away."""

    def nearest(self, places: Ints) -> Ints:
        """Which landmark is nearest to each place, straight along the genome."""
        return np.searchsorted((self.places[:-1] + self.places[1:]) // 2, places)


class Landmarks(NamedTuple):
    marks: dict[Landmark, Marks]
    rulers: dict[Landmark, Ruler]


def find_landmarks(transcripts: Transcripts) -> Landmarks:
    """Splice sites and transcript ends are those of all transcripts, and each reaches no further
    than its own exon and intron. Codons are those of each gene's first transcript, and are read
    across its junctions.
    """
    first = np.unique(transcripts.genes, return_index=True)[1]
    exons, genes = transcripts.exons, transcripts.genes
    (starts, ends), lengths = exons.blocks.sides, exons.blocks.lengths
    heads, tails = exons.offsets[:-1], exons.offsets[1:] - 1
    inner = np.flatnonzero(np.diff(exons.owners) == 0)
    introns, outside = starts[inner + 1] - ends[inner], np.full(len(genes), REACH + 1)
    hosts, in_first = genes[exons.owners[inner]], np.isin(exons.owners[inner], first)
    splice_sites = _distinct(np.append(ends[inner], starts[inner + 1]))

    def at_ends(places: Ints, before: Ints, after: Ints) -> tuple[Marks, Ruler]:
        every = Marks(places, genes, np.abs(places - places[first][genes]) <= REACH)
        return _straight(every, before, after, _distinct(places))

    def at_junctions(places: Ints, before: Ints, after: Ints) -> tuple[Marks, Ruler]:
        return _straight(Marks(places, hosts, in_first), before, after, splice_sites)

    coding = first[transcripts.coding.lengths[first] > 0]
    begins, stops = transcripts.coding[coding].sides
    found = {
        Landmark.TSS: at_ends(starts[heads], outside, lengths[heads]),
        Landmark.START_CODON: _around_codons(transcripts, coding, begins),
        Landmark.SPLICE_SITE5: at_junctions(ends[inner], lengths[inner], introns),
        Landmark.SPLICE_SITE3: at_junctions(starts[inner + 1], introns, lengths[inner + 1]),
        Landmark.STOP_CODON: _around_codons(transcripts, coding, np.maximum(stops - CODON, begins)),
        Landmark.POLYA: at_ends(ends[tails], lengths[tails], outside),
    }
    rulers = {landmark: ruler for landmark, (_, ruler) in found.items()}
    rulers[Landmark.METAGENE] = _scaled_mrnas(transcripts, coding)
    return Landmarks({landmark: marks for landmark, (marks, _) in found.items()}, rulers)


def _distinct(places: Ints) -> Ints:
    """As `np.unique`, whose hashing takes ten times as long on a million places."""
    ordered = np.sort(places)
    return ordered[np.diff(ordered, prepend=-1) > 0]


def _straight(every: Marks, before: Ints, after: Ints, rivals: Ints) -> tuple[Marks, Ruler]:
    """Each landmark once, with the room that the first transcript to have it leaves on each side.

    A place goes to the nearest of the sorted `rivals`, among which the landmarks are. Otherwise a
    pile at one end of short exons would show as a hump near their other end.
    """
    places, kept = np.unique(every.places, return_index=True)
    gaps, rank = np.diff(rivals), np.searchsorted(rivals, places)
    before = np.minimum(before[kept], np.append(REACH, gaps // 2)[rank]).clip(max=REACH)
    after = np.minimum(after[kept], np.append((gaps + 1) // 2, REACH + 1)[rank]).clip(max=REACH + 1)
    marks = Marks(places, every.genes[kept], every.principal[kept])
    stretches = Intervals(places - before, places + after)
    return marks, Ruler(stretches, -before.astype(float), np.ones(len(places)), marks.genes)


def _around_codons(transcripts: Transcripts, chosen: Ints, ranks: Ints) -> tuple[Marks, Ruler]:
    bounds = transcripts.exons.ranks[chosen].sides
    runs = Intervals(np.clip(ranks - REACH, *bounds), np.clip(ranks + REACH + 1, *bounds))
    firsts = (runs.starts - ranks).astype(float)
    places, kept = np.unique(transcripts.exons.blocks.at(ranks), return_index=True)
    marks = Marks(places, transcripts.genes[chosen[kept]], np.ones(len(kept), bool))
    return marks, _spliced(transcripts, chosen, runs, firsts, np.ones(len(chosen)))


def _scaled_mrnas(transcripts: Transcripts, chosen: Ints) -> Ruler:
    whole, coding = transcripts.exons.ranks[chosen], transcripts.coding[chosen]
    edges = np.column_stack([whole.starts, *coding.sides, whole.ends])
    runs = Intervals(edges[:, :-1].ravel(), edges[:, 1:].ravel())
    firsts = np.tile(offsets_of(METAGENE_PARTS)[:-1], len(chosen)).astype(float)
    steps = np.tile(METAGENE_PARTS, len(chosen)) / runs.lengths.clip(1)
    ruler = _spliced(transcripts, np.repeat(chosen, len(METAGENE_PARTS)), runs, firsts, steps)
    return replace(ruler, offsets=range(sum(METAGENE_PARTS)))


def _spliced(
    transcripts: Transcripts, chosen: Ints, runs: Intervals, firsts: Floats, steps: Floats
) -> Ruler:
    """A ruler along runs of ranks in the chosen transcripts. Where two overlap, the first holds."""
    chains = transcripts.exons.blocks.between(runs)
    stretches, blocks = chains.blocks.paint()
    run = chains.owners[blocks]
    passed = chains.blocks.passed[blocks] - chains.ranks.starts[run]
    passed += stretches.starts - chains.blocks.starts[blocks]
    genes = transcripts.genes[chosen[run]]
    return Ruler(stretches, firsts[run] + passed * steps[run], steps[run], genes)
