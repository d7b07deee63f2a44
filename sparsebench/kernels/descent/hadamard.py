"""The update of Vaskevicius, Kanade and Rebeschini (2019): gradient descent on w = u*u - v*v."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array


class HadamardRule(NamedTuple):
    """The factors, their step multipliers, and the constants of the schedule."""

    u: Array
    v: Array
    multiplier: Array
    w_max: float
    phase: int  # steps between doublings of the multipliers
    doublings: int  # the most that a multiplier takes; 0 for constant steps
    ceiling: float = np.inf  # on a multiplier times its coefficient

    def update(self, g: Array, w: Array, eta: float, t: int) -> float:
        """Take step t, counted from 1. Returns the multiplier that a dormant coordinate had in it."""
        u, v, multiplier = self.u, self.v, self.multiplier
        for j in range(w.size):
            s = 4.0 * eta * multiplier[j] * g[j]
            a, b = u[j] * (1.0 - s), v[j] * (1.0 + s)
            u[j], v[j], w[j] = a, b, (a - b) * (a + b)
        if self.ceiling < np.inf and t > 2 * self.phase:
            # A coordinate that outgrows its multiplier would make the guard slow all the others.
            for j in range(w.size):
                multiplier[j] *= 0.5 if multiplier[j] > 1.0 and multiplier[j] * abs(w[j]) > self.ceiling else 1.0
        if self.doublings and t % self.phase == 0 and t > self.phase:
            small, cap = self.w_max * 0.5 ** (t // self.phase + 1), 1 << self.doublings
            for j in range(w.size):
                if max(u[j] * u[j], v[j] * v[j]) <= small and multiplier[j] < cap:
                    multiplier[j] *= 2.0
        return float(1 << min(max((t - 1) // self.phase - 1, 0), self.doublings))

    def largest_step(self, g: Array, w: Array, dormant: float) -> float:
        """The step at which a factor that is not dormant would change by half."""
        u, v, fastest = self.u, self.v, 0.0
        for j in range(g.size):
            if u[j] * u[j] + v[j] * v[j] > dormant:
                fastest = max(fastest, self.multiplier[j] * abs(g[j]))
        return 0.125 / fastest if fastest > 0.0 else np.inf

    def mobility(self, out: Array, w: Array, dormant: float) -> None:
        """To first order a step moves w by `-eta * out * g`. Dormant coordinates count as immobile."""
        u, v = self.u, self.v
        for j in range(out.size):
            out[j] = 8.0 * self.multiplier[j] * max(u[j] * u[j] + v[j] * v[j] - dormant, 0.0)
