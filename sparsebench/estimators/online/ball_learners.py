"""Online learners on an l1 ball."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from sparsebench.docstrings import inherit_docs
from sparsebench.engines.online.restarts import RECENCY
from sparsebench.estimators.online.learner import OnlineLearner
from sparsebench.kernels.online.balls import bernstein_ball, exponentiated_ball
from sparsebench.kernels.online.saew import Epochs, start_epochs


def on_ball(ball: Any, radius: float | str, keep: int | None = None) -> Epochs:
    """The learner on a ball of this radius, or for "auto" on those that its restarts set."""
    if radius == "auto":
        return start_epochs(ball, np.inf, keep=keep, recency=RECENCY)
    return start_epochs(ball, float(radius))


@inherit_docs()
@dataclass(repr=False, eq=False)
class ExponentiatedGradient(OnlineLearner):
    """EG+-: exponential weights on the corners of an l1 ball, in the summed gradients.

    With L = ln(2d) and S the sum of the squared largest entries of the gradients, the rate is
    `kappa * sqrt(L / (gradient_bound^2 + S))` if "adaptive", and `sqrt(2 L / horizon) / gradient_bound` if
    "fixed". "doubling" starts a fixed rate afresh each time the number of rows doubles.

    Parameters
    ----------
    radius : float or "auto", default="auto"
        The ball's radius. A number must be at least the l1 norm of the true coefficients. "auto" moves the ball
        and sets its size.
    rate : {"adaptive", "fixed", "doubling"}, default="adaptive"
        How the learning rate is set.
    gradient_bound : float, default=0.0
        A bound on the gradient's entries. If 0, "fixed" and "doubling" use the largest so far.
    kappa : float, default=3.0
        The factor of the adaptive rate. The regret bound is proved for 1; 3 is more accurate.
    horizon : int, default=1000
        The number of rows that "fixed" expects.

    References
    ----------
    J. Kivinen and M. Warmuth, "Exponentiated gradient versus gradient descent for linear predictors", 1997.

    Examples
    --------
    >>> import numpy as np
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
        ball = exponentiated_ball(size, self.rate, self.gradient_bound, self.kappa, self.horizon)
        return on_ball(ball, self.radius)


@inherit_docs(ExponentiatedGradient)
@dataclass(repr=False, eq=False)
class BOA(OnlineLearner):
    """Bernstein online aggregation of the corners of an l1 ball, each with its own rate.

    References
    ----------
    O. Wintenberger, "Optimal learning with Bernstein online aggregation", 2017.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(2000, 50, 3)
    >>> model = BOA().fit(problem.X, problem.y)
    >>> bool(abs(model.coef_ - problem.coef).max() < 0.2)
    True
    """

    radius: float | str = "auto"

    def _learner(self, size: int) -> Epochs:
        return on_ball(bernstein_ball(size), self.radius)
