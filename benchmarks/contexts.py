"""The context paper's Tables 2 to 6 on the eCLIP sets, and its Figure 5 on the HepG2 peaks.

Usage: python benchmarks/contexts.py [product] [stages] [architectures] [pointing] [motifs]
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from harness import data_folder, print_table
from motifs import KNOWN
from ribolex.study.splits.folds import group

import ribolex
from ribolex.core.alphabet import IUPAC
from ribolex.core.metrics import aupr, auroc
from ribolex.core.sequences import Records
from ribolex.core.study import Control, Study
from ribolex.inference.predictor import TrainedModel
from ribolex.io.fasta import read_fasta
from ribolex.io.motifs import read_motifs
from ribolex.models.contexts.heldout import measure_stages
from ribolex.models.contexts.model import Contexts
from ribolex.models.explanations import (
    BASELINE,
    INHERITED,
    PAPER_STAGES,
    RELABELED,
)
from ribolex.options.models import ARCHITECTURES, ContextsSettings

SITES = {"QKI_K562": "ACUAA[CU]", "PUM2": "UGUA.AUA"}
STATISTICS = ("Minimum", "Maximum", "Median", "Mean", "Std. dev.")


def sets() -> list[Path]:
    return sorted((data_folder() / "eclip").iterdir())


@cache
def study_of(folder: Path, part: str) -> Study:
    sides = (Records(read_fasta(folder / f"{part}.{side}.fa.gz")) for side in ("bound", "unbound"))
    study = Study.of(*sides, Control("given", "the controls", made_up=False))
    return group(study) if part == "train" else study


@cache
def trained(folder: Path) -> TrainedModel:
    files = [folder / f"train.{side}.fa.gz" for side in ("bound", "unbound")]
    return ribolex.train(files[0], control=files[1], model="contexts")


def measured(**options: object) -> pl.DataFrame:
    """The stages of one model for each set, fitted on its training files, on its test files."""
    tables = []
    for folder in sets():
        rng, test = np.random.default_rng(0), study_of(folder, "test")
        settings = ContextsSettings.of(**options)
        model = Contexts.fit(study_of(folder, "train"), settings, rng=rng, device="auto")
        table = measure_stages(model.history, test, rng=rng).table
        tables.append(table.with_columns(set=pl.lit(folder.name)))
    return pl.concat(tables)


def spread(table: pl.DataFrame, stage: str, column: str) -> list[float]:
    values = table.filter(stage=stage)[column]
    return [values.min(), values.max(), values.median(), values.mean(), values.std()]


def product() -> None:
    """What users get: `train`, then `predict`."""
    rows = []
    for folder in sets():
        files = (folder / f"test.{side}.fa.gz" for side in ("bound", "unbound"))
        scores = np.concatenate([ribolex.predict(trained(folder), each)["score"] for each in files])
        labels = study_of(folder, "test").labels
        rows.append([folder.name, aupr(labels, scores), auroc(labels, scores)])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0).tolist()])
    print_table(["Set", "Bag AUPR", "AUROC"], rows)


def stages() -> None:
    new_fit, re_fit = measured(), measured(relabel="re-fit")
    later = PAPER_STAGES[1:]
    levels = {"instance": "instance_aupr", "bag": "collective_aupr"}
    print_table(
        ["Table 2", "Level", *STATISTICS],
        [[BASELINE, "sequence", *spread(new_fit, BASELINE, "collective_aupr")]]
        + [[s, level, *spread(new_fit, s, levels[level])] for s in later for level in levels],
    )
    print_table(
        ["Table 3", "Witness rate", *STATISTICS],
        [
            [stage, level, *spread(new_fit, stage, f"{level}_witness_rate")]
            for level in ("global", "local")
            for stage in later
        ],
    )
    print_table(
        ["Table 4", *STATISTICS], [[s, *spread(new_fit, s, "standard_aupr")] for s in later]
    )
    print_table(
        ["Table 5", "Level", *STATISTICS],
        [
            [method, level, *spread(table, RELABELED, f"{level}_gap")]
            for level in levels
            for method, table in (("re-fit", re_fit), ("new-fit", new_fit))
        ],
    )
    columns = ["collective_aupr", "global_witness_rate", "local_witness_rate", "bag_gap"]
    by_round = [
        table.filter(pl.col("stage").str.starts_with("Round"))
        .group_by("stage", maintain_order=True)
        .agg(pl.lit(method), pl.col(columns).mean())
        for method, table in (("new-fit", new_fit), ("re-fit", re_fit))
    ]
    print_table(["Means", "Method", *columns], pl.concat(by_round).rows())


def architectures() -> None:
    def row(architecture: str) -> list[object]:
        table = measured(architecture=architecture, relabel_rounds=0).filter(stage=INHERITED)
        return [architecture, table["instance_aupr"].mean(), table["collective_aupr"].mean()]

    print_table(["Table 6", "Instance AUPR", "Bag AUPR"], map(row, ARCHITECTURES))


def pointing() -> None:
    """How often the best position lies within 5 nt of the known motif, where there is one."""

    def row(name: str, pattern: str) -> list[object]:
        folder = data_folder() / "eclip" / name
        positives = study_of(folder, "test").positives
        best = ribolex.predict(trained(folder), positives)["best_position"]
        sites = (
            [m.span(1) for m in re.finditer(f"(?=({pattern}))", s)] for s in positives.strings()
        )
        near = [
            any(start - 5 <= position < end + 5 for start, end in found)
            for position, found in zip(best, sites, strict=True)
            if found
        ]
        return [name, pattern, len(near), float(np.mean(near))]

    print_table(
        ["Set", "Motif", "Positives with it", "Pointed at"],
        map(row, SITES, SITES.values()),
    )


def motifs() -> None:
    folder = data_folder() / "grch37"
    reference = {"genome": folder / "genome.fa.gz", "annotation": folder / "genes.gtf.gz"}

    def rows() -> Iterator[list[object]]:
        for protein, words in KNOWN.items():
            with tempfile.TemporaryDirectory() as out:
                peaks = folder / "peaks" / f"{protein}_HepG2.bed"
                ribolex.discover(peaks, output=out, model="contexts", **reference)
                meme = Path(out, "context_motifs.meme")
                found = (
                    [m.best_word for m in read_motifs(meme)] if "MOTIF" in meme.read_text() else []
                )
            pattern = "|".join("".join(f"[{IUPAC[x]}]" for x in word) for word in words.split())
            known = [f"{i}: {word}" for i, word in enumerate(found, 1) if re.search(pattern, word)]
            yield [protein, *(each[0] if each else "none" for each in (found, known))]

    print_table(["Figure 5", "First motif", "Rank of the known motif"], rows())


PARTS = {part.__name__: part for part in (product, stages, architectures, pointing, motifs)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
