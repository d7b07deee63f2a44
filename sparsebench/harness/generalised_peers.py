"""Peers for binary and count outcomes, as l1-penalised paths behind one interface."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

from sparsebench.common import Array, Matrix
from sparsebench.harness.bridge.regressors import AdelieGeneralised, GlmnetGeneralised

_INTERCEPT_SCALING = 100.0  # liblinear penalises the intercept, by one over this


def _liblinear(X: Matrix, y: Array, alphas: Array, outcome: str, tol: float) -> Iterator[Array]:
    options = {"l1_ratio": 1, "solver": "liblinear", "intercept_scaling": _INTERCEPT_SCALING, "max_iter": 1000}
    for alpha in alphas:  # it has no warm start
        yield LogisticRegression(C=1 / (y.size * alpha), tol=tol, random_state=0, **options).fit(X, y).coef_[0]


def _saga(X: Matrix, y: Array, alphas: Array, outcome: str, tol: float) -> Iterator[Array]:
    model = LogisticRegression(l1_ratio=1, solver="saga", tol=tol, max_iter=1000, warm_start=True, random_state=0)
    for alpha in alphas:
        yield model.set_params(C=1 / (y.size * alpha)).fit(X, y).coef_[0].copy()


def _skglm(X: Matrix, y: Array, alphas: Array, outcome: str, tol: float) -> Iterator[Array]:
    from skglm import datafits, penalties, solvers  # an optional package

    datafit, target = (datafits.Logistic(), 2 * y - 1) if outcome == "binary" else (datafits.Poisson(), y)
    solver, w = solvers.ProxNewton(tol=tol, max_iter=100, fit_intercept=True), np.zeros(X.shape[1] + 1)
    for alpha in alphas:
        w = solver.solve(X, target, datafit, penalties.L1(alpha), w.copy(), X @ w[:-1] + w[-1])[0]
        yield w[:-1]


def _glum(X: Matrix, y: Array, alphas: Array, outcome: str, tol: float) -> Iterator[Array]:
    from glum import GeneralizedLinearRegressor  # an optional package

    family = "binomial" if outcome == "binary" else "poisson"
    model = GeneralizedLinearRegressor(family=family, l1_ratio=1, alpha=alphas, alpha_search=True, gradient_tol=tol)
    yield from model.fit(X, y).coef_path_


_IN_PYTHON = {"sklearn-liblinear": _liblinear, "sklearn-saga": _saga, "skglm": _skglm, "glum": _glum}
_BRIDGED = {"glmnet": GlmnetGeneralised, "adelie": AdelieGeneralised}


def peer_path(peer: str, X: Matrix, y: Array, alphas: Array, outcome: str, tol: float) -> Any:
    """A column of coefficients for each alpha, or a fitted model that holds them as `coef_path_`."""
    if peer in _BRIDGED:
        return _BRIDGED[peer](outcome, tol).fit_path(X, y, alphas)
    return np.column_stack(list(_IN_PYTHON[peer](X, y, alphas, outcome, tol)))


def sklearn_logistic_cv(solver: str = "liblinear", **options: Any) -> LogisticRegressionCV:
    """scikit-learn's l1 `LogisticRegressionCV`, scored by deviance. By default it tries its own ten penalties."""
    fixed = {"l1_ratios": (1,), "scoring": "neg_log_loss", "use_legacy_attributes": False, "random_state": 0}
    return LogisticRegressionCV(solver=solver, **(fixed | options))
