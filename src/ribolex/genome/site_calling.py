"""Picking binding sites from crosslink counts, at a false discovery rate."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.special import betainc, gammaln

from ribolex.core.arrays import Array, Bools, Floats, Ints
from ribolex.core.cdna_counts import Counts
from ribolex.core.intervals import Chains, Intervals, spaced
from ribolex.core.loci import Region
from ribolex.core.statistics import false_discovery_rates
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


LIBRARY_NOISE = 0.5
"""The coefficient of variation allowed between two libraries at one place, beyond sampling."""

_SPACING = 2 * WIDTH
_PILED = 3
"""A pile-up has this many times the cDNAs that its surroundings predict."""
_SURPRISING = 0.01
_STACKING_SAMPLE, _HIGHEST_STACK, _FEW_PAIRS = 1 << 19, 8, 20
_LEVELS_PER_DOUBLING = 8
_OUTLYING = 1e-3
"""A window this unlikely has no say in the dispersion."""
_LINEAR, _SQUARE = np.geomspace(1.01, 50, 24), np.append(0, np.geomspace(0.01, 4, 19))
_TINY = 1e-300


class Dispersion(NamedTuple):
    """A negative binomial whose variance is `linear` × mean + `square` × mean²."""

    linear: Array | float
    square: Array | float

    def _shape_and_odds(self, means: Floats) -> tuple[Floats, Floats]:
        odds = self.linear - 1 + self.square * means
        return means / odds, odds

    def tail(self, counts: Array | int, means: Floats) -> Floats:
        """The chance of at least each count."""
        shapes, odds = self._shape_and_odds(means)
        return np.where(np.greater(counts, 0), betainc(counts, shapes, odds / (1 + odds)), 1.0)

    def p(self, counts: Array, means: Floats) -> Floats:
        """`tail` among windows that hold a cDNA, which are the only ones tested."""
        return self.tail(counts, means) / self.tail(1, means)

    def log_chance(self, counts: Ints, means: Floats) -> Floats:
        """The logarithm of the chance of exactly each count."""
        shapes, odds = self._shape_and_odds(means)
        ways = gammaln(counts + shapes) - gammaln(shapes) - gammaln(counts + 1)
        return np.asarray(ways + counts * np.log(odds) - (counts + shapes) * np.log1p(odds))


@dataclass(frozen=True, eq=False)
class CalledSites:
    """Windows that do not overlap, ascending, and how they were picked."""

    windows: Intervals
    cdnas: Ints
    expected: Floats
    """The cDNAs that the input predicts, or else the surroundings."""
    p: Floats
    q: Floats
    tested: int

    def __len__(self) -> int:
        return len(self.windows)


def above_input(
    clip: Counts, background: Counts, regions: RegionMap | None, fdr: float
) -> CalledSites:
    """The pile-ups in which `clip` has more than its share of the two libraries' cDNAs.

    Pile-ups are sought in both libraries together, which favours neither. Without overdispersion,
    the test would be the exact binomial test of a pile-up's two counts.
    """
    # With fewer cDNAs, not even a pile-up that the input lacks altogether would be surprising.
    least = max(np.log(_SURPRISING) / np.log(len(clip) / (len(clip) + len(background))), 5)
    blocks = [
        block.take((block.cdnas >= least) & (block.cdnas >= _PILED * block.expected))
        for block in pileups([clip, background], regions)
    ]
    starts, pooled, _ = map(np.concatenate, zip(*blocks, strict=True))
    starts = starts[spaced(starts, np.argsort(-pooled, kind="stable"), _SPACING)]
    piles = Intervals(starts, starts + WIDTH)
    ours, theirs = (each.sums(Chains.single(piles)) for each in (clip, background))
    depth = (clip.total - ours.sum() + 1) / (background.total - theirs.sum() + 1)

    both = Counts.added([each.inside(piles)[0] for each in (clip, background)])
    stacked = np.bincount(piles.find(both.places), both.cdnas * (both.cdnas - 1.0), len(piles))
    inflation = 1 + _stacking(clip, background) * stacked / (ours + theirs)
    p = _excess(ours / inflation, theirs / inflation, depth)
    # That allowance writes off any site on one nucleotide, which the data may show to be needless.
    options = [(p, false_discovery_rates(p)), _by_reversal(ours, theirs, depth)]
    p, q = max(options, key=lambda option: (option[1] <= fdr).sum())
    kept = q <= fdr
    expected = depth * (theirs[kept] + 1)
    return CalledSites(piles[kept], ours[kept], expected, p[kept], q[kept], len(piles))


def _by_reversal(ours: Ints, theirs: Ints, depth: float) -> tuple[Floats, Floats]:
    """p and q, where false sites are counted by running the test the other way.

    Binding cannot lift the input above the CLIP library, so what seems to is noise. A stack in the
    shallower library looks the more surprising, so the input is never taken for the deeper one.
    """
    depth = max(depth, 1)
    p = _excess(ours, theirs, depth)
    false = np.sort(_excess(theirs, ours, 1 / depth)).searchsorted(p, side="right") + 1
    return p, false_discovery_rates(p, np.maximum(false, p * len(p)))


def _excess(first: Array, second: Array, depth: float) -> Floats:
    """The chance of so many cDNAs in the first library, which is `depth` times as deep."""
    return Dispersion(1 + depth, LIBRARY_NOISE**2).tail(first, depth * (second + 1))


def _stacking(clip: Counts, background: Counts) -> float:
    """How far the cDNAs of one nucleotide go together, from 0 to 1 where they are all copies.

    It asks how much likelier an input cDNA's companion is to be of the input too when it is on the
    same nucleotide than when it is on the next crosslink. Binding has little bearing on that.
    """
    sample = background[:_STACKING_SAMPLE]
    both = Counts.added([sample, clip.between(sample.places[0], sample.places[-1] + 1)])
    both = both[both.cdnas <= _HIGHEST_STACK]
    every, own = both.cdnas, sample.at(both.places)
    close = np.diff(both.places) <= WIDTH
    near = (own[:-1] * own[1:])[close].sum() / ((own[:-1] * every[1:])[close].sum() + 1)
    pairs = own @ (every - 1)
    excess = own @ (own - 1) - near * pairs
    return float(np.clip(excess / ((1 - near) * (pairs + _FEW_PAIRS)), 0, 1))


def above_surroundings(clip: Counts, regions: RegionMap | None, fdr: float) -> CalledSites:
    """The windows that stand above their gene and region.

    One pass fits the dispersion, and a second tests the windows.
    """
    table: Counter[tuple[int, int]] = Counter()
    for block in pileups([clip], regions):
        cells, windows = np.unique(_level(block.expected) << 40 | block.cdnas, return_counts=True)
        keys = zip(*(side.tolist() for side in np.divmod(cells, 1 << 40)), strict=True)
        table.update(dict(zip(keys, windows.tolist(), strict=True)))
    dispersion, found = _fit(table), []
    for block in pileups([clip], regions):
        high = block.take(block.cdnas > np.maximum(2 * block.expected, 2))
        p = dispersion.p(high.cdnas, high.expected)
        found.append((*high.take(p <= fdr), p[p <= fdr]))
    starts, cdnas, expected, p = map(np.concatenate, zip(*found, strict=True))
    # Every window counts as a test, but a pile-up as one discovery: the rate holds for sites.
    best = spaced(starts, np.lexsort((-cdnas, p)), _SPACING)
    q = false_discovery_rates(p[best], p[best] * table.total())
    kept = best[q <= fdr]
    sites = Intervals(starts[kept], starts[kept] + WIDTH)
    return CalledSites(sites, cdnas[kept], expected[kept], p[kept], q[q <= fdr], table.total())


def _level(expected: Floats) -> Ints:
    return np.asarray(np.rint(np.log2(expected) * _LEVELS_PER_DOUBLING), np.int64)


def _fit(table: Counter[tuple[int, int]]) -> Dispersion:
    """The likeliest dispersion, given the number of windows of each level and count.

    Bound windows would inflate it. So the likelihood is cut off where counts become outliers,
    which starts as Poisson's limit and rises with the dispersion until neither changes.
    """
    (levels, counts), windows = np.array(list(table)).T, np.array(list(table.values()))
    distinct, level_of = np.unique(levels, return_inverse=True)
    means = 2.0 ** (distinct / _LEVELS_PER_DOUBLING)
    linear, square = (each.ravel() for each in np.meshgrid(_LINEAR, _SQUARE))
    grid = Dispersion(linear[:, None], square[:, None])
    filled, best, tried = grid.tail(1, means), 0, set()
    while best not in tried:
        tried.add(best)
        limits = _outlier_limits(Dispersion(linear[best], square[best]), means)
        usual = counts < limits[level_of]
        chances = grid.log_chance(counts[usual], means[level_of[usual]])
        within = np.log(np.maximum(filled - grid.tail(limits, means), _TINY))
        best = int(np.argmax((chances - within[:, level_of[usual]]) @ windows[usual]))
    return Dispersion(float(linear[best]), float(square[best]))


def _outlier_limits(dispersion: Dispersion, means: Floats) -> Floats:
    """The least count that is an outlier at each mean, to within a few per cent."""
    counts = np.unique(np.geomspace(4, 1 << 40, 600).round())
    return np.asarray(counts[(dispersion.p(counts, means[:, None]) < _OUTLYING).argmax(axis=1)])
