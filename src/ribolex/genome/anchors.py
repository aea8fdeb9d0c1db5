"""The points of a peak that a window can be centred on."""

import numpy as np

from ribolex.core.arrays import Floats, Ints
from ribolex.core.axis import chromosome_of, lay, on_minus
from ribolex.core.intervals import Chains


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
