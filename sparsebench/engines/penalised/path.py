"""A penalised least-squares problem along a grid of alphas: on all columns, or on a working set."""

from dataclasses import dataclass

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.growth import grow_and_check
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.penalised.search import LassoPath, PathSearch
from sparsebench.engines.penalised.subproblem import Subproblem
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.threads import own_threads
from sparsebench.engines.working_set import gram_limit

__all__ = ["LassoPath", "LassoSolver"]

FEW_COLUMNS = 40  # columns so few that an exact solution costs nothing more than a rough one


@dataclass
class LassoSolver:
    """Solves each alpha to within the tolerance, in at most `max_iter` iterations.

    With `check_every` above 1, the solutions between two that are checked against all columns are certified
    only on the working set, which holds every column that enters at either end.
    """

    design: Design
    tolerance: Tolerance
    max_iter: int
    penalty: Penalty
    check_every: int = 1
    method: str = "cd"

    def solve(self, alphas: Array, start: Array | None = None) -> LassoPath:
        """The path for decreasing `alphas`; the first begins at `start`."""
        design = self.design
        w = np.zeros(design.n_features) if start is None else start * (design.scale > 0)
        subproblem = Subproblem(design, self.penalty, len(alphas), by_ridges=self.method == "hoff")
        if self._whole_gram_pays(alphas):
            return self._on_whole_gram(subproblem, alphas, w)
        with own_threads(design.entries):
            search = PathSearch(subproblem, alphas, self.tolerance, self.max_iter, self.check_every)
            grow_and_check(search, search.first_columns(w))
        return search.path()

    def _whole_gram_pays(self, alphas: Array) -> bool:
        """Whether it costs less than the checks and the sweeps would."""
        design, d = self.design, self.design.n_features
        if d <= FEW_COLUMNS:
            return True
        if d > min(gram_limit(design), design.rows.size) or d * d > design.entries:
            return False
        levels = self.penalty.entry_levels(design.z)  # those far under the largest may only correlate with it
        likely_share = np.mean(levels > max(alphas[-1], 0.1 * levels.max()))
        return bool(d <= FEW_COLUMNS + 12 * (len(alphas) - 1) + 400 * likely_share**2)

    def _on_whole_gram(self, subproblem: Subproblem, alphas: Array, w: Array) -> LassoPath:
        subproblem.start_on_all_columns(w)
        path, exact = LassoPath.empty(np.arange(w.size), len(alphas)), Tolerance.of(self.design, 0.0)
        for i, alpha in enumerate(alphas):
            path.n_iter[i], path.gaps[i], path.goals[i] = subproblem.solve(alpha, self.tolerance, self.max_iter)
            path.coefs[i] = w
            if w.size <= FEW_COLUMNS and path.gaps[i] > exact.absolute:
                polished = subproblem.solve(alpha, exact, min(self.max_iter - path.n_iter[i], 10))
                if polished.gap < path.gaps[i]:
                    path.coefs[i], path.gaps[i] = w, polished.gap
        return path
