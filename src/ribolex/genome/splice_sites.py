"""Splicing events against a genome, its genes or its peaks: are they of one assembly?"""

from dataclasses import dataclass, replace

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Codes, Ints, gather, mostly
from ribolex.core.axis import chromosome_of
from ribolex.core.errors import InputError
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.sequences import Sequences
from ribolex.genome.reference import (
    NO_CHROMOSOME,
    PAST_END,
    Annotation,
    Reference,
    name_both,
    some_names,
)
from ribolex.io.event_tables import read_events
from ribolex.io.source import Source
from ribolex.io.splicing import EventKind, Events
from ribolex.io.table import announce

_NEAR = 10_000
_ELSEWHERE = np.array([-8, -6, -4, -3, -2, -1, 1, 2, 3, 4, 6, 8]) * 250_000
_LEAST_EXCESS, _MOST_NEAR, _FEWEST_EXPECTED = 3, 0.15, 5
"""Binding and splicing are both measured in expressed genes. On one assembly, events have binding
`_NEAR` them seven to twelve times as often as places `_ELSEWHERE` do, and on two at most twice."""
_LEAST_ANNOTATED = 0.2


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The nucleotides of a set of places, end to end."""

    places: Intervals
    codes: Codes

    def read(self, windows: Intervals) -> Sequences:
        """Windows that lie within the set."""
        firsts = self.places.rank(windows.starts)
        return Sequences.pack(gather(self.codes, firsts, windows.lengths), windows.passed)


def load_events(
    source: Source, reference: Reference, columns: str | None, kind: str | None
) -> Events:
    """The events of a table. The genes, or else the genome, tell whether it counts from 0 or 1."""
    genes = reference.annotation
    events, *others = read_events(
        source, reference.axis_of(()), columns, kind, reference.gene_strands
    )
    if others and (genes or reference.has_genome):
        fits = [
            _annotated(each, genes).sum() if genes else _consensus(each, reference).sum()
            for each in (events, *others)
        ]
        events = others[0] if fits[1] > fits[0] else events
        shown = replace(events.ledger.readings[0], base_assumed=bool(fits[0] == fits[1]))
        events = replace(events, ledger=replace(events.ledger, readings=[shown]))
    announce(events.ledger.readings[0])
    return with_neighbours(events, genes) if genes else events


def _annotated(events: Events, annotation: Annotation) -> Bools:
    """Event × 2: whether each end of the stretch is the end of an exon."""
    return np.isin(events.edges[:, 2:4], annotation.transcripts.exons.blocks.sides)


def with_neighbours(events: Events, annotation: Annotation) -> Events:
    """Check the events against the genes, and give exons without neighbours the nearest ones."""
    exons, source = annotation.transcripts.exons, events.ledger.source
    if _annotated(events, annotation).any(axis=1).mean() <= _LEAST_ANNOTATED:
        raise InputError(
            f"{source}: few of the events start or end where an exon of "
            f"{annotation.source} does. Are they from another assembly?"
        )
    joined = np.flatnonzero(np.diff(exons.owners) == 0)
    pairs = np.column_stack([*exons.blocks[joined].sides, *exons.blocks[joined + 1].sides])
    pairs = pairs[np.argsort(pairs[:, 2] - pairs[:, 1], kind="stable")]
    if events.kind == EventKind.SKIPPED_EXON:
        starts, ends = events.stretches.sides
        introns = np.isin(starts, pairs[:, 1]) & np.isin(ends, pairs[:, 2])
        introns &= ~np.isin(starts, exons.blocks.starts)
        if mostly(introns):
            cause = "these are introns. If they are retained ones, add a column `event_type` of RI."
            raise InputError(f"{source}: {cause}")
        events = events.skip(introns, "an intron, and not an exon")
    edges = events.edges.copy()
    for own, shared, neighbour, other in ((2, 2, 0, 0), (3, 1, 4, 2)):
        places, firsts = np.unique(pairs[:, shared], return_index=True)
        lacking = edges[:, neighbour] == edges[:, neighbour + 1]
        rows = np.flatnonzero(lacking & np.isin(edges[:, own], places))
        nearest = pairs[firsts[np.searchsorted(places, edges[rows, own])]]
        edges[rows, neighbour : neighbour + 2] = nearest[:, other : other + 2]
    return replace(events, edges=edges)


def read_around(events: Events, reference: Reference, margin: int) -> tuple[Events, Excerpt]:
    """The events that the genome holds, and the sequence around their splice sites."""
    windows = Intervals.concatenate([events.windows(site) for site in events.sites])
    places = windows.widen(margin, margin).union()
    excerpt = Excerpt(places, reference.letters(events.axis, places))
    misfits = reference.misfits(events.axis, Chains.single(events.stretches))
    lacking, source = misfits[NO_CHROMOSOME], events.ledger.source
    if mostly(lacking):
        both = name_both(events=events.table["chrom"].filter(lacking), genome=reference.lengths)
        raise InputError(
            f"{source}: {lacking.sum():,} of {len(events):,} events lie on chromosomes that "
            f"{reference.genome} lacks. {both} Is it the whole of the same assembly?"
        )
    events = events.skip(lacking, NO_CHROMOSOME)
    spliced = _consensus(events, reference) >= 0
    if not mostly(spliced):
        raise InputError(
            f"{source}: only {spliced.sum():,} of {len(events):,} events have GT or AG at their "
            f"splice sites in {reference.genome}. Are they from another assembly?"
        )
    return events.skip(misfits[PAST_END][~lacking], PAST_END), excerpt


def require_nearby(events: Events, bound: Intervals, source: str) -> None:
    """Without sequence to tell by, check that the set of bound places lies in the events' genes."""
    stretches, both = events.stretches, f"{events.ledger.source} and {source}"
    chromosomes = np.unique(chromosome_of(bound.starts))
    lacking = ~np.isin(chromosome_of(stretches.starts), chromosomes)
    if mostly(lacking):
        raise InputError(
            f"{events.ledger.source}: {lacking.sum():,} of {len(events):,} events lie on "
            f"chromosomes where {source} has nothing. The events have "
            f"{some_names(events.table['chrom'].filter(lacking))}; it has "
            f"{some_names(events.axis.names[each] for each in chromosomes)}. Is it the whole "
            "experiment, on the same assembly?"
        )
    around = stretches[np.argsort(stretches.starts)].widen(_NEAR, _NEAR)  # Sorted, for speed.
    near = int(bound.touches(around).sum())
    by_chance = np.mean([bound.touches(around.shift(step)).sum() for step in _ELSEWHERE])
    apart = max(near / len(events), around.union().touches(bound).mean()) < _MOST_NEAR
    if not near or (apart and by_chance >= _FEWEST_EXPECTED and near < _LEAST_EXCESS * by_chance):
        raise InputError(
            f"{both} do not lie in the same genes: {near:,} of {len(events):,} events have binding "
            f"within {_NEAR // 1000} kb on their strand, and chance gives {by_chance:,.0f}. Is one "
            "from another assembly, or are its strands swapped?"
        )


def _consensus(events: Events, reference: Reference) -> Ints:
    """By how many each event's splice sites with GU or AG outnumber its others."""
    sites = events.sites
    starts = np.concatenate([events.edges[:, s.edge] - (0 if s.is_5ss else 2) for s in sites])
    letters = reference.letters(events.axis, Intervals(starts, starts + 2))
    wanted = np.array([[RNA.encode("GU" if site.is_5ss else "AG")] for site in sites])
    fits = (letters.reshape(len(sites), -1, 2) == wanted).all(axis=2)
    return np.asarray((np.where(fits, 1, -1) * [events.has(site) for site in sites]).sum(axis=0))
