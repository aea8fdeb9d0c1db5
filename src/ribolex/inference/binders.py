"""Which proteins have more sites in an RNA than chance would give it.

Sites are those of `Panel.for_counting`. What an atlas's network makes of their surroundings is
given beside each site, and along the RNA.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import bdtrc, pdtrc

from ribolex.core.arrays import Floats, offsets_of
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import false_discovery_rates
from ribolex.inference.panels import Binder, Panel, Trust
from ribolex.inference.scanning import Scan, cut_pieces
from ribolex.inference.sites import Sites, unbeaten
from ribolex.study.controls.twins import shuffle

MOST_FALSE_DISCOVERIES = 0.05
LEAST_ENRICHMENT = 2
MOST_PROFILES = 10
"""For how many RNAs the network's view along them is kept."""

_LEVELS = 5 / 2.0 ** np.arange(8)
"""Sites are counted at each of these control rates, so that a few strong sites count, and so do
many weak ones."""
_TRIES = 2
"""What a protein's levels and experiments are worth in independent tests: they count much the same
sites. benchmarks/accuracy.py checks on shuffled RNAs that this is enough."""
_MOTIF_WEIGHT, _LEAST_SCORE = 2, 0.1
_APART = 20
"""Closer sites count as one, so that a short repeat is not taken for many."""
_SHUFFLES_AT_1_KB, _SHUFFLES, _STRETCH = 40, (2, 50), 200
"""A longer RNA needs fewer shuffles, since each holds more sites."""
_BINS = 150
_BINDER = {
    "model": pl.String, "protein": pl.String, "motif": pl.String, "auroc": pl.Float64,
    "trust": pl.String,
}  # fmt: skip


class Profile(NamedTuple):
    """The network's highest log-odds in each stretch of `step` nucleotides, as stretch × binder."""

    step: int
    log_odds: Floats


@dataclass(frozen=True, eq=False)
class Annotated:
    """RNAs, with a row of `proteins` for each RNA and protein, best first."""

    sequences: Sequences
    panels: Sequence[Panel]
    proteins: pl.DataFrame
    sites: Sites
    """Those of the binder that stands for each protein in each RNA."""
    site_log_odds: Floats
    """The network's, for the window around each site; NaN for a binder of no atlas."""
    profiles: Sequence[Profile]


def annotate_sequences(
    sequences: Sequences, panels: Sequence[Panel], max_rate: float, *, seed: int
) -> Annotated:
    """An RNA's result does not depend on the others: each is shuffled with the same seed."""
    scan = Scan([panel.for_counting() for panel in panels], max(max_rate, _LEVELS[0]))
    tables, sites, log_odds, profiles = [], [], [], []
    for record in track(range(len(sequences)), "Annotating"):
        rna = sequences.take(np.array([record]))
        own = scan.sites(rna)
        table = _rank(scan.binders, _test(scan, rna, own, np.random.default_rng(seed)))
        own = own.take((own.control_rates <= max_rate) & np.isin(own.binders, table["binder"]))
        at_sites, profile = _surroundings(scan, rna, own)
        tables.append(table.with_columns(record=pl.lit(record, pl.Int64)))
        sites.append(own.moved(own.records + record))
        log_odds.append(at_sites)
        profiles += [profile] * (record < MOST_PROFILES)
    joined = pl.concat(tables), Sites.concatenate(sites), np.concatenate(log_odds)
    return Annotated(sequences, panels, *joined, profiles)


def _tally(sites: Sites, weights: Floats | int, binders: int) -> Floats:
    """Binder × level: the summed weights of the sites that count."""
    apart = unbeaten(sites.lanes, sites.starts, sites.scores, _APART - 1)
    passing = (sites.control_rates <= _LEVELS[:, None]) & apart
    return np.array([np.bincount(sites.binders, each * weights, binders) for each in passing]).T


