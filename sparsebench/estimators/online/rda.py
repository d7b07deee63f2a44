"""Regularised dual averaging."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sparsebench.docstrings import inherit_docs
from sparsebench.engines.online.restarts import RECENCY
from sparsebench.estimators.online.learner import OnlineLearner
from sparsebench.estimators.parameters import NON_NEGATIVE, one_of
from sparsebench.kernels.online.rda import DualAveraging, dual_averaging


@inherit_docs()
@dataclass(repr=False, eq=False)
class RDA(OnlineLearner):
    """Dual averaging with an l1 penalty.

    With G the summed gradient after t rows, it plays
    `-(sqrt(t) / gamma) * soft(G / t, alpha + gamma * rho / sqrt(t))`. The last play, `play_`, is sparse.

    Parameters
    ----------
    gamma : float or "auto", default="auto"
        The inverse of the step size. Too small a number diverges under the square loss. "auto" is `1 + sqrt(d)`
        in standard units, with early steps held to a stable size.
    alpha : float, default=0.0
        A penalty that never fades, and so leaves a bias.
    rho : float or "auto", default="auto"
        A penalty that fades. With a number for `gamma`, "auto" is 0. Otherwise it ignores gradients of the size of
        the noise, unless weak slopes have been found to forecast y.

    References
    ----------
    L. Xiao, "Dual averaging methods for regularized stochastic learning and online optimization", 2010.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(2000, 50, 3)
    >>> model = RDA().fit(problem.X, problem.y)
    >>> bool(abs(model.coef_ - problem.coef).max() < 0.2)
    True
    """

    gamma: float | str = "auto"
    alpha: float = 0.0
    rho: float | str = "auto"

    _RANGES: ClassVar = OnlineLearner._RANGES | {"rho": NON_NEGATIVE | one_of("auto")}

    def _has_automatic_reach(self) -> bool:
        return self.gamma == "auto"

    def _has_sparse_centre(self) -> bool:
        return True

    def _learner(self, size: int) -> DualAveraging:
        rho = 0.0 if self.rho == "auto" else float(self.rho)
        if not self._tunes_itself():
            return dual_averaging(size, float(self.gamma), self.alpha, rho)
        floored, guarded = self.rho == "auto", self.loss == "squared_error"
        return dual_averaging(size, np.inf, self.alpha, rho, floored=floored, guarded=guarded, recency=RECENCY)
