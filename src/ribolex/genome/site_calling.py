"""Picking binding sites from crosslink counts, at a false discovery rate.

A site is first a *pile-up*: a window that stands above its surroundings in all the libraries
together. Without its strongest replicate, it must then still stand above the input, or if there is
none, above its surroundings.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.special import betainc, ndtr

from ribolex.core.arrays import Bools, Floats, Ints, sum_pieces
from ribolex.core.cdna_counts import Counts
from ribolex.core.intervals import Intervals, spaced
from ribolex.core.loci import Region
from ribolex.core.statistics import false_discovery_rates
from ribolex.core.threads import thread_map
from ribolex.genome.regions import RegionMap

STEP = 10
WIDTH = 2 * STEP
FLANK = 200
"""How far a window's surroundings go on each side."""
LIBRARY_NOISE = 0.75
"""The coefficient of variation allowed between CLIP and input at one place, beyond sampling."""

_SHORT_FLANK = 40
_SPACING = 2 * WIDTH
_BLOCK_CROSSLINKS = 1 << 20
_LEVELS_PER_DOUBLING, _MARGIN = 8, 1.1
_COVERED, _FEWEST_COVERED = 0.5, 100
"""Where a window expects this score, twenty times as many cDNAs would be seen."""
_STACKING_SAMPLE, _HIGHEST_STACK, _FEW_PAIRS = 1 << 19, 8, 20
_STACK = 4
_PILED, _BROAD_FLANK = 3, 500
"""To be set against the input, a window needs this many times the cDNAs that its flanks predict."""
_LEAST_POWER = 2 / 3
"""The more cDNAs stack, the lower the power of each count that is set against the input."""
_FEWEST_MARKS, _LEAST_FALSE = 1000, 0.05
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class CalledSites:
    """Windows that do not overlap, ascending, and how they were picked."""

    windows: Intervals
    cdnas: Ints
    """Of all the replicates."""
    expected: Floats
    """The cDNAs that the input predicts, or else the surroundings."""
    p: Floats
    q: Floats
    tested: int
    """The windows with a crosslink."""
    testable: bool
    """Whether the libraries are deep enough to have shown sites."""

    def __len__(self) -> int:
        return len(self.windows)


def call_sites(
    replicates: Sequence[Counts], inputs: Sequence[Counts], regions: RegionMap | None, fdr: float
) -> CalledSites:
    """The sites that at least two replicates show, or the only one. `inputs` are added up."""
    libraries = [*replicates, *inputs]
    search = partial(_pile_ups, replicates, inputs, regions, fdr)
    starts, scores, p, alone, tested, covered = (
        np.concatenate(each, -1)
        for each in zip(*thread_map(search, _blocks(libraries)), strict=True)
    )
    best = spaced(starts, np.lexsort((-scores, p)), _SPACING)
    windows, p = Intervals(starts[best], starts[best] + WIDTH), p[best]
    if inputs:
        p, q = _against_input(replicates, background := Counts.added(inputs), windows)
        depth = sum(counts.total for counts in replicates) / background.total
        expected = depth * (_cdnas([background], windows) + 1)
    else:
        # Every window counts as a test, but a pile-up as one discovery: the rate holds for sites.
        q, expected = false_discovery_rates(p, p * tested.sum()), _around(replicates, windows)
        if len(replicates) > 1:
            again = _without_the_best(alone[:, best[q <= fdr]])
            p[q <= fdr] = np.maximum(p[q <= fdr], again)
            q[q <= fdr] = np.maximum(q[q <= fdr], false_discovery_rates(again))
    # A site must also show in a second replicate and against the input, which may be far thinner.
    needed = sorted(counts.total for counts in replicates)[-2:]
    needed += [sum(counts.total for counts in inputs)] if inputs else []
    share = min(10 * min(needed) / sum(counts.total for counts in libraries), 1)
    testable, kept = bool(share * covered.sum() >= _FEWEST_COVERED), q <= fdr
    found = (windows[kept], _cdnas(replicates, windows[kept]), expected[kept], p[kept], q[kept])
    return CalledSites(*found, int(tested.sum()), testable)


def _cdnas(libraries: Sequence[Counts], windows: Intervals) -> Ints:
    """Asked of a view of each library, so that its running totals are freed again."""
    return np.asarray(np.sum([each[:].within(*windows.sides) for each in libraries], axis=0))


