"""Past the flow's last time, the Lasso stands in for its averages: it needs no Gram matrix, and takes no jumps."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.descent.selection import SIGNIFICANT, evidence
from sparsebench.engines.design import Design
from sparsebench.engines.folds import over_folds
from sparsebench.engines.penalised.cross_validation import held_out_residuals, mean_squares
from sparsebench.engines.penalised.methods import solve_one, solve_path
from sparsebench.engines.penalised.path import LassoPath, LassoSolver
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.progress import report

_PER_DECADE = 12  # alphas
_BATCH = 4  # alphas between looks at the held-out error; those past its least are the dearest
_TOL, _MAX_ITER = 1e-4, 10_000
# At the next alpha, a solution has a gap of about a hundredth of its error. A looser goal would leave it unchanged.
_GAP_PER_ERROR = 1e-3


class _LassoFold:
    """The Lasso on one split. Each batch of alphas starts where the last one ended."""

    def __init__(self, train: Design, held_out: Design, penalty: Penalty) -> None:
        self.train, self.held_out, self.penalty = train, held_out, penalty
        self.paths: list[LassoPath] = []

    def errors(self, alphas: Array, last_error: float) -> Array:
        """Extend the path to these alphas, and return their held-out errors."""
        start = self.paths[-1].last(self.held_out.n_features) if self.paths else None
        path = solve_path(_solver(self.train, self.penalty, last_error, check_every=_BATCH), alphas, start)
        used = path.coefs.any(axis=0)
        self.paths.append(path := path._replace(columns=path.columns[used], coefs=path.coefs[:, used]))
        return mean_squares(held_out_residuals(self.held_out, path.columns, path.coefs))

    def coef(self, index: int) -> Array:
        """The solution at the alpha of this index, in the units of X."""
        path, w = self.paths[index // _BATCH], np.zeros(self.held_out.n_features)
        w[path.columns] = path.coefs[index % _BATCH]
        return w * self.held_out.scale


class LassoTail(NamedTuple):
    """Where the Lasso takes over from the flow."""

    alpha: float  # the largest that it tries
    error: float  # the held-out error that it has to beat


def carry_on(design: Design, sides: list[tuple[Design, Design]], covariates: Array, tail: LassoTail) -> Array | None:
    """The cross-validated Lasso on all columns, or None if it does no better than the flow.

    `sides` holds each split's standardised training problem and its held-out rows.
    """
    penalty = _sparing(covariates, design.n_features)
    folds = [_LassoFold(train, held_out, penalty) for train, held_out in sides]
    alphas, errors = np.empty(0), np.empty(0)
    while _still_falls(errors, design):
        batch = tail.alpha * 0.1 ** ((alphas.size + np.arange(_BATCH)) / _PER_DECADE)
        report(f"carrying on with the Lasso, at alpha {batch[0]:.3g}")
        batch_errors = _mean_errors(folds, batch, errors.min(initial=design.null))
        alphas, errors = np.append(alphas, batch), np.append(errors, batch_errors)
    best = int(errors.argmin())
    if errors[best] >= tail.error:
        return None
    mean = sum(fold.coef(best) for fold in folds) / len(folds)
    start = np.divide(mean, design.scale, out=np.zeros(design.n_features), where=design.scale > 0)
    return solve_one(_solver(design, penalty, errors[best]), alphas[best], start).last(design.n_features)


def _mean_errors(folds: list[_LassoFold], alphas: Array, last_error: float) -> Array:
    return np.mean(over_folds(lambda fold: fold.errors(alphas, last_error), folds), axis=0)


def _still_falls(errors: Array, design: Design) -> bool:
    """Whether the last error is the least, and significantly under that of an alpha ten times as large."""
    if errors.size and errors[-1] > errors.min():
        return False
    return errors.size <= _PER_DECADE or bool(evidence(errors[-1 - _PER_DECADE], errors[-1], design) >= SIGNIFICANT)


def _sparing(covariates: Array, n_features: int) -> Penalty:
    if not covariates.size:
        return Penalty()
    factor = np.ones(n_features)
    factor[covariates] = 0.0
    return Penalty(factor=factor)


def _solver(design: Design, penalty: Penalty, error: float, check_every: int = 1) -> LassoSolver:
    tolerance = Tolerance.of(design, _TOL)
    gap = float(np.clip(_GAP_PER_ERROR * error, tolerance.floor, tolerance.absolute))
    return LassoSolver(design, tolerance._replace(absolute=gap), _MAX_ITER, penalty, check_every)
