"""Splicing events, from the tables of rMATS or a plain table of exons with a change."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from ribolex.core.arrays import Bools, Floats, Ints, mostly
from ribolex.core.axis import Axis, lay
from ribolex.core.errors import InputError
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.loci import STRAND_SIGNS
from ribolex.core.sequences import Ledger
from ribolex.core.statistics import false_discovery_rates
from ribolex.io.rows import LineLimit
from ribolex.io.source import PathLike
from ribolex.io.table import CHROM, STRAND, Roles, Table, announce, read_table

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


MOST_EVENTS = 1_000_000

_COUNTS = ("included1", "skipped1", "included2", "skipped2")
ROLES: Roles = {
    "chrom": CHROM,
    "start": (r"(long|ri|1st)?exonstart(0base)?", r"(chrom|event)?start"),
    "end": (r"(long|ri|1st)?exonend", r"(chrom|event)?(end|stop)"),
    "strand": STRAND,
    "change": (
        r"inclevel(difference|diff)|(e|mean)?(d|delta|diff)(psi|inc(lusion)?)|psi(change|diff)",
        r"change|delta|diff(erence)?|effect",
    ),
    "fdr": (r"fdr|q(val(ue)?)?|padj(ust(ed)?)?|adj(usted)?p(val(ue)?)?",),
    "p": (r"p(val(ue)?)?",),
    "name": ("name", r"(event|exon)(name|id)?", "id"),
    "gene": (r"gene(symbol|name)|symbol", "gene", "geneid"),
    "inclusion": (r"(mean)?(psi|inclusion)",),
    "inclusion1": (r"inclevel1|psi1",),
    "inclusion2": (r"inclevel2|psi2",),
    "reads": (r"reads|coverage|counts?",),
    "included1": (r"ij?csample1",),
    "skipped1": (r"sj?csample1",),
    "included2": (r"ij?csample2",),
    "skipped2": (r"sj?csample2",),
    "upstream_start": (r"upstream(es|(exon)?start)",),
    "upstream_end": (r"upstream(ee|(exon)?end)",),
    "downstream_start": (r"downstream(es|(exon)?start)",),
    "downstream_end": (r"downstream(ee|(exon)?end)",),
    "short_start": ("shortes",),
    "short_end": ("shortee",),
    "flanking_start": ("flankinges",),
    "flanking_end": ("flankingee",),
    "second_start": ("2ndexonstart0base",),
}
_NEEDED = ("chrom", "start", "end", "strand", "change")
_BED = {"chrom": 0, "start": 1, "end": 2, "name": 3, "strand": 5}


def read_events(path: PathLike, axis: Axis, columns: str | None = None) -> Events:
    """Every event that has a strand and whose exons are in order, on an extension of `axis`."""
    table = _splicing_table(path, columns)
    chroms, strands = table.text("chrom"), table.strands()
    table.refuse(chroms.is_null(), "the chromosome is missing.")
    axis = axis.including(chroms.unique(maintain_order=True))
    kind, edges = _edges(table, axis.numbers(chroms.to_numpy()), strands < 0)
    base = table.given.get("base", "0" if "upstream_end" in table or "short_end" in table else None)
    reading = table.reading(f"{kind} events", *_NEEDED, "fdr" if "fdr" in table else "p")
    reading = announce(replace(reading, base=int(base or 0), base_assumed=base is None))
    levels = [_replicates(table, role).list.mean() for role in ("inclusion1", "inclusion2")]
    counts = [_replicates(table, role).list.sum() for role in _COUNTS if role in table]
    change, loci = _changes(table), axis.loci(Chains.single(Intervals(*edges[:, 2:4].T)))
    rows = pl.DataFrame({"line": table.lines}).with_columns(
        name=_label(table, "name").fill_null(pl.Series(table.lines).cast(pl.String)),
        gene=_label(table, "gene"),
        chrom=chroms,
        start=loci.starts,
        end=loci.ends,
        strand=pl.Series(strands).replace_strict(STRAND_SIGNS),
        change=change,
        fdr=_q_values(table),
        inclusion=pl.mean_horizontal(*levels).fill_null(pl.Series(table.numbers("inclusion"))),
        reads=pl.sum_horizontal(*counts) if counts else table.numbers("reads"),
    )
    is_reversed = np.nansum(change * (levels[0] - levels[1]).to_numpy()) < 0
    ledger = Ledger(str(table.source), readings=[reading])
    events = Events(kind, rows.fill_nan(None), axis, edges, ledger, not is_reversed)
    events = _skip_unusable(events, strands == 0, "no strand")
    disordered = (np.diff(events.edges) < 0).any(axis=1) | (events.stretches.lengths == 0)
    return _skip_unusable(events, disordered, f"its exons do not lie as in an {kind} event")


def _splicing_table(path: PathLike, columns: str | None) -> Table:
    limit = LineLimit(MOST_EVENTS, "Leave out the events with the fewest reads.")
    table = read_table(path, ROLES, columns, limit=limit)
    if not len(table):
        raise InputError(f"{table.source}: the table has no events.")
    table = table if table.headings else table.assuming(_BED)
    if "second_start" in table:
        raise InputError(
            f"{table.source}: these are mutually exclusive exons, which have no map. Pass the SE, "
            "A5SS, A3SS or RI table of rMATS."
        )
    if missing := [role for role in reversed(_NEEDED) if role not in table]:
        cause = (
            f"this is no splicing table: it has no column for the {', '.join(missing)}. Pass a "
            "table of rMATS, such as SE.MATS.JC.txt, or exons with their change in inclusion."
        )
        raise table.unsettled(cause, dict.fromkeys(missing))
    return table


def _edges(table: Table, chromosomes: Ints, minus: Bools) -> tuple[EventKind, Ints]:
    """The kind of event, by how the exons lie, and each event's six edges."""

    def exon(prefix: str) -> Ints:
        starts = table.positions(f"{prefix}start") - int(table.given.get("base", 0))
        return np.array(lay(chromosomes, minus, starts, table.positions(f"{prefix}end")).sides)

    own = exon("")
    if "short_start" in table:
        short, flanking = exon("short_"), exon("flanking_")
        if mostly(flanking[0] < own[0]):
            return EventKind.ALTERNATIVE_3SS, np.column_stack([*flanking, own[0], short[0], *short])
        return EventKind.ALTERNATIVE_5SS, np.column_stack([*short, short[1], own[1], *flanking])
    if "upstream_end" not in table:
        before, after = own[0] - INTO_INTRON, own[1] + INTO_INTRON
        return EventKind.SKIPPED_EXON, np.column_stack([before, before, *own, after, after])
    # rMATS calls the exon with the lower coordinates upstream, on either strand.
    before, after = np.sort([exon("upstream_"), exon("downstream_")], axis=0)
    if mostly(own[0] < before[1]):
        return EventKind.RETAINED_INTRON, np.column_stack([*before, before[1], after[0], *after])
    return EventKind.SKIPPED_EXON, np.column_stack([*before, *own, *after])


