"""The Lasso at one penalty and along a path, with scikit-learn's objective and arguments."""

import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from sklearn.utils.metadata_routing import UNUSED

from sparsebench.common import Array, Matrix
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.methods import BUDGETS, largest_alpha, solve_one, solve_path
from sparsebench.engines.penalised.path import LassoPath, LassoSolver
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.predict import linear_product
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.inputs import check_data
from sparsebench.estimators.parameters import COUNT, check_parameters, one_of


def alpha_grid(design: Design, alphas: int | ArrayLike, eps: float, positive: bool) -> Array:
    """The given penalties in decreasing order, or that many from the largest useful one to `eps` times it."""
    if isinstance(alphas, Integral) and int(alphas) >= 1:
        top = largest_alpha(design, Penalty(positive=positive))
        return np.geomspace(top, top * eps, int(alphas)) if top > 0 else np.full(int(alphas), 1e-15)
    grid = np.asarray(alphas, dtype=float)
    if grid.ndim != 1 or not grid.size or not np.all((grid >= 0) & (grid < np.inf)):
        raise ValueError(f"alphas must be a count of at least 1, or a list of numbers >= 0. Got {alphas!r}.")
    return np.sort(grid)[::-1].copy()


def warn_unconverged(*paths: LassoPath) -> None:
    """One warning for all the paths in which a penalty ran out of iterations."""
    missed = [(path.gaps[i], path.goals[i], path.n_iter[i]) for path in paths for i in path.missed()]
    if missed:
        gap, goal, n_iter = max(missed)
        message = f"The Lasso did not converge in {n_iter} iterations: its duality gap is {gap:.3e}"
        warnings.warn(f"{message}, and tol asks for {goal:.3e}. Raise max_iter.", ConvergenceWarning, stacklevel=3)


def _check_start(coef: ArrayLike, n_features: int, positive: bool) -> Array:
    start = check_array(coef, ensure_2d=False, dtype=np.float64, input_name="the starting coefficients")
    if start.shape != (n_features,):
        raise ValueError(f"The starting coefficients have shape {start.shape}, but X has {n_features} features.")
    return np.maximum(start, 0.0) if positive else start


def lasso_path(
    X: Matrix,
    y: ArrayLike,
    *,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: int | ArrayLike | None = None,
    precompute: Any = "auto",
    Xy: ArrayLike | None = None,
    copy_X: bool = True,
    coef_init: ArrayLike | None = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    tol: float = 1e-4,
    max_iter: int = 1000,
    sample_weight: ArrayLike | None = None,
    selection: str = "cyclic",
    random_state: Any = None,
    check_input: bool = True,
) -> tuple[Any, ...]:
    """Minimise `|y - X w|^2 / (2 n) + alpha |w|_1` for a grid of alphas, with no intercept.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    y : array of shape (n_samples,), or (n_samples, 1)
    eps : float
        The smallest alpha over the largest, for an automatic grid.
    alphas, n_alphas : int or array, optional
        The penalties, or their number (100 by default).
    coef_init : array of shape (n_features,), optional
        Where the first alpha starts from.
    return_n_iter : bool
    positive, tol, max_iter, sample_weight
        As in `Lasso`.
    precompute, Xy, copy_X, verbose, selection, random_state, check_input
        Accepted as in scikit-learn. They steer only how its solver works, and have no effect here.

    Returns
    -------
    alphas : array of shape (n_alphas,), decreasing
    coefs : array of shape (n_features, n_alphas), or (1, n_features, n_alphas) if y is a column
    dual_gaps : array of shape (n_alphas,)
    n_iters : list of int, with `return_n_iter` only

    Examples
    --------
    >>> alphas, coefs, gaps = lasso_path([[1, 0], [0, 1]], [4, 2], alphas=[1.5, 0.5])
    >>> coefs.round(6)
    array([[1., 3.],
           [0., 1.]])
    """
    check_parameters("lasso_path", locals())
    is_column = np.shape(y)[1:] == (1,)
    data = check_data(None, X, np.ravel(y) if is_column else y, sample_weight)
    design = data.design(fit_intercept=False, standardize=False)
    grid = alpha_grid(design, (100 if n_alphas is None else n_alphas) if alphas is None else alphas, eps, positive)
    start = None if coef_init is None else _check_start(coef_init, design.n_features, positive)
    tolerance = Tolerance.of(design, tol)
    path = solve_path(LassoSolver(design, tolerance, max_iter, Penalty(positive=positive)), grid, start)
    warn_unconverged(path)
    coefs = np.zeros((design.n_features, grid.size), design.dtype)
    coefs[path.columns] = path.coefs.T
    coefs = coefs[None] if is_column else coefs
    return (grid, coefs, path.gaps, path.n_iter.tolist())[: 4 if return_n_iter else 3]


