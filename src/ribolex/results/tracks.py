"""The numbers of one gene's or region's figure, as rows of one long table.

Each method of `Stretch` gives the rows of some tracks, `Stretch.table` joins them, and
`report.tracks.track_figure` draws that table. A row of kind `peaks` or `predictions` opens a track,
which so is drawn even if it is empty.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.arrays import Floats, Ints
from ribolex.core.axis import Axis
from ribolex.core.cdna_counts import Counts
from ribolex.core.intervals import Intervals
from ribolex.core.sequences import Sequences
from ribolex.genome.transcripts import Transcripts
from ribolex.io.tsv import locus_table
lazy from ribolex.inference.panels import MotifPanel, Panel
lazy from ribolex.inference.scanning import Scan, cut_pieces

_WINDOWS, _NARROWEST, _BINS_IN_WINDOW, _MOST_BINS = 150, 5, 5, 4000
_CHANCE_SITES, _STRICTEST = 30, 0.05
_COLUMNS = {"kind": pl.String, "track": pl.String, "name": pl.String, "value": pl.Float64}


class Replicate(NamedTuple):
    """One library. Those of one condition share a track."""

    name: str
    condition: str
    counts: Counts
    """They need only cover the stretch."""
    total: float
    """The cDNAs that it is normalized to, such as all of the library's."""


def track_rows(kind: str, along: Intervals, **columns: object) -> pl.DataFrame:
    """A row for each interval `along` the drawn RNA, with its `track`, `name` and `value`."""
    cells = {name: columns.get(name) for name in _COLUMNS} | {"kind": kind}
    rows = pl.DataFrame({"rna_start": along.starts, "rna_end": along.ends}).cast(pl.Int64)
    return rows.with_columns(
        pl.lit(cell).cast(_COLUMNS[name]).alias(name) for name, cell in cells.items()
    ).select(*_COLUMNS, "rna_start", "rna_end")


