"""The Lasso along a grid of penalties, on a growing working set.

A batch of penalties is solved on the set. Then one pass over X checks those solutions against all the other
columns, and chooses which to add.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.lasso_subproblem import Subproblem
from sparsebench.engines.threads import own_threads
from sparsebench.engines.working_set import gram_limit, largest, whole_gram
from sparsebench.kernels.lasso import full_gap

_FEW = 40  # columns so few that an exact solution costs nothing more than a rough one
_BATCH = 12  # penalties solved between passes


class LassoPath(NamedTuple):
    """A row for each penalty: the coefficients of `columns`, the duality gap, and the iterations taken."""

    columns: Array
    coefs: Array
    gaps: Array
    n_iter: Array
    tol: float


@dataclass
class LassoSolver:
    """Solves each penalty to a duality gap of `tol`, in at most `max_iter` iterations.

    With `check_every` above 1, the solutions between two that are checked against all columns are certified
    only on the working set, which holds every column that enters at either end.
    """

    design: Design
    tol: float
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
        self._gaps, self._n_iter = np.zeros(count), np.zeros(count, int)
        affordable = d <= min(gram_limit(design), design.rows.size) and d * d <= design.entries
        if d <= _FEW or (affordable and self._whole_gram_pays()):
            columns, coefs = self._on_whole_gram(w)
        else:
            with own_threads(design.entries):
                columns, coefs = self._on_working_set(w)
        return LassoPath(columns, coefs, self._gaps, self._n_iter, self.tol)

    def _whole_gram_pays(self) -> bool:
        """Whether it costs less than the checks and the sweeps would."""
        pulls = pull(self.design.z, self.positive)  # those far under the largest may be only its echo
        likely = np.mean(pulls > max(self._alphas[-1], 0.1 * pulls.max()))  # the share of columns that may well enter
        return bool(pulls.size <= _FEW + 12 * (len(self._alphas) - 1) + 400 * likely**2)

    def _on_whole_gram(self, w: Array) -> tuple[Array, Array]:
        self._sub.start_on_gram(w, whole_gram(self.design))
        coefs = np.empty((len(self._alphas), w.size))
        for i, alpha in enumerate(self._alphas):
            self._n_iter[i], self._gaps[i] = self._sub.solve(alpha, self.tol, self.max_iter)
            if w.size <= _FEW:
                spare = min(self.max_iter - self._n_iter[i], 10)
                self._gaps[i] = self._sub.solve(alpha, 1e-13 * self.design.null, spare)[1]
            coefs[i] = w
        return np.arange(w.size), coefs

    def _on_working_set(self, start: Array) -> tuple[Array, Array]:
        design, sub, count = self.design, self._sub, len(self._alphas)
        least = max(64, design.n_features // (20 if design.is_sparse else 100))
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
            for i in batch:
                tol, budget = self.tol if whole else max(0.9 * self.tol, rough), self.max_iter - self._n_iter[i]
                taken, gap = sub.solve(self._alphas[i], tol, budget)
                self._n_iter[i], solutions[i] = self._n_iter[i] + taken, sub.w.copy()
                self._gaps[i] = gap if whole else self._gaps[i]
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
        done = batch.start
        for k, i in enumerate(checked):
            outside, c = max(pulls[k].max(), 0.0), inside[i - batch.start]
            gap = full_gap(sub.objective(alphas[i], 0.0), solutions[i], c, residuals[k] @ residuals[k], outside)
            self._gaps[i] = gap if alphas[i] else max(gap, outside**2 / (design.norms[pulls[k].argmax()] or 1.0))
            stalled = may_stall and outside <= alphas[i]  # only rounding is left
            if self._gaps[i] > self.tol and self._n_iter[i] < self.max_iter and not stalled:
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
