"""Arrays in the forms that kernels take."""

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix
from sparsebench.engines.threads import ranges
from sparsebench.kernels.vectors import all_moderate

CHUNK = 1 << 17  # entries in a temporary that should stay in cache
_LEAST_ROWS = 1024  # in a chunk; with fewer, adding up the chunks' Gram matrices costs as much as forming them


def row_chunks(n_rows: int, width: int) -> list[slice]:
    """Ranges of rows, over which to sum a Gram matrix of `width` columns."""
    return [slice(*part) for part in ranges(n_rows, -(-n_rows // max(CHUNK // max(width, 1), _LEAST_ROWS)))]


def holds_integers(X: Matrix) -> bool:
    """Whether X is of an integer type or bool. It is then finite, and computed on in float64."""
    return bool(X.dtype.kind in "biu")


def as_numbers(X: Matrix) -> Matrix:
    """X, or if it is bool a view of it as uint8, which needs no kernels of its own."""
    if X.dtype != bool:
        return X
    if sparse.issparse(X):
        return type(X)((X.data.view(np.uint8), X.indices, X.indptr), shape=X.shape)
    return X.view(np.uint8)


def read_only(array: Array) -> Array:
    """A read-only view. Numba would otherwise compile once for writable input and once for the rest."""
    view = array.view()
    view.flags.writeable = False
    return view


def without_duplicates(X: Matrix) -> Matrix:
    """Sparse X in canonical form; a copy, if it is not so already."""
    if not X.has_canonical_format:
        X = X.astype(float) if holds_integers(X) else X.copy()  # a sum could overflow a small integer
        X.sum_duplicates()
    return X


def is_moderate(X: Matrix) -> bool:
    """Whether the squares of X's entries have a finite sum. It is twice as fast as scikit-learn's check."""
    return holds_integers(X) or all_moderate(read_only((X.data if sparse.issparse(X) else X).ravel("K")))
