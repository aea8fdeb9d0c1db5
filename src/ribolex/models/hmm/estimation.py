"""The paper's parameter estimation phase, and the removal of parts that add nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Floats, Ints
from ribolex.models.hmm.decoder import Counts, Symbols
from ribolex.models.hmm.structure import StatePaths, motif_states
from ribolex.models.hmm.topology import Background, Topology, normalised
from ribolex.options.models import HmmSettings

_HEAT_STEPS = (6, 10, 40)
"""Steps of Baum-Welch in each heat of the race between starts."""
_LEAST_GAIN = 2e-5
"""Nats a letter, below which a step is not worth taking."""


class Fit(NamedTuple):
    """An HMM, and its counts in the sequences that it was fitted to."""

    topology: Topology
    counts: Counts

    @property
    def occupancy(self) -> Floats:
        """The expected number of letters in each state."""
        return np.asarray(self.counts.initial + self.counts.transitions.sum(axis=0))


@dataclass(frozen=True, eq=False)
class Estimator:
    """Fits HMMs to one set of sequences."""

    text: Symbols
    background: Background
    settings: HmmSettings

    @cached_property
    def usual_length(self) -> float:
        return float(self.text.lengths.mean())

    @cached_property
    def least_stay(self) -> float:
        """The background lasts half a sequence on average, and 4 to 50 letters, or longer.

        One that could be left at once would serve as a wildcard inside the motif, or flicker to
        and from a state that only mends its composition.
        """
        return float(np.clip(self.usual_length / 2, 4, 50))

    def expect(self, topology: Topology) -> Fit:
        """The expectation step of Baum-Welch."""
        return Fit(topology, topology.decoder(self.background).counts(self.text))

    def maximise(self, counts: Counts) -> Topology:
        """Emissions get a quarter of a pseudocount a letter, shared out as in the background."""
        emitted, size = self.background.by_context(counts.emissions), self.background.size
        flanks = self.background.tilted(emitted[0])
        emissions = emitted.sum(axis=1) + self.background.composition * size / 4
        emissions[0] = emitted[0].sum(axis=1) @ flanks + flanks[-1] * size
        transitions = counts.transitions.copy()
        transitions[0, 0] = max(transitions[0, 0], transitions[0, 1:].sum() * self.least_stay)
        return Topology.of(counts.initial, transitions, emissions, flanks)

    def baum_welch(self, fit: Fit, steps: int = _HEAT_STEPS[-1]) -> Fit:
        """Steps are lengthened for as long as the likelihood rises (over-relaxed EM)."""
        stride = 1.0
        for _ in range(steps):
            plain = self.maximise(fit.counts)
            pairs = list(zip(fit.topology.parts, plain.parts, strict=True))
            if max(np.abs(new - old).max() for old, new in pairs) < self._radius:
                break
            trial = self.expect(Topology.of(*(_extend(old, new, stride) for old, new in pairs)))
            gain = trial.counts.log_likelihood - fit.counts.log_likelihood
            if gain < 0 and stride > 1:
                stride = 1.0
                continue
            fit = trial
            if stride > 2 and gain < _LEAST_GAIN * len(self.text.symbols):
                break
            stride = min(stride * 1.5, 6)
        return fit

    def refit(self, topology: Topology, steps: int = _HEAT_STEPS[-1]) -> Fit:
        """Fit the probabilities of a topology that was learned from other sequences."""
        return self.baum_welch(self.expect(topology), steps)

    def best_of(self, starts: Sequence[Topology], parent: Fit | None = None) -> Fit:
        """Run Baum-Welch in heats, after each of which the best third go on.

        The best add most to the parent's likelihood, for each state that they add.
        """
        size, base = (parent.topology.size, parent.counts.log_likelihood) if parent else (0, 0)
        fits = [self.expect(start) for start in starts]
        for steps in _HEAT_STEPS:
            fits = [self.baum_welch(fit, steps) for fit in fits]
            fits.sort(
                key=lambda fit: (base - fit.counts.log_likelihood) / (fit.topology.size - size)
            )
            del fits[-(-len(fits) // 3) :]
        return fits[0]

    def prune(self, fit: Fit) -> Fit:
        """Delete negligible transitions, then the states that nothing leads to.

        A motif is entered and left far more rarely than it is continued, so those transitions are
        judged by their share of all entries or exits.
        """
        threshold = max(self.settings.transition_smoothing, self._radius)
        initial, transitions, *letters = fit.topology.parts
        used = fit.counts.transitions
        shares = transitions.copy()
        shares[0, 1:] = used[0, 1:] / np.maximum(used[0, 1:].sum(), 1)
        shares[1:, 0] = used[1:, 0] / np.maximum(used[1:, 0].sum(), 1)
        kept = (shares >= threshold) & (used >= 0.5)
        kept[0, 0] = True
        begins = initial >= np.minimum(threshold, initial.max())
        pruned = Topology.of(initial * begins, transitions * kept, *letters)
        alive = pruned.reachable
        alive[0] = True
        return self.expect(pruned.take(alive))

    @property
    def _radius(self) -> float:
        return self.settings.convergence_radius


def _extend(old: Floats, new: Floats, stride: float) -> Floats:
    """Go `stride` times as far as from `old` to `new`, in logarithms."""
    ratio = np.clip(new / np.maximum(old, 1e-300), 0.5, 2)
    extended = normalised(new * ratio ** (stride - 1))
    return np.where(new > 0, np.maximum(extended, 1e-9), 0)


_TRIED = 3
_STEPS = 12
_SAME_REPEAT = 0.7
"""The least cosine between two cycles' departures from the background's letters."""
_CLEAR = 0.3
"""A departure this large is a clear preference; two that have a smaller cosine are at odds."""


def simplify(estimator: Estimator, topology: Topology) -> Topology:
    """Merge cycles and states for as long as any can be merged."""
    fit = estimator.refit(topology)
    while simpler := _one_repeat_one_cycle(estimator, fit) or _one_state_less(estimator, fit):
        fit = simpler
    return fit.topology


def _one_state_less(estimator: Estimator, fit: Fit) -> Fit | None:
    """Remove a state, if that loses under two nats for each of its free probabilities."""
    states = range(1, fit.topology.size + 1)
    merged = (_merge(fit, [state], [heir]) for state in states for heir in _heirs(fit, state))
    smaller = sorted(map(estimator.expect, merged), key=lambda each: -each.counts.log_likelihood)
    least = fit.counts.log_likelihood - 2 * (estimator.background.size + 1)
    tried = (estimator.baum_welch(each, _STEPS) for each in smaller[:_TRIED])
    return next((each for each in tried if each.counts.log_likelihood >= least), None)


def _heirs(fit: Fit, state: int) -> list[int]:
    """The background, the state with the most similar letters, and the usual next state."""
    roots = np.sqrt(fit.topology.emissions)
    ties = np.array([roots @ roots[state], fit.topology.transitions[state]])
    ties[:, state] = -1
    return sorted({0, *ties.argmax(axis=1).tolist()})


def _one_repeat_one_cycle(estimator: Estimator, fit: Fit) -> Fit | None:
    """Merge two cycles that spell the same repeat, one more strictly than the other.

    Real repeats decay at many rates, so the likelihood would have a cycle for each.
    """
    topology, text = fit.topology, estimator.text
    motif = motif_states(topology, normalised(fit.occupancy), estimator.usual_length)
    paths = StatePaths(topology.decoder(estimator.background).viterbi(text), text.offsets, motif)
    departures = topology.emissions - topology.emissions[0]
    for kept, other in permutations((list(cycle.states) for cycle in paths.cycles()), 2):
        for shift in range(len(kept) if len(other) % len(kept) == 0 else 0):
            heirs = np.resize(np.roll(kept, shift), len(other))
            moved = ~np.isin(other, kept)
            if moved.any() and _agree(departures[other], departures[heirs]):
                return estimator.refit(_merge(fit, np.array(other)[moved], heirs[moved]))
    return None


def _agree(first: Floats, second: Floats) -> bool:
    products, sizes = (first * second).sum(axis=1), np.linalg.norm([first, second], axis=2)
    at_odds = (sizes.min(axis=0) > _CLEAR) & (products < _CLEAR * sizes.prod(axis=0))
    alike = products.sum() > _SAME_REPEAT * np.linalg.norm(sizes, axis=1).prod()
    return bool(alike and not at_odds.any())


def _merge(fit: Fit, states: Ints | list[int], heirs: Ints | list[int]) -> Topology:
    """Hand each state's counts to its heir."""
    folding = np.eye(fit.topology.size + 1)
    folding[states, heirs] = 1
    folding = np.delete(folding, states, axis=1)
    emitted = fit.topology.emissions * (fit.occupancy[:, None] + 1e-9)
    initial, transitions = (
        fit.counts.initial @ folding,
        folding.T @ fit.counts.transitions @ folding,
    )
    return Topology.of(initial, transitions, folding.T @ emitted, fit.topology.flanks)
