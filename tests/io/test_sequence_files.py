"""FASTA and sequence tables, as users save them."""

import codecs
import gzip
import io
from contextlib import suppress

import pytest
from Bio import bgzf
from hypothesis import given
from hypothesis import strategies as st

from ribolex.core.alphabet import PROTEIN, RNA
from ribolex.core.errors import InputError
from ribolex.core.loci import Region
from ribolex.core.sequences import Sequences
from ribolex.io.fasta import format_fasta, read_fasta
from ribolex.io.sequences import load_labelled

FASTA = b">a\nACGUACGU\n>b\nGGGUUU\n"
TABLE = b"name,sequence,label\na,ACGUACGU,1\nb,GGGUUU,0\n"

ANY_TEXT = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "bom": lambda text: codecs.BOM_UTF8 + text,
    "no final newline": lambda text: text.rstrip(),
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
    "trailing spaces": lambda text: text.replace(b"\n", b"  \n"),
    "gzip": gzip.compress,
    "several gzip members": lambda text: gzip.compress(text[:9]) + gzip.compress(text[9:]),
}


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "INPUT.TXT").write_bytes(data)
        records, labels = load_labelled(tmp_path / "INPUT.TXT", RNA)
        return records.sequences, labels

    return load


def assert_clean(sequences):
    assert (list(sequences.names), sequences.strings()) == (["a", "b"], ["ACGUACGU", "GGGUUU"])


@pytest.mark.parametrize("text", [FASTA, TABLE])
@pytest.mark.parametrize("form", ANY_TEXT)
def test_any_text_reads_as_clean(load, text, form):
    assert_clean(load(ANY_TEXT[form](text))[0])


@pytest.mark.parametrize("text", [FASTA, TABLE])
def test_bgzip_reads_as_clean(tmp_path, text):
    with bgzf.BgzfWriter(tmp_path / "INPUT.GZ") as stream:
        stream.write(text[:-7] + b" " * 70_000 + text[-7:])
    assert_clean(load_labelled(tmp_path / "INPUT.GZ", RNA)[0].sequences)


def test_a_latin_1_letter_spoils_only_itself_in_a_table(load):
    sequences, _ = load(TABLE.replace(b"\na,", b"\ncaf\xe9,"))
    assert list(sequences.names) == ["caf\ufffd", "b"]
    assert sequences.strings() == ["ACGUACGU", "GGGUUU"]


@pytest.mark.parametrize("separator", "\t,")
def test_a_table_of_peptides_and_numbers_is_no_peak_file(tmp_path, separator):
    text = "name,sequence,length,label\na,SIINFEKL,8,1\n".replace(",", separator)
    (tmp_path / "input").write_text(text)
    assert load_labelled(tmp_path / "input", PROTEIN)[0].sequences.strings() == ["SIINFEKL"]


def test_standard_input_may_be_gzipped(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(FASTA))))
    assert_clean(load_labelled("-", RNA)[0].sequences)


@pytest.mark.parametrize(
    "text",
    [
        b">a\nacgtACGU\n>b\nggguTT\n",
        b">a\nACG\nUAC\nGU\n>b\nGGG UUU\n",
        b"> a\nACGUACGU\n>b the second\tone\nGGGUUU\n",
        b"; a comment\n>a\nACGUACGU\n>b\nGGGUUU\n",
    ],
)
def test_fasta_forms_read_as_clean(load, text):
    assert_clean(load(text)[0])


