"""Sparse regression on a stream, by one penalised Newton step an epoch.

During an epoch the model is fixed, and the rows add to the gradient of every column, at O(d) a row. The mean
gradient over all epochs is the covariance times the error of the mean model. So a Newton step from the mean
model uses every row seen, and needs the covariance only on a few active columns and only roughly: the last
epoch's rows give it. Columns with a large gradient become active in the next epoch.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from sparsebench.common import Array, Matrix
from sparsebench.engines.stream import dense_rows
from sparsebench.engines.working_set import largest
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.coordinates import GramView
from sparsebench.kernels.epoch import (
    GRAM_ROWS,
    PREDICTION,
    PULL,
    ROOT,
    ROWS,
    SQUARE,
    Epoch,
    accumulate,
    accumulate_sparse,
)
from sparsebench.kernels.lasso import Objective, solve_by_gram
from sparsebench.kernels.stream import SQUARED

_SHORTEST, _GROWTH = 16, 0.2  # an epoch has at least this many rows, and this share of those before it
_SPARE = 40  # active columns beyond twice the model's
_CONCAVITY = 3.0  # coefficients of this many times the penalty are not shrunk at all


class Evidence(NamedTuple):
    """Weighted sums over rows. An epoch whose residuals were larger than the latest's weighs less."""

    weight: float
    noise: float  # the sum of squared weights times squared residuals
    residual: float
    response: float  # of the prediction plus the residual
    columns: Array  # as in `Epoch`, and last the sum of the model's coefficients


class Curvature(NamedTuple):
    """The correlations of some columns."""

    columns: Array
    matrix: Array


