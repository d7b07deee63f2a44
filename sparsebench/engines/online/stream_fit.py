"""Sparse least squares on a stream: the gradient is that of every row, and the curvature that of the kept rows.

Together they give a quadratic model of the loss of all rows. `LeastSquares.solve` then repeats three steps:

1. Fit a path of candidates on a few watched columns: at each penalty a Lasso, and a concave fit that shrinks less.
2. Choose the candidate of least estimated error on new rows.
3. If columns outside would improve on it, watch more of them.
"""

import statistics
from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.online.curvature import MOST_WATCHED, Curvature
from sparsebench.kernels.online.concave_path import CONCAVE, CONCAVITY, LASSO, Quadratic, concave_path

_SPARE = 20  # watched columns beyond twice the model's
_SURE, _IMPLAUSIBLE = 3.0, 5.0  # standard errors
_FULL = 0.8  # of the watched columns; once so many have joined, others would have too, and the path means little
_MOST_SIZE = 0.9  # of the kept rows; a larger model fits them exactly, and leaves no estimate of the noise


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


class _Candidates(NamedTuple):
    """Models of one kind on the watched columns, one for each penalty."""

    solutions: Array
    steps: Array  # from the start
    sizes: Array
    freedoms: Array
    changes: Array  # in the sum of squares of all rows
    mean_squares: Array  # of the kept rows' residuals
    variances: Array  # of the noise in a scaled column's gradient


class _Path(NamedTuple):
    """Falling penalties, and the two candidates at each."""

    penalties: Array
    concave: _Candidates
    lasso: _Candidates


