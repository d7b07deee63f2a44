"""The one loop of early-stopped descent, for any loss and any update rule."""

from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.kernels.gradients import gradient
from sparsebench.kernels.jit import helper, kernel, method
from sparsebench.kernels.vectors import add, assign, dot

# A rule needs only `update`. The other two serve the step guard; see `HadamardRule`.
update = method("update")
largest_step = method("largest_step", otherwise=lambda rule, g, w, dormant: np.inf)
mobility = method("mobility", otherwise=lambda rule, out, w, dormant: None)

RUNNING, STOPPED, EXHAUSTED, DIVERGED = range(4)
PROBE_EVERY = 10
_NEWS = 0.98  # of the score at the last clear gain, for another
_SPENT = 0.003  # of the best score; a training loss under it has next to nothing left to fit
_USEFUL_SHARE = 0.3
STATE = np.dtype(
    [(name, np.int64) for name in ("status", "t", "best_t", "news_t", "recorded")]
    + [(name, np.float64) for name in ("eta", "loss", "exposure", "best_score", "news_score")]
)
RECORD = np.dtype([("t", np.int64), ("score", np.float64), ("exposure", np.float64)])


class Settings(NamedTuple):
    """What stays fixed during a run."""

    record_every: int
    guarded: bool  # whether the step shrinks to keep the descent stable
    dormant: float  # the guard ignores smaller coefficients, so that every engine takes the same steps
    horizon: float  # exposure times residual size at which two standard errors have been fitted
    patience: float  # the run stops at this times the steps that took it past the horizon, or to its last clear gain
    caution: float  # the horizon is this much further while the training loss is over half the best score
    doubt: float  # standard errors by which a move must have been of little use, to end the run
    exact: float = 1e-12  # the share of the null loss under which a fit is perfect
    averaged: bool = False  # whether records are of the mean iterate
    max_iter: int = 0
    null_loss: float = 0.0
    held_out: float = 0.0  # the number of rows that score the records, if they are not the training rows
    may_stop: bool = True  # whether those scores may end the run


class Run(NamedTuple):
    """What changes. A step's exposure is eta times the multiplier of a dormant coordinate."""

    state: Array  # one STATE
    w: Array
    g: Array
    best: Array
    integral: Array  # the sum of exposure times w over the steps so far
    z: Array  # minus the gradient at zero
    probe: Array  # rows: the top eigenvector so far, root mobility, a point, the gradient there


class Log(NamedTuple):
    """Room for the next records. An array with no rows is not filled."""

    records: Array
    iterates: Array
    integrals: Array


@kernel
def descend(loss: Any, holdout: Any, rule: Any, settings: Settings, run: Run, log: Log) -> None:
    """Descend until the run ends or the log is full.

    Only `gradient` and other kernels are called, so this also runs uncompiled around a threaded loss.
    """
    state = run.state[0]
    while state["status"] == RUNNING and state["recorded"] < log.records.size:
        value = gradient(loss, run.w, run.g)
        t = state["t"]
        if not value <= 1e12 * settings.null_loss:
            state["status"] = DIVERGED
            return
        if t % settings.record_every == 0 or t == settings.max_iter:
            _report(settings, run)
            again = settings.held_out > 0.0 or settings.averaged
            _record(settings, run, log, gradient(holdout, run.probe[2], run.probe[3]) if again else value)
            if state["status"] != RUNNING:
                return
        if settings.guarded and t % PROBE_EVERY == 0:
            length = _aim_probe(rule, settings, run)
            if length > 0.0:
                gradient(loss, run.probe[2], run.probe[3])
                _read_probe(run, length)
        _step(rule, settings, run, value)


@kernel
def _step(rule: Any, settings: Settings, run: Run, value: float) -> None:
    state = run.state[0]
    if settings.guarded:
        if value > state["loss"] + 1e-6 * settings.null_loss:
            state["eta"] *= 0.5
        state["eta"] = min(state["eta"], largest_step(rule, run.g, run.w, settings.dormant))
    state["loss"] = value
    state["t"] += 1
    previous = run.probe[2]
    assign(previous, run.w)
    exposure = state["eta"] * update(rule, run.g, run.w, state["eta"], state["t"])
    state["exposure"] += exposure
    add(run.integral, exposure, previous)


