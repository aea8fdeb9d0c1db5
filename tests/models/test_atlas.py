"""The atlas's parts, each against a slow twin or a planted truth."""

import numpy as np
import polars as pl
import pytest
import torch
from planted import random_strings

from ribolex.core.alphabet import RNA
from ribolex.core.sequences import Sequences
from ribolex.models.atlas.atlas import PACKAGED, open_atlas, windows_at
from ribolex.models.atlas.network import SPAN, WINDOW, Network, Sketch
from ribolex.models.atlas.training import Learner
from ribolex.models.atlas.training_sites import NEAR, TrainingSites


@pytest.fixture(scope="module")
def atlas():
    return open_atlas(None)


def windows(rng, count, length=WINDOW):
    return rng.integers(4, size=(count, length), dtype=np.uint8)


def site_table(rng, count, chroms):
    return pl.DataFrame(
        {
            "experiment": rng.choice(["A_x", "A_y", "B_x", "C"], count),
            "protein": pl.Series([None] * count, dtype=pl.String),
            "chrom": rng.choice(chroms, count),
            "position": rng.integers(40_000, size=count),
            "strand": rng.choice([1, -1], count),
            "sequence": random_strings(rng, count),
        }
    )


def test_numpy_runs_the_network_that_pytorch_trains(rng):
    learner = Learner(5, rng)
    with torch.no_grad():
        for weights in learner.parameters():
            weights += torch.from_numpy(rng.normal(0, 0.05, weights.shape))
        for _ in range(100):  # So that the normalization has statistics to fold in.
            learner(windows(rng, 8), 0)
        given = rng.integers(5, size=(40, WINDOW), dtype=np.uint8)
        expected = learner.eval()(given, 2)
    for found, wanted in zip(Network(learner.arrays()).outputs(given, 2), expected, strict=True):
        assert wanted.std(dim=0).min() > 0.1
        np.testing.assert_allclose(found, wanted, atol=0.03)


def test_one_pass_along_a_sequence_is_every_window_on_its_own(atlas, rng):
    network, sequence = (
        atlas.members.networks[0],
        Sequences.from_strings(random_strings(rng, 1, 600)),
    )
    around = windows_at(sequence, np.zeros(600, int), np.arange(600))
    expected = network.outputs(around, WINDOW // 2 - SPAN // 2).free
    np.testing.assert_allclose(network.along(sequence.codes), expected, atol=1e-4)


def test_site_scores_are_exactly_the_same_at_any_offset_and_beside_any_record(atlas, rng):
    rna, other = random_strings(rng, 2, 700)
    alone = atlas.model.site_scores(Sequences.from_strings([rna]))
    for shift in (1, 2, 3, 333):
        together = atlas.model.site_scores(Sequences.from_strings([other[:shift], rna, other]))
        assert np.array_equal(together[shift : shift + 700], alone)


def test_the_sketch_tells_the_group_of_a_shifted_window_and_deals_new_ones_evenly(rng):
    loci, groups = windows(rng, 900, WINDOW + 20), np.arange(900) % 3
    sketch = Sketch.of(loci[:, :WINDOW], groups)
    assert (sketch.groups(loci[:, 20:]) == groups).mean() > 0.98
    new = windows(rng, 900)
    assert np.bincount(sketch.groups(new)).min() > 250
    assert (sketch.hits(new).max(axis=1) < 2).mean() > 0.97
    assert not sketch.hits(np.full((1, WINDOW), RNA.size, np.uint8)).any()


def test_a_seen_window_is_scored_by_the_member_that_was_trained_without_it(atlas):
    seen = atlas.background.reshape(-1, WINDOW)[:100]  # These are all of the first group.
    expected = atlas.members.networks[0].outputs(seen).centred
    assert (atlas.members.centred(seen) == expected).all(axis=1).mean() > 0.9


def test_controls_are_other_proteins_sites_that_lie_far_from_the_experiment(rng):
    table = site_table(rng, 300, ["chr1", "2"])
    sites = TrainingSites.of(table)
    assert sites.proteins == ("A", "A", "B", "C")
    row_of = {row["sequence"]: row for row in table.rows(named=True)}
    rows = [row_of[RNA.decode(window)] for window in sites.windows]

    def is_control(row, name):
        return row["experiment"][0] != name[0] and not any(
            (each["experiment"], each["chrom"], each["strand"])
            == (name, row["chrom"], row["strand"])
            and abs(each["position"] - row["position"]) <= NEAR
            for each in rows
        )

    expected = [[is_control(row, name) for name in sites.names] for row in rows]
    assert sites.controls(np.arange(300)).tolist() == expected


@pytest.mark.parametrize("chroms", [["only"], list("abcdefgh")])
def test_groups_are_even_and_keep_near_sites_together(rng, chroms):
    sites = TrainingSites.of(site_table(rng, 600, chroms))
    groups = sites.groups(3)
    assert np.bincount(groups).min() > 130
    assert not np.diff(groups)[np.diff(sites.places) <= NEAR].any()
    assert len(chroms) == 1 or not np.diff(groups)[np.diff(sites.chroms) == 0].any()


def test_the_packaged_atlas_is_small_credited_and_never_saw_the_test_chromosomes(atlas):
    assert PACKAGED.stat().st_size <= 8_000_000
    assert "ENCODE" in atlas.credit
    assert (len(atlas.names), len(set(atlas.proteins))) == (293, 220)
    chroms = [chrom for group in atlas.groups for chrom in group]
    assert len(chroms) == len(set(chroms)) == 22
    assert not {"chr20", "chrX"} & set(chroms)
