"""The Python API as a library: signatures, types, frames, figures and the docstrings' examples."""

import doctest
import inspect
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure as Canvas
from planted import plant, random_strings

import ribolex
from ribolex.api.commands import COMMANDS
from ribolex.core.sequences import Sequences
from ribolex.options.base import option_fields

SCRIPT = """
import polars as pl
import ribolex

result = ribolex.discover("peaks.bed", genome="hg38.fa", window=51, regions=["cds"], folds=3)
sites: pl.DataFrame = result.sites
scores: pl.DataFrame = result.model.predict(["ACGU"], threads=1)
word: str = ribolex.motifs(pl.DataFrame(), control=["ACGU"]).motifs[0].consensus
ribolex.load_model("out").scan("in.fa", control_rate=0.1)
ribolex.discover("peaks.bed", windw=51)
ribolex.train("peaks.bed", top="many")
result.model.scan("in.fa", control_rat=0.1)
"""


@pytest.fixture(scope="module")
def examples():
    rng = np.random.default_rng(0)
    bound, unbound = plant(rng, random_strings(rng, 150), "UGCAUGU")[0], random_strings(rng, 150)
    model = ribolex.train(bound, control=unbound)
    return {"ribolex": ribolex, "bound": bound, "unbound": unbound, "model": model}


@pytest.mark.parametrize("name", ribolex.__all__)
def test_public_names_are_documented_and_their_examples_run(name, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = getattr(ribolex, name)
    assert inspect.getdoc(public)
    for test in doctest.DocTestFinder().find(public, globs=dict(examples)):
        assert not doctest.DocTestRunner().run(test).failed


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_every_option(name):
    function = getattr(ribolex, name.replace(" ", "_"))
    options = option_fields(COMMANDS[name])
    assert set(inspect.signature(function).parameters) == set(options)
    assert all(f"    {option}: " in function.__doc__ for option in options)


def test_mypy_passes_a_users_script_but_for_its_mistakes(tmp_path, pytestconfig):
    (tmp_path / "script.py").write_text(SCRIPT)
    cache = pytestconfig.rootpath / ".mypy_cache"
    command = [sys.executable, "-m", "mypy", "--cache-dir", cache, tmp_path / "script.py"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    errors = [line for line in done.stdout.splitlines() if "script.py" in line and "error" in line]
    assert [int(line.split(":")[1]) for line in errors] == [10, 11, 12], done.stdout
    assert '"windw"' in errors[0]


def test_frames_of_peaks_give_what_their_file_does(demo):
    reference = {"genome": demo / "input/genome.fa", "annotation": demo / "input/genes.gtf"}
    path = demo / "input/peaks.narrowPeak"
    bare = pl.read_csv(path, separator="\t", has_header=False)
    named = bare.select(
        strand=pl.nth(5), summit=pl.nth(1) + pl.nth(9), chrom=pl.nth(0)
    ).with_columns(start=bare[:, 1], end=bare[:, 2])
    expected = ribolex.dataset(path, **reference).files["positive.fa"]
    for frame in (bare, named, pd.read_csv(path, sep="\t", header=None)):
        assert ribolex.dataset(frame, **reference).files["positive.fa"] == expected


def test_frames_of_sequences_are_read_by_heading(examples):
    model, bound = examples["model"], examples["bound"][:5]
    columns = {"sequence": bound, "name": list("abcde")}
    expected = ribolex.predict(model, dict(zip("abcde", bound, strict=True)))
    for frame in (pl.DataFrame(columns), pd.DataFrame(columns).set_index("name")):
        assert model.predict(frame).equals(expected)


def test_each_figure_is_a_file_beside_its_numbers(examples, tmp_path):
    sides = {"control": examples["unbound"], "figure_formats": ["pdf", "png"]}
    result = ribolex.motifs(examples["bound"], **sides, output=tmp_path)
    assert (tmp_path / "report.html").read_text().count("<svg") >= len(result.figures) > 2
    for name, figure in result.figures.items():
        stem = tmp_path / "figures" / name
        numbers = pl.read_csv(stem.with_suffix(".tsv"), separator="\t", null_values="NA")
        assert numbers.shape == figure.table.shape
        assert b"/Type3" not in stem.with_suffix(".pdf").read_bytes()
        assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    texts = ElementTree.parse(tmp_path / "figures/logo.svg").iterfind(".//{*}text")
    assert "bits" in [each.text for each in texts]
    ribolex.motifs(examples["bound"], no_report=True, output=tmp_path)
    assert not (tmp_path / "figures").exists() and not (tmp_path / "report.html").exists()
    assert (tmp_path / "motifs.tsv").exists()


def test_a_figure_goes_on_the_users_axes(examples):
    result = ribolex.motifs(examples["bound"], control=examples["unbound"])
    left, right = Canvas().subplots(1, 2)
    assert result.motifs[0].plot(left) is left and left.collections
    assert result.figures["motif_1_position"].plot(right) is right and right.lines
    assert "<svg" in result._repr_html_() and result.summary["answer"] in result._repr_html_()


def test_motifs_carry_their_known_names(examples, tmp_path, rng):
    decoys = "\n".join(random_strings(rng, 60, 7))
    (tmp_path / "known.txt").write_text(f"UGCAUGU\n{decoys}\n")
    result = ribolex.motifs(examples["bound"], known=tmp_path / "known.txt")
    assert result.motifs[0].alias == "UGCAUGU"


def test_the_last_sequence_is_found_from_the_end():
    assert Sequences.from_strings(["AC", "GGU"])[-1].tolist() == [2, 2, 3]


def test_controls_in_memory_clash_with_a_method_as_a_file_does(examples):
    with pytest.raises(ribolex.UsageError, match="makes its own controls"):
        ribolex.dataset(examples["bound"], control=examples["unbound"], control_method="shuffle")
