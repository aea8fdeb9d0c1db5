import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ribolex.core.errors import InputError
from ribolex.io import rows as row_reader
from ribolex.io.peaks import read_peaks
from ribolex.io.sequences import kind_of
from ribolex.io.source import Source

ROWS = [
    ("chr1", 100000, 100040, "a", 7, "+"),
    ("chr1", 250, 290, "b", 2.5, "-"),
    ("chr2", 12000000, 12000001, "c", 9, "+"),
]
PLACES = ["chr1:100000-100040(+)", "chr1:250-290(-)", "chr2:12000000-12000001(+)"]
NAMES = ["chrom", "start", "end", "name", "score", "strand"]


def text(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def quoted(rows):
    return [[f'"{cell}"' if isinstance(cell, str) else cell for cell in row] for row in rows]


def numbered(rows, first, kind=int):
    return [(kind(number), *row) for number, row in enumerate(rows, first)]


CLEAN = text(ROWS)
FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "no final newline": CLEAN[:-1],
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "trailing blanks": CLEAN.replace("\n", " \t \n"),
    "track and browser": 'browser position chr1:1-9\ntrack name="x y" 1 2\n# note\n' + CLEAN,
    "column names": text([NAMES]) + CLEAN,
    "commented names": "#" + text([NAMES]) + CLEAN,
    "comment about columns": "# columns: chrom, start, end, others\n" + CLEAN,
    "title and names": "QKI peaks, 2024\n\n" + text([NAMES]) + CLEAN,
    "joined with cat": text([NAMES, ROWS[0], NAMES, *ROWS[1:]]),
    "spaces": text(ROWS, " "),
    "aligned": text(ROWS, "    "),
    "tabs and spaces": CLEAN.replace("\t", " ", 2),
    "spaces in the name": CLEAN.replace("\tb\t", "\tpeak b 2\t"),
    "no name": CLEAN.replace("\tb\t", "\t.\t"),
    "R write.table": text(quoted([NAMES, *numbered(ROWS, 1, str)]), " "),
    "R write.table with tabs": text(quoted([NAMES, *numbered(ROWS, 1, str)])),
    "R row names only": text(quoted(numbered(ROWS, 7, str))),
    "R write.csv": text(quoted([["", *NAMES], *numbered(ROWS, 1, str)]), ","),
    "R write.csv2": text(quoted([NAMES, *ROWS]), ";").replace("2.5", "2,5"),
    "R default names": text([[f"V{i}" for i in range(1, 7)]]) + CLEAN,
    "R scientific": CLEAN.replace("100000", "1e+05").replace("12000000", "1.2e+07"),
    "R GRanges": text(
        [("seqnames", "start", "end", "width", "strand", "name", "score")]
        + [(c, a + 1, b, b - a, strand, name, score) for c, a, b, name, score, strand in ROWS]
    ),
    "pandas index": text([["", *NAMES], *numbered(ROWS, 0)], ","),
    "pandas default names": text([["", *range(6)], *numbered(ROWS, 0)]),
    "pandas numbered columns": text([range(6)]) + CLEAN,
    "pandas floats": text([(c, float(a), float(b), *rest) for c, a, b, *rest in ROWS]),
    "other order": text([[row[i] for i in (3, 0, 1, 2, 5, 4)] for row in [NAMES, *ROWS]]),
    "Excel empty rows": text([NAMES, [""] * 6, *ROWS, [""] * 6], ","),
    "Excel thousands": text([(c, f'"{a:,}"', f'"{b:,}"', *rest) for c, a, b, *rest in ROWS], ","),
    "strand in column 5": text([(*row[:4], row[5], row[4]) for row in ROWS]),
    "BED9": text([(*row, row[1], row[2], "255,0,0") for row in ROWS]),
    "BED10": text([(*row, 0, 0, 0, 1) for row in ROWS]),
    "BED12": text([(*row, row[1], row[2], 0, 1, f"{row[2] - row[1]},", "0,") for row in ROWS]),
    "PureCLIP": text([(*row, "[score_CL=5.9;score_E=51.9]") for row in ROWS]),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "PEAKS.BED"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_peaks(path)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(read, form, tmp_path):
    peaks = read(FORMS[form])
    assert kind_of(Source(tmp_path / "PEAKS.BED")) == "peaks"
    assert peaks.loci.describe() == PLACES
    assert peaks.strengths.tolist() == [7, 2.5, 9]
    assert peaks.summits.tolist() == [-1, -1, -1]


def test_compression_and_latin_1(read):
    members = gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode())
    assert read(members).loci.describe() == PLACES
    assert read(CLEAN.replace("\ta\t", "\tü\t").encode("latin-1")).loci.describe() == PLACES


