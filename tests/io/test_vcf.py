import gzip

import pytest
from Bio import bgzf
from hypothesis import given
from hypothesis import strategies as st

from ribolex.core.errors import InputError
from ribolex.io.source import Source
from ribolex.io.vcf import read_variants

VCF = f"""##fileformat=VCFv4.3
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tS1
1\t100000\trs1\tA\tG,AT,<DEL>\t.\tPASS\tNOTE=a b\tGT\t0/1
X\t7\t.\tcag\tc,*\t.\t.\t.
X\t8\t.\tG\tG]17:198982]\t.\t.\t.
X\t9\t.\tG\t.\t.\t.\t.
X\t10\t.\tG\tN,G{"A" * 51}\t.\t.\t.
"""


def saved(tmp_path, content):
    (path := tmp_path / "input").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return Source(path)


@pytest.mark.parametrize(
    "content",
    [
        VCF,
        gzip.compress(("\ufeff" + VCF.replace("\n", "\r\n").rstrip()).encode()),
        VCF.replace("\t", "  "),
        VCF.replace("100000", "1e+05").replace("#CHROM", "CHROM"),
    ],
    ids=["clean", "windows", "spaces", "from R"],
)
def test_each_allele_is_a_row_or_is_listed(tmp_path, content):
    source = saved(tmp_path, content)
    variants = read_variants(source)
    assert variants.table.rows() == [
        ("1", 100000, "rs1", "A", "G", 3),
        ("1", 100000, "rs1", "A", "AT", 3),
        ("X", 7, ".", "cag", "c", 4),
    ]
    assert [(skip.line, skip.reason) for skip in variants.ledger.skipped] == [
        (3, "symbolic allele"),
        (4, "symbolic allele"),
        (5, "symbolic allele"),
        (6, "no ALT allele"),
        (7, "allele with an unknown base"),
        (7, "allele of over 50 bases"),
    ]


def test_bgzip_with_a_latin_1_letter(tmp_path):
    with bgzf.BgzfWriter(tmp_path / "CALLS.VCF.GZ") as stream:
        stream.write(b"1\t5\tcaf\xe9\tA\tG\n" * 9000)
    rows = read_variants(tmp_path / "CALLS.VCF.GZ").table.rows()
    assert rows == [("1", 5, "caf\ufffd", "A", "G", line) for line in range(1, 9001)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (b"BCF\2\2\0", "bcftools"),
        (b"\0\1\2", "not plain text"),
        (gzip.compress(VCF.encode())[:-20], "cut off"),
        ("chr1\t5\t9\t.\t0\t+\n", "line 1: expected VCF's columns"),
        (VCF.replace("\t7\t", "\t7.5\t"), "line 4: the pos, '7.5', is not a position"),
        (VCF.replace("100000", "1.23E+08"), "line 3: the pos, '1.23E.08', is not a position"),
    ],
)
def test_faults_are_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_variants(saved(tmp_path, content))


@given(st.integers(0, len(VCF)), st.integers(0, 9), st.binary(max_size=4))
def test_any_bytes_give_variants_or_our_own_error(tmp_path, at, cut, noise):
    try:
        variants = read_variants(
            saved(tmp_path, VCF.encode()[:at] + noise + VCF.encode()[at + cut :])
        )
    except InputError:
        return
    assert variants.table["alt"].str.contains("^(?i)[ACGTU]+$").all()


@pytest.mark.parametrize(
    "header", ["id\twt_exon\tmut_exon", "Name\tReference\tMutant", "A title\nID\tref.seq\talt.seq"]
)
@pytest.mark.parametrize("separator", "\t,;")
def test_tables_of_mutants(tmp_path, header, separator):
    source = saved(tmp_path, f"{header}\nv1\tACGT\tac-u\n\tGG\tNA\n".replace("\t", separator))
    references, mutants = read_variants(source)
    assert references.names.tolist() == ["v1", "seq2"]
    assert (references.strings(), mutants.strings()) == (["ACGU", "GG"], ["ACU", ""])


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("chrom\tpos\tref\talt\nchr1\t2000\tA\tG\n", None),
        ('Gene,Alt Allele,Ref Allele,Position,Chromosome\nQKI,G,A,"2,000",chr1\n', None),
        ("chr1\t1999\t2000\tA\tG\n", "pos=2,base=0"),
        ("c;at;from;to\nchr1;2000;A;G\n", "chrom=c,pos=at,ref=from,alt=to"),
    ],
)
def test_tables_of_variants_by_position(tmp_path, content, columns):
    table = read_variants(saved(tmp_path, content), columns).table
    assert table.select("chrom", "pos", "ref", "alt").rows() == [("chr1", 2000, "A", "G")]
