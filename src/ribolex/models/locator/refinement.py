"""Correcting the scanner where it matters: around each frame's best sites, on either side.

A frame's score is smooth in the scanner's tables. Its slope for a word is how often that word
lies near the positions that decide the score, so each Gauss-Newton step is one regression.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Floats
from ribolex.models.locator.lesson import Lesson, subwords
from ribolex.models.locator.plan import WORD
from ribolex.models.locator.scanner import (
    CONTEXT_UNIT,
    FLANK,
    FLANK_UNIT,
    NEAREST_SIDE,
    SHARPNESS,
    SIDE_WORD,
    SITE_UNIT,
    Scanner,
    as_steps,
)

_STEPS, _PENALTY = 2, 30.0


class _Term(NamedTuple):
    """A correction to one of the scanner's tables."""

    length: int
    """It depends on so many of a word's middle letters."""
    spans: dict[tuple[int, int], float]
    """The weight of the words centred from so far to so far downstream of a position."""
    scale: float
    """The larger, the less the penalty holds it back."""


def refine(scanner: Scanner, lesson: Lesson, share: float) -> Scanner:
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
        scores, features = _linearize(refined, lesson, terms)
        slopes = share * lesson.regress(
            features, lesson.targets - scores + features @ slopes, _PENALTY
        )
        site, upstream, downstream, context = (
            term.scale * lesson.effects(term.length, own)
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


def _linearize(scanner: Scanner, lesson: Lesson, terms: tuple[_Term, ...]) -> tuple[Floats, Floats]:
    """Each frame's score, up to a constant, and its slope for each subword of each term."""
    scores = scanner.score_positions(lesson.records).reshape(-1, lesson.width)
    best = scores.max(axis=1)
    sums = np.pad(np.exp(SHARPNESS * (scores - best[:, None])).cumsum(axis=1), ((0, 0), (1, 0)))
    middles, totals = np.arange(lesson.words.shape[1]) + WORD // 2, sums[:, -1]

    def before(offset: int) -> Floats:
        """Frame × word: the odds of the positions that end this far past the word's middle."""
        return sums.take(middles + offset, axis=1, mode="clip")

    def slopes(term: _Term) -> Floats:
        odds = sum(
            w * (before(1 - first) - before(-last)) for (first, last), w in term.spans.items()
        )
        return lesson.surplus(term.length, odds * (term.scale / totals[:, None]))

    return best + np.log(totals) / SHARPNESS, np.hstack([slopes(term) for term in terms])
