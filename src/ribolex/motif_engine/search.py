"""A search for motifs in each fold's training records, and joining the folds' versions of one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Codes, Floats, Ints
from ribolex.core.kmers import kmer_letters
from ribolex.core.metrics import grouped_z
from ribolex.core.study import Study
from ribolex.core.threads import checkpoint, thread_map
from ribolex.motif_engine.compare import Alignments, align
from ribolex.motif_engine.evidence import Evidence
from ribolex.motif_engine.other_proteins import WORD, OtherProteins
from ribolex.motif_engine.refine import MARGIN, Candidate, Profile, refine, with_core
from ribolex.motif_engine.sample import (
    Sample,
    enrichment_z,
    is_mere_composition,
    match_strata,
    overlap_weights,
)
from ribolex.options.results import NARROWEST, MotifSettings
from ribolex.study.folds import Split

SECOND_LOOKS = 2
"""Rounds of the search beneath what other proteins share."""

_LEAST_SEED_Z = 3.0
_LEAST_DEPARTURE, _AMPLE_Z = 1.5, 7.0
"""A second look starts from the word with the greatest departure × z, with z capped."""
_MOST_LETTERS = 1_000_000
"""Of each class, in one search. More would not sharpen a matrix; the tests still use them all."""
_WORD_BITS = 15
"""Seeds have up to 7 nucleotides or 3 residues, so that their counts stay in the cache."""


class Seed(NamedTuple):
    word: Codes
    z: float


class Round(NamedTuple):
    """A search's motif, whether composition was levelled for it, and whether it was erased."""

    candidate: Candidate
    levelled: bool
    erased: bool


class Trial(NamedTuple):
    """A candidate, and its best site in each of the records that its search never saw."""

    fold: tuple[int, int]
    """The number of its split, and of the fold within that."""
    candidate: Candidate
    levelled: bool
    """Whether its search had weighted the classes to one composition."""
    records: Ints
    margins: Floats
    """By how much each site's score exceeds the threshold."""
    starts: Ints


Search = Callable[[Sample], Iterable[Round]]


def run_trials(
    study: Study, counts: Floats, splits: Sequence[Split], search: Search, *, rng: Generator
) -> list[Trial]:
    """Search without each fold in turn, and replay the search's erasing on the fold."""
    order = rng.permutation(len(study))

    def try_fold(fold: tuple[int, int]) -> list[Trial]:
        split = splits[fold[0]]
        tested = np.flatnonzero((split.folds == fold[1]) & split.counted)
        fitted = _thinned(study, order[split.folds[order] != fold[1]])
        if any(len(np.unique(study.labels[side])) < 2 for side in (tested, fitted)):
            return []
        heldout, trials = Sample.of(study, counts, tested), []
        for candidate, levelled, erased in search(Sample.of(study, counts, fitted)):
            scores, starts = heldout.scan(candidate.log_odds)
            margins = scores - candidate.threshold
            trials.append(Trial(fold, candidate, levelled, tested, margins, starts))
            if erased:
                heldout.erase(candidate.threshold, len(candidate.log_odds))
        return trials

    folds = [(number, fold) for number, split in enumerate(splits) for fold in range(split.count)]
    return [trial for each in thread_map(try_fold, folds) for trial in each]


def search_enriched(sample: Sample, settings: MotifSettings) -> Iterator[Round]:
    """Grow the most enriched words into a motif, erase its sites, and go round again.

    Once a motif owes most of its enrichment to composition, the classes are weighted to have the
    same composition, or its endless variants would crowd out everything else. That alone removes
    a motif that is nothing more, so it is not erased: its many sites would damage real ones.
    """
    levelled = False
    for _ in range(settings.max_motifs):
        checkpoint()
        seeds = best_seeds(sample, settings)
        if not seeds or seeds[0].z < _LEAST_SEED_Z:
            return
        best = refine(sample, seeds[0].word, settings)
        hits = (sample.scan(best.log_odds).scores >= best.threshold).astype(float)
        outcome = Round(best, levelled, erased=True)
        if not levelled:
            z = grouped_z(hits, sample.labels, sample.groups)
            strata = match_strata(best.profile.matrix, sample.counts)
            stratified_z = grouped_z(hits, sample.labels, sample.groups, strata)
            if levelled := stratified_z < z / 2:
                sample.weigh(overlap_weights(sample.counts, sample.labels))
                outcome = outcome._replace(erased=not is_mere_composition(z, stratified_z))
        if outcome.erased:
            sample.erase(best.threshold, len(best.log_odds))
        yield outcome


def search_particular(
    sample: Sample, settings: MotifSettings, others: OtherProteins
) -> Iterator[Round]:
    """Grow the enriched words that other proteins' sites least predict.

    The classes are weighted to one composition first, or each would grow into the background.
    """
    departures, (controls, positives) = others.word_departures(sample), sample.count_words(WORD)
    z = enrichment_z(controls, positives, sample.totals)
    sample.weigh(overlap_weights(sample.counts, sample.labels))
    before = sample.count_words(WORD)[1]
    for _ in range(SECOND_LOOKS):
        checkpoint()
        unerased = sample.count_words(WORD)[1] >= before / 2
        usable = unerased & (z >= _LEAST_SEED_Z) & (departures >= _LEAST_DEPARTURE)
        if not usable.any():
            return
        word = int((usable * departures * z.clip(None, _AMPLE_Z)).argmax())
        best = refine(sample, kmer_letters(word, WORD), settings)
        sample.scan(best.log_odds)
        sample.erase(best.threshold, len(best.log_odds))
        yield Round(best, levelled=True, erased=True)


def _thinned(study: Study, shuffled: Ints) -> Ints:
    """The first of the `shuffled` records of each class, up to `_MOST_LETTERS` of it."""
    labels, lengths = study.labels[shuffled], study.sequences.lengths[shuffled]
    earlier = np.where(labels, np.cumsum(lengths * labels), np.cumsum(lengths * ~labels)) - lengths
    return np.sort(shuffled[earlier < _MOST_LETTERS])


def best_seeds(sample: Sample, settings: MotifSettings) -> list[Seed]:
    """The most enriched word of each length, best first."""
    bits = sample.letter_bits
    longest = min(_WORD_BITS // bits, settings.max_width)
    seeds = []
    for length in range(max(min(settings.min_width, longest), NARROWEST), longest + 1):
        counts = sample.count_words(length)
        seen = np.flatnonzero(counts[1])
        if seen.size:
            z = enrichment_z(counts[0, seen], counts[1, seen], sample.totals)
            word = seen[z.argmax()] >> bits * np.arange(length)[::-1] & (1 << bits) - 1
            seeds.append(Seed(word.astype(np.uint8), float(z.max())))
    return sorted(seeds, key=lambda seed: -seed.z)


_LEAST_LIKENESS = 0.7
"""By `align`, for two folds' versions to be one motif."""


class Pooled(NamedTuple):
    """A motif of one or more folds. `levelled` is that of its strongest trial."""

    profile: Profile
    evidence: Evidence
    levelled: bool


def pool(
    study: Study, folds: Ints, trials: list[Trial], background: Floats, settings: MotifSettings
) -> list[Pooled]:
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
        pooled.append(Pooled(profile, evidence, trials[first].levelled))
    return pooled


def align_profiles(profiles: list[Profile], background: Floats) -> Alignments:
    """Flanks count too, so that two cuts of one motif match."""
    return align([each.frequencies - background for each in profiles], [p.core for p in profiles])


def _summed(members: list[tuple[Trial, int]]) -> Profile:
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
    study: Study, folds: Ints, members: list[tuple[Trial, int]], core_start: int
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
