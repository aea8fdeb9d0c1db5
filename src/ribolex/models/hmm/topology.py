"""An HMM's background, states and probabilities, and the pair of HMMs that scores a sequence."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ribolex.core.arrays import Bools, Codes, Floats, Ints
from ribolex.core.sequences import Sequences
from ribolex.models.hmm.decoder import Decoder, Symbols

_PSEUDOCOUNTS = 20


def normalised(weights: Floats) -> Floats:
    """Rows that sum to 1. An empty row goes to its first column, as a state to the background."""
    totals = weights.sum(axis=-1, keepdims=True)
    shares: Floats = weights / np.maximum(totals, 1e-300)
    shares[..., :1] += totals == 0
    return shares


def chain_order(size: int) -> int:
    """Two letters of context for RNA; none for protein, whose neighbours matter little."""
    return 2 if size <= 4 else 0


def read_symbols(sequences: Sequences) -> Symbols:
    """Each letter with its context, as a number in base `size + 1` whose last digit is the letter.

    The extra digit is an unknown letter, or the void before a record.
    """
    codes, offsets, size = sequences.codes, sequences.offsets, sequences.alphabet.size
    symbols, earlier = codes.copy(), codes
    firsts = offsets[offsets < len(codes)]
    for distance in range(1, chain_order(size) + 1):
        earlier = np.roll(earlier, 1)
        earlier[firsts] = size
        symbols += earlier * np.uint8((size + 1) ** distance)
    return Symbols(symbols, offsets)


@dataclass(frozen=True, eq=False)
class Background:
    """The controls' Markov chain, against which every likelihood is an odds.

    Real RNA has strong preferences between neighbours, such as its lack of CG. Were the background
    to ignore them, Baum-Welch would spend its states on those before it found any motif.
    """

    chain: Floats
    """Context × letter: P(letter | the letters before it). The last context is the empty one."""

    @classmethod
    def fit(cls, controls: Sequences) -> Self:
        """Each context's letters are shrunk toward those of the next shorter context."""
        size = controls.alphabet.size
        order = chain_order(size)
        counts = np.bincount(read_symbols(controls).symbols, minlength=(size + 1) ** (order + 1))
        counts = counts.reshape((size + 1,) * (order + 1))[..., :size]
        chain = np.full(size, 1 / size)
        for dropped in range(order, -1, -1):
            shorter = chain
            chain = normalised(counts.sum(axis=tuple(range(dropped))) + _PSEUDOCOUNTS * shorter)
            if dropped < order:
                chain[size] = shorter
        return cls(chain.reshape(-1, size))

    @property
    def size(self) -> int:
        return int(self.chain.shape[1])

    @property
    def composition(self) -> Floats:
        """Each letter's probability, whatever comes before it."""
        return np.asarray(self.chain[-1])

    def table(self, flanks: Floats, emissions: Floats) -> Floats:
        """State × symbol: odds against the chain. State 0 emits `flanks`."""
        odds = np.ones((len(emissions), len(self.chain), self.size + 1))
        odds[0, :, :-1] = flanks / self.chain
        odds[1:, :, :-1] = emissions[1:, None] / self.chain
        return odds.reshape(len(emissions), -1)

    def by_context(self, counts: Floats) -> Floats:
        """State × context × letter from state × symbol; unknown letters are left out."""
        return counts.reshape(len(counts), -1, self.size + 1)[..., :-1]

    def tilted(self, counts: Floats) -> Floats:
        """The chain, bent to the letters and pairs of letters in context × letter counts.

        Longer words are left for the motif's states to explain.
        """
        shape = (-1, min(len(self.chain), self.size + 1), self.size)
        chain, counts = self.chain.reshape(shape), counts.reshape(shape)
        expected = (chain * counts.sum(axis=2, keepdims=True)).sum(axis=0)
        tilt = (counts.sum(axis=0) + _PSEUDOCOUNTS) / (expected + _PSEUDOCOUNTS)
        return normalised(chain * tilt).reshape(self.chain.shape)

    def letters(self, text: Symbols) -> Codes:
        return np.asarray(text.symbols % (self.size + 1))

    def log_probabilities(self, text: Symbols) -> Floats:
        """Of each letter given its context; 0 for an unknown letter."""
        return np.asarray(np.pad(np.log(self.chain), ((0, 0), (0, 1))).ravel()[text.symbols])