class LassoBase(LinearRegressor):
    """The final fit of `Lasso` and `LassoCV`."""

    tol: float
    positive: bool
    dual_gap_: Any
    n_iter_: Any

    path = staticmethod(lasso_path)

    def _solver(self, design: Design, max_iter: int, **options: Any) -> LassoSolver:
        return LassoSolver(design, Tolerance.of(design, self.tol), max_iter, Penalty(positive=self.positive), **options)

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


class Lasso(LassoBase):
    """Minimise `|y - X w - b|^2 / (2 n) + alpha |w|_1`. It stands in for scikit-learn's.

    Parameters
    ----------
    alpha : float
        The penalty, in the units of X times y. Columns are not standardised.
    solver : {"cd", "ista", "fista", "hoff", "lars"}
        "cd" is the one to use: coordinate descent on a working set, with exact solves on the support. The
        others are there to be compared with it: proximal gradient steps, plain and accelerated; Hoff's
        alternating ridge regressions, which need alpha > 0 and cannot be `positive`; and the LARS path.
    tol : float
        The fit stops when its duality gap is at most `tol` times the mean square of y, centred if there is
        an intercept, and also at most `100 * tol` times the objective itself. A gap under 1e-13 of that mean
        square always suffices, or under 1e-6 for "ista" and "fista" on float32.
    fit_intercept : bool
    max_iter : int, optional
        The most iterations. For "cd" each is a few sweeps over the working set, and the default is 1000.
        It is a million for "ista" and "fista", 20,000 for "hoff" and 100,000 for "lars"; with these
        defaults, "cd" finishes whatever they leave undone, and its iterations are added to theirs.
    warm_start : bool
        Whether to start from the previous `coef_`.
    positive : bool
        Whether to keep the coefficients non-negative.
    precompute, copy_X, random_state, selection
        Accepted as in scikit-learn. They steer only how its solver works, and have no effect here.
        X is never changed.

    Attributes
    ----------
    coef_ : array of shape (n_features,), or (n_targets, n_features) with several targets
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
    intercept_ : float, or array of shape (n_targets,) if y has two dimensions
    dual_gap_ : float, or an array with several targets
        A bound on how far the objective is above its least.
    n_iter_ : int, or a list with several targets

    References
    ----------
    R. Tibshirani, "Regression shrinkage and selection via the lasso", 1996.

    Examples
    --------
    >>> model = Lasso(alpha=0.1).fit([[0], [1], [2]], [0, 1, 2])
    >>> model.coef_.round(6), round(float(model.intercept_), 6)
    (array([0.85]), 0.15)
    """

    l1_ratio = 1.0
    _RANGES: ClassVar = {"max_iter": COUNT | one_of(None)}
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}  # an option, and no metadata to be routed

    def __init__(
        self,
        alpha: float = 1.0,
        solver: str = "cd",
        tol: float = 1e-4,
        fit_intercept: bool = True,
        *,
        max_iter: int | None = None,
        warm_start: bool = False,
        positive: bool = False,
        precompute: Any = False,
        copy_X: bool = True,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.solver = solver
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.positive = positive
        self.precompute = precompute
        self.copy_X = copy_X
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None, check_input: bool = True) -> Self:
        """Fit to X of shape (n_samples, n_features) and y of shape (n_samples,) or (n_samples, n_targets).

        Input is always checked.
        """
        is_table = np.asarray(y).ndim == 2
        targets = check_array(y, input_name="y").T if is_table else [y]
        data = self._check(X, targets[0], sample_weight)
        if self.solver == "hoff" and (self.positive or self.alpha == 0):
            raise ValueError("solver='hoff' needs alpha > 0 and positive=False.")
        paths, fits = [], []
        for k, start in enumerate(self._starts(len(targets), data.X.shape[1])):
            if k:
                data = check_data(None, data.X, targets[k], data.weight)
            design = data.design(self.fit_intercept, standardize=False)
            solver = self._solver(design, self.max_iter or BUDGETS[self.solver], method=self.solver)
            paths.append(solve_one(solver, self.alpha, start, always_finish=self.max_iter is None))
            self._keep(design, paths[-1])
            fits.append((self.coef_, self.intercept_, self.dual_gap_, self.n_iter_))
        coefs, intercepts, gaps, n_iters = zip(*fits, strict=True)
        if is_table and self.fit_intercept:
            self.intercept_ = np.array(intercepts)
        if len(targets) > 1:
            self.coef_, self.dual_gap_, self.n_iter_ = np.array(coefs), np.array(gaps), list(n_iters)
        warn_unconverged(*paths)
        return self

    def _starts(self, n_targets: int, n_features: int) -> list[Any]:
        if not (self.warm_start and hasattr(self, "coef_")):
            return [None] * n_targets
        rows = np.atleast_2d(self.coef_)
        if len(rows) != n_targets:
            raise ValueError(f"The starting coefficients are for {len(rows)} targets, but y has {n_targets}.")
        return [_check_start(row, n_features, self.positive) for row in rows]

    def _product(self, X: Matrix) -> Array:
        if self.coef_.ndim == 1:
            return super()._product(X)
        return np.column_stack([linear_product(X, np.ascontiguousarray(coef)) for coef in self.coef_])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
