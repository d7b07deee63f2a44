"""Online learners on an l1 ball, and dual averaging beside them."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from sparsebench.common import Array, Matrix
from sparsebench.engines.stream import Stream
from sparsebench.estimators.online_base import OnlineRegressor
from sparsebench.estimators.parameters import FLAG, NON_NEGATIVE, POSITIVE, one_of
from sparsebench.kernels.balls import ADAPTIVE, DOUBLING, FIXED, BernsteinBall, ExponentiatedBall, all_live
from sparsebench.kernels.rda import DualAveraging
from sparsebench.kernels.saew import EPOCH, MAX_EPOCH, Epochs

_RADIUS = 3.0  # in standard units; enough for nine equal, independent effects that explain all of y
_RATES = {"fixed": FIXED, "doubling": DOUBLING, "adaptive": ADAPTIVE}


@dataclass(kw_only=True, repr=False, eq=False)
class OnlineLearner(OnlineRegressor):
    """A learner that plays a linear model on each row before it sees that row's y. Its state is O(d).

    Parameters
    ----------
    loss : {"squared_error", "pinball"}
    quantile : float
        For the pinball loss.
    fit_intercept : bool
        The intercept is one more coordinate, of a column of ones.
    standardize : bool or "auto"
        Whether to learn in standard units of X and y, which are updated each time the number of rows doubles;
        the first 8 rows only set them. Other parameters are then in those units, and `coef_` is in the
        user's. "auto" does so unless the radius (for RDA, gamma) is a number, which gives the method as
        published.
    store_plays : bool
        Whether to keep what was played on each row of the last chunk.

    Attributes
    ----------
    coef_, intercept_
        The estimate: the mean of the plays, unless the class says otherwise.
    play_ : (array of shape (n_features,), float)
        The slopes and intercept that will be played next.
    plays_, play_intercepts_ : arrays of shape (n_samples, n_features) and (n_samples,)
        With `store_plays` only.
    n_samples_seen_ : int

    A model that diverges raises FloatingPointError; none does under its defaults.
    """

    loss: str = "squared_error"
    quantile: float = 0.5
    fit_intercept: bool = True
    standardize: bool | str = "auto"
    store_plays: bool = False

    _RANGES: ClassVar = {"standardize": one_of("auto") | FLAG}

    def _learner(self, size: int) -> Any:
        raise NotImplementedError

    def _start(self, n_features: int) -> Stream:
        automatic = getattr(self, "radius", getattr(self, "gamma", None)) == "auto"
        standardize = automatic if self.standardize == "auto" else bool(self.standardize)
        learner = self._learner(n_features + bool(self.fit_intercept))
        return Stream(learner, n_features, self._quantile(), bool(self.fit_intercept), standardize)

    def _feed(self, X: Matrix, y: Array) -> None:
        if played := self._state.feed(X, y, self.store_plays):
            self.plays_, self.play_intercepts_ = played

    def _estimate(self) -> tuple[Array, Any]:
        return self._state.in_user_units(self._mean())

    def _mean(self) -> Array:
        return self._state.learner.maps[1]

    @property
    def play_(self) -> tuple[Array, float]:
        """The slopes and intercept that will be played next."""
        slopes, intercept = self._state.in_user_units(self._state.learner.play)
        return slopes, float(intercept)


def _epochs(
    ball: Any, size: int, radius: Any, pace: float = np.inf, keep: int = 0, bound: float = 0, delta: float = 1
) -> Epochs:
    reach, state = _RADIUS if radius == "auto" else float(radius), np.zeros(1, EPOCH)
    state["best"] = reach
    vectors = np.zeros(size), np.zeros(size), np.zeros((3, size)), state, np.zeros(MAX_EPOCH, np.int64)
    return Epochs(ball, ball.live, *vectors, reach, float(pace), int(keep), float(bound), float(delta))


def _exponentiated(size: int, rate: str = "adaptive", bound: float = 0, kappa: float = 3, horizon: int = 1) -> Any:
    constants = _RATES[rate], float(bound), float(kappa), float(horizon)
    return ExponentiatedBall(all_live(size), np.zeros(size), np.zeros(2), *constants, np.zeros(1))


@dataclass(repr=False, eq=False)
class ExponentiatedGradient(OnlineLearner):
    """EG+-: exponential weights on the corners of an l1 ball, in the summed gradients.

    With L = ln(2d) and S the sum of the squared largest entries of the gradients, the rate is
    `kappa * sqrt(L / (gradient_bound^2 + S))` if "adaptive", and `sqrt(2 L / horizon) / gradient_bound` if
    "fixed". "doubling" starts a fixed rate afresh each time the number of rows doubles.

    Parameters
    ----------
    radius : float or "auto"
        It must be at least the l1 norm of the true coefficients. "auto" is 3 in standard units.
    rate : {"adaptive", "fixed", "doubling"}
    gradient_bound : float
        If 0, "fixed" and "doubling" use the largest gradient entry so far.
    kappa : float
        The regret bound is proved for 1; 3 is more accurate.
    horizon : int
        The number of rows that "fixed" expects.

    The other parameters, and the attributes, are those of `OnlineLearner`.

    References
    ----------
    J. Kivinen and M. Warmuth, "Exponentiated gradient versus gradient descent for linear predictors", 1997.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(2000, 50, 3)
    >>> np.array_equal(ExponentiatedGradient().fit(problem.X, problem.y).coef_.round(), problem.coef)
    True
    """

    radius: float | str = "auto"
    rate: str = "adaptive"
    _: KW_ONLY
    gradient_bound: float = 0.0
    kappa: float = 3.0
    horizon: int = 1000

    def _learner(self, size: int) -> Epochs:
        return _epochs(
            _exponentiated(size, self.rate, self.gradient_bound, self.kappa, self.horizon), size, self.radius
        )


@dataclass(repr=False, eq=False)
class BOA(OnlineLearner):
    """Bernstein online aggregation of the corners of an l1 ball, each with its own rate.

    Parameters
    ----------
    radius : float or "auto"
        It must be at least the l1 norm of the true coefficients. "auto" is 3 in standard units.

    The other parameters, and the attributes, are those of `OnlineLearner`.

    References
    ----------
    O. Wintenberger, "Optimal learning with Bernstein online aggregation", 2017.
    """

    radius: float | str = "auto"

    def _learner(self, size: int) -> Epochs:
        return _epochs(BernsteinBall(all_live(size), np.zeros((6, size)), np.zeros(2)), size, self.radius)


@dataclass(repr=False, eq=False)
class SAEW(OnlineLearner):
    """Sparse accelerated exponential weights: a ball learner, restarted on ever smaller balls.

    When a confidence radius for the mean play falls under the ball's over sqrt(2), the learner restarts
    around the `n_nonzero` largest entries of that mean. `coef_` is the mean play of least confidence radius.

    Parameters
    ----------
    n_nonzero : int
        At least the size of the true support, the intercept included.
    alpha : float or "auto"
        In the theory, the risk's strong convexity; with that value there is hardly ever a restart. In
        practice it sets their pace, with no guarantee. "auto" is `4 * n_nonzero`, or d / 2 untruncated.
    radius : float or "auto"
        Of the first ball. Too large does little harm. "auto" is 3 in standard units.
    learner : {"boa", "eg"}
    truncate : bool
        If False, the restart is around the whole mean, and the rate has d in place of `n_nonzero`.
    gradient_bound, delta : float
        The bound on the gradient's entries and the failure probability, in the confidence radius.

    Attributes
    ----------
    truncated_coef_ : array of shape (n_features,)
        The `n_nonzero` largest entries of the estimate, and zeros.
    averaged_coef_ : array of shape (n_features,)
        The mean play of the current epoch.
    restarts_ : array
        The rows after which it restarted.
    center_, radius_
        The slopes of the current ball's centre, and its radius.
    confidence_radius_ : float
        The least so far.

    The other parameters and attributes are those of `OnlineLearner`.

    References
    ----------
    P. Gaillard and O. Wintenberger, "Sparse accelerated exponential weights", 2017.
    """

    n_nonzero: int = 10
    alpha: float | str = "auto"
    radius: float | str = "auto"
    _: KW_ONLY
    learner: str = "boa"
    truncate: bool = True
    gradient_bound: float = 1.0
    delta: float = 0.95

    _RANGES: ClassVar = OnlineLearner._RANGES | {"alpha": POSITIVE | one_of("auto"), "gradient_bound": POSITIVE}

    def _learner(self, size: int) -> Epochs:
        ball = (
            _exponentiated(size)
            if self.learner == "eg"
            else BernsteinBall(all_live(size), np.zeros((6, size)), np.zeros(2))
        )
        pace = 2.0 if self.alpha == "auto" else (8 * self.n_nonzero if self.truncate else size) / float(self.alpha)
        keep = self.n_nonzero if self.truncate else size
        return _epochs(ball, size, self.radius, pace, keep, self.gradient_bound, self.delta)

    def _mean(self) -> Array:
        learner = self._state.learner  # the paper's estimate stays zero until the confidence radius is in the ball
        return learner.maps[2 if 0 < learner.state["best_at"][0] < learner.state["t"][0] else 1]

    @property
    def truncated_coef_(self) -> Array:
        """The `n_nonzero` largest entries of the estimate, and zeros."""
        mean = self._mean().copy()
        mean[np.argsort(-np.abs(mean), kind="stable")[self.n_nonzero :]] = 0.0
        return self._state.in_user_units(mean)[0]

    @property
    def averaged_coef_(self) -> Array:
        """The mean play of the current epoch."""
        return self._state.in_user_units(super()._mean())[0]

    @property
    def restarts_(self) -> Array:
        """The rows after which it restarted."""
        learner = self._state.learner
        waited = self.n_samples_seen_ - learner.state["t"][0]
        return learner.restarted_at[: learner.state["restarts"][0]] + waited

    @property
    def center_(self) -> Array:
        """The slopes of the current ball's centre."""
        return self._state.in_user_units(self._state.learner.maps[0])[0]

    @property
    def radius_(self) -> float:
        """The current ball's radius."""
        return float(self._state.learner.reach * 0.5 ** (self._state.learner.state["index"][0] / 2))

    @property
    def confidence_radius_(self) -> float:
        """The least confidence radius so far."""
        return float(self._state.learner.state["best"][0])


