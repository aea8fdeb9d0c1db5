"""Which places lie in repeats."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ribolex.core.arrays import Ints
from ribolex.core.axis import Axis, chromosome_of, lay, on_minus, positions
from ribolex.core.errors import InputError
from ribolex.core.intervals import Intervals
from ribolex.genome.reference import name_both
from ribolex.io.repeats import RepeatList

_UNORIENTED = ("simple repeat", "low complexity")


@dataclass(frozen=True, eq=False)
class Repeats:
    """A set of stretches, laid on the plus strands whichever way each repeat points."""

    stretches: Intervals
    table: pl.DataFrame
    """The `repeat`, `family` and `strand` of each stretch."""

    def at(self, places: Ints) -> pl.DataFrame:
        """The `repeat`, `family` and `orientation` at each place; null outside repeats."""
        points = positions(Intervals(places, places + 1))
        found = self.stretches.find(lay(chromosome_of(places), False, *points.sides).starts)
        rows = self.table.select(pl.all().gather(pl.Series(found).replace(-1, None)))
        agreement = pl.col("strand") * pl.Series(np.where(on_minus(places), -1, 1))
        orientation = agreement.replace_strict({1: "sense", -1: "antisense"}, default=None)
        oriented = ~pl.col("family").is_in(_UNORIENTED)
        return rows.select("repeat", "family", orientation=pl.when(oriented).then(orientation))


def lay_repeats(listed: RepeatList, axis: Axis, places: Ints) -> Repeats:
    """The repeats on the chromosomes of `places`. Where two overlap, the first holds."""
    loci, wanted = listed.loci, np.unique(chromosome_of(places))
    numbers = axis.numbers(loci.chroms)
    kept = np.flatnonzero(np.isin(numbers, wanted))
    if not len(kept):
        both = name_both(repeats=loci.chroms, peaks=(axis.names[n] for n in wanted))
        cause = f"no repeat lies on a chromosome that has peaks. {both} Are they of one assembly?"
        raise InputError(f"{listed.source}: {cause}")
    stretches, winners = lay(numbers, False, *loci.extents)[kept].paint()
    return Repeats(stretches, listed.table[kept[winners]])
