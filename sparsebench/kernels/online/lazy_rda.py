"""Dual averaging on sparse rows, at the cost of their stored entries.

While a column is absent from the rows its summed gradient G stands still, and its play is
`centre - sign(G) max(step |G| - step root floor - penalty, 0)`. Only step, root and penalty depend on the round, and
once the maximum is 0 it stays so. The plays that the mean has missed therefore add up to differences of three running
sums. That needs a centre or a penalty of 0; a coordinate that has both is loaded with every row.
"""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.online.rda import DualAveraging, next_play, next_round
from sparsebench.kernels.online.stream import CENTRE, MEAN

_OF_A_ROUND = "step", "root", "penalty", "weight"  # the weight is that of all the plays in the mean
_OF_EARLIER_ROUNDS = "steps", "rooted_steps", "penalties"  # sums, with each round weighted as its play is in the mean
HISTORY = np.dtype([(name, np.float64) for name in _OF_A_ROUND + _OF_EARLIER_ROUNDS])


class LazyAveraging(NamedTuple):
    """A `DualAveraging` during one run of sparse rows. `finish` must follow, before its vectors are read."""

    learner: DualAveraging
    live: Array
    play: Array
    maps: Array
    reach: float
    columns: Array  # those of the loaded row, with room for the intercept's
    history: Array  # a HISTORY for the start, and one for each round since
    rounds: Array  # one number, the rounds since the start
    updated_at: Array  # for each coordinate, the round up to which its play and its mean are right

    def catch_up(self, count: int) -> None:
        _catch_up(self, self.columns[:count])
        self.columns[count] = self.play.size - 1

    def learn(self, z: Array, slope: float, size: float) -> None:
        play, centre, mean, columns = self.play, self.maps[CENTRE], self.maps[MEAN], self.columns
        total, floors, updated_at = self.learner.total, self.learner.floors, self.updated_at
        share, step, root, penalty = next_round(self.learner, z)
        self.rounds[0] = now = self.rounds[0] + 1
        _record(self.history, now, share, step, root, penalty)
        for m in range(z.size):
            j = np.uint64(columns[m])
            mean[j] += share * (play[j] - mean[j])
            total[j] += slope * z[m]
            play[j], updated_at[j] = next_play(centre[j], total[j], floors[j], step, root, penalty), now


def always_loaded(learner: DualAveraging) -> Array:
    """Whether each coordinate has both a centre and a penalty."""
    return (learner.maps[CENTRE] != 0) & (learner.alpha + learner.rho > 0)


def lazy_averaging(learner: DualAveraging, columns: Array, n_rows: int) -> LazyAveraging:
    """The learner, ready for up to `n_rows` rows that are loaded into `columns`."""
    history, updated_at = np.zeros(n_rows + 1, HISTORY), np.zeros(learner.play.size, np.int32)
    history["weight"][0] = learner.state["t"][0] > 0
    shared = learner.live, learner.play, learner.maps, learner.reach
    return LazyAveraging(learner, *shared, columns, history, np.zeros(1, np.int64), updated_at)


@helper
def _record(history: Array, now: int, share: float, step: float, root: float, penalty: float) -> None:
    last, new = history[now - 1], history[now]
    new["step"], new["root"], new["penalty"] = step, root, penalty
    new["weight"] = last["weight"] / (1.0 - share) if last["weight"] else 1.0
    added = new["weight"] - last["weight"]
    new["steps"] = last["steps"] + added * last["step"]
    new["rooted_steps"] = last["rooted_steps"] + added * last["step"] * last["root"]
    new["penalties"] = last["penalties"] + added * last["penalty"]


@helper
def _catch_up(lazy: LazyAveraging, columns: Array) -> None:
    play, centre, mean, history, now = lazy.play, lazy.maps[CENTRE], lazy.maps[MEAN], lazy.history, lazy.rounds[0]
    total, floors, updated_at, latest = lazy.learner.total, lazy.learner.floors, lazy.updated_at, history[now]
    for m in range(columns.size):
        j = np.uint64(columns[m])
        then, offset = updated_at[j], play[j] - centre[j]
        if then == now:
            continue
        summed = history[then]["weight"] * (mean[j] - centre[j])  # of the plays less the centre, weighted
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
            summed += (first["weight"] - history[then]["weight"]) * offset - np.sign(total[j]) * later
        mean[j], updated_at[j] = centre[j] + summed / latest["weight"], now


@kernel
def finish(lazy: LazyAveraging) -> None:
    """Bring every coordinate up to date."""
    _catch_up(lazy, np.arange(lazy.play.size))
