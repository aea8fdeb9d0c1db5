"""Two conditions: the peaks of one are the controls of the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Ints
from ribolex.core.intervals import Chains
from ribolex.core.loci import Region
from ribolex.core.sections import Findings, Section, Table
from ribolex.core.study import Control, Study
from ribolex.genome.reference import Reference
from ribolex.genome.selection import Selection
from ribolex.genome.windows import finish, skip_unreadable
from ribolex.io.text import Source
from ribolex.options.study import PeakSettings


def two_condition_study(
    sources: Sequence[Source],
    other: Source,
    reference: Reference,
    settings: PeakSettings,
    *,
    rng: Generator,
) -> Study:
    """The loci that only `sources` have against those that only `other` has.

    With annotation, both sides are thinned at random to the same mix of region types.
    """
    with reference.reading() as genome:
        first = Selection(sources, reference, settings)
        # The other side is one file, so it has no replicates to agree.
        second = Selection([other], reference, replace(settings, min_replicates=1), axis=first.axis)
        chains = Chains.concatenate([first.windows.chains, second.windows.chains])
        letters = reference.cut(genome, second.axis, chains)
    sides, halves = (first, second), np.split(letters, [len(first) * settings.window])
    codes = [skip_unreadable(side, half) for side, half in zip(sides, halves, strict=True)]

    shared = [_shared(first, second), _shared(second, first)]
    for i, side in enumerate(sides):
        side.skip(shared[i], "in both conditions", "Are the two files the same?")
        codes[i] = codes[i][~shared[i]]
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
    findings = _findings(sides, [int(each.sum()) for each in shared], own)
    return positives.annotate(replace(study, findings=findings))


def _shared(side: Selection, other: Selection) -> Bools:
    """Whether a peak of the other condition overlaps each locus's window or any of its peaks."""
    near = other.called.widen(side.merge_distance, side.merge_distance).union()
    return side.windows.chains.touch(other.called) | side.any_member(side.chains.touch(near))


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


def _findings(sides: Sequence[Selection], shared: list[int], own: list[int]) -> Findings:
    names = [", ".join(source.path.name for source in side.sources) for side in sides]
    used = [len(side) for side in sides]
    text = "Loci that both conditions have cannot tell them apart, and were left out."
    if sides[0].reference.annotation is not None:
        text += " The rest were thinned at random until both had the same mix of region types."
    table = Table(
        ("Peaks", "Loci in both", "Loci of its own", "Used"),
        list(zip(names, shared, own, used, strict=True)),
    )
    summary = {
        side: {"shared": shared[i], "own": own[i], "used": used[i]}
        for i, side in enumerate(("positive", "control"))
    }
    return Findings([Section("The two conditions", [text, table])], {"conditions": summary})
