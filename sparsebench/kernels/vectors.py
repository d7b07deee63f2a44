"""Vector loops. They compile many times faster than NumPy expressions do, and allocate nothing."""

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel


@helper
def dot(a: Array, b: Array) -> float:
    """The inner product over the length of `a`, summed in float64."""
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@helper
def dot4(a: tuple[float, ...], b: tuple[float, ...]) -> float:
    """The inner product of two tuples of four."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@helper
def add(out: Array, factor: float, a: Array) -> None:
    """`out += factor * a`, over the length of `out`."""
    for i in range(out.size):
        out[i] += factor * a[i]


@helper
def assign(out: Array, a: Array) -> None:
    """`out[:] = a`, over the length of `out`."""
    for i in range(out.size):
        out[i] = a[i]


@helper
def add_rows(out: Array, factor: float, gram: Array, w: Array, negligible: float) -> None:
    """`out += factor * w @ gram`, reading only the rows of coefficients larger than `negligible`."""
    p = q = r = -1  # rows that wait for a fourth, since the loads and stores of `out` are the cost
    for j in range(w.size):
        if abs(w[j]) <= negligible:
            continue
        if p < 0:
            p, q, r = q, r, j
        else:
            weights = (factor * w[p], factor * w[q], factor * w[r], factor * w[j])
            a, b, c, d = gram[p], gram[q], gram[r], gram[j]
            for i in range(out.size):
                out[i] += dot4(weights, (a[i], b[i], c[i], d[i]))
            p = q = r = -1
    for j in (p, q, r):
        if j >= 0:
            add(out, factor * w[j], gram[j])


@helper
def subtract_product(out: Array, z: Array, gram: Array, w: Array) -> None:
    """`out = z - gram @ w`, at a cost in proportion to the non-zeros of w."""
    assign(out, z)
    add_rows(out, -1.0, gram, w, 0.0)


@helper
def fill(out: Array, value: float) -> None:
    """`out[:] = value`."""
    for i in range(out.size):
        out[i] = value


@helper
def shrink(value: float, threshold: float, positive: bool) -> float:
    """Soft thresholding; with `positive`, negative values go to zero."""
    return max(value - threshold, 0.0) + (0.0 if positive else min(value + threshold, 0.0))


@kernel
def all_moderate(values: Array) -> bool:
    """Whether the sum of squares is finite, with room to spare."""
    total, gap = 0.0, values.size // 4  # four streams read memory faster than one
    a, b, c, d = values[:gap], values[gap:], values[2 * gap :], values[3 * gap :]
    for i in range(gap):
        total += np.float64(a[i]) ** 2 + np.float64(b[i]) ** 2 + np.float64(c[i]) ** 2 + np.float64(d[i]) ** 2
    for i in range(4 * gap, values.size):
        total += np.float64(values[i]) ** 2
    return total < 1e290
