"""The one online loop, and the two losses.

A learner has a `play`, which `learn(z, slope, size)` replaces without making an array, and `maps`: linear models in
the units of the play, of which row CENTRE is the one that it plays around, and row MEAN the mean of its plays.

z holds the entries that the row has loaded, and then any intercept's. A learner that takes sparse rows may leave the
other coordinates behind; `catch_up(count)` brings up to date those of a row that has loaded `count` entries.
"""

from typing import Any, NamedTuple, cast

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import F, helper, kernel, method
from sparsebench.kernels.online.elementary import from_bits, to_bits
from sparsebench.kernels.online.rows import column, entry, load

learn, catch_up = method("learn"), method("catch_up", otherwise=lambda learner, count: None)
SQUARED = -1.0  # in place of a quantile
CENTRE, MEAN = 0, 1
STRONG, WEAK, TARGET = 0, 1, 2
_OVER_ANY_LIMIT = 1e300  # the scale by which a column's first entry to differ is judged, so that it gets a real one

RECORD = np.dtype(
    [
        ("squared_error", np.float64),
        ("error_budget", np.float64),  # the squared error that ends the epoch early
        ("threshold", np.float64),  # a slope under it is weak
        ("forecasts", np.int64),  # in all epochs
    ]
)


class Scaling(NamedTuple):
    """A row is seen as `z = (x - shift) * scale`. `sums` adds up `x - shift` and its square.

    The last entry of each is for y. With an intercept, the last entry of z stays 1. A column that has yet to
    vary has a scale of 0.
    """

    shift: Array
    scale: Array
    sums: Array
    nonzeros: Array  # the count in the rows that have zeros, for each column; and last the number of other rows
    peak: Array  # each column's latest `abs(x - shift)` that called for a smaller scale
    z: Array
    limit: Array  # one number, which no entry of z may exceed
    rows: Array  # one number, the rows so far


class Validation(NamedTuple):
    """How well, in this epoch, the mean play has forecast each y before seeing it."""

    record: Array  # one RECORD
    products: Array  # the summed products of the STRONG slopes' forecast, the WEAK slopes', and the TARGET
    recent: Array  # those three on the latest rows, as a ring


class Restart(NamedTuple):
    """What a learner that tunes itself is told of the rows so far, in the units that it sees them in."""

    rows: int
    n_slopes: int  # the coordinates before any intercept
    residual: float  # the root mean square of the recent errors
    slope: float  # and of the loss's derivative
    entry: float  # and of the entries of z
    density: float  # from 0, if the weak slopes are all noise, to 1


@helper
def loss_slope(prediction: float, y: float, quantile: float) -> float:
    """The derivative in the prediction of `(y - prediction)^2`, or of the pinball loss."""
    if quantile == SQUARED:
        return 2.0 * (prediction - y)
    return 1.0 - quantile if y < prediction else -quantile


@helper
def _predict(rows: Any, count: int, z: Array, w: Array) -> float:
    total = w[-1] if z.size > count else 0.0
    for m in range(count):
        total += z[m] * w[column(rows, m)]
    return total


@helper
def _widen_scales(learner: Any, scaling: Scaling, rows: Any, i: int, count: int, z: Array, target: float) -> float:
    """Rescale the columns whose entry is over the limit, or is their first to differ. Returns the largest of z.

    An entry over the limit may be a true extreme, or a code such as -999 on which y does not depend. The row's y
    tells which, and so how much of the column's slope to keep: it moves towards zero as far as least squares would.
    """
    scale, sums, peak, limit, seen = scaling.scale, scaling.sums, scaling.peak, scaling.limit[0], scaling.rows[0]
    maps, play, live, has_intercept = learner.maps, learner.play, learner.live, z.size > count
    largest = 1.0 if has_intercept else 0.0
    for m in range(count):
        j = column(rows, m)
        centred, old = entry(rows, i, m), scale[j]
        if abs(z[m]) > limit or (old == 0.0 and centred * centred > 0.0):
            squares = sums[1, j] - (sums[0, j] ** 2 / seen if has_intercept else 0.0)
            scale[j], peak[j] = min(np.sqrt(seen / squares), 0.5 * limit / abs(centred)), abs(centred)
            if old == 0.0:  # one entry tells too little of a column's scale to learn from, so z[m] stays 0
                live[-1] += 1.0 - live[j]
                live[j] = 1.0
            else:
                z[m] = centred * scale[j]
            play[j] -= maps[CENTRE, j]
            for row in range(maps.shape[0]):
                maps[row, j] = slope = maps[row, j] * (old / scale[j])
                if slope != 0.0:
                    step = z[m] * (target - _predict(rows, count, z, maps[row])) / (squares * scale[j] ** 2)
                    maps[row, j] = min(max(slope + step, min(slope, 0.0)), max(slope, 0.0))
            play[j] += maps[CENTRE, j]
        largest = max(largest, abs(z[m]))
    return largest


