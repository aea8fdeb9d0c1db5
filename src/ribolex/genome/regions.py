"""The region type and gene of each place, and where in them a place might lie by chance."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Columns, Floats, Ints, offsets_of
from ribolex.core.axis import chromosome_of
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import Region
from ribolex.genome.landmarks import Ruler
from ribolex.genome.transcripts import Transcripts

SPLICE_SITE_REACH = 100
PROXIMAL_REACH = 500
_GROUPS = 16

EXONIC = (Region.TRNA, Region.MIRNA, Region.CDS, Region.UTR3, Region.UTR5, Region.NONCODING_EXON)
INTRONIC = (Region.SPLICE_SITE5, Region.SPLICE_SITE3, Region.PROXIMAL_INTRON, Region.DISTAL_INTRON)
WHERE = {
    "in introns": INTRONIC,
    "in coding sequence": (Region.CDS,),
    "in 3′UTRs": (Region.UTR3,),
    "in 5′UTRs": (Region.UTR5,),
    "in noncoding RNAs": (Region.TRNA, Region.MIRNA, Region.NONCODING_EXON),
    "outside genes": (Region.INTERGENIC,),
}
"""The broad kinds of place that sentences name."""

# Within a gene, `Region` gives the priority. Between genes any exon beats any intron, or a snoRNA
# would count as the intron of its host.
_BETWEEN_GENES = np.argsort([*EXONIC[:-1], Region.MIRNA_PROXIMAL, EXONIC[-1], *INTRONIC])


@dataclass(frozen=True, eq=False)
class RegionMap(Columns):
    """A set of stretches, each of one region type in one gene. The rest is intergenic."""

    stretches: Intervals
    regions: Ints
    genes: Ints

    def at(self, places: Ints) -> tuple[Ints, Ints]:
        """The region type and gene of each place; the gene is -1 where there is none."""
        found = self.stretches.find(places)
        regions, genes = np.full(found.shape, Region.INTERGENIC, np.int8), np.full(found.shape, -1)
        inside = found >= 0
        regions[inside], genes[inside] = self.regions[found[inside]], self.genes[found[inside]]
        return regions, genes


def named_regions(names: Iterable[str]) -> list[Region]:
    """The region types that the words of `--regions` stand for."""
    groups = {"exon": EXONIC, "intron": INTRONIC} | {region.key: (region,) for region in Region}
    return [region for name in names for region in groups[name]]


def map_regions(transcripts: Transcripts) -> RegionMap:
    layers = list(_layers(transcripts))
    places = Intervals.concatenate([intervals for _, intervals, _ in layers])
    regions = np.concatenate([np.full(len(genes), region, np.int8) for region, _, genes in layers])
    genes = np.concatenate([genes for _, _, genes in layers])

    del layers
    # A few chromosomes at a time, which takes a fraction of the memory.
    groups = (chromosome_of(places.starts) * _GROUPS // len(transcripts.axis.names)).astype(np.int8)
    shifts = places.shifts_apart(genes, len(transcripts.gene_names))
    chosen = (np.flatnonzero(groups == group) for group in range(_GROUPS))
    maps = [_painted(places[rows], regions[rows], genes[rows], shifts) for rows in chosen]
    return RegionMap.concatenate(maps)


def _painted(places: Intervals, regions: Ints, genes: Ints, shifts: Ints) -> RegionMap:
    """The winner at each place: first within each gene, which `shifts` sets apart, then of all."""
    stretches, winners = places.shift(shifts[genes]).paint()
    regions, genes = regions[winners], genes[winners]

    order = np.argsort(_BETWEEN_GENES[regions], kind="stable")
    stretches, winners = stretches.shift(-shifts[genes])[order].paint()
    return RegionMap(stretches, regions[order][winners], genes[order][winners])


def _layers(transcripts: Transcripts) -> Iterator[tuple[Region, Intervals, Ints]]:
    """Each region type's intervals with their genes, by priority. Layers may overlap."""
    exons, genes, coding = transcripts.exons, transcripts.genes, transcripts.coding
    for region in (Region.TRNA, Region.MIRNA):
        chosen = transcripts.kinds == region
        yield region, *_distinct(exons[chosen], genes[chosen])
    mirna = transcripts.kinds == Region.MIRNA
    around = exons[mirna].hulls.widen(PROXIMAL_REACH, PROXIMAL_REACH)
    yield Region.MIRNA_PROXIMAL, around, genes[mirna]

    codes, (first, last) = coding.lengths > 0, exons.ranks.sides
    for region, ranks in (
        (Region.CDS, coding),
        (Region.UTR3, Intervals(coding.ends, last)),
        (Region.UTR5, Intervals(first, coding.starts)),
    ):
        yield region, *_distinct(exons.blocks.between(ranks[codes]), genes[codes])

    introns, hosts = _distinct(exons.gaps, genes)
    for donor, acceptor, reach in (
        (Region.SPLICE_SITE5, Region.SPLICE_SITE3, SPLICE_SITE_REACH),
        (Region.PROXIMAL_INTRON, Region.PROXIMAL_INTRON, PROXIMAL_REACH),
    ):
        lengths = np.minimum(introns.lengths, reach)
        yield donor, Intervals(introns.starts, introns.starts + lengths), hosts
        yield acceptor, Intervals(introns.ends - lengths, introns.ends), hosts
    yield Region.DISTAL_INTRON, introns, hosts
    yield Region.NONCODING_EXON, *_distinct(exons[~codes], genes[~codes])


