"""What a change of sequence does to the scores of any panels, and how unusual that is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.arrays import Codes, Floats, Ints, offsets_of
from ribolex.core.errors import InputError, UsageError
from ribolex.core.jit import kernel
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.core.threads import chunks
from ribolex.inference.panels import Alleles, ModelPanel, Panel

MAX_MUTATED = 10_000
"""The longest sequence that is mutated: each position costs a window for every letter."""
MOST_EACH_WAY = 5
"""A panel of several proteins lists at most this many losses for a change, and as many gains."""
MOST_NULL_SCORES = 25_000_000
"""So many of a panel's scores of random changes are kept for each kind of change."""

_LARGEST_KIND = 64
_SCORES_AT_ONCE, _FEWEST_AT_ONCE = 1 << 13, 256


class Changes(NamedTuple):
    """Pairs of sequences, 5′ to 3′.

    Where a repeat lets a change lie in several places it is put at the 3′-most, so every way of
    writing it gives the same score.
    """

    before: Alleles
    after: Alleles
    kinds: Ints
    """Pair × (letters removed, letters added), each rounded up to a power of two."""

    @classmethod
    def between(cls, before: Sequences, after: Sequences) -> Changes:
        starts, tails, mismatches = found = np.zeros((3, len(before)), np.int64)
        _compare(before.codes, before.offsets, after.codes, after.offsets, found)
        sizes = np.stack([before.lengths, after.lengths], 1) - (starts + tails)[:, None]
        sizes = np.where(sizes[:, :1] == sizes[:, 1:], mismatches[:, None], sizes)
        rounded = 1 << np.ceil(np.log2(np.clip(sizes, 1, _LARGEST_KIND))).astype(np.int64)
        kinds = np.where(sizes > 0, rounded, 0)
        return cls(Alleles(before, starts, tails), Alleles(after, starts, tails), kinds)

    def batches(self, panel: Panel) -> Iterator[tuple[int, Sequence[Alleles]]]:
        """The number of each batch's first change, and its alleles. There is at least one."""
        size = max(_SCORES_AT_ONCE // len(panel.binders), _FEWEST_AT_ONCE)
        if len(self.kinds) <= size:
            yield 0, (self.before, self.after)
            return
        for chunk in chunks(len(self.kinds), size):
            rows = np.arange(chunk.start, chunk.stop)
            yield chunk.start, (self.before.take(rows), self.after.take(rows))


class ChangeScorer:
    """Scores changes under panels, beside random changes of each panel's control sequence.

    A p-value depends on the binder, `draws` and `seed`, and never on other changes or binders.
    """

    def __init__(self, panels: Sequence[Panel], *, draws: int, seed: int) -> None:
        if draws * (most := max(len(panel.binders) for panel in panels)) > MOST_NULL_SCORES:
            raise UsageError(
                f"{draws:,} random changes for each of {most:,} experiments or motifs are over the "
                f"limit of {MOST_NULL_SCORES:,} scores. Pass --null-variants "
                f"{MOST_NULL_SCORES // most} or fewer."
            )
        self.panels, self._draws, self._seed = panels, draws, seed
        self._nulls: dict[tuple[Panel, int, int], Floats] = {}

    def effects(self, changes: Changes) -> pl.DataFrame:
        """The numbers of the `change`, `panel` and `binder`, and then `model`, `delta` and `p`.

        Unless all panels are single models, `protein` and `ref_score` follow.
        """
        parts = [
            self._effects(each, changes).with_columns(panel=i) for i, each in enumerate(self.panels)
        ]
        table = pl.concat(parts).select(
            "change", "panel", "binder", "model", "delta", "p", "protein", "ref_score"
        )
        only_models = all(isinstance(panel, ModelPanel) for panel in self.panels)
        return table.drop("protein", "ref_score") if only_models else table

    def _effects(self, panel: Panel, changes: Changes) -> pl.DataFrame:
        """A panel of one protein is shown in full. A larger one is shown by the sites that change
        most, with one binder for each protein."""
        names = pl.DataFrame(
            [each[:2] for each in panel.binders], ["model", "protein"], orient="row"
        )
        in_full = names["protein"].n_unique() == 1
        parts: list[pl.DataFrame] = []
        for first, alleles in changes.batches(panel):
            before, after = map(panel.allele_scores, alleles)
            shown = True if in_full else panel.changes_site(alleles, before, after)
            rows, binders = np.nonzero(np.broadcast_to(shown, before.shape))
            found = {"delta": (after - before)[rows, binders], "ref_score": before[rows, binders]}
            parts.append(names[binders].with_columns(change=rows + first, binder=binders, **found))
        table = pl.concat(parts).cast({"delta": pl.Float64, "ref_score": pl.Float64})
        if not in_full:
            table = table.sort("change", -pl.col("delta").abs(), maintain_order=True)
            table = table.unique(["change", "protein"], keep="first", maintain_order=True)
            rank = pl.int_range(pl.len()).over("change", pl.col("delta") > 0)
            table = table.filter(rank < MOST_EACH_WAY)
        rows, binders, deltas = (table[each].to_numpy() for each in ("change", "binder", "delta"))
        return table.with_columns(p=self._p_values(panel, changes.kinds[rows], binders, deltas))

    def _p_values(self, panel: Panel, kinds: Ints, binders: Ints, deltas: Floats) -> Floats:
        """The share of random changes of each kind that move the score as far, either way. A change
        counts itself."""
        p = np.full(len(deltas), np.nan)
        for removed, added in np.unique(kinds, axis=0).tolist() if self._draws else ():
            if (key := (panel, removed, added)) not in self._nulls:
                self._nulls[key] = self._null(*key)
            null = self._nulls[key]
            of_kind = (kinds == (removed, added)).all(axis=1) & ~np.isnan(deltas)
            for binder in np.unique(binders[of_kind]):
                rows = of_kind & (binders == binder)
                as_far = len(null) - np.searchsorted(null[:, binder], np.abs(deltas[rows]))
                p[rows] = (as_far + 1) / (len(null) + 1)
        return p

    def _null(self, panel: Panel, removed: int, added: int) -> Floats:
        """Draw × binder, in order: how far the score moves where this many letters are removed
        and added, in random stretches of control sequence."""
        rng, draws = np.random.default_rng([self._seed, removed, added]), self._draws
        pool, flank, size = panel.controls(self._seed), panel.flank, panel.alphabet.size
        pool = pool[pool < size]
        if not len(pool) or not removed + added:
            return np.zeros((0, len(panel.binders)))
        starts = rng.integers(len(pool), size=(draws, 1))
        before = pool.take(starts + np.arange(2 * flank + removed), mode="wrap")
        if removed == added:
            new = (before[:, flank : flank + added] + rng.integers(1, size, (draws, added))) % size
        else:
            new = rng.choice(pool, (draws, added))
        after = np.hstack([before[:, :flank], new, before[:, flank + removed :]])
        sides = (
            Sequences.pack(side.ravel(), offsets_of([side.shape[1]] * draws), panel.alphabet)
            for side in (before, after)
        )
        batches = Changes.between(*sides).batches(panel)
        moves = [np.subtract(*map(panel.allele_scores, alleles)) for _, alleles in batches]
        return np.sort(np.abs(np.concatenate(moves)), axis=0)


def mutagenesis(panel: Panel, sequence: Sequences) -> Floats:
    """Position × letter: how the first binder's score changes with that letter there.

    The sequence's own letter gets 0, and an unknown position NaN.
    """
    length, size = len(sequence.codes), sequence.alphabet.size
    if length > MAX_MUTATED:
        units = sequence.alphabet.units
        raise InputError(f"Mutagenesis takes at most {MAX_MUTATED:,} {units}, not {length:,}.")
    known = np.flatnonzero(sequence.codes < size)
    starts, ends = np.maximum(known - panel.flank, 0), np.minimum(known + panel.flank + 1, length)
    windows = sequence.cut(np.zeros_like(known), starts, ends)
    alleles = Alleles(windows, known - starts, ends - known - 1)
    deltas = np.full((length, size), np.nan)
    for step in track(range(size), "Mutating"):
        letters = (sequence.codes[known] + step) % size
        windows.codes[windows.offsets[:-1] + alleles.starts] = letters
        deltas[known, letters] = panel.allele_scores(alleles)[:, 0]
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
