"""The commands that build and use an atlas, on planted sites."""

import json
from itertools import product

import numpy as np
import polars as pl
import pytest
from genomes import make_world
from planted import random_strings, write_fasta

import ribolex
from ribolex import InputError, UsageError

FOX, QKI = "UGCAUG", "UACUAAC"
LIBRARY = "MEME version 4\nALPHABET= ACGU\n" + "".join(
    f"MOTIF {name}\nletter-probability matrix: alength= 4 w= {len(word)}\n"
    + "".join(" ".join("0.97" if a == b else "0.01" for a in "ACGU") + "\n" for b in word)
    for name, word in (("M1 FOX", FOX), ("M2 STAR", QKI), ("M3 TIA", "UUUUUU"))
)


def around(rng, word, times=1, flank=48):
    return word.join(random_strings(rng, times + 1, flank))


def test_predict_gives_a_column_for_each_chosen_experiment(rng):
    given = {"qki": around(rng, QKI, flank=47), "other": random_strings(rng, 1)[0], "none": "NNN"}
    table = ribolex.predict("atlas", given)
    assert table.columns == ["name", *ribolex.atlas_list()["experiment"]]
    sets = [around(rng, QKI, flank=47) for _ in range(20)], random_strings(rng, 20)
    planted, plain = (ribolex.predict("atlas", each)["QKI_K562"].mean() for each in sets)
    assert planted > plain + 2
    assert set(table.row(2)[1:]) == {None}
    own = ribolex.predict("atlas:qki", given)
    assert own.columns == ["name", "QKI_HepG2", "QKI_K562"]
    np.testing.assert_allclose(own["QKI_K562"], table["QKI_K562"], atol=1e-4)
    assert ribolex.predict("atlas", [given["other"]]).row(0)[1:] == table.row(1)[1:]


def test_wrong_names_say_what_to_do(demo):
    with pytest.raises(UsageError, match="Did you mean RBFOX2"):
        ribolex.predict("atlas:RBFOX", ["ACGU"])
    with pytest.raises(UsageError, match="needs an atlas"):
        ribolex.predict("atlas", ["ACGU"], atlas="none")
    with pytest.raises(UsageError, match="takes one model"):
        ribolex.load_model("atlas")
    with pytest.raises(InputError, match="not an atlas"):
        ribolex.atlas_list(atlas=demo / "model.safetensors")


def test_one_experiment_is_a_model_that_saves_and_agrees_with_variants(rng, tmp_path):
    rna = around(rng, QKI, flank=60)
    ribolex.load_model("atlas:QKI_K562").save(tmp_path / "qki")
    assert ribolex.scan(tmp_path / "qki", [rna], control_rate=5).equals(
        ribolex.scan("atlas:QKI_K562", [rna], control_rate=5)
    )
    broken = rna[:63] + "G" + rna[64:]
    (delta,) = ribolex.variants([(rna, broken)], "atlas:QKI_K562", null_variants=0)["delta"]
    assert delta < -1
    assert ribolex.inspect("atlas:QKI_K562", rna).deltas[63, 2] == pytest.approx(delta, abs=1e-3)
    assert "QKI" in repr(ribolex.inspect("atlas", around(rng, QKI, 3, 12)))


def test_scan_takes_several_models_and_finds_what_each_finds_alone(cli, demo, rng, tmp_path):
    rnas = write_fasta(tmp_path / "rnas.fa", [around(rng, QKI, 4) + around(rng, FOX, 4)])
    status, out, _ = cli("scan", "atlas:QKI", demo, rnas, "--control-rate", 3)
    rows = [line.split("\t") for line in out.splitlines()]
    assert status == 0
    for name, model in (("QKI_K562", "atlas:QKI_K562"), (str(demo), demo)):
        alone = ribolex.scan(model, rnas, control_rate=3)["start"].to_list()
        assert [int(row[1]) for row in rows if row[3] == name] == alone != []


