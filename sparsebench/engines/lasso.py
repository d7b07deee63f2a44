"""The Lasso along a grid of penalties, on a growing working set.

The problem is solved on the set; then one pass over X checks a batch of solutions against all other columns
and chooses which to add. Coordinate descent works on the residual until that has cost as much as the set's
Gram matrix would, and from then on the Gram matrix, where the support can be solved for exactly.
"""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.working_set import WorkingSet, gram_limit, largest, whole_gram
from sparsebench.kernels.cholesky import Factor, empty_factor
from sparsebench.kernels.coordinates import DenseView, GramView, SparseView
from sparsebench.kernels.lasso import MEMORY, Objective, full_gap, solve_by_columns, solve_by_gram

_LOOKAHEAD = 1.2
_BATCH = 12  # penalties solved between passes
_ITERATIONS_PER_CALL = 20  # compiled code cannot be interrupted
_BLAS_ADVANTAGE = 4  # multiply-adds of a matrix product in the time of one in a sweep


class LassoPath(NamedTuple):
    """A row for each penalty: the coefficients of `columns`, the duality gap, and the iterations taken."""

    columns: Array
    coefs: Array
    gaps: Array
    n_iter: Array


class _GramSolver:
    """Solves on a Gram matrix that may grow, keeping the Cholesky factor from call to call."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._factor = empty_factor(0)

    def view(self, gram: Array, z: Array, w: Array) -> GramView:
        rank, old = min(z.size, self._design.rows.size), self._factor
        if len(old.R) <= rank:
            new, k = empty_factor(min(2 * rank, self._design.rows.size, self._design.n_features)), old.size[0]
            new.R[:k, :k], new.members[:k], new.size[0] = old.R[:k, :k], old.members[:k], k
            self._factor = new
        return GramView(z - gram @ w, gram, z, self._design.null)

    def solve(self, view: GramView, objective: Objective, w: Array, max_iter: int) -> tuple[int, float]:
        return solve_by_gram(view, objective, w, max_iter, self._factor)


class _Subproblem:
    """The Lasso on the working set. After `solve`, `c` and `loss` describe the residual."""

    def __init__(self, design: Design, positive: bool, n_alphas: int) -> None:
        self.design, self.positive = design, positive
        self.set = WorkingSet(design)
        self._by_gram = _GramSolver(design)
        self._anderson: Factor = empty_factor(MEMORY)
        self._gram = np.empty((0, 0))
        self._spent = 0.0  # multiply-adds of the sweeps over columns
        self._n_alphas = n_alphas

    def start(self, w: Array) -> None:
        """Take up w, on the columns as they now are."""
        self.w, self._norms = w, self.design.norms[self.set.columns]
        self._view: Any = self._gram_view() if self._gram_debt() <= 0 else self._column_view()

    def _gram_debt(self) -> float:
        """What the Gram matrix would cost beyond what sweeping has spent, or will soon have."""
        p, known, entries = self.set.size, self.set.multiplied, self.set.block.size
        if p > gram_limit(self.design):
            return np.inf
        if self.design.is_sparse:  # its Gram matrix is dense, and so is the factor
            return p**3 / 12 + 20 * p * p * self._n_alphas - self._spent - entries * self._n_alphas
        return (p - known * known / p) * entries / (2 * _BLAS_ADVANTAGE) - self._spent - 8 * entries * self._n_alphas

    def _gram_view(self) -> GramView:
        if len(self._gram) < self.set.size:
            self._gram, self._z = self.set.gram(), self.set.correlate(self.design.target)
        view = self._by_gram.view(self._gram, self._z, self.w)
        self.c = view.state
        return view

    def _column_view(self) -> DenseView | SparseView:
        block, shift, self.c = self.set.block, self.set.shift, np.empty(self.set.size)
        if self.design.is_sparse:
            state = np.append(self.design.target - self.w @ block, shift @ self.w)
            return SparseView(state, block.data, block.indices, block.indptr, shift)
        return DenseView(self.design.target - self.set.fitted(self.w), block)

    def solve(self, alpha: float, tol: float, max_iter: int) -> int:
        """Update `w` to within a gap of `tol`. Returns the iterations taken."""
        objective, taken = Objective(alpha, self.positive, self._norms, tol), 0
        while True:
            budget = min(max_iter - taken, _ITERATIONS_PER_CALL)
            if isinstance(self._view, GramView):
                used, gap = self._by_gram.solve(self._view, objective, self.w, budget)
            else:
                used, gap = solve_by_columns(self._view, objective, self.w, self.c, budget, self._anderson)
                active = np.count_nonzero(self.w) / self.set.size
                self._spent += used * self.set.block.size * (1 + 2 * MEMORY * active)
            taken += used
            if gap <= tol or taken == max_iter:
                return taken
            if not isinstance(self._view, GramView) and self._gram_debt() <= 0:
                self._view = self._gram_view()

    def residuals(self, coefs: Array) -> Array:
        """The residual of each row of `coefs`."""
        return self.design.target - self.set.fitted(coefs)

    def gap(self, alpha: float, w: Array, c: Array, residual: float, outside: float) -> float:
        """The duality gap of the whole problem, given the largest correlation outside the set."""
        gap = full_gap(Objective(alpha, self.positive, self._norms, 0.0), w, c, residual, outside)
        return np.inf if alpha == 0 and outside > 0 else gap


def alpha_max(design: Design, positive: bool) -> float:
    """The smallest penalty whose solution is zero."""
    return max(float((design.z if positive else np.abs(design.z)).max()), 0.0)


def solve_lasso(
    design: Design,
    alphas: Array,
    *,
    tol: float,
    max_iter: int,
    positive: bool,
    start: Array | None = None,
    check_every: int = 1,
) -> LassoPath:
    """Solve for each of the decreasing `alphas`, to a duality gap of `tol`.

    With `check_every` above 1, the solutions between two that are checked against all columns are exact
    only on the working set, which holds every column that comes close to entering at either end.
    """
    d, count = design.n_features, len(alphas)
    start = np.zeros(d) if start is None else start * (design.scale > 0)
    solver = _Path(design, alphas, tol, max_iter, positive, check_every)
    affordable = d <= min(gram_limit(design), design.rows.size) and d * d <= design.entries
    if affordable and d <= 32 + 12 * (count - 1):  # the Gram matrix costs less than the checks would
        return solver.on_whole_gram(start)
    return solver.on_working_set(start)


class _Path:
    def __init__(
        self, design: Design, alphas: Array, tol: float, max_iter: int, positive: bool, check_every: int
    ) -> None:
        self.design, self.alphas, self.tol = design, alphas, tol
        self.max_iter, self.positive, self.check_every = max_iter, positive, check_every
        self.gaps, self.n_iter = np.zeros(len(alphas)), np.zeros(len(alphas), int)

    def on_whole_gram(self, w: Array) -> LassoPath:
        design, solver = self.design, _GramSolver(self.design)
        view, coefs = solver.view(whole_gram(design), design.z, w), np.empty((len(self.alphas), w.size))
        for i, alpha in enumerate(self.alphas):
            objective = Objective(alpha, self.positive, design.norms, self.tol)
            self.n_iter[i], self.gaps[i] = solver.solve(view, objective, w, self.max_iter)
            coefs[i] = w
        return LassoPath(np.arange(w.size), coefs, self.gaps, self.n_iter)

    def _pull(self, correlations: Array) -> Array:
        return correlations if self.positive else np.abs(correlations)

    def on_working_set(self, start: Array) -> LassoPath:
        design, alphas, count = self.design, self.alphas, len(self.alphas)
        sub = _Subproblem(design, self.positive, min(count, 2 * _BATCH))
        least = max(64, design.n_features // (20 if design.is_sparse else 100))
        solutions = [start[start != 0]] * count
        if start.any():
            sub.set.add(np.flatnonzero(start))
        pull = self._pull(design.z).copy()
        pull[sub.set.columns] = 0.0
        joining = largest(pull, least, above=0.9 * alphas[:_BATCH][-1])
        done, gap, crowded = 0, design.null, False
        while done < count:
            batch = range(done, min(done + _BATCH, count))
            if joining.size:
                sub.set.add(joining)
            if not sub.set.size:  # zero solves the whole batch
                done = batch.stop
                joining = largest(pull, least, above=0.9 * alphas[: done + _BATCH][-1])
                continue
            # While columns are still waiting to join, an accurate solution would be wasted.
            rough = count == 1 and crowded
            sub.start(_padded(solutions[max(done - 1, 0) if self.n_iter[done] == 0 else done], sub.set.size))
            first, inside = sub.w.copy(), []
            for i in batch:
                tol = max(0.9 * self.tol, 0.03 * gap if rough else 0.0)
                self.n_iter[i] += sub.solve(alphas[i], tol, self.max_iter - self.n_iter[i])
                solutions[i] = sub.w.copy()
                inside.append(sub.c.copy())

            checked = list(batch[:: -self.check_every])[::-1]
            residuals = sub.residuals(np.array([solutions[i] for i in checked]))
            correlations = design.correlate(residuals)
            correlations[:, sub.set.columns] = 0.0
            pulls = self._pull(correlations)
            failed = False
            for k, i in enumerate(checked):
                loss, outside = residuals[k] @ residuals[k], max(pulls[k].max(), 0.0)
                gap = self.gaps[i] = sub.gap(alphas[i], solutions[i], inside[i - batch.start], loss, outside)
                stalled = not joining.size and not rough and outside <= alphas[i]
                if gap > self.tol and self.n_iter[i] < self.max_iter and not stalled:
                    failed = True
                    break
                done = i + 1
            if done == count:
                break
            nearness = (pulls[k:] / np.maximum(alphas[checked[k:]], 1e-300)[:, None]).max(axis=0)
            room = max(least, sub.set.size)
            wanted = np.count_nonzero(nearness > 0.95) if failed else 0
            if count > 1:  # expect as many to enter in the next batch as did in this one
                entered = np.count_nonzero((sub.w != 0) & (first == 0))
                wanted += int((_LOOKAHEAD * entered + 16) * (done - batch.start) / _BATCH)
            joining, crowded = largest(nearness, min(max(wanted, 1), room)), wanted > room
        coefs = np.array([_padded(w, sub.set.size) for w in solutions])
        return LassoPath(sub.set.columns, coefs, self.gaps, self.n_iter)


def _padded(w: Array, size: int) -> Array:
    return np.append(w, np.zeros(size - w.size))
