"""The sums that `OnlineSparseRegressor` takes over an epoch, during which its model is fixed."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, method
from sparsebench.kernels.stream import SQUARED, loss_slope
from sparsebench.kernels.vectors import assign, dot, fill

ROWS, PULL, SQUARE, ROOT, PREDICTION, ENTRIES = range(6)
_GRAM_DEPTH = 10  # entries a column, for each active column: enough for a rough curvature
add_rows = method("add_rows")


class Epoch(NamedTuple):
    """With x a row less `pivot`, and its pull the residual, or minus the slope of the pinball loss."""

    length: int
    pivot: Array
    active: Array  # the columns that the model may use
    model: Array  # their coefficients, then the intercept
    columns: Array  # rows: the sums of x, of x^2, of x times the pull, and of that product's square
    totals: Array  # rows; the sums of the pull, its square, the root of |residual|, the prediction; all `entries`
    gram: Array  # the lower triangle, of the active columns and a 1, over the epoch's first rows
    entries: Array  # how many of those rows each is not zero in


@helper
def _observe(epoch: Epoch, quantile: float, few: Array, y: float) -> float:
    """Add a row to all but the column sums, and return its pull. `few` is its active entries, and a 1."""
    totals, k, prediction = epoch.totals, epoch.active.size, dot(few, epoch.model)
    pull = -loss_slope(prediction, y, quantile) * (0.5 if quantile == SQUARED else 1.0)
    totals[ROWS] += 1.0
    totals[PULL] += pull
    totals[SQUARE] += pull * pull
    totals[ROOT] += np.sqrt(abs(y - prediction))
    totals[PREDICTION] += prediction
    if totals[ENTRIES] < _GRAM_DEPTH * k * (k + 1):
        entries, gram, count = epoch.entries, epoch.gram, 0
        for m in range(k + 1):
            value = few[m]
            if value != 0.0:
                entries[m], count = entries[m] + 1, count + 1
                for n in range(m + 1):
                    gram[m, n] += value * few[n]
        totals[ENTRIES] += count
    return pull


@helper
def _add_pair(sums: Array, pivot: Array, upper: Array, p: float, lower: Array, q: float, both: bool) -> None:
    """Add a row and its pull, and another if `both`. Loading and storing the sums is most of the cost."""
    first, second, third, fourth = sums[0], sums[1], sums[2], sums[3]
    for j in range(pivot.size):
        a, b = upper[j] - pivot[j], both * (lower[j] - pivot[j])
        first[j] += a + b
        second[j] += a * a + b * b
        a, b = p * a, q * b
        third[j] += a + b
        fourth[j] += a * a + b * b


class DenseRows(NamedTuple):
    """C-ordered rows."""

    X: Array
    y: Array

    def add_rows(self, epoch: Epoch, quantile: float, start: int, stop: int) -> None:
        X, pivot, active, few, pulls = self.X, epoch.pivot, epoch.active, np.ones(epoch.model.size), np.zeros(2)
        for i in range(start, stop):
            for m in range(active.size):
                few[m] = X[i, np.uint64(active[m])] - pivot[np.uint64(active[m])]
            second = (i - start) % 2
            pulls[second] = _observe(epoch, quantile, few, self.y[i])
            if second or i + 1 == stop:
                _add_pair(epoch.columns, pivot, X[i - second], pulls[0], X[i], pulls[1], second == 1)


class SparseRows(NamedTuple):
    """CSR rows without duplicates. Only stored entries are read, and the `shifted` columns, whose pivot is not 0."""

    data: Array
    indices: Array
    indptr: Array
    y: Array
    shifted: Array
    places: Array  # of each column among the active ones, and among the shifted ones; else -1

    def add_rows(self, epoch: Epoch, quantile: float, start: int, stop: int) -> None:
        data, indices, shifted, places, sums = self.data, self.indices, self.shifted, self.places, epoch.columns
        empty, few = np.ones(epoch.model.size), np.empty(epoch.model.size)
        pivot, held, apart = np.empty(shifted.size), np.zeros(shifted.size), np.zeros((4, shifted.size))
        for m, j in enumerate(epoch.active):
            empty[m], places[j, 0] = -epoch.pivot[j], m
        for m, j in enumerate(shifted):
            pivot[m] = epoch.pivot[j]
        for i in range(start, stop):
            entries = range(np.uint64(self.indptr[i]), np.uint64(self.indptr[i + 1]))
            assign(few, empty)
            for k in entries:
                if places[np.uint64(indices[k]), 0] >= 0:
                    few[places[indices[k], 0]] += data[k]
            pull = _observe(epoch, quantile, few, self.y[i])
            for k in entries:
                j, x = np.uint64(indices[k]), np.float64(data[k])
                if places[j, 1] >= 0:
                    held[places[j, 1]] = x
                else:
                    sums[0, j], sums[1, j] = sums[0, j] + x, sums[1, j] + x * x
                    sums[2, j], sums[3, j] = sums[2, j] + pull * x, sums[3, j] + (pull * x) ** 2
            _add_pair(apart, pivot, held, pull, held, 0.0, False)
            fill(held, 0.0)
        for j in epoch.active:
            places[j, 0] = -1
        for m, j in enumerate(shifted):
            for row in range(4):
                sums[row, j] += apart[row, m]
