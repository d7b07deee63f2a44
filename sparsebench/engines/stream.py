"""Feeding rows to an online learner, in the user's units or in standard ones that follow the stream."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import CHUNK, read_only
from sparsebench.kernels.stream import Scaling, run_stream

_LEEWAY = 1.5  # how far a column may outgrow its scale before its slope is cut to match
_FIRST_SCALING = 8  # rows that only set the scales


def dense_rows(X: Matrix, y: Array, start: int, stop: int) -> Iterator[tuple[Array, Array]]:
    """Rows `start:stop` as C-ordered float64, a small piece at a time."""
    ready = not sparse.issparse(X) and X.dtype == np.float64 and X.flags.c_contiguous
    step = max((100 if ready else 1) * CHUNK // X.shape[1], 1)
    for low in range(start, stop, step):
        part = slice(low, min(low + step, stop))
        rows = X[part].toarray() if sparse.issparse(X) else X[part]
        yield read_only(np.ascontiguousarray(rows, dtype=float)), read_only(y[part])


class Stream:
    """A learner, and the scales that it sees its rows in.

    With `standardize`, the scales are set anew each time the number of rows doubles, and the learner's `maps`
    are converted so that they predict as before. Those times do not depend on how the rows are chunked.
    """

    def __init__(self, learner: Any, n_features: int, quantile: float, fit_intercept: bool, standardize: bool) -> None:
        self.learner, self.quantile, self.fit_intercept = learner, quantile, fit_intercept
        width = n_features + 1
        scale, z = np.full(width, float(not standardize)), np.ones(n_features + fit_intercept)
        self.scaling = Scaling(np.zeros(width), scale, np.array([np.inf]), np.zeros((2, width)), z)
        self.seen, self._next = 0, _FIRST_SCALING if standardize else 2**62
        self._standardize = standardize
        self._no_plays = np.empty((0, z.size))

    def feed(self, X: Matrix, y: Array, keep_plays: bool) -> tuple[Array, Array] | None:
        """Learn from the rows. Returns the slopes and intercepts played on them, if they are to be kept."""
        if self.seen == 0 and self.fit_intercept and not self.scaling.scale.any():
            self.scaling.shift[:] = np.append(next(dense_rows(X, y, 0, 1))[0], y[0])
        done, kept = 0, []
        while done < y.size:
            stop = min(y.size, done + self._next - self.seen)
            for rows, targets in dense_rows(X, y, done, stop):
                plays = np.empty((targets.size, self.scaling.z.size)) if keep_plays else self._no_plays
                taken = run_stream(self.learner, self.scaling, self.quantile, rows, targets, plays)
                if taken < targets.size:
                    raise FloatingPointError(f"The model diverged at row {self.seen + taken + 1} of the stream.")
                self.seen += taken
                if keep_plays:
                    kept.append(
                        self.in_user_units(plays)
                        if self.scaling.scale[-1]
                        else (plays[:, : X.shape[1]] * 0, targets * 0)
                    )
            done = stop
            if self.seen == self._next:
                self._rescale()
        return (np.vstack([k[0] for k in kept]), np.concatenate([k[1] for k in kept])) if keep_plays else None

    def in_user_units(self, maps: Array) -> tuple[Array, Any]:
        """The slopes and intercept of one of the learner's vectors, or of each row of several."""
        shift, scale, d = self.scaling.shift, self.scaling.scale, self.scaling.shift.size - 1
        if not scale[d]:  # y has not varied yet, or too few rows have come to tell
            mean = shift[d] + self.scaling.sums[0, d] / max(self.seen, 1)
            return 0.0 * maps[..., :d], 0.0 * maps[..., 0] + mean * self.fit_intercept
        slopes = maps[..., :d] * (scale[:d] / scale[d])
        if not self.fit_intercept:
            return slopes, 0.0 * maps[..., 0]
        return slopes, maps[..., d] / scale[d] + shift[d] - slopes @ shift[:d]

    def tempered(self, maps: Array) -> Array:
        """The vectors, less what they owe to a scale that the column has since outgrown.

        A rare column may have been scaled by one small entry, which would make its slope huge.
        """
        if not self._standardize:
            return maps
        scale, (first, second) = self.scaling.scale[:-1], self.scaling.sums[:, :-1] / max(self.seen, 1)
        growth = scale * np.sqrt(np.maximum(second - self.fit_intercept * first**2, 0.0))
        factors = np.ones(maps.shape[-1])
        factors[: scale.size] = _LEEWAY / np.maximum(growth, _LEEWAY)
        return maps * factors

    def _rescale(self) -> None:
        (shift, scale, limit, sums, _), learner = self.scaling, self.learner
        # A centre that has never moved stays at the mean of y, wherever that goes.
        maps, d = learner.maps, shift.size - 1
        moved = maps.any(axis=1)
        slopes, intercepts = self.in_user_units(self.tempered(maps[moved]))
        if self.fit_intercept:
            drift = sums[0] / self.seen
            shift += drift
            sums[1] -= sums[0] * drift
            sums[0] = 0.0
        variance = sums[1] / self.seen
        varies = variance > (1e-14 * shift) ** 2
        scale[:] = varies / np.sqrt(np.where(varies, variance, 1.0))
        learner.live[:d] = varies[:d] if varies[:d].any() or self.fit_intercept else 1.0
        learner.live[-1] = learner.live[:-1].sum()
        limit[0], self._next = 2 + np.sqrt(self.seen), 2 * self.seen
        maps[moved, :d] = slopes * np.sqrt(variance[:d] * varies[:d]) * scale[d]
        if self.fit_intercept:
            maps[moved, d] = (intercepts + slopes @ shift[:d] - shift[d]) * scale[d]
