"""Known motifs against all of a model's matrices at once (Down, Leong & Hubbard 2006)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats, Ints, offsets_of, owners, spans
from ribolex.core.errors import InputError
from ribolex.core.metrics import false_discovery_rates
from ribolex.core.motif import Pwm
from ribolex.core.progress import track
from ribolex.core.threads import chunks

MIN_WIDTH = 4
MATCH_MARGIN = 0.2
"""How many bits above chance a matrix's best score must be for the matrix to count as known."""

_MAX_CELLS = 1 << 28
_LEAST_ODDS = 0.01
_RELABELINGS = np.array(list(permutations(range(RNA.size))))
"""Every order of a column's letters. The first leaves them as they are."""


@dataclass(frozen=True)
class Aggregate:
    known: pl.DataFrame
    """For each known motif: `target`, `target_alias`, its aggregate `score` in bits, the mean
    `expected` of the random sets, `p`, `q`, and the `query` that it fits best."""
    matrices: int
    """How many were wide enough to be tested."""
    novel_share: float
    chance_novel_share: float
    """The share of random matrices that the same rule calls novel."""


def aggregate_test(
    matrices: Sequence[Pwm], known: Sequence[Pwm], *, random_sets: int, rng: Generator
) -> Aggregate:
    """Ask of each known motif whether `matrices` fit it better than random sets do.

    A motif's aggregate score is the sum over matrices of its best log-odds under each. A random
    set shuffles the letters within every column, which keeps each column's information.
    """
    matrices = [motif for motif in matrices if motif.width >= MIN_WIDTH]
    _check(matrices, known, random_sets)
    columns = np.concatenate([motif.matrix for motif in known])
    widths = np.array([motif.width for motif in known])
    totals = np.zeros((1 + random_sets, len(known)), np.float32)
    observed, bests = [], []
    for motif in track(matrices, "Comparing with random sets"):
        draws = rng.integers(len(_RELABELINGS), size=(1 + random_sets, motif.width))
        draws[0] = 0
        scores = _best_alignments(motif.matrix, draws, columns, widths)
        totals += scores
        observed.append(scores[0].copy())
        bests.append(scores.max(axis=1))
    pairs, best = np.array(observed), np.array(bests, float)
    novel = best < best[:, 1:].mean(axis=1, keepdims=True) + MATCH_MARGIN
    # The real set is counted among the random ones, so p is never 0.
    p = (totals >= totals[0] - 1e-3).mean(axis=0)
    order = np.argsort(p, kind="stable")
    queries, targets = (pl.Series([motif.name for motif in side]) for side in (matrices, known))
    by_known = {
        "target": targets,
        "target_alias": pl.Series([motif.alias or None for motif in known], dtype=pl.String),
        "score": totals[0].astype(float),
        "expected": totals[1:].mean(axis=0, dtype=float),
        "p": p,
        "q": false_discovery_rates(p),
        "query": queries.gather(pairs.argmax(axis=0)),
    }
    shares = float(novel[:, 0].mean()), float(novel[:, 1:].mean())
    return Aggregate(pl.DataFrame(by_known)[order], len(matrices), *shares)


def _check(matrices: Sequence[Pwm], known: Sequence[Pwm], random_sets: int) -> None:
    if not matrices or not known:
        raise InputError(
            f"--aggregate needs a known motif, and a matrix of at least {MIN_WIDTH} positions "
            "(from a scaffold whose weight is above --scaffold-weight)."
        )
    if any(motif.alphabet != RNA for motif in (*matrices, *known)):
        raise InputError("--aggregate takes RNA motifs only.")
    if random_sets * max(len(known), len(matrices)) > _MAX_CELLS:
        raise InputError(f"Random sets × motifs is over {_MAX_CELLS:,}. Lower --random-sets.")


def _best_alignments(matrix: Floats, draws: Ints, columns: Floats, widths: Ints) -> Floats:
    """Set × known motif: the best log-odds under `matrix`, relabeled as each row of `draws` says.

    The shorter of the two may hang over an end of the longer by one position, which scores 0.
    """
    counts = np.abs(widths - len(matrix)) + 3
    firsts = offsets_of(counts)
    owner = owners(firsts)
    shifts = spans(np.minimum(widths - len(matrix), 0) - 1, counts)
    starts = offsets_of(widths)[owner]
    scores = np.empty((len(draws), len(widths)), np.float32)
    tables = []
    for position, row in enumerate(matrix):
        odds = np.maximum(row[_RELABELINGS] @ columns.T * RNA.size, _LEAST_ODDS)
        under = shifts + position
        inside = (under >= 0) & (under < widths[owner])
        tables.append((np.log2(odds)[:, (starts + under) * inside] * inside).astype(np.float32))
    for chunk in chunks(len(draws), max(1, (1 << 18) // len(owner))):
        sums = sum(table[draws[chunk, position]] for position, table in enumerate(tables))
        scores[chunk] = np.maximum.reduceat(sums, firsts[:-1], axis=1)
    return scores
