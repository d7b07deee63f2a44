"""The step guard's power iteration on B X'X B, where B is the root of each coordinate's mobility."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.vectors import dot


class PowerIteration(NamedTuple):
    """A product with X'X is the gradient at `point`, plus z."""

    z: Array  # minus the gradient at zero
    vector: Array  # the top eigenvector so far
    root_mobility: Array
    point: Array
    gradient: Array


@helper
def start_power_step(power: PowerIteration, w: Array) -> float:
    """Given the mobility itself in `root_mobility`, set the point. Returns its scale, or 0 if nothing moves."""
    vector, root = power.vector, power.root_mobility
    total = 0.0
    for j in range(root.size):
        total += root[j]
        root[j] = np.sqrt(root[j])
    if total == 0.0:
        return 0.0
    for j in range(root.size):  # a coordinate that has just woken must get a share of the vector
        vector[j] += 0.1 * np.copysign(root[j], w[j]) / np.sqrt(total)
    # The point has the size of a coefficient, so that the gradient there is not lost beside z.
    length = np.sqrt(dot(w, w) / total)
    factor = length / np.sqrt(dot(vector, vector))
    for j in range(root.size):
        power.point[j] = factor * root[j] * vector[j]
    return length


@kernel
def finish_power_step(power: PowerIteration, length: float) -> float:
    """Given the gradient at the point, update the vector. Returns the estimate of the top eigenvalue."""
    vector = power.vector
    for j in range(vector.size):
        vector[j] = power.root_mobility[j] * (power.gradient[j] + power.z[j]) / length
    eigenvalue = np.sqrt(dot(vector, vector))
    if eigenvalue > 0.0:
        for j in range(vector.size):
            vector[j] /= eigenvalue
    return eigenvalue
