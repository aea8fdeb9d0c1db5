"""Small genomes whose every letter and gene is known, and slow, obvious ways to read them."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from ribolex.genome.peak_windows import peak_windows
from ribolex.genome.reference import open_reference
from ribolex.io.source import Source
from ribolex.options.study import PeakSettings, ReferenceSettings


@dataclass
class Transcript:
    chrom: str
    strand: str
    gene: str
    name: str
    exons: list
    coding: tuple = (0, 0)
    """From the start codon through the stop codon, counted along the mature RNA."""
    kind: str = "protein_coding"

    @property
    def positions(self):
        """Of the mature RNA, 5′ to 3′."""
        ascending = [position for start, end in self.exons for position in range(start, end)]
        return ascending if self.strand == "+" else ascending[::-1]

    @property
    def span(self):
        return self.exons[0][0], self.exons[-1][1]

    def blocks(self, start, end):
        """The pieces of a stretch of the mature RNA, 5′ to 3′."""
        pieces = runs(self.positions[start:end])
        return pieces if self.strand == "+" else pieces[::-1]


@dataclass
class World:
    folder: Path
    genome: dict
    transcripts: list

    def write(self, name, rows):
        """A file of lines, or of tuples to be joined by tabs."""
        lines = [row if isinstance(row, str) else "\t".join(map(str, row)) for row in rows]
        (self.folder / name).write_text("\n".join(lines) + "\n")
        return self.folder / name

    def save(self):
        rows = [(f">{name}", *wrap(letters)) for name, letters in self.genome.items()]
        self.write("genome.fa", [line for row in rows for line in row])
        self.write("genes.gtf", gtf_rows(self.transcripts))
        return self

    def reference(self, **options):
        files = {"genome": self.folder / "genome.fa", "annotation": self.folder / "genes.gtf"}
        return open_reference(ReferenceSettings.of(**files | options))

    def peaks(self, rows, name="peaks.bed"):
        return Source(self.write(name, rows))

    def records(self, rows, reference=None, **options):
        reference = reference or self.reference()
        return peak_windows([self.peaks(rows)], reference, PeakSettings.of(**options)).records

    def letters(self, chrom, positions, strand):
        text = "".join(self.genome[chrom][position] for position in positions)
        return text if strand == "+" else text.translate(str.maketrans("ACGT", "TGCA"))

    def put(self, chrom, positions, strand, word):
        letters = list(self.genome[chrom])
        word = word if strand == "+" else word.translate(str.maketrans("ACGT", "TGCA"))
        for position, letter in zip(positions, word, strict=True):
            letters[position] = letter
        self.genome[chrom] = "".join(letters)


def make_world(folder, rng, genes=6, chroms=("chr1", "chr2", "chrM"), isoforms=True):
    """Coding genes of five exons on alternating strands, apart from each other."""
    world = World(folder, {}, [])
    for chrom in chroms:
        position, made = 1000, []
        for number in range(genes):
            exons, gene = [], f"{chrom}G{number}"
            for length in (260, *rng.integers(90, 320, 3).tolist(), 500):
                exons.append((position, position + length))
                position += length + int(rng.choice([150, 700, 1500]))
            position += 1200
            codons = (sum(end - start for start, end in exons) - 300) // 3
            made.append(
                Transcript(
                    chrom, "+-"[number % 2], gene, f"{gene}.1", exons, (150, 150 + 3 * codons)
                )
            )
        world.genome[chrom] = "".join(rng.choice(list("ACGT"), position))
        for each in made:
            start, end = each.coding
            codons = rng.choice(SENSE_CODONS, (end - start) // 3 - 2)
            world.put(chrom, each.positions[start:end], each.strand, f"ATG{''.join(codons)}TAA")
            world.transcripts.append(each)
            if isoforms:
                exons = [each.exons[0], (each.exons[2][0] - 40, each.exons[2][1] + 40)]
                world.transcripts.append(
                    Transcript(chrom, each.strand, each.gene, f"{each.gene}.2", exons)
                )
    return world.save()


SENSE_CODONS = [
    codon
    for codon in (a + b + c for a in "ACGT" for b in "ACGT" for c in "ACGT")
    if codon not in ("TAA", "TAG", "TGA")
]


def wrap(letters, width=60):
    return [letters[i : i + width] for i in range(0, len(letters), width)]


def runs(positions):
    found = []
    for position in sorted(positions):
        if found and found[-1][1] == position:
            found[-1][1] += 1
        else:
            found.append([position, position + 1])
    return [tuple(run) for run in found]


def features(transcript, *, stop_inside, stop_rows):
    """(feature, start, end, phase) of one transcript."""
    yield "transcript", *transcript.span, "."
    yield from (("exon", *exon, ".") for exon in transcript.exons)
    start, end = transcript.coding
    if end:
        passed = 0
        for low, high in transcript.blocks(start, end if stop_inside else end - 3):
            yield "CDS", low, high, -passed % 3
            passed += high - low
        yield from (("stop_codon", *b, 0) for b in transcript.blocks(end - 3, end) if stop_rows)


GENCODE = (
    'gene_id "{0.gene}"; transcript_id "{0.name}"; gene_type "{0.kind}"; gene_name "{0.gene}";'
)


def gtf_rows(transcripts, tags=GENCODE, *, stop_inside=False, stop_rows=True):
    return [
        (each.chrom, "test", feature, start + 1, end, ".", each.strand, phase, tags.format(each))
        for each in transcripts
        for feature, start, end, phase in features(
            each, stop_inside=stop_inside, stop_rows=stop_rows
        )
    ]


def positions_of(loci, record):
    """5′ to 3′."""
    blocks = range(loci.offsets[record], loci.offsets[record + 1])
    ascending = [p for block in blocks for p in range(loci.starts[block], loci.ends[block])]
    return ascending if loci.strands[record] > 0 else ascending[::-1]


def program(*command):
    """What an outside program prints. It must be installed wherever the real data is."""
    if not shutil.which(command[0]) and not os.environ.get("RIBOLEX_DATA"):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout


def getfasta(world, sequences):
    """The records' letters as `bedtools getfasta -s -split` reads them from their loci."""
    loci, rows = sequences.loci, []
    for i, name in enumerate(sequences.names):
        blocks = runs(positions_of(loci, i))
        start, end = blocks[0][0], blocks[-1][1]
        sizes = ",".join(str(high - low) for low, high in blocks)
        shifts = ",".join(str(low - start) for low, _ in blocks)
        rows.append(
            (
                loci.chroms[i],
                start,
                end,
                name,
                0,
                name[-2],
                start,
                end,
                0,
                len(blocks),
                sizes,
                shifts,
            )
        )
    bed, genome = world.write("windows.bed", rows), world.folder / "genome.fa"
    table = program("bedtools", "getfasta", "-s", "-split", "-tab", "-fi", genome, "-bed", bed)
    return [line.split("\t")[1].upper() for line in table.splitlines()]
