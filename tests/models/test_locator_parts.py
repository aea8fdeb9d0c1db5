"""The locator's frames, scanner and training loop, each against a slow and obvious twin."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ribolex.core.alphabet import RNA
from ribolex.core.kmers import kmer_codes
from ribolex.core.sequences import Sequences
from ribolex.models.locator.distillation import ScoredFrames, fit_contexts, fit_sites, refine
from ribolex.models.locator.forward import TrainedNetwork
from ribolex.models.locator.frames import WORD, FrameSample, Pieces, weight_shapes, word_codes
from ribolex.models.locator.network import Network
from ribolex.models.locator.scanner import MOST_RADIUS, Scanner
from ribolex.models.training import Schedule, draw_by_class, train

_SITES, _CONTEXTS = np.random.default_rng(0).integers(-32767, 32768, (2, 4**WORD)).astype(np.int16)
_SIDES = np.random.default_rng(1).integers(-32767, 32768, (2, 64)).astype(np.int16)
_CURVATURE = np.triu(np.arange(16.0).reshape(4, 4) - 7)
SCANNER = Scanner(_SITES, _SIDES, _CONTEXTS, _CURVATURE, 30, 20.0, 0.0)
REACH = SCANNER.reach
letters = st.text("ACGUACGUACGUN", max_size=90)
records = st.lists(letters.filter(bool), min_size=1, max_size=5)


def slow_scan(string):
    def words(middle, radius):
        near = (
            string[max(i - 3, 0) : max(i + 4, 0)]
            for i in range(middle - radius, middle + radius + 1)
        )
        return [word for word in near if len(word) == 7 and "N" not in word]

    def total(table, middle, radius, part=slice(None)):
        digits = str.maketrans("ACGU", "0123")
        numbers = (int(word[part].translate(digits), 4) for word in words(middle, radius))
        return sum(int(table[number]) for number in numbers)

    def score(place):
        site = sum(total(_SITES, place, radius) for radius in range(3)) / 9
        site += total(_SITES, place, 20) / 27
        site += total(_SIDES[0], place - 12, 8, slice(2, 5)) / 27
        site += total(_SIDES[1], place + 12, 8, slice(2, 5)) / 27
        middles = [word[3] for word in words(place, 30)]
        counts = np.array([middles.count(letter) for letter in "ACGU"])
        skews = np.minimum((counts - counts.mean()) / 61, 0.25)
        context = total(_CONTEXTS, place, 30) / 4096 + skews @ SCANNER.curvature @ skews
        return site / 1024 + min(context, 20)

    return [score(place) for place in range(len(string))]


@settings(max_examples=25)
@given(st.lists(letters, max_size=4))
def test_scanner_matches_its_formula(strings):
    expected = [score for string in strings for score in slow_scan(string)]
    scores = SCANNER.score_positions(Sequences.from_strings(strings))
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@given(letters, letters, st.text("ACGU", min_size=2 * REACH + 1, max_size=2 * REACH + 1))
def test_only_letters_within_reach_count(before, after, window):
    alone = SCANNER.score_positions(Sequences.from_strings([window]))
    within = SCANNER.score_positions(Sequences.from_strings([before + window + after]))
    assert within[len(before) + REACH] == alone[REACH]


def test_running_totals_may_overflow():
    most = np.full(4**WORD, 32767, np.int16)
    scanner = Scanner(most, most[:128].reshape(2, 64), most, np.eye(4), MOST_RADIUS, 1e9, 0.0)
    scores = scanner.score_positions(Sequences.from_strings(["U" * 200_000]))[103:-103]
    expected = 32767 / 1024 * (1 + (41 + 2 * 17) / 27) + 32767 / 4096 * 201 + 4 / 16
    np.testing.assert_allclose(scores, expected, rtol=1e-6)


def sample_of(frames):
    """The first half are positives."""
    labels = np.arange(len(frames)) < len(frames) // 2
    return FrameSample(frames, labels, np.ones(len(frames)))


def test_scanner_recovers_additive_credits(rng):
    frames = np.tile(rng.integers(4, size=(2000, 50)).astype(np.uint8), (2, 1))
    worth = np.array([0.3, -0.1, 0.0, -0.2])
    table = fit_sites(sample_of(frames), worth[frames]).site_effects / 1024
    expected = worth[np.arange(4**WORD)[:, None] // 4 ** np.arange(WORD) % 4].sum(axis=1)
    assert np.abs(table - expected).mean() < 0.1 * expected.std()


def test_scanner_learns_a_context_that_no_sum_of_words_can_give(rng):
    """The teacher likes windows that are about half G and C."""
    strong = rng.random((4000, 101)) < rng.uniform(0.25, 0.75, (4000, 1))
    frames = np.where(strong, *(rng.choice(pair, strong.shape) for pair in ([1, 2], [0, 3])))
    frames, logits = frames.astype(np.uint8), 1 - 40 * (strong.mean(axis=1) - 0.5) ** 2
    blank = Scanner.of_sites(np.zeros(4**WORD, np.int16))
    scanner = fit_contexts(blank, ScoredFrames.of(sample_of(frames), logits, 0), 1)
    scores = scanner.score_positions(Sequences.pack(frames.ravel(), np.arange(4001) * 101))
    assert np.corrcoef(scores[50::101], logits)[0, 1] > 0.9


@pytest.mark.parametrize("side", [-1, 1])
def test_refinement_learns_on_which_side_of_a_site_a_word_counts(rng, side):
    """Every frame has a site, with a run of U on one side. The teacher likes one of the sides."""
    frames, labels = rng.integers(3, size=(2000, 101)).astype(np.uint8), np.arange(2000) < 1000
    word = RNA.encode("UGCAUGU")
    for frame, label, middle in zip(frames, labels, rng.integers(30, 70, 2000), strict=True):
        frame[middle - 3 : middle + 4] = word
        run = middle + rng.integers(10, 16) * (side if label else -side)
        frame[run - 3 : run + 4] = 3
    table = np.zeros(4**WORD, np.int16)
    table[word_codes(word[None], WORD)[0, 0]] = 12 * 1024
    scored = ScoredFrames.of(sample_of(frames), 2.0 * labels - 1, 0)

    def margin(scanner):
        scores = scanner.score_positions(scored.records).reshape(frames.shape).max(axis=1)
        return scores[labels].mean() - scores[~labels].mean()

    assert abs(margin(Scanner.of_sites(table))) < 0.01
    assert margin(refine(Scanner.of_sites(table), scored, 1)) == pytest.approx(2, abs=0.4)


@pytest.mark.parametrize(("width", "centred"), [(16, True), (50, False), (101, True)])
def test_numpy_gives_what_pytorch_does(rng, width, centred):
    shapes = weight_shapes(width, 6).items()
    weights = {name: rng.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes}
    weights |= {name: np.abs(each) + 0.1 for name, each in weights.items() if "variance" in name}
    frames = rng.integers(5, size=(20, width)).astype(np.uint8)
    frames[0, width // 3 :] = 4
    network, flags = Network(weights, width, torch.device("cpu")), np.full(20, centred)
    for phase in range(4):
        pooled = network.pool(network.cells(network.embed(frames, phase)), frames, phase, flags)
        expected = (pooled + network.linear_terms(frames, flags)).detach()
        scores = TrainedNetwork(weights, width, (phase,)).score_frames(frames, centred)
        np.testing.assert_allclose(scores, expected, atol=1e-4)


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


def test_records_are_drawn_as_often_as_their_weights_say(rng):
    labels, weights = np.arange(7) < 3, np.array([1, 0, 3, 2, 2, 5, 1.0])
    drawn = draw_by_class(labels, 40, rng, weights)
    assert np.bincount(drawn.ravel()).tolist() == [10, 0, 30, 8, 8, 20, 4]
    assert labels[drawn[0]].all()
