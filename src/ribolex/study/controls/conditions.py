"""Two conditions: the peaks of one are the controls of the other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Ints
from ribolex.core.loci import Region
from ribolex.core.study import Control, Study
from ribolex.genome.placement import Windows
from ribolex.genome.reference import Reference
from ribolex.genome.selection import Selection
from ribolex.genome.windows import finish, skip_unreadable
from ribolex.io.text import Source
from ribolex.options.study import PeakSettings
from ribolex.study.controls.overlap import draw_background, measure_overlap
from ribolex.study.splits.redundancy import merge_redundant


@dataclass(frozen=True)
class Condition:
    """One side's files, and its counts of loci."""

    files: str
    shared: int
    own: int
    used: int


@dataclass(frozen=True)
class Conditions:
    positive: Condition
    control: Condition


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

    With annotation, both sides are thinned at random to the same mix of region types.
    """
    with reference.reading() as genome:
        first = Selection(sources, reference, settings)
        # The other side is one file, so it has no replicates to agree.
        second = Selection([other], reference, replace(settings, min_replicates=1), axis=first.axis)
        sides = (first, second)
        windows = [first.windows, second.windows, *(draw_background(s, rng=rng) for s in sides)]
        letters = reference.cut(genome, second.axis, Windows.concatenate(windows).chains)
    parts = np.split(letters, np.cumsum([len(each) * settings.window for each in windows]))
    codes = [skip_unreadable(side, part) for side, part in zip(sides, parts, strict=False)]
    backgrounds = [
        windows[i].sequences(parts[i], second.axis, reference.annotation) for i in (2, 3)
    ]
    overlap = measure_overlap(sides, codes, backgrounds, rng=rng)

    shared = [side.shared for side in overlap]
    for i, side in enumerate(sides):
        side.skip(shared[i], "in both conditions", "Are the two files the same?")
        codes[i] = codes[i][~shared[i]]
        codes[i] = merge_redundant(side, codes[i], rng=rng) if nonredundant else codes[i]
    own = [len(side) for side in sides]
    if reference.annotation is not None:
        for i, quota in enumerate(_quotas(first.windows.regions, second.windows.regions)):
            surplus = _surplus(sides[i].windows.regions, quota, rng)
            advice = "Leave out --annotation to compare them as they are."
            sides[i].skip(surplus, "left out to match region types", advice)
            codes[i] = codes[i][~surplus]

    positives, controls = finish(first, codes[0]), finish(second, codes[1])
    control = Control("condition", f"the peaks of {other.path.name}", made_up=False)
    study = Study.of(positives.records, controls.records, control)
    counted = (
        Condition(", ".join(s.path.name for s in side.sources), int(both.sum()), count, len(side))
        for side, both, count in zip(sides, shared, own, strict=True)
    )
    return positives.annotate(study.with_details(Conditions(*counted), overlap))


def _quotas(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """How many of each region type to keep, for equal mixes at the sides' present sizes."""
    left, right = (np.bincount(regions, minlength=len(Region)) for regions in (first, second))
    shares = np.minimum(left / len(first), right / len(second))
    return np.rint(shares * len(first)).astype(int), np.rint(shares * len(second)).astype(int)


def _surplus(regions: Ints, quotas: Ints, rng: Generator) -> Bools:
    surplus = np.zeros(len(regions), bool)
    for region, quota in enumerate(quotas):
        surplus[rng.permutation(np.flatnonzero(regions == region))[quota:]] = True
    return surplus