def test_lines_count_through_comments_and_blocks(read, monkeypatch):
    monkeypatch.setattr("ribolex.io.source.BLOCK_BYTES", 16)
    assert read("# note\r\n\r\n" + FORMS["crlf"]).lines.tolist() == [3, 4, 5]


@pytest.mark.parametrize("columns", [3, 4, 5])
def test_short_bed_has_no_strand(read, columns):
    peaks = read(text(row[:columns] for row in ROWS))
    assert peaks.loci.describe() == [place[:-2] + ".)" for place in PLACES]


def test_numbered_chromosomes_are_no_row_names(read):
    rows = [(1, 10, 20, 30, 0, "+"), (2, 10, 20, 31, 0, "+"), (3, 10, 20, 32, 0, "-")]
    assert read(text(rows)).loci.describe() == ["1:10-20(+)", "2:10-20(+)", "3:10-20(-)"]
    indexed = read(text(numbered([(7, *row[1:]) for row in rows], 0)))
    assert indexed.loci.describe() == ["7:10-20(+)", "7:10-20(+)", "7:10-20(-)"]


def test_narrow_peak(read):
    figures = [(1000, 4.5, 8, 30), (200, 0.5, -1, -1), (1000, 3.5, 20, 0)]
    peaks = read(
        text(
            (*row[:4], score, row[5], log2fc, log10p, -1, summit)
            for row, (score, log2fc, log10p, summit) in zip(ROWS, figures, strict=True)
        )
    )
    assert peaks.summits.tolist() == [100030, -1, 12000000]
    assert peaks.strengths.tolist() == peaks.log2fc.tolist() == [4.5, 0.5, 3.5]
    np.testing.assert_array_equal(peaks.log10p, [8, np.nan, 20])
    assert peaks.insignificant.tolist() == [False, True, False]


@pytest.mark.parametrize("blank", [".", "NA", 0, -1])
def test_narrow_peak_has_summits_without_its_figures(read, blank):
    rows = [(*row, *[blank] * 3, summit) for row, summit in zip(ROWS, (30, -1, 0), strict=True)]
    peaks = read(text(rows))
    assert peaks.summits.tolist() == [100030, -1, 12000000]
    assert peaks.strengths.tolist() == [7, 2.5, 9]


def test_a_dot_is_no_score(read):
    peaks = read(CLEAN.replace("2.5", "."))
    assert peaks.loci.describe() == PLACES
    np.testing.assert_array_equal(peaks.strengths, [7, np.nan, 9])


def test_a_score_of_200_among_others_is_just_a_score(read):
    rows = [(*row[:4], score, "+") for row, score in zip(ROWS, (200, 1000, 640), strict=True)]
    assert not read(text(rows)).insignificant.any()


def test_clipper_has_summits_and_ranks_by_its_p_value(read):
    peaks = read("1\t100\t150\ta\t1e-9\t-\t110\t114\n1\t300\t350\tb\t0.01\t+\t340\t344\n")
    assert peaks.summits.tolist() == [112, 342]
    np.testing.assert_allclose(peaks.strengths, [9, 2])