def test_variants_list_few_real_changes_with_gene_and_protein(rng, tmp_path):
    world = make_world(tmp_path, rng, genes=2, chroms=["chr1"], isoforms=False)
    starts = [each.exons[1][0] + 40 for each in world.transcripts]
    for start, each in zip(starts, world.transcripts, strict=True):
        places = range(start, start + 6)
        world.put("chr1", places if each.strand == "+" else places[::-1], each.strand, "TGCATG")
    world.save()
    calls = [("chr1", at + 3, world.genome["chr1"][at + 2], "G") for at in starts]
    files = {"genome": tmp_path / "genome.fa", "annotation": tmp_path / "genes.gtf"}
    (tmp_path / "library.meme").write_text(LIBRARY)
    for model, protein in (("atlas", "RBFOX2"), (tmp_path / "library.meme", "FOX")):
        table = ribolex.variants(calls, model, null_variants=100, **files)
        losses = table.sort("delta").unique("pos", keep="first").sort("pos")
        assert losses.select("gene", "strand", "protein").rows() == [
            ("chr1G0", "+", protein),
            ("chr1G1", "-", protein),
        ]
        assert len(table) < 12
        assert losses["p"].max() < 0.1 or protein == "FOX"
    best, worst = (np.log2(0.99 * share / 0.25 + 0.01) for share in (0.97, 0.01))
    assert losses["ref_score"].to_list() == pytest.approx([6 * best] * 2, abs=0.05)
    assert losses["delta"].to_list() == pytest.approx([worst - best] * 2, abs=0.02)


def test_annotate_ranks_the_planted_protein_and_marks_its_sites(cli, rng, tmp_path):
    rnas = [around(rng, FOX, 6, 100), *random_strings(rng, 1, 600), "NN"]
    assert cli("annotate", write_fasta(tmp_path / "rnas.fa", rnas), "-o", "out")[0] == 0
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert [each["enriched"][:1] for each in summary["rnas"]] == [["RBFOX2"], []]
    assert summary["records"]["sequence"]["skipped"] == 1
    rows = [line.split("\t") for line in (tmp_path / "out" / "sites.bed").read_text().splitlines()]
    sites = [
        rnas[0][int(row[1]) : int(row[2])] for row in rows if (row[0], row[3]) == ("seq0", "RBFOX2")
    ]
    assert sum("GCAUG" in site for site in sites) >= 4
    assert "ENCODE" in (tmp_path / "out" / "report.html").read_text()


def test_annotate_takes_genes_and_a_library_and_keeps_its_protein_names(rng, tmp_path):
    world = make_world(tmp_path, rng, genes=2, chroms=["chr1"], isoforms=False)
    gene = world.transcripts[1]
    for start in range(100, 1000, 100):
        world.put("chr1", gene.positions[start : start + 7], "-", "TACTAAC")
    world.save()
    (tmp_path / "library.meme").write_text(LIBRARY)
    given = {"genome": tmp_path / "genome.fa", "annotation": tmp_path / "genes.gtf"}
    given |= {"models": tmp_path / "library.meme", "space": "spliced"}
    result = ribolex.annotate(genes=["CHR1G1"], **given)
    assert result.proteins.filter("enriched").select("name", "protein").rows() == [
        ("chr1G1", "STAR")
    ]
    ends = set(result.sites.filter(name="STAR", strand="-")["end"])
    assert ends >= {gene.positions[start] + 1 for start in range(100, 1000, 100)}
    with pytest.raises(InputError, match="no gene 'chr1G7'"):
        ribolex.annotate(genes=["chr1G7"], **given)


def test_several_libraries_scan_genes(cli, rng, tmp_path):
    make_world(tmp_path, rng, genes=2, chroms=["chr1"])
    (tmp_path / "a.txt").write_text("UGCAUG\n")
    (tmp_path / "b.txt").write_text("ACUAAC\n")
    reference = ("--genome", "genome.fa", "--annotation", "genes.gtf")
    both, first, second = (
        {tuple(line.split("\t")[:4]) for line in cli("scan", *files, *reference)[1].splitlines()}
        for files in (("a.txt", "b.txt"), ("a.txt",), ("b.txt",))
    )
    assert both == first | second != set()


def test_annotate_takes_a_folder_and_keeps_an_rna_that_only_a_motif_can_score(cli, tmp_path):
    (tmp_path / "out").mkdir()
    ribolex.load_model("atlas:QKI_K562").save(tmp_path / "out" / "model.safetensors")
    (tmp_path / "fox.txt").write_text(FOX)
    rnas = write_fasta(tmp_path / "rnas.fa", [FOX + "A"])
    assert cli("annotate", rnas, "--models", "out", "fox.txt", "--no-report", "-o", "new")[0] == 0
    assert (tmp_path / "new" / "sites.bed").read_text().split("\t")[:3] == ["seq0", "0", "6"]


