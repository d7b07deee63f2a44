"""Mirror descent: a gradient step on the dual variable, mapped back to w."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.vectors import add


class EuclideanRule(NamedTuple):
    """Plain gradient descent: w is its own dual."""

    factor: float = 2.0  # of the half gradient g

    def update(self, g: Array, w: Array, eta: float, t: int) -> float:
        add(w, -self.factor * eta, g)
        return 1.0


class HyperbolicRule(NamedTuple):
    """The hyperbolic entropy of Ghai, Hazan and Singer: `w = gamma sinh(theta)`. It equals EG+-."""

    theta: Array
    gamma: float

    def update(self, g: Array, w: Array, eta: float, t: int) -> float:
        for j in range(w.size):
            self.theta[j] -= 2.0 * eta * g[j]
            size = abs(self.theta[j])
            if size < 0.5:
                w[j] = self.gamma * np.sinh(self.theta[j])
            else:  # half the cost of the library's sinh, and as accurate this far from zero
                grown = np.exp(size)
                w[j] = np.copysign(0.5 * self.gamma * (grown - 1.0 / grown), self.theta[j])
        return 1.0

    def largest_step(self, g: Array, w: Array, dormant: float) -> float:
        """The step at which a coefficient that is not dormant would grow by a factor of e."""
        fastest = 0.0
        for j in range(g.size):
            if abs(w[j]) + self.gamma > dormant:
                fastest = max(fastest, abs(g[j]))
        return 0.5 / fastest if fastest > 0.0 else np.inf

    def mobility(self, out: Array, w: Array, dormant: float) -> None:
        for j in range(out.size):
            out[j] = 2.0 * max(np.sqrt(w[j] * w[j] + self.gamma * self.gamma) - dormant, 0.0)
