"""The sums that `OnlineSparseRegressor` takes over an epoch, during which its model is fixed."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import kernel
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


@kernel
def accumulate(epoch: Epoch, quantile: float, gram_rows: int, X: Array, y: Array) -> None:
    """Add these rows to the sums."""
    pivot, totals, k = epoch.pivot, epoch.totals, epoch.active.size
    first, second, third, few = epoch.columns[0], epoch.columns[1], epoch.columns[2], np.ones(k + 1)
    pulls = np.empty(2)
    for i in range(0, y.size, 2):  # two rows a sweep, since the loads and stores of the sums are the cost
        pulls[1], other = 0.0, min(i + 1, y.size - 1)
        for row in range(i, other + 1):
            for m in range(k):
                few[m] = X[row, epoch.active[m]] - pivot[epoch.active[m]]
            prediction = dot(few, epoch.model)
            pull = pulls[row - i] = -loss_slope(prediction, y[row], quantile) * (0.5 if quantile == SQUARED else 1.0)
            totals[ROWS] += 1.0
            totals[PULL] += pull
            totals[SQUARE] += pull * pull
            totals[ROOT] += np.sqrt(abs(y[row] - prediction))
            totals[PREDICTION] += prediction
            if totals[GRAM_ROWS] < gram_rows:
                totals[GRAM_ROWS] += 1.0
                for m in range(k + 1):
                    value = few[m]
                    for n in range(m + 1):
                        epoch.gram[m, n] += value * few[n]
        upper, lower, p, q, both = X[i], X[other], pulls[0], pulls[1], float(other - i)
        for j in range(pivot.size):
            a, b = upper[j] - pivot[j], both * (lower[j] - pivot[j])
            first[j] += a + b
            second[j] += a * a + b * b
            third[j] += p * a + q * b
