"""`ribolex motifs` beside HOMER's six widths and STREME, and at ten times the input.

Usage: python benchmarks/motifs_speed.py [positives, default 6000]
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import RIBOLEX, Cost, data_folder, print_machine, print_table, run
from motifs import HOMER_WIDTHS, run_homer

from ribolex.core.sequences import Sequences
from ribolex.io.fasta import format_fasta, read_fasta


def tenfold(sequences: Sequences, rng: np.random.Generator) -> Sequences:
    """Ten copies, each with a third of its letters redrawn so that they are not near-copies."""
    copies = Sequences.concatenate([sequences] * 10)
    redrawn = rng.random(len(copies.codes)) < 1 / 3
    codes = np.where(redrawn, rng.permutation(copies.codes), copies.codes)
    return Sequences.pack(codes, copies.offsets)


def write(sides: list[Sequences], folder: Path) -> list[Path]:
    folder.mkdir()
    paths = [folder / "bound.fa", folder / "unbound.fa"]
    for path, side in zip(paths, sides, strict=True):
        # HOMER needs names that differ between the files.
        path.write_text(format_fasta(replace(side, names=path.stem + side.names)))
    return paths


def whole_process(positives: Path, controls: Path, *options: str) -> Cost:
    output = positives.parent / "out"
    return run(*RIBOLEX, "motifs", positives, "--control", controls, "-o", output, *options)


def main(count: int, scratch: Path) -> None:
    folder = data_folder() / "clip/24_QKI"
    bound, unbound = (read_fasta(folder / f"train.{side}.fa.gz") for side in ("bound", "unbound"))
    sides = [bound.take(np.arange(count)), unbound.take(4 * np.arange(count))]
    large = [tenfold(side, np.random.default_rng(seed)) for seed, side in enumerate(sides)]
    paths = write(sides, scratch / "usual")
    whole_process(*paths)  # Compiles the kernels.
    widths = [run_homer(*paths, width, scratch / "homer.motifs") for width in HOMER_WIDTHS]
    homer = Cost(sum(c.wall for c in widths), sum(c.cpu for c in widths))
    costs = {
        "HOMER, six widths": homer,
        "`ribolex motifs`": min(whole_process(*paths) for _ in range(3)),
        "with `--no-report`": min(whole_process(*paths, "--no-report") for _ in range(3)),
        "the same, on ten times the input": whole_process(
            *write(large, scratch / "large"), "--no-report"
        ),
    }
    if shutil.which("streme"):
        options = ("--rna", "--minw", 3, "--maxw", 15, "--thresh", 0.05, "--text")
        costs["STREME"] = run("streme", "--p", paths[0], "--n", paths[1], *options)
    print_machine()
    print_table(
        [
            f"{2 * count:,} QKI sequences",
            "Wall s",
            "CPU s",
            "HOMER ÷ this, wall",
            "HOMER ÷ this, CPU",
        ],
        [
            [name, c.wall, c.cpu, homer.wall / c.wall, homer.cpu / c.cpu]
            for name, c in costs.items()
        ],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(int(sys.argv[1]) if sys.argv[1:] else 6_000, Path(temporary))
