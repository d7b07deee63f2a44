"""The Lasso's path on a Gram matrix with a unit diagonal, and beside it that of Zhang's minimax concave penalty."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.cholesky import Factor, empty_factor
from sparsebench.kernels.coordinates import GramView
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.penalised.coordinate_descent import solve_by_gram
from sparsebench.kernels.penalised.objective import lasso_objective
from sparsebench.kernels.vectors import assign, dot, subtract_product

CONCAVE, LASSO = 0, 1
CONCAVITY = 3.0  # coefficients of this many times the penalty are not shrunk at all
_RATIO, _STEPS = 0.6, 40  # of successive penalties, which can thus span the nine digits that a Gram matrix holds
_REWEIGHTINGS = 3
_SWEEPS = 20  # iterations for one Lasso; a warm start usually needs two
# Nearly collinear columns give a plateau first, on which a tenth of them may join and gain nothing. So a model
# overfits only once its score has risen by the charge for that share of the columns, and for a few more.
_PLATEAU_SHARE, _PLATEAU_COLUMNS = 0.1, 10
_NO_GAIN = 0.1  # of the noise's variance, a twentieth of the charge for one column


class Quadratic(NamedTuple):
    """A sum of squares over `n` rows. At `start` it is `loss`, and minus half its gradient is `gradient`."""

    gram: Array
    start: Array
    gradient: Array
    loss: float
    n: float


@helper
def _count(w: Array) -> int:
    count = 0
    for value in w:
        count += value != 0.0
    return count


@helper
def _solve(gram: Array, z: Array, null: float, penalty: float, w: Array, factor: Factor) -> None:
    state = np.empty(z.size)
    subtract_product(state, z, gram, w)
    tolerance = max(0.01 * penalty**2 * (1 + _count(w)), 1e-15 * null)  # a hundredth of the shrinkage's cost
    objective = lasso_objective(penalty, np.ones(z.size), tolerance)
    solve_by_gram(GramView(state, gram, z, null), objective, w, _SWEEPS, factor, 0, z.size)


@helper
def _unshrink(gram: Array, z: Array, null: float, penalty: float, guide: Array, w: Array, factor: Factor) -> None:
    """Update w by a few Lassos. Each gives back the shrinkage of the one before, and the first that of `guide`."""
    shifted = np.empty(z.size)
    for _ in range(_REWEIGHTINGS):
        for j in range(z.size):
            shifted[j] = z[j] + min(max(guide[j] / CONCAVITY, -penalty), penalty)
        _solve(gram, shifted, null, penalty, w, factor)
        guide = w


@helper
def _change(problem: Quadratic, w: Array, z: Array) -> float:
    """The sum of squares at w, less that at the start."""
    gradient, total = np.empty(w.size), 0.0
    subtract_product(gradient, z, problem.gram, w)
    for j in range(w.size):
        total -= (w[j] - problem.start[j]) * (gradient[j] + problem.gradient[j])
    return total


@helper
def _largest_size(values: Array) -> float:
    largest = 0.0
    for value in values:
        largest = max(largest, abs(value))
    return largest


@helper
def _noise_variance(problem: Quadratic, change: float, columns: int) -> float:
    """By generalised cross-validation, from a fit of so many columns that changes the loss by so much."""
    return max(problem.loss + change, 0.0) * problem.n / (problem.n - columns) ** 2


@kernel
def concave_path(problem: Quadratic, enough_columns: int, most_columns: int) -> tuple[Array, Array, Array]:
    """Falling penalties; at each, the concave solution and the Lasso's; and the change in loss that each brings.

    It ends with the first Lasso of `enough_columns`, before one of over `most_columns`, or once generalised
    cross-validation shows that it overfits or has nothing left to gain.
    """
    gram, size = problem.gram, problem.start.size
    penalties, solutions, changes = np.empty(_STEPS), np.zeros((_STEPS, 2, size)), np.empty((_STEPS, 2))
    z, lasso, concave = np.empty(size), np.zeros(size), np.zeros(size)
    subtract_product(z, problem.gradient, gram, -problem.start)  # the gradient at w = 0
    penalty = _largest_size(z)  # the least at which the Lasso is still 0
    null = max(problem.loss + _change(problem, lasso, z), dot(z, z))
    lasso_factor, concave_factor = empty_factor(size), empty_factor(size)
    best_score, last_change, count = np.inf, np.inf, 0
    while count < _STEPS:
        _solve(gram, z, null, penalty, lasso, lasso_factor)
        columns, change = _count(lasso), _change(problem, lasso, z)
        if columns > most_columns:
            break
        _unshrink(gram, z, null, penalty, lasso, concave, concave_factor)
        assign(solutions[count, CONCAVE], concave)
        assign(solutions[count, LASSO], lasso)
        penalties[count], changes[count, CONCAVE], changes[count, LASSO] = penalty, _change(problem, concave, z), change
        count += 1

        variance = _noise_variance(problem, change, columns)
        score = change + 2.0 * columns * variance  # Mallows's estimate of the error on new rows, less a constant
        overfits = score > best_score + 2.0 * (_PLATEAU_COLUMNS + _PLATEAU_SHARE * size) * variance
        settled = columns == size and last_change - change < _NO_GAIN * variance
        if overfits or settled or columns >= enough_columns:
            break
        best_score, last_change = min(best_score, score), change
        penalty *= _RATIO
    return penalties[:count], solutions[:count], changes[:count]