def _changes(table: Table) -> Floats:
    """As shares. A change in PSI that exceeds 1 can only be in percent."""
    changes, heading = table.numbers("change"), table.place("change").heading.lower()
    in_percent = ("psi" in heading or "inc" in heading) and (np.abs(changes) > 1).any()
    return changes / 100 if in_percent else changes


def _q_values(table: Table) -> Floats:
    """The table's own, or else those of its p values, by Benjamini and Hochberg."""
    role = "p" if "p" in table and "fdr" not in table else "fdr"
    values = table.numbers(role).copy()
    cause = f"the {role}, {{{role}}}, does not lie between 0 and 1."
    table.refuse(pl.Series((values < 0) | (values > 1)), cause)
    if role == "p":
        known = ~np.isnan(values)
        values[known] = false_discovery_rates(values[known])
    return values


def _replicates(table: Table, role: str) -> pl.Series:
    """rMATS lists a figure for each replicate, with commas between them."""
    return table.text(role).str.split(",").cast(pl.List(pl.Float64), strict=False)


def _label(table: Table, role: str) -> pl.Series:
    """A name is no reason to stop, so of several columns the first will do."""
    return table.column(table.fits[role][0]) if role in table else table.text(role)


def _skip_unusable(events: Events, unusable: Bools, reason: str) -> Events:
    if mostly(unusable):
        line, lost = events.table["line"].filter(unusable)[0], int(unusable.sum())
        cause = f"this and {lost - 1:,} more of {len(events):,} events cannot be used: {reason}."
        raise InputError.at(events.ledger.source, line, cause)
    return events.skip(unusable, reason)
