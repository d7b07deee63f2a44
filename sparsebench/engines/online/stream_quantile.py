"""Fitting a quantile to a stream, by Fisher scoring: each round is a sparse least-squares fit to the loss's slopes."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.online.curvature import Curvature
from sparsebench.engines.online.stream_fit import Fit, LeastSquares
from sparsebench.kernels.online.epoch import pinball_slope

_ROUNDS, _HALVINGS = 20, 4  # at most


def weighted_quantiles(values: Array, weights: Array, levels: Array) -> Array:
    """The quantiles at these levels, interpolated so that they are continuous in the values and the weights."""
    order = np.argsort(values)
    weights = weights[order]
    return np.interp(levels * weights.sum(), np.cumsum(weights) - weights / 2, values[order])


class _Point(NamedTuple):
    """A model with its best intercept."""

    model: Array
    residuals: Array
    loss: float  # of all rows, but for a constant
    density: float  # of the residuals at 0
    freedom: float = 0.0
    charge: float = 0.0


class _Pinball:
    """The pinball loss of all rows: that of the weighted kept rows, tilted so that its gradient at `old` is right."""

    def __init__(self, curvature: Curvature, old: Fit, quantile: float, deviation: float) -> None:
        self.curvature, self.old, self.quantile, self.deviation = curvature, old, quantile, deviation
        self.old_residuals = curvature.residuals(old.model)
        self.old_slopes = pinball_slope(self.old_residuals, quantile, deviation)
        self.tilt = old.gradient - curvature.gradient(curvature.stand_ins * self.old_slopes)
        # The levels of the best intercept, and of two quantiles whose spacing gives the density.
        level, reach = quantile + self.tilt[-1] / curvature.n, min(quantile, 1 - quantile) / 2
        self.levels = np.array([np.clip(level, quantile - reach, quantile + reach), quantile - reach, quantile + reach])

    def on_kept_rows(self, residuals: Array) -> float:
        """The weighted sum of the loss at these residuals."""
        return float(self.curvature.weights @ np.maximum(self.quantile * residuals, (self.quantile - 1) * residuals))

    def point(self, model: Array, residuals: Array) -> _Point:
        """The model, with the intercept that is best for it."""
        curvature, model = self.curvature, model.copy()
        middle, low, high = weighted_quantiles(residuals, curvature.weights, self.levels)
        if curvature.centred:
            model[-1], residuals = model[-1] + middle, residuals - middle
        own = self.on_kept_rows(residuals)
        spacing = max(high - low, 0.1 * own / curvature.n, 1e-150)  # ties must not make the density infinite
        density, step = (self.levels[2] - self.levels[1]) / spacing, model - self.old.model
        loss = own - self.tilt @ step + 0.5 * density * (curvature.missed @ step[:-1] ** 2)
        return _Point(model, residuals, loss, density)

    def fit_at(self, point: _Point) -> Fit:
        """The fit at this point."""
        slopes = pinball_slope(point.residuals, self.quantile, self.deviation)
        return self.old.moved(self.curvature, point.model, slopes - self.old_slopes, point.density, point.freedom)

    def scoring(self, point: _Point, base: Array) -> LeastSquares:
        """The least-squares problem of one round, for the coefficients less `base`, times the density."""
        curvature, slopes = self.curvature, pinball_slope(point.residuals, self.quantile, self.deviation)
        total = curvature.gradient(curvature.weights * slopes) + self.tilt
        total[:-1] -= point.density * curvature.missed * (point.model - self.old.model)[:-1]
        noise = self.old.sampling_noise + curvature.sampling_variance(slopes - self.old_slopes)
        return LeastSquares(curvature, point.density * (point.model[:-1] - base), slopes, total, noise)

    def optimism(self, point: _Point) -> float:
        """By how much each degree of freedom lowers the loss below that on new rows."""
        changes = pinball_slope(point.residuals, self.quantile, self.deviation) - self.old_slopes
        sampling_noise = self.old.sampling_noise + self.curvature.sampling_variance(changes)
        return (self.quantile * (1 - self.quantile) + sampling_noise / self.curvature.n) / point.density

    def descend(self, point: _Point, base: Array) -> _Point:
        """The best model whose coefficients differ from `base` in a few columns."""
        for _ in range(_ROUNDS):
            step, choice = self.scoring(point, base).solve()
            step, price = step / point.density, self.optimism(point)
            moves, whole = (
                self.curvature.predict(step),
                np.append(base + choice.coef / point.density, point.model[-1] + step[-1]),
            )
            for halvings in range(_HALVINGS):
                share = 0.5**halvings
                new = self.point((1 - share) * point.model + share * whole, point.residuals - share * moves)
                charge = max(choice.charge, point.charge) if halvings else choice.charge
                gain = (point.loss - new.loss) / price + point.charge - charge
                if gain > 0:
                    point = new._replace(freedom=choice.freedom, charge=charge)
                    break
            if gain < 1 + 0.1 * point.freedom:  # it is within the estimate's own error
                break
        return point


def fit_quantile(curvature: Curvature, old: Fit, mean: Fit, quantile: float, deviation: float) -> Fit:
    """The fit for the pinball loss, from the one before and that of the `mean`."""
    fit = _better_fit(curvature, old, mean, quantile, deviation)
    slopes = pinball_slope(curvature.residuals(fit.model), quantile, deviation)
    noise = curvature.sampling_variance(slopes)
    if noise >= fit.sampling_noise:
        return fit
    # The model has moved so far that the kept rows alone tell the gradient better, as when rows are sorted by y.
    afresh = Fit(fit.model, curvature.gradient(curvature.stand_ins * slopes), noise)
    return _better_fit(curvature, afresh, mean, quantile, deviation)


def _better_fit(curvature: Curvature, old: Fit, mean: Fit, quantile: float, deviation: float) -> Fit:
    """The better of two fits: a sparse model, and the model of the `mean` with a sparse correction.

    The first resists wild targets. The second is far more precise at an extreme quantile, which few rows speak of.
    """
    loss = _Pinball(curvature, old, quantile, deviation)
    shifted = loss.point(mean.model, curvature.residuals(mean.model))
    corrected = loss.descend(shifted, mean.model[:-1])
    start = min(shifted, loss.point(old.model, loss.old_residuals), key=lambda point: point.loss)
    size = int(np.count_nonzero(start.model[:-1]))
    start = start._replace(freedom=size, charge=curvature.search_charge(size))
    alone = loss.descend(start, np.zeros(curvature.mean.size))

    # A degree of freedom of least squares flatters the pinball loss by the mean of the slope times the residual.
    mean_optimism = mean.freedom * loss.on_kept_rows(shifted.residuals) / curvature.n
    corrected_score, alone_score = (point.loss + point.freedom * loss.optimism(point) for point in (corrected, alone))
    best = alone
    if corrected_score + mean_optimism <= alone_score:
        best = corrected._replace(freedom=corrected.freedom + mean.freedom)
    return loss.fit_at(best)


def widening(curvature: Curvature, fit: Fit) -> float:
    """What to add to the intercept, since residuals on new rows are larger than on the rows that were fitted."""
    if not curvature.centred:
        return 0.0
    median = weighted_quantiles(curvature.residuals(fit.model), curvature.weights, np.array([0.5]))[0]
    return float(-median * fit.freedom / max(curvature.n - fit.freedom, 1.0))
