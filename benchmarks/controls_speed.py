"""CPU time of the controls and of the splits, on one thread, after compilation."""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import call, data_folder, print_machine, print_table
from ribolex.study.splits.folds import make_split
from ribolex.study.splits.redundancy import linked_pairs

from ribolex.core.sequences import Records, Sequences
from ribolex.core.study import Study
from ribolex.core.threads import limit_threads
from ribolex.io.fasta import read_fasta
from ribolex.options.study import ControlSettings
from ribolex.study.build import add_controls
from ribolex.study.controls.codons import SWEEPS, neutralize

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from plain_neutral import plain_neutralize

rng = np.random.default_rng(0)


def neutral_row(exons: Sequences) -> tuple[object, ...]:
    strings, phases = exons.strings(), exons.phases.tolist()
    fast = call(lambda: neutralize(exons, ControlSettings.of(gc_strata=1), rng=rng), 5).cpu
    plain = call(lambda: plain_neutralize(strings, phases, SWEEPS)).cpu
    return len(exons), plain, fast, plain / fast


def control_rows(exons: Sequences) -> Iterator[tuple[object, ...]]:
    introns = Records(read_fasta(data_folder() / "exons" / "intron_200.fa.gz"))
    for method in ("shuffle", "segment", "neutral", "dicodon", "gc"):
        given, settings = (
            introns if method == "gc" else None,
            ControlSettings.of(control_method=method),
        )
        yield (
            f"`{method}`",
            call(partial(add_controls, Records(exons), given, settings, rng=rng), 2).cpu,
        )
    yield "redundancy", call(partial(linked_pairs, exons), 2).cpu


def split_studies(scale: float) -> Iterator[tuple[str, Study]]:
    folder = data_folder() / "clip" / "17_HNRNPC"
    sides = (Records(read_fasta(folder / f"test.{side}.fa.gz")) for side in ("bound", "unbound"))
    yield "HNRNPC, rich in Alu", add_controls(*sides, ControlSettings(), rng=rng)
    for name, count in [("random", 12_000), ("random", 300_000), ("one family", 30_000)]:
        letters = rng.integers(4, size=(2, int(count * scale) // 2, 101), dtype=np.uint8)
        if name == "one family":
            letters = np.where(rng.random(letters.shape) < 0.07, letters, letters[0, 0])
        offsets = 101 * np.arange(letters.shape[1] + 1)
        sides = (Records(Sequences.pack(side.ravel(), offsets)) for side in letters)
        yield name, add_controls(*sides, ControlSettings(), rng=rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="share of the usual input sizes")
    scale = parser.parse_args().scale
    exons = read_fasta(data_folder() / "exons" / "internal_coding.fa.gz")
    exons = exons.take(rng.random(len(exons)) < scale)
    print_machine()
    print_table(["Exons", "Plain Python (s)", "ribolex (s)", "Ratio"], [neutral_row(exons)])
    print_table([f"Step, on {len(exons):,} exons", "CPU seconds"], control_rows(exons))
    rows = (
        (name, len(study), call(partial(make_split, study, 5, rng=rng), 2).cpu)
        for name, study in split_studies(scale)
    )
    print_table(["Grouping and folding", "Windows of 101 nt", "CPU seconds"], rows)


if __name__ == "__main__":
    with limit_threads(1):
        main()
