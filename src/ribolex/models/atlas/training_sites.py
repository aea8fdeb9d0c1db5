"""The binding sites that an atlas learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Codes, Ints, label_codes, spans
from ribolex.core.axis import Axis, lay
from ribolex.models.atlas.network import WINDOW

NEAR = 100
"""A place this close to one of an experiment's sites is no control for that experiment."""

_STRETCHES = 4
"""How many stretches make a group, where whole chromosomes cannot."""


@dataclass(frozen=True, eq=False)
class TrainingSites:
    """The sites of many experiments, in order of `places`. Arrays have one row a site."""

    names: tuple[str, ...]
    """The experiments' names."""
    proteins: tuple[str, ...]
    """Each experiment's protein."""
    chrom_names: tuple[str, ...]
    windows: Codes
    """Site × `WINDOW`, read 5′ to 3′."""
    experiments: Ints
    """Indices into `names`."""
    chroms: Ints
    """Indices into `chrom_names`."""
    places: Ints
    """Positions on one line, along which chromosomes and strands lie far apart."""

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        """From the columns of `io.manifest`. A protein that is not given is the experiment's
        name up to the first underscore."""
        named = pl.col("protein").drop_nulls().first()
        listed = table.group_by("experiment").agg(named).sort("experiment")
        names = listed["experiment"]
        proteins = listed["protein"].fill_null(names.str.replace(r"^(.[^_]*)_.*", "$1"))
        axis = Axis().including(table["chrom"].unique(maintain_order=True))
        chroms = axis.numbers(table["chrom"].to_numpy())
        positions = table["position"].to_numpy()
        places = lay(chroms, table["strand"].to_numpy() < 0, positions, positions + 1).starts
        experiments = names.search_sorted(table["experiment"]).to_numpy().astype(np.int64)
        order = np.lexsort((experiments, places))
        windows = RNA.encode(table["sequence"].str.join().item()).reshape(-1, WINDOW)
        arrays = windows[order], experiments[order], chroms[order], places[order]
        return cls(tuple(names), tuple(proteins), axis.names, *arrays)

    def __len__(self) -> int:
        return len(self.places)

    def take(self, kept: Bools) -> Self:
        return replace(
            self,
            windows=self.windows[kept],
            experiments=self.experiments[kept],
            chroms=self.chroms[kept],
            places=self.places[kept],
        )

    @cached_property
    def counts(self) -> Ints:
        """Sites in each experiment."""
        return np.bincount(self.experiments, minlength=len(self.names))

    @cached_property
    def same_protein(self) -> Bools:
        """Experiment × experiment."""
        proteins = label_codes(self.proteins)
        return np.equal.outer(proteins, proteins)

    @cached_property
    def crowding(self) -> Ints:
        """How many sites, of any experiment, lie in each site's window."""
        starts, ends = self.places - WINDOW // 2, self.places + WINDOW // 2 + 1
        return np.searchsorted(self.places, ends) - np.searchsorted(self.places, starts)

    def neighbours(self, rows: Ints, distance: int) -> tuple[Ints, Ints]:
        """Each pair of an index into `rows` and a site within `distance` of it, itself included."""
        firsts = np.searchsorted(self.places, self.places[rows] - distance)
        counts = np.searchsorted(self.places, self.places[rows] + distance, "right") - firsts
        return np.repeat(np.arange(len(rows)), counts), spans(firsts, counts)

    def controls(self, rows: Ints) -> Bools:
        """Row × experiment: whether the row is another protein's site, far from this one's."""
        controls = ~self.same_protein[self.experiments[rows]]
        owners, near = self.neighbours(rows, NEAR)
        controls[owners, self.experiments[near]] = False
        return controls

    def groups(self, count: int) -> Ints:
        """Deal the sites into `count` groups of like size, in whole chromosomes where none is too
        large for that, and else in stretches that no two near sites straddle."""
        units = self.chroms
        if np.bincount(units).max() * count > len(self):
            clusters = np.append(0, np.diff(self.places) > NEAR).cumsum()
            units = np.searchsorted(clusters, clusters) * count * _STRETCHES // len(self)
        sizes, loads = np.bincount(units), np.zeros(count)
        groups = np.zeros(len(sizes), np.int64)
        for unit in np.argsort(-sizes, kind="stable"):
            groups[unit] = loads.argmin()
            loads[groups[unit]] += sizes[unit]
        return np.asarray(groups[units])
