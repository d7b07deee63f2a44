"""The online estimator to use first."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import KFold
from sklearn.utils import check_random_state

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import CHUNK
from sparsebench.engines.sparse_stream import SparseStream
from sparsebench.estimators.hadamard_cv import HadamardGDCV
from sparsebench.estimators.online_base import OnlineRegressor

_PASSES = 3  # of a pinball fit


@dataclass(kw_only=True, repr=False, eq=False)
class OnlineSparseRegressor(OnlineRegressor):
    """Sparse regression on a stream, with nothing to tune. A row costs O(d), and so does the state.

    Rows come in epochs, each a fifth as long as all before it. After each, one Newton step with a concave
    penalty at the noise floor updates the model, from the gradient of every row so far and the correlations
    of a few active columns. It follows the units of X and y, and returns exact zeros. It is a heuristic with
    no theorem, and keeps at most `max(150, 4 sqrt(d))` non-zeros on a stream.

    `partial_fit` expects rows in no particular order. `fit` has them all, so their order does not matter and it
    can take several passes: those of `HadamardGDCV` for the square loss, and three shuffled ones for the
    pinball loss. Either way `partial_fit` can carry on from it.

    Parameters
    ----------
    loss : {"squared_error", "pinball"}
    quantile : float
        For the pinball loss.
    fit_intercept : bool
    random_state : int, RandomState or None
        Seeds the shuffling in `fit`.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : float
    n_samples_seen_ : int

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem, model = make_problem(1, 300, 4), OnlineSparseRegressor()
    >>> for X, y in problem.stream(5000):
    ...     model = model.partial_fit(X, y)
    >>> bool(abs(model.coef_ - problem.coef).max() < 0.1)
    True
    """

    loss: str = "squared_error"
    quantile: float = 0.5
    fit_intercept: bool = True
    random_state: Any = 0

    def _start(self, n_features: int) -> SparseStream:
        return SparseStream(n_features, self._quantile(), bool(self.fit_intercept))

    def _feed(self, X: Matrix, y: Array) -> None:
        self._state.feed(X, y)

    def _estimate(self) -> tuple[Array, float]:
        return self._state.estimate()

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Forget everything, and fit to these rows, whatever their order."""
        self.__dict__.pop("_state", None)
        X, target = self._check_chunk(X, y)
        rng, n = check_random_state(self.random_state), target.size
        self.n_iter_ = self.n_samples_seen_ = n
        if n < 5:
            self._feed(X, target)
            return self
        batch = HadamardGDCV(cv=KFold(5, shuffle=True, random_state=rng), fit_intercept=self.fit_intercept)
        model = batch.fit(X, target).coef_.astype(float), float(batch.intercept_)
        if self.loss == "squared_error":
            self._state.restart(*model, n)
            self._feed(X, target)
        for _ in range(_PASSES if self.loss == "pinball" else 0):
            self._state.restart(*self._at_quantile(model[0], X, target), max(n // 4, 5))
            for rows in np.array_split(rng.permutation(n), min(n, 1 + X.size // (8 * CHUNK))):
                self._feed(X[rows], target[rows])
            model = self._at_quantile(self._estimate()[0], X, target)
        self._latest = [model]
        return self

    def _at_quantile(self, coef: Array, X: Matrix, y: Array) -> tuple[Array, float]:
        return coef, float(np.quantile(y - X @ coef.astype(X.dtype), self.quantile)) * self.fit_intercept
