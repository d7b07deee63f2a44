"""The Lasso on a working set, by whichever form of coordinate descent is cheaper.

Sweeps work on the residual until they have cost as much as the set's Gram matrix would. From then on they
work on the Gram matrix, where the support can be solved for exactly.
"""

from typing import Any

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.working_set import WorkingSet, gram_limit
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.coordinates import DenseView, GramView, SparseView
from sparsebench.kernels.penalised.coordinate_descent import (
    MEMORY,
    Objective,
    objective_value,
    solve_by_columns,
    solve_by_gram,
)
from sparsebench.kernels.penalised.hoff import solve_by_ridges

_ITERATIONS_PER_CALL = 15  # between looks at the cost, and chances for Ctrl-C
_BLAS_ADVANTAGE = 4  # multiply-adds of a matrix product in the time of one in a sweep


class Subproblem:
    """`start` takes up a point `w`, and `solve` improves it. `c` is then the columns times the residual."""

    def __init__(self, design: Design, positive: bool, n_alphas: int, by_ridges: bool) -> None:
        self._by_ridges = by_ridges  # Hoff's method in place of coordinate descent
        self.design, self.positive, self._n_alphas = design, positive, n_alphas
        self.set = WorkingSet(design)
        self._factor, self._anderson = empty_factor(0), empty_factor(MEMORY)
        self._gram = np.empty((0, 0))
        self._spent = 0.0  # multiply-adds of the sweeps over columns
        self._slow = False  # whether they have ever needed more than one call

    def start(self, w: Array) -> None:
        """Take up w, on the working set as it now is."""
        self.w, self._norms = w, self.design.norms[self.set.columns]
        self._view: Any = self._gram_view() if self._gram_pays() else self._column_view()

    def start_on_gram(self, w: Array, gram: Array) -> None:
        """Take up w on all columns, given their Gram matrix; the working set is not used."""
        self.w, self._norms, self._gram, self._z = w, self.design.norms, gram, self.design.z
        self._view = self._gram_view()

    def _objective(self, alpha: float, tol: float) -> Objective:
        return Objective(float(alpha), bool(self.positive), self._norms, float(tol))

    def solve(self, alpha: float, tolerance: Tolerance, max_iter: int) -> tuple[int, float, float]:
        """Update `w` to within the tolerance. Returns the iterations taken, the gap, and the gap to be reached."""
        objective, taken = self._objective(alpha, tolerance.absolute), 0
        while True:
            budget = int(min(max_iter - taken, _ITERATIONS_PER_CALL))
            if self._by_ridges:
                used, gap = solve_by_ridges(self._view, objective, self.w, budget, np.empty((2, self.w.size)))
            elif isinstance(self._view, GramView):
                used, gap = solve_by_gram(self._view, objective, self.w, budget, self._factor, int(taken))
            else:
                used, gap = solve_by_columns(self._view, objective, self.w, self.c, budget, self._anderson)
                active = np.count_nonzero(self.w) / self.set.size
                self._spent += self.set.block.size * (1 + 2 * MEMORY * active * used)
            taken += used
            goal = tolerance.absolute
            # The objective is at least the penalty, which is cheaper to find and usually settles it.
            if gap > tolerance.floor and gap > tolerance.relative * alpha * np.abs(self.w).sum():
                goal = tolerance.goal(objective_value(self._view, objective, self.w), self.w, self._norms)
            if gap <= goal or taken == max_iter:
                return taken, gap, goal
            objective = self._objective(alpha, goal)
            if used < budget:  # only the goal has moved
                continue
            self._slow = True
            if not isinstance(self._view, GramView) and self._gram_pays(urgent=3 * taken > max_iter):
                self._view = self._gram_view()

    def _gram_pays(self, urgent: bool = False) -> bool:
        p, known, entries = self.set.size, self.set.multiplied, self.set.block.size
        if self._by_ridges:
            return True
        if p > gram_limit(self.design):
            return False
        if urgent:
            return True
        spent = self._spent if self._n_alphas > 1 else self._slow * self._spent / 2
        if self.design.is_sparse:  # the Gram matrix is dense all the same, and so is its factor
            return (
                min(int(np.count_nonzero(self.w)), self.design.rows.size) ** 3 / 6 + 20 * p * p * self._n_alphas
                <= spent
            )
        cost = (p - known * known / p) * entries / (2 * _BLAS_ADVANTAGE)
        return cost <= spent + (8 * self._n_alphas - 4) * entries

    def _gram_view(self) -> GramView:
        design, old = self.design, self._factor
        if len(self._gram) < self.w.size:
            self._gram, self._z = self.set.gram(), self.set.correlate(design.target)
        if len(old.R) <= min(self.w.size, design.rows.size):
            self._factor = new = empty_factor(min(3 * self.w.size // 2, design.rows.size, design.n_features))
            k = new.size[0] = old.size[0]
            new.R[:k, :k], new.members[:k] = old.R[:k, :k], old.members[:k]
        self.c = self._z - self.w @ self._gram if self.w.any() else self._z.copy()
        return GramView(self.c, self._gram, self._z, design.null)

    def _column_view(self) -> DenseView | SparseView:
        block, shift, self.c = self.set.block, self.set.shift, np.empty(self.set.size)
        if self.design.is_sparse:
            state = np.append(self.design.target - self.w @ block, shift @ self.w)
            return SparseView(state, block.data, block.indices, block.indptr, shift)
        return DenseView(self.design.target - self.set.fitted(self.w), block)
