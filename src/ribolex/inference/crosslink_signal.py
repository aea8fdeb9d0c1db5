"""Motifs and scores set against the cDNA counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Floats, Ints
from ribolex.core.cdna_counts import Counts
from ribolex.core.intervals import Chains
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import mid_ranks, resample_groups
from ribolex.core.study import Study
from ribolex.genome.clip_library import Crosslinking
from ribolex.motif_engine.motif_statistics import EnrichedMotif

REACH = 30

_FEWEST_SITES = 20
_CLASSES = 8


@dataclass(frozen=True, eq=False)
class CrosslinkOffsets:
    """Where one motif lies against the crosslinks. Each array has a value for each offset."""

    motif: Pwm
    offsets: Ints
    bound: Floats
    """The share of the sites in which the motif starts at that offset from the crosslink."""
    controls: Floats
    cdnas: Floats
    """The share of a window's cDNAs at that offset from the motif's start, on average."""
    input_cdnas: Floats | None

    @property
    def commonest(self) -> int:
        """The index of the offset at which the sites most exceed the controls."""
        return int(np.argmax(self.bound - self.controls))


@dataclass(frozen=True, eq=False)
class CountCorrelation:
    """How the scores of bound windows follow their cDNAs."""

    spearman: float
    interval: tuple[float, float]
    """95%, from resampling whole groups."""
    sites: int
    class_cdnas: Floats
    """The median count in each of a few classes of sites, from the weakest to the strongest."""
    class_scores: Floats
    """Class × the lower quartile, median and upper quartile of the score."""


@dataclass(frozen=True, eq=False)
class CrosslinkSignal:
    registers: Sequence[CrosslinkOffsets] = ()
    agreement: CountCorrelation | None = None


def against_counts(
    study: Study, motifs: Sequence[EnrichedMotif], scores: Floats | None, *, rng: Generator
) -> CrosslinkSignal | None:
    """None for a study without crosslinks. `scores` are held out, and NaN where none counts."""
    if (crosslinking := study.detail(Crosslinking)) is None:
        return None
    registers = [_register(found, study, crosslinking) for found in motifs]
    return CrosslinkSignal(
        registers, None if scores is None else _agreement(study, scores, crosslinking, rng)
    )


def _register(found: EnrichedMotif, study: Study, crosslinking: Crosslinking) -> CrosslinkOffsets:
    offsets = np.arange(-REACH, REACH + 1)
    bound, controls = study.positives, study.controls
    records, starts, *_ = found.occurrences(bound)
    control_records, control_starts, *_ = found.occurrences(controls)
    crosslinks = study.anchors["summit"][study.bound].astype(np.int64)
    centres = controls.lengths // 2
    windows = crosslinking.axis.chains(bound.loci)
    around = (windows, bound, records, starts[:, None] + offsets)
    return CrosslinkOffsets(
        found.motif,
        offsets,
        _tally(starts - crosslinks[records]) / len(bound),
        _tally(control_starts - centres[control_records]) / len(controls),
        _mean_shares(crosslinking.clip.near_sites, *around),
        _mean_shares(crosslinking.input.near_sites, *around) if crosslinking.input else None,
    )


def _tally(offsets: Ints) -> Ints:
    return np.bincount(offsets[np.abs(offsets) <= REACH] + REACH, minlength=2 * REACH + 1)


def _mean_shares(
    counts: Counts, windows: Chains, sequences: Sequences, records: Ints, positions: Ints
) -> Floats:
    """Each window counts once, however deep, or the few strongest would be all that is seen."""
    totals = counts.sums(windows)
    inside = (positions >= 0) & (positions < sequences.lengths[records, None])
    inside &= totals[records, None] > 0
    weights = inside / np.bincount(records)[records, None]
    places = windows.blocks.at(windows.ranks.starts[records, None] + positions * inside)
    shares = counts.at(places) / np.maximum(totals[records, None], 1)
    return np.asarray((weights * shares).sum(axis=0) / weights.sum(axis=0).clip(1e-9))


def _agreement(
    study: Study, scores: Floats, crosslinking: Crosslinking, rng: Generator
) -> CountCorrelation | None:
    """None where the bound windows are few, or all alike."""
    chosen = study.bound & ~np.isnan(scores)
    cdnas = crosslinking.clip.near_sites.sums(
        crosslinking.axis.chains(study.sequences.loci.take(chosen))
    )
    scores = scores[chosen]
    if len(scores) < _FEWEST_SITES or not np.ptp(cdnas) or not np.ptp(scores):
        return None
    ranks = np.array([mid_ranks(scores), mid_ranks(cdnas)])
    draws = resample_groups(study.groups[chosen], rng)
    low, high = np.quantile([_correlation(ranks, draw) for draw in draws], [0.025, 0.975])
    order = np.lexsort((rng.random(len(cdnas)), cdnas))
    classes = np.array_split(order, min(_CLASSES, 2 * len(order) // _FEWEST_SITES))
    return CountCorrelation(
        _correlation(ranks, np.ones(len(scores), np.int64)),
        (float(low), float(high)),
        len(scores),
        np.array([np.median(cdnas[each]) for each in classes]),
        np.array([np.percentile(scores[each], [25, 50, 75]) for each in classes]),
    )


def _correlation(pair: Floats, weights: Ints) -> float:
    covariance = np.cov(pair, fweights=weights, bias=True)
    return float(covariance[0, 1] / max(np.sqrt(covariance[0, 0] * covariance[1, 1]), 1e-12))
