import numpy as np
import pytest
from scipy.stats import false_discovery_control

from ribolex.core.alphabet import PROTEIN, RNA
from ribolex.core.errors import InputError
from ribolex.core.motif import Pwm
from ribolex.motif_engine.compare import aggregate_test, compare_motifs


def random_motifs(rng, widths, alphabet=RNA):
    weights = np.full(alphabet.size, 0.3)
    return [Pwm(f"m{i}", rng.dirichlet(weights, w), alphabet) for i, w in enumerate(widths)]


def slow_match(query, target, library):
    """The best offset and its p-value, straight from the definition."""

    def steps(columns):
        distances = np.linalg.norm(query.matrix[:, None] - columns, axis=2)
        return 63 - np.rint(distances * 63 / np.sqrt(2)).astype(int)

    null, own = steps(np.concatenate([m.matrix for m in library])), steps(target.matrix)
    medians = np.quantile(null, 0.5, axis=1, method="inverted_cdf")
    overlaps = {
        offset: [i for i in range(query.width) if 0 <= i + offset < target.width]
        for offset in range(1 - query.width, target.width)
    }
    scores = {o: sum(own[i, i + o] - medians[i] for i in rows) for o, rows in overlaps.items()}
    offset, log_miss = max(scores, key=scores.get), 0.0
    for rows in overlaps.values():
        mass = np.ones(1)
        for i in rows:
            mass = np.convolve(mass, np.bincount(null[i]) / null.shape[1])
        tail = mass[max(scores[offset] + medians[rows].sum(), 0) :].sum()
        log_miss += np.log1p(-min(tail, 1 - 1e-15))
    return offset, -np.expm1(log_miss)


@pytest.mark.parametrize("alphabet", [RNA, PROTEIN], ids=["rna", "protein"])
def test_matches_equal_the_slow_twin(rng, alphabet):
    library = random_motifs(rng, [7, 1, 12, 4, 7, 6, 4, 9], alphabet)
    queries = [*random_motifs(rng, [1, 6, 14], alphabet), library[2]]
    table = compare_motifs(queries, library)
    assert len(table) == len(queries) * len(library)
    for row in table.iter_rows(named=True):
        offset, p = slow_match(queries[row["query_index"]], library[row["target_index"]], library)
        assert (row["offset"], row["p"]) == (offset, pytest.approx(p, rel=1e-6, abs=0))
    for matches in table.partition_by("query_index"):
        assert matches["p"].is_sorted()
        np.testing.assert_allclose(matches["q"], false_discovery_control(matches["p"]))
    best = table.group_by("query_index", maintain_order=True).head(2).select(table.columns)
    assert compare_motifs(queries, library, matches=2).equals(best)


def test_a_piece_is_found_at_its_offset_and_on_its_own_strand_only(rng):
    library = random_motifs(rng, [12] * 60)
    piece = library[17].matrix[3:10]
    queries = [Pwm("piece", piece), Pwm("opposite", piece[::-1, ::-1])]
    found, opposite = compare_motifs(queries, library, matches=1).rows(named=True)
    assert (found["target"], found["offset"]) == ("m17", 3)
    assert found["q"] < 1e-6 < 1e-2 < opposite["q"]


def test_p_values_of_unrelated_motifs_are_about_uniform(rng):
    queries, library = (random_motifs(rng, rng.integers(5, 12, 100)) for _ in range(2))
    p = compare_motifs(queries, library)["p"]
    assert 0.005 < (p <= 0.01).mean() < 0.015


def test_nothing_to_compare_and_mixed_alphabets(rng):
    some = random_motifs(rng, [5])
    assert compare_motifs([], some).is_empty() and compare_motifs(some, []).is_empty()
    with pytest.raises(InputError, match="protein"):
        compare_motifs(some, random_motifs(rng, [5], PROTEIN))


def test_aggregate_score_is_the_sum_of_best_alignments(rng):
    matrices, known = random_motifs(rng, [4, 3, 8, 6]), random_motifs(rng, [2, 6, 10])

    def best(a, b):
        short, long = sorted((a.matrix, b.matrix), key=len)
        return max(
            sum(
                np.log2(max(4 * row @ long[start + i], 0.01))
                for i, row in enumerate(short)
                if 0 <= start + i < len(long)
            )
            for start in range(-1, len(long) - len(short) + 2)
        )

    test = aggregate_test(matrices, known, random_sets=20, rng=rng)
    expected = [sum(best(m, motif) for m in matrices if m.width >= 4) for motif in known]
    np.testing.assert_allclose(test.known.sort("target")["score"], expected, atol=1e-4)
    assert test.matrices == 3


def test_aggregate_finds_the_shared_word_and_no_other(rng):
    def sharp(name, codes):
        return Pwm(name, np.where(np.eye(4)[codes], 0.85, 0.05))

    word = RNA.encode("GAAGAC")
    matrices = [sharp("shared", word)] * 10 + random_motifs(rng, [6] * 10)
    others = [Pwm(f"other{i}", np.eye(4)[rng.integers(4, size=6)]) for i in range(200)]
    known = [*others, Pwm("word", np.eye(4)[word])]
    test = aggregate_test(matrices, known, random_sets=200, rng=rng)
    row = test.known.filter(target="word").row(0, named=True)
    assert (row["p"], row["query"]) == (1 / 201, "shared")
    assert test.novel_share <= 0.5 < test.chance_novel_share
    unrelated = aggregate_test(random_motifs(rng, [6] * 20), others, random_sets=200, rng=rng)
    assert 0.01 < (unrelated.known["p"] <= 0.05).mean() < 0.12
