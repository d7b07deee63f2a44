"""The exact LARS path without a pass over X at each knot.

A stage follows some knots on the active columns and those nearest to joining. Correlations are linear
between knots, so the stage stands if no other column is over the penalty at any knot. One pass gives the
correlations at a few knots, the Cauchy-Schwarz inequality bounds them at the rest, and the few columns that
the bound cannot clear are checked one by one.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.path import pull
from sparsebench.engines.working_set import WorkingSet, largest
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.penalised.coordinate_descent import ROUNDING
from sparsebench.kernels.penalised.lars import follow_knots

_KNOTS, _ANCHORS = 60, 6  # in a stage


class Knot(NamedTuple):
    """A penalty at which the path bends, and the non-zero coefficients there."""

    alpha: float
    columns: Array
    coefs: Array


def lars_knots(design: Design, alpha_min: float, max_knots: int, lasso: bool, positive: bool) -> list[Knot]:
    """The knots from the largest useful penalty down to `alpha_min`: at most `max_knots` after the first."""
    correlations, working = design.z, WorkingSet(design)
    top = float(pull(correlations, positive).max())
    path, late = [Knot(max(top, alpha_min), working.columns, np.empty(0))], working.columns
    end = max(alpha_min, _least_alpha(design.norms, design.null))
    while path[-1].alpha > end and len(path) <= max_knots:
        last = path[-1]
        near = largest(pull(correlations, positive), last.columns.size + 4 * _KNOTS + design.n_features // 200)
        wanted = np.unique(np.concatenate([last.columns, near, late]))
        new = np.setdiff1d(wanted, working.columns, assume_unique=True)
        if working.size + new.size > 2 * wanted.size:
            working, new = WorkingSet(design), wanted
        if new.size:
            working.add(new)
        start = np.zeros(design.n_features)
        start[last.columns] = last.coefs
        start = start[working.columns]

        room = min(_KNOTS, max_knots + 1 - len(path))
        alphas, knots = np.empty(room), np.empty((room, working.size))
        factor = empty_factor(min(working.size, design.rows.size, last.columns.size + 4 * room))
        problem = working.gram(), working.correlate(design.target), start.copy(), (last.alpha, end)
        count = follow_knots(*problem, lasso, positive, factor, alphas, knots)
        if not count:
            break
        points, levels = np.vstack([start, knots[:count]]), np.append(last.alpha, alphas[:count])
        valid, over, correlations = _verify(working, points, levels, correlations, positive)
        late = over if valid else np.union1d(late, over)
        path += [Knot(float(alphas[i]), working.columns[knots[i] != 0], knots[i][knots[i] != 0]) for i in range(valid)]
    if path[-1].alpha <= end:
        path[-1] = path[-1]._replace(alpha=alpha_min)
    return path


def lars_knots_on_gram(
    gram: Array, z: Array, null: float, alpha_min: float, max_knots: int, lasso: bool, positive: bool
) -> list[Knot]:
    """`lars_knots`, from the Gram matrix of all columns, their products with the target, and its own square."""
    w, end = np.zeros(z.size), max(alpha_min, _least_alpha(gram.diagonal(), null))
    path = [Knot(max(float(pull(z, positive).max()), alpha_min), np.empty(0, np.int64), np.empty(0))]
    while path[-1].alpha > end and len(path) <= max_knots:
        room = min(_KNOTS, max_knots + 1 - len(path))
        alphas, knots = np.empty(room), np.empty((room, z.size))
        factor = empty_factor(min(z.size, path[-1].columns.size + 4 * room))
        count = follow_knots(gram, z, w, (path[-1].alpha, end), lasso, positive, factor, alphas, knots)
        if not count:
            break
        path += [Knot(float(alphas[i]), np.flatnonzero(knots[i]), knots[i][knots[i] != 0]) for i in range(count)]
    if path[-1].alpha <= end:
        path[-1] = path[-1]._replace(alpha=alpha_min)
    return path


def _least_alpha(norms: Array, null: float) -> float:
    """Below this, rounding would decide whether even the shortest column joins."""
    shortest = norms.min(initial=norms.max(), where=norms > 0)
    return 100 * ROUNDING * float(np.sqrt(null * max(shortest, 0.0)))


def _verify(
    working: WorkingSet, points: Array, alphas: Array, first: Array, positive: bool
) -> tuple[int, Array, Array]:
    """How many points after the first stand, the columns that spoil the rest, and the correlations at the last
    that stands."""
    design, count = working.design, len(points) - 1
    if working.size == np.count_nonzero(design.scale):
        return count, working.columns[:0], first
    residuals = design.target - working.fitted(points)
    anchors = np.unique(np.linspace(0, count, _ANCHORS + 1).round().astype(int))
    known = np.vstack([first, design.correlate(residuals[anchors[1:]])])
    shares = pull(known, positive) / alphas[anchors, None]
    suspect, lengths = np.zeros(design.n_features, bool), np.sqrt(design.norms)
    for k, (low, high) in enumerate(pairwise(anchors)):
        part = slice(low, high + 1)
        along = (alphas[part, None] - alphas[low]) / (alphas[high] - alphas[low])
        strays = residuals[part] - residuals[low] - along * (residuals[high] - residuals[low])
        slack = (np.linalg.norm(strays, axis=1) / alphas[part]).max()
        suspect |= np.maximum(shares[k], shares[k + 1]) + slack * lengths > 1
    suspect[working.columns] = False
    columns, spoilt = np.flatnonzero(suspect), []
    for some in np.array_split(columns, 1 + columns.size // 1000) if columns.size else []:
        others = WorkingSet(design)
        others.add(some)
        spoilt.append(pull(others.correlate(residuals[1:]), positive) > alphas[1:, None] * (1 + 1e-9))
    over = np.hstack(spoilt) if spoilt else np.zeros((count, 0), bool)
    if not over.any():
        return count, columns[:0], known[-1]
    valid = int(over.any(axis=1).argmax())
    urgent = largest(over.sum(axis=0) + 2.0 * count * over[valid], 4 * _KNOTS)
    return valid, columns[urgent], design.correlate(residuals[valid][None])[0]
