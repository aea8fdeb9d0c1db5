from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from word_model import opposite, random_dna, word_predictor, write_reference

import ribolex
from ribolex.core.alphabet import PROTEIN
from ribolex.core.sequences import Sequences

WORD = "TACTAACGG"
MODEL = word_predictor(WORD)
FLANK = MODEL.window // 2


@pytest.fixture
def dna(rng):
    """The word is at 400 and at 800, and a run of C at 600."""
    parts = (random_dna(rng, 400), WORD, random_dna(rng, 190), "ACCCCCCA", random_dna(rng, 193))
    return "".join(parts) + WORD + random_dna(rng, 191)


@pytest.fixture
def reference(tmp_path, dna):
    genes = [("a", "1", "+", [(0, 700)]), ("b", "2", "-", [(300, 1000)])]
    return write_reference(tmp_path, {"1": dna, "2": opposite(dna)}, genes)


def plain_delta(left, ref, alt, right):
    windows = Sequences.from_strings(left[-FLANK:] + each + right[:FLANK] for each in (ref, alt))
    return np.diff(MODEL.score(windows, centred=False))[0]


def test_each_kind_of_change_scores_as_by_hand_on_either_strand(dna, reference):
    changes = [(403, "T", "G"), (403, "TA", "GC"), (402, "CTAA", "C"), (403, "T", "TGG")]
    changes += [(0, dna[0], opposite(dna[0]))]
    rows = [("chr1", at + 1, ref, alt) for at, ref, alt in changes]
    rows += [("2", 1001 - at - len(ref), opposite(ref), opposite(alt)) for at, ref, alt in changes]
    table = ribolex.variants(rows, MODEL, null_variants=200, **reference)
    expected = [
        plain_delta(dna[:403], "T", "G", dna[404:]),
        plain_delta(dna[:403], "TA", "GC", dna[405:]),
        plain_delta(dna[:403], "TAA", "", dna[406:]),
        plain_delta(dna[:404], "", "GG", dna[404:]),
        plain_delta("", *changes[-1][1:], dna[1:]),
    ]
    assert table.select("chrom", "pos", "ref", "alt").rows() == rows
    assert table["delta"].to_list() == 2 * expected
    assert table["strand"].to_list() == ["+"] * 5 + ["-"] * 5
    assert table["p"][:5].to_list() == table["p"][5:].to_list()
    assert table["p"][:4].max() < 0.02 < table["p"][4]


def test_outside_genes_the_strand_with_the_larger_change_stands(reference):
    rows = [("1", 804, "T", "G"), ("2", 197, "A", "C"), ("1", 404, "T", "G")]
    table = ribolex.variants(rows, MODEL, null_variants=0, **reference)
    assert table["strand"].to_list() == ["+", "-", "+"]
    assert table["delta"][0] == table["delta"][1] == table["delta_minus"][1] < -1e5
    assert table["delta_minus"].is_null().to_list() == [False, False, True]
    assert table["p"].is_null().all()


def test_every_spelling_of_an_indel_gives_one_score(dna, reference):
    rows = [("1", 600, "AC", "A"), ("1", 603, "CC", "C"), ("1", 604, "CCCA", "CCA")]
    table = ribolex.variants(rows, MODEL, null_variants=50, **reference)
    pair = ribolex.variants([(dna, dna[:601] + dna[602:])], MODEL, null_variants=50)
    assert table.select("delta", "p").rows() == 3 * pair.select("delta", "p").rows()
    assert pair.select("pos", "ref", "alt").rows() == [(606, "C", "-")]


def test_p_values_of_random_changes_are_uniform_and_stand_alone(rng):
    strings = [random_dna(rng, 41) for _ in range(1000)]
    swapped = (rng.choice([base for base in "ACGT" if base != s[20]]) for s in strings)
    pairs = [(s, s[:20] + base + s[21:]) for s, base in zip(strings, swapped, strict=True)]
    p = ribolex.variants(pairs, MODEL)["p"]
    assert 0.03 < (p <= 0.05).mean() < 0.07 and 0.45 < (p <= 0.5).mean() < 0.55
    assert ribolex.variants([(WORD * 2, WORD), pairs[7]], MODEL)["p"][1] == p[7]


