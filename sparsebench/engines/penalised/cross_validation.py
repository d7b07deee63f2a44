"""Choosing a penalty by cross-validation: a path on each fold, its held-out errors, and the rule that reads them.

Errors have the shape (n_variants, n_alphas, n_folds). A variant is whatever is tuned beside alpha.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix, Split
from sparsebench.engines.design import Design
from sparsebench.engines.folds import over_folds
from sparsebench.engines.penalised.methods import solve_path
from sparsebench.engines.penalised.path import LassoPath, LassoSolver
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.cholesky import TIE

CHECK_EVERY = 4
_FOLD_SLACK = 10  # a fold is only scored, so its gap may be a larger share of its objective; this costs no time


class ScoredPath(NamedTuple):
    """One variant on one fold: the path on the training rows, and the held-out error at each alpha."""

    path: LassoPath
    errors: Array


class Choice(NamedTuple):
    """The indices of a variant and of an alpha."""

    variant: int
    alpha: int


class Validation(NamedTuple):
    """The errors, and the paths behind them as `paths[variant][fold]`."""

    errors: Array
    paths: list[list[LassoPath]]

    def choose(self, rule: str) -> Choice:
        """The rule "min" takes the least mean error. "1se" keeps that variant, and takes its largest alpha that is
        within one standard error of the least (Breiman, Friedman, Olshen and Stone, 1984)."""
        mean, n_folds = self.errors.mean(axis=2), self.errors.shape[2]
        variant, alpha = np.argwhere(mean <= mean.min() * (1 + TIE))[0]  # a refit's error is level between knots
        if rule == "1se" and n_folds > 1:
            standard_error = self.errors[variant, alpha].std(ddof=1) / np.sqrt(n_folds)
            alpha = np.argmax(mean[variant] <= mean[variant, alpha] + standard_error)
        return Choice(int(variant), int(alpha))

    def mean_path(self, variant: int, n_features: int) -> Matrix:
        """The folds' mean solution at each alpha, as a sparse row."""
        paths = self.paths[variant]
        columns = np.unique(np.concatenate([path.columns for path in paths]))
        mean = np.zeros((len(paths[0].coefs), columns.size))
        for path in paths:
            mean[:, np.searchsorted(columns, path.columns)] += path.coefs / len(paths)
        rows, places = np.nonzero(mean)
        starts = np.searchsorted(rows, np.arange(len(mean) + 1))
        return sparse.csr_array((mean[rows, places], columns[places], starts), shape=(len(mean), n_features))


def cross_validate(score: Callable[[Split], list[ScoredPath]], splits: Sequence[Split], threads: int) -> Validation:
    """`score(split)` fits and scores every variant on one split, by any loss."""
    variants = list(zip(*over_folds(score, splits, threads), strict=True))
    errors = np.array([np.column_stack([fold.errors for fold in folds]) for folds in variants])
    return Validation(errors, [[fold.path for fold in folds] for folds in variants])


def fold_path(solver: LassoSolver, alphas: Array) -> LassoPath:
    """A path that is precise enough to be scored, on only the columns that it uses."""
    tolerance = solver.tolerance._replace(relative=_FOLD_SLACK * solver.tolerance.relative)
    return solve_path(replace(solver, tolerance=tolerance, check_every=CHECK_EVERY), alphas).on_used_columns()


def held_out_residuals(held_out: Design, columns: Array, coefs: Array) -> Array:
    """The weighted residuals of each row of `coefs`."""
    block = WorkingSet(held_out)
    block.add(columns)
    fitted = block.fitted(coefs)
    return np.subtract(held_out.target, fitted, out=fitted)


def mean_squares(residuals: Array) -> Array:
    """The mean squared error of each row of weighted residuals."""
    return np.einsum("ij,ij->i", residuals, residuals)


def score_path(solver: LassoSolver, alphas: Array, held_out: Design) -> ScoredPath:
    """The solver's path, and its mean squared errors on the held-out rows."""
    path = fold_path(solver, alphas)
    return ScoredPath(path, mean_squares(held_out_residuals(held_out, path.columns, path.coefs)))
