"""A product of matrices whose rows do not depend on each other, even in their last bit.

BLAS rounds a row differently by where it lies among the others, and is no faster at these sizes.
"""

import numpy as np

from ribolex.core.arrays import Floats
from ribolex.core.jit import vector_kernel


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
