"""Hadamard descent in the limit of a small start and small steps.

In that limit w rests at a saddle of the loss, a least-squares fit on a few columns, while the logarithms of
the other factors drift linearly. When one reaches its end, w jumps to the next saddle (Pesme and Flammarion,
2023). The time of the next jump is known in closed form, so a whole plateau costs one step.
"""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.cholesky import TIE, Factor, append, settle
from sparsebench.kernels.jit import kernel
from sparsebench.kernels.vectors import add, subtract_product

# Up to _EXACT columns, every jump is taken. Beyond, one more column in a large fit changes little, and a solve
# waits for one more joiner for each _PER_JOINER further columns.
_EXACT, _PER_JOINER = 48, 16


class FlowState(NamedTuple):
    """Where a flow is. It starts with a drift of z, and all else zero."""

    w: Array  # the saddle
    drift: Array  # each column's correlation with the residual
    position: Array  # the drift, integrated over time; a column joins when this reaches its spread
    integral: Array  # of w over time
    refused: Array  # 1 for a column that depends on the members
    now: Array  # one number: the time of the last jump


@kernel
def follow_flow(
    gram: Array,
    z: Array,
    spread: Array,
    negligible: float,
    times: Array,
    factor: Factor,
    state: FlowState,
    iterates: Array,
    averages: Array,
    jumps: int,
) -> tuple[int, int]:
    """Follow the flow on, after so many `jumps`, until it has passed the last of `times` or would overfill `factor`.

    Time is scaled so that a lone column with correlation c joins at `spread / |c|`. Fills `iterates` and their
    running `averages` at the times reached. Returns the number of those, and of all jumps. `state` and `factor` end at
    the last saddle.
    """
    p, capacity = z.size, factor.members.size - 1
    w, drift, position, integral, refused = state.w, state.drift, state.position, state.integral, state.refused
    now, reached, waiting, last = state.now[0], 0, 0, -1
    while True:
        wait, to_beat, joiner = np.inf, np.inf, -1
        for j in range(p):
            speed = abs(drift[j])
            way = max(spread[j] - (position[j] if drift[j] > 0.0 else -position[j]), 0.0)
            if way < to_beat * speed and speed > negligible and w[j] == 0.0 and refused[j] == 0.0:
                wait, joiner = way / speed, j
                to_beat = wait - TIE * (now + wait)
        size = factor.size[0]
        full = size == capacity or jumps >= 50 * capacity  # rounding could make a degenerate saddle cycle
        if waiting and (full or waiting * _PER_JOINER > size - _EXACT or times[reached] <= now + wait):
            settle(factor, z, 0.0, position, w)
            subtract_product(drift, z, gram, w)
            if waiting == 1 and w[last] == 0.0:
                refused[last] = 1.0
            waiting = 0
            continue
        while reached < times.size and times[reached] <= now + wait:
            time = times[reached]
            for j in range(p):
                iterates[reached, j] = w[j]
                averages[reached, j] = (integral[j] + (time - now) * w[j]) / time
            reached += 1
        if reached == times.size or full:
            state.now[0] = now
            return reached, jumps
        now, jumps, last = now + wait, jumps + 1, joiner
        add(integral, wait, w)
        for j in range(p):
            if w[j] == 0.0:
                position[j] += wait * drift[j]
        position[joiner], drift[joiner] = np.copysign(spread[joiner], drift[joiner]), 0.0
        if append(factor, gram, joiner):
            waiting += 1
        else:
            refused[joiner] = 1.0


class Elimination(NamedTuple):
    """A least-squares fit from which members are being removed."""

    members: Array
    coef: Array
    variance: Array  # the diagonal of the inverse of their Gram matrix
    kept: Array  # 1, or 0 once it is removed


@kernel
def eliminate_backwards(inverse: Array, fit: Elimination, negligible: float, removed: Array, out: Array) -> None:
    """Remove `len(removed)` members from a least-squares fit, each time the one that raises the loss least.

    `inverse` is the lower triangle of the inverse of the members' Gram matrix; each removal would take from it the
    outer product of its row of `removed`. `fit` is updated. Row s of the zeroed `out` becomes the fit on s members.
    """
    members, coef, variance, kept = fit
    k, shares = members.size, np.empty(len(removed))
    for done in range(len(removed)):
        weakest, to_beat = 0, np.inf
        for i in range(k):
            out[k - done, members[i]] = coef[i] if kept[i] and abs(coef[i]) > negligible else 0.0
            if kept[i] and (coef[i] * coef[i] < to_beat * variance[i] or not kept[weakest]):
                weakest, to_beat = i, (1.0 - TIE) * coef[i] * coef[i] / variance[i] - negligible * negligible
        row, value, scale = removed[done], coef[weakest], 1.0 / np.sqrt(variance[weakest])
        kept[weakest] = 0.0
        for m in range(done):
            shares[m] = removed[m, weakest]
        for i in range(k):
            row[i] = inverse[max(weakest, i), min(weakest, i)]
        subtract_product(row, row, removed, shares[:done])
        for i in range(k):
            row[i] *= scale * kept[i]
            coef[i] -= row[i] * value * scale
            variance[i] = max(variance[i] - row[i] * row[i], 1e-14 * variance[i])  # positive, in spite of rounding


@kernel
def training_gram(whole: Array, index: Array, held_out: Array, factor: float, means: Array, out: Array) -> None:
    """`out = factor * (whole[np.ix_(index, index)] - held_out) - outer(means, means)`, over the shape of `out`."""
    for i in range(index.size):
        row = whole[index[i]]
        for j in range(index.size):
            out[i, j] = factor * (row[np.uint64(index[j])] - held_out[i, j]) - means[i] * means[j]
