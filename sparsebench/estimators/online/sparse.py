"""The online estimator to use first."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.arrays import CHUNK
from sparsebench.engines.folds import N_FOLDS, canonical_order
from sparsebench.engines.online.sparse_stream import SparseStream
from sparsebench.estimators.descent.hadamard_cv import HadamardGDCV
from sparsebench.estimators.inputs import check_data
from sparsebench.estimators.online.base import OnlineRegressor


@inherit_docs()
@dataclass(kw_only=True, repr=False, eq=False)
class OnlineSparseRegressor(OnlineRegressor):
    """Sparse regression on a stream whose rows come in any order, with nothing to tune. A row costs O(d).

    It keeps a weighted sample of the rows, in which novel and badly predicted ones are favoured; the others leave
    only their gradient. Each time the stream has about doubled, it fits a path of sparse models to the gradient of
    all rows and the curvature of the sample, and takes the one of least estimated error. The sample grows with the
    model, from 256 rows up to 128 MB; where a signal is too dense for that, normalised gradient descent takes over.
    It follows the units of X and y, and returns exact zeros. It is a heuristic with no theorem, and fits one model
    to the whole stream: it does not track drift.

    `fit` has all the rows, and their order does not matter at all. For the square loss it is `HadamardGDCV`; for
    the pinball loss it goes on from there with one shuffled pass. Either way `partial_fit` can carry on from it.

    Parameters
    ----------
    random_state : int, RandomState or None, default=0
        Seeds the shuffling in `fit`, for the pinball loss.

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
        self.n_iter_ = self.n_samples_seen_ = target.size
        if target.size < N_FOLDS:
            self._feed(X, target)
            return self
        batch = HadamardGDCV(fit_intercept=self.fit_intercept).fit(X, target)
        model = batch.coef_.astype(float), float(batch.intercept_)
        self._state.give_mean(*model)
        if self.loss == "pinball":
            self._feed_shuffled(X, target)
            model = self._estimate()
        else:
            self._feed(X, target)
        self._state.mean_is_given, self._latest = False, [model]
        return self

    def _feed_shuffled(self, X: Matrix, y: Array) -> None:
        design = check_data(None, X, y).design(self.fit_intercept, standardize=True)
        order = check_random_state(self.random_state).permutation(canonical_order(design))
        for rows in np.array_split(order, min(y.size, 1 + X.size // CHUNK)):
            self._feed(X[rows], y[rows])
