"""Every kind of model, trained on a planted word, through `scan`, `variants` and `inspect`."""

import numpy as np
import polars as pl
import pytest
from planted import plant, random_strings, write_fasta
from word_model import opposite, random_dna, write_reference

import ribolex
from ribolex.core.sequences import Sequences

WORD = "TGCATGAC"
QUICK = {
    "locator": {"locator_steps": 150, "locator_channels": 16},
    "contexts": {"relabel_rounds": 0},
    "scaffolds": {"scaffold_rounds": 4},
    "hmm": {"states": 14, "hmm_starts": 6},
}


@pytest.fixture(scope="module", params=QUICK)
def model(request, tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp(request.param)
    bound, _ = plant(rng, random_strings(rng, 600, 41), WORD)
    control = write_fasta(folder / "control.fa", random_strings(rng, 600, 41))
    options = {"model": request.param, "folds": 2, **QUICK[request.param]}
    ribolex.train(bound, control=control, output=folder / "model", **options)
    return folder / "model"


@pytest.fixture
def dna(rng):
    return "".join(random_dna(rng, 192) + WORD for _ in range(10)) + random_dna(rng, 200)


def test_pieces_and_shifts_change_no_site(model, dna, monkeypatch):
    predictor, sequences = ribolex.load_model(model), Sequences.from_strings([dna])
    whole = predictor.sites(sequences, 50).bed(sequences)
    assert len(whole) >= 10
    for core in (61, 500):
        monkeypatch.setattr("ribolex.inference.scanning.CORE", core)
        assert ribolex.scan(model, [dna], control_rate=50).equals(whole)
    shifted = ribolex.scan(model, ["ACG" + dna], control_rate=50)
    shifted = shifted.with_columns(pl.col("start", "end") - 3)
    inner = pl.col("start") > 2 * predictor.reach + 7
    assert shifted.filter(inner).equals(whole.filter(inner))


def test_sites_and_variants_mirror_on_the_minus_strand(model, dna, tmp_path):
    size = len(dna)
    genes = [("a", "1", "+", [(0, size)]), ("b", "2", "-", [(0, size)])]
    reference = write_reference(tmp_path, {"1": dna, "2": opposite(dna)}, genes)
    sites = ribolex.scan(model, control_rate=10, **reference)
    plus, minus = sites.filter(strand="+"), sites.filter(strand="-").reverse()
    assert sorted(plus.select("start", "end", "score").rows()) == sorted(
        (size - end, size - start, score)
        for start, end, score in minus["start", "end", "score"].rows()
    )
    inside, outside = range(195, 2000, 200), range(100, 2000, 200)
    assert sum(((plus["start"] < at + 8) & (plus["end"] > at - 6)).any() for at in inside) >= 8

    rows = [("1", at + 1, dna[at], opposite(dna[at])) for at in (*inside, *outside)]
    rows += [("2", size + 1 - pos, alt, ref) for _, pos, ref, alt in rows]
    deltas = ribolex.variants(rows, [model], null_variants=50, **reference)["delta"].to_numpy()
    np.testing.assert_allclose(deltas[:20], deltas[20:], atol=1e-5)
    assert np.median(deltas[:10]) < deltas[10:20].min()


def test_mutagenesis_points_at_the_word(model, dna):
    assert 20 <= ribolex.inspect(model, dna[172:220]).deltas.sum(axis=1).argmin() < 28


def test_only_scaffolds_have_matrices_to_compare(model):
    if ribolex.load_model(model).kind == "scaffolds":
        table = ribolex.compare(model, ["CCCCGGGG", WORD, "AAUUAAUU"], aggregate=True)
        assert table["target"][0] == WORD.replace("T", "U")
    else:
        with pytest.raises(ribolex.InputError, match="holds no matrices"):
            ribolex.compare(model, [WORD])
