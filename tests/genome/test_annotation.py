"""Annotations in every dialect must give the regions of a slow, letter-by-letter labelling."""

import gzip
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from genomes import GENCODE, Transcript, features, gtf_rows, make_world
from hypothesis import given
from hypothesis import strategies as st

from ribolex.core.axis import lay
from ribolex.core.errors import InputError
from ribolex.core.loci import Region
from ribolex.genome.gene_sequences import coding_exons
from ribolex.genome.reference import open_reference
from ribolex.io import gtf
from ribolex.options.study import REGION_CHOICES, ControlSettings, ReferenceSettings

BETWEEN_GENES = (
    "trna", "mirna", "cds", "utr3", "utr5", "mirna_proximal", "noncoding_exon", "splice_site5",
    "splice_site3", "proximal_intron", "distal_intron",
)  # fmt: skip


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    world = make_world(tmp_path_factory.mktemp("genes"), np.random.default_rng(2), 2, ("X", "Y"))
    intron = world.transcripts[0].exons[3][1]
    for name, start, kind in (
        ("SNO", intron + 30, "snoRNA"),
        ("MIR", 600, "miRNA"),
        ("T", 50, "tRNA"),
    ):
        world.transcripts.append(
            Transcript("X", "+", name, name + ".1", [(start, start + 70)], kind=kind)
        )
    return world.save()


def labels_of(transcript):
    """(position, region) for each region that the transcript offers a position."""
    (first, last), (start, end) = transcript.span, transcript.coding
    mature = transcript.positions
    for rank, position in enumerate(mature):
        if transcript.kind in ("tRNA", "miRNA"):
            yield position, Region[transcript.kind.upper()]
        elif end:
            yield (
                position,
                Region.UTR5 if rank < start else Region.CDS if rank < end else Region.UTR3,
            )
        else:
            yield position, Region.NONCODING_EXON
    if transcript.kind == "miRNA":
        yield from ((p, Region.MIRNA_PROXIMAL) for p in range(first - 500, last + 500))
    for (_, low), (high, _) in zip(transcript.exons, transcript.exons[1:], strict=False):
        intron = list(range(low, high))[:: 1 if transcript.strand == "+" else -1]
        yield from ((p, Region.SPLICE_SITE5) for p in intron[:100])
        yield from ((p, Region.SPLICE_SITE3) for p in intron[-100:])
        yield from ((p, Region.PROXIMAL_INTRON) for p in intron[:500] + intron[-500:])
        yield from ((p, Region.DISTAL_INTRON) for p in intron)


def slow_regions(transcripts):
    offers = defaultdict(lambda: defaultdict(list))
    for each in transcripts:
        for position, region in labels_of(each):
            offers[each.chrom, each.strand, position][each.gene].append(region)
    return {
        place: min(
            ((min(regions).key, gene) for gene, regions in genes.items()),
            key=lambda offer: BETWEEN_GENES.index(offer[0]),
        )
        for place, genes in offers.items()
    }


@pytest.fixture(scope="module")
def expected(world):
    return slow_regions(world.transcripts)


def fast_regions(world, reference):
    found, transcripts, keys = {}, reference.annotation.transcripts, [r.key for r in Region]
    for chrom, letters in world.genome.items():
        at = np.arange(len(letters))
        for strand in "+-":
            places = lay(np.array(transcripts.axis.number(chrom)), strand == "-", at, at + 1)
            regions, genes = reference.annotation.regions.at(places.starts)
            for position in np.flatnonzero(genes >= 0).tolist():
                gene = transcripts.gene_names[genes[position]]
                found[chrom, strand, position] = keys[regions[position]], gene
    return found


