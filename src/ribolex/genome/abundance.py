"""The sites that two conditions are compared at, and how much of their RNA each library holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from ribolex.core.arrays import Array, Floats, Ints, sum_pieces
from ribolex.core.cdna_counts import Counts
from ribolex.core.intervals import Chains, Intervals, spaced
from ribolex.genome.regions import RegionMap
from ribolex.genome.site_calling import WIDTH, call_sites

INPUT_REACHES, REACHES = (100, 300, 1000, 3000), (1500, 5000)
"""Surroundings go as far as the first of these that gives a library `_ENOUGH` cDNAs on average.
A library's own reach further, since binding may change over a whole repeat or a run of sites."""
_ENOUGH = 50
_SHOULDER = 15
"""The cDNAs this near to a site tend to change with it."""
_SURE, _LENIENT, _AMPLE_CDNAS, _PAD = 0.05, 0.5, 5, 5
_POOLED_AT_ONCE = 1 << 22


def candidate_sites(libraries: Sequence[Counts], regions: RegionMap | None) -> Intervals:
    """The set of sites of all the libraries added together, which is blind to their conditions.

    A site that one condition loses stands out far less in the sum. So a doubtful one is kept too,
    if it has cDNAs enough to show a change, even on one nucleotide.
    """
    deepest, count = max(libraries, key=len).places, sum(map(len, libraries)) // _POOLED_AT_ONCE + 1
    cuts, found = deepest[np.arange(1, count) * len(deepest) // count], []
    for start, end in pairwise([0, *cuts, np.iinfo(np.int64).max]):
        pooled = Counts.added([each.between(start, end) for each in libraries])
        sites = call_sites([pooled], [], regions, _LENIENT)
        least = _AMPLE_CDNAS * len(libraries)
        windows = sites.windows[(sites.q <= _SURE) | (sites.cdnas >= least)]
        stacks = pooled[pooled.cdnas >= least]
        stacks = stacks[windows.widen(WIDTH, WIDTH).union().find(stacks.places) < 0]
        order = np.argsort(-stacks.cdnas, kind="stable")
        tops = stacks.places[spaced(stacks.places, order, 2 * WIDTH)]
        found += [windows, Intervals(tops - WIDTH // 2, tops + WIDTH // 2)]
    return Intervals.concatenate(found).widen(_PAD, _PAD).union()


@dataclass(frozen=True, eq=False)
class Abundance:
    """Each site's *home* is its gene or its surroundings. Arrays of counts are site × library."""

    sites: Intervals
    """A set."""
    cdnas: Floats
    homes: Chains
    home_of: Ints
    background: Floats
    """The input's cDNAs in the home, or else the library's own that lie in no site."""
    depths: Floats
    """For each library, the logarithm of its cDNAs over its input's; 0 without an input."""
    from_input: bool

    @classmethod
    def of(
        cls,
        sites: Intervals,
        libraries: Sequence[Counts],
        inputs: Sequence[Counts],
        regions: RegionMap | None,
    ) -> Self:
        """`inputs` has one for each library, or none."""
        reaches, count = INPUT_REACHES if inputs else REACHES, len(sites)
        options = [Chains.single(sites.widen(reach, reach)) for reach in reaches]
        choices = np.arange(len(reaches) * count).reshape(len(reaches), count)
        if regions is not None:
            genes = regions.at((sites.starts + sites.ends) // 2)[1]
            free, lone = regions.stretches.union().complement(), np.flatnonzero(genes < 0)
            options = [each.replace(lone, free.clip(each.blocks[lone])) for each in options]
            options.append(Chains.gather(regions.stretches, regions.genes, regions.genes.max() + 1))
            # An input is asked nearby where it is deep, since one exon may change and not its gene.
            replaced = choices[-1 if inputs else 0 :]
            replaced[:] = np.where(genes >= 0, choices.size + genes, replaced)
        homes, bound = Chains.concatenate(options), sites.widen(_SHOULDER, _SHOULDER).union()
        outside = ((x.places, x.cdnas * (bound.find(x.places) < 0)) for x in libraries)
        counted = ((x.places, x.cdnas) for x in inputs) if inputs else outside
        background = np.column_stack([_within(homes, *each) for each in counted])
        ample = background.mean(axis=1)[choices] >= _ENOUGH
        ample[-1] = True
        used, home_of = np.unique(choices[ample.argmax(axis=0), range(count)], return_inverse=True)
        cdnas = np.column_stack([each.sums(Chains.single(sites)) for each in libraries])
        depths = np.log(
            [x.total / y.total for x, y in zip(libraries, inputs or libraries, strict=True)]
        )
        background = background[used][home_of]
        return cls(sites, cdnas * 1.0, homes[used], home_of, background, depths, bool(inputs))

    def yardstick(self, weights: Floats) -> Floats:
        """`background`, with the cDNAs of the home's other sites, each at its weight."""
        if self.from_input:
            return self.background
        middles, weighted = (self.sites.starts + self.sites.ends) // 2, self.cdnas.T * weights
        sums = [_within(self.homes, middles, each)[self.home_of] - each for each in weighted]
        return np.asarray(self.background + np.column_stack(sums).clip(0))


def _within(chains: Chains, places: Ints, values: Array) -> Floats:
    """For each chain, the sum of the values at those of the ascending places that it holds."""
    passed = np.cumulative_sum(values, dtype=float, include_initial=True)
    first, last = (np.searchsorted(places, side) for side in chains.blocks.sides)
    return sum_pieces(passed[last] - passed[first], chains.offsets)
