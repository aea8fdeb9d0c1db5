"""The false discovery rate of picked sites in simulations, and the motifs of real crosslinks.

python benchmarks/crosslinks.py [sites] [motifs]
"""

import sys
from collections.abc import Iterator

import numpy as np
from harness import data_folder, print_table

import ribolex
from ribolex.core.cdna_counts import Counts
from ribolex.core.intervals import Intervals
from ribolex.genome.site_calling import above_input, above_surroundings
from ribolex.io.crosslinks import read_crosslinks

FDR, RUNS, SEEDS = 0.05, 10, 3
LENGTH, GENE, SITES, ORIGIN = 600_000, 3000, 300, 1000


def simulate(
    seed: int, shape: float | None, hot_noise: float | None
) -> tuple[Counts, Counts, Intervals]:
    """`shape` overdisperses each nucleotide. Hot spots differ between libraries by `hot_noise`."""
    rng = np.random.default_rng(seed)
    rates = 0.05 * np.repeat(rng.lognormal(0, 1, LENGTH // GENE), GENE) * rng.gamma(1, 1, LENGTH)
    places = 100 * rng.choice(np.arange(1, LENGTH // 100), 2 * SITES, replace=False)
    sites, hot = (places + rng.integers(40, size=2 * SITES)).reshape(2, -1, 1)

    def library(cdnas_a_site: float) -> Counts:
        means = rates * (rng.gamma(shape, 1 / shape, LENGTH) if shape else 1)
        if hot_noise is not None:
            means[hot + np.arange(10)] *= 30 * rng.lognormal(0, hot_noise, hot.shape)
        means[sites + np.arange(5)] += cdnas_a_site / 5 * rng.lognormal(0, 0.5, sites.shape)
        counts = rng.poisson(means)
        return Counts(np.flatnonzero(counts) + ORIGIN, counts[counts > 0])

    return library(30), library(0), Intervals(sites[:, 0], sites[:, 0] + 5).shift(ORIGIN).union()


def site_rows() -> Iterator[list[object]]:
    for label, with_input, shape, hot_noise in (
        ("no input; Poisson", False, None, None),
        ("no input; overdispersed", False, 0.3, None),
        ("shared hot spots", True, None, 0.0),
        ("hot spots, overdispersed", True, 0.3, 0.0),
        ("hot spots that differ by 50% in each library", True, None, 0.5),
    ):
        shares = []
        for clip, background, planted in (simulate(s, shape, hot_noise) for s in range(RUNS)):
            if with_input:
                found = above_input(clip, background, None, FDR).windows
            else:
                found = above_surroundings(clip, None, FDR).windows
            false = (~planted.touches(found)).sum() / max(len(found), 1)
            shares.append((found.touches(planted).mean(), false))
        yield [label, *(f"{share:.1%}" for share in np.mean(shares, axis=0))]


def split_input_sites() -> list[int]:
    """The sites of one half of PTBP1's input above the other, split by cDNA and by position."""
    whole = read_crosslinks([data_folder() / "crosslinks/PTBP1_HepG2.chr19.input.bed.gz"]).counts
    found = []
    for rng in map(np.random.default_rng, range(RUNS)):
        for half in (
            rng.binomial(whole.cdnas, 0.5),
            whole.cdnas * rng.integers(2, size=len(whole)),
        ):
            halves = [Counts(whole.places, each)[each > 0] for each in (half, whole.cdnas - half)]
            found.append(len(above_input(*halves, None, FDR)))
    return found


def motif_rows() -> Iterator[list[object]]:
    data = data_folder()
    references = {
        "PTBP1_HepG2.chr19": {
            "genome": data / "crosslinks/chr19_partial.fa.gz",
            "input_crosslinks": data / "crosslinks/PTBP1_HepG2.chr19.input.bed.gz",
        },
        "TIA1_K562.chr20": {
            "genome": data / "grch37/genome.fa.gz",
            "annotation": data / "grch37/genes.gtf.gz",
        },
    }
    for name, options in references.items():
        clip = data / f"crosslinks/{name}.clip.bed.gz"
        for peaks in (data / f"crosslinks/{name}.peaks.bed.gz", None):
            summaries = [
                ribolex.motifs(peaks, crosslinks=clip, **options, seed=seed, no_report=True).summary
                for seed in range(SEEDS)
            ]
            firsts = [
                each["motifs"][0]["name"][2:] if each["motifs"] else "none" for each in summaries
            ]
            used = summaries[0]["records"]["positive"]["used"]
            yield [name.partition("_")[0], "peaks" if peaks else "picked", used, ", ".join(firsts)]


if __name__ == "__main__":
    parts = sys.argv[1:] or ["sites", "motifs"]
    if "sites" in parts:
        print_table(("Background", "Planted sites found", "False among those picked"), site_rows())
        print(f"\nSites in {2 * RUNS} halvings of PTBP1's input: {split_input_sites()}")
    if "motifs" in parts:
        print_table(("Protein", "Sites", "Used", f"First motif, {SEEDS} seeds"), motif_rows())