@kernel
def _report(settings: Settings, run: Run) -> None:
    """Put the iterate, or the mean of those before it, in the probe's point."""
    exposure = run.state[0]["exposure"]
    for j in range(run.w.size):
        run.probe[2, j] = run.integral[j] / exposure if settings.averaged and exposure > 0.0 else run.w[j]


@helper
def _overfitted(settings: Settings, run: Run, score: float) -> bool:
    """Whether the move since the best record was surely of little use.

    With many effects, the first ones found are overstated, and the score rises before it falls far lower. But
    then a share of the move, well above zero, would have helped. The score is quadratic, which gives that share.
    """
    best, point, g = run.state[0]["best_score"], run.probe[2], run.probe[3]
    if not score > best * (1.0 + 4.0 / settings.held_out) > 0.0:  # no more than chance
        return False
    curvature = best - score + 2.0 * (dot(g, point) - dot(g, run.best))
    share = 0.5 + 0.5 * (best - score) / curvature
    return share + settings.doubt * np.sqrt(best / (curvature * settings.held_out)) < _USEFUL_SHARE


@kernel
def _record(settings: Settings, run: Run, log: Log, score: float) -> None:
    state = run.state[0]
    t, exposure, row = state["t"], state["exposure"], state["recorded"]
    record = log.records[row]
    record["t"], record["score"], record["exposure"] = t, score, exposure
    if log.iterates.shape[0]:
        assign(log.iterates[row], run.probe[2])
    if log.integrals.shape[0]:
        assign(log.integrals[row], run.integral)
    state["recorded"] += 1

    if score < state["best_score"] * (1.0 - 1e-6) - 1e-14 * settings.null_loss:
        state["best_score"], state["best_t"] = score, t
        assign(run.best, run.probe[2])
    best = state["best_score"]
    # A plateau is no reason to stop, since smaller coefficients may still be growing unseen.
    noise = max(min(best, state["loss"]), 0.0)
    horizon = settings.horizon * (settings.caution if state["loss"] > 0.5 * best else 1.0)
    if best < _NEWS * state["news_score"] or exposure * np.sqrt(noise) < horizon:
        state["news_score"], state["news_t"] = best, t
    settled = t > settings.patience * state["news_t"]
    exact = max(best, 0.01 * state["loss"]) <= settings.exact * settings.null_loss
    judged, old = settings.held_out > 0.0 and settings.may_stop, t > state["best_t"] + 50
    spent = old and (state["loss"] < _SPENT * best or (judged and _overfitted(settings, run, score)))
    if judged and (exact or spent or (settled and t > 50)):
        state["status"] = STOPPED
    elif t == settings.max_iter:
        state["status"] = EXHAUSTED


@kernel
def _aim_probe(rule: Any, settings: Settings, run: Run) -> float:
    """Set the point of one power iteration on B X'X B, B the root mobility. Returns its scale, or 0."""
    vector, root, point = run.probe[0], run.probe[1], run.probe[2]
    mobility(rule, root, run.w, settings.dormant)
    total = 0.0
    for j in range(root.size):
        total += root[j]
        root[j] = np.sqrt(root[j])
    if total == 0.0:
        return 0.0
    for j in range(root.size):  # a coordinate that has just woken must get a share of the vector
        vector[j] += 0.1 * np.copysign(root[j], run.w[j]) / np.sqrt(total)
    # The point has the size of a coefficient, so that the gradient there is not lost beside z.
    length = np.sqrt(dot(run.w, run.w) / total)
    factor = length / np.sqrt(dot(vector, vector))
    for j in range(root.size):
        point[j] = factor * root[j] * vector[j]
    return length


@kernel
def _read_probe(run: Run, length: float) -> None:
    """Finish the power iteration. Descent is stable while eta times the top eigenvalue is below 2."""
    vector, root, g = run.probe[0], run.probe[1], run.probe[3]
    for j in range(root.size):
        vector[j] = root[j] * (g[j] + run.z[j]) / length
    eigenvalue = np.sqrt(dot(vector, vector))
    if eigenvalue > 0.0:
        for j in range(root.size):
            vector[j] /= eigenvalue
        state = run.state[0]
        state["eta"] = min(state["eta"], 1.5 / eigenvalue)
