"""The sites that `diff` calls changed, and PyDESeq2 if PYDESEQ2 names a Python that has it."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from harness import Cost, data_folder, human, run, scratch

import ribolex
from claims import Row, rate
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import Loci
from ribolex.genome.reference import open_reference
from ribolex.genome.site_calling import call_sites
from ribolex.io.crosslinks import read_crosslinks
from ribolex.io.tsv import format_bed, locus_table
from ribolex.options.study import ReferenceSettings

QUICK, REAL_DATA = 2, True
STATED, CV, WORD = 0.05, 0.3, "UUUCUU"
SAMPLES = [f"{condition}_{n}" for condition in ("control", "mutant") for n in (1, 2, 3)]
_PYDESEQ2 = """
import sys, time, pandas as pd
from pydeseq2.dds import DeseqDataSet
from pydeseq2.ds import DeseqStats
counts = pd.read_csv("out/sites.tsv", sep="\\t")[sys.argv[1:]].T
counts.columns = counts.columns.astype(str)
design = pd.DataFrame({"condition": [name.split("_")[0] for name in counts.index]}, counts.index)
wall, cpu = time.perf_counter(), time.process_time()
fit = DeseqDataSet(counts=counts, metadata=design, design="~condition", n_cpus=1, quiet=True)
fit.deseq2()
test = DeseqStats(fit, contrast=["condition", "mutant", "control"], n_cpus=1, quiet=True)
test.summary()
print(time.perf_counter() - wall, time.process_time() - cpu, file=open("peer.txt", "w"))
test.results_df.to_csv("peer.csv")
"""


class Truth:
    """TIA1's crosslinks on chr20, from which libraries are drawn, and its sites near `WORD`."""

    def __init__(self) -> None:
        reference = open_reference(ReferenceSettings.of(**human()))
        regions, path = reference.annotation.regions, "crosslinks/TIA1_K562.chr20.clip.bed.gz"
        library = read_crosslinks([data_folder() / path], reference.axis_of(()))
        self.counts, self.axis = library.counts, library.axis
        places, sites = self.counts.places, call_sites([self.counts], [], regions, 0.05).windows
        letters = reference.letters(self.axis, sites.widen(15, 15)).reshape(len(sites), -1)
        self.planted = sites[np.array([WORD in "".join(x) for x in np.array([*"ACGUN"])[letters]])]
        self.sites, self.falling = sites, self.planted.widen(10, 10).union()
        self.genes = regions.at(places)[1] + 1
        self.tiles = np.unique(places // 100, return_inverse=True)[1]
        self.rows = locus_table(self.axis.loci(Chains.single(Intervals(places, places + 1))))

    def write(self, seed: int, *, loss: bool, inputs: str = "none", anywhere: bool = False) -> Path:
        """Three against three, as deep as the real library. `inputs` is none, own or shared.

        With `anywhere`, the loss is at a random tenth of the sites.
        """
        rng, counts = np.random.default_rng(seed), self.counts
        expression = np.where(rng.random(self.genes.max() + 1) < 0.2, 1 / 3, 1)
        expression[0] = 1
        falling = self.falling
        if anywhere:
            falling = self.sites[rng.random(len(self.sites)) < 0.1].widen(10, 10).union()
        binding = np.where(loss & (falling.find(counts.places) >= 0), 0.2, 1)

        def draw(name: str, means: np.ndarray) -> str:
            means = means * expression[self.genes] if "mutant" in name else means
            cdnas = rng.poisson(means * rng.gamma(CV**-2, CV**2, self.tiles[-1] + 1)[self.tiles])
            rows = self.rows.select("chrom", "start", "end", name=0, n=cdnas, strand="strand")
            Path(f"{name}.bed").write_text(format_bed(rows.filter(cdnas > 0)))
            return f"{name}.bed"

        sheet = pl.DataFrame({"sample": SAMPLES, "condition": [x[:-2] for x in SAMPLES]})
        files = [draw(x, counts.cdnas * (binding if "mutant" in x else 1)) for x in SAMPLES]
        sheet = sheet.with_columns(crosslinks=pl.Series(files))
        if inputs != "none":
            names = [f"input_{x if inputs == 'own' else x[:-2]}" for x in SAMPLES]
            files = {x: draw(x, np.full(len(counts), 0.5)) for x in dict.fromkeys(names)}
            sheet = sheet.with_columns(input=pl.Series([files[x] for x in names]))
        sheet.write_csv("samples.tsv", separator="\t")
        return Path("samples.tsv")

    def judge(self, called: pl.DataFrame, *, loss: bool) -> tuple[float, float]:
        """The share of the called sites that are false, and of the planted ones that are found."""
        strands = np.where(called["strand"] == "+", 1, -1)
        sides = (called[name].to_numpy() for name in ("chrom", "start", "end"))
        places = self.axis.chains(Loci.single(*sides, strands)).blocks
        true = self.falling.touches(places) & loss & (called["log2fc"].to_numpy() < 0)
        return (~true).sum() / max(len(true), 1), places[true].union().touches(self.planted).mean()


truth = cache(Truth)


class Outcome(NamedTuple):
    false: float
    found: float
    has_word: bool = False


def pydeseq2() -> tuple[pl.DataFrame, Cost]:
    """The sites of `out/sites.tsv` that it calls, and the time of its test, imports aside."""
    run("env", "OPENBLAS_NUM_THREADS=1", os.environ["PYDESEQ2"], "-c", _PYDESEQ2, *SAMPLES)
    theirs = pl.read_csv("peer.csv").select(log2fc="log2FoldChange", q="padj")
    sites = pl.read_csv("out/sites.tsv", separator="\t", null_values="NA").with_columns(theirs)
    cost = Cost(*map(float, Path("peer.txt").read_text().split()))
    return sites.filter(pl.col("q") <= STATED), cost


def outcome(seed: int, *, loss: bool, inputs: str = "none", peer: bool = False) -> Outcome:
    with scratch():
        sheet = truth().write(seed, loss=loss, inputs=inputs)
        result = ribolex.diff(sheet, **human(), no_report=True, threads=1, output="out")
        called = pydeseq2()[0] if peer else result.sites.filter(pl.col("q") <= STATED)
    words = [motif["word"] for motif in result.summary["down_motifs"][:1]]
    return Outcome(*truth().judge(called, loss=loss), any(WORD in word for word in words))


def is_explained(seed: int) -> bool:
    """Whether a loss at random sites is given a motif or a place."""
    with scratch():
        sheet = truth().write(seed, loss=True, anywhere=True)
        summary = ribolex.diff(sheet, **human(), no_report=True, threads=1).summary
    return bool(summary["down_motifs"]) or any(each["clear"] for each in summary["places"]["down"])


def rows(runs: int) -> Iterator[Row]:
    null = f"3 against 3 drawn from TIA1, with CV {CV} and a fifth of the genes at a third"
    effect = f"a fivefold loss at the {len(truth().planted)} sites with {WORD}"
    kinds = {"none": "its gene", "own": "its own input", "shared": "its condition's input"}
    for inputs, against in kinds.items():
        if inputs != "none" and runs <= QUICK:
            continue
        count = runs if inputs == "none" else runs // 4
        quiet = rate(outcome(seed, loss=False, inputs=inputs).false for seed in range(count))
        seeds = range(1000, 1000 + max(count // 4, 2))
        false, found, words = zip(
            *(outcome(x, loss=True, inputs=inputs) for x in seeds), strict=True
        )
        least = {"none": 0.55, "own": 0.5, "shared": 0.15}[inputs]
        yield Row(
            f"any site changes, against {against}", null, STATED, quiet, effect, rate(found), least
        )
        if inputs == "none":
            others = "the other sites, beside that loss"
            yield Row("a site changes", others, STATED, rate(false), effect, rate(found), least)
            claim, first = "changed sites have a motif or a place", f"{WORD} is the first motif"
            explained = rate(map(is_explained, range(2000, 2000 + max(runs // 2, 1))))
            yield Row(claim, "a loss at random sites", 0.02, explained, first, rate(words), 0.95)
    if os.environ.get("PYDESEQ2"):  # It promises nothing here, so its rows cannot fail.
        quiet = outcome(0, loss=False, peer=True)
        false, found, _ = outcome(1000, loss=True, peer=True)
        yield Row(
            "PyDESeq2: any site changes", null, 1, rate([quiet.false]), effect, rate([found]), 0
        )
        yield Row("PyDESeq2: a site changes", others, 1, rate([false]), effect, rate([found]), 0)
