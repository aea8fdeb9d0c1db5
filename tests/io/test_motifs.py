import gzip

import numpy as np
import pytest
from Bio import motifs as bio
from hypothesis import given
from hypothesis import strategies as st

from ribolex.core.alphabet import PROTEIN, RNA
from ribolex.core.errors import InputError
from ribolex.core.motif import Pwm
from ribolex.io.motifs import format_meme, parse_motifs, read_motifs
from ribolex.io.source import Source

COUNTS = np.array([[8, 1, 1, 0], [0, 0, 10, 0], [2, 2, 1, 5]])
ROWS = "0.8 0.1 0.1 0\n0 0 1 0\n0.2 0.2 0.1 0.5\n"
MEME = f"MEME version 4\n\nALPHABET= ACGT\n\nMOTIF m1 FOX\nletter-probability matrix: w= 3\n{ROWS}"
FORMS = {
    "meme": (MEME, "m1", "FOX"),
    "meme of counts": (MEME.replace(ROWS, "8 1 1 0\n0 0 10 0\n2 2 1 5\n"), "m1", "FOX"),
    "full meme": (
        "MEME version 5.4.1\nALPHABET= ACGU\n****\nMOTIF AGU MEME-1\twidth =  3  sites = 10\n"
        "log-odds matrix: alength= 4 w= 3\n 168 -132 -132 -997\n-997 -997 200 -997\n1 1 1 1\n----\n"
        f"\tMotif AGU MEME-1\nletter-probability matrix: alength= 4 w= 3 nsites= 10\n{ROWS}----\n",
        "AGU",
        "MEME-1",
    ),
    "streme": (
        'MEME version 5.4.1\nALPHABET "RNA" RNA-LIKE\nA "Adenine" CC0000\nEND ALPHABET\n'
        f"MOTIF 1-AGU STREME-1\nletter-probability matrix: alength= 4 w= 3 P= 1e-9\n{ROWS}***\n",
        "1-AGU",
        "STREME-1",
    ),
    "homer": (
        f">AGT\t1-AGT,BestGuess:a b\t5.1\t-30.2\t0\tT:9(5%)\n{ROWS}",
        "1-AGT,BestGuess:a b",
        "",
    ),
    "jaspar": (">MA1 FOX\nA [8 0 2]\nC [1 0 2]\nG [ 1 10 1 ]\nT [0 0 5]\n", "MA1", "FOX"),
    "numbered rows": (
        ">m1\nID\tA\tC\tG\tU\n0\t8\t1\t1\t0\n1\t0\t0\t10\t0\n2\t2\t2\t1\t5\n",
        "m1",
        "",
    ),
    "jaspar in another order": (">MA1\nu 0 0 5\na 8 0 2\nc 1 0 2\ng 1 10 1\n", "MA1", ""),
    "bare counts": ("8 0 2\n1 0 2\n1 10 1\n0 0 5\n", "file", ""),
    "transfac": (
        "AC  M1\nXX\nID  FOX\nPO  a c g t\n01  8 1 1 0 A\n02  0 0 10 0 G\n03  2 2 1 5 N\nXX\n//\n",
        "M1",
        "FOX",
    ),
    "cisbp": (
        "RBP Name\tX\nMotif\tM0\nPos\tA\tC\tG\tU\n\nRBP Name\tFOX\nMotif\tM1\nPos\tA\tC\tG\tU\n"
        "1\t.8\t.1\t.1\t0\n2\t0\t0\t1\t0\n3\t.2\t.2\t.1\t.5\n",
        "M1",
        "FOX",
    ),
    "one cisbp table": ("Pos,A,C,G,U\n1,8,1,1,0\n2,0,0,10,0\n3,2,2,1,5\n", "file", ""),
}


def parse(text):
    return parse_motifs(text, Source("file.txt"))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("windows", [False, True])
def test_every_format_gives_the_same_matrix(tmp_path, form, windows):
    text, name, alias = FORMS[form]
    saved = ("\ufeff" + text.replace("\n", " \r\n\r\n").rstrip()).encode()
    (path := tmp_path / "file.TXT").write_bytes(gzip.compress(saved) if windows else text.encode())
    (motif,) = read_motifs(path)
    assert (motif.name, motif.alias, motif.alphabet) == (name, alias, RNA)
    np.testing.assert_allclose(motif.matrix, COUNTS / 10)


def test_four_by_four_matrices_are_read_the_right_way_up():
    homer = ">AGTC\tm\t5\n1 0 0 0\n0 0 1 0\n0 0 0 1\n0 1 0 0\n"
    jaspar = ">m\n9 0 0 0\n0 0 0 9\n0 9 0 0\n0 0 9 0\n"
    assert [parse(text)[0].best_word for text in (homer, jaspar)] == ["AGUC", "AGUC"]


