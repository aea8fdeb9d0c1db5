"""Where a study's positives lie, and what they hold: their words, targets and profiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats, Ints, label_codes
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.genome.experiment import Crosslinking
from ribolex.genome.location import Location, Piles, find_piles
from ribolex.genome.placement import Windows
from ribolex.genome.reference import Annotation
from ribolex.genome.repeats import read_repeats
from ribolex.genome.selection import Selection
from ribolex.genome.windows import PeakWindows
from ribolex.inference.profiles import Profile, profile
from ribolex.inference.sites import Sites
from ribolex.inference.targets import (
    Spans,
    gene_table,
    motif_site_table,
    motif_spans,
    peak_table,
    repeat_table,
)
from ribolex.inference.words import Words, count_words
from ribolex.io.text import PathLike, Source
from ribolex.motif_engine.found import FoundMotif
from ribolex.study.controls.overlap import Overlap, Side


@dataclass(frozen=True, eq=False)
class Targets:
    """The tables of `inference.targets`. Genes need an annotation, and repeats their file."""

    peaks: pl.DataFrame
    genes: pl.DataFrame | None
    repeats: pl.DataFrame | None


@dataclass(frozen=True, eq=False)
class Profiles:
    """With two conditions, `peaks` and `other` have all the loci of each, shared or not."""

    piles: Piles
    peaks: Profile
    other: Profile | None
    motifs: dict[str, Profile]
    """Of each motif's sites in the peaks, by the motif's name."""
    crosslinks: dict[str, Profile]
    """Of the cDNAs, under `crosslinks` and `input_crosslinks`."""


@dataclass(frozen=True, eq=False)
class Places:
    """What a study lacks the means for is None: proteins have no words, and sequences no genes."""

    motif_sites: pl.DataFrame
    words: Words | None
    targets: Targets | None
    profiles: Profiles | None
    words_by_condition: Sequence[Words]
    """With two conditions, each one's words against unbound sequence of its own genes."""

    @property
    def location(self) -> Location | None:
        """Where binding piles up most."""
        return self.profiles.piles.location if self.profiles else None


def find_places(
    study: Study,
    motifs: Sequence[FoundMotif],
    repeats: PathLike | None,
    *,
    scores: Floats | None = None,
    sites: Sites | None = None,
    rng: Generator,
) -> Places:
    """`scores` and `sites` are a model's, each from the fold that held its record out."""
    spans = {found.motif.name: motif_spans(found, study) for found in motifs}
    sides = study.detail(Overlap) or ()
    words, targets, profiles = None, None, None
    if study.sequences.alphabet == RNA:
        # With the unlisted records, or every word that real codons favour would seem enriched.
        words = count_words(study.sequences, study.labels, study.groups, study.weights)
    if peaks := study.detail(PeakWindows):
        selection = peaks.selection
        windows = selection.windows[peaks.rows_of(study)[study.bound]]
        table = peak_table(study, peaks, spans, scores=scores, sites=sites)
        targets = _targets(table, windows, selection, repeats, rng)
        if annotation := selection.reference.annotation:
            first, *others = [side.windows.places for side in sides] or [windows.places]
            middles = {name: _middles(s, study.sequences, selection) for name, s in spans.items()}
            profiles = Profiles(
                piles=find_piles(annotation, first),
                peaks=profile(annotation, first),
                other=profile(annotation, others[0]) if others else None,
                motifs={name: profile(annotation, places) for name, places in middles.items()},
                crosslinks=_cdna_profiles(annotation, study.detail(Crosslinking)),
            )
    motif_sites = motif_site_table(study.sequences, spans)
    return Places(motif_sites, words, targets, profiles, [_own_words(side) for side in sides])


def _targets(
    peaks: pl.DataFrame,
    windows: Windows,
    selection: Selection,
    repeats: PathLike | None,
    rng: Generator,
) -> Targets:
    annotation = selection.reference.annotation
    genes = gene_table(annotation, peaks, windows.genes) if annotation else None
    if repeats is None:
        return Targets(peaks, genes, None)
    known = read_repeats(Source.of(repeats), selection.axis, windows.places)
    peaks = peaks.hstack(known.at(windows.places).select("repeat"))
    return Targets(peaks, genes, repeat_table(known, annotation, windows.places, rng=rng))


def _cdna_profiles(annotation: Annotation, crosslinking: Crosslinking | None) -> dict[str, Profile]:
    if crosslinking is None:
        return {}
    libraries = {"crosslinks": crosslinking.clip, "input_crosslinks": crosslinking.input}
    samples = {name: each.sample for name, each in libraries.items() if each}
    return {
        name: profile(annotation, each.places, each.cdnas * 1.0) for name, each in samples.items()
    }


def _middles(spans: Spans, sequences: Sequences, selection: Selection) -> Ints:
    """The place of the middle of each site; once, though two windows hold it."""
    middles = (spans.starts + spans.ends) // 2
    loci = sequences.loci.cut(spans.records, middles, middles + 1)
    return np.unique(selection.axis.chains(loci).blocks.starts)


def _own_words(side: Side) -> Words:
    sequences = Sequences.concatenate([side.sequences, side.background])
    order = np.arange(len(sequences))
    groups = label_codes(gene or number for number, gene in enumerate(sequences.genes))
    return count_words(sequences, order < len(side.sequences), groups)
