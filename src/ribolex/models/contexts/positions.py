"""Scores for single letters.

A context scores high wherever a site lies in it, so its own score cannot say where the site is.
The words that raise a context's logit can.
"""

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Floats, Ints
from ribolex.core.threads import chunks
from ribolex.models.contexts.decomposition import NEAR, Bags
from ribolex.models.contexts.networks import Network
from ribolex.models.contexts.scoring import context_logits, logits_of

_BACKGROUNDS = 128
CONTEXT_WEIGHT = 0.5
"""The share of a context's logit that goes to the letter at its centre."""


def word_effects(network: Network, bags: Bags, *, rng: Generator) -> Floats:
    """How far each token raises the logit, on average, when put into a slot of real contexts."""
    syntax = bags.syntax
    backgrounds = bags.gather(rng.integers(bags.context_count, size=_BACKGROUNDS))
    effects = np.zeros(syntax.vocabulary, np.float32)
    for form, first in enumerate(syntax.first_tokens[:-1]):
        words = np.arange(first, syntax.first_tokens[form + 1])
        slots = np.resize(np.flatnonzero(syntax.slot_forms == form), _BACKGROUNDS)
        means = _substituted(network, backgrounds, slots, words).mean(axis=1)
        effects[words] = means - means.mean()
    return effects


def _substituted(network: Network, backgrounds: Ints, slots: Ints, words: Ints) -> Floats:
    """Word × background: the logit with that word in the background's slot."""

    def tokens_of(cases: Ints) -> Ints:
        word, background = np.divmod(cases, len(backgrounds))
        tokens: Ints = backgrounds[background]
        tokens[np.arange(len(cases)), slots[background]] = words[word]
        return tokens

    return logits_of(network, len(words) * len(backgrounds), tokens_of).reshape(len(words), -1)


def position_scores(network: Network, effects: Floats, bags: Bags) -> Floats:
    """For `around_letters` bags: the effects of the words near each letter, and its context's."""
    syntax = bags.syntax
    scores = context_logits(network, bags) * np.float32(CONTEXT_WEIGHT)
    for chunk in chunks(len(scores), 2**16):
        middles = bags.places(np.arange(chunk.start, chunk.stop)) + syntax.width // 2
        for tokens, (size, gap) in zip(bags.tokens, syntax.forms, strict=True):
            starts = middles - (size + gap) // 2
            for step in range(-NEAR, NEAR + 1):
                weighted = effects * np.float32(1 - abs(step) / (NEAR + 1))
                scores[chunk] += weighted.take(tokens.take(starts + step))
    return scores
