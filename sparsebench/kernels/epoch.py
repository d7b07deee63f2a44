"""The sums that `OnlineSparseRegressor` takes over an epoch, during which its model is fixed."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.stream import SQUARED, loss_slope
from sparsebench.kernels.vectors import dot

ROWS, PULL, SQUARE, ROOT, PREDICTION, GRAM_ROWS = range(6)


class Epoch(NamedTuple):
    """With x a row less `pivot`, and its pull the residual, or minus the slope of the pinball loss."""

    pivot: Array
    active: Array  # the columns that the model may use
    model: Array  # their coefficients, then the intercept
    columns: Array  # rows: the sums of x, of x^2, and of x times the pull
    totals: Array  # rows; the sums of the pull, its square, the root of |residual|, the prediction; Gram rows
    gram: Array  # the lower triangle, of the active columns and a 1, over the epoch's first rows


@helper
def _observe(epoch: Epoch, quantile: float, x: Array, y: float, few: Array) -> float:
    """Add a row to all but the column sums, and return its pull. `few` is scratch that ends with a 1."""
    totals, k = epoch.totals, epoch.active.size
    for m in range(k):
        few[m] = x[epoch.active[m]] - epoch.pivot[epoch.active[m]]
    prediction = dot(few, epoch.model)
    pull = -loss_slope(prediction, y, quantile) * (0.5 if quantile == SQUARED else 1.0)
    totals[ROWS] += 1.0
    totals[PULL] += pull
    totals[SQUARE] += pull * pull
    totals[ROOT] += np.sqrt(abs(y - prediction))
    totals[PREDICTION] += prediction
    if totals[GRAM_ROWS] < 10 * k:  # enough for a rough curvature
        totals[GRAM_ROWS] += 1.0
        for m in range(k + 1):
            value = few[m]
            for n in range(m + 1):
                epoch.gram[m, n] += value * few[n]
    return pull


@kernel
def accumulate(epoch: Epoch, quantile: float, X: Array, y: Array) -> None:
    """Add these rows to the sums."""
    pivot, few = epoch.pivot, np.ones(epoch.model.size)
    first, second, third = epoch.columns[0], epoch.columns[1], epoch.columns[2]
    for i in range(0, y.size, 2):  # two rows a sweep, since the loads and stores of the sums are the cost
        both = i + 1 < y.size
        upper, lower = X[i], X[i + both]
        p = _observe(epoch, quantile, upper, y[i], few)
        q = _observe(epoch, quantile, lower, y[i + 1], few) if both else 0.0
        for j in range(pivot.size):
            a, b = upper[j] - pivot[j], both * (lower[j] - pivot[j])
            first[j] += a + b
            second[j] += a * a + b * b
            third[j] += p * a + q * b


@kernel
def accumulate_sparse(epoch: Epoch, quantile: float, csr: tuple[Array, Array, Array], y: Array, shifted: Array) -> None:
    """As `accumulate`, reading only the stored entries and the `shifted` columns, whose pivot is not zero."""
    (data, indices, indptr), pivot, sums = csr, epoch.pivot, epoch.columns
    x, few = np.zeros(pivot.size), np.ones(epoch.model.size)
    for i in range(y.size):
        for k in range(indptr[i], indptr[i + 1]):
            x[indices[k]] += data[k]
        pull = _observe(epoch, quantile, x, y[i], few)
        for k in range(indptr[i] - shifted.size, indptr[i + 1]):
            stored = k >= indptr[i]
            j = indices[k] if stored else shifted[k - indptr[i]]
            a, x[j] = x[j] - (0.0 if stored else pivot[j]), 0.0  # cleared, so that no column counts twice
            sums[0, j], sums[1, j], sums[2, j] = sums[0, j] + a, sums[1, j] + a * a, sums[2, j] + pull * a
