"""The fits that the logistic and Poisson estimators share: at one alpha, along a path, and cross-validated."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import clone

from sparsebench.common import Array, Matrix, Split
from sparsebench.engines.design import Design
from sparsebench.engines.generalised.path import GeneralisedSolver
from sparsebench.engines.penalised.cross_validation import ScoredPath, cross_validate
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.progress import reporting
from sparsebench.estimators.base import LinearModel
from sparsebench.estimators.inputs import Data
from sparsebench.estimators.parameters import POSITIVE, SHARE, list_of, one_of
from sparsebench.estimators.penalised.factors import Factors, PenaltyFactor, check_factors
from sparsebench.estimators.penalised.fitting import alpha_grid, check_start, warn_unconverged
from sparsebench.estimators.routing import RoutesToSplitter
from sparsebench.kernels.generalised.losses import Family


class Path(NamedTuple):
    """`coefs` has the shape (n_features, n_alphas), as in `lasso_path`."""

    alphas: Array
    coefs: Array
    intercepts: Array
    dual_gaps: Array


class _Problem(NamedTuple):
    """Checked data with y as the loss takes it, and the penalty's factors."""

    data: Data
    factors: Factors
    family: Family
    fit_intercept: bool

    def design(self, rows: Array | None = None) -> Design:
        shifted = self.data._replace(y=self.data.y - (0.0 if self.fit_intercept else self.family.mean_at_zero()))
        return self.factors.restrict(shifted.design(self.fit_intercept, False, rows))


class Generalised(LinearModel):
    """A linear predictor that is fitted under `_FAMILY`'s loss.

    Parameters
    ----------
    tol : float, default=1e-4
        The duality gap to reach, over the mean deviance of the intercept alone. The gap must also be under
        `100 * tol` times the objective.
    max_iter : int, default=200
        The most reweighting steps for each alpha.

    Attributes
    ----------
    dual_gap_ : float
        A bound on how far the objective is above its least.
    n_iter_ : int
        The reweighting steps of the fit on all rows.
    """

    _FAMILY: ClassVar[Family]
    l1_ratio: Any
    penalty_factor: PenaltyFactor
    fit_intercept: bool
    tol: float
    max_iter: int
    verbose: bool | int

    def _check_outcome(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None) -> Data:
        raise NotImplementedError

    def _problem(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None) -> _Problem:
        data = self._check_outcome(X, y, sample_weight)
        return _Problem(data, check_factors(self.penalty_factor, X, data.X.shape[1]), self._FAMILY, self.fit_intercept)

    def _solver(self, problem: _Problem, design: Design, penalty: Penalty) -> GeneralisedSolver:
        return GeneralisedSolver(design, self._FAMILY, problem.data.y, penalty, self.tol, self.max_iter)

    def _fit_alpha(self, solver: GeneralisedSolver, alpha: float, start: Array | None) -> None:
        design, (path, intercepts) = solver.design, solver.solve_one(alpha, start)
        coef = path.last(design.n_features).astype(design.dtype)
        self._keep(coef, intercepts[0] - np.sum(coef * design.means))
        self.dual_gap_, self.n_iter_ = path.gaps[0], max(int(path.n_iter[0]), 1)
        warn_unconverged(path, stacklevel=4)

    def _keep(self, coef: Array, intercept: float) -> None:
        self.coef_, self.intercept_ = coef, intercept


def _grid(solver: GeneralisedSolver, alphas: int | ArrayLike, eps: float | None) -> Array:
    """By default it ends as glmnet's does: on wide data, smaller alphas only fit the rows more exactly."""
    is_wide = solver.design.rows.size < np.count_nonzero(solver.design.scale)
    return alpha_grid(solver.largest_alpha, solver.penalty, alphas, eps or (1e-2 if is_wide else 1e-4))


