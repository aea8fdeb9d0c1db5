"""Fitting the scanner to what the network knows. Each step is a regression, solved directly.

A frame's score is smooth in the scanner's tables. Its slope for a word is how often that word
lies near the positions that decide the score, so each Gauss-Newton step is one regression.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ribolex.core.arrays import Bools, Floats, Ints, offsets_of
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import fit_ridge
from ribolex.models.locator.frames import WORD, FrameSample, TrainingPlan, word_codes
from ribolex.models.locator.scanner import (
    CONTEXT_UNIT,
    FLANK,
    FLANK_UNIT,
    MOST_RADIUS,
    MOST_SKEW,
    NEAREST_SIDE,
    SHARPNESS,
    SIDE_WORD,
    SITE_UNIT,
    Scanner,
    as_steps,
)


def subwords(length: int, place: int | None = None) -> Ints:
    """For every word, its middle subword, or the one that ends `place` letters before its end."""
    place = (WORD - length) // 2 if place is None else place
    return np.asarray(np.arange(4**WORD) // 4**place % 4**length)


@dataclass(frozen=True, eq=False)
class ScoredFrames:
    """A sample's frames, with the scores that the scanner is to match."""

    records: Sequences
    words: Ints
    """Frame × place, as `word_codes` gives them."""
    labels: Bools
    logits: Floats
    targets: Floats
    """The logits, leaning to the true class."""
    weights: Floats
    control_words: Ints
    """How often the controls hold each word."""

    @classmethod
    def of(cls, sample: FrameSample, logits: Floats, label_pull: float) -> Self:
        frames, labels, words = sample.frames, sample.labels, word_codes(sample.frames, WORD)
        return cls(
            records=Sequences.pack(frames.ravel(), offsets_of([frames.shape[1]] * len(frames))),
            words=words,
            labels=labels,
            logits=logits,
            targets=logits + label_pull * (2 * labels - 1),
            # A frame that the network is sure of says little about the frames that need ranking.
            weights=sample.weights * (1.05 - np.tanh(logits / 2) ** 2),
            control_words=np.bincount(words[~labels].ravel(), minlength=4**WORD + 1)[:-1],
        )

    @property
    def width(self) -> int:
        return int(self.records.lengths[0])

    def counts(self, length: int, shares: Floats | None = None) -> Floats:
        """Frame × middle subword, over the known words. Each counts once, or for its share."""
        size, frames = 4**length + 1, len(self.words)
        cells = np.append(subwords(length), size - 1)[self.words] + size * np.c_[:frames]
        sums = np.bincount(cells.ravel(), None if shares is None else shares.ravel(), size * frames)
        return sums.reshape(frames, size)[:, :-1].astype(float)

    def surplus(self, length: int, shares: Floats | None = None) -> Floats:
        """The `counts`, less what as many of the controls' words would give."""
        counts = self.counts(length, shares)
        return np.asarray(counts - counts.sum(axis=1, keepdims=True) * self._usual(length))

    def effects(self, length: int, slopes: Floats) -> Floats:
        """Of each subword, from the slopes of its `surplus`. The controls' mean word has none."""
        return np.asarray(slopes - slopes @ self._usual(length))

    def _usual(self, length: int) -> Floats:
        return np.asarray(
            np.bincount(subwords(length), self.control_words) / self.control_words.sum()
        )

    def levelled(self, scanner: Scanner) -> Scanner:
        """With the intercept that gives the frames the mean of their logits."""
        shortfall = np.average(self.logits - scanner.score(self.records), weights=self.weights)
        return replace(scanner, intercept=scanner.intercept + float(shortfall))


_STEPS, _REFINING_PENALTY = 2, 30.0


class _Term(NamedTuple):
    """A correction to one of the scanner's tables."""

    length: int
    """It depends on so many of a word's middle letters."""
    spans: dict[tuple[int, int], float]
    """The weight of the words centred from so far to so far downstream of a position."""
    scale: float
    """The larger, the less the penalty holds it back."""


def refine(scanner: Scanner, scored: ScoredFrames, share: float) -> Scanner:
    """Keeps a `share` of the corrections."""
    terms = (
        _Term(4, {(0, 0): 1 / 9, (-1, 1): 1 / 9, (-2, 2): 1 / 9, (-FLANK, FLANK): 1 / 27}, 3),
        _Term(SIDE_WORD, {(-FLANK, -NEAREST_SIDE): 1}, 0.3),
        _Term(SIDE_WORD, {(NEAREST_SIDE, FLANK): 1}, 0.3),
        _Term(3, {(-scanner.radius, scanner.radius): 1}, 0.3),
    )
    ends = np.cumsum([4**term.length for term in terms])
    refined, slopes = scanner, np.zeros(ends[-1])
    for _ in range(_STEPS if share else 0):
        scores, features = _linearize(refined, scored, terms)
        targets = scored.targets - scores + features @ slopes
        slopes = share * fit_ridge(features, targets, scored.weights, _REFINING_PENALTY)
        site, upstream, downstream, context = (
            term.scale * scored.effects(term.length, own)
            for term, own in zip(terms, np.split(slopes, ends[:-1]), strict=True)
        )
        site, context = site[subwords(terms[0].length)], context[subwords(terms[-1].length)]
        refined = replace(
            scanner,
            site_effects=as_steps(scanner.site_effects + site / SITE_UNIT),
            side_effects=as_steps(np.stack([upstream, downstream]) / FLANK_UNIT),
            context_effects=as_steps(scanner.context_effects + context / CONTEXT_UNIT),
        )
    return refined


