"""Inputs and outputs in the less usual places: each is used rightly, or refused."""

import gzip
import io
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from Bio.Seq import Seq
from genomes import make_world
from planted import random_strings, write_fasta

import ribolex
from ribolex.io.sequences import kind_of
from ribolex.io.source import Source
from ribolex.options.study import PeakSettings

FORMS = {
    "windows": lambda text: b"\xef\xbb\xbf" + text.rstrip().replace(b"\n", b"\r\n"),
    "loose": lambda text: b"\n" + text.replace(b"\n", b"  \n\n"),
    "gzip": gzip.compress,
}


@pytest.fixture
def inputs(demo, tmp_path, rng):
    """A small file of each kind, in the folder where `cli` runs."""
    for path in (*demo.glob("input/g*"), demo / "motifs.meme", demo / "model.safetensors"):
        shutil.copy(path, tmp_path)
    peaks = (demo / "input/peaks.narrowPeak").read_text().splitlines(keepends=True)
    (tmp_path / "peaks.bed").write_text("".join(peaks[:20]))
    write_fasta(tmp_path / "in.fa", [f"{each}GGUGCAUGGG" for each in random_strings(rng, 9)])
    write_fasta(tmp_path / "other.fa", random_strings(rng, 9, 111))
    (tmp_path / "pairs.csv").write_text("wt,mutant\nGGAGGUGCAUGGGAGG,GGAGGUGAAUGGGAGG\n")


@pytest.mark.parametrize(
    "line",
    [
        "predict model.safetensors <in.fa",
        "scan model.safetensors <in.fa",
        "scan <motifs.meme in.fa",
        "compare <motifs.meme motifs.meme",
        "evaluate model.safetensors in.fa --control <other.fa",
        "evaluate model.safetensors <peaks.bed --genome genome.fa",
        "variants <pairs.csv --models model.safetensors --null-variants 100",
    ],
)
def test_each_command_reads_any_text_as_clean(cli, inputs, monkeypatch, line):
    path = next(word for word in line.split() if word[0] == "<")
    text = Path(path[1:]).read_bytes()
    status, clean, _ = cli(*line.replace("<", "").split())
    assert status == 0 and clean.count("\n") > 1
    for form in FORMS.values():
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(form(text))))
        expected = clean.replace(f'"{path[1:]}"', '"standard input"')
        assert cli(*line.replace(path, "-").split())[:2] == (0, expected)


@pytest.mark.parametrize(
    "line", ["predict . in.fa", "scan . in.fa", "evaluate . in.fa", "variants pairs.csv --models ."]
)
def test_a_model_given_as_its_folder_is_not_overwritten(cli, inputs, demo, line):
    status, _, error = cli(*line.split(), "-o", "model.safetensors")
    assert status == 1 and "this is an input" in error
    assert Path("model.safetensors").read_bytes() == (demo / "model.safetensors").read_bytes()


@pytest.mark.parametrize(
    "line", ["scan . in.fa --track t.bg", "variants pairs.csv --models . --skipped t.plus.bg"]
)
def test_two_outputs_cannot_share_a_name(cli, inputs, line):
    status, _, error = cli(*line.split(), "-o", "t.plus.bg")
    assert status == 2 and "two outputs" in error
    assert not [*Path().glob("t.*"), *Path().glob(".ribolex*")]


def test_the_bound_rows_of_a_table_are_no_controls(rng, tmp_path):
    rows = random_strings(rng, 12)
    table = tmp_path / "labelled.csv"
    table.write_text("sequence,label\n" + "".join(f"{s},{i % 2}\n" for i, s in enumerate(rows)))
    result = ribolex.dataset(random_strings(rng, 6), control=table)
    assert result.study.controls.strings() == rows[::2]
    assert result.files["skipped.tsv"].count("labelled as bound") == 6


def test_a_list_of_sequences_may_have_peaks_as_its_controls(demo, rng):
    bound, folder = random_strings(rng, 20), demo / "input"
    made = ribolex.dataset(bound, control=folder / "peaks.narrowPeak", genome=folder / "genome.fa")
    assert made.study.positives.strings() == bound


