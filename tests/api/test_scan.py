import json
import re

import bigwigs
import numpy as np
import polars as pl
import pytest
from word_model import opposite, random_dna, word_predictor, write_reference

import ribolex
from ribolex.core.alphabet import PROTEIN, RNA
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.genome import gene_sequences
from ribolex.io.motifs import format_meme

WORD = "TACTAACGG"


def places(table):
    return table.select("chrom", "start", "end", "strand").rows()


@pytest.fixture
def reference(tmp_path, rng):
    """Chromosome 2 mirrors 1, which has the word at 100 and 700, and across an intron at 296."""
    dna = random_dna(rng, 100) + WORD + random_dna(rng, 187) + WORD[:4]
    dna += random_dna(rng, 100) + WORD[4:] + random_dna(rng, 295) + WORD + random_dna(rng, 291)
    spans = [("a", [(50, 300), (400, 600)]), ("a", [(20, 300), (400, 500)]), ("b", [(90, 900)])]
    transcripts = [(gene, "chr1", "+", exons) for gene, exons in spans]
    transcripts += [
        (gene + "2", "chr2", "-", [(1000 - end, 1000 - start) for start, end in exons])
        for gene, exons in spans
    ]
    return write_reference(tmp_path, {"chr1": dna, "chr2": opposite(dna)}, transcripts)


@pytest.mark.parametrize("model", [word_predictor(), [WORD]], ids=["model", "motif"])
def test_each_site_of_overlapping_genes_is_listed_once_and_mirrored(reference, model):
    whole = [("chr1", 100, 109, "+"), ("chr1", 700, 709, "+")]
    whole += [("chr2", 291, 300, "-"), ("chr2", 891, 900, "-")]
    assert places(ribolex.scan(model, control_rate=0.02, **reference)) == whole
    spliced = ribolex.scan(model, control_rate=0.02, space="spliced", **reference)
    assert places(spliced) == sorted([*whole, ("chr1", 296, 405, "+"), ("chr2", 595, 704, "-")])
    blocks = spliced.filter(block_count=2).select("block_sizes", "block_starts")
    assert blocks.rows() == [("4,5", "0,104"), ("5,4", "0,105")]


@pytest.mark.parametrize("model", [word_predictor(), ["ACG"]], ids=["model", "motif"])
def test_batches_of_genes_change_nothing(tmp_path, rng, monkeypatch, model):
    starts = rng.integers(4000, size=40).tolist()
    spans = [(f"g{at}", "1", "+-"[at % 2], [(at, at + 20 + at % 500)]) for at in starts]
    reference = write_reference(tmp_path, {"1": random_dna(rng, 5000)}, spans)
    whole = places(ribolex.scan(model, control_rate=100, **reference))
    assert len(whole) > 50 and whole == sorted(set(whole))
    monkeypatch.setattr(gene_sequences, "BATCH_LETTERS", 300)
    assert places(ribolex.scan(model, control_rate=100, **reference)) == whole


def test_a_model_trained_on_spliced_sequence_scans_spliced_sequence(reference):
    model = word_predictor(space="spliced")
    assert len(ribolex.scan(model, **reference)) == 6
    assert len(ribolex.scan(model, space="genomic", **reference)) == 4


def test_tracks_of_genes_mirror_each_other(reference, tmp_path):
    model = word_predictor()
    ribolex.scan(model, track=tmp_path / "t.bw", **reference)
    plus, minus = (tmp_path / f"t.{side}.bw" for side in ("plus", "minus"))
    assert bigwigs.sizes(plus) == {"chr1": 1000, "chr2": 1000}
    values = bigwigs.values(plus, "chr1", -1)
    np.testing.assert_equal(values[::-1], bigwigs.values(minus, "chr2", -1))
    dna = reference["genome"].read_text().split()[1]
    np.testing.assert_equal(
        values[24:896], model.score_positions(Sequences.from_strings([dna]))[24:896]
    )
    assert set(values[:20]) == set(values[900:]) == set(bigwigs.values(plus, "chr2", -1)) == {-1}


def test_the_default_finds_just_the_exact_sites_of_a_six_letter_motif(tmp_path, rng, caplog):
    dna = random_dna(rng, 100_000)
    (fasta := tmp_path / "a.fa").write_text(f">long\n{dna}\n>empty\n>unknown\nNNNNNNNN\n")
    ribolex.scan(["UGCAUG", "ACGU"], fasta, output=tmp_path / "sites.bed")
    rows = [line.split("\t") for line in (tmp_path / "sites.bed").read_text().splitlines()]
    assert [int(row[1]) for row in rows] == [m.start() for m in re.finditer("(?=TGCATG)", dna)]
    assert {(row[0], row[3], float(row[7]), float(row[8])) for row in rows} == {
        ("long", "UGCAUG", round(1000 / 4**6, 4), round(1 / 4**6, 7))
    }
    assert "empty, unknown" in caplog.text and "too common to pass (ACGU)" in caplog.text


def test_a_motifs_sites_and_columns_do_not_depend_on_another_file(cli, tmp_path):
    (tmp_path / "rna.fa").write_text(f">rna\n{'GCA' * 7}{'U' * 12}{'GCA' * 4}UGCAUGCAGC\n")
    (tmp_path / "first.txt").write_text("UUUUUU polyU\n")
    (tmp_path / "second.txt").write_text("UGCAUG fox\n")
    alone = cli("scan", "first.txt", "rna.fa")[1].splitlines()
    assert [int(line.split("\t")[1]) for line in alone] == list(range(21, 28))
    assert {len(line.split("\t")) for line in alone} == {10}
    for other in ("second.txt", "atlas:RBFOX2"):
        both = cli("scan", "first.txt", other, "rna.fa")[1].splitlines()
        assert both[:7] == alone and len(both) > 7
        assert all(len(line.split()) == 10 for line in both)


