"""Growing a word into a matrix, and telling the motif's core from what merely surrounds it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Codes, Floats, Ints
from ribolex.core.jit import kernel
from ribolex.motif_engine.sample import NO_SITE, BestSites, Sample, enrichment_z, shares_of
from ribolex.options.results import MotifSettings

MARGIN = 12
"""Columns kept on each side of a core: room to grow, and a sample of the context."""
SPECIFIC_BITS = 9
"""A core with fewer is vague: chance puts it in most windows."""

_ROUNDS = 6
_SETTLED = 0.01
"""Refinement stops when a round changes z by less than this share."""
_MATRIX_COST = 20
"""What fitting a matrix to noise adds to a word's z², and so what a matrix must gain on it."""
_COLUMN_COST = 0.2
"""Bits by which a column must differ from the context to belong to the core."""
_FOOTPRINT, _LEAST_BITS = 8, 0.04
"""A vague core grows to at most this width, by columns that hold at least these bits."""
_FRAGMENT_BITS = 16
"""A core of more letters than fit in these, 8 nucleotides or 3 residues, is no seed's equal."""
_FLOOR = 0.01
"""The share of each column that is spread evenly, so that no letter is impossible."""


@dataclass(frozen=True, eq=False)
class Profile:
    """The letters at bound sites and around them, less those that chance matches bring."""

    excess: Floats
    """Column × letter counts."""
    noise: Floats
    """Their variances."""
    core: slice

    @property
    def frequencies(self) -> Floats:
        counts = self.excess.clip(0) + 1e-9
        frequencies = counts / counts.sum(axis=1, keepdims=True)
        smoothed: Floats = (1 - _FLOOR) * frequencies + _FLOOR / counts.shape[1]
        return smoothed

    @property
    def matrix(self) -> Floats:
        return self.frequencies[self.core]


class Candidate(NamedTuple):
    """A motif as one search found it. `z` is its enrichment on the records of that search."""

    log_odds: Floats
    threshold: float
    z: float
    profile: Profile
    """Of its sites, with `MARGIN` columns on each side of `log_odds`."""


def refine(sample: Sample, word: Codes, settings: MotifSettings) -> Candidate:
    """Alternate between finding sites and fitting a matrix to them, and keep the best round.

    Where the evidence is thin the bare word is kept, since it finds new sites better, unless it
    is a fragment of something long, whose rest would come back as a motif of its own.
    """
    matrix = np.eye(sample.alphabet.size)[word] * (1 - _FLOOR) + _FLOOR / sample.alphabet.size
    log_odds = np.log2(matrix * sample.alphabet.size)
    rounds: list[Candidate] = []
    for _ in range(_ROUNDS):
        rounds.append(_evaluate(sample, log_odds))
        profile = with_core(rounds[-1].profile, sample.background, settings)
        log_odds = np.log2(profile.matrix / sample.background)
        if len(rounds) > 2 and abs(rounds[-1].z - rounds[-2].z) < _SETTLED * rounds[-1].z:
            break
    fitted = max(rounds[1:], key=lambda candidate: candidate.z)
    fitted = fitted._replace(z=math.sqrt(max(fitted.z**2 - _MATRIX_COST, 0)))
    is_fragment = len(rounds[1].log_odds) * sample.letter_bits > _FRAGMENT_BITS
    return fitted if is_fragment or fitted.z > rounds[0].z else rounds[0]


def _evaluate(sample: Sample, log_odds: Floats) -> Candidate:
    """Find the threshold that best parts the classes, and the profile of the sites."""
    best = sample.scan(log_odds)
    order = np.argsort(-best.scores)
    scores, labels = best.scores[order], sample.labels[order]
    above = np.cumsum(sample.weights[order] * np.stack([~labels, labels]), axis=1)
    ends = np.flatnonzero(np.append(scores[1:] < scores[:-1] - 1e-4, True))
    z = enrichment_z(above[0, ends], above[1, ends], sample.totals)
    z[scores[ends] < NO_SITE / 2] = -np.inf
    threshold = max(float(scores[ends[z.argmax()]]) - 5e-5, NO_SITE / 2)
    # A chance match is a record's best only where no better site is, which is rarer in positives.
    before = np.append(np.zeros((2, 1)), above[:, ends[:-1]], axis=1)
    left = (sample.totals[:, None] - before).clip(1e-9)
    balance = np.repeat(left[1] / left[0].clip(1), np.diff(ends, prepend=-1))
    weights = sample.weights.copy()
    weights[order] *= np.where(labels, 1, -balance)
    profile = _profile(sample, log_odds, threshold, best, weights)
    return Candidate(log_odds, threshold, max(float(z.max()), 0.0), profile)


