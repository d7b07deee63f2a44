"""Exponentials and maxima in a form that vectorises. The library's do not, and are several times slower."""

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel

_TAYLOR = tuple(1.0 / np.prod(np.arange(1.0, k + 1)) for k in range(11, -1, -1))


@helper
def exp_bounded(x: float) -> float:
    """exp(x) for x under 700, to a relative error of 1e-13. Below -700 it stays at exp(-700)."""
    x = max(x, -700.0)
    k = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - k * 0.6931471805599453
    c = _TAYLOR
    high = ((((c[0] * r + c[1]) * r + c[2]) * r + c[3]) * r + c[4]) * r + c[5]
    value = (((((high * r + c[6]) * r + c[7]) * r + c[8]) * r + c[9]) * r + c[10]) * r + c[11]
    return value * from_bits((int(np.int32(k)) + 1023) << 52)


@kernel
def exponentials(values: Array, out: Array, repeats: int) -> None:
    """Take the exponential of each value so many times, as a yardstick for the learners that do so on each row."""
    for repeat in range(repeats):
        for j in range(values.size):
            out[j] = exp_bounded(values[j] - repeat / repeats)


@helper
def to_bits(x: float) -> int:
    """The bit pattern. Those of non-negative numbers sort as the numbers do, and negative ones sort below."""
    return np.float64(x).view(np.int64)  # type: ignore[return-value]


@helper
def from_bits(bits: int) -> float:
    """The inverse of `to_bits`."""
    return np.int64(bits).view(np.float64)
