"""The scanner: a score for every position from tables of words, in place of the network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ribolex.core.arrays import Array, Codes, Floats, Ints, sum_pieces
from ribolex.core.jit import kernel
from ribolex.core.sequences import Sequences
from ribolex.models.locator.frames import WORD

MOST_RADIUS = 100
"""Four counts of nucleotides within it then fit in one 32-bit number."""
MOST_SKEW = 0.25
"""A nucleotide's share of the surroundings counts up to this far from a quarter."""
SITE_UNIT, CONTEXT_UNIT = 2.0**-10, 2.0**-12
"""The log-odds of one step in each table. Whole numbers add up exactly, at any offset."""
FLANK_UNIT = SITE_UNIT / 27
FLANK = 20
"""Words on each side that add a little to a site's own score."""
SIDE_WORD, NEAREST_SIDE = 3, 4
"""From this far out, a flanking word's middle letters also count by the side that they lie on."""
SHARPNESS = 2
"""Makes up for smoothing, which blends a site's best word with its weaker neighbours."""

_MARGIN = MOST_RADIUS + WORD
_HERE = _MARGIN + WORD // 2
"""How far past a letter's index the running totals take in the word centred on it."""
_NO_SIDES = np.zeros((2, 4**SIDE_WORD), np.int16)


@dataclass(frozen=True, eq=False)
class Scanner:
    """A position's score is that of the site there, plus that of its context.

    Words with unknown letters, or past an end, have no effect on either.
    """

    site_effects: Ints
    """Of each word, as int16. A site has the mean effect of the words centred on and beside it,
    plus a little of those in its flanks."""
    side_effects: Ints
    """Upstream and downstream × word of `SIDE_WORD` letters, as int16. A site also has their sums
    over its flanks."""
    context_effects: Ints
    """Of each word, as int16. A context has the sum of those within `radius`."""
    curvature: Floats
    """Letter × letter: a context also has this quadratic form of its composition."""
    radius: int
    ceiling: float
    """The most that a context can score, since a long repeat lies outside all experience."""
    intercept: float
    """Turns a record's score into a log-odds."""

    @classmethod
    def of_sites(cls, site_effects: Ints) -> Self:
        """A scanner that knows no context."""
        return cls(
            site_effects, _NO_SIDES, np.zeros_like(site_effects), np.zeros((4, 4)), 0, 0.0, 0.0
        )

    @classmethod
    def mean(cls, scanners: Sequence[Self]) -> Self:
        """Scores are nearly linear in the tables, so one scanner can stand for several."""
        each = [scanner.to_arrays() for scanner in scanners]
        return cls.from_arrays({name: np.mean([a[name] for a in each], axis=0) for name in each[0]})

    def to_arrays(self) -> dict[str, Array]:
        return {spec.name: np.atleast_1d(getattr(self, spec.name)) for spec in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        tables = ("site_effects", "side_effects", "context_effects")
        sites, sides, contexts = (as_steps(arrays[name]) for name in tables)
        radius, ceiling, intercept = (arrays[n].item() for n in ("radius", "ceiling", "intercept"))
        shapes = sites.shape, sides.shape, contexts.shape, arrays["curvature"].shape
        expected = (4**WORD,), _NO_SIDES.shape, (4**WORD,), (4, 4)
        if shapes != expected or not 0 <= radius <= MOST_RADIUS:
            raise ValueError("These arrays are not a locator's scanner.")
        return cls(sites, sides, contexts, arrays["curvature"], round(radius), ceiling, intercept)

    @property
    def reach(self) -> int:
        return max(self.radius, FLANK) + WORD // 2

    def score(self, sequences: Sequences) -> Floats:
        """The log-odds that each record holds one site, wherever it may lie."""
        odds = np.multiply(self.score_positions(sequences), SHARPNESS, dtype=np.float64)
        totals = sum_pieces(np.exp(odds, out=odds), sequences.offsets)
        return np.asarray(np.log(totals / sequences.lengths) / SHARPNESS + self.intercept)

    def score_positions(self, sequences: Sequences) -> Floats:
        scores = np.empty(len(sequences.codes), np.float32)
        totals = np.empty((5, sequences.lengths.max(initial=0) + 2 * _MARGIN), np.int32)
        _scan(
            sequences.codes,
            sequences.offsets,
            self.site_effects,
            self.side_effects,
            self.context_effects,
            self.radius,
            self.curvature.astype(np.float32),
            np.float32(self.ceiling),
            totals,
            scores,
        )
        return scores


def as_steps(values: Array) -> Ints:
    """The nearest whole numbers that a table can hold."""
    most = np.iinfo(np.int16).max
    return np.asarray(np.clip(np.round(values), -most, most), np.int16)


@kernel
def _scan(
    codes: Codes,
    offsets: Ints,
    site_effects: Ints,
    side_effects: Ints,
    context_effects: Ints,
    radius: int,
    curvature: Floats,
    ceiling: np.float32,
    totals: Ints,
    scores: Floats,
) -> None:
    """`totals[:, _MARGIN + i]` sums over the words that end by letter `i`: their site effects,
    their two side effects, their context effects, and their middle letters, counted in a byte each.
    Sums may wrap around, which leaves the differences over short spans as they are, in 32 bits."""
    totals[:, :_MARGIN] = 0
    for record in range(len(offsets) - 1):
        letters = codes[offsets[record] : offsets[record + 1]]
        word = known = site = upstream = downstream = context = counts = 0
        for place in range(len(letters)):
            known = known + 1 if letters[place] < 4 else 0
            word = (word << 2 | letters[place] & 3) & (4**WORD - 1)
            if known >= WORD:
                site += site_effects[word]
                middle = word >> WORD - SIDE_WORD & 4**SIDE_WORD - 1
                upstream += side_effects[0, middle]
                downstream += side_effects[1, middle]
                context += context_effects[word]
                counts += 1 << 8 * (word >> WORD - 1 & 3)
            totals[0, _MARGIN + place] = site
            totals[1, _MARGIN + place] = upstream
            totals[2, _MARGIN + place] = downstream
            totals[3, _MARGIN + place] = context
            totals[4, _MARGIN + place] = counts
        for row, last in enumerate((site, upstream, downstream, context, counts)):
            totals[row, _MARGIN + len(letters) : 2 * _MARGIN + len(letters)] = last
        out = scores[offsets[record] : offsets[record + 1]]
        _set_sites(totals[0], totals[1], totals[2], out)
        _add_contexts(totals[3], totals[4], radius, curvature, ceiling, out)


@kernel
def _set_sites(totals: Ints, upstream: Ints, downstream: Ints, scores: Floats) -> None:
    for place in range(len(scores)):
        # Three nested sums weigh the five nearest words 1, 2, 3, 2, 1.
        site = totals[place + _HERE] - totals[place + _HERE - 1]
        site += totals[place + _HERE + 1] - totals[place + _HERE - 2]
        site += totals[place + _HERE + 2] - totals[place + _HERE - 3]
        flanks = totals[place + _HERE + FLANK] - totals[place + _HERE - FLANK - 1]
        flanks += upstream[place + _HERE - NEAREST_SIDE] - upstream[place + _HERE - FLANK - 1]
        flanks += downstream[place + _HERE + FLANK] - downstream[place + _HERE + NEAREST_SIDE - 1]
        scores[place] = np.float32(np.int32(3 * site + flanks)) * np.float32(FLANK_UNIT)


@kernel
def _add_contexts(
    effects: Ints, counts: Ints, radius: int, curvature: Floats, ceiling: np.float32, scores: Floats
) -> None:
    first, last = _HERE - radius - 1, _HERE + radius
    effects_before, effects_after = effects[first:], effects[last:]
    counts_before, counts_after = counts[first:], counts[last:]
    share, most = np.float32(1 / 4 / (2 * radius + 1)), np.float32(MOST_SKEW)
    for place in range(len(scores)):
        packed = counts_after[place] - counts_before[place]
        a, c, g, u = packed & 255, packed >> 8 & 255, packed >> 16 & 255, packed >> 24 & 255
        known = a + c + g + u
        skews = (
            min(np.float32(np.int32(4 * a - known)) * share, most),
            min(np.float32(np.int32(4 * c - known)) * share, most),
            min(np.float32(np.int32(4 * g - known)) * share, most),
            min(np.float32(np.int32(4 * u - known)) * share, most),
        )
        context = np.float32(np.int32(effects_after[place] - effects_before[place]))
        context *= np.float32(CONTEXT_UNIT)
        for i in range(4):
            for j in range(i, 4):
                context += curvature[i, j] * skews[i] * skews[j]
        scores[place] += min(context, ceiling)
