"""Panels: a model, a library of motifs or an atlas, as columns that score nucleotides.

A column is a `Binder`. `scanning` finds the sites of any panels, and `variants` scores their
variants, so a new kind of panel is a subclass here and a case in `api.inputs.open_panel`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Bools, Codes, Floats, Ints, offsets_of, owners, spans
from ribolex.core.kmers import kmer_codes, letters_around
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.core.threads import thread_count
from ribolex.inference.predictor import Recipe, TrainedModel
from ribolex.inference.sites import PEAK_RADIUS, Calibration, Sites, control_rates, side_by_side
from ribolex.models.atlas.atlas import (
    CONTROL,
    MIN_LENGTH,
    RATES,
    SITE_WORD,
    Atlas,
    AtlasModel,
    Experiment,
)
from ribolex.models.atlas.in_vitro import PARALOGUES
from ribolex.models.atlas.network import WINDOW
from ribolex.models.protocol import SITE_WIDTH
lazy from ribolex.motif_engine.scan import STEPS_PER_BIT, MotifScanner, log_odds, score_words

MAX_FLANK = 250

_GOOD_AUROC = 0.75
_LETTERS_PER_THREAD, _FEWEST_LETTERS, _WORDS_AT_ONCE = 1 << 19, 1 << 15, 1 << 17
_ATLAS_RATE, _LEAST_LOG_ODDS = 3.0, 0.7
"""For an atlas's variants: how rare a site must be in a kilobase, and how far its score moves."""
_MOTIF_RATE, _LEAST_BITS = 1.0, 2.0
_RANDOM_LETTERS = 1 << 16
_ATLAS_RATES = np.append(1000 / (PEAK_RADIUS + 1), RATES)
"""The rate of a peak that exceeds none of an experiment's thresholds, one of them, and so on."""


class Trust(StrEnum):
    """What a binder's sites rest on."""

    MOTIF = "motif"
    IN_VITRO = "in vitro"
    REGION = "region"
    WEAK = "weak"
    MODEL = "model"
    UNTESTED = "untested"

    def if_accurate(self, auroc: float | None, signal: bool | None) -> Trust:
        if auroc is None:
            return Trust.UNTESTED
        return self if signal and auroc >= _GOOD_AUROC else Trust.WEAK


class Binder(NamedTuple):
    """One experiment, motif or model."""

    name: str
    protein: str
    motif: str | None
    auroc: float | None
    trust: Trust
    in_vitro: str | None = None
    """Whether the protein's RNA Bind-n-Seq `agrees` with this model, or `differs`."""
    paralogues: str | None = None

    @property
    def support(self) -> float:
        """What its sites count for, beside those of an accurate model with a clear motif."""
        return _SUPPORT[self.trust] * _CHECKED[self.in_vitro]


_SUPPORT = dict.fromkeys(Trust, 1.0) | {Trust.IN_VITRO: 1.2, Trust.REGION: 0.5, Trust.WEAK: 0.25}
_CHECKED = {None: 1.0, "agrees": 1.5, "differs": 0.5}


def binder_table(binders: Sequence[Binder]) -> pl.DataFrame:
    """A row for each, with its name under `model`."""
    types = dict.fromkeys(Binder._fields, pl.String) | {"auroc": pl.Float64}
    rows = [each._asdict() | {"trust": each.trust.value} for each in binders]
    return pl.DataFrame(rows, types).rename({"name": "model"})


class Alleles(NamedTuple):
    """Sequences, each with a stretch that a change replaces or puts in."""

    sequences: Sequences
    starts: Ints
    """Letters before the stretch."""
    tails: Ints
    """Letters after it."""

    def take(self, rows: Ints) -> Alleles:
        return Alleles(self.sequences.take(rows), self.starts[rows], self.tails[rows])

    def flanked(self, flank: int) -> Sequences:
        """Each stretch, with up to `flank` letters on each side."""
        starts, spare = np.maximum(self.starts - flank, 0), np.maximum(self.tails - flank, 0)
        return self.sequences.cut(np.arange(len(starts)), starts, self.sequences.lengths - spare)


