"""How sure it is that an enriched motif is the protein's own: a logistic score of a few features.

`benchmarks/verdicts.py` fits the weights, and validates them with whole proteins left out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ribolex.core.arrays import Floats
from ribolex.core.statistics import sigmoid
from ribolex.motif_engine.flags import PREFERENCES, Flag

BINDS, MAY_BIND = 0.5, 0.2
"""The least confidence for each wording. Halving takes `BINDS` into the band, not across it."""
WEIGHTS = np.array([-3.3, 2.47, 1.7, -2.7])
"""Of `MotifFeatures.terms`."""
STRONG_ODDS = 2.35

_LEAST_ODDS, _LEAST_EXPLAINED = 1.6, 0.1
_TYPICAL_SHARE = 0.05
_SURE_Z, _SURE_ODDS = 6.5, 4.0
"""With neither, a motif is so near the search's threshold that it comes and goes with the seed."""


class MotifFeatures(NamedTuple):
    """All are held out, and a ratio or share is the lower end of its interval."""

    odds_ratio: float
    """Over the window, or at the motif's own place."""
    levelled_odds_ratio: float
    """The same, with both classes weighted to one composition."""
    z: float
    explained: float
    flags: tuple[Flag, ...] = ()
    repeat_share: float = 0.0
    """Of the positives, those that a piece of a repeat family explains."""
    common_share: float | None = None
    """Of unrelated experiments, those that are enriched in it; None without an atlas."""

    @property
    def terms(self) -> Floats:
        """Each is capped, so that a large study cannot outweigh a slight or a common motif."""
        odds = np.clip([self.odds_ratio, self.levelled_odds_ratio], 1, [12, 3])
        common = _TYPICAL_SHARE if self.common_share is None else self.common_share
        return np.array([1, np.log(odds) @ [0.5, 1], min(self.z, 9) / 4, 10 * common])

    @property
    def vetoed(self) -> bool:
        return not PREFERENCES.issuperset(self.flags)

    @property
    def rare(self) -> bool:
        return self.explained < _LEAST_EXPLAINED

    @property
    def slight(self) -> bool:
        # A moderate effect may be the assay's, or that of any vague word of a frequent repeat.
        unchecked = self.common_share is None or self.repeat_share >= _LEAST_EXPLAINED
        least = STRONG_ODDS if unchecked else _LEAST_ODDS
        return self.odds_ratio < (least if self.z >= _SURE_Z else _SURE_ODDS)

    def confidence(self, weights: Floats = WEIGHTS, *, doubted: bool = False) -> float:
        """The score; halved where the experiments that it was fitted to have few such motifs."""
        halved = doubted or self.rare or self.slight or Flag.COMPOSITION in self.flags
        return 0.0 if self.vetoed else float(sigmoid(self.terms @ weights)) / (1 + halved)


def leading(motifs: Sequence[MotifFeatures], weights: Floats = WEIGHTS) -> int:
    """The motif that the verdict is on: the first, unless that hides one that may be bound."""
    confidences = [each.confidence(weights) for each in motifs]
    hides = confidences[0] < BINDS and max(confidences) >= MAY_BIND
    return int(np.argmax(confidences)) if hides else 0
