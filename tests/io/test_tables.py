"""Tables as peak callers write them: the right loci and ranks, or a refusal that names the cure."""

import csv
import gzip
import io
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter

from ribolex.core.alphabet import RNA
from ribolex.core.axis import Axis, chromosome_key
from ribolex.core.errors import InputError, UsageError
from ribolex.io.fasta import read_fasta
from ribolex.io.motifs import read_motifs
from ribolex.io.peaks import read_peaks
from ribolex.io.sequences import kind_of, read_labels, read_sequence_table
from ribolex.io.source import Source

LOCI = ["chr1:1200-1240(+)", "chr2:3000-3040(-)"]
"""In each file below, the second is the stronger."""
LETTERS = "ACGT" * 10


def source(text, name="input.txt"):
    """Bars stand for tabs."""
    return Source(name, text if isinstance(text, bytes) else text.replace("|", "\t").encode())


def cure(message):
    """The value of the `--columns` line that ends a refusal."""
    return shlex.split(str(message).rpartition("--columns ")[2])[0]


def assert_right(peaks):
    assert peaks.loci.describe() == LOCI
    assert "strength" not in peaks.files[0].refusals
    assert peaks.strengths[1] > peaks.strengths[0]


READ_AS_THEY_ARE = {
    "strand second": "Chr|Strand|Start|End|Reads\nchr1|+|1200|1240|5\nchr2|-|3000|3040|50\n",
    "PARalyzer": "Chromosome,Strand,ClusterStart,ClusterEnd,ClusterID,ClusterSequence,ReadCount,"
    f"ModeScore\nchr1,+,1201,1240,G1,{LETTERS},5,0.9\nchr2,-,3001,3040,G2,{LETTERS},50,0.7\n",
    "MACS": "# MACS\n# d = 200\n\nchr|start|end|length|pileup|-log10(pvalue)|fold_enrichment|way\n"
    "chr1|1201|1240|40|12|6.5|2.5|+\nchr2|3001|3040|40|90|60.5|12.5|-\n",
    "Skipper": "chr|start|end|name|score|strand|chrom|input_sum|enrichment_l2or_min|"
    "enrichment_l2or_mean\nchr1|1200|1240|1|0|+|chr1|20|1|1.5\nchr2|3000|3040|2|0|-|chr2|1|6|6.5\n",
    "DESeq2": "ChrName,peak_start,peak_end,gene_start,strand,log2FoldChange,padj\n"
    "chr1,1200,1240,7,1,1.5,NA\nchr2,3000,3040,9,-1,4,1e-9\n",
    "p values": "chrom|start|end|strand|P-value\nchr1|1200|1240|+|0.04\nchr2|3000|3040|-|1e-9\n",
    "log10 p": "chrom|start|end|strand|log10(p)\nchr1|1200|1240|+|-1.5\nchr2|3000|3040|-|-9\n",
    "thousands": "chr1|1200|1240|a|30|+\nchr2|3000|3040|b|2,000|-\n",
    "decimal commas": "chr1;1200;1240;a;2,125;+\nchr2;3000;3040;b;3,5;-\n",
    "loci": "Locus,Score\nchr1:1200-1240(+),5\nchr2:3000-3040(-),50\n",
    "a title": "Table 2. Peaks of 2 replicates,,,\nChr.,Start (hg19),End (hg19),Strand,Reads\n"
    'chr1,"1,200","1,240",+,5\nchr2,"3,000","3,040",-,50\n',
    "GFF": "##gff-version 3\nchr1|x|peak|1201|1240|5|+|.|ID=a\nchr2|x|peak|3001|3040|9|-|.|ID=b\n",
    "capped p": "chr1|1200|1240|400|3.5|+\nchr2|3000|3040|400|4.5|-\n",
    "genes after BED6": "chr1|1200|1240|a|5|+|QKI|CDS\nchr2|3000|3040|b|9|-|FUS|UTR\n",
}
RANKED_ONCE_TOLD = {
    "POSTAR": "chr1|1200|1240|a|+|X|iCLIP|HeLa|GSE0|3\nchr2|3000|3040|b|-|X|iCLIP|HeLa|GSE0|30\n",
    "Skipper's counts": "chr1|1200|1240|a|0|+|40|45|1\nchr2|3000|3040|b|0|-|2|90|1\n",
    "p in column 5": "chr1|1200|1240|a|0.04|+\nchr2|3000|3040|b|1e-9|-\n",
    "numbers after BED6": "chr1|1200|1240|a|40|+|QKI|5\nchr2|3000|3040|b|39|-|FUS|50\n",
    "two fold changes": "chr|start|end|strand|log2FC_1|log2FC_2\n"
    "chr1|1200|1240|+|1|2\nchr2|3000|3040|-|4|5\n",
}


