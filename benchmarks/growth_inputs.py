"""Simulated inputs of any size for growth.py.

Each function writes its files into the working folder, and returns the words that name them.
"""

import sys
from dataclasses import replace
from pathlib import Path

import dataset_scale
import numpy as np
import polars as pl
import rnamap

import ribolex
from ribolex.core.arrays import offsets_of
from ribolex.models.atlas.atlas import open_atlas

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from splicing_events import Simulation

WORD = "TGCATG"
GENES = "--genome genome.fa --annotation genes.gtf"
_CHROMOSOMES, _SPACING, _SITES_EVERY = 10, 10, 2500


def _dna(length: int, rng: np.random.Generator) -> str:
    return rng.bytes(length).translate(b"ACGT" * 64).decode()


def _write(table: pl.DataFrame, path: str) -> None:
    table.write_csv(path, separator="\t", include_header=False)


def rnas(count: int, length: int) -> str:
    rng = np.random.default_rng(0)
    Path("rnas.fa").write_text("".join(f">rna{i}\n{_dna(length, rng)}\n" for i in range(count)))
    return "rnas.fa"


def genes(count: int) -> str:
    """Genes of 54 kb, named G0 and so on. `count` is a multiple of 20."""
    dataset_scale.simulate(Path(), dataset_scale.CHROMOSOMES * dataset_scale.GENES // count)
    return GENES


def named_genes(count: int) -> str:
    return f"--genes {' '.join(f'G{number}' for number in range(count))} {genes(10 * count)}"


def _occurrences(word: str) -> pl.DataFrame:
    """BED6, in the genes."""
    where = {"genome": "genome.fa", "annotation": "genes.gtf"}
    return ribolex.scan([word], **where, control_rate=1000 / 4 ** len(word) * 1.1, threads=1)[:, :6]


def variants(count: int) -> str:
    """Substitutions in genes. ACGT reads the same on both strands."""
    genes(20 * (count // 4000 + 10))
    sites = _occurrences("ACGT").sample(count, seed=0)
    cells = pl.col("start") + 1, "name", pl.lit("A").alias("ref"), pl.lit("G").alias("alt")
    _write(sites.select("chrom", *cells), "calls.vcf")
    return f"calls.vcf {GENES} --models atlas"


def conditions(gene_count: int) -> str:
    """Peaks on two different words, 13 of each in a gene."""
    genes(gene_count)
    for word in (WORD, "ACTAAC"):
        peaks = _occurrences(word).with_columns(pl.col("start") - 15, pl.col("end") + 15)
        _write(peaks, f"{word}.bed")
    return f"{WORD}.bed --control ACTAAC.bed {GENES}"


def crosslinks(positions: int) -> str:
    """Unsorted BED, and half as many in the input. One in `_SITES_EVERY` is a site on `WORD`."""
    rng, length = np.random.default_rng(0), positions // _CHROMOSOMES * _SPACING // 2
    with (
        Path("genome.fa").open("wb") as genome,
        Path("clip.bed").open("wb") as clip,
        Path("input.bed").open("wb") as background,
    ):
        for chrom in (f"chr{number + 1}" for number in range(_CHROMOSOMES)):
            letters = bytearray(_dna(length, rng).encode())
            for file, count in ((clip, positions), (background, positions // 2)):
                drawn = rng.choice(2 * length, count // _CHROMOSOMES, replace=False)
                cdnas = rng.geometric(0.8, len(drawn))
                if file is clip:
                    cdnas[::_SITES_EVERY] += 60
                    for start, minus in zip(*np.divmod(drawn[::_SITES_EVERY], 2), strict=True):
                        start += rng.integers(-20, 15)
                        letters[start : start + len(WORD)] = b"CATGCA" if minus else WORD.encode()
                table = pl.DataFrame({"start": drawn // 2, "cdnas": cdnas, "minus": drawn % 2})
                table.select(
                    pl.lit(chrom),
                    "start",
                    end=pl.col("start") + 1,
                    name=pl.lit("."),
                    count="cdnas",
                    strand=pl.col("minus").replace_strict({0: "+", 1: "-"}),
                ).write_csv(file, separator="\t", include_header=False)
            genome.write(b">%s\n%s\n" % (chrom.encode(), letters))
    return "--crosslinks clip.bed --input-crosslinks input.bed --genome genome.fa"


def events_and_peaks(count: int) -> str:
    events, peaks = rnamap.simulate(count, Path())
    return f"{events} --peaks {peaks}"


def events_and_crosslinks(count: int) -> str:
    """Ten crosslinks in each of those peaks."""
    events, peaks = rnamap.simulate(count, Path())
    columns = ["chrom", "start", "end", "name", "score", "strand"]
    rows = pl.read_csv(peaks, separator="\t", has_header=False, new_columns=columns)
    rows = rows.join(pl.DataFrame({"step": range(0, 50, 5)}), how="cross")
    start = pl.col("start") + pl.col("step")
    rows = rows.with_columns(start=start, end=start + 1, score=pl.col("step") % 3 + 1)
    _write(rows.select(columns), "clip.bed")
    return f"{events} --crosslinks clip.bed"


def events_and_genome(count: int) -> str:
    """All on one chromosome, and a tenth of them changed."""
    made = Simulation.of(np.random.default_rng(0), "SE", count // 20, count - count // 10)
    made.table().write_csv("events.tsv", separator="\t")
    Path("genome.fa").write_text(made.genome((event, 1350, WORD) for event in made.members("down")))
    Path("motifs.txt").write_text(f"{WORD}\nACTAAY\nTGTANATA\n")
    return "events.tsv --genome genome.fa"


def sites(count: int, experiments: int) -> str:
    """A table for `atlas build`, in which each experiment has its own word."""
    rng = np.random.default_rng(0)
    words, rows = [_dna(6, rng) for _ in range(experiments)], []
    for site in range(count):
        own, before = site % experiments, rng.integers(40, 55)
        sequence = _dna(before, rng) + words[own] + _dna(95 - before, rng)
        rows.append((f"P{own}", f"chr{rng.integers(12)}", 500 * site, "+", sequence))
    columns = ["experiment", "chrom", "position", "strand", "sequence"]
    pl.DataFrame(rows, columns, orient="row").write_csv("sites.tsv", separator="\t")
    return "sites.tsv"


def atlas(experiments: int) -> str:
    """The packaged atlas's experiments, over and over."""
    packaged = open_atlas(None)
    columns, words = np.arange(experiments) % len(packaged.names), dict(packaged.words)
    owners, motifs = np.nonzero(columns[:, None] == words["motif_experiments"])
    matrices = np.split(words["motif_columns"], words["motif_offsets"][1:-1])
    words |= {
        "rates": words["rates"][columns],
        "motif_columns": np.concatenate([matrices[motif] for motif in motifs]),
        "motif_offsets": offsets_of([len(matrices[motif]) for motif in motifs]),
        "motif_experiments": np.array(owners),
        "motif_convincing": words["motif_convincing"][motifs],
    }
    wide = packaged.select(columns)
    named = [
        replace(each, name=f"P{i}", protein=f"P{i}") for i, each in enumerate(wide.experiments)
    ]
    Path("wide.safetensors").write_bytes(replace(wide, experiments=named, words=words).to_bytes())
    return "--atlas wide.safetensors"


def cache_entries(count: int) -> str:
    Path("cache").mkdir(exist_ok=True)
    for number in range(count):
        Path("cache", f"ribolex-{number:032x}").touch()
    return ""
