"""Folds for cross-fitting, and validation sets, made of whole groups."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, Ints, label_codes
from ribolex.core.errors import InputError
from ribolex.core.jit import kernel
from ribolex.core.partitions import alone_unless, join, straddles
from ribolex.core.study import Study
from ribolex.study.splits.groups import chrom_cv_groups, chromosome_numbers, group, has_enough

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
        return (
            int((loads[:, :2] == 0).sum()),
            float((loads**2).sum(axis=1) @ (1 / capacities)),
            bins,
        )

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
