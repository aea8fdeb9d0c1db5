"""Which records are not independent, and folds and validation sets that keep those together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import (
    Bools,
    Floats,
    Ints,
    alone_unless,
    join,
    label_codes,
    leaders,
    owners,
    straddles,
)
from ribolex.core.axis import Axis
from ribolex.core.errors import InputError
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.jit import kernel
from ribolex.core.loci import Loci
from ribolex.core.progress import task
from ribolex.core.study import Study
from ribolex.study.similarity import similar_clusters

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


def _along(chromosomes: Ints, positions: Ints | int) -> Ints:
    """Positions on one axis, where the chromosomes follow each other far apart."""
    return ((chromosomes + 1) << 41) + positions


def _overlapping(loci: Loci, chromosomes: Ints) -> Ints:
    """Clusters of loci that share a base, on either strand."""
    # At twice the scale, blocks that only abut can be set one apart.
    blocks = Intervals(2 * loci.starts, 2 * loci.ends - 1)
    shifts = _along(chromosomes[owners(loci.offsets)], 0)
    return Chains(blocks.shift(shifts), loci.offsets).clusters(0)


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
    overlapping = alone_unless(loci.placed, Intervals(*loci.extents).runs_within(groups))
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


_FOLDS_WITHOUT_CHROMOSOMES = 5
_PAIRED_FILL, _SINGLE_FILL = 0.8, 0.5
"""The part of an equal share of both classes that each fold must hold, for chromCV groups to be
kept, and failing that for single chromosomes."""
_RATIO_WEIGHT = 2
"""How much more an uneven class ratio costs than an uneven size."""
_MOST_DEALS = 64
_UNITS_IN_ALL_DEALS = 20_000


@dataclass(frozen=True, eq=False)
class Split:
    """Each array has one value a record. Every fold holds positives and controls."""

    folds: Ints
    """The fold that holds the record out, from 0."""
    counted: Bools
    """Whether the record may count in held-out figures: it has no near-copy outside its group.
    All are False where no held-out figure is possible."""
    basis: str
    """What the folds are made of, as "whole chromosomes"."""

    @property
    def count(self) -> int:
        return int(self.folds.max()) + 1


def make_split(study: Study, folds: int | None, *, rng: Generator) -> Split:
    """Up to `folds` folds of like size and class ratio; with None, one for each chromCV group."""
    if study.families is None:
        study = group(study)
    assert study.families is not None
    counted = ~straddles(study.families, study.groups)
    wanted = folds or _FOLDS_WITHOUT_CHROMOSOMES
    if _allows_held_out(study, study.families, counted):
        if (by_chromosome := _chromosome_folds(study, folds, rng)) is not None:
            return Split(by_chromosome, counted, "whole chromosomes")
        if (by_group := _most_folds(study.groups, study.labels, wanted, rng)) is not None:
            return Split(by_group, counted, _describe_groups(study))
    if (by_pair := _most_folds(study.pairs, study.labels, wanted, rng)) is None:
        count, side = min(
            (study.labels.sum(), "bound sequences"), ((~study.labels).sum(), "controls")
        )
        raise InputError(f"A study needs at least 2 {side}, and this one has {count:,}.")
    return Split(by_pair, np.zeros(len(study), bool), "sequences, as too few are independent")


def holdout(study: Study, share: float, *, rng: Generator) -> Bools:
    """Mark about `share` of each class, in whole groups, with both classes on both sides.

    Where the groups do not allow that, only twins stay together; where even that fails, as with
    one positive, nothing is marked.
    """
    for units in (study.groups, study.pairs):
        sides = pack(units, study.labels, np.array([1 - share, share]), rng)
        if class_counts(sides, study.labels, 2).all():
            return np.asarray(sides == 1)
    return np.zeros(len(study), bool)


def _allows_held_out(study: Study, families: Ints, counted: Bools) -> bool:
    """No cluster may hold most of the records, and each class needs independent ones."""
    largest = max(np.bincount(parts).max(initial=0) for parts in (study.groups, families))
    classes = (study.labels, ~study.labels)
    independent = min(len(np.unique(study.groups[counted & members])) for members in classes)
    return bool(2 * largest <= len(study) and independent >= 2)


def _chromosome_folds(study: Study, folds: int | None, rng: Generator) -> Ints | None:
    chromosomes = chromosome_numbers(study.sequences.loci)
    of_group = np.full(study.groups.max() + 1, -1)
    np.maximum.at(of_group, study.groups, chromosomes)
    filled = of_group[study.groups]
    if not has_enough(filled) or (filled != chromosomes)[chromosomes >= 0].any():
        return None
    for candidate, least in _chromosome_candidates(study, filled, folds, rng):
        counts = class_counts(candidate, study.labels, folds or candidate.max() + 1)
        if len(counts) > 1 and (counts > least * counts.mean(axis=0)).all():
            return candidate
    return None


def _chromosome_candidates(
    study: Study, chromosomes: Ints, folds: int | None, rng: Generator
) -> Iterator[tuple[Ints, float]]:
    """Ways to fold whole chromosomes, best first, each with the fill that it must reach."""
    paired = chrom_cv_groups(chromosomes)
    count = folds or int(paired.max()) + 1
    if folds is None:
        yield np.where(paired < 0, study.groups % count, paired), 0
    for parts, fill in ((paired, _PAIRED_FILL), (chromosomes, _SINGLE_FILL)):
        units = join(study.groups, alone_unless(parts >= 0, parts))
        yield pack(units, study.labels, np.ones(count), rng), fill


def _most_folds(units: Ints, labels: Bools, wanted: int, rng: Generator) -> Ints | None:
    """As many folds as can each have both classes, up to `wanted`; None if two cannot."""
    possible = min(len(np.unique(units[labels])), len(np.unique(units[~labels])))
    for count in range(min(wanted, possible), 1, -1):
        folds = pack(units, labels, np.ones(count), rng)
        if class_counts(folds, labels, count).all():
            return folds
    return None


def _describe_groups(study: Study) -> str:
    if (study.sequences.genes[study.labels] != "").mean() > 0.5:
        named = study.sequences.genes != ""
        genes = label_codes(study.sequences.genes[named])
        cut = straddles(genes, study.groups[named]).sum() > len(study) / 3
        return "genes, with the largest cut into blocks" if cut else "whole genes"
    if study.sequences.loci.placed[study.labels].mean() > 0.5:
        return "blocks of loci"
    return "clusters of similar sequences"


def class_counts(parts: Ints, labels: Bools, count: int) -> Ints:
    """Controls and positives (columns) in each of `count` parts."""
    return np.bincount(2 * parts + labels, minlength=2 * count).reshape(-1, 2)


def pack(units: Ints, labels: Bools, capacities: Floats, rng: Generator) -> Ints:
    """Each record's bin, from the best of several greedy deals, large units first.

    With p and c a bin's shares of all positives and of all controls, the cost is the sum of
    (p² + c² + `_RATIO_WEIGHT` (p − c)²) / capacity. Any bin that lacks a class costs more.
    """
    names, units = np.unique(units, return_inverse=True)
    counts = class_counts(units, labels, len(names))
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    sizes = shares.sum(axis=1)
    shares = np.column_stack([shares, _RATIO_WEIGHT**0.5 * np.diff(shares)])

    def deal(number: int) -> tuple[int, float, Ints]:
        order = np.argsort(-sizes * rng.uniform(0.5, 1.5, len(names)))
        loads, bins = np.zeros((len(capacities), 3)), np.empty(len(names), np.int64)
        _deal(shares, order, capacities, number % 2 == 1, loads, bins)
        lacking, cost = (loads[:, :2] == 0).sum(), (loads**2).sum(axis=1) @ (1 / capacities)
        return int(lacking), float(cost), bins

    deals = min(max(_UNITS_IN_ALL_DEALS // max(len(names), 1), 2), _MOST_DEALS)
    return np.asarray(min(map(deal, range(deals)), key=lambda dealt: dealt[:2])[2][units])


@kernel
def _deal(
    shares: Floats, order: Ints, capacities: Floats, fill_first: bool, loads: Floats, bins: Ints
) -> None:
    """Put each unit where it adds least cost; with `fill_first`, where its classes are lacking.

    The last bin wins a tie, so that fold 0 is not the one with the largest unit.
    """
    for unit in order:
        best, least = 0, np.inf
        for candidate in range(len(capacities)):
            cost = 0.0
            for column in range(3):
                share, load = shares[unit, column], loads[candidate, column]
                cost += share * (load + share / 2) / capacities[candidate]
                if fill_first and column < 2 and load == 0 and share > 0:
                    cost -= 1e3
            if cost <= least:
                best, least = candidate, cost
        bins[unit] = best
        for column in range(3):
            loads[best, column] += shares[unit, column]