@dataclass(frozen=True, eq=False)
class Stretch:
    """What is drawn, from 5′ to 3′: one block of places, or the exons of a spliced RNA."""

    title: str
    axis: Axis
    blocks: Intervals
    smooth: int | None = None
    """The nucleotides that curves are smoothed over. By default it suits the length."""

    def __len__(self) -> int:
        return int(self.blocks.passed[-1])

    @cached_property
    def window(self) -> int:
        """`smooth`, as far as the figure can show it."""
        usual = max(int(float(f"{len(self) / _WINDOWS:.1g}")), _NARROWEST)
        return min(max(self.smooth or usual, -(-len(self) // _MOST_BINS)), len(self))

    @cached_property
    def _bins(self) -> Intervals:
        step = max(self.window // _BINS_IN_WINDOW, -(-len(self) // _MOST_BINS))
        starts = np.arange(0, len(self), step)
        return Intervals(starts, np.append(starts[1:], len(self)))

    def table(self, *tracks: pl.DataFrame) -> pl.DataFrame:
        """The rows under one for the whole `region`, each with its extent on the genome."""
        rows = pl.concat([track_rows("region", self._whole, track=self.title), *tracks])
        along = Intervals(rows["rna_start"].to_numpy(), rows["rna_end"].to_numpy())
        return rows.hstack(locus_table(self.axis.loci(self.blocks.between(along))))

    def features(self, kind: str, track: str, places: Intervals) -> pl.DataFrame:
        """A track of kind `peak`, or a `mark`, which shades its places through all tracks."""
        rows = track_rows(kind, self._along(places), track=track)
        lane = [track_rows("peaks", self._whole, track=track)] * (kind == "peak")
        return pl.concat([*lane, rows])

    def crosslinks(self, replicates: Sequence[Replicate]) -> pl.DataFrame:
        """cDNAs per million in a `window`: for each `replicate`, and each condition's `mean`."""
        rows = []
        for condition in dict.fromkeys(each.condition for each in replicates):
            curves = []
            for name, _, counts, total in (r for r in replicates if r.condition == condition):
                inside, _ = counts.inside(self.blocks)
                cdnas = self._in_windows(self.blocks.rank(inside.places), inside.cdnas)
                curves.append(cdnas * 1e6 / max(total, 1))
                rows.append(self._curve("replicate", curves[-1], track=condition, name=name))
            rows.append(self._curve("mean", np.mean(curves, axis=0), track=condition))
        return pl.concat(rows)

    def binders(
        self, panels: Sequence[Panel], names: Sequence[str], sequence: Sequences, rate: float | None
    ) -> pl.DataFrame:
        """A track for each binder: each `site` with its control rate, and a model's `score`.

        Without `rate`, a model must be stricter in a long RNA, or chance would fill its track.
        """
        strict = float(np.clip(1000 * _CHANCE_SITES / len(self), _STRICTEST, 1))
        rows, tracks = [], iter(names)
        for panel in panels:
            is_model = not isinstance(panel, MotifPanel)
            sites = Scan([panel], rate or (strict if is_model else 1)).sites(sequence)
            curves = self._scores(panel, sequence) if is_model else []
            for number in range(len(panel.binders)):
                own, track = sites.take(sites.binders == number), next(tracks)
                along = Intervals(own.starts, own.ends)
                rows.append(track_rows("predictions", self._whole, track=track))
                rows.append(track_rows("site", along, track=track, value=own.control_rates))
                rows += [self._curve("score", curves[number], track=track)] if curves else []
        return pl.concat(rows)

    def transcripts(
        self, transcripts: Transcripts, most: int = 3, *, first: Ints | None = None
    ) -> pl.DataFrame:
        """Each `transcript`, `exon` and `cds` of a few isoforms, led by those in `first`."""
        rows = [self.features("exon", "", self.blocks[:0])]
        for number in self._isoforms(transcripts, most, [] if first is None else first.tolist()):
            exons = transcripts.exons[own := np.array([number])]
            coding = transcripts.exons.blocks.between(transcripts.coding[own]).blocks
            gene, name = transcripts.gene_names[transcripts.genes[number]], transcripts.ids[number]
            parts = {"transcript": exons.hulls, "exon": exons.blocks, "cds": coding}
            for kind, places in parts.items():
                rows.append(track_rows(kind, self._along(places), track=gene, name=name))
        return pl.concat(rows)

    def _isoforms(self, transcripts: Transcripts, most: int, first: list[int]) -> list[int]:
        """Those that differ here. The longest gene leads, and a spliced RNA is its own."""
        near = np.flatnonzero(self.blocks.touches(transcripts.exons.hulls)).tolist()
        spliced, by_gene = len(self.blocks) > 1, defaultdict[int, dict[bytes, int]](dict)
        # The widest comes early, or a gene's figure could end in a stretch with no transcript.
        widths = self.blocks.clip(transcripts.exons.hulls[np.array(near, int)]).ranks.lengths
        near[1:1] = [near[widths.argmax()]] if near else []
        for number in [*(each for each in first if each in near), *near]:
            exons = transcripts.exons[np.array([number])].blocks
            if not spliced or np.array_equal(exons.sides, self.blocks.sides):
                shape = np.array(self._along(exons).sides).tobytes()
                by_gene[transcripts.genes[number]].setdefault(shape, number)
        covered = self.blocks.clip(transcripts.gene_spans[np.array([*by_gene], int)]).ranks.lengths
        genes = [[*each.values()] for each in by_gene.values()]
        genes = genes if first else [genes[i] for i in np.argsort(-covered, stable=True)]
        # Each gene gets one before any gets two.
        chosen = [each for turn in zip_longest(*genes) for each in turn if each is not None][:most]
        return [number for own in genes for number in own if number in chosen]

    @property
    def _whole(self) -> Intervals:
        return Intervals(np.array([0]), np.array([len(self)]))

    def _along(self, places: Intervals) -> Intervals:
        """What is drawn of each interval, counted from the 5′ end."""
        parts = self.blocks.clip(places)
        hulls = parts.hulls[parts.counts > 0]
        return Intervals(self.blocks.rank(hulls.starts), self.blocks.rank(hulls.ends - 1) + 1)

    def _curve(self, kind: str, values: Floats, **labels: str) -> pl.DataFrame:
        return track_rows(kind, self._bins, value=values, **labels)

    def _in_windows(self, ranks: Ints, values: Ints | Floats) -> Floats:
        """The sum about each bin, under a bell that is as wide as `window` at half its height."""
        count, step = len(self._bins), int(self._bins.lengths[0])
        reach = (self.window - 1) // step
        bell = np.cos(np.arange(-reach, reach + 1) * step * np.pi / (2 * self.window)) ** 2
        return np.convolve(np.bincount(ranks // step, values, count), bell)[reach : reach + count]

    def _scores(self, panel: Panel, sequence: Sequences) -> list[Floats]:
        """The logarithm of the mean odds, so that one strong site outweighs its dull flanks."""
        pieces = cut_pieces(sequence, [panel])
        scores = np.concatenate([panel.scores(p.sequences)[p.core_letters] for p in pieces])
        known = np.flatnonzero(sequence.codes < sequence.alphabet.size)
        sizes = self._in_windows(known, np.ones(len(known)))
        odds = (np.exp(column[known].astype(float)) for column in scores.T)
        with np.errstate(divide="ignore", invalid="ignore"):
            return [np.log(self._in_windows(known, each) / sizes) for each in odds]
