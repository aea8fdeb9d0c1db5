"""`ribolex rnamap` beside the same map in pandas and bedtools, and on shuffled classes.

Usage: python benchmarks/rnamap.py speed [events, default 50000]
       python benchmarks/rnamap.py shuffles [maps of each table, default 100]
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import RIBOLEX, call, data_folder, print_machine, print_table, run

import ribolex

PERMUTATIONS = 1000
SITES = {
    "upstream_5ss": ("upstreamEE", "downstreamES", -50),
    "3ss": ("exonStart_0base", "exonEnd", -300),
    "5ss": ("exonEnd", "exonStart_0base", -50),
    "downstream_3ss": ("downstreamES", "upstreamEE", -300),
}
"""The boundary on the plus strand and on the minus strand, and the first offset."""


def simulate(count: int, folder: Path) -> tuple[Path, Path]:
    """Skipped exons, of which a tenth change, and four peaks for each."""
    rng, starts = np.random.default_rng(0), np.arange(count) // 20 * 20_000 + 5_000
    change = rng.choice([0.2, -0.2, 0], count, p=[0.05, 0.05, 0.9])
    level, reads = rng.uniform(0.1, 0.9, count).round(3), rng.geometric(0.01, count)
    events = pd.DataFrame({"ID": range(count), "chr": [f"chr{i % 20 + 1}" for i in range(count)]})
    events["strand"] = rng.choice(["+", "-"], count)
    edges = ("upstreamES", "upstreamEE", "exonStart_0base", "exonEnd", "downstreamES")
    for name, at in zip((*edges, "downstreamEE"), (0, 150, 1500, 1620, 3000, 3150), strict=True):
        events[name] = starts + at
    for name in ("IJC_SAMPLE_1", "SJC_SAMPLE_1", "IJC_SAMPLE_2", "SJC_SAMPLE_2"):
        events[name] = [f"{each},{each}" for each in reads]
    for name, sign in (("IncLevel1", 1), ("IncLevel2", -1)):
        events[name] = [f"{each:.3f},{each:.3f}" for each in level + sign * change / 2]
    events["FDR"], events["IncLevelDifference"] = np.where(change == 0, 1, 0.001), change
    near = events.loc[events.index.repeat(4)]
    at = near["upstreamES"] + rng.integers(-3000, 6000, len(near))
    peaks = pd.concat([near["chr"], at, at + 50, near["ID"], at * 0, near["strand"]], axis=1)
    events.to_csv(folder / "SE.MATS.JC.txt", sep="\t", index=False)
    peaks.to_csv(folder / "peaks.bed", sep="\t", index=False, header=False)
    return folder / "SE.MATS.JC.txt", folder / "peaks.bed"


def plain_coverage(events: pd.DataFrame, peaks: Path) -> pd.DataFrame:
    """Event × site and offset: whether a peak lies there."""
    plus, columns = events["strand"] == "+", {}
    for site, (on_plus, on_minus, first) in SITES.items():
        start = (events[on_plus] + first).where(plus, events[on_minus] - first - 350)
        bed = pd.concat([events["chr"], start, start + 350, *[events["ID"]] * 2], axis=1)
        text = bed.assign(strand=events["strand"]).to_csv(sep="\t", index=False, header=False)
        command = ["bedtools", "intersect", "-s", "-wa", "-wb", "-a", "-", "-b", peaks]
        found = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
        hits = pd.read_csv(io.StringIO(found.stdout), sep="\t", header=None)
        covered = np.zeros((len(events), 350), bool)
        for event, low, high in zip(hits[3], hits[7] - hits[1], hits[8] - hits[1], strict=True):
            covered[event, max(low, 0) : high] = True
        covered[~plus] = covered[~plus, ::-1]
        columns[site] = pd.DataFrame(covered, columns=range(first, first + 350))
    return pd.concat(columns, axis=1)


def plain_map(path: Path, peaks: Path) -> tuple[pd.DataFrame, ...]:
    """The map's values, and each event's nucleotides, windows, class and stratum."""
    events = pd.read_csv(path, sep="\t")
    change = events["IncLevelDifference"].where(events["FDR"] <= 0.1, 0)
    events["class"] = np.select([change >= 0.05, change <= -0.05], ["up", "down"], "unchanged")
    strata = 0
    for pattern in ("IncLevel[12]", "JC_SAMPLE"):
        cells = events.filter(regex=pattern).map(lambda cell: sum(map(float, cell.split(","))))
        strata = strata * 8 + pd.qcut(cells.sum(axis=1), 8, labels=False, duplicates="drop")
    covered = plain_coverage(events, peaks)
    windows = {
        (site, at): covered[site].loc[:, at - 20 : at + 29].any(axis=1)
        for site, at in covered.columns[::10]
    }
    values = covered.groupby(events["class"]).mean()
    return values, covered, pd.DataFrame(windows).astype(float), events.assign(stratum=strata)


def permutation_seconds(table: pd.DataFrame, events: pd.DataFrame, *, grouped: bool) -> float:
    """Time a few shuffles of each class within its strata, and scale that up."""
    rng, seconds = np.random.default_rng(0), 0.0
    for kind in ("up", "down"):
        pool = events[events["class"].isin([kind, "unchanged"])]
        labels, own = (pool["class"] == kind).groupby(pool["stratum"]), table.loc[pool.index]

        def shuffled_mean(labels=labels, own=own) -> pd.Series:
            chosen = labels.transform(rng.permutation)
            return own.groupby(chosen).mean().loc[True] if grouped else own[chosen].mean()

        seconds += call(shuffled_mean, repeats=5).wall * PERMUTATIONS
    return seconds


def speed(count: int, folder: Path) -> None:
    path, peaks = simulate(count, folder)
    command = (*RIBOLEX, "rnamap", path, "--peaks", peaks, "-o", folder / "out")
    ours, made = min(run(*command) for _ in range(3)), []
    setup = call(lambda: made.extend(plain_map(path, peaks))).wall
    values, covered, windows, events = made
    table = pd.read_csv(folder / "out" / "map.tsv", sep="\t")
    np.testing.assert_allclose(table["value"][table["class"] == "up"], values.loc["up"], atol=1e-4)
    plain = {
        "the class means of every nucleotide": permutation_seconds(covered, events, grouped=True),
        "one class's mean of each window": permutation_seconds(windows, events, grouped=False),
    }
    print_machine()
    print(f"ribolex, {count:,} events: {ours.wall:.1f} s and {ours.megabytes:.0f} MB")
    print_table(
        ["For each shuffle, pandas takes", "pandas and bedtools s", "ribolex is this much faster"],
        [[name, setup + each, (setup + each) / ours.wall] for name, each in plain.items()],
    )


def shuffles(count: int, folder: Path) -> None:
    def marked(name: str) -> list[object]:
        splicing, path = data_folder() / "splicing", folder / "events.txt"
        events = pd.read_csv(splicing / f"{name}.SE.MATS.JC.txt.gz", sep="\t")
        figures, signals = events.columns[events.columns.get_loc("IJC_SAMPLE_1") :], 0
        for seed in range(count):
            events[figures] = events[figures].sample(frac=1, random_state=seed).to_numpy()
            events.to_csv(path, sep="\t", index=False)
            peaks = splicing / f"{name}.peaks.bed.gz"
            signals += ribolex.rnamap(path, peaks=peaks, no_report=True).summary["signal"]
        return [name, count, signals]

    names = ("RBFOX2_HepG2", "TIA1_HepG2", "HNRNPL_HepG2", "HNRNPL_K562")
    print_table(["Table", "Shuffled maps", "With a mark"], map(marked, names))


if __name__ == "__main__":
    part, size = {"speed": (speed, 50_000), "shuffles": (shuffles, 100)}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as temporary:
        part(int(sys.argv[2]) if sys.argv[2:] else size, Path(temporary))
