"""A penalised logistic or Poisson problem along a grid of alphas, and its held-out deviance."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.generalised.reweighting import Reweighting
from sparsebench.engines.growth import grow_and_check
from sparsebench.engines.penalised.cross_validation import CHECK_EVERY, ScoredPath
from sparsebench.engines.penalised.path import FEW_COLUMNS
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.penalised.search import LassoPath, PathSearch
from sparsebench.engines.penalised.stages import stages
from sparsebench.engines.penalised.tolerance import Tolerance
from sparsebench.engines.threads import own_threads
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.generalised.losses import Family, mean_deviances

_MOST_STAGES = 12  # an alpha of 0 would have no end of them
_EXACT, _MORE_STEPS = 1e-12, 5  # the tol and max_iter that polish a solution; each step about doubles its digits
_BEYOND_ANY_ALPHA = 1e100  # at which only the unpenalised columns are fitted


class PathWithIntercepts(NamedTuple):
    """The intercepts are for the centred columns."""

    path: LassoPath
    intercepts: Array


@dataclass
class GeneralisedSolver:
    """Solves each alpha to a gap of `tol` times the null deviance, in at most `max_iter` steps.

    The design's y must be the outcome less its mean at eta = 0. Its `z` is then the loss's slope at w = 0.
    """

    design: Design
    family: Family
    y: Array  # on every row of X
    penalty: Penalty
    tol: float
    max_iter: int
    check_every: int = 1

    def solve(self, alphas: Array, start: Array | None = None) -> PathWithIntercepts:
        """The path for decreasing `alphas`; the first begins at `start`."""
        if not self.design.z.any():
            path = LassoPath.empty(np.empty(0, np.int64), alphas.size)
            return PathWithIntercepts(path, np.full(alphas.size, self._null_intercept()))
        if start is None and (on_the_way := self._stages(alphas[0])).size:
            start = self._search(on_the_way, None)[0].last(self.design.n_features)
        path, solver = self._search(alphas, start)
        return PathWithIntercepts(path, np.array([solver.intercepts[alpha] for alpha in alphas]))

    def solve_one(self, alpha: float, start: Array | None) -> PathWithIntercepts:
        """With few columns, some more steps cost next to nothing, and make the solution exact."""
        alphas, d = np.array([alpha], float), self.design.n_features
        solved = self.solve(alphas, start)
        if d > FEW_COLUMNS or solved.path.missed().size:
            return solved
        exact = replace(self, tol=_EXACT, max_iter=_MORE_STEPS).solve(alphas, solved.path.last(d))
        better = exact.path._replace(goals=solved.path.goals, n_iter=solved.path.n_iter)
        return exact._replace(path=better) if better.gaps[0] < solved.path.gaps[0] else solved

    def largest_alpha(self) -> float:
        """The least alpha at which every coefficient that has an l1 penalty is zero."""
        design, correlations = self.design, self.design.z
        if correlations.any() and self.penalty.unpenalised(design.scale > 0).size:
            alphas = np.array([_BEYOND_ANY_ALPHA])
            correlations = design.correlate(self._search(alphas, None)[1].residuals(alphas, []))[0]
        return float(self.penalty.entry_levels(correlations).max())

    def score(self, alphas: Array, held_out: Design) -> ScoredPath:
        """The path, and its mean deviances on the held-out rows."""
        path, intercepts = replace(self, check_every=CHECK_EVERY).solve(alphas)
        path, block = path.on_used_columns(), WorkingSet(held_out)
        block.add(path.columns)
        loss, fitted = self.family.of(self.y[held_out.rows]), np.ascontiguousarray(block.fitted(path.coefs))
        return ScoredPath(path, mean_deviances(loss, held_out.root, fitted, intercepts))

    def _null_intercept(self) -> float:
        """That of the model without columns. Where y is all 0, or all of one class, the best is infinite. Half an
        observation of the other kind is then added, as by Jeffreys's prior."""
        design = self.design
        if not design.fit_intercept:
            return 0.0
        y = self.y[design.rows]
        mean, half = float(np.average(y, weights=design.root**2)), 0.5 / (y.size + 1)
        return self.family.link(mean, half)

    def _stages(self, alpha: float) -> Array:
        top = self.penalty.entry_levels(self.design.z).max()
        return np.array(list(islice(stages(top, alpha), _MOST_STAGES)))

    def _search(self, alphas: Array, start: Array | None) -> tuple[LassoPath, Reweighting]:
        design = self.design
        solver = Reweighting(
            design, self.family.of(self.y[design.rows]), self.penalty, self._null_intercept(), alphas.size
        )
        w = np.zeros(design.n_features) if start is None else start * (design.scale > 0)
        with own_threads(design.entries):
            search = PathSearch(
                solver, alphas, Tolerance.beside(solver.null, self.tol), self.max_iter, self.check_every
            )
            grow_and_check(search, search.first_columns(w))
        return search.path(), solver