def test_a_record_too_short_for_a_model_gets_only_the_motifs_sites():
    named = {"model": word_predictor(), "motif": ["ACUAAC"]}
    table = ribolex.scan(named, {"short": WORD[:7], "long": WORD}, control_rate=100)
    assert set(table.filter(record="short")["name"]) == {"ACUAAC"}
    assert table.filter(name="model")["record", "p"].rows() == [("long", None)]


def test_models_keep_their_space_beside_others_or_else_ask_for_one(reference):
    spliced, genomic = word_predictor(space="spliced"), word_predictor()
    assert len(ribolex.scan([spliced, spliced], **reference)) == 12
    assert len(ribolex.scan([spliced, genomic], space="genomic", **reference)) == 8
    with pytest.raises(ribolex.UsageError, match="Pass --space"):
        ribolex.scan([spliced, genomic], **reference)


def test_matches_across_different_junctions_of_two_genes_are_both_listed(tmp_path):
    dna = "C" * 50 + "TGCAT" + "C" * 45 + "G" + "C" * 99 + "G" + "C" * 50
    genes = [(f"g{at}", "1", "+", [(0, 55), (at, at + 30)]) for at in (100, 200)]
    reference = write_reference(tmp_path, {"1": dna}, genes)
    assert ribolex.scan(["UGCAUG"], space="spliced", **reference)["end"].to_list() == [101, 201]


def test_background_sets_the_rate():
    table = ribolex.scan(["UUUUUUUUA"], ["GUUUUUUUUAG"], background=(3, 2, 1, 4))
    assert table["p"].to_list() == [pytest.approx(0.4**8 * 0.3)]


def test_records_with_a_position_give_genomic_sites_and_tracks(tmp_path):
    (fasta := tmp_path / "a.fa").write_text(f">chr5:1000-1012(-)\nG{WORD}NC\n>plain\n{WORD}\n")
    table = ribolex.scan(word_predictor(), fasta, track=tmp_path / "t.bg")
    assert places(table) == [("chr5", 1002, 1011, "-"), ("plain", 0, 9, "+")]
    minus = (tmp_path / "t.minus.bg").read_text()
    assert "chr5\t1006\t1007\t9.00\n" in minus and "chr5\t1001\t" not in minus
    assert "plain\t4\t5\t9.00\n" in (tmp_path / "t.plus.bg").read_text()


def test_protein_motifs_scan_protein():
    motif = Pwm("zinc", np.eye(20)[PROTEIN.encode("CPEC")], PROTEIN)
    assert places(ribolex.scan(motif, {"p": "MKKCPECGKSF"})) == [("p", 3, 7, "+")]


def test_an_empty_motif_file_gives_empty_results(tmp_path):
    (empty := tmp_path / "motifs.meme").write_text(format_meme([], RNA, np.full(4, 0.25)))
    ribolex.scan(empty, [WORD], output=tmp_path / "sites.bed")
    assert (tmp_path / "sites.bed").read_text() == ""
    assert ribolex.compare(empty, [WORD]).is_empty()


@pytest.mark.parametrize(
    ("model", "sequences", "options", "cause"),
    [
        ([WORD], None, {}, "either sequences"),
        ([WORD, "ACGUAC"], [WORD], {"track": "t.bw"}, "takes one model or motif"),
        ([WORD], [WORD], {"background": (1, 2)}, "a number for each"),
        ([WORD], ["ACG"], {}, "nothing to scan"),
        (word_predictor(), [WORD], {"background": (1, 1, 1, 1)}, "is for motifs"),
    ],
)
def test_refusals_leave_no_output(tmp_path, monkeypatch, model, sequences, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ribolex.RibolexError, match=cause):
        ribolex.scan(model, sequences, output="sites.bed", **options)
    assert not list(tmp_path.iterdir())


def test_compare_takes_scaffolds_and_writes_small_p_values_in_full(tmp_path, rng):
    library = [random_dna(rng, 8) for _ in range(100)]
    scaffolds = [
        {"weight": weight, "motifs": [{"matrix": np.eye(4)[RNA.encode(word)].tolist()}]}
        for weight, word in ((2.0, library[3]), (-1.0, library[9]))
    ]
    (path := tmp_path / "scaffolds.json").write_text(json.dumps({"scaffolds": scaffolds}))
    ribolex.compare(path, library, matches=1, output=tmp_path / "matches.tsv")
    table = pl.read_csv(tmp_path / "matches.tsv", separator="\t")
    assert table.columns[:5] == ["query", "target", "offset", "p", "q"]
    assert table["target"].to_list() == [library[i].replace("T", "U") for i in (3, 9)]
    assert table["p"].is_between(1e-6, 1e-4).all()
    aggregate = ribolex.compare(path, library, aggregate=True)
    assert aggregate["target"][0] == table["target"][0]
    assert set(aggregate["query"]) == {"scaffold1.1"}
    path.write_text('{"scaffolds": [{"weight": 1, "motifs": [{"matrix": [[1, 2]]}]}]}')
    with pytest.raises(ribolex.InputError, match="not a whole scaffolds"):
        ribolex.compare(path, library)
