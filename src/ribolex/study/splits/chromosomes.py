"""Chromosomes as the units of a split."""

import numpy as np

from ribolex.core.arrays import Ints
from ribolex.core.axis import Axis
from ribolex.core.loci import Loci

FEWEST_CHROMOSOMES = 3


def chromosome_numbers(loci: Loci) -> Ints:
    """A number for each record's chromosome, the same for `chr1` and `1`; -1 where unknown."""
    return Axis().including(filter(None, loci.chroms.tolist())).numbers(loci.chroms)


def has_enough(chromosomes: Ints) -> bool:
    """Whether nearly all records have a chromosome, and there are several."""
    known = chromosomes[chromosomes >= 0]
    return len(known) >= 0.9 * len(chromosomes) and len(np.unique(known)) >= FEWEST_CHROMOSOMES


def chrom_cv_groups(chromosomes: Ints) -> Ints:
    """Each record's chromCV group (Elhajjajy & Weng), the largest first; -1 where unknown.

    Ranked by their records, the first chromosome stands alone, the second pairs with the last,
    the third with the last but one, and so on.
    """
    known = chromosomes >= 0
    _, inverse, counts = np.unique(chromosomes[known], return_inverse=True, return_counts=True)
    ranks = _ranks(counts)
    paired = np.minimum(ranks, len(counts) - ranks)[inverse]
    groups = np.full(len(chromosomes), -1)
    groups[known] = _ranks(np.bincount(paired))[paired]
    return groups


def _ranks(counts: Ints) -> Ints:
    return np.argsort(np.argsort(-counts, kind="stable"))
