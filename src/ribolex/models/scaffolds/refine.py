"""Improving one matrix: by Newton's method given the whole model, or from its sites' letters.

φ is linear in each column of each matrix, so a column's four letters act as four more basis
functions, and the machine can say how best to mix them.
"""

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Floats, Ints
from ribolex.core.jit import vector_kernel
from ribolex.core.motif import information
from ribolex.models.scaffolds.basis import Basis, multiply_by_smoothed, part_tables
from ribolex.models.scaffolds.rvm import RelevanceMachine
from ribolex.models.scaffolds.scaffold import (
    MAX_SPAN,
    MAX_WIDTH,
    PlacedMatrix,
    Scaffold,
    floored_matrix,
)

_COLUMNS = 16
"""Columns that are looked at: the matrix's own, and those on either side."""
_FLANK = 4
_STEP_VARIANCE = 0.3
"""The prior variance of the relative change in a letter of probability 1/4."""
_SIGNIFICANT = 6.0
"""The χ² that a column needs in order to change."""
_FLAT, _FLAT_AT_SITES = 0.01, 0.2
"""Bits below which an outer column is dropped: after a Newton step, and among sites' letters."""
_CERTAIN, _VAGUE = 1.5, 1.2
"""Bits over which the sites' letter is all but certain, and under which a column is vague."""
_ONE_HOT = np.eye(RNA.size + 1, RNA.size, dtype=np.uint8).view(np.uint32).ravel()


def letter_slopes(basis: Basis, scaffold: Scaffold, index: int) -> Floats:
    """The share of φ owed to each letter at each column of one matrix: (column, letter) × record.

    Columns start `_FLANK` before the matrix. It is the derivative of φ by the letter's log-odds.
    """
    part, tables = scaffold.parts[index], part_tables(scaffold)
    lead, slack = part.first - scaffold.start, part.last - part.first
    slopes = np.zeros((basis.count, _COLUMNS * RNA.size), np.float32)
    for block in basis.blocks:
        others = block.terms(scaffold, tables, without=index) * block.fits(scaffold)
        sites = np.ones(len(others) + slack, np.float32)
        block.multiply_by_odds(tables[index], lead, sites)
        multiply_by_smoothed(np.pad(others, slack), part.chances[::-1].copy(), sites)
        starts, counts = block.anchors(scaffold)
        letters = np.pad(block.codes, (_FLANK, MAX_SPAN), constant_values=RNA.size)[lead:]
        one_hot = _ONE_HOT.take(letters).view(np.uint8)
        _sum_letters(sites, one_hot, starts, counts + slack * (counts > 0), block.records, slopes)
    return slopes.T * basis.shares(scaffold)


@vector_kernel
def _sum_letters(
    sites: Floats, one_hot: Codes, starts: Ints, counts: Ints, records: Ints, slopes: Floats
) -> None:
    for stretch in range(len(starts)):
        own, total, count = sites[starts[stretch] :], slopes[records[stretch]], counts[stretch]
        # Two sites at a time, since each store must wait for the one before it.
        for i in range(0, count, 2):
            a, b = own[i], own[i + 1] if i + 1 < count else np.float32(0)
            window = one_hot[4 * (starts[stretch] + i) :]
            for j in range(len(total)):
                total[j] += a * np.float32(window[j]) + b * np.float32(window[j + 4])


def refinements(
    basis: Basis, machine: RelevanceMachine, scaffold: Scaffold, index: int, coefficient: float
) -> list[Scaffold]:
    """Scaffolds a step away in one matrix. `coefficient` is the log-odds of a unit of φ."""
    slopes, part = letter_slopes(basis, scaffold, index), scaffold.parts[index]
    found = _trimmed(scaffold, index, _at_sites(slopes, machine, coefficient), _FLAT_AT_SITES)
    missing = np.isnan(slopes[0])
    slopes[:, missing] = 0
    slopes -= slopes.sum(axis=1, keepdims=True) / np.float32(max((~missing).sum(), 1))
    slopes[:, missing] = 0
    factors = machine.factors(slopes * np.float32(coefficient))
    for matrix in _newton_steps(_with_flanks(part), part.width, *factors):
        found += _trimmed(scaffold, index, matrix, _FLAT)
    return found


