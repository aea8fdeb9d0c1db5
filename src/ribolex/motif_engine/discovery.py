"""Motifs that tell positives from controls, with held-out evidence for each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats
from ribolex.core.kmers import kmer_letters
from ribolex.core.loci import Region
from ribolex.core.motif import Pwm, information
from ribolex.core.statistics import enrichment_z, log10_cross_fitted_p
from ribolex.core.study import Doubt, Study
from ribolex.core.threads import checkpoint, thread_map
from ribolex.motif_engine.assay import is_spared_by_t1, t1_strata
from ribolex.motif_engine.context import LEAST_RATIO, Context, context_of
from ribolex.motif_engine.evidence import (
    FEW_POSITIVES,
    Evidence,
    OwnPlace,
    counting_groups,
    needed_z,
)
from ribolex.motif_engine.flags import PREFERENCES, Flag, raise_flags
from ribolex.motif_engine.motif_statistics import Commonness, EnrichedMotif, holders, spell
from ribolex.motif_engine.other_proteins import WORD, OtherProteins
from ribolex.motif_engine.sample import (
    BestSiteScanner,
    Sample,
    is_mere_composition,
    letter_counts,
    level_lengths,
    match_strata,
    overlap_weights,
    propensities,
    quantile_strata,
    shares_of,
)
from ribolex.motif_engine.search import (
    LEAST_SEED_Z,
    SPECIFIC_BITS,
    Candidate,
    PooledMotif,
    Search,
    align_profiles,
    pool,
    refine,
    run_trials,
    search_enriched,
)
from ribolex.motif_engine.support import STRONG_ODDS, MotifFeatures, leading
from ribolex.options.results import MotifSettings
from ribolex.study.folds import Split, units_and_strata

_DUPLICATE = 0.85
"""The likeness, by `align`, at which a motif only repeats a better one."""
_SECOND_LOOKS = 2
"""Rounds of the search beneath what other proteins share."""
_LEAST_SPECIFICITY, _AMPLE_Z = 1.5, 7.0
"""A second look starts from the word with the greatest specificity × z, with z capped."""
_PARTICULAR = 2.75
"""The specificity that a second look's motif needs. With less, it is a shade of the background."""
_MOST_COUNTED = 2_000
"""Records enough to tell a share by."""


class _SignificantMotif(NamedTuple):
    """A pooled motif that passed its test."""

    pooled: PooledMotif
    z: float
    stratified_z: float
    tries: int
    flags: tuple[Flag, ...]
    place: OwnPlace | None
    second_look: bool

    @property
    def rank_key(self) -> tuple[bool, bool, float]:
        """Unflagged motifs lead and artefacts come last.

        Within each kind, a motif should be both enriched, and enriched beyond composition.
        """
        strength = self.z * max(self.stratified_z, self.z / 10)
        return not PREFERENCES.issuperset(self.flags), bool(self.flags), -strength


def discover_motifs(
    study: Study,
    splits: Sequence[Split],
    settings: MotifSettings,
    *,
    rng: Generator,
    others: OtherProteins | None = None,
) -> list[EnrichedMotif]:
    """The motifs that are significant by `needed_z`, best first."""
    if study.labels.all() or not study.labels.any():
        return []
    tester = _MotifTester(study, splits, settings, others)
    search = partial(search_enriched, settings=settings)
    confirmed = tester.confirm(search, splits[0].count * settings.max_motifs, rng)
    if others and confirmed and not any(map(_ends_search, confirmed)):
        # Only a study with a signal gets here, so this search has an error rate of its own.
        search = partial(_search_particular, settings=settings, others=others)
        confirmed += [
            each._replace(second_look=True)
            for each in tester.confirm(search, _SECOND_LOOKS, rng)
            if not each.flags and others.specificity(each.pooled.profile) >= _PARTICULAR
        ]
    confirmed.sort(key=lambda each: each.rank_key)
    kept = _distinct(confirmed, tester.background)
    if not kept:
        return []
    scored = list(zip(kept, tester.features(kept), strict=True))
    scored.insert(0, scored.pop(leading([features for _, features in scored])))
    ranked = enumerate(scored[: settings.max_motifs], 1)
    return thread_map(lambda each: tester.describe(each[0], *each[1]), ranked)