@dataclass(repr=False, eq=False)
class RDA(OnlineLearner):
    """l1-regularised dual averaging. With G the summed gradient after t rows, it plays
    `-(sqrt(t) / gamma) * soft(G / t, alpha + gamma * rho / sqrt(t))`. The last play, `play_`, is sparse.

    Parameters
    ----------
    gamma : float or "auto"
        Too small a number diverges under the square loss. "auto" is `1 + sqrt(d)` in standard units, with
        early steps held to a stable size.
    alpha : float
        A penalty that never fades, and so leaves a bias.
    rho : float or "auto"
        A penalty that fades. "auto" puts the threshold near the noise's largest gradient, in standard units.

    The other parameters, and the attributes, are those of `OnlineLearner`.

    References
    ----------
    L. Xiao, "Dual averaging methods for regularized stochastic learning and online optimization", 2010.
    """

    gamma: float | str = "auto"
    alpha: float = 0.0
    rho: float | str = "auto"

    _RANGES: ClassVar = OnlineLearner._RANGES | {"rho": NON_NEGATIVE | one_of("auto")}

    def _learner(self, size: int) -> DualAveraging:
        squared = self.loss == "squared_error"  # the pinball loss has smaller gradients
        gamma, per_root = (0.0, 1.0 if squared else 0.25) if self.gamma == "auto" else (float(self.gamma), 0.0)
        rho, per_log = (0.0, 1.0 if squared else 0.4) if self.rho == "auto" else (float(self.rho), 0.0)
        vectors = all_live(size), np.zeros(size), np.zeros(size), np.zeros((1, size)), np.zeros(2)
        return DualAveraging(*vectors, gamma, float(self.alpha), rho, per_root, per_log, per_root * squared)

    def _mean(self) -> Array:
        return self._state.learner.maps[0]
