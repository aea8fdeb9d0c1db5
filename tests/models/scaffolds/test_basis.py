from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_scaffolds import equation_3
from planted import plant, random_strings

from ribolex.core.sequences import Sequences
from ribolex.models.scaffolds import proposals
from ribolex.models.scaffolds.basis import Basis
from ribolex.models.scaffolds.proposals import Seeds
from ribolex.models.scaffolds.scaffold import MAX_WIDTH, Place, PlacedMatrix, Scaffold
from ribolex.models.scaffolds.search import _FLANK, letter_slopes


def basis_of(strings):
    sequences = Sequences.from_strings(strings)
    return Basis(sequences.codes, sequences.offsets)


def matrix(rng, width):
    return rng.dirichlet(np.ones(4), width)


parts = st.builds(
    lambda seed, width, *position: PlacedMatrix(
        matrix(np.random.default_rng(seed), width), *position
    ),
    st.integers(0, 1000),
    st.integers(1, MAX_WIDTH),
    st.integers(-40, 40).map(lambda quarters: quarters / 4),
    st.sampled_from([0, 0, 0.1, 0.6, 1, 2.3]),
)
scaffolds = st.lists(parts, min_size=1, max_size=4).map(lambda some: Scaffold(tuple(some)))
strings = st.lists(st.text("ACGU", max_size=70), max_size=3).map("N".join)


@given(st.lists(scaffolds, min_size=1, max_size=4), st.lists(strings, min_size=1, max_size=4))
def test_the_fast_basis_function_is_equation_3(some, texts):
    expected = [[equation_3(scaffold, text) for text in texts] for scaffold in some]
    np.testing.assert_allclose(basis_of(texts).values(some), expected, rtol=1e-4)


def test_batches_blocks_and_tiles_leave_no_seam(rng):
    texts = random_strings(rng, 100, 1500)
    lone = [Scaffold.of([PlacedMatrix(matrix(rng, 3))]) for _ in range(70)]
    spaced = Scaffold.of([PlacedMatrix(matrix(rng, 2)), PlacedMatrix(matrix(rng, 3), 6.5, 1)])
    basis = basis_of(texts)
    values = basis.values([*lone, spaced])
    assert len(basis.blocks) > 1
    for record in (0, 87, 88, 99):
        expected = [equation_3(each, texts[record]) for each in (lone[0], lone[69], spaced)]
        np.testing.assert_allclose(values[[0, 69, 70], record], expected, rtol=1e-4)


def test_a_pinned_matrix_sees_only_its_own_end(rng):
    texts, free = [*random_strings(rng, 5, 20), "AC"], Scaffold.of([PlacedMatrix(matrix(rng, 3))])
    values = basis_of(texts).values([replace(free, place=p) for p in (Place.START, Place.END)])
    expected = [[equation_3(free, t[end]) for t in texts] for end in (np.s_[:3], np.s_[-3:])]
    np.testing.assert_allclose(values, expected, rtol=1e-5)


@pytest.mark.parametrize("index", [0, 1])
def test_slopes_are_the_derivatives_of_equation_3(rng, index):
    texts = [*random_strings(rng, 3, 41), "ACGUUGCAUGCAUGGANAUCGAUCGGAUUACAGGCUAGC", "ACG"]
    scaffold = Scaffold.of([PlacedMatrix(matrix(rng, 3)), PlacedMatrix(matrix(rng, 4), 8.5, 1.2)])
    slopes, part = letter_slopes(basis_of(texts), scaffold, index), scaffold.parts[index]
    for column, letter in np.ndindex(part.matrix.shape):
        doubled = part.matrix.copy()
        doubled[column, letter] *= 2
        changed = scaffold.with_part(index, replace(part, matrix=doubled))
        expected = [equation_3(changed, text) - equation_3(scaffold, text) for text in texts]
        found = slopes[4 * (_FLANK + column) + letter]
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-9)


def test_seeds_name_what_the_residuals_hold(rng):
    positives, _ = plant(rng, random_strings(rng, 300, 60), "GAC")
    texts = [f"{text}CAG" for text in positives] + random_strings(rng, 300, 63)
    for i in range(300):
        start = int(rng.integers(30))
        texts[i] = (
            f"{texts[i][:start]}UUA{texts[i][start + 3 : start + 23]}CGC{texts[i][start + 26 :]}"
        )
    seeds, residuals = Seeds(basis_of(texts)), np.repeat([0.5, -0.5], 300)
    found = seeds.words(residuals, 4) + seeds.pairs(residuals, 1) + seeds.ends(residuals, 1)
    assert {"GAC", "UUA(20)CGC", "CAG|"} <= {scaffold.description for scaffold in found}


def test_sampling_makes_each_of_the_six_moves(rng):
    first, second = matrix(rng, 4), matrix(rng, 5)
    parent = Scaffold.of([PlacedMatrix(first), PlacedMatrix(second, 12, 2)])
    other = proposals.random_scaffold(rng)

    def kind(child):
        if len(child.parts) != 2:
            return {1: "remove", 3: "combine"}[len(child.parts)]
        if growth := sum(part.width for part in child.parts) - 9:
            return {1: "lengthen", -1: "shorten"}[growth]
        return (
            "shift"
            if {id(p.matrix) for p in child.parts} == {id(first), id(second)}
            else "resample"
        )

    children = [proposals.sample(parent, [other], rng) for _ in range(200)]
    assert len({kind(child) for child in children}) == 6
    for child in children:
        assert all(np.allclose(part.matrix.sum(axis=1), 1) for part in child.parts)


def test_resampled_columns_centre_on_the_parent(rng):
    parent = Scaffold.of([PlacedMatrix(np.array([[0.6, 0.2, 0.15, 0.05]]))])
    draws = [proposals.resample(parent, 0, rng).parts[0].matrix for _ in range(500)]
    np.testing.assert_allclose(np.median(draws, axis=0), parent.parts[0].matrix, atol=0.02)


def test_a_mirrored_pair_scores_a_site_in_mid_record_alike(rng):
    pair = Scaffold.of(
        [PlacedMatrix(np.eye(4)[[0, 1, 3]]), PlacedMatrix(np.eye(4)[[2, 2, 3]], 9.3, 1.5)]
    )
    (mirror,) = proposals.mirrored(pair)
    assert [part.spread for part in mirror.parts] == [1.5, 0]
    text = "C" * 20 + "ACU" + "C" * 5 + "GGU" + "C" * 20
    assert equation_3(mirror, text) == pytest.approx(equation_3(pair, text))
