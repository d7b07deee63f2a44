"""The Lasso along a grid of penalties, on a growing working set.

A batch of penalties is solved on the set. Then one pass over X checks those solutions against all the other
columns, and chooses which to add.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.subproblem import Subproblem
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.threads import own_threads
from sparsebench.engines.working_set import gram_limit, largest, whole_gram
from sparsebench.kernels.penalised.coordinate_descent import Objective, full_gap

_FEW = 40  # columns so few that an exact solution costs nothing more than a rough one
_BATCH = 12  # penalties solved between passes


class LassoPath(NamedTuple):
    """A row for each penalty: the coefficients of `columns`, the duality gap, the gap that was to be reached,
    and the iterations taken."""

    columns: Array
    coefs: Array
    gaps: Array
    goals: Array
    n_iter: Array

    def missed(self) -> Array:
        """The indices of the penalties that did not converge."""
        return np.flatnonzero(self.gaps > self.goals)

    def last(self, n_features: int) -> Array:
        """The coefficients of all columns at the last penalty."""
        w = np.zeros(n_features)
        w[self.columns] = self.coefs[-1]
        return w


@dataclass
class LassoSolver:
    """Solves each penalty to within the tolerance, in at most `max_iter` iterations.

    With `check_every` above 1, the solutions between two that are checked against all columns are certified
    only on the working set, which holds every column that enters at either end.
    """

    design: Design
    tolerance: Tolerance
    max_iter: int
    positive: bool
    check_every: int = 1
    method: str = "cd"

    def solve(self, alphas: Array, start: Array | None = None) -> LassoPath:
        """The path for decreasing `alphas`; the first begins at `start`."""
        design, d, count = self.design, self.design.n_features, len(alphas)
        w = np.zeros(d) if start is None else start * (design.scale > 0)
        self._alphas = alphas
        self._sub = Subproblem(design, self.positive, min(count, 2 * _BATCH), self.method == "hoff")
        self._gaps, self._goals, self._n_iter = np.zeros(count), np.zeros(count), np.zeros(count, int)
        affordable = d <= min(gram_limit(design), design.rows.size) and d * d <= design.entries
        if d <= _FEW or (affordable and self._whole_gram_pays()):
            columns, coefs = self._on_whole_gram(w)
        else:
            with own_threads(design.entries):
                columns, coefs = self._on_working_set(w)
        return LassoPath(columns, coefs, self._gaps, self._goals, self._n_iter)

    def _whole_gram_pays(self) -> bool:
        """Whether it costs less than the checks and the sweeps would."""
        pulls = pull(self.design.z, self.positive)  # those far under the largest may be only its echo
        likely = np.mean(pulls > max(self._alphas[-1], 0.1 * pulls.max()))  # the share of columns that may well enter
        return bool(pulls.size <= _FEW + 12 * (len(self._alphas) - 1) + 400 * likely**2)

    def _on_whole_gram(self, w: Array) -> tuple[Array, Array]:
        self._sub.start_on_gram(w, whole_gram(self.design))
        coefs, exact = np.empty((len(self._alphas), w.size)), Tolerance.of(self.design, 0.0)
        for i, alpha in enumerate(self._alphas):
            self._n_iter[i], self._gaps[i], self._goals[i] = self._sub.solve(alpha, self.tolerance, self.max_iter)
            coefs[i] = w
            if w.size <= _FEW and self._gaps[i] > exact.absolute:
                gap = self._sub.solve(alpha, exact, min(self.max_iter - self._n_iter[i], 10))[1]
                if gap < self._gaps[i]:
                    coefs[i], self._gaps[i] = w, gap
        return np.arange(w.size), coefs

    def _on_working_set(self, start: Array) -> tuple[Array, Array]:
        design, sub, count = self.design, self._sub, len(self._alphas)
        least = max(64, design.n_features // (20 if design.is_sparse else 100))
        if self.method == "hoff":  # it needs the set's Gram matrix, however large
            least = 64
        pulls = pull(design.z, self.positive)
        joining = largest(pulls, least, above=0.9 * self._alphas[: 2 * _BATCH][-1])
        joining = np.union1d(joining, [*np.flatnonzero(start), pulls.argmax()])
        w, solutions = start[joining], [np.empty(0)] * count
        done, length = 0, 2 * _BATCH
        rough = 1e-3 * design.null * (count == 1 and joining.size >= least and not start.any())
        while True:
            if joining.size:
                sub.set.add(joining)
            first = _padded(w, sub.set.size)
            sub.start(first.copy())
            whole = sub.set.size == np.count_nonzero(design.scale)  # then there is nothing outside to check
            batch, inside = range(done, count if whole else min(done + length, count)), []
            tolerance = self.tolerance if whole else self.tolerance.times(0.9)
            if rough and not whole:
                tolerance = tolerance._replace(absolute=max(tolerance.absolute, rough), floor=rough)
            for i in batch:
                taken, gap, goal = sub.solve(self._alphas[i], tolerance, self.max_iter - self._n_iter[i])
                self._n_iter[i], solutions[i] = self._n_iter[i] + taken, sub.w.copy()
                if whole:
                    self._gaps[i], self._goals[i] = gap, goal
                inside.append(sub.c.copy())
            if not whole:
                done, nearness = self._check(batch, solutions, inside, may_stall=not joining.size and not rough)
            if whole or done == count:
                return sub.set.columns, np.array([_padded(w, sub.set.size) for w in solutions])

            wanted = int(np.count_nonzero(nearness > 0.95)) if done < batch.stop else 0
            room, entered = max(least, sub.set.size), np.count_nonzero((sub.w != 0) & (first == 0))
            if count > 1:  # expect as many to enter in the next batch as did in this one
                wanted += int((1.2 * entered + 16) * (done - batch.start) / len(batch))
                length = 2 * _BATCH if entered < 30 and done == batch.stop else _BATCH
            else:  # while columns are still waiting to join, an accurate solution would be wasted
                if np.count_nonzero(sub.w) > 0.85 * sub.set.size:  # the support is far larger
                    most = design.rows.size >= design.n_features and wanted > 0.5 * design.n_features
                    wanted, room = (design.n_features, design.n_features) if most else (wanted, 4 * room)
                room = min(room, max(least, design.rows.size))  # no more than the rows can enter
                rough = 0.03 * min(self._gaps[0], design.null) * (wanted > room)
            joining, w = largest(nearness, min(wanted, room)), solutions[min(done, batch[-1])]

    def _check(self, batch: range, solutions: list[Array], inside: list[Array], may_stall: bool) -> tuple[int, Array]:
        """The first penalty that is not yet solved, and how near each outside column is to entering, at 1."""
        design, sub, alphas = self.design, self._sub, self._alphas
        stride = self.check_every * (2 if self.check_every > 1 and len(batch) > _BATCH else 1)
        checked = list(batch[::-stride])[::-1]
        residuals = design.target - sub.set.fitted(np.array([solutions[i] for i in checked]))
        pulls = pull(design.correlate(residuals), self.positive)
        pulls[:, sub.set.columns] = 0.0
        done, inside_norms = batch.start, design.norms[sub.set.columns]
        for k, i in enumerate(checked):
            w, c, norms = solutions[i], inside[i - batch.start], inside_norms
            violators = (pulls[k] > alphas[i]).nonzero()[0]  # no other outside column bears on the gap
            if violators.size:
                c, norms = np.concatenate([c, pulls[k, violators]]), np.concatenate([norms, design.norms[violators]])
                w = _padded(w, c.size)
            squares = residuals[k] @ residuals[k]
            self._gaps[i] = full_gap(Objective(float(alphas[i]), bool(self.positive), norms, 0.0), w, c, squares)
            self._goals[i] = self.tolerance.goal(squares / 2 + alphas[i] * np.abs(w).sum(), w, norms)
            has_budget = self._n_iter[i] < self.max_iter
            if has_budget and may_stall and not violators.size:  # only rounding is left
                self._goals[i] = max(self._goals[i], self._gaps[i])
            if self._gaps[i] > self._goals[i] and has_budget:
                break
            done = i + 1
        floor = 1e-100 * np.sqrt(design.null) + 1e-200
        return done, (pulls[k:] / np.maximum(alphas[checked[k:]], floor)[:, None]).max(axis=0)


def pull(correlations: Array, positive: bool) -> Array:
    """What a penalty must exceed to keep each coefficient at zero."""
    return correlations if positive else np.abs(correlations)


def _padded(w: Array, size: int) -> Array:
    padded = np.zeros(size)
    padded[: w.size] = w
    return padded
