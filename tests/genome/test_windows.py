import numpy as np
import pytest
from genomes import Transcript, World, getfasta, gtf_rows, make_world, positions_of, wrap

from ribolex.core.errors import InputError, UsageError
from ribolex.core.study import Control, Study
from ribolex.genome import peak_selection
from ribolex.genome.peak_windows import peak_windows
from ribolex.genome.reference import open_reference
from ribolex.io import genome_formats
from ribolex.io.source import Source
from ribolex.options.study import PeakSettings, ReferenceSettings
from ribolex.report.places import region_sections
from ribolex.results.study import StudyTables


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return make_world(tmp_path_factory.mktemp("windows"), np.random.default_rng(3))


def peak(start, length=20, strand="+", score=0, chrom="chr1", name="."):
    return chrom, start, start + length, name, score, strand


def narrow(start, score, log2fc, log10p, summit=-1, strand="+"):
    return *peak(start, 40, strand, score), log2fc, log10p, -1, summit


def centres(records):
    return [positions_of(records.sequences.loci, i)[50] for i in range(len(records))]


def skipped(records):
    return [(skip.line, skip.reason) for skip in records.ledger.skipped]


def scattered(world, rng, count):
    """Peaks that lie well apart, on both strands and in no order."""
    places = [
        (c, p) for c, letters in world.genome.items() for p in range(100, len(letters) - 200, 97)
    ]
    return [
        peak(places[i][1], int(rng.integers(2, 60)), rng.choice(["+", "-"]), chrom=places[i][0])
        for i in rng.permutation(len(places))[:count]
    ]


@pytest.mark.parametrize("space", ["genomic", "spliced"])
def test_windows_agree_with_bedtools(world, rng, space, monkeypatch):
    monkeypatch.setattr(genome_formats, "PIECE_BYTES", 997)
    sequences = world.records(scattered(world, rng, 900), world.reference(space=space)).sequences
    assert sequences.strings(for_file=True) == getfasta(world, sequences)
    assert set(sequences.lengths) == {101}
    assert (sequences.loci.block_counts > 1).any() == (space == "spliced")


