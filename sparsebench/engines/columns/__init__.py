"""X behind one interface, however it is stored. See `interface.py`."""

from scipy.sparse import issparse

from sparsebench.common import Matrix
from sparsebench.engines.arrays import as_numbers
from sparsebench.engines.columns.dense import DenseColumns
from sparsebench.engines.columns.interface import Columns
from sparsebench.engines.columns.mapped import MappedColumns
from sparsebench.engines.columns.sparse import SparseColumns
from sparsebench.engines.slabs import is_mapped


def columns_of(X: Matrix) -> Columns:
    """The columns of a contiguous or memory-mapped array, or of a canonical CSC array. X is neither read nor copied."""
    X = as_numbers(X)
    if issparse(X):
        return SparseColumns(X)
    return MappedColumns(X) if is_mapped(X) else DenseColumns(X)
