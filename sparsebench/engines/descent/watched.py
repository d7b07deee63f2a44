"""The watched-set engine: the dense engine's iterates, from a few passes over X.

Until the noise is fitted, almost every coefficient is negligible. So the descent runs on the Gram matrix of
a few watched columns, and the others are bounded afterwards along the whole path (see `Plan`). If they could
have added up to anything, those that grew first join the set and the descent starts again. The set may
double each time, so a few runs are enough. A run in which nothing rises goes to `descend_dormant` instead.
"""

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.descent.dormant import descend_dormant, dormant_error
from sparsebench.engines.descent.loop import (
    Outcome,
    Plan,
    descend_dense,
    gram_loss,
    run_descent,
    whole_loss,
    with_least_loss,
)
from sparsebench.engines.design import Design
from sparsebench.engines.growth import grow_and_check
from sparsebench.engines.threads import own_threads
from sparsebench.engines.working_set import WorkingSet, gram_limit, largest
from sparsebench.kernels.cholesky import TIE
from sparsebench.kernels.descent.greedy import cached
from sparsebench.kernels.descent.polyline import mark_corners
from sparsebench.kernels.descent.stopping import CONVERGED, DIVERGED
from sparsebench.kernels.gradients import GramLoss

_FIRST = 64  # columns watched at the start
_FEW_COLUMNS = 320  # on tall data, the Gram matrix of so many costs less than finding out which to watch
_USUAL_STEPS = 1000  # of one run with increasing steps
_LEFT = 0.5  # of the allowance, for those that stay unwatched after a failed check; the next run's path differs
_NEGLIGIBLE = 1e-5  # the most that unwatched coefficients may sum to, as a share of the largest
_NEGLIGIBLE_IN_SCORES = 0.01  # or, in iterates that are only scored, as a share of the least held-out residual
_SLACK = 2.0  # how far the logarithm of a bound may stray from linear between two checks
_CHECKS_PER_PASS = 12
_SMALL_CACHE = 2**22  # numbers that a greedy descent may keep, however small X is


