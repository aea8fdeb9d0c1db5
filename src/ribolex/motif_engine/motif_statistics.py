"""An enriched motif: its figures, its sites, the word that stands for it, and its partners."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ribolex.core.alphabet import IUPAC, RNA
from ribolex.core.arrays import Bools, Floats, Ints, owners
from ribolex.core.loci import Region
from ribolex.core.motif import Pwm, information
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import ALPHA, binomial_z, log10_tail
from ribolex.core.study import Study
from ribolex.genome.peak_windows import PeakWindows
from ribolex.motif_engine.compare import Match
from ribolex.motif_engine.context import Context
from ribolex.motif_engine.evidence import Effect, Evidence, OwnPlace
from ribolex.motif_engine.flags import Flag, lie_in_repeats
from ribolex.motif_engine.sample import BestSiteScanner
from ribolex.motif_engine.structure import Structure
from ribolex.motif_engine.support import BINDS, STRONG_ODDS, MotifFeatures

CENTRE = "centre"
NEAR = 15


class Occurrences(NamedTuple):
    """Sites of a motif, by record and then start, with their scores in bits."""

    records: Ints
    starts: Ints
    ends: Ints
    scores: Floats


class Commonness(NamedTuple):
    """The shares of unrelated experiments that are enriched in a motif, and in its context."""

    motif: float
    context: dict[str, float]
    """For each side of `Context.rich`."""


@dataclass(frozen=True, eq=False)
class EnrichedMotif:
    """A significant motif. Each figure is from records that had no part in finding it."""

    motif: Pwm
    word: str
    """The IUPAC word whose holders are most nearly the records with a site."""
    word_share: float
    """The share of the positives that hold that word itself."""
    word_enrichment: float
    z: float
    stratified_z: float
    """`z` among records of like composition."""
    log10_pvalue: float
    effect: Effect
    flags: tuple[Flag, ...]
    context: Context
    evidence: Evidence
    """Of the listed records only."""
    log_odds: Floats
    threshold: float
    """The score under `log_odds` that the same share of positives reaches."""
    features: MotifFeatures
    place: OwnPlace | None = None
    commonness: Commonness | None = None
    second_look: bool = False
    """Whether it was found beneath what other proteins share."""
    matches: Sequence[Match] = ()
    """The closest motifs of the `--known` library, or else of the atlas."""
    structure: Structure | None = None
    """None unless its sites were folded."""

    @property
    def tested(self) -> int:
        """The positives of the folds whose search found the motif."""
        return int(self.evidence.labels.sum())

    @property
    def share(self) -> float:
        return self.effect.share

    @property
    def control_share(self) -> float:
        return self.effect.control_share

    @property
    def enrichment(self) -> float:
        return self.effect.enrichment

    @property
    def explained(self) -> float:
        return self.effect.explained

    @property
    def convincing(self) -> bool:
        """Whether its effect is strong, whatever its flags, or else its score is high."""
        strong = self.effect.odds_ratio_interval[0] >= STRONG_ODDS
        return strong or self.features.confidence() >= BINDS

    def occurrences(self, sequences: Sequences) -> Occurrences:
        """Every site, overlapping ones included."""
        scanner = BestSiteScanner(sequences)
        scanner.scan(self.log_odds)
        flat = np.flatnonzero(scanner.scores >= self.threshold)
        records = np.searchsorted(sequences.offsets, flat, side="right") - 1
        starts = flat - sequences.offsets[records]
        return Occurrences(records, starts, starts + self.motif.width, scanner.scores[flat])

    def offsets(self, study: Study, *, label: bool = True) -> dict[str, Floats]:
        """From the record's centre, and from each anchor of a peak, to the middle of each site."""
        sites = self.evidence.take(self.evidence.hits & (self.evidence.labels == label))
        middles = sites.starts + (self.motif.width - 1) / 2
        origins: dict[str, Floats] = {CENTRE: (study.sequences.lengths[sites.records] - 1) / 2}
        origins |= {name: each[sites.records] for name, each in study.anchors.items()}
        offsets = {name: (middles - each)[np.isfinite(each)] for name, each in origins.items()}
        return {name: each for name, each in offsets.items() if each.size}

    def region_shares(self, study: Study) -> dict[Region, tuple[float, float]]:
        """Each region's share of the sites in positives, and of all positives; commonest first."""
        positives = self.evidence.take(self.evidence.labels)
        regions, sites = study.sequences.regions[positives.records], positives.take(positives.hits)
        of_sites = regions[positives.hits]
        if study.anchors and (peaks := study.detail(PeakWindows)):
            middles = (sites.starts + self.motif.width // 2).clip(
                0, study.sequences.lengths[sites.records] - 1
            )
            of_sites = peaks.regions_at(study.sequences, sites.records, middles)
        with_site, every = (
            np.bincount(each[each >= 0], minlength=len(Region)) / np.maximum((each >= 0).sum(), 1)
            for each in (of_sites, regions)
        )
        ranked = [
            Region(int(r))
            for r in np.argsort(-with_site, kind="stable")
            if every[r] or with_site[r]
        ]
        return {region: (float(with_site[region]), float(every[region])) for region in ranked}


