"""An atlas as its file holds it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, Self
lazy import difflib

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Codes, Floats, Ints
from ribolex.core.errors import InputError, UsageError
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.core.threads import chunks
from ribolex.io.model_file import damaged, format_model, read_model
from ribolex.io.source import PathLike
from ribolex.models.atlas.members import Members, prefixed, under
from ribolex.models.atlas.scanner import MIN_LENGTH, Scanner, middle_windows
from ribolex.models.atlas.sites import WINDOW
from ribolex.options.base import NO_ATLAS

PACKAGED = Path(__file__).with_name("encode.safetensors")
CONTROL = "other proteins' sites"
RATES = np.geomspace(50, 0.001, 128)
"""Sites a kilobase of background, at which each experiment's scores are tabulated."""

_BATCH = 1 << 12


@dataclass(frozen=True)
class Experiment:
    """Accuracy is for its sites against other proteins', under members that saw neither."""

    name: str
    protein: str
    sites: int
    auroc: float | None
    aupr: float | None
    signal: bool


@dataclass(frozen=True, eq=False, repr=False)
class Atlas:
    """One network for many experiments, and what else is known of each."""

    experiments: Sequence[Experiment]
    members: Members
    word_effects: Array
    """See `Scanner`."""
    thresholds: Floats
    """Experiment × rate: the site score that the background exceeds at each of `RATES`."""
    word_thresholds: Floats
    """The same for the words' share of the score alone."""
    background: Codes
    """A sample of the sites' windows, end to end."""
    words: Mapping[str, Array]
    """Each experiment's word statistics and motifs."""
    clear_motifs: Sequence[str | None]
    """The consensus of each experiment's motif, where one has a convincing effect."""
    anchor: str | None = None
    """The point of a peak that the sites were; None where that is not known."""
    credit: str = ""
    groups: Sequence[Sequence[str]] = ()
    """For each member, the chromosomes of the sites that it was trained without."""

    min_length: ClassVar[int] = MIN_LENGTH

    def __repr__(self) -> str:
        return f"<Atlas: {len(self.names):,} experiments, {len(set(self.proteins)):,} proteins>"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.experiments)

    @cached_property
    def proteins(self) -> tuple[str, ...]:
        """One an experiment."""
        return tuple(each.protein for each in self.experiments)

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.members.networks[0], self.word_effects)

    def score(self, sequences: Sequences) -> Floats:
        """Experiment × record: the log-odds that the record's middle is the experiment's site."""
        scores = np.empty((len(self.names), len(sequences)), np.float32)
        for chunk in track(chunks(len(sequences), _BATCH), "Scoring"):
            batch = sequences.take(np.arange(chunk.start, chunk.stop))
            scores[:, chunk] = self.members.centred(middle_windows(batch)).T
        scores[:, sequences.known_lengths < MIN_LENGTH] = np.nan
        return scores

    def choose(self, wanted: str) -> Self:
        """The experiment of this name, or else those of this protein, in either case."""
        for labels in (self.names, self.proteins):
            if own := [i for i, each in enumerate(labels) if each.casefold() == wanted.casefold()]:
                return self.select(np.array(own))
        close = difflib.get_close_matches(wanted.upper(), {*self.names, *self.proteins}, 3)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise UsageError(
            f"The atlas has no protein or experiment {wanted!r}.{hint} "
            "`ribolex atlas list` shows all."
        )

    def select(self, columns: Ints) -> Self:
        """An atlas that scores only these experiments. It has no word statistics."""
        return replace(
            self,
            experiments=[self.experiments[column] for column in columns],
            members=self.members.select(columns),
            word_effects=self.word_effects[:, columns],
            thresholds=self.thresholds[columns],
            word_thresholds=self.word_thresholds[columns],
            words={},
            clear_motifs=[self.clear_motifs[column] for column in columns],
        )

    def to_bytes(self) -> bytes:
        arrays = {
            **self.members.to_arrays(),
            **prefixed("words", self.words),
            "word_effects": self.word_effects,
            "thresholds": self.thresholds,
            "word_thresholds": self.word_thresholds,
            "background": self.background,
        }
        description = {
            "model": "atlas",
            "members": len(self.members.networks),
            "alphabet": RNA.name,
            "window": WINDOW,
            "anchor": self.anchor,
            "space": "genomic",
            "clear_motifs": self.clear_motifs,
            "credit": self.credit,
            "groups": self.groups,
            "outputs": [{**asdict(each), "control": CONTROL} for each in self.experiments],
        }
        return format_model(arrays, description)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls.of(*read_model(path), source=path)

    @classmethod
    def of(
        cls, arrays: Mapping[str, Array], description: Mapping[str, Any], source: object
    ) -> Self:
        """From what `read_model` gives."""
        if description.get("model") != "atlas":
            raise InputError(
                f"{source}: this is a model of one study, not an atlas. "
                "`ribolex atlas build` writes one."
            )
        try:
            keys = [spec.name for spec in fields(Experiment)]
            tables = ("word_effects", "thresholds", "word_thresholds", "background")
            notes = ("clear_motifs", "anchor", "credit", "groups")
            known: dict[str, Any] = {name: arrays[name] for name in tables}
            known |= {key: description[key] for key in notes}
            return cls(
                [Experiment(*(each[key] for key in keys)) for each in description["outputs"]],
                Members.from_arrays(arrays),
                words=under("words", arrays),
                **known,
            )
        except LookupError, ValueError, TypeError:
            raise damaged(source) from None


def open_atlas(choice: PathLike | None) -> Atlas | None:
    """What `--atlas` names: a file, or `none`. By default, the packaged one."""
    if choice is None:
        return _packaged()
    return None if str(choice) == NO_ATLAS else Atlas.load(choice)


@cache
def _packaged() -> Atlas:
    return Atlas.load(PACKAGED)
