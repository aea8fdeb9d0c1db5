"""New scaffolds to try: the paper's random start and six moves, and words that the model misses."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Array, Codes, Floats, Ints
from ribolex.core.jit import kernel
from ribolex.core.kmers import kmer_letters
from ribolex.models.scaffolds.basis import Basis
from ribolex.models.scaffolds.scaffold import (
    MAX_WIDTH,
    Place,
    PlacedMatrix,
    Scaffold,
    floored_matrix,
    preferring,
)

_START_WIDTH = 5
_MEAN_GAP = 8


def random_scaffold(rng: Generator) -> Scaffold:
    word = rng.integers(RNA.size, size=_START_WIDTH, dtype=np.uint8)
    return Scaffold.of([PlacedMatrix(preferring(word, rng.uniform(0.6, 0.9)))])


def resample(scaffold: Scaffold, index: int, rng: Generator) -> Scaffold:
    """Draw each column of a matrix from a Dirichlet distribution whose mode it is."""
    part = scaffold.parts[index]
    concentration = np.exp(rng.uniform(np.log(20), np.log(500)))
    matrix = floored_matrix(rng.gamma(1 + concentration * part.matrix))
    return scaffold.with_part(index, replace(part, matrix=matrix))


def shorten(scaffold: Scaffold, index: int, rng: Generator) -> Scaffold:
    """Drop a matrix's first or last column, unless it has no other."""
    part, left = scaffold.parts[index], int(rng.integers(2))
    if part.width == 1:
        return scaffold
    matrix = part.matrix[left : part.width - 1 + left]
    return scaffold.with_part(index, PlacedMatrix(matrix, part.offset + left, part.spread))


def lengthen(scaffold: Scaffold, index: int, rng: Generator) -> Scaffold:
    """Give a matrix a first or last column that favours a random letter."""
    part, left = scaffold.parts[index], int(rng.integers(2))
    column = preferring(rng.integers(RNA.size, size=1, dtype=np.uint8), rng.uniform(0.35, 0.9))
    matrix: Floats = np.vstack([column, part.matrix] if left else [part.matrix, column])
    return scaffold.with_part(index, PlacedMatrix(matrix, part.offset - left, part.spread))


def combine(scaffold: Scaffold, other: Scaffold, rng: Generator) -> Scaffold:
    """Put another scaffold's matrices at a random distance before or after this one's."""
    gap = int(rng.exponential(_MEAN_GAP))
    after = scaffold.start + scaffold.span + gap - other.start
    shift = after if rng.integers(2) else scaffold.start - gap - other.start - other.span
    spread = rng.integers(2) * rng.uniform(0, 0.4 * gap)
    moved = (PlacedMatrix(p.matrix, p.offset + shift, max(p.spread, spread)) for p in other.parts)
    return Scaffold.of([*scaffold.parts, *moved])


def remove(scaffold: Scaffold, index: int, rng: Generator) -> Scaffold:
    """Take one matrix out, unless there is no other."""
    return scaffold.with_part(index) if len(scaffold.parts) > 1 else scaffold


def shift(scaffold: Scaffold, index: int, rng: Generator) -> Scaffold:
    """Alter the centre or the width of a matrix's distribution of positions."""
    part = scaffold.parts[index]
    if len(scaffold.parts) == 1:
        return scaffold
    if rng.integers(2):
        step = rng.normal(0, 0.5 + part.spread / 2)
        offset = part.offset + (step if part.spread else np.sign(step) * np.ceil(abs(step)))
        return scaffold.with_part(index, replace(part, offset=float(offset)))
    spread = (part.spread or 0.7) * float(np.exp(rng.normal(0, 0.4)))
    if spread < 0.3:
        return scaffold.with_part(index, PlacedMatrix(part.matrix, round(part.offset)))
    return scaffold.with_part(index, replace(part, spread=spread))


