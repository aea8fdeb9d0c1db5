"""Every form of one table of counts is read as that table, and what is not counts is refused."""

import gzip
from collections import Counter

import bigwigs
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ribolex.core.axis import Axis
from ribolex.core.cdna_counts import Counts
from ribolex.core.errors import InputError
from ribolex.core.intervals import Chains, Intervals
from ribolex.io import crosslinks
from ribolex.io import source as text
from ribolex.io.crosslinks import read_crosslinks, read_replicates


def draw(rng, cdnas):
    drawn = zip(*(rng.integers(n, size=cdnas).tolist() for n in (2, 900, 2)), strict=True)
    return Counter((f"chr{chrom + 1}", 30 + at, "+-"[minus]) for chrom, at, minus in drawn)


@pytest.fixture
def truth(rng):
    return draw(rng, 1500)


def write(path, rows, separator="\t", above=""):
    content = above + "".join(separator.join(map(str, row)) + "\n" for row in rows)
    path.write_bytes(gzip.compress(content.encode()) if path.suffix == ".gz" else content.encode())
    return path


def bed(counts):
    return [(chrom, at, at + 1, ".", n, strand) for (chrom, at, strand), n in counts.items()]


def graph(counts, strand, factor=1):
    """Sorted, with neighbours of one value in one row, as genomecov writes them."""
    rows = []
    for chrom, start, end, _, n, _ in sorted(row for row in bed(counts) if row[5] == strand):
        if rows and (rows[-1][0], *rows[-1][2:]) == (chrom, start, factor * n):
            start = rows.pop()[1]
        rows.append((chrom, start, end, factor * n))
    return rows


def bigwig(path, rows):
    return bigwigs.write(path, {"chr1": 1000, "chr2": 1000, "chr3": 5}, rows)


def read(*paths):
    library = read_crosslinks(paths)
    places = library.counts.places
    assert (np.diff(places) > 0).all()
    loci = library.axis.loci(Chains.single(Intervals(places, places + 1)))
    keys = zip(loci.chroms, loci.starts, np.where(loci.strands > 0, "+", "-"), strict=True)
    return dict(zip(keys, library.counts.cdnas, strict=True))


@settings(
    max_examples=4,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(0, 1 << 32), st.integers(400, 1500), st.floats(0.01, 30))
