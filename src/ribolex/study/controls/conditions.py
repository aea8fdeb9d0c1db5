"""Two conditions: what they share, and the peaks of one as the controls of the other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Codes, Floats, Ints, label_codes
from ribolex.core.intervals import Chains
from ribolex.core.loci import Loci, Region
from ribolex.core.sequences import Ledger, Records, Sequences
from ribolex.core.study import Control, Detail, Study
from ribolex.genome.peak_selection import Selection
from ribolex.genome.peak_windows import finish, skip_unreadable
from ribolex.genome.reference import Reference
from ribolex.genome.regions import scatter
from ribolex.genome.windows import Windows
from ribolex.io.source import Source
from ribolex.options.study import PeakSettings
from ribolex.study.controls.placing import Slots
from ribolex.study.redundancy import merge_redundant

_BACKGROUNDS = 2
_BACKGROUND = Control("genomic", "unbound sequence", made_up=False)
_NEARBY = 10_000
_TIMES, _MOST_MOVES = (10, 100), 500_000


@dataclass(frozen=True, eq=False)
class Side:
    """All the loci of one condition, those that the other has too included."""

    name: str
    peaks: Loci
    """The strongest peak of each locus."""
    windows: Windows
    sequences: Sequences
    shared: Bools
    """Whether a peak of the other condition overlaps the locus's window or any of its peaks."""
    expressed: Bools
    """Whether the other has a peak in its gene, or near it, and so has seen its RNA."""
    strengths: Floats
    background: Sequences
    """Unbound windows like the loci."""

    def against_background(self, loci: Sequences) -> Study:
        """A study of some of its loci alone."""
        bound, unbound = (Records(each, Ledger(self.name)) for each in (loci, self.background))
        return _within_regions(Study.of(bound, unbound, _BACKGROUND))


@dataclass(frozen=True, eq=False)
class Overlap(Detail):
    first: Side
    second: Side
    shared: Ints
    """One of each run of loci that both have, counting the first's before the second's."""
    by_chance: Ints
    """How many of the first's were shared, each time that they were moved in their compartments."""

    def __iter__(self) -> Iterator[Side]:
        return iter((self.first, self.second))


def draw_background(side: Selection, *, rng: Generator) -> Windows:
    """A few unbound windows for each locus that has room for them."""
    return Slots(side, rng=rng).candidates(np.arange(len(side)), _BACKGROUNDS).windows


def measure_overlap(
    sides: Sequence[Selection],
    codes: Sequence[Codes],
    backgrounds: Sequence[Sequences],
    *,
    rng: Generator,
) -> Overlap:
    """`codes` are the letters of each side's windows."""
    found, footprints = [], [side.footprints() for side in sides]
    for i, (side, name) in enumerate(zip(sides, _names(sides), strict=True)):
        windows, other = side.windows, sides[1 - i]
        in_gene = np.isin(windows.genes, other.windows.genes)
        nearby = windows.chains.touch(other.called.widen(_NEARBY, _NEARBY).union())
        background = backgrounds[i]
        found.append(
            Side(
                name=name,
                peaks=side.peaks.loci.take(side.rows),
                windows=windows,
                sequences=side.sequences(windows, codes[i]),
                shared=footprints[i].touch(other.called),
                expressed=np.where(windows.genes >= 0, in_gene, nearby),
                strengths=side.peaks.strengths[side.rows],
                background=background.take(2 * background.known_lengths >= background.lengths),
            )
        )
    shared = np.flatnonzero(np.concatenate([side.shared for side in found]))
    runs = Chains.concatenate(footprints)[shared].clusters(0)
    annotation, places, loci = sides[0].reference.annotation, sides[0].windows.places, footprints[0]
    times = int(np.clip(_MOST_MOVES // len(places), *_TIMES))
    shifts = scatter(annotation.compartments if annotation else None, places, times, rng) - places
    moved = (Chains(loci.blocks.shift(shift[loci.owners]), loci.offsets) for shift in shifts)
    by_chance = np.array([each.touch(sides[1].called).sum() for each in moved])
    return Overlap(found[0], found[1], shared[np.unique(runs, return_index=True)[1]], by_chance)


def gene_groups(sequences: Sequences) -> Ints:
    """A number for each gene, and one of its own for a sequence in none."""
    return label_codes(gene or number for number, gene in enumerate(sequences.genes))


def name_first_side(study: Study, name: str) -> Study:
    """The study, in which the first of two conditions has this name in place of its file's."""
    overlap = study.detail(Overlap)
    if overlap is None or name == overlap.second.name:
        return study
    named = replace(overlap, first=replace(overlap.first, name=name))
    details = (named if each is overlap else each for each in study.details)
    return replace(study, details=tuple(details))


def _names(sides: Sequence[Selection]) -> list[str]:
    """By the names of their files, and by their paths where those are the same."""
    stems = [
        " + ".join(each.stem for each in side.sources if each.files()) or f"condition {number}"
        for number, side in enumerate(sides, 1)
    ]
    return stems if stems[0] != stems[1] else [side.source for side in sides]


_FEWEST_COMPARABLE = 5
_LEAST_WEIGHT = 1e-3


def two_condition_study(
    sources: Sequence[Source],
    other: Source,
    reference: Reference,
    settings: PeakSettings,
    *,
    nonredundant: bool = False,
    rng: Generator,
) -> Study:
    """The loci that only `sources` have against those that only `other` has.

    With annotation, loci are compared within region types, and weighted to one mix of them.
    """
    with reference.opening():
        first = Selection(sources, reference, settings)
        # The other side is one file, with no replicates to agree. Anchors that differed would
        # differ in their nucleotides too.
        alike = replace(settings, min_replicates=1, anchor=first.anchor)
        second = Selection([other], reference, alike, axis=first.axis)
        sides = (first, second)
        windows = [first.windows, second.windows, *(draw_background(s, rng=rng) for s in sides)]
        letters = second.letters(*windows)
    parts = np.split(letters, np.cumsum([len(each) for each in windows]))
    codes = [skip_unreadable(side, part) for side, part in zip(sides, parts, strict=False)]
    backgrounds = [second.sequences(windows[i], parts[i]) for i in (2, 3)]
    overlap = measure_overlap(sides, codes, backgrounds, rng=rng)

    shared = [side.shared for side in overlap]
    for i, side in enumerate(sides):
        side.skip(shared[i], "in both conditions", "Are the two files the same?")
        codes[i] = codes[i][~shared[i]]
        codes[i] = merge_redundant(side, codes[i], rng=rng) if nonredundant else codes[i]

    positives, controls = finish(first, codes[0]), finish(second, codes[1])
    control = Control("condition", f"the peaks of {overlap.second.name}", made_up=False)
    study = positives.beside(controls.records, control)
    return positives.annotate(_within_regions(study).with_details(overlap))


def _within_regions(study: Study) -> Study:
    """Each locus counts as the other side's share of its region type, which evens out the mix."""
    regions, labels = study.sequences.regions.astype(np.int64), study.labels
    if (regions < 0).any():
        return study
    counts = np.stack([np.bincount(regions[labels == side], None, len(Region)) for side in (0, 1)])
    if counts.min(axis=0).sum() < max(min(_FEWEST_COMPARABLE, *counts.sum(axis=1)), 1):
        return replace(study, strata=regions)  # No weights could give them one mix.
    shares = counts / counts.sum(axis=1, keepdims=True)
    others = shares[1 - labels, regions] / shares.sum(axis=0)[regions]
    return replace(study, strata=regions, weights=np.maximum(others / others.max(), _LEAST_WEIGHT))
