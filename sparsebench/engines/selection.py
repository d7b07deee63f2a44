"""Turning the held-out errors of the flow's candidates into one model.

Evidence is in chi-square units: n times the logarithm of a ratio of mean squared errors.
"""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.folds import Fold

_SOME = 5.0  # needed to leave the empty model, or to call a curve rising
_DECISIVE = 20.0  # needed to trust a refit when the folds disagree on half its columns
_LEFTOVER = 8.0  # needed to look past a refit
_TEMPERATURE = 8.0  # evidence that lowers a candidate's weight by a factor of e
_UNSEEN = 0.1  # standard errors under which a blended coefficient is set to zero
_RESOLUTION = 1e-14  # errors below this share of y's variance are rounding


class Candidates(NamedTuple):
    """Three families, each an array with a row a candidate: of coefficients, or of errors by fold."""

    iterates: Array  # a row for each time
    averages: Array  # the mean of the iterates up to each time; shrunk much as the Lasso is
    refits: Array  # a row for each support size


class Choice(NamedTuple):
    """A model on the shared columns, and how sure it is."""

    w: Array
    error: float  # the lowest cross-validated one
    refitted: bool  # it is least squares on its support
    unanimous: bool  # and every fold found that support
    cramped: bool  # the flow must be followed further to be sure
    horizon: int = -1  # for a blend, the last time that bears on it


def choose(folds: list[Fold], traces: list[Candidates], mse: Candidates) -> Choice:
    """The last fold and trace are those of all rows."""
    shared = folds[0].shared
    design = shared.design
    curves = [family.mean(axis=1) + _RESOLUTION * design.null + 1e-300 for family in mse]
    error = min(curve.min() for curve in curves)
    evidence = Candidates(*(design.n_samples * np.log(curve / error) for curve in curves))
    # The averages' curve is smooth. It lags behind the others, so it must be judged against its own past too.
    falling = bool(evidence.averages[-1] < max(_SOME, evidence.averages[:-1].min(initial=np.inf)))
    w = np.zeros(shared.size)
    if evidence.refits[0] < min(_SOME, 0.05 * design.n_samples):
        return Choice(w, error, True, False, falling)

    size = int(np.argmin(evidence.refits + _in_sample(traces[-1].refits, folds[-1], design)))
    supports = [fold.own[trace.refits[size] != 0] for fold, trace in zip(folds, traces, strict=True)]
    votes = np.bincount(np.concatenate(supports))
    disputed = np.count_nonzero((votes > 0) & (votes < len(folds)))
    lead = evidence.averages.min() - evidence.refits.min()
    cramped = bool(size + 3 + 1.5 * disputed > len(mse.refits))
    too_small = size < evidence.refits.argmin() and evidence.refits[size] > _DECISIVE
    if size and not too_small and lead >= (_DECISIVE * min(disputed / size + 0.5, 3.0) if disputed else 0.0):
        w[folds[-1].own] = traces[-1].refits[size]
        more = falling and _leftover(folds, traces, size) * design.n_samples > _LEFTOVER
        return Choice(w, error, True, not disputed, cramped or more)

    # No candidate stands out, and picking one would be picking noise: blend them.
    weights = np.exp(-np.concatenate(evidence) / _TEMPERATURE)
    weights[weights < 0.01] = 0.0
    w[folds[-1].own] = weights @ np.vstack(traces[-1]) / weights.sum()
    w[np.abs(w) < _UNSEEN * np.sqrt(error / design.n_samples)] = 0.0
    horizon = min(int(evidence.averages.argmin()) + 7, len(evidence.averages) - 1)
    return Choice(w, error, False, False, falling or (lead > 0 and cramped), horizon)


def _leftover(folds: list[Fold], traces: list[Candidates], size: int) -> float:
    """The share of a refit's held-out error that the best step towards the last iterate removes.

    Many small effects can each be lost in the noise, and yet predict together.
    """
    steps = np.array([[0.0], [0.5], [1.0]])
    lines = (trace.refits[size] + steps * (trace.iterates[-1] - trace.refits[size]) for trace in traces)
    start, middle, end = np.sum([fold.losses(line) for fold, line in zip(folds[:-1], lines, strict=False)], axis=0)
    curvature = 2 * (start - 2 * middle + end)
    slope = max(start + curvature - end, 0.0) / 2
    return slope**2 / (curvature * start) if curvature > 1e-9 * start > 0 else 0.0


def _in_sample(refits: Array, everything: Fold, design: Design) -> Array:
    """Evidence against each support size from all rows, if a column costs more than the best useless one gains.

    Folds have fewer rows, and near the limit of recovery they can fail where all rows succeed.
    """
    loss = np.maximum(design.null - refits @ everything.z, 0.0) + _RESOLUTION * design.null
    freedom = np.maximum(design.n_samples - np.arange(1, len(refits)) - 1, 0)
    gain = freedom * np.log(loss[:-1] / loss[1:])
    return np.append(0.0, np.cumsum(2 * np.log(design.n_features) + 4 - gain))
