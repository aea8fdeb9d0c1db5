"""One search for motifs in each fold's training records, tested on the fold itself."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Codes, Floats, Ints
from ribolex.core.jit import kernel
from ribolex.core.metrics import grouped_z
from ribolex.core.study import Study
from ribolex.core.threads import checkpoint, thread_map
from ribolex.motif_engine.composition import is_mere_composition, match_strata, overlap_weights
from ribolex.motif_engine.refine import Candidate, refine
from ribolex.motif_engine.sample import Sample, enrichment_z
from ribolex.options.motifs import NARROWEST, MotifSettings

_LEAST_SEED_Z = 3.0
_STARTS, _FEW_LETTERS = 3, 250_000
"""In a small sample the best word is a poor guide, and trying several costs little."""
_MOST_LETTERS = 1_000_000
"""Of each class, in one search. More would not sharpen a matrix; the tests still use them all."""
_WORD_BITS = 15
"""Seeds have up to 7 nucleotides or 3 residues, so that their counts stay in the cache."""


class Seed(NamedTuple):
    word: Codes
    z: float


class _Round(NamedTuple):
    """A search's motif, whether composition was levelled for it, and whether it was erased."""

    candidate: Candidate
    levelled: bool
    erased: bool


class Trial(NamedTuple):
    """A candidate, and its best site in each of the records that its search never saw."""

    fold: int
    candidate: Candidate
    levelled: bool
    """Whether its search had weighted the classes to one composition."""
    records: Ints
    margins: Floats
    """By how much each site's score exceeds the threshold."""
    starts: Ints


def run_trials(
    study: Study,
    counts: Floats,
    folds: Ints,
    counted: Bools,
    settings: MotifSettings,
    *,
    rng: Generator,
) -> list[Trial]:
    """Search without each fold in turn, and replay the search's erasing on the fold."""
    order = rng.permutation(len(study))

    def sample_of(records: Ints) -> Sample:
        labels, groups = study.labels[records], study.groups[records]
        return Sample(study.sequences.take(records), labels, groups, counts[records])

    def try_fold(fold: int) -> list[Trial]:
        tested = np.flatnonzero((folds == fold) & counted)
        fitted = _thinned(study, order[folds[order] != fold])
        if any(len(np.unique(study.labels[side])) < 2 for side in (tested, fitted)):
            return []
        heldout, trials = sample_of(tested), []
        for candidate, levelled, erased in _search(sample_of(fitted), settings):
            scores, starts = heldout.scan(candidate.log_odds)
            margins = scores - candidate.threshold
            trials.append(Trial(fold, candidate, levelled, tested, margins, starts))
            if erased:
                heldout.erase(candidate.threshold, len(candidate.log_odds))
        return trials

    return [trial for each in thread_map(try_fold, np.unique(folds).tolist()) for trial in each]


def _search(sample: Sample, settings: MotifSettings) -> Iterator[_Round]:
    """Grow the most enriched words into a motif, erase its sites, and go round again.

    Once a motif owes most of its enrichment to composition, the classes are weighted to have the
    same composition, or its endless variants would crowd out everything else. That alone removes
    a motif that is nothing more, so it is not erased: its many sites would damage real ones.
    """
    starts, levelled = _STARTS if len(sample.codes) < _FEW_LETTERS else 1, False
    for _ in range(settings.max_motifs):
        checkpoint()
        seeds = [seed for seed in best_seeds(sample, settings)[:starts] if seed.z >= _LEAST_SEED_Z]
        if not seeds:
            return
        best = max((refine(sample, seed.word, settings) for seed in seeds), key=lambda c: c.z)
        hits = (sample.scan(best.log_odds).scores >= best.threshold).astype(float)
        outcome = _Round(best, levelled, erased=True)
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


def _thinned(study: Study, shuffled: Ints) -> Ints:
    """The first of the `shuffled` records of each class, up to `_MOST_LETTERS` of it."""
    labels, lengths = study.labels[shuffled], study.sequences.lengths[shuffled]
    earlier = np.where(labels, np.cumsum(lengths * labels), np.cumsum(lengths * ~labels)) - lengths
    return np.sort(shuffled[earlier < _MOST_LETTERS])


def best_seeds(sample: Sample, settings: MotifSettings) -> list[Seed]:
    """The most enriched word of each length, best first."""
    bits = (sample.alphabet.size - 1).bit_length()
    longest = min(_WORD_BITS // bits, settings.max_width)
    seeds = []
    for length in range(max(min(settings.min_width, longest), NARROWEST), longest + 1):
        counts = count_words(sample, length, bits)
        seen = np.flatnonzero(counts[1])
        if seen.size:
            z = enrichment_z(counts[0, seen], counts[1, seen], sample.totals)
            word = seen[z.argmax()] >> bits * np.arange(length)[::-1] & (1 << bits) - 1
            seeds.append(Seed(word.astype(np.uint8), float(z.max())))
    return sorted(seeds, key=lambda seed: -seed.z)


def count_words(sample: Sample, length: int, bits: int) -> Floats:
    """The weight of the controls, and of the positives, that hold each word."""
    counts = np.zeros((2, 1 << bits * length))
    last = np.full(counts.shape[1], -1, np.int32)
    records = (sample.codes, sample.offsets, sample.labels, sample.weights)
    _count_words(*records, sample.alphabet.size, length, bits, last, counts)
    return counts


@kernel
def _count_words(
    codes: Codes,
    offsets: Ints,
    labels: Bools,
    weights: Floats,
    size: int,
    length: int,
    bits: int,
    last: Ints,
    counts: Floats,
) -> None:
    mask = len(last) - 1
    for record in range(len(labels)):
        row, weight = counts[1 if labels[record] else 0], weights[record]
        letters = codes[offsets[record] : offsets[record + 1]]
        word = known = 0
        for position in range(len(letters)):
            known = known + 1 if letters[position] < size else 0
            word = (word << bits | letters[position] & (1 << bits) - 1) & mask
            if known >= length:
                row[word] += weight * (last[word] != record)
                last[word] = record