@helper
def _cut_forecasts(rows: Any, z: Array, w: Array, limit: float, threshold: float) -> tuple[float, float]:
    """The forecast of all the slopes and of the weak ones, with z cut at the limit."""
    whole = weak = 0.0
    for m in range(z.size):
        slope = w[column(rows, m)]
        term = min(max(z[m], -limit), limit) * slope
        whole += term
        weak += term if abs(slope) < threshold else 0.0
    return whole, weak


@helper
def _validate(validation: Validation, strong: float, weak: float, target: float) -> None:
    products, recent, record = validation.products, validation.recent, validation.record[0]
    for part, forecast in ((STRONG, strong), (WEAK, weak)):
        products[part, STRONG] += forecast * strong
        products[part, WEAK] += forecast * weak
        products[part, TARGET] += forecast * target
    if recent.size:
        place = record["forecasts"] % len(recent)
        recent[place, STRONG], recent[place, WEAK], recent[place, TARGET] = strong, weak, target
    record["forecasts"] += 1


def _without_allocation(compiled: F) -> F:
    """Mark a kernel that makes no arrays, so that Numba counts no references in it or in what it calls.

    Each call that takes a NamedTuple would otherwise make two atomic updates for each array in it.
    """
    cast(Any, compiled).targetoptions["_nrt"] = False
    return compiled


@_without_allocation
@kernel
def run_stream(
    learner: Any, scaling: Scaling, validation: Validation, quantile: float, rows: Any, y: Array, plays: Array
) -> bool:
    """Play and learn on each row, until the error budget is spent. Returns False if the learner diverged.

    The pivot of `rows` is the shift. If `plays` has room, it gets each play times the scales of its row.
    """
    shift, scale, nonzeros = scaling.shift, scaling.scale, scaling.nonzeros
    play, mean, d = learner.play, learner.maps[MEAN], scale.size - 1
    first, second, record = scaling.sums[0], scaling.sums[1], validation.record[0]
    limit, threshold, has_intercept = scaling.limit[0], record["threshold"], play.size > d
    for i in range(y.size):
        count = load(rows, i)
        catch_up(learner, count)
        z, filled, top = scaling.z[: count + play.size - d], 0, to_bits(0.0)
        prediction = forecast = weak = mean_intercept = 0.0
        if has_intercept:
            z[count], top, prediction, mean_intercept = 1.0, to_bits(1.0), play[-1], mean[-1]
        for m in range(count):
            j, centred = column(rows, m), entry(rows, i, m)
            first[j] += centred
            second[j] += centred * centred
            filled += centred != -shift[j]
            z[m] = value = centred * scale[j]
            prediction += value * play[j]
            term = value * mean[j]
            forecast += term
            weak += term if abs(mean[j]) < threshold else 0.0
            top = max(top, to_bits(abs(centred * _OVER_ANY_LIMIT if scale[j] == 0.0 else value)))
        if filled == d:
            nonzeros[d] += 1.0
        else:
            for m in range(count):
                nonzeros[column(rows, m)] += entry(rows, i, m) != -shift[column(rows, m)]
        centred = y[i] - shift[d]
        first[d] += centred
        second[d] += centred * centred
        scaling.rows[0] += 1
        if plays.shape[0]:
            for j in range(play.size):
                plays[i, j] = play[j] * scale[j] if j < d else play[j]
        if scale[d] == 0.0:  # y has no scale yet, so nothing can be learnt
            record["squared_error"] += centred * centred
        else:
            target, largest = centred * scale[d], from_bits(top)
            if largest > limit:
                forecast, weak = _cut_forecasts(rows, z[:count], mean, limit, threshold)
                largest = _widen_scales(learner, scaling, rows, i, count, z, target)
                prediction = _predict(rows, count, z, play)
            if not abs(prediction) <= 1e6 * (np.sqrt(second[d]) * scale[d] + learner.reach):
                return False
            record["squared_error"] += (target - forecast - mean_intercept) ** 2
            _validate(validation, forecast - weak, weak, target)
            slope = loss_slope(prediction, target, quantile)
            learn(learner, z, slope, abs(slope) * largest)
        if record["squared_error"] > record["error_budget"]:
            break
    return True
