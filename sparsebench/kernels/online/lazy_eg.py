"""EG+- at a fixed or doubling rate on sparse rows, at the cost of their stored entries.

While the rate stands still, so do the weights of a column that is absent from the rows. Its play is
`centre + stretch u`, in which only the stretch, the radius over the sum of all weights, depends on the round. The plays
that the mean has missed therefore add up to a difference of one running sum. A round that changes the rate costs O(d).
"""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, kernel
from sparsebench.kernels.online.backlog import Backlog, add_round, start_backlog
from sparsebench.kernels.online.balls import corner_pair, idle_mass, next_rate, opposite_product, weigh_corners
from sparsebench.kernels.online.saew import Epochs, next_share
from sparsebench.kernels.online.stream import CENTRE, MEAN

_DRIFT = 100.0  # the factor by which the running sum of the weights may move, before its rounding errors are cleared
WEIGHING = np.dtype(
    [
        ("eta", np.float64),
        ("shift", np.float64),  # the weights are over its exponential
        ("mass", np.float64),  # their sum
        ("exact_mass", np.float64),  # that when they were last all computed
        ("stretch", np.float64),
    ]
)


class LazyExponentiated(NamedTuple):
    """EG+- on one ball during one run of sparse rows. `finish` must follow, before its vectors are read."""

    epochs: Epochs
    live: Array
    play: Array
    maps: Array
    reach: float
    backlog: Backlog
    stretches: Array  # a running sum over the earlier rounds, each weighted as its play is in the mean
    state: Array  # one WEIGHING

    @classmethod
    def of(cls, epochs: Epochs, columns: Array, n_rows: int) -> "LazyExponentiated":
        """The learner, ready for up to `n_rows` rows that are loaded into `columns`."""
        backlog = start_backlog(columns, epochs.play.size, n_rows, epochs.state["length"][0] > 0)
        shared = epochs.live, epochs.play, epochs.maps, epochs.reach
        return cls(epochs, *shared, backlog, np.zeros(n_rows + 1), np.zeros(1, WEIGHING))

    def catch_up(self, count: int) -> None:
        self.backlog.columns[count] = self.play.size - 1
        _catch_up(self, self.backlog.columns[:count])

    def learn(self, z: Array, slope: float, size: float) -> None:
        play, centre, mean, columns = self.play, self.maps[CENTRE], self.maps[MEAN], self.backlog.columns
        ball, u, state = self.epochs.ball, self.epochs.u, self.state[0]
        share, (eta, afresh) = next_share(self.epochs, size), next_rate(ball, size)
        now, weight = add_round(self.backlog, share, z.size)
        self.stretches[now] = self.stretches[now - 1] + weight * state["stretch"]
        total, shift, product = ball.total, state["shift"], opposite_product(state["shift"])
        most = (shift + _DRIFT) / eta  # a larger total might overflow, and this one is enough to exceed the drift
        for m in range(z.size):
            j = np.uint64(columns[m])
            mean[j] += share * (play[j] - mean[j])
            old_pair = corner_pair(total[j], eta, shift, product)[1]
            total[j] += slope * z[m]
            u[j], pair = corner_pair(min(max(total[j], -most), most), eta, shift, product)
            state["mass"] += pair - old_pair
        drift = state["mass"] / state["exact_mass"]
        if afresh or eta != state["eta"] or not 1 / _DRIFT < drift < _DRIFT:
            _weigh_all(self, eta, afresh)
            return
        state["stretch"] = _stretch(self)
        for m in range(z.size):
            j = np.uint64(columns[m])
            play[j] = centre[j] + state["stretch"] * u[j]

    def finish(self) -> None:
        """Bring every coordinate up to date."""
        _finish(self)


@helper
def _stretch(lazy: LazyExponentiated) -> float:
    state = lazy.state[0]
    return lazy.epochs.state[0]["radius"] / (state["mass"] - idle_mass(lazy.epochs.ball, state["shift"]))


@helper
def _weigh_all(lazy: LazyExponentiated, eta: float, afresh: bool) -> None:
    play, centre, u, total, state = lazy.play, lazy.maps[CENTRE], lazy.epochs.u, lazy.epochs.ball.total, lazy.state[0]
    _catch_up(lazy, range(play.size))
    top = 0.0
    for j in range(play.size):
        total[j] = 0.0 if afresh else total[j]
        top = max(top, abs(total[j]))
    lazy.stretches[lazy.backlog.rounds[0]] = 0.0  # no coordinate is behind, and a sum from 0 is more exact
    if top == 0.0:  # the rate may be infinite, and all corners weigh the same at any
        eta = 0.0
    state["eta"], state["shift"] = eta, eta * top
    state["mass"] = state["exact_mass"] = weigh_corners(total, eta, state["shift"], u)
    state["stretch"] = _stretch(lazy)
    for j in range(play.size):
        play[j] = centre[j] + state["stretch"] * u[j]


@helper
def _catch_up(lazy: LazyExponentiated, columns: Any) -> None:
    play, centre, mean, u, stretches = lazy.play, lazy.maps[CENTRE], lazy.maps[MEAN], lazy.epochs.u, lazy.stretches
    updated_at, weights, now = lazy.backlog.updated_at, lazy.backlog.weights, lazy.backlog.rounds[0]
    for column in columns:
        j = np.uint64(column)
        then = updated_at[j]
        if then == now:
            continue
        summed = weights[then] * (mean[j] - centre[j])  # of the plays less the centre, weighted
        summed += (weights[then + 1] - weights[then]) * (play[j] - centre[j])
        summed += (stretches[now] - stretches[then + 1]) * u[j]
        mean[j], updated_at[j] = centre[j] + summed / weights[now], now
        play[j] = centre[j] + lazy.state[0]["stretch"] * u[j]


@kernel
def _finish(lazy: LazyExponentiated) -> None:
    _catch_up(lazy, range(lazy.play.size))