class Panel(ABC):
    """Binders that are scored in one pass. See `Model` for `reach` and `min_length`."""

    binders: Sequence[Binder]
    calibrations: Sequence[Calibration]
    """For each binder, how rare its peaks are in control sequence."""
    reach: int
    min_length: int
    alphabet: Alphabet = RNA
    flank: int = WINDOW // 2
    """The most letters on each side of an allele that bear on its score."""
    overlapping: bool = False
    """Whether every match is a site, and not only the best within `PEAK_RADIUS`."""
    space: str = "genomic"
    """Whether genes are scanned as pre-mRNA or `spliced`, unless the user says."""
    chromosomes: tuple[str, ...] = ()
    """Some chromosomes, as the panel's user spells them."""
    credit: str = ""

    @abstractmethod
    def scores(self, sequences: Sequences) -> Floats:
        """Position × binder, laid out like `sequences.codes` and peaking mid-site."""

    @abstractmethod
    def allele_scores(self, alleles: Alleles) -> Floats:
        """Allele × binder; NaN where too few letters are known."""

    @abstractmethod
    def controls(self, seed: int) -> Codes:
        """Unbound sequence, whose random changes show how unusual a variant's effect is."""

    @abstractmethod
    def only(self, binder: int) -> Panel:
        """A panel of this one binder."""

    def sites(self, sequences: Sequences, max_rate: float, scores: Floats | None = None) -> Sites:
        """Those with a control rate of at most `max_rate`. Pass `scores` if they are at hand."""
        scores = self.scores(sequences) if scores is None else scores
        return Sites.call(sequences, scores, self.calibrations, max_rate, self.site_spans)

    def site_spans(self, sequences: Sequences, records: Ints, peaks: Ints) -> tuple[Ints, Ints]:
        """The start and end, within its record, of the site at each peak."""
        ends = np.minimum(peaks + SITE_WIDTH // 2 + 1, sequences.lengths[records])
        return np.maximum(peaks - SITE_WIDTH // 2, 0), ends

    def least_rates(self) -> Floats:
        """The control rate of each binder's best possible site."""
        return np.array([each.rates.min() for each in self.calibrations])

    def letters_at_once(self, max_rate: float) -> int:
        """How much sequence `sites` should be given, to bound its memory."""
        return max(_LETTERS_PER_THREAD * thread_count() // len(self.binders), _FEWEST_LETTERS)

    def changes_site(self, alleles: Sequence[Alleles], before: Floats, after: Floats) -> Bools:
        """Change × binder: whether one allele holds a site, which the other clearly weakens."""
        return np.ones(before.shape, bool)

    def for_counting(self) -> Panel:
        """The same binders, with sites that are independent enough to be counted."""
        return self

    def surroundings(self, sequences: Sequences, letters: Ints, binders: Ints) -> Floats:
        """The log-odds that the region around each letter suits its binder, or else NaN."""
        return np.full(len(letters), np.nan, np.float32)


class ModelPanel(Panel):
    def __init__(self, name: str, model: TrainedModel) -> None:
        self._model, recipe = model, model.recipe
        trust = Trust.MODEL.if_accurate(recipe.auroc, recipe.signal)
        self.binders = [Binder(name, name, None, recipe.auroc, trust)]
        self.calibrations, self.alphabet = [model.calibration], model.alphabet
        self.reach, self.min_length = model.reach, max(model.min_length, 1)
        # Both flanks together are about a training window.
        self.flank = min(max(model.window // 2, model.min_length), MAX_FLANK)
        self.space, self.chromosomes = recipe.space, recipe.chromosomes

    def scores(self, sequences: Sequences) -> Floats:
        return self._model.score_positions(sequences)[:, None]

    def allele_scores(self, alleles: Alleles) -> Floats:
        return self._model.score(alleles.flanked(self.flank), centred=False)[:, None]

    def controls(self, seed: int) -> Codes:
        return self._model.background

    def only(self, binder: int) -> Panel:
        return self

    def site_spans(self, sequences: Sequences, records: Ints, peaks: Ints) -> tuple[Ints, Ints]:
        return self._model.members[0].site_spans(sequences, records, peaks)


class AtlasPanel(Panel):
    def __init__(self, atlas: Atlas) -> None:
        self.atlas, self.credit = atlas, atlas.credit
        self.reach, self.min_length = atlas.model.reach, MIN_LENGTH
        self.binders = list(map(self._binder, atlas.experiments, atlas.clear_motifs))
        self.calibrations = [_calibration(row) for row in atlas.thresholds]

    def _binder(self, each: Experiment, motif: str | None) -> Binder:
        trust = (Trust.MOTIF if motif else Trust.REGION).if_accurate(each.auroc, each.signal)
        trust, check = (Trust.IN_VITRO, None) if each.in_vitro == "only" else (trust, each.in_vitro)
        paralogues = PARALOGUES.get(each.protein) if self.atlas.is_packaged else None
        return Binder(each.name, each.protein, motif, each.auroc, trust, check, paralogues)

    def scores(self, sequences: Sequences) -> Floats:
        return self.atlas.model.site_scores(sequences)

    def allele_scores(self, alleles: Alleles) -> Floats:
        """The network's log-odds for the window, without the central nucleotides' branch. In
        vitro, the score of the best site that the allele bears on."""
        windows, model = alleles.flanked(self.flank), self.atlas.model
        in_cells = model.network_scores(windows, centred=False)
        scores = np.hstack([in_cells, _best_words(model.in_vitro, alleles)])
        scores[windows.known_lengths < MIN_LENGTH] = np.nan
        return scores

    def controls(self, seed: int) -> Codes:
        return self.atlas.background

    def only(self, binder: int) -> AtlasPanel:
        return AtlasPanel(self.atlas.select(np.array([binder])))

    def changes_site(self, alleles: Sequence[Alleles], before: Floats, after: Floats) -> Bools:
        step, atlas = np.sum(RATES > _ATLAS_RATE), self.atlas
        words = np.where(after < before, *(_best_words(atlas.model, each) for each in alleles))
        is_site = np.maximum(before, after) + words > atlas.thresholds[:, step]
        is_site[:, atlas.model.in_cells :] = False
        is_site |= words > atlas.word_thresholds[:, step]
        signal = np.array([each.signal for each in atlas.experiments])
        return np.asarray(signal & is_site & (np.abs(after - before) >= _LEAST_LOG_ODDS))

    def for_counting(self) -> Panel:
        return _WordPanel(self.atlas)

    def surroundings(self, sequences: Sequences, letters: Ints, binders: Ints) -> Floats:
        return self.atlas.model.surroundings(sequences, letters, binders)


def uses_packaged_atlas(panels: Sequence[Panel]) -> bool:
    return any(isinstance(panel, AtlasPanel) and panel.atlas.is_packaged for panel in panels)


class _WordPanel(AtlasPanel):
    """An atlas whose sites rest on its words alone. Its network rates whole stretches highly for
    their composition, and one such stretch would outweigh many true sites."""

    def __init__(self, atlas: Atlas) -> None:
        super().__init__(atlas)
        self.calibrations = [_calibration(row) for row in atlas.word_thresholds]
        self._entries: dict[float, tuple[Ints, Ints, Floats, Floats]] = {}

    def scores(self, sequences: Sequences) -> Floats:
        return self.atlas.model.words(sequences)

    def sites(self, sequences: Sequences, max_rate: float, scores: Floats | None = None) -> Sites:
        """Strong words are so few that looking them up is far quicker than `scores`."""
        bounds, binders, heights, rates = self._strong_words(max_rate)
        words = kmer_codes(sequences, SITE_WORD)
        counts = np.diff(bounds)[words]
        entries, letters = spans(bounds[words], counts), owners(offsets_of(counts))
        widths = np.full(len(self.binders), SITE_WORD)
        kept = side_by_side(binders[entries], letters, heights[entries], widths)
        entries, letters = entries[kept], letters[kept] + SITE_WORD // 2
        records = owners(sequences.offsets)[letters]
        peaks = letters - sequences.offsets[records]
        starts, ends = self.site_spans(sequences, records, peaks)
        return Sites(
            records, starts, ends, peaks, heights[entries], rates[entries], binders[entries]
        )

    def _strong_words(self, max_rate: float) -> tuple[Ints, Ints, Floats, Floats]:
        """Where each word's entries start, and each entry's binder, score and rate."""
        if max_rate not in self._entries:
            floors = np.array([each.floor(max_rate) for each in self.calibrations])
            words, binders, scores = self.atlas.model.strong_words(floors)
            bounds = offsets_of(np.bincount(words, minlength=RNA.size**SITE_WORD + 1))
            rates = control_rates(self.calibrations, binders, scores)
            self._entries[max_rate] = bounds, binders, scores, rates
        return self._entries[max_rate]

    def letters_at_once(self, max_rate: float) -> int:
        return _WORDS_AT_ONCE


def _best_words(model: AtlasModel, alleles: Alleles) -> Floats:
    """The words' share of the best site score that either end of an allele bears on."""
    sequences, starts, tails = alleles

    def best(records: Ints, letters: Ints) -> Floats:
        around = letters_around(sequences, records, letters, np.arange(1 - SITE_WORD, SITE_WORD))
        return np.asarray(model.word_scores(around).max(axis=1))

    lasts, scores = sequences.lengths - tails - 1, best(np.arange(len(starts)), starts)
    longer = np.flatnonzero(lasts != starts)
    scores[longer] = np.maximum(scores[longer], best(longer, lasts[longer]))
    return scores


def _calibration(thresholds: Floats) -> Calibration:
    """From one experiment's row. Rates too low for its background to measure are left out."""
    measured = np.isfinite(thresholds)
    return Calibration(thresholds[measured], _ATLAS_RATES[np.append(True, measured)])


def experiment_model(atlas: Atlas, column: int) -> TrainedModel:
    """One experiment of an atlas, as a model that can be evaluated and saved."""
    own, experiment = atlas.select(np.array([column])), atlas.experiments[column]
    recipe = Recipe(
        name=experiment.name,
        window=WINDOW,
        anchor=atlas.anchor,
        control=CONTROL,
        auroc=experiment.auroc,
        aupr=experiment.aupr,
        signal=experiment.signal,
    )
    calibration = _calibration(own.thresholds[0])
    return TrainedModel("experiment", [own.model], calibration, atlas.background, recipe)


class MotifPanel(Panel):
    """Scores are bits, and every match is a site, even where matches overlap.

    Control sequence is independent letters, as common as `weights` or else equally, so rates are
    exact and need no calibration. A motif's protein is its second name where it has one.
    """

    overlapping = True

    def __init__(self, motifs: Sequence[Pwm], weights: Sequence[float] = ()) -> None:
        self.motifs, self.alphabet = motifs, motifs[0].alphabet
        self.binders = [
            Binder(each.name, each.alias or each.name, each.consensus, None, Trust.UNTESTED)
            for each in motifs
        ]
        self._widths = np.array([each.width for each in motifs])
        self.reach, self.min_length = int(self._widths.max()), int(self._widths.min())
        self._background = np.array(weights or [1] * self.alphabet.size, float)
        self._background /= self._background.sum()
        self._matrices = [log_odds(each.matrix, self._background) for each in motifs]
        self._scanners: dict[float, MotifScanner] = {}

    @cached_property
    def _by_width(self) -> list[tuple[Ints, Ints]]:
        """The motifs of each width, and their position × letter × motif scores."""
        groups = (np.flatnonzero(self._widths == width) for width in np.unique(self._widths))
        return [(own, np.stack([self._matrices[i] for i in own], -1)) for own in groups]

    def _scanner(self, max_rate: float) -> MotifScanner:
        if max_rate not in self._scanners:
            self._scanners[max_rate] = MotifScanner(self.motifs, self._background, max_rate / 1000)
        return self._scanners[max_rate]

    def scores(self, sequences: Sequences) -> Floats:
        """The match whose middle is at each position; where none fits, the worst possible."""
        steps = np.empty((len(sequences.codes), len(self.motifs)), np.float32)
        for own, matrices in self._by_width:
            records, starts, found = score_words(sequences, matrices)
            steps[:, own] = matrices.min(axis=1).sum(axis=0)
            steps[np.ix_(sequences.offsets[records] + starts + len(matrices) // 2, own)] = found
        return steps / STEPS_PER_BIT

    def allele_scores(self, alleles: Alleles) -> Floats:
        """The best match that touches the allele."""
        steps = np.full((len(alleles.starts), len(self.motifs)), np.nan, np.float32)
        for own, matrices in self._by_width:
            records, _, found = score_words(alleles.flanked(len(matrices) - 1), matrices)
            filled, firsts = np.unique(records, return_index=True)
            steps[np.ix_(filled, own)] = np.maximum.reduceat(found, firsts)
        return steps / STEPS_PER_BIT

    def controls(self, seed: int) -> Codes:
        rng = np.random.default_rng(seed)
        return rng.integers(self.alphabet.size, size=_RANDOM_LETTERS, dtype=np.uint8)

    def only(self, binder: int) -> Panel:
        return MotifPanel([self.motifs[binder]], self._background.tolist())

    def sites(self, sequences: Sequences, max_rate: float, scores: Floats | None = None) -> Sites:
        """Matches are so few that looking them up is far quicker than `scores`."""
        records, starts, motifs, bits, p = self._scanner(max_rate).scan(sequences)
        widths = self._widths[motifs]
        ends, middles = starts + widths, starts + widths // 2
        sites = Sites(records, starts, ends, middles, bits, 1000 * p, motifs)
        if self.overlapping:
            return sites
        letters = sequences.offsets[records] + starts
        return sites.take(side_by_side(motifs, letters, bits, self._widths))

    def least_rates(self) -> Floats:
        bests = (each == each.max(axis=1, keepdims=True) for each in self._matrices)
        return np.array([1000 * (best @ self._background).prod() for best in bests])

    def letters_at_once(self, max_rate: float) -> int:
        """Many motifs, or a loose threshold, give several sites a letter."""
        crowding = max(1, round(4 * len(self.motifs) * max_rate / 1000))
        return _LETTERS_PER_THREAD * thread_count() // crowding

    def changes_site(self, alleles: Sequence[Alleles], before: Floats, after: Floats) -> Bools:
        least = self._scanner(_MOTIF_RATE).thresholds.astype(np.float32) / STEPS_PER_BIT
        moved = np.abs(after - before) >= _LEAST_BITS
        return np.asarray(moved & (np.maximum(before, after) >= least))

    def for_counting(self) -> Panel:
        """A motif's matches then never overlap, as in a run of U they would."""
        panel = copy(self)
        panel.overlapping = False
        return panel
