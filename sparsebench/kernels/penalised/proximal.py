"""ISTA and FISTA (Beck and Teboulle, 2009) on the Lasso, for any loss."""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.gradients import gradient
from sparsebench.kernels.jit import kernel
from sparsebench.kernels.penalised.objective import Objective, duality_gap
from sparsebench.kernels.vectors import shrink

MOMENTUM = np.dtype([("q", np.float64), ("weight", np.float64)])  # FISTA's sequence, and the next extrapolation's


class Proximal(NamedTuple):
    """The iterate, the gradient there, the step of each coordinate, and what FISTA remembers."""

    w: Array
    g: Array
    step: Array
    previous: Array  # the last `w - step * g`
    momentum: Array  # one MOMENTUM
    accelerated: bool


@kernel
def iterate(loss: Any, objective: Objective, state: Proximal, max_iter: int) -> tuple[int, float, float]:
    """Returns the steps taken, the gap and the squared norm of the residual.

    Like `descend`, it also runs uncompiled around a threaded loss.
    """
    taken = 0
    while True:
        value = gradient(loss, state.w, state.g)
        _negate(state.g)
        gap = duality_gap(objective, state.w, state.g, value)
        if gap <= objective.tol or taken == max_iter:
            return taken, gap, value
        _step(objective, state)
        taken += 1


@kernel
def _negate(g: Array) -> None:
    for j in range(g.size):
        g[j] = -g[j]


@kernel
def _step(objective: Objective, state: Proximal) -> None:
    # The gradient is affine, so a step from the extrapolated point is the extrapolation of two plain steps.
    momentum = state.momentum[0]
    q, weight = momentum["q"], momentum["weight"]
    for j in range(state.w.size):
        plain = state.w[j] + state.step[j] * state.g[j]
        ahead, state.previous[j] = plain + weight * (plain - state.previous[j]), plain
        state.w[j] = shrink(ahead, objective.alpha * state.step[j], objective.positive)
    if state.accelerated:
        momentum["q"] = 0.5 * (1.0 + np.sqrt(1.0 + 4.0 * q * q))
        momentum["weight"] = (q - 1.0) / momentum["q"]
