"""Locations, matched controls, targets and overlaps, in genomes where the truth was planted."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from genomes import make_world

import ribolex
from ribolex.core.errors import InputError
from ribolex.genome.landmarks import Landmark
from ribolex.genome.peak_selection import Selection
from ribolex.genome.piles import Location, find_piles
from ribolex.genome.reference import open_reference
from ribolex.io.source import Source
from ribolex.options.study import PeakSettings, ReferenceSettings
from ribolex.report.places import describe_stretch

PLACE_WORD, OWN_WORD = "TCGCGATC", "ACGTACGA"


def files(world):
    return {"genome": world.folder / "genome.fa", "annotation": world.folder / "genes.gtf"}


def acceptors(transcript):
    """The first position of each exon but the first."""
    mature = transcript.positions
    return [mature[i] for i in range(1, len(mature)) if abs(mature[i] - mature[i - 1]) > 1]


def along(transcript, position, first, count=1):
    step = 1 if transcript.strand == "+" else -1
    return [position + step * (first + i) for i in range(count)]


def site_row(transcript, position):
    return transcript.chrom, position, position + 1, ".", 0, transcript.strand


def branch_world(folder, *, own_word, bound=1 / 3):
    """Every intron has one word before its end, and some have a peak there."""
    rng = np.random.default_rng(0)
    world, rows = make_world(folder, rng, 40, ("chr1", "chr2", "chr3"), isoforms=False), []
    for each in world.transcripts:
        for acceptor in acceptors(each):
            world.put(each.chrom, along(each, acceptor, -40, 8), each.strand, PLACE_WORD)
            if rng.random() < bound:
                rows.append(site_row(each, *along(each, acceptor, int(rng.integers(-60, -49)))))
                if own_word:
                    positions = along(each, acceptor, int(rng.integers(-90, -65)), 8)
                    world.put(each.chrom, positions, each.strand, OWN_WORD)
    return world.save(), world.write("peaks.bed", rows)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A world whose peaks have a word of their own, with a repeat over every fourth peak."""
    world, peaks = branch_world(tmp_path_factory.mktemp("planted"), own_word=True)
    rows = [line.split("\t") for line in peaks.read_text().splitlines()]
    repeats = [
        (row[0].removeprefix("chr"), int(row[1]) - 5, int(row[1]) + 5, f"AluS{'xq'[i % 2]}", 0, "+")
        for i, row in enumerate(rows[::4])
    ]
    repeats = world.write("repeats.bed", repeats)
    return world, rows, ribolex.motifs(peaks, repeats=repeats, threads=1, **files(world))


def test_the_sequence_of_the_place_does_not_pass_for_a_motif(tmp_path):
    world, peaks = branch_world(tmp_path, own_word=False)
    result = ribolex.motifs(peaks, threads=1, **files(world))
    location = result.summary["location"]
    assert (location["landmark"], location["share"]) == ("3ss", 1)
    assert abs(location["offset"] + 55) <= 2
    assert f"against {location['expected_share']:.0%} by chance" in result.summary["answer"]
    assert "The place is that of each peak's midpoint." in result.summary["caveats"]
    assert not result.motifs
    assert result.motif_sites.is_empty()
    assert result.peaks["motifs"].null_count() == len(result.peaks)
    assert {"words", "profiles"} <= result.figures.keys()
    assert all("UCGCGAUC" in each for each in result.study.controls.strings())

    blind = ribolex.motifs(peaks, genome=files(world)["genome"], threads=1)
    assert blind.words["word"][0] in "UCGCGAUC"
    assert blind.summary["location"] is None
    assert "genes.tsv" not in blind.tables
    assert len(blind.peaks) == len(result.peaks)


def test_with_no_unbound_landmark_left_the_places_word_is_not_the_proteins(tmp_path):
    world, peaks = branch_world(tmp_path, own_word=False, bound=1)
    summary = ribolex.motifs(peaks, threads=1, **files(world)).summary
    assert summary["motifs"]
    assert summary["verdict"] == "differs"
    assert "unmatched_place" in summary["doubts"]


def test_a_protein_at_a_landmark_keeps_its_own_motif(planted):
    _, _, result = planted
    assert "CGUACG" in result.motifs[0].consensus
    assert "3′ splice site" in result.study.control.description


def test_matched_controls_overlap_no_peak_and_no_other_control(planted):
    loci = planted[2].study.sequences.loci
    covered = Counter(
        (chrom, position)
        for chrom, start, end in zip(loci.chroms, *loci.extents, strict=True)
        for position in range(start, end)
    )
    assert max(covered.values()) == 1


def test_motif_sites_spell_what_the_genome_has(planted):
    world, rows, result = planted
    sites = result.motif_sites.filter(name=result.motifs[0].name)
    assert len(sites) >= 0.9 * len(rows)
    assert set(sites["strand"]) == {"+", "-"}
    for site in sites.iter_rows(named=True):
        positions = range(site["start"], site["end"])[:: 1 if site["strand"] == "+" else -1]
        letters = world.letters(site["chrom"], positions, site["strand"])
        assert letters.replace("T", "U") == site["sequence"]


def test_peaks_and_genes_are_those_of_the_input(planted):
    world, rows, result = planted
    genes = [
        next(t.gene for t in world.transcripts if t.chrom == chrom and int(start) in range(*t.span))
        for chrom, start, *_ in rows
    ]
    assert result.peaks["chrom", "start", "end", "strand", "gene"].rows() == [
        (row[0], int(row[1]), int(row[2]), row[5], gene)
        for row, gene in zip(rows, genes, strict=True)
    ]
    assert dict(result.genes["gene_id", "peaks"].rows()) == Counter(genes)
    by_region = result.genes.select(pl.col("splice_site5") + pl.col("splice_site3")).to_series()
    assert by_region.equals(result.genes["peaks"])
    assert result.genes["peaks"].is_sorted(descending=True)


