import numpy as np
import pytest

from ribolex.models.layers import dot_products


@pytest.mark.parametrize(("rows", "columns", "depth"), [(1, 1, 1), (7, 223, 36), (64, 6, 289)])
def test_products_are_right_and_the_same_wherever_a_row_lies(rng, rows, columns, depth):
    left, right = rng.normal(size=(rows, depth)), rng.normal(size=(columns, depth))
    products, order = dot_products(left, right), rng.permutation(rows)[: rows // 2 + 1]
    np.testing.assert_allclose(products, left @ right.T, atol=1e-4)
    assert np.array_equal(dot_products(left[order], right), products[order])