def test_windows_keep_the_order_and_are_named_by_position(world, rng):
    rows = scattered(world, rng, 50)
    sequences = world.records(rows, window=41).sequences
    middles = [(row[1] + row[2]) // 2 for row in rows]
    names = [f"{r[0]}:{m - 20}-{m + 21}({r[5]})" for r, m in zip(rows, middles, strict=True)]
    assert sequences.names.tolist() == names
    assert sequences.lines.tolist() == list(range(1, 51))


def test_a_kept_reference_reads_its_files_once(world, rng, tmp_path):
    copy = World(tmp_path, world.genome, world.transcripts).save()
    files = {"genome": tmp_path / "genome.fa", "annotation": tmp_path / "genes.gtf"}
    reference, rows = (
        open_reference(ReferenceSettings.of(**files), keep=True),
        scattered(world, rng, 99),
    )
    copy.records([peak(500)], reference)
    for path in files.values():
        path.unlink()
    assert (
        copy.records(rows, reference).sequences.strings() == world.records(rows).sequences.strings()
    )


def test_chromosomes_match_in_either_spelling_and_keep_the_peaks(world):
    ensembl = {"1": world.genome["chr1"], "MT": world.genome["chrM"]}
    rows = [line for name, letters in ensembl.items() for line in (f">{name}", *wrap(letters))]
    other = world.reference(genome=world.write("ensembl.fa", rows))
    first = world.records([peak(1100), peak(1100, chrom="chrM")], other).sequences
    second = world.records([peak(1100, chrom="1"), peak(1100, chrom="MT")]).sequences
    assert first.names.tolist() == ["chr1:1060-1161(+)", "chrM:1060-1161(+)"]
    assert second.names.tolist() == ["1:1060-1161(+)", "MT:1060-1161(+)"]
    assert first.strings() == second.strings()
    assert first.genes.tolist() == second.genes.tolist() == ["chr1G0", "chrMG0"]


@pytest.mark.parametrize(
    ("anchor", "expected"),
    [("summit", [505, 1020, 1505]), ("midpoint", [520, 1020, 1520]), ("5prime", [500, 1039, 1539])],
)
def test_anchors(world, anchor, expected):
    rows = [
        narrow(500, 1000, 4, 4, 5),
        narrow(1000, 1000, 4, 4, -1, "-"),
        narrow(1500, 1000, 4, 4, 5, "-"),
    ]
    made = peak_windows([world.peaks(rows)], world.reference(), PeakSettings.of(anchor=anchor))
    assert centres(made.records) == expected
    loci = made.records.sequences.loci
    for name, places in (("5prime", [500, 1039, 1539]), ("midpoint", [520, 1020, 1520])):
        at = made.anchors[name].astype(int)
        assert [positions_of(loci, i)[at[i]] for i in range(3)] == places
    assert np.isnan(made.anchors["summit"]).tolist() == [False, True, False]


def test_overlapping_peaks_merge_onto_the_strongest(world):
    rows = [
        peak(500, score=2),
        peak(510, score=9),
        peak(530, score=3),
        peak(505, strand="-"),
        peak(551),
    ]
    records = world.records(rows)
    assert (centres(records), records.ledger.merged) == ([520, 515, 561], 2)
    assert records.sequences.lines.tolist() == [2, 4, 5]
    assert centres(world.records(rows, merge_distance=1)) == [520, 515]


def test_neighbouring_crosslink_sites_merge_by_default(world):
    rows = [
        peak(start, 1, score=score) for start, score in ((500, 1), (509, 5), (512, 2), (522, 1))
    ]
    assert centres(world.records(rows)) == [509, 522]
    assert centres(world.records(rows, merge_distance=0)) == [500, 509, 512, 522]


def test_thresholds(world):
    rows = [narrow(500, 1000, 5, 4), narrow(700, 200, 2, 9), narrow(900, 1000, 3, 30)]
    assert skipped(world.records(rows)) == [(2, "not significant (ENCODE's score 200)")]
    assert len(world.records(rows, all_peaks=True)) == len(world.records(rows, min_log2fc=1)) == 3
    assert centres(world.records(rows, min_log2fc=4)) == [500]  # Its 5′ end, as this is eCLIP.
    assert skipped(world.records(rows, min_log10p=9)) == [(1, "below --min-log10p")]
    assert centres(world.records([peak(500, score=2), peak(700, score=6)], min_peak_score=3)) == [
        710
    ]
    with pytest.raises(InputError, match=r"score 200.*--all-peaks"):
        world.records(rows[1:2])
    with pytest.raises(
        InputError, match=r"--min-log2fc cannot be used.* a log2 fold change.*--min-peak-score"
    ):
        world.records([peak(500)], min_log2fc=1)


def test_top_counts_loci_and_skips_all_their_peaks(world):
    rows = [
        peak(start, score=score)
        for start, score in ((500, 1), (505, 2), (700, 8), (705, 9), (900, 3))
    ]
    records = world.records(rows, top=2)
    assert (centres(records), records.ledger.merged) == ([715, 910], 1)
    assert skipped(records) == [(1, "not among the --top"), (2, "not among the --top")]
    with pytest.raises(InputError, match=r"--top cannot be used.*--columns"):
        world.records([peak(500), peak(700)], top=1)


def test_exclude_follows_the_strand_where_it_has_one(world):
    unwanted = [peak(519, strand=".", chrom="1"), peak(700, strand="-"), peak(5, chrom="other")]
    rows = [peak(500), peak(500, strand="-"), peak(700), peak(700, strand="-"), peak(539)]
    records = world.records(rows, exclude=world.write("exclude.bed", unwanted))
    assert records.sequences.lines.tolist() == [3, 5]


def test_regions(world):
    first = world.transcripts[0]
    rows = [peak(first.positions[rank], 2) for rank in (50, 200, -50)] + [
        peak(first.exons[0][1] + 9)
    ]
    assert world.records(rows, regions=("utr3", "intron")).sequences.lines.tolist() == [3, 4]
    assert world.records(rows, regions=("exon",)).sequences.lines.tolist() == [1, 2, 3]
    with pytest.raises(UsageError, match="--regions needs the genes"):
        world.records(rows, world.reference(annotation=None), regions=("cds",))


def test_replicates(world):
    first, second = [peak(500), peak(505), peak(700, score=1)], [peak(710, score=5), peak(900)]
    sources = [world.peaks(first, "one.bed"), world.peaks(second, "two.bed")]
    records = peak_windows(sources, world.reference(), PeakSettings.of(min_replicates=2)).records
    assert (centres(records), records.ledger.merged) == ([720], 1)
    assert [(skip.name, skip.line) for skip in records.ledger.skipped] == [
        ("one.bed:chr1:500-520(+)", 1), ("one.bed:chr1:505-525(+)", 2),
        ("two.bed:chr1:900-920(+)", 2),
    ]  # fmt: skip
    named = [(*row[:3], f"QKI_rep0{1 + (row in second)}", *row[4:]) for row in first + second]
    assert centres(world.records(named, min_replicates=2)) == [720]
    with pytest.raises(UsageError, match="come from 1"):
        world.records(first, min_replicates=2)


def test_a_missing_strand_comes_from_the_gene(world):
    plus, minus = world.transcripts[0].span[0], world.transcripts[2].span[0]
    antisense = Transcript("chr1", "-", "AS", "AS.1", [(plus + 400, plus + 600)])
    genes = world.write("both.gtf", gtf_rows([*world.transcripts, antisense]))
    rows = [("chr1", start, start + 20) for start in (plus + 100, minus + 100, plus + 500, 200)]
    records = world.records(rows, world.reference(annotation=genes))
    assert records.sequences.loci.strands.tolist() == [1, -1]
    assert skipped(records) == [
        (3, "no strand, and genes on both strands"),
        (4, "no strand, and in no gene"),
    ]
    strands = world.reference(annotation=genes).gene_strands(
        np.array(["1", "chr1", "1", "1", "7"], object),
        np.array([plus, minus, plus + 500, 200, plus]),
    )
    assert strands.tolist() == [1, -1, 0, 0, 0]
    with pytest.raises(InputError, match=r"line 1: this peak has no strand. Pass --annotation"):
        world.records(rows, world.reference(annotation=None))


def test_peaks_off_the_genome_are_skipped_and_listed(world):
    end = len(world.genome["chr1"])
    odd = [peak(500, chrom="chrUn", name="p1"), peak(end - 5), peak(10, strand="-"), peak(end - 30)]
    records = world.records(odd + [peak(start) for start in (40, 700, 900, end - 61)])
    assert skipped(records) == [
        (1, "on a chromosome that the genome lacks"), (2, "past the end of its chromosome"),
        (3, "its window runs off the chromosome"), (4, "its window runs off the chromosome"),
    ]  # fmt: skip
    assert (records.ledger.skipped[0].name, len(records)) == ("p1", 4)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([peak(500, chrom="NC_1"), peak(505, chrom="NC_1"), peak(500)],
         "2 of 3 peaks lie on chromosomes that .*genome.fa lacks. The peaks have NC_1; "
         "the genome has chr1, chr2, chrM"),
        ([peak(10**7), peak(10**8), peak(500)], "2 of 3 peaks lie past the end.*another assembly"),
        ([("NC_1", 5, 9)], "no strand.*The peaks have NC_1; the annotation has chr1"),
    ],
)  # fmt: skip
def test_losing_most_peaks_stops_with_the_likely_cause(world, rows, message):
    with pytest.raises(InputError, match=message):
        world.records(rows)


