"""The fit that `LassoCV` and `ElasticNetCV` share."""

from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike

from sparsebench.common import Array, Matrix, Split
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.cross_validation import Choice, ScoredPath, cross_validate, score_path
from sparsebench.engines.penalised.methods import largest_alpha, solve_one
from sparsebench.engines.penalised.path import LassoPath, LassoSolver
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.progress import reporting
from sparsebench.estimators.penalised.factors import check_factors
from sparsebench.estimators.penalised.fitting import PenalisedRegressor, alpha_grid, warn_unconverged
from sparsebench.estimators.routing import RoutesToSplitter


class TunedRegressor(PenalisedRegressor, RoutesToSplitter):
    """Scores a grid of alphas for each l1 ratio on every fold, and fits all rows at the best.

    Parameters
    ----------
    eps : float, default=1e-3
        The smallest alpha over the largest, for an automatic grid.
    alphas : int or array-like, default=100
        The penalties to try, or how many to take from the least that makes every coefficient zero.
    cv : int, splitter or iterable of splits, default=None
        None means five folds. They are consecutive, or keep each group whole if `fit` is given `groups`.
    n_jobs : int, default=None
        The folds to fit at once, in threads. None means one, and -1 one for each processor.
    rule : {"min", "1se"}, default="min"
        "min" takes the alpha of least held-out error. "1se" takes the largest whose error is within one standard
        error of that, which gives a sparser model. Whatever is tuned with alpha keeps its best value.

    Attributes
    ----------
    alpha_ : float
        The chosen penalty.
    mean_coef_path_ : sparse array of shape (n_alphas, n_features)
        The mean of the folds' coefficients at each alpha, which `plot_path` draws.
    """

    eps: float
    alphas: int | ArrayLike
    fit_intercept: bool
    max_iter: int
    n_jobs: int | None
    rule: str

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
        factors = check_factors(self.penalty_factor, X, data.X.shape[1])
        penalties = [factors.penalty(l1_ratio, self.positive) for l1_ratio in self._l1_ratios()]

        def score(split: Split) -> list[ScoredPath]:
            train, held_out = data.sides(split, self.fit_intercept, standardize=False)
            return self._score_fold(self._solvers(factors.restrict(train), penalties), grids, held_out)

        with reporting(type(self).__name__, self.verbose):
            design = factors.restrict(data.design(self.fit_intercept, standardize=False))
            grids = np.array(
                [alpha_grid(partial(largest_alpha, design, one), one, self.alphas, self.eps) for one in penalties]
            )
            validation = cross_validate(score, splits, effective_n_jobs(self.n_jobs))
            choice = validation.choose(self.rule)
            self.mean_coef_path_ = validation.mean_path(choice.variant, design.n_features)
            final = self._fit_best(self._solvers(design, penalties), grids, choice)
        self._keep(design, final)
        self.alphas_ = grids if len(grids) > 1 and isinstance(self.alphas, Integral) else grids[0]
        self.mse_path_ = validation.errors.squeeze()
        if design.dtype == getattr(y, "dtype", float) == np.float32:
            self.mse_path_ = self.mse_path_.astype(np.float32)
        warn_unconverged(final, *(path for paths in validation.paths for path in paths))
        return self

    def _l1_ratios(self) -> Array:
        return np.ones(1)

    def _solvers(self, design: Design, penalties: list[Penalty]) -> list[LassoSolver]:
        return [self._solver(design, penalty, self.max_iter) for penalty in penalties]

    def _score_fold(self, solvers: list[LassoSolver], grids: Array, held_out: Design) -> list[ScoredPath]:
        """There is a solver and a grid for each l1 ratio, and each is a variant."""
        return [score_path(solver, alphas, held_out) for solver, alphas in zip(solvers, grids, strict=True)]

    def _fit_best(self, solvers: list[LassoSolver], grids: Array, choice: Choice) -> LassoPath:
        """Record the choice, and solve for it on all rows, starting from the folds' mean solution."""
        solver, self.alpha_ = solvers[choice.variant], grids[choice.variant, choice.alpha]
        return solve_one(solver, self.alpha_, self.mean_coef_path_[[choice.alpha]].toarray()[0])