def test_the_peaks_beside_a_mirna_are_spread_over_its_flanks_too(tmp_path, rng):
    (tmp_path / "genome.fa").write_text(f">chr1\n{''.join(rng.choice(list('ACGT'), 30_000))}\n")
    genes = {"MIR": (5001, 5071, "miRNA"), "LNC": (15_001, 17_000, "lncRNA")}
    (tmp_path / "genes.gtf").write_text(
        "".join(
            f'chr1\t.\texon\t{first}\t{last}\t.\t+\t.\tgene_id "{name}"; transcript_id "{name}.1"; '
            f'gene_type "{kind}"; transcript_type "{kind}";\n'
            for name, (first, last, kind) in genes.items()
        )
    )
    rows = [("chr1", at, at + 1, "+") for at in (4700, 5030, 5400, 15_500)]
    peaks = pl.DataFrame(rows, ["chrom", "start", "end", "strand"], orient="row")
    reference = {"genome": tmp_path / "genome.fa", "annotation": tmp_path / "genes.gtf"}
    result = ribolex.motifs(peaks, threads=1, no_report=True, **reference)
    assert result.genes["peaks_per_kb"].to_list() == pytest.approx([3 / 1.071, 1 / 2])


def test_peaks_in_repeats_are_counted_by_family_and_orientation(planted):
    _, rows, result = planted
    plain = Counter(("Alu", "sense" if row[5] == "+" else "antisense") for row in rows[::4])
    counted = result.repeats["family", "orientation", "peaks"].rows()
    assert {(family, way): count for family, way, count in counted} == plain
    assert result.repeats["expected"].sum() < plain.total() / 5
    assert result.peaks["repeat"].is_not_null().to_list() == [i % 4 == 0 for i in range(len(rows))]


def test_repeats_of_another_assembly_are_refused(planted):
    world = planted[0]
    repeats = world.write("other.bed", [("scaffold_9", 1, 300, "AluY", 0, "+")])
    with pytest.raises(InputError, match="no repeat lies on a chromosome that has"):
        ribolex.motifs(world.folder / "peaks.bed", repeats=repeats, threads=1, **files(world))


def test_two_conditions_list_what_is_shared_and_what_is_not(tmp_path, rng):
    world = make_world(tmp_path, rng, 20, isoforms=False)
    sets = {"both": [], "fed": [], "starved": []}
    for each in world.transcripts:
        for name, at in zip(rng.permutation(list(sets)), (-400, -250, -100), strict=True):
            sets[name].append(site_row(each, each.positions[at]))
            if name == "starved":
                world.put(each.chrom, each.positions[at : at + 8], each.strand, OWN_WORD)
    world.save()
    fed, starved = (world.write(f"{n}.bed", sets[n] + sets["both"]) for n in ("fed", "starved"))
    result = ribolex.motifs(fed, control=starved, name="Full medium", threads=1, **files(world))
    for name, table in {"both": result.shared, "starved": result.only_control}.items():
        assert table["chrom", "start"].rows() == sorted(row[:2] for row in sets[name])
    # Half of these lists is shared, as in replicates, and nothing else sets the fed loci apart.
    assert result.only_positive.is_empty()
    assert result.figures["condition_regions"].table.columns[1:] == ["Full medium", "starved"]
    named = result.figures["condition_words"].table.filter(pl.col("labelled") > 0)
    assert set(named["labelled"]) == {2}
    assert all(word in "ACGUACGA" for word in named["word"])


def test_discover_adds_the_models_scores_and_sites(demo):
    peaks, scores, genes = (
        pl.read_csv(demo / f"{name}.tsv", separator="\t", null_values="NA")
        for name in ("peaks", "scores", "genes")
    )
    assert peaks["name", "score"].equals(scores.filter(label=1)["name", "score"])
    sites = [line.split("\t") for line in (demo / "sites.bed").read_text().splitlines()]
    assert set(genes["best_site"].drop_nulls()) <= {f"{s[0]}:{s[1]}-{s[2]}({s[5]})" for s in sites}
    assert genes["best_site"].count() > len(genes) / 2


@pytest.mark.parametrize(
    ("offset", "words"),
    [
        (-60, "45 to 75 nt upstream of"),
        (15, "0 to 30 nt downstream of"),
        (-1, "from 16 nt upstream to 14 nt downstream of"),
    ],
)
def test_a_location_in_words(offset, words):
    location = Location(Landmark.SPLICE_SITE3, offset, share=0.59, expected=0.02, sharp=True)
    assert describe_stretch(location.stretch).startswith(f"{words} 3′ splice sites (59% of peaks, ")


@pytest.mark.parametrize(
    ("protein", "landmark", "offset"),
    [
        ("U2AF2", "3ss", -15),
        ("SF3B4", "3ss", -59),
        ("PRPF8", "5ss", -13),
        ("AQR", "5ss", -1),
        ("NCBP2", "tss", 1),
        ("CSTF2", "polya", 4),
    ],
)
def test_known_places_are_found_with_defaults(data, annotated, protein, landmark, offset):
    source = Source(data / "grch37" / "encode_hepg2" / f"{protein}_HepG2.bed.gz")
    places = Selection([source], annotated, PeakSettings()).windows.places
    location = find_piles(annotated.annotation, places).location
    assert location.landmark == landmark
    assert abs(location.offset - offset) <= 5


@pytest.fixture(scope="module")
def annotated(data):
    folder = data / "grch37"
    return open_reference(
        ReferenceSettings.of(genome=folder / "genome.fa.gz", annotation=folder / "genes.gtf.gz")
    )
