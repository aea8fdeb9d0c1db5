"""Sites picked from crosslinks, in simulated libraries with the faults of real ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from claims import Row, rate
from ribolex.core.cdna_counts import Counts
from ribolex.core.intervals import Intervals
from ribolex.core.loci import Region
from ribolex.genome.regions import RegionMap
from ribolex.genome.site_calling import call_sites

QUICK, REAL_DATA = 3, False
FDR, ORIGIN, GENES, SITES = 0.05, 10**6, 150, 150


@dataclass(frozen=True)
class Design:
    """Genes of 80 nt to 20 kb at any place, whose levels differ, with exons ten times as busy."""

    replicates: int = 1
    with_input: bool = False
    annotated: bool = True
    depth: float = 0.03
    """The cDNAs of a nucleotide in an average intron."""
    shape: float | None = None
    """Of the gamma noise that each library has at each nucleotide."""
    copies: bool = False
    """Whether the replicates keep their PCR copies, of which a few make hundreds."""
    hot_spots: bool = False
    """Places that every library picks up 30-fold, give or take half."""
    artefacts: bool = False
    """Pile-ups as high as sites, which are in one replicate alone."""
    input_depth: float = 1
    width: int = 10
    """Of a planted site."""
    least_power: float = 0


HOT = {"with_input": True, "hot_spots": True}
DESIGNS = {
    "one library": Design(least_power=0.6),
    "one library, no annotation": Design(annotated=False, least_power=0.6),
    "one deep library": Design(depth=1, least_power=0.6),
    "one deep library, no annotation": Design(depth=1, annotated=False, least_power=0.5),
    "one overdispersed library": Design(shape=0.3, least_power=0.2),
    "one library with PCR copies": Design(copies=True, least_power=0.3),
    "two replicates with PCR copies": Design(2, copies=True, least_power=0.6),
    "three replicates with artefacts": Design(3, artefacts=True, least_power=0.8),
    "three replicates, sites of 1 nt": Design(3, width=1, least_power=0.2),
    "an input, hot spots": Design(**HOT, least_power=0.7),
    "an input, hot spots, deep": Design(**HOT, depth=0.5, least_power=0.5),
    "an input, hot spots, overdispersed": Design(**HOT, shape=1),
    "a thrice deeper input, hot spots": Design(**HOT, input_depth=3, least_power=0.4),
    "an input, hot spots, PCR copies": Design(**HOT, copies=True),
    "an input, hot spots, two replicates with artefacts": Design(
        2, **HOT, artefacts=True, least_power=0.5
    ),
}


def genes(rng: np.random.Generator) -> tuple[RegionMap, np.ndarray]:
    """The regions, and the level of every nucleotide. Some genes end before their annotation."""
    rows, levels, at = [], [], 0
    for gene in range(GENES):
        levels.append(np.zeros(gap := rng.integers(50, 1500)))
        at, level = at + gap, rng.lognormal(0, 1)
        for part in range(2 * rng.geometric(0.4) - 1):
            size = int(np.exp(rng.uniform(*np.log((300, 3000) if part % 2 else (80, 600)))))
            rows.append((at, at + size, Region.DISTAL_INTRON if part % 2 else Region.CDS, gene))
            levels.append(np.full(size, level if part % 2 else 10 * level))
            at += size
        if gene % 5 == 0:
            levels[-1][size // 2 + 100 :] = 0
    starts, ends, regions, numbers = np.array(rows).T
    return RegionMap(Intervals(starts, ends).shift(ORIGIN), regions, numbers), np.hstack(levels)


def trial(design: Design, planted: int, rng: np.random.Generator) -> tuple[int, int, int]:
    """The sites that are picked, the false ones among them, and the planted ones that are found."""
    regions, levels = genes(rng)
    # UV light crosslinks twelve times as well at U, in every library alike.
    bias = np.where(rng.random(len(levels)) < 0.25, 12, 1) / 3.75
    slots = rng.permutation(np.flatnonzero(levels[:-200:100])) * 100
    slots = (slots + rng.integers(40, size=len(slots)))[:, None]
    sites, hot, *artefacts = (slots[i * SITES : (i + 1) * SITES] for i in range(5))
    sites, near = sites[:planted], np.arange(design.width)

    def library(peaks: np.ndarray, copies: bool = False, depth: float = 1) -> Counts:
        means = depth * design.depth * levels
        if design.hot_spots:
            means[hot + np.arange(10)] *= 30 * rng.lognormal(0, 0.5, hot.shape)
        heights = (20 + 200 * means[peaks]) * rng.lognormal(0, 0.5, peaks.shape)
        means[peaks + near] += heights / design.width
        if design.shape:
            means *= rng.gamma(design.shape, 1 / design.shape, len(means))
        counts = rng.poisson(means * bias)
        places = np.flatnonzero(counts)
        factors = rng.zipf(1.8, len(places)).clip(max=500) if copies else 1
        return Counts(places + ORIGIN, counts[places] * factors)

    replicates = [
        library(np.vstack([sites, own[: SITES * design.artefacts]]), design.copies)
        for own in artefacts[: design.replicates]
    ]
    inputs = [library(sites[:0], depth=design.input_depth)] * design.with_input
    found = call_sites(replicates, inputs, regions if design.annotated else None, FDR).windows
    true = Intervals(sites[:, 0], sites[:, 0] + len(near)).shift(ORIGIN).union()
    return len(found), int((~true.touches(found)).sum()), int(found.touches(true).sum())


def rows(runs: int) -> Iterator[Row]:
    for name, design in DESIGNS.items():
        rngs = [np.random.default_rng(seed) for seed in range(runs)]
        empty = [trial(design, 0, rng)[0] > 0 for rng in rngs]
        picked, false, found = np.transpose([trial(design, SITES, rng) for rng in rngs])
        power = (f"{SITES} sites", rate(found / SITES), design.least_power)
        yield Row("any crosslink site, with none planted", name, FDR, rate(empty), *power)
        shares = rate(false / np.maximum(picked, 1))
        yield Row("a crosslink site, among planted ones", name, FDR, shares, *power)
