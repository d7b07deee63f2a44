"""Early-stopped mirror descent, with the quantities that its theory is about."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.descent.loop import Plan, whole_loss
from sparsebench.engines.descent.mirror import euclidean_divergence, hyperbolic_divergence, offset_losses
from sparsebench.engines.design import Design
from sparsebench.engines.spectrum import top_eigenvalue
from sparsebench.estimators.descent.early_stopped import EarlyStopped
from sparsebench.kernels.descent.mirror import EuclideanRule, HyperbolicRule
from sparsebench.kernels.descent.stopping import Stopping


@inherit_docs()
@dataclass(repr=False, eq=False)
class MirrorDescent(EarlyStopped):
    """Mirror descent on `|y - X w|^2 / n` from zero, stopped early.

    Each step sets `theta -= 2 * step_size * X'(X w - y) / n` and maps theta to w.

    Parameters
    ----------
    mirror : {"hyperbolic", "euclidean"}, default="hyperbolic"
        "hyperbolic" is `w = gamma * sinh(theta)`, which is batch EG+- and favours sparse fits.
        "euclidean" is `w = theta`, plain gradient descent, which behaves like ridge regression.
    gamma : float or "auto", default="auto"
        The hyperbolic map's scale. Smaller is sparser and slower. "auto" is `2e-24 * w_max_`, which matches
        `HadamardGD`.
    step_size : float or "auto", default="auto"
        For "hyperbolic", "auto" starts at `1 / (5 w_max_)` and shrinks whenever a step would be unstable.
        For "euclidean" it is one over twice the top eigenvalue of `X'X / n`.
    averaged : bool, default=False
        Whether to report the mean of the iterates before each step, in place of the iterate.

    Attributes
    ----------
    gamma_ : float
        The gamma used. There is none if y is constant.

    References
    ----------
    T. Vaskevicius, V. Kanade and P. Rebeschini, "The statistical complexity of early-stopped mirror
    descent", 2020.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(200, 100, 3)
    >>> model = MirrorDescent(store_path=True).fit(problem.X, problem.y)
    >>> divergence = model.bregman_path(problem.coef)
    >>> bool(divergence.min() < divergence[0] / 10)
    True
    """

    mirror: str = "hyperbolic"
    gamma: float | str = "auto"
    step_size: float | str = "auto"
    _: KW_ONLY
    averaged: bool = False

    def _plan(self, design: Design) -> Plan:
        automatic = self.step_size == "auto"
        w_max = self.w_max_ / float(design.norms.max())
        self.gamma_ = gamma = 2e-24 * w_max if self.gamma == "auto" else float(self.gamma)
        if self.mirror == "euclidean":
            ones = np.ones(design.n_features)
            step_size = 0.5 / top_eigenvalue(whole_loss(design), design, ones) if automatic else float(self.step_size)
            settings = self._settings(guarded=False, w_max=w_max, long_steps=automatic)
            settings = settings._replace(averaged=bool(self.averaged))
            return Plan(lambda columns: (EuclideanRule(), np.zeros(columns.size)), step_size, settings)

        def begin(columns: Array) -> tuple[HyperbolicRule, Array]:
            return HyperbolicRule(np.zeros(columns.size), gamma), np.zeros(columns.size)

        settings = self._settings(guarded=automatic, w_max=w_max)._replace(averaged=bool(self.averaged))
        stopping = Stopping(growth_time=float(np.arcsinh(w_max / gamma) / 2))
        step_size = 1 / (5 * self.w_max_) if automatic else float(self.step_size)
        return Plan(begin, step_size, settings, stopping, w_max, gamma / 2, growth=2.0)

    def bregman_path(self, reference: ArrayLike) -> Array:
        """The divergence `D(reference, w_t)` of the mirror map, for each stored iterate, on the scaled columns."""
        check_is_fitted(self, "coef_path_", msg="Fit with store_path=True first.")
        varies = self.scale_ > 0
        a, b = (w[..., varies] / self.scale_[varies] for w in (np.asarray(reference, float), self.coef_path_))
        if self.mirror == "euclidean":
            return euclidean_divergence(a, b)
        return hyperbolic_divergence(a, b, getattr(self, "gamma_", 1.0))  # there is no gamma if y was constant

    def offset_path(self, X: Matrix, y: ArrayLike, reference: ArrayLike) -> Array:
        """`L(w_t) - L(reference) + |X (w_t - reference)|^2 / n` for each stored iterate, L the mean squared error.

        The theory stops at the first step where this is small. It needs the truth, so it is a diagnostic.
        """
        check_is_fitted(self, "coef_path_", msg="Fit with store_path=True first.")
        return offset_losses(X, np.asarray(y), np.asarray(reference), self.coef_path_, self.fit_intercept)
