"""SeqSEW's posterior (Gerchinovitz, 2011): its density under either tuning, and the models drawn from it.

The density is over the columns that vary. The designs here are unweighted.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from sparsebench.common import Array, Matrix
from sparsebench.engines.averaging.seqsew import Draws, Target
from sparsebench.engines.design import Design

_ROWS_AT_ONCE = 64  # in `predict`, where each row has a prediction from every model


class Posterior(NamedTuple):
    """Weighted linear models. Each predicts `level + clip((x - centre) @ point, -bound, bound)`."""

    points: Array
    weights: Array
    centre: Array
    level: float
    bound: float

    def mean(self) -> tuple[Array, float]:
        """The mean coefficients and intercept, without clipping."""
        coef = self.weights @ self.points
        return coef, self.level - self.centre @ coef

    def predict(self, X: Matrix) -> Array:
        """The weighted mean of the models' predictions."""
        at_centre, means = self.points @ self.centre, []
        for start in range(0, X.shape[0], _ROWS_AT_ONCE):
            each = X[start : start + _ROWS_AT_ONCE] @ self.points.T - at_centre
            means.append(np.clip(each, -self.bound, self.bound) @ self.weights)
        return self.level + np.concatenate(means)


def constant_posterior(design: Design) -> Posterior:
    """The intercept alone."""
    return Posterior(np.zeros((1, design.n_features)), np.ones(1), design.offset, design.y_offset, 0.0)


def posterior_from(design: Design, target: Target, draws: Draws) -> Posterior:
    """The draws as models of X, in its units."""
    points, varies = np.zeros((len(draws.points), design.n_features)), design.scale > 0
    points[:, varies] = draws.points * design.scale[varies]
    return Posterior(points, draws.weights, design.offset, design.y_offset, target.clips[-1])


def theory_target(design: Design, bound: float | None) -> Target:
    """The density with the regret bound. With no `bound` on y, each row is clipped by the rows before it."""
    XT, y = _centred(design)
    if bound is None:
        peaks = np.append(0.0, np.maximum.accumulate(y**2))
        clips, scale = np.sqrt(2.0 ** np.ceil(np.log2(np.maximum(peaks, 1e-300)))), XT.size**-0.5
    else:
        clips, scale = np.full(y.size + 1, float(bound)), 4 * bound / np.sqrt(np.sum(XT**2))
    return Target(XT, y, clips, float(1 / (8 * clips[-1] ** 2)), float(scale))


def tuned_target(design: Design, pilot: Array, noise: float) -> Target:
    """The density with the noise in place of the bound, and a prior wide enough for the `pilot` coefficients."""
    XT, y = _centred(design)
    scale = _likeliest_scale(pilot, least=4 * noise / np.sqrt(np.sum(XT**2)))
    return Target(XT, y, np.full(y.size + 1, 2 * np.abs(y).max()), float(1 / (4 * noise**2)), float(scale))


def _centred(design: Design) -> tuple[Array, Array]:
    """The columns that vary, as rows, and y."""
    columns, n = np.flatnonzero(design.scale), design.y.size
    return design.copy_columns(columns, np.empty((columns.size, n))) * np.sqrt(n), design.y - design.y_offset


def _likeliest_scale(u: Array, least: float) -> float:
    """The prior's scale under which u is likeliest. That is `least`, unless over a quarter of u is not zero."""

    def score(log_scale: float) -> float:
        return 4 * np.mean(np.abs(u) / (np.exp(log_scale) + np.abs(u))) - 1

    if score(np.log(least)) <= 0:
        return least
    return np.exp(brentq(score, np.log(least), np.log(4 * np.abs(u).max())))
