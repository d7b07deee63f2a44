"""The elastic net with its penalty chosen by cross-validation."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sparsebench.common import Array
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.penalised.cross_validation import Choice
from sparsebench.engines.penalised.path import LassoPath, LassoSolver
from sparsebench.estimators.parameters import SHARE, list_of
from sparsebench.estimators.penalised.factors import PenaltyFactor
from sparsebench.estimators.penalised.paths import enet_path
from sparsebench.estimators.penalised.tuned import TunedRegressor


@inherit_docs()
class ElasticNetCV(TunedRegressor):
    """`ElasticNet` at the alpha and l1 ratio of least cross-validated error. It stands in for scikit-learn's.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
        The l1 penalty's shares to try, from 0 to 1. Each gets its own automatic grid; 0 needs a list of `alphas`.

    Attributes
    ----------
    l1_ratio_ : float
        The chosen share.
    alphas_ : ndarray of shape (n_alphas,), or (n_l1_ratios, n_alphas) for several automatic grids
        The penalties tried, in decreasing order.
    mse_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds)
        The held-out mean squared errors. As in scikit-learn, an axis of length 1 is dropped.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(100, 300, 3)
    >>> model = ElasticNetCV(l1_ratio=[0.2, 0.9], alphas=20).fit(problem.X, problem.y)
    >>> float(model.l1_ratio_), model.mse_path_.shape
    (0.9, (2, 20, 5))
    """

    path = staticmethod(enet_path)
    _RANGES: ClassVar = {"l1_ratio": SHARE | list_of(SHARE)}

    def __init__(
        self,
        *,
        l1_ratio: float | ArrayLike = 0.5,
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
        penalty_factor: PenaltyFactor = None,
    ) -> None:
        self.l1_ratio = l1_ratio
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
        self.penalty_factor = penalty_factor

    def _l1_ratios(self) -> Array:
        return np.atleast_1d(self.l1_ratio)

    def _fit_best(self, solvers: list[LassoSolver], grids: Array, choice: Choice) -> LassoPath:
        self.l1_ratio_ = self._l1_ratios()[choice.variant]
        return super()._fit_best(solvers, grids, choice)
