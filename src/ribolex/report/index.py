"""The front page of a batch: every experiment's logo and accuracy, and which motifs are alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.motif import Pwm
from ribolex.motif_engine.compare import align
from ribolex.plot.figure import Figure
from ribolex.plot.logos import logo
from ribolex.report.pages import render
from ribolex.report.part import Table

_ALIKE = 0.8
_MOST_PAIRS = 200
_COLUMNS = {
    "name": pl.String,
    "signal": pl.Boolean,
    "motif": pl.String,
    "positives": pl.Int64,
    "auroc": pl.Float64,
    "aupr": pl.Float64,
    "error": pl.String,
}


@dataclass(frozen=True)
class Entry:
    name: str
    summary: Mapping[str, Any] = field(default_factory=dict)
    motifs: Sequence[Pwm] = ()
    error: str | None = None

    @property
    def link(self) -> str:
        return f"./{quote(self.name, safe='')}/report.html"

    @property
    def logo(self) -> Figure:
        return logo(self.name, self.motifs[0].matrix, self.motifs[0].alphabet, small=True)

    def row(self) -> dict[str, Any]:
        if self.error:
            return {"name": self.name, "error": self.error}
        return {
            "name": self.name,
            "signal": self.summary["signal"],
            "motif": self.motifs[0].best_word if self.motifs else None,
            "positives": self.summary["records"]["positive"]["used"],
            "auroc": self.summary["heldout"]["auroc"],
            "aupr": self.summary["heldout"]["aupr"],
        }


def index_table(entries: Sequence[Entry]) -> pl.DataFrame:
    return pl.DataFrame([entry.row() for entry in entries], _COLUMNS)


def index_page(title: str, entries: Sequence[Entry]) -> str:
    return render("index.html", title=title, entries=entries, alike=_alike(entries))


def _alike(entries: Sequence[Entry]) -> Table:
    """Pairs of experiments whose first motifs are alike, the closest first."""
    found = [entry for entry in entries if entry.motifs and entry.motifs[0].alphabet == RNA]
    likeness = np.triu(align([each.motifs[0].matrix - 1 / RNA.size for each in found]).likeness, 1)
    pairs = sorted(np.argwhere(likeness >= _ALIKE).tolist(), key=lambda ab: -likeness[ab[0], ab[1]])
    rows = [
        (found[a].name, found[a].logo, found[b].name, found[b].logo, float(likeness[a, b]))
        for a, b in pairs[:_MOST_PAIRS]
    ]
    caption = "Likeness is the correlation of two motifs at their best offset; 1 is identical."
    return Table(("Experiment", "Motif", "Experiment", "Motif", "Likeness"), rows, caption)
