"""Sparse accelerated exponential weights."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from sparsebench.common import Array
from sparsebench.estimators.ball_learners import reach_of
from sparsebench.estimators.online_learner import OnlineLearner
from sparsebench.estimators.parameters import POSITIVE, one_of
from sparsebench.kernels.balls import bernstein_ball, exponentiated_ball
from sparsebench.kernels.saew import Epochs, start_epochs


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
        ball = exponentiated_ball(size) if self.learner == "eg" else bernstein_ball(size)
        pace = 2.0 if self.alpha == "auto" else (8 * self.n_nonzero if self.truncate else size) / float(self.alpha)
        keep = self.n_nonzero if self.truncate else size
        return start_epochs(ball, reach_of(self.radius), pace, keep, self.gradient_bound, self.delta)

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
