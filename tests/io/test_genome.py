import gzip
import struct
from contextlib import suppress

import numpy as np
import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from genomes import wrap
from hypothesis import given
from hypothesis import strategies as st

import ribolex
from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError
from ribolex.core.threads import limit_threads
from ribolex.genome.reference import open_reference
from ribolex.io import genome_formats
from ribolex.options.study import ReferenceSettings

LETTERS = "".join(np.random.default_rng(1).choice(list("ACGT"), 700))
GENOME = {"1": LETTERS[:301], "NC_000913.3": "NNNNN" + LETTERS[301:600], "I": LETTERS[600:]}


def fasta(width=60, description=""):
    return "".join(
        f">{name}{description}\n" + "".join(line + "\n" for line in wrap(letters, width))
        for name, letters in GENOME.items()
    )


def two_bit():
    """As UCSC's description of the format has it."""
    index, bodies = b"", b""
    start = 16 + sum(5 + len(name) for name in GENOME)
    for name, letters in GENOME.items():
        index += bytes([len(name)]) + name.encode() + struct.pack("<I", start + len(bodies))
        gap = [1, 0, letters.count("N")] if "N" in letters else [0]
        bodies += struct.pack(f"<{len(gap) + 3}I", len(letters), *gap, 0, 0)
        digits = letters.translate(str.maketrans("TCAGN", "01230"))
        bodies += bytes(int(four.ljust(4, "0"), 4) for four in wrap(digits, 4))
    return struct.pack("<4I", 0x1A412743, 0, len(GENOME), 0) + index + bodies


CLEAN = fasta()
FORMS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bgzip": b"".join(gzip.compress(part.encode()) for part in [*wrap(CLEAN, 100), ""]),
    "2bit": two_bit(),
    "soft-masked": CLEAN.replace("A", "a").replace("G", "g"),
    "RNA letters": CLEAN.replace("T", "U"),
    "descriptions": fasta(description=" dna:chromosome 5'->3' caf\xe9").encode("latin-1"),
    "space before the name": CLEAN.replace(">", "> "),
    "one line each": fasta(10_000),
    "uneven lines": CLEAN.replace("GA", "G\nA"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom and no final newline": "\ufeff" + CLEAN[:-1],
    "blank lines and trailing spaces": "\n" + CLEAN.replace("\n", " \n\n"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=GENOME, keep=False):
        path = tmp_path / "GENOME.FA"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = open_reference(ReferenceSettings.of(genome=path), keep=keep).chromosomes(wanted)
        return {name: RNA.decode(each.codes, for_file=True) for name, each in found}

    return read


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_the_same_wherever_the_pieces_end(read, form, monkeypatch):
    for size, threads, keep in ((7, 1, False), (61, 2, False), (64, 1, True), (10_000, 2, False)):
        monkeypatch.setattr(genome_formats, "PIECE_BYTES", size)
        with limit_threads(threads):
            assert read(FORMS[form], keep=keep) == GENOME


@pytest.mark.parametrize("form", ["clean", "gzip", "2bit", "crlf", "uneven lines"])
def test_each_form_gives_the_same_windows_on_both_strands(tmp_path, form, monkeypatch):
    monkeypatch.setattr(genome_formats, "PIECE_BYTES", 7)  # So that windows span pieces.
    content, path = FORMS[form], tmp_path / "genome"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    sites = [(name, at) for name in GENOME for at in range(12, len(GENOME[name]) - 12, 37)]
    rows = [f"{name}\t{at}\t{at + 1}\t.\t0\t{'+-'[at % 2]}\n" for name, at in sites]
    (peaks := tmp_path / "peaks.bed").write_text("".join(rows))
    ribolex.dataset(peaks, genome=path, window=21, control_method="shuffle", output=tmp_path / "o")
    windows = [(Seq(GENOME[name][at - 10 : at + 11]), at % 2) for name, at in sites]
    expected = [str(each.reverse_complement() if minus else each) for each, minus in windows]
    assert (tmp_path / "o/positive.fa").read_text().splitlines()[1::2] == expected


def test_biopython_reads_the_2bit_sample_alike(tmp_path):
    (tmp_path / "g.2bit").write_bytes(FORMS["2bit"])
    records = SeqIO.parse(tmp_path / "g.2bit", "twobit")
    assert {record.id: str(record.seq) for record in records} == GENOME


def test_chromosomes_come_in_the_callers_spelling_and_nothing_is_written(read, tmp_path):
    assert read(CLEAN, ["chrI", "chr9", "chr1"]) == {"chr1": GENOME["1"], "chrI": GENOME["I"]}
    assert [path.name for path in tmp_path.iterdir()] == ["GENOME.FA"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        (">1\n", "holds no sequence"),
        ("chr1\t5\t9\n", "line 1: expected a FASTA header"),
        (b"\0\1\2", "not plain text"),
        (FORMS["gzip"][:-20], "cut off"),
        (FORMS["2bit"][:-60], "2bit file is compressed, cut off"),
        (FORMS["2bit"][:20], "2bit file is compressed, cut off"),
        (">1\nACGT\nAC>2\nACGT\n", "line 3: '>' stands inside a sequence"),
        (">1\nACGT\n61 ACGT\n", "line 3: '6' is not a nucleotide"),
        (">1\nMKVLE\n", "line 2: 'L' is not a nucleotide"),
        (">1\n" + "ACGT\n" * 50 + "E", "not nucleotides"),
        (">1\n" + "ACGT\n" * 50 + ">2\nAC*T\n", "line 53: '.' is not a nucleotide"),
        (">\nACGT\n", "line 1: this chromosome has no name"),
        (">1\nACGT\n>chr1\nACGT\n", "1 and chr1 name one chromosome"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_faults_name_the_cause(read, content, message):
    with limit_threads(2), pytest.raises(InputError, match=f"GENOME.FA.*{message}"):
        read(content)


@given(st.sampled_from(["clean", "gzip", "2bit"]), st.integers(0, 400), st.binary(max_size=6))
def test_damage_gives_letters_or_our_own_error(read, form, place, written):
    content = FORMS[form].encode() if form == "clean" else FORMS[form]
    with suppress(InputError):
        found = read(content[:place] + written + content[place + len(written) :])
        assert set("".join(found.values())) <= set("ACGTN")
