"""X behind one interface, however it is stored. See `interface.py`."""

from scipy.sparse import issparse

from sparsebench.common import Matrix
from sparsebench.engines.columns.dense import DenseColumns
from sparsebench.engines.columns.interface import Columns
from sparsebench.engines.columns.sparse import SparseColumns


def columns_of(X: Matrix) -> Columns:
    """The columns of a contiguous array or a canonical CSC array. X is neither read nor copied."""
    return SparseColumns(X) if issparse(X) else DenseColumns(X)
