"""From a study to a fitted pair of HMMs: grow, choose a size, and fit that size to everything."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, Ints, offsets_of, owners, spans
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.models.hmm.background import Background, normalised, read_symbols
from ribolex.models.hmm.contrast import Contrast
from ribolex.models.hmm.duplication import grow
from ribolex.models.hmm.estimation import Estimator, Fit
from ribolex.models.hmm.selection import Trial, choose, search
from ribolex.models.hmm.simplification import simplify
from ribolex.models.hmm.structure import motif_states
from ribolex.models.hmm.topology import Topology
from ribolex.options.models import HmmSettings
from ribolex.study.splits.folds import holdout

_SELECTION_SHARE = 0.25
_FAMILY_SHARE = 0.1
_SEARCH_LETTERS = 64_000
_SELECTION_LETTERS = 200_000
_FINAL_LETTERS = 500_000
"""The most letters of each class for growing, for choosing a size, and for the last fit."""

_LONGEST_PIECE = 500
_CONTROL_STEPS = 10


class Size(NamedTuple):
    """One size's results on the size-selection data."""

    states: int
    auroc: float
    gain: float


class Learned(NamedTuple):
    """A fitted pair of HMMs. `sizes` is empty where no size was chosen, or it came from a file."""

    contrast: Contrast
    occupancy: Floats
    """The share of the positives' letters in each state."""
    sizes: list[Size]

    @property
    def motif(self) -> Bools:
        return motif_states(self.contrast.positive, self.occupancy, self.contrast.usual_length)

    @property
    def entries(self) -> Floats:
        """How often, for each letter, a path comes to each state from outside the motif."""
        initial, transitions, *_ = self.contrast.positive.parts
        outside = self.occupancy * ~self.motif
        return np.asarray(initial / self.contrast.usual_length + outside @ transitions)


def learn(study: Study, settings: HmmSettings, rng: Generator) -> Learned:
    background = Background.fit(study.controls)
    if settings.topology == "full":
        growing = _Classes.of(study, background, settings, _SEARCH_LETTERS, rng)
        topology, sizes = next(grow(growing.positives, rng)).topology, []
    else:
        training, selection = _divide(study, rng)
        growing = _Classes.of(training, background, settings, _SEARCH_LETTERS, rng)
        trials = search(_trials(growing, selection, rng), settings.sizes_past_best)
        topology = simplify(growing.positives, choose(trials).contrast.positive)
        sizes = [Size(trial.size, trial.auroc, trial.gain) for trial in trials]
    everything = _Classes.of(study, background, settings, _FINAL_LETTERS, rng)
    fit = everything.positives.refit(topology)
    if settings.topology != "full":
        fit = everything.positives.prune(fit)
    order = _reading_order(fit)
    occupancy = normalised(fit.occupancy[order])
    return Learned(everything.contrast(fit.topology.take(order)), occupancy, sizes)


@dataclass(frozen=True)
class _Classes:
    """A sample of each class, ready to be fitted."""

    positives: Estimator
    controls: Estimator

    @classmethod
    def of(
        cls, study: Study, background: Background, settings: HmmSettings, most: int, rng: Generator
    ) -> Self:
        def estimator(sequences: Sequences) -> Estimator:
            pieces = _pieces(sequences.take(_sample(sequences.lengths, most, rng)))
            return Estimator(read_symbols(pieces), background, settings)

        return cls(estimator(study.positives), estimator(study.controls))

    def contrast(self, topology: Topology) -> Contrast:
        usual = self.positives.usual_length
        control = self.controls.refit(topology.opened(usual, usual), _CONTROL_STEPS).topology
        return Contrast(self.positives.background, topology, control, usual)


def _trials(growing: _Classes, selection: Study, rng: Generator) -> Iterator[Trial]:
    """The background alone, and then ever larger HMMs."""
    empty = Topology.empty(growing.positives.background)
    plain = growing.contrast(growing.positives.refit(empty).topology)
    baseline = plain.likelihoods(selection.sequences)[0]
    yield Trial.of(plain, selection, baseline)
    for fit in grow(growing.positives, rng):
        yield Trial.of(growing.contrast(fit.topology), selection, baseline)


def _divide(study: Study, rng: Generator) -> tuple[Study, Study]:
    """Training and size-selection data; both are the whole study where it cannot be parted.

    A group as large as a whole family is parted, or only one side would know of that family.
    """
    large = np.bincount(study.groups)[study.groups] > _FAMILY_SHARE * len(study)
    units = np.where(large, study.groups.max() + 1 + study.pairs, study.groups)
    study = replace(study, groups=np.unique(units, return_inverse=True)[1])
    held = holdout(study, _SELECTION_SHARE, rng=rng)
    judging = held if held.any() else ~held
    classes = (np.flatnonzero(judging & (study.labels == label)) for label in (True, False))
    lengths = study.sequences.lengths
    chosen = [each[_sample(lengths[each], _SELECTION_LETTERS, rng)] for each in classes]
    return study.take(~held), study.take(np.concatenate(chosen))


def _reading_order(fit: Fit) -> Ints:
    """The background, then the states along the busiest paths from it."""
    flow = fit.counts.transitions.copy()
    flow[0] += fit.counts.initial
    order = [0]
    while len(order) < len(flow):
        flow[:, order[-1]] = -1
        onward = flow[order[-1]]
        busy = onward.max() >= 0.2 * fit.occupancy[order[-1]]
        order.append(int((onward if busy else flow[order].sum(axis=0)).argmax()))
    return np.array(order)


def _sample(lengths: Ints, letters: int, rng: Generator) -> Ints:
    """Random records, as many as it takes to reach that many letters."""
    order = rng.permutation(len(lengths))
    return np.sort(order[offsets_of(lengths[order])[:-1] < letters])


def _pieces(sequences: Sequences) -> Sequences:
    """Long records in equal pieces, which fill the kernels' lanes and bound their memory."""
    counts = -(-sequences.lengths // _LONGEST_PIECE)
    records, numbers = owners(offsets_of(counts)), spans(np.zeros_like(counts), counts)
    starts, ends = ((numbers + n) * sequences.lengths[records] // counts[records] for n in (0, 1))
    return sequences.cut(records, starts, ends)
