"""Least angle regression (Efron, Hastie, Johnstone and Tibshirani, 2004), from knot to knot."""

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.cholesky import Factor, append, remove, solve_lower, solve_upper
from sparsebench.kernels.jit import kernel
from sparsebench.kernels.penalised.objective import ROUNDING
from sparsebench.kernels.vectors import add, assign, subtract_product

_OUTSIDE, _MEMBER, _DEPENDENT = range(3)


@kernel
def follow_knots(
    gram: Array,
    z: Array,
    w: Array,
    alpha: float,
    end: float,
    lasso: bool,
    positive: bool,
    factor: Factor,
    alphas: Array,
    knots: Array,
) -> int:
    """Follow the path from w, the solution at `alpha`, down to `end` or until `knots` is full.

    With `lasso`, a coefficient that reaches zero leaves. Returns the number of knots written.
    """
    p, members = z.size, factor.members
    # As alpha falls by 1, w changes by `direction` and its correlations c by `c_rate`.
    c, c_rate, direction, zeros = np.empty(p), np.empty(p), np.empty(p), np.zeros(p)
    role, sign = np.zeros(p, np.int64), np.zeros(p)
    subtract_product(c, z, gram, w)
    for j in range(p):
        if w[j] != 0.0:
            role[j] = _MEMBER if append(factor, gram, j) else _DEPENDENT
            sign[j] = np.copysign(1.0, w[j] if lasso else c[j])
    count, size = 0, 0.0
    for j in range(p):
        size += abs(w[j]) * np.sqrt(abs(gram[j, j]))
    for _ in range(10 * (p + alphas.size)):  # ties take steps of length zero
        k, solved = factor.size[0], factor.work[0]
        for i in range(k):
            solved[i] = sign[members[i]]
        solve_lower(factor, solved)
        solve_upper(factor, solved)
        assign(direction, zeros)
        for i in range(k):
            direction[members[i]] = solved[i]
        subtract_product(c_rate, zeros, gram, direction)

        step, joiner, leaver = alpha - end, -1, -1
        for j in range(p):
            for side in (1.0, -1.0):
                way, speed = max(alpha - side * c[j], 0.0), 1.0 + side * c_rate[j]
                if way < step * speed and speed > 1e-10 and role[j] == _OUTSIDE and (side > 0.0 or not positive):
                    step, joiner, sign[j] = way / speed, j, side
        for i in range(k if lasso else 0):
            j = members[i]
            if direction[j] * sign[j] < 0.0 and -w[j] / direction[j] < step:
                step, joiner, leaver = max(-w[j] / direction[j], 0.0), -1, i
        # The column that joined at the starting knot is still zero, and joins again after a step of rounding error.
        resumed = False
        if count == 0 and joiner >= 0:
            resumed = alpha - sign[joiner] * c[joiner] <= ROUNDING * size * np.sqrt(gram[joiner, joiner])
        add(w, step, direction)
        add(c, step, c_rate)
        finished = joiner < 0 and leaver < 0
        moved, alpha = finished or step > 1e-13 * alpha, end if finished else alpha - step
        if leaver >= 0:
            w[members[leaver]], role[members[leaver]] = 0.0, _OUTSIDE
            remove(factor, leaver)
            for j in range(p):
                if role[j] == _DEPENDENT and w[j] == 0.0:
                    role[j] = _OUTSIDE
        elif joiner >= 0:
            role[joiner] = _MEMBER if append(factor, gram, joiner) else _DEPENDENT
            moved &= role[joiner] == _MEMBER and not resumed
        if moved:
            alphas[count] = alpha
            assign(knots[count], w)
            count += 1
        if finished or count == alphas.size:
            break
    return count