def gff_rows(transcripts, gene_tags, transcript_tags, *, stop_inside=True, parent="{0.name}"):
    rows = ["##gff-version 3"]
    for each in transcripts:
        place = (".", each.strand)
        if each.name.endswith(".1"):
            start, end = each.span
            rows.append(
                (each.chrom, "x", "gene", start + 1, end, *place, ".", gene_tags.format(each))
            )
        for feature, start, end, phase in features(each, stop_inside=stop_inside, stop_rows=False):
            tags = "Parent=" + parent.format(each)
            if feature == "transcript":
                feature = "mRNA" if each.coding[1] else "lnc_RNA" if "_" in each.kind else each.kind
                tags = transcript_tags.format(each)
            rows.append((each.chrom, "x", feature, start + 1, end, *place, phase, tags))
    return rows


PLAIN_GFF = ("ID={0.gene}", "ID={0.name};Parent={0.gene}")


def pombase(transcripts):
    """No exon rows, phase 0 throughout, and CDS rows for the exons of noncoding RNAs."""
    rows = [row for row in gff_rows(transcripts, *PLAIN_GFF)[1:] if row[2] not in ("exon", "CDS")]
    for each in transcripts:
        start, end = each.coding if each.coding[1] else (0, len(each.positions))
        stretches = {
            "five_prime_UTR": (0, start),
            "CDS": (start, end),
            "three_prime_UTR": (end, None),
        }
        for feature, stretch in stretches.items():
            rows += [
                (
                    each.chrom,
                    "x",
                    feature,
                    low + 1,
                    high,
                    ".",
                    each.strand,
                    0,
                    f"Parent={each.name}",
                )
                for low, high in each.blocks(*stretch)
            ]
    return rows


def several_parents(transcripts):
    parents = defaultdict(list)
    rows = gff_rows(transcripts, *PLAIN_GFF)[1:]
    for row in rows:
        if row[2] == "exon":
            parents[row[:8]].append(row[8].removeprefix("Parent="))
    assert any(len(names) > 1 for names in parents.values())
    exons = [(*cells, "Parent=" + ",".join(names)) for cells, names in parents.items()]
    return exons + [row for row in rows if row[2] != "exon"]


def refseq_gtf(transcripts):
    genes = [
        (t.chrom, "x", "gene", t.span[0] + 1, t.span[1], ".", t.strand, ".",
         f'gene_id "{t.gene}"; transcript_id ""; gene "{t.gene}"; gene_biotype "{t.kind}"; ')
        for t in transcripts if t.name.endswith(".1")
    ]  # fmt: skip
    tags = 'gene_id "{0.gene}"; orig_transcript_id "x"; transcript_id "{0.name}"; '
    return genes + gtf_rows(transcripts, tags)


def requoted(transcripts, quote):
    return [(*row[:8], '"' + row[8].replace('"', quote) + '"') for row in gtf_rows(transcripts)]


