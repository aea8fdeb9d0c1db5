"""Reading a learned HMM: which states are the motif, its cycles and branches, and its sites."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse.csgraph import connected_components

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Codes, Floats, Ints, owners, spans, sum_pieces
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.core.threads import checkpoint, chunks
from ribolex.models.explanations import HmmBranch, HmmCycle, HmmExplanation, HmmSize
from ribolex.models.hmm.decoder import Decoder, Symbols, edges_of, extend_paths
from ribolex.models.hmm.topology import (
    HmmPair,
    Topology,
    normalised,
    read_symbols,
)

_FAINT = 0.08
_PLAIN = 0.35
"""Nats a letter: the least for a telling state, and for one that merely repeats itself."""
_LONGEST_SPACER = 20
_RARE = 0.05
"""The share of sequences below which a cycle or branch goes unnamed."""
_MOST_CYCLES = 6
_LEAST_TURNS = 1.25
_RECORDS_AT_ONCE = 256


def motif_states(topology: Topology, occupancy: Floats, usual_length: float) -> Bools:
    """The states whose letters differ from the background's, and the spacers between them.

    The rest only describe the flanks, or a stretch of unusual composition.
    """
    initial, transitions, emissions, _ = topology.parts
    information = (emissions * np.log(emissions / emissions[0])).sum(axis=1)
    lasting = (np.diag(transitions) >= 0.85) & (information < _PLAIN)
    lasting[0] = True
    telling = (information >= _FAINT) & ~lasting
    spacer = ~telling & ~lasting
    inflow = (occupancy[:, None] * transitions).T
    inflow[:, 0] += initial / usual_length
    for steps in (transitions, normalised(inflow)):
        reached = telling * 1.0
        for _ in range(_LONGEST_SPACER):
            reached = np.where(spacer, steps @ reached, telling)
        spacer &= reached > 0.5
    return np.asarray(telling | spacer)


class FittedHmm(NamedTuple):
    """A fitted pair of HMMs. `sizes` is empty where no size was chosen, or it came from a file."""

    contrast: HmmPair
    occupancy: Floats
    """The share of the positives' letters in each state."""
    sizes: list[HmmSize]

    @property
    def motif(self) -> Bools:
        return motif_states(self.contrast.positive, self.occupancy, self.contrast.usual_length)

    @property
    def entries(self) -> Floats:
        """How often, for each letter, a path comes to each state from outside the motif."""
        initial, transitions, *_ = self.contrast.positive.parts
        outside = self.occupancy * ~self.motif
        return np.asarray(initial / self.contrast.usual_length + outside @ transitions)


class Cycle(NamedTuple):
    """A ring of motif states, and how much some sequences use it."""

    states: tuple[int, ...]
    sequences: float
    """The share of sequences that go all the way round."""
    transitions: float
    """Its share of the transitions between motif states."""
    turns: float
    """The mean number of turns in a sequence that makes any."""

    @property
    def letters(self) -> float:
        """How many letters of the mean sequence lie in whole turns."""
        return self.sequences * self.turns * len(self.states)


@dataclass(frozen=True, eq=False)
class StatePaths:
    """The Viterbi states of some sequences, laid out like their letters."""

    states: Codes
    offsets: Ints
    motif: Bools

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def visits(self) -> Ints:
        """Sequence × state: how many letters each state emitted."""
        states = range(len(self.motif))
        return np.column_stack([sum_pieces(self.states == state, self.offsets) for state in states])

    @cached_property
    def steps(self) -> Ints:
        """State × state: how often each transition between motif states was taken."""
        size, within = len(self.motif), np.diff(owners(self.offsets)) == 0
        cells = (self.states[:-1].astype(np.int64) * size + self.states[1:])[within]
        counts = np.bincount(cells, minlength=size * size).reshape(size, size)
        return np.asarray(counts * np.outer(self.motif, self.motif))

    @cached_property
    def turns(self) -> list[Counter[tuple[int, ...]]]:
        """For each sequence, how often it goes round each cycle of motif states."""
        states, motif = self.states.tolist(), self.motif.tolist()
        return [_loops(states[start:end], motif) for start, end in pairwise(self.offsets.tolist())]

    def measure(self, states: tuple[int, ...]) -> Cycle:
        turns = [each[states] for each in self.turns if states in each]
        carried = self.steps[states, np.roll(states, -1)].sum() / np.maximum(self.steps.sum(), 1)
        share = len(turns) / max(len(self), 1)
        return Cycle(states, share, float(carried), sum(turns) / max(len(turns), 1))

    def cycles(self) -> list[Cycle]:
        """The cycles that the sequences go round, those that emit the most letters first."""
        users = Counter(states for each in self.turns for states in each)
        found = [self.measure(states) for states, n in users.items() if n >= _RARE * len(self)]
        found = [cycle for cycle in found if self._repeats(cycle)]
        found.sort(key=lambda cycle: -cycle.letters)
        return [cycle for cycle in found[:_MOST_CYCLES] if cycle.letters >= 0.1 * found[0].letters]

    def _repeats(self, cycle: Cycle) -> bool:
        """A chain that merely uses one state twice makes one turn and no more."""
        steps = cycle.transitions * self.steps.sum() / (cycle.sequences * len(self))
        return bool(steps >= _LEAST_TURNS * len(cycle.states))

    def branches(self) -> list[Ints]:
        """Sets of states that sequences use together, and in place of another set.

        They come commonest first, and there are none unless there are at least two.
        """
        used = (self.visits > 0) & self.motif
        used = used[used.any(axis=1)]
        shares = used.sum(axis=0) / max(len(used), 1)
        optional = np.flatnonzero((shares >= _RARE) & (shares <= 1 - _RARE))
        if len(optional) < 2:
            return []
        alike = np.asarray(np.corrcoef(used[:, optional].T))
        _, parts = connected_components(alike > 0.6, directed=False)
        sets = [np.flatnonzero(parts == part) for part in np.flatnonzero(np.bincount(parts) > 1)]
        rivalled = [a for a in sets if any(alike[np.ix_(a, b)].mean() < -0.3 for b in sets)]
        return sorted((optional[each] for each in rivalled), key=lambda each: -shares[each].mean())