def test_every_form_gives_the_same_counts(tmp_path, monkeypatch, seed, cdnas, per_million):
    truth = draw(rng := np.random.default_rng(seed), cdnas)
    monkeypatch.setattr(text, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(crosslinks, "_AT_ONCE", 37)
    plus, minus, negative = graph(truth, "+"), graph(truth, "-"), graph(truth, "-", -1)
    cdnas = [(chrom, at, at + 1, "read", 1, strand) for chrom, at, strand in truth.elements()]
    shuffled = [(strand, n, end, start, chrom) for chrom, start, end, _, n, strand in bed(truth)]
    named = list(enumerate(truth.elements()))
    bamtobed = [(c, at, at + 1, f"r{i}", rng.choice([255] * 9 + [3]), s) for i, (c, at, s) in named]
    htseq = [(c, at, at + 1, f"r{i}|35", rng.integers(1, 6), s) for i, (c, at, s) in named]
    from_r = [(chrom, end, end, 1, strand, n) for chrom, _, end, _, n, strand in bed(truth)]
    scaled = [graph(truth, "+", per_million), graph(truth, "-", -per_million)]
    rounded = [(*row[:3], f"{row[3]:.3g}") for rows in scaled for row in rows]
    sam = [
        (i, 16 * (s == "-"), c, at + 2 if s == "+" else at - 19, 255, "20M", "*", 0, 0, "*", "*")
        for i, (c, at, s) in named
    ]
    forms = [
        [write(tmp_path / "reads.bed", bamtobed)],
        [write(tmp_path / "htseq.bed", htseq)],
        [write(tmp_path / "r.tsv", from_r, above="seqnames\tstart\tend\twidth\tstrand\tscore\n")],
        [write(tmp_path / "rpm.bg", rounded)],
        [write(tmp_path / "doubled.bed", [(*row[:4], 2 * row[4], row[5]) for row in bed(truth)])],
        [bigwig(tmp_path / f"rpm{i}.bw", rows) for i, rows in enumerate(scaled)],
        [write(tmp_path / "a.sam", sam, above="@SQ\tSN:chr1\tLN:1000\n@SQ\tSN:chr2\tLN:1000\n")],
        [write(tmp_path / "a.bed.gz", bed(truth))],
        [write(tmp_path / "b.bed", bed(truth), "  ", "track name=x\n# counts\n\n")],
        [write(tmp_path / "c.csv", shuffled, ",", "strand,cDNAs,chromEnd,chromStart,chrom\n")],
        [write(tmp_path / "d.bed", [(*row[:3], *row[4:]) for row in bed(truth)])],
        [write(tmp_path / "rep1.bed", cdnas[::2]), write(tmp_path / "rep2.bed", cdnas[1::2])],
        [write(tmp_path / "xMinus.bg", minus), write(tmp_path / "neg_control.fwd.bg", plus)],
        [write(tmp_path / "y_-.bg", minus), write(tmp_path / "y_+.bg", [*plus, ("3", 0, 900, 0)])],
        [write(tmp_path / "1.bg", negative), write(tmp_path / "2.bg", plus)],
        [write(tmp_path / "both.bedgraph", plus + negative, above="track type=bedGraph\n")],
        [bigwig(tmp_path / "x.pos.bw", plus), bigwig(tmp_path / "x.neg.bw", minus)],
        [bigwig(tmp_path / "1.bw", plus), bigwig(tmp_path / "2.bw", negative)],
    ]
    for paths in forms:
        assert read(*paths) == truth, paths


def test_each_file_is_a_replicate_unless_it_holds_part_of_one(tmp_path, rng):
    first, second = draw(rng, 500), draw(rng, 700)
    paths = [
        write(tmp_path / "one.plus.bg", graph(first, "+")),
        write(tmp_path / "two.plus.bg", graph(second, "+")),
        write(tmp_path / "two.minus.bg", graph(second, "-")),
        write(tmp_path / "one.minus.bg", graph(first, "-")),
        write(tmp_path / "three.bed.gz", bed(draw(rng, 900))),
    ]
    found = [(each.name, each.counts.total) for each in read_replicates(paths)]
    assert found == [("one", 500), ("two", 700), ("three", 900)]


def test_averaged_values_will_do_where_no_counts_are_needed(tmp_path, truth):
    path = write(tmp_path / "a.bed", [(*row[:4], 1 + row[1] / 7, row[5]) for row in bed(truth)])
    library = read_crosslinks([path], need_counts=False)
    assert len(library.counts) == len(truth) and not library.counted


def test_the_given_axis_keeps_its_numbers(tmp_path, truth):
    library = read_crosslinks([write(tmp_path / "a.bed", bed(truth))], Axis(("X", "2")))
    assert library.axis.names == ("X", "chr2", "chr1")


def test_what_is_not_counts_on_both_strands_is_refused(tmp_path, truth):
    rows, plus, minus = bed(truth), graph(truth, "+"), graph(truth, "-")
    covered = Counter((c, at + i, strand) for c, at, strand in truth.elements() for i in range(30))
    cases = [
        ("on the plus strand", {"a.bed": [row for row in rows if row[5] == "+"]}),
        ("Give both strands", {"a.plus.bg": plus}),
        ("Give both strands", {"a.bg": graph(truth, "-", -1)}),
        ("nothing tells which strand", {"a.bg": plus, "b.bg": minus}),
        ("name says plus", {"a.plus.bg": graph(truth, "-", -1), "a.minus.bg": plus}),
        ("same counts", {"a.plus.bg": plus, "a.minus.bg": plus}),
        ("raw counts", {"a.bed": [(*row[:4], 1 + row[1] / 7, row[5]) for row in rows]}),
        ("read coverage", {"a.bed": bed(covered)}),
        ("Is it MAPQ", {"a.bed": [(*row[:4], 255 if row[1] % 9 else 3, row[5]) for row in rows]}),
        ("peaks or read coverage", {"a.bed": [(c, s, s + 30, *more) for c, s, _, *more in rows]}),
        ("every row has the value 1000", {"a.bed": [(*row[:4], 1000, row[5]) for row in rows]}),
        ("no count above 0", {"a.bed": [(*row[:4], 0, row[5]) for row in rows]}),
        ("line 3: the strand is '.'", {"a.bed": [*rows[:2], (*rows[2][:5], ".")]}),
        ("line 2: the count, 'x'", {"a.bed": [rows[0], (*rows[1][:4], "x", "+")]}),
        ("line 2: .* not a stretch", {"a.bed": [rows[0], ("chr1", 9, 5, ".", 1, "+")]}),
        ("negative on the plus", {"a.bed": [(*row[:4], -2, row[5]) for row in rows]}),
        ("not those of crosslink", {"a.bed": [row[:3] for row in rows]}),
        ("not those of crosslink", {"a.fa": [(">a",), ("ACGT",)]}),
    ]
    for message, files in cases:
        with pytest.raises(InputError, match=message):
            read_crosslinks([write(tmp_path / name, each) for name, each in files.items()])


def test_a_faulty_bigwig_is_refused(tmp_path, truth):
    with pytest.raises(InputError, match=r"chr1:\d+: .* not a count"):
        read_crosslinks([bigwig(tmp_path / "a.bw", graph(truth, "+", 1e12))])
    whole = bigwig(tmp_path / "b.bw", graph(truth, "+")).read_bytes()
    for size in (30, 500, len(whole) // 3):
        (tmp_path / "cut.bw").write_bytes(whole[:size])
        with pytest.raises(InputError, match="cut off"):
            read_crosslinks([tmp_path / "cut.bw"])


def test_queries_agree_with_a_dense_array(rng):
    dense = rng.poisson(0.3, 2000)
    counts = Counts(np.flatnonzero(dense), dense[dense > 0])
    edges = np.sort(rng.choice(2000, 600, replace=False))
    chains = Chains(Intervals(edges[::2], edges[1::2]), np.arange(0, 301, 2))
    found = zip(counts.sums(chains), counts.strongest(chains), strict=True)
    for i, (total, best) in enumerate(found):
        a, b, c, d = edges[4 * i : 4 * i + 4]
        places = [*range(a, b), *range(c, d)]
        assert total == dense[places].sum()
        assert (best in places and dense[best] == dense[places].max()) if total else best == -1
