"""`--columns`, several annotations and chromosomes' spellings, through whole commands."""

import json

import bigwigs
import pytest
from genomes import Transcript, gtf_rows, make_world

import ribolex
from ribolex.cli.main import main


@pytest.fixture
def world(tmp_path, rng):
    return make_world(tmp_path, rng, 12, ("1", "2"), isoforms=False).save()


@pytest.fixture
def where(world, tmp_path):
    return {"genome": tmp_path / "genome.fa", "annotation": tmp_path / "genes.gtf"}


def peak_rows(world):
    """With `chr`, which the genome and the genes lack."""
    return [
        (f"chr{each.chrom}", start + 5, start + 15, ".", number, each.strand)
        for number, each in enumerate(world.transcripts)
        for start, _ in each.exons[1:3]
    ]


def test_columns_settle_a_table_and_the_summary_says_how(world, where, tmp_path):
    rows = [
        (sign, end, start, chrom, rank) for chrom, start, end, _, rank, sign in peak_rows(world)
    ]
    table = world.write("peaks.tsv", [("Strang", "bis", "von", "Ort", "Rang"), *rows])
    with pytest.raises(ribolex.InputError, match="headings are Strang, bis, von, Ort, Rang"):
        ribolex.dataset(table, **where)
    told = ribolex.dataset(table, columns="chrom=Ort,start=von,end=2,score=Rang", top=6, **where)
    clean = ribolex.dataset(world.write("peaks.bed", peak_rows(world)), top=6, **where)
    assert told.study.positives.strings() == clean.study.positives.strings()
    (read,) = told.summary["tables_read"]
    assert (read["columns"]["end"], read["strength"], read["stronger"]) == (
        "bis",
        "score",
        "higher",
    )


def test_trnas_come_from_a_second_annotation(world, tmp_path):
    chrom = world.transcripts[0].chrom
    trna = Transcript(f"chr{chrom}", "+", "T", "T.1", [(60, 130)], kind="tRNA")
    genes = ["--annotation", tmp_path / "genes.gtf", world.write("tRNAs.gtf", gtf_rows([trna]))]
    peaks = world.write("peaks.bed", [(chrom, 90, 100, ".", 1, "+"), *peak_rows(world)])
    words = ["dataset", *genes, peaks, "--genome", tmp_path / "genome.fa", "-o", tmp_path / "out"]
    assert main(list(map(str, words))) == 0
    assert "region=trna" in (tmp_path / "out/positive.fa").read_text().splitlines()[0]
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["annotation"]["transcripts"] == len(world.transcripts) + 1


def test_a_scan_spells_chromosomes_as_the_models_peaks_did(world, where, tmp_path):
    peaks = world.write("peaks.bed", peak_rows(world))
    ribolex.train(peaks, output=tmp_path / "model.safetensors", threads=1, **where)
    lengths = {f"chr{name}": len(letters) for name, letters in world.genome.items()}
    ribolex.scan(tmp_path / "model.safetensors", track=tmp_path / "genes.bw", **where)
    assert bigwigs.sizes(tmp_path / "genes.plus.bw") == lengths
    windows = ribolex.dataset(peaks, **where).study.positives
    files = {"genome": where["genome"], "track": tmp_path / "windows.bw"}
    ribolex.scan(tmp_path / "model.safetensors", windows, **files)
    assert bigwigs.sizes(tmp_path / "windows.plus.bw") == lengths
