"""The search's kernels and arithmetic, beside slow and obvious twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from ribolex.core.alphabet import PROTEIN, RNA
from ribolex.core.errors import UsageError
from ribolex.core.kmers import letters_around
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import enrichment_z
from ribolex.motif_engine.sample import (
    NO_SITE,
    Sample,
    letter_counts,
    level_lengths,
    overlap_weights,
    shares_of,
)
from ribolex.options.results import MotifSettings

STRINGS = st.lists(st.text("ACGTX", max_size=30), min_size=2, max_size=8)
ALPHABETS = st.sampled_from([RNA, PROTEIN])


def sample_of(strings, alphabet=RNA):
    sequences, order = Sequences.from_strings(strings, alphabet), np.arange(len(strings))
    return sequences, Sample(
        sequences, order % 2 == 1, order, letter_counts(sequences), order * 0 + 1.0
    )


def slow_scores(codes, log_odds):
    width, size = log_odds.shape
    windows = {start: codes[start : start + width] for start in range(len(codes) - width + 1)}
    return {
        start: log_odds[np.arange(width), window].sum()
        for start, window in windows.items()
        if (window < size).all()
    }


@given(STRINGS, ALPHABETS, st.integers(3, 15))
def test_scan_and_erase_agree_with_scoring_each_window(strings, alphabet, width):
    sequences, sample = sample_of(strings, alphabet)
    log_odds = np.random.default_rng(width).integers(-4, 5, (width, alphabet.size)).astype(float)
    best, erased = sample.scan(log_odds), sequences.codes.copy()
    for record in range(len(strings)):
        scores = slow_scores(sequences[record], log_odds)
        if scores:
            assert best.scores[record] == scores[best.starts[record]] == max(scores.values())
        else:
            assert best.scores[record] < NO_SITE / 2
        for start in (start for start, score in scores.items() if score >= 1):
            erased[sequences.offsets[record] + start :][:width] = alphabet.size
    sample.erase(1, width)
    assert (sample.codes == erased).all()
    assert (sample.scan(log_odds).scores < 1).all()


def test_tied_sites_are_chosen_evenly():
    _, sample = sample_of(["UUUUUUU"] * 4000)
    starts = sample.scan(np.eye(4)[[3, 3, 3, 3]]).starts
    assert np.bincount(starts) == pytest.approx([1000] * 4, rel=0.12)


@given(STRINGS, st.sampled_from([(RNA, 2), (PROTEIN, 5)]))
def test_a_word_counts_once_a_record(strings, kind):
    alphabet, bits = kind
    sequences, sample = sample_of(strings, alphabet)
    expected = np.zeros((2, 1 << 3 * bits))
    for record in range(len(strings)):
        codes = sequences[record].tolist()
        for word in {tuple(codes[i : i + 3]) for i in range(len(codes) - 2)}:
            if max(word) < alphabet.size:
                expected[record % 2, np.ravel_multi_index(word, (1 << bits,) * 3)] += 1
    assert np.allclose(sample.count_words(3), expected)


def test_copies_of_one_locus_weigh_as_one():
    sequences = Sequences.from_strings(["ACGU"] * 20)
    order = np.arange(20)
    sample = Sample(sequences, order < 10, order // 5, letter_counts(sequences), order * 0 + 1.0)
    assert sample.totals == pytest.approx([2, 2])


def test_enrichment_z_is_the_root_of_the_g_statistic():
    g = chi2_contingency([[30, 170], [60, 40]], correction=False, lambda_="log-likelihood")
    z = enrichment_z(np.array([30.0]), np.array([60.0]), np.array([200.0, 100.0]))
    assert z[0] == pytest.approx(np.sqrt(g.statistic))


@given(st.lists(st.tuples(*[st.text("ACGUN", max_size=30)] * 2), min_size=1, max_size=8))
def test_levelled_classes_have_the_same_lengths(pairs):
    sequences = Sequences.from_strings(string for pair in pairs for string in pair)
    labels = np.arange(len(sequences)) % 2 == 0
    levelled = level_lengths(sequences, labels)
    sides = [np.sort(sequences.known_lengths[side]) for side in (labels, ~labels)]
    for side in (labels, ~labels):
        assert (np.sort(levelled.known_lengths[side]) == np.minimum(*sides)).all()
    assert ((levelled.codes == sequences.codes) | (levelled.codes == RNA.size)).all()


def test_flanks_stop_at_the_ends_of_their_record():
    sequences = Sequences.from_strings(["AAA", "CGU", "AAA"])
    letters = letters_around(sequences, np.array([1]), np.array([1]), np.arange(-3, 4))
    assert RNA.decode(letters[0]) == "NNCGUNN"


def test_overlap_weights_give_both_classes_one_composition(rng):
    counts = np.concatenate(
        [
            rng.multinomial(100, [0.22, 0.28, 0.28, 0.22], 500),
            rng.multinomial(100, [0.25] * 4, 2000),
        ]
    ).astype(float)
    labels = np.arange(2500) < 500
    weights = overlap_weights(counts, labels)
    means = [np.average(shares_of(counts[s]), 0, weights[s]) for s in (labels, ~labels)]
    assert means[0] == pytest.approx(means[1], abs=0.001)


def test_widths_must_be_in_order():
    with pytest.raises(UsageError, match="--min-width"):
        MotifSettings.of(min_width=9, max_width=6)
