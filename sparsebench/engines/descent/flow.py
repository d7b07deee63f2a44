"""The candidate models of one least-squares problem: the Hadamard flow, its running mean, and pruned refits."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from sparsebench.common import Array
from sparsebench.engines.descent.flow_folds import square_of
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.descent.flow import Elimination, FlowState, eliminate_backwards, follow_flow

RESOLUTION = 1e-14  # errors below this share of y's variance are rounding
_STAGE = 128  # removals between updates of the inverse, which BLAS does many times faster than a loop


class Candidates(NamedTuple):
    """Three families, each an array with a row a candidate: of coefficients, or of errors by fold."""

    iterates: Array  # a row for each time; each is least squares on its support
    averages: Array  # the mean of the iterates up to each time; shrunk much as the Lasso is
    refits: Array  # a row for each support size

    def rows(self, numbers: Array) -> Array:
        """`np.vstack(self)[numbers]`, without a copy of all the rest."""
        n_times = len(self.iterates)
        out = np.empty((numbers.size, self.iterates.shape[1]))
        for first, family in zip((0, n_times, 2 * n_times), self, strict=True):
            within = (first <= numbers) & (numbers < first + len(family))
            out[within] = family[numbers[within] - first]
        return out


class Depth(NamedTuple):
    """How far to go, in columns."""

    support: int  # the flow ends when it has this many
    refit: int  # elimination starts from its last iterate with no more than this


class Trace(NamedTuple):
    """The candidates, and the number of jumps that the flow took."""

    candidates: Candidates
    n_jumps: int


class Flow:
    """The flow on columns that are standardised by their `spread`. A `negligible` correlation is zero."""

    def __init__(self, gram: Array, z: Array, spread: Array, negligible: float, times: Array, depth: Depth) -> None:
        self._gram, self._z, self._spread, self._negligible = gram, z, spread, negligible
        self._times, self._depth = times, depth
        w, position, integral, refused = np.zeros((4, z.size))
        self._state = FlowState(w, z.copy(), position, integral, refused, now=np.zeros(1))
        self._factor = empty_factor(min(depth.support, z.size + 1))
        self._iterates, self._averages = np.empty((2, times.size, z.size))
        self._reached, self._jumps, self.is_full = 0, 0, False

    @property
    def averages(self) -> Array:
        """Those at the times reached so far."""
        return self._averages[: self._reached]

    def advance(self, n_times: int) -> None:
        """Go on until it has passed so many of the times, or its support is full."""
        ahead = slice(self._reached, n_times)
        times = self._times[ahead]
        if self.is_full or not times.size:
            return
        problem = self._gram, self._z, self._spread, self._negligible
        passed, self._jumps = follow_flow(
            *problem, times, self._factor, self._state, self._iterates[ahead], self._averages[ahead], self._jumps
        )
        self._reached, self.is_full = self._reached + passed, passed < times.size

    def trace(self) -> Trace:
        """The candidates so far."""
        w, iterates, size = self._state.w, self._iterates[: self._reached], self._factor.size[0]
        members, root = self._factor.members[:size], self._factor.R[:size, :size]
        if size > self._depth.refit:
            small = iterates[np.count_nonzero(iterates, axis=1) <= self._depth.refit]
            w = small[-1] if len(small) else np.zeros(w.size)
            members = np.flatnonzero(w)
            root = lapack.dpotrf(square_of(self._gram, members))[0] if members.size else root[:0, :0]
        return Trace(Candidates(iterates, self.averages, _refits(w, members, root, self._negligible)), self._jumps)


def _refits(w: Array, members: Array, root: Array, negligible: float) -> Array:
    """Row s is least squares on the s members that backward elimination keeps.

    w is least squares on all of them, and `root` the upper Cholesky factor of their Gram matrix.
    """
    size = members.size
    refits = np.zeros((size + 1, w.size))
    if not size:
        return refits
    inverse = lapack.dpotri(root)[0].T
    fit = Elimination(members.copy(), w[members], inverse.diagonal().copy(), np.ones(size))
    while True:
        removed = np.empty((min(fit.members.size, _STAGE), fit.members.size))
        eliminate_backwards(inverse, fit, negligible, removed, refits)
        kept = np.flatnonzero(fit.kept)
        if not kept.size:
            return refits
        fit, rest = Elimination(*(field[kept] for field in fit)), square_of(inverse, kept)
        inverse = blas.dsyrk(-1.0, removed.take(kept, axis=1).T, 1.0, rest.T, overwrite_c=True).T
