"""Splicing events, and the splice sites of each kind."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from ribolex.core.arrays import Bools, Ints
from ribolex.core.axis import Axis
from ribolex.core.intervals import Intervals
from ribolex.core.sequences import Ledger

INTO_EXON, INTO_INTRON = 50, 300
"""How many nucleotides a map shows on each side of a splice site."""


class EventKind(StrEnum):
    """By the names that rMATS gives them."""

    SKIPPED_EXON = "SE"
    ALTERNATIVE_5SS = "A5SS"
    ALTERNATIVE_3SS = "A3SS"
    RETAINED_INTRON = "RI"


class SpliceSite(NamedTuple):
    """One of an event's six edges, and the edges at which its own exon and intron end."""

    name: str
    edge: int
    first_edge: int
    last_edge: int

    @property
    def is_5ss(self) -> bool:
        return self.name.endswith("5ss")

    @property
    def is_inner(self) -> bool:
        """Whether it is an end of the stretch that may be left out."""
        return self.edge in (2, 3)

    @property
    def offsets(self) -> Ints:
        """0 is the first nucleotide after the boundary."""
        before, after = (INTO_EXON, INTO_INTRON) if self.is_5ss else (INTO_INTRON, INTO_EXON)
        return np.arange(-before, after)

    def side(self, *, downstream: bool) -> str:
        return "intron" if downstream == self.is_5ss else "exon"


_UPSTREAM, _DOWNSTREAM = SpliceSite("upstream_5ss", 1, 0, 2), SpliceSite("downstream_3ss", 4, 3, 5)
SPLICE_SITES = {
    EventKind.SKIPPED_EXON: (
        _UPSTREAM, SpliceSite("3ss", 2, 1, 3), SpliceSite("5ss", 3, 2, 4), _DOWNSTREAM,
    ),
    EventKind.ALTERNATIVE_5SS: (
        SpliceSite("upstream_5ss", 1, 0, 4), SpliceSite("5ss", 3, 0, 4), _DOWNSTREAM,
    ),
    EventKind.ALTERNATIVE_3SS: (
        _UPSTREAM, SpliceSite("3ss", 2, 1, 5), SpliceSite("downstream_3ss", 4, 1, 5),
    ),
    EventKind.RETAINED_INTRON: (SpliceSite("5ss", 2, 0, 3), SpliceSite("3ss", 3, 2, 5)),
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Events:
    """Events of one kind. Each is a stretch that may be left out, between two that stay.

    The stretch is an exon, an intron, or what lies between two alternative splice sites.
    """

    kind: EventKind
    table: pl.DataFrame
    """`line`, `name`, `gene`, the stretch's `chrom`, `start`, `end` and `strand`, and its `change`,
    `fdr`, `inclusion` and `reads`. A figure that the file lacks is null."""
    axis: Axis
    edges: Ints
    """Event × 6: the places where the three stretches start and end, 5′ to 3′. A neighbour that
    is not known is empty, and lies as far away as a map reaches."""
    ledger: Ledger
    first_less_second: bool = True
    """Whether `change` is the inclusion in sample 1 less that in sample 2, and not the reverse."""

    def __len__(self) -> int:
        return len(self.table)

    @property
    def stretches(self) -> Intervals:
        return Intervals(self.edges[:, 2], self.edges[:, 3])

    @property
    def extents(self) -> Intervals:
        """Each stretch with its introns and neighbours."""
        return Intervals(self.edges[:, 0], self.edges[:, -1])

    @property
    def sites(self) -> list[SpliceSite]:
        """The splice sites that any event has."""
        return [site for site in SPLICE_SITES[self.kind] if self.has(site).any()]

    def has(self, site: SpliceSite) -> Bools:
        start = site.edge - site.edge % 2
        return np.less(self.edges[:, start], self.edges[:, start + 1])

    def windows(self, site: SpliceSite) -> Intervals:
        places, offsets = self.edges[:, site.edge], site.offsets
        return Intervals(places + offsets[0], places + offsets[-1] + 1)

    def reach(self, site: SpliceSite) -> Intervals:
        """The columns of each window that lie in the site's own exon and intron."""
        bounds = self.edges[:, [site.first_edge, site.last_edge]].T - self.windows(site).starts
        return Intervals(*np.clip(bounds, 0, len(site.offsets)) * self.has(site))

    def skip(self, unwanted: Bools, reason: str) -> Self:
        """Move the marked events to the ledger."""
        lost = self.table.filter(unwanted)
        ledger = self.ledger.skipping(lost["name"], lost["line"].to_numpy(), reason)
        table, edges = self.table.filter(~unwanted), self.edges[~unwanted]
        return replace(self, table=table, edges=edges, ledger=ledger)
