"""Regularised dual averaging."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sparsebench.common import Array
from sparsebench.estimators.online_learner import OnlineLearner
from sparsebench.estimators.parameters import NON_NEGATIVE, one_of
from sparsebench.kernels.balls import all_live
from sparsebench.kernels.rda import DualAveraging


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
