"""Regularised dual averaging with an l1 penalty (Xiao, 2010)."""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper
from sparsebench.kernels.online.balls import all_live
from sparsebench.kernels.online.stream import CENTRE, MEAN, Restart
from sparsebench.kernels.vectors import dot, shrink

AVERAGING = np.dtype(
    [
        ("t", np.float64),
        ("restarted_at", np.float64),
        ("gamma", np.float64),
        ("least_divisor", np.float64),  # the least that keeps a step stable
    ]
)


class Round(NamedTuple):
    """What a round's update has in common for all coordinates."""

    share: float  # of the last play in the mean
    step: float
    root: float  # of the rounds since the restart
    penalty: float


@helper
def next_round(learner: "DualAveraging", z: Array) -> Round:
    """Count a round on this row."""
    state = learner.state[0]
    state["t"] += 1.0
    if learner.guarded:
        state["least_divisor"] = max(state["least_divisor"], dot(z, z))
    rounds, share = state["t"] - state["restarted_at"], learner.recency / (state["t"] + learner.recency - 1.0)
    step = 1.0 / max(state["gamma"] * np.sqrt(state["t"]), state["least_divisor"])
    return Round(share, step, np.sqrt(rounds), step * learner.alpha * rounds + learner.rho)


@helper
def next_play(centre: float, total: float, floor: float, step: float, root: float, penalty: float) -> float:
    """One coordinate of the play after a round."""
    return shrink(centre - step * shrink(total, root * floor, False), penalty, False)


class DualAveraging(NamedTuple):
    """`play = -shrink(total, alpha t + gamma rho sqrt(t)) / (gamma sqrt(t))`, with `total` the summed gradient.

    After a restart the steps start from the centre, and the penalties still pull towards zero.
    """

    live: Array  # as for a ball learner
    play: Array
    total: Array
    floors: Array  # a summed gradient under this times the root of its rounds moves nothing
    maps: Array  # rows: the centre and the mean play
    state: Array  # one AVERAGING
    alpha: float
    rho: float
    floored: bool  # whether a restart sets floors for the slopes that are zero in the centre
    guarded: bool  # whether the divisor is at least the largest squared norm of a row
    recency: float  # the mean weighs round t by t^(recency - 1)
    reach: float

    def learn(self, z: Array, slope: float, size: float) -> None:
        play, total, floors, centre, mean = self.play, self.total, self.floors, self.maps[CENTRE], self.maps[MEAN]
        share, step, root, penalty = next_round(self, z)
        for j in range(z.size):
            mean[j] += share * (play[j] - mean[j])
            total[j] += slope * z[j]
            play[j] = next_play(centre[j], total[j], floors[j], step, root, penalty)

    def restart(self, past: Restart) -> None:
        """Start from the centre, with a step that is stable on rows like the past ones."""
        state, d = self.state[0], self.live[-1]
        curvature = past.slope / past.residual if past.residual else np.inf
        state["gamma"] = curvature * past.entry**2 * (1 + np.sqrt(d)) / 2
        if self.floored:  # near the largest of d gradients that are pure noise, unless the signal is dense
            floor = (1 - past.density) * past.slope * past.entry * np.sqrt(np.log(d))
            self.floors[: past.n_slopes] = np.where(self.maps[CENTRE, : past.n_slopes] == 0, floor, 0.0)
        state["t"], state["restarted_at"], state["least_divisor"] = past.rows, past.rows, 0.0
        self.total[:], self.play[:] = 0.0, self.maps[CENTRE]


def dual_averaging(
    size: int,
    gamma: float,
    alpha: float,
    rho: float,
    *,
    floored: bool = False,
    guarded: bool = False,
    recency: float = 1,
) -> DualAveraging:
    """The state before any row. A `gamma` of infinity stands still until a restart sets it."""
    state = np.zeros(1, AVERAGING)
    state["gamma"] = gamma
    vectors = all_live(size), np.zeros(size), np.zeros(size), np.zeros(size), np.zeros((2, size)), state
    reach = np.inf if gamma == np.inf else 0.0
    return DualAveraging(*vectors, float(alpha), float(rho), floored, guarded, float(recency), reach)
