"""The one loop of early-stopped descent, for any loss and any update rule."""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.descent.curvature import PowerIteration, finish_power_step, start_power_step
from sparsebench.kernels.descent.stopping import DIVERGED, GAIN, RUNNING, SCORE_TIE, Observed, Stopping, status_of
from sparsebench.kernels.gradients import gradient
from sparsebench.kernels.jit import kernel, method
from sparsebench.kernels.vectors import add, assign

# A rule needs only `update`. The other two serve the step guard; see `HadamardRule`.
update = method("update")
largest_step = method("largest_step", otherwise=lambda rule, g, w, dormant: np.inf)
mobility = method("mobility", otherwise=lambda rule, out, w, dormant: None)

_CURVATURE_EVERY = 10  # steps between the guard's power iterations
_STABLE = 1.5  # descent is stable while the step times the top eigenvalue is below 2
_BLOWN_UP = 1e12  # times the null loss
_ROUNDING = 1e-14  # of the null loss
STATE = np.dtype(
    [(name, np.int64) for name in ("status", "t", "best_t", "recorded")]
    + [(name, np.float64) for name in ("eta", "loss", "time", "best_score", "improved_score", "improved_at")]
)
RECORD = np.dtype([("t", np.int64), ("time", np.float64), ("loss", np.float64), ("score", np.float64)])


class Settings(NamedTuple):
    """How a run steps, and what it records."""

    record_every: int
    guarded: bool  # whether the step shrinks to keep the descent stable
    dormant: float  # the guard ignores smaller coefficients, so that every engine takes the same steps
    averaged: bool = False  # whether records are of the mean iterate


class Run(NamedTuple):
    """What changes. The time is the gradient flow's: a step lasts eta times a dormant coordinate's multiplier."""

    state: Array  # one STATE
    w: Array
    g: Array
    best: Array  # the recorded point of least score
    integral: Array  # of w over time
    point: Array  # the last one recorded: the iterate, or the mean of those before it
    point_gradient: Array  # in training
    score_gradient: Array  # held out
    power: PowerIteration


class Log(NamedTuple):
    """Room for the next records. An array with no rows is not filled."""

    records: Array
    iterates: Array
    integrals: Array


@kernel
def descend(loss: Any, holdout: Any, rule: Any, settings: Settings, stopping: Stopping, run: Run, log: Log) -> None:
    """Descend until the run ends or the log is full.

    Only `gradient` and other kernels are called, so this also runs uncompiled around a threaded loss.
    """
    state = run.state[0]
    while state["status"] == RUNNING and state["recorded"] < log.records.size:
        value = gradient(loss, run.w, run.g)
        t = state["t"]
        if not value <= _BLOWN_UP * stopping.null_loss:
            state["status"] = DIVERGED
            return
        if t % settings.record_every == 0 or t == stopping.max_iter:
            _set_point(settings, run)
            training = gradient(loss, run.point, run.point_gradient) if settings.averaged else value
            score = gradient(holdout, run.point, run.score_gradient) if stopping.held_out else training
            _record(stopping, run, log, training, score)
            if state["status"] != RUNNING:
                return
        if settings.guarded and t % _CURVATURE_EVERY == 0:
            length = _start_power_step(rule, settings, run)
            if length > 0.0:
                gradient(loss, run.power.point, run.power.gradient)
                eigenvalue = finish_power_step(run.power, length)
                if state["eta"] * eigenvalue > _STABLE:
                    state["eta"] = _STABLE / eigenvalue
        _step(rule, settings, stopping, run, value)


@kernel
def _start_power_step(rule: Any, settings: Settings, run: Run) -> float:
    mobility(rule, run.power.root_mobility, run.w, settings.dormant)
    return start_power_step(run.power, run.w)


@kernel
def _step(rule: Any, settings: Settings, stopping: Stopping, run: Run, value: float) -> None:
    state = run.state[0]
    if settings.guarded:
        if value > state["loss"] + SCORE_TIE * stopping.null_loss:
            state["eta"] *= 0.5
        state["eta"] = min(state["eta"], largest_step(rule, run.g, run.w, settings.dormant))
    state["loss"] = value
    state["t"] += 1
    previous = run.point
    assign(previous, run.w)
    duration = state["eta"] * update(rule, run.g, run.w, state["eta"], state["t"])
    state["time"] += duration
    add(run.integral, duration, previous)


@kernel
def _set_point(settings: Settings, run: Run) -> None:
    time = run.state[0]["time"]
    for j in range(run.w.size):
        run.point[j] = run.integral[j] / time if settings.averaged and time > 0.0 else run.w[j]
    assign(run.point_gradient, run.g)


@kernel
def _record(stopping: Stopping, run: Run, log: Log, loss: float, score: float) -> None:
    """Log the point, keep it if it is the best, and see whether the run ends."""
    state = run.state[0]
    t, row = state["t"], state["recorded"]
    record = log.records[row]
    record["t"], record["time"], record["loss"], record["score"] = t, state["time"], loss, score
    if log.iterates.shape[0]:
        assign(log.iterates[row], run.point)
    if log.integrals.shape[0]:
        assign(log.integrals[row], run.integral)
    state["recorded"] += 1

    if score < state["best_score"] * (1.0 - SCORE_TIE) - _ROUNDING * stopping.null_loss:
        state["best_score"], state["best_t"] = score, t
        assign(run.best, run.point)
    if score < state["improved_score"] * (1.0 - GAIN):
        state["improved_score"], state["improved_at"] = score, state["time"]
    largest, slope = 0.0, 0.0
    for j in range(run.point.size):
        largest = max(largest, abs(run.point_gradient[j]))
        slope += 2.0 * run.score_gradient[j] * (run.point[j] - run.best[j])
    seen = Observed(t, state["time"], loss, largest, score, state["best_score"], slope, state["improved_at"])
    state["status"] = status_of(stopping, seen)
