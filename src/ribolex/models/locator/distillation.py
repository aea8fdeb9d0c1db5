"""Fitting the scanner to what the network knows. Each step is a regression, solved directly."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ribolex.core.arrays import Codes, Floats, Ints
from ribolex.models.locator.frames import Sample, word_codes
from ribolex.models.locator.lesson import Lesson, subwords
from ribolex.models.locator.plan import WORD, Plan
from ribolex.models.locator.refinement import refine
from ribolex.models.locator.scanner import (
    CONTEXT_UNIT,
    MOST_RADIUS,
    MOST_SKEW,
    SITE_UNIT,
    Scanner,
    as_steps,
)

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


def distil(frames: Codes, credits: Floats, logits: Floats, sample: Sample, plan: Plan) -> Scanner:
    """`credits` are each letter's share of the network's score; `logits` are what to match."""
    scanner = fit_sites(frames, credits, sample)
    lesson = Lesson.of(frames, logits, sample, plan.label_pull)
    if not lesson.control_words.any():
        return scanner
    scanner = fit_contexts(scanner, lesson, plan.context_share)
    return lesson.levelled(refine(scanner, lesson, plan.context_share))


def fit_sites(frames: Codes, credits: Floats, sample: Sample) -> Scanner:
    """Regress the summed `credits` of a word's letters, and its frame's label, on the word.

    The controls' mean word gets no effect, as an unknown word has none: so the short flanks at a
    record's ends do not bias its scores.
    """
    words, labels = word_codes(frames, WORD), sample.labels[:, None]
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


def fit_contexts(sites: Scanner, lesson: Lesson, share: float) -> Scanner:
    """Add to `sites` a `share` of what else explains the frames: their words and composition."""
    width, radius = lesson.width, min(lesson.width // 2, MOST_RADIUS)
    span, site_effects = 2 * radius + 1, sites.site_effects * SITE_UNIT
    # Sums over a frame's words are scaled to a context's span, and are zero for the mean control.
    summed = np.append(site_effects, 0)[lesson.words].sum(axis=1) * span / width
    surplus = lesson.surplus(_CONTEXT_WORD) * span / width
    letters, upper = lesson.counts(1), np.triu_indices(4)
    skews = np.minimum((letters - letters.mean(axis=1, keepdims=True)) / width, MOST_SKEW)
    products = skews[:, upper[0]] * skews[:, upper[1]] * _SPARED**2
    features = np.column_stack([summed, products, surplus])

    best, targets = sites.score(lesson.records), lesson.targets
    # Sites keep at least their own weight, so that a context never hides where they are.
    jointly = lesson.regress(np.column_stack([_SPARED * best, features]), targets, _PENALTY)
    site_weight = max(_SPARED * jointly[0], 1)
    slopes = share * lesson.regress(features, targets - site_weight * best, _PENALTY)

    (spread,), curved, own = np.split(slopes, [1, 1 + products.shape[1]])
    level, curvature = (products @ curved)[~lesson.labels].mean(), np.zeros((4, 4))
    curvature[upper] = curved * _SPARED**2
    of_words = lesson.effects(_CONTEXT_WORD, own)[subwords(_CONTEXT_WORD)]
    return replace(
        sites,
        site_effects=as_steps(site_weight * sites.site_effects.astype(float)),
        context_effects=as_steps((spread * site_effects + of_words - level / span) / CONTEXT_UNIT),
        curvature=curvature,
        radius=radius,
        ceiling=float(np.quantile(features @ slopes - level, _CEILING_QUANTILE)),
    )
