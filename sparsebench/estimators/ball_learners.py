"""Online learners on an l1 ball."""

from dataclasses import KW_ONLY, dataclass

from sparsebench.estimators.online_learner import OnlineLearner
from sparsebench.kernels.balls import bernstein_ball, exponentiated_ball
from sparsebench.kernels.saew import Epochs, start_epochs


def reach_of(radius: float | str) -> float:
    """The radius as a number. 3 standard units hold nine equal, independent effects that explain all of y."""
    return 3.0 if radius == "auto" else float(radius)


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
        return start_epochs(ball, reach_of(self.radius))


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
        return start_epochs(bernstein_ball(size), reach_of(self.radius))