_DOUBT = 0.1
"""The chance that a record of the usual length is not cut as the training sequences were."""


@dataclass(frozen=True, eq=False)
class Topology:
    """State 0 is always the background."""

    initial: Floats
    transitions: Floats
    emissions: Floats
    """State × letter."""
    flanks: Floats
    """Context × letter: what state 0 really emits. Its row of `emissions` only sums that up."""

    @classmethod
    def of(cls, *weights: Floats) -> Self:
        """From the four parts, in any scale."""
        return cls(*map(normalised, weights))

    @classmethod
    def empty(cls, background: Background) -> Self:
        """The background alone."""
        return cls(np.ones(1), np.ones((1, 1)), background.composition[None], background.chain)

    @property
    def parts(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.initial, self.transitions, self.emissions, self.flanks

    @property
    def size(self) -> int:
        """States besides the background."""
        return len(self.initial) - 1

    @property
    def reachable(self) -> Bools:
        reached = self.initial > 0
        for _ in range(self.size):
            reached = reached | (reached @ self.transitions > 0)
        return reached

    def take(self, states: Ints | Bools) -> Self:
        transitions = self.transitions[states][:, states]
        return self.of(self.initial[states], transitions, self.emissions[states], self.flanks)

    def decoder(self, background: Background) -> Decoder:
        """One whose likelihoods are odds against the controls' chain."""
        table = background.table(self.flanks, self.emissions)
        return Decoder(self.initial, self.transitions, table)

    def opened(self, usual: float, length: float) -> Self:
        """The HMM for a record of `length` letters, where it was fitted on `usual` letters.

        The motif may start anywhere and break off anywhere, even if it filled the training
        sequences. A longer record is expected to hold no more sites, so that length earns nothing.
        """
        initial, transitions = self.initial.copy(), self.transitions.copy()
        initial[1:] *= min(usual / length, 1) * (1 - _DOUBT)
        entries = transitions[0, 1:] * usual + self.initial[1:] - initial[1:]
        transitions[0, 1:] = entries / np.maximum(length, 2 * entries.sum())
        transitions[1:, 0] += max(1 - usual / length, _DOUBT) / usual
        initial[0], transitions[0, 0] = 1 - initial[1:].sum(), 1 - transitions[0, 1:].sum()
        return self.of(initial, transitions, self.emissions, self.flanks)


_STEPS_AN_OCTAVE = 8


@dataclass(frozen=True, eq=False)
class HmmPair:
    """The two HMMs have one topology, so that what the controls have too cancels out."""

    background: Background
    positive: Topology
    control: Topology
    usual_length: float
    """The mean length of the positives that were fitted."""

    def likelihoods(self, sequences: Sequences) -> Floats:
        """2 × record: the log-odds of each HMM against the controls' chain.

        The HMMs depend on a record's length, which is rounded so that records can share them.
        """
        text, found = read_symbols(sequences), np.zeros((2, len(sequences)))
        ratios = np.maximum(sequences.known_lengths, 1) / self.usual_length
        steps = np.round(np.log2(ratios) * _STEPS_AN_OCTAVE)
        for step in np.unique(steps):
            records = np.flatnonzero(steps == step)
            part, length = text.take(records), self.usual_length * 2 ** (step / _STEPS_AN_OCTAVE)
            for row, topology in zip(found, self._for_length(length), strict=True):
                row[records] = topology.decoder(self.background).log_likelihoods(part)
        return found

    def _for_length(self, length: float) -> list[Topology]:
        """The flanks' composition counts for no more in a long record than in a usual one."""
        weight = min(self.usual_length / length, 1)
        flanks = normalised(self.positive.flanks**weight * self.control.flanks ** (1 - weight))
        both = (replace(self.positive, flanks=flanks), self.control)
        return [topology.opened(self.usual_length, length) for topology in both]