class AtOneAlpha(Generalised):
    """Fitted at `alpha`.

    Parameters
    ----------
    alpha : float, default=0.01
        The strength of the penalty. Columns are not standardised.
    l1_ratio : float, default=1.0
        The l1 penalty's share: from 0, for ridge, to 1, for the Lasso.
    warm_start : bool, default=False
        Whether to start from the previous `coef_`.
    """

    alpha: float
    warm_start: bool

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X of shape (n_samples, n_features) and y of shape (n_samples,)."""
        problem, start = self._problem(X, y, sample_weight), None
        if self.warm_start and hasattr(self, "coef_"):
            start = check_start(self.coef_.ravel(), problem.data.X.shape[1], positive=False)
        with reporting(type(self).__name__, self.verbose):
            solver = self._solver(problem, problem.design(), problem.factors.penalty(self.l1_ratio, False))
            self._fit_alpha(solver, self.alpha, start)
        return self

    def path(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        alphas: int | ArrayLike = 100,
        eps: float | None = None,
    ) -> Path:
        """The named tuple `(alphas, coefs, intercepts, dual_gaps)`, with `coefs` of shape (n_features, n_alphas).

        `alphas` and `eps` are as in the cross-validated class. The estimator itself is left as it is.
        """
        problem = clone(self)._problem(X, y, sample_weight)
        with reporting(type(self).__name__, self.verbose):
            design = problem.design()
            solver = self._solver(problem, design, problem.factors.penalty(self.l1_ratio, False))
            grid = _grid(solver, alphas, eps)
            path, intercepts = solver.solve(grid)
        warn_unconverged(path)
        coefs = np.zeros((design.n_features, grid.size))
        coefs[path.columns] = path.coefs.T
        return Path(grid, coefs, intercepts - path.coefs @ design.means[path.columns], path.gaps)


class Tuned(Generalised, RoutesToSplitter):
    """Scores a grid of alphas for each l1 ratio on every fold, and fits all rows at the best.

    Parameters
    ----------
    alphas : int or array-like, default=100
        The penalties to try, or how many to take from the least that makes every coefficient zero.
    eps : float, default=None
        The smallest of those over the largest. None means 1e-2 with more columns than rows, and otherwise 1e-4.
    l1_ratio : float or list of float, default=1.0
        The l1 penalty's shares to try, from 0 to 1. Each gets its own automatic grid; 0 needs a list of `alphas`.
    cv : int, splitter or iterable of splits, default=None
        None means five folds. They are dealt in the order of y, which stratifies classes. Copies of a row, and the
        rows of a group, stay in one fold.
    rule : {"min", "1se"}, default="min"
        The alpha of least held-out deviance, or the largest within one standard error of that.
    n_jobs : int, default=None
        The folds to fit at once, in threads. None means one, and -1 one for each processor.

    Attributes
    ----------
    alpha_ : float
        The chosen penalty.
    l1_ratio_ : float
        The chosen share of the l1 penalty.
    alphas_ : ndarray of shape (n_alphas,), or (n_l1_ratios, n_alphas) for a list of `l1_ratio`
        The penalties tried, in decreasing order.
    deviance_path_ : ndarray of shape (n_alphas, n_folds), or (n_l1_ratios, n_alphas, n_folds) for such a list
        The mean held-out deviance.
    mean_coef_path_ : sparse array of shape (n_alphas, n_features)
        The mean of the folds' coefficients at each alpha, which `plot_path` draws.
    """

    _RANGES: ClassVar = {"l1_ratio": SHARE | list_of(SHARE), "eps": POSITIVE | one_of(None)}
    alphas: int | ArrayLike
    eps: float | None
    rule: str
    n_jobs: int | None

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
        problem = self._problem(X, y, sample_weight)
        data, penalties = problem.data, [problem.factors.penalty(ratio, False) for ratio in np.ravel(self.l1_ratio)]

        def score(split: Split) -> list[ScoredPath]:
            train = problem.design(split[0])
            held_out, solvers = train.on_rows(data.weight_on(split[1])), solvers_on(train)
            return [solver.score(grid, held_out) for solver, grid in zip(solvers, grids, strict=True)]

        def solvers_on(design: Design) -> list[GeneralisedSolver]:
            return [self._solver(problem, design, penalty) for penalty in penalties]

        with reporting(type(self).__name__, self.verbose):
            design = problem.design()
            splits = data.splits(self._routed_cv(data, sample_weight, groups, **params), groups, design)
            solvers = solvers_on(design)
            grids = np.array([_grid(solver, self.alphas, self.eps) for solver in solvers])
            validation = cross_validate(score, splits, effective_n_jobs(self.n_jobs))
            choice = validation.choose(self.rule)
            self.alpha_, self.l1_ratio_ = grids[choice], penalties[choice.variant].l1_ratio
            self.mean_coef_path_ = validation.mean_path(choice.variant, design.n_features)
            start = self.mean_coef_path_[[choice.alpha]].toarray()[0]
            self._fit_alpha(solvers[choice.variant], self.alpha_, start)
        variants = slice(None) if np.ndim(self.l1_ratio) else 0
        self.alphas_, self.deviance_path_ = grids[variants], validation.errors[variants]
        warn_unconverged(*(path for paths in validation.paths for path in paths))
        return self
