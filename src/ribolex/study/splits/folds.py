"""Folds for cross-fitting, and validation sets, made of whole groups."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Ints
from ribolex.core.errors import InputError
from ribolex.core.study import Study
from ribolex.study.splits.chromosomes import chrom_cv_groups, chromosome_numbers, has_enough
from ribolex.study.splits.components import alone_unless, join, straddles
from ribolex.study.splits.groups import group
from ribolex.study.splits.packing import class_counts, pack

_FOLDS_WITHOUT_CHROMOSOMES = 5
_PAIRED_FILL, _SINGLE_FILL = 0.8, 0.5
"""The part of an equal share of both classes that each fold must hold, for chromCV groups to be
kept, and failing that for single chromosomes."""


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
        raise InputError(
            f"A study needs at least 2 positives and 2 controls; this one has "
            f"{study.labels.sum():,} and {(~study.labels).sum():,}."
        )
    return Split(by_pair, np.zeros(len(study), bool), "single records, as too few are independent")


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
        return "whole genes"
    if study.sequences.loci.placed[study.labels].mean() > 0.5:
        return "blocks of loci"
    return "clusters of similar sequences"