def test_a_run_of_one_letter_is_one_site_of_a_motif():
    result = ribolex.annotate(["ACGACGACGAUUUUUUUUUUACGACGACG"], models=["UUUUUU"])
    assert result.sites["start"].to_list() == [10]


def test_an_atlas_is_built_from_a_manifest_of_any_genome(cli, rng, tmp_path):
    genome, words = {name: list(random_strings(rng, 1, 30_000, "ACGT")[0]) for name in "IVXL"}, {}
    for offset, (name, word) in enumerate({"one": "GATTACAG", "two": "CCGGTTAA"}.items()):
        sites = [(chrom, at) for chrom in genome for at in range(200 + 150 * offset, 29_000, 300)]
        for chrom, at in sites:
            genome[chrom][at + 5 : at + 13] = word
        (tmp_path / f"{name}.bed").write_text(
            "".join(f"{c}\t{a}\t{a + 30}\t.\t1\t+\n" for c, a in sites)
        )
        words[name] = word.join(random_strings(rng, 2, 55, "ACGT"))[:101]
    (tmp_path / "genome.fa").write_text("".join(f">{c}\n{''.join(s)}\n" for c, s in genome.items()))
    (tmp_path / "all.tsv").write_text(
        "name\tpositives\tprotein\none\tone.bed\tP1\ntwo\ttwo.bed\t\n"
    )
    fives = ["".join(each) for each in product("TGCA", repeat=5)]
    liked = {"P1": "GATTACAG", "two": "ACGTACGA", "new": "CATCAT"}
    rbns = {name: [int(each in word) for each in fives] for name, word in liked.items()}
    pl.DataFrame({"Motif": fives} | rbns).write_csv(tmp_path / "rbns.tsv", separator="\t")
    build = (
        "atlas",
        "build",
        "all.tsv",
        "--genome",
        "genome.fa",
        "--anchor",
        "5prime",
        "--epochs",
        1,
        "--in-vitro",
        "rbns.tsv",
        "--hold-out",
    )
    assert cli(*build, "L", "-o", "own")[0] == 0
    listed = ribolex.atlas_list("own")
    assert listed.select("protein", "sites").rows() == [("P1", 288), ("two", 288), ("new", 0)]
    assert listed["motif"][2] in "CAUCAU" and listed["trust"][2] == "in vitro"
    assert listed["auroc"].min() > 0.95
    scores = ribolex.predict("own", words)
    assert scores["one"].arg_max() == 0
    assert ribolex.predict("atlas:two", words, atlas="own")["two"].arg_max() == 1
    for other in (("--threads", 1), ("--network", "own")):
        assert cli(*build, "L", *other, "-o", "again")[0] == 0
        assert (tmp_path / "again").read_bytes() == (tmp_path / "own").read_bytes()
    assert "other sites" in cli(*build, "X", "--network", "own", "-o", "again")[2]
    assert "input" in cli(*build, "L", "-o", "one.bed")[2]
    assert "--hold-out names 20" in cli(*build, "20", "-o", "again")[2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sequence": pl.lit("ACGU")}, "line 2: the sequence must be 101"),
        ({"experiment": pl.lit("A_1")}, "at least two"),
        ({"experiment": pl.format("E{}", pl.col("pos38"))}, "needs at least 20"),
        ({"pos38": pl.lit(5)}, "none can be held out"),
    ],
)
def test_a_table_of_sites_that_cannot_make_an_atlas_is_refused(rng, tmp_path, change, message):
    table = pl.DataFrame({"experiment": ["A_1", "B_1"] * 30, "sequence": random_strings(rng, 60)})
    table = table.with_columns(chrom=1, pos38=pl.int_range(60) * 500, pos37=-1, strand=pl.lit("+"))
    with pytest.raises(InputError, match=message):
        ribolex.atlas_build(table.with_columns(**change), output=tmp_path / "own")
    assert not list(tmp_path.iterdir())
