"""Sites are picked where they were planted, at the stated false discovery rate."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ribolex.core.cdna_counts import Counts
from ribolex.core.intervals import Intervals, spaced
from ribolex.genome import site_calling
from ribolex.genome.regions import RegionMap
from ribolex.genome.site_calling import call_sites

LENGTH, GENE, ORIGIN = 300_000, 3000, 10**6


def counts_of(dense):
    return Counts(np.flatnonzero(dense) + ORIGIN, dense[dense > 0])


def libraries(rng, *, sites=150, hot=0, shape=None, depth=1):
    """Genes of many levels, a bias at each nucleotide, and hot spots that both libraries share."""
    rates = 0.03 * np.repeat(rng.lognormal(0, 1, LENGTH // GENE), GENE) * rng.gamma(1, 1, LENGTH)
    places = 100 * rng.choice(np.arange(1, LENGTH // 100), sites + hot, replace=False)
    places += rng.integers(40, size=len(places))
    rates[places[sites:, None] + np.arange(10)] *= 30
    binding = np.zeros(LENGTH)
    binding[places[:sites, None] + np.arange(5)] = 8

    def draw(means):
        return counts_of(rng.poisson(means * (rng.gamma(shape, 1 / shape, LENGTH) if shape else 1)))

    planted = Intervals(places[:sites], places[:sites] + 5).shift(ORIGIN).union()
    return draw(depth * rates + binding), draw(rates), planted


def check(sites, planted):
    assert sites.windows.touches(planted).mean() > 0.7
    assert (~planted.touches(sites.windows)).mean() <= 0.08


@pytest.mark.parametrize("options", [{}, {"depth": 3}, {"depth": 0.3}, {"shape": 1}])
def test_hot_spots_of_the_input_are_not_sites(rng, options):
    clip, background, planted = libraries(rng, hot=150, **options)
    check(call_sites([clip], [background], None, 0.05), planted)


@pytest.mark.parametrize("shape", [None, 1])
def test_without_an_input_sites_stand_above_their_surroundings(rng, shape):
    clip, _, planted = libraries(rng, shape=shape)
    check(call_sites([clip], [], None, 0.05), planted)


def test_overdispersion_alone_gives_no_sites(rng):
    clip, background, _ = libraries(rng, sites=0, hot=300, shape=0.2)
    assert len(call_sites([clip], [background], None, 0.05)) <= 2
    clip, _, _ = libraries(rng, sites=0, shape=0.3)
    assert len(call_sites([clip], [], None, 0.05)) <= 2


def test_a_library_split_in_two_gives_no_sites(rng):
    whole, _, _ = libraries(rng, hot=150)
    half, left = rng.binomial(whole.cdnas, 0.5), rng.random(len(whole)) < 0.5
    by_cdna = [Counts(whole.places, each)[each > 0] for each in (half, whole.cdnas - half)]
    for halves in (by_cdna, [whole[left], whole[~left]]):
        assert len(call_sites(halves[:1], halves[1:], None, 0.05)) == 0


def test_an_exon_is_measured_against_exons(rng):
    edges = np.sort(np.r_[np.arange(0, LENGTH + 1, 1500), np.arange(100, LENGTH, 1500)])
    kinds = np.arange(len(edges) - 1) % 2
    stretches = Intervals(edges[:-1], edges[1:]).shift(ORIGIN)
    regions = RegionMap(stretches, np.where(kinds, 9, 3), edges[:-1] // 6000)
    dense = rng.poisson(np.repeat(np.where(kinds, 0.02, 1.5), np.diff(edges)))
    for offset in range(5):
        dense[700 + offset :: 3000] += 3
    sites = call_sites([counts_of(dense)], [], regions, 0.05)
    check(
        sites, Intervals(np.arange(700, LENGTH, 3000), np.arange(701, LENGTH, 3000)).shift(ORIGIN)
    )


@pytest.mark.parametrize("with_input", [False, True])
def test_a_site_needs_a_second_replicate(rng, with_input):
    first, background, planted = libraries(rng)
    second = counts_of(rng.poisson(0.03, LENGTH))
    inputs = [background] * with_input
    assert len(call_sites([first, second], inputs, None, 0.05)) <= 2
    half = rng.binomial(first.cdnas, 0.5)
    halves = [Counts(first.places, each)[each > 0] for each in (half, first.cdnas - half)]
    check(call_sites(halves, inputs, None, 0.05), planted)


def test_a_stack_on_one_nucleotide_needs_a_replicate_or_an_input(rng):
    dense = rng.poisson(0.02, (4, LENGTH))
    dense[:3, 700::3000] += 30
    *replicates, background = map(counts_of, dense)
    planted = Intervals(np.arange(700, LENGTH, 3000), np.arange(701, LENGTH, 3000)).shift(ORIGIN)
    assert len(call_sites(replicates[:1], [], None, 0.05)) <= 2
    check(call_sites(replicates, [], None, 0.05), planted)
    check(call_sites(replicates[:1], [background], None, 0.05), planted)


def test_the_sites_hardly_depend_on_how_the_genome_is_cut(rng, monkeypatch):
    clip, background, planted = libraries(rng)
    whole = call_sites([clip], [background], None, 0.05)
    monkeypatch.setattr(site_calling, "_BLOCK_CROSSLINKS", 3000)
    cut = call_sites([clip], [background], None, 0.05)
    assert cut.tested == whole.tested and np.array_equal(cut.windows.starts, whole.windows.starts)
    check(call_sites([clip], [], None, 0.05), planted)


@given(st.lists(st.integers(0, 200), unique=True), st.integers(1, 30))
def test_spaced_points_are_apart_and_include_each_local_best(points, distance):
    kept = np.array(points, int)[spaced(np.array(points, int), np.arange(len(points)), distance)]
    assert (np.diff(kept) >= distance).all()
    for rank, point in enumerate(points):
        assert point in kept or any(abs(point - better) < distance for better in points[:rank])
