"""`X @ coef`, for the rows `start:stop`."""

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import kernel
from sparsebench.kernels.passes import four_rows


@kernel
def dense_product(X: Array, coef: Array, out: Array, start: int, stop: int) -> None:
    """For C-ordered X. A NaN or an infinity shows in the result, even under a coefficient of 0."""
    gap = (stop - start + 3) // 4
    for i in range(start, start + gap):
        a, b, c, d = four_rows(X, i, gap, 0, coef.size)
        p = q = r = s = 0.0
        for j in range(coef.size):
            p, q, r, s = p + a[j] * coef[j], q + b[j] * coef[j], r + c[j] * coef[j], s + d[j] * coef[j]
        for k, value in enumerate((p, q, r, s)):
            if i + k * gap < stop:
                out[i + k * gap] = value


@kernel
def sparse_product(csr: tuple[Array, ...], coef: Array, used: Array, out: Array, start: int, stop: int) -> None:
    """Adds to `out`. `used` marks the few non-zero coefficients, and stays in cache where they would not."""
    (data, indices, indptr), i = csr, start
    for k in range(np.uint64(indptr[start]), np.uint64(indptr[stop])):
        if used[np.uint64(indices[k])]:
            while indptr[i + 1] <= k:
                i += 1
            out[i] += data[k] * coef[indices[k]]
