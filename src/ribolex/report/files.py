"""The files of a result folder."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ribolex.io.folder import FIGURES
from ribolex.io.tsv import format_bed, format_tsv
from ribolex.plot.figure import Figure
from ribolex.report.part import Page, Part
lazy from ribolex.report.pages import report_page

REPORT_NAME, INDEX_NAME = "report.html", "index.html"


def result_files(part: Part, page: Page | None, formats: Sequence[str]) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {}
    if page:
        files |= figure_files(page.figures.values(), formats)
        files[REPORT_NAME] = report_page(page)
    for name, table in part.tables.items():
        if name not in part.files:
            files[name] = format_bed(table) if name.endswith(".bed") else format_tsv(table)
    return {**files, **part.files, "summary.json": format_json(part.summary)}


def figure_files(figures: Iterable[Figure], formats: Sequence[str]) -> dict[str, str | bytes]:
    """Each figure as SVG and in the other `formats`, beside its numbers."""
    files: dict[str, str | bytes] = {}
    for figure in figures:
        stem = f"{FIGURES}/{figure.name}"
        files |= {f"{stem}.svg": figure.svg, f"{stem}.tsv": figure.tsv}
        files |= {f"{stem}.{kind}": figure.render(kind) for kind in formats if kind != "svg"}
    return files


def format_json(summary: Mapping[str, Any]) -> str:
    return json.dumps(_plain(summary), indent=2) + "\n"


def _plain(value: Any) -> Any:
    """JSON has no NumPy types, and no NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
