"""Peers that need more than a constructor call."""

from typing import Any, Self

import numpy as np
from sklearn.model_selection import KFold

from sparsebench.common import Array, Matrix
from sparsebench.estimators.base import LinearRegressor
from sparsebench.harness.metrics import alpha_max


class TunedMCP(LinearRegressor):
    """skglm's MCP regression, its alpha chosen from 20 by five-fold cross-validation with warm starts."""

    def __init__(self) -> None:
        from skglm import MCPRegression  # an optional package

        self._model = MCPRegression

    def _path(self, X: Matrix, y: Array, alphas: Array) -> Any:
        model = self._model(warm_start=True)
        X = np.asfortranarray(X) if isinstance(X, np.ndarray) else X
        return (model.set_params(alpha=alpha).fit(X, y) for alpha in alphas)

    def fit(self, X: Matrix, y: Array) -> Self:
        """Tune, then follow the path on all rows to the chosen alpha."""
        alphas = alpha_max(X, y) * np.geomspace(1, 1e-2, 20)
        errors = [
            [np.mean((model.predict(X[test]) - y[test]) ** 2) for model in self._path(X[train], y[train], alphas)]
            for train, test in KFold().split(X)
        ]
        *_, model = self._path(X, y, alphas[: np.mean(errors, axis=0).argmin() + 1])
        self.coef_, self.intercept_ = model.coef_, model.intercept_
        return self


class RiverFTRL(LinearRegressor):
    """river's linear regression with its FTRL-Proximal optimiser at its defaults, one row at a time."""

    def __init__(self) -> None:
        from river import linear_model, optim  # an optional package

        self._make = lambda: linear_model.LinearRegression(optim.FTRLProximal())

    def fit(self, X: Array, y: Array) -> Self:
        """One pass."""
        model = self._make()
        for row, target in zip(X.tolist(), y.tolist(), strict=True):
            model.learn_one(dict(enumerate(row)), target)
        weights = model.weights
        self.coef_, self.intercept_ = np.array([weights.get(j, 0.0) for j in range(X.shape[1])]), model.intercept
        return self
