import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import ribolex
from ribolex.cli.main import main

# GENE lies on the minus strand at 1001-2000. T1 has two exons, and T2 keeps the intron.
GTF = [("T1", "exon", 1001, 1200), ("T1", "exon", 1801, 2000), ("T2", "exon", 1001, 2000)]
GTF += [("T1", "CDS", 1151, 1200), ("T1", "CDS", 1801, 1900), ("T1", "stop_codon", 1148, 1150)]
LIBRARIES = {
    "a1": [(1949, 30, "-"), (1499, 10, "-"), (1099, 20, "-"), (1500, 40, "+")],
    "a2": [(1949, 100, "-"), (2500, 900, "+")],
    "b1": [(1099, 5, "-"), (2500, 5, "+")],
    "in": [(1300, 1, "-"), (2500, 3, "+")],
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = 'gene_id "G1"; gene_name "GENE"; transcript_id "{}";'
    rows = [f"chr1\t.\t{k}\t{s}\t{e}\t.\t-\t0\t{labels.format(t)}\n" for t, k, s, e in GTF]
    (tmp_path / "genes.gtf").write_text("".join(rows))
    letters = bytearray(b"A" * 3000)
    letters[1800:1803], letters[1197:1200], letters[1500:1506] = b"GCA", b"CAT", b"CATGCA"
    (tmp_path / "genome.fa").write_text(f">1\n{letters.decode()}\n")
    for name, counts in LIBRARIES.items():
        lines = (f"1\t{at}\t{at + 1}\t.\t{n}\t{strand}\n" for at, n, strand in counts)
        (tmp_path / f"{name}.bed").write_text("".join(lines))
    sheet = "sample,condition,crosslinks,input\na1,a,a1.bed,in.bed\na2,a,a2.bed,in.bed\n"
    (tmp_path / "sheet.tsv").write_text(sheet + "b1,b,b1.bed,in.bed\n")
    (tmp_path / "peaks.bed").write_text("chr1\t1150\t1850\t.\t0\t-\nchr1\t1900\t1950\t.\t0\t+\n")
    return tmp_path


def gene(name="GENE", **options):
    return ribolex.view(name, annotation="genes.gtf", **options)


def spans(view, **which):
    return view.table.filter(**which)["rna_start", "rna_end"].rows()


def counts(view, **which):
    return dict(view.table.filter(pl.col("value") > 0, **which)["rna_start", "value"].rows())


def test_a_minus_strand_gene_reads_from_its_5_prime_end(folder):
    view = gene(samples="sheet.tsv", peaks="peaks.bed", smooth=1)
    assert (view.chrom, view.start, view.end, view.strand) == ("chr1", 1000, 2000, "-")
    assert counts(view, name="a1") == {50: 300_000, 500: 100_000, 900: 200_000}
    assert counts(view, kind="mean", track="a") == {50: 200_000, 500: 50_000, 900: 100_000}
    assert counts(view, kind="replicate", track="input") == {699: 250_000}
    assert view.table.filter(name="a1", rna_start=50)["start", "end"].rows() == [(1949, 1950)]
    assert spans(view, kind="peak") == [(150, 850)]
    assert spans(view, kind="exon") == [(0, 200), (800, 1000), (0, 1000)]
    assert spans(view, kind="cds") == [(100, 200), (800, 853)]
    ax = view.plot()
    ticks = dict(
        zip((each.get_text() for each in ax.get_xticklabels()), ax.get_xticks(), strict=True)
    )
    assert (ticks["2,000"], ticks["1,200"]) == (0.5, 800.5)


def test_the_spliced_rna_leaves_out_introns_and_joins_a_word_across_them(folder):
    options = {"samples": "sheet.tsv", "peaks": "peaks.bed", "genome": "genome.fa", "smooth": 1}
    view = gene(space="spliced", models=["UGCAUG"], normalize="region", **options)
    assert counts(view, name="a1") == {50: 600_000, 300: 400_000}
    assert spans(view, kind="peak") == [(150, 250)]
    assert spans(view, kind="site") == [(197, 203)]
    assert set(view.table.filter(kind="exon")["name"]) == {"T1"}
    assert spans(gene(models=["UGCAUG"], **options), kind="site") == [(494, 500)]


def test_smoothing_keeps_the_cdnas_and_has_the_stated_width(folder):
    curve = gene(crosslinks="b1.bed", smooth=50).table.filter(kind="mean")
    values, widths = curve["value"].to_numpy(), (curve["end"] - curve["start"]).to_numpy()
    assert values.max() == pytest.approx(500_000)
    assert values @ widths / 50 == pytest.approx(500_000)
    assert 40 <= widths[values > 250_000].sum() <= 60


def test_a_models_track_peaks_at_its_word(folder):
    letters = np.random.default_rng(0).choice(list("ACT"), 1000)
    letters[600:618] = list("TGCATGCATGCTTGCATG")
    (folder / "random.fa").write_text(">chr1\n" + "".join(letters))
    table = ribolex.view("chr1:1-1000:+", genome="random.fa", models="atlas:RBFOX2_HepG2").table
    assert 595 < table.filter(kind="score").sort("value")["start"][-1] < 620
    assert 595 < table.filter(kind="site").sort("value")["start"][0] < 620


def test_a_transcript_is_drawn_alone_and_a_region_takes_its_busier_strand(folder):
    assert gene("T2").table["track", "name"].unique(maintain_order=True).rows() == [
        ("GENE, T2", None),
        ("GENE", "T2"),
    ]
    assert ribolex.view("chr1:1401-1600", crosslinks="a1.bed").strand == "+"
    assert ribolex.view("chr1:1001-2000", crosslinks="a1.bed").strand == "-"


@pytest.mark.parametrize(("name", "mark"), [("f.pdf", b"%PDF"), ("f.SVG", b"<?xml")])
def test_the_figure_is_written_beside_its_numbers(folder, name, mark):
    line = "view GENE --annotation genes.gtf --genome genome.fa --samples sheet.tsv --models UGCAUG"
    assert main([*line.split(), "-o", name]) == 0
    assert (folder / name).read_bytes().startswith(mark)
    table = pl.read_csv(folder / "f.tsv", separator="\t", null_values="NA")
    assert table.filter(kind="site")["start", "end", "strand"].rows() == [(1500, 1506, "-")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("GENE --samples sheet.tsv --annotation genes.gtf -o sheet.png", "this is an input"),
        ("GENE --annotation genes.gtf -o f.jpg", "ends in .pdf, .svg or .png"),
        ("GENF --annotation genes.gtf -o f.png", "Did you mean GENE?"),
        ("GENE --samples sheet.tsv -o f.png", "Pass --annotation"),
        ("GENE --annotation genes.gtf --models UGCAUG -o f.png", "Pass --genome"),
        ("GENE --annotation genes.gtf --models atlas -o f.png", "over the limit of 24 tracks"),
        ("chr1:1-900 --crosslinks a1.bed -o f.png", "which strand"),
        ("chr9:1-900:+ --annotation genes.gtf -o f.png", "nothing to draw"),
        ("chr1:1-9000000:+ --crosslinks a1.bed -o f.png", "over the limit of 5,000,000 nt"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(folder, capsys, line, cause):
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    assert main(["view", *line.split()])
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in before} == before
    assert not [*folder.glob("f.*"), *folder.glob(".ribolex*")]


def test_crosslinks_are_drawn_without_the_heavy_libraries(folder):
    code = "ribolex.view('GENE', samples='sheet.tsv', annotation='genes.gtf', output='f.svg')"
    code = f"import sys, ribolex; {code}; assert not {{'numba', 'scipy'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_u2af2_gains_the_alu_exon_of_cd55(data):
    files = data / "differential"
    names = ["control_1", "control_2", "kd1_1", "kd1_2", "kd2_1"]
    paths = [str(files / f"cd55_u2af65_{name}.bed.gz") for name in names]
    sheet = pl.DataFrame({"sample": names, "condition": [*"cckkk"], "crosslinks": paths})
    table = ribolex.view("CD55", samples=sheet, annotation=files / "cd55.gtf.gz", smooth=20).table
    alu = table.filter(pl.col("start").is_between(207_513_698, 207_514_011), kind="mean")
    assert alu.filter(track="k")["value"].sum() > 4 * alu.filter(track="c")["value"].sum() > 0


def test_a_cached_library_gives_the_same_figure_until_its_file_changes(folder, monkeypatch):
    monkeypatch.setenv("RIBOLEX_CACHE", str(folder / "cache"))
    rows = "".join(f"chr1\t{at}\t{at + 1}\t.\t{1 + at % 3}\t-\n" for at in range(1, 60_000, 4))
    (folder / "deep.bed").write_text(rows)
    first, again = (gene(crosslinks="deep.bed").table for _ in range(2))
    assert any((folder / "cache").iterdir()) and first.equals(again)
    (folder / "deep.bed").write_text(rows + "chr1\t70000\t70001\t.\t30000\t-\n")
    halved = gene(crosslinks="deep.bed").table
    assert halved["value"].max() == pytest.approx(first["value"].max() / 2)
