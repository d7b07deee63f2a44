"""A path on a growing working set.

A batch of alphas is solved on the set. Then one pass over X checks those solutions against all the other columns,
and chooses which to add.
"""

from typing import NamedTuple, Protocol

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.penalised.subproblem import Solved
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.working_set import WorkingSet, largest
from sparsebench.kernels.penalised.objective import Objective

# These set the cost of the search, and not its result.
_BATCH = 12  # alphas solved between passes; twice as many while few columns enter
_HORIZON = 24  # times sqrt(columns) / support, the alphas in a batch that balance passes against needless columns
_MARGIN = 0.98  # of the way to entering, from which a column that is forecast to come nearer joins
_TAKE_ALL = 4  # a sparse set with one in this many columns takes them all: checks then cost more than idle columns
_NEARLY = 0.95  # of the way to entering, from which a column is taken along with those that must


class SolverOnSet(Protocol):
    """What the search needs of a loss. `Subproblem`, for the square loss, describes each part."""

    design: Design
    penalty: Penalty
    set: WorkingSet
    null: float
    c: Array
    by_ridges: bool

    @property
    def w(self) -> Array: ...

    @property
    def takes_newton_steps(self) -> bool: ...

    def start(self, w: Array) -> None: ...

    def extrapolate(self, previous: Array, alphas: Array) -> None: ...

    def solve(self, alpha: float, tolerance: Tolerance, max_iter: int) -> Solved: ...

    def residuals(self, alphas: Array, solutions: list[Array]) -> Array: ...

    def gap_and_value(self, objective: Objective, w: Array, c: Array, residual: Array) -> tuple[float, float]: ...


class LassoPath(NamedTuple):
    """A row for each alpha: the coefficients of `columns`, the duality gap, the gap that was to be reached,
    and the iterations taken."""

    columns: Array
    coefs: Array
    gaps: Array
    goals: Array
    n_iter: Array

    @classmethod
    def empty(cls, columns: Array, n_alphas: int) -> "LassoPath":
        """One that is yet to be filled in."""
        gaps, goals = np.zeros((2, n_alphas))
        return cls(columns, np.zeros((n_alphas, columns.size)), gaps, goals, np.zeros(n_alphas, int))

    def missed(self) -> Array:
        """The indices of the alphas that did not converge."""
        return np.flatnonzero(self.gaps > self.goals)

    def on_used_columns(self) -> "LassoPath":
        """Without the columns that are zero throughout."""
        used = self.coefs.any(axis=0)
        return self._replace(columns=self.columns[used], coefs=self.coefs[:, used])

    def last(self, n_features: int) -> Array:
        """The coefficients of all columns at the last alpha."""
        w = np.zeros(n_features)
        w[self.columns] = self.coefs[-1]
        return w


class Batch(NamedTuple):
    """Alphas that have been solved on the working set."""

    indices: range
    correlations: list[Array]  # of the set's columns with each solution's residual
    n_entered: int  # columns that are active at its end, and were not at its start


class Trend:
    """The correlations of all columns at the last few alphas that were checked. They are piecewise linear in alpha."""

    def __init__(self) -> None:
        self._correlations: dict[float, Array] = {}

    def note(self, alpha: float, correlations: Array) -> None:
        """A later solution at the same alpha replaces the earlier."""
        self._correlations[alpha] = correlations
        if len(self._correlations) > _BATCH:
            del self._correlations[max(self._correlations)]

    def forecast(self, alpha: float) -> Array:
        """The correlations at a smaller alpha, if no column were to enter or leave.

        It looks as far back as ahead: a slope between close alphas would magnify the solutions' own errors.
        """
        low, *higher = sorted(self._correlations)
        latest = self._correlations[low]
        if not higher:
            return latest
        high = next((known for known in higher if known - low >= low - alpha), higher[-1])
        return latest + (latest - self._correlations[high]) * (low - alpha) / (high - low)


