"""Gradient descent on W = U U', with w the flattened W."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.vectors import add, assign, dot


class FactorRule(NamedTuple):
    """`U -= 4 eta M U`, where M is the symmetric part of g. That equals symmetrising every measurement."""

    U: Array

    def update(self, g: Array, w: Array, eta: float, t: int) -> float:
        p = self.U.shape[0]
        M = np.empty((p, p))
        for i in range(p):
            for j in range(p):
                M[i, j] = 0.5 * (g[i * p + j] + g[j * p + i])
        add(self.U.ravel(), -4.0 * eta, np.dot(M, self.U).ravel())
        assign(w, np.dot(self.U, self.U.T).ravel())
        return 1.0

    def largest_step(self, g: Array, w: Array, dormant: float) -> float:
        """A step at which no direction of U changes by more than half."""
        return 0.125 / np.sqrt(dot(g, g))
