"""`dataset` on a simulated human-sized study, and on one a tenth of that. Needs 5 GB of disk.

python benchmarks/dataset_scale.py
"""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from harness import RIBOLEX, print_machine, print_table, run

CHROMOSOMES = 20
CHROMOSOME_LENGTH, GENES, PEAKS = 150_000_000, 1_750, 50_000
"""For each chromosome. With 100 rows a gene, that is 3 Gb, 3.5 million rows and a million peaks."""
ISOFORMS, EXONS = 5, 10
FEW_PEAKS = 10_000
TAGS = (
    'gene_id "ENSG{0}"; transcript_id "ENST{0}.{1}"; gene_type "protein_coding"; gene_name "G{0}"; '
    'transcript_type "protein_coding"; transcript_name "G{0}-20{1}"; exon_number 1; level 2; '
    'exon_id "ENSE00003755230.1"; transcript_support_level "1"; hgnc_id "HGNC:55047"; tag "basic"; '
    'havana_gene "OTTHUMG00000189255.1"; havana_transcript "OTTHUMT00000479188.1";'
)


def simulate(folder: Path, shrink: int) -> None:
    rng = np.random.default_rng(0)
    length, genes, peaks = (size // shrink for size in (CHROMOSOME_LENGTH, GENES, PEAKS))
    with (
        (folder / "genome.fa").open("wb") as genome,
        (folder / "genes.gtf").open("wb") as annotation,
        (folder / "peaks.bed").open("wb") as bed,
    ):
        for number in range(CHROMOSOMES):
            chrom = f"chr{number + 1}"
            lines = np.frombuffer(rng.bytes(length // 60 * 61).translate(b"ACGT" * 64), np.uint8)
            lines = lines.reshape(-1, 61).copy()
            lines[:, -1] = ord("\n")
            genome.writelines([f">{chrom}\n".encode(), lines.data])
            starts = np.arange(genes) * (length // genes) + 1000
            for table, file in (
                (gene_rows(chrom, starts, number * genes, rng), annotation),
                (peak_rows(chrom, starts, peaks, rng), bed),
            ):
                table.write_csv(file, separator="\t", include_header=False, quote_style="never")
    rows = (folder / "peaks.bed").read_text().splitlines(keepends=True)
    (folder / "few.bed").write_text("".join(rows[:: len(rows) // FEW_PEAKS or 1]))


def gene_rows(chrom: str, starts: np.ndarray, first: int, rng: np.random.Generator) -> pl.DataFrame:
    gene, isoform, exon, coding = np.indices((len(starts), ISOFORMS, EXONS, 2)).reshape(4, -1)
    start = starts[gene] + 6000 * exon + np.repeat(30 * rng.integers(2, size=len(gene) // 2), 2)
    table = pl.DataFrame({"gene": gene + first, "isoform": isoform, "start": start})
    return table.select(
        chrom=pl.lit(chrom),
        source=pl.lit("simulated"),
        feature=pl.Series(np.where(coding, "CDS", "exon")),
        start=start + 100 * coding * (exon == 0),
        end=start + 179 - 100 * coding * (exon == EXONS - 1),
        score=pl.lit("."),
        strand=pl.Series(np.where(gene % 2, "-", "+")),
        phase=pl.lit(0),
        tags=pl.format(TAGS.format("{gene}", "{isoform}")),
    )


def peak_rows(chrom: str, starts: np.ndarray, count: int, rng: np.random.Generator) -> pl.DataFrame:
    gene = rng.integers(len(starts), size=count)
    start = starts[gene] + rng.integers(6000 * (EXONS - 1), size=count)
    cells = {"start": start, "end": start + 40, "name": ".", "score": rng.integers(999, size=count)}
    return pl.DataFrame({"chrom": chrom, **cells, "strand": np.where(gene % 2, "-", "+")})


def rows() -> Iterator[list[object]]:
    for shrink in (10, 1):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            # A child inherits its parent's peak memory, so the parent must stay small.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(simulate, folder, shrink).result()
            genome = ("--genome", folder / "genome.fa", "-o", folder / "out")
            genes = ("--annotation", folder / "genes.gtf")
            lines = CHROMOSOMES * (GENES // shrink) * ISOFORMS * EXONS * 2
            for peaks, count, annotation in (
                ("few.bed", FEW_PEAKS, ()),
                ("few.bed", FEW_PEAKS, genes),
                ("peaks.bed", CHROMOSOMES * PEAKS // shrink, genes),
            ):
                cost = run(*RIBOLEX, "dataset", folder / peaks, *genome, *annotation)
                megabases = CHROMOSOMES * CHROMOSOME_LENGTH // shrink // 10**6
                yield [megabases, lines if annotation else 0, count, *cost]


if __name__ == "__main__":
    print_machine()
    print_table(("Genome (Mb)", "GTF lines", "Peaks", "Seconds", "CPU seconds", "MB"), rows())