def _profile(
    sample: Sample, log_odds: Floats, threshold: float, best: BestSites, weights: Floats
) -> Profile:
    """Count each column at the sites that would pass were that column right.

    Counting only the sites that pass would confirm whatever the matrix already says.
    """
    losses = log_odds.max(axis=1, keepdims=True) - log_odds
    tallies = np.zeros((2, 2, len(log_odds) + 2 * MARGIN, sample.alphabet.size))
    deficits = threshold - best.scores.astype(np.float64)
    _tally(sample.codes, sample.offsets, best.starts, deficits, weights, losses, tallies)
    (passing, noise), (near, near_noise) = tallies
    excess = passing + (near - np.sqrt(near_noise)).clip(0)
    return Profile(excess, noise, slice(MARGIN, MARGIN + len(log_odds)))


@kernel
def _tally(
    codes: Codes,
    offsets: Ints,
    starts: Ints,
    deficits: Floats,
    weights: Floats,
    losses: Floats,
    tallies: Floats,
) -> None:
    """Add up weights and their squares: `tallies[0]` at sites, `tallies[1]` at near misses."""
    width, size = losses.shape
    for record in range(len(starts)):
        near = 1 if deficits[record] > 0 else 0
        reach = 0 if near else MARGIN
        start, weight = offsets[record] + starts[record], weights[record]
        first, end = offsets[record] - start, offsets[record + 1] - start
        for column in range(max(-reach, first), min(width + reach, end)):
            letter = codes[start + column]
            if letter < size and (not near or losses[column, letter] >= deficits[record]):
                tallies[near, 0, MARGIN + column, letter] += weight
                tallies[near, 1, MARGIN + column, letter] += weight * weight


def with_core(profile: Profile, background: Floats, settings: MotifSettings) -> Profile:
    """Choose the core anew: the run of columns that stand out most from the sites' own context.

    A G-rich flank differs from the background at every column, but no column of it differs from
    the others, so it stays outside.
    """
    context = shares_of(np.delete(profile.excess, profile.core, axis=0).sum(axis=0).clip(0))
    bits = _bits(profile, background)
    totals = np.append(0, np.cumsum(np.minimum(_bits(profile, context), bits) - _COLUMN_COST))
    starts, ends = np.ogrid[: len(totals), : len(totals)]
    allowed = (settings.min_width <= ends - starts) & (ends - starts <= settings.max_width)
    allowed &= (starts < profile.core.stop) & (ends > profile.core.start)
    best = np.where(allowed, totals - totals[:, None], -np.inf).argmax()
    core = slice(*divmod(int(best), len(totals)))
    return replace(profile, core=_widened(core, bits, settings.max_width))


def _widened(core: slice, bits: Floats, max_width: int) -> slice:
    """Add weaker columns to a vague core.

    In a tract of few letters, motif and context are alike, and only a fragment stands out.
    """
    start, end, beside = core.start, core.stop, np.append(bits, 0)
    while end - start < min(_FOOTPRINT, max_width) and bits[start:end].sum() < SPECIFIC_BITS:
        left, right = beside[start - 1], beside[end]
        if max(left, right) < _LEAST_BITS:
            break
        start, end = (start - 1, end) if left > right else (start, end + 1)
    return slice(start, end)


def _bits(profile: Profile, reference: Floats) -> Floats:
    """Each column's divergence from `reference`, less twice what noise alone would give."""
    frequencies = profile.frequencies
    bits = (frequencies * np.log2(frequencies / reference)).sum(axis=1)
    sites = profile.excess.clip(0).sum(axis=1) ** 2 / profile.noise.sum(axis=1).clip(1e-9)
    by_chance = (len(reference) - 1) / (2 * np.log(2) * sites.clip(1e-3))
    clear: Floats = (bits - 2 * by_chance).clip(0)
    return clear
