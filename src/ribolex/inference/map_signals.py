"""What a map can show of binding: a value for each nucleotide of a window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ribolex.core.arrays import Array, Floats, Ints, owners, spans
from ribolex.core.cdna_counts import Counts
from ribolex.core.intervals import Intervals
from ribolex.core.motif import Pwm
from ribolex.genome.splice_sites import Excerpt
from ribolex.inference.panels import MotifPanel, Panel

STEP, WINDOW = 10, 50
"""Nucleotides. Classes are compared by each event's highest value in a sliding window."""


class SignalKind(StrEnum):
    PEAKS = "peaks"
    CROSSLINKS = "crosslinks"
    MOTIFS = "motifs"
    MODEL = "model"

    @property
    def is_present_or_not(self) -> bool:
        """Whether its values are 0 and 1, so that their mean is a share."""
        return self in (SignalKind.PEAKS, SignalKind.MOTIFS)


@dataclass(frozen=True)
class Signal:
    kind: SignalKind
    values: Callable[[Intervals], Array]
    """Window × position, for windows of one length."""
    totals: Callable[[Intervals], Floats | Ints] | None = None
    """Where binding was measured: over each stretch, the sum of the sliding window's values."""
    motifs: Sequence[Pwm] = ()


def peak_signal(peaks: Intervals) -> Signal:
    """1 within the set of peaks."""

    def values(windows: Intervals) -> Array:
        parts = peaks.clip(windows)
        starts = parts.blocks.starts - windows.starts[parts.owners]
        return _painted(windows, parts.owners, starts, parts.blocks.lengths)

    def totals(stretches: Intervals) -> Ints:
        return peaks.widen(WINDOW // 2, WINDOW // 2).union().clip(stretches).ranks.lengths

    return Signal(SignalKind.PEAKS, values, totals)


def crosslink_signal(counts: Counts) -> Signal:
    """log2(1 + cDNAs), so that a few abundant RNAs cannot draw the map."""

    def values(windows: Intervals) -> Array:
        found, offsets = counts.inside(windows)
        rows, logs = owners(offsets), np.zeros((len(windows), windows.lengths[0]), np.float32)
        logs[rows, found.places - windows.starts[rows]] = np.log2(1.0 + found.cdnas)
        return logs

    def totals(stretches: Intervals) -> Floats:
        # Each step up in cDNAs adds its height to all windows that hold a crosslink so high. Of
        # those, a crosslink gets the ones that the crosslink before it is not in.
        near = counts.inside(stretches.union())[0]
        shares, rows, below = np.zeros(len(near) + 1), np.arange(len(near)), 0.0
        for cdnas in np.unique(near.cdnas):
            rows, height = rows[near.cdnas[rows] >= cdnas], np.log2(1.0 + cdnas)
            gaps = np.diff(near.places[rows], prepend=-WINDOW)
            shares[rows + 1] += (height - below) * np.minimum(gaps, WINDOW)
            below = height
        starts, ends = np.cumsum(shares)[np.searchsorted(near.places, stretches.sides)]
        return np.asarray(ends - starts)

    return Signal(SignalKind.CROSSLINKS, values, totals)


def crosslinked_stretches(counts: Counts) -> Intervals:
    """The set of the kilobases that hold a crosslink, which is small however deep the library."""
    kilobases = counts.places // 1000
    starts = kilobases[np.diff(kilobases, prepend=-1) > 0] * 1000
    return Intervals(starts, starts + 1000)


def panel_signal(panel: Panel, excerpt: Excerpt, max_rate: float) -> Signal:
    """1 within a site of any motif, or else the first binder's score of each nucleotide.

    The excerpt must go `panel.reach` beyond a window. A motif too short to be as rare as `max_rate`
    keeps its best words.
    """
    reach, limits = panel.reach, np.maximum(panel.least_rates(), max_rate)

    def sites(windows: Intervals) -> Array:
        wider = windows.widen(reach, reach)
        found = panel.sites(excerpt.read(wider), limits.max())
        found = found.take(found.control_rates <= limits[found.binders] * (1 + 1e-9))
        covered = _painted(wider, found.records, found.starts, found.ends - found.starts)
        return covered[:, reach:-reach]

    def scores(windows: Intervals) -> Array:
        found = panel.scores(excerpt.read(windows.widen(reach, reach)))[:, 0]
        return found.reshape(len(windows), -1)[:, reach:][:, : windows.lengths[0]]

    if isinstance(panel, MotifPanel):
        return Signal(SignalKind.MOTIFS, sites, motifs=panel.motifs)
    return Signal(SignalKind.MODEL, scores)


def _painted(windows: Intervals, rows: Ints, starts: Ints, lengths: Ints) -> Array:
    covered = np.zeros(windows.passed[-1], np.uint8)
    covered[spans(windows.passed[rows] + starts, lengths)] = 1
    return covered.reshape(len(windows), -1)
