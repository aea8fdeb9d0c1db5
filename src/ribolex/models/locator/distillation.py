"""Fitting the scanner to what the network knows. Each step is a regression, solved directly."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ribolex.core.arrays import Codes, Floats, Ints, offsets_of
from ribolex.core.sequences import Sequences
from ribolex.models.locator.frames import Sample, word_codes
from ribolex.models.locator.plan import WORD, Plan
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
        places = [_subwords(k, place) for place in range(WORD - k + 1)]
        left = sums - counts * means
        for subwords in places:
            seen = np.bincount(subwords, counts) + _PSEUDOCOUNT
            means += (np.bincount(subwords, left) / seen)[subwords] / len(places)
    return means


def _subwords(length: int, place: int) -> Ints:
    """For every word, the subword of this length that ends `place` letters before its end."""
    return np.asarray(np.arange(4**WORD) // 4**place % 4**length)


def fit_contexts(
    sites: Scanner, frames: Codes, logits: Floats, sample: Sample, plan: Plan
) -> Scanner:
    """Add to `sites` what else explains the frames' `logits`: their words and their composition."""
    words, width = word_codes(frames, WORD), frames.shape[1]
    controls = words[(words < 4**WORD) & ~sample.labels[:, None]]
    if not len(controls):
        return sites
    radius = min(width // 2, MOST_RADIUS)
    span, site_effects = 2 * radius + 1, sites.site_effects * SITE_UNIT
    # Sums over a frame's words are scaled to a context's span, and are zero for the mean control.
    summed = np.append(site_effects, 0)[words].sum(axis=1) * span / width
    subwords = _subwords(_CONTEXT_WORD, (WORD - _CONTEXT_WORD) // 2)
    usual = np.bincount(subwords[controls], minlength=4**_CONTEXT_WORD) / len(controls)
    counts = _count(subwords, words)
    surplus = (counts - counts.sum(axis=1, keepdims=True) * usual) * span / width
    letters, upper = _count(_subwords(1, WORD // 2), words), np.triu_indices(4)
    skews = np.minimum((letters - letters.mean(axis=1, keepdims=True)) / width, MOST_SKEW)
    products = skews[:, upper[0]] * skews[:, upper[1]] * _SPARED**2
    features = np.column_stack([summed, products, surplus])

    records = Sequences.pack(frames.ravel(), offsets_of([width] * len(frames)))
    best, targets = sites.score(records), logits + plan.label_pull * (2 * sample.labels - 1)
    # A frame that the network is sure of says little about the frames that need ranking.
    weights = sample.weights * (1.05 - np.tanh(logits / 2) ** 2)
    # Sites keep at least their own weight, so that a context never hides where they are.
    site_weight = _SPARED * _ridge(np.column_stack([_SPARED * best, features]), targets, weights)[0]
    site_weight = max(site_weight, 1)
    slopes = plan.context_share * _ridge(features, targets - site_weight * best, weights)

    (spread,), curved, own = np.split(slopes, [1, 1 + products.shape[1]])
    level, curvature = (products @ curved)[~sample.labels].mean(), np.zeros((4, 4))
    curvature[upper] = curved * _SPARED**2
    context_effects = spread * site_effects + own[subwords] - own @ usual - level / span
    scanner = Scanner(
        site_effects=as_steps(site_weight * sites.site_effects.astype(float)),
        context_effects=as_steps(context_effects / CONTEXT_UNIT),
        curvature=curvature,
        radius=radius,
        ceiling=float(np.quantile(features @ slopes - level, _CEILING_QUANTILE)),
        intercept=0.0,
    )
    intercept = np.average(logits - scanner.score(records), weights=weights)
    return replace(scanner, intercept=float(intercept))


def _count(classes: Ints, words: Ints) -> Floats:
    """Frame × class: how many of each frame's known words are of each class."""
    size = classes.max() + 2
    cells = np.append(classes, size - 1)[words] + size * np.arange(len(words))[:, None]
    return np.bincount(cells.ravel(), minlength=size * len(words)).reshape(-1, size)[:, :-1] * 1.0


def _ridge(features: Floats, targets: Floats, weights: Floats) -> Floats:
    """The slopes of a weighted ridge regression with a free intercept."""
    roots = np.sqrt(weights)
    centred = (features - np.average(features, axis=0, weights=weights)) * roots[:, None]
    gram = centred.T @ centred + _PENALTY * np.eye(features.shape[1])
    return np.linalg.solve(gram, centred.T @ (targets * roots))
