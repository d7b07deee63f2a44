"""The moves of the spike-and-slab sampler on a set of columns of unit norm. Each leaves the posterior unchanged.

A sweep draws one coefficient at a time, which is slow among correlated columns. So the first columns of the set,
its core, come with their Gram matrix, and have two more moves: `_swap` and `_collapsed_sweep`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sparsebench.common import Array
from sparsebench.kernels.averaging.slab import (
    COVARIATE,
    SPIKE,
    Effect,
    Parameters,
    Setting,
    Shrinkage,
    Slab,
    draw_label,
    effect_given,
    inclusion_probability,
    log_prior,
    moments,
    move_parameters,
    shrinkage_of,
    slab_of,
    total,
)
from sparsebench.kernels.cholesky import Factor, empty_factor, remove, solve_lower, solve_upper
from sparsebench.kernels.coordinates import correlation, loss, move
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.vectors import add_rows, assign, dot

_CHEAP_MEMBERS = 12  # a collapsed sweep with this many costs about as much as a plain one


class Subset(NamedTuple):
    """Some columns, among which are all that have an effect."""

    z: Array  # their products with the target
    null: float  # the loss at w = 0
    origin: Array  # the view's state there
    boost: Array  # a factor on each one's prior odds
    gram: Array  # of the core
    swap_weight: Array  # for each column of the core, the sum of its correlations with the others to the fourth power


class Sums(NamedTuple):
    """Over sweeps, of each coefficient's expectations given the others."""

    inclusion: Array
    mean: Array
    square: Array


class _Given(NamedTuple):
    """The parameters, as the moves of the coefficients use them."""

    slab: Slab
    odds: float
    precision: float  # of one column's least-squares coefficient
    shrinkage: Shrinkage  # at that precision


@helper
def _given(parameters: Parameters, setting: Setting) -> _Given:
    slab, precision = slab_of(parameters), setting.n_rows / parameters.noise
    return _Given(slab, parameters.share / (1 - parameters.share), precision, shrinkage_of(slab, precision))


@helper
def _effect(given: _Given, product: float) -> Effect:
    """Of a column that has this product with what the others leave of the target."""
    return effect_given(given.shrinkage, given.precision * product)


@helper
def _draw(effect: Effect, rng: Generator) -> tuple[int, float]:
    label = draw_label(effect, rng)
    return label, effect.means[label] + np.sqrt(effect.variances[label]) * rng.standard_normal()


@helper
def _sweep(view: Any, boost: Array, given: _Given, labels: Array, w: Array, sums: Sums, rng: Generator) -> None:
    for j in range(w.size):
        alone = correlation(view, j) + w[j]
        if labels[j] == COVARIATE:
            chance, mean, square = 1.0, alone, alone**2 + 1 / given.precision
            value = alone + rng.standard_normal() / np.sqrt(given.precision)
        else:
            effect = _effect(given, alone)
            chance, (mean, square) = inclusion_probability(effect, given.odds * boost[j]), moments(effect)
            labels[j], value = _draw(effect, rng) if rng.random() < chance else (SPIKE, 0.0)
        sums.inclusion[j] += chance
        sums.mean[j] += chance * mean
        sums.square[j] += chance * square
        if value != w[j]:
            move(view, j, value - w[j])
            w[j] = value


@helper
def _correlate_of(subset: Subset, i: int, rng: Generator) -> int:
    """Column j with the chance `gram[i, j]**4 / max(swap_weight[i], 1)`, or else i."""
    point = rng.random() * max(subset.swap_weight[i], 1.0)
    if point < subset.swap_weight[i]:
        for j in range(len(subset.gram)):
            if j != i:
                point -= (subset.gram[i, j] ** 2) ** 2
                if point < 0:
                    return j
    return i


@helper
def _swap(view: Any, subset: Subset, given: _Given, labels: Array, w: Array, rng: Generator) -> None:
    """Metropolis steps that offer an effect to a correlate that has none."""
    holders, count = np.empty(len(subset.gram), np.int64), 0
    for j in range(holders.size):
        if labels[j] < SPIKE:
            holders[count], count = j, count + 1
    for _ in range(count):
        place = int(rng.random() * count)
        i = holders[place]
        j = _correlate_of(subset, i, rng)
        if labels[j] != SPIKE:
            continue
        here = _effect(given, correlation(view, i) + w[i])
        there = _effect(given, correlation(view, j) + subset.gram[i, j] * w[i])
        ratio = subset.boost[j] * total(there.weights) * max(subset.swap_weight[i], 1.0)
        ratio /= subset.boost[i] * total(here.weights) * max(subset.swap_weight[j], 1.0)
        if np.log(rng.random() / ratio) < there.log_factor - here.log_factor:
            move(view, i, -w[i])
            labels[i], w[i] = SPIKE, 0.0
            labels[j], w[j] = _draw(there, rng)
            move(view, j, w[j])
            holders[place] = j


@helper
def _beyond_members(factor: Factor, gram: Array, z: Array, j: int) -> tuple[float, float]:
    """Column j's squared norm and its product with the target, once the members' coefficients are integrated out.

    `factor.work[1]` solves the lower triangle for the members' right-hand side.
    """
    x = factor.work[0, : factor.size[0]]
    for i in range(x.size):
        x[i] = gram[j, factor.members[i]]
    solve_lower(factor, x)
    return max(gram[j, j] - dot(x, x), 0.0), z[j] - dot(x, factor.work[1])


