"""SeqSEW: sequential exponential weights under a sparsity prior."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import softmax
from sklearn.utils import check_random_state

from sparsebench.common import Array, Matrix
from sparsebench.engines.averaging.seqsew import Grid, Target, sample, score_grid
from sparsebench.estimators.averaging.noise import pilot_fit
from sparsebench.estimators.inputs import check_data, check_finite
from sparsebench.estimators.online.base import OnlineRegressor
from sparsebench.estimators.parameters import POSITIVE, one_of

_MAX_ENTRIES = 20_000_000
_AUTO_EXACT = 20_000  # rows; each costs a visit to every point of the grid


class Posterior(NamedTuple):
    """Weighted linear models. Each predicts `level + clip((x - centre) @ point, -bound, bound)`."""

    points: Array
    weights: Array
    centre: Array
    level: float
    bound: float


@dataclass
class _History:
    """The rows so far, and what has been worked out from them."""

    seed: int
    chunks: list[tuple[Array, Array]] = field(default_factory=list)
    posterior: Posterior | None = None
    grid: Grid | None = None


@dataclass(repr=False, eq=False)
class SeqSEW(OnlineRegressor):
    """Predicts the mean of `clip(x @ u, -B, B)` under a prior on u reweighted by `exp(-eta * past square loss)`.

    The prior's coordinates are independent, with density in proportion to `(1 + |u| / prior_scale)^-4`.
    It keeps every row, as dense numbers, up to 20 million of them, and works out the posterior when it is next
    asked to predict. Predicting after every row therefore costs time quadratic in the rows, except on the
    grid with "theory" and a given `prior_scale`.

    Parameters
    ----------
    tuning : {"tuned", "theory"}
        "theory" has `eta = 1 / (8 B^2)` and a regret bound on every sequence, but learns very slowly.
        "tuned" has no guarantee: it standardises the columns and takes `eta = 1 / (4 noise^2)`.
    bound : float, optional
        B, for "theory". By default B^2 is the least power of two over every y^2 so far.
    prior_scale : float or "auto"
        For "theory", "auto" is `4 * bound` over the root of X's sum of squares, or with no bound `1 / sqrt(n d)`. For
        "tuned" it has the noise in place of the bound, and is more if `HadamardGDCV` finds the signal dense.
    noise : float or "auto"
        For "tuned". "auto" estimates it from the fit of `HadamardGDCV`, which also starts the sampler.
    method : {"auto", "exact", "metropolis"}
        "exact" integrates on a grid, for one or two features; "auto" does so for up to 20,000 rows.
    n_sweeps : int
        Metropolis sweeps over the coordinates; the first quarter are discarded.
    fit_intercept : bool
        Whether to centre X and y by their means so far. The regret bound is for False.
    random_state : int, RandomState or None

    Attributes
    ----------
    coef_, intercept_
        The posterior mean, without clipping.

    References
    ----------
    S. Gerchinovitz, "Sparsity regret bounds for individual sequences in online linear regression", 2011.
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
        posterior = self._posterior()
        coef = posterior.weights @ posterior.points
        return coef, posterior.level - posterior.centre @ coef

    def _predict(self, X: Matrix) -> Array:
        check_finite(X)
        points, weights, centre, level, bound = self._posterior()
        parts = [X[start : start + 64] @ points.T - points @ centre for start in range(0, X.shape[0], 64)]
        return level + np.concatenate([np.clip(part, -bound, bound) @ weights for part in parts])

    def _posterior(self) -> Posterior:
        history = self._state
        if history.posterior is None:
            history.chunks = [tuple(map(np.concatenate, zip(*history.chunks, strict=True)))]
            history.posterior = self._work_out(*history.chunks[0])
        return history.posterior

    def _work_out(self, X: Array, y: Array) -> Posterior:
        tuned = self.tuning == "tuned"
        data = check_data(None, X, y)
        design = data.design(self.fit_intercept, standardize=tuned)
        columns, target = np.flatnonzero(design.scale), y - design.y_offset
        if not (columns.size and target.any()):
            return Posterior(np.zeros((1, X.shape[1])), np.ones(1), design.offset, design.y_offset, 0.0)
        XT = design.copy_columns(columns, np.empty((columns.size, y.size))) * np.sqrt(y.size)
        start, size = np.zeros(columns.size), np.sqrt(np.sum(XT**2))
        if tuned:
            pilot = pilot_fit(data, design)
            noise = pilot.noise if self.noise == "auto" else float(self.noise)
            start, clips = pilot.w[columns], np.full(y.size + 1, 2 * np.abs(target).max())
            eta, scale = 1 / (4 * noise**2), _likeliest_scale(start, least=4 * noise / size)
        else:
            peaks = np.append(0.0, np.maximum.accumulate(target**2))  # each row is clipped by the rows before it
            doubled = np.sqrt(2.0 ** np.ceil(np.log2(np.maximum(peaks, 1e-300))))
            clips = doubled if self.bound is None else np.full(y.size + 1, float(self.bound))
            eta, scale = 1 / (8 * clips[-1] ** 2), XT.size**-0.5 if self.bound is None else 4 * self.bound / size
        scale = float(scale if self.prior_scale == "auto" else self.prior_scale)
        exact = self.method == "exact" or (self.method == "auto" and X.shape[1] <= 2 and y.size <= _AUTO_EXACT)
        density = Target(XT, target, clips, float(eta), scale)
        found, weights = self._on_grid(density) if exact else self._sample(density, start)
        points = np.zeros((len(found), X.shape[1]))
        points[:, columns] = found * design.scale[columns]
        return Posterior(points, weights, design.offset, design.y_offset, clips[-1])

    def _on_grid(self, target: Target) -> tuple[Array, Array]:
        lasting = self.tuning == "theory" and not self.fit_intercept  # later rows leave past losses as they are
        grid = self._state.grid = score_grid(target, self._state.grid if lasting else None)
        weights = softmax(grid.log_prior - target.eta * grid.losses)
        return grid.points[weights > 1e-14], weights[weights > 1e-14]

    def _sample(self, target: Target, start: Array) -> tuple[Array, Array]:
        points = sample(target, start, self.n_sweeps, np.random.default_rng(self._state.seed))
        return points, np.full(len(points), 1 / len(points))


def _likeliest_scale(u: Array, least: float) -> float:
    """The prior's scale under which u is likeliest. That is `least`, unless over a quarter of u is not zero."""

    def score(log_scale: float) -> float:
        return 4 * np.mean(np.abs(u) / (np.exp(log_scale) + np.abs(u))) - 1

    if score(np.log(least)) <= 0:
        return least
    return np.exp(brentq(score, np.log(least), np.log(4 * np.abs(u).max())))
