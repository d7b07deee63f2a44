"""Greedy coordinate methods, stopped early."""

from dataclasses import dataclass

import numpy as np

from sparsebench.docstrings import inherit_docs
from sparsebench.engines.descent.loop import Plan
from sparsebench.engines.design import Design
from sparsebench.estimators.descent.early_stopped import EarlyStopped
from sparsebench.kernels.descent.greedy import GreedyRule


@inherit_docs()
@dataclass(repr=False, eq=False)
class Boosting(EarlyStopped):
    """From zero, each step moves only the coefficient whose column correlates most with the residual.

    Parameters
    ----------
    method : {"l2", "stagewise", "steepest"}, default="l2"
        With c that correlation, the move is `step_size * c` for L2 boosting, `step_size * sign(c)` for
        forward stagewise, and `2 * step_size * c` for steepest descent in the l1 norm on `|y - X w|^2 / n`.
    step_size : float or "auto", default="auto"
        "auto" is 0.1 for "l2", and `0.01 * w_max_` for "stagewise", where a move is then also kept under half of c.
        For "steepest" it is 1/2, the inverse of the loss's smoothness in the l1 norm. Each move then lowers the
        loss by c squared, the most that one coordinate can: this is matching pursuit.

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
        defaults = {"l2": 0.1, "stagewise": 0.01 * self.w_max_, "steepest": 0.5}
        step_size = defaults[self.method] / norm if automatic else float(self.step_size)
        by_sign, steepest = self.method == "stagewise", self.method == "steepest"
        rule = GreedyRule(by_sign, 0.5 / norm if automatic and by_sign else np.inf)
        settings = self._settings(guarded=False, w_max=self.w_max_ / norm, long_steps=automatic and steepest)
        factor = 2 * step_size if steepest else step_size
        return Plan(lambda columns: (rule, np.zeros(columns.size)), factor, settings, greedy=True)
