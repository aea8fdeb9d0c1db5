"""Motifs that tell positives from controls, with held-out evidence for each."""

import math
from dataclasses import dataclass, replace

from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats, Ints
from ribolex.core.chances import log10_cross_fitted_p
from ribolex.core.metrics import ALPHA
from ribolex.core.motif import Pwm, information
from ribolex.core.study import Study
from ribolex.motif_engine.composition import (
    is_mere_composition,
    letter_counts,
    match_strata,
    propensities,
    quantile_strata,
    shares_of,
)
from ribolex.motif_engine.context import Context, context_of
from ribolex.motif_engine.flags import Flag, is_locked, is_repeat_family, is_splice_site
from ribolex.motif_engine.pooling import Evidence, align, pool
from ribolex.motif_engine.refine import SPECIFIC_BITS, Profile
from ribolex.motif_engine.sample import level_lengths
from ribolex.motif_engine.search import run_trials
from ribolex.options.motifs import NARROWEST, MotifSettings
from ribolex.study.splits.folds import Split
from ribolex.study.splits.units import units_and_strata

_MOST_FOLDS = 5
_DUPLICATE = 0.85
"""The likeness, by `align`, at which a motif only repeats a better one."""


@dataclass(frozen=True, eq=False)
class FoundMotif:
    """A significant motif. Each figure is from records that had no part in finding it."""

    motif: Pwm
    z: float
    stratified_z: float
    """`z` among records of like composition."""
    log10_pvalue: float
    flags: tuple[Flag, ...]
    profile: Profile
    context: Context
    evidence: Evidence
    """Of the listed records only."""

    @property
    def rank_key(self) -> tuple[bool, bool, float]:
        """Unflagged motifs lead, then mere composition, which a protein may yet prefer.

        Within each kind, a motif should be both enriched, and enriched beyond composition.
        """
        artefact = any(flag != Flag.COMPOSITION for flag in self.flags)
        return artefact, bool(self.flags), -self.z * max(self.stratified_z, self.z / 10)

    @property
    def tested(self) -> int:
        """The positives of the folds whose search found the motif."""
        return int(self.evidence.labels.sum())

    @property
    def share(self) -> float:
        """The share of the positives that hold a site."""
        return self.evidence.share(True)

    @property
    def control_share(self) -> float:
        return self.evidence.share(False)

    @property
    def enrichment(self) -> float:
        """`share` over `control_share`, as if half a control held a site where none does."""
        return self.share / max(self.control_share, 0.5 / max((~self.evidence.labels).sum(), 1))

    @property
    def explained(self) -> float:
        """The share of the positives that hold a site for a reason other than chance."""
        return max(self.evidence.surplus, 0) / max(1 - self.control_share, 1e-9)

    @property
    def word(self) -> str:
        """The consensus, less end letters that allow three or four nucleotides."""
        consensus = self.motif.consensus
        firm = consensus.strip("BDHVN") if self.motif.alphabet == RNA else consensus
        return firm if len(firm) >= NARROWEST else consensus

    @property
    def description(self) -> str:
        """Such as "UGCAUG, in a G-rich context"."""
        return ", ".join(filter(None, [self.word, self.context.phrase]))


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
    kept: list[FoundMotif] = []
    for each in found:
        if all(align(k.profile, each.profile, background)[0] < _DUPLICATE for k in kept):
            kept.append(each)
    return kept


def _named(found: list[FoundMotif]) -> list[FoundMotif]:
    return [
        replace(each, motif=replace(each.motif, name=f"{rank}-{each.word}"))
        for rank, each in enumerate(found, 1)
    ]
