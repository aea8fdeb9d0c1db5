"""What two conditions share, and how much chance would have them share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Codes, Ints
from ribolex.core.intervals import Chains
from ribolex.core.loci import Loci
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.genome.chance import scatter
from ribolex.genome.placement import Windows
from ribolex.genome.selection import Selection
from ribolex.study.controls.slots import Slots

_BACKGROUNDS = 2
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
    by_chance: Ints
    """How many were shared, each time that the loci were moved within their compartments."""
    background: Sequences
    """Unbound windows like the loci."""


class Overlap(NamedTuple):
    first: Side
    second: Side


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
    found = []
    for i, (side, name) in enumerate(zip(sides, _names(sides), strict=True)):
        annotation, called = side.reference.annotation, sides[1 - i].called
        places, loci = side.windows.places, side.footprints()
        times = int(np.clip(_MOST_MOVES // len(side), *_TIMES))
        compartments = annotation.compartments if annotation else None
        shifts = scatter(compartments, places, times, rng) - places
        moved = (Chains(loci.blocks.shift(shift[loci.owners]), loci.offsets) for shift in shifts)
        found.append(
            Side(
                name=name,
                peaks=side.peaks.loci.take(side.rows),
                windows=side.windows,
                sequences=side.windows.sequences(codes[i], side.axis, annotation),
                shared=loci.touch(called),
                by_chance=np.array([each.touch(called).sum() for each in moved]),
                background=backgrounds[i],
            )
        )
    return Overlap(*found)


def name_first_side(study: Study, name: str) -> Study:
    """The study, in which the first of two conditions has this name in place of its file's."""
    overlap = study.detail(Overlap)
    if overlap is None or name == overlap.second.name:
        return study
    named = overlap._replace(first=replace(overlap.first, name=name))
    details = (named if each is overlap else each for each in study.details)
    return replace(study, details=tuple(details))


def _names(sides: Sequence[Selection]) -> list[str]:
    """By the names of their files, and by their paths where those are the same."""
    stems = [
        " + ".join(each.stem for each in side.sources if each.files()) or f"condition {number}"
        for number, side in enumerate(sides, 1)
    ]
    return stems if stems[0] != stems[1] else [side.source for side in sides]
