"""Two conditions: the peaks of one are the controls of the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.errors import InputError
from ribolex.core.loci import Region
from ribolex.core.study import Control, Study
from ribolex.genome.placement import Windows
from ribolex.genome.reference import Reference
from ribolex.genome.selection import Selection
from ribolex.genome.windows import finish, region_doubts, skip_unreadable
from ribolex.io.text import Source
from ribolex.options.study import PeakSettings
from ribolex.study.controls.overlap import draw_background, measure_overlap
from ribolex.study.splits.redundancy import merge_redundant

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
        second = Selection(
            [other],
            reference,
            replace(settings, min_replicates=1, anchor=first.anchor),
            axis=first.axis,
        )
        sides = (first, second)
        windows = [first.windows, second.windows, *(draw_background(s, rng=rng) for s in sides)]
        letters = reference.cut(second.axis, Windows.concatenate(windows).chains)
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

    positives, controls = finish(first, codes[0]), finish(second, codes[1])
    control = Control("condition", f"the peaks of {overlap.second.name}", made_up=False)
    study = Study.of(positives.records, controls.records, control)
    study = replace(study, doubts=region_doubts(first))
    if reference.annotation is not None:
        regions = study.sequences.regions.astype(np.int64)
        weights = _overlap_weights(regions, study.labels, f"{first.source} and {second.source}")
        study = replace(study, strata=regions, weights=weights)
    return positives.annotate(study.with_details(overlap))


def _overlap_weights(regions: Ints, labels: Bools, files: str) -> Floats:
    """Each locus counts as the other side's share of its region type, which evens out the mix."""
    counts = np.stack([np.bincount(regions[labels == side], None, len(Region)) for side in (0, 1)])
    if counts.min(axis=0).sum() < min(_FEWEST_COMPARABLE, *counts.sum(axis=1)):
        raise InputError(
            f"{files} have next to no region type in common, so any difference between them may be "
            "that of their regions. Run each on its own, or leave out --annotation."
        )
    shares = counts / counts.sum(axis=1, keepdims=True)
    others = shares[1 - labels, regions] / shares.sum(axis=0)[regions]
    return np.asarray(np.maximum(others / others.max(), _LEAST_WEIGHT))
