"""How often places lie at each distance from the landmarks of genes, and how often chance would."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.genome.landmarks import Landmark
from ribolex.genome.reference import Annotation

BIN, METAGENE_BIN = 10, 2
"""The offsets that a figure averages over."""

_LEAST_ROOM = 0.1
"""An offset is left out where fewer than this share of the landmarks reach it."""
_Z95 = 1.96


@dataclass(frozen=True, eq=False)
class Profile:
    """Frames of `landmark`, `offset`, `positives`, `controls`, `low`, `high`, `count` and `reach`.

    `count` is the weight at the offset, and `reach` the share of the landmarks in the places' genes
    that reach so far. `positives` is the count's share of all weight, divided by `reach`, so that
    short exons and introns draw no shape. `low` and `high` are its 95% interval, with genes as the
    units. `controls` is `positives` after spreading each place evenly over its gene's regions of
    the same kind; along the scaled mRNA, over all its gene's exons.
    """

    table: pl.DataFrame
    """A row for each offset."""
    binned: pl.DataFrame
    """A row for each run of offsets, under the first of them. Shares are still for one offset."""


def profile(annotation: Annotation, places: Ints, weights: Floats | None = None) -> Profile:
    """The profile of places on the annotation's axis. Without `weights`, each counts once."""
    weights = np.ones(len(places)) if weights is None else np.asarray(weights, float)
    compartments = annotation.compartments
    genes = compartments.genes_at(places) + 1
    totals = np.bincount(genes, weights, 1).astype(float)
    tables, binned = [], []
    for landmark, ruler in annotation.landmarks.rulers.items():
        scaled = landmark == Landmark.METAGENE
        spread = compartments.whole_exons if scaled else compartments
        expected, room = spread.expect(ruler, places, weights)
        reach = _reach(np.less(ruler.offsets, 0), expected, room)
        near, _, offsets = ruler.measure(places)
        tally = _Tally(landmark, ruler.offsets, offsets, genes[near], weights[near], totals)
        tables.append(tally.frame(expected, reach, 1))
        binned.append(tally.frame(expected, reach, METAGENE_BIN if scaled else BIN))
    return Profile(pl.concat(tables), pl.concat(binned))


def _reach(upstream: Bools, expected: Floats, room: Floats) -> Floats:
    """The share of landmarks that reach each offset, or if larger, their share of the expectation.

    Far into an exon only long ones are left. If those hold most of the peaks, as last exons may,
    the plain share would raise a hill there.
    """
    tops = np.where(upstream, expected[upstream].max(initial=0), expected[~upstream].max())
    return np.asarray(np.maximum(room / np.maximum(room.max(), 1), expected / tops.clip(1e-6)))


@dataclass(frozen=True, eq=False)
class _Tally:
    """The places near one kind of landmark. `totals` is the whole weight of each gene."""

    landmark: Landmark
    span: range
    offsets: Ints
    genes: Ints
    weights: Floats
    totals: Floats

    def frame(self, expected: Floats, reach: Floats, width: int) -> pl.DataFrame:
        firsts = np.arange(0, len(self.span), width)
        bins = (self.offsets - self.span.start) // width
        counts = np.bincount(bins, self.weights, len(firsts)).astype(float)
        reach = np.add.reduceat(reach, firsts) / width
        scale = 1 / (np.maximum(self.totals.sum(), 1e-9) * width * reach.clip(_LEAST_ROOM))
        # The square root of a count has an even spread, and keeps the interval above zero.
        margin = _Z95 * np.sqrt(self._dispersions(bins, counts)) / 2
        columns = {
            "landmark": self.landmark.value,
            "offset": firsts + self.span.start,
            "positives": counts * scale,
            "controls": np.add.reduceat(expected, firsts) * scale,
            "low": (np.sqrt(counts) - margin).clip(0) ** 2 * scale,
            "high": (np.sqrt(counts) + margin) ** 2 * scale,
            "count": counts,
            "reach": reach,
        }
        return pl.DataFrame(columns).filter(reach >= _LEAST_ROOM)

    def _dispersions(self, bins: Ints, counts: Floats) -> Floats:
        """Each count's variance over its mean, were the genes drawn again; at least Poisson's."""
        cells, cell_of = np.unique(self.genes * len(counts) + bins, return_inverse=True)
        held, (genes, cell_bins) = np.bincount(cell_of, self.weights), np.divmod(cells, len(counts))
        shares = counts / np.maximum(self.totals.sum(), 1e-9)
        # The sum over all genes of (held - share × total)², without a cell for every gene.
        own = held * (held - 2 * shares[cell_bins] * self.totals[genes])
        variances = np.bincount(cell_bins, own, len(counts)) + shares**2 * (self.totals**2).sum()
        least = self.weights.mean() if len(self.weights) else 1.0
        return np.asarray(np.maximum(variances / counts.clip(1e-9), least))