class PathSearch:
    """The `Search` for the solutions at decreasing alphas."""

    def __init__(
        self, subproblem: SolverOnSet, alphas: Array, tolerance: Tolerance, max_iter: int, check_every: int
    ) -> None:
        self._subproblem, self._set = subproblem, subproblem.set
        self._design, self._penalty = subproblem.design, subproblem.penalty
        self._alphas, self._tolerance, self._max_iter, self._check_every = alphas, tolerance, max_iter, check_every
        self._path = LassoPath.empty(self._set.columns, alphas.size)
        self._solutions = [np.empty(0)] * alphas.size  # each on the set as it was then
        self._n_done, self._batch_length, self._has_grown = 0, 2 * _BATCH, False
        # Columns that cost less to add than another pass. Hoff's method needs the set's Gram matrix, however large.
        share = 0 if subproblem.by_ridges else self._design.n_features // (20 if self._design.is_sparse else 100)
        self._least_growth = max(64, share)
        self._trend = Trend()
        self._least_alpha = 1e-100 * np.sqrt(self._design.null) + 1e-200  # to divide by, where alpha is 0
        self._rough_gap = 0.0  # while columns are still waiting to join, an accurate solution would be wasted

    def first_columns(self, start: Array) -> Array:
        """Those of `start`, from which the path begins, and those that are nearest to entering."""
        levels = self._penalty.entry_levels(self._design.z)
        near = largest(levels, self._least_growth, above=0.9 * self._alphas[: self._batch_length][-1])
        varies = self._design.scale > 0
        strongest = np.where(varies, levels, -np.inf).argmax()
        columns = np.unique(
            np.concatenate([near, np.flatnonzero(start), self._penalty.always_active(varies), [strongest]])
        )
        self._start = start[columns]
        if self._alphas.size == 1 and columns.size >= self._least_growth and not start.any():
            self._rough_gap = 1e-3 * self._subproblem.null
        return columns

    def path(self) -> LassoPath:
        """The solutions, once the search is over."""
        coefs = np.array([_padded(w, self._set.size) for w in self._solutions])
        return self._path._replace(columns=self._set.columns, coefs=coefs)

    def describe(self) -> str:
        return f"{self._n_done} of {self._alphas.size} alphas solved, on {self._set.size:,} columns"

    def grow(self, wanted: Array) -> None:
        self._has_grown = bool(wanted.size)
        if self._has_grown:
            self._set.add(wanted)

    def fit(self) -> Batch:
        subproblem, path, start = self._subproblem, self._path, _padded(self._start, self._set.size)
        subproblem.start(start.copy())
        length = self._alphas.size if self._has_every_column() else self._batch_length
        indices, correlations = range(self._n_done, min(self._n_done + length, self._alphas.size)), []
        tolerance = self._tolerance_on_set()
        for i in indices:
            if i >= indices.start + 2:
                subproblem.extrapolate(self._solutions[i - 2], self._alphas[i - 2 : i + 1])
            solved = subproblem.solve(self._alphas[i], tolerance, self._max_iter - path.n_iter[i])
            path.n_iter[i], path.gaps[i], path.goals[i] = path.n_iter[i] + solved.n_iter, solved.gap, solved.goal
            self._solutions[i] = subproblem.w.copy()
            correlations.append(subproblem.c.copy())
        return Batch(indices, correlations, int(np.count_nonzero((subproblem.w != 0) & (start == 0))))

    def check(self, batch: Batch) -> Array | None:
        if self._has_every_column():
            return None
        nearness = self._certify(batch)
        if self._n_done == self._alphas.size:
            return None
        self._start = self._solutions[min(self._n_done, batch.indices[-1])]
        n_waiting = int(np.count_nonzero(nearness > _NEARLY)) if self._n_done < batch.indices.stop else 0
        if self._alphas.size > 1 and self._subproblem.takes_newton_steps:
            return self._expected_to_enter(batch, nearness)
        count = self._growth_on_path(batch, n_waiting) if self._alphas.size > 1 else self._growth_alone(n_waiting)
        if self._design.is_sparse and self._alphas.size > 1 and _TAKE_ALL * (self._set.size + count) > nearness.size:
            return np.setdiff1d(np.flatnonzero(self._design.scale), self._set.columns)
        return largest(nearness, count)

    def _has_every_column(self) -> bool:
        return bool(self._set.size >= np.count_nonzero(self._design.scale))

    def _tolerance_on_set(self) -> Tolerance:
        """A little tighter than the whole problem's, which leaves room for the other columns."""
        if self._has_every_column():
            return self._tolerance
        tolerance = self._tolerance.times(0.9)
        if self._rough_gap:
            return tolerance._replace(absolute=max(tolerance.absolute, self._rough_gap), floor=self._rough_gap)
        return tolerance

    def _certify(self, batch: Batch) -> Array:
        """Count as done the solutions that stand. Returns how near each outside column is to entering, at 1."""
        design = self._design
        stride = self._check_every * (2 if self._check_every > 1 and len(batch.indices) > _BATCH else 1)
        checked = list(batch.indices[::-stride])[::-1]
        residuals = self._subproblem.residuals(self._alphas[checked], [self._solutions[i] for i in checked])
        correlations = design.correlate(residuals)
        correlations[:, self._set.columns] = 0.0
        levels = self._penalty.entry_levels(correlations)
        for k, i in enumerate(checked):
            violators = np.flatnonzero(levels[k] > self._alphas[i])  # no other outside column bears on the gap
            inside = batch.correlations[i - batch.indices.start]
            if not self._stands(i, violators, np.append(inside, correlations[k, violators]), residuals[k]):
                break
            self._n_done = i + 1
        if self._subproblem.takes_newton_steps:
            for j, i in enumerate(checked[: k + 1]):
                self._trend.note(self._alphas[i], correlations[j].copy())
        return (levels[k:] / np.maximum(self._alphas[checked[k:]], self._least_alpha)[:, None]).max(axis=0)

    def _stands(self, i: int, violators: Array, correlations: Array, residual: Array) -> bool:
        """Note solution i's gap over the set and the `violators`, and say whether there is no more to do for it."""
        path, columns = self._path, np.append(self._set.columns, violators)
        objective = self._penalty.objective(self._alphas[i], columns, self._design.norms)
        w = _padded(self._solutions[i], columns.size)
        path.gaps[i], value = self._subproblem.gap_and_value(objective, w, correlations, residual)
        path.goals[i] = self._tolerance.goal(value, w, objective.norms)
        if path.n_iter[i] >= self._max_iter:
            return True
        if not (self._has_grown or self._rough_gap or violators.size):  # only rounding is left
            path.goals[i] = max(path.goals[i], path.gaps[i])
        return bool(path.gaps[i] <= path.goals[i])

    def _expected_to_enter(self, batch: Batch, nearness: Array) -> Array:
        """With a large support, a column's products with the set and a solution that is thrown away each cost more
        than passes do. So batches are short, and only the columns that are forecast to enter in the next one join."""
        horizon = _HORIZON * np.sqrt(self._design.n_features) / max(np.count_nonzero(self._start), 1)
        self._batch_length = int(np.clip(round(horizon), self._check_every, _BATCH))
        end = max(self._alphas[self._n_done : self._n_done + self._batch_length][-1], self._least_alpha)
        forecast = self._penalty.entry_levels(self._trend.forecast(end)) / end
        score = np.maximum(forecast, nearness)
        is_twin = np.maximum(np.abs(forecast - 1), np.abs(nearness - 1)) < 1e-3  # of an active column, and stays at 1
        score[self._set.columns] = score[is_twin | ((forecast < nearness) & (nearness < 1))] = 0.0
        # A solution that is within the tolerance stays put as alpha falls, and thousands of columns then look about to
        # enter. So the number is bounded by how many did enter, and loosely if the batch lacked some.
        likely = batch.n_entered + 16 if self._n_done == batch.indices.stop else 2 * batch.n_entered + 64
        wanted = largest(score, min(likely, max(self._least_growth, self._set.size)), above=_MARGIN)
        is_stuck = self._n_done == batch.indices.start and not wanted.size
        return np.flatnonzero(nearness > 1) if is_stuck else wanted

    def _growth_on_path(self, batch: Batch, n_waiting: int) -> int:
        """Those that are waiting, and as many for the next batch as entered in this one."""
        done_share = (self._n_done - batch.indices.start) / len(batch.indices)
        self._batch_length = 2 * _BATCH if batch.n_entered < 30 and done_share == 1 else _BATCH
        expected = int((1.2 * batch.n_entered + 16) * done_share)
        return min(n_waiting + expected, max(self._least_growth, self._set.size))

    def _growth_alone(self, n_waiting: int) -> int:
        """For a single alpha the set may double, or grow faster if the support fills it."""
        n_rows, n_features = self._design.rows.size, self._design.n_features
        room = max(self._least_growth, self._set.size)
        if np.count_nonzero(self._subproblem.w) > 0.85 * self._set.size:
            takes_most = n_rows >= n_features and n_waiting > 0.5 * n_features
            n_waiting, room = (n_features, n_features) if takes_most else (n_waiting, 4 * room)
        if not self._penalty.has_ridge:  # no more than the rows can enter
            room = min(room, max(self._least_growth, n_rows))
        self._rough_gap = 0.03 * min(self._path.gaps[0], self._subproblem.null) if n_waiting > room else 0.0
        return min(n_waiting, room)


def _padded(w: Array, size: int) -> Array:
    padded = np.zeros(size)
    padded[: w.size] = w
    return padded
