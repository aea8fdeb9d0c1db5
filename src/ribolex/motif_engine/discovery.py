"""Motifs that tell positives from controls, with held-out evidence for each."""

import math
from dataclasses import dataclass, replace

from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats, Ints
from ribolex.core.metrics import ALPHA, log10_cross_fitted_p
from ribolex.core.motif import Pwm, information
from ribolex.core.progress import task
from ribolex.core.study import Study
from ribolex.io.motifs import read_motifs
from ribolex.motif_engine.compare import Match, closest_matches
from ribolex.motif_engine.composition import (
    is_mere_composition,
    letter_counts,
    match_strata,
    propensities,
    quantile_strata,
    shares_of,
)
from ribolex.motif_engine.context import context_of
from ribolex.motif_engine.flags import Flag, is_locked, is_repeat_family, is_splice_site
from ribolex.motif_engine.found import FoundMotif
from ribolex.motif_engine.pairs import Pair, find_pairs
from ribolex.motif_engine.pooling import Evidence, align_profiles, pool
from ribolex.motif_engine.refine import SPECIFIC_BITS, Profile
from ribolex.motif_engine.sample import level_lengths
from ribolex.motif_engine.search import run_trials
from ribolex.options.motifs import MotifSettings
from ribolex.study.splits.folds import Split
from ribolex.study.splits.groups import units_and_strata

_MOST_FOLDS = 5
_DUPLICATE = 0.85
"""The likeness, by `align`, at which a motif only repeats a better one."""


@dataclass(frozen=True)
class FoundMotifs:
    """What the search of one study gave."""

    motifs: list[FoundMotif]
    """Best first."""
    pairs: list[Pair]
    background: Floats
    """Each letter's share of the controls."""
    tested: bool
    """Whether any record could be held out."""


def find_motifs(
    study: Study, split: Split, settings: MotifSettings, *, rng: Generator
) -> FoundMotifs:
    """Discover motifs and their pairs, and name them from `settings.known`."""
    with task("Finding motifs"):
        motifs = discover_motifs(study, split, settings, rng=rng)
    library = read_motifs(settings.known) if settings.known else []
    matches = closest_matches([found.motif for found in motifs], library)
    motifs = list(map(_with_matches, motifs, matches))
    background = shares_of(letter_counts(study.sequences)[~study.labels].sum(axis=0))
    return FoundMotifs(motifs, find_pairs(motifs), background, bool(split.counted.any()))


def _with_matches(found: FoundMotif, matches: list[Match]) -> FoundMotif:
    alias = matches[0].target.alias or matches[0].name if matches else ""
    return replace(found, motif=replace(found.motif, alias=alias), matches=matches)


def discover_motifs(
    study: Study, split: Split, settings: MotifSettings, *, rng: Generator
) -> list[FoundMotif]:
    """The motifs that are significant at a family-wise `ALPHA`, best first."""
    if study.labels.all() or not study.labels.any():
        return []
    units, strata = units_and_strata(study)
    study = replace(study, sequences=level_lengths(study.sequences, study.labels), groups=units)
    counts = letter_counts(study.sequences)
    background = shares_of(counts[~study.labels].sum(axis=0))
    trials = run_trials(study, counts, split.folds % _MOST_FOLDS, split.counted, settings, rng=rng)
    tries = min(split.count, _MOST_FOLDS) * settings.max_motifs
    like_composition = quantile_strata(propensities(counts, study.labels))
    found = []
    for profile, evidence, levelled in pool(study, trials, background, settings):
        if log10_cross_fitted_p(z := evidence.z(strata)) <= math.log10(ALPHA / tries):
            # Strata by match keep more records comparable. They fail for the vague matrices that
            # a levelled search can fit to noise, which say little of the words that pass.
            vague = levelled and information(profile.matrix).sum() < SPECIFIC_BITS
            alike = like_composition if vague else match_strata(profile.matrix, counts)
            found.append(_describe(study, profile, evidence, z, alike, tries))
    found.sort(key=lambda each: each.rank_key)
    return _named(_distinct(found, background)[: settings.max_motifs])


def _describe(
    study: Study, profile: Profile, evidence: Evidence, z: float, alike: Ints, tries: int
) -> FoundMotif:
    sequences, matrix = study.sequences, profile.matrix
    stratified_z = max(evidence.z(alike), evidence.z(alike, graded=True))
    raised = {Flag.COMPOSITION: is_mere_composition(z, stratified_z)}
    if sequences.alphabet == RNA:
        raised[Flag.FAMILY] = is_repeat_family(sequences, evidence, len(matrix))
        raised[Flag.SPLICE_SITE] = not raised[Flag.FAMILY] and is_splice_site(profile)
        raised[Flag.CROSSLINK] = is_locked(evidence, sequences.lengths, len(matrix))
    listed = evidence.take(study.listed[evidence.records])
    count, log10_pvalue = int((listed.hits & listed.labels).sum()), log10_cross_fitted_p(z)
    log10_evalue = log10_pvalue + math.log10(tries)
    return FoundMotif(
        motif=Pwm("", matrix, sequences.alphabet, sites=count, log10_evalue=log10_evalue),
        z=z,
        stratified_z=stratified_z,
        log10_pvalue=log10_pvalue,
        flags=tuple(flag for flag, holds in raised.items() if holds),
        profile=profile,
        context=context_of(sequences, evidence, len(matrix)),
        evidence=listed,
    )


def _distinct(found: list[FoundMotif], background: Floats) -> list[FoundMotif]:
    """Leave out what erasing left of a motif that is already listed."""
    likeness = align_profiles([each.profile for each in found], background).likeness
    kept: list[int] = []
    for index in range(len(found)):
        if (likeness[kept, index] < _DUPLICATE).all():
            kept.append(index)
    return [found[index] for index in kept]


def _named(found: list[FoundMotif]) -> list[FoundMotif]:
    return [
        replace(each, motif=replace(each.motif, name=f"{rank}-{each.word}"))
        for rank, each in enumerate(found, 1)
    ]
