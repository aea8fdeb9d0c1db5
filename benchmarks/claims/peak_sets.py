"""What is said of two sets of peaks."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from harness import data_folder

import ribolex
from claims import Row, rate
from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Ints
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import Region
from ribolex.core.statistics import ALPHA
from ribolex.genome.reference import Reference, open_reference
from ribolex.io.tsv import locus_table
from ribolex.options.study import ReferenceSettings

QUICK, REAL_DATA = 2, True
PEAKS, HOLDING, INTRONIC = 400, 0.4, 0.95
WORDS = ("UGCAUG", "CUGUCU", "UGUAAA", "GAAGAA")
INTRON_PIECE = 3000


def files() -> dict[str, Path]:
    folder = data_folder() / "grch37"
    return {"genome": folder / "genome.fa.gz", "annotation": folder / "genes.gtf.gz"}


@cache
def reference() -> Reference:
    return open_reference(ReferenceSettings.of(**files()))


@cache
def places_in(region: Region, word: str | None) -> tuple[Ints, Ints]:
    """Places in this type of region, or the starts of a word there, and the gene of each."""
    genes = reference().require_annotation("This benchmark")
    stretches = genes.regions.stretches[genes.regions.regions == region]
    stretches = Intervals(stretches.starts, stretches.ends.clip(0, stretches.starts + INTRON_PIECE))
    codes = reference().letters(genes.transcripts.axis, stretches)
    ranks = np.flatnonzero(codes < RNA.size)[::50]
    if word:
        windows = np.lib.stride_tricks.sliding_window_view(codes, len(word))
        ranks = np.flatnonzero((windows == RNA.encode(word)).all(axis=1))
    return (places := stretches.at(ranks)), genes.regions.at(places)[1]


def peaks(intronic: float, word: str | None, rng: np.random.Generator) -> pl.DataFrame:
    """Peaks in unevenly expressed genes. With a word, `HOLDING` of them lie near a real copy."""
    transcripts = reference().require_annotation("This benchmark").transcripts
    expression, drawn = rng.lognormal(0, 1.5, len(transcripts.gene_names)), []
    for region, share in ((Region.DISTAL_INTRON, intronic), (Region.UTR3, 1 - intronic)):
        for wanted, part in ((word, HOLDING), (None, 1 - HOLDING)):
            places, genes = places_in(region, wanted)
            chances = expression[genes] / expression[genes].sum()
            drawn.append(rng.choice(places, round(PEAKS * share * part), replace=False, p=chances))
    middles = np.concatenate(drawn)
    middles += rng.integers(-25, 25, len(middles))
    return locus_table(transcripts.axis.loci(Chains.single(Intervals(middles - 10, middles + 10))))


def motifs(seed: int, in_utrs: bool, in_introns: bool) -> tuple[str, list[str], list[str]]:
    """The run's word, and the motifs of the peaks in 3′UTRs and of the intronic ones."""
    rng, word = np.random.default_rng(seed), WORDS[seed % len(WORDS)]
    first = peaks(0, word if in_utrs else None, rng)
    second = peaks(INTRONIC, word if in_introns else None, rng)
    result = ribolex.motifs(first, control=second, no_report=True, threads=1, **files())
    keys = ("motifs", "control_motifs")
    return word, *([each["consensus"] for each in result.summary[key]] for key in keys)


def finds_the_word(seed: int) -> bool:
    word, found, _ = motifs(seed, in_utrs=True, in_introns=False)
    return bool(found) and (word[1:] in found[0] or word[:-1] in found[0])


def rows(runs: int) -> Iterator[Row]:
    power = rate(map(finds_the_word, range(max(runs // 4, 1))))
    for shared, null in ((False, "no word"), (True, f"one word in {HOLDING:.0%} of both")):
        yield Row(
            "a motif tells two sets of peaks apart",
            f"{PEAKS} peaks in 3′UTRs and {PEAKS} mostly in introns, with {null}",
            4 * ALPHA,  # Each side has two searches.
            rate(any(motifs(seed, shared, shared)[1:]) for seed in range(runs)),
            f"a word in {HOLDING:.0%} of the peaks in 3′UTRs",
            power,
            least_power=0.9,
        )
