"""The basis function of a scaffold (equations 3 and 4 of Down et al. 2006).

    φ(S) = mean over anchors i of  Π_k Σ_j P_k(j) · 4^|W_k| · W_k(S at i + j)

Only anchors at which the whole scaffold lies on known letters count, so a run of N acts as the
end of a record does. φ is NaN for a record with no such anchor.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Bools, Codes, Floats, Ints
from ribolex.core.jit import kernel, vector_kernel
from ribolex.core.kmers import number_words
from ribolex.core.threads import chunks
from ribolex.models.scaffolds.scaffold import MAX_SPAN, MAX_WIDTH, Place, Scaffold

_BLOCK_LETTERS = 1 << 17
_LANES = 32
_BATCH = 64
_TILE = 1024


class Block:
    """Consecutive records, few enough to stay in the processor's cache.

    `starts`, `lengths` and `records` describe their stretches of known letters, and `words` holds
    the `MAX_WIDTH` letters from each position on.
    """

    def __init__(self, codes: Codes, offsets: Ints, first_record: int) -> None:
        self.letters = slice(offsets[0], offsets[-1])
        self.codes, offsets = codes[self.letters], offsets - offsets[0]
        edges = np.union1d(offsets, np.flatnonzero(np.diff(self.codes == RNA.size)) + 1)
        known = self.codes[edges[:-1]] != RNA.size
        self.starts, self.lengths = edges[:-1][known], np.diff(edges)[known]
        self.records = np.searchsorted(offsets, self.starts, side="right") - 1 + first_record
        padded = np.pad(self.codes & 3, (0, MAX_SPAN + MAX_WIDTH - 1))
        self.words = number_words(padded, MAX_WIDTH, base=RNA.size, dtype=np.uint16)

    def anchors(self, scaffold: Scaffold) -> tuple[Ints, Ints]:
        """For each stretch, the first letter at which the span can start, and their number."""
        counts = np.maximum(self.lengths - scaffold.span + 1, 0)
        skipped = np.maximum(counts - 1, 0) if scaffold.place == Place.END else 0
        return self.starts + skipped, np.minimum(counts, 1) if scaffold.place else counts

    def fits(self, scaffold: Scaffold) -> Bools:
        """Whether the span can start at each letter."""
        starts, counts = self.anchors(scaffold)
        edges = np.column_stack([starts, starts + counts]).ravel()
        runs = np.diff(edges, prepend=0, append=len(self.codes))
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs)

    def terms(self, scaffold: Scaffold, tables: Sequence[Floats], without: int = -1) -> Floats:
        """The product in φ for a span that starts at each letter, whether or not it fits."""
        product = np.ones(len(self.codes), np.float32)
        for index, (part, table) in enumerate(zip(scaffold.parts, tables, strict=True)):
            if index == without:
                continue
            if part.first == part.last:
                self.multiply_by_odds(table, part.first - scaffold.start, product)
            else:
                odds = np.ones(len(product) + part.last - part.first, np.float32)
                self.multiply_by_odds(table, part.first - scaffold.start, odds)
                multiply_by_smoothed(odds, part.chances, product)
        return product

    def multiply_by_odds(self, table: Floats, lead: int, product: Floats) -> None:
        """Multiply each value by the table's entry for the word `lead` letters further on."""
        _multiply_by_entries(self.words[lead:], table, _shift(table), product)


