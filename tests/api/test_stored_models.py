"""Model files from earlier releases, trained on simulated sequences, still give their scores.

Each folder of `stored/` was made with `train`, `predict` and `scan`, and must never be made again.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save

import ribolex
from ribolex.inference.predictor import Recipe, TrainedModel
from ribolex.io.model_file import FORMAT, format_model, read_model
from ribolex.options.models import MODELS

STORED = Path(__file__).parents[1] / "stored"
SMALL = STORED / "format1" / "scaffolds.safetensors"


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("version", sorted({1, 3, FORMAT}))
def test_a_stored_model_gives_its_stored_scores_and_sites(version, kind):
    folder = STORED / f"format{version}"
    model, sequences = ribolex.load_model(folder / f"{kind}.safetensors"), folder / "sequences.fa"
    table, stored = (
        ribolex.predict(model, sequences),
        pl.read_csv(folder / f"{kind}.tsv", separator="\t"),
    )
    np.testing.assert_allclose(table["score"], stored["score"], atol=1e-3)
    assert table["best_position"].to_list() == stored["best_position"].to_list()
    sites = pl.read_csv(folder / f"{kind}.bed", separator="\t", has_header=False)
    assert [row[:3] for row in ribolex.scan(model, sequences).rows()] == [
        row[:3] for row in sites.rows()
    ]


def test_format_1_leaves_unknown_what_it_did_not_record():
    recipe = ribolex.load_model(SMALL).recipe
    assert recipe == Recipe(window=recipe.window, version="0.1.0")


def test_a_model_file_says_how_the_model_was_made(tmp_path):
    recipe = Recipe(
        name="QKI", window=81, anchor="5prime", control="gc", auroc=0.9, aupr=0.8, signal=True
    )
    (tmp_path / "model").write_bytes(replace(TrainedModel.load(SMALL), recipe=recipe).to_bytes())
    assert ribolex.load_model(tmp_path / "model").recipe == recipe
    assert read_model(tmp_path / "model")[1]["format"] == FORMAT


def rewritten(**changes):
    arrays, description = read_model(SMALL)
    return format_model(arrays, description | changes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b">a\nACGU\n", "not a model file"),
        (lambda: save({"weights": np.zeros(3)}), "not a ribolex model"),
        (lambda: SMALL.read_bytes()[:100], "cut off"),
        (lambda: SMALL.read_bytes()[:-9], "cut off"),
        (lambda: rewritten(format=FORMAT + 1), "newer than"),
        (lambda: rewritten(model="forest"), "no model 'forest'"),
        (lambda: rewritten(model="hmm"), "damaged"),
        (lambda: rewritten(members=10**12), "damaged"),
        (lambda: rewritten(outputs=[]), "damaged"),
    ],
)
def test_a_bad_model_file_is_told_from_the_other_kinds(tmp_path, content, message):
    (tmp_path / "model").write_bytes(content())
    with pytest.raises(ribolex.InputError, match=message):
        ribolex.load_model(tmp_path / "model")


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_no_changed_byte_alters_the_arrays_unnoticed(tmp_path, place, change):
    data = bytearray(SMALL.read_bytes())
    data[int(place**3 * len(data))] ^= change
    (tmp_path / "model").write_bytes(data)
    try:
        loaded = ribolex.load_model(tmp_path / "model")
    except ribolex.InputError:
        return
    assert loaded.to_bytes() == ribolex.load_model(SMALL).to_bytes()
