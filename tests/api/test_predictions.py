"""What `annotate` and `variants` say of RNAs and variants whose answers are known."""

import numpy as np
import polars as pl
import pytest
from planted import random_strings
from scipy import stats
from word_model import opposite, random_dna, write_reference

import ribolex
from ribolex import InputError, UsageError
from ribolex.core.sequences import Sequences
from ribolex.io.model_file import format_model, read_model
from ribolex.models.atlas.atlas import open_atlas

ARE = "UUAUUUAUUAUUUAUUUAUUAUUUAUUUAUUUA"
CLUSTERS = {"MBNL1": "UGCUGCUU", "NOVA1": "UUCAUCAU", "RBFOX2": "UGCAUG", "PUM2": "UGUAAAUA"}


def within(rng, insert):
    return insert.join(random_strings(rng, 2, 500))


def cluster(rng, word):
    return word.join(random_strings(rng, 6, 18))


@pytest.fixture(scope="module")
def known():
    rng = np.random.default_rng(1)
    rnas = {f"UG{n}": within(rng, "UG" * n) for n in (30, 100)} | {"ARE": within(rng, ARE)}
    rnas |= {protein: within(rng, cluster(rng, word)) for protein, word in CLUSTERS.items()}
    for size in (2, 3, 5, 8, 12, 17, 25, 33, 45, 60):
        rnas[f"repeat{size}"] = within(rng, random_strings(rng, 1, size)[0] * (400 // size))
    return rnas, ribolex.annotate(rnas, no_report=True)


def test_a_long_ug_tract_is_tardbps_from_end_to_end(known):
    _, result = known
    assert result.proteins.filter(pl.col("name").str.starts_with("UG"), rank=1)[
        "protein"
    ].to_list() == ["TARDBP", "TARDBP"]
    assert len(result.site_table.filter(name="UG100", protein="TARDBP")) >= 200 // 8 - 1


@pytest.mark.parametrize(("name", "protein"), [("ARE", "ZFP36"), ("MBNL1",) * 2, ("NOVA1",) * 2])
def test_proteins_that_are_known_only_in_vitro_are_found(known, name, protein):
    first = known[1].proteins.filter(name=name, rank=1)
    assert first.select("protein", "trust").row(0) == (protein, "in vitro")


def test_a_tandem_repeat_is_no_enrichment(known):
    repeats = known[1].proteins.filter(pl.col("name").str.starts_with("repeat"))
    assert repeats["name"].n_unique() == 10 and not repeats["enriched"].any()
    assert repeats.filter(rank=1).select(pl.col("sites") > 3 * pl.col("distinct")).sum().item() >= 5


def test_an_rnas_rows_depend_on_neither_the_seed_nor_the_other_rnas(known):
    rnas, result = known
    again = ribolex.annotate({name: rnas[name] for name in ("PUM2", "ARE")}, seed=7, no_report=True)
    for table in ("proteins", "site_table"):
        assert (
            getattr(again, table)
            .filter(name="ARE")
            .equals(getattr(result, table).filter(name="ARE"))
        )


def test_proteins_of_the_same_sites_are_one_group_under_the_best_supported(known):
    groups = {(name, p): g for name, p, g in known[1].proteins["name", "protein", "group"].rows()}
    assert groups["PUM2", "PUM2"] == groups["PUM2", "CPSF6"] == "PUM2"
    assert groups["RBFOX2", "RBFOX2"] == groups["RBFOX2", "RBFOX3"] == "RBFOX2"
    assert groups["RBFOX2", "QKI"] != "RBFOX2"
    assert all(groups[name, leader] == leader for (name, _), leader in groups.items())


def test_a_lone_site_is_no_enrichment_however_short_the_rna():
    rna = "ACGAGCGAUCGAGCAUUAUUUAUUCGAUCGAGCAG"
    proteins = ribolex.annotate([rna], models="atlas:ZFP36", no_report=True).proteins
    assert proteins["sites", "enriched"].row(0) == (1, False)


def test_ranks_q_and_calls_agree(known):
    table = known[1].proteins
    assert table["enriched"].equals(table["q"] <= 0.05, check_names=False)
    assert table.select(pl.col("q").diff().over("name").min()).item() >= 0
    assert (table["q"] >= table["p"]).all() and table["enriched"].sum() >= 3


def test_on_norad_the_first_group_is_pum2s(data):
    folder = data / "grch37"
    where = {"genome": folder / "genome.fa.gz", "annotation": folder / "genes.gtf.gz"}
    result = ribolex.annotate(genes=["LINC00657"], space="spliced", no_report=True, **where)
    assert result.proteins["protein", "enriched"].row(0) == ("PUM2", True)
    assert set(result.proteins.filter("enriched")["group"]) == {"PUM2"}


def test_what_a_composition_explains_is_expected(rng):
    """Where half the letters are A, AAAAAA is 64 times as common as its control rate says."""
    rna = "".join(rng.choice(list("ACGU"), 20_000, p=[1 / 2, 1 / 6, 1 / 6, 1 / 6]))
    row = ribolex.annotate([rna], models=["AAAAAA"], no_report=True).proteins.row(0, named=True)
    assert row["sites"] > 5 * 20 * row["control_rate"] and not row["enriched"]
    assert row["expected"] == pytest.approx(row["sites"], rel=0.3)


def test_the_words_that_are_looked_up_score_as_the_atlas_scans_them(known):
    rnas, result = known
    atlas, sites = open_atlas(None), result.site_table.filter(name="PUM2")
    rna = Sequences.from_strings([rnas["PUM2"]])
    at = (sites["rna_start"] + 4).to_numpy(), [atlas.names.index(each) for each in sites["model"]]
    words = atlas.model.words(rna)
    np.testing.assert_allclose(sites["score"], words[at], atol=1e-5)
    network, in_cells = atlas.model.site_scores(rna) - words, sites["trust"] != "in vitro"
    assert sites["log_odds"].is_not_null().equals(in_cells, check_names=False)
    nearest = (at[0] + 2) // 4 * 4
    np.testing.assert_allclose(sites["log_odds"].fill_null(0), network[nearest, at[1]], atol=1e-4)


def test_sites_have_their_places_on_the_rna_and_the_genome(rng, tmp_path):
    dna = random_dna(rng, 300) + opposite("TGCATGCA") + random_dna(rng, 300)
    (tmp_path / "genome.fa").write_text(f">chr1\n{dna}\n")
    (tmp_path / "regions.bed").write_text("chr1\t100\t400\tutr\t0\t-\nchr9\t1\t50\tgone\t0\t+\n")
    options = {"models": ["UGCAUGCA"], "genome": tmp_path / "genome.fa"}
    result = ribolex.annotate(tmp_path / "regions.bed", output=tmp_path / "out", **options)
    columns = "name", "rna_start", "rna_end", "sequence", "chrom", "start", "end", "strand"
    expected = ("utr", 92, 100, "UGCAUGCA", "chr1", 300, 308, "-")
    assert expected in ribolex.load(tmp_path / "out").site_table[columns].rows()
    assert result.skipped["name"].to_list() == ["gone"]
    assert "chr1:300-308 (-)" in result.files["report.html"]
    named = ribolex.annotate(genes=["chr1:101-400:-"], no_report=True, **options).site_table
    assert named.drop("name").equals(result.site_table.drop("name"))


def test_the_answer_says_what_was_not_tried_and_what_stands_for_what(known):
    result = known[1]
    assert "not tried, among them ADAR, AGO2" in " ".join(result.summary["caveats"])
    assert "ELAVL1" in result.proteins.filter(protein="ELAVL4")["paralogues"][0]
    with pytest.raises(UsageError, match="Try ELAVL4"):
        ribolex.scan("atlas:HuR", ["ACGU" * 10])


def test_many_rnas_list_their_first_proteins_and_the_enriched(known, monkeypatch):
    rnas, result = known
    monkeypatch.setattr("ribolex.api.annotate._MANY_RNAS", 3)
    few = ribolex.annotate(rnas, no_report=True)
    assert few.proteins.equals(result.proteins.filter(pl.col("enriched") | (pl.col("rank") <= 5)))
    listed = result.site_table.join(few.proteins, on=("name", "protein"), how="semi")
    assert len(few.site_table) == len(listed)


def mutants(rng, count, word=""):
    """The word, if any, is broken in its middle."""
    rnas = [word.join(random_strings(rng, 2, 50)) for _ in range(count)]
    at = 50 + len(word) // 2
    return [(s, s[:at] + rng.choice([b for b in "ACGU" if b != s[at]]) + s[at + 1 :]) for s in rnas]


def test_every_variant_has_a_row_and_q_allows_for_what_was_tried(rng):
    table = ribolex.variants(mutants(rng, 200) + mutants(rng, 60, "UGCAUG"), "atlas")
    table = table.with_columns(random=pl.col("name").str.slice(3).cast(int) <= 200)
    each = table.group_by("name", "random").agg(pl.col("p", "q").min(), "effect", "group")
    random, broken = each.filter("random"), each.filter(~pl.col("random"))
    assert len(each) == 260 and (table["q"] >= table["p"]).all()
    assert (random["p"] < 0.05).sum() > 40 and (random["q"] < 0.05).sum() <= 6
    assert (broken["q"] < 0.1).mean() > 0.5 < broken["group"].list.contains("RBFOX2").mean()
    nothing = each.filter(pl.col("effect").list.contains("none"))
    assert len(nothing) > 20 and set(nothing["effect"].list.len()) == {1}
    assert "in vitro" in table["trust"]


def test_one_models_q_is_benjamini_and_hochbergs(rng):
    table = ribolex.variants(
        mutants(rng, 30) + mutants(rng, 10, "UACUAAC"), "atlas:QKI_K562", null_variants=300
    )
    np.testing.assert_allclose(table["q"], stats.false_discovery_control(table["p"]))


@pytest.mark.parametrize("model", [["UGCAUG"], "atlas"], ids=["motif", "atlas"])
def test_between_genes_on_both_strands_the_one_with_the_site_is_named(rng, tmp_path, model):
    site = "TTTTTGCATGTTTT"
    dna = random_dna(rng, 200) + site + random_dna(rng, 186) + opposite(site) + random_dna(rng, 200)
    genes = [("forward", "1", "+", [(0, 600)]), ("backward", "1", "-", [(0, 600)])]
    calls = [("1", 207, "C", "T"), ("1", 408, "G", "A")]
    table = ribolex.variants(
        calls, model, null_variants=0, **write_reference(tmp_path, {"1": dna}, genes)
    )
    assert table.sort("delta").unique("pos", keep="first").sort("pos")["gene"].to_list() == [
        "forward",
        "backward",
    ]


def test_a_protein_in_vitro_is_a_model_like_any_other(rng, tmp_path):
    rna = "UUAUUUAUU".join(random_strings(rng, 2, 46))
    ribolex.load_model("atlas:ZFP36").save(tmp_path / "ttp")
    sites = ribolex.scan("atlas:ZFP36", [rna])
    assert sites.equals(ribolex.scan(tmp_path / "ttp", [rna])) and 42 < sites["start"][0] < 50
    scores = ribolex.predict("atlas", [rna, "GC" * 50 + "G"])["ZFP36_RBNS"]
    assert scores[0] == pytest.approx(sites["score"].max()) and scores[1] < scores[0] / 2


def test_the_listing_says_where_rna_bind_n_seq_agrees():
    listed = ribolex.atlas_list()
    checks = dict(listed["experiment", "in_vitro"].rows())
    assert [checks[f"{each}_K562"] for each in ("RBFOX2", "PUM1", "QKI")] == [
        "agrees",
        "differs",
        None,
    ]
    assert len(listed.filter(trust="in vitro", sites=0)) == 70


def test_an_atlas_without_the_notes_on_rna_bind_n_seq_still_works(known, tmp_path):
    """As 0.2.0 wrote them."""
    atlas = open_atlas(None)
    (tmp_path / "new").write_bytes(atlas.select(np.arange(atlas.model.in_cells)).to_bytes())
    arrays, description = read_model(tmp_path / "new")
    for each in description["outputs"]:
        del each["in_vitro"]
    (tmp_path / "old").write_bytes(format_model(arrays, description))
    result = ribolex.annotate([known[0]["RBFOX2"]], atlas=tmp_path / "old", no_report=True)
    assert result.proteins["protein", "enriched"].row(0) == ("RBFOX2", True)
    assert len(result.proteins) == 150


def test_a_table_that_lacks_5_mers_is_refused(tmp_path):
    (tmp_path / "rbns.tsv").write_text("Motif\tP\nAAAAA\t1\nAAAAC\t0.5\n")
    sites = pl.DataFrame({"sequence": ["A" * 101]})
    with pytest.raises(InputError, match="each of the 1,024 5-mers"):
        ribolex.atlas_build(sites, in_vitro=tmp_path / "rbns.tsv", output=tmp_path / "own")
