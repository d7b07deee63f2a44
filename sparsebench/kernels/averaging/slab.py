"""The spike-and-slab prior, one coefficient's posterior under it, and the moves of its parameters.

A coefficient's label says where it comes from: the spike at zero, or one of the slab's three normal parts.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sparsebench.common import Array
from sparsebench.kernels.jit import helper

NEGATIVE, POSITIVE, WIDE, SPIKE, COVARIATE = range(5)  # the labels; a covariate's prior is flat
_COUNT, _SUM, _SQUARES = range(3)  # the columns of a table of sums over the coefficients that have a label
Triple = tuple[float, float, float]  # a number for each part of the slab

# One effect in a hundred is about five times the others. With one in twenty, a few clear effects pass for wide ones
# beside many tiny false ones, which costs 2% in risk; one in 500 gains nothing more.
WIDE_WEIGHT, WIDE_VARIANCE = 0.01, 25.0
MOST_EVEN = 5.0  # so effects always vary by a fifth of their size, which leaves the chain room to move them


class Parameters(NamedTuple):
    """What is learnt beside the coefficients."""

    share: float  # of the columns that have an effect
    size: float  # the root mean square of an effect that is not wide
    evenness: float  # a positive effect's mean over its standard deviation: at 0 effects are normal
    noise: float  # its variance


class Setting(NamedTuple):
    """What the posterior depends on, beside the design."""

    n_rows: float  # the log likelihood is `-n_rows * loss / (2 * noise)`
    freedom: float  # the rows that the intercept leaves
    n_candidates: int  # the columns that may have an effect
    least_loss: float  # added to the loss, so that an exact fit leaves some noise


class Slab(NamedTuple):
    """Its three normal parts."""

    weights: Triple
    means: Triple
    variances: Triple


class Shrinkage(NamedTuple):
    """The part of `effect_given` that all columns of one precision share. The mirrored parts are `even`."""

    even_mean: float
    even_variance: float
    even_weight: float
    even_cost: float
    wide_variance: float
    wide_weight: float


class Effect(NamedTuple):
    """A coefficient's posterior, if it is in the slab. `weights * exp(log_factor)` sum to its Bayes factor."""

    weights: Triple
    means: Triple
    variances: Triple
    log_factor: float


@helper
def slab_of(parameters: Parameters) -> Slab:
    """Two mirrored parts, and a wide one for the few effects that dwarf the rest."""
    side, square = (1 - WIDE_WEIGHT) / 2, parameters.size**2
    variance = square / (1 + parameters.evenness**2)
    mean = parameters.evenness * np.sqrt(variance)
    return Slab((side, side, WIDE_WEIGHT), (-mean, mean, 0.0), (variance, variance, WIDE_VARIANCE * square))


@helper
def shrinkage_of(slab: Slab, precision: float) -> Shrinkage:
    """The posterior of each part, for a score of 0."""
    even, wide = 1 / (1 + slab.variances[POSITIVE] * precision), 1 / (1 + slab.variances[WIDE] * precision)
    return Shrinkage(
        even * slab.means[POSITIVE],
        even * slab.variances[POSITIVE],
        np.sqrt(even) * slab.weights[POSITIVE],
        even * precision * slab.means[POSITIVE] ** 2 / 2,
        wide * slab.variances[WIDE],
        np.sqrt(wide) * slab.weights[WIDE],
    )


@helper
def effect_given(shrinkage: Shrinkage, score: float) -> Effect:
    """Under the log likelihood `score * w - precision * w**2 / 2`."""
    mean, variance, wide = shrinkage.even_mean, shrinkage.even_variance, shrinkage.wide_variance
    log_nearer = variance * score**2 / 2 + abs(mean * score) - shrinkage.even_cost
    log_wide = wide * score**2 / 2
    lesser = np.exp(-abs(log_nearer - log_wide))
    nearer = shrinkage.even_weight * (1.0 if log_nearer > log_wide else lesser)
    further = nearer * np.exp(-2 * abs(mean * score))
    of_wide = shrinkage.wide_weight * (lesser if log_nearer > log_wide else 1.0)
    return Effect(
        (further, nearer, of_wide) if score > 0 else (nearer, further, of_wide),
        (variance * score - mean, variance * score + mean, wide * score),
        (variance, variance, wide),
        max(log_nearer, log_wide),
    )


