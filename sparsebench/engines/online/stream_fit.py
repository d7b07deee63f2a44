"""Sparse least squares on a stream: the gradient is that of every row, and the curvature that of the kept rows."""

import statistics
from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.online.curvature import MOST_WATCHED, Curvature
from sparsebench.kernels.online.concave_path import CONCAVE, CONCAVITY, LASSO, Quadratic, concave_path

_SPARE = 20  # watched columns beyond twice the model's
_SURE, _IMPLAUSIBLE = 3.0, 5.0  # standard errors


class Fit(NamedTuple):
    """A model, and what the forgotten rows say at that model."""

    model: Array  # the coefficients, then the value at the pivot
    gradient: Array  # as in `Forgotten`
    sampling_noise: float = 0.0  # the variance that has crept into it, as the stand-ins carried it from model to model
    freedom: float = 0.0  # the model's degrees of freedom

    def moved(self, curvature: Curvature, model: Array, changes: Array, density: float, freedom: float) -> "Fit":
        """The fit at a model under which the kept rows' slopes differ by `changes`, `density` for a unit residual."""
        gradient = self.gradient + curvature.gradient(curvature.stand_ins * changes)
        gradient[:-1] -= density * curvature.missed * (model - self.model)[:-1]
        return Fit(model, gradient, self.sampling_noise + curvature.sampling_variance(changes), freedom)

    def discounted(self, factor: float) -> "Fit":
        """With the forgotten rows weighing less by this factor."""
        return self._replace(gradient=factor * self.gradient, sampling_noise=factor**2 * self.sampling_noise)


class Choice(NamedTuple):
    """The best of the sparse models."""

    coef: Array
    freedom: float
    charge: float  # the degrees of freedom that it was charged, with the search for its columns


class _Path(NamedTuple):
    """Candidates on the watched columns. All but the first field are indexed by penalty, and CONCAVE or LASSO."""

    penalties: Array
    solutions: Array
    steps: Array  # from the start
    sizes: Array
    freedoms: Array
    changes: Array  # in the sum of squares of all rows
    mean_squares: Array  # of the kept rows' residuals
    variances: Array  # of the noise in a scaled column's gradient


