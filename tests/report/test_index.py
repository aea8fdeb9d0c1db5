"""The index of a batch, against planted families of experiments."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from ribolex.io.motifs import parse_motifs
from ribolex.io.source import Source
from ribolex.models.explanations import PAPER_STAGES
from ribolex.report import batch as index
from ribolex.report.batch import index_page
from ribolex.report.page import report_page
from ribolex.results.batch import BatchTables, Entry

SUMMARY = {
    "signal": True,
    "verdict": "differs",
    "doubts": ["common", "weak_motif"],
    "location": {"landmark": "3ss", "offset": -59, "share": 0.5},
    "answer": "",
    "motifs": [{"word": "KGGCY", "share": 0.25, "enrichment": 3.0, "flags": ["common"]}],
    "records": {"positive": {"used": 9}},
    "heldout": {"auroc": None, "aupr": None},
    "options": {"no_report": False},
}
WORDS = ["".join(letters) for letters in product("ACGU", repeat=5)]


def alike(**words):
    entries = [
        Entry(name, SUMMARY, parse_motifs(word, Source("words"))) for name, word in words.items()
    ]
    (table,) = index_page("batch", BatchTables(entries)).sections[-1].items
    return [] if isinstance(table, str) else [(row[0].text, row[2].text) for row in table.rows]


def test_shifted_motifs_are_alike_whatever_else_the_batch_holds():
    assert alike(a="CCCUCCCU", b="CCUCCCU") == [("a", "b")]
    assert alike(a="CCCUCCCU", qki="ACUAAY", b="CCUCCCU", fox="UGCAUG") == [("a", "b")]
    assert alike(fox="UGCAUG") == alike() == []


def test_each_row_has_its_verdict_share_and_doubts_or_its_error():
    entries = [Entry("a b", SUMMARY), Entry("bad", error="no such file")]
    page = index_page("batch", BatchTables(entries))
    assert page.title == "batch: a b and bad"
    good, bad = page.sections[0].items[0].rows
    assert good[0].address == "./a%20b/report.html"
    assert good[1:4] == ("differs", "KGGCY", "25%")
    assert good[5:7] == ("common, weak motif", "59 nt upstream of 3′ splice sites")
    assert page.answer.sentence == "There is a signal in 1 of 2 experiments."
    assert bad[:2] == ("bad", "failed")
    assert page.sections[1].items[0].rows[0] == ("bad", "Failed: no such file")
    assert BatchTables(entries).index["verdict"].to_list() == ["differs", None]


def test_the_map_puts_experiments_with_the_same_words_together(rng, monkeypatch):
    def entry(name, core):
        enrichment = 2 ** (rng.normal(0, 0.2, len(WORDS)) + [2 * (core in w) for w in WORDS])
        table = pl.DataFrame({"word": WORDS, "enrichment": enrichment, "z": enrichment - 1})
        return Entry(name, SUMMARY, words=table[rng.permutation(len(WORDS))])

    entries = [entry(f"{core}{n}", core) for n in range(3) for core in ("GCAU", "CUAA", "UUU")]
    flat = Entry("flat", SUMMARY, words=pl.DataFrame({"word": WORDS, "enrichment": 1.0}))
    page = index_page("batch", BatchTables([*entries, flat]))
    table, words = (page.figures[name].table for name in ("experiment_map", "word_map"))
    families = table[:, 0].str.head(-1).to_numpy()
    assert (families[1:] != families[:-1]).sum() == 2
    assert np.array_equal(table[:, 1:].to_numpy() > 0.3, families[:, None] == families)
    best = np.array(words.columns[1:])[words[:, 1:].to_numpy().argmax(axis=1)]
    assert all(core in word for core, word in zip(families, best, strict=True))
    assert report_page(page).count("<svg") == 2
    monkeypatch.setattr(index, "_MOST_MAPPED", 4)
    assert len(index_page("batch", BatchTables(entries)).figures["experiment_map"].table) == 4


def test_the_contexts_figures_have_a_point_for_each_experiment():
    def entry(name, value, method):
        keys = ("instance_aupr", "collective_aupr", "standard_aupr", "instance_gap", "bag_gap")
        figures = dict.fromkeys((*keys, "global_witness_rate", "local_witness_rate"), value)
        stages = [
            figures | {"stage": s, "standard_aupr": n / 10} for n, s in enumerate(PAPER_STAGES)
        ]
        options = SUMMARY["options"] | {"relabel": method}
        return Entry(name, SUMMARY | {"contexts": {"stages": stages}, "options": options})

    entries = [entry("a", 0.6, "new-fit"), Entry("other", SUMMARY), entry("b", 0.8, "re-fit")]
    page = index_page("batch", BatchTables(entries))
    scores, gaps = (page.figures[f"contexts_{n}"].table for n in ("bag_scores", "generalization"))
    assert scores["Contexts (collective)"].to_list() == [0.6, 0.8]
    assert scores["Contexts, relabeled (standard)"].to_list() == pytest.approx([0.3, 0.3])
    assert gaps["re-fit (bag)"].to_list() == [None, 0.8]
    assert report_page(page).count("<svg") == 4
