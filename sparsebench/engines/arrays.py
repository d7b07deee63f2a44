"""Arrays in the forms that kernels take."""

from scipy import sparse

from sparsebench.common import Array, Matrix
from sparsebench.kernels.vectors import all_moderate

CHUNK = 1 << 17  # entries in a temporary that should stay in cache


def read_only(array: Array) -> Array:
    """A read-only view. Numba would otherwise compile once for writable input and once for the rest."""
    view = array.view()
    view.flags.writeable = False
    return view


def without_duplicates(X: Matrix) -> Matrix:
    """Sparse X in canonical form; a copy, if it is not so already."""
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def is_moderate(X: Matrix) -> bool:
    """Whether the squares of X's entries have a finite sum. It is twice as fast as scikit-learn's check."""
    return all_moderate(read_only((X.data if sparse.issparse(X) else X).ravel("K")))
