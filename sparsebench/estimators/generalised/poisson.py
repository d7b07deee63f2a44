"""Sparse Poisson regression, for counts and rates."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_tweedie_score

from sparsebench.common import Array, Matrix
from sparsebench.estimators.generalised.fitting import AtOneAlpha, Generalised, Tuned
from sparsebench.estimators.inputs import Data
from sparsebench.estimators.penalised.factors import PenaltyFactor
from sparsebench.kernels.generalised.losses import LARGEST_ETA, Poisson

_LARGEST_COUNT = 1e100


class _CountRegressor(RegressorMixin, Generalised):
    _FAMILY = Poisson

    def _check_outcome(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None) -> Data:
        data = self._check(X, y, sample_weight)
        if (wrong := np.flatnonzero((data.y < 0) | (data.y > _LARGEST_COUNT))).size:
            row = wrong[0]
            raise ValueError(f"y must be a count or rate from 0 to {_LARGEST_COUNT:g}. Row {row} has {data.y[row]:g}.")
        return data

    def predict(self, X: Matrix) -> Array:
        """The expected count, `exp(X @ coef_ + intercept_)`, for X of shape (n_samples, n_features)."""
        return np.exp(np.clip(self._predict(self._check_new(X)).astype(float), -LARGEST_ETA, LARGEST_ETA))

    def score(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the deviance that is explained, as in scikit-learn's `PoissonRegressor`."""
        return float(d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


class SparsePoissonRegressor(_CountRegressor, AtOneAlpha):
    """Poisson regression with a logarithmic link, and the elastic net's penalty.

    It minimises the mean negative log-likelihood plus `alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)`.
    For an exposure, fit `counts / exposure` with `sample_weight=exposure`. `path` solves many alphas at once.

    Parameters
    ----------
    alpha : float, default 0.01
        The strength of the penalty. Columns are not standardised.
    l1_ratio : float, default 1
        From 0, for ridge, to 1, for the Lasso.
    warm_start : bool, default False
        Whether to start from the last fit's coefficients.
    penalty_factor : array of shape (n_features,), dict or Series, optional
        A factor of at least 0 on each column's penalty, as in `ElasticNet`. 0 leaves a column unpenalised.
    fit_intercept : bool, default True
        The intercept is never penalised.
    tol : float, default 1e-4
        The duality gap to reach, over the mean deviance of the intercept alone. The gap must also be under `100 tol`
        times the objective.
    max_iter : int, default 200
        Reweighting steps for each alpha.
    verbose : bool, default False
        Whether to report progress on standard error.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
        Of the logarithm of the mean.
    intercept_ : float
    dual_gap_ : float
        A bound on how far the objective is above its least.
    n_iter_ : int

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(400, 100, 3, outcome="count")
    >>> model = SparsePoissonRegressor(alpha=0.3).fit(problem.X, problem.y)
    >>> bool(model.coef_.ravel()[problem.support].all())
    True
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        l1_ratio: float = 1.0,
        warm_start: bool = False,
        penalty_factor: PenaltyFactor = None,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 200,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.warm_start = warm_start
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose


class SparsePoissonRegressorCV(_CountRegressor, Tuned):
    """`SparsePoissonRegressor`, with alpha chosen by held-out deviance.

    Parameters
    ----------
    alphas : int or array, default 100
        The penalties, or how many to take from the least that makes every coefficient zero.
    eps : float, optional
        The smallest of those over the largest: 1e-2 with more columns than rows, and otherwise 1e-4.
    l1_ratio : float or list, default 1
    cv : int, splitter or iterable of splits, optional
        A number of folds, five by default, dealt in the order of y. Copies of a row, and the rows of a group,
        stay in one fold.
    rule : {"min", "1se"}, default "min"
        The alpha of least held-out deviance, or the largest within one standard error of that.
    n_jobs : int, optional
        Folds to fit at once.
    penalty_factor : array of shape (n_features,), dict or Series, optional
        A factor of at least 0 on each column's penalty, as in `ElasticNet`. 0 leaves a column unpenalised.
    fit_intercept : bool, default True
        The intercept is never penalised.
    tol : float, default 1e-4
        The duality gap to reach, over the mean deviance of the intercept alone. The gap must also be under `100 tol`
        times the objective.
    max_iter : int, default 200
        Reweighting steps for each alpha.
    verbose : bool, default False
        Whether to report progress on standard error.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
        Of the logarithm of the mean.
    intercept_ : float
    alpha_, l1_ratio_ : float
    alphas_ : array of shape (n_alphas,)
    deviance_path_ : array of shape (n_alphas, n_folds)
        The mean held-out deviance. With a list of `l1_ratio`, it and `alphas_` have a first axis for that.
    mean_coef_path_ : sparse array of shape (n_alphas, n_features)
        The mean of the folds' coefficients at each alpha, which `plot_path` draws.
    dual_gap_ : float
        A bound on how far the objective is above its least.
    n_iter_ : int

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(400, 100, 3, outcome="count")
    >>> model = SparsePoissonRegressorCV(rule="1se").fit(problem.X, problem.y)
    >>> bool(model.coef_.ravel()[problem.support].all())
    True
    """

    def __init__(
        self,
        *,
        alphas: int | ArrayLike = 100,
        eps: float | None = None,
        l1_ratio: float | ArrayLike = 1.0,
        cv: Any = None,
        rule: str = "min",
        n_jobs: int | None = None,
        penalty_factor: PenaltyFactor = None,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 200,
        verbose: bool | int = False,
    ) -> None:
        self.alphas = alphas
        self.eps = eps
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.rule = rule
        self.n_jobs = n_jobs
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose
