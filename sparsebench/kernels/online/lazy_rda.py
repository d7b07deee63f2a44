"""Dual averaging on sparse rows, at the cost of their stored entries.

While a column is absent from the rows its summed gradient G stands still, and its play is
`centre - sign(G) max(step |G| - step root floor - penalty, 0)`. Only step, root and penalty depend on the round, and
once the maximum is 0 it stays so. The plays that the mean has missed therefore add up to differences of three running
sums. That needs a centre or a penalty of 0; a coordinate that has both is loaded with every row.
"""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.online.backlog import Backlog, add_round, start_backlog
from sparsebench.kernels.online.rda import DualAveraging, next_play, next_round
from sparsebench.kernels.online.stream import CENTRE, MEAN

_OF_A_ROUND = "step", "root", "penalty"
_OF_EARLIER_ROUNDS = "steps", "rooted_steps", "penalties"  # sums, with each round weighted as its play is in the mean
HISTORY = np.dtype([(name, np.float64) for name in _OF_A_ROUND + _OF_EARLIER_ROUNDS])


class LazyAveraging(NamedTuple):
    """A `DualAveraging` during one run of sparse rows. `finish` must follow, before its vectors are read."""

    learner: DualAveraging
    live: Array
    play: Array
    maps: Array
    reach: float
    backlog: Backlog
    history: Array  # a HISTORY for each round of the backlog

    @classmethod
    def of(cls, learner: DualAveraging, columns: Array, n_rows: int) -> "LazyAveraging":
        """The learner, ready for up to `n_rows` rows that are loaded into `columns`."""
        backlog = start_backlog(columns, learner.play.size, n_rows, learner.state["t"][0] > 0)
        shared = learner.live, learner.play, learner.maps, learner.reach
        return cls(learner, *shared, backlog, np.zeros(n_rows + 1, HISTORY))

    def catch_up(self, count: int) -> None:
        self.backlog.columns[count] = self.play.size - 1
        _catch_up(self, self.backlog.columns[:count])

    def learn(self, z: Array, slope: float, size: float) -> None:
        play, centre, mean, columns = self.play, self.maps[CENTRE], self.maps[MEAN], self.backlog.columns
        total, floors = self.learner.total, self.learner.floors
        share, step, root, penalty = next_round(self.learner, z)
        now, weight = add_round(self.backlog, share, z.size)
        last, new = self.history[now - 1], self.history[now]
        new["step"], new["root"], new["penalty"] = step, root, penalty
        new["steps"] = last["steps"] + weight * last["step"]
        new["rooted_steps"] = last["rooted_steps"] + weight * last["step"] * last["root"]
        new["penalties"] = last["penalties"] + weight * last["penalty"]
        for m in range(z.size):
            j = np.uint64(columns[m])
            mean[j] += share * (play[j] - mean[j])
            total[j] += slope * z[m]
            play[j] = next_play(centre[j], total[j], floors[j], step, root, penalty)

    def finish(self) -> None:
        """Bring every coordinate up to date."""
        _finish(self)


def always_loaded(learner: Any) -> Array:
    """The coordinates of any learner that cannot be left behind: those of RDA with both a centre and a penalty."""
    is_penalised = isinstance(learner, DualAveraging) and learner.alpha + learner.rho > 0
    return np.flatnonzero(learner.maps[CENTRE]) if is_penalised else np.empty(0, np.int64)


@helper
def _catch_up(lazy: LazyAveraging, columns: Any) -> None:
    play, centre, mean, history = lazy.play, lazy.maps[CENTRE], lazy.maps[MEAN], lazy.history
    updated_at, weights, now = lazy.backlog.updated_at, lazy.backlog.weights, lazy.backlog.rounds[0]
    total, floors, latest = lazy.learner.total, lazy.learner.floors, history[now]
    for column in columns:
        j = np.uint64(column)
        then, offset = updated_at[j], play[j] - centre[j]
        if then == now:
            continue
        summed = weights[then] * (mean[j] - centre[j])  # of the plays less the centre, weighted
        if offset != 0.0:
            first, size, floor = history[then + 1], abs(total[j]), floors[j]
            play[j] = next_play(centre[j], total[j], floor, latest["step"], latest["root"], latest["penalty"])
            low, stop = then + 1 if play[j] == centre[j] else now, now
            while low < stop:  # bisect for the round from which the play is at the centre
                middle = (low + stop) // 2
                if history[middle]["step"] * (size - history[middle]["root"] * floor) > history[middle]["penalty"]:
                    low = middle + 1
                else:
                    stop = middle
            last = history[stop]
            later = size * (last["steps"] - first["steps"]) - floor * (last["rooted_steps"] - first["rooted_steps"])
            later -= last["penalties"] - first["penalties"]
            summed += (weights[then + 1] - weights[then]) * offset - np.sign(total[j]) * later
        mean[j], updated_at[j] = centre[j] + summed / weights[now], now


@kernel
def _finish(lazy: LazyAveraging) -> None:
    _catch_up(lazy, range(lazy.play.size))
