"""Profiles and piles, against plain counts along transcripts whose every position is known."""

from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from genomes import make_world

from ribolex.core.axis import lay
from ribolex.genome.piles import find_piles
from ribolex.genome.regions import scatter
from ribolex.inference.targets import profile


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("world"), np.random.default_rng(1)
    world = make_world(folder, rng, genes=24, chroms=("chr1", "chr2"), isoforms=False)
    for each in world.transcripts:  # Or the ends of the mRNA would move with its codons.
        (start, end), last = each.exons[0], each.exons[-1]
        each.exons[0] = start + int(rng.integers(-150, 100)), end
        each.exons[-1] = last[0], last[1] + int(rng.integers(-150, 150))
        first = int(rng.integers(60, 300))
        each.coding = (
            first,
            first + (len(each.positions) - first - int(rng.integers(80, 400))) // 3 * 3,
        )
    return world.save()


@pytest.fixture(scope="module")
def annotation(world):
    return world.reference().annotation


def places_of(annotation, points):
    """From pairs of a transcript and a position on its chromosome."""
    numbers = np.array([annotation.transcripts.axis.number(each.chrom) for each, _ in points])
    minus = np.array([each.strand == "-" for each, _ in points])
    positions = np.array([position for _, position in points])
    return lay(numbers, minus, positions, positions + 1).starts


def unspliced(transcript, flank=0):
    """The positions of the pre-mRNA, 5′ to 3′."""
    start, end = transcript.span
    return list(range(start - flank, end + flank))[:: 1 if transcript.strand == "+" else -1]


def plain_offsets(transcript):
    """For each position, its landmarks and offsets, by walking along the transcript."""
    mature, walk, found = transcript.positions, unspliced(transcript, 300), defaultdict(list)
    exonic = set(mature)
    edges = [i for i in range(1, len(walk)) if (walk[i] in exonic) != (walk[i - 1] in exonic)]
    for i, position in enumerate(walk):
        nearest = min(edges[1:-1], key=lambda edge: (abs(i + 0.5 - edge), edge))
        if edges[0] <= i < edges[-1]:
            found[position].append(("3ss" if walk[nearest] in exonic else "5ss", i - nearest))
        if i < edges[1]:
            found[position].append(("tss", i - edges[0]))
        if i >= edges[-2]:
            found[position].append(("polya", i - edges[-1]))
    start, end = transcript.coding
    for i, position in enumerate(mature):
        found[position] += [("start_codon", i - start), ("stop_codon", i - end + 3)]
        bins = np.interp(i + 0.5, [0, start, end, len(mature)], [0, 10, 60, 100])
        found[position].append(("metagene", int(bins + 1e-9)))
    return found


def by_key(table, column):
    return {(row[0], row[1]): row[2] for row in table["landmark", "offset", column].iter_rows()}


@pytest.mark.parametrize("strand", "+-")
def test_a_profile_equals_a_plain_count(world, annotation, rng, strand):
    chosen = [each for each in world.transcripts if each.strand == strand][:6]
    points = [(t, int(p)) for t in chosen for p in rng.choice(unspliced(t, 300), 500)]
    weights = rng.integers(1, 5, len(points))
    offsets, plain = {each.name: plain_offsets(each) for each in chosen}, Counter()
    for (transcript, position), weight in zip(points, weights, strict=True):
        plain.update(dict.fromkeys(offsets[transcript.name][position], weight))
    table = profile(annotation, places_of(annotation, points), weights).table
    assert table["landmark"].n_unique() == 7
    assert table["count"].sum() > len(points)
    counts = by_key(table, "count")
    assert counts == {key: plain[key] for key in counts}
    assert by_key(table, "positives")["3ss", 0] == pytest.approx(plain["3ss", 0] / weights.sum())


