"""What `OnlineSparseRegressor` does with each row during an epoch, while its model is fixed.

A row is either kept, or added to a few sums and forgotten. Throughout, x is a row less a fixed `pivot`, so that a
large mean does not swamp the sums.
"""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.online.rows import add_moments_by_fours, column, count_nonzero, entry, load, predict
from sparsebench.kernels.vectors import dot4

_GOLDEN = (5**0.5 - 1) / 2  # its multiples fill the unit interval more evenly than random draws do
_ORDINARY = 2.0  # standard deviations, up to which a residual or a novelty is no reason to keep a row


class Epoch(NamedTuple):
    """The models, and what decides a row's chance of being kept."""

    models: Array  # a row for the square loss, and perhaps one for the pinball loss
    support: Array  # the columns that they use
    probe: Array  # a model that predicts about 1 in size for rows like those so far, and far more for novel ones
    probed: Array  # its columns
    quantile: float
    deviation: float  # the residuals' standard deviation
    threshold: float  # a row of this priority is sure to be kept


class Forgotten(NamedTuple):
    """Sums over the rows that were not kept."""

    squares: Array  # of x
    gradients: Array  # for each model: of x times the slope, and last of the slope


class Descent(NamedTuple):
    """Normalised stochastic gradient descent on standardised columns."""

    model: Array  # empty while it is not needed
    precision: Array  # one over each column's mean square, or 0; and last 1 if there is an intercept
    steps: Array  # one number


class Batch(NamedTuple):
    """What `sift` reads and writes for each row."""

    y: Array
    weights: Array  # for a forgotten row it becomes 0
    floors: Array  # under its priority
    entries: Array  # set to its number of non-zeros, if it is kept


@helper
def pinball_slope(residual: Any, quantile: float, deviation: float) -> Any:
    """Minus the pinball loss's derivative. Its jump is a steep ramp, lest rounding decide the side of tied rows."""
    return np.minimum(np.maximum(residual / (1e-4 * deviation), quantile - 1.0), quantile)


@helper
def priority(weight: Any, novelty: Any, surprise: Any, floor: Any) -> Any:
    """A row's weight, and more if the probe's prediction or the standardised residual is large."""
    importance = (np.maximum(np.abs(novelty), np.abs(surprise)) / _ORDINARY) ** 2
    return np.maximum(weight * np.maximum(importance, 1.0), floor)


@helper
def _add_row(rows: Any, i: int, count: int, slope: float, gradient: Array, squares: Array) -> None:
    for m in range(count):
        j, x = column(rows, m), entry(rows, i, m)
        gradient[j] += slope * x
        squares[j] += x * x
    gradient[-1] += slope


@helper
def _add_slope(rows: Any, i: int, count: int, slope: float, gradient: Array) -> None:
    for m in range(count):
        gradient[column(rows, m)] += slope * entry(rows, i, m)
    gradient[-1] += slope


@helper
def _descend(rows: Any, i: int, count: int, y: float, descent: Descent) -> float:
    """Take a step on the row, and return its residual beforehand."""
    model, precision = descent.model, descent.precision
    norm, residual = precision[-1], y - model[-1]
    for m in range(count):
        j, x = column(rows, m), entry(rows, i, m)
        norm, residual = norm + x * x * precision[j], residual - x * model[j]
    _step(rows, i, count, residual, norm, descent)
    return residual


@helper
def _add_row_and_descend(
    rows: Any, i: int, count: int, slope: float, gradient: Array, squares: Array, y: float, descent: Descent
) -> None:
    """`_add_row` and `_descend`, whose sums cost nothing while the row is on its way from memory."""
    model, precision = descent.model, descent.precision
    norm, residual = precision[-1], y - model[-1]
    for m in range(count):
        j, x = column(rows, m), entry(rows, i, m)
        norm, residual = norm + x * x * precision[j], residual - x * model[j]
        gradient[j] += slope * x
        squares[j] += x * x
    gradient[-1] += slope
    _step(rows, i, count, residual, norm, descent)


