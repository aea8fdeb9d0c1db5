"""Whether peaks pile up at one distance from a landmark, over a wider stretch, or in a region."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.loci import Region
from ribolex.core.statistics import binomial_z, is_significant
from ribolex.genome.landmarks import REACH, Landmark
from ribolex.genome.reference import Annotation
from ribolex.genome.regions import EXONIC, INTRONIC

RADIUS = 15
"""A pile is the peaks within this many nucleotides of one offset."""
FURTHEST = 200
"""The largest offset at which a pile is sought."""

_LEAST_EXCESS = 0.07
"""The share of all peaks that a pile must hold beyond what is expected."""
_LEAST_GENES = 5
_FLANK_SHIFT, _FLANK_RATIO = 3 * RADIUS + 1, 2.0
# A peak must fit into its exon, and that alone gathers twice the even share near a splice site.
_LEAST_RATIOS = {
    Landmark.TSS: 1.5,
    Landmark.START_CODON: 1.5,
    Landmark.SPLICE_SITE5: 2.5,
    Landmark.SPLICE_SITE3: 2.5,
    Landmark.STOP_CODON: 1.5,
    Landmark.POLYA: 1.5,
}
_WINDOWS_TRIED = len(_LEAST_RATIOS) * (2 * FURTHEST + 1)
_CUTS = {Landmark.TSS: range(1), Landmark.SPLICE_SITE3: range(-3, 2)}
"""The offsets at which peaks begin because the caller, or the aligner, cut them at an exon."""


_GRID, _STRETCH_RATIO, _STRETCH_EXCESS = 10, 2.0, 0.03
"""A stretch begins and ends on this grid. It may be weaker than a pile, on which controls rest."""
_MRNA_PARTS = (Region.UTR5, Region.CDS, Region.UTR3)
_REGION_ODDS = 2.0
"""A preferred region holds most of the peaks, at so many times the odds that chance would give."""


class Stretch(NamedTuple):
    """A range of offsets from a landmark, its share of the peaks, and what chance would give."""

    landmark: Landmark
    first: int
    last: int
    share: float
    expected: float


class PreferredRegion(NamedTuple):
    """A part of the mRNA, or all of it, with its share of the peaks and what chance would give."""

    parts: dict[Region, float]
    """Each one's share, largest first."""
    expected: float

    @property
    def share(self) -> float:
        return sum(self.parts.values())


@dataclass(frozen=True)
class Location:
    """The peaks within `RADIUS` of one offset from a landmark."""

    landmark: Landmark
    offset: int
    share: float
    expected: float
    """The share that an even spread over the same regions of the same genes would put there."""
    sharp: bool
    """Whether it stands out from what lies on both sides of it, as a mere step does not."""

    @property
    def stretch(self) -> Stretch:
        ends = self.offset - RADIUS, self.offset + RADIUS
        return Stretch(self.landmark, *ends, self.share, self.expected)


@dataclass(frozen=True)
class Piles:
    """Where peaks are clearly commoner than their genes and region types would make them."""

    locations: tuple[Location, ...] = ()
    """At most one a landmark: sharp ones first, and then by their excess."""
    cut_share: float = 0.0
    """The share of the peaks that lie at the very start of an internal exon."""

    @property
    def location(self) -> Location | None:
        """Where binding piles up most."""
        return next((each for each in self.locations if each.sharp), None)

    @property
    def cut(self) -> bool:
        """Whether the caller has cut so many peaks at an exon's start that they make a pile."""
        return self.cut_share >= _LEAST_EXCESS


def find_piles(annotation: Annotation | None, places: Ints) -> Piles:
    """The piles among the anchors of peaks."""
    if annotation is None:
        return Piles()
    found = filter(None, (_best_pile(annotation, each, places) for each in _LEAST_RATIOS))
    locations, explained = [], np.zeros(len(places), bool)
    for location, members in sorted(found, key=lambda pile: _rank(pile[0])):
        # Across short introns, one pile lies at a fixed distance from both splice sites.
        if (members & ~explained).mean() >= _LEAST_EXCESS:
            locations.append(location)
            explained |= members
    offsets = annotation.landmarks.rulers[Landmark.SPLICE_SITE3].measure(places)[2]
    cut_share = np.isin(offsets, _CUTS[Landmark.SPLICE_SITE3]).sum() / len(places)
    return Piles(tuple(locations), float(cut_share))


def _rank(location: Location) -> tuple[bool, float]:
    return not location.sharp, location.expected - location.share


