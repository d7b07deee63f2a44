"""SeqSEW: sequential exponential weights under a sparsity prior."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.utils import check_random_state

from sparsebench.common import Array, Matrix
from sparsebench.estimators.inputs import check_data, check_finite
from sparsebench.estimators.noise import pilot_fit
from sparsebench.estimators.online_base import OnlineRegressor
from sparsebench.estimators.parameters import POSITIVE, one_of
from sparsebench.kernels.seqsew import add_losses, metropolis_sweeps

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
    grid: tuple[float, int, Array] | None = None  # a prior scale, the rows scored, and each point's loss on them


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
        "auto" is 4 times the noise, or `bound`, over the root of X's sum of squares; else `1 / sqrt(n d)`.
    noise : float or "auto"
        For "tuned". "auto" is the cross-validated error of `HadamardGDCV`, whose fit then starts the sampler.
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
        design = check_data(None, X, y).design(self.fit_intercept, standardize=tuned)
        columns, target = np.flatnonzero(design.scale), y - design.y_offset
        if not (columns.size and target.any()):
            return Posterior(np.zeros((1, X.shape[1])), np.ones(1), design.offset, design.y_offset, 0.0)
        XT = design.copy_columns(columns, np.empty((columns.size, y.size))) * np.sqrt(y.size)
        start, size = np.zeros(columns.size), np.sqrt(np.sum(XT**2))
        if tuned:
            pilot, noise = (
                pilot_fit(X, y, self.fit_intercept) if self.noise == "auto" else (0 * X[0], float(self.noise))
            )
            start, clips = pilot[columns] / design.scale[columns], np.full(y.size + 1, 2 * np.abs(target).max())
            eta, scale = 1 / (4 * noise**2), 4 * noise / size
        else:
            peaks = np.append(0.0, np.maximum.accumulate(target**2))  # each row is clipped by the rows before it
            doubled = np.sqrt(2.0 ** np.ceil(np.log2(np.maximum(peaks, 1e-300))))
            clips = doubled if self.bound is None else np.full(y.size + 1, float(self.bound))
            eta, scale = 1 / (8 * clips[-1] ** 2), XT.size**-0.5 if self.bound is None else 4 * self.bound / size
        scale = float(scale if self.prior_scale == "auto" else self.prior_scale)
        exact = self.method == "exact" or (self.method == "auto" and X.shape[1] <= 2 and y.size <= _AUTO_EXACT)
        found, weights = (self._on_grid if exact else self._sample)(XT, target, clips, float(eta), scale, start)
        points = np.zeros((len(found), X.shape[1]))
        points[:, columns] = found * design.scale[columns]
        return Posterior(points, weights, design.offset, design.y_offset, clips[-1])

    def _on_grid(self, XT: Array, y: Array, clips: Array, eta: float, scale: float, _: Array) -> tuple[Array, Array]:
        tuned = self.tuning == "tuned"
        half = scale * np.expm1(np.linspace(0, np.log1p(20 * (clips[-1] if tuned else 1) / scale), 70))
        axes = [np.union1d(-half, half)] * len(XT)
        if tuned:  # the posterior is far narrower than that grid's cells
            inverse = np.linalg.pinv(XT @ XT.T)
            widths = np.outer(np.sqrt(inverse.diagonal() / eta), np.linspace(-4, 4, 61))
            axes = [np.union1d(axes[0], around) for around in (inverse @ XT @ y)[:, None] + widths]
        masses = []
        for axis in axes:
            edges = np.concatenate([[-np.inf], (axis[1:] + axis[:-1]) / 2, [np.inf]])
            tails = 0.5 * (1 + np.abs(edges) / scale) ** -3.0
            masses.append(np.where(edges[:-1] * edges[1:] < 0, 1 - tails[:-1] - tails[1:], np.abs(np.diff(tails))))
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
        prior = np.log(np.maximum(np.prod(np.meshgrid(*masses, indexing="ij"), axis=0), 1e-300)).ravel()

        known = self._state.grid  # past losses still stand if nothing depends on later rows
        reusable = known and not (tuned or self.fit_intercept) and known[0] == scale and known[2].size == prior.size
        done, losses = known[1:] if reusable else (0, np.zeros(prior.size))
        losses = losses.copy()
        for start in range(done, y.size, 2000):  # a piece stays in cache, and Ctrl-C gets a chance
            part = slice(start, start + 2000)
            add_losses(points, np.ascontiguousarray(XT[:, part]), y[part], clips[part], losses)
        self._state.grid = (scale, y.size, losses)
        weights = softmax(prior - eta * losses)
        return points[weights > 1e-14], weights[weights > 1e-14]

    def _sample(self, XT: Array, y: Array, clips: Array, eta: float, scale: float, u: Array) -> tuple[Array, Array]:
        rng, fitted, points = np.random.default_rng(self._state.seed), u @ XT, []
        kept = min(self.n_sweeps, int(np.clip(2e5 // u.size, 20, 1000)))
        shape = (self.n_sweeps // kept, u.size)
        for _ in range(kept):  # steps range from the prior's scale to that of y
            steps = scale * (clips[-1] / scale) ** rng.random(shape) * rng.standard_normal(shape)
            metropolis_sweeps(u, fitted, XT, y, clips, eta, scale, steps, -rng.standard_exponential(shape))
            points.append(u.copy())
        found = np.array(points[kept // 4 :])
        return found, np.full(len(found), 1 / len(found))
