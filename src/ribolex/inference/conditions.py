"""What tells two sets of peaks apart: each one's motifs, and the loci that are surely its own."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import Z95, is_significant
from ribolex.core.study import Study
from ribolex.motif_engine.evidence import Effect, Evidence
from ribolex.motif_engine.motif_statistics import EnrichedMotif, holders
from ribolex.motif_engine.other_proteins import WordAtlas
from ribolex.motif_engine.sample import BestSiteScanner
from ribolex.motif_engine.study_motifs import StudyMotifs, find_motifs
from ribolex.options.results import MotifSettings
from ribolex.study.controls.conditions import Side, gene_groups

LEAST_REPRODUCED, MOST_MISSED = 0.5, 0.2
"""A replicate with as many loci is taken to find at least this share of a list's; and of the loci
that are called one side's own, at most this share may be ones that the other merely missed."""
_LEAST_FOLD = 2
"""Replicates differ in how many of their peaks are noise, and so in the share with the motif."""


def side_motifs(
    study: Study,
    own: Side,
    other: Side,
    settings: MotifSettings,
    atlas: WordAtlas | None,
    *,
    rng: Generator,
) -> StudyMotifs:
    """The motifs in which the positives, which are `own`'s, are richer than the other's loci.

    Two sets may have few loci of one region type to compare. So the first search is against the
    side's own background, and keeps what is less enriched in the other side, over its background.
    Only if that leaves nothing are the two searched against each other.
    """
    found = find_motifs(own.against_background(study.positives), settings, atlas, rng=rng)
    rival = other.against_background(other.sequences)
    kept: dict[EnrichedMotif, EnrichedMotif] = {}
    for each in (each for each in found.motifs if each.convincing):
        z = _lead(each.effect, _scanned(each, rival.sequences, rival.labels).effect)
        shown = _beside_controls(each, study, f"{len(kept) + 1}-{each.word}")
        if is_significant(z, len(found.motifs)) and shown.effect.enrichment_interval[0] > 1:
            kept[each] = shown
    if not kept:
        return find_motifs(study, settings, atlas, rng=rng)
    pairs = [
        pair._replace(first=kept[pair.first], second=kept[pair.second])
        for pair in found.pairs
        if pair.first in kept and pair.second in kept
    ]
    return replace(found, motifs=[*kept.values()], pairs=pairs, controls=int(study.unbound.sum()))


def _scanned(found: EnrichedMotif, sequences: Sequences, labels: Bools) -> Evidence:
    """The motif's sites in sequences that had no part in finding it."""
    scores, starts = BestSiteScanner(sequences).scan(found.log_odds)
    records, margins = np.arange(len(sequences)), scores - found.threshold
    weights, folds = np.ones(len(records)), np.zeros_like(records)
    return Evidence(records, labels, gene_groups(sequences), weights, folds, margins, starts)


def _lead(own: Effect, other: Effect) -> float:
    """The z by which one enrichment exceeds the other, both as odds and as a share explained.

    Either alone would find a difference where a word is merely commoner in one side's regions.
    """
    (low, high), (other_low, other_high) = (np.log(e.odds_ratio_interval) for e in (own, other))
    by_odds = Z95 * (low + high - other_low - other_high)
    by_odds /= math.hypot(high - low, other_high - other_low)
    error, other_error = (e.share_error / max(1 - e.control_share, 1e-9) for e in (own, other))
    by_share = own.explained - _LEAST_FOLD * other.explained
    return float(min(by_odds, by_share / math.hypot(error, _LEAST_FOLD * other_error)))


def _beside_controls(found: EnrichedMotif, study: Study, name: str) -> EnrichedMotif:
    """With the study's controls in the background's place, as its tables and figures show them."""
    ours = found.evidence.take(found.evidence.labels)
    ours = replace(ours, records=np.flatnonzero(study.bound)[ours.records])
    theirs = _scanned(found, study.controls, study.labels[study.unbound])
    groups = theirs.groups + ours.groups.max() + 1
    theirs = replace(theirs, records=np.flatnonzero(study.unbound), groups=groups)
    both = zip(vars(ours).values(), vars(theirs).values(), strict=True)
    evidence = Evidence(*map(np.concatenate, both))
    holding = max(float(holders(found.word, study.controls).sum()), 0.5) / len(groups)
    return replace(
        found,
        motif=replace(found.motif, name=name),
        evidence=evidence,
        effect=evidence.effect,
        place=None,  # Its enrichment over the background would pass for one over the controls.
        word_enrichment=found.word_share / holding,
    )


def surely_own(side: Side, other: Side, found: StudyMotifs) -> Bools:
    """The loci that the other side lacks, and that it cannot well have missed.

    It must have a peak in the same gene, and so seldom have loci of this kind that the few which
    it shares leave little room for missed ones. A kind is the strongest so many of all loci, or of
    those that hold the word of the side's first motif.
    """
    order = np.argsort(-(strengths := np.nan_to_num(side.strengths)), stable=True)
    as_strong = np.searchsorted(-strengths[order], -strengths[order], side="right")
    # A shorter list misses more of the weaker loci.
    reproduced = LEAST_REPRODUCED * np.minimum(len(other.shared) / as_strong, 1)
    words = [holders(each.word, side.sequences) for each in found.motifs[:1]]
    sure = np.zeros(len(order), bool)
    for kind in [np.ones_like(sure), *words]:
        shared, own = ((kind & side.expressed & x)[order] for x in (side.shared, ~side.shared))
        missed = (shared.cumsum()[as_strong - 1] + 1) * (1 / reproduced - 1)
        last = as_strong[missed <= MOST_MISSED * own.cumsum()[as_strong - 1]].max(initial=0)
        sure[order[:last]] |= own[:last]
    return sure
