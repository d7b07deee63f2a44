"""The exact LARS path without a pass over X at each knot.

A stage follows some knots on the active columns and those nearest to entering. Correlations are linear
between knots, so the stage stands if no other column is over the penalty at any knot. One pass gives the
correlations at a few knots, the Cauchy-Schwarz inequality bounds them at the rest, and the few columns that
the bound cannot clear are checked one by one.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.growth import grow_and_check
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.working_set import WorkingSet, largest
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.penalised.lars import follow_knots
from sparsebench.kernels.penalised.objective import ROUNDING

_KNOTS = 60  # in a stage
_EXACT_KNOTS = 6  # of a stage, at which the correlations of all columns are computed
_SPARE_COLUMNS = 4  # that are at hand for each knot, since it is not known which will enter
_SUSPECTS_AT_ONCE = 1000  # columns copied out of X to be checked
_ROUNDING_MARGIN = 1e-9  # the share of alpha by which rounding alone may put a correlation over it
_NO_COLUMNS = np.empty(0, np.int64)


class Knot(NamedTuple):
    """A penalty at which the path bends, and the non-zero coefficients there."""

    alpha: float
    columns: Array
    coefs: Array


class _Stage(NamedTuple):
    """The last knot of the path so far, and those that would follow it if there were no other columns."""

    columns: Array
    alphas: Array
    coefs: Array  # a row for each alpha

    @property
    def n_new(self) -> int:
        return self.alphas.size - 1


def lars_knots(design: Design, alpha_min: float, max_knots: int, lasso: bool, positive: bool) -> list[Knot]:
    """The knots from the largest useful penalty down to `alpha_min`: at most `max_knots` after the first."""
    path = _Path(design.z, _least_alpha(design.norms, design.null), alpha_min, max_knots, lasso, positive)
    if not path.is_complete():
        search = _LarsSearch(design, path)
        grow_and_check(search, search.next_columns())
    return path.result()


def lars_knots_on_gram(
    gram: Array, z: Array, null: float, alpha_min: float, max_knots: int, lasso: bool, positive: bool
) -> list[Knot]:
    """`lars_knots`, from the Gram matrix of all columns, their products with the target, and its own square."""
    path = _Path(z, _least_alpha(gram.diagonal(), null), alpha_min, max_knots, lasso, positive)
    while not path.is_complete():
        stage = path.follow(np.arange(z.size), gram, z, highest_rank=z.size)
        if not stage.n_new:
            break
        path.extend(stage, stage.n_new)
    return path.result()


def _least_alpha(norms: Array, null: float) -> float:
    """Below this, rounding would decide whether even the shortest column enters."""
    shortest = norms.min(initial=norms.max(), where=norms > 0)
    return 100 * ROUNDING * float(np.sqrt(null * max(shortest, 0.0)))


class _Path:
    """The knots that stand, and the rules by which the path goes on and ends."""

    def __init__(
        self, z: Array, least_alpha: float, alpha_min: float, max_knots: int, lasso: bool, positive: bool
    ) -> None:
        self.n_features, self.alpha_min, self.end = z.size, alpha_min, max(alpha_min, least_alpha)
        self.max_knots, self.lasso, self.penalty = max_knots, lasso, Penalty(positive=positive)
        self.knots = [Knot(max(float(self.penalty.entry_levels(z).max()), alpha_min), _NO_COLUMNS, np.empty(0))]

    def is_complete(self) -> bool:
        return self.knots[-1].alpha <= self.end or len(self.knots) > self.max_knots

    def follow(self, columns: Array, gram: Array, z: Array, highest_rank: int) -> _Stage:
        """The next stage on these columns, which include the active ones. `gram` and `z` are theirs."""
        last, room = self.knots[-1], min(_KNOTS, self.max_knots + 1 - len(self.knots))
        start = np.zeros(self.n_features)
        start[last.columns] = last.coefs
        alphas, coefs = np.empty(room + 1), np.empty((room + 1, columns.size))
        alphas[0], coefs[0] = last.alpha, start[columns]
        factor = empty_factor(min(highest_rank, last.columns.size + _SPARE_COLUMNS * room))
        w, positive = start[columns], self.penalty.positive
        n_new = follow_knots(gram, z, w, last.alpha, self.end, self.lasso, positive, factor, alphas[1:], coefs[1:])
        return _Stage(columns, alphas[: n_new + 1], coefs[: n_new + 1])

    def extend(self, stage: _Stage, count: int) -> None:
        """Append the first `count` new knots of the stage."""
        for alpha, coefs in zip(stage.alphas[1 : count + 1], stage.coefs[1:], strict=False):
            active = coefs != 0
            self.knots.append(Knot(float(alpha), stage.columns[active], coefs[active]))

    def result(self) -> list[Knot]:
        """The knots. A path that has come down to rounding error is constant from there to `alpha_min`."""
        *earlier, last = self.knots
        return [*earlier, last._replace(alpha=self.alpha_min) if last.alpha <= self.end else last]


class _LarsSearch:
    """The `Search` that extends a path a stage at a time."""

    def __init__(self, design: Design, path: _Path) -> None:
        self.design, self.path, self.working = design, path, WorkingSet(design)
        self.correlations = design.z  # of all columns with the residual, at the last knot
        self.violators = _NO_COLUMNS  # those that have spoilt a stage, since the path last got further

    def next_columns(self) -> Array:
        """The active columns, those nearest to entering, and the violators."""
        active = self.path.knots[-1].columns
        count = active.size + _SPARE_COLUMNS * _KNOTS + self.design.n_features // 200
        nearest = largest(self.path.penalty.entry_levels(self.correlations), count)
        return np.unique(np.concatenate([active, nearest, self.violators]))

    def grow(self, wanted: Array) -> None:
        """Add those that are missing. A set of which most would be unwanted is started afresh."""
        new = np.setdiff1d(wanted, self.working.columns, assume_unique=True)
        if self.working.size + new.size > 2 * wanted.size:
            self.working, new = WorkingSet(self.design), wanted
        if new.size:
            self.working.add(new)

    def fit(self) -> _Stage:
        working, design = self.working, self.design
        highest_rank = min(working.size, design.rows.size)
        return self.path.follow(working.columns, working.gram(), working.correlate(design.target), highest_rank)

    def check(self, stage: _Stage) -> Array | None:
        if not stage.n_new:
            return None
        n_valid, violators = self._verify(stage)
        self.path.extend(stage, n_valid)
        self.violators = violators if n_valid else np.union1d(self.violators, violators)
        return None if self.path.is_complete() else self.next_columns()

    def describe(self) -> str:
        last = self.path.knots[-1]
        return f"knot {len(self.path.knots) - 1}, alpha {last.alpha:.3g}, {last.columns.size} active columns"

    def _verify(self, stage: _Stage) -> tuple[int, Array]:
        """How many new knots stand, and the columns that spoil the rest. `correlations` moves on to the last that
        stands."""
        design = self.design
        if self.working.size == np.count_nonzero(design.scale):
            return stage.n_new, _NO_COLUMNS
        residuals = design.target - self.working.fitted(stage.coefs)
        exact = np.unique(np.linspace(0, stage.n_new, _EXACT_KNOTS + 1).round().astype(int))
        correlations = np.vstack([self.correlations, design.correlate(residuals[exact[1:]])])
        suspects = self._suspects(stage.alphas, residuals, exact, correlations)
        violations = self._violations(suspects, stage.alphas[1:], residuals[1:])
        if not violations.any():
            self.correlations = correlations[-1]
            return stage.n_new, _NO_COLUMNS

        n_valid = int(violations.any(axis=1).argmax())
        self.correlations = design.correlate(residuals[n_valid][None])[0]
        priority = violations.sum(axis=0).astype(float)
        priority[violations[n_valid]] += 2 * stage.n_new  # those that spoil the very next knot come before all others
        return n_valid, suspects[largest(priority, _SPARE_COLUMNS * _KNOTS)]

    def _suspects(self, alphas: Array, residuals: Array, exact: Array, correlations: Array) -> Array:
        """The columns outside the set that may be over the penalty at some knot, given their `correlations` at the
        `exact` ones."""
        shares = self.path.penalty.entry_levels(correlations) / alphas[exact, None]
        suspect, lengths = np.zeros(self.design.n_features, bool), np.sqrt(self.design.norms)
        for k, (first, last) in enumerate(pairwise(exact)):
            between = slice(first, last + 1)
            along = (alphas[between, None] - alphas[first]) / (alphas[last] - alphas[first])
            off_line = residuals[between] - residuals[first] - along * (residuals[last] - residuals[first])
            slack = (np.linalg.norm(off_line, axis=1) / alphas[between]).max()
            suspect |= np.maximum(shares[k], shares[k + 1]) + slack * lengths > 1
        suspect[self.working.columns] = False
        return np.flatnonzero(suspect)

    def _violations(self, columns: Array, alphas: Array, residuals: Array) -> Array:
        """For each knot and each of these columns, whether it is over the penalty by more than rounding."""
        over = np.empty((alphas.size, columns.size), bool)
        for start in range(0, columns.size, _SUSPECTS_AT_ONCE):
            part, some = slice(start, start + _SUSPECTS_AT_ONCE), WorkingSet(self.design)
            some.add(columns[part])
            levels = self.path.penalty.entry_levels(some.correlate(residuals))
            over[:, part] = levels > alphas[:, None] * (1 + _ROUNDING_MARGIN)
        return over