def descend_watched(train: Design, holdout: Design | None, plan: Plan) -> Outcome:
    """`descend_dense`'s outcome, by whichever way is cheapest."""
    d, steps = train.n_features, plan.stopping.max_iter
    tall = d * d < _dense_step_cost(train) and d < min(gram_limit(train), 4 * steps)
    if plan.greedy:
        return _descend_greedy(train, holdout, plan, tall)
    outcome = None
    if _starts_negligible(plan, d) and not (tall and d <= _FEW_COLUMNS):
        with own_threads(train.entries):
            outcome = _watch(train, holdout, plan, limit=d // 2 if tall else _affordable_size(train, steps))
    return outcome or (_descend_tall if tall else descend_dense)(train, holdout, plan)


def _dense_step_cost(train: Design) -> int:
    """The numbers that a dense step reads. A watched one reads the set's size squared."""
    return train.entries * train.rows.size // train.X.shape[0]


def _starts_negligible(plan: Plan, n_features: int) -> bool:
    """Whether the rule has a bound, and room to grow under it. From a large start every coordinate counts at once."""
    return plan.growth > 0 and plan.origin * n_features <= 1e-4 * _NEGLIGIBLE * plan.w_max


def _affordable_size(train: Design, steps: int) -> int:
    """The most columns for which watching is cheaper than the dense engine."""
    d, cost = train.n_features, _dense_step_cost(train)
    by_step = int(np.sqrt((3 * cost if train.is_sparse else cost / 2) + 5 * d))
    by_run = int(np.sqrt(d * steps)) // 2  # their Gram matrix takes an eighth of the products of all dense steps
    return min(gram_limit(train), d // 4, by_step, by_run)


def _descend_greedy(train: Design, holdout: Design | None, plan: Plan, tall: bool) -> Outcome:
    d, loss_of = train.n_features, gram_loss if tall else whole_loss
    affordable = max(train.entries // 4, _SMALL_CACHE) // d
    slots = d if tall else min(d, plan.stopping.max_iter, max(affordable, 32))
    inner = loss_of(train)
    plan = with_least_loss(plan, train, inner if isinstance(inner, GramLoss) else None)
    loss = cached(inner, train.z, train.null, slots, train.dtype)
    return run_descent(loss, loss_of(holdout) if holdout else loss, train.z, plan, train.entries // 10)


def _descend_tall(train: Design, holdout: Design | None, plan: Plan) -> Outcome:
    loss = gram_loss(train)
    plan = with_least_loss(plan, train, loss)
    return run_descent(loss, gram_loss(holdout) if holdout else loss, train.z, plan, loss.gram.size)


def _watch(train: Design, holdout: Design | None, plan: Plan, limit: int) -> Outcome | None:
    """None if more than `limit` columns need watching."""
    search = _WatchedSearch(train, holdout, plan, limit)
    first = search.first_columns()
    if first.size <= limit:
        grow_and_check(search, first)
    return search.outcome


class _WatchedSearch:
    """The `Search` for a set of columns on which the descent is that on all of them."""

    def __init__(self, train: Design, holdout: Design | None, plan: Plan, limit: int) -> None:
        self.train, self.holdout, self.plan, self.limit = train, holdout, plan, limit
        self.sets = [WorkingSet(design) for design in (train, holdout) if design]  # the same columns, on each side
        self.watched = self.sets[0]
        # Where X is large, a run on this many columns costs less than the pass that would ask for them.
        self.cheap_size = int(np.sqrt(train.entries / _USUAL_STEPS))
        self.outcome: Outcome | None = None  # on all columns, once a run stands

    def first_columns(self) -> Array:
        """Those that correlate most with y."""
        return largest(np.abs(self.train.z), max(_FIRST, min(self.cheap_size, self.limit // 2)))

    def grow(self, wanted: Array) -> None:
        for each in self.sets:
            each.add(wanted)

    def fit(self) -> Outcome:
        """The whole descent, from its start."""
        losses = [GramLoss(each.gram(), each.correlate(each.design.target), each.design.null) for each in self.sets]
        training, scoring = losses[0], losses[-1]
        plan = with_least_loss(self.plan, self.train, training)
        return run_descent(training, scoring, training.z, plan, self.watched.size**2, self.watched.columns)

    def check(self, run: Outcome) -> Array | None:
        """The search also ends, with no outcome, if the set would outgrow its limit."""
        size = self.watched.size
        room = max(min(max(size, 2 * self.cheap_size), self.limit - size), 1)
        missing = _overlooked(self.watched, run, self.plan, room)
        if not missing.size and run.status == CONVERGED:  # these columns have no more to give, but others may
            missing = _most_correlated(self.watched, run.w, room)
        if not missing.size:
            self.outcome = self._on_all_columns(run)
            return None
        if self._is_dormant(run):
            whole = descend_dormant(self.train, self.holdout, self.plan)
            if self._is_dormant(whole):  # with more columns it may have run for longer
                self.outcome = whole
                return None
        return missing if size + missing.size <= self.limit else None

    def describe(self) -> str:
        return f"starting again, since {self.watched.size} watched columns were too few"

    def _is_dormant(self, run: Outcome) -> bool:
        """Whether it ended before any coefficient, watched or not, could have changed the residual."""
        ended_at = run.records["time"][-1]
        return run.status != DIVERGED and dormant_error(self.train, self.plan, ended_at) <= _NEGLIGIBLE

    def _on_all_columns(self, run: Outcome) -> Outcome:
        d, columns = self.train.n_features, self.watched.columns
        w, path = np.zeros(d), np.zeros((len(run.path), d))
        w[columns], path[:, columns] = run.w, run.path
        return run._replace(w=w, path=path)


def _most_correlated(watched: WorkingSet, w: Array, count: int) -> Array:
    """The unwatched columns that correlate most with the residual."""
    correlations = np.abs(watched.design.correlate((watched.design.target - watched.fitted(w))[None])[0])
    correlations[watched.columns] = 0.0
    return largest(correlations, count)


def _overlooked(watched: WorkingSet, run: Outcome, plan: Plan, room: int) -> Array:
    """Up to `room` unwatched columns that may have mattered, the earliest first; none if the run stands."""
    design, times, steps = watched.design, run.records["time"], run.records["t"]
    headroom = np.log(np.maximum(_allowance(design, run, plan), 1e-300)) - np.log(max(plan.origin, 1e-300)) - _SLACK
    checks = _corners(times, run.integrals, watched.gram(), plan.growth * np.sqrt(design.norms.max()), steps == run.t)
    priority = np.zeros(design.n_features)
    for start in range(0, len(checks), _CHECKS_PER_PASS):
        batch = checks[start : start + _CHECKS_PER_PASS]
        for record, exponents in zip(batch, _exponents(watched, run, plan, batch), strict=True):
            over = _over_allowance(exponents, headroom[record], room)
            earliness, tie_break = len(steps) - record, np.tanh(exponents[over] / 1e3)  # the second is under 1
            priority[over] = np.maximum(priority[over], earliness + tie_break + 1)
        if np.count_nonzero(priority) >= room:
            break
    return largest(priority, room)


def _allowance(design: Design, run: Outcome, plan: Plan) -> Array:
    """What the unwatched coefficients may sum to, at each record."""
    times, steps = run.records["time"], run.records["t"]
    # Coefficients must be right beside the returned ones up to their step, and beside the largest after it.
    largest_means = np.abs(np.diff(run.integrals, axis=0)).max(axis=1) / np.diff(times)
    peak, returned = largest_means.max(initial=0.0), np.abs(run.w).max()
    allowed = _NEGLIGIBLE * np.minimum(np.where(steps <= run.t, returned, max(peak, returned)), plan.w_max)
    if plan.stopping.held_out and not plan.keep_path:  # past the best step, noise wakes columns by the thousand
        in_scores = _NEGLIGIBLE_IN_SCORES * np.sqrt(max(run.records["score"].min(), 0.0) / design.norms.max())
        allowed = np.where(steps > run.t, np.maximum(allowed, in_scores), allowed)
    # An unwatched coordinate must also stay small enough to keep doubling its step, as the bound assumes.
    multiplier = np.diff(times, prepend=0) / np.maximum(np.diff(steps, prepend=0), 1) / plan.step_size
    return np.minimum(allowed, plan.w_max / (8 * np.maximum(multiplier, 1)))


def _exponents(watched: WorkingSet, run: Outcome, plan: Plan, records: Array) -> Array:
    """For each of these records, the exponent in the bound on each unwatched coefficient. It takes one pass."""
    design = watched.design
    summed_residuals = np.outer(run.records["time"][records], design.target) - watched.fitted(run.integrals[records])
    exponents = plan.growth * np.abs(design.correlate(summed_residuals))
    exponents[:, watched.columns] = exponents[:, design.scale == 0] = -np.inf
    return exponents


def _over_allowance(exponents: Array, headroom: float, room: int) -> Array:
    """Up to `room` columns without which the rest would be well within the allowance; none if all are within it.

    `headroom` is the exponent at which one column would use it up.
    """
    shares = np.exp(np.minimum(exponents - headroom, 50))
    if shares.sum() <= 1:
        return np.empty(0, np.int64)
    return largest(exponents, room, above=headroom + np.log(_level_left(shares)))


def _level_left(shares: Array) -> float:
    """A level such that the shares under it sum to at most `_LEFT`, which they exceed in all."""
    floor = _LEFT / shares.size
    ranked = np.sort(shares[shares > floor])
    fitting = np.searchsorted(np.cumsum(ranked), _LEFT - shares[shares <= floor].sum())
    return float(ranked[fitting] * (1 - TIE))


def _corners(times: Array, integrals: Array, gram: Array, norm: float, forced: Array) -> Array:
    """Records between which the summed residual is so nearly linear that no bound strays by `_SLACK`.

    That follows from its distance to the line, by the Cauchy-Schwarz inequality.
    """
    is_corner = forced.copy()
    is_corner[[0, -1]] = True
    mark_corners(np.ascontiguousarray(times), integrals, integrals @ gram, _SLACK / norm, is_corner)
    return np.flatnonzero(is_corner)[1:]
