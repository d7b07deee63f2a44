"""The relaxed Lasso: gamma times the Lasso, plus 1 - gamma times least squares on its support.

It is Meinshausen's (2007), in the form of Hastie, Tibshirani and Tibshirani (2020).
"""

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.cross_validation import ScoredPath, fold_path, held_out_residuals, mean_squares
from sparsebench.engines.penalised.path import LassoPath, LassoSolver
from sparsebench.engines.working_set import WorkingSet, gram_limit
from sparsebench.kernels.cholesky import TIE, empty_factor
from sparsebench.kernels.penalised.relaxed import refit

GAMMAS = (1.0, 0.75, 0.5, 0.25, 0.0)  # glmnet's, with the plain Lasso first so that it wins a tie


def least_squares_path(design: Design, columns: Array, coefs: Array, positive: bool) -> Array:
    """For each row of `coefs`, which are those of `columns`, least squares on its support."""
    # A column that is about to enter may be non-zero by rounding alone, and a refit would give it a whole effect.
    supports = np.abs(coefs) * np.sqrt(design.norms[columns]) > TIE * np.sqrt(design.null)
    used, refits = np.flatnonzero(supports.any(axis=0)), np.zeros(coefs.shape)
    if not used.size:
        return refits
    block = WorkingSet(design)
    block.add(columns[used])
    gram, z = np.ascontiguousarray(block.gram()), block.correlate(design.target)
    most_independent = design.rows.size - 1 if design.fit_intercept else design.rows.size
    factor, w = empty_factor(min(supports.sum(axis=1).max(), most_independent)), np.zeros(used.size)
    for i, support in enumerate(np.ascontiguousarray(supports[:, used])):
        refit(factor, gram, z, support, bool(positive), w)
        refits[i, used] = w
    return refits


def relax(solver: LassoSolver, path: LassoPath, gamma: float) -> LassoPath:
    """The path with its coefficients relaxed. The gaps stay those of the Lasso."""
    if gamma == 1:
        return path
    refits = least_squares_path(solver.design, path.columns, path.coefs, solver.penalty.positive)
    return path._replace(coefs=gamma * path.coefs + (1 - gamma) * refits)


def score_relaxed(solver: LassoSolver, alphas: Array, held_out: Design) -> list[ScoredPath]:
    """The Lasso's path, with its held-out errors at each of `GAMMAS`.

    Once the path has used too many columns for a Gram matrix, only the plain Lasso is scored: other errors are inf.
    """
    path = fold_path(solver, alphas)
    used_so_far = np.logical_or.accumulate(path.coefs != 0).sum(axis=1)
    count = np.count_nonzero(used_so_far <= gram_limit(solver.design))
    refits = least_squares_path(solver.design, path.columns, path.coefs[:count], solver.penalty.positive)
    of_lasso, of_refits = (held_out_residuals(held_out, path.columns, coefs) for coefs in (path.coefs, refits))
    lasso_errors, refit_errors = mean_squares(of_lasso), mean_squares(of_refits)
    cross = np.einsum("ij,ij->i", of_lasso[:count], of_refits)

    def errors(gamma: float) -> Array:
        if gamma == 1:
            return lasso_errors
        blended = gamma**2 * lasso_errors[:count] + 2 * gamma * (1 - gamma) * cross + (1 - gamma) ** 2 * refit_errors
        return np.append(np.maximum(blended, 0.0), np.full(alphas.size - count, np.inf))

    return [ScoredPath(path, errors(gamma)) for gamma in GAMMAS]
