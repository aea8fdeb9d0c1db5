"""What always holds, whatever the input."""

import json
import re

import numpy as np
import polars as pl
import pytest
from planted import plant, random_strings, write_fasta

import ribolex
from ribolex.core.alphabet import RNA
from ribolex.io.fasta import read_fasta
from ribolex.options.models import MODELS


def table(result, name):
    return pl.read_csv(result.files[name].encode(), separator="\t", null_values="NA")


def mutate(rng, string, count):
    letters = list(string)
    for position in rng.choice(len(letters), count, replace=False):
        letters[position] = RNA.letters[(RNA.letters.index(letters[position]) + 1) % 4]
    return "".join(letters)


def test_near_copies_and_twins_stay_on_one_side(rng):
    originals = random_strings(rng, 60)
    copies = {f"locus{i}_{c}": mutate(rng, s, 4) for i, s in enumerate(originals) for c in range(4)}
    result = ribolex.discover(copies)
    scores = table(result, "scores.tsv").with_columns(
        locus=pl.col("name").str.extract(r"locus(\d+)")
    )
    assert len(scores) == 480
    assert scores.group_by("locus").agg(pl.col("fold").n_unique())["fold"].max() == 1
    # A model that had seen a copy would tell it from its shuffle nearly every time.
    assert result.summary["heldout"]["auroc"] < 0.65


def test_whole_chromosomes_are_held_out(demo):
    scores = pl.read_csv(demo / "scores.tsv", separator="\t")
    folds = scores.group_by(pl.col("name").str.extract(r"^([^:]+):")).agg(pl.col("fold").n_unique())
    assert len(folds) > 4
    assert folds["fold"].max() == 1


def test_two_draws_from_one_pool_give_no_signal_though_loci_repeat(rng):
    result = ribolex.discover(random_strings(rng, 80) * 5, control=random_strings(rng, 80) * 5)
    assert result.summary["signal"] is False
    assert "MOTIF" not in result.files["motifs.meme"]
    assert result.summary["answer"].startswith("No signal")
    assert "strongest sites" not in result.files["report.html"]


@pytest.mark.parametrize("model", MODELS)
def test_against_made_up_controls_nothing_is_said_to_bind(rng, model):
    positives, _ = plant(rng, random_strings(rng, 200), "UGCAUGU", 0.7)
    result = ribolex.discover(positives, model=model, folds=3)
    assert result.summary["signal"] is True
    assert "differ from shuffled sequence" in result.files["report.html"]
    assert not re.search(r"\bbinds\b", result.files["report.html"])


def test_every_record_is_accounted_for(rng, tmp_path):
    strings = [*random_strings(rng, 20), "", "N" * 50, "ACG", "ACGU" * 3000]
    result = ribolex.dataset(write_fasta(tmp_path / "in.fa", strings))
    counts = {"read": 24, "used": 20, "merged": 0, "skipped": 4}
    assert result.summary["records"]["positive"] == counts
    skipped = table(result, "skipped.tsv")
    assert skipped.select("name", "line").rows() == [(f"seq{i}", 2 * i + 1) for i in range(20, 24)]


def test_losing_most_records_stops_the_run(rng):
    with pytest.raises(ribolex.InputError, match="30 of 40 sequences"):
        ribolex.dataset(random_strings(rng, 10) + random_strings(rng, 30, 6))


def test_a_score_does_not_depend_on_the_other_records(demo_model, rng):
    strings = [*random_strings(rng, 5), *random_strings(rng, 2, 37), *random_strings(rng, 1, 700)]
    together = ribolex.predict(demo_model, strings + random_strings(rng, 300))[: len(strings)]
    alone = pl.concat(ribolex.predict(demo_model, [string]) for string in strings)
    np.testing.assert_allclose(together["score"], alone["score"], atol=2e-5)
    assert together["best_position"].equals(alone["best_position"])


def test_the_same_seed_gives_the_same_files_on_any_number_of_threads(demo):
    summary = json.loads((demo / "summary.json").read_text())
    peaks, genome, annotation = (each["path"] for each in summary["inputs"])
    again = ribolex.discover(peaks, genome=genome, annotation=annotation, name="DemoRBP", threads=1)
    for name, content in again.files.items():
        assert (demo / name).read_bytes() == (
            content if name.endswith("tensors") else content.encode()
        )


def test_another_seed_gives_other_controls(rng):
    strings = random_strings(rng, 10)
    assert len({ribolex.dataset(strings, seed=seed).files["control.fa"] for seed in (0, 0, 1)}) == 2


def test_a_failed_run_leaves_earlier_results_alone(cli, rng, tmp_path):
    assert (
        cli("dataset", write_fasta(tmp_path / "in.fa", random_strings(rng, 9)), "-o", "out")[0] == 0
    )
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    (tmp_path / "bad.fa").write_text(">a\nACGU!\n")
    assert cli("dataset", "bad.fa", "-o", "out")[0] == 1
    assert cli("dataset", "out/positive.fa", "-o", "out")[0] == 1
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


@pytest.mark.parametrize("name", ["peaks.tsv", "genes.tsv", "shared.bed", "regions.bed"])
def test_a_users_file_in_the_way_is_met_before_any_input_is_read(cli, tmp_path, name):
    (tmp_path / name).write_text("mine")
    options = ["--genome", "no.fa", "--annotation", "no.gtf", "--control", "no.bed"]
    status, _, said = cli("discover", "none.bed", *options, "--model", "contexts", "-o", ".")
    assert (status, (tmp_path / name).read_text()) == (1, "mine")
    assert f"{name}: ribolex did not write this" in said


@pytest.mark.parametrize("option", ["--repeats", "--atlas", "--known"])
def test_a_missing_file_is_met_before_the_work(cli, option):
    assert "late.txt" in cli("discover", "none.fa", option, "late.txt", "-o", "out")[2]


def test_a_study_of_a_dataset_in_its_own_folder_keeps_the_dataset(cli, rng, tmp_path):
    cli("dataset", write_fasta(tmp_path / "in.fa", random_strings(rng, 30)), "-o", "out")
    assert cli("motifs", "out/positive.fa", "--control", "out/control.fa", "-o", "out")[0] == 0
    assert len(read_fasta(tmp_path / "out" / "control.fa")) == 30