class Basis:
    """Packed sequences, laid out for evaluating many scaffolds."""

    def __init__(self, codes: Codes, offsets: Ints) -> None:
        self.count = len(offsets) - 1
        firsts = np.unique(offsets[:-1] // _BLOCK_LETTERS, return_index=True)[1]
        bounds = pairwise([*firsts.tolist(), self.count])
        self.blocks = [Block(codes, offsets[first : end + 1], first) for first, end in bounds]
        self._shares: dict[tuple[int, Place], Floats] = {}

    def shares(self, scaffold: Scaffold) -> Floats:
        """One over each record's number of anchors; NaN where it has none."""
        key = scaffold.span, scaffold.place
        if key not in self._shares:
            anchors = np.zeros(self.count, np.int64)
            for block in self.blocks:
                np.add.at(anchors, block.records, block.anchors(scaffold)[1])
            self._shares[key] = 1 / np.where(anchors > 0, anchors, np.nan).astype(np.float32)
        return self._shares[key]

    def values(self, scaffolds: Sequence[Scaffold]) -> Floats:
        """φ as float32, scaffold × record."""
        values = np.empty((len(scaffolds), self.count), np.float32)
        by_width: dict[int, list[int]] = {}
        for index, scaffold in enumerate(scaffolds):
            if scaffold.lone:
                by_width.setdefault(scaffold.span, []).append(index)
            else:
                values[index] = self.means(scaffold, part_tables(scaffold))
        for indices in by_width.values():
            for batch in chunks(len(indices), _BATCH):
                values[indices[batch]] = self._lone_values([scaffolds[i] for i in indices[batch]])
        return values

    def means(self, scaffold: Scaffold, tables: Sequence[Floats]) -> Floats:
        """φ of a scaffold whose matrices have these tables of odds."""
        sums = np.zeros(self.count, np.float32)
        for block in self.blocks:
            _sum_terms(block.terms(scaffold, tables), *block.anchors(scaffold), block.records, sums)
        return sums * self.shares(scaffold)

    def _lone_values(self, scaffolds: Sequence[Scaffold]) -> Floats:
        """Lone matrices of one width share a table, so all of them cost one vector add a letter."""
        lanes, first = len(scaffolds) + -len(scaffolds) % _LANES, scaffolds[0]
        matrices = np.zeros((first.span, RNA.size, lanes))
        matrices[..., : len(scaffolds)] = np.stack([s.parts[0].matrix for s in scaffolds], axis=-1)
        table, sums = odds_table(matrices), np.zeros((self.count, lanes), np.float32)
        for block in self.blocks:
            _sum_rows(block.words, table, _shift(table), *block.anchors(first), block.records, sums)
        return sums.T[: len(scaffolds)] * self.shares(first)


def odds_table(matrix: Floats) -> Floats:
    """4^width · W(word) for every word. Axes after position and letter are kept."""
    table = np.ones((1, *matrix.shape[2:]), np.float32)
    for column in (RNA.size * matrix[::-1]).astype(np.float32):
        table = (column[:, None] * table).reshape(-1, *matrix.shape[2:])
    return table


def part_tables(scaffold: Scaffold) -> list[Floats]:
    return [odds_table(part.matrix) for part in scaffold.parts]


def _shift(table: Floats) -> int:
    """The bits to drop from a word of `MAX_WIDTH` letters to index the table."""
    return 2 * MAX_WIDTH + 1 - len(table).bit_length()


# The kernels index slices from zero: Numba then drops its test for negative indices, and the
# loops vectorise.


@kernel
def _multiply_by_entries(words: Array, table: Floats, shift: int, product: Floats) -> None:
    for i in range(len(product)):
        product[i] *= table[np.uint32(words[i] >> (shift & 15))]


@kernel
def multiply_by_smoothed(values: Floats, chances: Floats, product: Floats) -> None:
    """`product[i] *= chances @ values[i:]`, rounded alike wherever `i` lies."""
    sums = np.empty(_TILE, np.float32)
    for first in range(0, len(product), _TILE):
        tile = product[first : first + _TILE]
        for i in range(len(tile)):
            sums[i] = 0
        # Four steps at a time, since each store must wait for the one before it.
        for step in range(0, len(chances) - 3, 4):
            a, b, c, d = chances[step], chances[step + 1], chances[step + 2], chances[step + 3]
            near = values[first + step :]
            for i in range(len(tile)):
                sums[i] += (a * near[i] + b * near[i + 1]) + (c * near[i + 2] + d * near[i + 3])
        for step in range(len(chances) // 4 * 4, len(chances)):
            a, near = chances[step], values[first + step :]
            for i in range(len(tile)):
                sums[i] += a * near[i]
        for i in range(len(tile)):
            tile[i] *= sums[i]


@vector_kernel
def _sum_terms(terms: Floats, starts: Ints, counts: Ints, records: Ints, sums: Floats) -> None:
    for stretch in range(len(starts)):
        own, total = terms[starts[stretch] :], 0.0
        for i in range(counts[stretch]):
            total += own[i]
        sums[records[stretch]] += total


@kernel
def _sum_rows(
    words: Array, table: Floats, shift: int, starts: Ints, counts: Ints, records: Ints, sums: Floats
) -> None:
    drop = shift & 15
    for stretch in range(len(starts)):
        own, count, record = words[starts[stretch] :], counts[stretch], records[stretch]
        # Four rows at a time, since each store must wait for the one before it.
        for i in range(0, count - 3, 4):
            a, b = np.uint32(own[i] >> drop), np.uint32(own[i + 1] >> drop)
            c, d = np.uint32(own[i + 2] >> drop), np.uint32(own[i + 3] >> drop)
            for j in range(table.shape[1]):
                sums[record, j] += (table[a, j] + table[b, j]) + (table[c, j] + table[d, j])
        for i in range(count - count % 4, count):
            a = np.uint32(own[i] >> drop)
            for j in range(table.shape[1]):
                sums[record, j] += table[a, j]
