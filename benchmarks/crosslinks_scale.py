"""Peak memory with 50 million simulated crosslinks and half as many in the input.

Needs 3 GB of disk.

python benchmarks/crosslinks_scale.py [MILLIONS]
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from harness import RIBOLEX, print_machine, print_table, run

CHROMOSOMES, SPACING, SITES_EVERY = 10, 10, 2500


def simulate(folder: Path, positions: int) -> None:
    """Unsorted BED, with one site among every `SITES_EVERY` crosslinks."""
    rng = np.random.default_rng(0)
    length = positions // CHROMOSOMES * SPACING // 2
    with (
        (folder / "genome.fa").open("wb") as genome,
        (folder / "clip.bed").open("wb") as clip,
        (folder / "input.bed").open("wb") as background,
    ):
        for chrom in (f"chr{number + 1}" for number in range(CHROMOSOMES)):
            genome.write(b">%s\n%s\n" % (chrom.encode(), rng.bytes(length).translate(b"ACGT" * 64)))
            for file, count in ((clip, positions), (background, positions // 2)):
                drawn = rng.choice(2 * length, count // CHROMOSOMES, replace=False)
                cdnas = rng.geometric(0.8, len(drawn))
                cdnas[::SITES_EVERY] += 60 * (file is clip)
                table = pl.DataFrame({"start": drawn // 2, "cdnas": cdnas, "minus": drawn % 2})
                table.select(
                    pl.lit(chrom),
                    "start",
                    end=pl.col("start") + 1,
                    name=pl.lit("."),
                    count="cdnas",
                    strand=pl.col("minus").replace_strict({0: "+", 1: "-"}),
                ).write_csv(file, separator="\t", include_header=False)


if __name__ == "__main__":
    positions = int(1e6 * float(sys.argv[1] if sys.argv[1:] else 50))
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child inherits its parent's peak memory, so the parent must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(simulate, folder, positions).result()
        cost = run(
            *(*RIBOLEX, "motifs", "--crosslinks", folder / "clip.bed"),
            *("--input-crosslinks", folder / "input.bed", "--genome", folder / "genome.fa"),
            *("-o", folder / "out"),
        )
        sites = len((folder / "out/crosslink_sites.bed").read_text().splitlines())
    columns = ("Crosslinks", "In the input", "Sites", "Seconds", "CPU seconds", "MB")
    print_table(columns, [[positions, positions // 2, sites, *cost]])
