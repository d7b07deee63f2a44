"""A stream whose learner tunes itself, by starting afresh in each epoch around its estimate so far."""

from typing import Any

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.online.stream import Stream
from sparsebench.kernels.online.stream import CENTRE, MEAN, SQUARED, STRONG, TARGET, WEAK, Restart

# The mean play weighs row t by t^(RECENCY - 1), so the last doubling has 98% of the weight. On dense signals 4 left
# 1.3 times the error, from the bias of early plays.
RECENCY = 6.0
_SURPRISE = 4.0  # an epoch ends once it has this many times its expected squared error: its residuals have doubled
_RECENT = 1000  # rows whose residuals check a quantile's intercept; they fix its coverage to 0.016 or better


class RestartedStream(Stream):
    """The learner's reach in an epoch is set by the errors of the last, so it shrinks as the fit improves.

    The estimate is the mean play, in two parts: the slopes that stand out from the noise, and the weak rest. Each
    part is shrunk by the factor that would have best forecast the rows of this epoch and the last. So the weak slopes
    vanish on a sparse signal and stay on a dense one, and a model that forecasts nothing gives way to the mean of y.
    With `sparse_centre`, weak slopes that are mostly noise are left out of the next centre altogether.
    """

    def __init__(self, *arguments: Any, sparse_centre: bool) -> None:
        super().__init__(*arguments)
        self._sparse_centre, self._earlier_products = sparse_centre, np.zeros((2, 3))
        self.restarts: list[int] = []
        self._wait_for_scales()
        if self.quantile != SQUARED:
            self.validation = self.validation._replace(recent=np.zeros((_RECENT, 3)))

    def estimate(self, mean: Array) -> tuple[Array, Any]:
        """The slopes and intercept to predict with."""
        return self._shrunk(mean, self._factors())

    def _products(self) -> Array:
        """This epoch's, in the units of y."""
        return self.validation.products / (self.scaling.scale[-1] or 1.0) ** 2

    def _epoch_error(self) -> float:
        """That of the mean play, less what shrinking it would have saved."""
        products, factors = self._products(), self._factors()
        saved = (1 - factors) @ (products[:, :TARGET] @ (1 + factors) - 2 * products[:, TARGET])
        return super()._epoch_error() - saved

    def _factors(self) -> Array:
        """How much to keep of the strong slopes and of the weak."""
        fitted = self._least_squares([STRONG, WEAK])
        if self.quantile == SQUARED:
            return fitted
        # A strong slope of a quantile need not forecast the mean, so the quantile's own loss decides.
        return min(self._least_squares([WEAK]), fitted, key=self._recent_pinball_loss)

    def _least_squares(self, parts: list[int]) -> Array:
        """The factors of these parts that best forecast y, within [0, 1], by a few rounds of coordinate descent."""
        products, factors = self._earlier_products + self._products(), np.ones(2)
        for part in 3 * parts:
            if products[part, part] > 0:
                step = (products[part, TARGET] - products[part, :TARGET] @ factors) / products[part, part]
                factors[part] = min(max(factors[part] + step, 0.0), 1.0)
        return factors

    def _recent_pinball_loss(self, factors: Array) -> float:
        """With the best intercept."""
        residuals = self._recent_residuals(factors)
        if not residuals.size:
            return 0.0
        residuals -= np.quantile(residuals, self.quantile)
        return np.sum(np.maximum(self.quantile * residuals, (self.quantile - 1) * residuals))

    def _shrunk(self, mean: Array, factors: Array) -> tuple[Array, Any]:
        slopes, intercept = self.in_user_units(mean)
        is_weak = np.abs(mean[: slopes.size]) < self.validation.record["threshold"]
        shrunk, means = slopes * np.where(is_weak, factors[WEAK], factors[STRONG]), self._means()
        if not self.fit_intercept:
            return shrunk, 0.0
        if self.quantile == SQUARED:
            return shrunk, means[-1] - shrunk @ means[:-1]
        intercept += (slopes - shrunk) @ means[:-1]
        return shrunk, self._checked_intercept(intercept, shrunk, self._recent_residuals(factors))

    def _checked_intercept(self, intercept: float, slopes: Array, residuals: Array) -> float:
        """A quantile's intercept, moved no further than the recent residuals and the means of all rows require."""
        if not residuals.size:
            return intercept
        tau, means, residuals = self.quantile, self._means(), residuals / self.scaling.scale[-1]
        margin = np.sqrt(tau * (1 - tau) / residuals.size)
        low, middle, high = np.quantile(residuals, np.clip([tau - margin, tau, tau + margin], 0, 1))
        # The plays scatter more than their mean does, so its intercept lies too far out.
        intercept = np.clip(intercept, low + self._level(slopes), high + self._level(slopes))
        # In time order the recent rows may sit at a level of their own. Two standard errors of y's mean are allowed.
        overall = means[-1] - slopes @ means[:-1] + middle - residuals.mean()
        slack = 2 * np.sqrt(self.scaling.sums[1, -1] / self.seen / residuals.size)
        return np.clip(intercept, overall - slack, overall + slack)

    def _level(self, slopes: Array) -> float:
        """The intercept that is 0 in the learner's units."""
        return self.scaling.shift[-1] - slopes @ self.scaling.shift[:-1]

    def _recent_residuals(self, factors: Array) -> Array:
        """Those of the shrunk slopes, on at most the last quarter of the rows. The square loss keeps none."""
        recent, count = self.validation.recent, int(self.validation.record["forecasts"][0])
        places = np.arange(count - min(-(-count // 4), len(recent)), count) % _RECENT
        return recent[places] @ np.append(-factors, 1.0)

    def _next_epoch(self) -> None:
        scale, maps, recent = self.scaling.scale, self.learner.maps, self.validation.recent
        error = super()._epoch_error() / (self.seen - (self.restarts[-1] if self.restarts else 0))
        factors, products, old_scale = self._factors(), self._products(), scale[-1] or 1.0
        density = factors[WEAK]
        if self._sparse_centre and density < 0.5:
            factors[WEAK] = 0.0
        slopes, intercept = self._shrunk(maps[MEAN], factors)
        own_intercepts = recent @ np.append(-factors, 1.0) / old_scale + self._level(slopes)  # one for each recent row

        self._rescale()
        self._earlier_products = products
        if scale[-1]:
            maps[CENTRE] = maps[MEAN] = self._in_own_units(slopes, intercept)
            recent[:, :TARGET], recent[:, TARGET] = 0.0, (own_intercepts - self._level(slopes)) * scale[-1]
            self._restart(np.sqrt(error) * scale[-1], density)

    def _restart(self, residual: float, density: float) -> None:
        """Set the learner's reach from the last epoch's root mean squared error, in the new units."""
        record, rows, d = self.validation.record[0], self.seen, self.scaling.peak.size
        mean_squares = self.scaling.sums[1] / rows * self.scaling.scale**2
        residual = min(residual, np.sqrt(mean_squares[d]))
        record["error_budget"] = _SURPRISE * residual**2 * rows
        recent = self._recent_residuals(np.ones(2))
        if recent.size > 2:  # a quantile's own offset, and outliers, are no reason to reach further
            residual = min(residual, np.sqrt(np.pi / 2) * np.mean(np.abs(recent - np.median(recent))))
        slope = 2 * residual if self.quantile == SQUARED else np.sqrt(self.quantile * (1 - self.quantile))
        entry = 1.0
        if not self._standardize:
            entry = np.sqrt(np.mean(np.append(mean_squares[:d], self.scaling.z[d:]))) or 1.0
        record["threshold"] = residual / entry * np.sqrt(2 * np.log(2 * self.learner.live[-1]) / rows)
        self.learner.restart(Restart(rows, d, residual, slope, entry, density))
        self.restarts.append(rows)
