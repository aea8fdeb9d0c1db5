"""Reading a million peaks, beside an earlier release.

python benchmarks/peaks_speed.py RELEASE [--peaks N]
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_machine, print_table, run

READ = "import sys; from ribolex.io.peaks import read_peaks; read_peaks(sys.argv[1])"


def rows(release: Path, count: int, path: Path) -> Iterator[list[object]]:
    rng = np.random.default_rng(0)
    start = rng.integers(10**8, size=count)
    place = {"chrom": rng.integers(1, 23, count), "start": start, "end": start + 40}
    bed = {"name": "peak", "score": start % 1000, "strand": np.where(start % 2, "+", "-")}
    figures = {"signalValue": 8 * rng.random(count), "pValue": 30 * rng.random(count)}
    peaks = pl.DataFrame({**place, **bed, **figures, "qValue": -1, "peak": -1})
    for form, table, is_from_r in (
        ("BED6", peaks[:, :6], False),
        ("narrowPeak", peaks, False),
        ("headings and quotes", peaks, True),
    ):
        quotes = "non_numeric" if is_from_r else "never"
        table.write_csv(path, separator="\t", include_header=is_from_r, quote_style=quotes)
        command = (sys.executable, "-c", READ, path)
        own = min(run(*command) for _ in range(2))
        earlier = min(run("env", f"PYTHONPATH={release / 'src'}", *command) for _ in range(2))
        yield [form, own.wall, earlier.wall, earlier.wall / own.wall]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("--peaks", type=int, default=1_000_000)
    arguments = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        found = rows(arguments.release.resolve(), arguments.peaks, Path(scratch) / "peaks.txt")
        print_table(("File", "Seconds", "Release (s)", "Times as fast"), found)
