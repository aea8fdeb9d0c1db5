"""Which records are not independent of each other, and so belong on one side of any split."""

from dataclasses import replace

import numpy as np

from ribolex.core.arrays import Bools, Ints, label_codes, owners
from ribolex.core.axis import Axis
from ribolex.core.intervals import Intervals
from ribolex.core.loci import Loci
from ribolex.core.partitions import alone_unless, components, join, leaders, straddles
from ribolex.core.progress import task
from ribolex.core.study import Study
from ribolex.study.splits.similarity import similar_clusters

_NO_GENE = frozenset({"", ".", "-", "NA", "nan", "None"})
_BLOCK_SIZES = (10_000, 1_000)
_ENOUGH_GROUPS = 200
_GIANT_SHARE = 0.4
_CHAINED_SHARE = 1 / 20
"""Near-copies may chain loci into a group of up to this share of the records."""
_FAMILY_SHARE = 1 / 3
"""A group that is mostly one family may hold up to this share."""
_LEAST_LOCI = 8
"""Centring a stratum of n loci hides 1/n of their variance, so strata must not be tiny."""
FEWEST_CHROMOSOMES = 3


def group(study: Study) -> Study:
    """Set `groups`, numbered from 0, and `families`. Groups that the study has stay whole."""
    with task("Grouping related sequences"):
        chromosomes = chromosome_numbers(study.sequences.loci)
        families = _families(study)
        loci = _locus_groups(study, chromosomes)
        joining = np.ones(len(study), bool)
        if has_enough(chromosomes):
            # Whole chromosomes are worth more than these few records' part in held-out figures.
            scattered = straddles(families, chromosomes)
            joining = ~scattered if scattered.mean() < 0.5 else joining
        return replace(study, groups=_join_families(loci, families, joining), families=families)


def _families(study: Study) -> Ints:
    """Clusters of similar sequences. A made-up twin just follows the first record of its pair."""
    sources, source_of = np.unique(leaders(study.pairs), return_inverse=True)
    sequences = study.sequences.take(sources)
    return similar_clusters(sequences, ~sequences.loci.placed)[source_of]


def _locus_groups(study: Study, chromosomes: Ints) -> Ints:
    """Join twins, overlapping windows, one gene's records, and neighbours that have no gene."""
    loci, names = study.sequences.loci, study.sequences.genes.tolist()
    in_gene = np.array([name not in _NO_GENE for name in names], bool)
    genes = label_codes(names)
    if (chromosomes[in_gene] >= 0).all():
        # A name such as U6 or Y_RNA stands for many genes.
        genes = genes * (chromosomes.max(initial=0) + 1) + chromosomes
    linked = join(study.groups, study.pairs, _overlapping(loci, chromosomes))
    groups = join(linked, alone_unless(in_gene, genes))
    # A gene that holds much of the study cannot lie on one side of a split, and is cut in blocks.
    giant = (np.bincount(groups)[groups] > _GIANT_SHARE * len(study)) & loci.placed
    if giant.any():
        in_gene &= ~giant
        groups = join(linked, alone_unless(in_gene, genes))
    loose = loci.placed & ~in_gene
    for size in _BLOCK_SIZES if loose.any() else ():
        blocks = join(groups, alone_unless(loose, _along(chromosomes, loci.extents[0] // size)))
        small = np.bincount(blocks[giant]).max(initial=0) <= _GIANT_SHARE * len(study) / 2
        if small and blocks.max() >= min(_ENOUGH_GROUPS, groups.max() / 4):
            return blocks
    return groups


def _along(chromosomes: Ints, positions: Ints) -> Ints:
    """Positions on one axis, where the chromosomes follow each other far apart."""
    return ((chromosomes + 1) << 41) + positions


def _overlapping(loci: Loci, chromosomes: Ints) -> Ints:
    """Clusters of loci that share a base, on either strand."""
    records = owners(loci.offsets)
    starts, ends = (_along(chromosomes[records], edge) for edge in (loci.starts, loci.ends))
    order = np.argsort(starts, kind="stable")
    touching = starts[order][1:] < np.maximum.accumulate(ends[order])[:-1]
    return components(len(loci), records[order][1:][touching], records[order][:-1][touching])


def _join_families(groups: Ints, families: Ints, joining: Bools) -> Ints:
    """Merge the groups that each family touches, small families first, but build no giant."""
    total, family_sizes = len(groups), np.bincount(families)
    touched: dict[int, set[int]] = {}
    records = np.flatnonzero(joining & straddles(families, groups))
    records = records[np.argsort(family_sizes[families[records]], kind="stable")]
    for family, member in zip(families[records].tolist(), groups[records].tolist(), strict=True):
        touched.setdefault(family, set()).add(member)

    sizes = np.bincount(groups).tolist()
    merged_into = list(range(len(sizes)))

    def root(member: int) -> int:
        while merged_into[member] != member:
            member = merged_into[member]
        return member

    for family, members in touched.items():
        roots = sorted(set(map(root, members)), key=sizes.__getitem__)
        size = sum(sizes[each] for each in roots)
        if size <= max(
            _CHAINED_SHARE * total, min(2 * family_sizes[family], _FAMILY_SHARE * total)
        ):
            for each in roots:
                merged_into[each] = roots[-1]  # The largest, which keeps the paths short.
            sizes[roots[-1]] = size
    return label_codes(map(root, range(len(sizes))))[groups]


def units_and_strata(study: Study) -> tuple[Ints, Ints]:
    """A unit for each record, and a stratum from 1 where its group is tested on its own, else 0.

    A unit is a whole group, as a rule. But twenty genes would then never prove anything, however
    many peaks they had. So within a large group that holds both classes, positives are compared
    with that group's own controls, and each separate locus is a unit.
    """
    groups = study.groups
    if study.strata is not None:
        return groups, study.strata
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