def mirrored(scaffold: Scaffold) -> list[Scaffold]:
    """A loosely spaced pair, anchored on its other matrix.

    A span must fit whole, so each of the two misses sites at an end where the other finds them.
    """
    if len(scaffold.parts) != 2 or not any(part.spread for part in scaffold.parts):
        return []
    fixed, loose = sorted(scaffold.parts, key=lambda part: part.spread)
    return [
        Scaffold.of(
            [PlacedMatrix(loose.matrix), PlacedMatrix(fixed.matrix, -loose.offset, loose.spread)]
        )
    ]


_ALTERATIONS = (resample, shorten, lengthen, remove, shift)


def sample(scaffold: Scaffold, others: Sequence[Scaffold], rng: Generator) -> Scaffold:
    """One of the six moves, at random. A move that does not apply returns `scaffold` itself."""
    move = rng.integers(len(_ALTERATIONS) + 1)
    if move == len(_ALTERATIONS):
        return combine(scaffold, others[int(rng.integers(len(others)))], rng)
    return _ALTERATIONS[move](scaffold, int(rng.integers(len(scaffold.parts))), rng)


_STRENGTH = 0.94
"""The probability that a proposed matrix gives each letter of its word."""
_HALF = 3
"""The width of each word of a pair."""
_REACH = 45
"""The furthest that a pair's second word starts after its first."""
_WINDOWS = (1, 4, 8, 16)
"""How many neighbouring distances a pair may be spread over."""


