"""The HMM as one of ribolex's models: it scores whole sequences, and finds its motif in them."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import Alphabet
from ribolex.core.arrays import Array, Bools, Codes, Floats, Ints, spans
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.core.threads import checkpoint, chunks
from ribolex.models.explanations import HmmExplanation
from ribolex.models.hmm.decoder import edges_of, extend_paths
from ribolex.models.hmm.learning import learn
from ribolex.models.hmm.structure import FittedHmm, explain_hmm
from ribolex.models.hmm.topology import Background, Contrast, Topology, chain_order, read_symbols
from ribolex.models.protocol import Fold, Model
from ribolex.options.models import MOST_STATES, HmmSettings

_PARTS = ("initial", "transitions", "emissions", "flanks")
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


@dataclass(frozen=True, eq=False)
class Hmm(Model):
    """An HMM of the positives whose topology was learned, against one of the controls."""

    folds: ClassVar[int] = 4
    ensemble: ClassVar[bool] = False

    learned: FittedHmm
    letters: Alphabet

    @property
    def alphabet(self) -> Alphabet:
        return self.letters

    @property
    def reach(self) -> int:
        return self._finder.radius + chain_order(self.alphabet.size)

    @property
    def min_length(self) -> int:
        return 1

    @classmethod
    def fit(cls, study: Study, settings: HmmSettings, *, rng: Generator, device: str) -> Self:
        return cls(learn(study, settings, rng), study.sequences.alphabet)

    def score(self, sequences: Sequences, *, centred: bool = True) -> Floats:
        positive, control = self.learned.contrast.likelihoods(sequences)
        return np.asarray(positive - control)

    def score_positions(self, sequences: Sequences) -> Floats:
        return self._finder.scores(sequences)

    def site_spans(self, sequences: Sequences, records: Ints, peaks: Ints) -> tuple[Ints, Ints]:
        return self._finder.spans(sequences, records, peaks)

    @cached_property
    def _finder(self) -> SiteFinder:
        return SiteFinder(self.learned)

    def to_arrays(self) -> dict[str, Array]:
        contrast, occupancy, _ = self.learned
        both = zip(_PARTS, contrast.positive.parts, contrast.control.parts, strict=True)
        return {
            **{name: np.stack(pair) for name, *pair in both},
            "background": contrast.background.chain,
            "occupancy": occupancy,
            "usual_length": np.array([contrast.usual_length]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], alphabet: Alphabet) -> Self:
        _check(arrays, alphabet)
        positive, control = (Topology(*(arrays[name][i] for name in _PARTS)) for i in (0, 1))
        usual = float(arrays["usual_length"][0])
        contrast = Contrast(Background(arrays["background"]), positive, control, usual)
        return cls(FittedHmm(contrast, arrays["occupancy"], []), alphabet)

    @classmethod
    def explain(
        cls, folds: Sequence[Fold[Self]], *, signal: bool, rng: Generator
    ) -> HmmExplanation:
        first, *others = (fold.listed() for fold in folds)
        fitted = [fold.heldout.positives for fold in others]
        return explain_hmm(first.model.learned, first.heldout, fitted)


def _check(arrays: Mapping[str, Array], alphabet: Alphabet) -> None:
    """The kernels trust their indices, so a damaged file must not reach them."""
    states, size = arrays["occupancy"].size, alphabet.size
    contexts = (size + 1) ** chain_order(size)
    shapes = {
        "initial": (2, states),
        "transitions": (2, states, states),
        "emissions": (2, states, size),
        "flanks": (2, contexts, size),
        "background": (contexts, size),
        "occupancy": (states,),
        "usual_length": (1,),
    }
    for name, shape in shapes.items():
        array = arrays[name]
        least = 0 if name in ("initial", "transitions", "occupancy") else 1e-30
        if array.shape != shape or not (np.isfinite(array) & (array >= least)).all():
            raise ValueError(f"{name} is not that of an HMM")
    if not 0 < states <= MOST_STATES + 1:
        raise ValueError(f"{states} states")
