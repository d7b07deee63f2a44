"""The Lasso on a working set, by whichever form of coordinate descent is cheaper.

Sweeps work on the residual until they have cost as much as the set's Gram matrix would. From then on they
work on the Gram matrix, where the support can be solved for exactly.
"""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.on_gram import GramSolver
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.penalised.unpenalised import Unpenalised
from sparsebench.engines.working_set import GrowingGram, WorkingSet, gram_limit, whole_gram
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.coordinates import GramView
from sparsebench.kernels.penalised.coordinate_descent import MEMORY, follow_line, objective_value, solve_by_columns
from sparsebench.kernels.penalised.hoff import solve_by_ridges
from sparsebench.kernels.penalised.objective import Objective, duality_gap, penalty_value
from sparsebench.kernels.penalised.pivots import update_correlations

_ITERATIONS_PER_CALL = 15  # between looks at the cost, and chances for Ctrl-C
_BLAS_ADVANTAGE = 4  # multiply-adds of a matrix product in the time of one in a sweep
_GRAM_OVER_BLOCK = 4  # a Gram matrix may always take this many times the numbers that its columns hold
_PLANNED_ALPHAS = 24  # the most over which the cost of a Gram matrix is spread


class Solved(NamedTuple):
    """The iterations taken, the duality gap, and the gap that was to be reached."""

    n_iter: int
    gap: float
    goal: float


