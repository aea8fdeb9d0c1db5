from dataclasses import replace

import numpy as np
import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from genomes import World, gtf_rows, make_world, positions_of, program

from ribolex.core.errors import InputError, UsageError
from ribolex.core.loci import Region
from ribolex.genome import gene_sequences
from ribolex.genome.gene_sequences import coding_exons
from ribolex.genome.peak_windows import peak_windows
from ribolex.genome.reference import open_reference
from ribolex.genome.simulate import MOTIF, simulate
from ribolex.io.source import Source
from ribolex.options.study import ControlSettings, PeakSettings, ReferenceSettings

ANY_LENGTH = ControlSettings.of(min_exon_length=10, max_exon_length=10_000)


@pytest.fixture
def world(tmp_path, rng):
    return make_world(tmp_path, rng, 4, ("chr1", "chr2"))


def test_each_internal_coding_exon_is_used_or_listed(world):
    first, second = world.transcripts[0], world.transcripts[2]
    rank = first.positions.index(first.exons[2][0]) + 30
    rank += (first.coding[0] - rank) % 3
    world.put("chr1", first.positions[rank : rank + 3], "+", "TGA")
    second.coding = (150, second.coding[1] - 1)
    rows = [
        (*row[:7], ".", row[8]) if second.name in row[8] else row
        for row in gtf_rows(world.transcripts)
    ]
    reference = world.save().reference(annotation=world.write("odd.gtf", rows))
    records = coding_exons(reference, ANY_LENGTH)
    assert dict(records.ledger.reasons()) == {"no reading frame": 3, "a stop codon in frame": 1}
    assert len(records) == 8 * 3 - 4
    stop, (start, end) = records.ledger.skipped[-1], first.exons[2]
    assert (stop.name, rows[stop.line - 1][2:5]) == (
        f"chr1:{start}-{end}(+)",
        ("exon", start + 1, end),
    )
    # In the mitochondria of moulds, UGA is tryptophan.
    assert len(coding_exons(reference, replace(ANY_LENGTH, genetic_code=4))) == 8 * 3 - 3


def test_length_bounds(world):
    lengths = [end - start for each in world.transcripts for start, end in each.exons[1:-1]]
    records = coding_exons(world.reference(), ControlSettings())
    assert records.sequences.lengths.tolist() == [n for n in lengths if 100 <= n <= 300]
    assert len(records) + len(records.ledger.skipped) == len(lengths)
    with pytest.raises(UsageError, match="must not exceed"):
        ControlSettings.of(min_exon_length=301)


def test_the_wrong_genome_stops_the_run(world):
    world.genome = {name: letters[::-1] for name, letters in world.genome.items()}
    with pytest.raises(
        InputError, match=r"a stop codon in frame. Are genome and annotation of one"
    ):
        coding_exons(world.save().reference(), ANY_LENGTH)
    other = world.reference(genome=world.write("other.fa", [">I", "ACGT"]))
    for read in (
        lambda: coding_exons(other, ANY_LENGTH),
        lambda: list(gene_sequences.gene_sequences(other)),
    ):
        with pytest.raises(InputError, match="The annotation has chr1, chr2; the genome has I"):
            read()


@pytest.mark.parametrize("space", ["genomic", "spliced"])
def test_gene_sequences(world, space, monkeypatch):
    monkeypatch.setattr(gene_sequences, "BATCH_LETTERS", 2000)
    batches = list(gene_sequences.gene_sequences(world.reference(space=space)))
    found = [
        (batch.genes[i], positions_of(batch.loci, i), letters)
        for batch in batches
        for i, letters in enumerate(batch.strings(for_file=True))
    ]
    expected = []
    for each in world.transcripts[::2]:
        unspliced = list(range(*each.span))[:: 1 if each.strand == "+" else -1]
        positions = each.positions if space == "spliced" else unspliced
        expected.append((each.gene, positions, world.letters(each.chrom, positions, each.strand)))
    assert found == expected
    assert len(batches) > 2


def proteins(folder, genome, annotation):
    """gffread's translations. It wants plain files, and no rows that the genome lacks."""
    letters, text = (Source(path).read_text() for path in (genome, annotation))
    (folder / "plain.fa").write_text(letters)
    lengths = {record.id: len(record) for record in SeqIO.parse(folder / "plain.fa", "fasta")}
    rows = [line.split("\t") for line in text.splitlines() if line[:1] != "#"]
    rows = [row for row in rows if int(row[4]) <= lengths.get(row[0], 0) and row[2] != "exon"]
    genes = World(folder, {}, []).write("plain.gff", rows)
    program("gffread", "-g", folder / "plain.fa", "-y", folder / "proteins.fa", genes)
    return [str(record.seq) for record in SeqIO.parse(folder / "proteins.fa", "fasta")]


def translations(sequences):
    for letters, phase in zip(sequences.strings(), sequences.phases.tolist(), strict=True):
        yield str(Seq(letters[phase : phase + (len(letters) - phase) // 3 * 3]).translate())


@pytest.mark.parametrize(
    ("genome", "annotation", "least"),
    [
        ("pombe/genome.fa.gz", "pombe/genes.gff3.gz", 1000),
        ("grch38/chr17_first_7.8Mb.fa.gz", "grch38/gencode.v45.chr17.gtf.gz", 1000),
    ],
)
def test_real_exons_are_pieces_of_gffreads_proteins(data, tmp_path, genome, annotation, least):
    reference = open_reference(
        ReferenceSettings.of(genome=data / genome, annotation=data / annotation)
    )
    records = coding_exons(reference, ControlSettings())
    known = ">".join(proteins(tmp_path, data / genome, data / annotation))
    assert len(records) > least
    assert dict(records.ledger.reasons()).get("a stop codon in frame", 0) < len(records) / 100
    assert [piece for piece in translations(records.sequences) if piece not in known] == []


def test_the_simulation_has_real_genes_and_its_motif_in_context(tmp_path, rng):
    peaks, genome, annotation = simulate(tmp_path / "demo", rng=rng)
    reference = open_reference(ReferenceSettings.of(genome=genome, annotation=annotation))
    records = peak_windows([Source(peaks)], reference, PeakSettings()).records
    sequences = records.sequences
    assert not records.ledger.skipped
    assert (len(set(sequences.loci.chroms)), set(sequences.loci.strands)) == (8, {1, -1})
    assert Region.UTR3 in sequences.regions and Region.INTERGENIC not in sequences.regions
    before = [s[: s.index(MOTIF)][-10:] for s in sequences.strings() if MOTIF in s[25:76]]
    assert 0.75 < len(before) / len(sequences) < 0.85
    assert "".join(before).count("G") > 0.4 * 10 * len(before)
    assert not coding_exons(reference, ANY_LENGTH).ledger.skipped
    again = simulate(tmp_path / "again", rng=np.random.default_rng(0))
    assert [path.read_bytes() for path in again] == [
        p.read_bytes() for p in (peaks, genome, annotation)
    ]
    assert all(p[0] == "M" and "." not in p for p in proteins(tmp_path, genome, annotation))
