"""Sparse accelerated exponential weights."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from sparsebench.common import Array
from sparsebench.docstrings import inherit_docs
from sparsebench.estimators.online.ball_learners import on_ball
from sparsebench.estimators.online.learner import OnlineLearner
from sparsebench.estimators.parameters import COUNT, POSITIVE, one_of
from sparsebench.kernels.online.balls import bernstein_ball, exponentiated_ball
from sparsebench.kernels.online.saew import BEST, Epochs, start_epochs
from sparsebench.kernels.online.stream import CENTRE, MEAN


@inherit_docs()
@dataclass(repr=False, eq=False)
class SAEW(OnlineLearner):
    """Sparse accelerated exponential weights: a ball learner, restarted on ever smaller balls.

    When a confidence radius for the mean play falls under the ball's over sqrt(2), the learner restarts
    around the `n_nonzero` largest entries of that mean. `coef_` is the mean play of least confidence radius.
    If `alpha` and `radius` are both "auto", it tunes itself instead, and has no confidence radius.

    Parameters
    ----------
    n_nonzero : int or "auto", default="auto"
        At least the size of the true support, the intercept included. "auto" sets no limit; a learner that tunes
        itself still drops the weak slopes from a centre when they forecast mostly noise.
    alpha : float or "auto", default="auto"
        In the theory, the risk's strong convexity; with that value there is hardly ever a restart. In practice it
        sets their pace, with no guarantee. With a radius, "auto" is `4 * n_nonzero`, or d / 2 untruncated.
    radius : float or "auto", default="auto"
        The radius of the first ball. Too large does little harm. With an alpha, "auto" is sqrt(d) in standard
        units, which holds d equal, independent effects that explain all of y.
    learner : {"boa", "eg"}, default="boa"
        The learner on each ball: `BOA`, or `ExponentiatedGradient` at its adaptive rate.
    truncate : bool, default=True
        If False, the restart is around the whole mean, and the rate has d in place of `n_nonzero`.
    gradient_bound : float, default=1.0
        The bound on the gradient's entries, in the confidence radius.
    delta : float, default=0.95
        The failure probability, in the confidence radius.

    Attributes
    ----------
    truncated_coef_ : ndarray of shape (n_features,)
        The `n_nonzero` largest entries of the estimate, and zeros. For "auto", as many as the centre has.
    averaged_coef_ : ndarray of shape (n_features,)
        The mean play of the current epoch.
    restarts_ : ndarray of shape (n_restarts,)
        The rows after which it restarted.
    center_ : ndarray of shape (n_features,)
        The slopes of the current ball's centre.
    radius_ : float
        The current ball's radius.
    confidence_radius_ : float
        The least confidence radius so far.

    References
    ----------
    P. Gaillard and O. Wintenberger, "Sparse accelerated exponential weights", 2017.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(2000, 50, 3)
    >>> model = SAEW(n_nonzero=4).fit(problem.X, problem.y)
    >>> bool(abs(model.coef_ - problem.coef).max() < 0.2)
    True
    """

    n_nonzero: int | str = "auto"
    alpha: float | str = "auto"
    radius: float | str = "auto"
    _: KW_ONLY
    learner: str = "boa"
    truncate: bool = True
    gradient_bound: float = 1.0
    delta: float = 0.95

    _RANGES: ClassVar = OnlineLearner._RANGES | {
        "n_nonzero": COUNT | one_of("auto"),
        "alpha": POSITIVE | one_of("auto"),
        "gradient_bound": POSITIVE,
    }

    def _tunes_itself(self) -> bool:
        return self.radius == self.alpha == "auto"

    def _has_sparse_centre(self) -> bool:
        return bool(self.truncate)

    def _learner(self, size: int) -> Epochs:
        ball = exponentiated_ball(size) if self.learner == "eg" else bernstein_ball(size)
        keep = int(self.n_nonzero) if self.truncate and self.n_nonzero != "auto" else None
        if self._tunes_itself():
            return on_ball(ball, "auto", keep)
        pace = 2.0 if self.alpha == "auto" else (8 * keep if keep else size) / float(self.alpha)
        reach = np.sqrt(size) if self.radius == "auto" else float(self.radius)
        return start_epochs(ball, reach, pace, keep, self.gradient_bound, self.delta)

    def _mean(self) -> Array:
        learner = self._state.learner  # the paper's estimate stays zero until the confidence radius is in the ball
        return learner.maps[BEST if 0 < learner.state["best_at"][0] < learner.state["t"][0] else MEAN]

    @property
    def truncated_coef_(self) -> Array:
        """The `n_nonzero` largest entries of the estimate, and zeros."""
        if self.n_nonzero == "auto":
            sizes, keep = np.abs(self._mean()[: self.n_features_in_]), int(np.count_nonzero(self.center_)) or None
        else:
            sizes, keep = np.abs(self._mean()), int(self.n_nonzero)
        kept = np.argsort(-sizes, kind="stable")[:keep]
        return np.where(np.isin(np.arange(self.n_features_in_), kept), self.coef_, 0.0)

    @property
    def averaged_coef_(self) -> Array:
        """The mean play of the current epoch."""
        return self._state.in_user_units(super()._mean())[0]

    @property
    def restarts_(self) -> Array:
        """The rows after which it restarted."""
        if self._tunes_itself():
            return np.array(self._state.restarts, np.int64)
        learner = self._state.learner
        waited = self.n_samples_seen_ - learner.state["t"][0]
        return learner.restarted_at[: learner.state["restarts"][0]] + waited

    @property
    def center_(self) -> Array:
        """The slopes of the current ball's centre."""
        return self._state.in_user_units(self._state.learner.maps[CENTRE])[0]

    @property
    def radius_(self) -> float:
        """The current ball's radius."""
        return float(self._state.learner.state["radius"][0])

    @property
    def confidence_radius_(self) -> float:
        """The least confidence radius so far."""
        return float(self._state.learner.state["best"][0])