def test_an_annotation_of_other_chromosomes_stops_the_run(world):
    genes = world.write("other.gtf", gtf_rows([Transcript("NC_1", "+", "G", "G.1", [(5, 90)])]))
    with pytest.raises(
        InputError, match=r"other.gtf lacks. The peaks have chr1; the annotation has NC_1"
    ):
        world.records([peak(500)], world.reference(annotation=genes))


def test_too_many_letters_are_refused(world, monkeypatch):
    monkeypatch.setattr(peak_selection, "MAX_LETTERS", 200)
    with pytest.raises(InputError, match="2 windows of 101 nt are over the limit"):
        world.records([peak(500), peak(700)])


@pytest.mark.parametrize("index", [0, 2])
def test_spliced_windows_follow_the_transcript_and_stay_in_it(world, index):
    transcript = world.transcripts[index]
    mature, intron = transcript.positions, transcript.exons[3][1] + 70
    junction = transcript.blocks(0, None)[0]
    junction = junction[1] - junction[0]
    ranks = (5, 30, junction - 20, junction + 20, len(mature) - 9)
    rows = [peak(p, 1, transcript.strand) for p in (*(mature[rank] for rank in ranks), intron)]
    made = peak_windows([world.peaks(rows)], world.reference(space="spliced"), PeakSettings())
    loci = made.records.sequences.loci
    assert [positions_of(loci, i) for i in range(4)] == [
        mature[:101], mature[junction - 70 : junction + 31],
        mature[junction - 30 : junction + 71], mature[-101:],
    ]  # fmt: skip
    assert sorted(positions_of(loci, 4)) == list(range(intron - 50, intron + 51))
    assert made.records.ledger.merged == 1
    assert made.anchors["midpoint"].tolist() == [5, 50, 50, 92, 50]


