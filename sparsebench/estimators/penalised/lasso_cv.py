"""The Lasso with its penalty chosen by cross-validation."""

from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike

from sparsebench.common import Matrix, Split
from sparsebench.engines.penalised.cross_validation import ScoredPath, cross_validate, score_path
from sparsebench.engines.penalised.methods import solve_one
from sparsebench.estimators.penalised.lasso import LassoBase, alpha_grid, warn_unconverged
from sparsebench.estimators.routing import RoutesToSplitter


class LassoCV(LassoBase, RoutesToSplitter):
    """`Lasso` at the alpha of least cross-validated error. It stands in for scikit-learn's.

    Parameters
    ----------
    eps : float
        The smallest alpha over the largest, for an automatic grid.
    alphas : int or array
        The penalties to try, or their number.
    cv : int, splitter or iterable of splits, optional
        Five folds by default. They are consecutive, or keep each group whole if `fit` is given `groups`.
    rule : {"min", "1se"}
        "1se" takes the largest alpha whose error is within one standard error of the least, which gives a
        sparser model.
    n_jobs : int, optional
        Folds to fit at once, in threads.
    fit_intercept, max_iter, tol, positive
        As in `Lasso`.
    precompute, copy_X, verbose, random_state, selection
        Accepted as in scikit-learn. They steer only how its solver works, and have no effect here.

    Attributes
    ----------
    alpha_ : float
    alphas_ : array of shape (n_alphas,)
    mse_path_ : array of shape (n_alphas, n_folds)
        As in scikit-learn, an axis of length 1 is dropped.
    coef_, intercept_, dual_gap_, n_iter_
        Of the final fit on all rows.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(100, 300, 3)
    >>> LassoCV().fit(problem.X, problem.y).mse_path_.shape
    (100, 5)
    """

    _STANDARDIZE: ClassVar = False  # scikit-learn's objective takes the columns as they are

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        rule: str = "min",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.rule = rule

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit to X of shape (n_samples, n_features) and y of shape (n_samples,). `groups` goes to `cv`.

        With scikit-learn's metadata routing enabled, so do `sample_weight` and `params`, if `cv` requests them.
        """
        data = self._check(X, y, sample_weight)
        splits = data.splits(self._routed_cv(data, sample_weight, groups, **params), groups)
        design = data.design(self.fit_intercept, self._STANDARDIZE)
        self.alphas_ = alpha_grid(design, self.alphas, self.eps, self.positive)

        def score(split: Split) -> list[ScoredPath]:
            train, held_out = data.sides(split, self.fit_intercept, self._STANDARDIZE)
            return [score_path(self._solver(train, self.max_iter), self.alphas_, held_out)]

        validation = cross_validate(score, splits, effective_n_jobs(self.n_jobs))
        choice = validation.choose(self.rule)
        self.alpha_, self.mse_path_ = self.alphas_[choice.alpha], validation.errors.squeeze()
        if design.dtype == getattr(y, "dtype", float) == np.float32:
            self.mse_path_ = self.mse_path_.astype(np.float32)
        start = validation.mean_coefs(choice, design.n_features)
        final = solve_one(self._solver(design, self.max_iter), self.alpha_, start)
        self._keep(design, final)
        warn_unconverged(final, *validation.paths[0])
        return self
