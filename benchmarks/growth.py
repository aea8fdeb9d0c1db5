"""Each command on a simulated input and on ten times that, as whole processes on one thread.

python benchmarks/growth.py [--only TEXT] [--scale N]

It needs no real data. The exit status is 1 if ten times the input took over 11 times the CPU time.
"""

import argparse
import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from harness import RIBOLEX, Cost, print_machine, print_table, run

MOST_GROWTH = 11
INSPECT = """
import sys, ribolex
from ribolex.core.threads import limit_threads
with limit_threads(1):
    ribolex.inspect(sys.argv[1], open(sys.argv[2]).read().split()[1]).table()
"""


class Job(NamedTuple):
    command: str
    size: int
    unit: str
    inputs: Callable[..., str]
    """Takes the module `growth_inputs` and a size, and gives the rest of the command."""
    repeats: int = 2
    """Of the smaller run, whose first may compile kernels that no job before it has used."""


JOBS = (
    Job("annotate", 10, "RNAs of 2 kb", lambda make, n: make.rnas(n, 2000)),
    Job("annotate", 100, "RNAs of 50 nt", lambda make, n: make.rnas(n, 50)),
    Job("annotate", 50_000, "nt in one RNA", lambda make, n: make.rnas(1, n)),
    Job("annotate", 2, "genes of 54 kb", lambda make, n: make.named_genes(n)),
    Job("annotate", 200, "experiments", lambda make, n: f"{make.rnas(5, 2000)} {make.atlas(n)}"),
    Job("predict atlas", 5000, "windows", lambda make, n: make.rnas(n, 101)),
    Job("scan atlas", 100_000, "nt in one RNA", lambda make, n: make.rnas(1, n)),
    Job("scan atlas", 2000, "RNAs of 30 nt", lambda make, n: make.rnas(n, 30)),
    Job("scan atlas:QKI", 100, "RNAs of 2 kb", lambda make, n: make.rnas(n, 2000)),
    Job("variants", 6000, "variants, with the atlas", lambda make, n: make.variants(n)),
    Job("inspect atlas", 1000, "nt", lambda make, n: make.rnas(1, n)),
    Job("rnamap", 50_000, "events, with peaks", lambda make, n: make.events_and_peaks(n)),
    Job("rnamap", 30_000, "events, with crosslinks", lambda make, n: make.events_and_crosslinks(n)),
    Job("rnamap --motifs motifs.txt", 10_000, "events", lambda make, n: make.events_and_genome(n)),
    Job("rnamap --model atlas:RBFOX2", 200, "events", lambda make, n: make.events_and_genome(n)),
    Job("motifs", 1_000_000, "crosslinks", lambda make, n: make.crosslinks(n)),
    Job("discover", 1_000_000, "crosslinks", lambda make, n: make.crosslinks(n)),
    Job("motifs", 400, "genes, in two conditions", lambda make, n: make.conditions(n)),
    Job("discover", 60, "genes, in two conditions", lambda make, n: make.conditions(n)),
    Job("atlas build", 2000, "sites", lambda make, n: make.sites(n, 4), repeats=1),
    Job("atlas build", 10, "experiments", lambda make, n: make.sites(100 * n, n), repeats=1),
    Job("atlas list", 200, "experiments", lambda make, n: make.atlas(n)),
    Job("cache", 20_000, "entries", lambda make, n: make.cache_entries(n)),
)


def simulate(number: int, size: int) -> str:
    import growth_inputs

    return JOBS[number].inputs(growth_inputs, size)


def measure(number: int, size: int, repeats: int) -> Cost:
    command = JOBS[number].command
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # A child inherits its parent's peak memory, so the parent must stay small.
        with ProcessPoolExecutor(1) as pool:
            name, *words = f"{command} {pool.submit(simulate, number, size).result()}".split()
        program = (*RIBOLEX, name, *words, "--threads", 1, "-o", "out")
        if name == "inspect":  # It is in Python only.
            program = (sys.executable, "-c", INSPECT, *words)
        cache = "cache" if name == "cache" else "off"
        return min(run("env", f"RIBOLEX_CACHE={cache}", *program) for _ in range(repeats))


def rows(only: str, scale: float, too_slow: list[str]) -> Iterator[list[object]]:
    for number, job in enumerate(JOBS):
        if only in f"{job.command}, {job.unit}":
            size = round(scale * job.size)
            label = f"`{job.command}`, {size:,} {job.unit}"
            small, large = measure(number, size, job.repeats), measure(number, 10 * size, 1)
            too_slow += [label] * (large.cpu > MOST_GROWTH * small.cpu)
            yield [label, *small, *large, large.wall / small.wall, large.cpu / small.cpu]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the jobs whose `command, unit` holds this")
    parser.add_argument("--scale", type=float, default=1, help="multiply each size by this")
    arguments, too_slow = parser.parse_args(), []
    print_machine()
    columns = ("Seconds", "CPU", "MB", "Ten times: seconds", "CPU", "MB", "Ratio", "By CPU")
    print_table(("Job", *columns), rows(arguments.only, arguments.scale, too_slow))
    if too_slow:
        sys.exit(f"Over {MOST_GROWTH} times: {'; '.join(too_slow)}.")


if __name__ == "__main__":
    main()