OTHER_UTRS = {"five_prime_UTR": "UTR5", "three_prime_UTR": "3'-UTR"}
FORMS = {
    "GENCODE": lambda ts: ["##provider: GENCODE", *gtf_rows(ts)],
    "Ensembl": lambda ts: ["#!genome-build x", *gtf_rows(ts, GENCODE.replace("_type", "_biotype"))],
    "RefSeq GTF": refseq_gtf,
    "no transcript rows": lambda ts: [row for row in gtf_rows(ts) if row[2] != "transcript"],
    "rows in any order": lambda ts: sorted(gtf_rows(ts), key=lambda row: row[3] % 7),
    "stop inside CDS": lambda ts: gtf_rows(ts, stop_inside=True),
    "stop inside, no stop rows": lambda ts: gtf_rows(ts, stop_inside=True, stop_rows=False),
    "stop outside, no stop rows": lambda ts: gtf_rows(ts, stop_rows=False),
    "; in quotes": lambda ts: gtf_rows(ts, 'note "a; transcript_id b=c"; ' + GENCODE),
    "keys in quotes": lambda ts: gtf_rows(ts, 'note "like gene_name X; a gene_id y; z";' + GENCODE),
    "no semicolons": lambda ts: gtf_rows(ts, GENCODE.replace(";", "")),
    "unquoted values": lambda ts: gtf_rows(ts, GENCODE.replace('"', "")),
    "one id on X and Y": lambda ts: gtf_rows(
        [replace(t, name=t.name[1:]) for t in ts],
        GENCODE.replace('id "{0.gene}"', 'id "G{0.name[1]}{0.kind}"')
    ),
    "chr prefix": lambda ts: gtf_rows([replace(t, chrom="chr" + t.chrom) for t in ts]),
    "Windows": lambda ts: ["\ufeff#\r", *((*row[:8], row[8] + " \r\n\r") for row in gtf_rows(ts))],
    "pandas": lambda ts: [tuple(map(str, range(9))), *requoted(ts, '""')],
    "R": lambda ts: [
        (f'"{r[0]}"', r[1], f'"{r[2]}"', f"{r[3]:.6e}", r[4], r[5], f'"{r[6]}"', f'"{r[7]}"', r[8])
        for r in requoted(ts, '\\"')
    ],
    "Ensembl GFF3": lambda ts: gff_rows(
        ts, "ID=gene:1{0.gene};Name={0.gene};biotype={0.kind}",
        "ID=transcript:{0.name};Parent=gene:1{0.gene};Name={0.name}", parent="transcript:{0.name}",
    ),
    "RefSeq GFF3": lambda ts: gff_rows(
        ts, "ID=gene-{0.gene};Name={0.gene};gene={0.gene};gene_biotype={0.kind}",
        "ID=rna-{0.name};Parent=gene-{0.gene};gene={0.gene}", parent="rna-{0.name}",
    ),
    "GFF3, stop outside": lambda ts: gff_rows(ts, *PLAIN_GFF, stop_inside=False),
    "GFF3, no gene rows": lambda ts: [row for row in gff_rows(ts, *PLAIN_GFF) if row[2] != "gene"],
    "gene ids only on transcript rows": lambda ts: [
        row if row[2] == "transcript" else (*row[:8], re.search("transcript_id .*?;", row[8])[0])
        for row in gtf_rows(ts)
    ],
    "no ids under transcript rows": lambda ts: [
        row if row[2] == "transcript" else (*row[:8], "") for row in gtf_rows(ts)
    ],
    "no parents": lambda ts: [
        (*row[:8], f"ID=part{i}") if row[2] in ("exon", "CDS") else row
        for i, row in enumerate(gff_rows(ts, *PLAIN_GFF))
    ],
    "a protein as second parent": lambda ts: [
        (*row[:8], row[8] + f",{row[8][7:]}-Protein") if row[2] == "CDS" else row
        for row in gff_rows(ts, *PLAIN_GFF)
    ],
    "UTR5 and UTR3": lambda ts: [
        (*row[:2], OTHER_UTRS.get(row[2], row[2]), *row[3:])
        for row in pombase(ts)
    ],
    "RefSeq's accessions": lambda ts: [
        *((f"NC_9{c}.1", "x", "region", 1, 9, *".+.", f"chromosome={c};genome=chromosome")
          for c in "XY"),
        *gff_rows([replace(t, chrom=f"NC_9{t.chrom}.1") for t in ts], *PLAIN_GFF),
    ],
    "PomBase": pombase,
    "several parents": several_parents,
    "FASTA tail": lambda ts: [*gff_rows(ts, *PLAIN_GFF), "###", "##FASTA", ">X", "ACGT"],
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_each_dialect_gives_the_same_regions_and_exons(world, expected, form):
    reference = world.reference(annotation=world.write("form.txt", FORMS[form](world.transcripts)))
    assert fast_regions(world, reference) == expected
    assert reference.annotation.summary["transcripts"] == len(world.transcripts)
    settings = ControlSettings.of(min_exon_length=10, max_exon_length=1000)
    exons = coding_exons(reference, settings).sequences
    truth = set()
    for each in world.transcripts:
        for start, end in each.exons[1:-1]:
            rank = min(each.positions.index(start), each.positions.index(end - 1))
            letters = world.letters(
                each.chrom, each.positions[rank : rank + end - start], each.strand
            )
            truth.add((letters, (each.coding[0] - rank) % 3, each.gene))
    found = list(zip(exons.strings(for_file=True), exons.phases, exons.genes, strict=True))
    assert sorted(found) == sorted(truth)


def test_the_world_has_every_region_and_each_can_be_asked_for(expected):
    assert {region for region, _ in expected.values()} == set(BETWEEN_GENES)
    assert {region.key for region in Region} < set(REGION_CHOICES)


@pytest.mark.parametrize("form", ["GENCODE", "several parents"])
def test_blocks_of_the_file_may_end_anywhere(world, expected, form, monkeypatch):
    monkeypatch.setattr("ribolex.io.source.BLOCK_BYTES", 1500)
    reference = world.reference(annotation=world.write("form.txt", FORMS[form](world.transcripts)))
    assert fast_regions(world, reference) == expected


def test_without_biotypes_small_rnas_are_noncoding_exons(world):
    rows = gtf_rows(world.transcripts, 'gene_id "{0.gene}"; transcript_id "{0.name}";')
    reference = world.reference(annotation=world.write("form.txt", rows))
    untyped = [replace(each, kind="") for each in world.transcripts]
    assert fast_regions(world, reference) == slow_regions(untyped)


def test_transcripts_without_strand_are_skipped_and_counted(world, expected):
    odd = [Transcript("X", strand, "U", strand, [(300, 400)]) for strand in ".?"]
    rows = gtf_rows([*odd, *world.transcripts])
    reference = world.reference(annotation=world.write("form.txt", rows))
    assert fast_regions(world, reference) == expected
    assert reference.annotation.summary == {
        "genes": 7,
        "transcripts": 11,
        "skipped_without_strand": 2,
    }


def test_copies_that_share_an_identifier_are_separate_genes(world):
    spans = [(100, 200), (150, 300), (5000, 5100)]
    copies = [Transcript("X", "+", "Y_RNA", f"T{i}", [span]) for i, span in enumerate(spans)]
    reference = world.reference(annotation=world.write("form.txt", gtf_rows(copies)))
    strands = reference.gene_strands(np.array(["X"] * 3, object), np.array([250, 900, 5000]))
    assert strands.tolist() == [1, 0, 1]
    assert reference.annotation.summary["genes"] == 2


def test_gff3_escapes_and_introns_in_place_of_exons(world):
    rows = [
        ("a%20b", "x", "gene", 1, 900, ".", "+", ".", "ID=g%2C1;Name=A%3BB"),
        ("a%20b", "x", "transcript", 1, 900, ".", "+", ".", "ID=t%2C1;Parent=g%2C1"),
        ("a%20b", "x", "intron", 101, 700, ".", "+", ".", "Parent=t%2C1"),
    ]
    found = world.reference(annotation=world.write("form.txt", rows)).annotation.transcripts
    loci = found.axis.loci(found.exons)
    assert (loci.chroms.tolist(), found.gene_names.tolist()) == (["a b"], ["A;B"])
    assert (loci.starts.tolist(), loci.ends.tolist()) == ([0, 700], [100, 900])


ROW = 'X\tx\texon\t5\t90\t.\t+\t.\tgene_id "g"; transcript_id "t";\n'


def load(folder, content):
    (folder / "BAD.GTF").write_bytes(content.encode() if isinstance(content, str) else content)
    return open_reference(ReferenceSettings.of(annotation=folder / "BAD.GTF")).annotation


def test_gzip_with_a_latin_1_letter(tmp_path):
    row = ROW.replace('"t";', '"t"; gene_name "caf\xe9";').encode("latin-1")
    found = load(tmp_path, gzip.compress(row)).transcripts
    assert found.gene_names.tolist() == ["caf\ufffd"]
    assert found.axis.loci(found.exons).describe() == ["X:4-90(+)"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("# only this\n", "no gene, transcript or exon"),
        (">X\nACGT\n", "no gene, transcript or exon"),
        (b"\0\1", "not plain text"),
        (gzip.compress(ROW.encode())[:-9], "cut off"),
        ("chr1\t5\t9\ta\t0\t+\n", "line 1: expected the nine tab-separated columns"),
        ("#\n\n" + ROW + ROW.replace("\t", " "), "line 4: expected the nine"),
        (ROW + ROW.replace("5\t90", "90\t5"), "line 2: '90' to '5' is no stretch"),
        (ROW + ROW.replace("+", "up"), "line 2: the strand is 'up'"),
        (ROW + ROW[:20] + "\n", "line 2: this row has neither"),
        (ROW.replace("+", "."), "no transcript has both a strand and an exon"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_faults_name_the_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=f"BAD.GTF.*{message}"):
        load(tmp_path, content)


def test_limits_refuse(tmp_path, monkeypatch):
    monkeypatch.setattr(gtf, "MAX_LINES", 2)
    with pytest.raises(InputError, match="limit of 2 lines"):
        load(tmp_path, ROW * 3)
    with pytest.raises(InputError, match="a line is over the limit of 16 MB"):
        load(tmp_path, gzip.compress(b"x" * (33 << 20), 1))


@given(
    st.sampled_from(["GENCODE", "PomBase"]),
    st.integers(0, 600),
    st.binary(max_size=4),
    st.integers(0, 9),
)
def test_damage_gives_regions_or_our_own_error(world, tmp_path, form, place, inserted, removed):
    content = world.write("form.txt", FORMS[form](world.transcripts[:1])).read_bytes()
    with suppress(InputError):
        regions = load(tmp_path, content[:place] + inserted + content[place + removed :]).regions
        assert (regions.stretches.lengths > 0).all()


@pytest.mark.parametrize(
    ("name", "transcripts", "exons"),
    [("ensembl75.GRCh37.trun100.gtf", 13, 78), ("gencode.v19.chr20.250k.gtf", 10, 20)],
)
def test_real_gtf_files(data, name, transcripts, exons):
    path = data / "formats" / "annotation" / name
    found = open_reference(ReferenceSettings.of(annotation=path)).annotation.transcripts
    assert (len(found.exons), len(found.exons.blocks)) == (transcripts, exons)


def test_a_real_gff3_with_introns_only(data):
    path = data / "formats" / "annotation" / "dvl1.200.gff3"
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    introns = {(int(row[3]) - 1, int(row[4])) for row in rows if row[2:3] == ["intron"]}
    found = open_reference(ReferenceSettings.of(annotation=path)).annotation.transcripts
    gaps = found.axis.loci(found.exons.gaps[found.exons.counts > 1])
    assert set(zip(gaps.starts, gaps.ends, strict=True)) == introns


def test_a_virus_has_utrs_without_parents(tmp_path):
    rows = [
        "five_prime_UTR 1 265 . + . ID=id-1",
        "gene 266 1000 . + . ID=a;Name=A",
        "CDS 266 1000 . + 0 ID=cds-a;Parent=a",
        "gene 1101 1400 . + . ID=b;Name=B",
        "CDS 1101 1400 . + 0 ID=cds-b;Parent=b",
        "three_prime_UTR 1401 1600 . + . ID=id-2",
    ]
    annotation = load(tmp_path, "\n".join(f"v x {row}" for row in rows).replace(" ", "\t"))
    at = np.array([100, 500, 1200, 1500])
    regions, genes = annotation.regions.at(lay(np.zeros(4, int), False, at, at + 1).starts)
    assert regions.tolist() == [Region.UTR5, Region.CDS, Region.CDS, Region.UTR3]
    assert annotation.transcripts.gene_names[genes].tolist() == ["A", "A", "B", "B"]


def test_flybase_names_genes_by_their_symbols(tmp_path):
    row = '2L\tFlyBase\texon\t1\t90\t.\t+\t.\tgene_id "FBgn1"; gene_symbol "abc";'
    assert load(tmp_path, row).transcripts.gene_names.tolist() == ["abc"]
