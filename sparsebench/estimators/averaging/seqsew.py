"""SeqSEW: sequential exponential weights under a sparsity prior."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.averaging.posterior import (
    Posterior,
    constant_posterior,
    posterior_from,
    theory_target,
    tuned_target,
)
from sparsebench.engines.averaging.seqsew import Draws, Grid, Target, sample, score_grid
from sparsebench.engines.progress import reporting
from sparsebench.estimators.averaging.noise import pilot_fit
from sparsebench.estimators.inputs import check_data, check_finite
from sparsebench.estimators.online.base import OnlineRegressor
from sparsebench.estimators.parameters import POSITIVE, one_of

_MAX_ENTRIES = 20_000_000
_AUTO_EXACT = 20_000  # rows; each costs a visit to every point of the grid


@dataclass
class _History:
    """The rows so far, and what has been worked out from them."""

    seed: int
    chunks: list[tuple[Array, Array]] = field(default_factory=list)
    posterior: Posterior | None = None
    grid: Grid | None = None


@inherit_docs()
@dataclass(repr=False, eq=False)
class SeqSEW(OnlineRegressor):
    """Predicts the mean of `clip(x @ u, -B, B)` under a prior on u reweighted by `exp(-eta * past square loss)`.

    The prior's coordinates are independent, with density in proportion to `(1 + |u| / prior_scale)^-4`.
    It keeps every row, as dense numbers, up to 20 million of them, and works out the posterior when it is next
    asked to predict. Predicting after every row therefore costs time quadratic in the rows, except on the
    grid with "theory" and a given `prior_scale`.

    Parameters
    ----------
    tuning : {"tuned", "theory"}, default="tuned"
        "theory" has `eta = 1 / (8 B^2)` and a regret bound on every sequence, but learns very slowly.
        "tuned" has no guarantee: it standardises the columns and takes `eta = 1 / (4 noise^2)`.
    bound : float, default=None
        B, for "theory". With None, B^2 is the least power of two over every y^2 so far.
    prior_scale : float or "auto", default="auto"
        For "theory", "auto" is `4 * bound` over the root of X's sum of squares, or with no bound `1 / sqrt(n d)`. For
        "tuned" it has the noise in place of the bound, and is more if `HadamardGDCV` finds the signal dense.
    noise : float or "auto", default="auto"
        The noise's standard deviation, for "tuned". "auto" estimates it from the fit of `HadamardGDCV`, which also
        starts the sampler.
    method : {"auto", "exact", "metropolis"}, default="auto"
        "exact" integrates on a grid, for one or two features; "auto" does so for up to 20,000 rows.
    n_sweeps : int, default=400
        Metropolis sweeps over the coordinates; the first quarter are discarded.
    fit_intercept : bool, default=True
        Whether to centre X and y by their means so far. The regret bound is for False.
    random_state : int, RandomState or None, default=0
        Seeds the sampler.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The posterior mean, without clipping.

    References
    ----------
    S. Gerchinovitz, "Sparsity regret bounds for individual sequences in online linear regression", 2011.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(100, 10, 2, noise=0.1)
    >>> model = SeqSEW().partial_fit(problem.X, problem.y)
    >>> bool(abs(model.coef_ - problem.coef).max() < 0.1)
    True
    """

    tuning: str = "tuned"
    _: KW_ONLY
    bound: float | None = None
    prior_scale: float | str = "auto"
    noise: float | str = "auto"
    method: str = "auto"
    n_sweeps: int = 400
    fit_intercept: bool = True
    random_state: Any = 0
    verbose: bool | int = False

    _RANGES: ClassVar = {"method": one_of("auto", "exact", "metropolis"), "bound": POSITIVE | one_of(None)}

    def _start(self, n_features: int) -> _History:
        if self.method == "exact" and n_features > 2:
            raise ValueError(f"method='exact' takes at most 2 features, got {n_features}.")
        return _History(check_random_state(self.random_state).randint(2**31))

    def _check_size(self, n_samples: int, n_features: int) -> None:
        if n_samples * n_features > _MAX_ENTRIES:
            raise ValueError(f"SeqSEW keeps every row, up to {_MAX_ENTRIES:,} numbers. Use OnlineSparseRegressor.")

    def _feed(self, X: Matrix, y: Array) -> None:
        self._state.chunks.append((np.array(X.toarray() if sparse.issparse(X) else X, float, order="C"), y.copy()))
        self._state.posterior = None

    def _estimate(self) -> tuple[Array, float]:
        return self._posterior().mean()

    def _predict(self, X: Matrix) -> Array:
        check_finite(X)
        return self._posterior().predict(X)

    def _posterior(self) -> Posterior:
        history = self._state
        if history.posterior is None:
            history.chunks = [tuple(map(np.concatenate, zip(*history.chunks, strict=True)))]
            with reporting(type(self).__name__, self.verbose):
                history.posterior = self._work_out(*history.chunks[0])
        return history.posterior

    def _work_out(self, X: Array, y: Array) -> Posterior:
        tuned = self.tuning == "tuned"
        data = check_data(None, X, y)
        design = data.design(self.fit_intercept, standardize=tuned)
        if not design.scale.any() or np.all(y == design.y_offset):
            return constant_posterior(design)
        if tuned:
            pilot = pilot_fit(data, design)
            start = pilot.w[design.scale > 0]
            target = tuned_target(design, start, pilot.noise if self.noise == "auto" else float(self.noise))
        else:
            start, target = np.zeros(np.count_nonzero(design.scale)), theory_target(design, self.bound)
        if self.prior_scale != "auto":
            target = target._replace(scale=float(self.prior_scale))
        if self.method == "exact" or (self.method == "auto" and X.shape[1] <= 2 and y.size <= _AUTO_EXACT):
            draws = self._on_grid(target)
        else:
            draws = sample(target, start, self.n_sweeps, np.random.default_rng(self._state.seed))
        return posterior_from(design, target, draws)

    def _on_grid(self, target: Target) -> Draws:
        lasting = self.tuning == "theory" and not self.fit_intercept  # later rows leave past losses as they are
        grid = self._state.grid = score_grid(target, self._state.grid if lasting else None)
        return grid.draws(target.eta)
