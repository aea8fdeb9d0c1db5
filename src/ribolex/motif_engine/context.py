"""What surrounds a motif where it is bound, against the same motif where it is not.

Bound sites lie in peaks, so their flanks have the assay's background, and often more copies of
the motif. A letter is named as the motif's context only if it is preferred beyond both.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ribolex.core.alphabet import RNA, Alphabet
from ribolex.core.arrays import Bools, Codes, Floats
from ribolex.core.kmers import letters_around, number_words
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import ALPHA, grouped_z, is_significant, log10_tail
from ribolex.motif_engine.evidence import Evidence
from ribolex.motif_engine.flags import COMMON_SHARE
from ribolex.motif_engine.other_proteins import OtherProteins
from ribolex.motif_engine.sample import NO_SITE

REACH = 25
"""Letters of context on each side of a site."""
SIDES = {"upstream": slice(0, REACH), "downstream": slice(REACH, None), "both": slice(None)}

_LEAST_UNBOUND = 60
"""Where the controls hold fewer sites, their closest matches make up the number."""
_WORDS_A_SIDE = 5
_PIECE = 4
"""So many letters of the motif, in a flank, are the motif repeated."""
_FEWEST_OTHERS = 30
"""Positives without a site, for them to show the background."""
LEAST_RATIO = 1.1
"""A smaller preference for a letter is real in a large study, but not worth a headline."""


class Preference(NamedTuple):
    """How common a letter or word is on one side of bound and of unbound sites."""

    side: str
    word: str
    bound: float
    unbound: float
    z: float
    log10_evalue: float

    @property
    def ratio(self) -> float:
        return self.bound / self.unbound

    @property
    def significant(self) -> bool:
        return self.log10_evalue <= math.log10(ALPHA)


@dataclass(frozen=True, eq=False)
class Context:
    """The flanks of a motif's sites in positives (`bound`) and in controls (`unbound`)."""

    bound: Floats
    """Position × letter counts: `REACH` positions before the motif, then `REACH` after it."""
    unbound: Floats
    preferences: list[Preference]
    """Of every letter on each side and on both, then of each side's leading words."""
    richer: dict[str, str]
    """The letters that are clearly more frequent on both sides, or else on each side."""
    rich: dict[str, str]
    """Those of them that neither the background nor the motif's own pieces explain."""


def context_of(
    sequences: Sequences, evidence: Evidence, motif: Pwm, others: OtherProteins | None
) -> Context:
    """Compare the flanks of the sites in positives with those of the sites in controls."""
    matched = np.flatnonzero(~evidence.labels & (evidence.margins > NO_SITE / 4))
    chosen = evidence.hits
    chosen[matched[np.argsort(-evidence.margins[matched], kind="stable")[:_LEAST_UNBOUND]]] = True
    sites, alphabet = evidence.take(chosen), sequences.alphabet
    flanks = _flanks(sequences, sites, motif.width)
    cells = np.arange(2 * REACH) * (alphabet.size + 1) + flanks
    bound, unbound = (
        np.bincount(cells[side].ravel(), minlength=2 * REACH * (alphabet.size + 1))
        .reshape(2 * REACH, -1)[:, :-1]
        .astype(float)
        for side in (sites.labels, ~sites.labels)
    )
    preferences = []
    if bound.any() and unbound.any():
        for side, columns in SIDES.items():
            preferences += _preferences(flanks[:, columns], sites, alphabet, side, length=1)
        length = 4 if alphabet == RNA else 2
        for side in ("upstream", "downstream"):
            preferences += _preferences(flanks[:, SIDES[side]], sites, alphabet, side, length)
    richer = _richer([each for each in preferences if len(each.word) == 1])
    rivals = [sites, *_beside_other_positives(evidence)] if richer else []
    bare = [_without_pieces(_flanks(sequences, each, motif.width), motif) for each in rivals]

    def is_context(side: str, letter: str) -> bool:
        tests = [
            _preferences(each[:, SIDES[side]], rival, alphabet, side, 1)
            for each, rival in zip(bare, rivals, strict=True)
        ]
        own = [each for test in tests for each in test if each.word == letter]
        if len(own) < len(rivals) or not all(map(_is_clear, own)):
            return False
        return others is None or others.rich_share(letter, own[0].ratio) < COMMON_SHARE

    rich = {side: "".join(x for x in each if is_context(side, x)) for side, each in richer.items()}
    return Context(bound, unbound, preferences, richer, {s: x for s, x in rich.items() if x})