@helper
def _step(rows: Any, i: int, count: int, residual: float, norm: float, descent: Descent) -> None:
    """Fit a share of the row's residual.

    All of it is fastest at first. Four rows a column leave 2% of the signal, and from there the share falls.
    """
    model, precision = descent.model, descent.precision
    share = 1.0 / np.sqrt(1.0 + descent.steps[0] / (4 * model.size))
    step = share * residual / max(norm, 0.5 * model.size)  # a nearly empty row says little
    for m in range(count):
        j = column(rows, m)
        model[j] += step * precision[j] * entry(rows, i, m)
    model[-1] += step * precision[-1]
    descent.steps[0] += 1


@kernel
def sift(
    rows: Any,
    batch: Batch,
    start: int,
    offset: int,
    room: tuple[int, int],
    epoch: Epoch,
    forgotten: Forgotten,
    descent: Descent,
) -> int:
    """Keep or forget each row from `start`, until the `room` for rows or for entries is used. Returns where it ends.

    Row i takes the draw numbered `offset + i`. A kept row's weight is divided by its chance of being kept.
    """
    mean_model, quantile_model = epoch.models[0], epoch.models[-1]
    support, probe, probed = epoch.support, epoch.probe, epoch.probed
    mean_gradient, quantile_gradient, squares = forgotten.gradients[0], forgotten.gradients[-1], forgotten.squares
    (y, weights, floors, entries), (free_rows, free_entries) = batch, room
    for i in range(start, y.size):
        count, residual, claim = 0, 0.0, 1.0
        if epoch.threshold > 0.0:  # otherwise every row is kept
            count = load(rows, i)
            residual = y[i] - predict(rows, i, count, mean_model, support)
            claim = priority(weights[i], predict(rows, i, count, probe, probed), residual / epoch.deviation, floors[i])
        turns = (offset + i) * _GOLDEN
        if (turns - np.floor(turns)) * epoch.threshold < claim:  # `%` would cost as much as a short row
            weights[i], entries[i] = weights[i] * max(epoch.threshold / claim, 1.0), count_nonzero(rows, i)
            free_rows, free_entries = free_rows - 1, free_entries - entries[i]
            if free_rows <= 0 or free_entries <= 0:
                return i + 1
            continue
        weights[i] = 0.0
        if descent.model.size:
            _add_row_and_descend(rows, i, count, residual, mean_gradient, squares, y[i], descent)
        else:
            _add_row(rows, i, count, residual, mean_gradient, squares)
        if len(epoch.models) > 1:
            residual = y[i] - predict(rows, i, count, quantile_model, support)
            _add_slope(rows, i, count, pinball_slope(residual, epoch.quantile, epoch.deviation), quantile_gradient)
    return y.size


@kernel
def descend_rows(rows: Any, y: Array, order: Array, descent: Descent, residuals: Array) -> None:
    """Take a step on each row in this order, and note its residual beforehand."""
    for i in order:
        residuals[i] = _descend(rows, i, load(rows, i), y[i], descent)


@kernel
def add_moments(rows: Any, weights: Array, sums: Array, squares: Array, plain_squares: Array) -> None:
    """Add up x and its square with these weights, and its square without."""
    for i in range(add_moments_by_fours(rows, weights, sums, squares, plain_squares), weights.size):
        weight = weights[i]
        for m in range(load(rows, i)):
            j, x = column(rows, m), entry(rows, i, m)
            sums[j] += weight * x
            squares[j] += weight * x * x
            plain_squares[j] += x * x


@kernel
def add_products(slopes: Array, X: Array, out: Array) -> None:
    """`out += slopes @ X`, for a few rows of slopes. It reads X once, where BLAS would first copy it."""
    stop = len(X) - len(X) % 4
    for i in range(0, stop, 4):
        for k in range(len(slopes)):
            four = slopes[k, i], slopes[k, i + 1], slopes[k, i + 2], slopes[k, i + 3]
            for j in range(X.shape[1]):
                out[k, j] += dot4(four, (X[i, j], X[i + 1, j], X[i + 2, j], X[i + 3, j]))
    for i in range(stop, len(X)):
        for k in range(len(slopes)):
            for j in range(X.shape[1]):
                out[k, j] += slopes[k, i] * X[i, j]


@kernel
def copy_rows(X: Array, rows: Array, out: Array) -> None:
    """`out[: rows.size] = X[rows]`, with no temporary. If the rows ascend, `out` may be X."""
    for i in range(rows.size):
        row = rows[i]
        for j in range(X.shape[1]):
            out[i, j] = X[row, j]
