"""Whole studies of peaks: across junctions, between conditions, and among ENCODE's noise."""

import subprocess
import sys
from collections import Counter
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest
from genomes import make_world, program, runs

from ribolex.api.discover import dataset, discover, motifs


def files(world):
    return {"genome": world.folder / "genome.fa", "annotation": world.folder / "genes.gtf"}


def words(result, key="motifs"):
    return [motif["consensus"] for motif in result.summary[key]]


@pytest.fixture
def world(tmp_path, rng):
    return make_world(tmp_path, rng, 20, [f"chr{i}" for i in range(1, 7)], isoforms=False)


def test_a_motif_split_by_junctions_is_found_in_spliced_space(world, rng):
    rows, planted = [], set()
    for each in world.transcripts:
        lengths = [end - start for start, end in each.blocks(0, None)]
        for junction in list(accumulate(lengths))[1:4:2]:
            start = junction - int(rng.integers(3, 6))
            positions = each.positions[start : start + 8]
            world.put(each.chrom, positions, each.strand, "ACGTCGAC")
            planted.add((each.chrom, runs(positions)[0][1], runs(positions)[1][0], each.strand))
            site = each.positions[junction + int(rng.integers(-20, 20))]
            rows.append((each.chrom, site, site + 1, ".", 0, each.strand))
    peaks = world.save().write("peaks.bed", rows)
    result = discover(peaks, space="spliced", **files(world))
    assert "CGUCGA" in words(result)[0]
    assert not any("CGUCGA" in word for word in words(motifs(peaks, **files(world))))

    found = set()
    for row in (line.split("\t") for line in result.files["sites.bed"].splitlines()):
        if row[9] == "2":
            size, shift = int(row[10].split(",")[0]), int(row[11].split(",")[1])
            found.add((row[0], int(row[1]) + size, int(row[1]) + shift, row[5]))
    for strand in "+-":
        own = {junction for junction in planted if junction[3] == strand}
        assert len(found & own) > 0.9 * len(own)
    assert len(found - planted) < 0.05 * len(planted)


def test_two_conditions_each_give_their_own_motif_and_not_the_shared_one(world, rng):
    rows, own = {"a": [], "b": []}, {"a": "ACTAAC", "b": "TGCATG"}
    for each in world.transcripts:
        for rank, sides in zip(rng.permutation(6) * 160 + 80, ("a", "b", "ab") * 2, strict=True):
            site = each.span[0] + int(rank)
            for offset, word in ((-30, "GGACGG"), (5, own.get(sides, ""))):
                start = site + offset + int(rng.integers(20))
                positions = list(range(start, start + len(word)))
                world.put(each.chrom, positions[:: int(each.strand + "1")], each.strand, word)
            for side in sides:
                rows[side].append((each.chrom, site - 10, site + 10, ".", 0, each.strand))
    first, second = (world.save().write(f"{side}.bed", rows[side]) for side in "ab")
    result = motifs(first, control=second, **files(world))
    assert result.summary["conditions"]["positive"]["shared"] == len(rows["a"]) / 2
    assert (words(result), words(result, "control_motifs")) == (["ACUAAC"], ["UGCAUG"])


def test_a_file_of_nine_tenths_noise_gives_the_files_of_its_significant_tenth(world, rng):
    rows = [
        (each.chrom, start, start + 30, ".", 200 if i else 1000, each.strand, 2, 2, -1, -1)
        for each in world.transcripts
        for i, start in enumerate(rng.integers(*each.span, 10).tolist())
    ]
    noisy, clean = (dataset(world.write("p.bed", r), **files(world)) for r in (rows, rows[::10]))
    for name in ("positive.fa", "control.fa"):
        assert noisy.files[name] == clean.files[name]
    assert noisy.summary["records"]["positive"]["skipped"] == 0.9 * len(rows)


def test_every_input_may_be_a_pipe(world):
    rows = [(each.chrom, each.span[0], each.span[0] + 30) for each in world.transcripts]
    peaks, out = world.write("p.bed", rows), world.folder / "out"
    script = 'gzip <"$1" | "$0" -m ribolex dataset - '
    script += '--genome <(gzip <"$2") --annotation <(cat "$3") -o "$4"'
    subprocess.run(
        ["bash", "-c", script, sys.executable, peaks, *files(world).values(), out], check=True
    )
    expected = dataset(peaks, **files(world)).files
    for name in ("positive.fa", "control.fa"):
        assert (out / name).read_text() == expected[name]


def real(data):
    folder = data / "grch37"
    return {"genome": folder / "genome.fa.gz", "annotation": folder / "genes.gtf.gz"}


def test_qki_against_rbfox2(data):
    first, second = (data / f"grch37/peaks/{name}_HepG2.bed" for name in ("QKI", "RBFOX2"))
    result = motifs(first, control=second, **real(data))
    assert "ACUAA" in result.motifs[0].best_word
    assert "GCAUG" in words(result, "control_motifs")[0]


def test_real_windows_and_region_types_are_those_of_a_bedtools_pipeline(data, tmp_path):
    program("bedtools", "--version")
    peaks = data / "grch37/peaks/RBFOX2_HepG2.bed"
    pipeline = Path(__file__).parents[2] / "benchmarks/bedtools_dataset.sh"
    subprocess.run(["bash", pipeline, peaks, *real(data).values(), tmp_path], check=True)
    (tmp_path / "genome.fa").unlink()
    result = dataset(peaks, **real(data), anchor="midpoint")
    positives = result.study.positives
    theirs = (tmp_path / "positive.fa").read_text().upper().split()[1::2]
    assert sorted(theirs) == sorted(
        np.array(positives.strings(for_file=True))[positives.genes != ""]
    )
    regions = Counter(
        line.split()[3] for line in (tmp_path / "anchors.bed").read_text().splitlines()
    )
    ours = {key: each["peaks"] for key, each in result.summary["peaks"]["regions"].items()}
    assert ours == regions + Counter(intergenic=len(positives) - len(theirs))
