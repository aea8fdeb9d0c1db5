"""The same splicing events, as each tool writes them, give the same events."""

import re
import shlex

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from splicing_events import SITES, Simulation

import ribolex
from ribolex.core.errors import InputError
from ribolex.genome.reference import open_reference
from ribolex.genome.splice_sites import load_events
from ribolex.io.source import Source
from ribolex.options.study import ReferenceSettings


def draw(seed, count=40):
    """Cassette exons from 1, with the neighbours' ends, each sample's PSI, and an FDR."""
    rng, events = np.random.default_rng(seed), []
    for i in range(count):
        steps = rng.integers([60, 400, 30, 400, 60], [200, 900, 200, 900, 200])
        a, b, c, d, e, f = (5000 * i + 100 + np.cumsum([0, *steps])).tolist()
        one, two = (rng.integers(10, 90, 2) / 100).tolist()
        strand, fdr = rng.choice(["+", "-"]).item(), rng.choice([0.001, 0.5]).item()
        events.append(locals() | {"change": round(one - two, 2)})
    return [{k: v for k, v in each.items() if k not in ("events", "rng")} for each in events]


def junction(one, two, *, joins):
    """A junction's share of the three of its cluster, in each sample."""
    return "\t".join(str((psi if joins else 1 - psi) / (1 + psi)) for psi in (one, two))


RMATS = "chr strand exonStart_0base exonEnd upstreamES upstreamEE downstreamES downstreamEE FDR"
LAYOUTS = {
    "rMATS": (
        f"{RMATS} IncLevelDifference",
        "chr1 {strand} {c0} {d} {a0} {b} {e0} {f} {fdr} {change}",
    ),
    "from 0": ("chrom start end strand dPSI padj", "chr1 {c0} {d} {strand} {change} {fdr}"),
    "from 1": ("Chr Start End Strand ΔPSI adj.P.Val", "1 {c} {d} {strand} {change} {fdr}"),
    "in percent": ("exon change p_val_adj", "chr1:{c}-{d}:{strand} {percent} {fdr}"),
    "no strand": ("coord PSI1 PSI2 BH", "chr1:{c0}-{d} {one} {two} {fdr}"),
    "mixed": (
        "chrom start end strand dPSI kd_FDR AS",
        "chr1 {c0} {d} {strand} {change} {fdr} cassette\nchr1 {d} {e0} {strand} 0.5 0 IR",
    ),
    "SUPPA": (
        "kd-ctl_dPSI kd-ctl_p-val",
        "g{i};SE:chr1:{b}-{c}:{d}-{e}:{strand} {back} {fdr}\n"
        "g{i};AF:chr1:{a}:{b}-{e}:{c}:{d}-{e}:{strand} 0.5 0",
    ),
    "vast-tools": (
        "GENE EVENT COORD LENGTH FullCO COMPLEX dPSI",
        "G HsaEX000{i:04} chr1:{c}-{d} 0 chr1:{donor},{c}+{d0}-{d},{acceptor} C1 {back100}\n"
        "G HsaINT000{i:04} chr1:{d}-{e} 0 chr1:{c}-{d}={e}-{f}:{strand} IR 50",
    ),
    "vast-tools diff": (
        "EVENT COORD FullCO COMPLEX E[dPsi] MV[dPsi]_at_0.95",
        "HsaEX000{i:04} chr1:{c}-{d} chr1:{donor},{c}-{d},{acceptor} S {change} {sure}",
    ),
    "Whippet": (
        "Gene Node Coord Strand Type Psi_A Psi_B DeltaPsi Probability",
        "g 2 chr1:{c}-{d} {strand} CE {one} {two} {change} {chance} \n"
        "g 3 chr1:{e}-{f} {strand} TE 0.8 0.5 0.3 1 ",
    ),
    "LeafCutter": (
        "intron logef kd ctl deltapsi",
        "chr1:{b}:{c}:clu_{i}_NA 0 {joining} {back}\n"
        "chr1:{b}:{e}:clu_{i}_NA 0 {skipping} {change}\n"
        "chr1:{d}:{e}:clu_{i}_NA 0 {joining} {back}",
    ),
    "MAJIQ 1": (
        "#Gene_Name LSV_ID E(dPSI)_per_LSV_junction P(|dPSI|>=0.20)_per_LSV_junction "
        "P(|dPSI|<=0.05)_per_LSV_junction kd_E(PSI) ctl_E(PSI) chr strand Junctions_coords",
        "G s{a} {back};{change} {chance};{chance} 0 {one};{not1} {two};{not2} "
        "chr1 {strand} {b}-{c};{b}-{e}\n"
        "G t{e} {change};{back} {chance};{chance} 0 {not1};{one} {not2};{two} "
        "chr1 {strand} {b}-{e};{d}-{e}",
    ),
    "MAJIQ modulize": (
        "lsv_id seqid strand spliced_with junction_coord kd_median_psi ctl_median_psi "
        "ctl-kd_median_dpsi ctl-kd_probability_changing",
        "g:s:{a} chr1 {strand} C2 {b}-{e} {not1} {not2} {change} {chance}\n"
        "g:s:{a} chr1 {strand} A {b}-{c} {one} {two} {back} {chance}\n"
        "g:t:{e} chr1 {strand} C1 {b}-{e} {not1} {not2} {change} {chance}\n"
        "g:t:{e} chr1 {strand} A {d}-{e} {one} {two} {back} {chance}",
    ),
    "MAJIQ 3": (
        "seqid strand event_type ref_exon_start start end dpsi_mean probability_changing "
        "kd_raw_psi_mean ctl_raw_psi_mean",
        "chr1 {strand} s {a} {b} {e} {change} {chance} {not1} {not2}\n"
        "chr1 {strand} s {a} {b} {c} {back} {chance} {one} {two}\n"
        "chr1 {strand} t {e} {b} {e} {change} {chance} {not1} {not2}\n"
        "chr1 {strand} t {e} {d} {e} {back} {chance} {one} {two}",
    ),
}
UNTESTED = ("vast-tools", "LeafCutter")