def _ends_search(confirmed: _SignificantMotif) -> bool:
    """Whether it answers the question, or is of a repeat, whose pieces would fill a second look."""
    strong = confirmed.pooled.evidence.effect.odds_ratio_interval[0] >= STRONG_ODDS
    return Flag.FAMILY in confirmed.flags or (strong and not confirmed.flags)


class _MotifTester:
    """Runs searches on one study, and tests and describes what they find."""

    def __init__(
        self,
        study: Study,
        splits: Sequence[Split],
        settings: MotifSettings,
        others: OtherProteins | None,
    ) -> None:
        self._splits, self._settings, self._others = splits, settings, others
        self._counting_groups = counting_groups(study)
        units, self._strata = units_and_strata(study)
        sequences = level_lengths(study.sequences, study.labels)
        self._study = replace(study, sequences=sequences, groups=units)
        self._counts = letter_counts(sequences)
        self._t1_strata = t1_strata(study)
        self._like_composition = quantile_strata(propensities(self._counts, study.labels))
        self.background = shares_of(self._counts[~study.labels].sum(axis=0))

    def confirm(self, search: Search, tries: int, rng: Generator) -> list[_SignificantMotif]:
        study, folds = self._study, self._splits[0].folds
        trials = run_trials(study, self._counts, self._splits, search, rng=rng)
        pooled = pool(study, folds, trials, self.background, self._settings)
        return [each for each in thread_map(partial(self._test, tries=tries), pooled) if each]

    def _test(self, pooled: PooledMotif, tries: int) -> _SignificantMotif | None:
        if (z := self._z(pooled.evidence)) < needed_z(tries):
            return None
        lengths, width = self._study.sequences.lengths, len(pooled.profile.matrix)
        place = pooled.evidence.own_place(lengths, width, self._like_composition)
        stratified_z = self._stratified_z(pooled, place)
        raised = {Flag.COMPOSITION: is_mere_composition(z, stratified_z)}
        if self._study.sequences.alphabet == RNA:
            raised |= raise_flags(self._study, pooled.profile, pooled.evidence, self._others)
        if (strata := self._t1_strata) is not None:
            raised[Flag.NUCLEASE] = is_spared_by_t1(pooled.evidence, strata)
        flags = tuple(flag for flag, holds in raised.items() if holds)
        return _SignificantMotif(pooled, z, stratified_z, tries, flags, place, second_look=False)

    def _z(self, evidence: Evidence) -> float:
        z = evidence.z(self._strata)
        if self._study.labels.sum() < FEW_POSITIVES:
            return max(z, evidence.counted_z(self._counting_groups))
        return z

    def _stratified_z(self, pooled: PooledMotif, place: OwnPlace | None) -> float:
        # Strata by match keep more records comparable. They fail for the vague matrices that a
        # levelled search can fit to noise, which say little of the words that pass.
        matrix = pooled.profile.matrix
        vague = pooled.levelled and information(matrix).sum() < SPECIFIC_BITS
        alike = self._like_composition if vague else match_strata(matrix, self._counts)
        if (strata := self._study.strata) is not None:
            alike = alike * (strata.max() + 1) + strata
        placed = [place.evidence.z(alike)] if place else []
        return max(pooled.evidence.z(alike), pooled.evidence.z(alike, graded=True), *placed)

    def features(self, motifs: list[_SignificantMotif]) -> list[MotifFeatures]:
        """Effects count only where they are not owed to a repeat, or to ill-matched controls."""
        clean, regions = self._study.listed.copy(), self._study.sequences.regions
        if Doubt.OUTSIDE_GENES in self._study.doubts:
            clean &= (regions >= 0) & (regions < Region.INTERGENIC)
        repeats = [each.pooled.evidence for each in motifs if Flag.FAMILY in each.flags]
        for evidence in repeats:
            clean[evidence.records[evidence.hits]] = False
        repeat_share = max((each.effect.explained for each in repeats), default=0.0)

        def of(motif: _SignificantMotif) -> MotifFeatures:
            profile, evidence, _ = motif.pooled
            counted = (motif.place or motif.pooled).evidence.take(clean[evidence.records])
            odds = levelled = 1.0
            if len(np.unique(counted.labels)) == 2:
                views = counted, counted.levelled(self._like_composition)
                odds, levelled = (each.effect.odds_ratio_interval[0] for each in views)
            explained = evidence.take(self._study.listed[evidence.records]).effect.least_explained
            common = [self._others.enriched_share(profile)] if self._others else []
            figures = odds, levelled, motif.z, explained
            return MotifFeatures(*figures, motif.flags, repeat_share, *common)

        return list(map(of, motifs))

    def describe(
        self, rank: int, confirmed: _SignificantMotif, features: MotifFeatures
    ) -> EnrichedMotif:
        sequences, (profile, evidence, _) = self._study.sequences, confirmed.pooled
        listed = evidence.take(self._study.listed[evidence.records])
        log10_pvalue, effect = log10_cross_fitted_p(confirmed.z), listed.effect
        motif = Pwm(
            "",
            profile.matrix,
            sequences.alphabet,
            sites=int((listed.hits & listed.labels).sum()),
            log10_evalue=log10_pvalue + math.log10(confirmed.tries),
        )
        word, log_odds = spell(motif, sequences, evidence), np.log2(motif.matrix / self.background)
        controls, positives = (_some(listed, label) for label in (False, True))
        control_share, word_share = (
            np.average(holders(word, sequences.take(side.records)), weights=side.weights)
            if side.records.size
            else 0.0
            for side in (controls, positives)
        )
        best_scores = BestSiteScanner(sequences.take(positives.records)).scan(log_odds).scores
        context = context_of(sequences, evidence, motif, self._others)
        return EnrichedMotif(
            motif=replace(motif, name=f"{rank}-{word}"),
            word=word,
            word_share=float(word_share),
            word_enrichment=float(
                word_share / max(control_share, 0.5 / max(len(controls.records), 1))
            ),
            z=confirmed.z,
            stratified_z=confirmed.stratified_z,
            log10_pvalue=log10_pvalue,
            effect=effect,
            flags=confirmed.flags,
            context=context,
            evidence=listed,
            log_odds=log_odds,
            threshold=_threshold(best_scores, effect.share),
            features=features,
            place=confirmed.place,
            commonness=_commonness(features, context, self._others) if self._others else None,
            second_look=confirmed.second_look,
        )


