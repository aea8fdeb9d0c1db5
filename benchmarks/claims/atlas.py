"""`annotate` and `variants` with the atlas, on chr20 and chrX, which it never saw."""

from collections.abc import Iterator
from functools import cache
from itertools import batched

import numpy as np
import polars as pl
from harness import human, read_tsv
from inputs import gene_batches

import ribolex
from claims import Row, rate
from ribolex.core.axis import chromosome_key
from ribolex.core.intervals import Intervals
from ribolex.core.sequences import Sequences
from ribolex.genome.reference import open_reference
from ribolex.options.study import ReferenceSettings
from ribolex.study.controls.twins import shuffle

QUICK, REAL_DATA = 10, True
STATED = 0.05
WORDS = {
    "QKI": "UACUAAC", "RBFOX2": "UGCAUG", "PUM2": "UGUAAAUA", "TARDBP": "UGUGUGUG",
    "HNRNPC": "UUUUUUU", "HNRNPK": "CCCUCCC", "HNRNPL": "ACACACAC", "PTBP1": "UCUUCUCU",
    "ZFP36": "UUAUUUAUU", "ELAVL4": "UUUAUUUU", "MBNL1": "UGCUUGCU", "NOVA1": "UUCAUCAU",
}  # fmt: skip
VARIANTS_A_RUN = 20


@cache
def held_out_sites() -> pl.DataFrame:
    return read_tsv("atlas/sites.tsv.gz").filter(pl.col("chrom").is_in(["chr20", "chrX"]))


@cache
def genes() -> Sequences:
    return Sequences.concatenate(gene_batches())


def unbound_rnas(count: int, length: int, rng: np.random.Generator) -> Sequences:
    """Stretches of genes, repeats and all, in which no HepG2 experiment has a site."""
    records = rng.choice(np.flatnonzero(genes().lengths > length), (4 + length // 2000) * count)
    starts = rng.integers(genes().lengths[records] - length)
    rnas, sites = genes().cut(records, starts, starts + length), held_out_sites()
    bound = {chromosome_key(c): own["pos37"].to_numpy() for (c,), own in sites.group_by("chrom")}
    clear = [
        not ((bound[chromosome_key(chrom)] >= start) & (bound[chromosome_key(chrom)] < end)).any()
        for chrom, start, end in zip(rnas.loci.chroms, *rnas.loci.extents, strict=True)
    ]
    return rnas.take(np.flatnonzero(clear & (rnas.known_lengths == length))[:count])


def utrs(count: int, length: int, rng: np.random.Generator) -> list[str]:
    """The starts of real 3′UTRs, one a gene."""
    reference = open_reference(ReferenceSettings.of(**human()))
    transcripts = reference.require_annotation("This").transcripts
    firsts = np.unique(transcripts.genes, return_index=True)[1]
    coding, ends = transcripts.coding[firsts], transcripts.exons.ranks.ends[firsts]
    starts = rng.permutation(coding.ends[(coding.lengths > 0) & (ends - coding.ends >= length)])
    blocks = transcripts.exons.blocks.between(Intervals(starts, starts + length)).blocks
    found = Sequences.pack(
        reference.letters(transcripts.axis, blocks), length * np.arange(len(starts) + 1)
    )
    return found.take(found.known_lengths == length).strings()[:count]


def planted(rna: str, word: str, rng: np.random.Generator, spacing: int = 25) -> str:
    """With five copies of the word, about `spacing` apart."""
    first = rng.integers(len(rna) - 5 * spacing)
    for start in first + spacing * np.arange(5) + rng.integers(4, size=5):
        rna = rna[:start] + word + rna[start + len(word) :]
    return rna


def changed(sequence: str, at: int, rng: np.random.Generator) -> tuple[str, str]:
    letter = rng.choice([each for each in "ACGU" if each != sequence[at].replace("T", "U")])
    return sequence, sequence[:at] + letter + sequence[at + 1 :]


def broken_fox_sites(rng: np.random.Generator) -> list[tuple[str, str]]:
    """One random change of GCAUG in each UGCAUG near the middle of an RBFOX2 site."""
    sites = held_out_sites().filter(experiment="RBFOX2_HepG2")
    sites = sites.with_columns(
        at=pl.col("sequence").str.slice(30, 46).str.find("TGCATG").cast(pl.Int64) + 30
    )
    motif = pl.col("pos38") + pl.when(strand="+").then(pl.col("at")).otherwise(-pl.col("at"))
    sites = sites.drop_nulls("at").with_columns(motif=motif).unique("motif", keep="first")
    rows = sites.sort("motif").select("sequence", "at").rows()
    return [changed(each, at + rng.integers(1, 6), rng) for each, at in rows]


def enriched(rnas: list[str]) -> list[list[str]]:
    found = ribolex.annotate(rnas, top=1, control_rate=0.001, no_report=True, threads=1)
    return [each["enriched"] for each in found.summary["rnas"]]


def annotate_rows(runs: int, rng: np.random.Generator) -> Iterator[Row]:
    def with_repeat(rna: str) -> str:
        unit = "".join(rng.choice(list("ACGU"), rng.integers(2, 60)))
        return rna[:500] + unit * (400 // len(unit)) + rna[500:]

    shuffled = shuffle(unbound_rnas(runs, 1000, rng), rng=rng).strings()
    nulls = {
        "unbound 1-kb RNA, with its repeats": unbound_rnas(runs, 1000, rng).strings(),
        "the same, of 3 kb": unbound_rnas(runs, 3000, rng).strings(),
        "the same, of 20 kb": unbound_rnas(runs // 2, 20_000, rng).strings(),
        "shuffled 1-kb RNA": shuffled,
        "the same, with 400 nt of a tandem repeat": list(map(with_repeat, shuffled)),
    }
    clusters = [planted(each, WORDS["RBFOX2"], rng) for each in utrs(min(runs, 50), 1000, rng)]
    power = rate("RBFOX2" in each for each in enriched(clusters))
    for null, rnas in nulls.items():
        measured, effect = rate(map(bool, enriched(rnas))), "five UGCAUG in a 3′UTR"
        yield Row("an RNA is enriched in a protein", null, STATED, measured, effect, power, 0.85)


def variant_rows(runs: int, rng: np.random.Generator) -> Iterator[Row]:
    """A run is one file of variants, and errs if it calls any."""

    def called(pairs: list[tuple[str, str]]) -> pl.Series:
        table = ribolex.variants(pairs, "atlas", threads=1)
        return table.group_by("name").agg(pl.col("q").min())["q"] <= STATED

    runs = max(runs // 4, 1)  # Each draws its own random changes.
    real, power = unbound_rnas(runs * VARIANTS_A_RUN, 101, rng), rate(called(broken_fox_sites(rng)))
    for null, rnas in (("unbound RNA", real), ("shuffled RNA", shuffle(real, rng=rng))):
        pairs = [changed(each, 50, rng) for each in rnas.strings()]
        files = (list(each) for each in batched(pairs, VARIANTS_A_RUN, strict=False))
        yield Row(
            "a variant changes a site, by q",
            f"files of {VARIANTS_A_RUN} random SNVs in {null}",
            STATED,
            rate(called(each).any() for each in files),
            "a file of SNVs in bound UGCAUG",
            power,
            least_power=0.7,
        )


def rows(runs: int) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    yield from annotate_rows(runs, rng)
    yield from variant_rows(runs, rng)
