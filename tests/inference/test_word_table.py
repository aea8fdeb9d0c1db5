"""The table of 5-mers, against counting them in strings."""

from collections import Counter

import numpy as np
import pytest

from ribolex.core.sequences import Sequences
from ribolex.inference.word_enrichment import count_words


def strings(rng, count, length=61):
    return ["".join(rng.choice(list("ACGU"), length)) for _ in range(count)]


def words_of(bound, unbound, groups=None, weights=None):
    order = np.arange(len(bound) + len(unbound))
    sequences = Sequences.from_strings([*bound, *unbound])
    groups = order if groups is None else groups
    return count_words(sequences, order < len(bound), groups, weights)


def test_rates_equal_a_plain_count(rng):
    bound, unbound = [*strings(rng, 40), "ACGUNACGUAC", "ACG"], strings(rng, 30, 200)
    table = words_of(bound, unbound).table
    assert len(table) == 1024
    for column, side in (("positives", bound), ("controls", unbound)):
        seen = Counter(s[i : i + 5] for s in side for i in range(len(s) - 4))
        total = sum(count for word, count in seen.items() if "N" not in word)
        assert table[column].to_list() == pytest.approx(
            [1000 * seen[word] / total for word in table["word"]]
        )


def test_a_planted_word_leads_at_its_offset(rng):
    bound = [s[:16] + "GCAUG" + s[21:] for s in strings(rng, 200)]
    best = words_of(bound, strings(rng, 200)).table.row(0, named=True)
    assert (best["word"], best["offset"]) == ("GCAUG", -12)
    assert best["enrichment"] > 5


def test_a_word_that_lies_anywhere_has_the_tables_enrichment_at_a_typical_offset(rng):
    places = rng.integers(0, 57, 200)
    bound = [s[:i] + "GCAUG" + s[i + 5 :] for s, i in zip(strings(rng, 200), places, strict=True)]
    words = words_of([*bound, *strings(rng, 400)], strings(rng, 2000))
    assert words.table["word"][0] == "GCAUG"
    assert np.median(words.by_offset[0]) == pytest.approx(words.table["enrichment"][0], rel=0.25)


def test_weights_even_out_a_difference_in_the_mix_of_regions(rng):
    def mix(rich, plain):
        return [s[:30] + "UAUUU" + s[35:] for s in strings(rng, rich)] + strings(rng, plain)

    bound, unbound = mix(400, 100), mix(100, 400)
    assert words_of(bound, unbound).table["word"][0] == "UAUUU"
    weights = np.repeat([0.2, 0.8, 0.8, 0.2], [400, 100, 100, 400])
    table = words_of(bound, unbound, weights=weights).table
    assert table.filter(word="UAUUU")["enrichment"].item() == pytest.approx(1, abs=0.1)
    assert table["z"].max() < 4.3


def test_without_a_difference_z_is_standard_though_groups_repeat_themselves(rng):
    bound, unbound = (np.repeat(strings(rng, 300), 4).tolist() for _ in range(2))
    z = words_of(bound, unbound, np.arange(2400) // 4).table["z"]
    assert 0.85 < z.std() < 1.1
    assert words_of(bound, unbound).table["z"].std() > 1.7
