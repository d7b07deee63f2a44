"""Feeding dense or sparse rows to the Newton steps of `kernels/newton.py`."""

from collections.abc import Iterator
from itertools import starmap

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import read_only, without_duplicates
from sparsebench.engines.stream import dense_rows
from sparsebench.engines.threads import ranges
from sparsebench.kernels import newton
from sparsebench.kernels.epoch import ROWS, DenseRows, SparseRows
from sparsebench.kernels.stream import SQUARED

_ENTRIES_PER_CALL = 10**7  # between chances for Ctrl-C


def _gaussian_density(quantile: float) -> float:
    normal, at = ndtri(np.linspace(0.001, 0.999, 500)), ndtri(quantile)
    return float(np.exp(-at * at / 2) / np.sqrt(2 * np.pi) * np.mean(np.sqrt(np.abs(normal - at))) ** 2)


class SparseStream:
    """`feed` it rows; `estimate` gives the model at any time, and changes nothing."""

    def __init__(self, n_features: int, quantile: float, fit_intercept: bool) -> None:
        capacity = min(n_features, max(150, int(4 * np.sqrt(n_features))))  # its square is O(d)
        density = 1.0 if quantile == SQUARED else _gaussian_density(quantile)
        self._constants = newton.Constants(quantile, density, float(fit_intercept), capacity)
        self._pivot, self._needs_pivot = np.zeros(n_features), fit_intercept
        self._waiting: list[tuple[Matrix, Array]] = []  # rows too few to give the pivot
        self._shifted, self._places = np.empty(0, np.int64), np.empty((0, 2), np.int32)
        self.restart(np.zeros(n_features), 0.0, newton.SHORTEST)

    def restart(self, coef: Array, intercept: float, length: int) -> None:
        """Forget the rows so far, and begin an epoch of that length from this model."""
        d, support = coef.size, np.flatnonzero(coef)
        model = support, coef[support], float(intercept)
        self._epoch = newton.begin(self._pivot, np.zeros((4, d)), model, np.abs(coef), self._constants.capacity, length)
        self._evidence = newton.Evidence(0, 0.0, 0.0, 0.0, 0.0, np.zeros((5, d)), 0, self._epoch)

    def feed(self, X: Matrix, y: Array) -> None:
        """Learn from the rows."""
        chunks, self._waiting = [*self._waiting, (X, y)], []
        if self._needs_pivot:
            if sum(target.size for _, target in chunks) < 3:
                self._waiting = [(rows.copy(), target.copy()) for rows, target in chunks]
                return
            self._set_pivot(chunks)
        for chunk in chunks:
            self._learn(*chunk)

    def _set_pivot(self, chunks: list[tuple[Matrix, Array]]) -> None:
        """Take sums about the median of the first three rows.

        A large mean then does not swamp them. One row would not do: a rare column's sums would be about one of its
        rare entries, and a single residual would pass for many witnesses.
        """
        a, b, c, *_ = (row for X, y in chunks for part, _ in dense_rows(X, y, 0, min(y.size, 3)) for row in part)
        self._pivot[:], self._needs_pivot = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)), False
        model, active = self._epoch.model, self._epoch.active
        model[-1] += model[:-1] @ self._pivot[active] if model.any() else chunks[0][1][0]

    def _learn(self, X: Matrix, y: Array) -> None:
        parts = self._sparse_rows(X, y) if sparse.issparse(X) else starmap(DenseRows, dense_rows(X, y, 0, y.size))
        for rows in parts:
            self._epoch, self._evidence = newton.feed(rows, self._epoch, self._evidence, self._constants)

    def _sparse_rows(self, X: Matrix, y: Array) -> Iterator[SparseRows]:
        if not self._places.size:
            self._shifted, self._places = np.flatnonzero(self._pivot), np.full((X.shape[1], 2), -1, np.int32)
            self._places[self._shifted, 1] = np.arange(self._shifted.size)
        X = without_duplicates(X)
        for start, stop in ranges(y.size, 1 + (X.nnz + y.size * self._shifted.size) // _ENTRIES_PER_CALL):
            data, indices, indptr = map(read_only, (X.data, X.indices, X.indptr[start : stop + 1]))
            yield SparseRows(data, indices, indptr, read_only(y[start:stop]), self._shifted, self._places)

    def estimate(self) -> tuple[Array, float]:
        """The coefficients and the intercept, from every row so far."""
        if self._waiting:
            y, quantile = np.concatenate([target for _, target in self._waiting]), self._constants.quantile
            return np.zeros(self._pivot.size), float(y.mean() if quantile == SQUARED else np.quantile(y, quantile))
        evidence, coef = self._evidence, np.empty(self._pivot.size)
        if self._epoch.totals[ROWS]:
            evidence = evidence._replace(columns=evidence.columns.copy())
            evidence = newton.merge(evidence, self._epoch, self._constants, coef)
        coef[:] = 0.0
        columns, values, intercept = newton.solve(evidence, self._epoch, self._constants)
        coef[columns] = values
        return coef, intercept
