"""Coordinate descent on an `Objective`, stopped on the duality gap."""

from typing import Any

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.cholesky import DEPENDENT, Factor, append, remove, settle, solve_lower, solve_upper
from sparsebench.kernels.coordinates import GramView, correlation, loss, move
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.penalised.objective import Objective, best_coordinate, duality_gap, penalty_value, violation
from sparsebench.kernels.vectors import add, assign, dot, subtract_product

MEMORY = 6  # sweeps that one Anderson extrapolation combines


@helper
def _sweep(view: Any, objective: Objective, w: Array, order: Array) -> None:
    for j in order:
        old = w[j]
        new = best_coordinate(objective, j, old, correlation(view, j))
        if abs(new - old) > 1e-15 * abs(old):
            move(view, j, new - old)
            w[j] = new


@helper
def select_active(objective: Objective, w: Array, c: Array, order: Array) -> Array:
    """The coordinates that are non-zero or would become so."""
    count = 0
    for j in range(w.size):
        if w[j] != 0.0 or violation(objective, j, c[j]) > 0.0:
            order[count] = j
            count += 1
    return order[:count]


@kernel
def solve_by_columns(
    view: Any, objective: Objective, w: Array, c: Array, max_iter: int, factor: Factor
) -> tuple[int, float]:
    """Update w, the view's state and the correlations c. Returns the iterations taken and the gap.

    An iteration is a few sweeps over the active coordinates and an Anderson extrapolation of them
    (Bertrand and Massias, 2021), which `factor` has room for.
    """
    order = np.empty(w.size, np.int64)
    points, saved = np.empty((MEMORY + 1, w.size)), np.empty(view.state.size)
    iteration, last, goal, active = 0, np.inf, np.inf, order[:0]
    while True:
        for j in range(w.size):
            c[j] = 0.0
        for j in active:
            c[j] = correlation(view, j)
        gap = duality_gap(objective, w, c, loss(view, w))
        if gap <= goal or iteration == max_iter:  # only now is it worth looking at the other coordinates
            for j in range(w.size):
                if c[j] == 0.0:
                    c[j] = correlation(view, j)
            gap = duality_gap(objective, w, c, loss(view, w))
            if gap <= objective.tol or iteration == max_iter:
                return iteration, gap
            goal = max(0.03 * gap, objective.tol)
        active = select_active(objective, w, c, order)
        easy = iteration == 0 or gap * (gap / last) ** 0.5 < objective.tol
        for k in range(2 if easy else MEMORY + 1):
            _sweep(view, objective, w, active)
            assign(points[k], w)
        if not easy:
            _extrapolate(view, objective, w, points, saved, factor)
            _sweep(view, objective, w, active)
        iteration, last = iteration + 1, gap


@helper
def _extrapolate(view: Any, objective: Objective, w: Array, points: Array, saved: Array, factor: Factor) -> None:
    """Move to the affine combination of the last points whose steps cancel best, if that is better.

    The state follows by ordinary moves: in the same combination of states, large weights would magnify rounding.
    """
    steps, products = np.empty((MEMORY, w.size)), np.empty((MEMORY, MEMORY))
    for k in range(MEMORY):
        assign(steps[k], points[k + 1])
        add(steps[k], -1.0, points[k])
        for m in range(k + 1):
            products[k, m] = products[m, k] = dot(steps[k], steps[m])
    factor.size[0] = 0
    for k in range(MEMORY - 1, -1, -1):
        append(factor, products, k)
    weights = np.ones(factor.size[0])
    solve_lower(factor, weights)
    total = dot(weights, weights)
    solve_upper(factor, weights)
    before = objective_value(view, objective, w)
    for i in range(weights.size):
        k, weight = factor.members[i] + 1, weights[i] / total
        if k < MEMORY:
            for j in range(w.size):
                w[j] += weight * (points[k, j] - points[MEMORY, j])
    assign(saved, view.state)
    for j in range(w.size):
        if w[j] * points[MEMORY, j] <= 0.0:  # a coefficient may reach zero, but not cross it
            w[j] = 0.0
        if w[j] != points[MEMORY, j]:
            move(view, j, w[j] - points[MEMORY, j])
    if not objective_value(view, objective, w) < before:
        assign(w, points[MEMORY])
        assign(view.state, saved)


