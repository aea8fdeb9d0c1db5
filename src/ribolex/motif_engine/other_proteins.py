"""One study's words beside those of an atlas's experiments: what is common, and what is not.

A word's *rate* is the logarithm of how often it starts at a nucleotide. A few axes, such as G-rich
against A/U-rich, hold most of what experiments differ in. A word's *specificity* is how far its
rate lies from what a study's place on those axes predicts, in units of the experiments' own spread.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats
from ribolex.core.kmers import kmer_letters
from ribolex.core.motif import Pwm
from ribolex.motif_engine.sample import Sample
from ribolex.motif_engine.search import SiteProfile

WORD = 5
ENRICHED = 1.5
"""How many times as frequent a motif's words must be for an experiment to be enriched in them."""
LEAST_UNRELATED = 10
"""Fewer experiments cannot say what is common."""

_SIMILAR, _SIMILAR_AXES, _AXIS_WEIGHT = 5, 6, 0.4
"""Two experiments are compared with the leading axes turned down, or all G-rich ones would tie."""
_RELATED = 3
"""The proteins of this many of the most similar experiments may be the study's own."""
_BACKGROUND_AXES = 2
_LEAST_REFERENCE = 0.82
_SPREAD_PER_MAD, _LEAST_SPREAD = 1.4826, 0.12
"""However alike an atlas's experiments are, another laboratory's will differ by this much."""
_LETTERS = np.eye(RNA.size)[kmer_letters(np.arange(RNA.size**WORD), WORD)].mean(axis=1)
"""Word × letter: the letter's share of the word."""


@dataclass(frozen=True, eq=False)
class WordAtlas:
    """What the motif engine needs of an atlas."""

    names: Sequence[str]
    proteins: Sequence[str]
    rates: Floats
    """Experiment × word."""
    motifs: Sequence[Pwm]
    """Those that are particular to an experiment, under its name, with its protein as alias."""
    assay: str = "atlas"
    """What to call the background that its experiments share."""


class SimilarExperiment(NamedTuple):
    experiment: str
    correlation: float


def word_rates(sample: Sample) -> tuple[Floats, Floats]:
    """The rate of each word, and how many records hold it: controls first, then positives.

    A record counts a word once, so that a few tandem repeats do not decide its rate.
    """
    holders, totals = sample.count_words(WORD), sample.totals[:, None]
    starts = (sample.counts.sum(axis=1) - WORD + 1).clip(1)
    lengths = np.bincount(sample.labels, sample.weights * starts)[:, None] / totals
    return np.log(-np.log1p(-(holders + 0.5) / (totals + 1)) / lengths), holders


class OtherProteins:
    """An atlas as one study sees it, without the proteins that may be the study's own."""

    def __init__(self, atlas: WordAtlas, sample: Sample) -> None:
        (unbound, bound), _ = word_rates(sample)
        self._mean = atlas.rates.mean(axis=0)
        # Rare words have noisy rates, and must not set the axes.
        self._scale = np.exp(self._mean / 2)
        self.similar = self._most_similar(atlas, bound)
        """The experiments whose words are most like the positives', best first."""
        related = [atlas.proteins[atlas.names.index(s.experiment)] for s in self.similar[:_RELATED]]
        self._rates = atlas.rates[~np.isin(atlas.proteins, related)]
        self.unrelated = len(self._rates)
        if self.can_judge:
            self._references = unbound, np.median(self._rates, axis=0)
            self._axes = self._leading_axes(self._rates, _BACKGROUND_AXES)
            self._residuals = self._residual(self._rates - self._mean)
            self._own = self._residual(bound - self._mean)

    @property
    def can_judge(self) -> bool:
        return self.unrelated >= LEAST_UNRELATED

    def enriched_share(self, profile: SiteProfile) -> float:
        """The share of unrelated experiments that are enriched in a motif's words.

        An experiment is set against the study's controls, which allows for the region that the
        peaks lie in. Controls of another species may lack a word that is in most experiments, so
        they count as no poorer in it than `_LEAST_REFERENCE` of the median one.
        """
        weights = _word_weights(profile)
        unbound, median = (each @ weights for each in self._references)
        reference = max(unbound, median + np.log(_LEAST_REFERENCE))
        return float(np.mean(self._rates @ weights >= reference + np.log(ENRICHED)))

    def rich_share(self, letters: str, ratio: float) -> float:
        """The share of unrelated experiments whose sites are `ratio` times as rich in `letters`."""

        def share(rates: Floats) -> Floats:
            chosen = _LETTERS[:, RNA.encode(letters)].sum(axis=1)
            return np.asarray(np.exp(rates) @ chosen / np.exp(rates).sum(axis=-1))

        reference = max(float(share(each)) for each in self._references)
        return float(np.mean(share(self._rates) >= ratio * reference))

    def specificity(self, profile: SiteProfile) -> float:
        """That of a motif's words in the study's positives."""
        weights = _word_weights(profile)
        return float(self._own @ weights / _spread(self._residuals @ weights))

    def word_specificities(self, sample: Sample) -> Floats:
        """That of each word in a sample's positives, both as they are and over its controls."""
        (unbound, bound), holders = word_rates(sample)
        residual = self._residual(bound - (self._mean + unbound) / 2)
        return np.asarray(residual / np.sqrt(_spread(self._residuals) ** 2 + 1 / (holders[1] + 1)))

    def _most_similar(self, atlas: WordAtlas, rates: Floats) -> list[SimilarExperiment]:
        axes = self._leading_axes(atlas.rates, _SIMILAR_AXES)
        profiles = (np.vstack([rates, atlas.rates]) - self._mean) * self._scale
        profiles -= (1 - _AXIS_WEIGHT) * profiles @ axes.T @ axes
        profiles /= np.linalg.norm(profiles, axis=1, keepdims=True).clip(1e-12)
        correlations = profiles[1:] @ profiles[0]
        best = np.argsort(-correlations, kind="stable")[:_SIMILAR]
        return [SimilarExperiment(atlas.names[i], float(correlations[i])) for i in best]

    def _leading_axes(self, rates: Floats, count: int) -> Floats:
        """Axis × word. The experiments are far fewer than the words, so their products are used."""
        profiles = (rates - self._mean) * self._scale
        axes = np.linalg.eigh(profiles @ profiles.T)[1][:, ::-1][:, :count].T @ profiles
        return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True).clip(1e-9))

    def _residual(self, differences: Floats) -> Floats:
        scaled = differences * self._scale
        return np.asarray((scaled - scaled @ self._axes.T @ self._axes) / self._scale)


def _word_weights(profile: SiteProfile) -> Floats:
    """Each word's part in a motif. Squaring its probability favours the firmest columns."""
    start, stop = profile.core.start, profile.core.stop
    columns = profile.frequencies[max(start - 2, 0) : stop + 2]
    windows = (columns[start : start + WORD] for start in range(len(columns) - WORD + 1))
    weights = np.sum([reduce(np.kron, window) ** 2 for window in windows], axis=0)
    return np.asarray(weights / weights.sum())


def _spread(residuals: Floats) -> Floats:
    """A standard deviation that the few experiments whose own motif this is do not widen."""
    spread = _SPREAD_PER_MAD * np.median(np.abs(residuals), axis=0)
    return np.asarray(np.maximum(spread, _LEAST_SPREAD))
