"""glmnet and adelie as regressors."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning

from sparsebench.common import Array, Matrix
from sparsebench.engines.threads import current_limit
from sparsebench.harness.bridge.installs import ADELIE, GLMNET, Install
from sparsebench.harness.bridge.server import server_for
from sparsebench.harness.metrics import alpha_max
from sparsebench.harness.timing import TimedInside

# Between a path's alphas. Of 1 to 20 steps down to alpha_max / 100, five were about the fastest for both libraries,
# and up to 24 times as fast as one.
_WARM_START_RATIO = 3
_FAMILIES = {"continuous": 0, "binary": 1, "count": 2}  # as the servers number them
DEFAULT_TOL = 1e-7**0.5  # the `tol` that gives both libraries their own default threshold


class Bridged(TimedInside):
    """A linear model that another interpreter fits. `seconds_` leaves out its start and the transfer of the data."""

    install: ClassVar[Install]
    outcome = "continuous"

    def __init__(self) -> None:
        server_for(self.install, current_limit() or 1)

    def _run(self, task: str, X: Matrix, y: Array, **settings: Any) -> Self:
        threads = current_limit() or 1
        job = {"shape": X.shape, **_columns(X), "y": np.asarray(y, float), "threads": threads, **settings}
        job["family"] = _FAMILIES[self.outcome]
        answer = server_for(self.install, threads).ask(task, job)
        if "unconverged" in answer:
            warnings.warn(answer["unconverged"], ConvergenceWarning, stacklevel=3)
        intercepts = np.array(answer["intercepts"].split(), float)
        features, models = (np.array(answer[name].split(), int) for name in ("features", "models"))
        self.coef_path_ = np.zeros((X.shape[1], intercepts.size))
        self.coef_path_[features, models] = np.array(answer["values"].split(), float)
        self.coef_, self.intercept_ = self.coef_path_[:, -1], intercepts[-1]
        self.alpha_, self.seconds_ = float(answer["alpha"]), float(answer["seconds"])
        return self

    def predict(self, X: Matrix) -> Array:
        """`X @ coef_ + intercept_`."""
        return X @ self.coef_ + self.intercept_


def _columns(X: Matrix) -> dict[str, Array]:
    if not sparse.issparse(X):
        return {"x": np.asarray(X, float)}
    columns = sparse.csc_array(X, dtype=float, copy=True)
    columns.sum_duplicates()
    return {"x": columns.data, "indices": columns.indices, "indptr": columns.indptr}


def _approach(top: float, alpha: float) -> Array:
    """A short path to `alpha`, since both libraries are built for warm starts."""
    top = max(top, alpha)
    steps = max(int(np.ceil(np.log(top / alpha) / np.log(_WARM_START_RATIO))), 1)
    return np.geomspace(top, alpha, steps + 1)[1:]


class BridgedCV(Bridged):
    """The Lasso at the alpha of least cross-validated error. Five folds are the work that our own estimators do."""

    task: ClassVar = "cv"

    def __init__(self, cv: int = 5, random_state: int = 0) -> None:
        super().__init__()
        self.cv, self.random_state = cv, random_state

    def fit(self, X: Matrix, y: Array) -> Self:
        """Tune, and fit all rows."""
        return self._run(self.task, X, y, folds=self.cv, seed=self.random_state)


class BridgedLasso(Bridged):
    """scikit-learn's Lasso objective, on the columns as they are.

    Both libraries stop on the square of a coefficient's change, so they are given the square of `tol`.
    """

    def __init__(self, alpha: float = 1.0, tol: float = 1e-4, fit_intercept: bool = True) -> None:
        super().__init__()
        self.alpha, self.tol, self.fit_intercept = alpha, tol, fit_intercept

    def fit(self, X: Matrix, y: Array) -> Self:
        """Solve for `alpha`."""
        return self.fit_path(X, y, _approach(alpha_max(X, y, self.fit_intercept), self.alpha))

    def fit_path(self, X: Matrix, y: Array, alphas: Array) -> Self:
        """Solve for each of these falling alphas. `coef_path_` has a column for each.

        Where the library ran out of iterations, and warned, the rest of the path repeats its last solution.
        """
        self._run("path", X, y, alphas=alphas, threshold=float(self.tol) ** 2, intercept=self.fit_intercept)
        self.coef_path_ = np.pad(self.coef_path_, [(0, 0), (0, len(alphas) - self.coef_path_.shape[1])], "edge")
        return self


class GlmnetCV(BridgedCV):
    """`cv.glmnet`, at `lambda.min`."""

    install = GLMNET


class GlmnetLogisticCV(GlmnetCV):
    """The same for a y of 0 or 1."""

    outcome = "binary"

    def decision_function(self, X: Matrix) -> Array:
        """The log odds of a 1."""
        return super().predict(X)

    def predict_proba(self, X: Matrix) -> Array:
        """Of 0 and of 1."""
        return special.expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Matrix) -> Array:
        """The more likely."""
        return (self.decision_function(X) > 0).astype(float)


class GlmnetPoissonCV(GlmnetCV):
    """The same for counts."""

    outcome = "count"

    def predict(self, X: Matrix) -> Array:
        """The expected count."""
        return np.exp(super().predict(X))


class BridgedGeneralised(BridgedLasso):
    """Paths of l1-penalised logistic or Poisson regression."""

    def __init__(self, outcome: str, tol: float = DEFAULT_TOL) -> None:
        super().__init__(tol=tol)
        self.outcome = outcome

    def fit_path(self, X: Matrix, y: Array, alphas: Array) -> Self:
        """As for the Lasso. The first alpha is reached by a short path."""
        super().fit_path(X, y, np.append(_approach(alpha_max(X, y), alphas[0])[:-1], alphas))
        self.coef_path_ = self.coef_path_[:, -len(alphas) :]
        return self


class GlmnetGeneralised(BridgedGeneralised):
    """`glmnet`, binomial or Poisson."""

    install = GLMNET


class AdelieGeneralised(BridgedGeneralised):
    """`grpnet`, binomial or Poisson."""

    install = ADELIE


class GlmnetRelaxed(BridgedCV):
    """`cv.glmnet(relax = TRUE)`, at `lambda.min` and `gamma.min`."""

    install, task = GLMNET, "relaxed"


class GlmnetLasso(BridgedLasso):
    """`glmnet`."""

    install = GLMNET


class GlmnetElasticNet(Bridged):
    """`glmnet` and `cv.glmnet` on our `ElasticNet`'s objective, with an intercept and at given alphas."""

    install = GLMNET

    def __init__(
        self, l1_ratio: float, penalty_factor: Array | None = None, positive: bool = False, tol: float = DEFAULT_TOL
    ) -> None:
        super().__init__()
        self.l1_ratio, self.penalty_factor, self.positive, self.tol = l1_ratio, penalty_factor, positive, tol

    def fit_path(self, X: Matrix, y: Array, alphas: Array) -> Self:
        """Solve for each of these falling alphas. `coef_path_` has a column for each that it reached."""
        return self._solve("path", X, y, alphas)

    def tune(self, X: Matrix, y: Array, alphas: Array, fold_of_row: Array) -> Self:
        """Choose among the alphas on these folds, which count from 0."""
        return self._solve("tune", X, y, alphas, membership=fold_of_row)

    def _solve(self, task: str, X: Matrix, y: Array, alphas: Array, **settings: Any) -> Self:
        """glmnet divides the factors by their mean, and the l2 penalty by y's standard deviation: undo both."""
        l1, l2 = self.l1_ratio, (1 - self.l1_ratio) * np.std(y)
        lambda_over_alpha = l1 + l2
        if self.penalty_factor is not None:
            lambda_over_alpha *= np.mean(self.penalty_factor)
            settings["factors"] = np.asarray(self.penalty_factor, float)
        if self.positive:
            settings["lower"] = 0.0
        lambdas, threshold = lambda_over_alpha * np.asarray(alphas), float(self.tol) ** 2
        self._run(task, X, y, alphas=lambdas, mixing=l1 / (l1 + l2), threshold=threshold, intercept=True, **settings)
        self.alpha_ /= lambda_over_alpha
        return self


class AdelieCV(BridgedCV):
    """`cv_grpnet`, and its fit of all rows."""

    install = ADELIE


class AdelieLasso(BridgedLasso):
    """`grpnet`."""

    install = ADELIE
