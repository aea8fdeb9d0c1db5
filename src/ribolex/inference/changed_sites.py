"""What sets the sites that change apart from unchanged ones of like strength."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, Ints, offsets_of
from ribolex.core.sequences import Records, Sequences
from ribolex.core.statistics import grouped_z, is_significant, mid_ranks
from ribolex.core.study import Control, Study
from ribolex.genome.landmarks import Landmark
from ribolex.genome.reference import Annotation
from ribolex.genome.regions import WHERE
from ribolex.genome.windows import Windows

UNCHANGED = Control("crosslinks", "unchanged sites of like strength and region", made_up=False)
FEWEST = 10
"""Fewer changed sites are not searched, nor can so few unchanged ones serve as controls."""

_STRENGTHS, _CONTROLS, _MOST_SEARCHED = 4, 4, 5000
_NEAR, _NEIGHBOURS = 50, 10_000


class Place(NamedTuple):
    """A kind of place, such as "in introns", and the shares of the sites that lie there."""

    where: str
    changed: float
    unchanged: float
    clear: bool
    """Whether the changed sites lie there more often than chance would have them."""


@dataclass(frozen=True, eq=False)
class Contrast:
    """The sites that change one way, beside the unchanged. Each array has one value a site."""

    windows: Windows
    changed: Bools
    unchanged: Bools
    strengths: Floats
    """In the condition that binds the changed sites more."""

    def places(self, annotation: Annotation) -> list[Place]:
        """Region types, and the stretches beside each kind of landmark."""
        kinds = {where: np.isin(self.windows.regions, each) for where, each in WHERE.items()}
        for landmark, ruler in annotation.landmarks.rulers.items():
            near, _, offsets = ruler.measure(self.windows.places)
            for side, first in (("up", -_NEAR), ("down", 0)) * (landmark != Landmark.METAGENE):
                held = np.zeros(len(self.windows), bool)
                held[near] = (offsets >= first) & (offsets < first + _NEAR)
                kinds[f"up to {_NEAR} nt {side}stream of {landmark.label}s"] = held
        used, genes = self.changed | self.unchanged, self.windows.genes
        units = np.where(genes >= 0, genes, -1 - self.windows.places // _NEIGHBOURS)[used]
        labels, groups = self.changed[used], np.unique(units, return_inverse=True)[1]
        strata = self._levels()[used]
        weights = _balance(strata, labels) * ~labels
        return [
            Place(
                where,
                float(held[self.changed].mean()),
                float(held[used] @ weights / weights.sum().clip(1e-9)),
                is_significant(grouped_z(held[used] * 1.0, labels, groups, strata), 2 * len(kinds)),
            )
            for where, held in kinds.items()
        ]

    def study(self, sequences: Sequences, *, rng: Generator) -> Study | None:
        """The changed sites' windows against a few unchanged ones each; None with too few."""
        readable = 2 * sequences.known_lengths > sequences.lengths
        chains, cells = (
            self.windows.chains,
            (self.windows.regions + 1) * _STRENGTHS + self._levels(),
        )
        free = readable & self.unchanged & ~chains.touch(chains[self.changed].blocks.union())
        bound = np.flatnonzero(readable & self.changed & np.isin(cells, cells[free]))
        bound = np.sort(rng.permutation(bound)[:_MOST_SEARCHED])
        others = rng.permutation(np.flatnonzero(free))
        others = others[np.argsort(cells[others], kind="stable")]
        turns = np.arange(len(others)) - offsets_of(np.bincount(cells[others]))[cells[others]]
        wanted = _CONTROLS * np.bincount(cells[bound], minlength=cells.max() + 1)
        others = np.sort(others[turns < wanted[cells[others]]])
        if min(len(bound), len(others)) < FEWEST:
            return None
        study = Study.of(Records(sequences.take(bound)), Records(sequences.take(others)), UNCHANGED)
        strata = cells[np.append(bound, others)]
        weights = np.where(study.labels, 1, _balance(strata, study.labels))
        return replace(study, strata=strata, weights=weights)

    def _levels(self) -> Ints:
        """Classes of strength that hold like numbers of the changed sites, and one below them."""
        ranks = mid_ranks(self.strengths)
        edges = np.quantile(ranks[self.changed], np.arange(_STRENGTHS - 1) / (_STRENGTHS - 1))
        return np.searchsorted(edges, ranks, side="right")


def _balance(strata: Ints, labels: Bools) -> Floats:
    """For each record, the positives of its stratum over the others."""
    return np.asarray(np.bincount(strata, labels) / np.bincount(strata, ~labels).clip(1))[strata]
