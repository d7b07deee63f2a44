"""Changing the support of a quadratic problem one column at a time, without touching its large inverse Hessian."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.coordinates import GramView
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.vectors import add, subtract_product


class Inverse(NamedTuple):
    """The matrix `base + sum(signs[i] * outer(terms[i], terms[i]) for i in range(n_terms[0]))`.

    Only the upper triangle of `base` is kept. Row s belongs to the column `members[s]`, or is zero if that is -1.
    """

    base: Array
    terms: Array
    signs: Array
    n_terms: Array
    members: Array


@kernel
def admit(
    schur: Array, slopes: Array, thresholds: Array, positive: bool, slack: float, order: Array, steps: Array
) -> int:
    """Choose candidates one at a time, each the worst violator once the earlier ones are fitted. Returns their number.

    `schur` is their Hessian and `slopes` their correlations, both given the support. This is a pivoted Cholesky
    factorisation: the rows `order` of `schur` become the factor's columns, and `steps` the solution of its lower
    system. The slope of a chosen one is left as it was then, and so has the sign that its coefficient must take.
    """
    waiting = np.ones(slopes.size, np.bool_)
    for count in range(slopes.size):
        best, worst = -1, 0.0
        for j in range(slopes.size):
            excess = (slopes[j] if positive else abs(slopes[j])) - thresholds[j]
            if waiting[j] and schur[j, j] > 0.0 and excess > max(worst, slack * thresholds[j]):
                best, worst = j, excess
        if best < 0:
            return count
        waiting[best], order[count], pivot = False, best, np.sqrt(schur[best, best])
        column, steps[count] = schur[best], np.copysign(worst, slopes[best]) / pivot
        for j in range(column.size):
            column[j] /= pivot
        for j in range(column.size):
            if waiting[j]:
                slopes[j] -= column[j] * steps[count]
                add(schur[j], -column[j], column)
    return slopes.size


@kernel
def walk(inverse: Inverse, w: Array, target: Array, sign: Array) -> bool:
    """Move w to `target`, the minimum over the members. One that reaches zero against its `sign` on the way is
    removed, which moves the target (Lawson and Hanson, 1974). Returns False if it ran out of room for terms first."""
    while True:
        share, blocker = 1.0, -1
        for s in range(w.size):
            if target[s] * sign[s] < 0.0:
                reach = max(w[s] * sign[s], 0.0) / abs(w[s] - target[s])
                if reach <= share:
                    share, blocker = reach, s
        if blocker >= 0 and inverse.n_terms[0] == inverse.signs.size:
            return False
        for s in range(w.size):
            w[s] += share * (target[s] - w[s])
        if blocker < 0:
            return True
        _remove(inverse, blocker, target)
        w[blocker] = target[blocker] = sign[blocker] = 0.0


@helper
def _remove(inverse: Inverse, slot: int, target: Array) -> None:
    base, terms, count = inverse.base, inverse.terms, inverse.n_terms[0]
    row = terms[count]
    for s in range(slot):
        row[s], base[s, slot] = base[s, slot], 0.0
    for s in range(slot, row.size):
        row[s], base[slot, s] = base[slot, s], 0.0
    for i in range(count):
        add(row, inverse.signs[i] * terms[i, slot], terms[i])
        terms[i, slot] = 0.0
    add(target, -target[slot] / row[slot], row)
    scale = 1.0 / np.sqrt(row[slot])
    for s in range(row.size):
        row[s] *= scale
    row[slot], inverse.signs[count], inverse.members[slot] = 0.0, -1.0, -1
    inverse.n_terms[0] = count + 1


@kernel
def gather(gram: Array, rows: Array, members: Array, out: Array) -> None:
    """`out = gram[rows][:, members]`, with zeros for a member of -1."""
    for i in range(rows.size):
        row = gram[rows[i]]
        for s in range(members.size):
            out[i, s] = row[members[s]] if members[s] >= 0 else 0.0


@kernel
def update_correlations(view: GramView, w: Array) -> None:
    """Set the state of a `GramView` from w."""
    subtract_product(view.state, view.z, view.gram, w)
