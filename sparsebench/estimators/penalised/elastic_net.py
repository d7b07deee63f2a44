"""The elastic net at one penalty, with scikit-learn's objective and arguments."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.metadata_routing import UNUSED

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.penalised.methods import BUDGETS, solve_one
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.predict import linear_product
from sparsebench.engines.progress import reporting
from sparsebench.estimators.inputs import check_data
from sparsebench.estimators.parameters import COUNT, one_of
from sparsebench.estimators.penalised.factors import PenaltyFactor, check_factors
from sparsebench.estimators.penalised.fitting import PenalisedRegressor, check_start, warn_unconverged
from sparsebench.estimators.penalised.paths import enet_path


@inherit_docs()
class ElasticNet(PenalisedRegressor):
    """Least squares with l1 and l2 penalties. It stands in for scikit-learn's `ElasticNet`.

    With f the `penalty_factor`, it minimises, by the solver "cd" of `Lasso`::

        |y - X w - b|^2 / (2 n) + alpha sum_j f_j (l1_ratio |w_j| + (1 - l1_ratio) w_j^2 / 2)

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty. Columns are not standardised.
    l1_ratio : float, default=0.5
        The l1 penalty's share: from 0, which is ridge regression, to 1, which is the Lasso.
    precompute : bool, "auto" or array-like, default=False
        Accepted as in scikit-learn, and has no effect here.
    warm_start : bool, default=False
        Whether to start from the previous `coef_`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,), or (n_targets, n_features) with several targets
        The coefficients, in the units of X and y.
    intercept_ : float, or ndarray of shape (n_targets,) if y has two dimensions
        The intercept, or the number 0 without `fit_intercept`.
    dual_gap_ : float, or ndarray of shape (n_targets,) with several targets
        A bound on how far the objective is above its least.
    n_iter_ : int, or list of int with several targets
        The iterations taken.

    References
    ----------
    H. Zou and T. Hastie, "Regularization and variable selection via the elastic net", 2005.

    Examples
    --------
    Copies of a column share its effect.

    >>> ElasticNet(alpha=1.0).fit([[-1, -1], [1, 1]], [-3, 3]).coef_.round(6)
    array([1., 1.])
    """

    solver = "cd"
    path: Any = staticmethod(enet_path)
    _RANGES: ClassVar = {"max_iter": COUNT | one_of(None)}
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}  # an option, and no metadata to be routed

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: PenaltyFactor = None,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.verbose = verbose

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None, check_input: bool = True) -> Self:
        """Fit to X of shape (n_samples, n_features) and y of shape (n_samples,) or (n_samples, n_targets).

        Input is always checked.
        """
        is_table = np.asarray(y).ndim == 2
        targets = check_array(y, input_name="y").T if is_table else [y]
        data = self._check(X, targets[0], sample_weight)
        factors = check_factors(self.penalty_factor, X, data.X.shape[1])
        penalty = factors.penalty(self.l1_ratio, self.positive)
        self._check_solver(penalty)
        paths, fits = [], []
        with reporting(type(self).__name__, self.verbose):
            for k, start in enumerate(self._starts(len(targets), data.X.shape[1])):
                if k:
                    data = check_data(None, data.X, targets[k], data.weight)
                design = factors.restrict(data.design(self.fit_intercept, standardize=False))
                solver = self._solver(design, penalty, self.max_iter or BUDGETS[self.solver], self.solver)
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

    def _check_solver(self, penalty: Penalty) -> None:
        if self.solver != "cd" and penalty.factor is not None:
            raise ValueError(f"penalty_factor needs solver='cd'. Got solver={self.solver!r}.")
        if self.solver == "hoff" and (self.positive or self.alpha == 0):
            raise ValueError("solver='hoff' needs alpha > 0 and positive=False.")

    def _starts(self, n_targets: int, n_features: int) -> list[Any]:
        if not (self.warm_start and hasattr(self, "coef_")):
            return [None] * n_targets
        rows = np.atleast_2d(self.coef_)
        if len(rows) != n_targets:
            raise ValueError(f"The starting coefficients are for {len(rows)} targets, but y has {n_targets}.")
        return [check_start(row, n_features, self.positive) for row in rows]

    def _product(self, X: Matrix) -> Array:
        if self.coef_.ndim == 1:
            return super()._product(X)
        return np.column_stack([linear_product(X, np.ascontiguousarray(coef)) for coef in self.coef_])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