@helper
def total(parts: Triple) -> float:
    """Their sum."""
    return parts[0] + parts[1] + parts[2]


@helper
def inclusion_probability(effect: Effect, prior_odds: float) -> float:
    """That the coefficient is not zero."""
    odds = prior_odds * total(effect.weights)
    return odds / (odds + np.exp(-effect.log_factor))


@helper
def moments(effect: Effect) -> tuple[float, float]:
    """The mean of the coefficient and of its square."""
    (a, b, c), (x, y, z), (u, v, w) = effect.weights, effect.means, effect.variances
    unit = 1 / (a + b + c)
    return unit * (a * x + b * y + c * z), unit * (a * (x * x + u) + b * (y * y + v) + c * (z * z + w))


@helper
def draw_label(effect: Effect, rng: Generator) -> int:
    """One of the slab's parts."""
    point = rng.random() * total(effect.weights)
    if point < effect.weights[NEGATIVE]:
        return NEGATIVE
    return POSITIVE if point < effect.weights[NEGATIVE] + effect.weights[POSITIVE] else WIDE


@helper
def log_prior(parameters: Parameters, setting: Setting) -> float:
    """The density of the share's log odds, the evenness, and the logarithms of the size and the noise.

    The share has the density `(1 - share) / (share + 1 / d)`: each order of magnitude is about as likely, and it fades
    towards 1, which data cannot tell from a half. The evenness is uniform, and so is the part of y's variance that the
    effects would explain if the columns were uncorrelated.
    """
    share, d = parameters.share, setting.n_candidates
    signal = share * d * parameters.size**2 * (1 + WIDE_WEIGHT * (WIDE_VARIANCE - 1))
    explained, unexplained = signal / (signal + parameters.noise), parameters.noise / (signal + parameters.noise)
    return np.log(share * (1 - share) ** 2 * explained * unexplained / (share + 1 / d))


@helper
def _log_posterior(parameters: Parameters, setting: Setting, loss: float, sums: Array) -> float:
    """`sums` has a row for each label."""
    if not (parameters.evenness < MOST_EVEN and 0 < parameters.share < 1):
        return -np.inf
    slab, value, n_effects = slab_of(parameters), log_prior(parameters, setting), 0.0
    for label in range(SPIKE):
        count, mean, variance = sums[label, _COUNT], slab.means[label], slab.variances[label]
        squares = sums[label, _SQUARES] - 2 * mean * sums[label, _SUM] + count * mean**2
        value, n_effects = value - (count * np.log(variance) + squares / variance) / 2, n_effects + count
    value += n_effects * np.log(parameters.share) + (setting.n_candidates - n_effects) * np.log1p(-parameters.share)
    fit = setting.n_rows * (loss + setting.least_loss) / parameters.noise
    return value - (setting.freedom * np.log(parameters.noise) + fit) / 2


@helper
def move_parameters(
    parameters: Parameters, setting: Setting, loss: float, labels: Array, w: Array, rng: Generator
) -> Parameters:
    """Two Metropolis steps for each, given the coefficients. A step is a few of its posterior standard deviations."""
    sums = np.zeros((COVARIATE + 1, 3))
    for j in range(w.size):
        if labels[j] != SPIKE:
            sums[labels[j], _COUNT] += 1
            sums[labels[j], _SUM] += w[j]
            sums[labels[j], _SQUARES] += w[j] ** 2
    n_effects = sums[NEGATIVE, _COUNT] + sums[POSITIVE, _COUNT] + sums[WIDE, _COUNT]
    current = _log_posterior(parameters, setting, loss, sums)
    for turn in range(8):
        share, size, evenness, noise = parameters
        step = 4 * (2 * rng.random() - 1)
        if turn % 4 == 0:
            factor = np.exp(step * np.sqrt(1 / (n_effects + 1) + 1 / (setting.n_candidates - n_effects + 1)))
            share = share * factor / (1 - share + share * factor)
        elif turn % 4 == 1:
            size *= np.exp(step / np.sqrt(4 * n_effects + 2))
        elif turn % 4 == 2:
            evenness = abs(evenness + step / np.sqrt(n_effects + 1))
        else:
            noise *= np.exp(step * np.sqrt(2 / setting.freedom))
        proposal = Parameters(share, size, evenness, noise)
        proposed = _log_posterior(proposal, setting, loss, sums)
        if np.log(rng.random()) < proposed - current:
            parameters, current = proposal, proposed
    return parameters