def test_short_exons_and_introns_draw_no_shape(world, annotation):
    points = [(each, position) for each in world.transcripts for position in unspliced(each)]
    table = profile(annotation, places_of(annotation, points)).table
    unscaled = table.filter(pl.col("landmark") != "metagene")
    assert np.allclose(unscaled["positives"], unscaled["controls"])
    for landmark in ("5ss", "3ss"):
        rows = table.filter(landmark=landmark)
        assert rows["count"].min() < rows["count"].max() / 3
        assert np.allclose(rows["positives"], rows["positives"][0])


def test_the_expectation_is_the_mean_of_random_moves(world, annotation, rng):
    points = [(t, int(rng.choice(t.positions[-400:]))) for t in world.transcripts[:20]]
    places = places_of(annotation, points)
    moved = scatter(annotation.compartments, places, 4000, rng).ravel()
    own, random = (profile(annotation, each).binned for each in (places, moved))
    near = pl.col("landmark").is_in(["stop_codon", "polya", "3ss"])
    expected, seen = own.filter(near)["controls"], random.filter(near)["positives"]
    assert np.allclose(seen, expected, atol=0.15 * expected.max())


def test_peaks_that_share_a_gene_widen_the_interval(world, annotation):
    elsewhere = [(each, each.positions[400]) for each in world.transcripts] * 3
    widths = []
    for holders in (world.transcripts[:20], world.transcripts[:2] * 10):
        points = [(each, each.positions[20]) for each in holders] + elsewhere
        table = profile(annotation, places_of(annotation, points)).table
        row = table.filter(landmark="tss", offset=20).row(0, named=True)
        assert row["low"] < row["positives"] < row["high"]
        widths.append(row["high"] - row["low"])
    assert widths[1] > 2 * widths[0]


def planted(world, rng, landmark, offset, jitter=4):
    """A point near each such landmark, and as many anywhere in the genes."""
    points = []
    for each in world.transcripts:
        mature, (start, end), step = each.positions, each.coding, 1 if each.strand == "+" else -1
        junctions = [i for i in range(1, len(mature)) if abs(mature[i] - mature[i - 1]) > 1]
        zeros = {
            "tss": [mature[0]],
            "start_codon": [mature[start]],
            "5ss": [mature[i - 1] + step for i in junctions],
            "3ss": [mature[i] for i in junctions],
            "stop_codon": [mature[end - 3]],
            "polya": [mature[-1] + step],
        }[landmark]
        near = np.array(zeros) + step * (offset + rng.integers(-jitter, jitter + 1, len(zeros)))
        points += [(each, p) for p in [*near, *rng.choice(unspliced(each), len(near))]]
    return points


@pytest.mark.parametrize(
    ("landmark", "offset"),
    [
        ("tss", 10),
        ("start_codon", -30),
        ("5ss", -20),
        ("3ss", -60),
        ("stop_codon", 40),
        ("polya", 25),
    ],
)
def test_a_planted_pile_is_the_location(world, annotation, rng, landmark, offset):
    points = planted(world, rng, landmark, offset)
    (found,) = find_piles(annotation, places_of(annotation, points)).locations
    assert (found.landmark, found.sharp) == (landmark, True)
    assert abs(found.offset - offset) <= 3
    assert 0.5 <= found.share < 0.6


def test_random_peaks_have_no_location(world, annotation, rng):
    pools = [
        [(t, p) for t in world.transcripts for p in positions(t)]
        for positions in (unspliced, lambda t: t.positions, lambda t: t.positions[:150])
    ]
    for pool in (places_of(annotation, each) for each in pools):
        for size in (30, 300, 3000) * 5:
            assert find_piles(annotation, rng.choice(pool, size)).location is None


def test_peaks_cut_at_the_start_of_exons_are_no_location(world, annotation, rng):
    piles = find_piles(annotation, places_of(annotation, planted(world, rng, "3ss", 0, jitter=0)))
    assert piles.location is None
    assert piles.cut


def test_one_gene_makes_no_location(world, annotation):
    gene = world.transcripts[0]
    points = [(gene, start - 30 - shift) for start, _ in gene.exons[1:] for shift in range(20)]
    assert find_piles(annotation, places_of(annotation, points)).location is None
