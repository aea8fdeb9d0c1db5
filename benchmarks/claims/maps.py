"""The marks of an RNA map, where exons are seen to change in the better-expressed genes."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import data_folder, human
from numpy.random import Generator

import ribolex
from claims import Row, rate

QUICK, REAL_DATA = 4, True
STATED, PLANTED, FOUND = 0.01, 0.3, 0.95
TABLES = ("RBFOX2_HepG2", "HNRNPL_HepG2", "SRSF1_HepG2", "TIA1_HepG2")
KNOWN = {"RBFOX2_HepG2": ("down", "5ss"), "HNRNPL_HepG2": ("up", "3ss")}
MODEL = Path(__file__).parents[2] / "tests/stored/format3/locator.safetensors"
EDGES = ("upstreamES", "upstreamEE", "start", "end", "downstreamES", "downstreamEE")
GENES, EXON, MANY = 800, 120, 25


def mapped(events: Any, **given: Any) -> ribolex.MapResult:
    return ribolex.rnamap(events, no_report=True, threads=1, **given)


def leads(result: ribolex.MapResult, kind: str = "down", site: str = "5ss") -> bool:
    return [(mark["class"], mark["site"]) for mark in result.summary["marks"][:1]] == [(kind, site)]


def changes(odds: np.ndarray, genes: np.ndarray, rng: Generator) -> np.ndarray:
    """With these odds, a gene is regulated. Most of its exons then change, and all the same way."""
    regulated = rng.random(genes.max() + 1)[genes] < odds / (1 + odds)
    moves = regulated & (rng.random(len(genes)) < 0.8)
    return np.where(moves, rng.choice([-0.2, 0.2], genes.max() + 1)[genes], 0)


def stranded(table: pl.DataFrame, *edges: str) -> pl.DataFrame:
    """Each gene has a megabase to itself. Every other one is mirrored onto the minus strand."""
    megabase = pl.col("start") // 10**6
    minus, mirror = megabase % 2 == 1, (2 * megabase + 1) * 10**6
    mirrored = (
        pl.when(minus).then(mirror - pl.col(other)).otherwise(own).alias(own)
        for own, other in zip(edges, reversed(edges), strict=True)
    )
    strand = pl.when(minus).then(pl.lit("-")).otherwise(pl.lit("+"))
    return table.with_columns(*mirrored, chrom=pl.lit("1"), strand=strand)


def simulated(rng: Generator, kind: str, planted: float = 0) -> ribolex.MapResult:
    """Peaks or crosslinks at random, at a rate that follows each gene's expression.

    Better-expressed genes change more often and have shorter introns. One gene in 50 has `MANY`
    cassette exons between the same two neighbours. All exons and 3′ splice sites draw binding.
    """
    levels, events, places = rng.lognormal(0, 1.2, GENES).clip(max=20), [], []
    for gene, level in enumerate(levels):
        count = MANY if gene % 50 == 0 else rng.integers(1, 4)
        introns = 100 + rng.lognormal(7.3 - 0.2 * np.log(level), 0.7, count + 1).astype(int)
        starts = 10**6 * (gene + 1) + np.cumsum([0, *introns + EXON])
        for own in range(1, count + 1):
            exons = starts[[0, own, -1] if count == MANY else [own - 1, own, own + 1]]
            events.append((gene, *np.column_stack([exons, exons + EXON]).ravel().tolist()))
        density = level * (2e-4 if kind == "peaks" else 4e-3)
        for firsts, size, times in (
            (starts[:1], starts[-1] + EXON - starts[0], 1),
            (starts, EXON, 3),
            (starts[1:] - 40, 30, 8),
        ):
            drawn = rng.poisson(density * times * size * len(firsts))
            places.append(rng.choice(firsts, drawn) + rng.integers(size, size=drawn))
    table = pl.DataFrame(events, ("gene", *EDGES), orient="row")
    own = levels[genes := table["gene"].to_numpy()]
    table = table.with_columns(
        dPSI=changes(own**1.5 / 6, genes, rng),
        reads=10 + rng.poisson(100 * own * rng.lognormal(0, 1, len(own))),
    )
    ends = table.filter(pl.col("dPSI") < 0)["end"].to_numpy()
    ends = ends[rng.random(len(ends)) < planted]
    targets = ends + rng.integers(30, 90, len(ends))
    if kind == "peaks":
        at, width = np.concatenate([*places, targets]), 40
    else:
        at, width = np.unique(np.concatenate([*places, targets, targets + 3])), 1
    scores = rng.zipf(2.5, len(at)).clip(max=500) + 5 * np.isin(at, targets)
    bound = pl.DataFrame({"start": at, "end": at + width, "score": scores})
    bound = stranded(bound, "start", "end").select("chrom", "start", "end", "score", "strand")
    return mapped(
        stranded(table, *EDGES), **{kind: [bound.insert_column(3, pl.lit(".").alias("name"))]}
    )


@cache
def knockdown(name: str) -> tuple[pl.DataFrame, Path, np.ndarray]:
    """A real table's exons, its peaks, and how many of those lie 3 to 30 kb from each exon."""
    folder = data_folder() / "splicing"
    table = pl.read_csv(folder / f"{name}.SE.MATS.JC.txt.gz", separator="\t", null_values="NA")
    exons = table.select("chr", "strand", "exonStart_0base", "exonEnd", "^.*streamE.$")
    path = folder / f"{name}.peaks.bed.gz"
    peaks = pl.read_csv(path, separator="\t", has_header=False)
    peaks = peaks.select(chr=pl.nth(0), at=pl.nth(1), strand=pl.nth(5))
    pairs = exons.with_row_index().join(peaks, on=["chr", "strand"])
    far = pairs.filter((pl.col("at") - pl.col("exonEnd")).abs().is_between(3000, 30_000))
    return exons, path, np.bincount(far["index"], minlength=len(exons))


