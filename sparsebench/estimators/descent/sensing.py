"""Recovering a low-rank matrix from linear measurements, by descent on its factor."""

from dataclasses import KW_ONLY, dataclass
from math import isqrt
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.descent.loop import Plan
from sparsebench.engines.design import Design
from sparsebench.estimators.descent.early_stopped import EarlyStopped
from sparsebench.estimators.descent.hadamard import growth_time
from sparsebench.kernels.descent.sensing import FactorRule
from sparsebench.kernels.descent.stopping import Stopping


def _flattened(X: Matrix) -> Matrix:
    if not sparse.issparse(X) and np.ndim(X) == 3:
        n, rows, columns = np.shape(X)
        if rows != columns:
            raise ValueError(f"Each measurement must be a square matrix, got {rows} x {columns}.")
        return np.reshape(X, (n, -1))
    if np.ndim(X) == 2 and isqrt(np.shape(X)[1]) ** 2 != np.shape(X)[1]:
        raise ValueError(f"A row of X must be a flattened square matrix, got {np.shape(X)[1]} entries.")
    return X


@inherit_docs()
@dataclass(repr=False, eq=False)
class MatrixSensing(EarlyStopped):
    """Gradient descent on the mean of `(<X_i, U U'> - y_i)^2` from `U = init_scale * I`, stopped early.

    U is p x p, so nothing limits the rank but the small start. X has shape (n_samples, p, p), or
    (n_samples, p * p), dense or sparse; only the symmetric part of each X_i counts.

    Parameters
    ----------
    init_scale : float or "auto", default="auto"
        "auto" is 1e-4 times the root of the estimated top eigenvalue.
    step_size : float or "auto", default="auto"
        "auto" starts at 0.02 for a matrix and measurements of unit size, and shrinks if the loss rises.
    fit_intercept : bool, default=False
        Whether to fit an intercept.
    standardize : bool, default=False
        It must stay False, since scaling entries apart would change the rank.

    Attributes
    ----------
    n_features_in_ : int
        The entries of a measurement, p * p.
    coef_ : ndarray of shape (p, p)
        The positive semidefinite estimate.
    scale_ : ndarray of shape (p * p,)
        All ones.
    coef_path_ : ndarray of shape (n_records, p, p)
        The recorded iterates, with `store_path` only.

    References
    ----------
    S. Gunasekar, B. Woodworth, S. Bhojanapalli, B. Neyshabur and N. Srebro, "Implicit regularization in matrix
    factorization", 2017.
    Y. Li, T. Ma and H. Zhang, "Algorithmic regularization in over-parameterized matrix sensing and neural
    networks with quadratic activations", 2018.

    Examples
    --------
    >>> from sparsebench import make_matrix_problem
    >>> X, y, truth = make_matrix_problem(300, 15, 2)
    >>> bool(abs(MatrixSensing().fit(X, y).coef_ - truth).max() < 0.01)
    True
    """

    init_scale: float | str = "auto"
    step_size: float | str = "auto"
    _: KW_ONLY
    fit_intercept: bool = False
    standardize: bool = False

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit to the measurements X and their values y. No split divides `groups`."""
        if self.standardize:
            raise ValueError("MatrixSensing cannot standardize: scaling entries apart would change the rank.")
        return super().fit(_flattened(X), y, sample_weight, groups, **params)

    def _rescaled(self, design: Design) -> Design:
        design.scale[:] = 1.0  # an entry that was never measured keeps the value that the low rank implies
        return design

    def _plan(self, design: Design) -> Plan:
        p, guarded = isqrt(design.n_features), self.step_size == "auto"
        moment = design.z.reshape(p, p)
        top = float(np.abs(np.linalg.eigvalsh(moment + moment.T)).max()) / 2 or self.w_max_
        w_max = top / float(design.norms[design.norms > 0].mean())
        start = 1e-4 * np.sqrt(w_max) if self.init_scale == "auto" else float(self.init_scale)
        settings = self._settings(guarded=guarded, w_max=w_max)
        # The eigenvalues of noise are about sqrt(p) standard errors of an entry, and smaller ones are not waited for.
        # The surplus directions of U fade only as a power of the time, so an exact fit takes a looser tolerance.
        stopping = Stopping(growth_time(start, w_max), resolution=p**0.5, constrained=True, exact=1e-9)
        step_size = 0.02 / top if guarded else float(self.step_size)

        def begin(columns: Array) -> tuple[FactorRule, Array]:
            return FactorRule(start * np.eye(p)), start**2 * np.eye(p).ravel()

        return Plan(begin, step_size, settings, stopping)

    def _keep(self, design: Design, w: Array, path: Array) -> None:
        p = isqrt(w.size)
        self.coef_, self.intercept_ = w.reshape(p, p).astype(design.dtype), design.intercept(w)
        if self.store_path:
            self.coef_path_ = path.reshape(-1, p, p)

    def predict(self, X: Matrix) -> Array:
        """`<X_i, coef_> + intercept_` for each measurement."""
        return super().predict(_flattened(X))
