"""Hadamard descent in the limit of a small start and small steps.

In that limit w rests at a saddle of the loss, a least-squares fit on a few columns, while the logarithms of
the other factors drift linearly. When one reaches its end, w jumps to the next saddle (Pesme and Flammarion,
2023). The time of the next jump is known in closed form, so a whole plateau costs one step.
"""

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.cholesky import Factor, append, eliminate_backwards, settle
from sparsebench.kernels.jit import kernel
from sparsebench.kernels.vectors import add, assign, subtract_product


@kernel
def follow_flow(
    gram: Array,
    z: Array,
    negligible: float,
    max_support: int,
    times: Array,
    factor: Factor,
    iterates: Array,
    averages: Array,
    refits: Array,
) -> tuple[int, int, int]:
    """Follow the flow until it has passed the last of `times` or would exceed `max_support` columns.

    Time is scaled so that a lone column with correlation c joins at 1 / |c|. Fills `iterates`
    and their running `averages` at the times reached, and the zeroed `refits[s]` with the best s columns of
    the last saddle. Returns the number of times reached, the size of that saddle, and the number of jumps.
    """
    p = z.size
    w, drift, position, integral = np.zeros(p), np.zeros(p), np.zeros(p), np.zeros(p)
    refused = np.zeros(p)
    assign(drift, z)
    now, reached, jumps = 0.0, 0, 0
    while jumps < 50 * max_support:  # rounding could make a degenerate saddle cycle
        wait, joiner = np.inf, -1
        for j in range(p):
            speed = abs(drift[j])
            way = max(1.0 - (position[j] if drift[j] > 0.0 else -position[j]), 0.0)
            if way < wait * speed and speed > negligible and w[j] == 0.0 and refused[j] == 0.0:
                wait, joiner = way / speed, j
        while reached < times.size and times[reached] <= now + wait:
            time = times[reached]
            for j in range(p):
                iterates[reached, j] = w[j]
                averages[reached, j] = (integral[j] + (time - now) * w[j]) / time
            reached += 1
        if reached == times.size or factor.size[0] == max_support:
            break
        now, jumps = now + wait, jumps + 1
        add(integral, wait, w)
        for j in range(p):
            if w[j] == 0.0:
                position[j] += wait * drift[j]
        position[joiner] = 1.0 if drift[joiner] > 0.0 else -1.0
        if append(factor, gram, joiner):
            settle(factor, z, 0.0, position, w)
            subtract_product(drift, z, gram, w)
        if w[joiner] == 0.0:
            refused[joiner] = 1.0
    support = factor.size[0]
    eliminate_backwards(factor, w, refits)
    return reached, support, jumps
