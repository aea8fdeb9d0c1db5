"""Dealing whole units of records into bins of given sizes and of one class ratio."""

import numpy as np
from numpy.random import Generator

from ribolex.core.arrays import Bools, Floats, Ints
from ribolex.core.jit import kernel

_RATIO_WEIGHT = 2
"""How much more an uneven class ratio costs than an uneven size."""
_MOST_DEALS = 64
_UNITS_IN_ALL_DEALS = 20_000


def class_counts(parts: Ints, labels: Bools, count: int) -> Ints:
    """Controls and positives (columns) in each of `count` parts."""
    return np.bincount(2 * parts + labels, minlength=2 * count).reshape(-1, 2)


def pack(units: Ints, labels: Bools, capacities: Floats, rng: Generator) -> Ints:
    """Each record's bin, from the best of several greedy deals, large units first.

    With p and c a bin's shares of all positives and of all controls, the cost is the sum of
    (p² + c² + `_RATIO_WEIGHT` (p − c)²) / capacity. Any bin that lacks a class costs more.
    """
    names, units = np.unique(units, return_inverse=True)
    counts = class_counts(units, labels, len(names))
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    sizes = shares.sum(axis=1)
    shares = np.column_stack([shares, _RATIO_WEIGHT**0.5 * np.diff(shares)])

    def deal(number: int) -> tuple[int, float, Ints]:
        order = np.argsort(-sizes * rng.uniform(0.5, 1.5, len(names)))
        loads, bins = np.zeros((len(capacities), 3)), np.empty(len(names), np.int64)
        _deal(shares, order, capacities, number % 2 == 1, loads, bins)
        return (
            int((loads[:, :2] == 0).sum()),
            float((loads**2).sum(axis=1) @ (1 / capacities)),
            bins,
        )

    deals = min(max(_UNITS_IN_ALL_DEALS // max(len(names), 1), 2), _MOST_DEALS)
    return np.asarray(min(map(deal, range(deals)), key=lambda dealt: dealt[:2])[2][units])


@kernel
def _deal(
    shares: Floats, order: Ints, capacities: Floats, fill_first: bool, loads: Floats, bins: Ints
) -> None:
    """Put each unit where it adds least cost; with `fill_first`, where its classes are lacking.

    The last bin wins a tie, so that fold 0 is not the one with the largest unit.
    """
    for unit in order:
        best, least = 0, np.inf
        for candidate in range(len(capacities)):
            cost = 0.0
            for column in range(3):
                share, load = shares[unit, column], loads[candidate, column]
                cost += share * (load + share / 2) / capacities[candidate]
                if fill_first and column < 2 and load == 0 and share > 0:
                    cost -= 1e3
            if cost <= least:
                best, least = candidate, cost
        bins[unit] = best
        for column in range(3):
            loads[best, column] += shares[unit, column]
