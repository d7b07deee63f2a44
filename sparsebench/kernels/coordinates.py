"""Four views of a least-squares problem, one coordinate at a time.

Each has a `state` that is an affine function of w, `correlation(j)` (column j times the residual),
`move(j, step)` for `w[j] += step`, and `loss(w)`, the squared norm of the residual.
"""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import method
from sparsebench.kernels.vectors import add, dot

correlation, move, loss = method("correlation"), method("move"), method("loss")


class GramView(NamedTuple):
    """The state is `z - gram @ w`."""

    state: Array
    gram: Array
    z: Array
    null: float

    def correlation(self, j: int) -> float:
        return self.state[j]

    def move(self, j: int, step: float) -> None:
        add(self.state, -step, self.gram[j])

    def loss(self, w: Array) -> float:
        return self.null - dot(w, self.z) - dot(w, self.state)


class DenseView(NamedTuple):
    """The state is the residual. `columns` holds a column in each row."""

    state: Array
    columns: Array

    def correlation(self, j: int) -> float:
        return dot(self.columns[j], self.state)

    def move(self, j: int, step: float) -> None:
        add(self.state, -step, self.columns[j])

    def loss(self, w: Array) -> float:
        return dot(self.state, self.state)


class SparseView(NamedTuple):
    """CSC columns that are not centred. The state is their residual, followed by `shift @ w`."""

    state: Array
    data: Array
    indices: Array
    indptr: Array
    shift: Array

    def correlation(self, j: int) -> float:
        total = self.shift[j] * self.state[-1]
        for k in range(np.uint64(self.indptr[j]), np.uint64(self.indptr[j + 1])):
            total += self.data[k] * self.state[np.uint64(self.indices[k])]
        return total

    def move(self, j: int, step: float) -> None:
        for k in range(np.uint64(self.indptr[j]), np.uint64(self.indptr[j + 1])):
            self.state[np.uint64(self.indices[k])] -= step * self.data[k]
        self.state[-1] += step * self.shift[j]

    def loss(self, w: Array) -> float:
        return dot(self.state, self.state) - 2.0 * self.state[-1] ** 2


class IntegerView(NamedTuple):
    """Small integers. The state is the residual, and column j is `(stored[j] - offset[j]) * scale[j] * root`."""

    state: Array
    stored: Array
    offset: Array
    scale: Array
    root: Array

    def correlation(self, j: int) -> float:
        column, offset, total = self.stored[j], self.offset[j], 0.0
        for i in range(column.size):
            total += (column[i] - offset) * (self.root[i] * self.state[i])
        return total * self.scale[j]

    def move(self, j: int, step: float) -> None:
        column, offset, factor = self.stored[j], self.offset[j], step * self.scale[j]
        for i in range(column.size):
            self.state[i] -= (column[i] - offset) * (factor * self.root[i])

    def loss(self, w: Array) -> float:
        return dot(self.state, self.state)
