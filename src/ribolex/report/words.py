"""What a result says of 5-mers."""

import numpy as np
import polars as pl

from ribolex.core.statistics import is_significant
from ribolex.core.study import Study
from ribolex.inference.word_enrichment import WORDS, K, WordEnrichment
from ribolex.plot.figure import heat_map
from ribolex.report.account import describe_centre, describe_sides, listed
from ribolex.report.part import Part, Section

_DRAWN, _NAMED = 15, 3
_LEAST_RANGE = 2
"""The colours span at least this log2 enrichment, so that noise stays pale."""


def words_part(words: WordEnrichment | None, study: Study) -> Part:
    if words is None:
        return Part()
    subjects, controls = describe_sides(study)[0], study.control.description
    leading = words.table.head(_DRAWN)
    logs = np.log2(words.by_offset[:_DRAWN]).round(3)
    figure = heat_map(
        "words",
        leading.select("word").hstack(
            pl.DataFrame(logs, list(map(str, words.offsets)), orient="row")
        ),
        x_label=f"Offset of the {K}-mer's middle from the {describe_centre(study)} (nt)",
        value_label="log₂ enrichment",
        caption=f"The {_DRAWN} highest-ranking {K}-mers, and where each is enriched. They were "
        "chosen and counted in the same sequences, so some red is to be expected by chance.",
        least_range=_LEAST_RANGE,
    )
    text = _sentence(leading, subjects, controls)
    return Part([Section(f"{K}-mers", [text, figure])], tables={"words.tsv": words.table})


def _sentence(leading: pl.DataFrame, subjects: str, controls: str) -> str:
    clear = [
        f"{word} ({enrichment:.1f}×)"
        for word, enrichment, z in leading["word", "enrichment", "z"].head(_NAMED).iter_rows()
        if is_significant(z, WORDS)
    ]
    rest = f"words.tsv lists all {WORDS:,}."
    if not clear:
        return f"No {K}-mer is clearly more frequent in the {subjects} than in {controls}. {rest}"
    return (
        f"Compared with {controls}, the {subjects} are most clearly enriched for "
        f"{listed(clear)}. A difference in composition alone can enrich a {K}-mer. {rest}"
    )
