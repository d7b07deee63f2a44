"""Solving on a Gram matrix: sweeps find the support, and a Cholesky factor or Newton's method finishes on it."""

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.factors import enlarged
from sparsebench.engines.penalised.newton import Newton
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.coordinates import GramView
from sparsebench.kernels.penalised.coordinate_descent import gap_and_value, solve_by_gram
from sparsebench.kernels.penalised.objective import Objective, penalty_value

_NEWTON_FROM = 300  # columns in the support; below that a factor stays in cache, and costs less than Python's overhead
_NEWTON_STEPS = 2  # that an alpha takes at the least


def _is_large(w: Array) -> bool:
    return w.size > _NEWTON_FROM and int(np.count_nonzero(w)) > _NEWTON_FROM


class GramSolver:
    """Keeps the factor or the inverse from one alpha to the next. `rank` bounds the independent columns.

    `exact_at_once` is for a Gram matrix that cost more than its factor will.
    """

    def __init__(self, rank: int, has_ridge: bool, exact_at_once: bool = False) -> None:
        self._rank, self._has_ridge, self._factor = rank, has_ridge, empty_factor(0)
        self._newton: Newton | None = Newton()  # None once its rounding has proved too coarse for this problem
        # The iterations that it would have saved so far, which count towards the cost of its start.
        self._saving = rank if exact_at_once else 0

    @property
    def takes_newton_steps(self) -> bool:
        """Whether Newton's method has taken over."""
        return bool(self._newton and self._newton.has_started)

    def sweeps_alone(self, w: Array) -> bool:
        """Whether the support has outgrown the factor, and Newton's method has yet to pay."""
        return _is_large(w) and self._newton is not None and not self._newton.has_started

    def iterate(self, view: GramView, objective: Objective, w: Array, budget: int, earlier: int) -> tuple[int, float]:
        """Update w and the view, after `earlier` iterations at this alpha. Returns those taken now, and the gap."""
        used, gap = 0, gap_and_value(view, objective, w)[0] if not budget else np.inf
        if budget and not self.takes_newton_steps:
            used, gap = self._by_factor(view, objective, w, budget, earlier)
            if _is_large(w):
                self._saving += max(used - _NEWTON_STEPS, 0)
        if self._newton and gap > objective.tol and used < budget:
            steps, gap = self._by_newton(self._newton, view, objective, w, budget - used, is_new=not earlier + used)
            used += steps
        return used, gap

    def _by_newton(
        self, newton: Newton, view: GramView, objective: Objective, w: Array, budget: int, is_new: bool
    ) -> tuple[int, float]:
        gap, value = gap_and_value(view, objective, w)
        for taken in range(budget):
            if gap <= objective.tol:
                return taken, gap
            before, before_gap, before_value = (w.copy(), view.state.copy()), gap, value
            # At a new alpha, most violators stop being so once the support has followed it.
            follows = is_new and not taken and w.any()
            slack = 1e100 if follows else 0.3 * objective.tol / (penalty_value(objective, w) + objective.tol)
            if newton.take_up(view, objective, w):
                newton.step(view, objective, w, slack)
                gap, value = gap_and_value(view, objective, w)
            if not (value < before_value or gap < before_gap / 2 or (follows and np.isfinite(value))):
                self._newton, (w[:], view.state[:]) = None, before
                return taken, before_gap
        return budget, gap

    def _by_factor(
        self, view: GramView, objective: Objective, w: Array, budget: int, earlier: int
    ) -> tuple[int, float]:
        most = _NEWTON_FROM if self._newton else w.size
        self._make_room(min(w.size, most))
        credit = int(max(earlier, self._saving))
        if not self._has_ridge:
            return solve_by_gram(view, objective, w, budget, self._factor, credit, most)
        if not earlier:  # the factor was of another alpha's l2 penalty
            self._factor.size[0] = 0
        # During the solve, that penalty is part of the Gram matrix.
        ridge, diagonal = objective.alpha * objective.l2, view.gram.diagonal().copy()
        np.fill_diagonal(view.gram, diagonal + ridge)
        view.state[:] -= ridge * w
        as_lasso = objective._replace(l2=np.zeros(w.size), norms=objective.norms + ridge)
        if not objective.l1.any():  # it is least squares, whose gap only an alpha of 0 asks for
            as_lasso = as_lasso._replace(alpha=0.0)
        used = solve_by_gram(view, as_lasso, w, budget, self._factor, credit, most)[0]
        np.fill_diagonal(view.gram, diagonal)
        view.state[:] += ridge * w
        return used, gap_and_value(view, objective, w)[0]

    def _make_room(self, size: int) -> None:
        if len(self._factor.R) <= min(size, self._rank):
            self._factor = enlarged(self._factor, min(3 * size // 2, self._rank))
