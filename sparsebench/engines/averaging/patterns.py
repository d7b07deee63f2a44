"""The two parts of exponential screening: the mean over sparse patterns, and the fit on all columns."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState
from scipy import linalg
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, lsmr
from scipy.special import entr, logsumexp, xlogy

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.factors import enlarged
from sparsebench.engines.predict import linear_product
from sparsebench.engines.progress import report
from sparsebench.engines.supports import log_n_supports
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.averaging.screening import GramRows, Patterns, Visits, enumerate_patterns, walk_patterns
from sparsebench.kernels.cholesky import DEPENDENT, empty_factor

_BLOCK = 20_000  # steps between returns to Python


class FullFit(NamedTuple):
    """Least squares on all columns, of least norm."""

    w: Array
    rank: int
    loss: float  # the mean squared residual


class Aggregate(NamedTuple):
    """The weighted mean over sparse patterns, and the logarithm of their summed weight."""

    w: Array
    log_weight: float
    divergence: float = 0.0  # of a walk's visits from the prior; `log_weight` has it subtracted


def log_prior(d: int, rank: int) -> Array:
    """That of a pattern of each size up to the rank: `(k / (2 e d))^k`, scaled so that all patterns sum to 1/2."""
    k = np.arange(rank + 1)
    each = xlogy(k, k / (2 * math.e * d))
    counts = log_n_supports(d, k)
    return each - logsumexp(each + counts) - math.log(2)


def fit_all_columns(design: Design, gram: Array | None) -> FullFit:
    """By the Gram matrix if there is one. Otherwise by iteration, taking the rank to be as high as it can be."""
    if gram is not None:
        factor, order, rank, _ = lapack.dpstrf(gram, tol=DEPENDENT)
        w = np.empty(len(gram))
        if rank == len(gram):
            w[order - 1] = linalg.cho_solve((factor, False), design.z[order - 1])
        else:  # many times slower, but it treats equal columns alike
            w, _, rank, _ = linalg.lstsq(gram, design.z, cond=DEPENDENT, lapack_driver="gelsy")
        return FullFit(w, int(rank), max(design.null - w @ design.z, 0.0))

    def fitted(w: Array) -> Array:
        coef = w * design.scale
        return design.root * (linear_product(design.X, coef)[design.rows] - design.offset @ coef)

    shape = design.rows.size, design.n_features
    A = LinearOperator(shape, fitted, lambda residual: design.correlate(residual[None])[0], dtype=float)
    w, _, _, residual_norm, *_ = lsmr(A, design.target, atol=1e-10, btol=1e-10, maxiter=4 * min(shape))
    return FullFit(w, highest_rank(design), residual_norm**2)


def highest_rank(design: Design) -> int:
    """The most that the design's shape allows."""
    return min(int(np.count_nonzero(design.scale)), design.rows.size - design.fit_intercept)


def enumerate_all(patterns: Patterns, gram: Array) -> Aggregate:
    """The exact mean."""
    w = np.zeros(len(gram))
    return Aggregate(w, enumerate_patterns(patterns, gram, empty_factor(patterns.prior.size - 1), w))


class Walk:
    """A Metropolis walk over patterns. It holds the Gram rows of its columns, and grows with its pattern."""

    def __init__(self, design: Design, patterns: Patterns, gram: Array | None) -> None:
        self._design, self._patterns, self._factor = design, patterns, empty_factor(0)
        d = design.n_features
        self._rows = GramRows(np.empty((0, d)), np.full(d, -1)) if gram is None else GramRows(gram, np.arange(d))

    def join(self, columns: Array) -> None:
        """Add these columns to the pattern, less any that depend on the others."""
        self._take(columns, np.full(columns.size, -np.inf), self._no_visits())

    def average(self, n_steps: int, rng: RandomState) -> Aggregate:
        """Walk on. The summed weight takes the columns to come and go independently of each other."""
        columns, visits = np.flatnonzero(self._design.scale), self._no_visits()
        for begun in range(0, n_steps, _BLOCK):
            count = min(_BLOCK, n_steps - begun)
            self._take(columns[rng.randint(columns.size, size=count)], -rng.standard_exponential(count), visits)
            report(f"{begun + count} of {n_steps} Metropolis steps")
        included, sizes = visits.columns / n_steps, visits.sizes / n_steps
        prior, fit = sizes @ self._patterns.prior, self._patterns.sharpness * visits.explained[0] / n_steps
        divergence = -prior - np.sum(entr(included) + entr(1 - included))
        return Aggregate(visits.coef / n_steps, fit - included.sum() / 2 - divergence, divergence)

    def _no_visits(self) -> Visits:
        d = self._design.n_features
        return Visits(np.zeros(d), np.zeros(d), np.zeros(self._patterns.prior.size), np.zeros(1))

    def _take(self, flips: Array, thresholds: Array, visits: Visits) -> None:
        taken = 0
        while taken < flips.size:
            members = self._factor.members[: self._factor.size[0]]
            if members.size + 1 == len(self._factor.R):
                self._factor = enlarged(self._factor, members.size + members.size // 2 + 16)
            if members.size and self._rows.slot[members[-1]] < 0:
                self._fetch_row(members)
            taken += walk_patterns(self._patterns, self._rows, self._factor, flips[taken:], thresholds[taken:], visits)

    def _fetch_row(self, members: Array) -> None:
        """That of the newest member, into an empty slot if there is one, and else that of a column which has left."""
        rows, slot = self._rows
        if len(rows) < members.size + 4:
            rows = np.vstack([rows, np.empty((len(rows) // 2 + 16, slot.size))])
            self._rows = GramRows(rows, slot)
        free = np.count_nonzero(slot >= 0)
        if free == len(rows):
            left = np.setdiff1d(np.flatnonzero(slot >= 0), members)[0]
            free, slot[left] = slot[left], -1
        joined = WorkingSet(self._design)
        joined.add(members[-1:])
        rows[free], slot[members[-1]] = self._design.correlate(joined.fitted(np.ones((1, 1))))[0], free
