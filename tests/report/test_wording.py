"""What the sentences of a report say, against what was planted and what its tables hold."""

import html
import re

import polars as pl
from genomes import make_world
from planted import plant, random_strings

import ribolex
from ribolex.report.page import Table


def text_of(result):
    return result.files["report.html"]


def test_a_table_leaves_out_only_the_columns_that_hold_nothing():
    table = Table.of({"a": [0, 0], "b": ["", None], "c": [None, "x"]})
    assert (table.columns, table.rows) == (["a", "c"], [(0, None), (0, "x")])


def test_a_motif_has_one_share_and_one_enrichment_on_the_whole_page(rng):
    bound, _ = plant(rng, random_strings(rng, 200, 60), "UGCAUGU", 0.7)
    result = ribolex.motifs(bound, control=random_strings(rng, 200, 60), threads=1)
    text, first = text_of(result), result.motif_table.row(0, named=True)
    share, enrichment = f"{first['share']:.0%}", f"{first['enrichment']:.1f}"
    assert re.findall("<dt>(.*?)</dt>", text)[1:3] == [share, f"{enrichment}×"]
    assert f">{share}</td>" in text and f">{enrichment}×</td>" in text
    assert f"is in {share} of the sequences, which is {enrichment} times" in text
    assert "Merged" not in text
    assert "the motif accounts for about" in text


def test_the_methods_say_what_was_run_and_cite_only_what_was_used(rng):
    bound, _ = plant(rng, random_strings(rng, 80, 40), "UGCAUGU")
    result = ribolex.motifs(bound, max_width=9, atlas="none", seed=3, threads=1)
    methods = result.summary["methods"]
    assert f"ribolex {ribolex.__version__} (command motifs, seed 3)" in methods
    assert "The 80 sequences were compared with shuffled sequence." in methods
    assert "--max-width 9" in methods and "Lorenz" in methods and "ENCODE" not in methods
    assert methods in html.unescape(text_of(result))


def test_a_share_that_composition_may_swell_is_an_upper_bound(rng):
    sides = [random_strings(rng, 500, letters=pool) for pool in ("AACCCGGGUU", "AAACCGGUUU")]
    text = text_of(ribolex.motifs(sides[0], control=sides[1], threads=1))
    assert "the motif accounts for up to" in text
    assert "the motif accounts for about" not in text


def test_without_a_signal_the_models_own_limit_is_stated(rng):
    bound, unbound = (random_strings(rng, 60, 40) for _ in range(2))
    text = text_of(ribolex.discover(bound, control=unbound, model="scaffolds", folds=2))
    p, limit = re.search(r"p is ([\d.]+), and a signal needs ([\d.]+) or less", text).groups()
    assert float(p) > float(limit) == 0.005


def test_two_frames_are_named_as_conditions(tmp_path, rng):
    world = make_world(tmp_path, rng, 20, isoforms=False)
    first, second = (
        pl.DataFrame(
            [(t.chrom, t.positions[at], t.positions[at] + 1, t.strand) for t in world.transcripts],
            ["chrom", "start", "end", "strand"],
            orient="row",
        )
        for at in (-400, -100)
    )
    result = ribolex.motifs(first, control=second, genome=tmp_path / "genome.fa", threads=1)
    assert "motif_sites.bed" not in text_of(result)
    assert "frame" not in result.summary["answer"]
    for heading in ("<span>condition 1 and condition 2", "<h2>Motifs of condition 1"):
        assert heading in text_of(result)