def _best_pile(
    annotation: Annotation, landmark: Landmark, places: Ints
) -> tuple[Location, Bools] | None:
    """The window with the largest excess, if that is clear; and which places lie in it."""
    ruler = annotation.landmarks.rulers[landmark]
    near, stretches, offsets = ruler.measure(places)
    uncut = ~np.isin(ruler.offsets, _CUTS.get(landmark, ()))
    counts = _window_sums(np.bincount(offsets + REACH, minlength=len(uncut)) * uncut)
    if counts.max() < _LEAST_EXCESS * len(places):  # The expectation is what takes time.
        return None
    even, room = annotation.compartments.expect(ruler, places, np.ones(len(places)))
    expected, room = _window_sums(even * uncut), _window_sums(room * uncut)

    excess = np.where(np.abs(ruler.offsets) <= FURTHEST, counts - expected, -np.inf)
    best = int(excess.argmax())
    if excess[best] < _LEAST_EXCESS * len(places):
        return None
    inside = (np.abs(offsets + REACH - best) <= RADIUS) & uncut[offsets + REACH]
    # Peaks at one landmark are one piece of evidence, however the caller has split them.
    occupied = np.unique(stretches[inside])
    if (
        counts[best] < _LEAST_RATIOS[landmark] * expected[best]
        or not _exceeds(len(occupied), expected[best])
        or len(np.unique(ruler.genes[occupied])) < _LEAST_GENES
    ):
        return None
    sides = [best - _FLANK_SHIFT, best + _FLANK_SHIFT]
    level = (counts[sides] / room[sides].clip(1)).max() * room[best]
    offset = round(float(np.median(offsets[inside])))
    # In a short intron, a peak may be in the pile and yet nearer to the other splice site.
    marks = annotation.landmarks.marks[landmark]
    piled = np.abs(places - offset - marks.places[marks.nearest(places - offset)]) <= RADIUS
    piled[near] |= np.abs(offsets - offset) <= RADIUS
    location = Location(
        landmark=landmark,
        offset=offset,
        share=float(piled.mean()),
        expected=float(_window_sums(even)[offset + REACH] / len(places)),
        sharp=bool(counts[best] >= _FLANK_RATIO * level) and _exceeds(len(occupied), level),
    )
    return location, piled


def _window_sums(values: Floats | Ints) -> Floats:
    return np.convolve(values, np.ones(2 * RADIUS + 1), "same")


def _exceeds(count: int, mean: float) -> bool:
    """The likelihood-ratio test of a Poisson count, allowing for all the windows tried."""
    mean = max(mean, 0.5)
    if count <= mean:
        return False
    deviance = 2 * (count * math.log(count / mean) - count + mean)
    return is_significant(math.sqrt(deviance), _WINDOWS_TRIED)


def find_stretches(annotation: Annotation, places: Ints) -> list[Stretch]:
    """At each landmark, the range of any width that is most clearly enriched; largest first."""
    found = filter(None, (_best_stretch(annotation, each, places) for each in _LEAST_RATIOS))
    return sorted(found, key=lambda stretch: stretch.expected - stretch.share)


def _best_stretch(annotation: Annotation, landmark: Landmark, places: Ints) -> Stretch | None:
    ruler, total = annotation.landmarks.rulers[landmark], len(places)
    _, held, offsets = ruler.measure(places)
    counts = np.bincount(offsets + REACH, minlength=len(ruler.offsets))
    even = annotation.compartments.expect(ruler, places, np.ones(total))[0]
    uncut = ~np.isin(ruler.offsets, _CUTS.get(landmark, ()))
    lows, highs = (_GRID * each for each in np.triu_indices(2 * REACH // _GRID + 1, 1))
    sums = (np.append(0, np.cumsum(each * uncut)) for each in (counts, even))
    seen, due = (each[highs] - each[lows] for each in sums)
    large = seen >= _STRETCH_RATIO * due
    z = binomial_z(seen, total, due / total) * (large & (seen - due >= _STRETCH_EXCESS * total))
    best = int(z.argmax())
    inside = slice(lows[best], highs[best])
    members = np.isin(offsets, np.array(ruler.offsets)[inside][uncut[inside]])
    by_gene = np.unique_counts(ruler.genes[held[members]]).counts
    # The peaks of one gene are one piece of evidence, which widens the spread by this much.
    if len(by_gene) < _LEAST_GENES or not is_significant(
        z[best] / math.sqrt(by_gene @ by_gene / by_gene.sum()), len(z) * len(_LEAST_RATIOS)
    ):
        return None
    first, last = int(lows[best]) - REACH, int(highs[best]) - REACH
    shares = (float(each[inside].sum() / total) for each in (counts, even))
    return Stretch(landmark, first, last, *shares)


def preferred_region(annotation: Annotation, places: Ints) -> PreferredRegion | None:
    """One part of the mRNA against the same genes' other exons, or else all against the genes.

    A cell holds far more exon than intron, so beside the introns every part would seem preferred.
    """
    regions = annotation.regions
    kinds, genes = regions.at(places)
    shares = {part: float(np.mean(kinds == part)) for part in _MRNA_PARTS}
    ranked = sorted(shares, key=lambda part: -shares[part])
    for parts, whole, least in ((ranked[:1], EXONIC, 1 / 2), (ranked, EXONIC + INTRONIC, 2 / 3)):
        counted = np.isin(kinds, whole)
        held, hosts = np.isin(kinds[counted], parts), genes[counted]
        if held.sum() <= least * len(places):
            continue
        room, whole_room = (
            np.bincount(regions.genes, regions.stretches.lengths * np.isin(regions.regions, each))
            for each in (parts, whole)
        )
        chances = room[hosts] / whole_room[hosts]
        seen, due, by_gene = held.mean(), chances.mean(), np.bincount(hosts, held - chances)
        z = by_gene.sum() / np.sqrt(np.max([by_gene @ by_gene, chances @ (1 - chances), 1]))
        if seen * (1 - due) >= _REGION_ODDS * due * (1 - seen) and is_significant(
            z, len(shares) + 1
        ):
            return PreferredRegion({x: shares[x] for x in parts}, chances.sum() / len(places))
    return None