def _linearize(
    scanner: Scanner, scored: ScoredFrames, terms: tuple[_Term, ...]
) -> tuple[Floats, Floats]:
    """Each frame's score, up to a constant, and its slope for each subword of each term."""
    scores = scanner.score_positions(scored.records).reshape(-1, scored.width)
    best = scores.max(axis=1)
    sums = np.pad(np.exp(SHARPNESS * (scores - best[:, None])).cumsum(axis=1), ((0, 0), (1, 0)))
    middles, totals = np.arange(scored.words.shape[1]) + WORD // 2, sums[:, -1]

    def before(offset: int) -> Floats:
        """Frame × word: the odds of the positions that end this far past the word's middle."""
        return sums.take(middles + offset, axis=1, mode="clip")

    def slopes(term: _Term) -> Floats:
        odds = sum(
            w * (before(1 - first) - before(-last)) for (first, last), w in term.spans.items()
        )
        return scored.surplus(term.length, odds * (term.scale / totals[:, None]))

    return best + np.log(totals) / SHARPNESS, np.hstack([slopes(term) for term in terms])


_PSEUDOCOUNT = 10
_SUBWORDS = (3, 3, 4, 4, 5, 5, 6, 6, 7, 7)
"""The subword length of each pass of the regression."""
_LABEL_WEIGHT = 1.5
"""At 4, the label's part of an effect would be about the word's log enrichment."""
_CONTEXT_WORD = 4
_PENALTY = 200.0
"""On the effects of context words. Other features are scaled up, so that it spares them."""
_SPARED = 30
_CEILING_QUANTILE = 0.995


def distil(sample: FrameSample, credits: Floats, logits: Floats, plan: TrainingPlan) -> Scanner:
    """`credits` are each letter's share of the network's score; `logits` are what to match."""
    scanner = fit_sites(sample, credits)
    scored = ScoredFrames.of(sample, logits, plan.label_pull)
    if not scored.control_words.any():
        return scanner
    scanner = fit_contexts(scanner, scored, plan.context_share)
    return scored.levelled(refine(scanner, scored, plan.context_share))


def fit_sites(sample: FrameSample, credits: Floats) -> Scanner:
    """Regress the summed `credits` of a word's letters, and its frame's label, on the word.

    The controls' mean word gets no effect, as an unknown word has none: so the short flanks at a
    record's ends do not bias its scores.
    """
    words, labels = word_codes(sample.frames, WORD), sample.labels[:, None]
    targets = sliding_window_view(credits, WORD, axis=1).sum(axis=2) + _LABEL_WEIGHT * labels
    known, effects = words < 4**WORD, np.zeros(4**WORD)
    if (known & ~labels).any():
        weights = np.broadcast_to(sample.weights[:, None], words.shape)
        effects = _word_means(words[known], targets[known], weights[known])
        effects -= effects[words[known & ~labels]].mean()
    return Scanner.of_sites(as_steps(effects / SITE_UNIT))


def _word_means(words: Ints, targets: Floats, weights: Floats) -> Floats:
    """Each word's mean target. Short subwords are fitted first, and longer ones to what is left,
    with shrinkage: a rare word keeps the effect of its parts."""
    deviations = weights * (targets - np.average(targets, weights=weights))
    counts, sums = (np.bincount(words, each, 4**WORD) for each in (weights, deviations))
    means = np.zeros(4**WORD)
    for k in _SUBWORDS:
        places = [subwords(k, place) for place in range(WORD - k + 1)]
        left = sums - counts * means
        for parts in places:
            seen = np.bincount(parts, counts) + _PSEUDOCOUNT
            means += (np.bincount(parts, left) / seen)[parts] / len(places)
    return means


def fit_contexts(sites: Scanner, scored: ScoredFrames, share: float) -> Scanner:
    """Add to `sites` a `share` of what else explains the frames: their words and composition."""
    width, radius = scored.width, min(scored.width // 2, MOST_RADIUS)
    span, site_effects = 2 * radius + 1, sites.site_effects * SITE_UNIT
    # Sums over a frame's words are scaled to a context's span, and are zero for the mean control.
    summed = np.append(site_effects, 0)[scored.words].sum(axis=1) * span / width
    surplus = scored.surplus(_CONTEXT_WORD) * span / width
    letters, upper = scored.counts(1), np.triu_indices(4)
    skews = np.minimum((letters - letters.mean(axis=1, keepdims=True)) / width, MOST_SKEW)
    products = skews[:, upper[0]] * skews[:, upper[1]] * _SPARED**2
    features = np.column_stack([summed, products, surplus])

    best, targets, weights = sites.score(scored.records), scored.targets, scored.weights
    # Sites keep at least their own weight, so that a context never hides where they are.
    jointly = fit_ridge(np.column_stack([_SPARED * best, features]), targets, weights, _PENALTY)
    site_weight = max(_SPARED * jointly[0], 1)
    slopes = share * fit_ridge(features, targets - site_weight * best, weights, _PENALTY)

    (spread,), curved, own = np.split(slopes, [1, 1 + products.shape[1]])
    level, curvature = (products @ curved)[~scored.labels].mean(), np.zeros((4, 4))
    curvature[upper] = curved * _SPARED**2
    of_words = scored.effects(_CONTEXT_WORD, own)[subwords(_CONTEXT_WORD)]
    return replace(
        sites,
        site_effects=as_steps(site_weight * sites.site_effects.astype(float)),
        context_effects=as_steps((spread * site_effects + of_words - level / span) / CONTEXT_UNIT),
        curvature=curvature,
        radius=radius,
        ceiling=float(np.quantile(features @ slopes - level, _CEILING_QUANTILE)),
    )
