"""Likelihoods, expected counts and decoding, for any HMM over small integer symbols."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Codes, Floats, Ints, gather, offsets_of, spans
from ribolex.core.threads import chunks, thread_map
from ribolex.models.hmm import kernels

_LANES = 128
_BLOCK_LETTERS = 2**16


@dataclass(frozen=True, eq=False)
class Symbols:
    """Sequence `i` is `symbols[offsets[i]:offsets[i + 1]]`."""

    symbols: Codes
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def blocks(self) -> list[Ints]:
        """The non-empty sequences, in groups of like length with the longest first."""
        order = np.argsort(-self.lengths, kind="stable")[: np.count_nonzero(self.lengths)]
        blocks: list[Ints] = []
        while len(order):
            lanes = min(max(_BLOCK_LETTERS // int(self.lengths[order[0]]), 1), _LANES)
            blocks.append(order[:lanes])
            order = order[lanes:]
        return blocks

    def take(self, indices: Ints) -> Symbols:
        lengths = self.lengths[indices]
        return Symbols(gather(self.symbols, self.offsets[indices], lengths), offsets_of(lengths))


class Counts(NamedTuple):
    """How often each part of an HMM is expected to be used."""

    log_likelihood: float
    initial: Floats
    transitions: Floats
    emissions: Floats
    """State × symbol."""


def edges_of(transitions: Floats) -> tuple[Ints, Ints, Floats]:
    """The source, target and probability of each non-zero transition, as the kernels take them."""
    sources, targets = np.nonzero(transitions)
    weights = transitions[sources, targets].astype(np.float32)
    return sources.astype(np.uint16), targets.astype(np.uint16), weights


class Decoder:
    """An HMM laid out for the kernels, which visit only its non-zero transitions.

    `table` is state × symbol. Its rows need not sum to 1: a column of ones is missing data, and
    dividing a column by a constant turns likelihoods into odds without changing any posterior.
    """

    def __init__(self, initial: Floats, transitions: Floats, table: Floats) -> None:
        self._states = len(initial)
        self._initial = initial.astype(np.float32)
        self._edges, self._inward = edges_of(transitions), edges_of(transitions.T)
        self._table = np.zeros((self._states, table.shape[1] + 1), np.float32)
        self._table[:, :-1] = table

    def log_likelihoods(self, text: Symbols) -> Floats:
        """One for each sequence, in memory that does not grow with its length."""
        found = np.zeros(len(text))

        def fill(block: Ints) -> None:
            found[block] = self._forward(text, block, 2)[0]

        thread_map(fill, text.blocks)
        return found

    def counts(self, text: Symbols) -> Counts:
        """The expectation step of Baum-Welch."""
        parts = thread_map(lambda block: self._smooth(text, block)[0], text.blocks)
        return Counts._make(map(sum, zip(*parts, strict=True)))

    def posteriors(self, text: Symbols) -> Floats:
        """Letter × state: the probability of each state, given the letter's whole sequence."""
        found = np.empty((len(text.symbols), self._states), np.float32)

        def fill(block: Ints) -> None:
            lengths = text.lengths[block]
            by_lane = self._smooth(text, block)[1].transpose(2, 0, 1)
            inside = np.arange(lengths[0]) < lengths[:, None]
            found[spans(text.offsets[block], lengths)] = by_lane[inside]

        thread_map(fill, text.blocks)
        return found

    def viterbi(self, text: Symbols) -> Codes:
        """The state of each letter on its sequence's most probable path."""
        path = np.empty(len(text.symbols), np.uint8)
        sources, targets, weights = self._edges
        initial, weights, table = (
            np.log(np.maximum(p, 1e-300, dtype=np.float64))
            for p in (self._initial, weights, self._table)
        )

        def fill(records: slice) -> None:
            offsets = text.offsets[records.start : records.stop + 1]
            best = np.zeros((2, self._states))
            came_from = np.zeros((text.lengths[records].max(), self._states), np.uint8)
            kernels.viterbi(
                text.symbols, offsets, initial, sources, targets, weights, table, best, came_from,
                path,
            )  # fmt: skip

        thread_map(fill, chunks(len(text), _LANES))
        return path

    def _forward(
        self, text: Symbols, block: Ints, rows: int
    ) -> tuple[Floats, Codes, Floats, Floats]:
        lanes = len(block)
        read, scale = np.empty((rows, lanes), np.uint8), _aligned(rows, lanes)
        alpha, log_likelihoods = _aligned(rows, self._states, lanes), np.zeros(lanes)
        kernels.forward(
            text.symbols, text.offsets[block], text.lengths[block], self._initial, *self._inward,
            self._table, read, alpha, scale, log_likelihoods,
        )  # fmt: skip
        return log_likelihoods, read, alpha, scale

    def _smooth(self, text: Symbols, block: Ints) -> tuple[Counts, Floats]:
        """A block's counts, and its posteriors as step × state × lane."""
        lengths = text.lengths[block]
        log_likelihoods, read, alpha, scale = self._forward(text, block, lengths[0])
        beta, ahead = _aligned(2, self._states, len(block))
        ahead[:] = 0
        sources, targets, _ = self._edges
        passed, emitted = np.zeros(len(sources)), np.zeros(self._table.shape[::-1])
        kernels.backward(
            lengths, *self._edges, self._table, read, alpha, scale, beta, ahead, passed, emitted
        )
        transitions = np.zeros((self._states, self._states))
        transitions[sources, targets] = passed
        initial = alpha[0].sum(axis=1, dtype=np.float64)
        return Counts(float(log_likelihoods.sum()), initial, transitions, emitted[:-1].T), alpha


def _aligned(*shape: int) -> Floats:
    """An empty float32 array that starts on a cache line, so that no vector straddles two."""
    room = np.empty(math.prod(shape) + 16, np.float32)
    skipped = -room.ctypes.data % 64 // 4
    return room[skipped : skipped - 16].reshape(shape)
