from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import study_of

from ribolex.core.metrics import auroc
from ribolex.core.sequences import Sequences
from ribolex.inference.crossfit import measure
from ribolex.inference.sites import PEAK_RADIUS, Calibration, Rescaling, find_peaks, peaks_above


@given(st.lists(st.text("ACGN", max_size=40), min_size=1, max_size=4), st.integers(0, 1000))
def test_peaks_agree_with_their_definition(strings, seed):
    sequences = Sequences.from_strings(strings)
    scores = np.random.default_rng(seed).integers(0, 9, len(sequences.codes)).astype(np.float32)
    expected = []
    for string, offset in zip(strings, sequences.offsets, strict=False):
        own = scores[offset : offset + len(string)].tolist()
        for i, letter in enumerate(string):
            first = max(i - PEAK_RADIUS, 0)
            near = own[first : i + PEAK_RADIUS + 1]
            if letter != "N" and first + near.index(max(near)) == i:
                expected.append(offset + i)
    assert find_peaks(sequences, scores).tolist() == expected


@given(st.lists(st.text("ACGN", max_size=40), min_size=1, max_size=4), st.integers(0, 1000))
def test_peaks_of_many_columns_are_those_of_each_alone(strings, seed):
    sequences, least = Sequences.from_strings(strings), np.array([-np.inf, 4, 7, np.inf])
    scores = np.random.default_rng(seed).integers(0, 9, (len(sequences.codes), 4)).astype("f4")
    positions, columns = peaks_above(sequences, scores, least)
    for column, own in enumerate(scores.T):
        peaks = find_peaks(sequences, own)
        assert positions[columns == column].tolist() == peaks[own[peaks] > least[column]].tolist()


@pytest.mark.parametrize("max_rate", [0, 0.05, 0.06, 1, 30, 999, 1000, 2000])
def test_the_floor_parts_the_peaks_of_at_most_a_rate_from_the_rest(rng, max_rate):
    calibration = Calibration.of(rng.normal(size=20_000), 20_000)
    scores = np.append(calibration.scores, rng.normal(0, 3, 500).astype(np.float32))
    above = scores > calibration.floor(max_rate)
    assert above.tolist() == (calibration.rate(scores) <= max_rate).tolist()


def test_a_rate_is_the_count_of_control_peaks_as_high(rng):
    peaks = rng.normal(size=20_000).astype(np.float32)
    asked = np.array([-9, -1, 0, 2, 3.5, peaks.max(), 9], np.float32)
    counted = [((peaks >= score).sum() + 1) / 300 for score in asked]
    assert Calibration.of(peaks, 300_000).rate(asked) == pytest.approx(counted, rel=0.02)


def test_intervals_cover_the_true_auroc_when_loci_repeat(rng):
    groups, covered = np.repeat(np.arange(200), 5), 0
    study = replace(study_of(["A"] * 500, ["A"] * 500), groups=groups)
    for _ in range(40):
        scores = rng.normal(size=200)[groups] + study.labels
        low, high = measure(study, scores, rng=rng).auroc_interval
        covered += low <= 0.7602 <= high  # The normal's distribution function at 1/√2.
    assert covered >= 35


def test_few_controls_bound_a_rate_and_a_finer_sample_fills_it_in(rng):
    few = Calibration.of(np.array([1.0, 2.0, 3.0]), 2000)
    finer = Calibration.of(np.linspace(2.5, 5, 251), 1_000_000)
    rates = few.refined(finer).rate(np.array([0.5, 2.6, 4.0, 9.0]))
    assert rates == pytest.approx([(3 - 3**0.5) / 2, 0.24, 0.1, 0.001], rel=0.03)


def test_rescaling_undoes_another_models_scale(rng):
    peaks = rng.normal(size=60_000)
    ours, theirs = (Calibration.of(each, 1_000_000) for each in (peaks, 3 * peaks - 2))
    scores = np.array([1.0, 2.0, 3.0])
    assert Rescaling.between(theirs, ours)(3 * scores - 2) == pytest.approx(scores, abs=0.01)


def test_accuracy_counts_each_record_by_its_weight(rng):
    study = study_of(["A"] * 40, ["A"] * 40)
    scores, weights = rng.normal(size=80) + study.labels, rng.integers(1, 4, 80)
    accuracy = measure(replace(study, weights=weights * 1.0), scores, rng=rng)
    assert accuracy.auroc == pytest.approx(
        auroc(study.labels.repeat(weights), scores.repeat(weights))
    )
