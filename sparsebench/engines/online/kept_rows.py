"""The rows that a stream keeps, and the point about which it takes its sums."""

from typing import Any

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import CHUNK, read_only
from sparsebench.engines.threads import ranges
from sparsebench.kernels.online.epoch import Batch, add_moments, copy_rows
from sparsebench.kernels.online.rows import DenseRows, SparseRows

DENSE = 0.2  # the share of non-zeros from which an array is quicker than a sparse matrix


class Pivot:
    """A point near the mean row. It is 0 in the `rare` columns, which are mostly zeros, so that they stay so."""

    def __init__(self, values: Array, rare: Array) -> None:
        self.values, self.rare, self._shifted = values, rare, np.flatnonzero(values)

    @classmethod
    def of(cls, X: Matrix, centred: bool) -> "Pivot":
        """That of these rows. A constant column's is exact, and without `centred` all of it is 0."""
        n, d = X.shape
        counts = _column_counts(X)
        rare = 2 * counts <= n
        if not centred or rare.all():
            return cls(np.zeros(d), rare)
        first = cls(np.where(rare, 0.0, (X[:1].toarray() if sparse.issparse(X) else X)[0].astype(float)), rare)
        sums, squares, plain_squares = np.zeros((3, d))
        add_moments(first.rows(X), np.ones(n), sums, squares, plain_squares)
        return cls(np.where(rare, 0.0, first.values + sums / n), rare)

    def rows(self, X: Matrix) -> Any:
        """C-ordered or canonical CSR rows, in the form that kernels take."""
        if not sparse.issparse(X):
            return DenseRows(read_only(X), self.values)
        return sparse_rows(X, self.values, self._shifted)


def sparse_rows(X: Matrix, pivot: Array, shifted: Array) -> SparseRows:
    """Canonical CSR rows, with room to load the longest and an intercept."""
    data, indices, indptr = map(read_only, (X.data, X.indices, X.indptr))
    room = shifted.size + np.diff(indptr).max() + 1
    return SparseRows(data, indices, indptr, pivot, shifted, np.empty(room, np.int64), np.empty(room))


class KeptRows:
    """Rows as they came, each with a weight: 1 for itself, and the rest for the forgotten rows that it stands for."""

    def __init__(self, n_features: int, capacity: int) -> None:
        self.size, self.entries, self.capacity = 0, 0, capacity
        self._notes = np.zeros((capacity, 3))  # each row's target, weight and number of non-zeros
        self._array = np.zeros((capacity if capacity * n_features <= CHUNK else 0, n_features), np.float32)
        self._blocks: list[Matrix] = []  # in place of the array, if the rows are mostly zeros

    @property
    def entries_a_row(self) -> float:
        """The mean number of non-zeros, or 1 if that is more."""
        return max(self.entries / self.size, 1.0)

    def matrix(self) -> Matrix:
        """The rows: a C-ordered array, or CSR."""
        if len(self._blocks) > 1:
            self._blocks = [sparse.vstack(self._blocks, format="csr")]
        return self._blocks[0] if self._blocks else self._array[: self.size]

    def targets(self) -> Array:
        """Their y."""
        return self._notes[: self.size, 0].copy()

    def weights(self) -> Array:
        """Their weights."""
        return self._notes[: self.size, 1].copy()

    def append(self, X: Matrix, batch: Batch, rows: Array) -> None:
        """Copy in these rows of X."""
        start, stop, entries = self.size, self.size + rows.size, batch.entries[rows]
        self.entries += int(entries.sum())
        if self._blocks or (stop > len(self._array) and self.entries < DENSE * stop * X.shape[1]):
            if start and not self._blocks:
                self._blocks, self._array = [sparse.csr_array(self.matrix())], self._array[:0].copy()
            self._blocks += [sparse.csr_array(X[rows[low:high]]) for low, high in _parts(X, rows)]
        else:
            room = len(self._array) if stop <= len(self._array) else max(stop, min(4 * start, self.capacity))
            dtype = np.promote_types(self._array.dtype, X.dtype) if start else X.dtype
            self._array = _resized(self._array, start, room, dtype)
            _copy_rows(X, rows, self._array[start:stop])
        self._notes = _resized(self._notes, start, max(self.capacity, len(self._notes)), np.dtype(float))
        notes, self.size = self._notes[start:stop], stop
        notes[:, 0], notes[:, 1], notes[:, 2] = batch.y[rows], batch.weights[rows], entries

    def reweigh(self, weights: Array) -> None:
        """Set the weights, and remove the rows for which that is 0."""
        rows = np.flatnonzero(weights)
        self._notes[: self.size, 1] = weights
        if self._blocks:
            self._blocks = [self.matrix()[rows]]
        elif rows.size < self.size:
            _copy_rows(self._array, rows, self._array)
        self._notes[: rows.size], self.size = self._notes[rows], rows.size
        self.entries = int(self._notes[: self.size, 2].sum())


def _column_counts(X: Matrix) -> Array:
    """The non-zeros of each column."""
    if not sparse.issparse(X):
        return (X != 0).sum(axis=0, dtype=np.int32)
    return np.bincount(X.indices if X.data.all() else X.indices[X.data != 0], minlength=X.shape[1])


def _parts(X: Matrix, rows: Array) -> list[tuple[int, int]]:
    """Ranges of `rows` that are small enough to copy."""
    return ranges(rows.size, 1 if sparse.issparse(X) else 1 + 4 * rows.size * X.shape[1] // CHUNK)


def _copy_rows(X: Matrix, rows: Array, out: Array) -> None:
    if not sparse.issparse(X):
        copy_rows(read_only(X), rows, out)
        return
    for low, high in ranges(rows.size, 1 + rows.size * X.shape[1] // CHUNK):
        out[low:high] = X[rows[low:high]].toarray()


def _resized(array: Array, used: int, room: int, dtype: np.dtype[Any]) -> Array:
    if room == len(array) and dtype == array.dtype:
        return array
    larger = np.zeros((room, array.shape[1]), dtype)
    larger[:used] = array[:used]
    return larger