@pytest.mark.parametrize("form", READ_AS_THEY_ARE)
def test_layouts_that_explain_themselves(form):
    assert kind_of(source(READ_AS_THEY_ARE[form])) == "peaks"
    assert_right(read_peaks(source(READ_AS_THEY_ARE[form])))


@pytest.mark.parametrize("form", RANKED_ONCE_TOLD)
def test_an_uncertain_rank_is_refused_with_its_cure(form):
    peaks = read_peaks(source(RANKED_ONCE_TOLD[form]))
    assert peaks.loci.describe() == LOCI
    assert {"log2fc", "log10p", "strength"} <= peaks.files[0].refusals.keys()
    assert_right(
        read_peaks(source(RANKED_ONCE_TOLD[form]), cure(peaks.files[0].refusals["strength"]))
    )


@pytest.mark.parametrize(("least", "refused"), [(0.05, False), (1e-9, True)])
def test_scores_from_0_to_1_are_told_from_p_values(least, refused):
    text = "".join(f"c|5|9|a|{value}|+\n" for value in (0.9, 0.5, 0.2, least))
    assert ("strength" in read_peaks(source(text)).files[0].refusals) == refused


def test_a_peak_number_is_not_the_start():
    rows = "chr1|1|1201|1240|+|2.9\nchr2|2|3001|3040|-|8.6\n"
    headed = source("replicon|peak_id|peak_start|peak_end|peak_strand|fold_change\n" + rows)
    assert read_peaks(headed).files[0].reading.base_assumed
    assert_right(read_peaks(headed, "base=1"))
    with pytest.raises(InputError, match="column 2 to 3, or from column 3 to 4") as refusal:
        read_peaks(source(rows), "fold=6")
    assert_right(read_peaks(source(rows), cure(refusal.value) + ",base=1"))


@pytest.mark.parametrize(
    "text", ["chr1|+|1200|1240\nchr2|-|3000|3040\n", "585|chr1|1200|1240|+\n585|chr2|3000|3040|-\n"]
)
def test_another_order_without_headings_is_refused_with_its_cure(text):
    with pytest.raises(InputError, match="not in BED's order") as refusal:
        read_peaks(source(text))
    assert read_peaks(source(text), cure(refusal.value)).loci.describe() == LOCI


def test_a_list_of_loci():
    assert read_peaks(source("chr1:1,200-1,240(+)\nchr2:3000-3040:-\n")).loci.describe() == LOCI


def test_what_was_read_is_told(caplog):
    with caplog.at_level("INFO", "ribolex"):
        reading = read_peaks(source(READ_AS_THEY_ARE["p values"])).files[0].reading
    assert [(column.role, column.number) for column in reading.columns] == [
        ("chrom", 1), ("start", 2), ("end", 3), ("strand", 4), ("p", 5)
    ]  # fmt: skip
    assert "A lower value in 'P-value' is a stronger peak" in caplog.text


def test_normalized_eclip_gets_encodes_rule():
    rows = [(400, 4.5), (3.25, 3.0), (12.5, -3.5), (1.25, 5.5), (9.5, 2.75)]
    peaks = read_peaks(
        source("".join(f"c|{i}00|{i}40|{p}|{fc}|+\n" for i, (p, fc) in enumerate(rows, 1)))
    )
    assert peaks.insignificant.tolist() == [False, False, True, True, True]


def test_blocks_are_found_by_heading():
    text = (
        '"","chr","chromStart","chromEnd","blockSizes","blockStarts"\n"1","c",10,90,"5,10","0,70"\n'
    )
    loci = read_peaks(source(text)).loci
    assert (loci.starts.tolist(), loci.ends.tolist()) == ([10, 80], [15, 90])


