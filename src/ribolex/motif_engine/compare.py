"""How alike motifs are, and whether chance could make them so: in pairs, or a model's at once.

The test is Tomtom's, on one strand. Two columns score the Euclidean distance between them,
subtracted from the query column's median distance to all of the library's columns. An alignment
scores the sum over its overlap. The null model draws a target's columns from the library's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Floats, Ints, offsets_of, owners, spans
from ribolex.core.errors import InputError
from ribolex.core.jit import vector_kernel
from ribolex.core.motif import Pwm
from ribolex.core.progress import track
from ribolex.core.statistics import false_discovery_rates
from ribolex.core.threads import chunks, thread_map

_BINS = 64
"""Distances, which run from 0 to √2, are rounded to this many steps."""
_STEPS_PER_UNIT = np.float32((_BINS - 1) / np.sqrt(2))
_OFFSET_SLOTS = 256
"""A score and its offset share one integer, so that a single maximum finds both."""
_QUERIES_PER_CHUNK = 32
_MOST_MATCHES = 3
_GREATEST_Q, _LEAST_LIKENESS = 0.05, 0.7


class Alignments(NamedTuple):
    """Motif × motif: their likeness, up to 1, and where the second then starts in the first."""

    likeness: Floats
    shifts: Ints


class Match(NamedTuple):
    """`offset` is the position in `target` of the query's first column."""

    target: Pwm
    offset: int
    p: float
    q: float

    @property
    def name(self) -> str:
        alias, name = self.target.alias, self.target.name
        return f"{alias} ({name})" if alias and alias != name else name


class _Targets(NamedTuple):
    """A library from narrow to wide, laid out so that loops run across motifs of one width."""

    order: Ints
    """The place in the library of each target."""
    firsts: Ints
    """Targets `firsts[w]:firsts[w + 1]` have width w."""
    columns: Floats
    """Letter × column, where columns run by width, then by position, then by target."""

    @classmethod
    def of(cls, library: Sequence[Pwm]) -> _Targets:
        widths = np.array([motif.width for motif in library], np.int64)
        order = np.argsort(widths, kind="stable")
        starts = offsets_of(widths)[:-1]
        layout = [(np.arange(w)[:, None] + starts[widths == w]).ravel() for w in np.unique(widths)]
        columns = np.concatenate([motif.matrix for motif in library])[np.concatenate(layout)]
        firsts = offsets_of(np.bincount(widths))
        return cls(order, firsts, np.ascontiguousarray(columns.T, np.float32))


def align(motifs: Sequence[Floats], cores: Sequence[slice] | None = None) -> Alignments:
    """Align every two motifs, given as position × letter departures from a background.

    Each core (by default, the whole motif) is laid on the other motif's columns. The likeness is
    the lesser of the two cosines. Unlike a p-value, it does not depend on the other motifs.
    """
    cores = cores or [slice(0, len(motif)) for motif in motifs]
    widths = np.array([core.stop - core.start for core in cores], np.int64)
    reach = int(widths.max(initial=1))
    frames = np.zeros((len(motifs), 3 * reach, motifs[0].shape[1] if motifs else 1))
    for frame, motif, core in zip(frames, motifs, cores, strict=True):
        frame[:] = np.pad(motif, ((reach, 2 * reach), (0, 0)))[core.start :][: 3 * reach]
    inside = np.arange(reach) < widths[:, None]
    moving = frames[:, reach : 2 * reach] * inside[:, :, None]

    def cosines(shift: int) -> Floats:
        fixed = frames[:, reach + shift : 2 * reach + shift]
        squares = (moving**2).sum(axis=(1, 2))[:, None] * (inside @ (fixed**2).sum(axis=2).T)
        return np.asarray(
            np.tensordot(moving, fixed, ([1, 2], [1, 2])) / squares.clip(1e-18) ** 0.5
        )

    best = Alignments(np.full((len(motifs),) * 2, -1.0), np.zeros((len(motifs),) * 2, np.int64))
    for shift in range(1 - reach, reach):
        likeness = np.minimum(cosines(shift).T, cosines(-shift))
        better = (likeness > best.likeness) & (-widths < shift) & (shift < widths[:, None])
        best.likeness[better], best.shifts[better] = likeness[better], shift
    return best


