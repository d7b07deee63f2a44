"""What the learners that play a model on every row share."""

from dataclasses import dataclass
from typing import Any, ClassVar

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.online.restarts import RestartedStream
from sparsebench.engines.online.stream import Stream
from sparsebench.estimators.online.base import OnlineRegressor
from sparsebench.estimators.parameters import FLAG, one_of
from sparsebench.kernels.online.stream import MEAN


@inherit_docs()
@dataclass(kw_only=True, repr=False, eq=False)
class OnlineLearner(OnlineRegressor):
    """The base of the learners that play a linear model on each row before they see its y. Their state is O(d).

    A number for the radius (for `RDA`, gamma) gives the method as published. With "auto" it tunes itself: each time
    the number of rows doubles, or sooner if its errors do, it starts afresh around its estimate, with a reach in
    proportion to its recent errors. A model that diverges raises FloatingPointError; none does under its defaults.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to learn an intercept, as one more coordinate for a column of ones.
    standardize : bool or "auto", default="auto"
        Whether to learn in standard units of X and y, which are updated each time the number of rows doubles;
        the first 8 rows only set them. Other parameters are then in those units, and `coef_` is in the
        user's. "auto" does so unless the radius (for `RDA`, gamma) is a number.
    store_plays : bool, default=False
        Whether to keep the model that was played on each row of the last chunk.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The mean of the plays, unless the class says otherwise. A learner that tunes itself weighs recent plays
        more, and shrinks the slopes as far as its forecasts of recent rows call for.
    play_ : tuple of an ndarray of shape (n_features,) and a float
        The slopes and intercept that will be played next.
    plays_ : ndarray of shape (n_samples, n_features)
        The slopes played on each row of the last chunk. With `store_plays` only.
    play_intercepts_ : ndarray of shape (n_samples,)
        The intercepts played on those rows. With `store_plays` only.

    See Also
    --------
    BOA, ExponentiatedGradient, RDA, SAEW

    Examples
    --------
    >>> from sparsebench import BOA, make_problem
    >>> learner = BOA()
    >>> for X, y in make_problem(1, 50, 3).stream(2000):
    ...     learner = learner.partial_fit(X, y)
    >>> isinstance(learner, OnlineLearner), learner.n_samples_seen_
    (True, 2000)
    """

    loss: str = "squared_error"
    quantile: float = 0.5
    fit_intercept: bool = True
    standardize: bool | str = "auto"
    store_plays: bool = False

    _RANGES: ClassVar = {"standardize": one_of("auto") | FLAG}

    def _has_sparse_centre(self) -> bool:
        return False

    def _has_automatic_reach(self) -> bool:
        return self.radius == "auto"

    def _tunes_itself(self) -> bool:
        return self._has_automatic_reach()

    def _learner(self, size: int) -> Any:
        raise NotImplementedError

    def _start(self, n_features: int) -> Stream:
        standardize = self._has_automatic_reach() if self.standardize == "auto" else bool(self.standardize)
        learner = self._learner(n_features + bool(self.fit_intercept))
        arguments = learner, n_features, self._quantile(), bool(self.fit_intercept), standardize
        if self._tunes_itself():
            return RestartedStream(*arguments, sparse_centre=self._has_sparse_centre())
        return Stream(*arguments)

    def _operations(self, X: Matrix) -> float:
        return self._state.operations(X, self.store_plays)

    def _feed(self, X: Matrix, y: Array) -> None:
        if played := self._state.feed(X, y, self.store_plays):
            self.plays_, self.play_intercepts_ = played

    def _estimate(self) -> tuple[Array, Any]:
        return self._state.estimate(self._mean())

    def _mean(self) -> Array:
        return self._state.learner.maps[MEAN]

    @property
    def play_(self) -> tuple[Array, float]:
        """The slopes and intercept that will be played next."""
        slopes, intercept = self._state.in_user_units(self._state.learner.play)
        return slopes, float(intercept)
