"""Exponential screening."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy
from sklearn.utils import check_random_state

from sparsebench.common import Array, Matrix
from sparsebench.engines.design import Design
from sparsebench.engines.working_set import WorkingSet, largest, whole_gram
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.noise import pilot_fit
from sparsebench.estimators.parameters import COUNT, one_of
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.screening import Patterns, enumerate_patterns, walk_patterns

_AUTO_EXACT, _MAX_EXACT = 14, 22  # columns


@dataclass(repr=False, eq=False)
class ExponentialScreening(LinearRegressor):
    """The mean of the least-squares fits on all patterns of columns, with exponential weights. A batch method.

    A pattern of k columns has the log weight `-RSS / (4 noise^2) - k / 2 + k ln(k / (2 e d))`.

    Parameters
    ----------
    noise : float or "auto"
        The noise's standard deviation. "auto" is the cross-validated error of `HadamardGDCV`.
    method : {"auto", "exact", "metropolis"}
        "exact" enumerates the patterns of at most 22 columns; "auto" does so up to 14. The Metropolis walk
        stays under `max(100, n / 4)` columns. It starts from the support of `HadamardGDCV`: from the empty
        pattern, low noise lets it fill up with useless columns before it meets the true ones.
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
        design, n = data.design(self.fit_intercept, standardize=True), data.y.size
        d = int(np.count_nonzero(design.scale))
        if self.method == "exact" and design.n_features > _MAX_EXACT:
            raise ValueError(f"method='exact' takes at most {_MAX_EXACT} features, got {design.n_features}.")
        pilot, noise = pilot_fit(data.X, data.y, self.fit_intercept)
        self.noise_ = noise if self.noise == "auto" else float(self.noise)
        w, self.n_iter_, sizes = np.zeros(design.n_features), 1, np.arange(min(d, n - 1, max(100, n // 4)) + 1)
        if design.z.any() and sizes.size > 1:
            prior = xlogy(sizes, sizes / (2 * math.e * d)) - sizes / 2
            patterns = Patterns(design.z, design.norms, n / (4 * self.noise_**2), prior)
            if self.method == "exact" or (self.method == "auto" and design.n_features <= _AUTO_EXACT):
                enumerate_patterns(patterns, whole_gram(design), empty_factor(sizes[-1]), w)
                self.n_iter_ = 2**d
            else:
                start = largest(np.abs(pilot) / (design.scale + (pilot == 0)), max(sizes[-1] // 2, 1))
                w = self._walk(design, patterns, start)
        self._set_model(design, w)
        return self

    def _walk(self, design: Design, patterns: Patterns, start: Array) -> Array:
        rng = check_random_state(self.random_state)
        columns, room = np.flatnonzero(design.scale), len(patterns.prior) - 1
        d, factor, pattern = design.n_features, empty_factor(room), np.zeros(room + 1, np.int64)
        rows, slot, owners = np.empty((min(16, d), d)), np.full(d, -1), np.full(min(16, d), -1)
        pattern[: start.size], pattern[-1] = start, start.size
        lengths = max(3000, 20 * columns.size), self.n_steps or max(7000, 40 * columns.size)
        for length in lengths:
            total = np.zeros(d)
            for begun in range(0, length, 20_000):
                count, taken = min(20_000, length - begun), 0
                flips, bars = columns[rng.randint(columns.size, size=count)], -rng.standard_exponential(count)
                while True:
                    taken += walk_patterns(patterns, rows, slot, pattern, flips[taken:], bars[taken:], factor, total)
                    if taken == count:
                        break
                    members = pattern[: pattern[-1]]
                    if len(rows) < min(d, members.size + 4):
                        rows, owners = np.vstack([rows, rows]), np.append(owners, np.full(owners.size, -1))
                    # An empty slot if there is one, and else that of a column which has left.
                    free = int(np.where(np.isin(owners, members), np.inf, owners).argmin())
                    if owners[free] >= 0:
                        slot[owners[free]] = -1
                    joined = WorkingSet(design)
                    joined.add(members[slot[members] < 0][:1])
                    rows[free] = design.correlate(joined.fitted(np.ones((1, 1))))[0]
                    slot[joined.columns], owners[free] = free, joined.columns[0]
        self.n_iter_ = sum(lengths)
        return total / lengths[1]
