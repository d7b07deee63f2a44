"""A stream as a weighted sample of its rows, and sums over the rest.

During an epoch the model is fixed. Each row is kept, with a chance that is higher if it is novel or badly
predicted, or else forgotten: it leaves only its gradient. When the sample is full, the model is fitted afresh and
the sample thinned to half. The sample spans the whole stream, so the order of the rows matters little.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import CHUNK, as_numbers, holds_integers, read_only, without_duplicates
from sparsebench.engines.online.curvature import ROWS_A_DIRECTION, Curvature
from sparsebench.engines.online.kept_rows import KeptRows, Pivot
from sparsebench.engines.online.stream_fit import Fit, LeastSquares, fit_mean, inflation
from sparsebench.engines.online.stream_quantile import fit_quantile, widening
from sparsebench.kernels.online.epoch import Batch, Descent, Epoch, Forgotten, descend_rows, priority, sift
from sparsebench.kernels.online.stream import SQUARED

_MOST_ENTRIES = 1 << 24  # non-zeros in the kept rows: 128 MB
_FEWEST_ROWS, _MOST_ROWS = 256, 1 << 15
_QUANTILE_ROWS = 4096  # half of them give the coverage of a median to 0.011, in any order
_TOLERATED_NOISE = 0.2  # from sampling, over that from the targets; rows in random order give about 0.1
_WORTH_A_REFIT, _MOST_REFITS = 0.7, 5  # a discount of the forgotten rows by less changes little
_ENTRIES_PER_CALL = 10**7  # between chances for Ctrl-C


class _Estimate(NamedTuple):
    """The result of fitting."""

    curvature: Curvature
    fits: list[Fit]  # for the square loss, and perhaps for the pinball loss
    residuals: Array  # of the first
    variance: float  # of its errors on new rows

    @property
    def deviation(self) -> float:
        return max(float(np.sqrt(self.variance)), 1e-100)


class SparseStream:
    """`feed` it rows; `estimate` gives the model at any time, and changes nothing."""

    def __init__(self, n_features: int, quantile: float, fit_intercept: bool) -> None:
        self._quantile, self._centred, self._seen = quantile, fit_intercept, 0
        self._kept = KeptRows(n_features, int(max(self._rows_to_spare(n_features, n_features), _FEWEST_ROWS)))
        self._pivot = Pivot(np.zeros(n_features), np.zeros(n_features, bool))
        self._sampling = False  # until rows are forgotten, the pivot can follow them
        shape, none = (1 if quantile == SQUARED else 2, n_features + 1), np.empty(0, np.int64)
        self._epoch = Epoch(np.zeros(shape), none, np.zeros(n_features + 1), none, quantile, np.inf, 0.0)
        self._forgotten, self._sampling_noise = Forgotten(np.zeros(n_features), np.zeros(shape)), [0.0] * shape[0]
        self._descent = Descent(np.empty(0), np.empty(0), np.zeros(1))
        self.mean_is_given = False

    def give_mean(self, coef: Array, intercept: float) -> None:
        """Before any row, set the model for the square loss. It is held for as long as `mean_is_given`."""
        self._epoch.models[:] = np.append(coef, intercept)
        self.mean_is_given = True

    def feed(self, X: Matrix, y: Array) -> None:
        """Learn from the rows."""
        kept = self._kept
        for piece, targets in _pieces(X, y):
            batch, start = _batch(targets, np.ones(targets.size), np.zeros(targets.size)), 0
            while start < targets.size:
                most_entries = 2 * max(_MOST_ENTRIES, _FEWEST_ROWS * X.shape[1])  # in case the rows grow denser
                stop = self._sift(piece, batch, start, (kept.capacity - kept.size, most_entries - kept.entries))
                if (rows := batch.weights[start:stop].nonzero()[0]).size:
                    kept.append(piece, batch, start + rows)
                self._seen, start = self._seen + stop - start, stop
                if kept.size >= kept.capacity and kept.entries < ROWS_A_DIRECTION * X.shape[1]:
                    # With so few entries a column, a fit would be slow, and leave everything unexplained.
                    kept.capacity = self._rows_for(4 * X.shape[1], 0)
                if kept.size >= kept.capacity or kept.entries >= most_entries:
                    self._begin_epoch(self._fit())

    def _sift(self, X: Matrix, batch: Batch, start: int, room: tuple[int, int]) -> int:
        rows, offset = self._pivot.rows(X), self._seen - start
        return sift(rows, batch, start, offset, room, self._epoch, self._forgotten, self._descent)

    def estimate(self) -> tuple[Array, float]:
        """The coefficients and the intercept, from every row so far."""
        estimate = self._fit()
        if self._quantile == SQUARED:
            model, shift = self._best_mean(estimate).model, 0.0
        else:
            model, shift = estimate.fits[1].model, widening(estimate.curvature, estimate.fits[1])
        return model[:-1], float(model[-1] + shift - model[:-1] @ estimate.curvature.pivot.values)

    def _fit(self) -> _Estimate:
        X, y, pivot, models = self._kept.matrix(), self._kept.targets(), self._pivot, self._epoch.models.copy()
        if not self._sampling:
            pivot = Pivot.of(X, self._centred)
            models[:, -1] += models[:, :-1] @ (pivot.values - self._pivot.values)
        if self._centred and not (self._sampling or self.mean_is_given or models.any()):
            models[:, -1] = y[0]  # so that a constant target is fitted exactly
        curvature = Curvature(X, y, self._kept.weights(), pivot, self._forgotten.squares, self._centred)
        fits = list(map(Fit, models, self._forgotten.gradients, self._sampling_noise))
        estimate = (_hold_mean if self.mean_is_given else _refit_mean)(curvature, fits, self._epoch.deviation**2)
        if self._quantile != SQUARED:
            (curvature, fits, *_), mean = estimate, self._best_mean(estimate)
            fits[1] = fit_quantile(curvature, fits[1], mean, self._quantile, estimate.deviation)
        return estimate

    def _best_mean(self, estimate: _Estimate) -> Fit:
        """The sparse fit, or gradient descent if that does better on the kept rows, which it has not yet seen."""
        curvature, fit = estimate.curvature, estimate.fits[0]
        if not self._descent.model.size or self.mean_is_given:
            return fit
        descent, errors = self._descent_from(self._descent.model, curvature), np.empty(curvature.y.size)
        descend_rows(curvature.rows, curvature.y, np.random.default_rng(0).permutation(errors.size), descent, errors)
        if curvature.weights @ errors**2 / curvature.n >= estimate.variance:
            return fit
        # Its residuals are now too small, as if it had this many degrees of freedom.
        residuals = curvature.residuals(descent.model)
        fitted = np.sqrt((curvature.weights @ residuals**2) / (curvature.weights @ errors**2))
        return fit._replace(model=descent.model, freedom=curvature.n * max(1 - fitted, 0.0))

    def _descent_from(self, model: Array, curvature: Curvature) -> Descent:
        precision = curvature.n / np.where(curvature.usable, curvature.exact_squares, np.inf)
        return Descent(model.copy(), np.append(precision, float(self._centred)), self._descent.steps.copy())

    def _begin_epoch(self, estimate: _Estimate) -> None:
        """Adopt the estimate, and thin the sample to half of the rows that it needs."""
        curvature, fits = estimate.curvature, estimate.fits
        self._pivot, self._sampling_noise = curvature.pivot, [fit.sampling_noise for fit in fits]
        self._forgotten = Forgotten(curvature.forgotten_squares, np.array([fit.gradient for fit in fits]))
        self._kept.capacity, enough = self._capacity(estimate)

        models = np.array([fit.model for fit in fits])
        threshold, probe, floors = _thinning(estimate, self._kept.capacity // 2)
        support, probed = np.flatnonzero(models[:, :-1].any(axis=0)), np.flatnonzero(probe[:-1] != 0)
        self._epoch = Epoch(models, support, probe, probed, self._quantile, estimate.deviation, threshold)

        self._sampling |= threshold > 0
        if self._descent.model.size or (self._sampling and not enough):
            self._descent = self._descent_from(
                self._descent.model if self._descent.model.size else models[0], curvature
            )
        batch = _batch(curvature.y, curvature.weights, floors)
        if threshold:
            self._sift(curvature.X, batch, 0, (curvature.y.size, 2**62))
        self._kept.reweigh(batch.weights)

    def _capacity(self, estimate: _Estimate) -> tuple[int, bool]:
        """The rows to keep, and whether as many as the model calls for fit in a quarter of the most entries."""
        curvature = estimate.curvature
        centred_y = curvature.y - curvature.weights @ curvature.y / curvature.n
        unexplained = estimate.variance / max(curvature.weights @ centred_y**2 / curvature.n, estimate.variance, 1e-300)
        # What is unexplained may be a dense signal, which shows only from a few rows a column.
        for_dense, for_watched = 4 * curvature.n_usable * unexplained**2, ROWS_A_DIRECTION * curvature.columns.size
        # A model that keeps moving, as when rows are sorted by y, adds noise in inverse proportion to the sample.
        noise = estimate.fits[0].sampling_noise / curvature.n / estimate.deviation**2
        for_noise = self._kept.capacity * min(noise / _TOLERATED_NOISE, 4.0)
        enough = max(for_dense, for_watched) <= max(_MOST_ENTRIES / self._kept.entries_a_row / 4, _FEWEST_ROWS)
        return self._rows_for(max(for_dense, for_noise), for_watched), enough

    def _rows_for(self, useful: float, needed: float) -> int:
        """The capacity, if the `useful` rows may take a quarter of the most entries and the `needed` ones all."""
        entries_a_row = self._kept.entries_a_row
        most, spare = _MOST_ENTRIES / entries_a_row, self._rows_to_spare(self._pivot.values.size, entries_a_row)
        wanted = max(self._kept.capacity, spare, min(useful, most / 4), needed)
        return int(np.clip(min(wanted, most), _FEWEST_ROWS, _MOST_ROWS))

    def _rows_to_spare(self, n_features: int, entries_a_row: float) -> float:
        """The rows that are kept whatever the model: those that cost next to nothing, or that a quantile needs."""
        entries = max(CHUNK, 8 * n_features) if self._quantile == SQUARED else _MOST_ENTRIES / 4
        return min(entries / entries_a_row, _QUANTILE_ROWS)


def _estimate(curvature: Curvature, fits: list[Fit], residuals: Array) -> _Estimate:
    n, fit = curvature.n, fits[0]
    variance = curvature.weights @ residuals**2 / n * inflation(fit.freedom, n)
    return _Estimate(curvature, fits, residuals, float(variance + 2 * fit.freedom * fit.sampling_noise / n**2))


def _hold_mean(curvature: Curvature, fits: list[Fit], _: float) -> _Estimate:
    coef, residuals = fits[0].model[:-1], curvature.residuals(fits[0].model)
    LeastSquares.at(curvature, fits[0], residuals).watch()
    freedom = min(float(np.count_nonzero(coef)), curvature.n / 2)  # a denser model has been shrunk
    return _estimate(curvature, [fits[0]._replace(freedom=freedom), *fits[1:]], residuals)


def _refit_mean(curvature: Curvature, fits: list[Fit], old_variance: float) -> _Estimate:
    """Fit the square loss. If the new model is far better than the one at which rows were forgotten, their
    gradient is mostly noise; they are then discounted, and the fit is repeated."""
    residuals = curvature.residuals(fits[0].model)
    for refit in range(_MOST_REFITS + 1):
        before = curvature.stand_ins @ residuals**2
        fits[0], residuals = fit_mean(curvature, fits[0], residuals)
        estimate, noise = _estimate(curvature, fits, residuals), fits[0].sampling_noise / curvature.n
        if not (before > 0 and estimate.variance > 0) or refit == _MOST_REFITS:
            break
        # Inverse variances give the last factor. The others ensure that the model is better, and not just different.
        better = max(curvature.stand_ins @ residuals**2 / before, estimate.variance / old_variance)
        factor = max(better, estimate.variance / (estimate.variance + noise))
        if factor > _WORTH_A_REFIT:
            break
        curvature, fits = curvature.discounted(factor), [fit.discounted(factor) for fit in fits]
        old_variance = estimate.variance
    return estimate


def _thinning(estimate: _Estimate, count: int) -> tuple[float, Array, Array]:
    """The threshold t at which the kept rows' chances `min(priority / t, 1)` add up to `count`, or 0 if all can be
    kept; and the probe and the floors of those priorities."""
    curvature = estimate.curvature
    if curvature.y.size <= count:
        return 0.0, np.zeros(curvature.mean.size + 1), np.zeros(curvature.y.size)
    leverages, probe = curvature.leverages()
    floors = leverages * (curvature.n / leverages.sum())
    priorities = priority(curvature.weights, curvature.predict(probe), estimate.residuals / estimate.deviation, floors)
    totals = np.cumsum(np.sort(priorities))[-count:]
    return float(np.min(totals / np.arange(1, count + 1))), probe, floors


def _batch(y: Array, weights: Array, floors: Array) -> Batch:
    return Batch(read_only(y), weights, floors, np.empty(y.size, np.int64))


def _pieces(X: Matrix, y: Array) -> Iterator[tuple[Matrix, Array]]:
    """The rows as C-ordered arrays or canonical CSR of floats, some at a time."""
    if sparse.issparse(X):
        X, step = without_duplicates(X), _ENTRIES_PER_CALL * y.size // max(X.nnz, 1)
    else:
        step = (_ENTRIES_PER_CALL if X.flags.c_contiguous else CHUNK) // X.shape[1]
    step = min(max(step, 1), CHUNK)
    for start in range(0, y.size, step):
        rows = X if step >= y.size else X[start : start + step]
        if not sparse.issparse(X):
            rows = np.ascontiguousarray(as_numbers(rows))
        elif holds_integers(X):
            rows = rows.astype(float)
        yield rows, y[start : start + step]
