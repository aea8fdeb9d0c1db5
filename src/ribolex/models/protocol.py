"""What every model offers. Everything in `ribolex.inference` is written against this alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Array, Bools, Floats, Ints
from ribolex.core.errors import RibolexError
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study

SITE_WIDTH = 9
"""Letters in a site, for a model that cannot say where a site ends."""


class Explanation:
    """What a fitted model has to show. Each kind of model has a dataclass of its own."""


def require_pytorch() -> None:
    """Only training needs it, so a user may not learn until then that it does not work."""
    try:
        import_module("torch.nn")
    except Exception as error:  # A broken build raises OSError, among others.
        raise RibolexError(
            f"Training needs PyTorch, which is missing or broken here ({error}). Install it with "
            "`pip install --force-reinstall torch`. `ribolex motifs`, `--model scaffolds` and "
            "`--model hmm` work without it."
        ) from error


def require_shapes(arrays: Mapping[str, Array], shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Kernels check no bounds, so the arrays of a damaged file must not reach them."""
    for name, shape in shapes.items():
        if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} should hold finite values in the shape {shape}")


class Model(ABC):
    """One fitted model.

    A record's results never depend on the other records. Scoring must cope, in bounded memory,
    with unknown letters, mixed lengths and records of megabases. `score` is only given records
    of at least `min_length` letters; the other methods may be given any.
    """

    folds: ClassVar[int]
    """How many folds to cross-fit by default."""
    ensemble: ClassVar[bool]
    """Whether users get the mean of all folds' models, or one model that can be read."""
    calibration_letters: ClassVar[int] = 1_000_000
    """How much unbound sequence sets the thresholds of sites: about what it scans in a second."""

    @property
    def alphabet(self) -> Alphabet:
        return RNA

    @property
    @abstractmethod
    def reach(self) -> int:
        """How many letters on each side can bear on a position's score or its site's span."""

    @property
    @abstractmethod
    def min_length(self) -> int: ...

    @classmethod
    @abstractmethod
    def fit(cls, study: Study, settings: Any, *, rng: Generator, device: str) -> Self:
        """Fit on all of `study`, keeping groups whole in any validation split of its own.

        Folds are fitted in parallel threads, so all randomness must come from `rng`.
        """

    @classmethod
    def merge(cls, models: Sequence[Self]) -> Sequence[Self]:
        """Models whose mean stands for that of these folds' models, and may cost less."""
        return models

    @abstractmethod
    def score(self, sequences: Sequences, *, centred: bool = True) -> Floats:
        """One log-odds a record; higher is more bound.

        With `centred`, records are taken to be cut as the training windows were, and position
        may count. Without it, the score does not depend on where in the record a signal lies.
        """

    @abstractmethod
    def score_positions(self, sequences: Sequences) -> Floats:
        """One finite float32 a letter, laid out like `sequences.codes`, peaking mid-site.

        It depends only on the letters within `reach`, exactly, whatever their offset.
        """

    def site_spans(self, sequences: Sequences, records: Ints, peaks: Ints) -> tuple[Ints, Ints]:
        """The start and end, within its record, of the site at each peak of `score_positions`."""
        starts = np.maximum(peaks - SITE_WIDTH // 2, 0)
        return starts, np.minimum(peaks + SITE_WIDTH // 2 + 1, sequences.lengths[records])

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]:
        """Everything that scoring needs, shapes and sizes included, as numeric arrays."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, Array], alphabet: Alphabet) -> Self:
        """Undo `to_arrays`. Raises KeyError or ValueError where the arrays are not a model's."""

    @classmethod
    def explain(
        cls, folds: Sequence[Fold[Self]], *, signal: bool, rng: Generator
    ) -> Explanation | None:
        """What freshly fitted folds show of the model, as data for `report.models`; or None.

        `signal` says whether their held-out scores beat chance. Where `ensemble` is false, users
        get the first fold's model.
        """
        return None


@dataclass(frozen=True, eq=False)
class Fold[Fitted: Model]:
    """A model, the records that it never saw, and its scores for them."""

    model: Fitted
    heldout: Study
    scores: Floats
    counted: Bools | None = None
    """The records that may count in a figure, having no near-copy in another fold; None for all."""

    def tested(self) -> Fold[Fitted]:
        """The same with only the counted records, which may be none."""
        return self if self.counted is None else self._take(self.counted)

    def listed(self) -> Fold[Fitted]:
        """The same with only the records that files and pictures may show."""
        return self._take(self.heldout.listed)

    def _take(self, kept: Bools) -> Fold[Fitted]:
        counted = None if self.counted is None else self.counted[kept]
        return Fold(self.model, self.heldout.take(kept), self.scores[kept], counted)
