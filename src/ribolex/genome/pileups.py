"""Short windows along the genome, each with its cDNAs and those that its surroundings predict."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.counts import Counts
from ribolex.core.intervals import Intervals
from ribolex.core.loci import Region
from ribolex.core.threads import checkpoint
from ribolex.genome.regions import RegionMap

STEP = 10
WIDTH = 2 * STEP
NEIGHBOURHOOD = 1000
"""Outside genes, and without an annotation, the surroundings are a stretch of this length."""

_BLOCK_CROSSLINKS = 1 << 20
_TRIMMING_ROUNDS = 2


class Pileups(NamedTuple):
    """The windows of `WIDTH`, one every `STEP`, that hold a cDNA."""

    starts: Ints
    cdnas: Ints
    expected: Floats

    def take(self, chosen: Bools) -> Pileups:
        return Pileups(self.starts[chosen], self.cdnas[chosen], self.expected[chosen])


def pileups(libraries: Sequence[Counts], regions: RegionMap | None) -> Iterator[Pileups]:
    """The windows of the libraries added together, one block of the genome at a time.

    The one window that two blocks share comes as two halves.
    """
    cuts = [each.places[::_BLOCK_CROSSLINKS] for each in libraries]
    ends = [each.places[-1:] + NEIGHBOURHOOD for each in libraries]
    edges = np.unique(np.concatenate([*cuts, *ends]) // NEIGHBOURHOOD) * NEIGHBOURHOOD
    for start, end in pairwise(edges.tolist()):
        checkpoint()
        parts = [each.between(start, end) for each in libraries]
        steps = Counts.added([Counts(part.places // STEP, part.cdnas) for part in parts])
        if not len(steps):
            continue
        strata, sizes = _surroundings(steps.places * STEP + STEP // 2, regions, start, end)
        means = _trimmed_means(steps.cdnas, strata, sizes)
        # A window is two steps. Where they differ in kind, the busier one sets its expectation.
        windows = Counts.added([Counts(steps.places - 1, steps.cdnas), steps])
        second = np.searchsorted(windows.places, steps.places)
        expected = np.zeros(len(windows))
        expected[second - 1] = means
        expected[second] = np.maximum(expected[second], means)
        yield Pileups(windows.places * STEP, windows.cdnas, 2 * expected)


def _surroundings(
    places: Ints, regions: RegionMap | None, start: int, end: int
) -> tuple[Ints, Floats]:
    """Number each place's gene and region, or its neighbourhood; and each one's size in steps."""
    strata = np.unique(places // NEIGHBOURHOOD, return_inverse=True)[1]
    sizes = np.full(strata[-1] + 1, float(NEIGHBOURHOOD))
    if regions is not None:
        here = regions.stretches.clip(Intervals(np.array([start]), np.array([end]))).blocks
        kinds, genes = regions.at(here.starts)
        numbers = np.unique(genes * len(Region) + kinds, return_inverse=True)[1]
        found = here.find(places)
        strata[found >= 0] = len(sizes) + numbers[found[found >= 0]]
        sizes = np.append(sizes, np.bincount(numbers, here.lengths))
    return strata, np.maximum(sizes / STEP, 1)


def _trimmed_means(cdnas: Ints, strata: Ints, sizes: Floats) -> Floats:
    """The mean of each step's stratum. High counts are cut down, lest a site hide itself."""
    means: Floats = np.bincount(strata, cdnas)[strata] / sizes[strata]
    for _ in range(_TRIMMING_ROUNDS):
        means = np.bincount(strata, np.minimum(cdnas, 3 + 4 * means))[strata] / sizes[strata]
    return means
