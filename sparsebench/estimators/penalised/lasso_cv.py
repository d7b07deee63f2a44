"""The Lasso, plain or relaxed, with its penalty chosen by cross-validation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsebench.common import Array
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.cross_validation import Choice, ScoredPath
from sparsebench.engines.penalised.methods import solve_one
from sparsebench.engines.penalised.path import LassoPath, LassoSolver
from sparsebench.engines.penalised.relaxed import GAMMAS, relax, score_relaxed
from sparsebench.estimators.penalised.factors import PenaltyFactor
from sparsebench.estimators.penalised.paths import lasso_path
from sparsebench.estimators.penalised.tuned import TunedRegressor


@inherit_docs()
class LassoCV(TunedRegressor):
    """`Lasso` at the alpha of least cross-validated error. It stands in for scikit-learn's.

    Parameters
    ----------
    relax : bool, default=False
        Whether to fit the relaxed Lasso: gamma times the Lasso, plus 1 - gamma times least squares on its support.
        That undoes the shrinkage of clear effects. gamma is tuned with alpha, and `dual_gap_` is that of the
        Lasso before it is relaxed.

    Attributes
    ----------
    alphas_ : ndarray of shape (n_alphas,)
        The penalties tried, in decreasing order.
    gamma_ : float
        The chosen gamma, which is 1 without `relax`.
    gammas_ : ndarray of shape (n_gammas,)
        Those tried: 1, 0.75, 0.5, 0.25 and 0 with `relax`.
    mse_path_ : ndarray of shape (n_alphas, n_folds), or (n_gammas, n_alphas, n_folds) with `relax`
        The held-out mean squared errors. As in scikit-learn, an axis of length 1 is dropped. Once a fold's path has
        used over 2000 columns (more, if X has over 32 million entries) it is not relaxed, and its errors are
        infinite for gamma under 1.

    References
    ----------
    N. Meinshausen, "Relaxed Lasso", 2007.
    T. Hastie, R. Tibshirani and R. Tibshirani, "Best subset, forward stepwise or lasso?", 2020.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(100, 300, 3)
    >>> LassoCV().fit(problem.X, problem.y).mse_path_.shape
    (100, 5)
    >>> LassoCV(relax=True).fit(problem.X, problem.y).mse_path_.shape
    (5, 100, 5)
    """

    path = staticmethod(lasso_path)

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
        relax: bool = False,
        penalty_factor: PenaltyFactor = None,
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
        self.relax = relax
        self.penalty_factor = penalty_factor

    def _score_fold(self, solvers: list[LassoSolver], grids: Array, held_out: Design) -> list[ScoredPath]:
        if self.relax:
            return score_relaxed(solvers[0], grids[0], held_out)
        return super()._score_fold(solvers, grids, held_out)

    def _fit_best(self, solvers: list[LassoSolver], grids: Array, choice: Choice) -> LassoPath:
        self.gammas_ = np.array(GAMMAS if self.relax else [1.0])
        self.gamma_ = self.gammas_[choice.variant]
        if self.gamma_ == 1:
            return super()._fit_best(solvers, grids, choice)
        self.alpha_ = grids[0, choice.alpha]
        # From zero: the folds' mean might pass `tol` as it is, with all their supports in it.
        return relax(solvers[0], solve_one(solvers[0], self.alpha_, None), self.gamma_)
