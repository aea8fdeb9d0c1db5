"""The search in each fold: growing words into matrices, and joining the folds' versions of one."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Codes, Floats, Ints
from ribolex.core.jit import kernel
from ribolex.core.statistics import enrichment_z, grouped_z
from ribolex.core.study import Study
from ribolex.core.threads import checkpoint, thread_map
from ribolex.motif_engine.compare import Alignments, align
from ribolex.motif_engine.evidence import Evidence
from ribolex.motif_engine.sample import (
    NO_SITE,
    BestSites,
    Sample,
    is_mere_composition,
    match_strata,
    overlap_weights,
    shares_of,
)
from ribolex.options.results import NARROWEST, MotifSettings
from ribolex.study.folds import Split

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
class SiteProfile:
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
    profile: SiteProfile
    """Of its sites, with `MARGIN` columns on each side of `log_odds`."""
    levelled: bool = False
    """Whether its search had weighted the classes to one composition."""
    erased: bool = True
    """Whether its sites were hidden from the rest of the search."""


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
) -> SiteProfile:
    """Count each column at the sites that would pass were that column right.

    Counting only the sites that pass would confirm whatever the matrix already says.
    """
    losses = log_odds.max(axis=1, keepdims=True) - log_odds
    tallies = np.zeros((2, 2, len(log_odds) + 2 * MARGIN, sample.alphabet.size))
    deficits = threshold - best.scores.astype(np.float64)
    _tally(sample.codes, sample.offsets, best.starts, deficits, weights, losses, tallies)
    (passing, noise), (near, near_noise) = tallies
    excess = passing + (near - np.sqrt(near_noise)).clip(0)
    return SiteProfile(excess, noise, slice(MARGIN, MARGIN + len(log_odds)))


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


def with_core(profile: SiteProfile, background: Floats, settings: MotifSettings) -> SiteProfile:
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


def _bits(profile: SiteProfile, reference: Floats) -> Floats:
    """Each column's divergence from `reference`, less twice what noise alone would give."""
    frequencies = profile.frequencies
    bits = (frequencies * np.log2(frequencies / reference)).sum(axis=1)
    sites = profile.excess.clip(0).sum(axis=1) ** 2 / profile.noise.sum(axis=1).clip(1e-9)
    by_chance = (len(reference) - 1) / (2 * np.log(2) * sites.clip(1e-3))
    clear: Floats = (bits - 2 * by_chance).clip(0)
    return clear


LEAST_SEED_Z = 3.0
_MOST_LETTERS = 1_000_000
"""Of each class, in one search. More would not sharpen a matrix; the tests still use them all."""
_WORD_BITS = 15
"""Seeds have up to 7 nucleotides or 3 residues, so that their counts stay in the cache."""


class HeldoutTrial(NamedTuple):
    """A candidate, and its best site in each of the records that its search never saw."""

    fold: tuple[int, int]
    """The number of its split, and of the fold within that."""
    candidate: Candidate
    records: Ints
    margins: Floats
    """By how much each site's score exceeds the threshold."""
    starts: Ints


Search = Callable[[Sample], Iterable[Candidate]]


def run_trials(
    study: Study, counts: Floats, splits: Sequence[Split], search: Search, *, rng: Generator
) -> list[HeldoutTrial]:
    """Search without each fold in turn, and replay the search's erasing on the fold."""
    order = rng.permutation(len(study))

    def try_fold(fold: tuple[int, int]) -> list[HeldoutTrial]:
        split = splits[fold[0]]
        tested = np.flatnonzero((split.folds == fold[1]) & split.counted)
        fitted = _thinned(study, order[split.folds[order] != fold[1]])
        if any(len(np.unique(study.labels[side])) < 2 for side in (tested, fitted)):
            return []
        heldout, trials = Sample.of(study, counts, tested), []
        for candidate in search(Sample.of(study, counts, fitted)):
            scores, starts = heldout.scan(candidate.log_odds)
            margins = scores - candidate.threshold
            trials.append(HeldoutTrial(fold, candidate, tested, margins, starts))
            if candidate.erased:
                heldout.erase(candidate.threshold, len(candidate.log_odds))
        return trials

    folds = [(number, fold) for number, split in enumerate(splits) for fold in range(split.count)]
    return [trial for each in thread_map(try_fold, folds) for trial in each]


