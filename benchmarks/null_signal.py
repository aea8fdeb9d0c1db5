"""How often `discover`, or `motifs`, claims a signal where there is none.

python benchmarks/null_signal.py [runs a row, default 10] [motifs]
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import data_folder, print_table
from motifs import unbound_pool
from numpy.random import Generator

import ribolex

RECORDS = 300
WITH_MODEL = "motifs" not in sys.argv[2:]
COMMAND = partial(ribolex.discover if WITH_MODEL else ribolex.motifs, no_report=True)


def repeated_loci(pool: list[str], rng: Generator, **options: object) -> ribolex.Result:
    """Two draws of real unbound sequence, each locus as five windows 2 nt apart."""
    positives, controls = (
        [pool[locus][shift:][:93] for locus in side for shift in range(0, 10, 2)]
        for side in rng.choice(len(pool), (2, RECORDS // 5), replace=False)
    )
    return COMMAND(positives, control=controls, **options)


def random_peaks(rows: pl.DataFrame, rng: Generator, **options: object) -> ribolex.Result:
    """Peaks at random places in the annotation's rows, against ribolex's own controls."""
    lengths = (rows["end"] - rows["start"]).to_numpy()
    chosen = rng.choice(len(rows), RECORDS, p=lengths / lengths.sum())
    middle = pl.col("start") + rng.integers(lengths[chosen])
    peaks = rows[chosen].select("chrom", low=middle - 15, high=middle + 15, side="strand")
    with tempfile.TemporaryDirectory() as folder:
        peaks.write_csv(path := Path(folder, "peaks.bed"), separator="\t", include_header=False)
        return COMMAND(path, genome=data_folder() / "grch37/genome.fa.gz", **options)


def rows(runs: int) -> Iterator[list[object]]:
    pool, annotation = unbound_pool(), data_folder() / "grch37/genes.gtf.gz"
    names = ["chrom", "source", "feature", "start", "end", "score", "strand", "phase", "tags"]
    table = pl.read_csv(
        annotation,
        separator="\t",
        comment_prefix="#",
        has_header=False,
        quote_char=None,
        schema={name: pl.Int64 if name in ("start", "end") else pl.String for name in names},
    ).unique(["chrom", "feature", "start", "end"], maintain_order=True)
    genes, exons = (table.filter(feature=feature) for feature in ("transcript", "exon"))
    studies: dict[str, Callable[[Generator], ribolex.Result]] = {
        **{
            f"repeated loci, `{model}`": lambda rng, m=model: repeated_loci(pool, rng, model=m)
            for model in ("locator", "contexts", "scaffolds", "hmm")
            if WITH_MODEL
        },
        "random peaks in genes": lambda rng: random_peaks(genes, rng, annotation=annotation),
        "the same without annotation": lambda rng: random_peaks(genes, rng),
        "random peaks in exons": lambda rng: random_peaks(exons, rng, annotation=annotation),
        "the same in spliced space": lambda rng: random_peaks(
            exons, rng, annotation=annotation, space="spliced"
        ),
    }
    for name, study in studies.items():
        summaries = [study(np.random.default_rng(seed)).summary for seed in range(runs)]
        auroc = (
            float(np.mean([each["heldout"]["auroc"] for each in summaries])) if WITH_MODEL else ""
        )
        yield [name, runs, sum(summary["signal"] for summary in summaries), auroc]


if __name__ == "__main__":
    columns = ("Study", "Runs", "Runs with a signal", "Mean held-out AUROC")
    print_table(columns, rows(int(sys.argv[1]) if sys.argv[1:] else 10))
