"""Learners on the unit l1 ball, as mixtures of its 2d corners.

`learn(z, slope, size, u)` takes the gradient `slope * z`, whose largest entry is `size` in absolute value, and
overwrites u. The next play is u times the number returned, which saves a sweep.
`reset()` forgets everything, and `restart(past)` all but the rate that the past rows have led to.
`live` is 1 for each coordinate that takes part and 0 for a constant column, and ends with their count.
"""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.online.elementary import exp_bounded, from_bits, to_bits
from sparsebench.kernels.online.stream import Restart
from sparsebench.kernels.vectors import dot, fill

FIXED, DOUBLING, ADAPTIVE = range(3)


def all_live(size: int) -> Array:
    """The `live` of a learner in which every coordinate takes part."""
    return np.append(np.ones(size), size)


class ExponentiatedBall(NamedTuple):
    """EG+- of Kivinen and Warmuth. Weights are recomputed from the summed gradient, so none underflows for good."""

    live: Array
    total: Array
    tally: Array  # rounds so far, and the sum of the squared gradient sizes
    rate: int
    bound: float  # on the gradient's size; if 0, the fixed and doubling rates use the largest so far
    kappa: float
    horizon: float
    largest: Array
    counted: Array  # the live coordinates as the fixed and doubling rates count them: afresh once they have doubled

    def reset(self) -> None:
        fill(self.total, 0.0)
        fill(self.tally, 0.0)

    def restart(self, past: Restart) -> None:
        size = past.slope * past.entry * np.sqrt(2 * np.log(2 * self.live[-1]))  # the largest of d Gaussian entries
        self.total[:], self.tally[:], self.largest[0] = 0.0, (past.rows, past.rows * size**2), size
        self.counted[0] = self.live[-1]

    def learn(self, z: Array, slope: float, size: float, u: Array) -> float:
        total, (eta, afresh), top = self.total, next_rate(self, size), 0
        for j in range(z.size):
            total[j] = 0.0 if afresh else total[j] + slope * z[j]
            top = max(top, to_bits(abs(total[j])))
        if top == 0:
            return 0.0
        shift = eta * from_bits(top)
        return 1.0 / (weigh_corners(total, eta, shift, u) - idle_mass(self, shift))


@helper
def next_rate(ball: ExponentiatedBall, size: float) -> tuple[float, bool]:
    """Count a gradient of this size. Returns the rate, and whether the summed gradient starts afresh."""
    tally, counted, live = ball.tally, ball.counted, ball.live[-1]
    tally[0], tally[1] = tally[0] + 1.0, tally[1] + size * size
    ball.largest[0] = max(ball.largest[0], size)
    if ball.rate == ADAPTIVE:
        return ball.kappa * np.sqrt(np.log(2.0 * live) / (ball.bound**2 + tally[1])), False
    if not counted[0] <= live <= 2.0 * counted[0]:
        counted[0] = live
    rounds = 2.0 ** np.floor(np.log2(tally[0] + 1.5)) if ball.rate == DOUBLING else ball.horizon
    eta = np.sqrt(2.0 * np.log(2.0 * counted[0]) / rounds) / (ball.bound if ball.bound > 0.0 else ball.largest[0])
    return eta, ball.rate == DOUBLING and rounds == tally[0] + 1.0


@helper
def opposite_product(shift: float) -> float:
    """The product of the weights of two opposite corners."""
    return np.exp(-2.0 * shift) if shift < 300.0 else 0.0


@helper
def corner_pair(total: float, eta: float, shift: float, product: float) -> tuple[float, float]:
    """The difference and the sum of the weights of a coordinate's two corners, each over `exp(shift)`."""
    heavy = exp_bounded(eta * abs(total) - shift)
    light = product / heavy
    return np.copysign(heavy - light, -total), heavy + light


@helper
def weigh_corners(total: Array, eta: float, shift: float, u: Array) -> float:
    """Set u to each coordinate's difference of weights. Returns the sum of all the weights."""
    product, mass = opposite_product(shift), 0.0
    for j in range(total.size):
        u[j], pair = corner_pair(total[j], eta, shift, product)
        mass += pair
    return mass


@helper
def idle_mass(ball: ExponentiatedBall, shift: float) -> float:
    """The weight of the constant columns' corners, which take no part."""
    return 2.0 * (ball.total.size - ball.live[-1]) * np.exp(-shift)


