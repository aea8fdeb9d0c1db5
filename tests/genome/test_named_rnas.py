"""Genes, transcripts and regions by name."""

import pytest
from word_model import opposite, random_dna

from ribolex import InputError
from ribolex.genome.named_rnas import find_rnas, read_rnas
from ribolex.genome.reference import open_reference
from ribolex.options.study import ReferenceSettings

EXONS = [
    ("ENSG1.4", "ENST1.1", "Abc", "+", [(100, 200), (300, 400), (500, 600)]),
    ("ENSG1.4", "ENST2.3", "Abc", "+", [(100, 200), (500, 550)]),
    ("ENSG2.1", "ENST3.1", "abc", "-", [(1000, 1100), (1200, 1300)]),
]


@pytest.fixture
def dna(rng):
    return random_dna(rng, 30_000)


def reader(folder, dna, transcripts=EXONS, space="spliced"):
    (folder / "genome.fa").write_text(f">1\n{dna}\n")
    (folder / "genes.gtf").write_text(
        "".join(
            f"chr1\tx\texon\t{start + 1}\t{end}\t.\t{strand}\t.\t"
            f'gene_id "{gene}"; transcript_id "{own}"; gene_name "{name}";\n'
            for gene, own, name, strand, exons in transcripts
            for start, end in exons
        )
    )
    files = {"genome": folder / "genome.fa", "annotation": folder / "genes.gtf"}
    reference = open_reference(ReferenceSettings.of(**files, space=space))

    def read(*wanted):
        rnas = read_rnas(reference, find_rnas(reference, wanted), "--genes").sequences
        return list(zip(rnas.names, rnas.strings(for_file=True), strict=True))

    return read


def test_names_identifiers_and_regions_give_their_own_letters(tmp_path, dna):
    read = reader(tmp_path, dna)
    first = "Abc", dna[100:200] + dna[300:400] + dna[500:600]
    second = "abc", opposite(dna[1000:1100] + dna[1200:1300])
    short = "ENST2.3", dna[100:200] + dna[500:550]
    assert read("abc", "Abc") == [second, first]
    assert read("ABC") == [first, second]
    assert read("ensg1", "ENST2", "ENST2.3", "ENST2.9") == [first, short, short, short]
    assert [each for _, each in read("1:1,051-1,150", "chr1:11-30:+", "chr1:11-30(-)")] == [
        opposite(dna[1050:1150]),
        dna[10:30],
        opposite(dna[10:30]),
    ]
    assert reader(tmp_path, dna, space="genomic")("ENST2") == [("ENST2.3", dna[100:550])]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ABD", "no gene 'ABD'. Did you mean ABC"),
        ("chr1:11-30", "no strand"),
        ("chr1:30-11:+", "no lower"),
        ("chr2:11-30:+", "genome has 1"),
        ("chr1:11-40000:+", "past the end"),
    ],
)
def test_what_cannot_be_found_says_why(tmp_path, dna, name, message):
    with pytest.raises(InputError, match=message):
        reader(tmp_path, dna)(name)


def test_another_assemblys_genome_is_an_error(tmp_path, rng):
    dna = "".join(f"{random_dna(rng, 100)}GT{random_dna(rng, 96)}AG" for _ in range(40))
    gene = [("g", "t", "G", "+", [(start, start + 100) for start in range(0, 7000, 200)])]
    assert len(reader(tmp_path, dna, gene)("G")[0][1]) == 3500
    with pytest.raises(InputError, match="one assembly"):
        reader(tmp_path, dna[7:], gene)("G")
