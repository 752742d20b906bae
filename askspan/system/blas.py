"""Matrix products that stay on the calling thread."""

import numpy as np
from numpy.typing import NDArray

MAX_SINGLE_THREADED_MULTIPLICATIONS = 1 << 18
"""OpenBLAS wakes its thread pool for a larger product, and those threads then busy-wait and compete with inference."""


def multiply_matrices(left: NDArray[np.float32], right: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return `left @ right`, computed in blocks of rows that BLAS does not parallelize."""
    block_size = max(1, MAX_SINGLE_THREADED_MULTIPLICATIONS // max(1, right.size))
    if len(left) <= block_size:
        return np.asarray(left @ right)
    return np.concat([left[start : start + block_size] @ right for start in range(0, len(left), block_size)])
