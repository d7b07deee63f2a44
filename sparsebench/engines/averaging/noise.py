"""The noise level, for the methods whose theory takes it as known."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.supports import log_n_supports
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.averaging.screening import nested_fits
from sparsebench.kernels.cholesky import empty_factor

LEAST_NOISE = 1e-6  # as a share of y's spread; a Gram matrix resolves little less


class Pilot(NamedTuple):
    """A first fit, and what it tells of the noise."""

    w: Array  # in the design's units
    error: float  # its cross-validated root mean squared error
    noise: float  # the noise's standard deviation
    support: Array  # its largest coefficients, as many as the evidence bears


def empty_pilot(design: Design) -> Pilot:
    """The intercept alone."""
    spread = np.sqrt(design.null)
    return Pilot(np.zeros(design.n_features), spread, spread, np.empty(0, np.int64))


def pilot_from(design: Design, coef: Array, mse: float) -> Pilot:
    """From coefficients in X's units, and their cross-validated mean squared error.

    That error is more than the noise, and many times more where a fold's rows do not suffice
    and all the rows do. So the noise is that of a refit on the pilot's columns, if that is less.
    """
    w = np.divide(coef, design.scale, out=np.zeros(design.n_features), where=design.scale > 0)
    error, (support, noise) = np.sqrt(mse), _best_refit(design, w)
    return Pilot(w, error, max(min(error, noise), LEAST_NOISE * np.sqrt(design.null)), support)


def _best_refit(design: Design, w: Array) -> tuple[Array, float]:
    """The columns and the noise of least squares on the k largest entries of w, for the k of greatest evidence.

    The evidence is the log likelihood of the residuals, less the log of the number of ways to pick k columns.
    """
    chosen = WorkingSet(design)
    chosen.add(np.argsort(-np.abs(w), kind="stable")[: np.count_nonzero(w)])
    explained = np.zeros(1)
    if chosen.size:
        explained = nested_fits(chosen.gram(), design.z[chosen.columns], empty_factor(chosen.size))
    n, d = design.rows.size, int(np.count_nonzero(design.scale))
    k = np.arange(min(explained.size, n - design.fit_intercept))
    spare, unexplained = n - design.fit_intercept - k, np.maximum(1 - explained[k] / design.null, LEAST_NOISE**2)
    best = np.argmax(-spare / 2 * np.log(unexplained) - log_n_supports(d, k))
    return chosen.columns[:best], float(np.sqrt(design.null * unexplained[best] * n / spare[best]))
