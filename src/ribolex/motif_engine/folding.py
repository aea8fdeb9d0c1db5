"""How likely each nucleotide is to be paired, or in a hairpin loop, by ViennaRNA."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
lazy import RNA as vienna

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Floats

LONGEST_LOOP = 14
"""Nucleotides. A longer loop is hardly different from any other unpaired stretch."""

_LEAST_PAIR = 0.005
"""Base pairs that are less probable are left out."""
_LOCAL_WINDOW, _LOCAL_SPAN = 80, 40
"""The settings with which RNAplfold is commonly run on messenger RNA."""


class Pairing(NamedTuple):
    """Window × position probabilities, over all structures. NaN where there is no nucleotide."""

    paired: Floats
    hairpin_loop: Floats


def fold_windows(windows: Codes) -> Pairing:
    """Fold each row on its own. The cost grows with the cube of its length, so keep rows short."""
    known = windows < RNA.size
    pairs = [
        (row, first + i, first + j, chance, closes)
        for row, first in enumerate(known.argmax(axis=1).tolist())
        for i, j, chance, closes in _base_pairs(RNA.decode(windows[row, first:]).rstrip("N") or "N")
    ]
    *places, chances, closing = np.array(pairs).reshape(-1, 5).T
    rows, lefts, rights = np.array(places, np.int64)
    paired, steps = np.zeros((2, *windows.shape))
    for ends, loop_edges, sign in ((lefts, lefts + 1, 1), (rights, rights, -1)):
        np.add.at(paired, (rows, ends), chances)
        np.add.at(steps, (rows, loop_edges), sign * closing)
    looped = steps.cumsum(axis=1).clip(0)
    return Pairing(np.where(known, paired, np.nan), np.where(known, looped, np.nan))


def _base_pairs(text: str) -> Iterator[tuple[int, int, float, float]]:
    """Each pair's positions from 0, its probability, and that of its closing a hairpin loop."""
    fold = vienna.fold_compound(text, None, vienna.OPTION_PF)
    fold.pf()
    enclosed, index = fold.exp_matrices.qb, fold.iindx
    for pair in fold.plist_from_probs(_LEAST_PAIR):
        i, j, chance = pair.i, pair.j, pair.p
        # Of all that the pair can enclose, the share in which it encloses only a loop.
        is_short = j - i - 1 <= LONGEST_LOOP
        share = fold.exp_E_hp_loop(i, j) / enclosed[index[i] - j] if is_short else 0
        yield i - 1, j - 1, chance, chance * share


def local_pairing(codes: Codes) -> Floats:
    """How likely each nucleotide of a sequence of any length is to pair with one nearby."""
    window, span = min(_LOCAL_WINDOW, len(codes)), min(_LOCAL_SPAN, len(codes))
    unpaired = np.array(vienna.pfl_fold_up(RNA.decode(codes), 1, window, span))[1:, 1]
    return np.where(codes < RNA.size, np.clip(1 - unpaired, 0, 1), np.nan)
