"""Sparse regression on a stream, by one penalised Newton step an epoch.

During an epoch the model is fixed, and the rows add to the gradient of every column. The mean gradient over all
epochs is the covariance times the error of the mean model. So a Newton step from the mean model uses every row
seen, and needs the covariance only on a few active columns and only roughly: the last epoch's rows give it.
Columns with a large gradient become active in the next epoch.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.coordinates import GramView
from sparsebench.kernels.epoch import PREDICTION, PULL, ROOT, ROWS, SQUARE, Epoch, add_rows
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.lasso import Objective, solve_by_gram
from sparsebench.kernels.stream import SQUARED
from sparsebench.kernels.vectors import add, dot, fill, subtract_product

Model = tuple[Array, Array, float]  # some columns, their coefficients, and the intercept
SHORTEST, _GROWTH = 16, 0.2  # an epoch has at least this many rows, and this share of those before it
_SPARE = 40  # active columns beyond twice the model's
_CONCAVITY = 3.0  # coefficients of this many times the penalty are not shrunk at all
_WITNESSES = 2.0  # a column joins only if its gradient rests on more than about this many rows
_ALIKE = 1.5  # epochs whose mean squared residuals are within this factor weigh the same
_HARMLESS = 0.08  # columns a row, up to which a sample's correlations need no damping


class Constants(NamedTuple):
    """What stays fixed along a stream."""

    quantile: float
    density: float  # for the pinball loss: that of the residuals at the quantile, times their squared mean root
    centred: float  # 1 with an intercept, else 0
    capacity: int  # the most active columns


class Evidence(NamedTuple):
    """Weighted sums over the finished epochs. An epoch weighs less, the larger its residuals were."""

    rows: int
    weight: float
    noise: float  # the sum of squared weights times squared residuals
    residual: float
    response: float  # of the prediction plus the residual
    columns: Array  # as in `Epoch`, and last the sum of x^2 times the model's coefficient
    usable: int  # columns that had varied at the last step
    source: Epoch  # whose Gram matrix gives the curvature


@kernel
def feed(rows: Any, epoch: Epoch, evidence: Evidence, constants: Constants) -> tuple[Epoch, Evidence]:
    """Learn from the rows. The sums over columns are updated in place."""
    done, promise = 0, np.empty(epoch.pivot.size)
    while done < rows.y.size:
        stop = min(rows.y.size, done + epoch.length - int(epoch.totals[ROWS]))
        add_rows(rows, epoch, constants.quantile, done, stop)
        done = stop
        if epoch.totals[ROWS] == epoch.length:
            old, evidence = evidence, merge(evidence, epoch, constants, promise)
            model = solve(evidence, epoch, constants)
            # While most entries are a column's first, as in very sparse rows, a step has nothing to go on.
            exploring = (evidence.usable - old.usable) * old.rows > 0.7 * old.usable * epoch.length > 0
            length = max(SHORTEST, int((2.0 if exploring else _GROWTH) * evidence.rows))
            epoch = begin(epoch.pivot, epoch.columns, model, promise, constants.capacity, length)
    return epoch, evidence


@kernel
def begin(pivot: Array, sums: Array, fit: Model, promise: Array, most: int, length: int) -> Epoch:
    """An epoch of this model, which reuses `sums`. Its columns are active, and those of most `promise`."""
    (columns, coef, intercept), support = fit, 0
    for m, j in enumerate(columns):
        if coef[m] != 0.0:
            promise[j], support = 1e100 * (1.0 + max(promise[j], 0.0)), support + 1
    k = min(2 * support + _SPARE, most)
    best = [(promise[j], -j) for j in range(k)]
    heapq.heapify(best)
    for j in range(k, promise.size):
        if promise[j] > best[0][0]:
            heapq.heapreplace(best, (promise[j], -j))
    active, model = np.empty(k, np.int64), np.zeros(k + 1)
    whole = promise  # from here it holds the coefficients of the active columns
    for m in range(k):
        active[m] = -best[m][1]
        whole[active[m]] = 0.0
    for m, j in enumerate(columns):
        whole[j] = coef[m]
    model[k] = intercept
    for m, j in enumerate(active):
        model[m] = whole[j]
        model[k] += whole[j] * pivot[j]
    fill(sums.ravel(), 0.0)
    return Epoch(length, pivot, active, model, sums, np.zeros(6), np.zeros((k + 1, k + 1)), np.zeros(k + 1))


@kernel
def merge(old: Evidence, epoch: Epoch, constants: Constants, promise: Array) -> Evidence:
    """Add an epoch that has some rows to the evidence, and set how much each column promises."""
    totals, n, squared = epoch.totals, epoch.totals[ROWS], constants.quantile == SQUARED
    # For the pinball loss, the pull over the residuals' density plays the part of the residual.
    unit = 1.0 if squared else (totals[ROOT] / n) ** 2 / constants.density
    residual, noise = unit * totals[PULL], unit**2 * totals[SQUARE]
    response = totals[PREDICTION] + residual
    level = constants.centred * residual / n if old.rows == 0 else 0.0  # as if the first intercept had been right
    residual, noise = residual - n * level, max(noise - n * level**2, 0.0)
    keep, share, telling = 1.0, 1.0, 2 * n >= epoch.length
    if old.noise > 0.0 and noise > 0.0:
        ratio = (noise / n) / (old.noise / old.weight)
        share = min(_ALIKE / ratio, 1.0)
        if telling:  # unfitted signal only adds noise to the square loss, but it also moves a quantile
            keep = min(max(_ALIKE * ratio if squared else ratio**2, 0.02), 1.0)
    weight, noise = keep * old.weight + share * n, keep**2 * old.noise + share**2 * noise
    residual, response = keep * old.residual + share * residual, keep * old.response + share * response

    sums = old.columns
    first, second, third, fourth, models = sums[0], sums[1], sums[2], sums[3], sums[4]
    a, b, c, d, pivot = epoch.columns[0], epoch.columns[1], epoch.columns[2], epoch.columns[3], epoch.pivot
    for j in range(first.size):
        first[j], second[j] = keep * first[j] + share * a[j], keep * second[j] + share * b[j]
    for j in range(first.size):
        third[j] = keep * third[j] + share * (unit * c[j] - level * a[j])
        fourth[j] = keep**2 * fourth[j] + (share * unit) ** 2 * d[j]
    if keep < 1.0:
        add(models, keep - 1.0, models)
    for m, j in enumerate(epoch.active):
        models[j] += share * b[j] * epoch.model[m]
    usable, inverse = 0, 1.0 / weight
    for j in range(first.size):
        own = first[j], second[j], third[j], fourth[j], models[j]
        spread, gradient, credible = _standard(own, pivot[j], inverse, residual, noise, constants.centred)
        size = abs(gradient) + abs(models[j] * spread / second[j])
        promise[j] = -1.0 if spread == 0.0 else size if credible else 0.1 * size
        usable += spread > 0.0
    source = epoch if telling or old.rows == 0 else old.source
    return Evidence(old.rows + int(n), weight, noise, residual, response, old.columns, usable, source)


@helper
def _standard(
    sums: tuple[float, ...], pivot: float, inverse: float, residual: float, noise: float, centred: float
) -> tuple[float, float, bool]:
    """A column's standard deviation or 0, its gradient in that unit, and whether it may be in the model.

    One large residual gives a large gradient to every rare column of its row, and the curvature, which comes from
    later rows, cannot tell that they all explain the same thing.
    """
    mean, square = sums[0] * inverse * centred, sums[1] * inverse
    variance, product = square - mean * mean, sums[2] - mean * residual
    varies = variance > max(1e-12 * square, (1e-14 * pivot) ** 2)
    spread = np.sqrt(variance if varies else 1.0)
    credible = (product * product > _WITNESSES * (sums[3] - mean * mean * noise)) | (sums[4] != 0.0)
    return varies * spread, varies * product * inverse / spread, varies & credible


@helper
def _curvature(source: Epoch, centred: float, support: int) -> Array:
    """The correlations of the source's active columns, damped by as much as so few rows can understate them."""
    k, n, moments = source.active.size, source.entries[-1], source.gram
    matrix, scale, means = np.empty((k, k)), np.zeros(k), moments[k]
    for m in range(k):
        variance = moments[m, m] - centred * means[m] ** 2 / n
        scale[m] = 1.0 / np.sqrt(variance) if variance > 1e-12 * moments[m, m] else 0.0
        for i in range(m):
            matrix[m, i] = matrix[i, m] = (moments[m, i] - centred * means[m] * means[i] / n) * scale[m] * scale[i]
        matrix[m, m] = 1.0 + 2.0 / max(source.entries[m], 2.0) + max(support / n - _HARMLESS, 0.0)
    return matrix


