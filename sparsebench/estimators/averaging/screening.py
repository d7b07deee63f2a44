"""Exponential screening."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils import check_random_state

from sparsebench.common import Array, Matrix
from sparsebench.engines.averaging.screening import (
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
from sparsebench.estimators.averaging.noise import LEAST_NOISE, pilot_fit
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.inputs import Data
from sparsebench.estimators.parameters import COUNT, one_of
from sparsebench.kernels.averaging.screening import Patterns

_AUTO_EXACT, _MAX_EXACT = 14, 22  # columns
# The share of its divergence from the prior that a walk pays beside a pattern that interpolates. At 1/2, ten clear
# effects in 100 x 200 had five times the risk; at 1/4, dense signals up to 32 x 1000 still met the paper's bound.
_SEARCH_CHARGE = 0.25


@dataclass(repr=False, eq=False)
class ExponentialScreening(LinearRegressor):
    """The mean of the least-squares fits on all patterns of columns, with exponential weights. A batch method.

    A pattern of k columns has the log weight `-RSS / (4 noise^2) - k / 2` plus that of its prior mass. Half of the
    mass is on the full pattern, whose k is the rank, and half is on the others, in proportion to `(k / (2 e d))^k`.

    Parameters
    ----------
    noise : float or "auto"
        The noise's standard deviation. A number gives the method as published, whose guarantee is for the given rows.
        "auto" is for new rows: it estimates the noise from `HadamardGDCV`, and gives the full pattern its half of
        the mass only if that pattern should predict better than `HadamardGDCV`.
    method : {"auto", "exact", "metropolis"}
        "exact" enumerates the patterns of at most 22 columns; "auto" does so up to 14. The Metropolis walk
        starts from the support of `HadamardGDCV`: from the empty pattern, low noise lets it fill up with useless
        columns before it meets the true ones. It cannot reach the full pattern, which is weighed separately.
    n_steps : int, optional
        The Metropolis steps averaged, `max(7000, 40 d)` by default, after `max(3000, 20 d)` that are not.
    fit_intercept : bool
    random_state : int, RandomState or None

    Attributes
    ----------
    coef_ : array of shape (n_features,)
        Not exactly sparse.
    intercept_, noise_ : float
    n_iter_ : int
        The patterns visited.

    References
    ----------
    P. Rigollet and A. Tsybakov, "Exponential screening and optimal rates of sparse estimation", 2011.
    """

    noise: float | str = "auto"
    method: str = "auto"
    _: KW_ONLY
    n_steps: int | None = None
    fit_intercept: bool = True
    random_state: Any = 0

    _RANGES: ClassVar = {"method": one_of("auto", "exact", "metropolis"), "n_steps": COUNT | one_of(None)}

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Fit to X of shape (n_samples, n_features) and y of shape (n_samples,)."""
        data = self._check(X, y, None)
        design = data.design(self.fit_intercept, standardize=True)
        if self.method == "exact" and design.n_features > _MAX_EXACT:
            raise ValueError(f"method='exact' takes at most {_MAX_EXACT} features, got {design.n_features}.")
        self.noise_, self.n_iter_ = np.sqrt(design.null) if self.noise == "auto" else float(self.noise), 1
        self._set_model(design, self._screen(data, design) if design.z.any() else np.zeros(design.n_features))
        return self

    def _screen(self, data: Data, design: Design) -> Array:
        n, d = design.rows.size, int(np.count_nonzero(design.scale))
        exact = self.method == "exact" or (self.method == "auto" and design.n_features <= _AUTO_EXACT)
        tall = d < n - design.fit_intercept
        affordable = design.n_features <= max(gram_limit(design), np.sqrt(design.entries))
        gram = whole_gram(design) if exact or (tall and affordable) else None
        full = fit_all_columns(design, gram) if exact or tall else None
        pilot = pilot_fit(data, design)
        if self.noise == "auto":
            self.noise_ = pilot.noise
            if full and _error_on_new_rows(design, full) < pilot.error:
                self.noise_ = max(
                    np.sqrt(full.loss * n / _spare_rows(design, full)), LEAST_NOISE * np.sqrt(design.null)
                )
            else:
                full = None

        prior = log_prior(d, full.rank if full else highest_rank(design))
        patterns = Patterns(design.z, design.norms, n / (4 * self.noise_**2), prior[:-1] if full else prior)
        if exact and gram is not None:
            sparse, self.n_iter_ = enumerate_all(patterns, gram), 2**d
        else:
            walk, rng = Walk(design, patterns, gram), check_random_state(self.random_state)
            unused, used = max(3000, 20 * d), self.n_steps or max(7000, 40 * d)
            walk.join(pilot.support)  # from all of a blend, it would end at any pattern that fits the noise
            walk.average(unused, rng)
            sparse, self.n_iter_ = walk.average(used, rng), unused + used
        if full:
            return _mix(design, patterns, sparse, full)
        return sparse.w if self.noise == "auto" else _mix_with_interpolation(design, patterns, sparse)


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
    if _full_share(design, patterns, sparse.log_weight, highest_rank(design), 0.0) < 1e-12:
        return sparse.w
    return _mix(design, patterns, sparse, fit_all_columns(design, None))