class Seeds:
    """Ranks patterns by their sum of residuals, over its standard deviation for rare patterns.

    Random moves cannot find two words that matter only together, since neither is kept on its own.
    """

    def __init__(self, basis: Basis) -> None:
        self._basis = basis
        self._shares = np.nan_to_num(basis.shares(_lone(np.zeros(1, np.uint8))))
        self._word_noise = np.sqrt(_with_wildcards(self._word_sums(self._shares**2), MAX_WIDTH))
        self._pair_noise = [np.sqrt(sums) for sums in self._pair_sums(self._shares**2)]
        patterns = _patterns(MAX_WIDTH)
        sizes = np.where(patterns[:, 0] < RNA.size, (patterns < RNA.size).sum(axis=1), 0)
        self._patterns = patterns
        self._by_size = [np.flatnonzero(sizes == size) for size in range(1, MAX_WIDTH + 1)]
        self._word_rest = np.ones(len(patterns), np.float32)

    def words(self, residuals: Floats, count: int) -> list[Scaffold]:
        """Lone matrices for the `count` best words of each number of letters, N aside."""
        sums = _with_wildcards(self._word_sums(residuals * self._shares), MAX_WIDTH)
        merit = np.abs(sums) / (self._word_noise + 1e-12) * self._word_rest
        best = np.concatenate([same[_best(merit[same], count)] for same in self._by_size])
        # Words that were just tried make way for others, and then recover.
        self._word_rest **= 0.75
        self._word_rest[best] = 0.3
        words = (word[: np.flatnonzero(word < RNA.size)[-1] + 1] for word in self._patterns[best])
        return [_lone(word) for word in words]

    def pairs(self, residuals: Floats, count: int) -> list[Scaffold]:
        """Scaffolds of two matrices for the `count` best spaced pairs."""
        sums = self._pair_sums(residuals * self._shares)
        found = []
        kinds = [(width, window) for width in range(_HALF, 0, -1) for window in _WINDOWS]
        for (width, window), total, noise in zip(kinds, sums, self._pair_noise, strict=True):
            merit = np.abs(total) / (noise + 1e-12)
            starts, merit = merit.argmax(axis=0), merit.max(axis=0)
            for pair in _best(merit, max(count // len(kinds), 1) + (width == _HALF)):
                left, right = kmer_letters(pair, 2 * width).reshape(2, -1)
                offset = _HALF + starts[pair] + (window - 1) / 2
                spread = math.sqrt((window**2 - 1) / 12)
                second = PlacedMatrix(preferring(right, _STRENGTH), float(offset), spread)
                found.append(Scaffold.of([PlacedMatrix(preferring(left, _STRENGTH)), second]))
        return found

    def ends(self, residuals: Floats, count: int) -> list[Scaffold]:
        """Lone matrices, pinned to each end of the records, for the `count` best words there.

        Ends can differ between the classes, as exons' do at splice sites. Without these, the
        machine reads an end as the difference of two nearly equal scaffolds, such as AG less AGN.
        """
        found = []
        for place in (Place.START, Place.END):
            shape = _lone(np.zeros(_HALF, np.uint8), place)
            sums = np.zeros((2, RNA.size**_HALF))
            for block in self._basis.blocks:
                starts, counts = block.anchors(shape)
                words = block.words[starts] >> 2 * (MAX_WIDTH - _HALF)
                np.add.at(sums[0], words, counts * residuals[block.records])
                np.add.at(sums[1], words, counts)
            total, noise = (_with_wildcards(row, _HALF)[:-1] for row in sums)
            best = _best(np.abs(total) / np.sqrt(noise + 1), count)
            found += [_lone(word, place) for word in _patterns(_HALF)[best]]
        return found

    def _word_sums(self, amounts: Floats) -> Floats:
        sums = np.zeros((1, RNA.size**MAX_WIDTH), np.float32)
        self._tally(amounts, sums, half=MAX_WIDTH // 2)
        return sums.ravel()

    def _pair_sums(self, amounts: Floats) -> list[Floats]:
        """For each width of word and each window: nearest distance × pair of words."""
        sums = np.zeros((_REACH - _HALF + 1, RNA.size ** (2 * _HALF)), np.float32)
        self._tally(amounts, sums, half=_HALF)
        tables = []
        for width in range(_HALF, 0, -1):
            kept, dropped = RNA.size**width, RNA.size ** (_HALF - width)
            pairs = sums.reshape(-1, kept, dropped, kept, dropped).sum(axis=(2, 4), dtype=float)
            running = np.cumsum(np.pad(pairs.reshape(len(sums), -1), ((1, 0), (0, 0))), axis=0)
            tables += [running[window:] - running[:-window] for window in _WINDOWS]
        return tables

    def _tally(self, amounts: Floats, sums: Floats, *, half: int) -> None:
        amounts = amounts.astype(np.float32)
        for block in self._basis.blocks:
            halves = block.words >> 2 * (MAX_WIDTH - half)
            _tally_pairs(halves, half, block.starts, block.lengths, amounts[block.records], sums)


@kernel
def _tally_pairs(
    halves: Array, half: int, starts: Ints, lengths: Ints, amounts: Floats, sums: Floats
) -> None:
    """Add each stretch's amount to `sums[gap, pair]` for all its pairs of words."""
    size = 1 << 2 * half
    for gap in range(len(sums)):
        row = sums[gap]
        for stretch in range(len(starts)):
            left, right = halves[starts[stretch] :], halves[starts[stretch] + half + gap :]
            amount = amounts[stretch]
            for i in range(lengths[stretch] - 2 * half - gap + 1):
                row[np.uint32(left[i] * size + right[i])] += amount


def _lone(word: Codes, place: Place = Place.ANYWHERE) -> Scaffold:
    return Scaffold((PlacedMatrix(preferring(word, _STRENGTH)),), place)


def _patterns(width: int) -> Codes:
    """Every word of ACGU and N, in the order of `_with_wildcards`."""
    return np.indices((RNA.size + 1,) * width, np.uint8).reshape(width, -1).T


def _with_wildcards(sums: Floats, width: int) -> Floats:
    """From sums over words to sums over patterns, whose fifth letter stands for any."""
    for position in reversed(range(width)):
        sums = sums.reshape(RNA.size**position, RNA.size, -1)
        sums = np.concatenate([sums, sums.sum(axis=1, keepdims=True)], axis=1)
    return sums.ravel()


def _best(merit: Floats, count: int) -> Ints:
    count = min(count, len(merit))
    return np.sort(np.argpartition(-merit, count - 1)[:count])
