"""Exponential screening."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from sparsebench.common import Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.averaging.screening import screen
from sparsebench.engines.progress import reporting
from sparsebench.estimators.averaging.noise import pilot_fit
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.parameters import COUNT, one_of

_AUTO_EXACT, _MAX_EXACT = 14, 22  # columns


@inherit_docs()
@dataclass(repr=False, eq=False)
class ExponentialScreening(LinearRegressor):
    """The mean of the least-squares fits on all patterns of columns, with exponential weights. A batch method.

    A pattern of k columns has the log weight `-RSS / (4 noise^2) - k / 2` plus that of its prior mass. Half of the
    mass is on the full pattern, whose k is the rank, and half is on the others, in proportion to `(k / (2 e d))^k`.

    Parameters
    ----------
    noise : float or "auto", default="auto"
        The noise's standard deviation. A number gives the method as published, whose guarantee is for the given rows.
        "auto" is for new rows: it estimates the noise from `HadamardGDCV`, and gives the full pattern its half of
        the mass only if that pattern should predict better than `HadamardGDCV`.
    method : {"auto", "exact", "metropolis"}, default="auto"
        "exact" enumerates the patterns of at most 22 columns; "auto" does so up to 14. The Metropolis walk
        starts from the support of `HadamardGDCV`: from the empty pattern, low noise lets it fill up with useless
        columns before it meets the true ones. It cannot reach the full pattern, which is weighed separately.
    n_steps : int, default=None
        The Metropolis steps averaged, after `max(3000, 20 d)` that are not. None means `max(7000, 40 d)`.
    random_state : int, RandomState or None, default=0
        Seeds the Metropolis walk.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weighted mean of the fits. It is not exactly sparse.
    noise_ : float
        The noise's standard deviation, as given or estimated.
    n_iter_ : int
        The patterns visited.

    References
    ----------
    P. Rigollet and A. Tsybakov, "Exponential screening and optimal rates of sparse estimation", 2011.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(100, 10, 2, noise=0.1)
    >>> model = ExponentialScreening().fit(problem.X, problem.y)
    >>> bool(abs(model.coef_ - problem.coef).max() < 0.1)
    True
    """

    noise: float | str = "auto"
    method: str = "auto"
    _: KW_ONLY
    n_steps: int | None = None
    fit_intercept: bool = True
    random_state: Any = 0
    verbose: bool | int = False

    _RANGES: ClassVar = {"method": one_of("auto", "exact", "metropolis"), "n_steps": COUNT | one_of(None)}

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Fit to X of shape (n_samples, n_features) and y of shape (n_samples,)."""
        data = self._check(X, y, None)
        design = data.design(self.fit_intercept, standardize=True)
        if self.method == "exact" and design.n_features > _MAX_EXACT:
            raise ValueError(f"method='exact' takes at most {_MAX_EXACT} features, got {design.n_features}.")
        noise = None if self.noise == "auto" else float(self.noise)
        exact = self.method == "exact" or (self.method == "auto" and design.n_features <= _AUTO_EXACT)
        with reporting(type(self).__name__, self.verbose):
            if design.z.any():
                rng = check_random_state(self.random_state)
                w, self.noise_, self.n_iter_ = screen(design, pilot_fit(data, design), noise, exact, self.n_steps, rng)
            else:
                w, self.noise_, self.n_iter_ = np.zeros(design.n_features), noise or np.sqrt(design.null), 1
        self._set_model(design, w)
        return self