def test_a_workbook_keeps_small_p_values_and_asks_which_sheet(tmp_path):
    rows = [("Table S1",), (), ("chr", "start", "end", "strand", "p")]
    rows += [("chr1", 1200, 1240, "+", 1e-12), ("chr2", 3000, 3040, "-", 1e-30)]
    for names in (["Notes", "QKI"], ["FUS", "QKI"]):
        with xlsxwriter.Workbook(tmp_path / f"{names[0]}.xlsx") as book:
            for name in names:
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows[:1] if name == "Notes" else rows):
                    sheet.write_row(number, 0, row)
    assert kind_of(Source(tmp_path / "Notes.xlsx")) == "peaks"
    assert_right(peaks := read_peaks(tmp_path / "Notes.xlsx"))
    assert (peaks.log10p.tolist(), peaks.lines.tolist()) == ([12, 30], [4, 5])
    with pytest.raises(InputError, match="'FUS', 'QKI'") as refusal:
        read_peaks(tmp_path / "FUS.xlsx")
    assert_right(read_peaks(tmp_path / "FUS.xlsx", cure(refusal.value)))


def test_bigbed(capfd):
    assert_right(read_peaks(path := Path(__file__).parents[1] / "stored" / "peaks.bb"))
    whole = path.read_bytes()
    for size in (10, len(whole) // 2):
        with pytest.raises(InputError, match="bigBed is cut off"):
            read_peaks(source(whole[:size]))
    assert not capfd.readouterr().err


def test_plain_text_called_gz(tmp_path):
    (tmp_path / "p.bed.gz").write_bytes(source(READ_AS_THEY_ARE["thousands"]).content)
    assert_right(read_peaks(tmp_path / "p.bed.gz"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (gzip.compress(b"BAM\1\0\0"), "BAM"),
        (b"\x26\xfc\x8f\x88\4\0", "bigWig"),
        ("chr1\t5\t9\n".encode("utf-16"), "UTF-16"),
        ("track type=bedGraph\nchr1|5|9|2\n", "bedGraph"),
        ("c|5|9|2\nc|9|12|3\nc|12|20|1\n", "bedGraph"),
        (b"PK\3\4\0\0", "zip archive"),
        ("chr|left|right\nc|5|9\n", "headings are chr, left, right.*--columns start=NAME,end=NAME"),
        ("chr|start|peak_start|end\nc|5|6|9\n", "several columns may hold the start"),
        ("c|5|9|a|7|+\nc|5|9|a|high|+\n", "line 2: the score, 'high', is not a number"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_peaks(source(text))


@pytest.mark.parametrize("columns", ["chrom", "colour=2", "base=2"])
def test_a_faulty_columns_option_is_a_usage_error(columns):
    with pytest.raises(UsageError, match="--columns"):
        read_peaks(source("c|5|9\n"), columns)


HEADINGS = {
    "chrom": ["chrom", "#chr", "Chromosome", "ChrName", "seqnames", "Contig", "Where"],
    "start": ["start", "chromStart", "peak_start", "ClusterStart", "Start position", "left"],
    "end": ["end", "chromEnd", "Peak End", "ClusterEnd", "stop", "right"],
    "strand": ["strand", "Strand", "peak_strand", "sense"],
    "score": ["score", "log2FoldChange", "Reads"],
}
EXTRAS = ["peak_id", "peak", "gene_start", "txEnd", "thickStart", "rank", "n", "gene", "position"]


def test_any_order_gives_the_same_loci_or_a_refusal(rng):
    read = 0
    for _ in range(300):
        count, prefix = rng.integers(1, 6), rng.choice(["chr", ""])
        starts = rng.integers(1, 10 ** rng.integers(2, 8), count)
        signs = [["+", "-"], ["1", "-1"]][rng.integers(2)]
        truth = {
            "chrom": [f"{prefix}{each}" for each in rng.integers(1, 23, count)],
            "start": starts,
            "end": starts + rng.integers(20, 90, count),
            "strand": [signs[row % 2] for row in range(count)],
            "score": rng.integers(2, 99, count),
        }
        table = {rng.choice(HEADINGS[role]): cells for role, cells in truth.items()}
        for extra in rng.choice(EXTRAS, rng.integers(4), replace=False):
            table[extra] = (
                ["A, b; c"] * count if extra == "gene" else rng.integers(9999, size=count)
            )
        headings, text = rng.permutation(list(table)).tolist(), io.StringIO()
        writer = csv.writer(text, delimiter=rng.choice(list("\t,; ")), quoting=int(rng.integers(2)))
        writer.writerows([headings, *zip(*(table[each] for each in headings), strict=True)])
        try:
            loci = read_peaks(source(text.getvalue())).loci
        except InputError as refusal:
            assert "--columns" in str(refusal), text.getvalue()
            assert {"Where", "left", "right"} & set(headings), text.getvalue()
            continue
        read += 1
        found = (loci.chroms.tolist(), loci.starts.tolist(), loci.ends.tolist())
        assert found == (truth["chrom"], starts.tolist(), truth["end"].tolist()), text.getvalue()
        # Under an unknown heading, 1 and -1 may be anything, so the peaks have no strand.
        unread = "sense" in headings and signs[0] == "1"
        assert loci.strands.tolist() == [0 if unread else 1 - row % 2 * 2 for row in range(count)]
    assert read > 150


@pytest.mark.parametrize("heading", ["target", "y", "group"])
def test_labels_under_another_heading_are_not_all_bound(heading):
    text = source(f"seq,{heading}\nACGUAC,1\nGGGUUU,0\n")
    with pytest.raises(InputError, match=f"'{heading}' holds nothing but 0 and 1") as refusal:
        read_labels(read_sequence_table(text, RNA)[1])
    labels = read_labels(read_sequence_table(text, RNA, cure(refusal.value))[1])
    assert labels.tolist() == [True, False]
    assert read_labels(read_sequence_table(text, RNA, "label=none")[1]) is None


@pytest.mark.parametrize("text", ["1|ACGUAC\n0|GGGUUU\n", "seq,y\nACGUAC,0\nGGGUUU,0\n"])
def test_labels_in_place_of_names_or_all_unbound_are_noticed(text):
    with pytest.raises(InputError, match="may say which rows are bound"):
        read_labels(read_sequence_table(source(text), RNA)[1])


def test_names_and_sequences_without_headings():
    text = source(f"chr1:100-140(+)|{LETTERS}\nchr1:900-940(-)|{LETTERS}\n")
    assert kind_of(text) == "table"
    assert read_sequence_table(text, RNA)[0].loci.describe() == [
        "chr1:100-140(+)",
        "chr1:900-940(-)",
    ]


def test_an_unavailable_sequence_is_empty():
    assert read_fasta(source(">a\nSequence unavailable\n>b\nAC\n")).strings() == ["", "AC"]


@pytest.mark.parametrize(
    "spellings",
    [
        "chr1 1 NC_000001.11 NC_000067.7",
        "chrX X NC_000023.11",
        "chrM MT Mito MtDNA mitochondrion_genome NC_012920.1",
        "ENST01.2 ENST01.2|ENSG01.5|-|A-201|",
        "chrUn_GL000195v1 chrUn_gl000195 GL000195.1",
    ],
)
def test_spellings_of_one_chromosome(spellings):
    others = ("chr2", "NC_000913.3", "gi|1|x", "gi|2|x", "ENST02.2", "chrUn_GL000196v1")
    assert len({chromosome_key(name) for name in (*spellings.split(), *others)}) == 1 + len(others)


def test_an_axis_takes_on_the_spelling_of_examples():
    axis = Axis(("20", "X", "MT", "GL000195.1"))
    assert axis.spelled_like(["chr20"]).names == ("chr20", "chrX", "chrM", "GL000195.1")
    assert axis.spelled_like(["chr20"]).spelled_like(["X"]) == axis == axis.spelled_like([])


ROWS = ["0.1 0.1 0.1 0.7", "0.1 0.1 0.7 0.1", "0.1 0.7 0.1 0.1", "0.7 0.1 0.1 0.1"]
POS = "".join('<pos A="{}" C="{}" G="{}" U="{}"/>'.format(*row.split()) for row in ROWS)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join([">77|4", *ROWS]),
        "\n".join(["A C G U", *ROWS]),
        "\n".join([">77", "U G C A", *reversed(ROWS)]),
        "\n".join(
            ['"","A","C","G","T"', *(f'"{i}",' + re.sub(" ", ",", r) for i, r in enumerate(ROWS))]
        ),
        f'<?xml version="1.0"?>\n<STREME><motifs><motif id="1">{POS}</motif></motifs></STREME>',
    ],
)
def test_more_motif_files(text):
    (motif,) = read_motifs(source(text))
    np.testing.assert_allclose(motif.matrix, np.loadtxt(ROWS))
    assert motif.alias == ""
