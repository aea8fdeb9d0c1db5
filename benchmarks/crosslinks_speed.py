"""Ranking TIA1's words from its crosslinks, beside PEKA's method in pandas and bedtools.

python benchmarks/crosslinks_speed.py
"""

import gzip
import io
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from harness import RIBOLEX, data_folder, print_machine, print_table, run

SCRIPT = Path(__file__).resolve()
K, NEAR, FAR, DISTAL = 5, 20, 150, 100
PERCENTILE, SAMPLES = 0.7, 100
BED = ["chrom", "start", "end", "name", "count", "strand"]


def bedtools(arguments: str, rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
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


def main() -> None:
    data = data_folder()
    files = {
        "genome.fa": data / "grch37/genome.fa.gz",
        "genes.gtf": data / "grch37/genes.gtf.gz",
        "clip.bed": data / "crosslinks/TIA1_K562.chr20.clip.bed.gz",
        "peaks.bed": data / "crosslinks/TIA1_K562.chr20.peaks.bed.gz",
    }
    with tempfile.TemporaryDirectory() as name, chdir(name):
        for target, packed in files.items():
            with gzip.open(packed) as stream, Path(target).open("wb") as unpacked:
                shutil.copyfileobj(stream, unpacked)
        # bedtools needs one spelling of the chromosomes. Its first call indexes the genome.
        for path in map(Path, ("clip.bed", "peaks.bed")):
            path.write_text(path.read_text().replace("chr", ""))
        run("bedtools", "getfasta", "-fi", "genome.fa", "-bed", "peaks.bed")
        inputs = ("peaks.bed", "--crosslinks", "clip.bed", "--genome", "genome.fa")
        ours = (*RIBOLEX, "motifs", *inputs, "--annotation", "genes.gtf", "--no-report")
        cost = min(run(*ours, "-o", "out") for _ in range(2))
        plain = run(sys.executable, SCRIPT, "plain")
        theirs = pd.read_csv("peka.csv").iloc[:5, 0].str.replace("T", "U")
        words = pd.read_csv("out/words.tsv", sep="\t").iloc[:5, 0]
    print_machine()
    print_table(
        ("Method", "Seconds", "CPU seconds", "MB", "Times as long", "First words"),
        [
            ["`ribolex motifs --no-report`", *cost, 1.0, " ".join(words)],
            ["pandas and bedtools", *plain, plain.wall / cost.wall, " ".join(theirs)],
        ],
    )


if __name__ == "__main__":
    plain_peka() if sys.argv[1:] == ["plain"] else main()
