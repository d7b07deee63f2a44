"""SAEW without its parameters: a mixture over a grid of them."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.arrays import CHUNK, holds_integers
from sparsebench.engines.online.stream import OPERATIONS, row_pieces
from sparsebench.engines.threads import ranges
from sparsebench.estimators.inputs import check_finite
from sparsebench.estimators.online.base import OnlineRegressor
from sparsebench.estimators.online.saew import SAEW
from sparsebench.kernels.online.balls import BernsteinBall, mix_forecasts, new_aggregation


class Mixture:
    """Frozen linear experts, and BOA's weights on them over one block of rows."""

    def __init__(self, coefs: Array, intercepts: Array) -> None:
        count = intercepts.size
        self.coefs, self.intercepts, self.rows = coefs, intercepts, 0
        self.squared_error = self.rival_error = 0.0  # over the block: its own, and that of the run that tunes itself
        self._boa, self._summed = new_aggregation(count), np.zeros(count)

    @property
    def weights(self) -> Array:
        """The mean of the weights played."""
        return self._summed / self.rows if self.rows else self._boa.weights

    def forecasts(self, X: Matrix, low: Any, high: Any) -> Array:
        """Each expert's clipped prediction, a row a row of X."""
        return np.clip(X @ self.coefs.T + self.intercepts, low, high)

    def learn(self, X: Matrix, y: Array, low: Array, high: Array) -> None:
        """Weigh the experts on these rows, each with its own limits."""
        forecasts = np.ascontiguousarray(self.forecasts(X, low[:, None], high[:, None]))
        self.squared_error += mix_forecasts(self._boa, self._summed, forecasts, y)
        self.rows += y.size


@inherit_docs()
@dataclass(kw_only=True, repr=False, eq=False)
class CalibratedSAEW(OnlineRegressor):
    """A BOA mixture of 18 runs of `SAEW` and the constant model, beside a run that tunes itself. For the square loss.

    The runs, in standard units, have 2, 8 or 32 non-zeros, radius 1, 2 or 4, and alpha 4 or 16 times the
    non-zeros. Each time the number of rows doubles, their estimates are frozen as experts, and a fresh BOA
    weighs those over the next block. Predictions are clipped to the range of y so far, so they are not quite
    linear. The paper's own grid, of some 600,000 points, grows with the stream and is not built.

    The mixture's experts are up to half a stream old, and its grid holds only sparse signals. So the predictions
    average the mixture and `SAEW()`, with exponential weights in their errors over the block.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to learn an intercept. If False, the clipping range is symmetric about zero.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The slopes of that average, without the clipping.
    intercept_ : float
        Its intercept.
    mixture_ : Mixture
        The block in use, with `weights` and `intercepts` of shape (n_experts,) and `coefs` of shape
        (n_experts, n_features). A block comes into use when it is an eighth done.
    previous_mixture_ : Mixture
        The last finished block, which is the paper's output.

    References
    ----------
    P. Gaillard and O. Wintenberger, "Sparse accelerated exponential weights", 2017.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(2000, 50, 3)
    >>> model = CalibratedSAEW().fit(problem.X, problem.y)
    >>> bool(abs(model.coef_ - problem.coef).max() < 0.2)
    True
    """

    fit_intercept: bool = True

    def _start(self, n_features: int) -> list[SAEW]:
        grid = product((2, 8, 32), (4, 16), (1, 2, 4))
        options = {"standardize": True, "fit_intercept": self.fit_intercept}
        runs = [SAEW(k, pace * k, radius, **options) for k, pace, radius in grid]  # type: ignore[arg-type]
        self._block = self.previous_mixture_ = Mixture(np.zeros((1, n_features)), np.zeros(1))
        self._rival = SAEW(fit_intercept=self.fit_intercept)
        self._rows, self._sum, self._range = 0, 0.0, (np.inf, -np.inf)
        return runs

    def _operations(self, X: Matrix) -> float:
        return (len(self._state) + 1) * X.shape[0] * X.shape[1] * OPERATIONS[BernsteinBall]

    def _feed(self, X: Matrix, y: Array) -> None:
        done = 0
        while done < y.size:
            end = 2 ** (self._rows + 1).bit_length() - 1  # blocks end after 1, 3, 7, ... rows
            stop = min(y.size, done + end - self._rows)
            for rows, targets in row_pieces(X, y, done, stop, X.shape[1]):
                self._learn(rows, targets)
            done = stop
            if self._rows == end:
                models = [(np.zeros(X.shape[1]), self._sum / end if self.fit_intercept else 0.0)]
                coefs, intercepts = zip(*models, *(run._estimate() for run in self._state), strict=True)
                self.previous_mixture_, self._block = self._block, Mixture(np.array(coefs), np.array(intercepts))

    def _learn(self, X: Matrix, y: Array) -> None:
        lows, highs = (y, y) if self.fit_intercept else (-np.abs(y), np.abs(y))
        low = np.minimum.accumulate(np.append(self._range[0], lows))
        high = np.maximum.accumulate(np.append(self._range[1], highs))
        error_before = self._rival._state.squared_error if self._rows else 0.0
        self._rival.partial_fit(X, y)
        if self._rows:  # a row's limits come from the rows before it
            self._block.learn(X, y, low[:-1], high[:-1])
            self._block.rival_error += self._rival._state.squared_error - error_before
        self._rows, self._sum, self._range = self._rows + y.size, self._sum + y.sum(), (low[-1], high[-1])
        for run in self._state:
            run.partial_fit(X, y)

    @property
    def mixture_(self) -> Mixture:
        """The block in use."""
        young = 8 * self._block.rows < self._rows - self._block.rows and self.previous_mixture_.rows > 1
        return self.previous_mixture_ if young else self._block

    def _mixtures_share(self) -> float:
        """Its exponential weight, at the usual temperature of four times the noise's variance."""
        mixture = self.mixture_
        least = min(mixture.squared_error, mixture.rival_error)
        if least <= 0:
            return 0.0
        return float(expit((mixture.rival_error - mixture.squared_error) * mixture.rows / (4 * least)))

    def _estimate(self) -> tuple[Array, float]:
        mixture, share, rival = self.mixture_, self._mixtures_share(), self._rival
        coef = rival.coef_ + share * mixture.weights @ (mixture.coefs - rival.coef_)
        return coef, rival.intercept_ + share * float(mixture.weights @ (mixture.intercepts - rival.intercept_))

    def _predict(self, X: Matrix) -> Array:
        check_finite(X)
        mixture, share = self.mixture_, self._mixtures_share()
        parts = ranges(X.shape[0], X.size // CHUNK if holds_integers(X) else 1)
        mixed = np.concatenate([mixture.forecasts(X[slice(*part)], *self._range) @ mixture.weights for part in parts])
        return share * mixed + (1 - share) * np.clip(self._rival._predict(X), *self._range)