def _distinct(chains: Chains, genes: Ints) -> tuple[Intervals, Ints]:
    """The blocks with their genes, less the many that a gene's transcripts share."""
    rows = np.array([*chains.blocks.sides, genes[chains.owners]])
    rows = rows[:, np.lexsort(rows)]
    starts, ends, genes = rows[:, np.diff(rows, prepend=-1).any(axis=0)]
    return Intervals(starts, ends), genes


FLANK = 1000
"""Intergenic places this near to a gene count as the gene's, since RNA runs past both its ends."""
NEARBY = 5000
"""How far chance may move a place that is in no gene."""

# The types of intron are distances from a splice site, so to keep them would hide a pile there.
_KINDS = np.where(np.isin(list(Region), INTRONIC), Region.DISTAL_INTRON, list(Region))


@dataclass(frozen=True, eq=False)
class Compartments:
    """A set of stretches. Those of one gene and one kind of region make a compartment."""

    stretches: Intervals
    genes: Ints
    kinds: Ints
    _parts: dict[Ruler, tuple[Ruler, Ints]] = field(default_factory=dict, init=False)
    """Each ruler that has been used, cut at the stretches' ends, with each part's compartment."""

    @classmethod
    def of(cls, regions: RegionMap) -> Self:
        """The kinds are the region types, with all introns as one, and the gene's flanks."""
        stretches, covered = regions.stretches, regions.stretches.union()
        starts, ends = covered.sides
        gaps = starts[1:] - ends[:-1]
        before = np.append(FLANK, np.minimum(gaps // 2, FLANK))
        after = np.append(np.minimum((gaps + 1) // 2, FLANK), FLANK)
        flanks = Intervals(np.append(starts - before, ends), np.append(starts, ends + after))
        hosts = regions.genes[stretches.find(np.append(starts, ends - 1))]
        every = Intervals.concatenate([stretches, flanks])
        order = np.argsort(every.starts, kind="stable")
        order = order[every.lengths[order] > 0]
        kinds = np.append(_KINDS[regions.regions], np.full(len(flanks), Region.INTERGENIC))
        return cls(every[order], np.append(regions.genes, hosts)[order], kinds[order])

    @cached_property
    def whole_exons(self) -> Self:
        """These, with a gene's CDS, UTRs and other exons as one compartment."""
        kinds = np.where(np.isin(self.kinds, EXONIC), Region.CDS, self.kinds)
        return type(self)(self.stretches, self.genes, kinds)

    @cached_property
    def _numbers(self) -> Ints:
        """The compartment of each stretch."""
        return self.genes * len(Region) + self.kinds

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self._numbers, self.stretches.lengths).astype(np.int64)

    def genes_at(self, places: Ints) -> Ints:
        """The gene of each place; -1 for none."""
        return np.append(self.genes, -1)[self.stretches.find(places)]

    def expect(self, ruler: Ruler, places: Ints, weights: Floats) -> tuple[Floats, Floats]:
        """For each offset, the weight that an even spread of each place over its compartment
        puts there, and how many nucleotides the places' genes have there.
        """
        found = self.stretches.find(places)
        found, weights = found[found >= 0], weights[found >= 0]
        if ruler not in self._parts:
            parts = ruler.within(self.stretches)
            self._parts[ruler] = parts, self._numbers[self.stretches.find(parts.stretches.starts)]
        parts, numbers = self._parts[ruler]
        totals = np.bincount(self._numbers[found], weights, len(self._sizes))
        held = np.isin(numbers // len(Region), self.genes[found], kind="table")
        parts, numbers = parts[held], numbers[held]
        densities = totals[numbers] / self._sizes[numbers]
        return parts.cover(densities), parts.cover(np.ones(len(numbers)))

    def draw(self, stretches: Ints, rng: Generator) -> Ints:
        """A random place in the compartment of each of these stretches."""
        numbers = self._numbers[stretches]
        ranks = offsets_of(self._sizes)[numbers] + rng.integers(self._sizes[numbers])
        return self.stretches[np.argsort(self._numbers, kind="stable")].at(ranks)


def scatter(compartments: Compartments | None, places: Ints, times: int, rng: Generator) -> Ints:
    """Times × place: a random place in the same compartment, or without one, near by."""
    moved = places + rng.integers(-NEARBY, NEARBY + 1, (times, len(places)))
    if compartments is not None:
        found = compartments.stretches.find(places)
        moved[:, found >= 0] = compartments.draw(np.tile(found[found >= 0], (times, 1)), rng)
    return moved
