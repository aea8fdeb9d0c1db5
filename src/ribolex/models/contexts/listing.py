"""Held-out contexts with their final labels, the regions that they join into, and their files."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from ribolex.core.arrays import Bools, Floats, Ints, owners, texts
from ribolex.core.chances import logistic
from ribolex.core.loci import STRAND_SIGNS
from ribolex.core.sequences import Sequences
from ribolex.core.study import Study
from ribolex.io.bed import bed_table
from ribolex.models.contexts.decomposition import Bags, Syntax, decompose
from ribolex.models.contexts.fitting import Labelled
from ribolex.models.contexts.relabeling import History
from ribolex.models.contexts.scoring import context_logits


class Regions(NamedTuple):
    """Runs of positive contexts: the first, last and best context of each, and their count."""

    first: Ints
    last: Ints
    best: Ints
    counts: Ints


@dataclass(frozen=True, eq=False)
class Listing:
    """The contexts of one fold's held-out records, scored and labelled by that fold's model."""

    study: Study
    bags: Bags
    logits: Floats
    labels: Bools

    @classmethod
    def of(cls, history: History, study: Study) -> Self:
        bags = decompose(study.sequences, Syntax.of(history.settings))
        logits = context_logits(history.kept.network, bags)
        labels = Labelled(bags, study.labels).relabeled(logits, history.settings.relabel_threshold)
        return cls(study, bags, logits, labels)

    @cached_property
    def regions(self) -> Regions:
        """Positive contexts join where their targets touch, or follow each other.

        Whole contexts are so long that a few chance ones would join a window into one region.
        """
        syntax = self.bags.syntax
        positive = np.flatnonzero(self.labels)
        records, starts = self.bags.locate(positive)
        apart = np.diff(starts, prepend=0) > max(syntax.width, syntax.target_stride)
        opens = np.flatnonzero(apart | (np.diff(records, prepend=-1) > 0))
        bounds, logits = np.append(opens, len(positive)), self.logits[positive]
        tops = np.flatnonzero(logits == np.maximum.reduceat(logits, opens)[owners(bounds)])
        best = tops[np.searchsorted(tops, opens)]
        return Regions(positive[opens], positive[bounds[1:] - 1], positive[best], np.diff(bounds))

    @cached_property
    def representatives(self) -> Ints:
        """The best context of each region, and the middle one of each record without a region.

        Of two that overlap, only the stronger is kept.
        """
        best = self.regions.best
        records, starts = self.bags.locate(best)
        logits, kept = self.logits[best], np.ones(len(best), bool)
        for step in range(1, len(best)):
            near = starts[step:] - starts[:-step] < self.bags.syntax.length
            overlapping = near & (records[step:] == records[:-step])
            if not overlapping.any():
                break
            later_wins = logits[step:] > logits[:-step]
            kept[:-step] &= ~(overlapping & later_wins)
            kept[step:] &= ~(overlapping & ~later_wins)
        middles = np.delete(self.bags.offsets[:-1] + self.bags.counts // 2, records)
        return np.sort(np.concatenate([best[kept], middles]))

    def sequences(self, contexts: Ints) -> Sequences:
        """Each context's letters, less padding, named by its record and its target's start."""
        sequences, syntax = self.study.sequences, self.bags.syntax
        records, starts = self.bags.locate(contexts)
        ends = np.minimum(starts + syntax.width + syntax.flank_length, sequences.lengths[records])
        pieces = sequences.cut(records, np.maximum(starts - syntax.flank_length, 0), ends)
        pairs = zip(pieces.names, (sequences.origins[records] + starts).tolist(), strict=True)
        return replace(pieces, names=texts(f"{name}_{start}" for name, start in pairs))

    def table(self, contexts: Ints) -> pl.DataFrame:
        """A row a context. Positions are the target's, 0-based and half-open."""
        sequences, syntax = self.study.sequences, self.bags.syntax
        records, starts = self.bags.locate(contexts)
        loci = sequences.loci.cut(records, starts, starts + syntax.width)
        letters = pl.Series(self.sequences(contexts).strings(), dtype=pl.String)
        before = pl.Series(np.minimum(starts, syntax.flank_length))
        table = pl.DataFrame(
            {
                "name": pl.Series(sequences.names[records].tolist(), dtype=pl.String),
                "class": np.where(self.study.labels[records], "positive", "control"),
                "start": sequences.origins[records] + starts,
                "end": sequences.origins[records] + starts + syntax.width,
                "left": letters.str.head(before),
                "target": _lower_gap(letters.str.slice(before, syntax.width), syntax),
                "right": letters.str.slice(before + syntax.width),
                "score": self._probabilities(contexts),
                "label": self.labels[contexts].astype(np.int8),
            }
        )
        genomic = {
            "chrom": pl.Series(loci.chroms.tolist(), dtype=pl.String),
            "chrom_start": pl.Series(loci.extents[0]),
            "chrom_end": pl.Series(loci.extents[1]),
            "strand": pl.Series(loci.strands).replace_strict(STRAND_SIGNS, return_dtype=pl.String),
        }
        placed = pl.when(pl.Series(loci.placed))
        return table.with_columns(placed.then(each).alias(name) for name, each in genomic.items())

    def region_table(self) -> pl.DataFrame:
        """BED12 from the first target to the last; then the best score, and the count."""
        regions = self.regions
        scores = self._probabilities(regions.best)
        return bed_table(
            self.study.sequences,
            *self.bags.locate(regions.first),
            self.bags.locate(regions.last)[1] + self.bags.syntax.width,
            shades=np.round(1000 * scores).astype(np.int64),
            extra={"score": scores, "contexts": regions.counts},
            blocks=True,
        )

    def _probabilities(self, contexts: Ints) -> Floats:
        return logistic(self.logits[contexts].astype(np.float64))


def _lower_gap(targets: pl.Series, syntax: Syntax) -> pl.Series:
    head = syntax.target_size - syntax.target_size // 2
    gap = targets.str.slice(head, syntax.target_gap).str.to_lowercase()
    return targets.str.head(head) + gap + targets.str.slice(head + syntax.target_gap)