def test_a_bed12_peak_keeps_its_own_junction(world):
    """This one skips the second exon, and a peak in that exon is another locus."""
    exons = world.transcripts[0].exons
    start, end = exons[0][1] - 10, exons[2][0] + 30
    split = (*peak(start, end - start), start, end, 0, 2, "10,30", f"0,{end - start - 30}")
    rows = [split, peak(exons[1][0] + 60), peak(end - 5)]
    genomic = world.records(rows)
    assert (centres(genomic), genomic.ledger.merged) == ([exons[2][0] + 10, exons[1][0] + 70], 1)
    spliced = world.records(rows, world.reference(space="spliced")).sequences
    expected = [*range(exons[0][1] - 40, exons[0][1]), *range(exons[2][0], exons[2][0] + 61)]
    assert positions_of(spliced.loci, 0) == expected


def test_region_counts_stand_beside_their_share_of_the_bound_genes(world):
    first = world.transcripts[0]
    rows = [peak(first.positions[-rank], 1) for rank in range(5, 145, 10)]
    windows = peak_windows([world.peaks(rows)], world.reference(), PeakSettings())
    study = Study.of(windows.records, windows.records, Control("given", "themselves", False))
    findings = StudyTables(study.with_details(windows))
    share = (len(first.positions) - first.coding[1]) / (first.span[1] - first.span[0])
    assert findings.summary["peaks"]["regions"]["utr3"] == {
        "peaks": 14,
        "expected": round(14 * share, 1),
    }
    verdict = region_sections(findings)[0].items[0]
    assert f"3′UTR, with 100% of the peaks. It has {1 / share:.1f} times" in verdict


def test_swapped_strands_stop_the_run(world):
    rows = [peak(position, strand="-") for position in world.transcripts[0].positions[::60]]
    with pytest.raises(InputError, match="strands seem to be swapped"):
        peak_windows([world.peaks(rows)], world.reference(), PeakSettings())


def test_every_real_peak_file_gives_windows_around_its_peaks(data, tmp_path):
    """Their genomes are not at hand, so each file's peaks move close together on a random one."""
    world = make_world(tmp_path, np.random.default_rng(4), 40, ("chr1",))
    for path in sorted((data / "formats" / "peaks").iterdir()):
        rows = [line.split("\t") for line in path.read_text().splitlines() if line[:5] != "track"]
        for row in rows:
            shift = int(row[1]) % 200_000 + 1000 - int(row[1])
            thick = (6, 7) if path.name.startswith(("clipper", "dewseq")) else ()
            row[0] = "chr1"
            for column in (1, 2, *thick):
                row[column] = int(row[column]) + shift
        records = world.records(rows, world.reference(annotation=None))
        assert len(records) + records.ledger.merged == len(rows)
        for line, centre in zip(records.sequences.lines, centres(records), strict=True):
            assert rows[line - 1][1] <= centre < rows[line - 1][2]


def test_real_crosslink_sites(data, tmp_path):
    folder = data / "grch37"
    settings = ReferenceSettings.of(
        genome=folder / "genome.fa.gz", annotation=folder / "genes.gtf.gz"
    )
    whole, reference = (
        folder / "whole_genome_peaks" / "SRSF1_crosslinks.bed",
        open_reference(settings),
    )
    with pytest.raises(InputError, match=r"of 24,000 peaks lie on chromosomes that .* has 20, X"):
        peak_windows([Source(whole)], reference, PeakSettings())
    rows = [
        line for line in whole.read_text().splitlines(True) if line.startswith(("chr20", "chrX"))
    ]
    (tmp_path / "cut.bed").write_text("".join(rows))
    records = peak_windows([Source(tmp_path / "cut.bed")], reference, PeakSettings()).records
    assert len(records) + records.ledger.merged + len(records.ledger.skipped) == len(rows)
    assert centres(records) == [int(rows[line - 1].split()[1]) for line in records.sequences.lines]
    assert (records.sequences.genes != "").mean() > 0.9