def completions(
    basis: Basis, machine: RelevanceMachine, scaffold: Scaffold, index: int, coefficient: float
) -> list[Scaffold]:
    """The scaffold with the letters of its sites, if they are all but certain where it is vague."""
    matrix = _at_sites(letter_slopes(basis, scaffold, index), machine, coefficient)
    vague = information(_with_flanks(scaffold.parts[index])) < _VAGUE
    incomplete = (vague & (information(matrix) > _CERTAIN)).any()
    return _trimmed(scaffold, index, matrix, _FLAT_AT_SITES) if incomplete else []


def _with_flanks(part: PlacedMatrix) -> Floats:
    matrix = np.full((_COLUMNS, RNA.size), 1 / RNA.size)
    matrix[_FLANK : _FLANK + part.width] = part.matrix
    return matrix


def _at_sites(slopes: Floats, machine: RelevanceMachine, coefficient: float) -> Floats:
    """The frequencies of letters at a matrix's sites, in the class that its scaffold favours."""
    favoured = ((machine.targets > 0.5) == (coefficient > 0)) & ~np.isnan(slopes[0])
    return floored_matrix(slopes[:, favoured].sum(axis=1, dtype=float).reshape(_COLUMNS, RNA.size))


def _trimmed(scaffold: Scaffold, index: int, matrix: Floats, flat: float) -> list[Scaffold]:
    """The scaffold with the best columns that one matrix can hold, unless all are flat."""
    bits, part = information(matrix), scaffold.parts[index]
    first = int(np.convolve(bits, np.ones(MAX_WIDTH), "valid").argmax())
    kept = (first + np.flatnonzero(bits[first : first + MAX_WIDTH] > flat)).tolist()
    if not kept:
        return []
    new = PlacedMatrix(matrix[kept[0] : kept[-1] + 1], part.offset + kept[0] - _FLANK, part.spread)
    return [scaffold.with_part(index, new)]


def _newton_steps(matrix: Floats, width: int, sparsity: Floats, quality: Floats) -> list[Floats]:
    """The matrix after a step in the best column, and after one and two in all significant ones."""
    sparsity = sparsity + np.diag(RNA.size * np.maximum(matrix.ravel(), 0.02) / _STEP_VARIANCE)
    columns = _columns_to_change(sparsity, quality, width)
    found = []
    for chosen, stride in [(columns[:1], 1), (columns, 1), (columns, 2)][len(columns) < 2 :]:
        steps, cells = np.zeros(matrix.size), _cells(chosen)
        steps[cells] = stride * np.linalg.solve(sparsity[np.ix_(cells, cells)], quality[cells])
        factors = np.where(steps > 0, 1 + steps, np.exp(np.minimum(steps, 0)))
        found.append(floored_matrix(matrix * factors.reshape(matrix.shape)))
    return found


def _cells(columns: list[int]) -> Ints:
    return np.arange(_COLUMNS * RNA.size).reshape(_COLUMNS, -1)[columns].ravel()


def _columns_to_change(sparsity: Floats, quality: Floats, width: int) -> list[int]:
    """The best column, and then each that is significant given those before, within the width."""
    chosen: list[int] = []
    low, high = _FLANK, _FLANK + width - 1
    every = np.arange(_COLUMNS)
    while True:
        blocks = sparsity.reshape(_COLUMNS, RNA.size, _COLUMNS, RNA.size)[every, :, every]
        pulls = quality.reshape(_COLUMNS, RNA.size, 1)
        merit = (pulls * np.linalg.solve(blocks + 1e-6 * np.eye(RNA.size), pulls)).sum(axis=(1, 2))
        merit[(np.maximum(every, high) - np.minimum(every, low) >= MAX_WIDTH)] = -1
        merit[chosen] = -1
        column = int(merit.argmax())
        if chosen and merit[column] < _SIGNIFICANT:
            return chosen
        chosen.append(column)
        low, high, cells = min(low, column), max(high, column), _cells([column])
        share = np.linalg.solve(blocks[column], sparsity[cells]).T
        sparsity, quality = sparsity - share @ sparsity[cells], quality - share @ quality[cells]