@helper
def _join(factor: Factor, j: int, label: int, given: _Given, norm: float, product: float) -> None:
    """Make column j a member, straight after `_beyond_members`."""
    k, ridge, mean = factor.size[0], 0.0, 0.0
    if label != COVARIATE:
        ridge, mean = 1 / (given.precision * given.slab.variances[label]), given.slab.means[label]
    for i in range(k):
        factor.R[i, k] = factor.work[0, i]
    factor.R[k, k] = np.sqrt(norm + ridge)
    factor.work[1, k], factor.members[k], factor.size[0] = (product + ridge * mean) / factor.R[k, k], j, k + 1


@helper
def _collapsed_sweep(subset: Subset, z: Array, given: _Given, labels: Array, most: int, rng: Generator) -> Array:
    """Draw each label of the core with all its coefficients integrated out, and then return a draw of those.

    It keeps to models of `most` members at most.
    """
    factor, gram = empty_factor(min(most, z.size)), subset.gram
    for j in range(z.size):
        if labels[j] != SPIKE:
            norm, product = _beyond_members(factor, gram, z, j)
            _join(factor, j, labels[j], given, norm, product)
    for j in range(z.size):
        if labels[j] < SPIKE:
            place = 0
            while factor.members[place] != j:
                place += 1
            remove(factor, place)
        elif labels[j] == COVARIATE or factor.size[0] == most:
            continue
        norm, product = _beyond_members(factor, gram, z, j)
        effect = effect_given(shrinkage_of(given.slab, given.precision * norm), given.precision * product)
        labels[j] = SPIKE
        if rng.random() < inclusion_probability(effect, given.odds * subset.boost[j]):
            labels[j] = draw_label(effect, rng)
            _join(factor, j, labels[j], given, norm, product)
    values, w = factor.work[1], np.zeros(z.size)
    for i in range(factor.size[0]):
        values[i] += rng.standard_normal() / np.sqrt(given.precision)
    solve_upper(factor, values)
    for i in range(factor.size[0]):
        w[factor.members[i]] = values[i]
    return w


@helper
def _redraw_core(view: Any, subset: Subset, given: _Given, labels: Array, w: Array, most: int, rng: Generator) -> None:
    """A collapsed sweep given the coefficients outside the core, unless it has over `most` members."""
    size, n_members = len(subset.gram), 0
    for j in range(size):
        if labels[j] != SPIKE:
            n_members += 1
    if n_members > most:
        return
    z = np.empty(size)
    for j in range(size):
        z[j] = correlation(view, j)
    add_rows(z, 1.0, subset.gram, w[:size], 0.0)
    drawn = _collapsed_sweep(subset, z, given, labels, most, rng)
    for j in range(size):
        if drawn[j] != w[j]:
            move(view, j, drawn[j] - w[j])
            w[j] = drawn[j]


@helper
def _rescale(
    view: Any, subset: Subset, parameters: Parameters, setting: Setting, labels: Array, w: Array, rng: Generator
) -> Parameters:
    """A Metropolis step that scales the slab and all coefficients alike. Many weak effects pin each other otherwise."""
    along = dot(w, subset.z)
    square, precision = max(loss(view, w) - subset.null + 2 * along, 0.0), setting.n_rows / parameters.noise
    factor = np.exp(4 * (2 * rng.random() - 1) / np.sqrt(precision * subset.null + 1) * (1 + 3 * rng.random()))
    proposal = Parameters(parameters.share, parameters.size * factor, parameters.evenness, parameters.noise)
    log_ratio = log_prior(proposal, setting) - log_prior(parameters, setting)
    log_ratio += precision * (factor - 1) * (along - (factor + 1) * square / 2)
    for label in labels:
        if label == COVARIATE:  # for the others, the slab's density cancels this part of the Jacobian
            log_ratio += np.log(factor)
    if not np.log(rng.random()) < log_ratio:
        return parameters
    for j in range(w.size):
        w[j] *= factor
    for i in range(view.state.size):
        view.state[i] += (factor - 1) * (view.state[i] - subset.origin[i])
    return proposal


@kernel
def run_sweeps(
    view: Any,
    subset: Subset,
    setting: Setting,
    parameters: Parameters,
    labels: Array,
    w: Array,
    sums: Sums,
    draws: Array,
    first: int,
    count: int,
    rng: Generator,
) -> tuple[Parameters, float]:
    """Sweeps number `first` and on, each with the other moves. Returns the last parameters, and the mean noise.

    The rows of `draws` get evenly spaced draws of w.
    """
    noise = 0.0
    for sweep in range(first, first + count):
        given = _given(parameters, setting)
        _sweep(view, subset.boost, given, labels, w, sums, rng)
        _swap(view, subset, given, labels, w, rng)
        if sweep % 4 == 0:  # twice the members cost four times as much, and get a turn a quarter as often
            period = sweep & -sweep  # the largest power of two that divides it
            _redraw_core(view, subset, given, labels, w, int(_CHEAP_MEMBERS * np.sqrt(period)), rng)
        parameters = _rescale(view, subset, parameters, setting, labels, w, rng)
        parameters = move_parameters(parameters, setting, max(loss(view, w), 0.0), labels, w, rng)
        noise += parameters.noise / count
        assign(draws[(sweep - first) * len(draws) // count], w)
    return parameters, noise


@kernel
def chances_to_join(products: Array, parameters: Parameters, setting: Setting) -> Array:
    """The inclusion probabilities of columns that have no effect, and these products with the residual."""
    given, chances = _given(parameters, setting), np.empty(products.size)
    for j in range(chances.size):
        chances[j] = inclusion_probability(_effect(given, products[j]), given.odds)
    return chances
