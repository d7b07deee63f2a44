"""The candidate models of one least-squares problem: the Hadamard flow, its running mean, and pruned refits."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from sparsebench.common import Array
from sparsebench.engines.descent.flow_folds import square_of
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.descent.flow import eliminate_backwards, follow_flow

RESOLUTION = 1e-14  # errors below this share of y's variance are rounding
_STAGE = 128  # removals between updates of the inverse, which BLAS does many times faster than a loop


class Candidates(NamedTuple):
    """Three families, each an array with a row a candidate: of coefficients, or of errors by fold."""

    iterates: Array  # a row for each time; each is least squares on its support
    averages: Array  # the mean of the iterates up to each time; shrunk much as the Lasso is
    refits: Array  # a row for each support size


class Depth(NamedTuple):
    """How far to go, in columns."""

    support: int  # the flow ends when it has this many
    refit: int  # elimination starts from its last iterate with no more than this


class Trace(NamedTuple):
    """The candidates, and the number of jumps that the flow took."""

    candidates: Candidates
    n_jumps: int


def trace_flow(gram: Array, z: Array, spread: Array, negligible: float, times: Array, depth: Depth) -> Trace:
    """Follow the flow on columns that are standardised by their `spread`. A `negligible` correlation is zero."""
    w, factor, path = np.zeros(z.size), empty_factor(min(depth.support, z.size + 1)), np.empty((2, times.size, z.size))
    reached, jumps = follow_flow(gram, z, spread, negligible, times, factor, w, path[0], path[1])
    iterates, averages, size = path[0, :reached], path[1, :reached], factor.size[0]
    members, root = factor.members[:size], factor.R[:size, :size]
    if size > depth.refit:
        small = iterates[np.count_nonzero(iterates, axis=1) <= depth.refit]
        w = small[-1] if len(small) else np.zeros(z.size)
        members = np.flatnonzero(w)
        root = lapack.dpotrf(square_of(gram, members))[0] if members.size else root[:0, :0]
    return Trace(Candidates(iterates, averages, _refits(w, members, root, negligible)), jumps)


def _refits(w: Array, members: Array, root: Array, negligible: float) -> Array:
    """Row s is least squares on the s members that backward elimination keeps.

    w is least squares on all of them, and `root` the upper Cholesky factor of their Gram matrix.
    """
    size = members.size
    refits = np.zeros((size + 1, w.size))
    if not size:
        return refits
    inverse = lapack.dpotri(root)[0].T
    fit = np.array([w[members], inverse.diagonal(), np.ones(size)])
    while True:
        removed = np.empty((min(members.size, _STAGE), members.size))
        eliminate_backwards(inverse, members, fit, negligible, removed, refits)
        kept = np.flatnonzero(fit[2])
        if not kept.size:
            return refits
        members, fit, rest = members[kept], fit.take(kept, axis=1), square_of(inverse, kept)
        inverse = blas.dsyrk(-1.0, removed.take(kept, axis=1).T, 1.0, rest.T, overwrite_c=True).T
