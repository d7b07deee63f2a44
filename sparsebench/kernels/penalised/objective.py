"""`|y - X w|^2 / 2 + alpha * sum(l1 * |w| + l2 * w^2 / 2)`: its proximal step, its optimality and its duality gap."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.vectors import shrink

ROUNDING = 1e-14  # a bound on the error of a computed correlation, as a share of the terms that were summed


class Objective(NamedTuple):
    """The penalty, with weights for each column; the squared column norms; and the gap at which to stop."""

    alpha: float
    l1: Array
    l2: Array
    positive: bool
    norms: Array
    tol: float


@helper
def lasso_objective(alpha: float, norms: Array, tol: float) -> Objective:
    """The plain Lasso's."""
    return Objective(alpha, np.ones(norms.size), np.zeros(norms.size), False, norms, tol)


@helper
def best_coordinate(objective: Objective, j: int, old: float, correlation: float) -> float:
    """The minimiser over coefficient j alone, from its value and its column's correlation with the residual."""
    alpha, norm = objective.alpha, objective.norms[j]
    shrunk = shrink(correlation + norm * old, alpha * objective.l1[j], objective.positive)
    return shrunk / (norm + alpha * objective.l2[j])


@helper
def violation(objective: Objective, j: int, correlation: float) -> float:
    """By how much a correlation is too large for coefficient j to stay at zero; negative if it is not."""
    return (correlation if objective.positive else abs(correlation)) - objective.alpha * objective.l1[j]


@kernel
def penalty_value(objective: Objective, w: Array) -> float:
    """The penalty at w, times alpha."""
    total = 0.0
    for j in range(w.size):
        total += abs(w[j]) * (objective.l1[j] + 0.5 * objective.l2[j] * abs(w[j]))
    return objective.alpha * total


@kernel
def duality_gap(objective: Objective, w: Array, c: Array, residual: float) -> float:
    """The gap at the rescaled residual, from its squared norm and its correlations c.

    An elastic net is a Lasso with one more row for each column (Zou and Hastie, 2005). A column with only an l2
    penalty does not constrain the dual point, and adds its conjugate. One with no penalty constrains it exactly: the
    gap is a bound only if its coefficient is at its optimum given the others.

    No correlation can be brought below its own rounding error, so that is its limit where alpha is smaller
    still. With an alpha of 0 the gap is thus the whole objective, until the fit is least squares to rounding.
    """
    gap, scale = _penalty_gap(objective, w, c, np.sqrt(max(residual, 0.0)))
    return gap + 0.5 * (1.0 - scale) ** 2 * max(residual, 0.0)


@helper
def _penalty_gap(objective: Objective, w: Array, c: Array, size: float) -> tuple[float, float]:
    """The penalty's part of the gap, and the factor that makes a residual of this `size` a dual point."""
    alpha, l1, l2, norms = objective.alpha, objective.l1, objective.l2, objective.norms
    squares = 0.0
    for j in range(w.size):
        size += abs(w[j]) * np.sqrt(norms[j])
    scale = 1.0
    for j in range(w.size):
        slope = c[j] - alpha * l2[j] * w[j]
        slope = slope if objective.positive else abs(slope)
        if scale * slope > alpha * l1[j] and (l1[j] > 0.0 or alpha == 0.0):
            scale = min(scale, max(alpha * l1[j], ROUNDING * size * np.sqrt(norms[j])) / slope)
    gap = 0.0
    for j in range(w.size):
        ridge = alpha * l2[j]
        if l1[j] == 0.0 and ridge > 0.0:
            slope = max(scale * c[j], 0.0) if objective.positive else scale * c[j]
            gap += (ridge * w[j] - slope) ** 2 / (2.0 * ridge) + w[j] * (slope - scale * c[j])
        else:
            squares += ridge * w[j] * w[j]
            gap += abs(alpha * l1[j] * abs(w[j]) - scale * w[j] * (c[j] - ridge * w[j]))  # negative only by rounding
    return gap + 0.5 * (1.0 - scale) ** 2 * squares, scale


@kernel
def penalty_gap(objective: Objective, w: Array, c: Array) -> tuple[float, float]:
    """As `_penalty_gap`, for a loss that adds its own part."""
    return _penalty_gap(objective, w, c, 0.0)