def _flanks(sequences: Sequences, sites: Evidence, width: int) -> Codes:
    """Site × position: the `REACH` letters before each site, then the `REACH` after it."""
    shifts = np.append(np.arange(-REACH, 0), np.arange(REACH) + width)
    return letters_around(sequences, sites.records, sites.starts, shifts)


def _is_clear(preference: Preference) -> bool:
    return is_significant(preference.z) and preference.ratio >= LEAST_RATIO


def _richer(letters: list[Preference]) -> dict[str, str]:
    def leading(side: str) -> str:
        """The letter that gains most, and one more that gains nearly as much."""
        clear = [p for p in letters if p.side == side and p.significant and _is_clear(p)]
        gains = {each.word: each.bound - each.unbound for each in clear}
        ranked = sorted(gains, key=lambda letter: -gains[letter])[:2]
        return "".join(letter for letter in ranked if gains[letter] >= 0.7 * gains[ranked[0]])

    def leans_both_ways(letter: str) -> bool:
        gains = [p.bound - p.unbound for p in letters if p.word == letter]
        return min(gains) >= max(gains) / 4

    if both := "".join(filter(leans_both_ways, leading("both"))):
        return {"both": both}
    return {side: rich for side in ("upstream", "downstream") if (rich := leading(side))}


def _beside_other_positives(evidence: Evidence) -> list[Evidence]:
    """The bound sites against the same places in positives that have none, if those are many."""
    positives = evidence.take(evidence.labels)
    starts, without = positives.starts.copy(), ~positives.hits
    starts[without] = np.resize(starts[positives.hits], without.sum())
    return [replace(positives, labels=positives.hits, starts=starts)] * int(
        without.sum() >= _FEWEST_OTHERS
    )


def _without_pieces(flanks: Codes, motif: Pwm) -> Codes:
    """The flanks, with every piece of the motif made unknown."""
    allowed = np.pad(motif.matrix >= motif.matrix.max(axis=1, keepdims=True) / 2, ((0, 0), (0, 1)))
    sides, length = flanks.reshape(-1, REACH), min(_PIECE, motif.width)
    count = REACH - length + 1
    starts: Bools = np.zeros((len(sides), count), bool)
    for first in range(motif.width - length + 1):
        starts |= np.all([allowed[first + i][sides[:, i : i + count]] for i in range(length)], 0)
    covered = np.any([np.pad(starts, ((0, 0), (i, length - 1 - i))) for i in range(length)], 0)
    return np.where(covered, motif.alphabet.size, sides).astype(np.uint8).reshape(flanks.shape)


def _preferences(
    flanks: Codes, sites: Evidence, alphabet: Alphabet, side: str, length: int
) -> list[Preference]:
    """Test every letter, or the words that lead; E-values allow for all that might have led."""
    shape = (alphabet.size + 1,) * length
    words = number_words(flanks, length, base=alphabet.size + 1, dtype=np.int16)
    spellings = np.indices(shape, np.uint8).reshape(length, -1).T
    whole = spellings.max(axis=1) < alphabet.size
    known = np.count_nonzero(whole[words], axis=1)
    counts = [np.bincount(words[sites.labels == c].ravel(), minlength=len(whole)) for c in (1, 0)]
    pooled = (counts[0] + counts[1] + 1) / (known.sum() + whole.sum())
    # A few observations at the pooled rate keep a word that one class lacks from a ratio of zero.
    bound, unbound = ((each + 0.5) / (each[whole].sum() + 0.5 / pooled) for each in counts)
    tested = np.flatnonzero(whole)
    if length > 1:
        lead = (bound - unbound)[tested] / np.sqrt(pooled[tested])
        tested = tested[np.argsort(-lead, kind="stable")[:_WORDS_A_SIDE]]
    usable, found = known > 0, []
    for word in tested if usable.any() else ():
        rates = np.count_nonzero(words == word, axis=1)[usable] / known[usable]
        z = grouped_z(np.sqrt(rates), sites.labels[usable], sites.groups[usable])
        evalue = log10_tail(abs(z)) + math.log10(2 * len(SIDES) * whole.sum())
        text = alphabet.decode(spellings[word])
        found.append(Preference(side, text, float(bound[word]), float(unbound[word]), z, evalue))
    return found