@pytest.mark.parametrize(
    "text", ["# known\nTGCAtg RBFOX2\nACUAAY\tQKI\n", "protein,motif\nRBFOX2,UGCAUG\nQKI,ACTAAY\n"]
)
def test_words_may_have_names_on_either_side(text):
    fox, qki = parse(text)
    assert [(m.name, m.alias) for m in (fox, qki)] == [("UGCAUG", "RBFOX2"), ("ACUAAY", "QKI")]
    assert qki.matrix[-2:].tolist() == [[1, 0, 0, 0], [0, 0.5, 0, 0.5]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HuR UUUUU\n", [("UUUUU", "HuR")]),
        ("UUUUU HuR\n", [("UUUUU", "HuR")]),
        ("UGCAUG FOX motif\nACUAAY QKI\n", [("UGCAUG", "FOX motif"), ("ACUAAY", "QKI")]),
    ],
)
def test_a_name_passes_for_neither_a_word_nor_a_header(text, expected):
    assert [(motif.name, motif.alias) for motif in parse(text)] == expected


@given(st.sampled_from([RNA, PROTEIN]), st.lists(st.integers(1, 20), max_size=3), st.integers(0, 9))
def test_meme_round_trip(alphabet, widths, seed):
    rng, flat = np.random.default_rng(seed), np.full(alphabet.size, 1 / alphabet.size)
    motifs = [
        Pwm(f"m{i}", rng.dirichlet(10 * flat, width), alphabet, "X", 7, -900.5)
        for i, width in enumerate(widths)
    ]
    for written, read in zip(motifs, parse(format_meme(motifs, alphabet, flat)), strict=True):
        assert (read.name, read.alias, read.alphabet, read.sites) == (
            written.name,
            "X",
            alphabet,
            7,
        )
        assert read.log10_evalue == pytest.approx(-900.5, abs=0.03)
        np.testing.assert_allclose(read.matrix, written.matrix, atol=1e-5)


def test_biopython_reads_our_meme(tmp_path):
    text = format_meme([Pwm("a b", COUNTS / 10, sites=10)], RNA, np.full(4, 0.25))
    (path := tmp_path / "motifs.meme").write_text(text)
    with path.open() as stream:
        (motif,) = bio.parse(stream, "minimal")
    assert motif.name == "a_b"
    assert [list(motif.counts[letter]) for letter in "ACGU"] == COUNTS.T.tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MEME[:-16], "line 5: the matrix should have 3 rows"),
        (MEME.replace("0 0 1 0", "0 0 1"), "4 numbers at each position"),
        (MEME.replace("0 0 1 0", "0 0 0 0"), "every letter is 0"),
        (MEME.replace("0 0 1 0", "0 -1 1 1e999"), "neither counts nor probabilities"),
        (MEME.replace("ACGT", "ACGTm1"), "has the letters"),
        (MEME.replace("MOTIF m1 FOX", ""), "no MOTIF line"),
        (">m\nA 1 2\nC 1\nG 1 2\nT 1 2\n", "differ in length"),
        (">seq1\nACGUACGU\n", "line 2: this looks like FASTA"),
        ("chr1\t10\t20\n", "line 1: this is no motif"),
        ("A" * 101, "limit of 100 positions"),
        ("# nothing\n", "nothing but comments"),
    ],
)
def test_faults_are_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)


@given(st.sampled_from(sorted(FORMS)), st.data())
def test_damaged_files_give_motifs_or_our_own_error(form, data):
    text = FORMS[form][0]
    for _ in range(3):
        at, cut = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 8))
        text = text[:at] + data.draw(st.text("\n\t >-.e0²A[", max_size=3)) + text[at + cut :]
    try:
        motifs = parse(text)
    except InputError:
        return
    for motif in motifs:
        np.testing.assert_allclose(motif.matrix.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("formats/motifs/SRF.pfm", "pfm"),
        ("formats/motifs/jaspar.txt", "jaspar"),
        ("formats/motifs/transfac.dat", "transfac"),
        ("formats/motifs/homer.txt", "pfm-four-columns"),
        ("formats/motifs/minimal_test.meme", "minimal"),
        ("formats/motifs/minimal_test_rna.meme", "minimal"),
    ],
)
def test_real_files_read_as_biopython_reads_them(data, name, form):
    with (data / name).open() as stream:
        expected = bio.parse(stream, form)
    for ours, theirs in zip(read_motifs(data / name), expected, strict=True):
        shares = np.array([theirs.pwm[letter] for letter in sorted(theirs.alphabet)]).T
        # Biopython turns MEME's probabilities into whole counts.
        np.testing.assert_allclose(ours.matrix, shares, atol=0.05 if form == "minimal" else 1e-9)


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("formats/motifs/cisbp.txt", "Pos"),
        ("formats/motifs/meme.out", "letter-probability"),
        ("formats/motifs/meme_full.txt", "letter-probability"),
        ("motifs/attract.transfac", "P0"),
        ("motifs/catrapid.meme", "MOTIF"),
        ("motifs/ray2013.meme", "MOTIF"),
    ],
)
def test_no_motif_of_a_real_file_is_lost(data, name, mark):
    assert len(read_motifs(data / name)) == ("\n" + (data / name).read_text()).count("\n" + mark)
