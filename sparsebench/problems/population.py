"""A design from the user's own matrix. Its rows, standardised, are the population that a problem is sampled from."""

import weakref
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix

_ROUNDING = 1e-14  # a column that varies by less than this share of its size is constant
_WIDTHS: dict[int, int] = {}  # usable columns, by the id of each live matrix that has been scanned


class Moments(NamedTuple):
    """The mean and the variance of `x @ w`, for one w or a row of them each."""

    mean: Any
    variance: Any


class Population(NamedTuple):
    """Every row of the chosen columns, with variance 1, and the numbers of the rows that test a model."""

    X: Matrix
    held_out: Array

    def moments(self, w: Array) -> Moments:
        """The moments of `x @ w` over the rows."""
        values = self.X @ w.T
        return Moments(values.mean(axis=0), values.var(axis=0))


def sample_population(design: Any, n: int, d: int, rng: np.random.Generator) -> tuple[Matrix, Population]:
    """n rows of d adjacent usable columns, and their population. A larger n keeps the columns and adds rows."""
    X = _as_matrix(design)
    usable = usable_columns(X)
    start = rng.integers(usable.size - d + 1)
    X = _standardised(X[:, usable[start : start + d]])
    order = rng.permutation(X.shape[0])
    return X[order[:n]], Population(X, order[n:] if n < order.size else order)


def usable_columns(X: Matrix) -> Array:
    """Indices of the columns that are not constant."""
    low, high = (
        (ends.toarray() if sparse.issparse(ends) else ends).ravel().astype(float) for ends in (X.min(0), X.max(0))
    )
    if not (is_finite := np.isfinite(low) & np.isfinite(high)).all():
        raise ValueError(
            f"The design has a missing or infinite value in column {is_finite.argmin()} (counting from 0)."
        )
    return np.flatnonzero(high - low > _ROUNDING * np.abs(high))


def check_matrix(design: Any, n: int, d: int) -> None:
    """Refuse a matrix that cannot give n rows and d columns. Its values are scanned on the first call only."""
    shape = getattr(design, "shape", None)
    if shape is None or len(shape) != 2:
        given = type(design).__name__ if shape is None else f"shape {shape}"
        raise ValueError(f"design must be a name, or a 2-D array, sparse matrix or DataFrame; got {given}.")
    if n > shape[0]:
        raise ValueError(f"n_samples ({n}) cannot exceed the design's {shape[0]} rows.")
    if id(design) not in _WIDTHS:
        _WIDTHS[id(design)] = usable_columns(_as_matrix(design)).size
        weakref.finalize(design, _WIDTHS.pop, id(design), None)
    if d > (width := _WIDTHS[id(design)]):
        raise ValueError(f"n_features ({d}) cannot exceed the design's {width} columns that are not constant.")


def forget_scan(design: Any) -> None:
    """Have the next check read the values again, since they may have been changed in place."""
    _WIDTHS.pop(id(design), None)


def _as_matrix(design: Any) -> Matrix:
    if hasattr(design, "columns"):
        import pandas as pd

        for name, dtype in design.dtypes.items():
            if not pd.api.types.is_numeric_dtype(dtype) or pd.api.types.is_complex_dtype(dtype):
                raise ValueError(f"The design must hold real numbers, but column {name!r} holds {dtype}.")
        return design.to_numpy(float, na_value=np.nan)
    X = sparse.csr_array(design) if sparse.issparse(design) else np.asarray(design)
    if X.dtype.kind not in "biuf":
        raise ValueError(f"The design must hold real numbers, not {X.dtype}.")
    return X


def _standardised(X: Matrix) -> Matrix:
    """A copy with columns of variance 1. Dense ones are centred too; centring would fill sparse ones."""
    if not sparse.issparse(X):
        X = np.array(X, dtype=float, order="C")
        X -= X.mean(axis=0)
        X /= X.std(axis=0)
        return X
    from sklearn.utils.sparsefuncs import mean_variance_axis  # slow to import

    X = X.astype(float)
    X.sum_duplicates()
    X.data /= np.sqrt(mean_variance_axis(X, axis=0)[1])[X.indices]
    return X
