"""Sites: the peaks of per-letter scores, judged by how often chance gives the like."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from ribolex.core.arrays import Array, Bools, Codes, Floats, Ints
from ribolex.core.jit import kernel
from ribolex.core.sequences import Sequences
from ribolex.io.tsv import bed_table

PEAK_RADIUS = 7
"""A peak has the highest score within this many letters; of equal scores, the first."""
DEFAULT_RATE = 1.0
"""Sites are reported where a kilobase of unbound sequence has at most this many as strong."""

_KEPT_RANKS = 1024
_MATCHED_RATES = np.array([20, 5, 1, 0.2, 0.05])
"""Rarer peaks are too few to compare models by."""


def find_peaks(sequences: Sequences, scores: Floats) -> Ints:
    """The peaks of per-letter scores, as indices into `sequences.codes`."""
    return peaks_above(sequences, scores[:, None], np.array([-np.inf]))[0]


def peaks_above(sequences: Sequences, scores: Floats, least: Floats) -> tuple[Ints, Ints]:
    """The peaks of position × column scores above each column's `least`, and their columns."""
    scores = np.ascontiguousarray(scores, np.float32)
    cells = np.flatnonzero(scores > least.astype(np.float32))
    count = _keep_peaks(sequences.codes, sequences.offsets, sequences.alphabet.size, scores, cells)
    return np.divmod(cells[:count], scores.shape[1])


@kernel
def _keep_peaks(codes: Codes, offsets: Ints, unknown: int, scores: Floats, cells: Ints) -> int:
    """Move the ascending `cells` that are peaks to the front, and count them."""
    count = record = 0
    for cell in cells:
        position, column = divmod(cell, scores.shape[1])
        while position >= offsets[record + 1]:
            record += 1
        score = scores[position, column]
        for step in range(1, PEAK_RADIUS + 1):
            earlier, later = position - step, position + step
            if earlier >= offsets[record] and scores[earlier, column] >= score:
                break
            if later < offsets[record + 1] and scores[later, column] > score:
                break
        else:
            cells[count] = cell
            count += codes[position] != unknown
    return count


def unbeaten(lanes: Ints, places: Ints, scores: Floats, radii: Ints | int) -> Bools:
    """Whether nothing in a site's lane and within its radius scores higher, or the same earlier."""
    places = (lanes.astype(np.int64) << 33) + places
    order, kept = np.argsort(places, stable=True), np.ones(len(places), bool)
    places, scores, radii = places[order], scores[order], np.broadcast_to(radii, len(order))[order]
    for step in range(1, len(order)):
        if not (near := places[step:] - places[:-step] <= radii[step:]).any():
            break
        rises = scores[step:] > scores[:-step]
        kept[order[:-step][near & rises]] = kept[order[step:][near & ~rises]] = False
    return kept


def side_by_side(binders: Ints, starts: Ints, scores: Floats, widths: Ints) -> Bools:
    """Matches of which no two of a binder overlap. A long tract keeps many, where it has one peak.

    `starts` ascend, and `widths` has one for each binder.
    """
    kept = np.ones(len(starts), bool)
    _drop_overlaps(binders.astype(np.int64), starts, scores.astype(np.float32), widths, kept)
    return kept


@kernel
def _drop_overlaps(binders: Ints, starts: Ints, scores: Floats, widths: Ints, kept: Bools) -> None:
    latest = np.full(len(widths), -1)
    for match in range(len(binders)):
        binder = binders[match]
        other = latest[binder]
        if other >= 0 and starts[match] - starts[other] < widths[binder]:
            is_better = scores[match] > scores[other]
            kept[match], kept[other] = is_better, not is_better
        if kept[match]:
            latest[binder] = match


