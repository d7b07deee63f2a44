"""The one reweighting loop: proximal Newton steps on a working set, for any loss, stopped on the duality gap."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.generalised.quadratic import OnColumns, OnGram, Quadratic
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.penalised.subproblem import Solved
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.working_set import WorkingSet, gram_limit
from sparsebench.kernels.generalised.losses import Logistic, Poisson, Rows, evaluate
from sparsebench.kernels.generalised.steps import covers_violators, descends, gap_and_value
from sparsebench.kernels.penalised.objective import Objective

_NEARLY = 0.8  # of the way to entering, from which a column of wide data is in the quadratic
_TALL = 4  # rows a column, from which the whole set is: one that is made again costs more than idle columns
_HALVINGS = 40  # of a step that does not descend; by then it is 1e-12 of its length


class Point(NamedTuple):
    """A model on the working set, with its best intercept."""

    w: Array
    fitted: Array
    intercept: float
    loss: float
    rows: Rows


class Reweighting:
    """A `SolverOnSet` for the mean loss plus the penalty. Its intercepts are for the centred columns."""

    by_ridges = takes_newton_steps = False

    def __init__(
        self, design: Design, loss: Logistic | Poisson, penalty: Penalty, intercept: float, n_alphas: int
    ) -> None:
        self.design, self.penalty, self._loss, self.set = design, penalty, loss, WorkingSet(design)
        self._point = self._evaluate(np.empty(0), np.zeros(design.rows.size), intercept)
        self.null = 2 * self._point.loss  # the deviance
        self.intercepts: dict[float, float] = {}  # by alpha
        self._solved: dict[float, Point] = {}  # by alpha, since the last `start`
        self._quadratic: Quadratic | None = None
        self._spare_steps = 0.0  # before the quadratic is made again
        self._sweeps = np.inf if n_alphas > 1 else 0.0  # over columns, so far; a path always repays a Gram matrix

    @property
    def w(self) -> Array:
        """The coefficients of the set."""
        return self._point.w

    def start(self, w: Array) -> None:
        """Take up w, on the working set as it now is."""
        self._objective = self.penalty.objective(0.0, self.set.columns, self.design.norms)
        self._has_unpenalised = not np.all(self._objective.l1 + self._objective.l2)
        self._solved.clear()
        self._move_to(self._evaluate(w, self.set.fitted(w), self._point.intercept))

    def extrapolate(self, previous: Array, alphas: Array) -> None:
        """`previous` and w solve the first two alphas. Sweeps start the third where their line leads."""
        if isinstance(self._quadratic, OnColumns) and alphas[0] > alphas[1]:
            w = self.w + (self.w - previous) * min((alphas[1] - alphas[2]) / (alphas[0] - alphas[1]), 1.0)
            w[w * self.w <= 0] = 0.0
            self._move_to(self._evaluate(w, self.set.fitted(w), self._point.intercept))

    def solve(self, alpha: float, tolerance: Tolerance, max_iter: int) -> Solved:
        """Update `w` to within the tolerance, or until rounding stops all progress."""
        objective, taken, is_stuck = self._objective._replace(alpha=float(alpha)), 0, False
        while True:
            gap, value = self._gap_and_value(objective, self._point, self.w, self.c)
            goal = tolerance.goal(value, self.w, objective.norms)
            if gap <= goal or taken >= max_iter or is_stuck:
                self._solved[alpha], self.intercepts[alpha] = self._point, self._point.intercept
                return Solved(taken, gap, goal)
            is_stuck = not self._step(objective._replace(tol=self._inner_goal(objective, gap, goal)), value, not taken)
            taken += 1

    def residuals(self, alphas: Array, solutions: list[Array]) -> Array:
        """A row for each of these alphas."""
        return np.array([self._solved[alpha].rows.residual for alpha in alphas])

    def gap_and_value(self, objective: Objective, w: Array, c: Array, residual: Array) -> tuple[float, float]:
        """At the solution for the objective's alpha, on more columns than the set's."""
        return self._gap_and_value(objective, self._solved[objective.alpha], w, c)

    def _gap_and_value(self, objective: Objective, point: Point, w: Array, c: Array) -> tuple[float, float]:
        return gap_and_value(objective, w, c, point.loss, point.rows, self.design.root)

    def _inner_goal(self, objective: Objective, gap: float, goal: float) -> float:
        """Far from the solution the quadratic is wrong anyway. Its own gap does not see unpenalised columns."""
        if self._has_unpenalised or not objective.alpha:
            return 0.0
        return max(0.3 * goal, 0.01 * min(gap, self.null))

    def _step(self, objective: Objective, value: float, is_new_alpha: bool) -> bool:
        """Move towards the quadratic's minimum, and say whether anything changed. An old one gets one try."""
        if not is_new_alpha:
            self._spare_steps -= 1
        old = self._quadratic
        if old and self._spare_steps > 0 and covers_violators(objective, self.w, self.c, old.places):
            trial = self._minimum(old, objective, is_new_alpha)
            if self._descends(trial, objective, value):
                self._move_to(trial)
                return True
        self._quadratic = self._new_quadratic(objective)
        self._spare_steps = self._quadratic.lifetime
        here, trial = self._point, self._minimum(self._quadratic, objective, is_new_alpha)
        for _ in range(_HALVINGS):
            if self._descends(trial, objective, value):
                self._move_to(trial)
                return True
            trial = self._evaluate((here.w + trial.w) / 2, (here.fitted + trial.fitted) / 2, here.intercept)
            self._spare_steps = 0
        return False

    def _descends(self, trial: Point, objective: Objective, value: float) -> bool:
        return descends(objective, trial.w, trial.loss, self.w, value)

    def _new_quadratic(self, objective: Objective) -> Quadratic:
        design, places, curvature = self.design, np.arange(self.set.size), self._point.rows.curvature
        if design.is_sparse:
            return OnColumns(self.set, places, curvature)
        is_tall = design.rows.size >= _TALL * places.size
        if not is_tall:
            places = np.flatnonzero((np.abs(self.c) >= _NEARLY * objective.alpha * objective.l1) | (self.w != 0))
        gram_pays = is_tall or self._sweeps > places.size  # about what the several that it would take cost
        if places.size > gram_limit(design) or not gram_pays:
            return OnColumns(self.set, places, curvature)
        return OnGram(self.set, places, curvature, self.penalty.has_ridge)

    def _minimum(self, quadratic: Quadratic, objective: Objective, is_new_alpha: bool) -> Point:
        places, w = quadratic.places, np.zeros(self.set.size)
        part, on_places = self.w[places], objective._replace(l1=objective.l1[places], l2=objective.l2[places])
        self._sweeps += quadratic.minimise(on_places, part, self.c[places], self._point.rows.residual, is_new_alpha)
        w[places] = part
        return self._evaluate(w, self.set.fitted(w), self._point.intercept)

    def _evaluate(self, w: Array, fitted: Array, intercept: float) -> Point:
        design, rows = self.design, Rows(*np.empty((3, fitted.size)))
        intercept, loss = evaluate(self._loss, design.root, fitted, intercept, bool(design.fit_intercept), rows)
        return Point(w, fitted, intercept, loss, rows)

    def _move_to(self, point: Point) -> None:
        self._point, self.c = point, self.set.times(point.rows.residual)  # which needs no centring, as it sums to 0
