"""The exon paper's non-redundant set: one record from each cluster of blastn-like hits."""

import math

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA, reverse_complement
from ribolex.core.arrays import Codes, Ints, components, offsets_of
from ribolex.core.jit import kernel
from ribolex.core.kmers import kmer_codes
from ribolex.core.progress import task
from ribolex.core.sequences import Records, Sequences
from ribolex.core.threads import chunks, thread_map
from ribolex.genome.peak_selection import Selection
from ribolex.study.similarity import chain_words, record_of_letters, similar_clusters

_WORD = 11
_MISMATCH = -3
_BITS = 35
_LAMBDA, _K = 1.374, 0.711
"""Karlin and Altschul's constants for scores of +1 and −3."""
_LEAST_SCORE = math.ceil((_BITS * math.log(2) + math.log(_K)) / _LAMBDA)
_DROP = 11
"""An extension ends this far below its best score."""
_DEPTH = 100
"""How many further places of a word are tried. Beyond that, a family is linked in a chain."""
_DUST_WINDOW = 64
_DUST_LEVEL = 2


def remove_redundant(records: Records, *, rng: Generator) -> Records:
    """Keep one random record of each single-linkage cluster, in input order; the rest merge."""
    kept = np.unique(_representatives(records.sequences, rng))
    ledger = records.ledger.adding(merged=len(records) - len(kept))
    return Records(records.sequences.take(kept), ledger)


def merge_redundant(selection: Selection, codes: Codes, *, rng: Generator) -> Codes:
    """The same for windows around peaks, whose letters are a row each."""
    windows = Sequences.pack(codes.ravel(), offsets_of([codes.shape[1]] * len(codes)))
    return codes[selection.merge_into(_representatives(windows, rng))]


def _representatives(sequences: Sequences, rng: Generator) -> Ints:
    """The record that stands for each. Proteins are clustered as near-copies are."""
    with task("Removing redundant sequences"):
        if sequences.alphabet == RNA:
            clusters = components(len(sequences), *linked_pairs(sequences))
        else:
            clusters = similar_clusters(sequences, ~sequences.loci.placed)
    order = rng.permutation(len(sequences))
    return order[np.unique(clusters[order], return_index=True)[1]][clusters]


def linked_pairs(sequences: Sequences) -> Ints:
    """The pairs, as two rows, with an ungapped alignment of 35 bits around a shared 11-mer.

    As in blastn, both strands are searched, and sequence of low complexity seeds nothing, though
    alignments may run through it.
    """
    count, seeds = len(sequences), sequences.codes.copy()
    _mask_low_complexity(kmer_codes(sequences, 3), sequences.offsets, np.zeros(65, np.int64), seeds)
    strands = _both_strands(sequences.codes, sequences.lengths)
    following = chain_words(_both_strands(seeds, sequences.lengths), "1" * _WORD)
    index = (strands.codes, strands.offsets, record_of_letters(strands), following)
    sources = np.append(np.arange(count), np.arange(count)[::-1])

    def search(chunk: slice) -> Ints:
        partners = np.full((chunk.stop - chunk.start, _DEPTH), -1, np.int32)
        _find_hits(*index, chunk.start, np.full(len(strands), -1, np.int32), partners)
        rows, slots = np.nonzero(partners >= 0)
        low, high = np.sort(sources[[rows + chunk.start, partners[rows, slots]]], axis=0)
        return np.unique((low * count + high)[low < high])

    pairs = np.concatenate([np.zeros(0, np.int64), *thread_map(search, chunks(len(strands), 4096))])
    return np.stack(np.divmod(np.unique(pairs), max(count, 1)))


def _both_strands(codes: Codes, lengths: Ints) -> Sequences:
    """The records, then their reverse complements from last to first."""
    both = np.append(codes, reverse_complement(codes))
    return Sequences.pack(both, offsets_of(np.append(lengths, lengths[::-1])))


@kernel
def _mask_low_complexity(triplets: Ints, offsets: Ints, counts: Ints, codes: Codes) -> None:
    """Make unknown, after DUST, each stretch with over two pairs of equal triplets a triplet.

    From each start, the stretch ends where that score is highest. It is masked if it begins and
    ends with a triplet that it repeats, so ordinary flanks stay out of it.
    """
    for record in range(len(offsets) - 1):
        for start in range(offsets[record], offsets[record + 1]):
            stop = min(start + _DUST_WINDOW - 2, offsets[record + 1] - 2)
            pairs, best, end = 0, float(_DUST_LEVEL), start
            for position in range(start, stop):
                triplet = triplets[position]
                pairs += counts[triplet] if triplet < 64 else 0
                counts[triplet] += 1
                span = position - start
                if pairs > best * span and (counts[triplets[start]] - 1) * span >= pairs:
                    best, end = pairs / span, position + 3
            for position in range(start, stop):
                counts[triplets[position]] = 0
            for position in range(start, end):
                codes[position] = 4


@kernel
def _find_hits(
    codes: Codes,
    offsets: Ints,
    owner: Ints,
    following: Ints,
    first: int,
    linked: Ints,
    partners: Ints,
) -> None:
    for row in range(len(partners)):
        record, found = first + row, 0
        start, end = offsets[record], offsets[record + 1]
        linked[record] = record
        for here in range(start, end):
            there = here
            for _ in range(_DEPTH):
                there = following[there]
                if there < 0 or found == _DEPTH:
                    break
                other = owner[there]
                if linked[other] == record:
                    continue
                behind = min(here - start, there - offsets[other])
                ahead = min(end - here, offsets[other + 1] - there)
                score = _extend(codes, here, there, ahead, 1)
                if score + _extend(codes, here - 1, there - 1, behind, -1) >= _LEAST_SCORE:
                    partners[row, found], linked[other] = other, record
                    found += 1


@kernel
def _extend(codes: Codes, here: int, there: int, room: int, step: int) -> int:
    """The best score of an ungapped extension in one direction, or any that is high enough."""
    score = best = 0
    for i in range(room):
        score += 1 if 4 > codes[here + i * step] == codes[there + i * step] else _MISMATCH
        best = max(best, score)
        if score < best - _DROP or best >= _LEAST_SCORE:
            break
    return best
