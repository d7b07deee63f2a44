"""What the Lasso, the elastic net and their paths share: the grid, the start, the warning and the attributes."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

from sparsebench.common import Array, Matrix
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.path import LassoPath, LassoSolver
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.penalised.factors import PenaltyFactor


def alpha_grid(largest: Callable[[], float], penalty: Penalty, alphas: int | ArrayLike, eps: float) -> Array:
    """The given penalties in decreasing order, or that many from the largest useful one to `eps` times it."""
    if isinstance(alphas, Integral) and int(alphas) >= 1:
        if penalty.l1_ratio == 0:
            raise ValueError("With l1_ratio=0 no alpha makes the coefficients zero, so give alphas as a list.")
        top = largest()
        return np.geomspace(top, top * eps, int(alphas)) if top > 0 else np.full(int(alphas), 1e-15)
    grid = np.asarray(alphas, dtype=float)
    if grid.ndim != 1 or not grid.size or not np.all((grid >= 0) & (grid < np.inf)):
        raise ValueError(f"alphas must be a count of at least 1, or a list of numbers >= 0. Got {alphas!r}.")
    return np.sort(grid)[::-1].copy()


def warn_unconverged(*paths: LassoPath, stacklevel: int = 3) -> None:
    """One warning for all the paths in which a penalty ran out of iterations."""
    missed = [(path.gaps[i], path.goals[i], path.n_iter[i]) for path in paths for i in path.missed()]
    if missed:
        gap, goal, n_iter = max(missed)
        message = f"The fit did not converge in {n_iter} iterations: its duality gap is {gap:.3e}"
        warnings.warn(
            f"{message}, and tol asks for {goal:.3e}. Raise max_iter.", ConvergenceWarning, stacklevel=stacklevel
        )


def check_start(coef: ArrayLike, n_features: int, positive: bool) -> Array:
    """The coefficients to start from, made feasible."""
    start = check_array(coef, ensure_2d=False, dtype=np.float64, input_name="the starting coefficients")
    if start.shape != (n_features,):
        raise ValueError(f"The starting coefficients have shape {start.shape}, but X has {n_features} features.")
    return np.maximum(start, 0.0) if positive else start


class PenalisedRegressor(LinearRegressor):
    """The final fit of the Lasso and the elastic net, tuned or not.

    Parameters
    ----------
    tol : float, default=1e-4
        The fit stops when its duality gap is at most `tol` times the mean square of y, centred if there is an
        intercept, and also at most `100 * tol` times the objective itself. A gap under 1e-13 of that mean square
        always suffices.
    max_iter : int, default=1000
        The most iterations for each alpha. Each is a few sweeps over the working set.
    positive : bool, default=False
        Whether to keep the coefficients non-negative.
    precompute : bool, "auto" or array-like, default="auto"
        Accepted as in scikit-learn, and has no effect here.
    copy_X : bool, default=True
        Accepted as in scikit-learn, and has no effect here. X is never changed.
    random_state : int, RandomState or None, default=None
        Accepted as in scikit-learn, and has no effect here.
    selection : {"cyclic", "random"}, default="cyclic"
        Accepted as in scikit-learn, and has no effect here.

    Attributes
    ----------
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
        `coef_` as a sparse row for each target.
    dual_gap_ : float
        A bound on how far the objective is above its least.
    n_iter_ : int
        The iterations of the fit on all rows.
    """

    tol: float
    positive: bool
    penalty_factor: PenaltyFactor
    verbose: bool | int
    dual_gap_: Any
    n_iter_: Any

    def _solver(self, design: Design, penalty: Penalty, max_iter: int, method: str = "cd") -> LassoSolver:
        return LassoSolver(design, Tolerance.of(design, self.tol), max_iter, penalty, method=method)

    def _keep(self, design: Design, path: LassoPath) -> None:
        """Set the attributes for one target, in scikit-learn's types. The intercept alone stays float64 beside
        float32 X, where it may have to cancel a column's large mean."""
        self._set_model(design, path.coefs[0], path.columns)
        dtype, gap = design.dtype, path.gaps[0]
        if dtype == np.float32:  # what rounding the coefficients may add to the objective
            gap += (np.finfo(dtype).eps * (np.abs(path.coefs[0]) @ np.sqrt(design.norms[path.columns]))) ** 2
        self.intercept_ = self.intercept_ if design.fit_intercept else 0.0
        # The check that finds a start to be optimal counts as an iteration.
        self.dual_gap_, self.n_iter_ = dtype.type(gap), max(int(path.n_iter[0]), 1)

    @property
    def sparse_coef_(self) -> Matrix:
        """`coef_` as a sparse row for each target."""
        wants_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if wants_array else sparse.csr_matrix)(np.atleast_2d(self.coef_))
