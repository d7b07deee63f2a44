"""SAEW (Gaillard and Wintenberger, 2017): a ball learner, restarted on ever smaller balls."""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.jit import helper, method
from sparsebench.kernels.online.stream import CENTRE, MEAN, Restart, learn
from sparsebench.kernels.vectors import assign, fill

reset = method("reset")
MAX_EPOCH = 100
BEST = 2  # the row of `maps` after CENTRE and MEAN
EPOCH = np.dtype(
    [(name, np.int64) for name in ("t", "index", "length", "restarts", "best_at")]
    + [(name, np.float64) for name in ("squares", "best", "radius")]
)


class Epochs(NamedTuple):
    """With a `pace` of infinity there is never a restart, and this is the ball learner with its mean play."""

    ball: Any
    live: Array  # shared with the ball
    play: Array
    u: Array
    maps: Array  # rows: the ball's centre, this epoch's mean play, and the mean play of least radius so far
    state: Array  # one EPOCH
    restarted_at: Array
    reach: float  # the first radius
    pace: float  # 8 d0 / alpha, or d / alpha without truncation
    keep: int  # entries of a new centre
    bound: float
    delta: float
    recency: float  # the mean weighs round t by t^(recency - 1)

    def learn(self, z: Array, slope: float, size: float) -> None:
        state, play, u, centre, mean = self.state[0], self.play, self.u, self.maps[CENTRE], self.maps[MEAN]
        share = next_share(self, size)
        m, radius = state["length"], state["radius"]
        confidence = np.inf
        if self.pace < np.inf:
            log = np.log(2.0 * self.live[-1])
            h = np.log(1.0 + np.log(max(m, 2) / 2.0) / 2.0) + np.log((state["index"] + 2.0) ** 2 / self.delta)
            regret = (np.sqrt(log) + np.sqrt(2.0 * h)) * np.sqrt(state["squares"]) + (log + 0.5 + h) * self.bound
            confidence = np.sqrt(self.pace * radius * regret / m)
        if confidence < state["best"]:
            state["best"], state["best_at"] = confidence, state["t"]
        elif state["best_at"] == state["t"] - 1:  # the best mean is set aside only once it stops being the latest
            assign(self.maps[BEST], mean)

        stretch = radius * learn(self.ball, z, slope, size, u)
        for j in range(play.size):
            mean[j] += share * (play[j] - mean[j])
            play[j] = centre[j] + stretch * u[j]
        if confidence <= radius * 0.5**0.5 and state["index"] < MAX_EPOCH:
            while state["index"] < MAX_EPOCH and confidence <= self.reach * 0.5 ** (0.5 * (state["index"] + 1)):
                state["index"] += 1
            state["radius"] = self.reach * 0.5 ** (0.5 * state["index"])
            _truncate(mean, self.keep, centre)
            self.restarted_at[min(state["restarts"], MAX_EPOCH - 1)] = state["t"]
            state["restarts"], state["length"], state["squares"] = state["restarts"] + 1, 0, 0.0
            reset(self.ball)
            assign(play, centre)

    def restart(self, past: Restart) -> None:
        """Start from the centre, on a ball that holds as many equal effects as could make up the residual.

        That is all d of them, or as many as the rows to come can tell apart, at ln(2d) rows each.
        """
        d, centre = self.live[-1], self.maps[CENTRE]
        effects = min(d, 2 * past.rows / np.log(2 * d))
        self.state["radius"] = past.residual / past.entry * np.sqrt(effects)
        if self.keep < centre.size:
            centre[np.argsort(-np.abs(centre), kind="stable")[self.keep :]] = 0.0
        self.ball.restart(past)
        self.play[:] = centre


@helper
def next_share(epochs: Epochs, size: float) -> float:
    """Count a round whose gradient has this size. Returns the share of its play in the mean."""
    state = epochs.state[0]
    state["t"] += 1
    state["length"] += 1
    state["squares"] += size * size
    return epochs.recency / (state["length"] + epochs.recency - 1.0)


def start_epochs(
    ball: Any,
    reach: float,
    pace: float = np.inf,
    keep: int | None = None,
    bound: float = 0,
    delta: float = 1,
    recency: float = 1,
) -> Epochs:
    """The state before any row."""
    size, state = ball.live.size - 1, np.zeros(1, EPOCH)
    state["best"] = state["radius"] = reach
    vectors = np.zeros(size), np.zeros(size), np.zeros((3, size)), state, np.zeros(MAX_EPOCH, np.int64)
    return Epochs(
        ball, ball.live, *vectors, float(reach), float(pace), keep or size, float(bound), float(delta), float(recency)
    )


@helper
def _truncate(v: Array, keep: int, out: Array) -> None:
    """The `keep` largest entries of v, and zeros; ties go to the lower index."""
    if keep >= v.size:
        assign(out, v)
        return
    fill(out, 0.0)
    for _ in range(keep):
        best, size = 0, 0.0
        for j in range(v.size):
            if out[j] == 0.0 and abs(v[j]) > size:
                best, size = j, abs(v[j])
        out[best] = v[best]
