"""Columns under new row weights: each row times `scale`, and each column less its part along the unit vector `root`."""

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import kernel


@kernel
def reweigh_dense(columns: Array, scale: Array, root: Array, shift: Array) -> None:
    """In place, for a row of `columns` each. `shift` holds those parts."""
    for j in range(len(columns)):
        for i in range(scale.size):
            columns[j, i] = columns[j, i] * scale[i] - shift[j] * root[i]


@kernel
def reweigh_sparse(data: Array, indices: Array, indptr: Array, scale: Array, root: Array) -> tuple[Array, Array, Array]:
    """The scaled entries, the parts that are yet to be taken from the columns, and their squared norms after that."""
    scaled, shift, norms = np.empty(data.size), np.empty(indptr.size - 1), np.empty(indptr.size - 1)
    for j in range(shift.size):
        along = squares = 0.0
        for k in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
            i = np.uint64(indices[k])
            scaled[k] = data[k] * scale[i]
            along, squares = along + scaled[k] * root[i], squares + scaled[k] ** 2
        shift[j], norms[j] = along, max(squares - along**2, 1e-14 * squares)
    return scaled, shift, norms
