"""Half-open intervals on one line of integers. `core.axis` lays a genome along such a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ribolex.core.arrays import (
    Bools,
    Columns,
    Ints,
    components,
    leaders,
    offsets_of,
    owners,
    spans,
    sum_pieces,
)

_FAR = 1 << 62


@dataclass(frozen=True, eq=False)
class Intervals(Columns):
    """Intervals in any order. A *set* is sorted and has no overlaps, as `union` returns it."""

    starts: Ints
    ends: Ints

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def sides(self) -> tuple[Ints, Ints]:
        return self.starts, self.ends

    @property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    def shift(self, by: Ints | int) -> Self:
        return type(self)(self.starts + by, self.ends + by)

    def widen(self, before: int, after: int) -> Self:
        return type(self)(self.starts - before, self.ends + after)

    def union(self) -> Self:
        """The set of covered points. Intervals that touch become one."""
        filled = self[self.lengths > 0]
        starts, ends = np.sort(filled.starts), np.sort(filled.ends)
        opens = np.ones(len(starts), bool)
        opens[1:] = starts[1:] > ends[:-1]
        return type(self)(starts[opens], ends[np.roll(opens, -1)])

    def __or__(self, others: Self) -> Self:
        """The set of points that either covers."""
        return self.concatenate([self, others]).union()

    def complement(self) -> Self:
        """The points that this set lacks."""
        return type(self)(np.append(-_FAR, self.ends), np.append(self.starts, _FAR))

    def find(self, points: Ints) -> Ints:
        """Which interval of this set holds each point; -1 for none."""
        index = np.searchsorted(self.ends, points, side="right")
        starts = self.starts.take(index, mode="clip") if len(self) else _FAR
        return np.where((index < len(self)) & (starts <= points), index, -1)

    def touches(self, others: Intervals) -> Bools:
        """Whether each of `others` shares a point with this set."""
        first, last = self._overlapping(others)
        return last > first

    def clip(self, others: Intervals) -> Chains:
        """The parts of each of `others` that lie in this set."""
        first, last = self._overlapping(others)
        counts = np.where(others.lengths > 0, last - first, 0)
        mine, theirs = self[spans(first, counts)], others[owners(offsets := offsets_of(counts))]
        starts, ends = np.maximum(mine.starts, theirs.starts), np.minimum(mine.ends, theirs.ends)
        return Chains(Intervals(starts, ends), offsets)

    def _overlapping(self, others: Intervals) -> tuple[Ints, Ints]:
        first = np.searchsorted(self.ends, others.starts, side="right")
        return first, np.searchsorted(self.starts, others.ends, side="left")

    def paint(self) -> tuple[Self, Ints]:
        """The set of covered stretches, and for each the first interval that covers it."""
        edges, index = np.unique(np.concatenate(self.sides), return_inverse=True)
        low, high = index.reshape(2, -1)
        # A sparse table run backwards: an interval is two blocks of 2^level stretches, and each
        # level hands its winners down to both halves of its blocks.
        levels = np.frexp(high - low)[1] - 1
        winners = np.full(len(edges), len(self))
        for level in range(levels.max(initial=-1), -1, -1):
            size, here = 1 << level, np.flatnonzero(levels == level)
            winners[size:] = np.minimum(winners[size:], winners[:-size])
            np.minimum.at(winners, low[here], here)
            np.minimum.at(winners, high[here] - size, here)
        changes = np.flatnonzero(np.diff(winners, prepend=-1))
        painted = winners[changes[:-1]] < len(self)
        stretches = type(self)(edges[changes[:-1]], edges[changes[1:]])
        return stretches[painted], winners[changes[:-1]][painted]

    def hulls(self, groups: Ints, count: int) -> Self:
        """From the first start to the last end of each group; empty where it has no interval."""
        starts, ends = np.full(count, _FAR), np.zeros(count, np.int64)
        np.minimum.at(starts, groups, self.starts)
        np.maximum.at(ends, groups, self.ends)
        return type(self)(np.minimum(starts, ends), ends)

    def shifts_apart(self, groups: Ints, count: int) -> Ints:
        """A shift for each group that lines the groups up in order, none touching another."""
        hulls = self.hulls(groups, count)
        return offsets_of(hulls.lengths + 1)[:-1] - hulls.starts

    def runs_within(self, groups: Ints) -> Ints:
        """A number that intervals share where they are of one group, and touch in a run."""
        apart = self.shift(self.shifts_apart(groups, groups.max(initial=0) + 1)[groups])
        return apart.union().find(apart.starts)

    @cached_property
    def passed(self) -> Ints:
        """The *rank* of each interval's first point, counting through the intervals in order."""
        return offsets_of(self.lengths)

    def at(self, ranks: Ints) -> Ints:
        """The point of each rank."""
        index = np.searchsorted(self.passed, ranks, side="right") - 1
        return self.starts[index] + ranks - self.passed[index]

    def rank(self, points: Ints) -> Ints:
        """The rank of each point of this set: the inverse of `at`."""
        index = self.find(points)
        return self.passed[index] + points - self.starts[index]

    def between(self, ranks: Intervals) -> Chains:
        """The points of each run of ranks."""
        pieces = Intervals(self.passed[:-1], self.passed[1:]).clip(ranks)
        starts = self.at(pieces.blocks.starts)
        return Chains(Intervals(starts, starts + pieces.blocks.lengths), pieces.offsets)


