"""The logistic and Poisson losses of a row, and their sums at the best intercept.

A row's loss is half its deviance. Each method takes `exp(eta)`, where eta is the linear predictor, so that trying
another intercept costs a product and no exponential.
"""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel, method

residual, curvature, value = method("residual"), method("curvature"), method("value")
LARGEST_ETA = 300.0  # whose exponential can still be squared


class Logistic(NamedTuple):
    """For a y of 0 or 1."""

    y: Array

    def residual(self, i: int, odds: float) -> float:
        return (self.y[i] - (1.0 - self.y[i]) * odds) / (1.0 + odds)

    def curvature(self, odds: float) -> float:
        return odds / (1.0 + odds) ** 2

    def value(self, i: int, eta: float, odds: float) -> float:
        return max((1.0 - 2.0 * self.y[i]) * eta, 0.0) + np.log1p(min(odds, 1.0 / odds))

    @classmethod
    def of(cls, y: Array) -> "Logistic":
        return cls(y)

    @staticmethod
    def link(mean: float, margin: float) -> float:
        """eta at this mean. One that has none is moved inside by `margin`."""
        mean = mean if 0 < mean < 1 else abs(mean - margin)
        return float(np.log(mean / (1 - mean)))

    @staticmethod
    def mean_at_zero() -> float:
        return 0.5


class Poisson(NamedTuple):
    """For a y of at least 0."""

    y: Array
    log_y: Array  # 0 where y is

    def residual(self, i: int, mean: float) -> float:
        return self.y[i] - mean

    def curvature(self, mean: float) -> float:
        return mean

    def value(self, i: int, eta: float, mean: float) -> float:
        excess = min(eta, LARGEST_ETA) - self.log_y[i]
        if abs(excess) < 0.01 and self.y[i] > 0.0:  # with huge counts, the plain form would cancel to nothing
            return self.y[i] * (np.expm1(excess) - excess)
        return mean - self.y[i] * (1.0 + excess)

    @classmethod
    def of(cls, y: Array) -> "Poisson":
        return cls(y, np.log(np.where(y > 0, y, 1.0)))

    @staticmethod
    def link(mean: float, margin: float) -> float:
        return float(np.log(mean or margin))

    @staticmethod
    def mean_at_zero() -> float:
        return 1.0


Family = type[Logistic] | type[Poisson]


class Rows(NamedTuple):
    """A number for each row, at one model."""

    residual: Array  # y less its fitted mean, times the root of the row's weight
    curvature: Array
    value: Array


@helper
def _exp(eta: float) -> float:
    return np.exp(min(max(eta, -LARGEST_ETA), LARGEST_ETA))


@helper
def _best_shift(loss: Any, root: Array, exps: Array) -> float:
    """What to add to every eta so that the residuals sum to zero: Newton's method, kept inside a bracket."""
    shift, low, high = 0.0, -LARGEST_ETA, LARGEST_ETA
    for _ in range(100):
        factor, slope, bend = np.exp(shift), 0.0, 1e-300
        for i in range(root.size):
            slope += root[i] ** 2 * residual(loss, i, factor * exps[i])
            bend += root[i] ** 2 * curvature(loss, factor * exps[i])
        low, high = (shift, high) if slope > 0.0 else (low, shift)
        reach = 1.0 + abs(shift)
        step = min(max(slope / bend, -reach), reach)
        if abs(step) < 1e-7:  # the error after it is about its square
            return shift + step
        shift = shift + step if low < shift + step < high else (low + high) / 2
    return shift


@kernel
def evaluate(
    loss: Any, root: Array, fitted: Array, intercept: float, fit_intercept: bool, rows: Rows
) -> tuple[float, float]:
    """Fill `rows` for `eta = intercept + fitted / root`, and return the intercept and the mean loss.

    With `fit_intercept`, the intercept given is only where the search for the best begins.
    """
    etas, exps = rows.value, rows.curvature  # until each is overwritten
    for i in range(root.size):
        etas[i] = intercept + fitted[i] / root[i]
        exps[i] = _exp(etas[i])
    shift = _best_shift(loss, root, exps) if fit_intercept else 0.0
    factor, total = np.exp(shift), 0.0
    for i in range(root.size):
        eta = etas[i] + shift
        moved = factor * exps[i] if abs(etas[i]) + abs(shift) < LARGEST_ETA else _exp(eta)
        rows.residual[i], rows.curvature[i] = root[i] * residual(loss, i, moved), curvature(loss, moved)
        rows.value[i] = value(loss, i, eta, moved)
        total += root[i] ** 2 * rows.value[i]
    return intercept + shift, total


@helper
def dual_excess(rows: Rows, root: Array, scale: float) -> float:
    """A bound on the loss's part of the duality gap, where the dual point is `scale` times the residuals.

    A row's part is the Kullback-Leibler divergence to its fitted mean from a mean that is moved `1 - scale` of the way
    to y. That is at most Pearson's statistic, and by convexity at most that share of the row's loss.
    """
    total = 0.0
    for i in range(root.size):
        pearson = ((1.0 - scale) * rows.residual[i]) ** 2 / rows.curvature[i]
        total += min(pearson, (1.0 - scale) * root[i] ** 2 * rows.value[i])
    return total


@kernel
def mean_deviances(loss: Any, root: Array, fitted: Array, intercepts: Array) -> Array:
    """Of several models, each a row of `fitted` and an intercept."""
    deviances = np.zeros(intercepts.size)
    for k in range(intercepts.size):
        for i in range(root.size):
            eta = intercepts[k] + fitted[k, i] / root[i]
            deviances[k] += 2.0 * root[i] ** 2 * value(loss, i, eta, _exp(eta))
    return deviances
