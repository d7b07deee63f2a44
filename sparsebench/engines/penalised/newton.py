"""Active-set Newton steps for a support of hundreds or thousands.

Updating a Cholesky factor reads all of it for each column that enters or leaves. Here the inverse Hessian is explicit,
so a change of the support is a term of rank one. Terms wait, and are added many at a time by matrix products.

The Hessian may be too large, by a little damping and by the l2 penalty of an earlier alpha. A step then minimises an
upper bound, and still descends. Correlations come from the Gram matrix anew, so the next step mends any error.
"""

import numpy as np
from scipy.linalg import blas, lapack

from sparsebench.common import Array
from sparsebench.engines.working_set import largest
from sparsebench.kernels.coordinates import GramView
from sparsebench.kernels.penalised.objective import Objective
from sparsebench.kernels.penalised.pivots import Inverse, admit, gather, update_correlations, walk

_DAMPING = 1e-8  # of a column's squared norm, so that dependent columns have an inverse with half the digits left
_CANDIDATES = 64  # the most that one step may admit
_TERMS = 128  # that may wait
_SPARE = 96  # rows of the inverse for columns that are yet to enter
_STALE_RIDGE = 2.0  # an l2 penalty this many times too large halves the error of a step, at worst


class Newton:
    """The inverse Hessian on the support of the last w."""

    def __init__(self) -> None:
        self._inverse: Inverse  # made when it starts
        self._alpha = np.nan  # whose l2 penalty it holds
        self.has_started = False  # whether it has ever taken up a support

    def take_up(self, view: GramView, objective: Objective, w: Array) -> bool:
        """Invert the Hessian, unless the inverse at hand serves for w and this alpha. False if rounding prevents it."""
        support = np.flatnonzero(w)
        ridge_serves = not objective.l2.any() or objective.alpha <= self._alpha <= _STALE_RIDGE * objective.alpha
        if self.has_started and ridge_serves:
            members = self._inverse.members
            if np.array_equal(np.sort(members[members >= 0]), support):
                return True
        self._alpha, hessian = objective.alpha, np.empty((support.size, support.size))
        if support.size:
            gather(view.gram, support, support, hessian)
            hessian.ravel()[:: support.size + 1] += self._added_diagonal(objective, support)
            factor, failed = lapack.dpotrf(hessian.T, lower=True, overwrite_a=True)
            if failed:
                return False
            hessian = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T
        self._inverse, self.has_started = _with_room(hessian, support), True
        return True

    def _added_diagonal(self, objective: Objective, columns: Array) -> Array:
        return self._alpha * objective.l2[columns] + _DAMPING * objective.norms[columns]

    def step(self, view: GramView, objective: Objective, w: Array, slack: float) -> None:
        """Improve w and update the view. Only columns that violate optimality by the share `slack` may enter."""
        thresholds, c = objective.alpha * objective.l1, view.state
        excess = (c if objective.positive else np.abs(c)) - thresholds
        candidates = largest(np.where((w == 0) & (excess > slack * thresholds), excess, 0.0), _CANDIDATES)
        self._make_room(candidates.size)
        members = self._inverse.members
        point = np.where(members >= 0, w[members], 0.0)
        sign = np.sign(point)
        descent = c[members] - objective.alpha * objective.l2[members] * point - thresholds[members] * sign

        borders = np.empty((candidates.size + 1, members.size))
        gather(view.gram, candidates, members, borders)
        borders[-1] = np.where(members >= 0, descent, 0.0)
        solved = self._times(borders)
        target = point + solved[-1]
        if candidates.size:
            self._admit(view, objective, candidates, borders[:-1] @ solved.T, solved[:-1], slack, target, sign)
        if not objective.positive:
            sign[thresholds[members] == 0] = 0.0  # with no kink at zero, a coefficient may cross it
        while not walk(self._inverse, point, target, sign):
            self._add_terms()
        w.fill(0.0)
        w[members[members >= 0]] = point[members >= 0]
        update_correlations(view, w)

    def _admit(
        self,
        view: GramView,
        objective: Objective,
        candidates: Array,
        explained: Array,
        shares: Array,
        slack: float,
        target: Array,
        sign: Array,
    ) -> None:
        """Border the inverse with the candidates that are still violators at `target`, and move that to match.

        A row of `shares` is a candidate's regression on the members. `explained` is what the members account for of
        the candidates' products with each other and, last, with the residual.
        """
        inverse, count = self._inverse, candidates.size
        schur, order, steps = np.empty((count, count)), np.empty(count, np.int64), np.empty(count)
        gather(view.gram, candidates, candidates, schur)
        schur += np.diag(self._added_diagonal(objective, candidates)) - explained[:, :-1]
        slopes, thresholds = view.state[candidates] - explained[:, -1], objective.alpha * objective.l1[candidates]
        count = admit(schur, slopes, thresholds, objective.positive, slack, order, steps)
        if not count:
            return
        order, slots = order[:count], np.flatnonzero(inverse.members < 0)[:count]
        directions = -shares[order]
        directions[np.arange(count), slots] = 1.0
        terms = blas.dtrsm(1.0, schur[order][:, order], directions.T, side=True, overwrite_b=True).T
        place = slice(inverse.n_terms[0], inverse.n_terms[0] + count)
        inverse.terms[place], inverse.signs[place], inverse.n_terms[0] = terms, 1.0, place.stop
        inverse.members[slots], sign[slots] = candidates[order], np.sign(slopes[order])
        target += steps[:count] @ terms

    def _times(self, vectors: Array) -> Array:
        """Each row times the inverse."""
        base, count = self._inverse.base, self._inverse.n_terms[0]
        if len(vectors) <= 4:
            products = np.array([blas.dsymv(1.0, base.T, vector, lower=True) for vector in vectors])
        else:
            products = blas.dsymm(1.0, base.T, vectors.T, lower=True).T
        terms = self._inverse.terms[:count]
        products += (vectors @ terms.T * self._inverse.signs[:count]) @ terms
        return products

    def _add_terms(self) -> None:
        base, terms, signs, n_terms, _ = self._inverse
        for sign in (1.0, -1.0):
            if len(some := terms[: n_terms[0]][signs[: n_terms[0]] == sign]):
                blas.dsyrk(sign, some.T, 1.0, base.T, lower=True, overwrite_c=True)
        n_terms[0] = 0

    def _make_room(self, count: int) -> None:
        has_slots = np.count_nonzero(self._inverse.members < 0) >= count
        if not has_slots or self._inverse.n_terms[0] + count > _TERMS:
            self._add_terms()
        if not has_slots:
            self._inverse = _with_room(self._inverse.base, self._inverse.members)


def _with_room(base: Array, members: Array) -> Inverse:
    size = members.size + _SPARE
    grown = np.zeros((size, size))
    grown[: members.size, : members.size] = base
    slots = np.append(members, np.full(_SPARE, -1))
    return Inverse(grown, np.empty((_TERMS, size)), np.empty(_TERMS), np.zeros(1, np.int64), slots)
