"""Which sites of an atlas or a motif library a change of sequence breaks or makes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Codes, Floats, Ints, owners
from ribolex.core.errors import UsageError
from ribolex.core.kmers import letters_around
from ribolex.core.sequences import Sequences
from ribolex.core.threads import chunks
from ribolex.inference.changes import Changes, random_changes, share_as_far
from ribolex.inference.panels import EVEN, AtlasPanel, Binder, MotifPanel
from ribolex.models.atlas.atlas import RATES
from ribolex.models.atlas.scanner import MIN_LENGTH, WORD, free_scores
from ribolex.models.atlas.sites import WINDOW
from ribolex.motif_engine.scan import STEPS_PER_BIT, log_odds

MOST_EACH_WAY = 5
"""A change is listed with at most this many losses, and as many gains."""
MOST_NULL_SCORES = 25_000_000
"""So many scores of random changes are kept for each kind of change."""

_BATCH = 256
_ATLAS_RATE, _LEAST_LOG_ODDS = 3.0, 0.7
"""For the atlas: how rare a site must be in a kilobase, and how far its score must move."""
_MOTIF_RATE, _LEAST_BITS = 1.0, 2.0
_RANDOM_LETTERS = 1 << 16


class _Alleles(NamedTuple):
    """Change × binder. Scores are NaN where a side is too short."""

    before: Floats
    after: Floats
    real: Bools
    """Whether one side holds a site, which the other makes clearly weaker."""


class PanelScorer(ABC):
    """Like `ChangeScorer`, for many binders. With `every`, each has a row for each change."""

    def __init__(
        self, binders: Sequence[Binder], background: Codes, *, draws: int, seed: int, every: bool
    ) -> None:
        if draws * len(binders) > MOST_NULL_SCORES:
            raise UsageError(
                f"{draws:,} random changes for each of {len(binders):,} experiments or motifs are "
                f"over the limit of {MOST_NULL_SCORES:,} scores. Pass --null-variants "
                f"{MOST_NULL_SCORES // len(binders)} or fewer."
            )
        self._background, self._draws, self._seed, self._every = background, draws, seed, every
        self._binders = pl.DataFrame(
            [(each.name, each.protein) for each in binders], ["model", "protein"], orient="row"
        )
        self._nulls: dict[tuple[int, int], Floats] = {}

    @abstractmethod
    def _alleles(self, changes: Changes) -> _Alleles: ...

    def effects(self, changes: Changes) -> pl.DataFrame:
        """`change`, `model`, `delta`, `p`, `protein` and `ref_score`, the largest changes first.

        A protein is listed once, with the binder that changes most.
        """
        table = pl.concat(self._rows(changes, chunk) for chunk in _batches(changes))
        if not self._every:
            table = table.sort("change", -pl.col("delta").abs(), maintain_order=True)
            table = table.unique(["change", "protein"], keep="first", maintain_order=True)
            rank = pl.int_range(pl.len()).over("change", pl.col("delta") > 0)
            table = table.filter(rank < MOST_EACH_WAY)
        rows, columns, deltas = (table[each].to_numpy() for each in ("change", "column", "delta"))
        p = self._p_values(changes.kinds()[rows], columns, deltas)
        return table.with_columns(p=p).select(
            "change", "model", "delta", "p", "protein", "ref_score"
        )

    def _rows(self, changes: Changes, chunk: Ints) -> pl.DataFrame:
        before, after, real = self._alleles(changes.take(chunk))
        rows, columns = np.nonzero(real | self._every)
        return self._binders[columns].with_columns(
            change=chunk[rows],
            column=columns,
            delta=(after - before)[rows, columns].astype(np.float64),
            ref_score=before[rows, columns].astype(np.float64),
        )

    def _p_values(self, kinds: Ints, columns: Ints, deltas: Floats) -> Floats:
        p = np.full(len(deltas), np.nan)
        for removed, added in np.unique(kinds, axis=0).tolist() if self._draws else ():
            null, of_kind = self._null(removed, added), (kinds == (removed, added)).all(axis=1)
            for column in np.unique(columns[of_kind]):
                rows = of_kind & (columns == column) & ~np.isnan(deltas)
                p[rows] = share_as_far(null[:, column], deltas[rows])
        return p

    def _null(self, removed: int, added: int) -> Floats:
        """Draw × binder: how far random changes of a kind move each score, in order."""
        if (kind := (removed, added)) not in self._nulls:
            changes = random_changes(
                self._background, RNA, WINDOW // 2, kind, self._draws, self._seed
            )
            found = (self._alleles(changes.take(chunk)) for chunk in _batches(changes))
            moves = np.concatenate([np.abs(each.after - each.before) for each in found])
            self._nulls[kind] = np.sort(moves, axis=0)
        return self._nulls[kind]


def _batches(changes: Changes) -> list[Ints]:
    """At least one, even where there is no change."""
    rows = np.arange(len(changes.starts))
    return [rows[chunk] for chunk in chunks(len(rows), _BATCH)] or [rows]


class AtlasScorer(PanelScorer):
    """Scores are the network's log-odds for the window, without the central nucleotides' branch."""

    def __init__(self, panel: AtlasPanel, *, draws: int, seed: int, every: bool) -> None:
        self._atlas = atlas = panel.atlas
        super().__init__(panel.binders, atlas.background, draws=draws, seed=seed, every=every)
        self._signal = np.array([each.signal for each in atlas.experiments])
        self._least, self._least_by_words = (
            each[:, np.sum(RATES > _ATLAS_RATE)]
            for each in (atlas.thresholds, atlas.word_thresholds)
        )

    def _alleles(self, changes: Changes) -> _Alleles:
        sides = changes.sides(WINDOW // 2)
        before, after = (free_scores(self._atlas.members, side) for side in sides)
        too_short = np.minimum(*(side.known_lengths for side in sides)) < MIN_LENGTH
        before[too_short] = np.nan
        words = (self._best_words(side, changes) for side in (changes.before, changes.after))
        stronger, own_words = np.maximum(before, after), np.where(after < before, *words)
        is_site = (stronger + own_words > self._least) | (own_words > self._least_by_words)
        moved = np.abs(after - before) >= _LEAST_LOG_ODDS
        return _Alleles(before, after, self._signal & is_site & moved)

    def _best_words(self, side: Sequences, changes: Changes) -> Floats:
        """The words' share of the best site score that either end of the change bears on."""
        records, shifts = np.arange(len(side)), np.arange(-WORD - 1, WORD + 2)
        ends = (changes.starts, side.lengths - changes.tails - 1)
        letters = np.stack([letters_around(side, records, each, shifts) for each in ends])
        scores = self._atlas.scanner.word_scores(letters)[:, :, WORD // 2 + 1 : -WORD // 2 - 1]
        return np.asarray(scores.max(axis=(0, 2)))


class MotifScorer(PanelScorer):
    """A score is the bits of the motif's best match that touches the change."""

    def __init__(self, panel: MotifPanel, *, draws: int, seed: int, every: bool) -> None:
        background = np.random.default_rng(seed).integers(
            RNA.size, size=_RANDOM_LETTERS, dtype=np.uint8
        )
        super().__init__(panel.binders, background, draws=draws, seed=seed, every=every)
        scanner = panel.scanner(_MOTIF_RATE)
        self._least, self._widths = scanner.thresholds, scanner.widths
        self._matrices = {
            width: np.stack(
                [log_odds(m.matrix, EVEN) for m in panel.motifs if m.width == width], -1
            )
            for width in set(self._widths.tolist())
        }

    def _alleles(self, changes: Changes) -> _Alleles:
        steps = np.empty((2, len(changes.starts), len(self._widths)), np.float32)
        for width, matrices in self._matrices.items():
            sides = changes.sides(width - 1)
            steps[:, :, self._widths == width] = [_best_matches(side, matrices) for side in sides]
        before, after = steps / STEPS_PER_BIT
        moved = np.abs(after - before) >= _LEAST_BITS
        return _Alleles(before, after, moved & (steps.max(axis=0) >= self._least))


def _best_matches(sequences: Sequences, matrices: Ints) -> Floats:
    """Record × motif, for position × letter × motif scores; NaN where no match fits."""
    width, size, count = matrices.shape
    records = owners(sequences.offsets)
    starts = np.arange(len(records)) - sequences.offsets[records]
    letters = letters_around(sequences, records, starts, np.arange(width))
    known = (letters < size).all(axis=1)
    one_hot = np.eye(size, dtype=np.float32)[letters[known]].reshape(-1, width * size)
    scores = one_hot @ matrices.reshape(-1, count).astype(np.float32)
    best = np.full((len(sequences), count), np.nan, np.float32)
    filled, firsts = np.unique(records[known], return_index=True)
    best[filled] = np.maximum.reduceat(scores, firsts)
    return best
