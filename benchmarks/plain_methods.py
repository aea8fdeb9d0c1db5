"""PEKA's method and an RNA map, as they would be written in pandas and bedtools."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from harness import call

K, NEAR, FAR, DISTAL = 5, 20, 150, 100
PERCENTILE, SAMPLES = 0.7, 100
BED = ["chrom", "start", "end", "name", "count", "strand"]
PERMUTATIONS = 1000
SITES = {
    "upstream_5ss": ("upstreamEE", "downstreamES", -50),
    "3ss": ("exonStart_0base", "exonEnd", -300),
    "5ss": ("exonEnd", "exonStart_0base", -50),
    "downstream_3ss": ("downstreamES", "upstreamEE", -300),
}
"""The boundary on the plus strand and on the minus strand, and the first offset."""


def bedtools(arguments: str, rows: pd.DataFrame, names: list) -> pd.DataFrame:
    text = rows.to_csv(sep="\t", header=False, index=False)
    done = subprocess.run(
        ["bedtools", *arguments.split()], input=text, capture_output=True, text=True, check=True
    )
    return pd.read_csv(io.StringIO(done.stdout), sep="\t", names=names, dtype={"chrom": str})


def sequences(sites: pd.DataFrame, reach: int) -> pd.Series:
    windows = sites[BED].assign(start=sites.start - reach - K // 2, end=sites.end + reach + K // 2)
    found = bedtools("getfasta -s -tab -fi genome.fa -bed -", windows, ["name", "sequence"])
    return found.sequence.str.upper()


def frequencies(letters: pd.Series) -> pd.DataFrame:
    """Word × position: the share of the sequences that have the word there."""
    positions = range(len(letters.iloc[0]) - K + 1)
    counts = {at - len(positions) // 2: letters.str[at : at + K].value_counts() for at in positions}
    return pd.DataFrame(counts).fillna(0) / len(letters)


def plain_peka() -> None:
    """Strong crosslinks in peaks, against samples of weak ones outside (Kuret et al. 2022)."""
    genes = pd.read_csv("genes.gtf", sep="\t", comment="#", header=None, dtype={0: str})
    parts = genes[genes[2].isin(["transcript", "exon"])]
    parts = parts.assign(
        gene=parts[8].str.extract(r'gene_id "([^"]+)"')[0] + parts[2], start=parts[3] - 1
    )
    parts[[0, "start", 4, "gene", 5, 6]].drop_duplicates().to_csv(
        "regions.bed", sep="\t", header=False, index=False
    )
    sites = pd.read_csv("clip.bed", sep="\t", names=BED, dtype={"chrom": str})
    more = [f"region_{name}" for name in BED]
    sites = bedtools("intersect -s -wb -a - -b regions.bed", sites, BED + more)
    sites = sites.sort_values("region_name").drop_duplicates(["chrom", "start", "strand"])
    limits = sites.groupby("region_name")["count"].transform("quantile", PERCENTILE)
    strong = bedtools("intersect -s -u -a - -b peaks.bed", sites[sites["count"] > limits][BED], BED)
    weak = bedtools("intersect -s -v -a - -b peaks.bed", sites[sites["count"] <= limits][BED], BED)

    found, background = frequencies(sequences(strong, FAR)), sequences(weak, NEAR)
    distal = found.loc[:, abs(found.columns) > DISTAL].mean(axis=1)
    relative = found.loc[:, abs(found.columns) <= NEAR].div(distal, axis=0)
    relevant = relative > relative.stack().quantile(PERCENTILE)
    draws = pd.DataFrame(
        frequencies(background.sample(len(strong), random_state=seed))
        .div(distal, axis=0)[relevant]
        .mean(axis=1)
        for seed in range(SAMPLES)
    )
    scores = (relative[relevant].mean(axis=1) - draws.mean()) / draws.std()
    scores.replace(np.inf, np.nan).dropna().sort_values(ascending=False).to_csv("peka.csv")


def plain_coverage(events: pd.DataFrame, peaks: Path) -> pd.DataFrame:
    """Event × site and offset: whether a peak lies there."""
    plus, columns = events["strand"] == "+", {}
    for site, (on_plus, on_minus, first) in SITES.items():
        start = (events[on_plus] + first).where(plus, events[on_minus] - first - 350)
        bed = pd.concat([events["chr"], start, start + 350, *[events["ID"]] * 2], axis=1)
        bed = bed.assign(strand=events["strand"])
        hits = bedtools(f"intersect -s -wa -wb -a - -b {peaks}", bed, list(range(12)))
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


if __name__ == "__main__":
    plain_peka()
