"""Dense and sparse rows behind the same methods. Throughout, x is a row less a fixed `pivot`."""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import method
from sparsebench.kernels.vectors import assign, dot4

load, column, entry, predict = method("load"), method("column"), method("entry"), method("predict")
count_nonzero = method("count_nonzero")
add_moments_by_fours = method("add_moments_by_fours", otherwise=lambda rows, *args: 0)


class DenseRows(NamedTuple):
    """C-ordered rows. `load(i)` counts the entries of x; the m-th is `entry(i, m)`, in `column(m)`.

    `predict` applies a model, which is its coefficients and then its value at x = 0. They are 0 outside `used`.
    """

    X: Array
    pivot: Array

    def load(self, i: int) -> int:
        return self.pivot.size

    def column(self, m: int) -> int:
        return m

    def entry(self, i: int, m: int) -> float:
        return self.X[i, m] - self.pivot[m]

    def count_nonzero(self, i: int) -> int:
        total = 0
        for j in range(self.pivot.size):
            total += self.X[i, j] != 0.0
        return total

    def predict(self, i: int, count: int, model: Array, used: Array) -> float:
        total = model[-1]
        if 4 * used.size > count:  # a plain loop vectorises
            for j in range(count):
                total += (self.X[i, j] - self.pivot[j]) * model[j]
        else:
            for m in range(used.size):
                k = np.uint64(used[m])
                total += (self.X[i, k] - self.pivot[k]) * model[k]
        return total

    def add_moments_by_fours(self, weights: Array, sums: Array, squares: Array, plain_squares: Array) -> int:
        """`add_moments` for the whole fours of rows, since loading and storing the sums is the cost. Counts them."""
        X, pivot, stop = self.X, self.pivot, weights.size - weights.size % 4
        for i in range(0, stop, 4):
            four = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
            for j in range(pivot.size):
                a, b, c, d = X[i, j] - pivot[j], X[i + 1, j] - pivot[j], X[i + 2, j] - pivot[j], X[i + 3, j] - pivot[j]
                sums[j] += dot4(four, (a, b, c, d))
                squares[j] += dot4(four, (a * a, b * b, c * c, d * d))
                plain_squares[j] += a * a + b * b + c * c + d * d
        return stop


class SparseRows(NamedTuple):
    """Canonical CSR rows. The entries of x are the stored ones and the `shifted` columns.

    Those include every column whose pivot is not 0.
    """

    data: Array
    indices: Array
    indptr: Array
    pivot: Array
    shifted: Array
    columns: Array  # of the loaded row
    values: Array

    def load(self, i: int) -> int:
        shifted, count, place = self.shifted, 0, 0
        if not shifted.size:  # a plain copy vectorises
            start, stop = self.indptr[i], self.indptr[i + 1]
            assign(self.columns[: stop - start], self.indices[start:stop])
            assign(self.values[: stop - start], self.data[start:stop])
            return int(stop - start)
        k, end, beyond = int(self.indptr[i]), self.indptr[i + 1], self.pivot.size
        while k < end or place < shifted.size:  # a merge, so that the columns come in the order of a dense row's
            stored = self.indices[k] if k < end else beyond
            j, value = stored, 0.0
            if place < shifted.size and shifted[place] <= stored:
                j = shifted[place]
                value, place = -self.pivot[j], place + 1
            if j == stored:
                value, k = value + self.data[k], k + 1
            self.columns[count], self.values[count] = j, value
            count += 1
        return count

    def column(self, m: int) -> Any:
        return np.uint64(self.columns[m])

    def entry(self, i: int, m: int) -> float:
        return self.values[m]

    def count_nonzero(self, i: int) -> int:
        total = 0
        for k in range(np.uint64(self.indptr[i]), np.uint64(self.indptr[i + 1])):
            total += self.data[k] != 0.0
        return total

    def predict(self, i: int, count: int, model: Array, used: Array) -> float:
        total = model[-1]
        for m in range(count):
            total += self.values[m] * model[np.uint64(self.columns[m])]
        return total
