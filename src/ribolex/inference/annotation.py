"""Which proteins have more sites in an RNA than chance would give it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import bdtrc, pdtrc

from ribolex.core.arrays import Ints
from ribolex.core.metrics import false_discovery_rates
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.inference.panels import Binder, Panel, PanelScan
from ribolex.inference.sites import Sites
from ribolex.study.controls.shuffle import shuffle

MOST_FALSE_DISCOVERIES = 0.05
LEAST_ENRICHMENT = 2

_LEVELS = np.array([3, 1, 0.3, 0.1, 0.03, 0.01])
"""Sites are counted at each of these control rates, so that a few strong sites count, and so do
many weak ones."""
_SHUFFLED_LETTERS, _SHUFFLES = 40_000, (2, 50)


@dataclass(frozen=True, eq=False)
class Annotated:
    """RNAs, with a row of `proteins` for each RNA and protein, best first."""

    sequences: Sequences
    proteins: pl.DataFrame
    sites: Sites
    """Those of the binder that stands for each protein in each RNA."""
    site_binders: Ints
    panels: Sequence[Panel]


def annotate_sequences(
    sequences: Sequences, panels: Sequence[Panel], max_rate: float, *, seed: int
) -> Annotated:
    """An RNA's result does not depend on the others: each is shuffled with the same seed."""
    scan = PanelScan(panels, max(max_rate, _LEVELS[0]))
    tables, sites, binders = [], [], []
    for record in track(range(len(sequences)), "Annotating"):
        rna = sequences.take(np.array([record]))
        own, owner = _sites(scan, rna)
        table = _rank(scan.binders, _test(scan, rna, own, owner, np.random.default_rng(seed)))
        listed = (own.control_rates <= max_rate) & np.isin(owner, table["binder"].to_numpy())
        tables.append(table.with_columns(record=pl.lit(record, pl.Int64)))
        sites.append(replace(own, records=own.records + record).take(listed))
        binders.append(owner[listed])
    return Annotated(
        sequences, pl.concat(tables), Sites.concatenate(sites), np.concatenate(binders), panels
    )


def _sites(scan: PanelScan, rna: Sequences) -> tuple[Sites, Ints]:
    """Positions count from the RNA's 5′ end."""
    found, binders = [], []
    for pieces, sites, owner in scan.sites(rna):
        shift = pieces.origins[sites.records] - rna.origins[0]
        places = {name: getattr(sites, name) + shift for name in ("starts", "ends", "peaks")}
        found.append(replace(sites, records=np.zeros_like(shift), **places))
        binders.append(owner)
    return Sites.concatenate(found), np.concatenate(binders)


def _counts(sites: Sites, owner: Ints, binders: int) -> Ints:
    """Binder × level."""
    passing = sites.control_rates <= _LEVELS[:, None]
    return np.stack([np.bincount(owner[each], minlength=binders) for each in passing], axis=1)


def _test(
    scan: PanelScan, rna: Sequences, sites: Sites, owner: Ints, rng: Generator
) -> pl.DataFrame:
    """Each binder at its most telling level. It must beat both the control sequence of the same
    length and the RNA's own shuffles, which keep its dinucleotides."""
    count, length = len(scan.binders), int(rna.known_lengths[0])
    copies = int(np.clip(_SHUFFLED_LETTERS // length, *_SHUFFLES))
    shuffles = shuffle(rna.take(np.zeros(copies, np.int64)), rng=rng)
    shuffled = sum(_counts(each, own, count) for _, each, own in scan.sites(shuffles))
    seen, usual = _counts(sites, owner, count), _LEVELS * length / 1000
    by_length = np.where(seen, pdtrc(np.maximum(seen - 1, 0), usual), 1)
    by_shuffles = bdtrc(seen - 1, seen + shuffled, 1 / (copies + 1))
    p = np.maximum(by_length, by_shuffles)
    best = np.arange(count), p.argmin(axis=1)
    return pl.DataFrame(
        {
            "binder": best[0],
            "sites": seen[best],
            "expected": np.maximum(usual, shuffled / copies)[best],
            "control_rate": _LEVELS[best[1]],
            "p": p[best],
            "by_length": by_length[best],
        }
    )


def _rank(binders: Sequence[Binder], tests: pl.DataFrame) -> pl.DataFrame:
    """One row a protein, for its best binder. `p` allows for that choice and for the levels."""
    schema = {
        "model": pl.String,
        "protein": pl.String,
        "motif": pl.String,
        "auroc": pl.Float64,
        "trust": pl.String,
    }
    table = tests.hstack(
        pl.DataFrame([(*each[:-1], each.trust.value) for each in binders], schema, orient="row")
    )
    table = table.with_columns(pl.col("p") * pl.len().over("protein") * len(_LEVELS))
    table = table.sort("p", "by_length", maintain_order=True)
    table = table.unique("protein", keep="first", maintain_order=True).drop("by_length")
    table = table.with_columns(pl.col("p").clip(upper_bound=1)).with_row_index("rank", 1)
    table = table.with_columns(q=false_discovery_rates(table["p"].to_numpy()))
    enriched = pl.col("sites") >= LEAST_ENRICHMENT * pl.col("expected")
    return table.with_columns(enriched=enriched & (pl.col("q") <= MOST_FALSE_DISCOVERIES))
