"""Reads in every form give the cDNAs that were simulated, and real ones those of their peers."""

import gzip
import os
from collections import Counter

import numpy as np
import polars as pl
import pysam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ribolex
from ribolex.cli.main import main
from ribolex.core.errors import InputError
from ribolex.core.umis import UmiCounts, encode_umis
from ribolex.io import read_batches, reads

LENGTH = 3000
GENOME = {
    name: "".join(np.random.default_rng(seed).choice(list("ACGT"), LENGTH))
    for seed, name in enumerate(("chr1", "chr2"))
}
HEADER = "".join(f"@SQ\tSN:{name}\tLN:{LENGTH}\n" for name in GENOME)


def counted(*paths, **options):
    rows = ribolex.count(list(paths), threads=1, **options)
    return {(chrom, start, strand): n for chrom, start, _, _, n, strand in rows.rows()}


def sam_line(name, flag, chrom, start, cigar="30M", mapq=255, tags=(), fragment=0, letters=None):
    if letters is None:
        letters = GENOME[chrom][start : start + 30] if cigar == "30M" else "*"
    mate = ("=", 1, fragment) if flag & 1 else ("*", 0, 0)
    fields = (name, flag, chrom, start + 1, mapq, cigar, *mate, letters, "*", *tags)
    return "\t".join(map(str, fields)) + "\n"


