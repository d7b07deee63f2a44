"""Greedy descent, one coordinate a step, and a loss that makes such a step cost O(d)."""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.gradients import gradient
from sparsebench.kernels.vectors import add, assign, dot


class GreedyRule(NamedTuple):
    """Move the coordinate of largest correlation c: by `eta * sign(c)` if `by_sign`, and else by `eta * c`."""

    by_sign: bool
    most: float  # no step exceeds this times |c|

    def update(self, g: Array, w: Array, eta: float, t: int) -> float:
        best, largest = 0, 0.0
        for j in range(g.size):
            if abs(g[j]) > largest * (1.0 + 1e-12):  # the lowest index wins a tie
                best, largest = j, abs(g[j])
        if largest > 0.0:
            w[best] -= np.copysign(min(eta if self.by_sign else eta * largest, self.most * largest), g[best])
        return 1.0


class CachedLoss(NamedTuple):
    """Another loss, brought up to date through cached columns of its Gram matrix; the stalest makes way."""

    inner: Any
    z: Array
    null: float
    state: Array  # rows: the last w, the gradient there, and two of scratch
    columns: Array
    slot: Array  # of each coordinate in `columns`, or -1
    owner: Array  # of each slot
    used: Array  # when each slot was last used, and last of all the clock

    def gradient(self, w: Array, g: Array) -> float:
        last, current, point, column = self.state[0], self.state[1], self.state[2], self.state[3]
        for j in range(w.size):
            if w[j] == last[j]:
                continue
            if self.slot[j] < 0:
                stalest = np.argmin(self.used[:-1])
                if self.owner[stalest] >= 0:
                    self.slot[self.owner[stalest]] = -1
                self.slot[j], self.owner[stalest] = stalest, j
                point[j] = size = 1e6 * (w[j] - last[j])  # so large that z takes none of the precision
                gradient(self.inner, point, column)
                point[j] = 0.0
                for i in range(w.size):
                    self.columns[stalest, i] = (column[i] + self.z[i]) / size
            self.used[-1] += 1
            self.used[self.slot[j]] = self.used[-1]
            add(current, w[j] - last[j], self.columns[self.slot[j]])
            last[j] = w[j]
        assign(g, current)
        return dot(w, g) - dot(w, self.z) + self.null


def cached(inner: Any, z: Array, null: float, slots: int, dtype: Any) -> CachedLoss:
    """`inner` at w = 0, with room for `slots` columns."""
    state = np.zeros((4, z.size))
    state[1] = -z
    columns = np.empty((slots, z.size), dtype)
    return CachedLoss(inner, z, null, state, columns, np.full(z.size, -1), np.full(slots, -1), np.zeros(slots + 1, int))
