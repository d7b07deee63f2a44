"""The product behind `predict`, which also stands in for the search for NaN."""

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import CHUNK, as_numbers, holds_integers, is_moderate, read_only
from sparsebench.engines.slabs import is_by_row, is_mapped, slabs
from sparsebench.engines.threads import over_range, ranges
from sparsebench.kernels.passes import combine_rows
from sparsebench.kernels.predict import dense_product, sparse_product

_FEW = 25  # where under one coefficient in so many is used, picking out their columns beats reading all
_FEW_IN_A_ROW = 100  # the same where rows lie together, and picking one entry reads a cache line of them


def linear_product(X: Matrix, coef: Array) -> Array:
    """`X @ coef` for dense, CSR or CSC X. The result is not all finite if X is not.

    It is float64 whatever X is: in float32, a column with a large mean would swamp the rest.
    """
    X, coef = as_numbers(X), coef.astype(float, copy=False)
    if sparse.issparse(X):
        return _sparse_product(X, coef)
    if holds_integers(X) and _uses_few(coef, _FEW_IN_A_ROW if is_by_row(X) else _FEW):
        return _product_of_used(X, coef)  # there is no NaN to search the other columns for
    if not is_mapped(X):
        return _dense_product(X, coef)
    if is_by_row(X):
        return np.concatenate([_dense_product(slab, coef) for _, slab in slabs(X)])
    return sum((_dense_product(slab.T, coef[part]) for part, slab in slabs(X.T)), np.zeros(len(X)))


def _uses_few(coef: Array, one_in: int = _FEW) -> bool:
    return bool(one_in * np.count_nonzero(coef) < coef.size)


def _product_of_used(X: Array, coef: Array) -> Array:
    """It reads only the columns whose coefficient is not 0, in the order in which they are stored."""
    used, out = np.flatnonzero(coef), np.zeros(len(X))
    n_chunks = 1 + len(X) * used.size // CHUNK
    if is_by_row(X):
        for start, stop in ranges(len(X), n_chunks):
            out[start:stop] = X[np.arange(start, stop)[:, None], used] @ coef[used]
    else:
        for columns in np.array_split(used, max(min(n_chunks, used.size), 1)):
            out += X[:, columns] @ coef[columns]
    return out


def _dense_product(X: Array, coef: Array) -> Array:
    out = np.zeros(len(X))
    if X.flags.c_contiguous:
        over_range(dense_product, (read_only(X), read_only(coef), out), out.size, X.size)
        return out
    if _uses_few(coef) and is_moderate(X):
        return _product_of_used(X, coef)
    if X.dtype != np.float64:  # NumPy's product would convert all of X first
        combine_rows(read_only(X.T), coef[None], out[None])
        return out if is_moderate(X) else np.einsum("ij,j->i", X, coef)
    # BLAS may pass over a column whose coefficient is 0.
    with np.errstate(invalid="ignore"):
        return X @ coef if coef.all() or is_moderate(X) else X @ coef + 0.0 * X.sum(axis=1)


def _sparse_product(X: Matrix, coef: Array) -> Array:
    if not (_uses_few(coef) and is_moderate(X)):
        return X @ coef  # SciPy's product meets every entry
    used = coef != 0
    if X.format != "csr":
        return X[:, np.flatnonzero(used)] @ coef[used]
    csr, out = tuple(map(read_only, (X.data, X.indices, X.indptr))), np.zeros(X.shape[0])
    over_range(sparse_product, (csr, read_only(coef), used, out), out.size, X.size)
    return out