def search_enriched(sample: Sample, settings: MotifSettings) -> Iterator[Candidate]:
    """Grow the most enriched words into a motif, erase its sites, and go round again.

    Once a motif owes most of its enrichment to composition, the classes are weighted to have the
    same composition, or its endless variants would crowd out everything else. That alone removes
    a motif that is nothing more, so it is not erased: its many sites would damage real ones.
    """
    levelled = False
    for _ in range(settings.max_motifs):
        checkpoint()
        if (seed := _best_seed(sample, settings)) is None:
            return
        best = refine(sample, seed, settings)._replace(levelled=levelled)
        hits = (sample.scan(best.log_odds).scores >= best.threshold).astype(float)
        if not levelled:
            z = grouped_z(hits, sample.labels, sample.groups)
            strata = match_strata(best.profile.matrix, sample.counts)
            stratified_z = grouped_z(hits, sample.labels, sample.groups, strata)
            if levelled := stratified_z < z / 2:
                sample.weigh(overlap_weights(sample.counts, sample.labels))
                best = best._replace(erased=not is_mere_composition(z, stratified_z))
        if best.erased:
            sample.erase(best.threshold, len(best.log_odds))
        yield best


def _thinned(study: Study, shuffled: Ints) -> Ints:
    """The first of the `shuffled` records of each class, up to `_MOST_LETTERS` of it."""
    labels, lengths = study.labels[shuffled], study.sequences.lengths[shuffled]
    earlier = np.where(labels, np.cumsum(lengths * labels), np.cumsum(lengths * ~labels)) - lengths
    return np.sort(shuffled[earlier < _MOST_LETTERS])


def _best_seed(sample: Sample, settings: MotifSettings) -> Codes | None:
    """The most enriched word of any length, if it is enriched enough."""
    bits = sample.letter_bits
    longest = min(_WORD_BITS // bits, settings.max_width)
    best, best_z = None, LEAST_SEED_Z
    for length in range(max(min(settings.min_width, longest), NARROWEST), longest + 1):
        counts = sample.count_words(length)
        seen = np.flatnonzero(counts[1])
        z = enrichment_z(counts[0, seen], counts[1, seen], sample.totals)
        if z.max(initial=0) > best_z:
            word = seen[z.argmax()] >> bits * np.arange(length)[::-1] & (1 << bits) - 1
            best, best_z = word.astype(np.uint8), float(z.max())
    return best


_LEAST_LIKENESS = 0.7
"""By `align`, for two folds' versions to be one motif."""


class PooledMotif(NamedTuple):
    """A motif of one or more folds. `levelled` is that of its strongest trial."""

    profile: SiteProfile
    evidence: Evidence
    levelled: bool


def pool(
    study: Study,
    folds: Ints,
    trials: list[HeldoutTrial],
    background: Floats,
    settings: MotifSettings,
) -> list[PooledMotif]:
    """The strongest trial takes its like from each other fold; then the strongest of the rest."""
    trials = sorted(trials, key=lambda trial: -trial.candidate.z)
    likeness, shifts = align_profiles([trial.candidate.profile for trial in trials], background)
    waiting, pooled = list(range(len(trials))), []
    while waiting:
        first = waiting[0]
        of_fold = {trials[first].fold: first}
        for other in waiting:
            if likeness[first, other] >= _LEAST_LIKENESS:
                of_fold.setdefault(trials[other].fold, other)
        waiting = [other for other in waiting if other not in of_fold.values()]
        members = [(trials[i], int(shifts[first, i]) * (i != first)) for i in of_fold.values()]
        profile = with_core(_summed(members), background, settings)
        evidence = _evidence(study, folds, members, profile.core.start)
        pooled.append(PooledMotif(profile, evidence, trials[first].candidate.levelled))
    return pooled


def align_profiles(profiles: list[SiteProfile], background: Floats) -> Alignments:
    """Flanks count too, so that two cuts of one motif match."""
    return align([each.frequencies - background for each in profiles], [p.core for p in profiles])


def _summed(members: list[tuple[HeldoutTrial, int]]) -> SiteProfile:
    """The trials' profiles in the columns of the first; each comes with its shift from that."""
    first = members[0][0].candidate.profile
    excess, noise = np.zeros((2, *first.excess.shape))
    for trial, shift in members:
        profile = trial.candidate.profile
        columns = np.arange(len(profile.excess)) + shift
        inside = (columns >= 0) & (columns < len(excess))
        excess[columns[inside]] += profile.excess[inside]
        noise[columns[inside]] += profile.noise[inside]
    # The searches share most of their records, so summing them averages little noise away.
    return replace(first, excess=excess / len(members), noise=noise / len(members))


def _evidence(
    study: Study, folds: Ints, members: list[tuple[HeldoutTrial, int]], core_start: int
) -> Evidence:
    """Where several splits test a record, the middle one of its versions speaks for it."""
    records = np.concatenate([trial.records for trial, _ in members])
    margins = np.concatenate([trial.margins for trial, _ in members])
    starts = np.concatenate([t.starts - shift + core_start - MARGIN for t, shift in members])
    order = np.lexsort((margins, records))
    tested, firsts, votes = np.unique(records[order], return_index=True, return_counts=True)
    middle = order[firsts + votes // 2]
    return Evidence(
        tested,
        study.labels[tested],
        study.groups[tested],
        study.importance[tested],
        folds[tested],
        margins[middle],
        starts[middle],
    )
