"""Row distributions. Every column has mean 0 and variance 1, and a draw costs O(nd)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix

BLOCK_SIZE = 5


class Distribution(NamedTuple):
    """`draw(rng, n, d, parameter)` gives n independent rows, and `variance(w, parameter)` that of `x @ w`."""

    draw: Callable[[np.random.Generator, int, int, float], Matrix]
    description: str
    parameter: str = ""  # the argument of make_problem that it takes, if any
    default: float = 0.0
    variance: Callable[[Array, float], Array] = lambda w, _: np.einsum("...j,...j", w, w)


def _gaussian(rng: np.random.Generator, n: int, d: int, _: float) -> Array:
    return rng.standard_normal((n, d))


def _rademacher(rng: np.random.Generator, n: int, d: int, _: float) -> Array:
    return np.where(rng.integers(2, size=(n, d), dtype=np.bool_), 1.0, -1.0)


def _toeplitz(rng: np.random.Generator, n: int, d: int, correlation: float) -> Array:
    from scipy.signal import lfilter  # slow to import, and no other design needs it

    innovation = np.sqrt(1 - correlation**2)
    shocks = rng.standard_normal((n, d))
    shocks[:, 0] /= innovation
    return lfilter([innovation], [1, -correlation], shocks, axis=1)


def _share_factors(rng: np.random.Generator, n: int, d: int, correlation: float, width: int) -> Array:
    X = rng.normal(0, np.sqrt(1 - correlation), (n, d))
    factors = rng.normal(0, np.sqrt(correlation), (n, -(-d // width)))
    X += factors[:, np.arange(d) // width]
    return X


def _equicorrelated(rng: np.random.Generator, n: int, d: int, correlation: float) -> Array:
    return _share_factors(rng, n, d, correlation, d)


def _blocks(rng: np.random.Generator, n: int, d: int, correlation: float) -> Array:
    return _share_factors(rng, n, d, correlation, BLOCK_SIZE)


def _sparse(rng: np.random.Generator, n: int, d: int, density: float) -> Matrix:
    count = rng.binomial(n * d, density)
    rows, columns = np.divmod(rng.choice(n * d, count, replace=False), d)
    index = np.int32 if max(n, d, count) < 2**31 else np.int64
    values = rng.normal(0, density**-0.5, count)
    return sparse.csr_array((values, (rows.astype(index), columns.astype(index))), shape=(n, d))


def _toeplitz_variance(w: Array, correlation: float) -> Array:
    from scipy.signal import lfilter

    return np.einsum("...j,...j", w, 2 * lfilter([1], [1, -correlation], w) - w)


def _shared_variance(w: Array, correlation: float, width: int = 2**62) -> Array:
    sums = np.add.reduceat(w, np.arange(0, w.shape[-1], width), axis=-1)
    return (1 - correlation) * np.einsum("...j,...j", w, w) + correlation * np.einsum("...j,...j", sums, sums)


DESIGNS = {
    "gaussian": Distribution(_gaussian, "independent N(0, 1) entries"),
    "rademacher": Distribution(_rademacher, "independent +1 or -1 entries"),
    "toeplitz": Distribution(_toeplitz, "columns i and j correlate at r^|i-j|", "correlation", 0.6, _toeplitz_variance),
    "equicorrelated": Distribution(
        _equicorrelated, "all columns share one factor; violates RIP", "correlation", 0.5, _shared_variance
    ),
    "blocks": Distribution(
        _blocks,
        f"blocks of {BLOCK_SIZE} near-duplicate columns; violates RIP",
        "correlation",
        0.95,
        partial(_shared_variance, width=BLOCK_SIZE),
    ),
    "sparse": Distribution(_sparse, "a SciPy sparse array with Gaussian entries", "density", 0.01),
}
