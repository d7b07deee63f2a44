"""Peers that need more than a constructor call."""

from typing import Any, Self

import numpy as np
from sklearn.linear_model import OrthogonalMatchingPursuitCV
from sklearn.model_selection import KFold

from sparsebench.common import Array, Matrix
from sparsebench.estimators.base import LinearRegressor
from sparsebench.harness.metrics import alpha_max

_SIZE_GROWTH = 1.25  # EBIC still prefers a support that is a quarter too large to one that misses effects
_FTRL_PENALTIES = (0.25, 0.75, 2, 6)


class TunedMCP(LinearRegressor):
    """skglm's MCP regression, its alpha chosen by five-fold cross-validation with warm starts.

    It tries ten alphas a decade, down to alpha_max / 100 on wide data and alpha_max / 1000 on tall.
    """

    def __init__(self) -> None:
        from skglm import MCPRegression  # an optional package

        self._model = MCPRegression

    def _path(self, X: Matrix, y: Array, alphas: Array) -> Any:
        model = self._model(warm_start=True)
        X = np.asfortranarray(X) if isinstance(X, np.ndarray) else X
        return (model.set_params(alpha=alpha).fit(X, y) for alpha in alphas)

    def fit(self, X: Matrix, y: Array) -> Self:
        """Tune, then follow the path on all rows to the chosen alpha."""
        decades = 2 if X.shape[0] < X.shape[1] else 3
        alphas = alpha_max(X, y) * np.logspace(0, -decades, 10 * decades)
        errors = [
            [np.mean((model.predict(X[test]) - y[test]) ** 2) for model in self._path(X[train], y[train], alphas)]
            for train, test in KFold().split(X)
        ]
        *_, model = self._path(X, y, alphas[: np.mean(errors, axis=0).argmin() + 1])
        self.coef_, self.intercept_ = model.coef_, model.intercept_
        return self


def largest_support(n_samples: int, n_features: int) -> int:
    """Where a search over support sizes ends: a third of the rows, about the most that a wide problem can reveal."""
    return min(n_features, max(n_samples // 3, 1))


def abess_default_sizes(n_samples: int, n_features: int) -> range:
    """The support sizes that abess searches by default. They can end well short of what it could recover."""
    limit = n_samples / (np.log(np.log(max(n_samples, 3))) * np.log(max(n_features, 2)))
    return range(max(min(n_features, int(limit)), 2))


class Abess(LinearRegressor):
    """abess's best subset by EBIC, its default search carried on in growing steps to `largest_support`."""

    def __init__(self) -> None:
        from abess import LinearRegression  # an optional package

        self._model = LinearRegression

    def fit(self, X: Matrix, y: Array) -> Self:
        """Search; and if the best size lies among the long steps, try every size between its neighbours."""
        sizes, largest = list(abess_default_sizes(*X.shape)), largest_support(*X.shape)
        while sizes[-1] < largest:
            sizes.append(min(int(np.ceil(sizes[-1] * _SIZE_GROWTH)), largest))
        model = self._model(support_size=sizes).fit(X, y)
        best = int(np.searchsorted(sizes, np.count_nonzero(model.coef_)))
        neighbours = sizes[max(best - 1, 0) : best + 2]
        between = range(neighbours[0], neighbours[-1] + 1)
        if len(between) > len(neighbours):
            refined = self._model(support_size=sorted({*sizes[:best], *between})).fit(X, y)
            model = min(model, refined, key=lambda fitted: fitted.eval_loss_)
        self.coef_, self.intercept_ = model.coef_, float(model.intercept_)
        return self


class TunedOMP(LinearRegressor):
    """scikit-learn's cross-validated matching pursuit to `largest_support`. Its default ends at d / 10 columns."""

    def fit(self, X: Array, y: Array) -> Self:
        """Tune, and fit all rows."""
        model = OrthogonalMatchingPursuitCV(max_iter=largest_support(*X.shape)).fit(X, y)
        self.coef_, self.intercept_, self.n_iter_ = model.coef_, model.intercept_, model.n_iter_
        return self


class RiverFTRL(LinearRegressor):
    """river's linear regression with FTRL-Proximal, one row at a time. Its l1, 0 by default, is tuned on the way.

    Four penalties run side by side, and the one that best predicted the second half of the stream is kept.
    """

    def __init__(self) -> None:
        from river import linear_model, optim  # an optional package

        self._make = lambda l1: linear_model.LinearRegression(optim.FTRLProximal(l1=l1))

    def fit(self, X: Array, y: Array) -> Self:
        """One pass."""
        # l1 is a threshold on a column's summed gradients, which for an idle column are of this order at most.
        idle_sum = np.sqrt(y.size) * y.std() * X.std()
        models = [self._make(float(share * idle_sum)) for share in _FTRL_PENALTIES]
        losses = np.zeros(len(models))
        for seen, (values, target) in enumerate(zip(X.tolist(), y.tolist(), strict=True)):
            row: dict[Any, float] = dict(enumerate(values))
            for i, model in enumerate(models):
                if seen >= y.size // 2:
                    losses[i] += (model.predict_one(row) - target) ** 2
                model.learn_one(row, target)
        best = models[losses.argmin()]
        weights = best.weights
        self.coef_, self.intercept_ = np.array([weights.get(j, 0.0) for j in range(X.shape[1])]), best.intercept
        return self
