"""Choosing one stop from the held-out scores of several descents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.descent.loop import Outcome, Plan
from sparsebench.engines.design import Design
from sparsebench.kernels.descent.stopping import SCORE_TIE

# A coefficient enters at a time that differs between samples, so a score is averaged from 1 / this to this times its
# own time. The stop then lies well inside a plateau, and not at the edge that the folds happened to have.
_WINDOW = 2.0
_SURE = 4.0  # times the noise floor: a correlation that is always fitted, since it may rest on rows never held out


class Choice(NamedTuple):
    """The smoothed held-out curve, the step to stop at, and the training loss that is to be expected there."""

    records: Array
    t: int
    expected_loss: float


def choose_stop(outcomes: Sequence[Outcome], whole: Design, plan: Plan) -> Choice:
    """The step of least smoothed score. A fold that has ended keeps its last values."""
    records = max((outcome.records for outcome in outcomes), key=len).copy()
    scores, losses = (
        np.array([np.interp(records["t"], o.records["t"], o.records[field]) for o in outcomes])
        for field in ("score", "loss")
    )
    tie = plan.stopping.exact * whole.null
    pooled = _pooled(np.maximum(scores, tie))
    records["score"] = smoothed = _window_means(records["time"], pooled)

    # The best of d useless columns explains this share of the variance.
    chance = 2 * np.log(2 * np.count_nonzero(whole.scale)) / whole.n_samples
    noise_floor = np.sqrt(chance * smoothed.min() * whole.norms.max())
    earliest = plan.stopping.growth_time / (_SURE * noise_floor)
    chosen = min(int(np.searchsorted(records["time"], earliest)), len(records) - 1)
    if np.log(smoothed[0] / smoothed.min()) > chance:
        allowed = smoothed[chosen:]
        chosen += int(np.argmax(allowed <= allowed.min() * (1 + SCORE_TIE) + tie))
    expected = max(losses[:, chosen].max(), np.median(scores[:, chosen]))
    return Choice(records, int(records["t"][chosen]), float(expected * (1 + 1 / whole.n_samples)))


def _pooled(scores: Array) -> Array:
    """The folds' mean on a logarithmic scale, so that one with a row that nothing predicts does not decide alone.

    The shift does the same for a small fold that is predicted well by luck.
    """
    shift = np.median(scores, axis=0).min()
    return np.exp(np.log(scores + shift).mean(axis=0)) - shift


def _window_means(times: Array, values: Array) -> Array:
    # The ends are widened a little, so that rounding does not decide about a record that lies exactly on one.
    factor = _WINDOW * (1 + SCORE_TIE)
    low, high = np.searchsorted(times, times / factor), np.searchsorted(times, times * factor, side="right")
    tails = np.append(np.cumsum(values[::-1])[::-1], 0.0)  # from the end, where the small values of an exact fit are
    return (tails[low] - tails[high]) / (high - low)