def written(events, layout):
    headings, form = LAYOUTS[layout]
    lines = [headings]
    for e in events:
        ends = (e["b"], e["e"]) if e["strand"] == "+" else (e["e"], e["b"])
        more = {f"{key}0": e[key] - 1 for key in "acde"}
        more |= {"donor": ends[0], "acceptor": ends[1], "chance": 1 - e["fdr"]}
        more |= {"back": -e["change"], "percent": 100 * e["change"], "back100": -100 * e["change"]}
        more |= {"not1": 1 - e["one"], "not2": 1 - e["two"], "sure": 0.1 * (e["fdr"] < 0.1)}
        more |= {"joining": junction(e["one"], e["two"], joins=True)}
        lines.append(form.format(**e, **more, skipping=junction(e["one"], e["two"], joins=False)))
    return "\n".join(lines).replace(" ", "\t") + "\n"


def genes(events):
    return "".join(
        f'chr1\tx\texon\t{e[a]}\t{e[b]}\t.\t{e["strand"]}\t.\tgene_id "g{e["i"]}";\n'
        for e in events
        for a, b in ("ab", "cd", "ef")
    )


def load(text, columns=None, kind=None, **files):
    files = {name: Source(name, content.encode()) for name, content in files.items()}
    reference = open_reference(ReferenceSettings.of(**files))
    return load_events(Source("events", text.encode()), reference, columns, kind)


