"""The locator's frames, scanner and training loop, each against a slow and obvious twin."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ribolex.core.alphabet import RNA
from ribolex.core.errors import UsageError
from ribolex.core.kmers import kmer_codes
from ribolex.core.sequences import Sequences
from ribolex.models.locator.frames import Pieces, word_codes
from ribolex.models.locator.scanner import REACH, WORD, Scanner
from ribolex.models.training import Schedule, choose_device, train

SCANNER = Scanner(np.random.default_rng(0).integers(-32767, 32768, 4**WORD).astype(np.int16))
letters = st.text("ACGUACGUACGUN", max_size=90)
records = st.lists(letters.filter(bool), min_size=1, max_size=5)


def slow_scan(string):
    def effect(middle):
        word = string[max(middle - 3, 0) : max(middle + 4, 0)]
        if len(word) < 7 or "N" in word:
            return 0
        return int(SCANNER.table[int(word.translate(str.maketrans("ACGU", "0123")), 4)]) / 1024

    return [
        sum((3 - abs(step)) * effect(place + step) for step in range(-2, 3)) / 9
        + sum(effect(place + step) for step in range(-20, 21)) / 27
        for place in range(len(string))
    ]


@given(st.lists(letters, max_size=4))
def test_scanner_matches_its_formula(strings):
    expected = [score for string in strings for score in slow_scan(string)]
    scores = SCANNER.score_positions(Sequences.from_strings(strings))
    np.testing.assert_allclose(scores, expected, rtol=1e-6, atol=1e-9)


@given(letters, letters, st.text("ACGU", min_size=2 * REACH + 1, max_size=2 * REACH + 1))
def test_only_letters_within_reach_count(before, after, window):
    alone = SCANNER.score_positions(Sequences.from_strings([window]))
    within = SCANNER.score_positions(Sequences.from_strings([before + window + after]))
    assert within[len(before) + REACH] == alone[REACH]


def test_running_totals_may_overflow():
    scanner = Scanner(np.full(4**WORD, 32767, np.int16))
    scores = scanner.score_positions(Sequences.from_strings(["A" * 200_000]))
    np.testing.assert_allclose(scores[REACH:-REACH], 32767 / 1024 * (1 + 41 / 27), rtol=1e-6)


def test_scanner_recovers_additive_credits(rng):
    frames = rng.integers(4, size=(2000, 50)).astype(np.uint8)
    worth = np.array([0.3, -0.1, 0.0, -0.2])
    table = Scanner.fit(frames, worth[frames], np.zeros(2000, bool)).table / 1024
    expected = worth[np.arange(4**WORD)[:, None] // 4 ** np.arange(WORD) % 4].sum(axis=1)
    assert np.abs(table - expected).mean() < 0.1 * expected.std()


@given(records, st.integers(4, 40))
def test_frames_hold_each_middle_in_their_middle(strings, width):
    sequences = Sequences.from_strings(strings)
    frames = Pieces.middles(sequences, width).frames(sequences.codes, width)
    for string, frame in zip(strings, frames, strict=True):
        start = width + len(string) // 2 - width // 2
        assert RNA.decode(frame) == ("N" * width + string + "N" * width)[start : start + width]


@given(records, st.integers(4, 40))
def test_tiles_cover_each_record_and_no_more(strings, width):
    sequences = Sequences.from_strings(strings)
    tiles, counts = Pieces.tiles(sequences, width)
    for record, own in enumerate(np.split(np.arange(len(tiles)), np.cumsum(counts)[:-1])):
        starts, ends = tiles.starts[own], (tiles.starts + tiles.lengths)[own]
        assert [starts[0], ends[-1]] == sequences.offsets[record : record + 2].tolist()
        assert (tiles.lengths[own] == min(width, len(strings[record]))).all()
        assert (np.diff(starts) <= width // 2).all()


def test_rotation_stays_within_the_piece():
    sequences = Sequences.from_strings(["AACGU", "GGGG"])
    frames = Pieces.middles(sequences, 7).frames(sequences.codes, 7, np.array([2, 3]))
    assert [RNA.decode(frame) for frame in frames] == ["NCGUAAN", "NGGGGNN"]


@given(letters.filter(lambda string: len(string) >= 7), st.integers(1, 7))
def test_word_codes_match_the_packed_ones(string, k):
    sequences = Sequences.from_strings([string])
    expected = kmer_codes(sequences, k)[: len(string) - k + 1]
    assert np.array_equal(word_codes(sequences.codes[None], k)[0], expected)


def test_training_finds_the_least_squares_fit(rng):
    inputs = torch.from_numpy(rng.normal(size=(40, 3)).astype(np.float32))
    targets, network = inputs @ torch.tensor([[1.0], [-2.0], [0.5]]), torch.nn.Linear(3, 1)
    batches = list(rng.integers(40, size=(300, 8)))
    train(
        network, batches, lambda b: (network(inputs[b]) - targets[b]).square().mean(), Schedule(0.1)
    )
    np.testing.assert_allclose(network.weight.detach(), [[1, -2, 0.5]], atol=0.01)


@pytest.mark.parametrize("name", ["gpu", "cuda:63", "cuda:x", "cpu:1"])
def test_a_missing_device_is_refused(name):
    with pytest.raises(UsageError, match="--device"):
        choose_device(name)