def library(rng, umi_at="end", layout="single", copies=True):
    """The lines of a SAM file, and the cDNAs of each crosslink."""
    lines, truth = [], Counter()
    for cdna in range(300):
        chrom, site, minus = f"chr{cdna % 2 + 1}", int(rng.integers(200, 260)), cdna % 3 == 0
        truth[chrom, site, "+-"[minus]] += 1
        umi = "".join(2 * "ACGT"[cdna // 4**digit % 4] for digit in range(5))
        umis = [umi] * (int(rng.integers(1, 6)) if copies else 1)
        umis += ["N" + umi[1:]] * (len(umis) > 2)
        for copy, word in enumerate(umis):
            cigar, span = [("30M", 30), ("3S20M2D5M2S", 27), ("10M100N8M1I9M", 127)][
                (cdna + copy) % 3
            ]
            plain = f"machine:{cdna}:{copy}"
            name = {"start": f"{word}:{plain}", "end": f"{plain}_{word}"}.get(umi_at, plain)
            tags = [f"RX:Z:{word}"] * (umi_at == "tag")
            flag = 16 * minus + (0 if layout == "single" else 129)
            start = site - span if minus else site + 1
            lines.append(sam_line(name, flag, chrom, start, cigar, tags=tags, fragment=150))
            if layout == "paired":
                lines.append(sam_line(name, 81 - 16 * minus, chrom, 900, tags=tags, fragment=-150))
        for extra, mapq in ((4, 0), (256, 255), (2048, 255), (512, 255), (0, 3)) * (cdna < 5):
            lines.append(sam_line(name, flag + extra, chrom, 1500, mapq=mapq, tags=tags))
    return [lines[i] for i in rng.permutation(len(lines))], dict(truth)


def save(folder, lines, kind="bam"):
    (folder / "genome.fa").write_text("".join(f">{x}\n{y}\n" for x, y in GENOME.items()))
    (sam := folder / "reads.sam").write_text(HEADER + "".join(lines))
    if kind == "sam":
        return sam
    path = folder / f"reads.{kind}"
    order = ["-n"] if kind == "unsorted.bam" else []
    genome = ["--reference", str(folder / "genome.fa")] if kind == "cram" else []
    pysam.sort(*order, *genome, "-o", str(path), str(sam))
    # A CRAM names its reference's path, which another machine would not have.
    (folder / "genome.fa.gz").write_bytes(gzip.compress((folder / "genome.fa").read_bytes()))
    (folder / "genome.fa").unlink()
    return path


@pytest.mark.parametrize("kind", ["sam", "bam", "unsorted.bam", "cram"])
@pytest.mark.parametrize("layout", ["single", "paired", "mate 2"])
@pytest.mark.parametrize("umi_at", ["start", "end", "tag", "none"])
def test_every_form_gives_the_same_cdnas(tmp_path, rng, monkeypatch, kind, layout, umi_at):
    monkeypatch.setattr(reads, "_BYTES_A_BIN", 5000)
    monkeypatch.setattr(read_batches, "_BYTES_AT_ONCE", 9999)
    lines, truth = library(rng, umi_at, layout, copies=umi_at != "none")
    path = save(tmp_path, lines, kind)
    assert counted(path, genome=tmp_path / "genome.fa.gz" if kind == "cram" else None) == truth


def test_the_command_writes_sorted_bed_and_accounts_for_every_read(tmp_path, rng, capsys):
    lines, truth = library(rng, layout="paired")
    assert main(["count", str(save(tmp_path, lines)), "-o", str(tmp_path / "a.bed")]) == 0
    rows = [(*key[:2], key[1] + 1, ".", n, key[2]) for key, n in truth.items()]
    written = pl.read_csv(tmp_path / "a.bed", separator="\t", has_header=False).rows()
    assert sorted(written) == sorted(rows) and written == sorted(written, key=lambda row: row[:2])
    used, said = (len(lines) - 25) // 2, capsys.readouterr().err
    assert (
        f"Of {len(lines):,} reads, {used:,} are used; {used:,} are the other mate; 10 are" in said
    )
    assert "5 are unmapped" in said and "5 failed" in said and "5 have a mapping quality" in said
    assert f"{used - 300:,} are PCR copies" in said and "before mate 2" in said


def test_reads_without_a_umi_are_not_collapsed_in_silence(tmp_path, rng, caplog):
    lines, _ = library(rng, "none")
    indexed = [line.replace("\t", "#ACGTAC\t", 1) for line in lines]
    assert sum(counted(save(tmp_path, indexed)).values()) == len(lines) - 25
    assert "no UMI was found" in caplog.text


def test_a_library_that_was_collapsed_before_loses_no_more(tmp_path, rng):
    umis = ["".join(each) for each in rng.choice(list("ACGT"), (3000, 5))]
    path = save(tmp_path, [sam_line(f"r_{u}", 0, "chr1", 9 + i % 60) for i, u in enumerate(umis)])
    assert sum(counted(path).values()) == 3000 > 1.2 * sum(counted(path, umi="end").values())


@pytest.mark.parametrize("kind", ["bam", "cram"])
def test_par_clip_counts_each_t_read_as_c(tmp_path, rng, kind):
    lines, truth = [], Counter()
    for number, start in enumerate(rng.integers(100, 200, 200).tolist()):
        old, new = "AG" if (minus := number % 2) else "TC"
        at = (letters := GENOME["chr1"][start : start + 30]).index(old)
        truth["chr1", start + at, "+-"[minus]] += 1
        letters, tags = letters[:at] + new + letters[at + 1 :], [f"MD:Z:{at}{old}{29 - at}"]
        lines.append(sam_line(number, 16 * minus, "chr1", start, tags=tags, letters=letters))
    assert counted(save(tmp_path, lines, kind), genome=tmp_path / "genome.fa.gz") == truth
    untold = [line.rpartition("\t")[0] + "\tNM:i:1\n" for line in lines]
    with pytest.raises(InputError, match="--protocol"):
        counted(save(tmp_path, untold))


def test_a_cram_takes_its_reference_from_nowhere_else(tmp_path, rng, monkeypatch):
    lines, truth = library(rng)
    path = save(tmp_path, lines, "cram")
    with pysam.AlignmentFile(path) as file:
        for row in file.header["SQ"]:
            (tmp_path / row["M5"]).write_text(GENOME[row["SN"]])
    monkeypatch.setenv("REF_PATH", f"{tmp_path}/%s")
    with pytest.raises(InputError, match="--genome"):
        counted(path)
    assert counted(path, protocol="iclip") == truth
    assert os.environ["REF_PATH"] == f"{tmp_path}/%s"


def test_what_is_ambiguous_stops_and_names_the_option(tmp_path, rng):
    lines, truth = library(rng)
    twice = ["".join(rng.choice(list("ACGT"), 6)) + ":" + line for line in lines]
    with pytest.raises(InputError, match="--umi start or end"):
        counted(path := save(tmp_path, twice))
    assert counted(path, umi="end") == truth
    with pytest.raises(InputError, match="--min-mapq"):
        counted(save(tmp_path, [line.replace("\t255\t", "\t1\t") for line in lines]))
    firsts = [line for line in library(rng, layout="paired")[0] if "\t-150\t" in line]
    with pytest.raises(InputError, match=r"mate 2.* missing.*--protocol"):
        counted(save(tmp_path, firsts))


def test_the_strand_is_checked_against_the_genes(tmp_path):
    path = save(tmp_path, [sam_line(i, 129, "chr1", 10 + i) for i in range(200)])
    gene = '1\t.\texon\t1\t900\t.\t{}\t.\tgene_id "g"; transcript_id "t";\n'
    for name, strand in (("right.gtf", "+"), ("wrong.gtf", "-")):
        (tmp_path / name).write_text(gene.format(strand))
    assert len(counted(path, annotation=tmp_path / "right.gtf")) == 200
    with pytest.raises(InputError, match=r"strands swapped.*--protocol"):
        counted(path, annotation=tmp_path / "wrong.gtf")


@pytest.mark.parametrize("kind", ["bam", "cram"])
def test_a_cut_off_or_damaged_file_is_an_error(tmp_path, rng, kind):
    whole = save(tmp_path, library(rng)[0] * 12, kind).read_bytes()
    at = len(whole) - 300
    marker = {"bam": 28, "cram": 38}[kind]
    for content in (whole[:at], whole[:-marker], whole[:at] + bytes(40) + whole[at + 40 :]):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(InputError, match=r"bad: .*cut off or damaged"):
            ribolex.count(tmp_path / "bad", protocol="iclip", output=tmp_path / "out.bed")
        assert not (tmp_path / "out.bed").exists()


def plain_directional(reads):
    """As Smith et al. 2017 describe it: from the commonest UMI on, take all that each explains."""
    left, cdnas = set(reads), 0
    for first, _ in reads.most_common():
        cdnas, queue = cdnas + (first in left), [first] * (first in left)
        left.discard(first)
        for ours in queue:
            near = (x for x in left if sum(map(str.__ne__, x, ours)) == 1)
            queue += (explained := [x for x in near if reads[ours] >= 2 * reads[x] - 1])
            left.difference_update(explained)
    return cdnas


@settings(deadline=None)
@given(st.lists(st.lists(st.text("ACTN", min_size=3, max_size=3), min_size=1), min_size=1))
def test_the_collapse_is_the_directional_method(groups):
    letters = np.frombuffer("".join(map("".join, groups)).encode(), np.uint8).reshape(-1, 3)
    owners = np.repeat(np.arange(len(groups)), [len(each) for each in groups])
    counts = UmiCounts.of(owners, encode_umis(letters), 3)
    found = np.bincount(counts.groups, counts.originals())
    assert found.tolist() == [plain_directional(Counter(each)) for each in groups]


@pytest.mark.parametrize(
    ("bam", "bed"),
    [
        ("eclip_chr19/clip", "eclip_chr19/clip.crosslinks.bed.gz"),
        ("eclip_chr19/input.mate2", "eclip_chr19/input.crosslinks.bed.gz"),
        ("iclip_se/u2af65_mouse", "iclip_se/crosslinks.bed.gz"),
        ("parclip/ago2", "parclip/t_to_c.bed"),
        *[
            (f"slbp_eclip_pe/{name}", f"slbp_eclip_pe/{name}.mate2_crosslinks.bed.gz")
            for name in ("histones", "chr1")
        ],
        *[
            (f"prpf8_chr20/{name}_{number}", f"prpf8_chr20/{name}_{number}.dedup.bed.gz")
            for name in ("control", "eif4a3")
            for number in (1, 2, 4)
        ],
    ],
)
def test_real_reads_give_the_crosslinks_of_other_tools(data, bam, bed):
    rows = pl.read_csv(data / "bam" / bed, separator="\t", has_header=False, infer_schema=False)
    expected = {(row[0], int(row[1]), row[5]): int(row[4]) for row in rows.rows()}
    assert counted(data / f"bam/{bam}.bam") == expected
