"""Pairs of motifs with a preferred order and spacing."""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Floats, Ints
from ribolex.core.metrics import ALPHA, log10_tail
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.motif_statistics import FoundMotif
from ribolex.motif_engine.sample import divergence

MAX_GAP = 40

_WIDEST_RANGE = 20
_BLUR = 10
"""Letters on each side over which chance gaps are averaged."""
_LEAST_PAIRS = 10


class Pair(NamedTuple):
    """`second` follows `first` after `min_gap` to `max_gap` letters more often than by chance."""

    first: FoundMotif
    second: FoundMotif
    min_gap: int
    max_gap: int
    observed: Floats
    """Positives with each gap from 0 to `MAX_GAP`, counting one record a group."""
    expected: Floats
    mirrored: Floats
    """Like `observed`, for the opposite order."""
    log10_evalue: float

    @property
    def gaps(self) -> slice:
        return slice(self.min_gap, self.max_gap + 1)


def find_pairs(motifs: Sequence[FoundMotif]) -> list[Pair]:
    """The significant pairs, best first, from the motifs' held-out sites in positives.

    Pieces of one repeat always keep their distance, and are left out.
    """
    orders = list(permutations([m for m in motifs if Flag.FAMILY not in m.flags], 2))
    pairs = [pair for first, second in orders if (pair := _best_range(first, second, len(orders)))]
    significant = [pair for pair in pairs if pair.log10_evalue <= math.log10(ALPHA)]
    return sorted(significant, key=lambda pair: pair.log10_evalue)


def _best_range(first: FoundMotif, second: FoundMotif, orders: int) -> Pair | None:
    """The range of gaps that most exceeds what each motif's own places would give.

    It must also exceed the same range in the opposite order: mere nearness has no order.
    """
    firsts, seconds = _joint_starts(first, second)
    if len(firsts) < _LEAST_PAIRS:
        return None
    observed = _gap_counts(seconds - firsts - first.motif.width)
    mirrored = _gap_counts(firsts - seconds - second.motif.width)
    expected = len(firsts) * _chance_gaps(firsts, seconds, first.motif.width, second.motif.width)
    lows, highs = np.triu_indices(MAX_GAP + 1)
    lows, highs = lows[highs - lows < _WIDEST_RANGE], highs[highs - lows < _WIDEST_RANGE]
    sums = (np.append(0, np.cumsum(counts)) for counts in (observed, expected, mirrored))
    seen, due, opposite = (each[highs + 1] - each[lows] for each in sums)
    spacing = _binomial_z(seen, len(firsts), due / len(firsts))
    best = int(spacing.argmax())
    order = _binomial_z(seen, seen + opposite, 0.5)[best]
    evalue = log10_tail(min(spacing[best], order)) + math.log10(len(lows) * orders)
    return Pair(
        first, second, int(lows[best]), int(highs[best]), observed, expected, mirrored, evalue
    )


def _joint_starts(first: FoundMotif, second: FoundMotif) -> tuple[Ints, Ints]:
    """Each motif's start in the positives that hold both, one positive a group."""
    one, other = (m.evidence.take(m.evidence.hits & m.evidence.labels) for m in (first, second))
    _, ones, others = np.intersect1d(one.records, other.records, return_indices=True)
    _, kept = np.unique(one.groups[ones], return_index=True)
    return one.starts[ones[kept]], other.starts[others[kept]]


def _gap_counts(gaps: Ints) -> Floats:
    return np.bincount(gaps[(gaps >= 0) & (gaps <= MAX_GAP)], minlength=MAX_GAP + 1).astype(float)


def _chance_gaps(firsts: Ints, seconds: Ints, first_width: int, second_width: int) -> Floats:
    """The chance of each gap where the two sites come from different records and do not overlap.

    That allows for where in the window each motif lies. The distances are blurred, or a pair that
    always starts at one place would explain itself.
    """
    ranked = np.sort(seconds)
    distances = np.arange(1 - second_width - _BLUR, first_width + MAX_GAP + 2 + _BLUR)
    counts = np.diff([np.searchsorted(ranked, firsts + distance).sum() for distance in distances])
    blurred = np.convolve(counts, np.full(2 * _BLUR + 1, 1 / (2 * _BLUR + 1)), "valid")
    overlapping, apart = blurred[: -MAX_GAP - 1], blurred[-MAX_GAP - 1 :]
    chances: Floats = apart / max(len(firsts) ** 2 - overlapping.sum(), 1)
    return chances


def _binomial_z(successes: Floats, trials: Floats | int, chance: Floats | float) -> Floats:
    rate, due = successes / np.maximum(trials, 1), np.clip(chance, 1e-9, 1 - 1e-9)
    z: Floats = np.sqrt(2 * trials * divergence(rate, due).clip(0)) * np.sign(rate - due)
    return z