def _loops(path: list[int], motif: list[bool]) -> Counter[tuple[int, ...]]:
    """Erase each loop of the path as it closes, and count it, starting from its lowest state."""
    loops: Counter[tuple[int, ...]] = Counter()
    trail: list[int] = []
    for state in path:
        if not motif[state]:
            trail = []
            continue
        if state in trail:
            loop = trail[trail.index(state) :]
            del trail[-len(loop) :]
            first = loop.index(min(loop))
            loops[(*loop[first:], *loop[:first])] += 1
        trail.append(state)
    return loops


def explain_hmm(fitted: FittedHmm, heldout: Study, others: Sequence[Sequences]) -> HmmExplanation:
    """What held-out sequences do in an HMM. `others` are the positives that it was fitted to."""
    contrast, motif, alphabet = fitted.contrast, fitted.motif, heldout.sequences.alphabet
    topology, usual, unseen = contrast.positive, contrast.usual_length, heldout.positives
    decoder = topology.opened(usual, usual).decoder(contrast.background)
    order = np.roll(np.arange(topology.size + 1), -1)
    listed = order[topology.reachable[order]]

    def decode(sequences: Sequences) -> StatePaths:
        return StatePaths(decoder.viterbi(read_symbols(sequences)), sequences.offsets, motif)

    def named(states: Sequence[int] | Ints) -> tuple[list[int], str]:
        numbers = [listed.tolist().index(state) for state in states]
        return numbers, _word(Pwm("", topology.emissions[list(states)], alphabet))

    positives = Sequences.concatenate([unseen, *others])
    paths, control_paths = decode(positives), decode(heldout.controls)
    # A motif without alternatives is its own one branch.
    branches = paths.branches() or ([np.flatnonzero(motif)] if motif.any() else [])
    taken = _branches_taken(decoder, read_symbols(positives), branches)
    takers = [unseen.names[taken[: len(unseen)] == n + 1] for n in range(len(branches))]
    shown = topology.take(listed)
    return HmmExplanation(
        alphabet=alphabet,
        size=int(np.count_nonzero(listed)),
        initial=shown.initial,
        transitions=shown.transitions,
        emissions=shown.emissions,
        background=topology.emissions[0],
        in_motif=motif[listed],
        occupancy=fitted.occupancy[listed],
        entries=fitted.entries[listed],
        cycles=[
            HmmCycle(
                *named(cycle.states),
                positives=cycle.sequences,
                controls=control_paths.measure(cycle.states).sequences,
                turns=cycle.turns,
                transitions=cycle.transitions,
            )
            for cycle in decode(unseen).cycles()
        ],
        branches=[
            HmmBranch(*named(states), len(names) / max(len(unseen), 1), names[:3].tolist())
            for states, names in zip(branches, takers, strict=True)
        ],
        taken=pl.DataFrame(
            {
                "name": pl.Series(positives.names.tolist(), dtype=pl.String),
                "branch": taken,
                "motif_letters": paths.visits[:, motif].sum(axis=1),
                "held_out": np.arange(len(positives)) < len(unseen),
            }
        ),
        sizes=fitted.sizes,
    )


def _word(motif: Pwm) -> str:
    """IUPAC letters for RNA; for protein, upper case over 50%, lower case over 20%, else x."""
    if motif.alphabet == RNA:
        return motif.consensus
    pairs = zip(motif.best_word, motif.matrix.max(axis=1), strict=True)
    return "".join(best if p > 0.5 else best.lower() if p > 0.2 else "x" for best, p in pairs)


def _branches_taken(decoder: Decoder, text: Symbols, branches: Sequence[Ints]) -> Ints:
    """The branch, from 1, in which each sequence is expected to have the most letters.

    It is 0 where no branch can expect one letter.
    """
    letters = np.ones((len(text), len(branches) + 1))
    for chunk in chunks(len(text), _RECORDS_AT_ONCE):
        part = text.take(np.arange(chunk.start, chunk.stop))
        posteriors = decoder.posteriors(part)
        for number, states in enumerate(branches, 1):
            letters[chunk, number] = sum_pieces(posteriors[:, states].sum(axis=1), part.offsets)
    return np.asarray(letters.argmax(axis=1))


