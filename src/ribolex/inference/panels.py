"""Panels: an atlas's experiments, a library's motifs or one model, each behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Bools, Ints, offsets_of, texts
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.inference.atlas_experiments import experiment_model, sites_of_all
from ribolex.inference.predictor import TrainedModel
from ribolex.inference.scanning import ModelScan, cut_pieces
from ribolex.inference.sites import PEAK_RADIUS, Sites
from ribolex.models.atlas.atlas import Atlas
from ribolex.models.atlas.scanner import MIN_LENGTH, REACH, WORD
from ribolex.motif_engine.scan import MotifScanner

EVEN = np.full(RNA.size, 1 / RNA.size)
"""A motif's control sequence has these frequencies."""

_GOOD_AUROC = 0.75
_CORE = 1 << 14
"""Nucleotides scored at once, each with a score for every experiment."""


class Trust(StrEnum):
    """What a binder's sites rest on."""

    MOTIF = "motif"
    REGION = "region"
    WEAK = "weak"
    MODEL = "model"
    UNTESTED = "untested"


class Binder(NamedTuple):
    """One experiment, motif or model."""

    name: str
    protein: str
    motif: str | None
    auroc: float | None
    trust: Trust


class Panel(ABC):
    """Binders that are scored in one pass. See `Model` for `reach` and `min_length`."""

    binders: Sequence[Binder]
    reach: int
    min_length: int

    @abstractmethod
    def sites(self, sequences: Sequences, max_rate: float) -> tuple[Sites, Ints]:
        """The sites, and the binder of each."""


class ModelPanel(Panel):
    def __init__(self, name: str, model: TrainedModel) -> None:
        self.model, self.reach, self.min_length = model, model.reach, max(model.min_length, 1)
        recipe = model.recipe
        trust = _trust(recipe.auroc, recipe.signal, Trust.MODEL)
        self.binders = [Binder(name, name, None, recipe.auroc, trust)]

    def sites(self, sequences: Sequences, max_rate: float) -> tuple[Sites, Ints]:
        sites = self.model.sites(sequences, max_rate)
        return sites, np.zeros(len(sites), np.int64)


class AtlasPanel(Panel):
    reach, min_length = REACH, MIN_LENGTH

    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas
        self.binders = [
            Binder(
                each.name,
                each.protein,
                motif,
                each.auroc,
                _trust(each.auroc, each.signal, Trust.MOTIF if motif else Trust.REGION),
            )
            for each, motif in zip(atlas.experiments, atlas.clear_motifs, strict=True)
        ]

    def sites(self, sequences: Sequences, max_rate: float) -> tuple[Sites, Ints]:
        scores = self.atlas.scanner.scores(sequences)
        return sites_of_all(self.atlas, sequences, scores, self.atlas.thresholds, max_rate)

    def strongest(self, rna: Sequences) -> TrainedModel:
        """The experiment with the highest site score in one RNA, which must not be empty."""
        best = np.full(len(self.binders), -np.inf)
        for piece, (start,), (end,) in cut_pieces(rna, core=_CORE, margin=REACH, letters=1):
            best = np.maximum(best, self.atlas.scanner.scores(piece)[start:end].max(axis=0))
        return experiment_model(self.atlas, int(best.argmax()))


class WordPanel(AtlasPanel):
    """An atlas whose sites rest on its words alone, whatever surrounds them."""

    reach = WORD

    def sites(self, sequences: Sequences, max_rate: float) -> tuple[Sites, Ints]:
        scores = self.atlas.scanner.words(sequences)
        return sites_of_all(self.atlas, sequences, scores, self.atlas.word_thresholds, max_rate)


