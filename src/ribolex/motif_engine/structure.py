"""Folding RNA with ViennaRNA, and whether a motif is bound in a hairpin loop, unpaired or paired.

Bound sites are folded beside unbound sites of the same core, and beside themselves with shuffled
flanks. A structure is claimed only where the bound sites exceed every one of these comparisons.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
lazy import RNA as vienna

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Floats, Ints
from ribolex.core.kmers import letters_around
from ribolex.core.motif import Pwm, information
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import grouped_z, is_significant
from ribolex.motif_engine.evidence import Evidence
from ribolex.motif_engine.sample import NO_SITE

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
    unpaired = np.ones(len(codes))
    if len(codes) > 4:  # No hairpin is shorter, and ViennaRNA then writes past its arrays.
        unpaired = np.array(vienna.pfl_fold_up(RNA.decode(codes), 1, window, span))[1:, 1]
    return np.where(codes < RNA.size, np.clip(1 - unpaired, 0, 1), np.nan)


FLANK = 15
"""Nucleotides folded on each side of a site."""

_FEWEST_SITES = 20
_FIRM_SHARE, _NARROWEST_CORE = 0.7, 4
"""A position is firm where one nucleotide has this share of it."""
_MOST_SITES = 240
_LOOKS = {48: 0.05, 96: 0.03, _MOST_SITES: 0.0}
"""Sites folded by each look, and by how much their figures may fall short for folding to go on.
A look can end the search, but only the last can make a claim."""
_LEAST_GAIN = 0.1
"""A smaller gain in probability can be real, but is not worth a claim."""


class Shape(StrEnum):
    """The structures that can be claimed, the most specific first."""

    HAIRPIN_LOOP = "hairpin loop"
    UNPAIRED = "unpaired"
    PAIRED = "paired"


_LEAST_CHANCE = {Shape.HAIRPIN_LOOP: 0.3, Shape.UNPAIRED: 0.5, Shape.PAIRED: 0.5}
"""How probable a structure must be at bound sites for its name to describe them."""


@dataclass(frozen=True, eq=False)
class Folded:
    """Sites of a motif, each with `FLANK` nucleotides on either side."""

    pairing: Pairing
    groups: Ints
    weights: Floats
    """The share of the motif's information at each of its positions."""

    def chances(self, shape: Shape) -> Floats:
        """For each site, how probable the shape is for a nucleotide of the motif."""
        paired, looped = (np.nan_to_num(each[:, FLANK:-FLANK]) for each in self.pairing)
        values = {Shape.HAIRPIN_LOOP: looped, Shape.UNPAIRED: 1 - paired, Shape.PAIRED: paired}
        return values[shape] @ self.weights

    def chance(self, shape: Shape) -> float:
        return float(self.chances(shape).mean())

    def z(self, other: Folded, shape: Shape) -> float:
        """For the shape being more probable at these sites than at the others."""
        values = np.append(self.chances(shape), other.chances(shape))
        labels = np.arange(len(values)) < len(self.groups)
        return grouped_z(values, labels, np.append(self.groups, other.groups))


@dataclass(frozen=True, eq=False)
class Structure:
    """The pairing around one motif's held-out sites."""

    core: Pwm
    """The motif, under its own name, less the vague positions at its ends."""
    bound: Folded
    unbound: Folded
    shuffled: Folded
    """The bound sites, with the nucleotides of each flank shuffled."""
    shape: Shape | None
    has_own_stem: bool
    """Whether the motif spells a whole hairpin, of which `core` is the loop."""


