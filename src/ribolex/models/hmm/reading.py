"""A fitted HMM as users are told of it: numbered states, and what held-out sequences do in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Ints, sum_pieces
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.core.threads import chunks
from ribolex.models.hmm.background import read_symbols
from ribolex.models.hmm.inference import Decoder
from ribolex.models.hmm.learning import Learned
from ribolex.models.hmm.structure import Cycle, Paths
from ribolex.models.hmm.topology import Topology

_RECORDS = 256


@dataclass(frozen=True, eq=False)
class Reading:
    """The HMM's cycles and branches, worked out once for the report, the picture and the files."""

    learned: Learned
    heldout: Sequences
    controls: Sequences
    """Held out too."""
    positives: Sequences
    """The held-out ones, then those that the model was fitted to."""

    @classmethod
    def of(cls, learned: Learned, heldout: Study, fitted: Sequence[Sequences]) -> Self:
        positives = Sequences.concatenate([heldout.positives, *fitted])
        return cls(learned, heldout.positives, heldout.controls, positives)

    @property
    def topology(self) -> Topology:
        return self.learned.contrast.positive

    @cached_property
    def motif(self) -> Bools:
        return self.learned.motif

    @cached_property
    def listed(self) -> Ints:
        """The states in the order of their numbers: the background is last, or unused and gone."""
        order = np.roll(np.arange(self.topology.size + 1), -1)
        return order[self.topology.reachable[order]]

    def numbers(self, states: Sequence[int] | Ints) -> list[int]:
        return [self.listed.tolist().index(state) for state in states]

    def word(self, states: Sequence[int] | Ints) -> str:
        """IUPAC letters for RNA; for protein, upper case over 50%, lower case over 20%, else x."""
        motif = Pwm("", self.topology.emissions[list(states)], self.heldout.alphabet)
        if motif.alphabet == RNA:
            return motif.consensus
        pairs = zip(motif.best_word, motif.matrix.max(axis=1), strict=True)
        return "".join(best if p > 0.5 else best.lower() if p > 0.2 else "x" for best, p in pairs)

    def decode(self, sequences: Sequences) -> Paths:
        states = self._decoder.viterbi(read_symbols(sequences))
        return Paths(states, sequences.offsets, self.motif)

    @cached_property
    def heldout_paths(self) -> Paths:
        return self.decode(self.heldout)

    @cached_property
    def control_paths(self) -> Paths:
        return self.decode(self.controls)

    @cached_property
    def all_paths(self) -> Paths:
        return self.decode(self.positives)

    @cached_property
    def cycles(self) -> list[Cycle]:
        return self.heldout_paths.cycles()

    @cached_property
    def branches(self) -> list[Ints]:
        """The motif's alternatives. Where it has none, the whole motif is the one branch."""
        whole: list[Ints] = [np.flatnonzero(self.motif)] if self.motif.any() else []
        return self.all_paths.branches() or whole

    @cached_property
    def taken(self) -> Ints:
        """The branch, from 1, in which each positive is expected to have the most letters.

        It is 0 where no branch can expect one letter.
        """
        text = read_symbols(self.positives)
        letters = np.ones((len(text), len(self.branches) + 1))
        for chunk in chunks(len(text), _RECORDS):
            part = text.take(np.arange(chunk.start, chunk.stop))
            posteriors = self._decoder.posteriors(part)
            for number, states in enumerate(self.branches, 1):
                letters[chunk, number] = sum_pieces(posteriors[:, states].sum(axis=1), part.offsets)
        return np.asarray(letters.argmax(axis=1))

    @property
    def shares(self) -> list[float]:
        """The share of held-out positives that take each branch."""
        counts = np.bincount(self.heldout_taken, minlength=len(self.branches) + 1)
        return [float(count / max(len(self.heldout), 1)) for count in counts[1:]]

    @property
    def heldout_taken(self) -> Ints:
        return self.taken[: len(self.heldout)]

    @cached_property
    def _decoder(self) -> Decoder:
        contrast = self.learned.contrast
        opened = self.topology.opened(contrast.usual_length, contrast.usual_length)
        return opened.decoder(contrast.background)
