"""The marks of an RNA map."""

from collections.abc import Iterator

import polars as pl
from harness import data_folder

import ribolex
from claims import Row, rate

QUICK, REAL_DATA = 4, True
STATED = 0.05
TABLES = ("RBFOX2_HepG2", "HNRNPL_HepG2", "HNRNPL_K562", "TIA1_HepG2")


def has_signal(name: str, shuffle: int | None = None) -> bool:
    """Map a real knockdown. With a seed, the exons get each other's statistics."""
    folder = data_folder() / "splicing"
    events = pl.read_csv(folder / f"{name}.SE.MATS.JC.txt.gz", separator="\t", infer_schema=False)
    if shuffle is not None:
        figures = events.columns[events.columns.index("IJC_SAMPLE_1") :]
        events = events.with_columns(pl.col(figures).shuffle(shuffle))
    peaks = folder / f"{name}.peaks.bed.gz"
    return ribolex.rnamap(events, peaks=peaks, no_report=True, threads=1).summary["signal"]


def rows(runs: int) -> Iterator[Row]:
    yield Row(
        "an RNA map of peaks has a signal",
        "ENCODE's knockdowns, with the classes shuffled",
        STATED,
        rate(has_signal(TABLES[seed % len(TABLES)], seed) for seed in range(runs)),
        "RBFOX2, and HNRNPL in two cell lines",
        rate(map(has_signal, TABLES[:3])),
        least_power=1,
    )
