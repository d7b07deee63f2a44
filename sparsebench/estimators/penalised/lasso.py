"""The Lasso at one penalty, with scikit-learn's objective and arguments."""

from typing import Any

from sparsebench.estimators.penalised.elastic_net import ElasticNet
from sparsebench.estimators.penalised.factors import PenaltyFactor
from sparsebench.estimators.penalised.paths import lasso_path


class Lasso(ElasticNet):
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
    penalty_factor : array of shape (n_features,), dict or Series, optional
        A factor of at least 0 on each column's penalty, used as given. 0 leaves a column unpenalised, and infinity
        leaves it out. A dict or Series goes by the columns' labels, and those that it omits get 1. It needs "cd".
    verbose : bool
        Whether to show progress on standard error.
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
    path = staticmethod(lasso_path)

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
        penalty_factor: PenaltyFactor = None,
        verbose: bool | int = False,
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
        self.penalty_factor = penalty_factor
        self.verbose = verbose
