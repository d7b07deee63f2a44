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
    last: Array  # the w of the last call
    last_gradient: Array
    point: Array  # zeros, but while a column is worked out
    point_gradient: Array
    columns: Array
    slot: Array  # of each coordinate in `columns`, or -1
    owner: Array  # of each slot
    used_at: Array  # for each slot, by the clock
    clock: Array  # one number

    def gradient(self, w: Array, g: Array) -> float:
        last, current, point, column = self.last, self.last_gradient, self.point, self.point_gradient
        for j in range(w.size):
            if w[j] == last[j]:
                continue
            if self.slot[j] < 0:
                stalest = np.argmin(self.used_at)
                if self.owner[stalest] >= 0:
                    self.slot[self.owner[stalest]] = -1
                self.slot[j], self.owner[stalest] = stalest, j
                point[j] = size = 1e6 * (w[j] - last[j])  # so large that z takes none of the precision
                gradient(self.inner, point, column)
                point[j] = 0.0
                for i in range(w.size):
                    self.columns[stalest, i] = (column[i] + self.z[i]) / size
            self.clock[0] += 1
            self.used_at[self.slot[j]] = self.clock[0]
            add(current, w[j] - last[j], self.columns[self.slot[j]])
            last[j] = w[j]
        assign(g, current)
        return dot(w, g) - dot(w, self.z) + self.null


def cached(inner: Any, z: Array, null: float, slots: int, dtype: Any) -> CachedLoss:
    """`inner` at w = 0, with room for `slots` columns."""
    last, point, point_gradient = np.zeros((3, z.size))
    cache = np.empty((slots, z.size), dtype), np.full(z.size, -1), np.full(slots, -1), np.zeros(slots, int)
    return CachedLoss(inner, z, null, last, -z, point, point_gradient, *cache, clock=np.zeros(1, int))
