"""When one descent ends. A plateau never ends it, since a smaller coefficient may be growing unseen."""

from typing import NamedTuple

import numpy as np

from sparsebench.kernels.jit import helper

# In order of gravity. FINISHED: nothing is left to fit. CONVERGED: nothing is left for these columns to fit.
RUNNING, FINISHED, CONVERGED, OVERFITTED, EXHAUSTED, DIVERGED = range(6)
SCORE_TIE = 1e-6  # the relative difference under which two scores are equal

GAIN = 0.02  # a score that has not fallen by this share in the second half of the time has stopped falling
_SPENT = 0.01  # of the best score: a training loss under it leaves next to nothing to fit


class Stopping(NamedTuple):
    """With `held_out` rows, a run ends by its scores. Without, it ends at `target_loss` or after `max_iter` steps."""

    growth_time: float = 0.0  # a coefficient grows in this time over its correlation; 0 if it moves at once
    # The run goes on until it has fitted correlations of this many standard errors. What a column has of its own,
    # beside a twin with a correlation of 0.999, is about 1 / 30 of it.
    resolution: float = 1 / 30
    constrained: bool = False  # whether least squares may be out of reach
    evidence: float = 6.0  # the log odds of overfitting that end the run
    exact: float = 1e-12  # the share of the null loss under which a fit is perfect
    min_iter: int = 0  # before this step, neither overfitting nor the target ends the run
    max_iter: int = 0
    target_loss: float = -np.inf
    held_out: float = 0.0  # the effective number of rows that score the records
    n_samples: float = 1.0  # of training rows
    least_norm: float = 1.0  # the least mean square of a column that varies
    null_loss: float = 0.0
    least_loss: float = -np.inf  # that of least squares, where it is known
    least_squares_score: float = np.inf  # and the held-out error to be expected of it


class Observed(NamedTuple):
    """What the stopping rule sees of one record, and of those before it."""

    t: int
    time: float
    loss: float  # in training
    largest_gradient: float  # in training
    score: float  # held out
    best_score: float
    slope: float  # of the score at the end of the move from the best point to this one
    improved_at: float  # the time of the last GAIN in the score


@helper
def status_of(stopping: Stopping, seen: Observed) -> int:
    """Whether the run ends here, and why."""
    rounding = stopping.exact * stopping.null_loss
    # Even a useless column lowers the loss by 1 / n of it.
    converged = seen.loss < stopping.least_loss * (1.0 + 1.0 / stopping.n_samples)
    if stopping.held_out:
        if seen.loss <= rounding or _is_finished(stopping, seen):
            return FINISHED
        if converged:
            return CONVERGED
        if seen.t >= stopping.min_iter and _is_overfitted(stopping, seen):
            return OVERFITTED
    elif seen.t >= stopping.min_iter:
        if seen.loss <= stopping.target_loss + rounding:
            return FINISHED
        if converged:
            return CONVERGED
    return EXHAUSTED if seen.t == stopping.max_iter else RUNNING


@helper
def _is_finished(stopping: Stopping, seen: Observed) -> bool:
    """Whether the score has stopped falling, and the residual or its correlations are too small to matter."""
    if seen.time <= (2.0 + SCORE_TIE) * seen.improved_at:  # equal steps reach twice the time exactly, but for rounding
        return False
    unfitted = stopping.growth_time / seen.time if stopping.growth_time else seen.largest_gradient
    standard_error = np.sqrt(seen.loss * stopping.least_norm / stopping.n_samples)
    # On nearly collinear columns small correlations can hide a large gain, which least squares shows.
    resolved = unfitted < stopping.resolution * standard_error and seen.best_score < 2.0 * stopping.least_squares_score
    return resolved or seen.loss < _SPENT * seen.best_score


@helper
def _is_overfitted(stopping: Stopping, seen: Observed) -> bool:
    """Whether the move from the best point to this one was surely of little use.

    A rise alone does not tell: with many effects the first ones found are overstated, and the score rises before it
    falls far lower. But then about half of the move would have helped, and of a move into noise none would. This is
    Wald's sequential test between the two. The score is quadratic along the move, which gives its squared length.
    """
    rise = seen.score - seen.best_score
    squared_length = seen.slope - rise
    log_odds = stopping.held_out * (rise - squared_length / 2) / 4
    return log_odds > stopping.evidence * seen.best_score > 0.0
