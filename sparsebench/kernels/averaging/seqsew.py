"""SeqSEW's posterior (Gerchinovitz, 2011): a heavy-tailed prior, reweighted by the clipped square loss."""

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.vectors import add


@helper
def _loss(fitted: Array, step: float, column: Array, y: Array, clips: Array) -> float:
    total = 0.0
    for i in range(y.size):
        total += (y[i] - min(max(fitted[i] + step * column[i], -clips[i]), clips[i])) ** 2
    return total


@kernel
def add_losses(points: Array, XT: Array, y: Array, clips: Array, losses: Array) -> None:
    """Add to `losses` the clipped square loss of each row of `points`."""
    fitted, last = np.empty(y.size), XT.shape[0] - 1
    for k in range(points.shape[0]):
        for i in range(y.size):
            fitted[i] = 0.0
        for j in range(last):
            add(fitted, points[k, j], XT[j])
        losses[k] += _loss(fitted, points[k, last], XT[last], y, clips)


@kernel
def metropolis_sweeps(
    u: Array,
    fitted: Array,
    XT: Array,
    y: Array,
    clips: Array,
    eta: float,
    scale: float,
    steps: Array,
    thresholds: Array,
) -> None:
    """Sweeps of single-coordinate moves, a row of proposed `steps` and of log-uniform `thresholds` each."""
    loss = _loss(fitted, 0.0, fitted, y, clips)
    for sweep in range(steps.shape[0]):
        for j in range(u.size):
            step = steps[sweep, j]
            proposed = _loss(fitted, step, XT[j], y, clips)
            prior = 4.0 * np.log((scale + abs(u[j])) / (scale + abs(u[j] + step)))
            if prior - eta * (proposed - loss) > thresholds[sweep, j]:
                u[j], loss = u[j] + step, proposed
                add(fitted, step, XT[j])