class Subproblem:
    """`start` takes up a point `w`, and `solve` improves it. `c` is then the columns times the residual."""

    def __init__(self, design: Design, penalty: Penalty, n_alphas: int, by_ridges: bool) -> None:
        self.design, self.penalty, self._n_alphas = design, penalty, min(n_alphas, _PLANNED_ALPHAS)
        self.by_ridges = by_ridges  # Hoff's method in place of coordinate descent
        self.set, self.null = WorkingSet(design), design.null
        self._unpenalised = Unpenalised(design, penalty)
        rank = design.n_features if penalty.has_ridge else min(design.rows.size, design.n_features)
        self._on_gram, self._anderson = GramSolver(rank, penalty.has_ridge), empty_factor(MEMORY)
        self._gram, self._growing = np.empty((0, 0)), GrowingGram(self.set)
        self._spent = 0.0  # multiply-adds of the sweeps over columns
        self._slow = False  # whether they have ever needed more than one call

    @property
    def takes_newton_steps(self) -> bool:
        """Whether the support has grown large enough for that."""
        return self._on_gram.takes_newton_steps

    def start(self, w: Array) -> None:
        """Take up w, on the working set as it now is."""
        self._take_up(w, self.set.columns)
        self._view: Any = self._gram_view() if self._gram_pays() else self._column_view()

    def start_on_all_columns(self, w: Array) -> None:
        """Take up w, through the Gram matrix of all columns; the working set is not used."""
        self._take_up(w, np.arange(w.size))
        self._gram, self._z = whole_gram(self.design), self.design.z
        self._view = self._gram_view()

    def _take_up(self, w: Array, columns: Array) -> None:
        self.w, self._objective = w, self.penalty.objective(0.0, columns, self.design.norms)
        self._free = (
            np.flatnonzero(np.isin(columns, self._unpenalised.columns)) if self._unpenalised.columns.size else None
        )

    def extrapolate(self, previous: Array, alphas: Array) -> None:
        """`previous` and w solve the first two alphas. Sweeps start the third where their line leads."""
        by_sweeps = not isinstance(self._view, GramView) or self._on_gram.sweeps_alone(self.w)
        if by_sweeps and alphas[0] > alphas[1]:
            follow_line(self._view, self.w, previous, min((alphas[1] - alphas[2]) / (alphas[0] - alphas[1]), 1.0))

    def solve(self, alpha: float, tolerance: Tolerance, max_iter: int) -> Solved:
        """Update `w` to within the tolerance."""
        objective, taken = self._objective._replace(alpha=float(alpha), tol=tolerance.absolute), 0
        while True:
            budget = int(min(max_iter - taken, _ITERATIONS_PER_CALL))
            used, gap = self._iterate(objective, budget, taken)
            if self._free is not None:
                gap = self._fit_unpenalised(objective)
            if gap > objective.tol:  # the kernel's own gap may have passed, and rounding could keep it so for ever
                used = min(max(used, 1), budget)
            taken += used
            goal = self._goal(objective, tolerance, gap)
            if gap <= goal or taken == max_iter:
                return Solved(taken, gap, goal)
            objective = objective._replace(tol=min(goal, objective.tol / 2) if self._free is not None else goal)
            if used == budget:  # otherwise only the goal has moved
                self._slow = True
                if not isinstance(self._view, GramView) and self._gram_pays(urgent=3 * taken > max_iter):
                    self._view = self._gram_view()

    def residuals(self, alphas: Array, solutions: list[Array]) -> Array:
        """A row for each solution."""
        return self.design.target - self.set.fitted(np.array(solutions))

    def gap_and_value(self, objective: Objective, w: Array, c: Array, residual: Array) -> tuple[float, float]:
        """The duality gap and the objective, on any columns."""
        squares = float(residual @ residual)
        return duality_gap(objective, w, c, squares), squares / 2 + penalty_value(objective, w)

    def _goal(self, objective: Objective, tolerance: Tolerance, gap: float) -> float:
        # The objective is at least the penalty, which is cheaper to find and usually settles it.
        if gap <= tolerance.floor or gap <= tolerance.relative * penalty_value(objective, self.w):
            return tolerance.absolute
        return tolerance.goal(objective_value(self._view, objective, self.w), self.w, objective.norms)

    def _iterate(self, objective: Objective, budget: int, earlier: int) -> tuple[int, float]:
        """The iterations taken, and the gap. A budget of 0 only brings `c` up to date."""
        if self.by_ridges:
            return solve_by_ridges(self._view, objective, self.w, budget, np.empty((2, self.w.size)))
        if isinstance(self._view, GramView):
            return self._on_gram.iterate(self._view, objective, self.w, budget, earlier)
        used, gap = solve_by_columns(self._view, objective, self.w, self.c, budget, self._anderson)
        active_share = np.count_nonzero(self.w) / self.set.size
        self._spent += self.set.entries * (1 + 2 * MEMORY * active_share * used)
        return used, gap

    def _fit_unpenalised(self, objective: Objective) -> float:
        """Put their coefficients at the optimum given the others, which makes the gap a bound. Returns that gap."""
        self.w[self._free] = self._unpenalised.best(self.w[self._free], self.c[self._free])
        self._view = self._gram_view() if isinstance(self._view, GramView) else self._column_view()
        return self._iterate(objective, 0, 0)[1]

    def _gram_pays(self, urgent: bool = False) -> bool:
        p, known, entries = self.set.size, self._growing.size, self.set.entries
        if self.by_ridges:
            return True
        if p > gram_limit(self.design) and p * p > _GRAM_OVER_BLOCK * entries:
            return False
        if urgent:
            return True
        spent = self._spent
        if self._n_alphas <= 1:  # no later alpha will use the matrix
            spent = spent / 2 if self._slow else 0.0
        if self.design.is_sparse:  # the Gram matrix is dense all the same, and so is its factor
            return (
                min(int(np.count_nonzero(self.w)), self.design.rows.size) ** 3 / 6 + 20 * p * p * self._n_alphas
                <= spent
            )
        cost = (p - known * known / p) * entries / (2 * _BLAS_ADVANTAGE)
        return cost <= spent + (8 * self._n_alphas - 4) * entries

    def _gram_view(self) -> GramView:
        design = self.design
        if len(self._gram) < self.w.size:
            self._gram = self._growing.rows()
            is_exact_copy = design.dtype == np.float64
            self._z = design.z[self.set.columns] if is_exact_copy else self.set.correlate(design.target)
        view = GramView(np.empty(self.w.size), self._gram, self._z, design.null)
        update_correlations(view, self.w)
        self.c = view.state
        return view

    def _column_view(self) -> Any:
        self.c = np.empty(self.set.size)
        return self.set.view(self.w)
