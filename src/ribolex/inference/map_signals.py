"""What a map can show of binding: a value for each nucleotide of a window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Floats, Ints, owners, spans
from ribolex.core.cdna_counts import Counts
from ribolex.core.intervals import Intervals
from ribolex.core.motif import Pwm
from ribolex.genome.splice_sites import Excerpt
from ribolex.inference.predictor import TrainedModel
from ribolex.motif_engine.scan import MotifScanner, log_odds, tail_chances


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
    motifs: Sequence[Pwm] = ()


def peak_signal(peaks: Intervals) -> Signal:
    """1 within the set of peaks."""

    def values(windows: Intervals) -> Array:
        parts = peaks.clip(windows)
        starts = parts.blocks.starts - windows.starts[parts.owners]
        return _painted(windows, parts.owners, starts, parts.blocks.lengths)

    return Signal(SignalKind.PEAKS, values)


def crosslink_signal(counts: Counts) -> Signal:
    """log2(1 + cDNAs), so that a few abundant RNAs cannot draw the map."""

    def values(windows: Intervals) -> Array:
        found, offsets = counts.inside(windows)
        rows, logs = owners(offsets), np.zeros((len(windows), windows.lengths[0]), np.float32)
        logs[rows, found.places - windows.starts[rows]] = np.log2(1.0 + found.cdnas)
        return logs

    return Signal(SignalKind.CROSSLINKS, values)


def crosslinked_stretches(counts: Counts) -> Intervals:
    """The set of the kilobases that hold a crosslink, which is small however deep the library."""
    kilobases = counts.places // 1000
    starts = kilobases[np.diff(kilobases, prepend=-1) > 0] * 1000
    return Intervals(starts, starts + 1000)


def motif_signal(motifs: Sequence[Pwm], excerpt: Excerpt, max_rate: float) -> Signal:
    """1 within a site of any motif. A motif too short to be so rare keeps its best words."""
    even: Floats = np.full(RNA.size, 1 / RNA.size)
    rarest = [tail_chances(log_odds(motif.matrix, even), even)[0] for motif in motifs]
    limits = np.maximum(rarest, max_rate / 1000)
    scanner, margin = MotifScanner(motifs, even, limits.max()), motif_margin(motifs)

    def values(windows: Intervals) -> Array:
        wider = windows.widen(margin, margin)
        hits = scanner.scan(excerpt.read(wider))
        kept = hits.p <= limits[hits.motifs] * (1 + 1e-9)
        widths = scanner.widths[hits.motifs[kept]]
        return _painted(wider, hits.records[kept], hits.starts[kept], widths)[:, margin:-margin]

    return Signal(SignalKind.MOTIFS, values, motifs)


def motif_margin(motifs: Sequence[Pwm]) -> int:
    """How far beyond a window the excerpt must reach."""
    return max(motif.width for motif in motifs)


def model_signal(model: TrainedModel, excerpt: Excerpt) -> Signal:
    """The model's score of each nucleotide. The excerpt must go `model.reach` beyond a window."""

    def values(windows: Intervals) -> Array:
        scores = model.score_positions(excerpt.read(windows.widen(model.reach, model.reach)))
        return scores.reshape(len(windows), -1)[:, model.reach :][:, : windows.lengths[0]]

    return Signal(SignalKind.MODEL, values)


def _painted(windows: Intervals, rows: Ints, starts: Ints, lengths: Ints) -> Array:
    covered = np.zeros(windows.passed[-1], np.uint8)
    covered[spans(windows.passed[rows] + starts, lengths)] = 1
    return covered.reshape(len(windows), -1)
