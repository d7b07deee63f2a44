"""Greedy coordinate methods, stopped early."""

from dataclasses import dataclass

import numpy as np

from sparsebench.engines.descent import Plan
from sparsebench.engines.design import Design
from sparsebench.estimators.early_stopped import EarlyStopped
from sparsebench.kernels.greedy import GreedyRule


@dataclass(repr=False, eq=False)
class Boosting(EarlyStopped):
    """From zero, each step moves only the coefficient whose column correlates most with the residual.

    Parameters
    ----------
    method : {"l2", "stagewise", "steepest"}
        With c that correlation, the move is `step_size * c` for L2 boosting, `step_size * sign(c)` for
        forward stagewise, and `2 * step_size * c` for steepest descent in the l1 norm on `|y - X w|^2 / n`.
    step_size : float or "auto"
        "auto" is 0.1 for "l2", 0.05 for "steepest", and `0.01 * w_max_` for "stagewise", where a move is
        then also kept under half of c.

    The other parameters, and the attributes, are those of `EarlyStopped`.

    References
    ----------
    P. Buhlmann and B. Yu, "Boosting with the L2 loss", 2003.
    B. Efron, T. Hastie, I. Johnstone and R. Tibshirani, "Least angle regression", 2004.

    Examples
    --------
    >>> model = Boosting("stagewise", 0.5, max_iter=3, early_stopping=False, fit_intercept=False)
    >>> model.fit([[1, 1], [1, -1]], [2.2, 0.8]).coef_
    array([1. , 0.5])
    """

    method: str = "l2"
    step_size: float | str = "auto"

    def _plan(self, design: Design) -> Plan:
        norm, automatic = float(design.norms.max()), self.step_size == "auto"
        rule = GreedyRule(self.method == "stagewise", 0.5 / norm if automatic else np.inf)
        if automatic:
            step_size = (0.01 * self.w_max_ if rule.by_sign else 0.1) / norm
        else:
            step_size = float(self.step_size) * (2 if self.method == "steepest" else 1)
        settings = self._settings(design, guarded=False, w_max=self.w_max_ / norm)
        return Plan(lambda columns: (rule, np.zeros(columns.size)), step_size, settings, greedy=True)
