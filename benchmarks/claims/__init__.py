"""The rows of the benchmark of nulls, a module for each subject. `nulls.py` says how to add one."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.99
"""Of the intervals. With dozens of rows, one would often fall outside a 95% interval by chance."""


class Rate(NamedTuple):
    """A mean over independent runs, with its interval."""

    value: float
    low: float
    high: float
    runs: int

    def __str__(self) -> str:
        value, low, high = (f"{100 * each:.3g}" for each in (self.value, self.low, self.high))
        return f"{value}% ({low}–{high}) in {self.runs:,}"


def rate(outcomes: Iterable[float]) -> Rate:
    """One outcome for each independent run: whether it made the claim, or the share of its claims.

    The claims of one run depend on each other, so a run counts once however many it makes.
    """
    values = np.fromiter(outcomes, float)
    runs, mean = len(values), float(values.mean())
    if np.isin(values, (0, 1)).all():
        low, high = stats.binomtest(int(values.sum()), runs).proportion_ci(LEVEL)
    else:
        half = stats.t.ppf((1 + LEVEL) / 2, runs - 1) * stats.sem(values) if runs > 1 else np.inf
        low, high = max(mean - half, 0), min(mean + half, 1)
    return Rate(mean, float(low), float(high), runs)


class Row(NamedTuple):
    """One kind of claim on one null."""

    claim: str
    null: str
    stated: float
    """The most that the manual says it errs."""
    measured: Rate
    effect: str
    """What was planted, or is known to be there."""
    power: Rate
    least_power: float
    """What the power should reach, so that a method cannot pass by claiming nothing."""

    @property
    def faults(self) -> list[str]:
        """What lies beyond sampling error of its promise."""
        faults = []
        if self.measured.low > self.stated:
            faults.append(f"{self.claim}, on {self.null}: {self.measured}, above {self.stated:.1%}")
        if self.power.high < self.least_power:
            faults.append(
                f"{self.claim}, on {self.effect}: {self.power}, under {self.least_power:.0%}"
            )
        return faults