def exponentiated_ball(
    size: int, rate: str = "adaptive", bound: float = 0, kappa: float = 3, horizon: int = 1
) -> ExponentiatedBall:
    """EG+- before any gradient."""
    constants = ("fixed", "doubling", "adaptive").index(rate), float(bound), float(kappa), float(horizon)
    return ExponentiatedBall(all_live(size), np.zeros(size), np.zeros(2), *constants, np.zeros(1), np.zeros(1))


@helper
def _charge(regret: Array, variance: Array, spread: Array, k: int, r: float, inverse_log: float) -> float:
    """Charge expert k the instant regret r. Returns the logarithm of its new weight."""
    square = r * r
    v, e = variance[k] + square, max(spread[k], square)
    eta = 1.0 / np.sqrt(max(max(4.0 * e, v * inverse_log), 1e-300))
    total = regret[k] + r - eta * square
    regret[k], variance[k], spread[k] = total, v, e
    return eta * total


@helper
def _weight(log_weight: float, shift: float) -> float:
    """It is over `exp(shift)`. A log weight moves little in a round, so the last normaliser serves as the shift."""
    return exp_bounded(min(log_weight - shift, 600.0))


class BernsteinBall(NamedTuple):
    """Bernstein online aggregation (Wintenberger, 2017), with the rates of Gaillard and Wintenberger's runs."""

    live: Array
    memory: Array  # rows: regret, variance and largest square of the positive corners, and of the negative
    last: Array  # the logarithm of the last normaliser, and the last number returned
    log_weights: Array  # rows: the positive corners and the negative

    def reset(self) -> None:
        for row in range(len(self.memory)):
            fill(self.memory[row], 0.0)
        fill(self.last, 0.0)

    def restart(self, past: Restart) -> None:
        self.memory[:] = self.last[:] = 0.0
        self.memory[1::3] = past.rows * (past.slope * past.entry) ** 2  # the variances

    def learn(self, z: Array, slope: float, size: float, u: Array) -> float:
        live, m, logs, shift, mass = self.live, self.memory, self.log_weights, self.last[0], 0.0
        mixed = slope * self.last[1] * dot(u, z)
        inverse_log, all_count = 1.0 / np.log(2.0 * live[-1]), live[-1] == z.size
        m0, m1, m2, m3, m4, m5, positive, negative = m[0], m[1], m[2], m[3], m[4], m[5], logs[0], logs[1]
        for j in range(z.size):
            g = slope * z[j]
            positive[j] = _charge(m0, m1, m2, j, mixed - g, inverse_log)
            negative[j] = _charge(m3, m4, m5, j, mixed + g, inverse_log)
        for j in range(z.size):  # two short loops keep the processor fuller than one long one
            plus, minus = _weight(positive[j], shift), _weight(negative[j], shift)
            u[j] = plus - minus
            mass += plus + minus if all_count else (plus + minus) * live[j]
        self.last[0], self.last[1] = shift + np.log(mass), 1.0 / mass
        return self.last[1]


def bernstein_ball(size: int) -> BernsteinBall:
    """BOA before any gradient."""
    return BernsteinBall(all_live(size), np.zeros((6, size)), np.zeros(2), np.zeros((2, size)))


@kernel
def weigh_experts(memory: Array, weights: Array, losses: Array) -> None:
    """One round of BOA over experts with these linear losses. `memory` has shape (4, n_experts)."""
    mixed, inverse_log, mass = dot(weights, losses), 1.0 / np.log(max(weights.size, 2)), 0.0
    for k in range(weights.size):
        log_weight = _charge(memory[0], memory[1], memory[2], k, mixed - losses[k], inverse_log)
        weights[k] = _weight(log_weight, memory[3, 0])
        mass += weights[k]
    memory[3, 0] += np.log(mass)
    for k in range(weights.size):
        weights[k] /= mass


@kernel
def mix_forecasts(memory: Array, weights: Array, summed: Array, forecasts: Array, y: Array) -> float:
    """BOA on the linearised square loss, over a row of forecasts a round. `summed` adds up the weights played.

    Returns the summed squared error of the mixtures played.
    """
    losses, squared_error = np.empty(weights.size), 0.0
    for i in range(y.size):
        error = dot(weights, forecasts[i]) - y[i]
        squared_error += error * error
        for k in range(weights.size):
            summed[k] += weights[k]
            losses[k] = 2.0 * error * forecasts[i, k]
        weigh_experts(memory, weights, losses)
    return squared_error
