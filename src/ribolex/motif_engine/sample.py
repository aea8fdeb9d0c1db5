"""Labelled records laid out for many quick scans, and allowing for their composition."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ribolex.core.arrays import Bools, Codes, Floats, Ints, offsets_of, owners, spans
from ribolex.core.jit import kernel
from ribolex.core.kmers import number_words
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import effective_weights, fit_logistic, sigmoid
from ribolex.core.study import Study
from ribolex.core.threads import chunks
from ribolex.study.controls.given import matched_lengths

NO_SITE = -1e4
"""The score of an unknown letter. No site scores under half of this."""

_TABLE_SIZE = 10_000
"""The most words in one table of scores, which sets how many letters a scan reads at a time."""


class BestSites(NamedTuple):
    """Each record's best score, and where in the record that site starts."""

    scores: Floats
    starts: Ints


class BestSiteScanner:
    """Records laid out for many quick scans, whose letters can be erased."""

    def __init__(self, sequences: Sequences) -> None:
        self.alphabet, self.offsets = sequences.alphabet, sequences.offsets
        self.codes = sequences.codes.copy()
        self._step = int(np.log(_TABLE_SIZE) / np.log(self.alphabet.size + 1))
        self.scores = np.empty(len(self.codes), np.float32)
        """Of the site that starts at each letter, in the last `scan`."""
        self._pack()

    def _pack(self) -> None:
        """Number the word that starts at each letter, so that a scan reads several at a time."""
        padded, base = np.pad(self.codes, (0, self._step - 1)), self.alphabet.size + 1
        self._words = number_words(padded, self._step, base=base, dtype=np.uint16)

    def scan(self, log_odds: Floats) -> BestSites:
        """The best site of each record under a position × letter matrix of scores."""
        pieces = -(-len(log_odds) // self._step)
        padded = np.zeros((pieces * self._step, self.alphabet.size + 1), np.float32)
        padded[: len(log_odds), :-1], padded[: len(log_odds), -1] = log_odds, NO_SITE
        tables = np.zeros((pieces, 1), np.float32)
        for shift in range(self._step):
            tables = (tables[:, :, None] + padded[shift :: self._step, None]).reshape(pieces, -1)
        count = len(self.offsets) - 1
        best = BestSites(np.empty(count, np.float32), np.empty(count, np.int64))
        _scan(self._words, self.offsets, tables, self._step, len(log_odds), self.scores, *best)
        return best

    def erase(self, threshold: float, width: int) -> None:
        """Make unknown every site that reached `threshold` in the last `scan`."""
        starts = np.flatnonzero(self.scores >= threshold)
        for shift in range(width):
            self.codes[starts + shift] = self.alphabet.size
        self._pack()


class Sample(BestSiteScanner):
    """Positives and controls, with a weight each. `counts` is record × letter."""

    def __init__(
        self, sequences: Sequences, labels: Bools, groups: Ints, counts: Floats, importance: Floats
    ) -> None:
        super().__init__(sequences)
        self.labels, self.groups, self.counts = labels, groups, counts
        self.importance = importance
        self.weigh(np.ones(len(labels)))

    @classmethod
    def of(cls, study: Study, counts: Floats, records: Ints) -> Self:
        chosen = study.take(records)
        return cls(
            chosen.sequences, chosen.labels, chosen.groups, counts[records], chosen.importance
        )

    def weigh(self, factors: Floats) -> None:
        """Count each record as its own importance times its factor."""
        importance = self.importance * factors
        self.weights = effective_weights(self.labels, importance, self.groups)
        self.totals: Floats = np.bincount(self.labels, self.weights).astype(float)
        """The weight of the controls, and of the positives."""
        self.background = shares_of((importance * ~self.labels) @ self.counts)

    def count_words(self, length: int) -> Floats:
        """The weight of the controls, and of the positives, that hold each word."""
        counts = np.zeros((2, 1 << self.letter_bits * length))
        last = np.full(counts.shape[1], -1, np.int32)
        records = (self.codes, self.offsets, self.labels, self.weights)
        _count_words(*records, self.alphabet.size, length, self.letter_bits, last, counts)
        return counts

    @property
    def letter_bits(self) -> int:
        return (self.alphabet.size - 1).bit_length()


@kernel
def _scan(
    words: Ints,
    offsets: Ints,
    tables: Floats,
    step: int,
    width: int,
    scores: Floats,
    best_scores: Floats,
    best_starts: Ints,
) -> None:
    for record in range(len(offsets) - 1):
        row = scores[offsets[record] : offsets[record + 1]]
        count = max(len(row) - width + 1, 0)
        for start in range(len(row)):
            row[start] = 0.0 if start < count else NO_SITE
        for piece in range(len(tables)):
            table, ahead = tables[piece], words[offsets[record] + piece * step :]
            for start in range(count):
                row[start] += table[ahead[start]]
        best, where, lot = np.float32(NO_SITE), 0, 0
        for start in range(count):
            if row[start] >= best:
                # Ties go by lot: always taking a run's first site would invent a left flank.
                draw = (offsets[record] + start) * 2654435761 % 4294967291
                draw = draw * (draw >> 12) & 0xFFFFF
                if row[start] > best or draw > lot:
                    best, where, lot = row[start], start, draw
        best_scores[record], best_starts[record] = best, where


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
                index = np.uint32(word)  # Unsigned, so that no time goes on a test for a sign.
                row[index] += weight * (last[index] != record)
                last[index] = record


def level_lengths(sequences: Sequences, labels: Bools) -> Sequences:
    """Hide the ends of records until both classes have one distribution of known lengths.

    Longer records hold more of every word, which must not pass for a motif.
    """
    lengths = sequences.known_lengths
    surplus = np.zeros(len(lengths), np.int64)
    for side in (labels, ~labels):
        own = lengths[side]
        surplus[side] = own - matched_lengths(own, lengths[~side], np.zeros(len(own)))
    if not surplus.any():
        return sequences
    codes, bounds, head = sequences.codes.copy(), offsets_of(lengths), surplus // 2
    known = np.flatnonzero(codes != sequences.alphabet.size)
    for first, count in ((bounds[:-1], head), (bounds[1:] - surplus + head, surplus - head)):
        codes[known[spans(first, count)]] = sequences.alphabet.size
    return replace(sequences, codes=codes)


_STRATA = 20
_NEWTON_STEPS = 6
_RECORDS_PER_CHUNK = 2_000
_ONE_SIDED_Z = 2.33
"""The z of a one-sided test at 0.01."""


def letter_counts(sequences: Sequences) -> Floats:
    """Record × letter."""
    kinds = sequences.alphabet.size + 1
    counts = np.zeros((len(sequences), kinds))
    for chunk in chunks(len(sequences), _RECORDS_PER_CHUNK):
        offsets = sequences.offsets[chunk.start : chunk.stop + 1]
        cells = owners(offsets) * kinds + sequences.codes[offsets[0] : offsets[-1]]
        counts[chunk] = np.bincount(cells, minlength=counts[chunk].size).reshape(-1, kinds)
    return counts[:, :-1]


def shares_of(counts: Floats) -> Floats:
    """Counts as shares along the last axis, none of them zero."""
    shares: Floats = (counts + 1) / (counts + 1).sum(axis=-1, keepdims=True)
    return shares


def match_strata(matrix: Floats, counts: Floats) -> Ints:
    """Class records by how well their letters, shuffled, would match the matrix."""
    return quantile_strata(np.log(shares_of(counts) @ matrix.T).sum(axis=1))


def quantile_strata(values: Floats) -> Ints:
    """Each value's stratum, among strata of about one size. Equal values share one."""
    edges = np.sort(values)[np.arange(1, _STRATA) * len(values) // _STRATA]
    strata: Ints = np.searchsorted(edges, values)
    return strata


def is_mere_composition(z: float, stratified_z: float) -> bool:
    """Whether next to nothing of a motif's enrichment is left among records of like composition."""
    return stratified_z < max(_ONE_SIDED_Z, z / 10)


def overlap_weights(counts: Floats, labels: Bools) -> Floats:
    """Each record's chance of being of the other class, which gives both one mean composition."""
    weights: Floats = np.abs(labels - propensities(counts, labels)).clip(1e-6)
    return weights


def propensities(counts: Floats, labels: Bools) -> Floats:
    """Each record's chance of being a positive, judged by its composition alone.

    It is from a logistic regression with a slight ridge, in which the classes count equally.
    """
    shares = shares_of(counts)
    features = np.column_stack([10 * (shares - shares.mean(axis=0)), np.ones(len(labels))])
    balance = 0.5 / np.where(labels, labels.mean(), 1 - labels.mean())
    return sigmoid(fit_logistic(features, labels, balance, 1, steps=_NEWTON_STEPS).logits)
