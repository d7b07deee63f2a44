"""Covariates: columns that are always fitted, by least squares.

What is left to fit is the part of y and of the other columns that they do not explain (Frisch, Waugh and Lovell).
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from sparsebench.common import Array, Matrix
from sparsebench.engines.design import Design
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.cholesky import DEPENDENT

_REFINEMENTS = 3  # each solve gains the digits of the Gram matrix, which are few if X is float32 or nearly collinear
_ROUNDING = 1e-14  # of the terms of a residual; one that is nowhere larger is an exact fit


class CovariateFit(NamedTuple):
    """Least squares of y on the covariates alone."""

    w: Array  # in the design's units; if the covariates are collinear, the shortest solution
    rank: int
    residual: Array  # on every row of X; it still holds the intercept


def whitening(gram: Array) -> Array:
    """For the Gram matrix of standardised columns A, a matrix W such that `A @ W` is an orthonormal basis of their
    span. `W @ W.T` is its pseudo-inverse."""
    values, vectors = np.linalg.eigh(gram)
    independent = values > DEPENDENT
    return vectors[:, independent] / np.sqrt(values[independent])


def independent_columns(design: Design, columns: Array, rank: int) -> Array:
    """`rank` of these columns that span them all."""
    if rank == columns.size:
        return columns
    held = WorkingSet(design)
    held.add(columns)
    return np.sort(columns[linalg.qr(held.gram(), mode="r", pivoting=True)[1][:rank]])


def fit_covariates(design: Design, X: Matrix, columns: Array) -> CovariateFit:
    """Regress y on these columns of a standardised design, which was made from X."""
    if not columns.size:
        return CovariateFit(np.empty(0), 0, design.y)
    covariates = WorkingSet(design)
    covariates.add(columns)
    basis, scale = whitening(covariates.gram()), design.scale[columns]
    block = sparse.csc_array(X[:, columns], dtype=float)  # unlike BLAS, its product rounds the copies of a row alike
    w, residual, centred = np.zeros(columns.size), design.y, design.target
    for _ in range(_REFINEMENTS):
        w += basis @ (covariates.correlate(centred) @ basis)
        residual = design.y - block @ (w * scale)
        mean = design.root**2 @ residual[design.rows] if design.fit_intercept else 0.0
        centred = design.root * (residual[design.rows] - mean)
    terms = (np.abs(design.y) + abs(block) @ np.abs(w * scale))[design.rows]
    exact = np.abs(centred / design.root).max() <= _ROUNDING * terms.max()
    return CovariateFit(w, basis.shape[1], np.zeros(residual.size) if exact else residual)
