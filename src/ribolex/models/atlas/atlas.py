"""An atlas as its file holds it, and its scores of sequences."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self
lazy import difflib

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Array, Codes, Floats, Ints, offsets_of, owners, spans
from ribolex.core.errors import InputError, UsageError
from ribolex.core.kmers import letters_around, number_words
from ribolex.core.motif import Pwm
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.core.threads import chunks
from ribolex.io.model_file import damaged, format_model, read_model
from ribolex.io.source import PathLike
from ribolex.models.atlas.in_vitro import stand_in
from ribolex.models.atlas.network import SPAN, WINDOW, Members, prefixed, under
from ribolex.models.layers import POOL
from ribolex.models.protocol import Model
from ribolex.options.base import NO_ATLAS
lazy from ribolex.motif_engine.other_proteins import WordAtlas

WORD = 6
SITE_WORD = WORD + 2
"""The nucleotides that bear on the words' share of a position's score."""
MIN_LENGTH = 10
EFFECT_UNIT = 1 / 32
"""The log-odds of one step in the table of word effects."""

_WORD_WEIGHT = 2
"""The network's output is flat across a site, so its words must stand out from that."""
_STEP = np.float32(EFFECT_UNIT * _WORD_WEIGHT / 4)
_WINDOWS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class AtlasModel(Model):
    """Scores for every experiment at once. As a `Model`, it is its first experiment.

    A position's score is one member's output for the window around it, without the central
    nucleotides' branch, plus the effects of the three words nearest to it. Experiments in vitro
    come last. They have no outputs, so their scores are their words' alone.
    """

    members: Members
    word_effects: Array
    """Word × experiment, as int8: what writing the word into a window adds to the output."""

    folds, ensemble = 1, False
    alphabet, reach, min_length = RNA, SPAN // 2, MIN_LENGTH

    @cached_property
    def _table(self) -> Floats:
        """With a last row of zeros, for any word with an unknown nucleotide."""
        return np.pad(self.word_effects, ((0, 1), (0, 0))).astype(np.float32) * _STEP

    @property
    def in_cells(self) -> int:
        """How many of the experiments are not in vitro."""
        return self.members.networks[0].width

    def select(self, columns: Ints) -> Self:
        """The same for only these experiments, which must ascend."""
        members = self.members.select(columns[columns < self.in_cells])
        return type(self)(members, self.word_effects[:, columns])

    @cached_property
    def in_vitro(self) -> Self:
        return self.select(np.arange(self.in_cells, self.word_effects.shape[1]))

    def site_scores(self, sequences: Sequences) -> Floats:
        """Position × experiment, laid out like `sequences.codes`."""
        scores = self.words(sequences)
        if self.in_cells:
            codes, places = _end_to_end(sequences, self.reach)
            scores[:, : self.in_cells] += self.members.networks[0].along(codes)[places]
        return scores

    def surroundings(self, sequences: Sequences, letters: Ints, columns: Ints) -> Floats:
        """The network's share of `site_scores` at these letters and experiments, or NaN in vitro.

        To take a quarter of the time, it is read at every `POOL`-th nucleotide of each record.
        """
        codes, places = _end_to_end(sequences, self.reach, POOL)
        outputs = self.members.networks[0].along(codes, every_nucleotide=False)
        found, own = np.full(len(letters), np.nan, np.float32), columns < self.in_cells
        found[own] = outputs[(places[letters[own]] + POOL // 2) // POOL, columns[own]]
        return found

    def words(self, sequences: Sequences) -> Floats:
        """The words' share of `site_scores`, which takes far less time."""
        codes, places = _end_to_end(sequences, WORD)
        return self.word_scores(np.pad(codes, SITE_WORD // 2, constant_values=RNA.size))[places]

    def word_scores(self, codes: Codes) -> Floats:
        """`words` for the middle of each `SITE_WORD` letters along the last axis of `codes`."""
        words = number_words(codes & 3, WORD, base=RNA.size, dtype=np.int32)
        words[number_words(codes >> 2, WORD, base=1, dtype=np.int32) > 0] = RNA.size**WORD
        effects = self._table[words]
        pairs = effects[..., 1:, :] + effects[..., :-1, :]
        return pairs[..., 1:, :] + pairs[..., :-1, :]

    def strong_words(self, least: Floats) -> tuple[Ints, Ints, Floats]:
        """Each `SITE_WORD`-mer whose middle scores above an experiment's `least`, in order, with
        that experiment and the score."""
        steps, size = self.word_effects.astype(np.int16), RNA.size
        sums = np.repeat(steps, size**2, axis=0) + np.tile(steps, (size**2, 1))
        sums += np.tile(np.repeat(2 * steps, size, axis=0), (size, 1))
        floors = np.floor(np.clip(least / _STEP, -1000, 1000)).astype(np.int16)
        words, columns = np.divmod(np.flatnonzero(sums > floors), len(floors))
        return words, columns, sums[words, columns] * _STEP

    def record_scores(self, sequences: Sequences, *, centred: bool) -> Floats:
        """Record × experiment. In vitro, a record's score is that of its best site."""
        windows, firsts = _windows(sequences, centred)
        parts = [self.network_scores(sequences, centred=centred)]
        if self.in_cells < self.word_effects.shape[1]:
            best = [
                self.in_vitro.word_scores(windows[chunk]).max(axis=1)
                for chunk in chunks(len(windows), _WINDOWS_AT_ONCE) or [slice(0)]
            ]
            parts.append(np.maximum.reduceat(np.concatenate(best), firsts))
        return np.hstack(parts)

    def network_scores(self, sequences: Sequences, *, centred: bool) -> Floats:
        """Record × experiment in cells. Unless it is centred, a record gets its best window's."""
        if not self.in_cells:
            return np.zeros((len(sequences), 0), np.float32)
        windows, firsts = _windows(sequences, centred)
        if centred:
            return self.members.centred(windows)
        return np.maximum.reduceat(self.members.mean(windows).free, firsts)

    def score(self, sequences: Sequences, *, centred: bool = True) -> Floats:
        return self.record_scores(sequences, centred=centred)[:, 0]

    def score_positions(self, sequences: Sequences) -> Floats:
        return self.site_scores(sequences)[:, 0]

    @classmethod
    def fit(cls, study: Study, settings: Any, *, rng: Generator, device: str) -> Self:
        raise UsageError("An atlas's experiments are fitted together, by `ribolex atlas build`.")

    def to_arrays(self) -> dict[str, Array]:
        return {**self.members.to_arrays(), "word_effects": self.word_effects}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], alphabet: Alphabet) -> Self:
        return cls(Members.from_arrays(arrays), arrays["word_effects"])


def windows_at(sequences: Sequences, records: Ints, middles: Ints) -> Codes:
    """What the network takes. Past a record's ends, nucleotides are unknown."""
    return letters_around(sequences, records, middles, np.arange(WINDOW) - WINDOW // 2)


def _windows(sequences: Sequences, centred: bool) -> tuple[Codes, Ints]:
    """Each record's middle, or else windows that overlap by half; and each record's first."""
    lengths = sequences.lengths
    counts = np.maximum(np.round(2 * lengths / WINDOW).astype(np.int64) - 1, 1)
    counts = np.ones_like(counts) if centred else counts
    offsets = offsets_of(counts)
    records, numbers = owners(offsets), spans(np.ones_like(counts), counts)
    middles = lengths[records] * numbers // (counts[records] + 1)
    return windows_at(sequences, records, middles), offsets[:-1]


def _end_to_end(sequences: Sequences, gap: int, step: int = 1) -> tuple[Codes, Ints]:
    """The records with `gap` or more unknown nucleotides after each, so that each starts at a
    multiple of `step`; and where their own lie."""
    starts = offsets_of(-(-(sequences.lengths + gap) // step) * step)
    codes, places = np.full(starts[-1], RNA.size, np.uint8), spans(starts[:-1], sequences.lengths)
    codes[places] = sequences.codes
    return codes, places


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
    in_vitro: Literal["only", "agrees", "differs"] | None = None
    """Whether this is the protein's RNA Bind-n-Seq, or else how that compares, if there is one."""


@dataclass(frozen=True, eq=False, repr=False)
class Atlas:
    """One network for many experiments, and what else is known of each."""

    experiments: Sequence[Experiment]
    model: AtlasModel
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
    is_packaged: bool = False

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

    @property
    def members(self) -> Members:
        return self.model.members

    def score(self, sequences: Sequences) -> Floats:
        """Experiment × record: the log-odds that the record's middle is the experiment's site."""
        scores = np.empty((len(self.names), len(sequences)), np.float32)
        for chunk in track(chunks(len(sequences), _BATCH), "Scoring"):
            batch = sequences.take(np.arange(chunk.start, chunk.stop))
            scores[:, chunk] = self.model.record_scores(batch, centred=True).T
        scores[:, sequences.known_lengths < MIN_LENGTH] = np.nan
        return scores

    def choose(self, wanted: str) -> Self:
        """The experiment of this name, or else those of this protein, in either case."""
        for labels in (self.names, self.proteins):
            if own := [i for i, each in enumerate(labels) if each.casefold() == wanted.casefold()]:
                return self.select(np.array(own))
        close = difflib.get_close_matches(wanted.upper(), {*self.names, *self.proteins}, 3)
        hint = f" Did you mean {' or '.join(sorted(close))}?" if close else ""
        if nearest := stand_in(wanted, self.proteins):
            hint = f" Try {nearest}, which is the same protein or a close paralogue."
        raise UsageError(
            f"The atlas has no protein or experiment {wanted!r}.{hint} "
            "`ribolex atlas list` shows all."
        )

    def select(self, columns: Ints) -> Self:
        """An atlas that scores only these experiments. It has no word statistics."""
        return replace(
            self,
            experiments=[self.experiments[column] for column in columns],
            model=self.model.select(columns),
            thresholds=self.thresholds[columns],
            word_thresholds=self.word_thresholds[columns],
            words={},
            clear_motifs=[self.clear_motifs[column] for column in columns],
        )

    def to_bytes(self) -> bytes:
        arrays = {
            **self.model.to_arrays(),
            **prefixed("words", self.words),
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
            keys = {spec.name for spec in fields(Experiment)}
            outputs = (
                {key: each[key] for key in keys & {*each}} for each in description["outputs"]
            )
            tables = ("thresholds", "word_thresholds", "background")
            notes = ("clear_motifs", "anchor", "credit", "groups")
            known: dict[str, Any] = {name: arrays[name] for name in tables}
            known |= {key: description[key] for key in notes}
            return cls(
                [Experiment(**each) for each in outputs],
                AtlasModel.from_arrays(arrays, RNA),
                words=under("words", arrays),
                **known,
            )
        except LookupError, ValueError, TypeError:
            raise damaged(source) from None


def motifs_of(words: Mapping[str, Array], names: Sequence[str]) -> list[Pwm | None]:
    """Each experiment's best motif, under its name; None where it has none of its own."""
    best: list[Pwm | None] = [None] * len(names)
    for experiment, matrix in reversed(_matrices(words)):
        best[experiment] = Pwm(names[experiment], matrix)
    return best


def word_atlas(
    words: Mapping[str, Array], names: Sequence[str], proteins: Sequence[str]
) -> WordAtlas | None:
    """Only motifs of a convincing effect may lend their protein's name to a user's."""
    if "rates" not in words:
        return None
    motifs = [
        Pwm(names[experiment], matrix, alias=proteins[experiment])
        for (experiment, matrix), kept in zip(
            _matrices(words), words["motif_convincing"], strict=True
        )
        if kept
    ]
    rates = words["rates"].astype(float)  # Experiments in vitro have none.
    return WordAtlas(names[: len(rates)], proteins[: len(rates)], rates, motifs)


def _matrices(words: Mapping[str, Array]) -> list[tuple[int, Floats]]:
    if "rates" not in words:
        return []
    columns = words["motif_columns"].astype(float)
    pieces = np.split(columns / columns.sum(axis=1, keepdims=True), words["motif_offsets"][1:-1])
    return list(zip(words["motif_experiments"].tolist(), pieces, strict=False))


def open_atlas(choice: PathLike | None) -> Atlas | None:
    """What `--atlas` names: a file, or `none`. By default, the packaged one."""
    if choice is None:
        return _packaged()
    return None if str(choice) == NO_ATLAS else Atlas.load(choice)


@cache
def _packaged() -> Atlas:
    return replace(Atlas.load(PACKAGED), is_packaged=True)