def test_input_normalized_eclip_has_both_figures(read):
    peaks = read("chr1\t100\t150\t12.25\t3.5\t-\nchr1\t300\t350\t0.5\t-1.25\t+\n")
    assert (peaks.log10p.tolist(), peaks.log2fc.tolist()) == ([12.25, 0.5], [3.5, -1.25])


@pytest.mark.parametrize("thick", [(0, 0), (100, 400), (".", "."), (-1, -1)])
def test_bed12_blocks(read, thick):
    spliced = ("c", 100, 400, "a", 0, "-", *thick, 0, 2, "10,30", "0,270")
    loci = read(text([spliced, ("c", 5, 9, "b", 0, "+", 0, 0)])).loci
    assert (loci.starts.tolist(), loci.ends.tolist()) == ([100, 370, 5], [110, 400, 9])
    assert loci.offsets.tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("track name=x\n", "holds no peak"),
        (b"\x89PNG\0\0\1", "not plain text"),
        (gzip.compress(CLEAN.encode())[:-12], "cut off"),
        (">seq\nACGU\n", "no column is known to hold the start"),
        ("chr1\tHAVANA\texon\t5\t9\t.\t+\t.\tgene_id x\n", "a gene annotation"),
        ("chr1\tx\t50\n" + CLEAN, "line 1: the start, 'x'"),
        (CLEAN + "chr1\t90\t50\n", "line 4: the start, '90', lies after the end"),
        (CLEAN + "chr1\t-5\t50\n", "line 4: the start, '-5'"),
        (CLEAN + "chr1\t5.5\t50\n", "line 4: the start, '5.5'"),
        (CLEAN + "chr1\t5\n", "line 4: the end, ''"),
        (CLEAN + "chr1\t1.23E+08\t1.23E+08\n", "line 4: the start, '1.23E.08'"),
        (CLEAN + f"chr1\t5\t{10**30}\n", "line 4: the end"),
        (CLEAN + "chr1\t5\t50\td\t0\tup\n", "line 4: the strand is 'up'"),
        ("c\t100\t400\ta\t0\t-\t100\t400\t0\t2\t10,30\t0,200\n", "line 1: the blocks do not fit"),
        ("c\t100\t400\ta\t0\t-\t100\t400\t0\t3\t10,30\t0,270\n", "line 1: the blocks do not fit"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_faults_name_the_line_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"PEAKS.BED.*{message}"):
        read(content)


def test_too_many_peaks_are_refused(read, monkeypatch):
    monkeypatch.setattr(row_reader, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 lines"):
        read(CLEAN)


@given(
    st.sampled_from(list(FORMS.values())),
    st.integers(0, 200),
    st.binary(max_size=6),
    st.integers(0, 9),
)
def test_damage_gives_peaks_or_our_own_error(read, form, place, inserted, removed):
    content = form.encode()
    with suppress(InputError):
        peaks = read(content[:place] + inserted + content[place + removed :])
        assert (peaks.loci.lengths > 0).all()


@pytest.mark.parametrize(
    ("pattern", "with_summits"),
    [
        ("clipper.FOX*", True), ("clipper.peak*", True), ("clippy*", False), ("dewseq*", False),
        ("encode*", False), ("icount*", False), ("piranha*", False), ("pureclip.Pure*", False),
        ("pureclip.chrM*", False),
    ],
)  # fmt: skip
def test_real_peak_callers(data, pattern, with_summits):
    (path,) = (data / "formats" / "peaks").glob(pattern)
    rows = [line.split("\t") for line in path.read_text().splitlines() if line[:5] != "track"]
    peaks = read_peaks(path)
    assert peaks.loci.describe() == [f"{row[0]}:{row[1]}-{row[2]}({row[5]})" for row in rows]
    summits = [(int(row[6]) + int(row[7])) // 2 if with_summits else -1 for row in rows]
    assert peaks.summits.tolist() == summits
    assert not peaks.insignificant.any()
