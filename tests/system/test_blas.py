import numpy as np
import pytest

from askspan.system.blas import multiply_matrices


@pytest.mark.parametrize("shape", [(0, 4, 3), (3, 0, 4), (5, 8, 3), (100, 192, 64), (3, 1024, 512)])
def test_blocked_product_equals_matmul(shape):
    row_count, inner_size, column_count = shape
    generator = np.random.default_rng(0)
    left = generator.random((row_count, inner_size), np.float32)
    right = generator.random((inner_size, column_count), np.float32)
    np.testing.assert_allclose(multiply_matrices(left, right), left @ right, rtol=1e-5, strict=True)