@kernel
def solve(evidence: Evidence, epoch: Epoch, constants: Constants) -> Model:
    """The Newton step, on the source's active columns."""
    active, sums, inverse, centred = evidence.source.active, evidence.columns, 1.0 / evidence.weight, constants.centred
    k, support, usable, residual, noise = active.size, 0, max(evidence.usable, 1), evidence.residual, evidence.noise
    for m in range(epoch.active.size):
        support += epoch.model[m] != 0.0
    gram = _curvature(evidence.source, centred, support)
    spreads, before, gradient, z, norms = np.empty(k), np.empty(k), np.empty(k), np.empty(k), np.empty(k)
    for m, j in enumerate(active):
        own = sums[0, j], sums[1, j], sums[2, j], sums[3, j], sums[4, j]
        spread, gradient[m], credible = _standard(own, epoch.pivot[j], inverse, residual, noise, centred)
        spreads[m], before[m], norms[m] = spread * credible, -sums[4, j] * spread / max(sums[1, j], 1e-300), gram[m, m]
    subtract_product(z, gradient, gram, before)
    for m in range(k):
        if spreads[m] == 0.0:  # it stays out
            z[m] = 0.0
            for i in range(k):
                gram[m, i] = gram[i, m] = norms[m] * (i == m)
    # The denser the model, the less reason to doubt a column.
    threshold = np.sqrt(2 * max(np.log(usable / (1 + support * (0.2 + 0.8 * np.sqrt(support / usable)))), 0.1))
    coef, intercept = _concave_fit(gram, z, norms, threshold * np.sqrt(noise) * inverse), evidence.response
    for m, j in enumerate(active):
        coef[m] = coef[m] / spreads[m] if coef[m] != 0.0 else 0.0
        intercept -= coef[m] * (sums[0, j] + epoch.pivot[j] * evidence.weight)
    return active, coef, intercept * inverse * centred


@helper
def _concave_fit(gram: Array, z: Array, norms: Array, penalty: float) -> Array:
    """Each Lasso after the first gives back the shrinkage of the large coefficients (Zhang's MCP)."""
    w, pull, state = np.zeros(z.size), np.empty(z.size), np.empty(z.size)
    factor, scale = empty_factor(z.size), dot(z, z)
    for _ in range(4 if scale else 0):
        for m in range(z.size):
            pull[m] = z[m] + min(max(w[m] / _CONCAVITY, -penalty), penalty)
        subtract_product(state, pull, gram, w)
        view, objective = GramView(state, gram, pull, 100 * scale), Objective(penalty, False, norms, 1e-13 * scale)
        solve_by_gram(view, objective, w, 50, factor, 0)
    return w
