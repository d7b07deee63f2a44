"""Regularised dual averaging with an l1 penalty (Xiao, 2010)."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.lasso import shrink
from sparsebench.kernels.vectors import dot


class DualAveraging(NamedTuple):
    """`play = -shrink(total, alpha t + gamma rho sqrt(t)) / (gamma sqrt(t))`, with `total` the summed gradient."""

    live: Array  # as for a ball learner
    play: Array
    total: Array
    maps: Array  # one row: the mean play
    tally: Array  # rounds so far, and the least divisor that keeps a step stable
    gamma: float
    alpha: float
    rho: float
    per_root: float  # gamma gains this times 1 + sqrt(d)
    per_log: float  # gamma rho gains this times sqrt(ln d)
    guard: float  # the divisor is at least this times the largest squared norm of a row
    reach: float = 0.0

    def learn(self, z: Array, slope: float, size: float) -> None:
        play, total, mean, tally = self.play, self.total, self.maps[0], self.tally
        tally[0] += 1.0
        if self.guard:
            tally[1] = max(tally[1], self.guard * dot(z, z))
        root, share = np.sqrt(tally[0]), 1.0 / tally[0]
        gamma = self.gamma + self.per_root * (1.0 + np.sqrt(self.live[-1]))
        threshold = self.alpha * tally[0] + (gamma * self.rho + self.per_log * np.sqrt(np.log(self.live[-1]))) * root
        step = 1.0 / max(gamma * root, tally[1])
        for j in range(z.size):
            mean[j] += share * (play[j] - mean[j])
            total[j] += slope * z[j]
            play[j] = -step * shrink(total[j], threshold, False)
