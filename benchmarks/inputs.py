"""Inputs of any size for the benchmarks of speed.

Each public function that writes files puts them into the working folder, and returns the words of a
command that name them.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from harness import human, sides
lazy from splicing_events import Simulation

import ribolex
from ribolex.core.arrays import offsets_of
from ribolex.core.sequences import Sequences
from ribolex.genome.gene_sequences import gene_sequences
from ribolex.genome.reference import open_reference
from ribolex.io.fasta import format_fasta, read_fasta
from ribolex.models.atlas.atlas import PACKAGED, Atlas
from ribolex.options.study import ReferenceSettings

WORD = "TGCATG"
REFERENCE = "--genome genome.fa --annotation genes.gtf"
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
_CHROMOSOMES, _SPACING, _SITES_EVERY = 10, 10, 2500


def _dna(length: int, rng: np.random.Generator) -> str:
    return rng.bytes(length).translate(b"ACGT" * 64).decode()


def _write(table: pl.DataFrame, path: str) -> None:
    table.write_csv(path, separator="\t", include_header=False)


def gene_batches() -> list[Sequences]:
    """The real genes of chr20 and part of chrX."""
    return list(gene_sequences(open_reference(ReferenceSettings.of(**human()))))


def write_sides(bound: Sequences, unbound: Sequences) -> str:
    for stem, side in (("bound", bound), ("unbound", unbound)):
        # HOMER needs names that differ between the files.
        names = [f"{stem}{i}" for i in range(len(side))]
        named = Sequences.pack(side.codes, side.offsets, side.alphabet, names)
        Path(f"{stem}.fa").write_text(format_fasta(named))
    return "bound.fa --control unbound.fa"


def qki(count: int, copies: int = 1) -> str:
    """So many real sequences of each class. Copies have a third of their nucleotides redrawn."""

    def copied(side: Sequences, seed: int) -> Sequences:
        rng, every = np.random.default_rng(seed), Sequences.concatenate([side] * copies)
        redrawn = rng.random(len(every.codes)) < (copies > 1) / 3
        return Sequences.pack(
            np.where(redrawn, rng.permutation(every.codes), every.codes), every.offsets
        )

    bound, unbound = map(read_fasta, sides("clip/24_QKI", "train"))
    rows = np.arange(count)
    return write_sides(copied(bound.take(rows), 0), copied(unbound.take(4 * rows), 1))


def planted_sides(count: int) -> str:
    """Random sequences of 101 nt. Half are bound, and half of those hold `WORD`."""
    rng = np.random.default_rng(0)
    bound, unbound = ([_dna(101, rng) for _ in range(count // 2)] for _ in range(2))
    for number in range(1, len(bound), 2):
        start = rng.integers(101 - len(WORD))
        bound[number] = bound[number][:start] + WORD + bound[number][start + len(WORD) :]
    return write_sides(*map(Sequences.from_strings, (bound, unbound)))


def real_variants(count: int) -> str:
    """Random substitutions in the real genes of the plus strand."""
    rng, genes = np.random.default_rng(0), Sequences.concatenate(gene_batches())
    lengths = genes.lengths * (genes.loci.strands > 0)
    chosen = rng.choice(len(genes), 2 * count, p=lengths / lengths.sum())
    starts = rng.integers(lengths[chosen])
    letters, rows = genes.cut(chosen, starts, starts + 1), []
    places = zip(letters.loci.chroms, letters.loci.starts, strict=True)
    for ref, (chrom, start) in zip(letters.strings(for_file=True), places, strict=True):
        if ref != "N":
            rows.append(
                f"{chrom}\t{start + 1}\t.\t{ref}\t{rng.choice(list('ACGT'.replace(ref, '')))}\n"
            )
    Path("calls.vcf").write_text("".join(["##fileformat=VCFv4.2\n", *rows[:count]]))
    return "calls.vcf"


def human_sized(shrink: int = 1) -> str:
    """A genome and its genes, with `peaks.bed` and `few.bed`. At full size it takes 5 GB."""
    rng = np.random.default_rng(0)
    length, genes, peaks = (size // shrink for size in (CHROMOSOME_LENGTH, GENES, PEAKS))
    with (
        Path("genome.fa").open("wb") as genome,
        Path("genes.gtf").open("wb") as annotation,
        Path("peaks.bed").open("wb") as bed,
    ):
        for number in range(CHROMOSOMES):
            chrom = f"chr{number + 1}"
            lines = np.frombuffer(rng.bytes(length // 60 * 61).translate(b"ACGT" * 64), np.uint8)
            lines = lines.reshape(-1, 61).copy()
            lines[:, -1] = ord("\n")
            genome.writelines([f">{chrom}\n".encode(), lines.data])
            starts = np.arange(genes) * (length // genes) + 1000
            for table, file in (
                (_gene_rows(chrom, starts, number * genes, rng), annotation),
                (_peak_rows(chrom, starts, peaks, rng), bed),
            ):
                table.write_csv(file, separator="\t", include_header=False, quote_style="never")
    rows = Path("peaks.bed").read_text().splitlines(keepends=True)
    Path("few.bed").write_text("".join(rows[:: len(rows) // FEW_PEAKS or 1]))
    return REFERENCE


def _gene_rows(
    chrom: str, starts: np.ndarray, first: int, rng: np.random.Generator
) -> pl.DataFrame:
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


def _peak_rows(
    chrom: str, starts: np.ndarray, count: int, rng: np.random.Generator
) -> pl.DataFrame:
    gene = rng.integers(len(starts), size=count)
    start = starts[gene] + rng.integers(6000 * (EXONS - 1), size=count)
    cells = {"start": start, "end": start + 40, "name": ".", "score": rng.integers(999, size=count)}
    return pl.DataFrame({"chrom": chrom, **cells, "strand": np.where(gene % 2, "-", "+")})


def rnas(count: int, length: int) -> str:
    rng = np.random.default_rng(0)
    Path("rnas.fa").write_text("".join(f">rna{i}\n{_dna(length, rng)}\n" for i in range(count)))
    return "rnas.fa"


def genes(count: int) -> str:
    """Genes of 54 kb, named G0 and so on. `count` is a multiple of 20."""
    return human_sized(CHROMOSOMES * GENES // count)


def named_genes(count: int) -> str:
    return f"--genes {' '.join(f'G{number}' for number in range(count))} {genes(10 * count)}"


def _occurrences(word: str) -> pl.DataFrame:
    """BED6, in the genes."""
    rate = 1000 / 4 ** len(word) * 1.1
    sites = ribolex.scan([word], genome="genome.fa", annotation="genes.gtf", control_rate=rate)
    assert sites is not None  # Only with `output` is there no table.
    return sites[:, :6]


def variants(count: int) -> str:
    """Substitutions in genes. ACGT reads the same on both strands."""
    genes(20 * (count // 4000 + 10))
    sites = _occurrences("ACGT").sample(count, seed=0)
    cells = pl.col("start") + 1, "name", pl.lit("A").alias("ref"), pl.lit("G").alias("alt")
    _write(sites.select("chrom", *cells), "calls.vcf")
    return f"calls.vcf {REFERENCE} --models atlas"


def conditions(gene_count: int) -> str:
    """Peaks on two different words, 13 of each in a gene."""
    genes(gene_count)
    for word in (WORD, "ACTAAC"):
        peaks = _occurrences(word).with_columns(pl.col("start") - 15, pl.col("end") + 15)
        _write(peaks, f"{word}.bed")
    return f"{WORD}.bed --control ACTAAC.bed {REFERENCE}"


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
    """Skipped exons, of which a tenth change, and four peaks for each."""
    rng, starts = np.random.default_rng(0), np.arange(count) // 20 * 20_000 + 5_000
    change = rng.choice([0.2, -0.2, 0], count, p=[0.05, 0.05, 0.9])
    level, reads = rng.uniform(0.1, 0.9, count).round(3), rng.geometric(0.01, count)
    edges = {
        "upstreamES": 0, "upstreamEE": 150, "exonStart_0base": 1500, "exonEnd": 1620,
        "downstreamES": 3000, "downstreamEE": 3150,
    }  # fmt: skip

    def replicates(values: np.ndarray) -> list[str]:
        return [f"{each:g},{each:g}" for each in values]

    events = pl.DataFrame(
        {"ID": range(count), "chr": [f"chr{i % 20 + 1}" for i in range(count)]}
        | {"strand": rng.choice(["+", "-"], count)}
        | {name: starts + at for name, at in edges.items()}
        | {f"{form}JC_SAMPLE_{n}": replicates(reads) for n in (1, 2) for form in "IS"}
        | {"IncLevel1": replicates(level + change / 2), "IncLevel2": replicates(level - change / 2)}
        | {"FDR": np.where(change == 0, 1, 0.001), "IncLevelDifference": change}
    )
    events.write_csv("SE.MATS.JC.txt", separator="\t")
    at = pl.col("upstreamES") + rng.integers(-3000, 6000, 4 * count)
    near = events[np.repeat(np.arange(count), 4)].with_columns(start=at, end=at + 50, score=0)
    _write(near.select("chr", "start", "end", "ID", "score", "strand"), "peaks.bed")
    return "SE.MATS.JC.txt --peaks peaks.bed"


def events_and_crosslinks(count: int) -> str:
    """Ten crosslinks in each of those peaks."""
    events, _, peaks = events_and_peaks(count).split()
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
        own, before = site % experiments, int(rng.integers(40, 55))
        sequence = _dna(before, rng) + words[own] + _dna(95 - before, rng)
        rows.append((f"P{own}", f"chr{rng.integers(12)}", 500 * site, "+", sequence))
    columns = ["experiment", "chrom", "position", "strand", "sequence"]
    pl.DataFrame(rows, columns, orient="row").write_csv("sites.tsv", separator="\t")
    return "sites.tsv"


def atlas(experiments: int) -> str:
    """The packaged atlas's experiments, over and over."""
    packaged = Atlas.load(PACKAGED)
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
