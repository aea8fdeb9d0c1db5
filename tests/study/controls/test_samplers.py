"""Each sampler keeps what it promises to, and on a small case draws from the right distribution."""

import math
from collections import Counter
from dataclasses import replace
from itertools import combinations, pairwise, permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_neutral import AMINO_ACID, SYNONYMS, context, plain_neutralize
from proteins import translate
from scipy.stats import chisquare

from ribolex.core.alphabet import PROTEIN
from ribolex.core.genetic_code import GENETIC_CODES, Codons, has_stop
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Sequences
from ribolex.core.threads import limit_threads
from ribolex.io.fasta import read_fasta
from ribolex.options.study import ControlSettings
from ribolex.study.controls import codons as sampler
from ribolex.study.controls.codons import neutralize, swap_codons, usage_tables
from ribolex.study.controls.twins import (
    dinucleotide_shares,
    identity,
    rearrange,
    shuffle,
    swap_segments,
)

DRAWS = 6000
any_rna = st.lists(st.text("ACGUACGUN", max_size=90), min_size=1, max_size=5)


def framed(strings, phase=0):
    return replace(Sequences.from_strings(strings), phases=np.full(len(strings), phase, np.int8))


def dinucleotides(string):
    return Counter(pair for pair in pairwise(string) if "N" not in pair)


def codons(string, phase=0):
    return [string[i : i + 3] for i in range(phase, len(string) - 2, 3)]


def assert_drawn_from(sequences, weights):
    seen, total = Counter(sequences.strings()), sum(weights.values())
    assert len(weights) > 3 and set(seen) <= set(weights)
    expected = [len(sequences) * weight / total for weight in weights.values()]
    assert chisquare([seen[string] for string in weights], expected).pvalue > 0.001


def reachable(start, moves):
    found, queue = {start}, [start]
    for state in queue:
        queue += set(moves(state)) - found
        found.update(queue)
    return sorted(found)


def random_exons(rng, count, spread=0.0):
    """Coding sequence with uneven codon usage, whose third letters lean to GC by exon."""
    sense = [codon for codon, amino_acid in AMINO_ACID.items() if amino_acid != "*"]
    usage, strong = rng.uniform(0.3, 1, len(sense)), np.array([c[2] in "CG" for c in sense])
    weights = usage * np.exp(np.outer(rng.normal(0, spread, count), strong))
    return framed(["".join(rng.choice(sense, 50, p=w / w.sum())) for w in weights])


def gc_leak(real, twins):
    contents = np.append(real.gc_content(), twins.gc_content())
    return auroc(np.arange(len(contents)) < len(real), np.abs(contents - contents.mean()))


@given(any_rna)
def test_shuffle_keeps_dinucleotides_and_unknown_places(strings):
    twins = shuffle(Sequences.from_strings(strings), rng=np.random.default_rng(0)).strings()
    for string, twin in zip(strings, twins, strict=True):
        assert dinucleotides(twin) == dinucleotides(string) and sorted(twin) == sorted(string)
        assert [letter == "N" for letter in twin] == [letter == "N" for letter in string]


@pytest.mark.parametrize("string", ["ACAAGCAG", "AACGACCUA"])
def test_shuffle_is_uniform(rng, string):
    orders = {string[0] + "".join(rest) for rest in permutations(string[1:])}
    valid = {order: 1 for order in sorted(orders) if dinucleotides(order) == dinucleotides(string)}
    assert_drawn_from(shuffle(Sequences.from_strings([string] * DRAWS), rng=rng), valid)


def test_protein_shuffle_is_uniform_around_unknown_residues(rng):
    valid = {f"{a}{b}X{c}{d}": 1 for a, b, c, d in permutations("LKKE")}
    assert_drawn_from(shuffle(Sequences.from_strings(["LKXKE"] * DRAWS, PROTEIN), rng=rng), valid)


@given(any_rna)
def test_segment_swaps_keep_each_records_letters(strings):
    strings = [*strings, "".join(strings) * 9]
    twins = swap_segments(Sequences.from_strings(strings), rng=np.random.default_rng(0))
    assert [sorted(twin) for twin in twins.strings()] == [sorted(string) for string in strings]


def test_segment_swaps_follow_their_markov_chain(rng):
    odds = rng.uniform(0.5, 2, (4, 4))
    orders = sorted({"".join(order) + "U" for order in permutations("AACG")})
    weights = {s: math.prod(odds[pair] for pair in pairwise(map("ACGU".index, s))) for s in orders}
    twins = Sequences.from_strings(["AACGU"] * DRAWS)
    for _ in range(3):
        twins = rearrange(twins, odds, rng=rng)
    assert_drawn_from(twins, weights)


@given(any_rna, st.integers(0, 2), st.sampled_from(GENETIC_CODES))
def test_codon_samplers_keep_the_protein_and_split_codons(strings, phase, code):
    real, rng = framed(strings, phase), np.random.default_rng(0)
    swapped = swap_codons(real, code, rng=rng)
    for twins in (
        swapped,
        neutralize(real, ControlSettings.of(genetic_code=code), rng=rng).sequences,
    ):
        assert translate(twins, code) == translate(real, code)
        assert (has_stop(twins, code) == has_stop(real, code)).all()
        for string, twin in zip(strings, twins.strings(), strict=True):
            end = phase + 3 * len(codons(string, phase))
            assert (twin[:phase], twin[end:]) == (string[:phase], string[end:])


