"""What the benchmarks share: their command line, the data, measuring, and Markdown tables."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from cyclopts import App
lazy import numpy as np
lazy import polars as pl

lazy from ribolex.core.sequences import Sequences
lazy from ribolex.io.fasta import read_fasta

RIBOLEX = (sys.executable, "-m", "ribolex")
_METER = """
import os, sys, time
start, quiet = time.perf_counter(), [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, used = os.wait4(child, 0)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(bool(status))
"""
"""A child's peak memory starts from its parent's, so a small process starts what is measured."""

# The slow twins and the simulations that the tests have are not written again here.
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))


def main(about: str | None, *parts: Callable[..., None]) -> None:
    """Run the part that the command line names, or else all. A part's keywords are its options."""
    app = App(help=about, help_format="markdown", version_flags=[])
    for part in parts:
        app.command(part)

    @app.default
    def every() -> None:
        for part in parts:
            print(f"\n## {part.__name__}")
            part()

    app(sys.argv[1:])


def data_folder() -> Path:
    if not os.environ.get("RIBOLEX_DATA"):
        sys.exit("Set RIBOLEX_DATA to the folder of real data (see docs/benchmarks/accuracy.md).")
    return Path(os.environ["RIBOLEX_DATA"]).resolve()


def human() -> dict[str, Any]:
    """The keywords for chr20 and part of chrX."""
    folder = data_folder() / "grch37"
    return {"genome": folder / "genome.fa.gz", "annotation": folder / "genes.gtf.gz"}


def flags(keywords: dict[str, Any]) -> list[object]:
    """Keywords as the words of a command."""
    return [word for name, value in keywords.items() for word in (f"--{name}", value)]


def experiments(proteins: Sequence[str] = ()) -> dict[str, Path]:
    """The peaks of these proteins in HepG2, or of all 103."""
    paths = sorted((data_folder() / "grch37/encode_hepg2").glob("*.bed*"))
    every = {path.name.partition("_")[0]: path for path in paths}
    return {protein: every[protein] for protein in proteins or sorted(every)}


def sides(name: str, part: str) -> tuple[Path, Path]:
    """The bound and the unbound `train` or `test` sequences of a set such as `eclip/PUM2`."""
    folder = data_folder() / name
    return folder / f"{part}.bound.fa.gz", folder / f"{part}.unbound.fa.gz"


def set_names(kind: str) -> list[str]:
    """Those in `clip` or `eclip`."""
    return [f"{kind}/{folder.name}" for folder in sorted((data_folder() / kind).glob("*/"))]


def labelled(name: str) -> tuple[Sequences, np.ndarray]:
    """A set's test sequences, and which are bound."""
    bound, unbound = map(read_fasta, sides(name, "test"))
    records = Sequences.concatenate([bound, unbound])
    return records, np.arange(len(records)) < len(bound)


def read_tsv(name: str) -> pl.DataFrame:
    return pl.read_csv(data_folder() / name, separator="\t", null_values="NA")


def occurrences(pattern: str, text: str) -> list[tuple[int, int]]:
    """The start and end of each match, overlapping ones included."""
    return [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)]


@contextmanager
def scratch() -> Iterator[None]:
    """Work in a folder that is removed afterwards."""
    if os.environ.get("RIBOLEX_DATA"):  # It may be relative.
        os.environ["RIBOLEX_DATA"] = str(data_folder())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


class Cost(NamedTuple):
    """Seconds, and for a process its peak memory."""

    wall: float
    cpu: float
    megabytes: float = float("nan")


def run(*command: object, repeats: int = 1) -> Cost:
    """The fastest of `repeats` runs of a program. The benchmark stops if it fails."""
    words, costs = [str(word) for word in command], []
    for _ in range(repeats):
        meter = [sys.executable, "-S", "-c", _METER, *words]
        done = subprocess.run(meter, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
        costs.append(Cost(*map(float, done.stdout.split())))
    return min(costs)


def call(function: Callable[[], object], repeats: int = 1) -> Cost:
    """The fastest of `repeats` calls in this process."""
    costs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        function()
        costs.append(Cost(time.perf_counter() - wall, time.process_time() - cpu))
    return min(costs)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is known."""
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def print_machine() -> None:
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")


def _cell(value: object) -> str:
    if isinstance(value, float):
        size = abs(value)
        return f"{value:,.0f}" if size >= 100 else f"{value:.1f}" if size >= 10 else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
