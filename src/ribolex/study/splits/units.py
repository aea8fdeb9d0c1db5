"""Which records count as independent evidence for a motif."""

import numpy as np

from ribolex.core.arrays import Ints
from ribolex.core.intervals import Intervals
from ribolex.core.study import Study
from ribolex.study.splits.components import alone_unless, join, leaders

_LEAST_LOCI = 8
"""Centring a stratum of n loci hides 1/n of their variance, so strata must not be tiny."""


def units_and_strata(study: Study) -> tuple[Ints, Ints]:
    """A unit for each record, and a stratum from 1 where its group is tested on its own, else 0.

    A unit is a whole group, as a rule. But twenty genes would then never prove anything, however
    many peaks they had. So within a large group that holds both classes, positives are compared
    with that group's own controls, and each separate locus is a unit.
    """
    groups = study.groups
    if study.families is None:
        return groups, np.zeros(len(study), np.int64)
    loci = study.sequences.loci
    extents = Intervals(*loci.extents)
    extents = extents.shift(extents.shifts_apart(groups, groups.max() + 1)[groups])
    overlapping = alone_unless(loci.placed, extents.union().find(extents.starts))
    separate = join(overlapping, study.pairs, study.families * (groups.max() + 1) + groups)
    sizes = np.bincount(groups, leaders(separate) == np.arange(len(study)))
    positives = np.bincount(groups, study.labels)
    opened = ((sizes >= _LEAST_LOCI) & (positives > 0) & (positives < np.bincount(groups)))[groups]
    return np.where(opened, groups.max() + 1 + separate, groups), np.where(opened, groups + 1, 0)
