"""One scan for every kind of panel: in pieces, side by side, and in genes."""

from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import random_strings
from word_model import random_dna, word_predictor

import ribolex
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.inference import scanning
from ribolex.inference.panels import AtlasPanel, ModelPanel, MotifPanel
from ribolex.inference.sites import unbeaten
from ribolex.models.atlas.atlas import RATES, open_atlas

LENGTHS = st.lists(st.integers(0, 200), min_size=1, max_size=4)


def sequences_of(rng, lengths):
    return Sequences.from_strings(random_dna(rng, n).replace("AAA", "ANA") for n in lengths)


def motifs_of(rng):
    return [Pwm(f"w{width}", rng.dirichlet(np.ones(4), width)) for width in (3, 11)]


@pytest.mark.parametrize("kind", ["model", "motifs", "counted motifs"])
@given(LENGTHS, st.integers(1, 60), st.integers(0, 99))
def test_a_scan_in_pieces_gives_the_sites_of_the_whole(monkeypatch, kind, lengths, core, seed):
    monkeypatch.setattr(scanning, "CORE", core)
    rng = np.random.default_rng(seed)
    panel = ModelPanel("m", word_predictor()) if kind == "model" else MotifPanel(motifs_of(rng))
    panel = panel.for_counting() if kind == "counted motifs" else panel
    sequences = sequences_of(rng, lengths)
    whole = panel.sites(sequences, 500)
    whole = whole.take(sequences.known_lengths[whole.records] >= panel.min_length)
    np.testing.assert_equal(astuple(scanning.Scan([panel], 500).sites(sequences)), astuple(whole))


def test_a_motifs_sites_are_the_positions_that_score_as_high(rng):
    panel, sequences = MotifPanel(motifs_of(rng)), sequences_of(rng, [300, 5, 0, 200])
    sites, scores = panel.sites(sequences, 50), panel.scores(sequences)
    for binder in range(2):
        own = sites.take(sites.binders == binder)
        places = sequences.offsets[own.records] + own.peaks
        np.testing.assert_allclose(scores[places, binder], own.scores, atol=1e-5)
        assert (scores[:, binder] > own.scores.min() - 1e-3).sum() == len(own)


@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 40), st.integers(0, 3))), st.integers(0, 7)
)
def test_of_close_sites_only_the_best_stands(rows, radius):
    def beats(first, second):
        (lane, at, score), (own_lane, own_at, own) = rows[first], rows[second]
        is_near = lane == own_lane and abs(at - own_at) <= radius
        return is_near and (-score, at, first) < (-own, own_at, second)

    every = range(len(rows))
    expected = [not any(beats(other, each) for other in every) for each in every]
    assert unbeaten(*np.array(rows, int).reshape(-1, 3).T, radius).tolist() == expected


@pytest.mark.parametrize("max_rate", [0, 0.002, 1, RATES[40], 50, 1000])
def test_an_atlas_gives_each_peak_the_rate_of_its_own_thresholds(rng, max_rate):
    atlas = open_atlas(None)
    words = ("UGCAUG" * 5, "UACUAAC" * 4, "U" * 30, "GGGA" * 9, "NNN")
    sequences = Sequences.from_strings([*(random_strings(rng, 1, 200)[0] + w for w in words), ""])
    every, sites = (AtlasPanel(atlas).sites(sequences, rate) for rate in (1000, max_rate))
    passed = (atlas.thresholds[every.binders] < every.scores[:, None]).sum(axis=1)
    np.testing.assert_equal(every.control_rates, np.append(125, RATES)[passed])
    np.testing.assert_equal(astuple(sites), astuple(every.take(every.control_rates <= max_rate)))


def test_the_strongest_experiment_is_sought_in_every_piece_of_a_long_rna(rng, monkeypatch):
    monkeypatch.setattr(scanning, "CORE", 200)
    atlas = open_atlas(None)
    for before in (0, 190, 900):
        rna = random_strings(rng, 1, 1000)[0]
        rna = rna[:before] + "UACUAACA" * 4 + rna[before:]
        best = atlas.model.site_scores(Sequences.from_strings([rna])).max(axis=0).argmax()
        assert atlas.names[best] in repr(ribolex.inspect("atlas", rna))