_CHUNK = 2048
_RARE_END = 1e-3
"""The least chance that a site starts or stops in any one state."""
_BARRIER = -1e4
_LOPSIDED = np.float32(0.5)
"""What a letter loses for each nat more that its site has on one side than on the other."""
_RADII = (4, 64)


class SiteFinder:
    """The motif states of a learned HMM, with the costs of starting and stopping in each.

    A site is a path through motif states alone, scored against the background. The best one through
    each letter is sought among paths that extend at most `radius` letters to either side, so that a
    letter's score is the same however a long sequence is cut into chunks.
    """

    def __init__(self, learned: FittedHmm) -> None:
        contrast, motif = learned.contrast, learned.motif
        topology, usual = contrast.positive, contrast.usual_length
        inner = topology.transitions[motif][:, motif]
        entries, occupancy = learned.entries[motif], learned.occupancy[motif]
        rate = np.maximum(entries.sum(), 1e-9)
        # A site longer than the training records could not be calibrated on their controls.
        radius = min(max(occupancy.sum() / rate, motif.sum() / 2), usual / 2)
        self.radius = int(np.clip(np.ceil(radius), *_RADII))
        # A visit also ends where its sequence does.
        exits = 1 - inner.sum(axis=1) + occupancy / rate / usual
        self._ends = [np.log(p + _RARE_END).astype(np.float32) for p in (entries / rate, exits)]
        sources, targets, weights = edges_of(inner)
        self._edges = [(sources, targets, np.log(weights)), (targets, sources, np.log(weights))]
        table = contrast.background.table(topology.flanks, topology.emissions)
        odds = np.log(table[motif] / table[0])
        self._table = np.column_stack([odds, np.full(len(odds), _BARRIER)]).astype(np.float32)

    def scores(self, sequences: Sequences) -> Floats:
        """The log-odds of the best site through each letter, less a toll away from its middle."""
        if not len(self._table):
            return np.zeros(len(sequences.codes), np.float32)
        symbols, is_letter = self._lay_out(sequences)
        scores, radius = np.empty(len(symbols), np.float32), self.radius
        for chunk in chunks(len(symbols) - 2 * radius, _CHUNK):
            checkpoint()
            table = self._table.take(symbols[chunk.start : chunk.stop + 2 * radius], axis=1)
            left, right = (deque(self._paths(table, side), maxlen=1)[0] for side in (0, 1))
            best = _balanced(left, right, table).max(axis=0)
            scores[chunk.start + radius : chunk.stop + radius] = best[radius:-radius]
        return scores[is_letter]

    def spans(self, sequences: Sequences, records: Ints, peaks: Ints) -> tuple[Ints, Ints]:
        """The start and end of the site that gave each peak its score."""
        extents, width = np.zeros((2, len(peaks)), np.int64), 2 * self.radius + 1
        if len(self._table) and len(peaks):
            symbols, _ = self._lay_out(sequences)
            firsts = sequences.offsets[records] + records + peaks
            for chunk in chunks(len(peaks), _CHUNK // width):
                windows = symbols[spans(firsts[chunk], np.full(len(firsts[chunk]), width))]
                extents[:, chunk] = self._extents(self._table.take(windows, axis=1))
        return peaks - extents[0], peaks + extents[1] + 1

    def _extents(self, table: Floats) -> list[Ints]:
        """Letters to the left and right of the middles of consecutive windows."""
        middles = np.arange(self.radius, table.shape[1], 2 * self.radius + 1)
        left, right = (
            np.array([paths[:, middles] for paths in self._paths(table, side)]) for side in (0, 1)
        )
        states = _balanced(left[-1], right[-1], table[:, middles]).argmax(axis=0)
        sites = np.arange(len(middles))
        return [side[:, states, sites].argmax(axis=0) for side in (left, right)]

    def _paths(self, table: Floats, side: int) -> Iterator[Floats]:
        """State × position: the best path to the left (0) or right (1), of ever more letters."""
        order = slice(None, None, -1 if side else 1)
        table, ends = np.ascontiguousarray(table[:, order]), self._ends[side]
        shorter, longer = table + ends[:, None], np.empty_like(table)
        yield shorter[:, order]
        for _ in range(self.radius):
            extend_paths(ends, *self._edges[side], table, shorter, longer)
            shorter, longer = longer, shorter
            yield shorter[:, order]

    def _lay_out(self, sequences: Sequences) -> tuple[Codes, Bools]:
        """Symbols with a barrier after each record, and `radius` more of them at each end."""
        barrier = self._table.shape[1] - 1
        symbols = np.insert(read_symbols(sequences).symbols, sequences.offsets[1:], barrier)
        symbols = np.pad(symbols, self.radius, constant_values=barrier)
        return symbols, symbols != barrier


def _balanced(left: Floats, right: Floats, table: Floats) -> Floats:
    """Both paths hold the letter itself, which must count once."""
    return np.asarray(left + right - table - _LOPSIDED * np.abs(left - right))
