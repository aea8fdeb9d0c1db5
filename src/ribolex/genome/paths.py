"""Following a transcript, or its coding sequence, across exon junctions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ribolex.core.arrays import Ints
from ribolex.core.intervals import Chains, Intervals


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
