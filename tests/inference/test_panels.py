"""An atlas's experiments scanned at once, against each one's own model."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from planted import random_strings

from ribolex.core.sequences import Sequences
from ribolex.inference.atlas_experiments import experiment_model
from ribolex.inference.panels import AtlasPanel, WordPanel
from ribolex.models.atlas.atlas import RATES, open_atlas


@pytest.fixture(scope="module")
def atlas():
    return open_atlas(None)


@pytest.mark.parametrize("max_rate", [0, 0.002, 1, RATES[40], 50, 100, 1000])
@pytest.mark.parametrize("by_words", [False, True])
def test_all_experiments_at_once_find_what_each_finds_alone(atlas, rng, by_words, max_rate):
    motifs = ("UGCAUG" * 5, "UACUAAC" * 4, "U" * 30, "GGGA" * 9, "NNN")
    strings = ["".join(random_strings(rng, 1, 300)) + motif for motif in motifs]
    sequences = Sequences.from_strings([*strings, "", "ACG"])
    panel, scores = AtlasPanel(atlas), atlas.scanner.scores(sequences)
    if by_words:
        panel, scores = WordPanel(atlas), atlas.scanner.words(sequences)
        atlas = replace(atlas, thresholds=atlas.word_thresholds)
    sites, owners = panel.sites(sequences, max_rate)
    assert len(sites) or max_rate < 1
    for column in range(len(atlas.names)):
        alone = experiment_model(atlas, column).sites(sequences, max_rate, scores=scores[:, column])
        np.testing.assert_equal(astuple(sites.take(owners == column)), astuple(alone))


def test_the_strongest_experiment_is_sought_in_every_piece_of_a_long_rna(atlas, rng, monkeypatch):
    monkeypatch.setattr("ribolex.inference.panels._CORE", 200)
    for before in (0, 190, 900):
        rna = random_strings(rng, 1, 1000)[0]
        rna = Sequences.from_strings([rna[:before] + "UACUAACA" * 4 + rna[before:]])
        best = atlas.scanner.scores(rna).max(axis=0).argmax()
        assert AtlasPanel(atlas).strongest(rna).recipe.name == atlas.names[best]
