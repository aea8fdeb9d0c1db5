"""RNA maps against plain counts, planted effects and shuffled classes."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from splicing_events import SITES, SPAN, Simulation
from word_model import word_predictor

import ribolex
from ribolex.cli.main import main
from ribolex.core.cdna_counts import Counts
from ribolex.core.errors import InputError, UsageError
from ribolex.core.intervals import Intervals
from ribolex.inference.map_signals import crosslink_signal

QUICK = {"permutations": 200, "threads": 1, "no_report": True}
PLANTED = {"SE": ("5ss", 60), "A5SS": ("5ss", 60), "A3SS": ("3ss", -90), "RI": ("3ss", -90)}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        text = content.write_csv(separator="\t") if isinstance(content, pl.DataFrame) else content
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def scattered(rng, events, count=2):
    return [(event, at, at + 40) for event in events for at in rng.integers(100, 2800, count)]


def downstream_of_skipped(rng, made):
    effect = [(event, 1370, 1420) for event in made.members("down")[:25]]
    return made.peaks(effect + scattered(rng, range(len(made.classes))))


def genes_of(made, events):
    exons = [(400, 500), (1200, 1320), (2200, 2300)]
    return "".join(
        f'chr1\tx\texon\t{a + 1}\t{b}\t.\t{strand}\t.\tgene_id "g{i}"; transcript_id "t{i}";\n'
        for i in events
        for a, b, strand in (made.bed(i, *exon) for exon in exons)
    )


def leading(result):
    mark = result.summary["marks"][0]
    return mark["class"], mark["site"], mark["side"]


@pytest.mark.parametrize("kind", SITES)
def test_values_equal_a_plain_count_on_both_strands(rng, write, kind):
    made = Simulation.of(rng, kind, 10, 20)
    stretches = scattered(rng, range(40), 10)
    covered = np.zeros((40, SPAN))
    for event, start, end in stretches:
        covered[event, start:end] = 1
    antisense = made.peaks(scattered(rng, range(40))).translate(str.maketrans("+-", "-+"))
    peaks = write("peaks.bed", made.peaks(stretches) + antisense)
    result = ribolex.rnamap(write("events.txt", made.table()), peaks=peaks, **QUICK)
    table, weights = result.map, result.events["weight"].to_numpy()
    assert set(weights[made.classes != "unchanged"]) == {1}
    assert table["site"].unique(maintain_order=True).to_list() == list(SITES[kind])
    for (name, site), rows in table.group_by("class", "site"):
        expected = covered[made.members(name)][:, SITES[kind][site] + rows["offset"].to_numpy()]
        expected = np.average(expected, axis=0, weights=weights[made.members(name)])
        assert rows["value"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("kind", SITES)
@pytest.mark.parametrize("signal", ["motifs", "model"])
def test_a_planted_effect_is_found(rng, write, kind, signal):
    made, (site, offset) = Simulation.of(rng, kind), PLANTED[kind]
    start = SITES[kind][site] + offset
    words = [(event, start + rng.integers(20), "TACTAACGG") for event in made.members("up")[:28]]
    given = {signal: ["UACUAAC"] if signal == "motifs" else word_predictor()}
    events, genome = write("events.txt", made.table()), write("genome.fa", made.genome(words))
    result = ribolex.rnamap(events, genome=genome, **given, **QUICK)
    assert leading(result) == ("up", site, "intron")
    assert f"more {'UACUAAC' if signal == 'motifs' else 'predicted'}" in result.summary["answer"]
    assert {(mark["class"], mark["site"]) for mark in result.summary["marks"]} == {("up", site)}
    assert result.summary["marks"][0]["first"] <= offset + 10 <= result.summary["marks"][0]["last"]


def test_batches_and_single_bytes_leave_a_map_as_it_is(rng, write, monkeypatch):
    made = Simulation.of(rng)
    peaks = write("peaks.bed", downstream_of_skipped(rng, made))
    whole = ribolex.rnamap(made.table(), peaks=peaks, **QUICK)

    def plain_terms(values):
        return np.hstack([np.nan_to_num(values), ~np.isnan(values)])

    monkeypatch.setattr("ribolex.inference.rnamap._EVENTS_AT_ONCE", 7)
    monkeypatch.setattr("ribolex.inference.rnamap._terms", plain_terms)
    parts = ribolex.rnamap(made.table(), peaks=peaks, **QUICK)
    assert_frame_equal(parts.map, whole.map)
    assert_frame_equal(parts.events, whole.events)
    assert parts.summary["marks"] == whole.summary["marks"] != []


def test_a_model_scores_only_as_many_unchanged_events_as_it_needs(rng, write, monkeypatch):
    monkeypatch.setattr("ribolex.inference.event_classes._AMPLE", 50)
    made = Simulation.of(rng, changed=15)
    genome = write("genome.fa", made.genome((e, 1400, "TACTAACGG") for e in made.members("down")))
    result = ribolex.rnamap(made.table(), model=word_predictor(), genome=genome, **QUICK)
    assert result.summary["classes"] == {"up": 15, "down": 15, "unchanged": 60}
    assert len(result.skipped) == 60
    assert leading(result) == ("down", "5ss", "intron")


def test_crosslinks_are_mapped_to_the_nucleotide(rng, write):
    made = Simulation.of(rng)
    rows = [(event, 1180, 7) for event in made.members("up")]
    rows += [(event, at, 1) for event in range(200) for at in rng.integers(1400, 2800, 5)]
    places = {made.bed(event, at, at + 1): count for event, at, count in rows}
    bed = "".join(f"chr1\t{a}\t{b}\t.\t{n}\t{strand}\n" for (a, b, strand), n in places.items())
    events = write("events.txt", made.table())
    result = ribolex.rnamap(events, crosslinks=write("xl.bed", bed), **QUICK)
    assert result.map.sort("value").row(-1)[:4] == ("up", "3ss", -20, 3)
    assert leading(result) == ("up", "3ss", "intron")


@pytest.mark.parametrize("annotated", [False, True])
def test_crosslinks_on_swapped_strands_are_refused(rng, write, annotated):
    made = Simulation.of(rng)

    def crosslinks(count):
        return made.peaks((e, at, at + 1) for e, at, _ in scattered(rng, range(200), count))

    # Some antisense background lies near every event, as in a deep library.
    swapped = crosslinks(2) + crosslinks(20).translate(str.maketrans("+-", "-+"))
    genes = write("genes.gtf", genes_of(made, range(200))) if annotated else None
    with pytest.raises(InputError, match=r"lie opposite a gene.*strands swapped"):
        ribolex.rnamap(made.table(), crosslinks=write("xl.bed", swapped), annotation=genes)


def test_the_command_writes_a_folder_that_names_the_samples(rng, write, tmp_path):
    made, out = Simulation.of(rng), tmp_path / "out"
    events, peaks = write("SE.txt", made.table()), write("p.bed", downstream_of_skipped(rng, made))
    arguments = [events, "--peaks", peaks, "--samples", "<KD>", "control", "-o", out]
    assert main(["rnamap", *map(str, arguments)]) == 0
    assert json.loads((out / "summary.json").read_text())["answer"] == (
        "Exons that are skipped more in <KD> than in control have more binding downstream of the "
        "exon. So binding there goes with inclusion."
    )
    assert "<KD>" not in (out / "report.html").read_text()
    assert {"rna_map.svg", "rna_map.tsv"} <= {path.name for path in (out / "figures").iterdir()}
    assert len(pl.read_csv(out / "events.tsv", separator="\t")) == len(made.classes)


def test_a_change_of_the_second_sample_less_the_first_is_worded_so(rng, write):
    made = Simulation.of(rng)
    table = made.table().rename({"IncLevel1": "IncLevel2", "IncLevel2": "IncLevel1"})
    peaks = write("peaks.bed", downstream_of_skipped(rng, made))
    result = ribolex.rnamap(write("events.txt", table), peaks=peaks, **QUICK)
    assert "skipped more in sample 2 than in sample 1 have" in result.summary["answer"]


def test_coverage_does_not_pass_for_regulation(rng, write):
    """Changes are detected, and peaks are called, where a gene is well expressed."""
    made = Simulation.of(rng, changed=100, unchanged=1300)
    expressed = (made.classes != "unchanged") | (rng.random(1500) < 0.2)
    table = made.table(rng.poisson(np.where(expressed, 500, 20)))
    peaks = write("peaks.bed", made.peaks(scattered(rng, np.flatnonzero(expressed), 15)))
    matched = ribolex.rnamap(write("all.txt", table), peaks=peaks, **QUICK)
    blind = ribolex.rnamap(write("few.txt", table.drop(r"^.JC.*$")), peaks=peaks, **QUICK)
    for result in (matched, blind):
        assert not result.summary["signal"]
        means = dict(result.map.group_by("class").agg(pl.mean("value")).rows())
        assert means["unchanged"] == pytest.approx(means["down"], rel=0.15)


@pytest.mark.parametrize("kind", ["peaks", "crosslinks"])
def test_reads_that_follow_expression_only_roughly_give_no_signal(rng, write, kind):
    levels = rng.lognormal(0, 1.2, 3000).clip(max=20)
    changed = rng.random(3000) < 0.5 * levels**2 / (levels**2 + 9)
    made = Simulation("SE", np.where(changed, rng.choice(["up", "down"], 3000), "unchanged"), rng)
    table = made.table(10 + rng.poisson(100 * levels * rng.lognormal(0, 1, 3000)))
    width, rate = (40, 2) if kind == "peaks" else (1, 10)
    events = np.repeat(np.arange(3000), rng.poisson(rate * levels))
    places = set(zip(events, rng.integers(100, 2800, len(events)), strict=True))
    bound = write("bound.bed", made.peaks((event, at, at + width) for event, at in places))
    assert not ribolex.rnamap(table, **{kind: bound}, **QUICK).summary["signal"]


@pytest.mark.parametrize("kind", ["peaks", "motifs"])
def test_the_events_of_one_gene_are_one_piece_of_evidence(rng, write, kind):
    """As in a gene of repeated exons, 25 of them have the same site in the same place."""
    made = Simulation.of(rng, changed=60, unchanged=400)
    repeated = np.flatnonzero(np.arange(520) % 2 == 0)[:25]
    made.classes[repeated] = "down"
    sites = [(event, 1370, 1410) for event in repeated] + scattered(rng, range(520))
    given = {"peaks": write("peaks.bed", made.peaks(sites))}
    if kind == "motifs":
        genome = write("genome.fa", made.genome((e, at, "TACTAAC") for e, at, _ in sites))
        given = {"motifs": ["UACUAAC"], "genome": genome}
    apart = made.table()
    one = apart.with_columns(geneSymbol=apart["geneSymbol"].scatter(repeated, "COL1"))
    assert leading(ribolex.rnamap(apart, **given, **QUICK)) == ("down", "5ss", "intron")
    assert not ribolex.rnamap(one, **given, **QUICK).summary["signal"]


def test_the_amount_of_crosslinking_is_the_sum_of_a_sliding_window(rng):
    dense = rng.geometric(0.3, 3000) * (rng.random(3000) < 0.05)
    dense[:100] = dense[-100:] = 0
    signal = crosslink_signal(Counts(np.flatnonzero(dense), dense[dense > 0]))
    plain = sum(np.log2(1 + dense[at : at + 50].max()) for at in range(2950))
    assert signal.totals(Intervals(np.array([0]), np.array([3000]))) == pytest.approx([plain])


@pytest.mark.parametrize(("kept", "label"), [("down", "more skipped"), ("up", "more included")])
def test_exons_that_change_one_way_have_a_map(rng, write, kept, label):
    made = Simulation.of(rng)
    made.classes[made.classes != "unchanged"] = kept
    effect = [(event, 1370, 1420) for event in made.members(kept)[:40]]
    peaks = write("peaks.bed", made.peaks(effect + scattered(rng, range(200))))
    result = ribolex.rnamap(made.table(), peaks=peaks, permutations=200)
    assert leading(result) == (kept, "5ss", "intron")
    page = result.files["report.html"]
    assert f"80 {label} in sample 1" in page
    assert ({"more skipped", "more included"} - {label}).pop() not in page


@pytest.mark.parametrize(
    ("samples", "meaning"),
    [
        ((), "If sample 1 has less of the protein, binding there goes with inclusion."),
        (("knockdown", "control"), "So binding there goes with inclusion."),
        (("WT", "Rbfox2_KO"), "So binding there goes with skipping."),
        (("shCtrl", "shQKI"), "So binding there goes with skipping."),
        (("overexpression", "vector"), "So binding there goes with skipping."),
    ],
)
def test_the_sentence_says_what_binding_goes_with(rng, write, samples, meaning):
    made = Simulation.of(rng)
    peaks = write("peaks.bed", downstream_of_skipped(rng, made))
    result = ribolex.rnamap(made.table(), peaks=peaks, samples=samples, **QUICK)
    assert result.summary["answer"].endswith(f"downstream of the exon. {meaning}")


def test_more_in_one_place_is_not_marked_as_less_in_the_others(rng, write):
    made = Simulation.of(rng, changed=400, unchanged=2000)
    effect = [(event, 1370, 1420) for event in made.members("down")]
    others = scattered(rng, np.flatnonzero(made.classes != "down"), 4)
    peaks = made.peaks(effect + others + scattered(rng, made.members("down"), 1))
    result = ribolex.rnamap(made.table(), peaks=write("peaks.bed", peaks), permutations=200)
    assert [mark["z"] > 0 for mark in result.summary["marks"]] == [True]
    shown = result.figures["rna_map"].table.drop_nulls("low")
    outside = ~pl.col("value").is_between(pl.col("low") - 1e-6, pl.col("high") + 1e-6)
    assert shown.select(outside == pl.col("marked")).to_series().all()


def test_short_exons_do_not_show_the_intron_beyond_them(rng, write):
    made = Simulation.of(rng)
    short, plus = pl.col("IncLevelDifference") < 0, pl.col("strand") == "+"
    start, end = pl.col("exonStart_0base"), pl.col("exonEnd")
    table = made.table().with_columns(start + 105 * (short & plus), end - 105 * (short & ~plus))
    peaks = write("peaks.bed", made.peaks((event, 1320, 1360) for event in range(200)))
    result = ribolex.rnamap(write("events.txt", table), peaks=peaks, **QUICK)
    assert not result.summary["signal"]
    exon = result.map.filter(pl.col("offset") >= 0, site="3ss", **{"class": "down"})
    assert exon["value"].to_list() == [0] * 15 + [None] * 35


def test_overlapping_events_count_once_and_every_row_is_accounted_for(rng, write):
    made = Simulation.of(rng)
    table = made.table()
    quiet_copies = table.with_columns(pl.col("exonEnd") + 3, FDR=1.0, IncLevelDifference=0.0)
    table = pl.concat([quiet_copies, table.with_columns(FDR=table["FDR"].scatter([0, 1], None))])
    peaks = write("peaks.bed", downstream_of_skipped(rng, made))
    result = ribolex.rnamap(write("events.txt", table), peaks=peaks, **QUICK)
    assert sorted(result.events["gene"]) == sorted(f"G{event}" for event in range(200))
    classes = dict(result.events.select("gene", "class").rows())
    assert [classes[f"G{event}"] for event in range(2, 200)] == made.classes[2:].tolist()
    assert len(result.skipped) == 200


def test_a_plain_table_takes_its_neighbours_from_the_genes(rng, write):
    made = Simulation.of(rng)
    table, peaks = made.table(), write("peaks.bed", downstream_of_skipped(rng, made))
    whole = ribolex.rnamap(write("events.txt", table), peaks=peaks, **QUICK).map
    plain = table.select(
        "strand", "chr", begins=pl.col("exonStart_0base") + 1, end="exonEnd",
        dPSI=pl.col("IncLevelDifference") * 100,
    )  # fmt: skip
    genes = [write(f"{i}.gtf", genes_of(made, range(i, 200, 2))) for i in (0, 1)]
    events = write("exons.csv", plain.write_csv())
    options = {"peaks": peaks, "columns": "start=begins,base=1", **QUICK}
    alone = ribolex.rnamap(events, **options).map
    annotated = ribolex.rnamap(events, annotation=genes, **options).map
    assert alone[:, :4].equals(whole.filter(pl.col("site").is_in(["3ss", "5ss"]))[:, :4])
    assert annotated[:, :4].equals(whole[:, :4])


def test_shuffled_classes_seldom_mark_anything(rng, write):
    made = Simulation.of(rng)
    table, peaks = made.table(), write("peaks.bed", downstream_of_skipped(rng, made))
    figures = table.select("FDR", r"^IncLevel.*$")
    shuffled = (table.update(figures.sample(len(table), shuffle=True, seed=n)) for n in range(20))
    results = (ribolex.rnamap(write("e.txt", each), peaks=peaks, **QUICK) for each in shuffled)
    assert sum(result.summary["signal"] for result in results) <= 1


def shifted(table, by):
    return table.with_columns(pl.col(r"^.*(0base|End|ES|EE)$") + by)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop("^IncLevel.*$"), "rMATS holds no comparison"),
        (lambda table: table.filter(pl.col("FDR") < 1), "no event is unchanged"),
        (lambda table: table.filter(pl.col("FDR") == 1), "no event changes.*--max-fdr"),
        (lambda table: table.with_columns(strand=pl.lit(".")), "line 2.*no strand"),
        (lambda table: table.with_columns(FDR=7.5), "line 2.*between 0 and 1"),
        (lambda table: table.with_columns(**{"2ndExonStart_0base": 1}), "mutually exclusive"),
        (lambda table: table.with_columns(chr=pl.lit("chr7")), "chromosomes that .* lacks"),
        (lambda table: shifted(table, 137), "GT or AG.*another assembly"),
    ],
)
def test_bad_events_get_a_clear_error(rng, write, tmp_path, spoil, message):
    made = Simulation.of(rng, changed=5, unchanged=10)
    events, genome = write("events.txt", spoil(made.table())), write("genome.fa", made.genome())
    with pytest.raises(InputError, match=message):
        ribolex.rnamap(events, motifs=["UGCAUG"], genome=genome, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_peaks_of_another_assembly_are_noticed_without_a_genome(rng, write):
    made = Simulation.of(rng, changed=100, unchanged=400)
    genes = rng.choice(20_000, 600, replace=False) * 20_000
    table = shifted(made.table(), pl.Series(genes - np.arange(600) * SPAN))
    rows = zip(table["exonEnd"], table["strand"], strict=True)
    peaks = write("p.bed", "".join(f"1\t{at}\t{at + 30}\t.\t1\t{strand}\n" for at, strand in rows))
    ribolex.rnamap(write("right.txt", table), peaks=peaks, **QUICK)
    with pytest.raises(InputError, match="another assembly"):
        ribolex.rnamap(write("wrong.txt", shifted(table, 1_370_000)), peaks=peaks, **QUICK)


def test_the_peaks_have_a_columns_option_of_their_own(rng, write):
    made = Simulation.of(rng)
    events = write("events.txt", made.table())
    peaks = write("peaks.tsv", "chrom\tlo\thi\tid\tn\tstrand\n" + downstream_of_skipped(rng, made))
    with pytest.raises(InputError, match="--peak-columns"):
        ribolex.rnamap(events, peaks=peaks, **QUICK)
    result = ribolex.rnamap(events, peaks=peaks, peak_columns="start=lo,end=hi", **QUICK)
    assert leading(result) == ("down", "5ss", "intron")


def test_exactly_one_thing_is_mapped(rng, write):
    events = write("events.txt", Simulation.of(rng).table())
    for given in ({}, {"peaks": events, "motifs": ["UGCAUG"]}):
        with pytest.raises(UsageError, match="one of --peaks"):
            ribolex.rnamap(events, **given)


def test_hnrnpl_binds_around_the_exons_that_it_represses(data):
    events, peaks = (
        data / f"splicing/HNRNPL_HepG2.{x}.gz" for x in ("SE.MATS.JC.txt", "peaks.bed")
    )
    result = ribolex.rnamap(events, peaks=peaks, samples=["knockdown", "control"], threads=1)
    assert result.summary["answer"] == (
        "Exons that are included more in knockdown than in control have more binding in and around "
        "the exon. So binding there goes with skipping."
    )
    marked = result.map.filter("marked").select("class", "site").unique(maintain_order=True)
    assert marked.rows() == [("up", "3ss"), ("up", "5ss")]
    assert "beyond chance as a whole" in result.files["report.html"]


def test_rbfox2_binds_downstream_of_the_exons_that_need_it(data):
    folder = data / "splicing"
    peaks = folder / "RBFOX2_HepG2.peaks.bed.gz"
    result = ribolex.rnamap(folder / "RBFOX2_HepG2.SE.MATS.JC.txt.gz", peaks=peaks, threads=1)
    assert leading(result) == ("down", "5ss", "intron")
    skipped = result.events.filter(pl.col("class") == "down")
    assert (len(skipped), skipped["5ss_intron"].sum(), skipped["3ss_intron"].sum()) == (138, 28, 6)
    with pytest.raises(InputError, match="another assembly"):
        ribolex.rnamap(next(folder.glob("PTBP1*GRCh38*")), peaks=peaks, **QUICK)
