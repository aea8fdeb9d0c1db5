"""Where places would lie by chance: anywhere in the same kind of region of the same gene."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Floats, Ints, offsets_of
from ribolex.core.intervals import Intervals
from ribolex.core.loci import Region
from ribolex.genome.landmarks import Ruler
from ribolex.genome.regions import EXONIC, INTRONIC, RegionMap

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