def _test(scan: Scan, rna: Sequences, sites: Sites, rng: Generator) -> pl.DataFrame:
    """Each binder at its most telling level. It must beat both the control sequence of the same
    length and the RNA's own shuffles, which keep its dinucleotides."""
    count, length = len(scan.binders), int(rna.known_lengths[0])
    copies = int(np.clip(_SHUFFLES_AT_1_KB / np.sqrt(length / 1000), *_SHUFFLES))
    shuffled = _tally(scan.sites(_shuffles(rna, copies, rng)), 1, count)
    seen, scores = _tally(sites, 1, count), _tally(sites, sites.scores, count)
    usual = _LEVELS * length / 1000
    by_length = np.where(seen, pdtrc(np.maximum(seen - 1, 0), usual), 1)
    by_shuffles = bdtrc(seen - 1, (seen + shuffled).astype(np.int64), 1 / (copies + 1))
    p = np.maximum(by_length, by_shuffles)
    # Many proteins mildly like a word that one binds. Its scores and its motif single that one out.
    surprise = np.abs(np.log10((by_length * by_shuffles).clip(min=1e-300)))
    excess = np.maximum(seen - usual, 0) * np.maximum(scores / np.maximum(seen, 1), _LEAST_SCORE)
    weights = [_MOTIF_WEIGHT if each.trust == Trust.MOTIF else 1 for each in scan.binders]
    best = np.arange(count), p.argmin(axis=1)
    return pl.DataFrame(
        {
            "binder": best[0],
            "evidence": weights * (surprise * excess).max(axis=1),
            "sites": seen[best].astype(np.int64),
            "expected": np.maximum(usual, shuffled / copies)[best],
            "control_rate": _LEVELS[best[1]],
            "p": p[best],
        }
    )


def _shuffles(rna: Sequences, copies: int, rng: Generator) -> Sequences:
    """Each stretch is shuffled on its own, so that a GC-rich end stays GC-rich."""
    length = len(rna.codes)
    sizes = np.diff(np.linspace(0, length, max(length // _STRETCH, 1) + 1).astype(np.int64))
    stretches = Sequences.pack(np.tile(rna.codes, copies), offsets_of(np.tile(sizes, copies)))
    return Sequences.pack(shuffle(stretches, rng=rng).codes, offsets_of([length] * copies))


def _rank(binders: Sequence[Binder], tests: pl.DataFrame) -> pl.DataFrame:
    """One row a protein, for its best binder. `p` allows for that choice and for the levels."""
    described = pl.DataFrame([(*b[:-1], b.trust.value) for b in binders], _BINDER, orient="row")
    table = (
        tests.hstack(described)
        .with_columns((pl.col("p") * _TRIES).clip(upper_bound=1))
        .sort("evidence", descending=True, maintain_order=True)
        .unique("protein", keep="first", maintain_order=True)
        .with_row_index("rank", 1)
        .sort("p")
    )
    table = table.with_columns(q=false_discovery_rates(table["p"].to_numpy())).sort("rank")
    return table.with_columns(
        enriched=(pl.col("q") <= MOST_FALSE_DISCOVERIES)
        & (pl.col("sites") >= LEAST_ENRICHMENT * pl.col("expected"))
        & (pl.col("trust") != Trust.WEAK.value)
    )


def _surroundings(scan: Scan, rna: Sequences, sites: Sites) -> tuple[Floats, Profile]:
    """`Panel.surroundings` at each site, and for all binders along the RNA."""
    length = len(rna.codes)
    step, at_sites, done = -(-length // _BINS), np.full(len(sites), np.nan), 0
    highest = np.full((-(-length // step), len(scan.binders)), np.nan, np.float32)
    for pieces in cut_pieces(rna, scan.panels):
        scores = np.hstack([panel.surroundings(pieces.sequences) for panel in scan.panels])
        scores = scores[pieces.core_letters]
        inside = (sites.peaks >= done) & (sites.peaks < done + len(scores))
        at_sites[inside] = scores[sites.peaks[inside] - done, sites.binders[inside]]
        bins, firsts = np.unique((done + np.arange(len(scores))) // step, return_index=True)
        highest[bins] = np.fmax(highest[bins], np.maximum.reduceat(scores, firsts))
        done += len(scores)
    return at_sites, Profile(step, highest)
