"""The Lasso and the elastic net along a grid of alphas, with scikit-learn's arguments."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsebench.common import Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.penalised.methods import largest_alpha, solve_path
from sparsebench.engines.penalised.path import LassoSolver
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.progress import reporting
from sparsebench.estimators.base import LinearModel
from sparsebench.estimators.inputs import check_data
from sparsebench.estimators.parameters import check_parameters
from sparsebench.estimators.penalised.factors import PenaltyFactor, check_factors
from sparsebench.estimators.penalised.fitting import PenalisedRegressor, alpha_grid, check_start, warn_unconverged


@inherit_docs(PenalisedRegressor, LinearModel)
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
    penalty_factor: PenaltyFactor = None,
) -> tuple[Any, ...]:
    """Minimise `|y - X w|^2 / (2 n) + alpha |w|_1` for a grid of alphas, with no intercept.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The design.
    y : array-like of shape (n_samples,) or (n_samples, 1)
        The target.
    eps : float, default=1e-3
        The smallest alpha over the largest, for an automatic grid.
    n_alphas : int, default=None
        The size of the automatic grid, unless `alphas` is given. None means 100.
    alphas : int or array-like, default=None
        The penalties, or their number.
    Xy : array-like of shape (n_features,), default=None
        Accepted as in scikit-learn, and has no effect here.
    coef_init : array-like of shape (n_features,), default=None
        Where the first alpha starts from.
    return_n_iter : bool, default=False
        Whether to return `n_iters` too.
    sample_weight : array-like of shape (n_samples,), default=None
        The rows' weights, which are equal by default.
    check_input : bool, default=True
        Accepted as in scikit-learn, and has no effect here. Input is always checked.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        The penalties, in decreasing order.
    coefs : ndarray of shape (n_features, n_alphas), or (1, n_features, n_alphas) if y is a column
        The solutions.
    dual_gaps : ndarray of shape (n_alphas,)
        Bounds on how far each objective is above its least.
    n_iters : list of int
        The iterations for each alpha. With `return_n_iter` only.

    Examples
    --------
    >>> alphas, coefs, gaps = lasso_path([[1, 0], [0, 1]], [4, 2], alphas=[1.5, 0.5])
    >>> coefs.round(6)
    array([[1., 3.],
           [0., 1.]])
    """
    return _path("lasso_path", locals() | {"l1_ratio": 1.0})


@inherit_docs(lasso_path)
def enet_path(
    X: Matrix,
    y: ArrayLike,
    *,
    l1_ratio: float = 0.5,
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
    penalty_factor: PenaltyFactor = None,
) -> tuple[Any, ...]:
    """Minimise the objective of `ElasticNet` for a grid of alphas, with no intercept.

    Parameters
    ----------
    l1_ratio : float, default=0.5
        The l1 penalty's share, from 0 to 1. At 0, `alphas` must be a list.

    Returns
    -------
    tuple
        `(alphas, coefs, dual_gaps)`, and `n_iters` with `return_n_iter`, as `lasso_path` returns them.

    Examples
    --------
    >>> alphas, coefs, gaps = enet_path([[1, 0], [0, 1]], [4, 2], alphas=[3, 1])
    >>> coefs.round(6)
    array([[0.25, 1.5 ],
           [0.  , 0.5 ]])
    """
    return _path("enet_path", locals())


def _path(name: str, arguments: dict[str, Any]) -> tuple[Any, ...]:
    check_parameters(name, arguments)
    given = SimpleNamespace(**arguments)
    is_column = np.shape(given.y)[1:] == (1,)
    data = check_data(None, given.X, np.ravel(given.y) if is_column else given.y, given.sample_weight)
    factors = check_factors(given.penalty_factor, given.X, data.X.shape[1])
    penalty = factors.penalty(given.l1_ratio, given.positive)
    count = 100 if given.n_alphas is None else given.n_alphas
    with reporting(name, given.verbose):
        design = factors.restrict(data.design(fit_intercept=False, standardize=False))
        alphas = count if given.alphas is None else given.alphas
        grid = alpha_grid(lambda: largest_alpha(design, penalty), penalty, alphas, given.eps)
        start = None if given.coef_init is None else check_start(given.coef_init, design.n_features, given.positive)
        path = solve_path(LassoSolver(design, Tolerance.of(design, given.tol), given.max_iter, penalty), grid, start)
    warn_unconverged(path, stacklevel=4)
    coefs = np.zeros((design.n_features, grid.size), design.dtype)
    coefs[path.columns] = path.coefs.T
    coefs = coefs[None] if is_column else coefs
    return (grid, coefs, path.gaps, path.n_iter.tolist())[: 4 if given.return_n_iter else 3]