def test_rows_that_cannot_be_scored_are_listed(tmp_path, reference, caplog):
    rows = ["1 404 rs1 T G,<DEL>,C", "9 5 . A C", "1 405 . C G", "1 1000 . AA A", "1 405 . a t"]
    (vcf := tmp_path / "calls.vcf").write_text("\n".join(rows).replace(" ", "\t"))
    files = {"output": tmp_path / "effects.tsv", "skipped": tmp_path / "skipped.tsv"}
    models = {"one": MODEL, "two": word_predictor("GGGGGGGGG")}
    ribolex.variants(vcf, models, null_variants=20, **files, **reference)
    written = [line.split("\t")[:5] for line in files["output"].read_text().splitlines()]
    assert written == [
        ["chrom", "pos", "ref", "alt", "model"],
        *(
            ["1", *row.split(), name]
            for row in ("404 T G", "404 T C", "405 a t")
            for name in models
        ),
    ]
    assert files["skipped"].read_text().splitlines()[1:] == [
        "1:404:T><DEL>\t1\tsymbolic allele",
        "9:5:A>C\t2\tchromosome not in the genome",
        "1:405:C>G\t3\tREF disagrees with the genome",
        "1:1000:AA>A\t4\tpast the end of the chromosome",
    ]
    assert "line 3: 1:405:C>G: REF disagrees" in caplog.text


def test_refusals(reference):
    with pytest.raises(ribolex.InputError, match="assembly"):
        ribolex.variants([("1", 405, "C", "G")], MODEL, **reference)
    with pytest.raises(ribolex.InputError, match="chrUn"):
        ribolex.variants([("chrUn", 405, "C", "G")], MODEL, **reference)
    with pytest.raises(ribolex.UsageError, match="--genome"):
        ribolex.variants([("1", 405, "A", "G")], MODEL)
    with pytest.raises(ribolex.InputError, match="whole sequences"):
        ribolex.variants([("A", "G")], MODEL)
    with pytest.raises(ribolex.InputError, match="protein model"):
        ribolex.variants(
            [(WORD, WORD)],
            replace(MODEL, members=[SimpleNamespace(alphabet=PROTEIN, reach=4, min_length=9)]),
        )


def test_mutagenesis_agrees_with_variants_and_shows_in_a_notebook(dna):
    letters = dna[370:430] + "N"
    seen = ribolex.inspect(MODEL, letters)
    pairs = [(letters, letters[:i] + base + letters[i + 1 :]) for i in range(60) for base in "ACGT"]
    deltas = ribolex.variants(pairs, MODEL, null_variants=0)["delta"].to_numpy()
    np.testing.assert_equal(seen.deltas, [*deltas.reshape(60, 4), [np.nan] * 4])
    assert seen.sites.select("start", "end").rows() == [(30, 39)]
    assert seen.table().row(34)[:3] == (34, "A", 9)
    page = ElementTree.fromstring(f"<p>{seen._repr_html_()}</p>")
    assert len(page.findall("figure/{*}svg")) == 3
    assert seen.table()["paired"][:60].is_between(0, 1).all()


def test_a_panels_rows_are_the_same_beside_others_of_the_same_names(reference):
    calls, options = (
        [("1", 404, "T", "G"), ("1", 804, "T", "G")],
        {"null_variants": 50, **reference},
    )
    named = {"word": MODEL, "one": [WORD], "again": [WORD, "GGGGGGGGG"]}
    together = ribolex.variants(calls, named, **options)["pos", "model", "delta", "p"].rows()
    alone = [ribolex.variants(calls, dict([each]), **options) for each in named.items()]
    rows = [row for table in alone for row in table["pos", "model", "delta", "p"].rows()]
    assert sorted(together) == sorted(rows) and len(rows) == 6


def test_inspect_takes_motifs_and_shows_the_best(dna):
    letters = dna[380:430]
    seen = ribolex.inspect(["GGGGGGGGG", WORD], letters)
    assert seen.sites.sort("score")["start", "end"].row(-1) == (20, 29)
    assert seen.scores.argmax() == 24
    pair = [(letters, letters[:23] + "G" + letters[24:])]
    assert seen.deltas[23, 2] == pytest.approx(ribolex.variants(pair, [WORD])["delta"][0])
