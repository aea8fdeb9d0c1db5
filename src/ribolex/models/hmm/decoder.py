"""Forward, backward and Viterbi, for any HMM over small integer symbols.

Forward and backward take a block of sequences side by side, one in each lane, so that every
transition is one vector operation. A lane whose sequence has ended reads the last column of the
emission table, which is zero. Transitions that share an end are taken four at a time, so `forward`
wants them in order of target, and `backward` in order of source.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Codes, Floats, Ints, gather, offsets_of, spans
from ribolex.core.jit import kernel, vector_kernel
from ribolex.core.threads import chunks, thread_map

FLOOR = np.float32(1e-24)
"""Added to every scaled probability, so that none underflows and no reciprocal overflows."""

_ZERO, _ONE = np.float32(0), np.float32(1)


@kernel
def forward(
    symbols: Codes,
    starts: Ints,
    lengths: Ints,
    initial: Floats,
    targets: Ints,
    sources: Ints,
    weights: Floats,
    table: Floats,
    read: Codes,
    alpha: Floats,
    scale: Floats,
    log_likelihood: Floats,
) -> None:
    """Fill `alpha` (step × state × lane), and `read` and `scale` (step × lane).

    Steps wrap around, so two rows are enough where only `log_likelihood` is wanted.
    """
    rows, states, lanes = alpha.shape
    product = np.ones(lanes)
    for step in range(lengths[0]):
        now, before = step % rows, (step - 1) % rows
        for lane in range(lanes):
            inside = step < lengths[lane]
            read[now, lane] = symbols[starts[lane] + step] if inside else table.shape[1] - 1
            scale[now, lane] = _ZERO
        for state in range(states):
            start = FLOOR if step else initial[state] + FLOOR
            for lane in range(lanes):
                alpha[now, state, lane] = start
        edge = 0
        while step and edge < len(weights):
            target, i, u = targets[edge], sources[edge], weights[edge]
            if edge + 3 < len(weights) and targets[edge + 3] == target:
                j, k, m = sources[edge + 1], sources[edge + 2], sources[edge + 3]
                v, w, x = weights[edge + 1], weights[edge + 2], weights[edge + 3]
                for lane in range(lanes):
                    pair = u * alpha[before, i, lane] + v * alpha[before, j, lane]
                    other = w * alpha[before, k, lane] + x * alpha[before, m, lane]
                    alpha[now, target, lane] += pair + other
                edge += 4
            else:
                for lane in range(lanes):
                    alpha[now, target, lane] += u * alpha[before, i, lane]
                edge += 1
        for state in range(states):
            for lane in range(lanes):
                alpha[now, state, lane] *= table[state, read[now, lane]]
            for lane in range(lanes):
                scale[now, lane] += alpha[now, state, lane]
        for lane in range(lanes):
            total = scale[now, lane] if scale[now, lane] > _ZERO else _ONE
            product[lane] *= total
            scale[now, lane] = _ONE / total
        for state in range(states):
            for lane in range(lanes):
                alpha[now, state, lane] *= scale[now, lane]
        if step % 8 == 7:  # Eight float32 factors cannot leave the range of a float64.
            for lane in range(lanes):
                log_likelihood[lane] += math.log(product[lane])
                product[lane] = 1.0
    for lane in range(lanes):
        log_likelihood[lane] += math.log(product[lane])


@vector_kernel
def backward(
    lengths: Ints,
    sources: Ints,
    targets: Ints,
    weights: Floats,
    table: Floats,
    read: Codes,
    alpha: Floats,
    scale: Floats,
    beta: Floats,
    ahead: Floats,
    passed: Floats,
    emitted: Floats,
) -> None:
    """Turn `alpha` into posteriors, and add up each transition's and symbol × state's use.

    `beta` and `ahead` (state × lane) are room to work in, and `ahead` starts as zeros.
    """
    _, states, lanes = alpha.shape
    for step in range(lengths[0] - 1, -1, -1):
        for state in range(states):
            for lane in range(lanes):
                beta[state, lane] = _ONE if step == lengths[lane] - 1 else FLOOR
        edge = 0
        while edge < len(weights):
            source, i, u = sources[edge], targets[edge], weights[edge]
            first = second = third = fourth = _ZERO
            if edge + 3 < len(weights) and sources[edge + 3] == source:
                j, k, m = targets[edge + 1], targets[edge + 2], targets[edge + 3]
                v, w, x = weights[edge + 1], weights[edge + 2], weights[edge + 3]
                for lane in range(lanes):
                    a, b, c, d = ahead[i, lane], ahead[j, lane], ahead[k, lane], ahead[m, lane]
                    here = alpha[step, source, lane]
                    beta[source, lane] += u * a + v * b + w * c + x * d
                    first, second = first + here * a, second + here * b
                    third, fourth = third + here * c, fourth + here * d
                passed[edge] += u * first
                passed[edge + 1] += v * second
                passed[edge + 2] += w * third
                passed[edge + 3] += x * fourth
                edge += 4
            else:
                for lane in range(lanes):
                    beta[source, lane] += u * ahead[i, lane]
                    first += alpha[step, source, lane] * ahead[i, lane]
                passed[edge] += u * first
                edge += 1
        for state in range(states):
            for lane in range(lanes):
                alpha[step, state, lane] *= beta[state, lane]
            for lane in range(lanes):
                emission = table[state, read[step, lane]]
                ahead[state, lane] = beta[state, lane] * scale[step, lane] * emission
        for lane in range(lanes):
            symbol = read[step, lane]
            for state in range(states):
                emitted[symbol, state] += alpha[step, state, lane]


@kernel
def viterbi(
    symbols: Codes,
    offsets: Ints,
    initial: Floats,
    sources: Ints,
    targets: Ints,
    weights: Floats,
    table: Floats,
    best: Floats,
    came_from: Codes,
    path: Codes,
) -> None:
    """Write each sequence's most probable states to `path`. Probabilities are logarithms.

    `best` (2 × state) and `came_from` (step × state) are room to work in.
    """
    states = len(initial)
    for record in range(len(offsets) - 1):
        start, length = offsets[record], offsets[record + 1] - offsets[record]
        for step in range(length):
            now = step % 2
            for state in range(states):
                best[now, state] = -math.inf if step else initial[state]
            for edge in range(len(weights) if step else 0):
                score = best[1 - now, sources[edge]] + weights[edge]
                if score > best[now, targets[edge]]:
                    best[now, targets[edge]] = score
                    came_from[step, targets[edge]] = sources[edge]
            for state in range(states):
                best[now, state] += table[state, symbols[start + step]]
        last = 0
        for state in range(states):
            if best[(length - 1) % 2, state] > best[(length - 1) % 2, last]:
                last = state
        for step in range(length - 1, -1, -1):
            path[start + step] = last
            last = came_from[step, last]


@kernel
def extend_paths(
    entries: Floats,
    sources: Ints,
    targets: Ints,
    weights: Floats,
    table: Floats,
    shorter: Floats,
    longer: Floats,
) -> None:
    """Allow each best path one more letter, for all positions at once.

    `table` is state × position, and `shorter` and `longer` hold the scores of the best paths that
    end in each state at each position. Probabilities are logarithms.
    """
    states, positions = table.shape
    for state in range(states):
        entry = entries[state]
        for position in range(positions):
            longer[state, position] = entry
    for edge in range(len(weights)):
        before, after, weight = shorter[sources[edge]], longer[targets[edge], 1:], weights[edge]
        for position in range(positions - 1):
            score = before[position] + weight
            after[position] = score if score > after[position] else after[position]
    for state in range(states):
        for position in range(positions):
            longer[state, position] += table[state, position]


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
            viterbi(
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
        forward(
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
        backward(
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
