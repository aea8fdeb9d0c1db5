"""A trained model as users hold it: its members, its thresholds, and its file."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from ribolex._version import __version__
from ribolex.core.alphabet import ALPHABETS, Alphabet
from ribolex.core.arrays import Array, Bools, Codes, Floats, Ints, owners
from ribolex.core.errors import InputError
from ribolex.core.sequences import Sequences
from ribolex.core.threads import thread_map
from ribolex.inference.sites import DEFAULT_RATE, Calibration, Sites
from ribolex.io.model_file import damaged, format_model, read_model
from ribolex.io.source import PathLike
from ribolex.models import model_class
from ribolex.models.protocol import Model
from ribolex.options.models import MODELS

_BATCH_LETTERS = 1 << 16
_OF_EACH_OUTPUT = ("name", "control", "auroc", "aupr", "signal")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a model was made, and how well it did. None stands for what is not known.

    Attributes:
        name: The name of its study.
        window: The usual length of the sequences that it was trained on.
        anchor: The point of a peak that its windows were centred on; None if it had no peaks.
        space: Whether its windows were `genomic` or `spliced`.
        chromosomes: Some of its chromosomes, as its peaks spelled them. `scan` spells them so.
        control: The method that made its controls.
        auroc: Its area under the ROC curve on held-out sequences.
        aupr: Its area under the precision-recall curve on held-out sequences.
        signal: Whether it told held-out positives from controls better than chance.
        version: The version of ribolex that trained it.
    """

    name: str = ""
    window: int
    anchor: str | None = None
    space: str = "genomic"
    chromosomes: tuple[str, ...] = ()
    control: str | None = None
    auroc: float | None = None
    aupr: float | None = None
    signal: bool | None = None
    version: str = __version__

    def description(self) -> dict[str, Any]:
        """Its share of the description in a model file."""
        shared = asdict(self)
        output = {key: shared.pop(key) for key in _OF_EACH_OUTPUT}
        return {**shared, "outputs": [output]}

    @classmethod
    def of(cls, description: dict[str, Any], output: int = 0) -> Self:
        """That of one output of a model file."""
        return cls(
            window=int(description["window"]),
            chromosomes=tuple(map(str, description.get("chromosomes", ()))),
            **{key: description[key] for key in ("anchor", "space", "version")},
            **{key: description["outputs"][output][key] for key in _OF_EACH_OUTPUT},
        )


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """The mean of one or more models of a kind. `ribolex.train` and `load` give one."""

    kind: str
    members: Sequence[Model]
    calibration: Calibration
    background: Codes
    """A sample of its controls, end to end, in which the effects of variants are ranked."""
    recipe: Recipe

    def __repr__(self) -> str:
        return f"<Predictor: {self.kind}, windows of {self.window} {self.alphabet.units}>"

    @property
    def window(self) -> int:
        return self.recipe.window

    @property
    def space(self) -> str:
        return self.recipe.space

    @property
    def alphabet(self) -> Alphabet:
        return self.members[0].alphabet

    @property
    def reach(self) -> int:
        return max(member.reach for member in self.members)

    @property
    def min_length(self) -> int:
        return max(member.min_length for member in self.members)

    def can_score(self, sequences: Sequences) -> Bools:
        return sequences.known_lengths >= max(self.min_length, 1)

    def score(self, sequences: Sequences, *, centred: bool = True) -> Floats:
        """One log-odds a record; NaN where it has too few known letters. See `Model.score`."""
        scores, usable = np.full(len(sequences), np.nan), self.can_score(sequences)
        scores[usable] = self._mean(
            lambda member, batch: member.score(batch, centred=centred), sequences.take(usable)
        )
        return scores

    def score_positions(self, sequences: Sequences) -> Floats:
        """One score a letter, laid out like `sequences.codes`. See `Model.score_positions`."""
        return self._mean(lambda member, batch: member.score_positions(batch), sequences)

    def best_positions(self, sequences: Sequences) -> Ints:
        """The middle of each record's strongest site; -1 where it cannot be scored."""
        positions, usable = np.full(len(sequences), -1), self.can_score(sequences)
        scored = sequences.take(usable)
        scores = self.score_positions(scored)
        scores[scored.codes == self.alphabet.size] = -np.inf
        starts = scored.offsets[:-1]
        best = np.flatnonzero(scores == np.maximum.reduceat(scores, starts)[owners(scored.offsets)])
        positions[usable] = best[np.searchsorted(best, starts)] - starts
        return positions

    def sites(self, sequences: Sequences, max_rate: float = DEFAULT_RATE) -> Sites:
        """Sites with a `control_rate` of at most `max_rate`."""
        scores, spans = self.score_positions(sequences)[:, None], self.members[0].site_spans
        return Sites.call(sequences, scores, [self.calibration], max_rate, spans)

    def _mean(
        self, scores_of: Callable[[Model, Sequences], Floats], sequences: Sequences
    ) -> Floats:
        def mean(records: Ints) -> Floats:
            batch = sequences if len(records) == len(sequences) else sequences.take(records)
            total = sum(np.asarray(scores_of(member, batch), np.float32) for member in self.members)
            return np.asarray(total / np.float32(len(self.members)))

        if not len(sequences.codes):
            return np.zeros(0, np.float32)
        cuts = np.flatnonzero(np.diff(sequences.offsets[:-1] // _BATCH_LETTERS)) + 1
        return np.concatenate(thread_map(mean, np.split(np.arange(len(sequences)), cuts)))

    def to_bytes(self) -> bytes:
        """The contents of a model file."""
        arrays: dict[str, Array] = {
            "peak_scores": self.calibration.scores,
            "control_rates": self.calibration.rates,
            "background": self.background,
        }
        for number, member in enumerate(self.members):
            arrays |= {f"{number}/{name}": array for name, array in member.to_arrays().items()}
        description = {
            "model": self.kind,
            "members": len(self.members),
            "alphabet": self.alphabet.name,
            **self.recipe.description(),
        }
        return format_model(arrays, description)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls.of_file(*read_model(path), path)

    @classmethod
    def of_file(cls, arrays: dict[str, Array], description: dict[str, Any], path: PathLike) -> Self:
        """From what `read_model` gives."""
        try:
            if (kind := description["model"]) not in (*MODELS, "experiment"):
                raise InputError(f"{path}: this ribolex has no model {kind!r}. Upgrade ribolex.")
            model, alphabet = model_class(kind), ALPHABETS[description["alphabet"]]
            parts: dict[str, dict[str, Floats]] = {}
            for key, array in arrays.items():
                number, _, name = key.partition("/")
                parts.setdefault(number, {})[name] = array
            members = [
                model.from_arrays(parts[str(number)], alphabet)
                for number in range(max(description["members"], 1))
            ]
            calibration = Calibration(arrays["peak_scores"], arrays["control_rates"])
            return cls(kind, members, calibration, arrays["background"], Recipe.of(description))
        except LookupError, ValueError, TypeError:
            raise damaged(path) from None
