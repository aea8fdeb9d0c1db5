from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import random_strings, study_of

from ribolex.core.errors import InputError
from ribolex.core.sequences import Records, Sequences
from ribolex.io.fasta import with_headers
from ribolex.options.study import ControlSettings
from ribolex.study.build import add_controls
from ribolex.study.folds import chrom_cv_groups, group, holdout, make_split


def headed(study, headers):
    return replace(study, sequences=with_headers(study.sequences, list(headers)))


def random_study(rng, positives, controls):
    return study_of(random_strings(rng, positives, 50), random_strings(rng, controls, 50))


def never_parted(parts, sides):
    return len(set(zip(parts, sides.tolist(), strict=True))) == len(set(parts))


def has_both_classes(split, labels):
    return len(set(zip(split.folds.tolist(), labels.tolist(), strict=True))) == 2 * split.count


def test_chrom_cv_pairs_the_second_with_the_last():
    chromosomes = np.repeat(np.arange(6), [2, 20, 9, 1, 8, 7])
    groups = dict(zip(chromosomes.tolist(), chrom_cv_groups(chromosomes).tolist(), strict=True))
    assert groups == {1: 0, 2: 1, 3: 1, 4: 2, 0: 2, 5: 3}


@pytest.mark.parametrize(("folds", "count"), [(4, 4), (None, 12)])
def test_whole_chromosomes_are_held_out(rng, folds, count):
    weights = np.arange(30, 7, -1)
    chromosomes = rng.choice(23, 3000, p=weights / weights.sum()).tolist()
    headers = [f"x chrom={'chr' if i < 1000 else ''}{c}" for i, c in enumerate(chromosomes)]
    study = headed(random_study(rng, 1000, 2000), headers)
    split = make_split(study, folds, rng=rng)
    assert (split.basis, split.count) == ("whole chromosomes", count)
    assert never_parted(chromosomes, split.folds) and split.counted.all()
    if folds:
        ratios = np.bincount(split.folds, study.labels) / np.bincount(split.folds)
        assert np.ptp(ratios) < 0.05


def test_copies_on_other_chromosomes_and_their_twins_are_not_counted(rng):
    strings = random_strings(rng, 200)
    strings[1] = "N" + strings[0][1:]
    headers = [f"x chrom=chr{i % 10}" for i in range(200)]
    positives = Records(with_headers(Sequences.from_strings(strings), headers))
    study = group(add_controls(positives, None, ControlSettings(), rng=rng))
    split = make_split(study, 5, rng=rng)
    assert split.basis == "whole chromosomes"
    assert np.flatnonzero(~split.counted).tolist() == [0, 1, 200, 201]
    assert never_parted(study.pairs, split.folds) and never_parted(study.groups, split.folds)


def test_classes_on_different_chromosomes_still_share_every_fold(rng):
    headers = ["x chrom=chr1"] * 50 + [f"x chrom=chr{2 + i % 8}" for i in range(50)]
    study = headed(random_study(rng, 50, 50), headers)
    split = make_split(study, 5, rng=rng)
    assert split.basis != "whole chromosomes" and has_both_classes(split, study.labels)


def test_one_chromosome_is_split_by_genes(rng):
    genes = rng.integers(40, size=400).tolist()
    study = headed(random_study(rng, 200, 200), (f"x chrom=20 gene=g{gene}" for gene in genes))
    split = make_split(study, 5, rng=rng)
    assert (split.basis, split.count) == ("whole genes", 5)
    assert never_parted(genes, split.folds) and never_parted(
        genes, holdout(group(study), 0.2, rng=rng)
    )


@given(st.lists(st.tuples(st.sampled_from("12"), st.integers(0, 4000)), min_size=2, max_size=30))
def test_overlapping_windows_share_a_group(places):
    study = random_study(np.random.default_rng(0), 1, len(places) - 1)
    headers = (f"{c}:{start}-{start + 50}({'+-'[start % 2]})" for c, start in places)
    groups = group(headed(study, headers)).groups
    for (chrom, start), own in zip(places, groups, strict=True):
        for (other_chrom, other_start), other in zip(places, groups, strict=True):
            if chrom != other_chrom:
                assert own != other
            elif abs(start - other_start) < 50:
                assert own == other


