"""Hoff's (2017) Lasso by alternating ridge regressions on the factors of w = a*b."""

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.coordinates import GramView, loss
from sparsebench.kernels.jit import kernel
from sparsebench.kernels.penalised.coordinate_descent import select_active
from sparsebench.kernels.penalised.objective import Objective, duality_gap
from sparsebench.kernels.vectors import subtract_product


@kernel
def solve_by_ridges(view: GramView, objective: Objective, w: Array, max_iter: int, factors: Array) -> tuple[int, float]:
    """Update w, the view's state, and the rows a and b of `factors`. Returns the iterations and the gap.

    A zero factor would stay zero, and no other would ever reach it. So a coordinate that wants to enter is
    started at its one-dimensional solution, and one that is firmly on its way out is set to zero.
    """
    c, alpha, order = view.state, objective.alpha, np.empty(w.size, np.int64)
    for j in range(w.size):
        factors[0, j] = factors[1, j] = np.sqrt(abs(w[j]))
    iteration = 0
    while True:
        gap = duality_gap(objective, w, c, loss(view, w))
        if gap <= objective.tol or iteration == max_iter:
            return iteration, gap
        active = select_active(objective, w, c, order)
        k = active.size
        system, right = np.empty((k, k)), np.empty(k)
        for j in active:
            if w[j] == 0.0:
                factors[1, j] = np.sqrt((abs(c[j]) - alpha) / objective.norms[j])
        for half in range(2 if k else 0):
            fixed = factors[1 - half]
            for i in range(k):
                j = active[i]
                for m in range(k):
                    system[i, m] = view.gram[j, active[m]] * fixed[j] * fixed[active[m]]
                system[i, i] += max(alpha, 1e-15 * system[i, i])  # less would be lost, and leave it singular
                right[i] = fixed[j] * view.z[j]
            solution = np.linalg.solve(system, right)
            for i in range(k):
                factors[half, active[i]] = solution[i]
        for j in active:
            w[j] = factors[0, j] * factors[1, j]
        subtract_product(c, view.z, view.gram, w)
        for j in active:
            if abs(w[j]) * objective.norms[j] < 0.5 * (alpha - abs(c[j])):
                w[j] = 0.0
        subtract_product(c, view.z, view.gram, w)
        iteration += 1
