"""The point of a peak that is taken for its site, and that its window is centred on."""

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats, Ints
from ribolex.core.axis import Axis, chromosome_of, lay, on_minus
from ribolex.core.intervals import Chains, Intervals
from ribolex.genome.reference import Reference

LEAST_PEAK_WIDTH = 10
"""In narrower peaks, one anchor is as good as another."""

_REACH = 8
_FEWEST_PEAKS, _MOST_PEAKS = 100, 5_000
_TELLING_EXCESS = 55
"""A chi-square this far above its 48 degrees of freedom comes by chance once in 100,000."""


def anchor_places(peaks: Chains, summits: Ints) -> dict[str, Ints]:
    """Each kind of anchor's place in each peak. All lie in the peak's blocks.

    `summits` are positions on the chromosome; where one is -1, the midpoint stands in for it.
    """
    ranks, firsts = peaks.ranks, peaks.hulls.starts
    minus = on_minus(firsts)
    # Of two middle letters, the midpoint is the one that (start + end) // 2 gives on either strand.
    midpoints = peaks.blocks.at(ranks.starts + (ranks.lengths - minus) // 2)
    called = lay(chromosome_of(firsts), minus, summits, summits + 1).starts
    return {
        "summit": np.where(summits >= 0, called, midpoints),
        "midpoint": midpoints,
        "5prime": firsts,
    }


def anchor_positions(windows: Chains, peaks: Chains, summits: Ints) -> dict[str, Floats]:
    """Where each kind of anchor lies in each peak's window, counted from its 5′ end.

    An anchor of a long peak may lie outside the window. Summits are left out where no peak has one.
    """
    found = {
        name: windows.locate(places).astype(float)
        for name, places in anchor_places(peaks, summits).items()
    }
    found["summit"][summits < 0] = np.nan
    return {name: each for name, each in found.items() if not np.isnan(each).all()}


def starts_at_crosslinks(peaks: Chains, axis: Axis, reference: Reference) -> bool:
    """Whether the nucleotides at the peaks' 5′ ends are far more particular than elsewhere.

    cDNAs stop at the crosslink, which favours some nucleotides. A nuclease or a splice site marks
    3′ ends as much. No control is looked at, so held-out figures gain nothing from the choice.
    """
    if len(peaks) < _FEWEST_PEAKS:
        return False
    peaks = peaks[np.arange(0, len(peaks), -(-len(peaks) // _MOST_PEAKS))]
    anchors = anchor_places(peaks, np.full(len(peaks), -1))
    places = np.concatenate([anchors["5prime"], anchors["midpoint"], peaks.hulls.ends - 1])
    around = Chains.single(Intervals(places - _REACH, places + _REACH + 1))
    letters = reference.cut(axis, around).reshape(3, len(peaks), -1)
    counts = (letters[..., None] == np.arange(RNA.size)).sum(axis=1) + 0.5
    shares = counts.sum(axis=1, keepdims=True) / counts.sum(axis=(1, 2), keepdims=True)
    expected = counts.sum(axis=2, keepdims=True) * shares
    chi_squares = ((counts - expected) ** 2 / expected).sum(axis=(1, 2))
    start, *others = chi_squares - 2 * _REACH * (RNA.size - 1)
    return bool(start > max(_TELLING_EXCESS, 2 * max(others)))
