"""cDNA counts by nucleotide, as iCLIP and eCLIP pipelines give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Columns, Ints, offsets_of, spans, sum_pieces
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.threads import chunks

_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Counts(Columns):
    """The places of a `core.axis.Axis` that have a crosslink, ascending, and the cDNAs at each.

    There may be tens of millions, so a slice is a view, and no query copies more than it returns.
    """

    places: Ints
    cdnas: Ints

    @classmethod
    def added(cls, parts: Sequence[Self]) -> Self:
        """The sum at each place. The parts may repeat places."""
        every = cls.concatenate(parts)
        every = every[np.argsort(every.places, kind="stable")]
        firsts = np.flatnonzero(np.diff(every.places, prepend=-1))
        return cls(every.places[firsts], sum_pieces(every.cdnas, np.append(firsts, len(every))))

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def total(self) -> int:
        return int(self.cdnas.sum(dtype=np.int64))

    def between(self, start: int, end: int) -> Self:
        return self[slice(*np.searchsorted(self.places, [start, end]))]

    def thinned(self, cdnas: int, rng: Generator) -> Self:
        """About so many of the cDNAs, drawn at random; all of them if there are no more."""
        if self.total <= cdnas:
            return self
        parts = []
        for chunk in chunks(len(self), _AT_ONCE):
            kept = rng.binomial(self.cdnas[chunk], cdnas / self.total)
            parts.append(type(self)(self.places[chunk], kept)[kept > 0])
        return self.added(parts)

    def at(self, places: Ints) -> Ints:
        """The cDNAs at each of these places, in their shape."""
        if not len(self):
            return np.zeros_like(places)
        nearest = np.minimum(np.searchsorted(self.places, places), len(self) - 1)
        return np.where(self.places[nearest] == places, self.cdnas[nearest], 0)

    @cached_property
    def _passed(self) -> Ints:
        return offsets_of(self.cdnas)

    def within(self, starts: Ints, ends: Ints) -> Ints:
        """The cDNAs of many intervals. Unlike `sums`, it keeps 8 more bytes for each position."""
        first, last = (np.searchsorted(self.places, side) for side in (starts, ends))
        return self._passed[last] - self._passed[first]

    def inside(self, intervals: Intervals) -> tuple[Self, Ints]:
        """The crosslinks of one interval after another, and the offsets that part them."""
        runs = Intervals(*(np.searchsorted(self.places, side) for side in intervals.sides))
        return self[spans(runs.starts, runs.lengths)], offsets_of(runs.lengths)

    def sums(self, chains: Chains) -> Ints:
        """The cDNAs in each chain."""
        found, offsets = self.inside(chains.blocks)
        return sum_pieces(found.cdnas, offsets[chains.offsets])

    def strongest(self, chains: Chains) -> Ints:
        """The place of each chain's highest count; -1 where it has no crosslink.

        Of equal counts, it is the one nearest to the chain's mean cDNA, and then the upstream one.
        """
        found, offsets = self.inside(chains.blocks)
        offsets = offsets[chains.offsets]
        sizes = np.diff(offsets)
        owner = np.repeat(np.arange(len(chains)), sizes)
        along = found.places - found.places[offsets[:-1][owner]]
        totals, moments = (sum_pieces(x, offsets) for x in (found.cdnas, found.cdnas * along))
        order = np.lexsort((np.abs(along * totals[owner] - moments[owner]), -found.cdnas, owner))
        best = np.full(len(chains), -1)
        best[sizes > 0] = found.places[order[offsets[:-1][sizes > 0]]]
        return best
