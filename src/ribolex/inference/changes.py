"""What a change of sequence does to a model's score, and how unusual that is."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ribolex.core.alphabet import Alphabet
from ribolex.core.arrays import Codes, Floats, Ints, offsets_of
from ribolex.core.errors import InputError
from ribolex.core.jit import kernel
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.inference.predictor import TrainedModel

MAX_FLANK = 250
MAX_MUTATED = 10_000
"""The longest sequence that is mutated: each position costs a window for every letter."""

_LARGEST_KIND = 64


def flank_of(predictor: TrainedModel) -> int:
    """Letters scored on each side of a change: together, about a training window."""
    return min(max(predictor.window // 2, predictor.min_length), MAX_FLANK)


@dataclass(frozen=True, eq=False)
class Changes:
    """Pairs of sequences, 5′ to 3′. One value a pair.

    Where a repeat lets a change lie in several places it is put at the 3′-most, so every way of
    writing it gives the same score.
    """

    before: Sequences
    after: Sequences
    starts: Ints
    """Letters that both share before the change."""
    tails: Ints
    """Letters that both share after it."""
    mismatches: Ints
    """Positions that differ, counted from the 5′ end."""

    @classmethod
    def between(cls, before: Sequences, after: Sequences) -> Changes:
        found = np.zeros((3, len(before)), np.int64)
        _compare(before.codes, before.offsets, after.codes, after.offsets, found)
        return cls(before, after, *found)

    def take(self, rows: Ints) -> Changes:
        numbers = (each[rows] for each in (self.starts, self.tails, self.mismatches))
        return Changes(self.before.take(rows), self.after.take(rows), *numbers)

    def sides(self, flank: int) -> list[Sequences]:
        """What changes, before and after, with up to `flank` letters on each side."""
        records = np.arange(len(self.starts))
        starts, spare = np.maximum(self.starts - flank, 0), np.maximum(self.tails - flank, 0)
        return [
            side.cut(records, starts, side.lengths - spare) for side in (self.before, self.after)
        ]

    def kinds(self) -> Ints:
        """Pair × (letters removed, letters added), each rounded up to a power of two."""
        sizes = np.stack([self.before.lengths, self.after.lengths], 1)
        sizes = sizes - (self.starts + self.tails)[:, None]
        sizes = np.where(sizes[:, :1] == sizes[:, 1:], self.mismatches[:, None], sizes)
        rounded = 1 << np.ceil(np.log2(np.clip(sizes, 1, _LARGEST_KIND))).astype(np.int64)
        return np.where(sizes > 0, rounded, 0)


class ChangeScorer:
    """Scores changes under one model, beside random changes of its control sequence.

    A change's p-value depends on the model, `draws` and `seed`, and never on the other changes.
    """

    def __init__(self, predictor: TrainedModel, *, draws: int, seed: int, name: str = "") -> None:
        self.predictor, self._draws, self._seed, self._name = predictor, draws, seed, name
        self._nulls: dict[tuple[int, int], Floats] = {}

    def deltas(self, changes: Changes) -> Floats:
        """The score after less the score before; NaN where either cannot be scored."""
        windows = changes.sides(flank_of(self.predictor))
        before, after = (self.predictor.score(side, centred=False) for side in windows)
        return after - before

    def effects(self, changes: Changes) -> pl.DataFrame:
        """A row for each change: its number as `change`, then `model`, `delta` and `p`."""
        deltas = self.deltas(changes)
        table = pl.DataFrame({"change": np.arange(len(deltas))})
        p = self.p_values(changes.kinds(), deltas)
        return table.with_columns(model=pl.lit(self._name), delta=deltas, p=p)

    def p_values(self, kinds: Ints, deltas: Floats) -> Floats:
        """The share of random changes of each kind that move the score as far, either way."""
        p = np.full(len(deltas), np.nan)
        for removed, added in np.unique(kinds, axis=0).tolist() if self._draws else ():
            rows = (kinds == (removed, added)).all(axis=1) & ~np.isnan(deltas)
            if (removed, added) not in self._nulls:
                self._nulls[removed, added] = self._null(removed, added)
            p[rows] = share_as_far(self._nulls[removed, added], deltas[rows])
        return p

    def _null(self, removed: int, added: int) -> Floats:
        alphabet, pool = self.predictor.alphabet, self.predictor.background
        if (pool == alphabet.size).all() or not removed + added:
            return np.zeros(0)
        flank = flank_of(self.predictor)
        changes = random_changes(pool, alphabet, flank, (removed, added), self._draws, self._seed)
        return np.sort(np.abs(self.deltas(changes)))


def share_as_far(null: Floats, deltas: Floats) -> Floats:
    """The share of the ascending moves in `null` as large as each delta, which counts itself."""
    as_far = len(null) - np.searchsorted(null, np.abs(deltas))
    return (as_far + 1) / (len(null) + 1)


def random_changes(
    pool: Codes, alphabet: Alphabet, flank: int, kind: tuple[int, int], draws: int, seed: int
) -> Changes:
    """Changes that remove and add this many letters, in random stretches of `pool`."""
    (removed, added), rng = kind, np.random.default_rng([seed, *kind])
    pool = pool[pool < alphabet.size]
    starts = rng.integers(len(pool), size=(draws, 1))
    before = pool.take(starts + np.arange(2 * flank + removed), mode="wrap")
    if removed == added:
        steps = rng.integers(1, alphabet.size, (draws, added))
        new = (before[:, flank : flank + added] + steps) % alphabet.size
    else:
        new = rng.choice(pool, (draws, added))
    after = np.hstack([before[:, :flank], new, before[:, flank + removed :]])
    offsets = [offsets_of([side.shape[1]] * draws) for side in (before, after)]
    sides = map(Sequences.pack, (before.ravel(), after.ravel()), offsets, [alphabet] * 2)
    return Changes.between(*sides)


def mutagenesis(predictor: TrainedModel, sequence: Sequences) -> Floats:
    """Position × letter: how the score changes with that letter there, as `variants` gives it.

    The sequence's own letter gets 0, and an unknown position NaN.
    """
    length, size, flank = len(sequence.codes), sequence.alphabet.size, flank_of(predictor)
    if length > MAX_MUTATED:
        units = sequence.alphabet.units
        raise InputError(f"Mutagenesis takes at most {MAX_MUTATED:,} {units}, not {length:,}.")
    known = np.flatnonzero(sequence.codes < size)
    starts, ends = np.maximum(known - flank, 0), np.minimum(known + flank + 1, length)
    windows = sequence.cut(np.zeros_like(known), starts, ends)
    deltas = np.full((length, size), np.nan)
    for step in track(range(size), "Mutating"):
        letters = (sequence.codes[known] + step) % size
        windows.codes[windows.offsets[:-1] + known - starts] = letters
        deltas[known, letters] = predictor.score(windows, centred=False)
    deltas[known] -= deltas[known, sequence.codes[known]][:, None]
    return deltas


@kernel
def _compare(first: Codes, first_at: Ints, second: Codes, second_at: Ints, found: Ints) -> None:
    for pair in range(found.shape[1]):
        a, b = first[first_at[pair] : first_at[pair + 1]], second[second_at[pair] :]
        length = second_at[pair + 1] - second_at[pair]
        shorter, start, tail = min(len(a), length), 0, 0
        while start < shorter and a[start] == b[start]:
            start += 1
        while start + tail < shorter and a[len(a) - 1 - tail] == b[length - 1 - tail]:
            tail += 1
        found[0, pair], found[1, pair] = start, tail
        for position in range(start, shorter - tail):
            found[2, pair] += a[position] != b[position]