def _around(libraries: Sequence[Counts], windows: Intervals) -> Floats:
    """The cDNAs that each window's flanks predict."""
    flanks = _cdnas(libraries, windows.widen(_BROAD_FLANK, _BROAD_FLANK)) - _cdnas(
        libraries, windows
    )
    return np.asarray((flanks + 1) * WIDTH / (2 * _BROAD_FLANK))


class _PileUps(NamedTuple):
    """The windows of one block that may be sites."""

    starts: Ints
    scores: Ints
    p: Floats
    alone: Floats
    """Replicate × window: its own p."""
    tested: list[int]
    covered: list[int]


def _blocks(libraries: Sequence[Counts]) -> Iterator[tuple[int, int]]:
    """Stretches of the axis with like numbers of crosslinks."""
    sample = np.sort(np.concatenate([each.places[::1000] for each in libraries]))
    parts = np.array_split(sample, 1000 * len(sample) // _BLOCK_CROSSLINKS + 1)
    edges = [*(part[0] - WIDTH for part in parts), max(x.places[-1] for x in libraries) + WIDTH]
    return pairwise(np.unique(np.array(edges) // STEP * STEP).tolist())


def _pile_ups(
    replicates: Sequence[Counts],
    inputs: Sequence[Counts],
    regions: RegionMap | None,
    fdr: float,
    block: tuple[int, int],
) -> _PileUps:
    """Without an input, each of several replicates is also tested by itself."""
    (start, end), reach = block, _BROAD_FLANK + 2 * WIDTH
    parts = [each.between(start - reach, end + reach) for each in (*replicates, *inputs)]
    # A nucleotide's score grows ever more slowly with its cDNAs, which may be copies.
    scored = [Counts(x.places, np.rint(2 * np.log2(1.0 + x.cdnas)).astype(np.int64)) for x in parts]
    strata = _Strata.of(regions, Intervals(np.array([start - reach]), np.array([end + reach])))
    several = len(replicates) > 1 and not inputs
    stacks = np.concatenate([each.places[each.cdnas >= _STACK] for each in parts])
    stacks, seen = np.unique(stacks if several else stacks[:0], return_counts=True)
    pooled = _Background(Counts.added(scored), strata, stacks[seen > 1], wary=not inputs)
    starts = np.union1d(pooled.steps - STEP, pooled.steps)
    starts = starts[(starts >= start) & (starts < end)]
    scores, expected = pooled.scores.within(starts, starts + WIDTH), pooled.expected(starts)
    p: Floats = np.zeros(len(starts))
    if inputs:
        low = scores > expected
        share = sum(map(len, replicates)) / sum(map(len, (*replicates, *inputs)))
        low[low] = _can_tell(Counts.added(parts), starts[low], share)
    else:
        p = pooled.p(scores, expected, given_any=True)
        low = p <= fdr
    alone = np.ones((len(replicates) * several, low.sum()))
    for row, each in zip(alone, scored, strict=False):
        own = _Background(each, strata, pooled.reproduced, wary=True)
        row[:] = own.p(each.within(starts[low], starts[low] + WIDTH), own.expected(starts[low]))
    covered = int((expected >= _COVERED).sum())
    return _PileUps(starts[low], scores[low], p[low], alone, [len(starts)], [covered])


class _Strata(NamedTuple):
    """A set of stretches, and a number that those of one gene and region type share."""

    stretches: Intervals
    numbers: Ints

    @classmethod
    def of(cls, regions: RegionMap | None, span: Intervals) -> _Strata:
        if regions is None:
            return cls(span[:0], np.zeros(0, np.int64))
        stretches = regions.stretches.clip(span).blocks
        kinds, genes = regions.at(stretches.starts)
        return cls(stretches, np.unique(genes * len(Region) + kinds, return_inverse=True)[1])


@dataclass(frozen=True, eq=False)
class _Background:
    """The null: a window's nucleotides are like any others whose surroundings are as busy.

    Their scores are taken as they come, so no stack in one library is a site by itself.
    """

    scores: Counts
    strata: _Strata
    reproduced: Ints
    """The places where two replicates have a stack. Those are no copies, so no part of the null."""
    wary: bool
    """Whether to allow for short RNAs outside the genes, as no input will."""

    @cached_property
    def steps(self) -> Ints:
        """The starts of the stretches of `STEP` that hold a crosslink."""
        steps = self.scores.places // STEP * STEP
        return steps[np.diff(steps, prepend=-1) > 0]

    @cached_property
    def _densities(self) -> Floats:
        """Of each stretch's gene and region type, and then 0 for what is in no gene."""
        stretches, numbers = self.strata
        totals, sizes = (
            np.bincount(numbers, x)
            for x in (self.scores.within(*stretches.sides), stretches.lengths)
        )
        return np.append((totals / np.maximum(sizes, 1))[numbers], 0)

    def expected(self, starts: Ints) -> Floats:
        """A window's score at the density of its busier side, or of its gene's region if higher.

        The edge of a gene or an exon is then no site.
        """

        def busier(starts: Ints, reach: int) -> Floats:
            sides = (
                self.scores.within(first, first + reach)
                for first in (starts - reach, starts + WIDTH)
            )
            return np.asarray(np.maximum(*sides) / reach)

        homes = [self.strata.stretches.find(end) for end in (starts, starts + WIDTH - 1)]
        density = np.maximum(*(self._densities[home] for home in homes))
        density = np.maximum(density, busier(starts, FLANK) + 1 / FLANK)
        outside = (np.maximum(*homes) < 0) & self.wary
        # So short a flank is often thin by chance, so it is raised by about its standard error.
        close = busier(starts[outside], _SHORT_FLANK)
        density[outside] = np.maximum(density[outside], close + np.sqrt(2 * close / _SHORT_FLANK))
        return np.asarray(WIDTH * density)

    def p(self, scores: Ints, expected: Floats, *, given_any: bool = False) -> Floats:
        """The chance of so high a score; with `given_any`, in a window that has a crosslink."""
        p, levels = np.ones(len(scores)), _level(expected)
        if not len(self.scores):
            return p
        own = _level(self.expected(self.steps))
        own = own[np.searchsorted(self.steps, self.scores.places, side="right") - 1]
        # Where a whole window expects as much, such a stack is usual.
        usual = ~np.isin(self.scores.places, self.reproduced) | (own >= _level(self.scores.cdnas))
        lowest, width = min(own.min(), levels.min(initial=0)), self.scores.cdnas.max() + 1
        height = max(own.max(), levels.max(initial=0)) - lowest + 1
        seen = np.bincount((own - lowest) * width + self.scores.cdnas, usual, height * width)
        passed = np.cumsum(np.pad(seen.reshape(height, width), ((1, 0), (0, 0))), axis=0)
        for level in np.unique(levels[scores > expected]) - lowest:
            chosen = np.flatnonzero((levels == level + lowest) & (scores > expected))
            # A level with few crosslinks borrows those of its neighbours.
            for reach in range(1, height + 1):
                marks = passed[min(level + reach + 1, height)] - passed[max(level - reach, 0)]
                if marks.sum() >= _FEWEST_MARKS:
                    break
            mean = _MARGIN * 2 ** ((level + lowest) / _LEVELS_PER_DOUBLING)
            tail, lacking = _tail(marks, mean)
            found = tail[(scores[chosen] - lacking).clip(0, len(tail) - 1)]
            p[chosen] = found / tail[1] if given_any else found
        return p.clip(_TINY, 1)


def _level(expected: Floats | Ints) -> Ints:
    return np.asarray(np.rint(np.log2(expected) * _LEVELS_PER_DOUBLING), np.int64)


def _tail(marks: Floats, mean: float) -> tuple[Floats, int]:
    """The chance of at least each score, in a window whose crosslinks score as `marks` tallies.

    Enough of its nucleotides have one to give the `mean`. If all are too few, the second value is
    the score that is lacking.
    """
    marks[2] += 1  # A lone cDNA, lest there be no mark at all.
    chances = marks / marks.sum()
    full = WIDTH * float(chances @ np.arange(len(chances)))
    chances *= min(mean / full, 1)
    chances[0] = max(1 - chances.sum(), 0)
    sums = reduce(np.convolve, [np.trim_zeros(chances, "b")] * WIDTH)
    return np.append(np.cumsum(sums[::-1])[::-1], 0), int(np.ceil(max(mean - full, 0)))


def _without_the_best(p: Floats) -> Floats:
    """Simes's p of all the replicates but each window's best (Benjamini and Heller 2008).

    Fisher's would take them for independent, though they share each nucleotide's bias.
    """
    ranks = np.arange(1, len(p))[:, None]
    return np.asarray((np.sort(p, axis=0)[1:] * len(ranks) / ranks).min(axis=0))


def _can_tell(pooled: Counts, starts: Ints, share: float) -> Bools:
    """Which windows are worth a test against the input, where `share` of crosslinks are CLIP's."""
    windows = Intervals(starts, starts + WIDTH)
    # With fewer cDNAs, not even a pile-up that the input lacks altogether would stand out.
    least = max(np.log(0.01) / np.log(share), 5)
    return _cdnas([pooled], windows) >= np.maximum(_PILED * _around([pooled], windows), least)


def _against_input(
    replicates: Sequence[Counts], background: Counts, windows: Intervals
) -> tuple[Floats, Floats]:
    """p, the highest with any one replicate left out, and q.

    Without the allowances for noise and for stacks, this is the binomial test of two counts. A
    window's shoulders count too, since many proteins bind more broadly.
    """

    def tallies(counts: Counts) -> Floats:
        """Each window's tempered cDNAs and their pairs on one nucleotide; and all other cDNAs."""
        found, offsets = counts.inside(wider)
        tempered = found.cdnas**power
        rest = np.sum(counts.cdnas.astype(np.float32) ** power, dtype=float) - tempered.sum()
        sums = (sum_pieces(x, offsets) for x in (tempered, tempered * (tempered - 1)))
        rests = (max(rest, 0) + 1, max(len(counts) - len(found), 0) + 1)
        return np.array([*sums, *(np.full(len(windows), each) for each in rests)])

    if not len(windows):
        return np.ones(0), np.ones(0)
    wider = windows.widen(STEP, STEP)
    stacking = max(
        max(_stacking(x, background, wider[:0]), _stacking(background, x, wider))
        for x in replicates
    )
    power = max(1 - stacking, _LEAST_POWER)
    each = np.array([tallies(counts) for counts in replicates])
    theirs, their_pairs, their_rest, their_places = tallies(background)
    p, wary, share = np.zeros(len(windows)), np.zeros(len(windows)), _LEAST_FALSE
    for ours, pairs, rest, places in each.sum(axis=0) - each if len(each) > 1 else each:
        # Tempering takes the most from the deeper library, where the counts are high.
        depth = max(ratio := rest[0] / their_rest[0], ratio**power)
        inflation = 1 + stacking * (pairs + their_pairs) / (ours + theirs).clip(1)
        p = np.maximum(p, _excess(ours / inflation, theirs / inflation, depth, power))
        folds = ours.clip(1) / (depth * (theirs + 1))
        wary = np.maximum(wary, ndtr(-np.log(folds) / (power * LIBRARY_NOISE)))
        # Binding cannot lift the input, so the test run backwards shows how far p overstates the
        # noise. That holds as far as the CLIP library has no more copies than the input.
        backwards = _excess(theirs / inflation, ours / inflation, 1 / max(depth, 1), power)
        copies = ratio / (places[0] / their_places[0]) - 1
        seen = (((backwards < level).sum() + 1) / (level * len(p)) for level in (0.1, 0.02))
        share = max(share, *seen, 4 * copies)
    # It can only show that of many sites. A few must pass even if the noise is log-normal, whose
    # tail is far heavier than that of `_excess`.
    false = np.minimum(share * p * len(p) + 1, np.maximum(p, wary) * len(p))
    return p, np.maximum(false_discovery_rates(p, false), p)


def _excess(first: Floats, second: Floats, depth: float, power: float) -> Floats:
    """The chance of so many cDNAs in the first library, which is `depth` times as deep."""
    means = depth * (second + 1)
    odds = depth + (power * LIBRARY_NOISE) ** 2 * means
    return np.where(first > 0, betainc(first, means / odds, odds / (1 + odds)), 1).clip(_TINY)


def _stacking(other: Counts, library: Counts, skipped: Intervals) -> float:
    """How far the cDNAs of one nucleotide go together, from 0 to 1 where they are all copies.

    It asks how much likelier a cDNA's companion is to be of the same library when it is on the same
    nucleotide than when it is on the next crosslink. Binding stacks too, so sites are `skipped`.
    """
    sample = library[:_STACKING_SAMPLE]
    both = Counts.added([sample, other.between(sample.places[0], sample.places[-1] + 1)])
    both = both[(both.cdnas <= _HIGHEST_STACK) & (skipped.find(both.places) < 0)]
    every, own = both.cdnas, sample.at(both.places)
    close = np.diff(both.places) <= WIDTH
    near = (own[:-1] * own[1:])[close].sum() / ((own[:-1] * every[1:])[close].sum() + 1)
    pairs = own @ (every - 1)
    excess = own @ (own - 1) - near * pairs
    return float(np.clip(excess / ((1 - near) * (pairs + _FEW_PAIRS)), 0, 1))
