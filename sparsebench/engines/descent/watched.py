"""The watched-set engine: the dense engine's iterates, from a few passes over X.

Until the noise is fitted, almost every coefficient is negligible. So the descent runs on the Gram matrix of
a few watched columns, and the others are bounded afterwards along the whole path (see `Plan`). If they could
have added up to anything, those that grew first join the set and the descent starts again. The set may
double each time, so a few runs are enough.
"""

import numpy as np

from sparsebench.common import Array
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
from sparsebench.engines.threads import own_threads
from sparsebench.engines.working_set import WorkingSet, gram_limit, largest
from sparsebench.kernels.cholesky import TIE
from sparsebench.kernels.descent.greedy import cached
from sparsebench.kernels.descent.polyline import mark_corners
from sparsebench.kernels.descent.stopping import CONVERGED
from sparsebench.kernels.gradients import GramLoss

_FIRST = 64  # columns watched at the start
_USUAL_STEPS = 1000  # of one run with increasing steps
_LEFT = 0.5  # of the allowance, for those that stay unwatched after a failed check; the next run's path differs
_NEGLIGIBLE = 1e-5  # the most that unwatched coefficients may sum to, as a share of the largest
_NEGLIGIBLE_IN_SCORES = 0.01  # or, in iterates that are only scored, as a share of the least held-out residual
_SLACK = 2.0  # how far the logarithm of a bound may stray from linear between two checks
_CHECKS_PER_PASS = 12
_SMALL_CACHE = 2**22  # numbers that a greedy descent may keep, however small X is


def descend_watched(train: Design, holdout: Design | None, plan: Plan) -> Outcome:
    """`descend_dense`'s outcome, by whichever way is cheapest."""
    d, n, steps = train.n_features, train.rows.size, plan.stopping.max_iter
    cost = train.entries * n // train.X.shape[0]  # of a dense step; a watched one costs the set's size squared
    tall = d * d < cost and d < min(gram_limit(train), 4 * steps)
    if plan.greedy:
        return _descend_greedy(train, holdout, plan, tall)
    fallback = _descend_tall if tall else descend_dense
    affordable = int(np.sqrt((3 * cost if train.is_sparse else cost / 2) + 5 * d))
    limit = d // 2 if tall else min(gram_limit(train), d // 4, steps, affordable)
    # From a large start every coordinate counts at once.
    all_count = not plan.growth or plan.origin * d > 1e-4 * _NEGLIGIBLE * plan.w_max or (tall and d <= 5 * _FIRST)
    with own_threads(train.entries):
        outcome = None if all_count else _watch(train, holdout, plan, limit)
    return outcome or fallback(train, holdout, plan)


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
    sets = [WorkingSet(design) for design in (train, holdout) if design]
    watched = sets[0]
    # Where X is large, a run on this many columns costs less than the pass that would ask for them.
    cheap = int(np.sqrt(train.entries / _USUAL_STEPS))
    joining = largest(np.abs(train.z), max(_FIRST, min(cheap, limit // 2)))
    while watched.size + joining.size <= limit:
        for each in sets:
            each.add(joining)
        losses = [GramLoss(s.gram(), s.correlate(s.design.target), s.design.null) for s in sets]
        on_set = with_least_loss(plan, train, losses[0])
        outcome = run_descent(losses[0], losses[-1], losses[0].z, on_set, watched.size**2, watched.columns)
        room = max(min(max(watched.size, 2 * cheap), limit - watched.size), 1)
        joining = _overlooked(watched, outcome, plan, room)
        if not joining.size and outcome.status == CONVERGED:  # these columns have no more to give, but others may
            joining = _most_correlated(watched, outcome.w, room)
        if not joining.size:
            w, path = np.zeros(train.n_features), np.zeros((len(outcome.path), train.n_features))
            w[watched.columns], path[:, watched.columns] = outcome.w, outcome.path
            return outcome._replace(w=w, path=path)
    return None


def _most_correlated(watched: WorkingSet, w: Array, count: int) -> Array:
    """The unwatched columns that correlate most with the residual."""
    correlations = np.abs(watched.design.correlate((watched.design.target - watched.fitted(w))[None])[0])
    correlations[watched.columns] = 0.0
    return largest(correlations, count)


def _overlooked(watched: WorkingSet, outcome: Outcome, plan: Plan, room: int) -> Array:
    """Up to `room` unwatched columns that may have mattered, the earliest first; none if the run stands."""
    design, records, integrals = watched.design, outcome.records, outcome.integrals
    times, steps = records["time"], records["t"]
    # Coefficients must be right beside the returned ones up to their step, and beside the largest after it.
    largest_means = np.abs(np.diff(integrals, axis=0)).max(axis=1) / np.diff(times)
    peak, returned = largest_means.max(initial=0.0), np.abs(outcome.w).max()
    allowed = _NEGLIGIBLE * np.minimum(np.where(steps <= outcome.t, returned, max(peak, returned)), plan.w_max)
    if plan.stopping.held_out and not plan.keep_path:  # past the best step, noise wakes columns by the thousand
        in_scores = _NEGLIGIBLE_IN_SCORES * np.sqrt(max(records["score"].min(), 0.0) / design.norms.max())
        allowed = np.where(steps > outcome.t, np.maximum(allowed, in_scores), allowed)
    # An unwatched coordinate must also stay small enough to keep doubling its step, as the bound assumes.
    rate = np.diff(times, prepend=0) / np.maximum(np.diff(steps, prepend=0), 1) / plan.step_size
    allowed = np.minimum(allowed, plan.w_max / (8 * np.maximum(rate, 1)))
    headroom = np.log(np.maximum(allowed, 1e-300)) - np.log(max(plan.origin, 1e-300)) - _SLACK

    checks = _corners(times, integrals, watched.gram(), plan.growth * np.sqrt(design.norms.max()), steps == outcome.t)
    urgency = np.zeros(design.n_features)
    for start in range(0, len(checks), _CHECKS_PER_PASS):
        batch = checks[start : start + _CHECKS_PER_PASS]
        sums = np.outer(times[batch], design.target) - watched.fitted(integrals[batch])
        for check, growth in zip(batch, plan.growth * np.abs(design.correlate(sums)), strict=True):
            growth[watched.columns] = growth[design.scale == 0] = -np.inf
            shares = np.exp(np.minimum(growth - headroom[check], 50))
            if shares.sum() > 1:
                near = largest(growth, room, above=headroom[check] + np.log(_level_left(shares)))
                urgency[near] = np.maximum(urgency[near], len(steps) - check + np.tanh(growth[near] / 1e3) + 1)
        if np.count_nonzero(urgency) >= room:
            break
    return largest(urgency, room)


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
