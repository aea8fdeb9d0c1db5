"""Which records are not independent of each other, and so belong on one side of any split."""

from dataclasses import replace

import numpy as np

from ribolex.core.arrays import Bools, Ints, label_codes, owners
from ribolex.core.loci import Loci
from ribolex.core.progress import task
from ribolex.core.study import Study
from ribolex.study.splits.chromosomes import chromosome_numbers, has_enough
from ribolex.study.splits.components import alone_unless, components, join, leaders, straddles
from ribolex.study.splits.similarity import similar_clusters

_NO_GENE = frozenset({"", ".", "-", "NA", "nan", "None"})
_BLOCK_SIZES = (10_000, 1_000)
_ENOUGH_GROUPS = 200
_CHAINED_SHARE = 1 / 20
"""Near-copies may chain loci into a group of up to this share of the records."""
_FAMILY_SHARE = 1 / 3
"""A group that is mostly one family may hold up to this share."""


def group(study: Study) -> Study:
    """Set `groups`, numbered from 0, and `families`. Groups that the study has stay whole."""
    with task("Grouping related records"):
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
    groups = join(
        study.groups, study.pairs, alone_unless(in_gene, genes), _overlapping(loci, chromosomes)
    )
    loose = loci.placed & ~in_gene
    for size in _BLOCK_SIZES if loose.any() else ():
        blocks = join(groups, alone_unless(loose, _along(chromosomes, loci.extents[0] // size)))
        if blocks.max() >= min(_ENOUGH_GROUPS, groups.max() / 4):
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
    parents = list(range(len(sizes)))

    def root(member: int) -> int:
        while parents[member] != member:
            member = parents[member]
        return member

    for family, members in touched.items():
        roots = sorted({root(member) for member in members})
        size = sum(sizes[each] for each in roots)
        if size <= max(
            _CHAINED_SHARE * total, min(2 * family_sizes[family], _FAMILY_SHARE * total)
        ):
            largest = max(roots, key=sizes.__getitem__)
            for each in roots:
                parents[each] = largest
            sizes[largest] = size
    return components(len(parents), np.arange(len(parents)), np.array(parents, int))[groups]
