"""Early-stopped gradient descent on w = u*u - v*v, and on w = a*b."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.descent.loop import Plan
from sparsebench.engines.design import Design
from sparsebench.estimators.descent.early_stopped import EarlyStopped, w_max_of
from sparsebench.estimators.inputs import check_data
from sparsebench.kernels.descent.hadamard import HadamardRule
from sparsebench.kernels.descent.stopping import Stopping

_INIT_SCALE = 1e-12  # for coefficients of size 1
_TAU = 10  # the authors' constant in the length of a phase
# On correlated columns the fitted coefficients settle slowly. If the others' steps double before they have, useless
# columns wake and fit what is left, and then take far longer to leave.
_GUARDED_TAU = 20


def estimate_w_max(X: Matrix, y: ArrayLike) -> float:
    """The estimate `4/3 max |X'y| / n` of the largest coefficient, for columns of mean square 1.

    Under the restricted isometry property it is between 1 and 2 times the truth. On strongly correlated
    columns it can be many times too large.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The design.
    y : array-like of shape (n_samples,)
        The target.

    Returns
    -------
    float
        The estimate. X and y are neither centred nor scaled for it.

    Examples
    --------
    >>> round(estimate_w_max([[1, 1], [1, -1]], [4, 2]), 6)
    4.0
    """
    return w_max_of(check_data(None, X, y).design(fit_intercept=False, standardize=False))


@inherit_docs()
@dataclass(repr=False, eq=False)
class HadamardGD(EarlyStopped):
    """Gradient descent on `|y - X w|^2 / n` with `w = u*u - v*v`, stopped early.

    From `u = v = init_scale`, each step takes `s = 4 * step_size * m * X'(X w - y) / n` and sets
    `u *= 1 - s`, `v *= 1 + s`. Large coefficients are fitted first and the noise last, so stopping early
    gives a sparse fit with no penalty. With numbers for `init_scale` and `step_size`, and `early_stopping`,
    `fit_intercept` and `standardize` off, this is exactly that recursion for `max_iter` steps.

    Parameters
    ----------
    schedule : {"increasing", "constant"}, default="increasing"
        With "constant", m is 1. With "increasing", m doubles every `10 ceil(ln(1 / init_scale))` steps for
        the coordinates that are still small, which needs log n steps where "constant" needs sqrt(n). It doubles
        at most 30 times, or 16 in float32, beyond which it would amplify rounding errors.
    init_scale : float or "auto", default="auto"
        The start of u and v. "auto" is `1e-12 * sqrt(w_max_)`, which follows the units of y.
    step_size : float or "auto", default="auto"
        "auto" starts at `1 / (20 w_max_)` and shrinks whenever the curvature would make a step unstable, a factor
        would change by half, or the loss rises. m then doubles half as often, and halves where its product with
        the coefficient passes `w_max_`. A number is used as it is, and can diverge on correlated columns.
    positive : bool, default=False
        Whether to drop v, which keeps the coefficients non-negative.

    References
    ----------
    T. Vaskevicius, V. Kanade and P. Rebeschini, "Implicit regularization for optimal sparse recovery", 2019.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(200, 1000, 3, noise=0.5)
    >>> model = HadamardGD().fit(problem.X, problem.y)
    >>> np.array_equal(np.flatnonzero(abs(model.coef_) > 0.5), problem.support)
    True
    """

    schedule: str = "increasing"
    init_scale: float | str = "auto"
    step_size: float | str = "auto"
    _: KW_ONLY
    positive: bool = False

    def _plan(self, design: Design) -> Plan:
        # Coefficients are 1 / norm times their correlations, which matters if the columns are not scaled.
        guarded = self.step_size == "auto"
        w_max = self.w_max_ / (float(design.norms.max()) if guarded else 1.0)
        relative = _INIT_SCALE if self.init_scale == "auto" else float(self.init_scale)
        start = relative * np.sqrt(w_max) if self.init_scale == "auto" else relative
        phase = (_GUARDED_TAU if guarded else _TAU) * max(int(np.ceil(-np.log(relative))), 1)
        # Doubling without end amplifies rounding errors, and sooner in float32.
        doublings = (30 if design.dtype == np.float64 else 16) if self.schedule == "increasing" else 0
        ceiling = w_max if guarded and doublings else np.inf

        def begin(columns: Array) -> tuple[HadamardRule, Array]:
            u, v = np.full(columns.size, start), np.full(columns.size, 0.0 if self.positive else start)
            return HadamardRule(u, v, np.ones(columns.size), w_max, phase, doublings, ceiling), u * u - v * v

        settings, stopping = self._settings(guarded=guarded, w_max=w_max), Stopping(growth_time(start, w_max))
        if self.positive:  # there is no difference of twin columns to wait for
            stopping = stopping._replace(resolution=1.0, constrained=True)
        step_size = 1 / (20 * self.w_max_) if guarded else float(self.step_size)
        return Plan(begin, step_size, settings, stopping, w_max, origin=start**2, growth=8.0)


def growth_time(start: float, w_max: float) -> float:
    """The time in which the square of a factor grows from `start` squared to `w_max`, at a correlation of 1."""
    return float(max(np.log(w_max) - 2 * np.log(start), 1.0) / 8)


@inherit_docs()
@dataclass(repr=False, eq=False)
class ProductGD(EarlyStopped):
    """Gradient descent on `|y - X w|^2 / (2 n)` with `w = a*b`, from a small random start, stopped early.

    Each step takes `g = X'(X w - y) / n` and sets `a, b = a - step_size * b * g, b - step_size * a * g`.
    With `a = u + v` and `b = u - v` this is `HadamardGD`'s constant step, whose kernel it therefore runs.

    Parameters
    ----------
    init_scale : float or "auto", default="auto"
        a and b start uniform on plus or minus this. "auto" is `1e-5 * sqrt(w_max_)`.
    step_size : float or "auto", default="auto"
        "auto" starts at `1 / (5 w_max_)` and shrinks whenever the curvature would make a step unstable.

    References
    ----------
    P. Zhao, Y. Yang and Q.-C. He, "High-dimensional linear regression via implicit regularization", 2022.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(200, 300, 3, noise=0.5)
    >>> bool(abs(ProductGD().fit(problem.X, problem.y).coef_ - problem.coef).max() < 0.2)
    True
    """

    init_scale: float | str = "auto"
    step_size: float | str = "auto"

    def _plan(self, design: Design) -> Plan:
        guarded = self.step_size == "auto"
        w_max = self.w_max_ / (float(design.norms.max()) if guarded else 1.0)
        start = 1e-5 * np.sqrt(w_max) if self.init_scale == "auto" else float(self.init_scale)
        varies, factors = design.scale > 0, np.zeros((2, design.n_features))
        factors[:, varies] = check_random_state(self.random_state).uniform(-start, start, (2, varies.sum()))

        def begin(columns: Array) -> tuple[HadamardRule, Array]:
            a, b = factors[:, columns]
            return HadamardRule((a + b) / 2, (a - b) / 2, np.ones(columns.size), w_max, 1, 0), a * b

        settings, stopping = self._settings(guarded=guarded, w_max=w_max), Stopping(growth_time(start, w_max))
        step_size = 1 / (5 * self.w_max_) if guarded else float(self.step_size)
        return Plan(begin, step_size / 4, settings, stopping, w_max, origin=start**2, growth=8.0)
