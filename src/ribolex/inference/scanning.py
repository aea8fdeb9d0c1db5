"""Scanning sequences of any length, a piece at a time, with a model or with motifs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from ribolex.core.alphabet import Alphabet
from ribolex.core.arrays import Bools, Floats, Ints, offsets_of, owners, spans
from ribolex.core.loci import Loci
from ribolex.core.motif import Pwm
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.core.threads import thread_count
from ribolex.inference.predictor import TrainedModel
from ribolex.inference.sites import PEAK_RADIUS, Sites
from ribolex.io.track import Track
from ribolex.io.tsv import bed_starts
from ribolex.motif_engine.scan import MotifScanner

CORE = 1 << 16
"""The most letters of one record whose sites are found at once."""

_LETTERS_PER_THREAD = 1 << 19


class Pieces(NamedTuple):
    """Stretches of records with margins. Each letter of a record is in one piece's core."""

    sequences: Sequences
    core_starts: Ints
    core_ends: Ints

    def in_core(self, pieces: Ints, positions: Ints) -> Bools:
        return (positions >= self.core_starts[pieces]) & (positions < self.core_ends[pieces])


def cut_pieces(sequences: Sequences, *, core: int, margin: int, letters: int) -> Iterator[Pieces]:
    """Pieces in order, about `letters` at a time; at least once, even where there are none."""
    counts = -(-sequences.lengths // core)
    records = owners(offsets_of(counts))
    starts, lengths = spans(np.zeros_like(counts), counts) * core, sequences.lengths[records]
    ends = np.minimum(starts + core, lengths)
    firsts, lasts = np.maximum(starts - margin, 0), np.minimum(ends + margin, lengths)
    cuts = np.flatnonzero(np.diff(offsets_of(lasts - firsts)[:-1] // letters)) + 1
    for group in track(np.split(np.arange(len(records)), cuts), "Scanning"):
        pieces = sequences.cut(records[group], firsts[group], lasts[group])
        yield Pieces(pieces, (starts - firsts)[group], (ends - firsts)[group])


@dataclass(frozen=True)
class ModelScan:
    """A model's sites, and its score of each letter if there is a `track` to take them."""

    predictor: TrainedModel
    max_rate: float
    track: Track | None = None
    core: int = CORE

    @property
    def alphabet(self) -> Alphabet:
        return self.predictor.alphabet

    @property
    def min_length(self) -> int:
        return max(self.predictor.min_length, 1)

    def tables(self, sequences: Sequences, *, blocks: bool) -> Iterator[pl.DataFrame]:
        """BED as `Sites.bed` gives it, and then `peak`: where on `chrom` the score is highest."""
        # With this margin, every score that decides on a peak in the core is as in the whole.
        margin, letters = self.predictor.reach + PEAK_RADIUS, _LETTERS_PER_THREAD * thread_count()
        for pieces in cut_pieces(sequences, core=self.core, margin=margin, letters=letters):
            scores = self.predictor.score_positions(pieces.sequences)
            sites = self.predictor.sites(pieces.sequences, self.max_rate, scores=scores)
            sites = sites.take(pieces.in_core(sites.records, sites.peaks))
            if self.track:
                self.track.add(*_core_values(pieces, scores))
            peaks = bed_starts(pieces.sequences, sites.records, sites.peaks)
            yield sites.bed(pieces.sequences, blocks=blocks).with_columns(peak=peaks)

    @staticmethod
    def distinct(table: pl.DataFrame) -> pl.DataFrame:
        """Transcripts that overlap share sites. Of close peaks only the best stands."""
        table = table.sort("strand", "peak", -pl.col("score"), maintain_order=True)
        table = table.unique(["strand", "peak"], keep="first", maintain_order=True)
        strand, peak, score = pl.col("strand"), pl.col("peak"), pl.col("score")
        beaten = [
            (strand.shift(step) == strand)
            & ((peak.shift(step) - peak).abs() <= PEAK_RADIUS)
            & (score.shift(step) >= score if step > 0 else score.shift(step) > score)
            for step in range(-PEAK_RADIUS, PEAK_RADIUS + 1)
            if step
        ]
        return table.filter(~pl.any_horizontal(beaten).fill_null(False))


class MotifScan:
    """Motifs' sites. Control sequence is independent letters of the `background` frequencies."""

    def __init__(
        self, motifs: Sequence[Pwm], background: Floats, max_rate: float, *, core: int = CORE
    ) -> None:
        self.scanner = MotifScanner(motifs, background, max_rate / 1000)
        self.alphabet, self.min_length = motifs[0].alphabet, int(self.scanner.widths.min())
        self._names = np.array([motif.name for motif in motifs], object)
        # Many motifs, or a loose threshold, give several sites a letter.
        crowding = max(1, round(4 * len(motifs) * max_rate / 1000))
        self._letters = max(_LETTERS_PER_THREAD // crowding, 1)
        self._core = min(core, self._letters)

    def tables(self, sequences: Sequences, *, blocks: bool) -> Iterator[pl.DataFrame]:
        """BED named by motif, and then `score` in bits, `control_rate`, `p` and `record`."""
        margin, letters = int(self.scanner.widths.max()), self._letters * thread_count()
        for pieces in cut_pieces(sequences, core=self._core, margin=margin, letters=letters):
            hits = self.scanner.scan(pieces.sequences)
            kept = pieces.in_core(hits.records, hits.starts)
            records, starts, motifs = hits.records[kept], hits.starts[kept], hits.motifs[kept]
            bits, p = hits.bits[kept], hits.p[kept]
            ends = starts + self.scanner.widths[motifs]
            sites = Sites(records, starts, ends, starts, bits, 1000 * p)
            names = pl.Series(pieces.sequences.names.tolist(), dtype=pl.String)
            yield sites.bed(
                pieces.sequences, names=self._names[motifs], blocks=blocks
            ).with_columns(p=p, record=names.str.replace_all(r"\s", "_").gather(records))

    @staticmethod
    def distinct(table: pl.DataFrame) -> pl.DataFrame:
        return table.unique(table.columns[:-1], keep="first", maintain_order=True)


class Scan(Protocol):
    """What `gene_sites` and the command need of a scan."""

    @property
    def alphabet(self) -> Alphabet: ...

    @property
    def min_length(self) -> int: ...

    def tables(self, sequences: Sequences, *, blocks: bool) -> Iterator[pl.DataFrame]: ...

    def distinct(self, table: pl.DataFrame) -> pl.DataFrame: ...


def gene_sites(scan: Scan, batches: Iterable[Sequences], *, blocks: bool) -> Iterator[pl.DataFrame]:
    """Sites in order along each chromosome, each once however many transcripts hold it.

    A batch lies on one chromosome, and none starts before the one before it. So the sites that
    end before a batch are final, and only the rest are held.
    """
    held: list[pl.DataFrame] = []
    chrom = ""
    for batch in batches:
        if held:
            table = _in_order(scan.distinct(pl.concat(held)))
            frontier = batch.loci.starts.min() - PEAK_RADIUS
            final = int((table["end"].cum_max() < frontier).sum())
            final = final if batch.loci.chroms[0] == chrom else len(table)
            yield table[:final]
            held = [table[final:]]
        chrom = batch.loci.chroms[0]
        held += scan.tables(batch, blocks=blocks)
    if held:
        yield _in_order(scan.distinct(pl.concat(held)))


def _in_order(table: pl.DataFrame) -> pl.DataFrame:
    return table.sort("start", "end", "strand", maintain_order=True)


def _core_values(pieces: Pieces, scores: Floats) -> tuple[Loci, Floats]:
    """Where the cores lie, on the genome or else on their records, and their letters' scores."""
    sequences, starts, ends = pieces
    everyone, placed = np.arange(len(sequences)), sequences.loci.placed
    on_record = Loci.single(
        sequences.names, sequences.origins + starts, sequences.origins + ends, np.ones_like(starts)
    )
    loci = Loci.concatenate([sequences.loci.cut(everyone, starts, ends), on_record])
    letters = spans(sequences.offsets[:-1] + starts, ends - starts)
    known = sequences.codes[letters] < sequences.alphabet.size
    return loci.take(everyone + ~placed * len(placed)), np.where(known, scores[letters], np.nan)