def test_odd_records_stay_separate_and_in_order(load):
    sequences, _ = load(b">x\nACRY\n>x\n>caf\xe9\nNN\n>\nA\n")
    assert list(sequences.names) == ["x", "x", "caf\ufffd", "seq4"]
    assert sequences.strings() == ["ACNN", "", "NN", "A"]
    assert sequences.lines.tolist() == [1, 3, 4, 6]


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(b",", b"\t"),
        TABLE.replace(b",", b";"),
        b"Name, SEQUENCE ,Label\na, ACGUACGU ,TRUE\nb,GGGUUU,FALSE\n",
        b"My sequence list,,\n,,\nid,seq,class\na,ACGUACGU,bound\n,,\nb,GGGUUU,Unbound\n",
        b"sep=;\nname;sequence;label\na;ACGUACGU;1,0\nb;GGGUUU;0,0\n",
        b",name,sequence,label\n0,a,ACGUACGU,1.0\n1,b,GGGUUU,0.0\n",
        b'"name"\t"sequence"\t"label"\n"1"\t"a"\t"ACGUACGU"\t1\n"2"\t"b"\t"GGGUUU"\t0\n',
        b'"name" "sequence" "label"\n"1" "a" "ACGUACGU" 1\n"2" "b" "GGGUUU" 0\n',
        b'name,sequence,label,note\na,ACGUACGU,1,"two\nlines, with a comma"\nb,GGGUUU,0\n',
        b"name,sequence,label\na,ACGUACGU,1\nname,sequence,label\nb,GGGUUU,0\n",
    ],
)
def test_table_forms_read_as_clean(load, text):
    sequences, labels = load(text)
    assert_clean(sequences)
    assert labels.tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (gzip.compress(FASTA * 50)[:-12], "cut off"),
        (bytes(range(256)), "not plain text"),
        (FASTA.decode().encode("utf-16"), "UTF-8"),
        (b"Dear colleague\n", "not FASTA"),
        (b"##fileformat=VCFv4.2\n", "a VCF"),
        (b"chr1\t5\t9\n", "peaks"),
        (b">a\nACGU\n>b\nAC\nMKLE\n", "line 5.*--alphabet protein"),
        (b">a\nACGU>b\nACGU\n", "line 2.*'>'"),
        (b"sequence,label\nACGU,1\nACGU,maybe\n", "line 3.*'maybe'"),
        (b"name,sequence\na,b,ACGU\nc,ACGU\n", "line 2.*3 cells"),
        (b'name,sequence\n"a,ACGU\nb,ACGU\nc",ACGU\n', "line 2.*quotation mark"),
        (b"sequence\n", "no rows"),
    ],
)
def test_bad_files_are_named_with_the_cause(load, text, message):
    with pytest.raises(InputError, match=f"INPUT.TXT.*{message}"):
        load(text)


def test_a_folder_and_a_missing_file_are_told_apart(tmp_path):
    with pytest.raises(InputError, match="folder"):
        load_labelled(tmp_path, RNA)
    with pytest.raises(InputError, match="no such file"):
        load_labelled(tmp_path / "absent", RNA)


def test_headers_give_place_frame_and_gene_and_are_written_back(load):
    text = (
        b">chr1:100-104(-) phase=2 chrom=chr1 gene=G region=cds\nACGT\n"
        b">x chrom=2 locus=2:10-32(+) blocks=10-12,30-32\nACGT\n"
    )
    sequences, _ = load(text)
    assert sequences.loci.describe() == ["chr1:100-104(-)", "2:10-32(+)"]
    assert (sequences.phases[0], sequences.genes[0], sequences.regions[0]) == (2, "G", Region.CDS)
    assert format_fasta(sequences).encode() == text


def test_a_position_counted_from_one_is_told_by_the_length(load):
    sequences, _ = load(b">chr1:101-104(+)\nACGU\n>chr1:1-900(+)\nACGU\n")
    assert sequences.loci.describe()[0] == "chr1:100-104(+)"
    assert sequences.loci.placed.tolist() == [True, False]


@pytest.mark.parametrize("blocks", [b"30-32,10-12", b"10-12,11-13"])
def test_blocks_out_of_order_give_no_position(load, blocks):
    sequences, _ = load(b">2:10-32(+) blocks=%s\nACGU\n" % blocks)
    assert (sequences.loci.chroms.tolist(), sequences.loci.placed.tolist()) == (["2"], [False])


@given(st.dictionaries(st.from_regex(r"[!-~]{1,9}", fullmatch=True), st.text("ACGUN"), min_size=1))
def test_fasta_round_trip(tmp_path, records):
    path = tmp_path / "round.fa"
    path.write_text(format_fasta(Sequences.from_strings(records.values(), names=records)))
    back = read_fasta(path)
    assert dict(zip(back.names, back.strings(), strict=True)) == records


@given(
    st.sampled_from([FASTA, TABLE, gzip.compress(FASTA), b""]),
    st.integers(0, 45),
    st.binary(max_size=9),
)
def test_any_bytes_give_records_or_our_own_error(load, text, place, noise):
    with suppress(InputError):
        sequences, _ = load(text[:place] + noise + text[place:])
        assert sequences.codes.max(initial=0) <= RNA.size
