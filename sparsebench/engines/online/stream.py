"""Feeding rows to an online learner, in the user's units or in standard ones that follow the stream."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import CHUNK, read_only, without_duplicates
from sparsebench.engines.online.kept_rows import DENSE, sparse_rows
from sparsebench.kernels.online.balls import ADAPTIVE, BernsteinBall, ExponentiatedBall
from sparsebench.kernels.online.lazy_eg import LazyExponentiated
from sparsebench.kernels.online.lazy_rda import LazyAveraging, always_loaded
from sparsebench.kernels.online.rda import DualAveraging
from sparsebench.kernels.online.rows import DenseRows
from sparsebench.kernels.online.scattered import Scattered
from sparsebench.kernels.online.stream import RECORD, Scaling, Validation, run_stream

_FIRST_EPOCH = 8  # rows that only set the scales
_LEAST_LIMIT = 4.0  # standard deviations; ordinary entries seldom go further
_ENTRIES_PER_CALL = 100 * CHUNK  # between chances for Ctrl-C
OPERATIONS = {DualAveraging: 30, ExponentiatedBall: 60, BernsteinBall: 140}  # for a coordinate in a round
_RARE = 0.01  # a share of non-zeros; up to it centring gains nothing measurable, and at 0.04 it saves 3% of the error


def dense_rows(X: Matrix, y: Array, start: int, stop: int) -> Iterator[tuple[Array, Array]]:
    """Rows `start:stop` as C-ordered float64, a small piece at a time."""
    ready = not sparse.issparse(X) and X.dtype == np.float64 and X.flags.c_contiguous
    step = max((_ENTRIES_PER_CALL if ready else CHUNK) // X.shape[1], 1)
    for low in range(start, stop, step):
        part = slice(low, min(low + step, stop))
        rows = X[part].toarray() if sparse.issparse(X) else X[part]
        yield read_only(np.ascontiguousarray(rows, dtype=float)), read_only(y[part])


def is_mostly_zeros(X: Matrix) -> bool:
    """Whether X is stored sparse, and is quicker to learn from in that form."""
    return bool(sparse.issparse(X) and X.nnz < DENSE * X.shape[0] * X.shape[1])


def _sparse_pieces(X: Matrix, y: Array, start: int, stop: int, entries_a_row: float) -> Iterator[tuple[Matrix, Array]]:
    """Rows `start:stop` as canonical CSR of float64, as many at a time as leave a chance for Ctrl-C."""
    step = int(np.clip(_ENTRIES_PER_CALL / entries_a_row, 1, CHUNK))
    for low in range(start, stop, step):
        high = min(low + step, stop)
        rows = X if high - low == y.size else X[low:high]
        yield without_duplicates(rows).astype(float, copy=False), read_only(y[low:high])


def row_pieces(X: Matrix, y: Array, start: int, stop: int, entries_a_row: float) -> Iterator[tuple[Matrix, Array]]:
    """Rows `start:stop` some at a time, sparse if X is mostly zeros. A round updates `entries_a_row` coordinates."""
    if is_mostly_zeros(X):
        return _sparse_pieces(X, y, start, stop, entries_a_row)
    return dense_rows(X, y, start, stop)


def _sparse_form(learner: Any) -> Any:
    """The class that runs this learner on sparse rows."""
    if isinstance(learner, DualAveraging):
        return LazyAveraging
    return Scattered if isinstance(learner.ball, BernsteinBall) or learner.ball.rate == ADAPTIVE else LazyExponentiated


class Stream:
    """A learner, and the scales that it sees its rows in.

    With `standardize`, the scales are set anew in each epoch, which lasts until the number of rows has doubled, and
    the learner's `maps` are converted so that they predict as before. A column that outgrows its scale gets another
    at once. None of these times depends on how the rows are chunked.

    Rare columns are not centred, however the rows are stored, so that their zeros stay zeros and can be skipped.
    """

    def __init__(self, learner: Any, n_features: int, quantile: float, fit_intercept: bool, standardize: bool) -> None:
        self.learner, self.quantile = learner, quantile
        self.fit_intercept, self._standardize = fit_intercept, standardize
        width = n_features + 1
        self.scaling = Scaling(
            shift=np.zeros(width),
            scale=np.zeros(width) if standardize else np.ones(width),
            sums=np.zeros((2, width)),
            nonzeros=np.zeros(width),
            peak=np.zeros(n_features),
            z=np.ones(n_features + fit_intercept),
            limit=np.array([np.inf]),
            rows=np.zeros(1, np.int64),
        )
        self.validation = Validation(np.zeros(1, RECORD), np.zeros((2, 3)), np.zeros((0, 3)))
        self.validation.record["error_budget"] = np.inf
        self._earlier_error = 0.0
        self._epoch_end, self._no_plays = 2**62, np.empty((0, self.scaling.z.size))
        if standardize:
            self._wait_for_scales()

    def _wait_for_scales(self) -> None:
        self.scaling.scale[-1], self._epoch_end = 0.0, _FIRST_EPOCH

    @property
    def seen(self) -> int:
        """The number of rows so far."""
        return int(self.scaling.rows[0])

    @property
    def squared_error(self) -> float:
        """That of the estimate's forecasts, summed over all the rows so far, in the units of y."""
        return self._earlier_error + self._epoch_error()

    def _epoch_error(self) -> float:
        return self.validation.record["squared_error"][0] / (self.scaling.scale[-1] or 1.0) ** 2

    def feed(self, X: Matrix, y: Array, keep_plays: bool) -> tuple[Array, Array] | None:
        """Learn from the rows. Returns the slopes and intercepts played on them, if they are to be kept."""
        if self.seen == 0 and self.fit_intercept and self._standardize:
            self.scaling.shift[:] = np.append(next(dense_rows(X, y, 0, 1))[0], y[0])
        kept, record = [], self.validation.record[0]
        entries = self._entries_a_row(X, keep_plays)
        for rows, targets in dense_rows(X, y, 0, y.size) if keep_plays else row_pieces(X, y, 0, y.size, entries):
            start = 0
            while start < targets.size:
                before = self.seen
                stop = min(targets.size, start + self._epoch_end - before)
                plays = np.empty((stop - start, self.scaling.z.size)) if keep_plays else self._no_plays
                if sparse.issparse(rows):
                    self._run_sparse(rows, start, targets[start:stop])
                else:
                    dense = DenseRows(rows[start:stop], self.scaling.shift[:-1])
                    self._run(self.learner, dense, targets[start:stop], plays)
                taken = self.seen - before
                start += taken
                if keep_plays:
                    kept.append(self._slopes_and_intercepts(plays[:taken]))
                if self.seen == self._epoch_end or record["squared_error"] > record["error_budget"]:
                    self._next_epoch()
        return (np.vstack([k[0] for k in kept]), np.concatenate([k[1] for k in kept])) if keep_plays else None

    def operations(self, X: Matrix, keep_plays: bool) -> float:
        """About how many arithmetic operations it takes to feed these rows."""
        learner = getattr(self.learner, "ball", self.learner)
        return X.shape[0] * self._entries_a_row(X, keep_plays) * OPERATIONS[type(learner)]

    def _entries_a_row(self, X: Matrix, keep_plays: bool) -> float:
        """The coordinates that a round updates."""
        is_lazy = is_mostly_zeros(X) and not keep_plays and _sparse_form(self.learner) is not Scattered
        return 1 + (X.nnz / X.shape[0] if is_lazy else X.shape[1])

    def _run(self, learner: Any, rows: Any, y: Array, plays: Array) -> None:
        if not run_stream(learner, self.scaling, self.validation, self.quantile, rows, y, plays):
            raise FloatingPointError(f"The model diverged at row {self.seen} of the stream.")

    def _run_sparse(self, X: Matrix, start: int, y: Array) -> None:
        shift = self.scaling.shift[:-1]
        loaded = np.union1d(np.flatnonzero(shift != 0), always_loaded(self.learner))
        rows = sparse_rows(X, shift, loaded[loaded < shift.size])
        learner = _sparse_form(self.learner).of(self.learner, rows.columns, y.size)
        try:
            self._run(learner, rows._replace(indptr=rows.indptr[start:]), y, self._no_plays)
        finally:
            learner.finish()

    def estimate(self, mean: Array) -> tuple[Array, Any]:
        """The slopes and intercept to predict with, given the learner's mean play."""
        return self.in_user_units(mean)

    def in_user_units(self, maps: Array) -> tuple[Array, Any]:
        """The slopes and intercept of one of the learner's vectors, or of each row of several."""
        scale, scaled = self.scaling.scale, maps.copy()
        scaled[..., : scale.size - 1] *= scale[:-1]
        slopes, intercept = self._slopes_and_intercepts(scaled)
        if self.fit_intercept and not scale[-1]:
            intercept += self._means()[-1]
        return slopes, intercept

    def _slopes_and_intercepts(self, scaled: Array) -> tuple[Array, Any]:
        """Those of vectors that are already multiplied by the columns' scales."""
        shift, y_scale, d = self.scaling.shift, self.scaling.scale[-1], self.scaling.shift.size - 1
        if not y_scale:  # y has not varied yet, or too few rows have come to tell
            return np.zeros_like(scaled[..., :d]), np.zeros(scaled.shape[:-1])
        slopes = scaled[..., :d] / y_scale
        if not self.fit_intercept:
            return slopes, np.zeros(scaled.shape[:-1])
        return slopes, scaled[..., d] / y_scale + shift[d] - np.sum(slopes * shift[:d], axis=-1)

    def _in_own_units(self, slopes: Array, intercept: float) -> Array:
        """The inverse of `in_user_units`."""
        shift, scale = self.scaling.shift, self.scaling.scale
        own = slopes / np.where(scale[:-1] == 0, np.inf, scale[:-1])
        if self.fit_intercept:
            own = np.append(own, intercept + slopes @ shift[:-1] - shift[-1])
        return own * scale[-1]

    def _means(self) -> Array:
        """Those of the columns, and of y."""
        return self.scaling.shift + self.scaling.sums[0] / self.seen

    def _next_epoch(self) -> None:
        # A centre that has never moved stays at the mean of y, wherever that goes.
        moved = [(row, self.in_user_units(row)) for row in self.learner.maps if row.any()]
        self._rescale()
        for row, model in moved:
            row[:] = self._in_own_units(*model)

    def _rescale(self) -> None:
        """Open an epoch, in the units of the rows so far."""
        self._earlier_error = self.squared_error
        if self._standardize:
            self._set_standard_units()
        else:
            self.scaling.scale[-1] = 1.0
        self._epoch_end, self.validation.products[:] = 2 * self.seen, 0.0
        record = self.validation.record[0]
        record["squared_error"] = 0.0
        record["error_budget"] = np.inf if self.scaling.scale[-1] else 0.0  # learning starts as soon as y varies

    def _set_standard_units(self) -> None:
        scaling, live, rows = self.scaling, self.learner.live, self.seen
        shift, sums, d = scaling.shift, scaling.sums, scaling.peak.size
        if self.fit_intercept:
            drift = self._means() - shift
            is_rare = scaling.nonzeros[:d] + scaling.nonzeros[d] < _RARE * rows
            drift[:d] = np.where(is_rare, -shift[:d], drift[:d])
            shift += drift
            sums[1] -= drift * (2 * sums[0] - rows * drift)
            sums[0] -= rows * drift
        spread = np.sqrt(np.maximum(sums[1], 0.0) / rows)
        varies = spread > 0  # the first shift is a row, so a constant column's sums are exactly zero
        live[:d] = varies[:d] if varies[:d].any() or self.fit_intercept else 1.0
        live[-1] = live[:-1].sum()
        # Steps are about 1 / sqrt(d rows), and one overshoots on an entry whose square is more than its inverse.
        scaling.limit[0] = max(_LEAST_LIMIT, (min(live[-1], rows) * rows) ** 0.25)
        spread[:d] = np.maximum(spread[:d], 2 * scaling.peak / scaling.limit[0])
        scaling.scale[:] = 1 / np.where(varies, spread, np.inf)
