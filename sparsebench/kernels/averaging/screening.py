"""Exponential screening (Rigollet and Tsybakov, 2011): least squares on every pattern of columns, averaged."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.cholesky import DEPENDENT, Factor, append, remove, solve_lower, solve_upper
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.vectors import dot, fill


class Patterns(NamedTuple):
    """A pattern's log weight is `sharpness` times the loss that it explains, less half its size, plus
    `prior[its size]`. Larger patterns than `prior` lists have no weight."""

    z: Array
    norms: Array
    sharpness: float
    prior: Array


class GramRows(NamedTuple):
    """`rows[slot[j]]` is row j of the Gram matrix, unless `slot[j]` is -1."""

    rows: Array
    slot: Array


class Visits(NamedTuple):
    """Sums over the steps of a walk."""

    coef: Array
    columns: Array  # the steps in which each column was in the pattern
    sizes: Array  # the steps at each size
    explained: Array  # one number


@helper
def _fit(factor: Factor, z: Array, out: Array) -> float:
    """Least squares on the members, in their order. Returns the loss that they explain."""
    k = factor.size[0]
    for i in range(k):
        out[i] = z[factor.members[i]]
    solve_lower(factor, out)
    explained = dot(out[:k], out)
    solve_upper(factor, out)
    return explained


@kernel
def nested_fits(gram: Array, z: Array, factor: Factor) -> Array:
    """The loss explained by the first 0, 1, 2, ... columns, leaving out any that depend on earlier ones."""
    for j in range(z.size):
        append(factor, gram, j)
    k = factor.size[0]
    parts, explained = np.empty(k), np.zeros(k + 1)
    for i in range(k):
        parts[i] = z[factor.members[i]]
    solve_lower(factor, parts)
    for i in range(k):
        explained[i + 1] = explained[i] + parts[i] ** 2
    return explained


@kernel
def enumerate_patterns(patterns: Patterns, gram: Array, factor: Factor, mean: Array) -> float:
    """The exact weighted mean, visiting the patterns depth first. Returns the log of their summed weight."""
    d, coef, following = mean.size, np.empty(mean.size), 0
    top, mass = patterns.prior[0], 1.0
    while following < d or factor.size[0]:
        if following == d:
            factor.size[0] -= 1
            following = factor.members[factor.size[0]] + 1
            continue
        if append(factor, gram, following):
            k = factor.size[0]
            level = patterns.sharpness * _fit(factor, patterns.z, coef) - k / 2 + patterns.prior[k]
            if level > top:
                mass *= np.exp(top - level)
                for j in range(d):
                    mean[j] *= np.exp(top - level)
                top = level
            weight = np.exp(level - top)
            mass += weight
            for i in range(k):
                mean[factor.members[i]] += weight * coef[i]
        following += 1
    for j in range(d):
        mean[j] /= mass
    return top + np.log(mass)


@helper
def _gain_of_leaving(factor: Factor, coef: Array, place: int, work: Array) -> float:
    """The change in the explained loss, which is negative, if the member at `place` left."""
    k = factor.size[0]
    fill(work[:k], 0.0)
    work[place] = 1.0
    solve_lower(factor, work)
    return -(coef[place] ** 2) / dot(work[:k], work)


@helper
def _gain_of_joining(patterns: Patterns, gram: GramRows, factor: Factor, coef: Array, j: int, column: Array) -> float:
    """The same if column j joined, or -inf if it depends on the members. `column` gets its part of the factor."""
    k = factor.size[0]
    for i in range(k):
        column[i] = gram.rows[gram.slot[factor.members[i]], j]
    correlation = patterns.z[j] - dot(column[:k], coef)
    solve_lower(factor, column)
    pivot = patterns.norms[j] - dot(column[:k], column)
    if pivot <= 10.0 * DEPENDENT * patterns.norms[j]:
        return -np.inf
    column[k] = np.sqrt(pivot)
    return correlation * correlation / pivot


@kernel
def walk_patterns(
    patterns: Patterns, gram: GramRows, factor: Factor, flips: Array, thresholds: Array, visits: Visits
) -> int:
    """Metropolis steps. Each proposes to flip one column, and does if the gain in log weight exceeds its threshold.

    Returns the steps taken, early if the factor is full or a column has joined whose Gram row is missing.
    """
    members, prior, room = factor.members, patterns.prior, factor.R.shape[0]
    step, coef, column = 0, np.empty(room), np.empty(room)
    while step < flips.size:
        k = factor.size[0]
        if k + 1 == room or (k > 0 and gram.slot[members[k - 1]] < 0):
            break
        explained = _fit(factor, patterns.z, coef)
        began, place, accepted = step, k, False
        while step < flips.size and not accepted:
            place, change = k, -np.inf
            for i in range(k):
                place = i if members[i] == flips[step] else place
            if place < k:
                change = patterns.sharpness * _gain_of_leaving(factor, coef, place, column) + 0.5 + prior[k - 1]
            elif k + 1 < prior.size:
                gain = _gain_of_joining(patterns, gram, factor, coef, flips[step], column)
                change = patterns.sharpness * gain - 0.5 + prior[k + 1]
            accepted = change - prior[k] > thresholds[step]
            step += 1

        for i in range(k):
            visits.coef[members[i]] += (step - began) * coef[i]
            visits.columns[members[i]] += step - began
        visits.sizes[k] += step - began
        visits.explained[0] += (step - began) * explained
        if accepted and place < k:
            remove(factor, place)
        elif accepted:
            for i in range(k + 1):
                factor.R[i, k] = column[i]
            members[k], factor.size[0] = flips[step - 1], k + 1
    return step