@kernel
def follow_line(view: Any, w: Array, previous: Array, share: float) -> None:
    """Go on by `share` of the way from `previous` to w. A coefficient may reach zero, but not cross it."""
    for j in range(w.size):
        if w[j] != 0.0:
            new = w[j] + share * (w[j] - previous[j])
            new = new if new * w[j] > 0.0 else 0.0
            move(view, j, new - w[j])
            w[j] = new


@kernel
def objective_value(view: Any, objective: Objective, w: Array) -> float:
    """The objective at w."""
    return 0.5 * loss(view, w) + penalty_value(objective, w)


@kernel
def gap_and_value(view: GramView, objective: Objective, w: Array) -> tuple[float, float]:
    """The duality gap and the objective at w."""
    return duality_gap(objective, w, view.state, loss(view, w)), objective_value(view, objective, w)


@kernel
def solve_by_gram(
    view: GramView, objective: Objective, w: Array, max_iter: int, factor: Factor, earlier: int, most: int
) -> tuple[int, float]:
    """Update w and the view's state. Returns the iterations taken and the gap.

    An iteration is a few sweeps, which find the support, or one sweep and an exact solve on the support.
    The exact solve waits until sweeping has cost as much as bringing `factor` up to date would;
    the `earlier` iterations on this problem count towards that. If the support then has more than
    `most` columns, it returns early. Any l2 penalty must be part of the Gram matrix.
    """
    p, c = w.size, view.state
    order, sign, member = np.empty(p, np.int64), np.empty(p), np.empty(p)
    iteration, credit = 0, 4.0 * (1 + earlier)
    while True:
        gap = duality_gap(objective, w, c, loss(view, w))
        if gap <= objective.tol or iteration == max_iter:
            return iteration, gap
        if iteration > 0 or factor.size[0] == 0:
            _sweep(view, objective, w, select_active(objective, w, c, order))
        iteration += 1
        support, changes = 0, 0
        for j in range(p):
            member[j] = 0.0
            support += w[j] != 0.0
        for i in range(factor.size[0]):
            member[factor.members[i]] = 1.0
        for j in range(p):
            changes += (w[j] != 0.0) != (member[j] == 1.0)
        if changes * support <= 3.0 * credit * p:
            if support > most:
                return iteration, duality_gap(objective, w, c, loss(view, w))
            _solve_on_support(view, objective, w, factor, member, sign)
        else:
            active = select_active(objective, w, c, order)
            for _ in range(3):
                _sweep(view, objective, w, active)
            credit += 4.0


@helper
def _solve_on_support(
    view: GramView, objective: Objective, w: Array, factor: Factor, member: Array, sign: Array
) -> None:
    for i in range(factor.size[0] - 1, -1, -1):
        if w[factor.members[i]] == 0.0:
            remove(factor, i)
    for j in range(w.size):
        while w[j] != 0.0 and member[j] == 0.0 and not append(factor, view.gram, j):
            _exchange(view, factor, objective, w, j)
    shifted = member  # which is no longer needed
    for j in range(w.size):
        sign[j] = 1.0 if w[j] > 0.0 else -1.0
        shifted[j] = view.z[j] - objective.alpha * objective.l1[j] * sign[j]
    settle(factor, shifted, 0.0, sign, w)
    subtract_product(view.state, view.z, view.gram, w)


@helper
def _exchange(view: GramView, factor: Factor, objective: Objective, w: Array, j: int) -> None:
    """Column j is a combination of the members, or all but. Trade one for the other, downhill, until one is zero.

    If no coefficient ever reaches zero that way, it is j that goes.
    """
    k, members, share, c = factor.size[0], factor.members, factor.work[0], view.state
    solve_upper(factor, share)
    alpha, l1 = objective.alpha, objective.l1
    slope = np.copysign(alpha * l1[j], w[j]) - c[j]
    for i in range(k):
        m = members[i]
        slope -= share[i] * (np.copysign(alpha * l1[m], w[m]) - c[m])
    way = -w[j] if abs(slope) <= 1e-9 * alpha * l1[j] else -slope
    step, blocker = (-w[j] if way * w[j] < 0.0 else np.inf), -1
    for i in range(k):
        reach, m = w[members[i]] / share[i], members[i]
        is_part = share[i] ** 2 * view.gram[m, m] > DEPENDENT * view.gram[j, j]
        if reach * way >= 0.0 and abs(reach) < abs(step) and is_part:
            step, blocker = reach, i
    if np.isinf(step):
        step = -w[j]
    w[j] += step
    for i in range(k):
        w[members[i]] -= step * share[i]
    if blocker >= 0:
        w[members[blocker]] = 0.0
        remove(factor, blocker)
