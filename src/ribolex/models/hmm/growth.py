"""The paper's loop: from random starts, estimate, delete, choose a state, split it, and repeat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice, permutations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Floats, Ints
from ribolex.core.kmers import number_words
from ribolex.models.hmm.decoder import Counts, Symbols
from ribolex.models.hmm.structure import StatePaths, motif_states
from ribolex.models.hmm.topology import Background, Topology, normalised
from ribolex.options.models import FIRST_STATES, HmmSettings

_HEAT_STEPS = (6, 10, 40)
"""Steps of Baum-Welch in each heat of the race between starts."""
_LEAST_GAIN = 2e-5
"""Nats a letter, below which a step is not worth taking."""


class HmmFit(NamedTuple):
    """An HMM, and its counts in the sequences that it was fitted to."""

    topology: Topology
    counts: Counts

    @property
    def occupancy(self) -> Floats:
        """The expected number of letters in each state."""
        return np.asarray(self.counts.initial + self.counts.transitions.sum(axis=0))


@dataclass(frozen=True, eq=False)
class HmmEstimator:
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

    def expect(self, topology: Topology) -> HmmFit:
        """The expectation step of Baum-Welch."""
        return HmmFit(topology, topology.decoder(self.background).counts(self.text))

    def maximise(self, counts: Counts) -> Topology:
        """Emissions get a quarter of a pseudocount a letter, shared out as in the background."""
        emitted, size = self.background.by_context(counts.emissions), self.background.size
        flanks = self.background.tilted(emitted[0])
        emissions = emitted.sum(axis=1) + self.background.composition * size / 4
        emissions[0] = emitted[0].sum(axis=1) @ flanks + flanks[-1] * size
        transitions = counts.transitions.copy()
        transitions[0, 0] = max(transitions[0, 0], transitions[0, 1:].sum() * self.least_stay)
        return Topology.of(counts.initial, transitions, emissions, flanks)

    def baum_welch(self, fit: HmmFit, steps: int = _HEAT_STEPS[-1]) -> HmmFit:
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

    def refit(self, topology: Topology, steps: int = _HEAT_STEPS[-1]) -> HmmFit:
        """Fit the probabilities of a topology that was learned from other sequences."""
        return self.baum_welch(self.expect(topology), steps)

    def best_of(self, starts: Sequence[Topology], parent: HmmFit | None = None) -> HmmFit:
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

    def prune(self, fit: HmmFit) -> HmmFit:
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
"""The least cosine between two cycles' leanings away from the background's letters."""
_CLEAR = 0.3
"""A leaning this large is a clear preference; two that have a smaller cosine are at odds."""


def simplify(estimator: HmmEstimator, topology: Topology) -> Topology:
    """Merge cycles and states for as long as any can be merged."""
    fit = estimator.refit(topology)
    while simpler := _one_repeat_one_cycle(estimator, fit) or _one_state_less(estimator, fit):
        fit = simpler
    return fit.topology


def _one_state_less(estimator: HmmEstimator, fit: HmmFit) -> HmmFit | None:
    """Remove a state, if that loses under two nats for each of its free probabilities."""
    states = range(1, fit.topology.size + 1)
    merged = (_merge(fit, [state], [heir]) for state in states for heir in _heirs(fit, state))
    smaller = sorted(map(estimator.expect, merged), key=lambda each: -each.counts.log_likelihood)
    least = fit.counts.log_likelihood - 2 * (estimator.background.size + 1)
    tried = (estimator.baum_welch(each, _STEPS) for each in smaller[:_TRIED])
    return next((each for each in tried if each.counts.log_likelihood >= least), None)


def _heirs(fit: HmmFit, state: int) -> list[int]:
    """The background, the state with the most similar letters, and the usual next state."""
    roots = np.sqrt(fit.topology.emissions)
    ties = np.array([roots @ roots[state], fit.topology.transitions[state]])
    ties[:, state] = -1
    return sorted({0, *ties.argmax(axis=1).tolist()})


def _one_repeat_one_cycle(estimator: HmmEstimator, fit: HmmFit) -> HmmFit | None:
    """Merge two cycles that spell the same repeat, one more strictly than the other.

    Real repeats decay at many rates, so the likelihood would have a cycle for each.
    """
    topology, text = fit.topology, estimator.text
    motif = motif_states(topology, normalised(fit.occupancy), estimator.usual_length)
    paths = StatePaths(topology.decoder(estimator.background).viterbi(text), text.offsets, motif)
    leanings = topology.emissions - topology.emissions[0]
    for kept, other in permutations((list(each.states) for each in paths.cycles()), 2):
        for shift in range(len(kept) if len(other) % len(kept) == 0 else 0):
            heirs = np.resize(np.roll(kept, shift), len(other))
            moved = ~np.isin(other, kept)
            if moved.any() and _agree(leanings[other], leanings[heirs]):
                return estimator.refit(_merge(fit, np.array(other)[moved], heirs[moved]))
    return None


def _agree(first: Floats, second: Floats) -> bool:
    products, sizes = (first * second).sum(axis=1), np.linalg.norm([first, second], axis=2)
    at_odds = (sizes.min(axis=0) > _CLEAR) & (products < _CLEAR * sizes.prod(axis=0))
    alike = products.sum() > _SAME_REPEAT * np.linalg.norm(sizes, axis=1).prod()
    return bool(alike and not at_odds.any())


def _merge(fit: HmmFit, states: Ints | list[int], heirs: Ints | list[int]) -> Topology:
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


GRAFT_STATES = 5
"""States in a new branch off the background."""
_WORD_BITS = 12
"""A seed word holds this many bits: 6 nucleotides, or 3 residues."""


def jitter(rows: Floats, rng: Generator) -> Floats:
    return normalised(rows * rng.lognormal(0, 0.5, rows.shape))


class RandomStarts:
    """Each state leans to one letter of a word, drawn from where the sequences are most unusual."""

    def __init__(self, estimator: HmmEstimator, rng: Generator) -> None:
        self._estimator, self._rng = estimator, rng
        background, text = estimator.background, estimator.text
        self._letters = background.letters(text)
        self._width = round(_WORD_BITS / np.log2(background.size))
        wrapped = np.pad(self._letters, (0, self._width - 1), mode="wrap")
        words = number_words(wrapped, self._width, base=background.size + 1, dtype=np.int64)
        each = background.log_probabilities(text)
        log_chance = sum(np.roll(each, -shift) for shift in range(self._width))
        excess = np.log(np.bincount(words)[words] / (np.exp(log_chance) * len(words) + 2))
        self._weights = np.maximum(excess, 0.01) ** 3
        self._anywhere = np.cumsum(self._weights)

    def fully_connected(self, size: int) -> Topology:
        transitions = self._rng.dirichlet(np.full(size + 1, 0.5), size + 1) + 0.01
        transitions += self._rng.uniform(0, 3) * np.roll(np.eye(size + 1), 1, axis=1)
        return self._seeded(transitions, self._anywhere)

    def chain(self, size: int) -> Topology:
        """States in a row, which may be entered and left anywhere, and may close into a ring."""
        return self._seeded(_row(size), self._anywhere)

    def grafts(self, topology: Topology, count: int) -> list[Topology]:
        """The HMM with a short new branch off the background, for a word that it leaves there."""
        decoder = topology.decoder(self._estimator.background)
        unexplained = np.cumsum(self._weights * decoder.posteriors(self._estimator.text)[:, 0])
        branches = (self._seeded(_row(GRAFT_STATES), unexplained) for _ in range(count))
        return [_graft(topology, branch) for branch in branches]

    def _seeded(self, transitions: Floats, cumulative: Floats) -> Topology:
        """`cumulative` sums the weights of the places that the word may come from."""
        background, rng, size = self._estimator.background, self._rng, len(transitions) - 1
        place = np.searchsorted(cumulative, rng.random() * cumulative[-1])
        slack = self._width - size
        first = place + rng.integers(min(slack, 0), max(slack, 0), endpoint=True)
        word = self._letters.take(first + np.arange(size), mode="wrap")
        leaning = np.eye(background.size + 1)[word, :-1] * rng.uniform(0.3, 2)
        emissions = [background.composition, *jitter(background.composition + leaning, rng)]
        transitions[0, 0] = transitions[0, 1:].sum() * self._estimator.least_stay
        initial = np.append(size, np.ones(size))
        return Topology.of(initial, transitions, np.array(emissions), background.chain)


def _row(size: int) -> Floats:
    transitions = np.eye(size + 1, k=1)
    transitions[0] += 1 / size
    transitions[:, 0] += 0.05
    transitions[-1, 1] = 0.05
    return transitions


def _graft(topology: Topology, branch: Topology) -> Topology:
    added = np.append(0, topology.size + 1 + np.arange(branch.size))
    initial = np.pad(topology.initial, (0, branch.size))
    transitions = np.pad(topology.transitions, (0, branch.size))
    initial[added] += 0.2 * branch.initial
    transitions[np.ix_(added, added)] += 0.2 * branch.transitions
    emissions = np.concatenate([topology.emissions, branch.emissions[1:]])
    return Topology.of(initial, transitions, emissions, topology.flanks)


_UNBRANCHED = 0.8
"""The share of one state's exits, and of the next one's entries, that joins them in a run."""


def grow(estimator: HmmEstimator, rng: Generator) -> Iterator[HmmFit]:
    """The best HMM of each round, and of the sizes that the rounds pass over."""
    settings, starts = estimator.settings, RandomStarts(estimator, rng)
    size = settings.states if settings.topology == "full" else FIRST_STATES
    fit = estimator.best_of([starts.fully_connected(size) for _ in range(settings.hmm_starts)])
    if settings.topology == "full":
        yield fit
        return
    rounds: list[HmmFit] = []
    for length in range(size + 1, 2 * settings.states):  # Deletions could undo splits for ever.
        fit = estimator.prune(fit)
        yield fit
        rounds.append(fit)
        size, few = fit.topology.size, settings.hmm_starts // 6
        if not 0 < size < settings.states:
            return
        fresh = [starts.chain(min(length, size + 1)) for _ in range(few)]
        if fresh and length <= size:  # Growth has leapt over this size, which may be the period.
            passed, fresh = estimator.best_of(fresh), []
            rivals = (each for each in rounds if each.topology.size <= length)
            if all(passed.counts.log_likelihood > each.counts.log_likelihood for each in rivals):
                yield estimator.prune(passed)
        if size + GRAFT_STATES <= settings.states:
            fresh += starts.grafts(fit.topology, few)
        splits = islice(_splits(fit, settings, rng), settings.hmm_starts - 2 * few)
        fit = estimator.best_of([*splits, *fresh], parent=fit)


def ambiguity(fit: HmmFit) -> Floats:
    """Occupancy × (entropy of the state's transitions + entropy of its emissions)."""
    return fit.occupancy * (_entropy(fit.topology.transitions) + _entropy(fit.topology.emissions))


def split_beside(topology: Topology, run: list[int], rng: Generator) -> Topology:
    """Give consecutive states an alternative, with a random share of each way in."""
    initial, transitions, emissions = _copy(topology, run)
    copies = np.arange(topology.size + 1, len(initial))
    shares = rng.uniform(0.1, 0.9, len(initial))
    shares[run[:-1]], shares[copies[:-1]] = 1, 0
    transitions[:, run] *= shares[:, None]
    transitions[:, copies] *= 1 - shares[:, None]
    for rows in (transitions, emissions):
        rows[[*run, *copies]] = jitter(rows[[*run, *copies]], rng)
    return Topology.of(initial, transitions, emissions, topology.flanks)


def split_in_line(topology: Topology, state: int, rng: Generator, *, after: bool) -> Topology:
    """Put a copy of the state, with vaguer letters, on the way out of it or into it."""
    initial, transitions, emissions = _copy(topology, [state])
    first, second = (state, -1) if after else (-1, state)
    transitions[:, [first, second]] *= (0.8, 0.2)
    transitions[first] *= 0.2
    transitions[first, second] += 0.8
    emissions[-1] = jitter(0.2 * emissions[-1] + 0.8 * emissions[0], rng)
    return Topology.of(initial, transitions, emissions, topology.flanks)


def _copy(topology: Topology, states: list[int]) -> tuple[Floats, Floats, Floats]:
    """The initial, transition and emission weights, with copies of the states at the end."""
    copied = np.append(np.arange(topology.size + 1), states)
    initial = topology.initial[copied] / np.bincount(copied)[copied]
    return initial, topology.transitions[copied][:, copied], topology.emissions[copied]


def _splits(fit: HmmFit, settings: HmmSettings, rng: Generator) -> Iterator[Topology]:
    topology = fit.topology
    for state in cycle(_candidates(fit, settings.topology, rng).tolist()):
        runs = [[state]]
        if 1 < len(run := _run_through(fit, state)) <= settings.states - topology.size:
            runs.append(run)
        splits = [split_beside(topology, run, rng) for run in runs]
        splits += [split_in_line(topology, state, rng, after=after) for after in (True, False)]
        yield from (_smoothed(split, settings.transition_smoothing) for split in splits)


def _smoothed(topology: Topology, smoothing: float) -> Topology:
    """Link the newest state, and the background, to every state, lest a deletion be final."""
    transitions = topology.transitions.copy()
    transitions[-1] += smoothing
    transitions[1:, [0, -1]] += smoothing
    transitions[0, 1:] += smoothing / topology.size / 10
    return Topology.of(topology.initial + smoothing, transitions, *topology.parts[2:])


def _candidates(fit: HmmFit, rule: str, rng: Generator) -> Ints:
    """The states to split: the most ambiguous and then the rest by lot, or the most connected."""
    if rule == "connected":
        linked = fit.topology.transitions > 0
        degree = (linked.sum(axis=0) + linked.sum(axis=1))[1:]
        return np.asarray(1 + rng.permutation(np.flatnonzero(degree == degree.max())))
    weights = ambiguity(fit)[1:]
    waits = rng.exponential(size=len(weights)) / np.maximum(weights, 1e-9) ** 2
    waits[weights.argmax()] = 0
    return 1 + np.argsort(waits, kind="stable")


def _run_through(fit: HmmFit, state: int) -> list[int]:
    """The unbranched path that holds the state.

    Where two families share a stretch, nothing is gained until the whole of it has been split.
    """
    sources = normalised(fit.counts.transitions.T).T
    links = np.argwhere(np.minimum(sources, fit.topology.transitions)[1:, 1:] >= _UNBRANCHED) + 1
    following = {int(source): int(target) for source, target in links}
    preceding = {target: source for source, target in following.items()}
    run = [state]
    while preceding.get(run[0], state) not in run:
        run.insert(0, preceding[run[0]])
    while following.get(run[-1], state) not in run:
        run.append(following[run[-1]])
    return run


def _entropy(rows: Floats) -> Floats:
    return np.asarray(-(rows * np.log(np.maximum(rows, 1e-300))).sum(axis=1))
