"""The Lasso at one penalty, with scikit-learn's objective and arguments."""

from typing import Any

from sparsebench.docstrings import inherit_docs
from sparsebench.estimators.penalised.elastic_net import ElasticNet
from sparsebench.estimators.penalised.factors import PenaltyFactor
from sparsebench.estimators.penalised.paths import lasso_path


@inherit_docs()
class Lasso(ElasticNet):
    """Minimise `|y - X w - b|^2 / (2 n) + alpha |w|_1`. It stands in for scikit-learn's.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty, in the units of X times y. Columns are not standardised.
    solver : {"cd", "ista", "fista", "hoff", "lars"}, default="cd"
        "cd" is the one to use: coordinate descent on a working set, with exact solves on the support. It alone
        takes a `penalty_factor`. The others are there to be compared with it: proximal gradient steps, plain and
        accelerated; Hoff's alternating ridge regressions, which need alpha > 0 and cannot be `positive`; and the
        LARS path. For "ista" and "fista" on float32, a gap under 1e-6 of the mean square of y always suffices.
    max_iter : int, default=None
        The most iterations. For "cd" each is a few sweeps over the working set, and None means 1000. It means a
        million for "ista" and "fista", 20,000 for "hoff" and 100,000 for "lars"; "cd" then finishes whatever they
        leave undone, and its iterations are added to theirs.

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