def test_options_for_peaks_do_not_pass_unremarked_with_sequences(cli, inputs):
    status, _, error = cli("dataset", "in.fa", "--top", 3, "--window", 21, "-o", "out", "-q")
    assert status == 0 and "Only peaks take --window, --top" in error
    assert "Only peaks take --genome." in cli("evaluate", ".", "in.fa", "--genome", "genome.fa")[2]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("# peak sequence\nchr1 5 9 a 0 +\n", "peaks"),
        ("# from a sequence, sequence, or two\nchr1\t5\t9\n", "peaks"),
        ("chr1\t5\t9\tseq\t0\t+\nchr1\t15\t19\tseq\t0\t+\n", "peaks"),
        ("seq\tstart\tend\nchr1\t5\t9\n", "peaks"),
        ("chrom,start,end,seq\nchr1,5,9,ACGU\n", "table"),
        ("id,label,fold,sequence\na,1,3,MKQLEDKVEELLSK\n", "table"),
    ],
)
def test_the_word_sequence_alone_makes_no_table_of_peaks(tmp_path, text, kind):
    (tmp_path / "input").write_text(text)
    assert kind_of(Source(tmp_path / "input")) == kind


def test_peaks_named_by_their_word_are_peaks_wherever_the_sample_ends(tmp_path):
    row = "chr1\t100\t130\tTGCATG\t0\t+\n"
    for shift in range(len(row)):
        (tmp_path / "input").write_text("#" * shift + "\n" + row * 4000)
        assert kind_of(Source(tmp_path / "input")) == "peaks"


def test_coding_peaks_get_dicodon_controls_of_the_same_protein(tmp_path, rng):
    world = make_world(tmp_path, rng, 20, isoforms=False).save()
    where = {"genome": tmp_path / "genome.fa", "annotation": tmp_path / "genes.gtf"}
    exons = ribolex.dataset(coding_exons=True, min_exon_length=40, **where).study.positives.loci
    middles = (exons.starts + exons.ends) // 2
    rows = [
        (chrom, middle, middle + 1, ".", 0, "+" if strand > 0 else "-")
        for chrom, middle, strand in zip(exons.chroms, middles, exons.strands, strict=True)
    ]
    peaks = world.write("peaks.bed", rows)
    study = ribolex.dataset(peaks, control_method="dicodon", window=31, **where).study
    real, made = study.positives.strings(), study.controls.strings()
    assert len(real) > len(rows) / 2 and real != made
    for one, other, phase in zip(real, made, study.positives.phases, strict=True):
        protein = Seq(one[phase:][:27]).translate()
        assert "*" not in protein and protein == Seq(other[phase:][:27]).translate()


def test_a_site_across_a_junction_of_a_fasta_record_keeps_its_blocks(cli, inputs):
    Path("spliced.fa").write_text(
        f">x locus=chr1:100-1020(+) blocks=100-120,1000-1020\n{'A' * 17}UGCAUG{'A' * 17}\n"
    )
    Path("words.txt").write_text("UGCAUG\n")
    row = cli("scan", "words.txt", "spliced.fa")[1].split("\t")
    assert (row[:3], row[9:12]) == (["chr1", "117", "1003"], ["2", "3,3", "0,883"])


def test_a_decimal_comma_is_read_unless_it_may_part_thousands():
    assert PeakSettings.of(min_log2fc="2,5").filters.min_log2fc == 2.5
    with pytest.raises(ribolex.UsageError, match="must be a number"):
        PeakSettings.of(min_peak_score="1,000")


def test_a_large_value_of_the_wrong_kind_is_quoted_in_brief():
    with pytest.raises(ribolex.UsageError, match=r"^--genome must be a path, not .{,60}$"):
        ribolex.motifs(["ACGU"], genome={"chr1": "ACGT" * 1000})


def test_an_endless_pipe_is_refused(cli, inputs, monkeypatch):
    monkeypatch.setattr("ribolex.io.source.MAX_TEXT_BYTES", 1 << 20)
    status, _, error = cli("predict", ".", "/dev/zero")
    assert status == 1 and "for a pipe" in error


def test_the_rows_of_a_batch_cannot_share_a_pipe(cli):
    Path("manifest.csv").write_text("name,positives\na,a.bed\n")
    status, _, error = cli("batch", "manifest.csv", "--genome", "-", "-o", "out")
    assert status == 2 and "not a pipe" in error


@pytest.mark.parametrize("cell", ["~no-such-user/a.bed", ";".join(["replicate.bed"] * 30)])
def test_a_path_that_the_system_refuses_fails_only_its_row(cli, cell):
    Path("manifest.tsv").write_text(f"name\tpositives\na\t{cell}\n")
    status, _, error = cli("batch", "manifest.tsv", "-o", "out")
    assert status == 1 and "line 2 (a)" in error and "no such file" in error
    assert Path("out/index.html").exists()


def test_closed_standard_streams_do_not_stop_a_run(inputs, tmp_path):
    script = '"$0" -m ribolex dataset in.fa -o out <&- >&- 2>&-'
    subprocess.run(["sh", "-c", script, sys.executable], cwd=tmp_path, check=True)
    assert (tmp_path / "out/positive.fa").read_text().count(">") == 9
