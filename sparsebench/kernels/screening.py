"""Exponential screening (Rigollet and Tsybakov, 2011): least squares on every pattern of columns, averaged."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.cholesky import DEPENDENT, Factor, append, solve_lower, solve_upper
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.vectors import dot, fill


class Patterns(NamedTuple):
    """A pattern's log weight is `sharpness` times the loss that it explains, plus `prior[its size]`."""

    z: Array
    norms: Array
    sharpness: float
    prior: Array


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
def enumerate_patterns(patterns: Patterns, gram: Array, factor: Factor, mean: Array) -> None:
    """The exact weighted mean, visiting the patterns depth first."""
    d, coef, following = mean.size, np.empty(mean.size), 0
    top, mass = patterns.prior[0], 1.0
    while following < d or factor.size[0]:
        if following == d:
            factor.size[0] -= 1
            following = factor.members[factor.size[0]] + 1
            continue
        if append(factor, gram, following):
            k = factor.size[0]
            level = patterns.sharpness * _fit(factor, patterns.z, coef) + patterns.prior[k]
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


@kernel
def walk_patterns(
    patterns: Patterns,
    rows: Array,
    slot: Array,
    pattern: Array,
    flips: Array,
    bars: Array,
    factor: Factor,
    total: Array,
) -> int:
    """Metropolis steps that each propose to flip one column. Adds every step's fit to `total`.

    `rows[slot[j]]` is row j of the Gram matrix. Returns the steps taken, early if a column has joined whose
    row is missing. `pattern` lists the columns, and ends with their number.
    """
    step, room = 0, pattern.size - 1
    gram, z, coef, trial = np.empty((room, room)), np.empty(room), np.empty(room), np.empty(room)
    while step < flips.size:
        k = pattern[-1]
        factor.size[0] = 0
        for i in range(k):
            if slot[pattern[i]] < 0:
                return step
            z[i] = patterns.z[pattern[i]]
            for m in range(i + 1):
                gram[i, m] = rows[slot[pattern[i]], pattern[m]]
            if not append(factor, gram, i):  # rounding has made it dependent after all
                pattern[i], pattern[-1] = pattern[k - 1], k - 1
                break
        if pattern[-1] < k:
            continue
        _fit(factor, z, coef)
        began, place = step, -1
        while step < flips.size:
            j, place = flips[step], -1
            fill(trial[:k], 0.0)
            for i in range(k):
                place = i if pattern[i] == j else place
            if place >= 0:
                trial[place] = 1.0
                solve_lower(factor, trial)
                gain, size = -(coef[place] ** 2) / dot(trial[:k], trial), k - 1
            else:
                for i in range(k):
                    trial[i] = rows[slot[pattern[i]], j]
                pull = patterns.z[j] - dot(trial[:k], coef)
                solve_lower(factor, trial)
                pivot, size = patterns.norms[j] - dot(trial[:k], trial), min(k + 1, room)
                gain = pull * pull / pivot if pivot > 10.0 * DEPENDENT * patterns.norms[j] and k < room else -np.inf
            step += 1
            if patterns.sharpness * gain + patterns.prior[size] - patterns.prior[k] > bars[step - 1]:
                place = k if place < 0 else place
                break
            place = -1
        for i in range(k):
            total[pattern[i]] += (step - began) * coef[i]
        if place == k:
            pattern[k], pattern[-1] = flips[step - 1], k + 1
        elif place >= 0:
            pattern[place], pattern[-1] = pattern[k - 1], k - 1
    return step
