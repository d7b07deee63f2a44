"""Exponential screening (Rigollet and Tsybakov, 2011): the sparse patterns' mean, weighed against the full fit."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState
from scipy.special import expit

from sparsebench.common import Array
from sparsebench.engines.averaging.noise import LEAST_NOISE, Pilot
from sparsebench.engines.averaging.patterns import (
    Aggregate,
    FullFit,
    Walk,
    enumerate_all,
    fit_all_columns,
    highest_rank,
    log_prior,
)
from sparsebench.engines.design import Design
from sparsebench.engines.working_set import gram_limit, whole_gram
from sparsebench.kernels.averaging.screening import Patterns

# The share of its divergence from the prior that a walk pays beside a pattern that interpolates. At 1/2, ten clear
# effects in 100 x 200 had five times the risk; at 1/4, dense signals up to 32 x 1000 still met the paper's bound.
_SEARCH_CHARGE = 0.25
_NEGLIGIBLE_SHARE = 1e-12  # of the weight; a full fit that can have no more is not computed


class Screened(NamedTuple):
    """The weighted mean of the fits."""

    w: Array
    noise: float  # the standard deviation that set the weights
    n_patterns: int  # visited


def screen(
    design: Design, pilot: Pilot, noise: float | None, exact: bool, n_steps: int | None, rng: RandomState
) -> Screened:
    """With a `noise`, the method as published. Without, it is estimated, and the full fit must earn its place.

    The patterns are enumerated if `exact`, and otherwise visited by a Metropolis walk of `n_steps`.
    """
    n, d = design.rows.size, int(np.count_nonzero(design.scale))
    tall, as_published = d < n - design.fit_intercept, noise is not None
    affordable = design.n_features <= max(gram_limit(design), np.sqrt(design.entries))
    gram = whole_gram(design) if exact or (tall and affordable) else None
    full = fit_all_columns(design, gram) if exact or tall else None
    if noise is None:
        full = full if full and _error_on_new_rows(design, full) < pilot.error else None
        noise = _residual_noise(design, full) if full else pilot.noise

    prior = log_prior(d, full.rank if full else highest_rank(design))
    patterns = Patterns(design.z, design.norms, n / (4 * noise**2), prior[:-1] if full else prior)
    if exact and gram is not None:
        sparse, n_patterns = enumerate_all(patterns, gram), 2**d
    else:
        walk, burn_in, n_steps = Walk(design, patterns, gram), max(3000, 20 * d), n_steps or max(7000, 40 * d)
        walk.join(pilot.support)  # from all of a blend, it would end at any pattern that fits the noise
        walk.average(burn_in, rng)
        sparse, n_patterns = walk.average(n_steps, rng), burn_in + n_steps

    if full:
        w = _mix(design, patterns, sparse, full)
    else:
        w = _mix_with_interpolation(design, patterns, sparse) if as_published else sparse.w
    return Screened(w, noise, n_patterns)


def _residual_noise(design: Design, full: FullFit) -> float:
    unbiased = np.sqrt(full.loss * design.rows.size / _spare_rows(design, full))
    return max(unbiased, LEAST_NOISE * np.sqrt(design.null))


def _spare_rows(design: Design, full: FullFit) -> int:
    return design.rows.size - design.fit_intercept - full.rank


def _error_on_new_rows(design: Design, full: FullFit) -> float:
    """The root of the noise's variance, at its posterior mean, times what least squares on Gaussian rows adds."""
    n, spare = design.rows.size, _spare_rows(design, full)
    return np.sqrt(full.loss * n / (spare - 2) * n / (spare - 1)) if spare > 2 else np.inf


def _full_share(design: Design, patterns: Patterns, log_weight: float, rank: int, loss: float) -> float:
    """The full pattern's share of the weight, beside sparse patterns of this summed `log_weight`."""
    return expit(patterns.sharpness * (design.null - loss) - rank / 2 - math.log(2) - log_weight)


def _mix(design: Design, patterns: Patterns, sparse: Aggregate, full: FullFit) -> Array:
    return sparse.w + _full_share(design, patterns, sparse.log_weight, full.rank, full.loss) * (full.w - sparse.w)


def _mix_with_interpolation(design: Design, patterns: Patterns, sparse: Aggregate) -> Array:
    """On wide data the full pattern only repeats y, and the paper's own walk leaves it out.

    Its exact weight would beat that of ten clear effects in 100 rows, at ten times their risk. But without it the
    risk on a dense signal breaks the paper's bound. So it is weighed, with the walk's patterns charged less for having
    been picked from so many.
    """
    sparse = sparse._replace(log_weight=sparse.log_weight + (1 - _SEARCH_CHARGE) * sparse.divergence)
    if _full_share(design, patterns, sparse.log_weight, highest_rank(design), 0.0) < _NEGLIGIBLE_SHARE:
        return sparse.w
    return _mix(design, patterns, sparse, fit_all_columns(design, None))