def reclassed(rng: Generator) -> ribolex.MapResult:
    exons, peaks, nearby = knockdown(rng.choice(TABLES))
    odds = (1 + nearby) / (1 + nearby.mean()) / 3
    return mapped(exons.with_columns(dPSI=changes(odds, np.arange(len(odds)), rng)), peaks=peaks)


@cache
def real_exons() -> pl.DataFrame:
    """Internal exons of real genes, with their neighbours."""
    rows = pl.read_csv(
        human()["annotation"],
        separator="\t",
        comment_prefix="#",
        has_header=False,
        quote_char=None,
        infer_schema=False,
    ).filter(pl.nth(2) == "exon")
    exons = rows.select(
        chrom=pl.nth(0),
        start=pl.nth(3).cast(int) - 1,
        end=pl.nth(4).cast(int),
        strand=pl.nth(6),
        gene=pl.nth(8).str.extract(r'gene_id "([^"]+)'),
        transcript=pl.nth(8).str.extract(r'transcript_id "([^"]+)'),
    ).sort("transcript", "start")
    neighbours = {
        f"{side}E{edge[0].upper()}": pl.col(edge).shift(step).over("transcript")
        for side, step in (("upstream", 1), ("downstream", -1))
        for edge in ("start", "end")
    }
    exons = exons.with_columns(**neighbours).drop_nulls().drop("transcript")
    exons = exons.unique(["chrom", "start"], maintain_order=True).with_row_index("name")
    return exons.with_columns(pl.col("name").cast(str))


def zones(exons: pl.DataFrame, **given: Any) -> pl.DataFrame:
    """These exons, each with its highest value in every zone of a map."""
    labelled = exons.with_columns(dPSI=np.resize([0.2, 0.2, 0], len(exons)))
    found = mapped(labelled, genome=human()["genome"], permutations=100, **given).events
    return exons.join(found.select("name", "^.*_(exon|intron)$"), on="name", maintain_order="left")


@cache
def real_genes(kind: str) -> tuple[pl.DataFrame, dict[str, Any]]:
    """With `richness`, the gene's rank in what is mapped, which follows its composition."""
    given: dict[str, Any] = {"motifs": ["GGGAGG"]} if kind == "motifs" else {"model": MODEL}
    table = zones(real_exons(), **given)
    richness = pl.mean_horizontal("^.*_intron$").mean().over("gene").rank() / pl.len()
    return table.with_columns(richness=richness), given


def predicted(rng: Generator, kind: str, planted: float = 0) -> ribolex.MapResult:
    """Whole genes change, and more often those whose composition suits what is mapped.

    To plant an effect, exons whose last 50 nt score best are taken to be skipped.
    """
    table, given = real_genes(kind)
    genes = table["gene"].rank("dense").to_numpy()
    change = changes(0.5 * table["richness"].to_numpy() ** 2, genes, rng)
    used = rng.random(len(table)) < 1200 / len(table)
    best = table.with_row_index().sample(fraction=1, shuffle=True, seed=0).top_k(200, by="5ss_exon")
    count = round(planted / (1 - planted) * np.sum(used & (change < 0)))
    targets = rng.choice(best["index"], min(count, len(best)), replace=False)
    change[targets], used[targets] = -0.2, True
    events = table.select("chrom", "strand", "gene", *EDGES, dPSI=change).filter(used)
    return mapped(events, genome=human()["genome"], **given)


def is_known(name: str) -> bool:
    events = data_folder() / f"splicing/{name}.SE.MATS.JC.txt.gz"
    return leads(mapped(events, peaks=knockdown(name)[1]), *KNOWN[name])


def rows(runs: int) -> Iterator[Row]:
    def errors(null: Callable[[Generator], ribolex.MapResult]) -> Iterator[bool]:
        return (null(np.random.default_rng([0, seed])).summary["signal"] for seed in range(runs))

    def row(kind: str, make: Callable[..., ribolex.MapResult], null: str, effect: str) -> Row:
        seeds = (np.random.default_rng([1, seed]) for seed in range(min(runs // 2, 20)))
        power = rate(leads(make(rng, kind, PLANTED)) for rng in seeds)
        measured = rate(errors(partial(make, kind=kind)))
        effect = f"{effect} {PLANTED:.0%} of skipped exons"
        return Row(f"a map of {kind} has a mark", null, STATED, measured, effect, power, FOUND)

    null = "random places, uneven expression, and genes with many events"
    yield row("peaks", simulated, null, "a peak after")
    yield row("crosslinks", simulated, null, "a site after")
    yield Row(
        "a map of peaks has a mark",
        "ENCODE's exons and peaks, with changes drawn by the peaks further off",
        STATED,
        rate(errors(reclassed)),
        "RBFOX2 and HNRNPL in HepG2",
        rate(map(is_known, KNOWN)),
        least_power=1,
    )
    null = "real genes, which change as a whole and by their composition"
    yield row("motifs", predicted, null, "the motif in")
    yield row("a model", predicted, null, "a high score in")