class LeastSquares:
    """The search for a sparse model, from coefficients `start` that leave these residuals on the kept rows."""

    def __init__(self, curvature: Curvature, start: Array, residuals: Array, total: Array, noise: float) -> None:
        """`total` is the gradient of all rows, and `noise` its sampling noise."""
        self.curvature, self.start, self.sampling_noise = curvature, start, noise
        self.shift = total[-1] / curvature.n if curvature.centred else 0.0
        self.gradient = (total[:-1] - total[-1] * curvature.mean) * curvature.scale
        self.residuals, self.support = residuals - self.shift, np.flatnonzero(start * curvature.scale != 0)
        self.most = min(curvature.n_usable, MOST_WATCHED)

    @classmethod
    def at(cls, curvature: Curvature, fit: Fit, residuals: Array) -> "LeastSquares":
        """The search from a fit for the square loss."""
        total = curvature.gradient(residuals) + fit.gradient
        return cls(curvature, fit.model[:-1], residuals, total, fit.sampling_noise)

    def watch(self) -> int:
        """Watch the model's columns and as many again, and return their number."""
        size = min(max(2 * self.support.size + _SPARE, self.curvature.columns.size), self.most)
        if size:
            self.curvature.watch(size, self.support, np.abs(self.gradient))
        return size

    def solve(self) -> tuple[Array, Choice]:
        """The step to the best model, and that model. More columns are watched until none outside would join it."""
        curvature, coef, size = self.curvature, np.zeros(self.start.size), self.watch()
        choice = Choice(coef, 0.0, 0.0)
        while size:
            choice, claims = self._choose(self._path())
            lacking = max(np.count_nonzero(claims > 1), 3 * np.count_nonzero(choice.coef) // 2 - size)
            if size == self.most or lacking <= 0:
                coef[curvature.columns] = self._corroborated(choice.coef) * curvature.scale[curvature.columns]
                break
            size = min(size + int(np.clip(2 * lacking, size // 2, 3 * size)), self.most)
            curvature.watch(size, self.support, claims)
        step = coef - self.start
        return np.append(step, self.shift - step @ curvature.mean), choice._replace(coef=coef)

    def _enough_columns(self) -> int:
        """Once most of the watched columns have joined, the others would have too, and the path means little."""
        size = self.curvature.columns.size
        return int(0.8 * size) if size < self.curvature.n_usable else size + 1

    def _path(self) -> _Path:
        curvature, columns, n = self.curvature, self.curvature.columns, self.curvature.n
        start, loss = self.start[columns] / curvature.scale[columns], curvature.weights @ self.residuals**2
        problem = Quadratic(curvature.gram, start, self.gradient[columns], float(loss), n)
        penalties, solutions, changes = concave_path(problem, self._enough_columns(), int(0.9 * (curvature.y.size - 1)))

        sizes, steps = (solutions != 0).sum(axis=2), solutions - start
        # A concave coefficient that is still partly shrunk follows the noise more closely than a free one.
        freedoms = sizes.copy()
        freedoms[:, CONCAVE] += (np.abs(solutions[:, CONCAVE]) < CONCAVITY * penalties[:, None]).sum(
            axis=1, where=solutions[:, CONCAVE] != 0
        )
        own_changes, lengths, sampling, error = self._on_kept_rows(steps)
        mean_squares = np.maximum(loss + own_changes, 1e-14 * lengths + 1e-300) / n
        effective_rows = n * n / (curvature.weights @ curvature.weights)
        variances = mean_squares * inflation(freedoms, n) + sampling / n * inflation(freedoms, effective_rows)
        # A direction in which only forgotten rows vary looks flat, and promises a gain that the kept rows belie.
        allowed = _IMPLAUSIBLE * error + _IMPLAUSIBLE**2 * variances * (sizes + 1) + 1e-6 * lengths
        changes[own_changes - changes > allowed] = np.inf
        return _Path(penalties, solutions, steps, sizes, freedoms, changes, mean_squares, variances)

    def _on_kept_rows(self, steps: Array) -> tuple[Array, ...]:
        """For each step: the change in the kept rows' loss, its own squared length, the sampling noise in the
        gradient after it, and the standard error of the first as an estimate for all rows."""
        weights, spread, residuals = self.curvature.weights, self.curvature.sampling_weights, self.residuals
        moves = self.curvature.moves(steps.reshape(-1, steps.shape[-1]))
        gains, drifts = np.array([weights * residuals, spread]) @ moves.T
        unit = np.abs(residuals).max() or 1.0  # a fourth power of the targets could overflow
        lengths, noises, errors = (
            np.array([weights, spread, spread * (residuals / unit) ** 2]) @ np.square(moves, out=moves).T
        )
        sampling = self.sampling_noise + noises + 2 * self.shift * drifts + self.shift**2 * spread.sum()
        parts = lengths - 2 * gains, lengths, sampling, 2 * unit * np.sqrt(errors)
        return tuple(part.reshape(steps.shape[:2]) for part in parts)

    def _choose(self, path: _Path) -> tuple[Choice, Array]:
        """The best candidate, and for each unwatched column a claim that is over 1 if it would improve on that.

        A concave model is charged for the search for its columns. The Lasso, the better model of many small
        effects, is chosen if its estimated error is lower by a standard error.
        """
        best, charge = self._best_concave(path)
        w, penalty = path.solutions[best, CONCAVE], max(path.penalties[best], 1e-150)
        variance, n = path.variances[best, CONCAVE], self.curvature.n
        freedom = self._concave_freedom(w, penalty, variance)
        variance *= inflation(freedom, n) / inflation(path.freedoms[best, CONCAVE], n)
        deepest = _first_least(path.changes[:, LASSO] + 2 * path.sizes[:, LASSO] * path.variances[:, LASSO])
        outside, guiding, beyond = self._outside(path.steps[[best, best, deepest], [CONCAVE, LASSO, LASSO]])
        dense, score = self._best_lasso(path, deepest, beyond)
        if score < path.changes[best, CONCAVE] + 2 * freedom * variance:
            size = path.sizes[dense, LASSO]
            return Choice(path.solutions[dense, LASSO], size, size), beyond / path.penalties[dense]
        price = self._price(w) * np.sqrt(variance)
        if self._hides_many_effects(path, outside, variance):
            price = np.sqrt(variance)
        return Choice(w, freedom, charge), np.maximum(outside / min(price, penalty), guiding / penalty)

    def _hides_many_effects(self, path: _Path, outside: Array, variance: float) -> bool:
        """Whether the path ran out of columns, while the others' gradients are together too large to be noise."""
        others = self.curvature.n_usable - self.curvature.columns.size
        ran_out = path.sizes[-1, LASSO] >= self._enough_columns()
        return bool(ran_out and outside @ outside > variance * (others + _SURE * np.sqrt(2 * others)))

    def _best_concave(self, path: _Path) -> tuple[int, float]:
        charges = self.curvature.search_charge(path.sizes[:, CONCAVE])
        # With few rows the search also lowers the estimate of the noise, by up to this much.
        n, variances = self.curvature.n, path.variances[:, CONCAVE]
        searched = n * path.mean_squares[:, CONCAVE] * np.expm1(2 * np.where(charges < n, charges / n, np.inf))
        best = _first_least(path.changes[:, CONCAVE] + np.maximum(2 * charges * variances, searched), variances)
        return best, charges[best]

    def _best_lasso(self, path: _Path, deepest: int, outside: Array) -> tuple[int, float]:
        """The place and score of the best Lasso, counting the unwatched columns that would join it."""
        penalties, sizes = path.penalties[: deepest + 1], path.sizes[: deepest + 1, LASSO]
        gains = np.maximum(outside[outside > penalties[-1]] ** 2 - penalties[:, None] ** 2, 0.0)
        joining = (gains > 0).sum(axis=1)
        if joining.any():  # a gradient is worth more, the less of its column the others leave unexplained
            some = np.arange(min(self.curvature.columns.size, 2 * _SPARE))
            gains *= statistics.median(np.sum(self.curvature.whitening(some) ** 2, axis=1).tolist())
        charges = sizes + joining + np.sqrt(2.0 * (sizes + joining)) + 1
        scores = path.changes[: deepest + 1, LASSO] - gains.sum(axis=1)
        scores += 2 * charges * path.variances[: deepest + 1, LASSO]
        if self.curvature.columns.size == self.most:  # they cannot join
            scores[joining > 0.1 * sizes] = np.inf
        best = _first_least(scores)
        return best, scores[best]

    def _corroborated(self, w: Array) -> Array:
        """w less the rare columns that owe their significance to one row, which has other explanations.

        One large residual can be fitted by any rare column of its row, and by a huge slope if the entry is small.
        So that row counts for nothing if another column could fit it as well, and for half if only wild noise could.
        """
        curvature, columns = self.curvature, self.curvature.columns
        places = np.flatnonzero((w != 0) & curvature.pivot.rare[columns])
        if not places.size:
            return w
        step = w - self.start[columns] / curvature.scale[columns]
        residuals = self.residuals - curvature.moves(step[None])[0]
        evidence = (w + self.gradient[columns] - curvature.gram @ step)[places]
        rows, place, x = curvature.entries(places)
        shares = x * (residuals[rows] + x * w[places][place]) / evidence[place]
        rows, place, shares, x = (values[shares > 0.5] for values in (rows, place, shares, x))
        rivals = np.clip(curvature.claimants(rows) - x**4, 0.0, 1.0)
        credited = (1 - shares * (1 + rivals) / 2) * np.abs(evidence[place])
        variances = curvature.weights @ residuals**2 / curvature.n * np.maximum(1 - rivals * x**2, 1e-3)
        doubtful = credited < self._price(w) * np.sqrt(variances)
        return np.where(np.isin(np.arange(w.size), places[place[doubtful]]), 0.0, w)

    def _price(self, w: Array) -> float:
        """The t-statistic from which one more column pays for the search."""
        return float(np.sqrt(2 + 2 * np.log(max(self.curvature.n_usable / (np.count_nonzero(w) + 1), 1))))

    def _concave_freedom(self, w: Array, penalty: float, variance: float) -> float:
        """Its size, plus 1 for each coefficient that chance could have given, or Stein's term if it is still shrunk."""
        support = np.flatnonzero(w)
        if support.size in (0, self.curvature.n_usable):
            return support.size
        errors = np.sqrt(variance) * np.linalg.norm(self.curvature.whitening(support), axis=1)
        weak, shrunk = np.abs(w[support]) < _SURE * errors, np.abs(w[support]) < CONCAVITY * penalty
        return support.size + np.count_nonzero(weak) + np.count_nonzero(shrunk & ~weak) / (CONCAVITY - 1)

    def _outside(self, steps: Array) -> Array:
        """After each step, the size of the gradients of the columns that are not watched."""
        curvature = self.curvature
        if curvature.columns.size == curvature.n_usable:
            return np.zeros((len(steps), self.gradient.size))
        outside = np.abs(self.gradient - curvature.products(steps))
        outside[:, curvature.columns] = 0.0
        return outside


def inflation(freedom: Array | float, n: float) -> Array:
    """The error on new rows over that on the n fitted ones, by generalised cross-validation."""
    return 1.0 / np.maximum(1.0 - freedom / n, 0.01) ** 2


def _first_least(scores: Array, units: Array | None = None) -> int:
    """The place of the least score, or of an earlier one that equals it but for a thousandth of a unit."""
    least = int(scores.argmin())
    return least if units is None else int(np.argmax(scores <= scores[least] + 1e-3 * units[least]))


def fit_mean(curvature: Curvature, old: Fit, residuals: Array) -> tuple[Fit, Array]:
    """The fit for the square loss and its residuals, from the one before and its residuals."""
    step, choice = LeastSquares.at(curvature, old, residuals).solve()
    moves, model = curvature.predict(step), np.append(choice.coef, old.model[-1] + step[-1])
    return old.moved(curvature, model, -moves, 1.0, choice.freedom), residuals - moves