def tabs(text):
    return text.replace(" ", "\t")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_events(seed, layout):
    truth = draw(seed)
    events = load(text := written(truth, layout), annotation=genes(truth))
    expected = [(e["c"] - 1, e["d"], e["strand"]) for e in truth]
    assert events.table.select("start", "end", "strand").rows() == expected
    assert events.table["change"].to_list() == pytest.approx([e["change"] for e in truth])
    significant = [None if layout in UNTESTED else e["fdr"] < 0.1 for e in truth]
    assert (events.table["fdr"] < 0.1).to_list() == significant
    introns = [sorted([e["c"] - e["b"] - 1, e["e"] - e["d"] - 1]) for e in truth]
    assert np.sort(np.diff(events.edges)[:, [1, 3]]).tolist() == introns
    assert (events.kind, events.first_less_second) == ("SE", True)
    assert not events.ledger.readings[0].base_assumed
    assert len(events) + events.ledger.merged + len(events.ledger.skipped) == text.count("\n") - 1


@pytest.mark.parametrize("layout", ["LeafCutter", "MAJIQ 1", "SUPPA", "from 1"])
def test_a_table_that_was_saved_again_gives_the_same_events(layout):
    lines = written(truth := draw(0), layout).splitlines()
    texts = ["\t\n".join([*lines, ""]), "\n".join(re.sub("^1\t", "1.0\t", each) for each in lines)]
    if layout != "SUPPA":  # Its first column has no heading.
        texts.append("\n".join("\t".join(line.split("\t")[::-1]) for line in lines))
    for text in texts:
        changes = load(text, annotation=genes(truth)).table["change"]
        assert changes.to_list() == pytest.approx([e["change"] for e in truth])


@pytest.mark.parametrize("kind", ["A5SS", "A3SS", "RI"])
def test_other_types_of_event_lie_where_rmats_has_them(rng, kind):
    made = Simulation.of(rng, kind, 2, 2)
    expected = load(made.table().write_csv(separator="\t"))
    suppa, whippet = ["a-b_dPSI a-b_p-val"], ["Gene Node Coord Strand Type DeltaPsi"]
    for i, (low, high, strand) in enumerate(expected.table["start", "end", "strand"].rows()):
        b, e = np.add(made.bed(i, 500, 2200)[:2], [0, 1])
        long = f"{high}-{e}" if low == b else f"{b}-{low + 1}"
        name = (
            f"RI:chr1:{b - 99}:{b}-{e}:{e + 99}"
            if kind == "RI"
            else f"{kind[:2]}:chr1:{long}:{b}-{e}"
        )
        suppa += [f"g;{name}:{strand} 0.1 1", f"g;SE:chr1:1-{i + 5}00:1200-1300:+ 0.1 1"]
        label = {"A5SS": "AD", "A3SS": "AA", "RI": "RI"}[kind]
        whippet += [f"g 1 chr1:{low + 1}-{high} {strand} {label} 0.1"]
    for lines, known in ((suppa, slice(1, 5)), (whippet, slice(2, 4))):
        events = load(tabs("\n".join(lines)), kind=kind)
        assert events.edges[:, known].tolist() == expected.edges[:, known].tolist()
    assert [site.name for site in load(tabs("\n".join(suppa)), kind=kind).sites] == [*SITES[kind]]


@pytest.mark.parametrize("base", [0, 1])
def test_the_genome_tells_how_a_table_counts(rng, base):
    made = Simulation.of(rng, changed=3, unchanged=3)
    table = made.table().select("chr", "strand", start="exonStart_0base", end="exonEnd", dPSI=0.1)
    events = load(table.with_columns(pl.col("start") + base).write_csv(), genome=made.genome())
    assert_frame_equal(events.table["start", "end"], table["start", "end"])


def test_mixed_types_are_never_mapped_together(caplog):
    text = written(truth := draw(0), "mixed")
    assert load(text).ledger.reasons() == [("of another type", 40)]
    assert "40 SE, 40 RI events" in caplog.text
    assert load(text, kind="RI").table["start"].to_list() == [e["d"] for e in truth]
    unlabelled = load(text, "type=none", annotation=genes(truth))
    assert unlabelled.ledger.reasons() == [("an intron, and not an exon", 40)]