def structure_of(
    motif: Pwm, evidence: Evidence, sequences: Sequences, *, rng: Generator
) -> Structure | None:
    """Fold a sample of the sites, and more of them only while some structure looks likely.

    There is none to give for protein, or for a motif with few sites.
    """
    bound_sites, unbound_sites = _sample(evidence, rng)
    if sequences.alphabet != RNA or min(len(bound_sites), len(unbound_sites)) < _FEWEST_SITES:
        return None
    loop = _own_loop(motif)
    first, end = loop or _firm_part(motif)
    core = replace(motif, matrix=motif.matrix[first:end])
    bits = information(core.matrix)
    shifts = np.arange(first - FLANK, end + FLANK)
    bound, unbound = (
        letters_around(sequences, evidence.records[sites], evidence.starts[sites], shifts)
        for sites in (bound_sites, unbound_sites)
    )
    cores, weights, groups = bound[:, FLANK:-FLANK], bits / bits.sum(), evidence.groups[bound_sites]
    piles = [
        _Pile(bound, groups, weights),
        _Pile(_with_cores(unbound, cores), evidence.groups[unbound_sites], weights),
        _Pile(_with_shuffled_flanks(bound, rng), groups, weights),
    ]
    for count, slack in _LOOKS.items():
        sites, *others = (pile.fold(count) for pile in piles)
        if not any(_is_large(sites, others, shape, slack) for shape in Shape):
            return Structure(core, sites, others[0], others[1], None, bool(loop))
    shape = next((shape for shape in Shape if _stands_out(sites, others, shape)), None)
    if shape in (Shape.UNPAIRED, Shape.PAIRED):
        # A run of U beside the motif is enough for these two, and shuffling a flank spreads it out.
        # Dealing each position's nucleotides among the sites keeps the run.
        dealt = _Pile(_with_cores(rng.permuted(bound, axis=0), cores), groups, weights)
        shape = shape if _stands_out(sites, [dealt.fold(_MOST_SITES)], shape) else None
    return Structure(core, sites, others[0], others[1], shape, bool(loop))


class _Pile:
    """Windows that are folded only as far as they are asked for."""

    def __init__(self, windows: Codes, groups: Ints, weights: Floats) -> None:
        self._windows, self._groups, self._weights = windows, groups, weights
        self._done = np.zeros((2, 0, windows.shape[1]))

    def fold(self, count: int) -> Folded:
        more = fold_windows(self._windows[self._done.shape[1] : count])
        self._done = np.concatenate([self._done, more], axis=1)
        return Folded(Pairing(*self._done), self._groups[:count], self._weights)


def _own_loop(motif: Pwm) -> tuple[int, int] | None:
    """Where the loop lies, if the motif spells a whole hairpin. Its stem then counts as flank."""
    word = np.where(motif.matrix.max(axis=1) >= _FIRM_SHARE, motif.matrix.argmax(axis=1), RNA.size)
    chances = fold_windows(word.astype(np.uint8)[None]).hairpin_loop[0]
    loop = np.flatnonzero(chances > 0.5)
    return (int(loop[0]), int(loop[-1]) + 1) if len(loop) else None


def _firm_part(motif: Pwm) -> tuple[int, int]:
    """Vague positions at a motif's ends count as flank: they are often the G or C of a stem."""
    shares = motif.matrix.max(axis=1)
    firm = np.argsort(-shares, kind="stable")[: max((shares >= _FIRM_SHARE).sum(), _NARROWEST_CORE)]
    return int(firm.min()), int(firm.max()) + 1


def _sample(evidence: Evidence, rng: Generator) -> tuple[Ints, Ints]:
    """Bound sites at random, and as many unbound ones.

    Where the controls hold too few sites, their closest matches make up the number.
    """
    order = rng.permutation(len(evidence.records))
    bound = order[(evidence.labels & evidence.hits)[order]][:_MOST_SITES]
    matches = order[(~evidence.labels & (evidence.margins > NO_SITE / 4))[order]]
    closest = np.argsort(-np.minimum(evidence.margins[matches], 0), kind="stable")
    return bound, matches[closest[: len(bound)]]


def _with_cores(windows: Codes, cores: Codes) -> Codes:
    """The windows with the bound sites' own cores, so that only their flanks can differ."""
    return np.hstack([windows[:, :FLANK], cores[: len(windows)], windows[:, -FLANK:]])


def _with_shuffled_flanks(windows: Codes, rng: Generator) -> Codes:
    """Unknown positions, as beyond the end of a sequence, stay where they are."""
    shuffled = windows.copy()
    for flank in (*shuffled[:, :FLANK], *shuffled[:, -FLANK:]):
        known = flank < RNA.size
        flank[known] = rng.permutation(flank[known])
    return shuffled


def _is_large(sites: Folded, others: Sequence[Folded], shape: Shape, slack: float = 0) -> bool:
    least = max(_LEAST_CHANCE[shape], *(other.chance(shape) + _LEAST_GAIN for other in others))
    return sites.chance(shape) >= least - slack


def _stands_out(sites: Folded, others: Sequence[Folded], shape: Shape) -> bool:
    z = min(sites.z(other, shape) for other in others)
    return _is_large(sites, others, shape) and is_significant(z, len(Shape))
