"""The Lasso by orthogonal factors, for columns so nearly collinear that a Gram matrix loses their differences."""

from typing import Any

import numpy as np
from scipy import linalg, optimize

from sparsebench.common import Array
from sparsebench.engines.arrays import CHUNK
from sparsebench.engines.design import Design
from sparsebench.engines.threads import ranges


class DirectSolver:
    """Holds R of the QR factorisation of `[A, target]`, with every column that varies scaled to norm 1."""

    def __init__(self, design: Design) -> None:
        self._design, self._varying = design, np.flatnonzero(design.norms)
        self._lengths = np.sqrt(design.norms[self._varying])
        factor = _triangular_factor(design)
        self._columns, self._target = factor[:, self._varying] / self._lengths, factor[:, -1]

    def loss(self, w: Array) -> float:
        """`|target - A w|^2 / 2`."""
        residual = self._target - self._columns @ (w[self._varying] * self._lengths)
        return float(residual @ residual) / 2

    def least_squares(self) -> Array:
        """The minimiser of `|target - A w|`; of several, the shortest on the scaled columns."""
        # Directions within the rounding of X, or of the factorisation, are no part of the data.
        design = self._design
        cutoff = max(np.finfo(design.dtype).eps, np.finfo(float).eps * max(design.rows.size, design.n_features))
        return self._unscaled(linalg.lstsq(self._columns, self._target, cutoff)[0])

    def lasso(self, thresholds: Array, positive: bool) -> Array | None:
        """The Lasso's dual asks for the shortest fit that leaves no correlation above its threshold. That is
        Lawson and Hanson's least distance problem, whose multipliers come from non-negative least squares. None if that
        fails."""
        unit, signs = np.sqrt(self._design.null), np.array([1.0] if positive else [1.0, -1.0])
        signed = np.kron(signs, self._columns)
        excess = (self._target @ signed - np.tile(thresholds[self._varying] / self._lengths, signs.size)) / unit
        system, last_axis = np.vstack([signed, excess]), np.append(np.zeros(len(signed)), 1.0)
        try:
            shares = optimize.nnls(system, last_axis, maxiter=30 * excess.size)[0]
        except RuntimeError:  # it is cycling
            return None
        return self._unscaled(signs @ shares.reshape(signs.size, -1) * unit / (1 - excess @ shares))

    def _unscaled(self, scaled: Array) -> Array:
        w = np.zeros(self._design.n_features)
        w[self._varying] = scaled / self._lengths
        return w


def _triangular_factor(design: Design) -> Array:
    """It reads a few rows at a time, so that X is neither copied nor made dense."""
    n, d = design.rows.size, design.n_features
    if design.is_sparse:
        block, shift = design.sparse_columns(np.arange(d))
        by_row = block.T.tocsr()
    factor: Any = np.empty((0, d + 1))
    for start, stop in ranges(n, n // max(CHUNK // d, 2 * d)):
        part = slice(start, stop)
        if design.is_sparse:
            rows = by_row[part].toarray() - np.outer(design.root[part], shift)
        else:
            rows = design.copy_rows(np.empty((stop - start, d)), part)
        factor = np.linalg.qr(np.block([[factor], [rows, design.target[part, None]]]), mode="r")
    return factor
