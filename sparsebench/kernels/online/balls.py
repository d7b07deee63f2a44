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
TALLY = np.dtype(
    [
        ("rounds", np.float64),
        ("squares", np.float64),  # the sum of the gradients' squared sizes
        ("largest", np.float64),  # size so far
        ("counted", np.float64),  # the live coordinates, which the fixed and doubling rates recount once they double
    ]
)
NORMALISER = np.dtype([("log", np.float64), ("inverse", np.float64)])  # the second is that of the shifted weights


def all_live(size: int) -> Array:
    """The `live` of a learner in which every coordinate takes part."""
    return np.append(np.ones(size), size)


class ExponentiatedBall(NamedTuple):
    """EG+- of Kivinen and Warmuth. Weights are recomputed from the summed gradient, so none underflows for good."""

    live: Array
    total: Array
    tally: Array  # one TALLY
    rate: int
    bound: float  # on the gradient's size; if 0, the fixed and doubling rates use the largest so far
    kappa: float
    horizon: float

    def reset(self) -> None:
        tally = self.tally[0]
        tally["rounds"] = tally["squares"] = 0.0
        fill(self.total, 0.0)

    def restart(self, past: Restart) -> None:
        size = past.slope * past.entry * np.sqrt(2 * np.log(2 * self.live[-1]))  # the largest of d Gaussian entries
        tally, self.total[:] = self.tally[0], 0.0
        tally["rounds"], tally["squares"] = past.rows, past.rows * size**2
        tally["largest"], tally["counted"] = size, self.live[-1]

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
    tally, live = ball.tally[0], ball.live[-1]
    tally["rounds"] += 1.0
    tally["squares"] += size * size
    tally["largest"] = max(tally["largest"], size)
    if ball.rate == ADAPTIVE:
        return ball.kappa * np.sqrt(np.log(2.0 * live) / (ball.bound**2 + tally["squares"])), False
    if not tally["counted"] <= live <= 2.0 * tally["counted"]:
        tally["counted"] = live
    horizon = 2.0 ** np.floor(np.log2(tally["rounds"] + 1.5)) if ball.rate == DOUBLING else ball.horizon
    bound = ball.bound if ball.bound > 0.0 else tally["largest"]
    eta = np.sqrt(2.0 * np.log(2.0 * tally["counted"]) / horizon) / bound
    return eta, ball.rate == DOUBLING and horizon == tally["rounds"] + 1.0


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
    return ExponentiatedBall(all_live(size), np.zeros(size), np.zeros(1, TALLY), *constants)


class Experts(NamedTuple):
    """What BOA knows of each expert, from its instant regrets."""

    regret: Array  # their sum, less each one's square times the rate
    variance: Array  # the sum of their squares
    spread: Array  # the largest square


def new_experts(count: int) -> Experts:
    """Before any round."""
    return Experts(*np.zeros((3, count)))


@helper
def _forget(experts: Experts) -> None:
    fill(experts.regret, 0.0)
    fill(experts.variance, 0.0)
    fill(experts.spread, 0.0)


@helper
def _charge(experts: Experts, k: int, r: float, inverse_log: float) -> float:
    """Charge expert k the instant regret r. Returns the logarithm of its new weight."""
    (regret, variance, spread), square = experts, r * r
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
    positive: Experts  # the corners on each side
    negative: Experts
    normaliser: Array  # one NORMALISER, of the last round
    log_weights: Array  # rows: the positive corners and the negative

    def reset(self) -> None:
        _forget(self.positive)
        _forget(self.negative)
        normaliser = self.normaliser[0]
        normaliser["log"] = normaliser["inverse"] = 0.0

    def restart(self, past: Restart) -> None:
        self.normaliser[:] = 0.0
        for corners in self.positive, self.negative:
            corners.regret[:] = corners.spread[:] = 0.0
            corners.variance[:] = past.rows * (past.slope * past.entry) ** 2

    def learn(self, z: Array, slope: float, size: float, u: Array) -> float:
        live, normaliser, log_plus, log_minus = self.live, self.normaliser[0], self.log_weights[0], self.log_weights[1]
        mixed, shift, mass = slope * normaliser["inverse"] * dot(u, z), normaliser["log"], 0.0
        inverse_log, all_count = 1.0 / np.log(2.0 * live[-1]), live[-1] == z.size
        for j in range(z.size):
            g = slope * z[j]
            log_plus[j] = _charge(self.positive, j, mixed - g, inverse_log)
            log_minus[j] = _charge(self.negative, j, mixed + g, inverse_log)
        for j in range(z.size):  # two short loops keep the processor fuller than one long one
            plus, minus = _weight(log_plus[j], shift), _weight(log_minus[j], shift)
            u[j] = plus - minus
            mass += plus + minus if all_count else (plus + minus) * live[j]
        normaliser["log"], normaliser["inverse"] = shift + np.log(mass), 1.0 / mass
        return normaliser["inverse"]


def bernstein_ball(size: int) -> BernsteinBall:
    """BOA before any gradient."""
    corners = new_experts(size), new_experts(size)
    return BernsteinBall(all_live(size), *corners, np.zeros(1, NORMALISER), np.zeros((2, size)))


class Aggregation(NamedTuple):
    """BOA over any experts."""

    experts: Experts
    weights: Array  # to be played next
    log_normaliser: Array  # one number


def new_aggregation(count: int) -> Aggregation:
    """With equal weights."""
    return Aggregation(new_experts(count), np.full(count, 1 / count), np.zeros(1))


@kernel
def weigh_experts(boa: Aggregation, losses: Array) -> None:
    """One round, in which the experts have these linear losses."""
    weights, shift = boa.weights, boa.log_normaliser[0]
    mixed, inverse_log, mass = dot(weights, losses), 1.0 / np.log(max(weights.size, 2)), 0.0
    for k in range(weights.size):
        weights[k] = _weight(_charge(boa.experts, k, mixed - losses[k], inverse_log), shift)
        mass += weights[k]
    boa.log_normaliser[0] += np.log(mass)
    for k in range(weights.size):
        weights[k] /= mass


@kernel
def mix_forecasts(boa: Aggregation, summed: Array, forecasts: Array, y: Array) -> float:
    """BOA on the linearised square loss, over a row of forecasts a round. `summed` adds up the weights played.

    Returns the summed squared error of the mixtures played.
    """
    weights, losses, squared_error = boa.weights, np.empty(summed.size), 0.0
    for i in range(y.size):
        error = dot(weights, forecasts[i]) - y[i]
        squared_error += error * error
        for k in range(weights.size):
            summed[k] += weights[k]
            losses[k] = 2.0 * error * forecasts[i, k]
        weigh_experts(boa, losses)
    return squared_error