@dataclass(frozen=True, eq=False)
class Chains:
    """Chain `i` is the ascending blocks `offsets[i]:offsets[i + 1]`: exons, or a window's parts."""

    blocks: Intervals
    offsets: Ints

    @classmethod
    def single(cls, blocks: Intervals) -> Self:
        return cls(blocks, np.arange(len(blocks) + 1))

    @classmethod
    def gather(cls, intervals: Intervals, groups: Ints, count: int) -> Self:
        """One chain for each group: the union of its intervals."""
        shifts = intervals.shifts_apart(groups, count)
        apart = intervals.shift(shifts[groups])
        blocks = apart.union()
        group_of = np.zeros(len(blocks), np.int64)
        filled = apart.lengths > 0
        group_of[blocks.find(apart.starts[filled])] = groups[filled]
        offsets = offsets_of(np.bincount(group_of, minlength=count))
        return cls(blocks.shift(-shifts[group_of]), offsets)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        counts = np.concatenate([part.counts for part in parts])
        return cls(Intervals.concatenate([part.blocks for part in parts]), offsets_of(counts))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, indices: Ints | Bools) -> Self:
        counts = self.counts[indices]
        chosen = spans(self.offsets[:-1][indices], counts)
        return type(self)(self.blocks[chosen], offsets_of(counts))

    @property
    def counts(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Ints:
        """The chain of each block."""
        return owners(self.offsets)

    @property
    def ranks(self) -> Intervals:
        """Each chain's run of ranks among all the blocks."""
        return Intervals(
            self.blocks.passed[self.offsets[:-1]], self.blocks.passed[self.offsets[1:]]
        )

    @property
    def hulls(self) -> Intervals:
        return self.blocks.hulls(self.owners, len(self))

    @property
    def gaps(self) -> Self:
        """What lies between each chain's blocks, as introns do between exons."""
        inner = np.flatnonzero(np.diff(self.owners) == 0)
        gaps = Intervals(self.blocks.ends[inner], self.blocks.starts[inner + 1])
        return type(self)(gaps, offsets_of(np.maximum(self.counts - 1, 0)))

    def replace(self, indices: Ints, others: Self) -> Self:
        """These chains, with `others` in the places `indices`."""
        if not len(indices):
            return self
        order = np.arange(len(self))
        order[indices] = len(self) + np.arange(len(others))
        return self.concatenate([self, others])[order]

    def locate(self, points: Ints) -> Ints:
        """How far along its chain each point lies. Past an end, the chain runs straight on."""
        inside = np.clip(points[self.owners] - self.blocks.starts, 0, self.blocks.lengths)
        return sum_pieces(inside, self.offsets) + points - np.clip(points, *self.hulls.sides)

    def clusters(self, distance: int) -> Ints:
        """Number from 0 the runs of chains whose blocks lie at most `distance` apart."""
        runs = self.blocks.widen(0, distance).union().find(self.blocks.starts)
        if (self.counts == 1).all():
            return runs
        return components(len(self), self.owners, self.owners[leaders(runs)])

    def touch(self, others: Intervals) -> Bools:
        """Whether each chain shares a point with the set `others`."""
        return sum_pieces(others.touches(self.blocks), self.offsets) > 0


def spaced(points: Ints, order: Ints, distance: int) -> Ints:
    """The indices of points that lie at least `distance` apart, ascending by point.

    `order` lists the indices from best to worst. Of two that are too close, the better stays.
    """
    ranks = np.unique(points[order] // distance, return_index=True)[1]
    close = np.diff(points[order[ranks]]) < distance
    beaten = np.zeros(len(ranks), bool)
    beaten[:-1] = close & (ranks[:-1] > ranks[1:])
    beaten[1:] |= close & (ranks[1:] > ranks[:-1])
    return order[ranks[~beaten]]