def closest_matches(motifs: Sequence[Pwm], library: Sequence[Pwm]) -> list[list[Match]]:
    """Each motif's closest matches in the library, best first; none where nothing is close.

    A match must be more than chance gives in a library of this size, and alike as a whole.
    """
    matches: list[list[Match]] = [[] for _ in motifs]
    if motifs and library:
        for row in compare_motifs(motifs, library, matches=_MOST_MATCHES).iter_rows(named=True):
            query, target = motifs[row["query_index"]], library[row["target_index"]]
            departures = [each.matrix - 1 / each.alphabet.size for each in (query, target)]
            if row["q"] <= _GREATEST_Q and align(departures).likeness[0, 1] >= _LEAST_LIKENESS:
                matches[row["query_index"]].append(Match(target, row["offset"], row["p"], row["q"]))
    return matches


def compare_motifs(
    queries: Sequence[Pwm], library: Sequence[Pwm], *, matches: int | None = None
) -> pl.DataFrame:
    """Each query's best `matches` in the library (all, by default), best first.

    `offset` is the position in the target of the query's first column, negative where the query
    starts first. `p` allows for trying every offset, and `q` is Benjamini and Hochberg's false
    discovery rate over the library. `query_index` and `target_index` count from 0.
    """
    require_one_alphabet([*queries, *library])
    kept = min(matches or len(library), len(library))
    best, offsets = np.zeros((2, len(queries), kept), np.int64)
    p, q = np.zeros((2, len(queries), kept))
    if library:
        targets = _Targets.of(library)

        def fill(chunk: slice) -> None:
            best[chunk], offsets[chunk], p[chunk], q[chunk] = _rank(queries[chunk], targets, kept)

        thread_map(fill, chunks(len(queries), _QUERIES_PER_CHUNK))
    query_index = np.repeat(np.arange(len(queries)), kept)
    return pl.DataFrame(
        {
            "query": pl.Series([m.name for m in queries], dtype=pl.String).gather(query_index),
            "target": pl.Series([m.name for m in library], dtype=pl.String).gather(best.ravel()),
            "offset": offsets.ravel(),
            "p": p.ravel(),
            "q": q.ravel(),
            "query_index": query_index,
            "target_index": best.ravel(),
        }
    )


def require_one_alphabet(motifs: Sequence[Pwm]) -> None:
    if len({motif.alphabet.name for motif in motifs}) > 1:
        raise InputError("RNA motifs and protein motifs cannot be used together.")


def _rank(
    queries: Sequence[Pwm], targets: _Targets, kept: int
) -> tuple[Ints, Ints, Floats, Floats]:
    """The best targets of each query, with their offsets, p and q: all query × rank."""
    count = len(targets.order)
    packed, p = np.empty((len(queries), count), np.int32), np.zeros((len(queries), count))
    for row, query in enumerate(queries):
        similarity = np.empty((query.width, targets.columns.shape[1]), np.uint8)
        shares, medians = np.zeros((query.width, _BINS)), np.empty(query.width, np.int64)
        matrix = np.ascontiguousarray(query.matrix, np.float32)
        _compare_columns(matrix, targets.columns, similarity, shares, medians)
        _align(similarity, medians, targets.firsts, packed[row])
        scores = packed[row] // _OFFSET_SLOTS
        _fill_p(shares, medians, targets.firsts, scores, p[row])
    ranked = np.sort(p, axis=1)
    # Only those at least as good as the last one kept are sorted; ties go by the library's order.
    rows, places = np.nonzero(p <= ranked[:, kept - 1, None])
    by_rank = np.lexsort((targets.order[places], p[rows, places], rows))
    best = places[by_rank][np.searchsorted(rows, np.arange(len(p)))[:, None] + np.arange(kept)]
    offsets = _OFFSET_SLOTS // 2 - np.take_along_axis(packed, best, axis=1) % _OFFSET_SLOTS
    return targets.order[best], offsets, ranked[:, :kept], false_discovery_rates(ranked)[:, :kept]


