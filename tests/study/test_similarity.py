import os
import shutil

import numpy as np
import pytest
from blast import redundant_pairs
from hypothesis import given
from hypothesis import strategies as st
from planted import random_strings
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ribolex.core.alphabet import PROTEIN, RNA
from ribolex.core.arrays import components
from ribolex.core.sequences import Records, Sequences
from ribolex.io.fasta import read_fasta
from ribolex.study import similarity
from ribolex.study.redundancy import linked_pairs, remove_redundant
from ribolex.study.similarity import similar_clusters


def clusters_of(strings, alphabet=RNA, unplaced=True):
    sequences = Sequences.from_strings(strings, alphabet)
    return similar_clusters(sequences, np.full(len(strings), unplaced))


def mutate(rng, string, edits, letters="ACGU", indels=0):
    """Exactly `edits` edits, of which `indels` insert or delete a letter."""
    out = list(string)
    for number, i in enumerate(rng.choice(len(string), edits, replace=False)):
        other = rng.choice([letter for letter in letters if letter != string[i]])
        out[i] = other if number >= indels else "" if rng.random() < 0.5 else string[i] + other
    return "".join(out)


def share_linked(first, second, **options):
    clusters = clusters_of(first + second, **options)
    return (clusters[: len(first)] == clusters[len(first) :]).mean()


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=40))
def test_components_agree_with_scipy(links):
    first, second = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), (first, second)), shape=(30, 30))
    assert (components(30, first, second) == connected_components(graph, directed=False)[1]).all()


def test_each_word_is_chained_through_all_its_places(rng, monkeypatch):
    monkeypatch.setattr(similarity, "_BATCH", 500)
    strings = random_strings(rng, 40, 50, "ACGUACGUN")
    places = {}
    for offset in range(46):
        for record, letters in enumerate(strings):
            if "N" not in (word := letters[offset : offset + 5]):
                places.setdefault(word[:2] + word[3:], []).append(50 * record + offset)
    expected = np.full(2000, -1)
    for chain in places.values():
        expected[chain[:-1]] = chain[1:]
    assert (similarity.chain_words(Sequences.from_strings(strings), "11011") == expected).all()


@pytest.mark.parametrize("alphabet", [RNA, PROTEIN], ids=lambda alphabet: alphabet.name)
@pytest.mark.parametrize(("length", "indels"), [(30, 0), (101, 0), (101, 4), (1000, 20)])
def test_copies_at_90_percent_are_linked_and_nothing_else(rng, alphabet, length, indels):
    sources = random_strings(rng, 150, length, alphabet.letters)
    edits = (length - indels) // 10
    copies = [mutate(rng, source, edits, alphabet.letters, indels) for source in sources]
    assert share_linked(sources, copies, alphabet=alphabet) >= 0.98
    assert clusters_of(sources, alphabet).max() == 149


def test_the_limits_of_identity_and_coverage(rng):
    sources, tails = random_strings(rng, 200, 100), random_strings(rng, 200, 100)

    def copies(length, edits):
        pairs = zip(sources, tails, strict=True)
        return [t[:10] + mutate(rng, s[:length], edits) + t[10 + length :] for s, t in pairs]

    assert share_linked(sources, copies(80, 8)) >= 0.98
    assert share_linked(sources, copies(50, 0)) == 0
    assert share_linked(sources, [mutate(rng, source, 20) for source in sources]) == 0


def test_evenly_spaced_substitutions_hide_no_copy(rng):
    sources = random_strings(rng, 2000, 100)
    swap = str.maketrans("ACGU", "CGUA")
    copies = [
        "".join(c.translate(swap) if i % 10 == 5 else c for i, c in enumerate(s)) for s in sources
    ]
    assert share_linked(sources, copies) == 1


def test_a_short_record_is_a_copy_of_part_of_a_long_one(rng):
    sources = random_strings(rng, 20, 3000)
    assert share_linked(sources, [mutate(rng, s[1500:1600], 5) for s in sources]) == 1


def test_shifted_windows_are_linked_only_where_coordinates_are_missing(rng):
    loci = random_strings(rng, 100, 400)
    windows = [locus[start : start + 101] for locus in loci for start in (0, 80, 120, 200, 299)]
    expected = np.repeat(np.arange(200), np.tile([4, 1], 100))
    assert (clusters_of(windows) == expected).all()
    assert clusters_of(windows, unplaced=False).max() == 499


@pytest.mark.parametrize("kind", ["interspersed", "poly-U"])
def test_repeats_at_the_ends_of_windows_chain_nothing(rng, kind):
    repeat = random_strings(rng, 1, 60)[0] if kind == "interspersed" else "U" * 60
    windows = []
    for number, flank in enumerate(random_strings(rng, 600, 101)):
        copy, kept = mutate(rng, repeat, 3), rng.integers(20, 60)
        windows.append(copy[-kept:] + flank[kept:] if number % 2 else flank[kept:] + copy[:kept])
    assert np.bincount(clusters_of(windows)).max() <= 30


def test_a_large_family_and_tandem_repeats_are_each_one_cluster(rng):
    family, tandem = random_strings(rng, 1)[0], "UG" * 1000
    strings = [mutate(rng, family, 2) for _ in range(1000)]
    strings += [mutate(rng, tandem, 20) for _ in range(20)] + ["ACG"] * 3
    assert np.bincount(clusters_of(strings)).tolist() == [1000, 20, 3]


@given(st.lists(st.text("AACN", max_size=60), max_size=8))
def test_any_sequences_can_be_clustered(strings):
    strings = strings + strings[::-1]
    clusters = clusters_of(strings)
    assert (clusters == clusters[::-1]).all()
    first, second = linked_pairs(Sequences.from_strings(strings))
    assert (first < second).all()


def test_35_bits_are_18_matching_letters_on_either_strand(rng):
    (word,) = random_strings(rng, 1, 18)
    reverse = word[::-1].translate(str.maketrans("ACGU", "UGCA"))
    pad = "N" * 10
    strings = [pad + word + pad, word, reverse + pad, word[1:] + pad, "CA" * 40, "CA" * 40]
    assert linked_pairs(Sequences.from_strings(strings)).T.tolist() == [[0, 1], [0, 2], [1, 2]]


def test_one_random_record_of_each_chain_is_kept(rng):
    a, b, c, d, e = random_strings(rng, 5, 40)
    records = Records(Sequences.from_strings([a + b, e, b + c, c + d]))
    results = [remove_redundant(records, rng=rng) for _ in range(30)]
    assert {tuple(result.sequences.names) for result in results} == {
        ("seq1", "seq2"),
        ("seq2", "seq3"),
        ("seq2", "seq4"),
    }
    assert results[0].ledger.merged == 2


@pytest.mark.skipif(
    not shutil.which("blastn") and not os.environ.get("RIBOLEX_DATA"), reason="needs blastn"
)
def test_linked_pairs_agree_with_blastn(data):
    exons = read_fasta(data / "exons" / "internal_coding.fa.gz")
    ours, theirs = set(zip(*linked_pairs(exons).tolist(), strict=True)), redundant_pairs(exons)
    assert len(ours & theirs) >= 0.9 * max(len(ours), len(theirs))
