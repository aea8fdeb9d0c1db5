"""Accuracy of the default model: `train` on each set's training files, `predict` on its test files.

Name sets to run only those, as in `python benchmarks/accuracy.py 24_QKI PUM2 --seed 1`.
"""

import argparse
import re
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from harness import data_folder, print_table

import ribolex
from ribolex.core.metrics import Ranking
from ribolex.core.sequences import Sequences
from ribolex.io.fasta import read_fasta

MOTIFS = {"QKI_K562": "ACUAA[CU]", "PUM2": "UGUA.AUA", "27_TARDBP": "UG[AU]AUG|UGUGUG"}
TOLERANCE = 5
JITTER = 10
"""A jittered window is the 81 letters whose middle lies up to this far from the peak."""


class Outcome(NamedTuple):
    auroc: float
    aupr: float
    jittered_auroc: float
    best_site_auroc: float
    near_motif: list[bool]


def test_set(folder: Path) -> tuple[Sequences, np.ndarray]:
    """The test sequences, and which are bound."""
    bound, unbound = (read_fasta(folder / f"test.{side}.fa.gz") for side in ("bound", "unbound"))
    records = Sequences.concatenate([bound, unbound])
    return records, np.arange(len(records)) < len(bound)


def measure(folder: Path, seed: int) -> Outcome:
    print(f"Training on {folder.name}", file=sys.stderr)
    bound, unbound = (folder / f"train.{side}.fa.gz" for side in ("bound", "unbound"))
    model = ribolex.train(bound, control=unbound, seed=seed)
    records, labels = test_set(folder)
    table = ribolex.predict(model, records)
    starts = np.random.default_rng(0).integers(2 * JITTER + 1, size=len(records))
    jittered = records.cut(np.arange(len(records)), starts, starts + records.lengths - 2 * JITTER)
    best_sites = np.maximum.reduceat(model.score_positions(records), records.offsets[:-1])
    best_sites[~model.can_score(records)] = np.nan
    return Outcome(
        *areas(labels, table),
        areas(labels, ribolex.predict(model, jittered))[0],
        areas(labels, pl.DataFrame({"score": best_sites}, nan_to_null=True))[0],
        near_motif(records.take(labels), table["best_position"], MOTIFS.get(folder.name)),
    )


def areas(labels: np.ndarray, table: pl.DataFrame) -> tuple[float, float]:
    """Every test record counts: one that cannot be scored ranks last."""
    return Ranking(labels, table["score"].fill_null(-np.inf).to_numpy()).areas()


def near_motif(bound: Sequences, positions: pl.Series, pattern: str | None) -> list[bool]:
    """For each positive that holds the motif, whether its best position is at an occurrence."""
    verdicts = []
    for letters, position in zip(bound.strings() if pattern else [], positions, strict=False):
        spans = [match.span(1) for match in re.finditer(f"(?=({pattern}))", letters)]
        if spans:
            distance = min(abs(position - (start + end - 1) / 2) for start, end in spans)
            verdicts.append(distance <= TOLERANCE)
    return verdicts


def print_areas(outcomes: dict[str, Outcome], published: dict[str, float] | None = None) -> None:
    columns = ["Set", "AUROC", "AUPR", "Jittered AUROC", "Best site's AUROC"]
    rows = {name: list(outcome[:4]) for name, outcome in outcomes.items()}
    if published:
        columns += ["Best published AUROC", "Difference"]
        rows = {
            name: [*row, published[name], row[0] - published[name]] for name, row in rows.items()
        }
    if rows:
        rows["mean"] = np.mean(list(rows.values()), axis=0).tolist()
        print_table(columns, ([name, *(f"{x:.4f}" for x in row)] for name, row in rows.items()))


def main(wanted: list[str], seed: int) -> None:
    data = data_folder()
    clip, eclip = (
        {
            folder.name: measure(folder, seed)
            for folder in sorted((data / kind).iterdir())
            if folder.is_dir() and (folder.name in wanted or not wanted)
        }
        for kind in ("clip", "eclip")
    )
    peers = pl.read_csv(data / "clip" / "published_auc.tsv", separator="\t")
    published = {name: max(figures) for name, *figures in peers.iter_rows()}
    print_areas(clip, published)
    wins = sum(outcome.auroc > published[name] for name, outcome in clip.items())
    print(f"\nAbove the best published AUROC on {wins} of {len(clip)} sets.")
    print_areas(eclip)
    print_table(
        ["Set", "Test positives with the motif", f"`best_position` within {TOLERANCE} nt"],
        (
            [name, len(outcome.near_motif), f"{np.mean(outcome.near_motif):.1%}"]
            for name, outcome in (eclip | clip).items()
            if outcome.near_motif
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    main(arguments.sets, arguments.seed)