class SparseStream:
    """`feed` it rows; `estimate` gives the model at any time, and changes nothing."""

    def __init__(self, n_features: int, quantile: float, fit_intercept: bool) -> None:
        self.d, self.quantile, self.fit_intercept = n_features, quantile, fit_intercept
        self.capacity = min(n_features, max(150, int(4 * np.sqrt(n_features))))  # its square is O(d)
        self._pivot, self._shifted, self._started = np.zeros(n_features), np.empty(0, np.int64), False
        if quantile != SQUARED:  # for Gaussian noise: the density at the quantile times the squared mean root
            normal, at = ndtri(np.linspace(0.001, 0.999, 500)), ndtri(quantile)
            self._density = np.exp(-at * at / 2) / np.sqrt(2 * np.pi) * np.mean(np.sqrt(np.abs(normal - at))) ** 2
        self.restart(np.zeros(n_features), 0.0, _SHORTEST)

    def restart(self, coef: Array, intercept: float, length: int) -> None:
        """Forget the rows so far, and begin an epoch of that length from this model."""
        self._evidence = Evidence(0.0, 0.0, 0.0, 0.0, np.zeros((4, self.d)))
        self._curvature, self._seen = Curvature(np.empty(0, np.int64), np.empty((0, 0))), 0
        self._begin(coef, intercept, np.abs(coef), length)

    def _begin(self, coef: Array, intercept: float, promise: Array, length: int) -> None:
        count = min(2 * int(np.count_nonzero(coef)) + _SPARE, self.capacity)
        active = largest(np.where(coef != 0, promise + promise.max(), promise), count, above=-1.0)
        model = np.append(coef[active], intercept + coef[active] @ self._pivot[active])
        self._epoch = Epoch(self._pivot, active, model, np.zeros((3, self.d)), np.zeros(6), np.zeros((count + 1,) * 2))
        self._length = length

    def feed(self, X: Matrix, y: Array) -> None:
        """Learn from the rows."""
        if not self._started and self.fit_intercept:  # sums about the first row keep a large mean from swamping
            self._pivot[:] = next(dense_rows(X, y, 0, 1))[0][0]
            epoch, self._shifted = self._epoch, np.flatnonzero(self._pivot)
            epoch.model[-1] += epoch.model[:-1] @ self._pivot[epoch.active] if epoch.model.any() else y[0]
        self._started, done = True, 0
        while done < y.size:
            epoch = self._epoch
            stop = min(y.size, done + self._length - int(epoch.totals[ROWS]))
            if sparse.issparse(X):
                csr = X.data, X.indices, X.indptr[done : stop + 1]
                accumulate_sparse(epoch, self.quantile, csr, y[done:stop], self._shifted)
            else:
                for rows, targets in dense_rows(X, y, done, stop):
                    accumulate(epoch, self.quantile, rows, targets)
            done = stop
            if epoch.totals[ROWS] == self._length:
                self._evidence, self._curvature = self._with_epoch()
                self._seen += self._length
                self._begin(*self._solve(self._evidence, self._curvature), max(_SHORTEST, int(_GROWTH * self._seen)))

    def estimate(self) -> tuple[Array, float]:
        """The coefficients and the intercept, from every row so far."""
        return self._solve(*self._with_epoch())[:2]

    def _with_epoch(self) -> tuple[Evidence, Curvature]:
        epoch, old, curvature = self._epoch, self._evidence, self._curvature
        totals, n = epoch.totals, epoch.totals[ROWS]
        if not n:
            return old, curvature
        # For the pinball loss, the pull over the residuals' density plays the part of the residual.
        unit = 1.0 if self.quantile == SQUARED else (totals[ROOT] / n) ** 2 / self._density
        residual, noise = unit * totals[PULL], unit**2 * totals[SQUARE]
        columns = np.zeros((4, self.d))
        columns[:3], columns[3, epoch.active] = epoch.columns * [[1], [1], [unit]], n * epoch.model[:-1]
        response = totals[PREDICTION] + residual
        if not old.weight and self.fit_intercept:  # as if the first intercept had been right
            columns[2] -= columns[0] * residual / n
            residual, noise = 0.0, max(noise - residual**2 / n, 0.0)
        keep = 1.0
        if old.noise and 2 * n >= self._length:
            ratio = (noise / n) / (old.noise / old.weight)
            # Unfitted signal only adds noise to the square loss, but it also moves a quantile.
            keep = float(np.clip(1.5 * ratio if self.quantile == SQUARED else ratio**2, 0.02, 1.0))
        if 2 * n >= self._length or not old.weight:
            curvature = Curvature(epoch.active, self._correlations())
        return (
            Evidence(
                keep * old.weight + n,
                keep**2 * old.noise + noise,
                keep * old.residual + residual,
                keep * old.response + response,
                keep * old.columns + columns,
            ),
            curvature,
        )

    def _correlations(self) -> Array:
        """Of the active columns, drawn a little towards none since they come from few rows."""
        lower, n = self._epoch.gram, self._epoch.totals[GRAM_ROWS]
        moments, means = lower + np.tril(lower, -1).T, lower[-1, :-1] * self.fit_intercept
        covariance = moments[:-1, :-1] - np.outer(means, means) / n
        varies = covariance.diagonal() > 1e-12 * moments.diagonal()[:-1]
        scale = varies / np.sqrt(np.where(varies, covariance.diagonal(), 1.0))
        matrix = covariance * np.outer(scale, scale) * (n / (n + 2))
        np.fill_diagonal(matrix, 1.0)
        return matrix

    def _solve(self, evidence: Evidence, curvature: Curvature) -> tuple[Array, float, Array]:
        """The coefficients, the intercept, and how much each column promises."""
        mean, square, product, model = evidence.columns / evidence.weight
        mean = mean * self.fit_intercept
        variance = square - mean**2
        varies = variance > np.maximum(1e-12 * square, (1e-14 * self._pivot) ** 2)
        spread = np.sqrt(np.where(varies, variance, 1.0))
        gradient, model = varies * (product - mean * evidence.residual / evidence.weight) / spread, model * spread
        active, gram = curvature
        z = (gram @ model[active] + gradient[active]) * varies[active]
        support = np.count_nonzero(self._epoch.model[:-1])
        usable = max(int(np.count_nonzero(varies)), 1)  # the denser the model, the less reason to doubt a column
        threshold = np.sqrt(2 * max(np.log(usable / (1 + support * (1 + support / usable) / 2)), 0.1))
        penalty = threshold * np.sqrt(evidence.noise) / evidence.weight

        # Each Lasso after the first gives back the shrinkage of the large coefficients (Zhang's MCP).
        w, factor, norms, scale = np.zeros(z.size), empty_factor(z.size), np.ones(z.size), float(z @ z)
        objective = Objective(float(penalty), False, norms, 1e-13 * scale)
        for _ in range(4 if scale else 0):
            pull = z + np.clip(w / _CONCAVITY, -penalty, penalty)
            solve_by_gram(GramView(pull - gram @ w, gram, pull, 100 * scale), objective, w, 50, factor, 0)
        coef = np.zeros(self.d)
        coef[active] = w / spread[active] * varies[active]
        intercept = evidence.response / evidence.weight - coef[active] @ (mean + self._pivot)[active]
        return coef, float(intercept) * self.fit_intercept, np.where(varies, np.abs(gradient) + np.abs(model), -0.5)
