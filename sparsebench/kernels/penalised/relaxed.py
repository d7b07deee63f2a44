"""Least squares on each support of a path in turn. Neighbours differ by a few columns, so one factor is updated."""

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.cholesky import Factor, append, remove, settle, solve_lower, solve_upper
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.vectors import dot


@kernel
def refit(factor: Factor, gram: Array, z: Array, support: Array, positive: bool, w: Array) -> None:
    """Move the factor and w from the last support's least squares to this one's. `support` is a mask.

    A column that depends on the others gets zero, which leaves the fit unchanged.
    """
    for position in range(factor.size[0] - 1, -1, -1):
        column = factor.members[position]
        if not support[column]:
            w[column] = 0.0
            remove(factor, position)
    if positive:
        _non_negative(factor, gram, z, support, w)
    else:
        _unconstrained(factor, gram, z, support, w)


@helper
def _unconstrained(factor: Factor, gram: Array, z: Array, support: Array, w: Array) -> None:
    waiting = support.copy()
    for position in range(factor.size[0]):
        waiting[factor.members[position]] = False
    for column in range(w.size):
        if waiting[column]:
            append(factor, gram, column)
    solution = np.empty(factor.size[0])
    for position in range(solution.size):
        solution[position] = z[factor.members[position]]
    solve_lower(factor, solution)
    solve_upper(factor, solution)
    for position in range(solution.size):
        w[factor.members[position]] = solution[position]


@helper
def _non_negative(factor: Factor, gram: Array, z: Array, support: Array, w: Array) -> None:
    """Lawson and Hanson's outer loop. The members are the columns with w > 0, and each entry lowers the loss."""
    signs = np.ones(w.size)
    settle(factor, z, 0.0, signs, w)
    for _ in range(w.size):  # a few sweeps suffice; the bound is against a cycle of rounding errors
        entered = False
        for column in range(w.size):
            lowers_loss = support[column] and w[column] == 0.0 and z[column] > dot(gram[column], w)
            if lowers_loss and append(factor, gram, column):
                settle(factor, z, 0.0, signs, w)
                entered = entered or w[column] > 0.0
        if not entered:
            return
