"""The HMM as one of ribolex's models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import Alphabet
from ribolex.core.arrays import Array, Floats, Ints
from ribolex.core.sections import Findings
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.models.hmm.background import Background, chain_order
from ribolex.models.hmm.contrast import Contrast
from ribolex.models.hmm.files import hmm_files, hmm_summary
from ribolex.models.hmm.learning import Learned, learn
from ribolex.models.hmm.reading import Reading
from ribolex.models.hmm.sections import hmm_section
from ribolex.models.hmm.sites import SiteFinder
from ribolex.models.hmm.topology import Topology
from ribolex.models.protocol import Fold, Model
from ribolex.options.models import MOST_STATES, HmmSettings

_PARTS = ("initial", "transitions", "emissions", "flanks")


@dataclass(frozen=True, eq=False)
class Hmm(Model):
    """An HMM of the positives whose topology was learned, against one of the controls."""

    folds: ClassVar[int] = 4
    ensemble: ClassVar[bool] = False

    learned: Learned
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
    def from_arrays(cls, arrays: Mapping[str, Array], alphabet: Alphabet, *, device: str) -> Self:
        _check(arrays, alphabet)
        positive, control = (Topology(*(arrays[name][i] for name in _PARTS)) for i in (0, 1))
        usual = float(arrays["usual_length"][0])
        contrast = Contrast(Background(arrays["background"]), positive, control, usual)
        return cls(Learned(contrast, arrays["occupancy"], []), alphabet)

    @classmethod
    def explain(cls, folds: Sequence[Fold[Self]], *, rng: Generator) -> Findings:
        first, *others = (fold.listed() for fold in folds)
        fitted = [fold.heldout.positives for fold in others]
        reading = Reading.of(first.model.learned, first.heldout, fitted)
        return Findings([hmm_section(reading)], hmm_summary(reading), hmm_files(reading))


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
