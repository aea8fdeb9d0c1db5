"""The paper's parameter estimation phase, and its deletion of negligible parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Floats
from ribolex.models.hmm.background import Background, normalised
from ribolex.models.hmm.inference import Counts, Text
from ribolex.models.hmm.topology import Topology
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

    text: Text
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
        shares[0, 1:] = used[0, 1:] / max(used[0, 1:].sum(), 1)
        shares[1:, 0] = used[1:, 0] / max(used[1:, 0].sum(), 1)
        kept = (shares >= threshold) & (used >= 0.5)
        kept[0, 0] = True
        begins = initial >= min(threshold, initial.max())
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