def _some(evidence: Evidence, label: bool) -> Evidence:
    """Up to `_MOST_COUNTED` of one class, at even steps."""
    side = evidence.labels == label
    return evidence.take(side & (side.cumsum() % (side.sum() // _MOST_COUNTED + 1) == 0))


def _threshold(best_scores: Floats, share: float) -> float:
    """The score that most nearly `share` of the records reach."""
    scores, counts = np.unique(best_scores.round(3), return_counts=True)
    reaching = np.cumsum(counts[::-1])[::-1] / len(best_scores)
    return float(scores[np.abs(reaching - share).argmin()]) - 1e-3 if scores.size else math.inf


def _commonness(features: MotifFeatures, context: Context, others: OtherProteins) -> Commonness:
    sides = {
        side: others.rich_share(letters, LEAST_RATIO) for side, letters in context.rich.items()
    }
    return Commonness(features.common_share or 0.0, sides)


def _distinct(confirmed: list[_SignificantMotif], background: Floats) -> list[_SignificantMotif]:
    """Leave out what erasing left of a motif that is already listed."""
    likeness = align_profiles([each.pooled.profile for each in confirmed], background).likeness
    kept: list[int] = []
    for index in range(len(confirmed)):
        if (likeness[kept, index] < _DUPLICATE).all():
            kept.append(index)
    return [confirmed[index] for index in kept]


def _search_particular(
    sample: Sample, settings: MotifSettings, others: OtherProteins
) -> Iterator[Candidate]:
    """Grow the enriched words that other proteins' sites least predict.

    The classes are weighted to one composition first, or each would grow into the background.
    """
    specificities, (controls, positives) = (
        others.word_specificities(sample),
        sample.count_words(WORD),
    )
    z = enrichment_z(controls, positives, sample.totals)
    sample.weigh(overlap_weights(sample.counts, sample.labels))
    before = sample.count_words(WORD)[1]
    for _ in range(_SECOND_LOOKS):
        checkpoint()
        unerased = sample.count_words(WORD)[1] >= before / 2
        usable = unerased & (z >= LEAST_SEED_Z) & (specificities >= _LEAST_SPECIFICITY)
        if not usable.any():
            return
        word = int((usable * specificities * z.clip(None, _AMPLE_Z)).argmax())
        best = refine(sample, kmer_letters(word, WORD), settings)
        sample.scan(best.log_odds)
        sample.erase(best.threshold, len(best.log_odds))
        yield best._replace(levelled=True)
