"""How likely each nucleotide is to be paired, or in a hairpin loop, by ViennaRNA."""

from typing import NamedTuple

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Floats

LONGEST_LOOP = 14
"""Nucleotides. A longer loop is hardly different from any other unpaired stretch."""

_LEAST_PAIR = 0.002
"""Base pairs that are less probable are left out."""
_LOCAL_WINDOW, _LOCAL_SPAN = 80, 40
"""The settings with which RNAplfold is commonly run on messenger RNA."""


class Pairing(NamedTuple):
    """Window × position probabilities, over all structures. NaN where there is no nucleotide."""

    paired: Floats
    hairpin_loop: Floats


def fold_windows(windows: Codes) -> Pairing:
    """Fold each row on its own. The cost grows with the cube of its length, so keep rows short."""
    import RNA as vienna

    paired, looped = np.zeros((2, *windows.shape))
    known = windows < RNA.size
    for row, first in enumerate(known.argmax(axis=1).tolist()):
        fold = vienna.fold_compound(RNA.decode(windows[row, first:]).rstrip("N"))
        fold.pf()
        closed, index = fold.exp_matrices.qb, fold.iindx
        for pair in fold.plist_from_probs(_LEAST_PAIR):
            i, j, chance = pair.i, pair.j, pair.p
            paired[row, first + i - 1] += chance
            paired[row, first + j - 1] += chance
            if j - i - 1 <= LONGEST_LOOP:
                # Of all that the pair can enclose, the share in which it encloses only a loop.
                share = fold.exp_E_hp_loop(i, j) / closed[index[i] - j]
                looped[row, first + i : first + j - 1] += chance * share
    return Pairing(np.where(known, paired, np.nan), np.where(known, looped, np.nan))


def local_pairing(codes: Codes) -> Floats:
    """How likely each nucleotide of a sequence of any length is to pair with one nearby."""
    import RNA as vienna

    window, span = min(_LOCAL_WINDOW, len(codes)), min(_LOCAL_SPAN, len(codes))
    unpaired = np.array(vienna.pfl_fold_up(RNA.decode(codes), 1, window, span))[1:, 1]
    return np.where(codes < RNA.size, np.clip(1 - unpaired, 0, 1), np.nan)
