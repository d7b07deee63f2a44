"""The one online loop, and the two losses. A learner has a `play`, and `learn(z, slope, size)` replaces it."""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.elementary import from_bits, to_bits
from sparsebench.kernels.jit import helper, kernel, method
from sparsebench.kernels.vectors import assign

learn = method("learn")
SQUARED = -1.0  # in place of a quantile


class Scaling(NamedTuple):
    """A row is seen as `(x - shift) * scale`, cut at `limit`. `sums` adds up `x - shift` and its square.

    The last entry of each is for y. With an intercept, the last entry of z stays 1.
    """

    shift: Array
    scale: Array
    limit: Array
    sums: Array
    z: Array


@helper
def loss_slope(prediction: float, y: float, quantile: float) -> float:
    """The derivative in the prediction of `(y - prediction)^2`, or of the pinball loss."""
    if quantile == SQUARED:
        return 2.0 * (prediction - y)
    return 1.0 - quantile if y < prediction else -quantile


@kernel
def run_stream(learner: Any, scaling: Scaling, quantile: float, X: Array, y: Array, plays: Array) -> int:
    """Play and learn on each row, keeping the plays if there is room. Returns the rows before any divergence."""
    shift, scale, z, play, d = scaling.shift, scaling.scale, scaling.z, learner.play, X.shape[1]
    first, second, limit = scaling.sums[0], scaling.sums[1], scaling.limit[0]
    for i in range(y.size):
        x, prediction, top = X[i], play[-1] * (z.size - d), to_bits(float(z.size - d))
        for j in range(d):
            centred = x[j] - shift[j]
            first[j] += centred
            second[j] += centred * centred
            z[j] = value = min(max(centred * scale[j], -limit), limit)
            prediction += value * play[j]
            top = max(top, to_bits(abs(value)))
        centred = y[i] - shift[d]
        first[d] += centred
        second[d] += centred * centred
        if plays.shape[0]:
            assign(plays[i], play)
        if scale[d] == 0.0:  # y has not varied yet
            continue
        if not abs(prediction) <= 1e6 * (np.sqrt(second[d]) * scale[d] + learner.reach):
            return i
        slope = loss_slope(prediction, centred * scale[d], quantile)
        learn(learner, z, slope, abs(slope) * from_bits(top))
    return y.size