def near_share(offsets: Floats) -> float:
    return float(np.mean(np.abs(offsets) <= NEAR))


_CUTOFFS = (0.5, 1.0, 0.3)
"""A column allows the letters that are over this share as probable as its best, and that one."""
_SHORTEST = 4
_AMPLE_BITS = 9
"""The word says as much as the matrix does, up to these bits."""
_MOST_LETTERS = 30_000
"""Of each class."""
_TOLERANCE = 0.04
"""A word that agrees this much less than the best one is as good, if it says more."""


def spell(motif: Pwm, sequences: Sequences, evidence: Evidence) -> str:
    """The piece of the consensus that best picks out the records, or positives, with a site."""
    if motif.alphabet != RNA:
        empty = information(motif.matrix) < 1
        return "".join(np.where(empty, "X", list(motif.best_word))).strip("X") or motif.best_word
    chosen = evidence.take(_some_of_each_class(evidence, sequences.lengths))
    sequences, hits, bound = sequences.take(chosen.records), chosen.hits, chosen.labels
    least_bits, agreements = min(int(information(motif.matrix).sum() + 0.5), _AMPLE_BITS), {}
    for cutoff in _CUTOFFS:
        allowed = motif.matrix > cutoff * motif.matrix.max(axis=1, keepdims=True)
        allowed[np.arange(motif.width), motif.matrix.argmax(axis=1)] = True
        symbols = Pwm("", allowed * 1.0).consensus
        matches, owner = _matching_columns(sequences, allowed), owners(sequences.offsets)
        for start in range(motif.width):
            for end in range(start + min(_SHORTEST, motif.width), motif.width + 1):
                word = symbols[start:end]
                if word == word.strip("BDHVN") and _bits(word) >= least_bits:
                    wanted, holds = (1 << end) - (1 << start), np.zeros(len(hits), bool)
                    holds[owner[np.flatnonzero(matches & wanted == wanted)]] = True
                    agreements[word] = max(_dice(holds, hits), _dice(holds[bound], hits[bound]))
    least = max(agreements.values()) - _TOLERANCE
    return max((word for word, agreement in agreements.items() if agreement >= least), key=_bits)


def holders(word: str, sequences: Sequences) -> Bools:
    """Whether each record holds the word itself."""
    letters = sequences.alphabet.letters
    symbols = IUPAC if sequences.alphabet == RNA else {"X": letters}
    choices = [symbols.get(symbol, symbol) for symbol in word]
    allowed = np.array([[letter in each for letter in letters] for each in choices])
    found = _matching_columns(sequences, allowed) == (1 << len(word)) - 1
    return np.bincount(owners(sequences.offsets)[found], minlength=len(sequences)) > 0


def _matching_columns(sequences: Sequences, allowed: Bools) -> Ints:
    """For each start of a word, a bit for each of its columns that the record's letter fits."""
    left = np.repeat(sequences.offsets[1:], sequences.lengths) - np.arange(len(sequences.codes))
    padded, matches = np.pad(sequences.codes, (0, len(allowed))), np.zeros(len(left), np.int16)
    for column, row in enumerate(allowed):
        bits = np.append(row, False).astype(np.int16) << column
        matches |= bits[padded[column : column + len(left)]] * (left > column)
    return matches


def _some_of_each_class(evidence: Evidence, lengths: Ints) -> Bools:
    """Records at even steps through each class, as many of one as of the other."""
    chosen, sizes = np.zeros(len(evidence.labels), bool), np.bincount(evidence.labels, minlength=2)
    count = min(int(sizes.min()), int(_MOST_LETTERS / lengths.mean()) + 1)
    for label in (False, True):
        side = np.flatnonzero(evidence.labels == label)
        chosen[side[np.linspace(0, len(side) - 1, count).astype(int)]] = True
    return chosen


def _dice(first: Bools, second: Bools) -> float:
    return float(2 * (first & second).sum() / np.maximum(first.sum() + second.sum(), 1))


def _bits(word: str) -> float:
    return sum(math.log2(RNA.size / len(IUPAC[symbol])) for symbol in word)


MAX_GAP = 40

_WIDEST_RANGE = 20
_BLUR = 10
"""Letters on each side over which chance gaps are averaged."""
_LEAST_PAIRS = 10
_MOST_COPIES = 1 / 3
"""With this share of its pairs in a repeat, a spacing is the repeat's: worn copies go unnoticed."""


