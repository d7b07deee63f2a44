"""Sparse Poisson regression, for counts and rates."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_tweedie_score

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.estimators.generalised.fitting import AtOneAlpha, Generalised, Tuned
from sparsebench.estimators.inputs import Data
from sparsebench.estimators.penalised.factors import PenaltyFactor
from sparsebench.kernels.generalised.losses import LARGEST_ETA, Poisson

_LARGEST_COUNT = 1e100


class _CountRegressor(RegressorMixin, Generalised):
    """Expected counts, under a logarithmic link.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients of the logarithm of the mean.
    """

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


@inherit_docs()
class SparsePoissonRegressor(_CountRegressor, AtOneAlpha):
    """Poisson regression with a logarithmic link, and the elastic net's penalty.

    It minimises the mean negative log-likelihood plus `alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)`.
    For an exposure, fit `counts / exposure` with `sample_weight=exposure`. `path` solves many alphas at once.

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


@inherit_docs()
class SparsePoissonRegressorCV(_CountRegressor, Tuned):
    """`SparsePoissonRegressor`, with alpha chosen by held-out deviance.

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
