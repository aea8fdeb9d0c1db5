"""Structure claims on planted and real motifs, and what folding adds to `discover`.

Usage: python benchmarks/structure.py claims [runs of each case, default 100]
       python benchmarks/structure.py probes
       python benchmarks/structure.py speed
"""

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl
from harness import call, data_folder, print_machine, print_table

import ribolex
from ribolex.inference.analysis import with_structure

WORD, LENGTH, COUNT = "UGCAUG", 61, 300
rng = np.random.default_rng(0)


def letters(count: int, pool: str = "ACGU") -> str:
    return "".join(rng.choice(list(pool), count))


def hairpin() -> str:
    stem = letters(6)
    return stem + WORD + stem[::-1].translate(str.maketrans("ACGU", "UGCA"))


CASES: dict[str, Callable[[], str]] = {
    "in a hairpin with a random 6-bp stem": hairpin,
    "anywhere": lambda: WORD,
    "in 15 nt of 70% U on each side": lambda: WORD.join(letters(15, "UUUUUUUACG") for _ in "53"),
    "in 5 nt of 70% U on each side": lambda: WORD.join(letters(5, "UUUUUUUACG") for _ in "53"),
}


def planted(insert: str) -> str:
    before = int(rng.integers(LENGTH - len(insert) + 1))
    return letters(before) + insert + letters(LENGTH - len(insert) - before)


def claims(runs: int) -> Iterator[list[object]]:
    """Every other run has shuffled controls, and the rest random sequence."""
    for name, insert in CASES.items():
        said: Counter[str] = Counter()
        for seed in range(runs):
            control = [letters(LENGTH) for _ in range(COUNT)] if seed % 2 else None
            bound = [planted(insert()) for _ in range(COUNT)]
            motifs = ribolex.motifs(bound, control=control, seed=seed, threads=1).summary["motifs"]
            said[next(filter(None, (motif["structure"] for motif in motifs)), "none")] += 1
        yield [name, *(said[each] for each in ("hairpin loop", "unpaired", "paired", "none"))]


def probes() -> Iterator[list[object]]:
    for protein in ("VTS1", "PTB"):
        path = data_folder() / "invitro" / f"rnacompete_{protein}.tsv.gz"
        table = pl.read_csv(path, separator="\t", null_values="NA").drop_nulls()
        ranked = table.sort("intensity", descending=True)["sequence"].unique(maintain_order=True)
        for top in (200, 500, 1000, 2000):
            for name, control in (
                ("weak probes", ranked[-4 * top :].to_list()),
                ("shuffles", None),
            ):
                result = ribolex.motifs(ranked[:top].to_list(), control=control, threads=1)
                motifs = [f"{m['name']} ({m['structure']})" for m in result.summary["motifs"][:2]]
                yield [protein, top, name, ", ".join(motifs)]


def speed() -> Iterator[list[object]]:
    """Folding holds the GIL, so the time that a command spends in it is the time that it adds."""
    grch37, qki = data_folder() / "grch37", data_folder() / "clip" / "24_QKI"
    reference = {"genome": grch37 / "genome.fa.gz", "annotation": grch37 / "genes.gtf.gz"}
    peaks, control = next(grch37.glob("peaks/RBFOX2*")), qki / "train.unbound.fa.gz"
    runs = {
        "`discover`, RBFOX2": partial(ribolex.discover, peaks, **reference),
        "`motifs`, 30,000 QKI sequences": partial(
            ribolex.motifs, qki / "train.bound.fa.gz", control=control
        ),
    }
    spent: list[float] = []

    def timed(*arguments, **keywords):
        start, analysis = time.perf_counter(), with_structure(*arguments, **keywords)
        spent.append(time.perf_counter() - start)
        return analysis

    for name, study in runs.items():
        with (
            tempfile.TemporaryDirectory() as out,
            patch("ribolex.api.discover.with_structure", timed),
        ):
            whole = call(partial(study, output=out)).wall
        yield [name, whole, spent[-1], spent[-1] / (whole - spent[-1])]


if __name__ == "__main__":
    if sys.argv[1] == "claims":
        columns = ["UGCAUG planted", "Hairpin loop", "Unpaired", "Paired", "No claim"]
        print_table(columns, claims(int(sys.argv[2]) if sys.argv[2:] else 100))
    elif sys.argv[1] == "probes":
        print_table(["Protein", "Top probes", "Controls", "First motifs"], probes())
    else:
        print_machine()
        print_table(["Command", "Seconds", "Of which folding", "Share added"], speed())
