"""How well scores separate positives from controls."""

import math

import numpy as np

from ribolex.core.arrays import Bools, Floats


class Ranking:
    """Scores sorted once, for curves and areas under any weighting of the records."""

    def __init__(self, labels: Bools, scores: Floats) -> None:
        self._order = np.argsort(-scores, kind="stable")
        self._labels = labels[self._order]
        ranked = scores[self._order]
        self._last_of_tie = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))

    def curves(self, weights: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """False positive rate, sensitivity and precision at each threshold, strictest first."""
        weight = np.ones(len(self._order)) if weights is None else weights[self._order]
        true = np.cumsum(weight * self._labels)[self._last_of_tie]
        false = np.cumsum(weight * ~self._labels)[self._last_of_tie]
        precision = true / np.maximum(true + false, 1e-300)
        return false / (false[-1] or math.nan), true / (true[-1] or math.nan), precision

    def areas(self, weights: Floats | None = None) -> tuple[float, float]:
        """AUROC, and AUPR as average precision. AUROC is NaN where a class is missing."""
        false, true, precision = self.curves(weights)
        gain = np.diff(true, prepend=0)
        return float(np.diff(false, prepend=0) @ (true - gain / 2)), float(gain @ precision)


def auroc(labels: Bools, scores: Floats) -> float:
    return Ranking(labels, scores).areas()[0]


def aupr(labels: Bools, scores: Floats) -> float:
    return Ranking(labels, scores).areas()[1]