def test_neighbours_without_genes_stay_in_blocks(rng):
    loci = np.tile(np.arange(100), 2)
    starts = 50_000 * loci + np.repeat([100, 700], 100)
    study = headed(random_study(rng, 100, 100), (f"1:{s}-{s + 50}(+)" for s in starts))
    split = make_split(study, 5, rng=rng)
    assert split.basis == "blocks of loci" and never_parted(loci, split.folds)


def test_a_repeat_does_not_chain_genes_together(rng):
    strings = random_strings(rng, 1000, 50)
    strings[::10] = [strings[0]] * 100
    strings[11] = strings[1]
    study = headed(
        study_of(strings[:500], strings[500:]), (f"x gene=g{i // 10}" for i in range(1000))
    )
    study = group(study)
    assert np.bincount(study.groups).tolist() == [20] + [10] * 98
    assert np.flatnonzero(~make_split(study, 5, rng=rng).counted).tolist() == [*range(0, 1000, 10)]


def test_repeated_loci_stay_together_across_classes(rng):
    loci = rng.permutation(np.repeat(np.arange(200), 5))
    pool = random_strings(rng, 200, 150)
    shifts = rng.integers(50, size=1000)
    strings = [pool[i][shift : shift + 101] for i, shift in zip(loci, shifts, strict=True)]
    split = make_split(study_of(strings[:500], strings[500:]), 5, rng=rng)
    assert never_parted(loci, split.folds) and split.counted.all()
    assert split.basis == "clusters of similar sequences"


@pytest.mark.parametrize("distinct", [0, 20])
def test_a_giant_cluster_can_be_fitted_but_not_tested(rng, distinct):
    side = random_strings(rng, 1) * 50
    study = study_of(*(side + random_strings(rng, distinct) for _ in range(2)))
    split = make_split(study, 4, rng=rng)
    assert split.count == 4 and has_both_classes(split, study.labels) and not split.counted.any()
    validation = holdout(group(study), 0.2, rng=rng)
    assert set(study.labels[validation]) == set(study.labels[~validation]) == {True, False}


@pytest.mark.parametrize(("positives", "controls"), [(2, 2), (5, 5), (5, 500), (3, 50), (50, 4)])
def test_small_and_lopsided_studies(rng, positives, controls):
    study = random_study(rng, positives, controls)
    split = make_split(study, 5, rng=rng)
    assert split.count == min(positives, controls, 5) and split.counted.all()
    assert has_both_classes(split, study.labels)
    validation = holdout(study, 0.1, rng=rng)
    assert set(study.labels[validation]) == set(study.labels[~validation]) == {True, False}


def test_one_positive_is_refused(rng):
    study = random_study(rng, 1, 10)
    with pytest.raises(InputError, match=r"at least 2 bound sequences, and this one has 1\."):
        make_split(study, 5, rng=rng)
    assert not holdout(study, 0.2, rng=rng).any()


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 5)), min_size=8, max_size=60))
def test_any_genes_and_chromosomes_give_a_usable_split(tags):
    rng = np.random.default_rng(0)
    headers = (f"x gene=g{gene} chrom={chrom or ''}" for gene, chrom in tags)
    study = group(headed(random_study(rng, 3, len(tags) - 3), headers))
    split = make_split(study, 3, rng=rng)
    assert split.count >= 2 and has_both_classes(split, study.labels)
    assert never_parted(study.groups, split.folds) or not split.counted.any()


def test_validation_takes_its_share_of_each_class(rng):
    study = replace(random_study(rng, 500, 2000), groups=rng.integers(400, size=2500))
    validation = holdout(study, 0.15, rng=rng)
    assert never_parted(study.groups, validation)
    for members in (study.labels, ~study.labels):
        assert validation[members].mean() == pytest.approx(0.15, abs=0.01)