class MotifPanel(Panel):
    """A motif's protein is its second name where it has one."""

    def __init__(self, motifs: Sequence[Pwm]) -> None:
        self.motifs, widths = motifs, [motif.width for motif in motifs]
        self.reach, self.min_length = 2 * max(widths), min(widths)
        self.binders = [
            Binder(each.name, each.alias or each.name, each.consensus, None, Trust.UNTESTED)
            for each in motifs
        ]
        self._scanners: dict[float, MotifScanner] = {}

    def scanner(self, max_rate: float) -> MotifScanner:
        if max_rate not in self._scanners:
            self._scanners[max_rate] = MotifScanner(self.motifs, EVEN, max_rate / 1000)
        return self._scanners[max_rate]

    def sites(self, sequences: Sequences, max_rate: float) -> tuple[Sites, Ints]:
        """Of a motif's matches that overlap, as in a run of U, only the best is a site."""
        scanner = self.scanner(max_rate)
        hits = scanner.scan(sequences)
        widths = scanner.widths[hits.motifs]
        ends, middles = hits.starts + widths, hits.starts + widths // 2
        sites = Sites(hits.records, hits.starts, ends, middles, hits.bits, 1000 * hits.p)
        kept = unbeaten(sites, hits.motifs, widths)
        return sites.take(kept), hits.motifs[kept]


def _trust(auroc: float | None, signal: bool | None, at_best: Trust) -> Trust:
    if auroc is None:
        return Trust.UNTESTED
    return at_best if signal and auroc >= _GOOD_AUROC else Trust.WEAK


def unbeaten(sites: Sites, binders: Ints, distances: Ints | int) -> Bools:
    """Whether no site of the same binder that starts under its distance away scores higher, or
    the same and earlier."""
    order = np.lexsort((sites.starts, sites.records, binders))
    lanes = binders * (sites.records.max(initial=0) + 1) + sites.records
    lanes, starts, scores = lanes[order], sites.starts[order], sites.scores[order]
    reach, kept = np.broadcast_to(distances, len(sites))[order], np.ones(len(sites), bool)
    for step in range(1, reach.max(initial=0)):
        near = (lanes[step:] == lanes[:-step]) & (starts[step:] - starts[:-step] < reach[step:])
        if not near.any():
            break
        rises = scores[step:] > scores[:-step]
        kept[order[:-step][near & rises]] = kept[order[step:][near & ~rises]] = False
    return kept


@dataclass(frozen=True)
class PanelScan:
    """The sites of several panels' binders, in sequences of any length."""

    panels: Sequence[Panel]
    max_rate: float
    alphabet: Alphabet = RNA

    @cached_property
    def binders(self) -> list[Binder]:
        return [binder for panel in self.panels for binder in panel.binders]

    @property
    def min_length(self) -> int:
        return min(panel.min_length for panel in self.panels)

    def sites(self, sequences: Sequences) -> Iterator[tuple[Sequences, Sites, Ints]]:
        """A few pieces at a time, with their sites in order and the binder of each."""
        margin = max(panel.reach for panel in self.panels) + PEAK_RADIUS
        firsts = offsets_of([len(panel.binders) for panel in self.panels])
        for pieces in cut_pieces(sequences, core=_CORE, margin=margin, letters=2 * _CORE):
            found = [panel.sites(pieces.sequences, self.max_rate) for panel in self.panels]
            sites = Sites.concatenate([sites for sites, _ in found])
            binders = np.concatenate([own + firsts[i] for i, (_, own) in enumerate(found)])
            order = np.lexsort((binders, sites.starts, sites.records))
            order = order[pieces.in_core(sites.records, sites.peaks)[order]]
            yield pieces.sequences, sites.take(order), binders[order]

    def tables(self, sequences: Sequences, *, blocks: bool) -> Iterator[pl.DataFrame]:
        """BED named by binder, as `ModelScan` gives it, and then `record`."""
        names = texts(binder.name for binder in self.binders)
        for pieces, sites, binders in self.sites(sequences):
            peaks = replace(sites, starts=sites.peaks, ends=sites.peaks + 1).bed(pieces)
            table = sites.bed(pieces, names=names[binders], blocks=blocks)
            yield table.with_columns(peak=peaks["start"], record=peaks["name"])

    @staticmethod
    def distinct(table: pl.DataFrame) -> pl.DataFrame:
        return pl.concat(map(ModelScan.distinct, table.partition_by("name") or [table]))
