"""The sites of any panels, in sequences of any length and in genes that overlap."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.arrays import Floats, Ints, offsets_of, owners, spans
from ribolex.core.loci import Loci
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.inference.panels import MotifPanel, Panel
from ribolex.inference.sites import PEAK_RADIUS, Sites, unbeaten
from ribolex.io.tsv import bed_starts
lazy from ribolex.io.track import Track

CORE = 1 << 16
"""The most letters of one record whose sites are found at once."""


class Pieces(NamedTuple):
    """Stretches of records with margins. Each letter of a record is in one piece's core."""

    sequences: Sequences
    records: Ints
    shifts: Ints
    """Where each piece starts in its record."""
    core_starts: Ints
    core_ends: Ints

    @property
    def core_letters(self) -> Ints:
        """Indices into `sequences.codes`."""
        starts = self.sequences.offsets[:-1] + self.core_starts
        return spans(starts, self.core_ends - self.core_starts)


def cut_pieces(
    sequences: Sequences, panels: Sequence[Panel], max_rate: float = 1000
) -> Iterator[Pieces]:
    """Pieces in order, as many at a time as the panels can take; at least once, even for none."""
    letters = max(min(panel.letters_at_once(max_rate) for panel in panels), 2)
    # A site that starts in the core has its peak within reach, and all that decides on that peak.
    margin = 2 * max(panel.reach for panel in panels) + PEAK_RADIUS
    core = min(CORE, letters // 2)
    counts = -(-sequences.lengths // core)
    records = owners(offsets_of(counts))
    starts, lengths = spans(np.zeros_like(counts), counts) * core, sequences.lengths[records]
    ends = np.minimum(starts + core, lengths)
    firsts, lasts = np.maximum(starts - margin, 0), np.minimum(ends + margin, lengths)
    cuts = np.flatnonzero(np.diff(offsets_of(lasts - firsts)[:-1] // letters)) + 1
    for group in track(np.split(np.arange(len(records)), cuts), "Scanning"):
        own, shifts = records[group], firsts[group]
        pieces = sequences.cut(own, shifts, lasts[group])
        yield Pieces(pieces, own, shifts, starts[group] - shifts, ends[group] - shifts)


def strongest(panel: Panel, sequence: Sequences) -> Panel:
    """A panel of the binder with the highest score in a sequence, which must not be empty."""
    if len(panel.binders) == 1:
        return panel
    every = cut_pieces(sequence, [panel])
    best = [panel.scores(each.sequences)[each.core_letters].max(axis=0) for each in every]
    return panel.only(int(np.max(best, axis=0).argmax()))


class Scan:
    """Panels side by side. `Sites.binders` index `binders`, and no binder's sites depend on others.

    A `track` takes the first binder's score of each letter.
    """

    def __init__(
        self, panels: Sequence[Panel], max_rate: float, track: Track | None = None
    ) -> None:
        self.panels, self._max_rate, self._track = panels, max_rate, track
        self.binders = [binder for panel in panels for binder in panel.binders]
        self.alphabet = panels[0].alphabet
        self.min_length = min(panel.min_length for panel in panels)
        counts = [len(panel.binders) for panel in panels]
        self._firsts = offsets_of(counts)[:-1]
        self._overlapping = np.repeat([panel.overlapping for panel in panels], counts)
        self._has_p = np.repeat([isinstance(panel, MotifPanel) for panel in panels], counts)
        self._names = pl.Series([each.name for each in self.binders]).str.replace_all(r"\s", "_")

    def sites(self, sequences: Sequences) -> Sites:
        """By record, then start, then binder."""
        return Sites.concatenate(list(self._batches(sequences)))

    def _batches(self, sequences: Sequences) -> Iterator[Sites]:
        for pieces in cut_pieces(sequences, self.panels, self._max_rate):
            known, found = sequences.known_lengths[pieces.records], []
            for panel, first in zip(self.panels, self._firsts, strict=True):
                scores = None
                if self._track and not first:
                    scores = panel.scores(pieces.sequences)
                    self._track.add(*_core_values(pieces, scores[:, 0]))
                sites = panel.sites(pieces.sequences, self._max_rate, scores)
                # A record that is too short for this panel may be long enough for another.
                ends = np.where(known >= panel.min_length, pieces.core_ends, 0)
                own, at = sites.records, sites.starts
                sites = sites.take((at >= pieces.core_starts[own]) & (at < ends[own]))
                found.append(replace(sites, binders=sites.binders + first))
            sites = Sites.concatenate(found)
            places = pieces.sequences.offsets[sites.records] + sites.starts
            sites = sites.take(np.argsort(places * len(self.binders) + sites.binders, stable=True))
            yield sites.moved(pieces.records[sites.records], pieces.shifts[sites.records])

    def surroundings(self, sequences: Sequences, letters: Ints, binders: Ints) -> Floats:
        """`Panel.surroundings`, at indices into `sequences.codes`."""
        found, done = np.full(len(letters), np.nan, np.float32), 0
        panels = np.searchsorted(self._firsts, binders, side="right") - 1
        for pieces in cut_pieces(sequences, self.panels, self._max_rate):
            core = pieces.core_letters
            inside = (letters >= done) & (letters < done + len(core))
            for number in np.unique(panels[inside]):
                own = inside & (panels == number)
                at = core[letters[own] - done], binders[own] - self._firsts[number]
                found[own] = self.panels[number].surroundings(pieces.sequences, *at)
            done += len(core)
        return found

    def tables(self, sequences: Sequences, *, blocks: bool) -> Iterator[pl.DataFrame]:
        """The sites as BED, some at a time."""
        return (self._bed(sequences, sites, blocks) for sites in self._batches(sequences))

    def _bed(self, sequences: Sequences, sites: Sites, blocks: bool) -> pl.DataFrame:
        """Sites are named by their binder, but those of a lone model by their record."""
        table = sites.bed(sequences, blocks=blocks)
        if self._has_p.any():
            p = np.where(self._has_p[sites.binders], sites.control_rates / 1000, np.nan)
            table = table.with_columns(p=pl.Series(p, nan_to_null=True))
        elif len(self.binders) == 1:
            return table
        return table.with_columns(name=self._names.gather(sites.binders), record="name")

    def gene_tables(self, batches: Iterable[Sequences], *, blocks: bool) -> Iterator[pl.DataFrame]:
        """BED in order along each chromosome, with each site once however many genes hold it.

        A batch lies on one chromosome, and none starts before the one before it. So the sites that
        end before a batch are final, and only the rest are held.
        """
        held: list[pl.DataFrame] = []
        chrom = ""
        for batch in batches:
            if held:
                table = self._distinct(pl.concat(held))
                frontier = batch.loci.starts.min() - PEAK_RADIUS
                final = int((table["end"].cum_max() < frontier).sum())
                final = final if batch.loci.chroms[0] == chrom else len(table)
                yield table[:final].drop("peak", "binder")
                held = [table[final:]]
            chrom = batch.loci.chroms[0]
            for sites in self._batches(batch):
                peaks = np.zeros(len(sites), np.int64)
                own = ~self._overlapping[sites.binders]
                peaks[own] = bed_starts(batch, sites.records[own], sites.peaks[own])
                table = self._bed(batch, sites, blocks)
                held.append(table.with_columns(peak=peaks, binder=sites.binders))
        if held:
            yield self._distinct(pl.concat(held)).drop("peak", "binder")

    def _distinct(self, table: pl.DataFrame) -> pl.DataFrame:
        """Of close peaks on the genome only the best stands, and of equal matches the first."""
        starts, ends, binders = (table[each].to_numpy() for each in ("start", "end", "binder"))
        lanes = (table["strand"] == "-").to_numpy() * len(self.binders) + binders
        kept, own = np.ones(len(table), bool), ~self._overlapping[binders]
        peaks, scores = table["peak"].to_numpy()[own], table["score"].to_numpy()[own]
        kept[own] = unbeaten(lanes[own], peaks, scores, PEAK_RADIUS)
        keys = [ends * 2 * len(self.binders) + lanes, starts]
        if "block_starts" in table.columns:
            keys.insert(0, table["block_starts"].rank("dense").cast(pl.Int64).to_numpy())
        order = np.lexsort(keys)
        order = order[kept[order]]
        is_new = np.diff(np.array(keys)[:, order], prepend=-1).any(axis=0)
        rows: Ints = order[is_new | own[order]]
        return table[rows]


def _core_values(pieces: Pieces, scores: Floats) -> tuple[Loci, Floats]:
    """Where the cores lie, on the genome or else on their records, and their letters' scores."""
    sequences, _, _, starts, ends = pieces
    everyone, placed, letters = (
        np.arange(len(sequences)),
        sequences.loci.placed,
        pieces.core_letters,
    )
    on_record = Loci.single(
        sequences.names, sequences.origins + starts, sequences.origins + ends, np.ones_like(starts)
    )
    loci = Loci.concatenate([sequences.loci.cut(everyone, starts, ends), on_record])
    known = sequences.codes[letters] < sequences.alphabet.size
    return loci.take(everyone + ~placed * len(placed)), np.where(known, scores[letters], np.nan)