class Pair(NamedTuple):
    """`second` follows `first` after `min_gap` to `max_gap` letters more often than by chance."""

    first: EnrichedMotif
    second: EnrichedMotif
    min_gap: int
    max_gap: int
    observed: Floats
    """Positives with each gap from 0 to `MAX_GAP`, counting one record a group."""
    expected: Floats
    mirrored: Floats
    """Like `observed`, for the opposite order."""
    log10_evalue: float

    @property
    def gaps(self) -> slice:
        return slice(self.min_gap, self.max_gap + 1)


def find_pairs(motifs: Sequence[EnrichedMotif], sequences: Sequences) -> list[Pair]:
    """The significant pairs, best first, from the motifs' held-out sites in positives.

    Pieces of one repeat always keep their distance, and so do an adapter and what lies beside it.
    """
    orders = list(
        permutations([m for m in motifs if not {Flag.FAMILY, Flag.ADAPTER} & {*m.flags}], 2)
    )
    pairs = filter(None, (_best_range(*order, sequences, len(orders)) for order in orders))
    significant = [pair for pair in pairs if pair.log10_evalue <= math.log10(ALPHA)]
    return sorted(significant, key=lambda pair: pair.log10_evalue)


def _best_range(
    first: EnrichedMotif, second: EnrichedMotif, sequences: Sequences, orders: int
) -> Pair | None:
    """The range of gaps that most exceeds what each motif's own places would give.

    It must also exceed the same range in the opposite order: mere nearness has no order.
    """
    firsts, seconds, copies = _joint_starts(first, second, sequences)
    if len(firsts) < _LEAST_PAIRS:
        return None
    observed = _gap_counts(seconds - firsts - first.motif.width)
    mirrored = _gap_counts(firsts - seconds - second.motif.width)
    expected = len(firsts) * _chance_gaps(firsts, seconds, first.motif.width, second.motif.width)
    lows, highs = np.triu_indices(MAX_GAP + 1)
    lows, highs = lows[highs - lows < _WIDEST_RANGE], highs[highs - lows < _WIDEST_RANGE]
    sums = (np.append(0, np.cumsum(counts)) for counts in (observed, expected, mirrored))
    seen, due, opposite = (each[highs + 1] - each[lows] for each in sums)
    spacing = binomial_z(seen, len(firsts), due / len(firsts))
    best = int(spacing.argmax())
    in_copies = _gap_counts((seconds - firsts - first.motif.width)[copies])
    if in_copies[lows[best] : highs[best] + 1].sum() >= _MOST_COPIES * seen[best]:
        return None
    order = binomial_z(seen, seen + opposite, 0.5)[best]
    evalue = log10_tail(min(spacing[best], order)) + math.log10(len(lows) * orders)
    return Pair(
        first, second, int(lows[best]), int(highs[best]), observed, expected, mirrored, evalue
    )


def _joint_starts(
    first: EnrichedMotif, second: EnrichedMotif, sequences: Sequences
) -> tuple[Ints, Ints, Bools]:
    """Each motif's start in the positives with both, one a group; and which lie in a repeat."""
    one, other = (m.evidence.take(m.evidence.hits & m.evidence.labels) for m in (first, second))
    _, ones, others = np.intersect1d(one.records, other.records, return_indices=True)
    _, kept = np.unique(one.groups[ones], return_index=True)
    one, seconds = one.take(ones[kept]), other.starts[others[kept]]
    return one.starts, seconds, lie_in_repeats(sequences, one, seconds + second.motif.width)


def _gap_counts(gaps: Ints) -> Floats:
    return np.bincount(gaps[(gaps >= 0) & (gaps <= MAX_GAP)], minlength=MAX_GAP + 1).astype(float)


def _chance_gaps(firsts: Ints, seconds: Ints, first_width: int, second_width: int) -> Floats:
    """The chance of each gap where the two sites come from different records and do not overlap.

    That allows for where in the window each motif lies. The distances are blurred, or a pair that
    always starts at one place would explain itself.
    """
    ranked = np.sort(seconds)
    distances = np.arange(1 - second_width - _BLUR, first_width + MAX_GAP + 2 + _BLUR)
    counts = np.diff([np.searchsorted(ranked, firsts + distance).sum() for distance in distances])
    blurred = np.convolve(counts, np.full(2 * _BLUR + 1, 1 / (2 * _BLUR + 1)), "valid")
    overlapping, apart = blurred[: -MAX_GAP - 1], blurred[-MAX_GAP - 1 :]
    chances: Floats = apart / max(len(firsts) ** 2 - overlapping.sum(), 1)
    return chances