@given(
    st.lists(st.sampled_from([*SYNONYMS["L"], *SYNONYMS["S"], *SYNONYMS["A"], "ANG"]), max_size=60)
)
def test_dicodon_keeps_codon_and_dinucleotide_counts(parts):
    string = "G" + "".join(parts) + "UC"
    (twin,) = swap_codons(framed([string], 1), 1, rng=np.random.default_rng(0)).strings()
    assert dinucleotides(twin) == dinucleotides(string)
    assert sorted(codons(twin, 1)) == sorted(parts)


def test_dicodon_is_uniform_on_what_it_can_reach(rng):
    def swaps(string):
        parts = codons(string)
        for i, j in combinations(range(len(parts)), 2):
            if AMINO_ACID[parts[i]] == AMINO_ACID[parts[j]]:
                yield "".join(parts[{i: j, j: i}.get(k, k)] for k in range(len(parts)))

    def moves(string):
        ends = [*swaps(string), *(twice for once in swaps(string) for twice in swaps(once))]
        return [end for end in ends if dinucleotides(end) == dinucleotides(string)]

    # No single swap of the alanine or of the threonine codons keeps the dinucleotides.
    string = "GCUAUGGCCUGGACCAUGACUUGGGGAGGCGGGGAU"
    states = reachable(string, moves)
    assert any(state.startswith("GCC") for state in states)
    assert_drawn_from(swap_codons(framed([string] * DRAWS), 1, rng=rng), dict.fromkeys(states, 1))


def test_neutral_follows_its_chains_stationary_distribution(rng, monkeypatch):
    table = rng.uniform(0.3, 1, (1, 5, 5, 125))
    monkeypatch.setattr(sampler, "usage_tables", lambda *_: table)

    def weight(string, start):
        before, codon, after = (["ACGU".index(c) for c in part] for part in context(string, start))
        return table[0, (*before, 4)[0], (*after, 4)[0], np.dot(codon, [25, 5, 1])]

    states = ["G" + a + b for a, b in product(SYNONYMS["I"], SYNONYMS["R"])]
    steps = np.zeros((len(states), len(states)))
    for (i, state), start in product(enumerate(states), (1, 4)):
        synonyms = SYNONYMS[AMINO_ACID[state[start : start + 3]]]
        for codon in synonyms:
            new = state[:start] + codon + state[start + 3 :]
            chance = min(1, weight(new, start) / weight(state, start))
            steps[i, states.index(new)] += chance / (2 * len(synonyms))
            steps[i, i] += (1 - chance) / (2 * len(synonyms))
    stationary = dict(zip(states, np.linalg.matrix_power(steps, 1000)[0], strict=True))
    real = framed(states[:1] * DRAWS, 1)
    assert_drawn_from(
        neutralize(real, ControlSettings.of(gc_strata=1), rng=rng).sequences, stationary
    )


def test_codon_tables_are_counts_in_context():
    read = Codons.of(framed(["AUGAAAUGG"] * 3000 + ["AUGAAGUGG"] * 1000 + ["AUGAAGCCC"] * 4000))
    table = usage_tables(read, np.zeros(8000, int), 1)[0]
    a, c, g, u = range(4)
    assert table[g, u, [a, g]] == pytest.approx([0.75, 0.25], abs=0.001)
    assert table[g, c, [a, g]] == pytest.approx([0, 1], abs=0.001)


def test_neutral_agrees_with_its_plain_twin(rng):
    real = random_exons(rng, 400)
    fast = neutralize(real, ControlSettings.of(gc_strata=1), rng=rng)
    slow = framed(plain_neutralize(real.strings(), real.phases, sampler.SWEEPS))
    assert fast.identities[[0, -1]] == pytest.approx([1, identity(real, fast.sequences)])
    assert fast.identities[-1] == pytest.approx(identity(real, slow), abs=0.005)
    assert dinucleotide_shares(fast.sequences) == pytest.approx(
        dinucleotide_shares(slow), abs=0.003
    )


@pytest.mark.parametrize("count", [200, 2000])
def test_strata_stop_the_gc_leak_of_a_pooled_table(rng, count):
    real = random_exons(rng, count, spread=2)
    pooled, stratified = (
        gc_leak(real, neutralize(real, settings, rng=rng).sequences)
        for settings in (ControlSettings.of(gc_strata=1), ControlSettings())
    )
    assert pooled > 0.7 and stratified == pytest.approx(0.5, abs=0.04)


def test_threads_change_nothing(rng):
    real, results = random_exons(rng, 2500), []
    for threads in (1, 3):
        with limit_threads(threads):
            twins = neutralize(real, ControlSettings(), rng=np.random.default_rng(1)).sequences
            results.append(twins.strings())
    assert results[0] == results[1]


def test_real_exons_give_the_papers_figures(data, rng):
    real = read_fasta(data / "exons" / "internal_coding.fa.gz")
    pooled = neutralize(real, ControlSettings.of(gc_strata=1), rng=rng).sequences
    assert 0.77 <= identity(real, pooled) <= 0.79
    for twins in (pooled, swap_segments(real, rng=rng)):
        assert dinucleotide_shares(twins) == pytest.approx(dinucleotide_shares(real), rel=0.025)
    assert 0.47 <= gc_leak(real, neutralize(real, ControlSettings(), rng=rng).sequences) <= 0.53
