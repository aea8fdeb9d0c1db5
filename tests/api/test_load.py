"""Opening result folders again: this version's, and those that earlier versions wrote."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ribolex

STORED = Path(__file__).parents[1] / "stored" / "results"
AWKWARD = ["007", "NA", "=SUM(A1)", "-1e3", 'say"when', "true"]


def letters(rng, count):
    return "".join(rng.choice(list("ACGU"), count))


@pytest.fixture
def bound(rng):
    names = [*AWKWARD, *(f"s{number}" for number in range(150))]
    return {name: f"{letters(rng, 20)}UGCAUG{letters(rng, 20)}" for name in names}


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED / "0.2.0" / "motifs", tmp_path / "copy")


def assert_same(made, loaded):
    """Files do not say how many bits a number had, and hold four decimals."""
    wide = {pl.selectors.integer(): pl.Int64, pl.selectors.float(): pl.Float64}
    assert type(loaded) is type(made) and loaded.summary == made.summary
    assert loaded.tables.keys() == made.tables.keys()
    for name, table in made.tables.items():
        assert_frame_equal(loaded.tables[name], table.cast(wide), abs_tol=1e-4, rel_tol=1e-3)
    assert loaded.figures.keys() == made.figures.keys()
    for name, figure in made.figures.items():
        again = loaded.figures[name]
        assert (again.svg, again.caption) == (figure.svg, figure.caption)
        assert again.table.shape == figure.table.shape
        assert again.size == pytest.approx(figure.size, abs=0.01)


def test_a_folder_without_a_model_opens(cli, bound):
    Path("bound.fa").write_text("".join(f">{name}\n{each}\n" for name, each in bound.items()))
    assert cli("motifs", "bound.fa", "--atlas", "none", "--no-report", "-o", "out")[0] == 0
    result = ribolex.load("out")
    assert result.summary["verdict"] == json.loads(Path("out/summary.json").read_text())["verdict"]
    assert len(result.motif_table) == len(Path("out/motifs.tsv").read_text().splitlines()) - 1
    assert [motif.name for motif in result.motifs] == result.motif_table["motif"].to_list() != []
    assert result.model is None and not result.figures and not hasattr(result, "scores")


def test_a_discovery_comes_back_as_it_was_made(tmp_path, bound):
    options = {"model": "hmm", "states": 6, "hmm_starts": 1, "figure_formats": ["pdf"]}
    made = ribolex.discover(bound | {"@tiny": "ACG"}, output=tmp_path, atlas="none", **options)
    loaded = ribolex.load(tmp_path)
    assert_same(made, loaded)
    assert loaded.scores["name"].to_list()[: len(AWKWARD)] == AWKWARD
    assert loaded.skipped["name"].to_list() == ["@tiny"]
    assert loaded.model.predict(bound).equals(made.model.predict(bound))
    assert loaded.figures["logo"].render("pdf").startswith(b"%PDF")
    with pytest.raises(ribolex.UsageError, match="cannot be redrawn"):
        loaded.figures["logo"].render("png")

    # The earlier model stays in the folder, but is no part of the new result.
    ribolex.motifs(bound, output=tmp_path, atlas="none", no_report=True)
    assert (tmp_path / "model.safetensors").exists() and ribolex.load(tmp_path).model is None


def test_peaks_and_genes_come_back_as_they_were_made(tmp_path, demo):
    peaks, genome, genes = (
        demo / "input" / n for n in ("peaks.narrowPeak", "genome.fa", "genes.gtf")
    )
    made = ribolex.motifs(peaks, genome=genome, annotation=genes, output=tmp_path)
    assert {"peaks.tsv", "genes.tsv", "profiles.tsv"} < made.tables.keys()
    assert_same(made, ribolex.load(tmp_path))


def test_an_annotation_comes_back_as_it_was_made(tmp_path, rng):
    rnas = {name: "UGCAUG".join(letters(rng, 40) for _ in range(4)) for name in AWKWARD}
    made = ribolex.annotate(rnas, models=["UGCAUG"], output=tmp_path, no_report=True)
    assert set(made.sites["record"]) == set(AWKWARD)
    assert_same(made, ribolex.load(tmp_path))


@pytest.mark.parametrize(("version", "figure"), [("0.1.0", "figure_1"), ("0.2.0", None)])
def test_stored_batches_open_with_their_rows(version, figure):
    batch = ribolex.load(STORED / version / "batch")
    assert batch.index["name", "signal", "positives"].rows() == [("007", True, 60)]
    row = batch.rows["007"]
    assert isinstance(row, ribolex.Discovery) and row.summary["version"] == version
    assert row.scores["name"][:2].to_list() == ["000", "001"]
    assert row.skipped["name"].to_list() == ["=short"]
    assert row.motifs[0].consensus == "UGCAUG" and row.motif_table["evalue"][0] < 1e-5
    assert row.sites.schema["control_rate"] == pl.Float64
    with_word, without = row.model.predict(["AAAAAUGCAUGAAAAA", "A" * 16])["score"]
    assert with_word > without
    assert next(iter(row.figures), None) == figure
    assert all(each.svg.startswith("<svg") for each in row.figures.values())


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_stored_datasets_open_with_their_sequences(version):
    study = ribolex.load(STORED / version / "dataset").study
    assert study.control.method == "shuffle" and len(study.controls) == 60
    assert all("UGCAUG" in each for each in study.positives.strings())


def test_the_other_stored_folders_open():
    motifs, rna_map, annotation = (
        ribolex.load(STORED / "0.2.0" / name) for name in ("motifs", "rnamap", "annotate")
    )
    assert motifs.figures["words"].table["word"][0] in ("UGCAU", "GCAUG")
    assert motifs.figures["words"].caption.startswith("The 15 highest-ranking")
    assert rna_map.events["chrom"].unique().to_list() == ["1"] and len(rna_map.events) == 60
    assert rna_map.map.schema["marked"] == pl.Boolean
    assert (
        annotation.proteins["name"].to_list() == ["007"] == annotation.sites["record"][:1].to_list()
    )


def test_a_loaded_result_saves_the_same_folder(copy, tmp_path):
    ribolex.load(copy).save(tmp_path / "again")
    for path in copy.rglob("*.*"):
        assert (tmp_path / "again" / path.relative_to(copy)).read_bytes() == path.read_bytes()


def test_figures_may_be_removed_and_the_hidden_list_lost(copy):
    (copy / "figures" / "logo.svg").unlink()
    (copy / "report.html").unlink()
    figures = ribolex.load(copy).figures
    (copy / ".ribolex-files").unlink()
    assert ribolex.load(copy).figures.keys() == figures.keys() > {"words"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("words.tsv", "word\tz\nUGCAU\t3.0\n", "words.tsv: this file was changed"),
        ("motifs.tsv", None, "motifs.tsv: this file is missing"),
        ("summary.json", None, "no result of ribolex"),
        ("summary.json", '{"format": 1, "ver', "damaged"),
        ("summary.json", '{"of": "another tool"}', "did not write"),
        ("summary.json", '{"format": 2, "version": "9.0", "command": "motifs"}', "9.0 wrote this"),
    ],
)
def test_a_damaged_folder_is_refused(copy, name, content, message):
    (copy / name).unlink()
    if content:
        (copy / name).write_text(content)
    with pytest.raises(ribolex.InputError, match=message):
        ribolex.load(copy)


def test_a_damaged_figure_is_named(copy):
    (copy / "figures" / "logo.svg").write_text("<svg")
    with pytest.raises(ribolex.InputError, match="figures/logo: this is damaged"):
        _ = ribolex.load(copy).figures


def test_a_file_is_no_folder(copy):
    with pytest.raises(ribolex.InputError, match="no such folder"):
        ribolex.load(copy / "report.html")