@vector_kernel
def _compare_columns(
    query: Floats, columns: Floats, similarity: Codes, shares: Floats, medians: Ints
) -> None:
    """Each query column's similarity to every library column, its distribution and its median."""
    count = columns.shape[1]
    squares, tally = np.empty(count, np.float32), np.empty(_BINS, np.int64)
    for i in range(len(query)):
        for column in range(count):
            squares[column] = 0
        for letter in range(0, query.shape[1], 2):  # Both alphabets have an even size.
            a, b = query[i, letter], query[i, letter + 1]
            for column in range(count):
                first, second = columns[letter, column] - a, columns[letter + 1, column] - b
                squares[column] += first * first + second * second
        for column in range(count):
            steps = np.int32(np.sqrt(squares[column]) * _STEPS_PER_UNIT + np.float32(0.5))
            similarity[i, column] = _BINS - 1 - steps
        for step in range(_BINS):
            tally[step] = 0
        for column in range(count):
            tally[similarity[i, column]] += 1
        below = 0
        for step in range(_BINS):
            shares[i, step] = tally[step] / count
            if 2 * below < count:
                medians[i] = step
            below += tally[step]


@vector_kernel
def _align(similarity: Codes, medians: Ints, firsts: Ints, packed: Ints) -> None:
    """Each target's best score and its offset, packed together."""
    sums, base = np.empty(len(packed), np.int32), 0
    for width in range(1, len(firsts) - 1):
        best = packed[firsts[width] : firsts[width + 1]]
        count = len(best)
        for target in range(count):
            best[target] = -(1 << 30)
        for offset in range(1 - len(medians), width if count else -len(medians)):
            for target in range(count):
                sums[target] = 0
            tag = _OFFSET_SLOTS // 2 - offset
            for i in range(max(0, -offset), min(len(medians), width - offset)):
                tag -= medians[i] * _OFFSET_SLOTS
                row = similarity[i, base + (i + offset) * count :]
                for target in range(count):
                    sums[target] += row[target]
            for target in range(count):
                best[target] = max(best[target], np.int32(sums[target] * _OFFSET_SLOTS + tag))
        base += width * count


@vector_kernel
def _fill_p(shares: Floats, medians: Ints, firsts: Ints, scores: Ints, p: Floats) -> None:
    """The chance that some offset of a random target scores as well as each target's best.

    Every overlap `start:stop` of the query has its exact distribution of scores. Offsets are taken
    to be independent, so their chances a and b join as a + b(1 - a), which keeps tiny ones exact.
    """
    length, widest, low, high = len(medians), len(firsts) - 2, scores[0], scores[0]
    for target in range(len(scores)):
        low, high = min(low, scores[target]), max(high, scores[target])
    count = high - low + 1
    # By the overlap's length and the score: overlaps that leave both of the query's ends out, and
    # those that leave at most one.
    joined = np.zeros((2, length + 1, count))
    zero = _BINS * (length + 1)
    tails = np.empty((2, 3 * zero))
    for start in range(length):
        old, new, top, median = tails[0], tails[1], 0, 0
        for step in range(3 * zero):
            old[step] = new[step] = step <= zero
        for stop in range(start + 1, min(length, start + widest) + 1):
            top, median = top + _BINS - 1, median + medians[stop - 1]
            _convolve(old[zero + 2 - _BINS :], shares[stop - 1], new[zero + 1 : zero + 1 + top])
            old, new = new, old
            chances = old[zero + low + median :]
            either = joined[int(start == 0 or stop == length), stop - start]
            for score in range(count):
                either[score] += chances[score] * (1 - either[score])
    # A target one column wider has two more overlaps at the ends, or one more of the whole query.
    at_ends = joined[1, 0]
    for width in range(1, widest + 1):
        added, inside = joined[1, min(width, length)], joined[0, min(width, length)]
        for score in range(count):
            at_ends[score] += added[score] * (1 - at_ends[score])
        for target in range(firsts[width], firsts[width + 1]):
            score = scores[target] - low
            p[target] = min(at_ends[score] + inside[score] * (1 - at_ends[score]), 1.0)


@vector_kernel
def _convolve(tails: Floats, shares: Floats, out: Floats) -> None:
    for step in range(len(out)):
        total = 0.0
        for back in range(_BINS):
            total += tails[step + back] * shares[_BINS - 1 - back]
        out[step] = total


MIN_WIDTH = 4
MATCH_MARGIN = 0.2
"""How many bits above chance a matrix's best score must be for the matrix to count as known."""

_MAX_CELLS = 1 << 28
_LEAST_ODDS = 0.01
_RELABELINGS = np.array(list(permutations(range(RNA.size))))
"""Every order of a column's letters. The first leaves them as they are."""


@dataclass(frozen=True)
class AggregateTest:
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
) -> AggregateTest:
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
    return AggregateTest(pl.DataFrame(by_known)[order], len(matrices), *shares)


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