class _OnKeptRows(NamedTuple):
    """What the kept rows say of each step."""

    changes: Array  # in their own sum of squares
    errors: Array  # the standard errors of those, as estimates for all rows
    lengths: Array  # the sum of the squared moves of their predictions
    sampling_noises: Array  # in the gradient after it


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
        """The step to the best model, and that model."""
        curvature, coef = self.curvature, np.zeros(self.start.size)
        choice = Choice(coef, 0.0, 0.0)
        if self.watch():
            choice = self._search()
            coef[curvature.columns] = self._corroborated(choice.coef) * curvature.scale[curvature.columns]
        step = coef - self.start
        return np.append(step, self.shift - step @ curvature.mean), choice._replace(coef=coef)

    def _search(self) -> Choice:
        """Watch more columns until none outside would join the best model."""
        while True:
            choice, claims = self._choose(self._path())
            size = self._size_needed(choice, claims)
            if size == self.curvature.columns.size:
                return choice
            self.curvature.watch(size, self.support, claims)

    def _size_needed(self, choice: Choice, claims: Array) -> int:
        """The columns to watch: room for those that claim a place, and for a model half as large again."""
        size = self.curvature.columns.size
        lacking = max(np.count_nonzero(claims > 1), 3 * np.count_nonzero(choice.coef) // 2 - size)
        if lacking <= 0:
            return size
        larger = size + int(np.clip(2 * lacking, max(size // 2, 1), 3 * size))
        if 2 * larger > self.curvature.n_usable:  # the rest cost less than one more round would
            return self.most
        return min(larger, self.most)

    def _enough_columns(self) -> int:
        """The size of model at which the path ends, unless every column is watched."""
        size = self.curvature.columns.size
        return int(_FULL * size) if size < self.curvature.n_usable else size + 1

    def _path(self) -> _Path:
        curvature, columns = self.curvature, self.curvature.columns
        start, loss = self.start[columns] / curvature.scale[columns], curvature.weights @ self.residuals**2
        problem = Quadratic(curvature.gram, start, self.gradient[columns], float(loss), curvature.n)
        most_columns = int(_MOST_SIZE * (curvature.y.size - 1))
        penalties, solutions, changes = concave_path(problem, self._enough_columns(), most_columns)
        both = self._assess(problem, penalties, solutions, changes)
        concave, lasso = (_Candidates(*(field[:, kind] for field in both)) for kind in (CONCAVE, LASSO))
        return _Path(penalties, concave, lasso)

    def _assess(self, problem: Quadratic, penalties: Array, solutions: Array, changes: Array) -> _Candidates:
        """Both kinds at once, along a second axis, since that takes one product with the kept rows."""
        n, weights = self.curvature.n, self.curvature.weights
        sizes, steps = (solutions != 0).sum(axis=2), solutions - problem.start
        # A concave coefficient that is still partly shrunk follows the noise more closely than a free one.
        freedoms, concave = sizes.copy(), np.abs(solutions[:, CONCAVE])
        freedoms[:, CONCAVE] += np.count_nonzero((concave > 0) & (concave < CONCAVITY * penalties[:, None]), axis=1)
        kept, effective_rows = self._on_kept_rows(steps), n * n / (weights @ weights)
        mean_squares = np.maximum(problem.loss + kept.changes, 1e-14 * kept.lengths + 1e-300) / n
        from_sampling = kept.sampling_noises / n * inflation(freedoms, effective_rows)
        variances = mean_squares * inflation(freedoms, n) + from_sampling
        # A direction in which only forgotten rows vary looks flat, and promises a gain that the kept rows belie.
        allowed = _IMPLAUSIBLE * kept.errors + _IMPLAUSIBLE**2 * variances * (sizes + 1) + 1e-6 * kept.lengths
        changes = np.where(kept.changes - changes > allowed, np.inf, changes)
        return _Candidates(solutions, steps, sizes, freedoms, changes, mean_squares, variances)

    def _on_kept_rows(self, steps: Array) -> _OnKeptRows:
        weights, spread, residuals = self.curvature.weights, self.curvature.sampling_weights, self.residuals
        moves = self.curvature.moves(steps.reshape(-1, steps.shape[-1]))
        gains, drifts = np.array([weights * residuals, spread]) @ moves.T
        unit = np.abs(residuals).max() or 1.0  # a fourth power of the targets could overflow
        lengths, noises, errors = (
            np.array([weights, spread, spread * (residuals / unit) ** 2]) @ np.square(moves, out=moves).T
        )
        sampling = self.sampling_noise + noises + 2 * self.shift * drifts + self.shift**2 * spread.sum()
        flat = _OnKeptRows(lengths - 2 * gains, 2 * unit * np.sqrt(errors), lengths, sampling)
        return _OnKeptRows(*(field.reshape(steps.shape[:2]) for field in flat))

    def _choose(self, path: _Path) -> tuple[Choice, Array]:
        """The best candidate, and for each unwatched column a claim that is over 1 if it would improve on that.

        A concave model is charged for the search for its columns. The Lasso, the better model of many small
        effects, is chosen if its estimated error is lower by a standard error.
        """
        best, charge = self._best_concave(path)
        w, penalty = path.concave.solutions[best], max(path.penalties[best], 1e-150)
        variance, n = path.concave.variances[best], self.curvature.n
        freedom = self._concave_freedom(w, penalty, variance)
        variance *= inflation(freedom, n) / inflation(path.concave.freedoms[best], n)
        deepest = _first_least(path.lasso.changes + 2 * path.lasso.sizes * path.lasso.variances)
        steps = np.array([path.concave.steps[best], path.lasso.steps[best], path.lasso.steps[deepest]])
        # The unwatched columns' gradients at the concave fit, at the Lasso that guided it, and at the deepest Lasso.
        outside, guiding, beyond = self._outside(steps)
        dense, score = self._best_lasso(path, deepest, beyond)
        if score < path.concave.changes[best] + 2 * freedom * variance:
            size = path.lasso.sizes[dense]
            return Choice(path.lasso.solutions[dense], size, size), beyond / path.penalties[dense]
        price = self._price(w) * np.sqrt(variance)
        if self._hides_many_effects(path, outside, variance):
            price = np.sqrt(variance)
        return Choice(w, freedom, charge), np.maximum(outside / min(price, penalty), guiding / penalty)

    def _hides_many_effects(self, path: _Path, outside: Array, variance: float) -> bool:
        """Whether the path ran out of columns, while the others' gradients are together too large to be noise."""
        others = self.curvature.n_usable - self.curvature.columns.size
        ran_out = path.lasso.sizes[-1] >= self._enough_columns()
        return bool(ran_out and outside @ outside > variance * (others + _SURE * np.sqrt(2 * others)))

    def _best_concave(self, path: _Path) -> tuple[int, float]:
        charges = self.curvature.search_charge(path.concave.sizes)
        # With few rows the search also lowers the estimate of the noise, by up to this much.
        n, variances = self.curvature.n, path.concave.variances
        searched = n * path.concave.mean_squares * np.expm1(2 * np.where(charges < n, charges / n, np.inf))
        best = _first_least(path.concave.changes + np.maximum(2 * charges * variances, searched), variances)
        return best, charges[best]

    def _best_lasso(self, path: _Path, deepest: int, outside: Array) -> tuple[int, float]:
        """The place and score of the best Lasso, counting the unwatched columns that would join it."""
        penalties, sizes = path.penalties[: deepest + 1], path.lasso.sizes[: deepest + 1]
        squares = np.sort(outside[outside > penalties[-1]] ** 2)
        joining = squares.size - np.searchsorted(squares, penalties**2, side="right")
        gains = np.append(0.0, np.cumsum(squares[::-1]))[joining] - joining * penalties**2
        if joining.any():  # a gradient is worth more, the less of its column the others leave unexplained
            some = np.arange(min(self.curvature.columns.size, 2 * _SPARE))
            gains *= statistics.median(np.sum(self.curvature.whitening(some) ** 2, axis=1).tolist())
        charges = sizes + joining + np.sqrt(2.0 * (sizes + joining)) + 1
        scores = path.lasso.changes[: deepest + 1] - gains
        scores += 2 * charges * path.lasso.variances[: deepest + 1]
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
