"""Where sequences lie on a genome. Coordinates are 0-based and half-open, as in BED."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from ribolex.core.arrays import Bools, Ints, Texts, offsets_of, owners, sum_pieces
from ribolex.core.intervals import Chains, Intervals

STRAND_SIGNS = {1: "+", -1: "-", 0: "."}


class Region(IntEnum):
    """The kinds of place in a gene, in order of priority. Arrays hold -1 where it is unknown."""

    TRNA = 0
    MIRNA = 1
    MIRNA_PROXIMAL = 2
    CDS = 3
    UTR3 = 4
    UTR5 = 5
    SPLICE_SITE5 = 6
    SPLICE_SITE3 = 7
    PROXIMAL_INTRON = 8
    DISTAL_INTRON = 9
    NONCODING_EXON = 10
    INTERGENIC = 11

    @property
    def key(self) -> str:
        """The name in files and options."""
        return self.name.lower()

    @property
    def label(self) -> str:
        """The name in prose."""
        return _REGION_LABELS[self]


_REGION_LABELS = (
    "tRNA", "miRNA", "miRNA-proximal", "CDS", "3′UTR", "5′UTR", "5′ splice site",
    "3′ splice site", "proximal intron", "distal intron", "noncoding exon", "intergenic",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Loci:
    """One locus a record: blocks `offsets[i]:offsets[i + 1]`, ascending along the chromosome.

    A spliced locus has several blocks, and one whose position is unknown has none, though its
    chromosome may still be known. An unknown chromosome is "", and an unknown strand 0.
    """

    chroms: Texts
    strands: Ints
    starts: Ints
    ends: Ints
    offsets: Ints

    @classmethod
    def single(cls, chroms: Texts, starts: Ints, ends: Ints, strands: Ints) -> Self:
        """Loci of one block each."""
        return cls(chroms, strands, starts, ends, np.arange(len(chroms) + 1))

    @classmethod
    def unknown(cls, count: int) -> Self:
        none = np.zeros(0, np.int64)
        chroms = np.full(count, "", object)
        return cls(chroms, np.zeros(count, np.int8), none, none, np.zeros(count + 1, np.int64))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        chroms = np.concatenate([part.chroms for part in parts])
        strands = np.concatenate([part.strands for part in parts])
        chains = Chains.concatenate([part.chains for part in parts])
        return cls(chroms, strands, *chains.blocks.sides, chains.offsets)

    def __len__(self) -> int:
        return len(self.chroms)

    @property
    def chains(self) -> Chains:
        """The blocks, in the coordinates of their chromosomes."""
        return Chains(Intervals(self.starts, self.ends), self.offsets)

    @property
    def block_counts(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def placed(self) -> Bools:
        return self.block_counts > 0

    @property
    def lengths(self) -> Ints:
        """Nucleotides in each locus, introns left out."""
        return sum_pieces(self.ends - self.starts, self.offsets)

    @property
    def extents(self) -> tuple[Ints, Ints]:
        """Each locus's first start and last end; both are 0 where it has no position."""
        first, last = np.zeros((2, len(self)), np.int64)
        placed = self.placed
        first[placed] = self.starts[self.offsets[:-1][placed]]
        last[placed] = self.ends[self.offsets[1:][placed] - 1]
        return first, last

    def take(self, indices: Ints | Bools) -> Self:
        chroms, strands, chains = self.chroms[indices], self.strands[indices], self.chains[indices]
        return type(self)(chroms, strands, *chains.blocks.sides, chains.offsets)

    def cut(self, records: Ints, starts: Ints, ends: Ints) -> Self:
        """The loci of letters `starts[i]:ends[i]` of `records[i]`, counted from its 5′ end."""
        whole = self.take(records)
        minus, lengths = whole.strands < 0, whole.lengths
        low = np.where(minus, lengths - ends, starts)
        high = np.where(minus, lengths - starts, ends)
        owner, sizes = owners(whole.offsets), whole.ends - whole.starts
        passed = offsets_of(sizes)
        before = passed[:-1] - passed[whole.offsets[:-1]][owner]
        first = np.clip(low[owner] - before, 0, sizes)
        last = np.clip(high[owner] - before, 0, sizes)
        kept = last > first
        starts, ends = (whole.starts + first)[kept], (whole.starts + last)[kept]
        offsets = offsets_of(np.bincount(owner[kept], minlength=len(whole)))
        return type(self)(whole.chroms, whole.strands, starts, ends, offsets)

    def describe(self) -> list[str]:
        """Each locus's extent as `chr1:100-201(+)`."""
        columns = (self.chroms, *self.extents, self.strands)
        return [
            f"{chrom}:{start}-{end}({STRAND_SIGNS[strand]})"
            for chrom, start, end, strand in zip(*(c.tolist() for c in columns), strict=True)
        ]