@pytest.mark.parametrize(
    ("heading", "scale", "stray", "kept"),
    [("dPSI", 1, 1.2, 39), ("change", 100, 0, 40), ("dPSI", 100, 120, 39), ("effect", 1, 3, 40)],
)
def test_a_column_has_one_scale(heading, scale, stray, kept):
    changes = [e["change"] for e in draw(1)]
    values = [stray, *(scale * change for change in changes[1:])]
    rows = [f"chr1 {500 * i} {500 * i + 90} + {value}" for i, value in enumerate(values)]
    events = load(tabs("\n".join([f"chrom start end strand {heading}", *rows])))
    assert len(events) == kept
    assert events.table["change"][-39:].to_list() == pytest.approx(changes[1:])


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (f"ID {RMATS[:-4]}\n1 chr1 + 5 9 1 2 12 15", "rMATS holds no comparison.*SE.MATS.JC.txt"),
        ("ID IJC_SAMPLE_1 SJC_SAMPLE_1 IncFormLen\n1 5 6 7", "rMATS holds no positions"),
        (f"{RMATS} IncLevelDifference\nchr1 + 5 9 1 2 12 15 NA NA", "two groups"),
        ("s1 s2\ng;SE:chr1:1-5:9-12:+ 0.1 0.2", "SUPPA holds no comparison.*diffSplice"),
        ("a-b_dPSI a-b_p-val\nENSG1;ENST1 0.1 0.2", "SUPPA holds no positions.*local events"),
        ("GENE EVENT a b E[dPsi] MV[dPsi]_at_0.95\nG HsaEX0000001 0 1 -1 0.5", "tools compare"),
        ("Gene Node Coord Strand Type Psi\ng 1 chr1:5-9 + CE 0.5", r"\.diff\.gz"),
        ("cluster status loglr df p p.adjust\nchr1:clu_1_+ Success 1 1 0.1 0.1", "effect_sizes"),
        (
            "gene_id lsv_id mean_psi_per_lsv_junction junctions_coords\ng s 0.5;0.5 1-5;1-9",
            "deltapsi",
        ),
    ],
)
def test_a_tools_other_files_name_the_right_one(text, advice):
    with pytest.raises(InputError, match=advice) as caught:
        load(tabs(text))
    assert "--columns" not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "chrom start end strand dPSI -log10(FDR)\nchr1 5 9 + 0.3 7",
        "chrom start end strand a_dPSI b_dPSI a_FDR b_FDR\nchr1 5 9 + 0.3 0.1 0 1",
        "chrom start end strand dPSI event_type\nchr1 5 9 + 0.3 novel",
        "chrom start end strand dPSI build\nchr1 5 9 + 0.3 x\nchr1 15 19 + 0.3 y",
        "a-b_dPSI a-b_p-val a-c_dPSI a-c_p-val\ng;SE:chr1:1-6:9-12:+ -0.3 0.2 0 1",
    ],
)
def test_advice_works_when_it_is_followed(text):
    columns = None
    for _ in range(3):
        try:
            events = load(tabs(text), columns)
            break
        except InputError as error:
            columns = shlex.split(re.search(r"--columns (.*)$", str(error))[1])[0]
    assert columns
    assert events.table["start", "end", "change"].row(0) == (5, 9, 0.3)


def test_the_map_of_another_tool_is_that_of_rmats():
    truth = draw(0, 120)
    for e in truth[::2]:
        e |= {"two": e["one"], "change": 0.0, "fdr": 0.5}
    peaks = "".join(
        f"chr1\t{e['d'] + 20}\t{e['d'] + 50}\t.\t1\t{e['strand']}\n" for e in truth[::3]
    )
    options = {"peaks": Source("peaks", peaks.encode()), "permutations": 100, "no_report": True}
    first, second = (
        ribolex.rnamap(Source(name, written(truth, name).encode()), **options).map
        for name in ("rMATS", "SUPPA")
    )
    assert_frame_equal(first, second)
