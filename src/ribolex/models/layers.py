"""The layers with which the locator's and the atlas's networks score, without PyTorch.

A sequence's result never depends on the others, even in its last bit. BLAS cannot promise that,
since it rounds a row by where it lies among the rest, and at these sizes it is no faster.
"""

import numpy as np

from ribolex.core.arrays import Codes, Floats
from ribolex.core.jit import vector_kernel

FILTER_WIDTH = 9
POOL = 4
"""Positions that are averaged into one cell."""
LETTER_VECTORS = np.vstack([2 * np.eye(4) - 0.5, np.zeros(4)]).astype(np.float32)
"""Centred, so that an unknown letter, at zero, is the mean of the four."""


class Detectors:
    """The first layer: rectified filters, pooled into cells. A filter is three look-ups."""

    def __init__(self, filters: Floats, biases: Floats) -> None:
        """`filters` is (position × letter) × channel."""
        single = LETTER_VECTORS @ filters.reshape(FILTER_WIDTH, 4, -1)
        first, second, third = (single[i::3] for i in range(3))
        triples = first[:, :, None, None] + second[:, None, :, None] + third[:, None, None, :]
        tables = (triples.reshape(3, 5**3, -1) + biases / 3) / POOL
        self._tables = np.ascontiguousarray(tables, np.float32)

    def cells(self, codes: Codes) -> Floats:
        """Row × cell × channel, for rows of letters. Only whole filters and cells count."""
        count = (codes.shape[1] - FILTER_WIDTH + 1) // POOL
        cells = np.empty((len(codes), count, self._tables.shape[2]), np.float32)
        _detect(codes[:, :-2] * 25 + codes[:, 1:-1] * 5 + codes[:, 2:], self._tables, cells)
        return cells


@vector_kernel
def _detect(triples: Codes, tables: Floats, cells: Floats) -> None:
    for row in range(len(cells)):
        for cell in range(cells.shape[1]):
            own = triples[row, POOL * cell :]
            words = (
                (own[0], own[3], own[6]),
                (own[1], own[4], own[7]),
                (own[2], own[5], own[8]),
                (own[3], own[6], own[9]),
            )
            for i in range(cells.shape[2]):
                total = np.float32(0)
                for place in range(POOL):
                    a, b, c = words[place]
                    total += max(tables[0, a, i] + tables[1, b, i] + tables[2, c, i], np.float32(0))
                cells[row, cell, i] = total


def dot_products(rows: Floats, columns: Floats) -> Floats:
    """`rows @ columns.T` in float32."""
    left, right = (np.ascontiguousarray(each, np.float32) for each in (rows, columns))
    products = np.empty((len(left), len(right)), np.float32)
    _multiply(left, right, products)
    return products


@vector_kernel
def _multiply(rows: Floats, columns: Floats, products: Floats) -> None:
    """Sixteen sums at a time, which stay in registers. An edge repeats its last row or column."""
    last_row, last_column = len(rows) - 1, len(columns) - 1
    for i in range(0, len(rows), 4):
        ii = i, min(i + 1, last_row), min(i + 2, last_row), min(i + 3, last_row)
        a, b, c, d = rows[ii[0]], rows[ii[1]], rows[ii[2]], rows[ii[3]]
        for j in range(0, len(columns), 4):
            jj = j, min(j + 1, last_column), min(j + 2, last_column), min(j + 3, last_column)
            w, x, y, z = columns[jj[0]], columns[jj[1]], columns[jj[2]], columns[jj[3]]
            aw = ax = ay = az = bw = bx = by = bz = np.float32(0)
            cw = cx = cy = cz = dw = dx = dy = dz = np.float32(0)
            for k in range(rows.shape[1]):
                p, q, r, s = w[k], x[k], y[k], z[k]
                aw, ax, ay, az = aw + a[k] * p, ax + a[k] * q, ay + a[k] * r, az + a[k] * s
                bw, bx, by, bz = bw + b[k] * p, bx + b[k] * q, by + b[k] * r, bz + b[k] * s
                cw, cx, cy, cz = cw + c[k] * p, cx + c[k] * q, cy + c[k] * r, cz + c[k] * s
                dw, dx, dy, dz = dw + d[k] * p, dx + d[k] * q, dy + d[k] * r, dz + d[k] * s
            sums = (aw, ax, ay, az), (bw, bx, by, bz), (cw, cx, cy, cz), (dw, dx, dy, dz)
            for row in range(4):
                for column in range(4):
                    products[ii[row], jj[column]] = sums[row][column]