@dataclass(frozen=True, eq=False)
class Calibration:
    """Ascending peak scores, each with how many peaks that high an unbound kilobase has."""

    scores: Floats
    rates: Floats

    @classmethod
    def of(cls, peak_scores: Floats, letters: int) -> Self:
        """From the peaks in `letters` of unbound sequence that the model never saw.

        A new peak counts itself, so that no finite sample gives a rate of zero.
        """
        ranked = np.sort(peak_scores.astype(np.float32))
        ranks = np.geomspace(1, max(len(ranked), 1), _KEPT_RANKS).round().astype(int)
        scores = np.unique(ranked[-ranks]) if len(ranked) else ranked
        as_high = np.append(len(ranked) - np.searchsorted(ranked, scores), 0)
        return cls(scores, (as_high + 1) * 1000 / max(letters, 1))

    def rate(self, scores: Floats) -> Floats:
        return self.rates[np.searchsorted(self.scores, scores)]

    def floor(self, max_rate: float) -> float:
        """The peaks above this score, and no others, have at most this rate."""
        if (common := np.count_nonzero(self.rates > max_rate)) > len(self.scores):
            return np.inf
        return float(self.scores[common - 1]) if common else -np.inf

    def threshold(self, rates: Floats) -> Floats:
        """The score above which peaks have at most each rate, or else the highest score."""
        scores = self.scores if len(self.scores) else np.zeros(1)
        return scores.take(np.searchsorted(-self.rates, -rates) - 1, mode="clip")

    def refined(self, finer: Self) -> Self:
        """A count of n peaks may stand for n − √n to n + 1. Let `finer` say which."""
        scores = np.union1d(self.scores, finer.scores)
        most, guess = (each.rate(np.append(scores, np.inf)) for each in (self, finer))
        one = self.rates[-1]
        counts = np.round(most / one) - 1
        return type(self)(scores, np.clip(guess, (counts - np.sqrt(counts)) * one, most))


def control_rates(calibrations: Sequence[Calibration], binders: Ints, scores: Floats) -> Floats:
    """The rate of each score, by its binder's calibration."""
    rates, order = np.empty(len(scores)), np.argsort(binders)
    bounds = np.searchsorted(binders[order], np.arange(len(calibrations) + 1)).tolist()
    for calibration, (first, last) in zip(calibrations, pairwise(bounds), strict=True):
        rates[order[first:last]] = calibration.rate(scores[order[first:last]])
    return rates


@dataclass(frozen=True, eq=False)
class Rescaling:
    """Turns one model's site scores into those that are as rare under another."""

    before: Floats
    after: Floats

    @classmethod
    def between(cls, before: Calibration, after: Calibration) -> Self:
        return cls(before.threshold(_MATCHED_RATES), after.threshold(_MATCHED_RATES))

    def __call__(self, scores: Floats) -> Floats:
        shifts = np.interp(scores, self.before, self.after - self.before)
        return np.asarray(scores + shifts, np.float32)


@dataclass(frozen=True, eq=False)
class Sites:
    """One value a site. Positions count from the 5′ end of the site's record."""

    records: Ints
    starts: Ints
    ends: Ints
    peaks: Ints
    scores: Floats
    control_rates: Floats
    binders: Ints
    """The column of scores that each was found in."""

    @classmethod
    def call(
        cls,
        sequences: Sequences,
        scores: Floats,
        calibrations: Sequence[Calibration],
        max_rate: float,
        site_spans: Callable[[Sequences, Ints, Ints], tuple[Ints, Ints]],
    ) -> Self:
        """The sites among position × binder `scores`, in order of their peaks."""
        floors = np.array([each.floor(max_rate) for each in calibrations])
        flat, binders = peaks_above(sequences, scores, floors)
        heights = scores[flat, binders]
        rates = control_rates(calibrations, binders, heights)
        records = np.searchsorted(sequences.offsets, flat, side="right") - 1
        peaks = flat - sequences.offsets[records]
        return cls(records, *site_spans(sequences, records, peaks), peaks, heights, rates, binders)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(part._columns() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.records)

    def moved(self, records: Ints, shifts: Ints | int = 0) -> Self:
        """The same sites in other records, and so much further from their 5′ ends."""
        starts, ends, peaks = self.starts + shifts, self.ends + shifts, self.peaks + shifts
        return replace(self, records=records, starts=starts, ends=ends, peaks=peaks)

    def take(self, indices: Ints | Bools) -> Self:
        return type(self)(*(column[indices] for column in self._columns()))

    def bed(
        self, sequences: Sequences, *, names: Array | None = None, blocks: bool = False
    ) -> pl.DataFrame:
        """BED6 (or BED12), `score` and `control_rate`.

        BED's own score is 250 at a rate of 1, and 250 more for each tenfold rarer.
        """
        rarity = 250 * (1 - np.log10(np.maximum(self.control_rates, 1e-9)))
        return bed_table(
            sequences,
            self.records,
            self.starts,
            self.ends,
            names=names,
            shades=np.clip(rarity, 0, 1000).round().astype(np.int64),
            extra={"score": self.scores, "control_rate": self.control_rates},
            blocks=blocks,
        )

    def _columns(self) -> list[Array]:
        return [getattr(self, spec.name) for spec in fields(self)]
