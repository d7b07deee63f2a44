"""Cross-validated early stopping of the Hadamard flow.

Each round follows the flow of every fold, and of all rows, on its own few columns. It scores the candidates
on held-out rows, and then one pass over X finds, for all folds at once, the columns that should have joined.
"""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array, Split
from sparsebench.engines.design import Design
from sparsebench.engines.folds import Fold, whole_moments
from sparsebench.engines.working_set import WorkingSet, gram_limit, largest
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.flow import follow_flow

_FIRST_SUPPORT = 40
_TIMES = 1.1 ** np.arange(146)  # in units of the first jump's time; they span six decades
_EVIDENCE = 5.0  # chi-square units by which a model must beat a simpler one


class Trace(NamedTuple):
    """One fold's flow, on its own columns: a row for each time reached, and for each support size."""

    iterates: Array
    averages: Array
    refits: Array


class FlowResult(NamedTuple):
    """The flow on all rows, the held-out errors of its candidates (a column a fold), and the one chosen."""

    columns: Array
    times: Array
    trace: Trace
    average_mse: Array
    refit_mse: Array
    refitted: bool
    index: int
    n_passes: int
    truncated: bool  # the support hit its limit while the error was still falling


def _follow(fold: Fold, times: Array, max_support: int) -> Trace:
    p = fold.own.size
    size = min(max_support, p)
    iterates, averages, refits = np.zeros((times.size, p)), np.zeros((times.size, p)), np.zeros((size + 1, p))
    negligible = 1e-9 * np.sqrt(fold.shared.design.null)
    reached, support = follow_flow(
        fold.gram, fold.z, negligible, max_support, times, empty_factor(size), iterates, averages, refits
    )
    return Trace(iterates[:reached], averages[:reached], refits[: support + 1])


def _rows(candidates: Array, count: int) -> Array:
    """The first `count` rows; the last stands in for any that are missing."""
    return candidates[np.minimum(np.arange(count), len(candidates) - 1)]


def _choose(average_mse: Array, refit_mse: Array, design: Design) -> tuple[bool, int, float]:
    """Whether to refit, the row of the candidate, and the lowest error seen."""
    averaged, refitted = average_mse.mean(axis=1), refit_mse.mean(axis=1)
    lowest = min(averaged.min(), refitted.min())
    unit = lowest / design.n_samples + 1e-13 * design.null
    if refitted[0] <= lowest + min(_EVIDENCE * unit, 0.05 * lowest):
        return True, 0, lowest
    size = int(np.argmin(refitted + 0.5 * unit * np.arange(refitted.size)))
    if refitted[size] <= lowest + 1e-13 * design.null * size or refitted.min() < averaged.min():
        return True, size, lowest
    return False, int(averaged.argmin()), lowest


def cross_validate_flow(design: Design, splits: list[Split]) -> FlowResult:
    """Run the rounds until no column is missing before the chosen stop, or more columns stop helping."""
    shared, d = WorkingSet(design), design.n_features
    folds = [Fold(shared, split) for split in (*splits, None)]
    scored = slice(len(splits))
    place = np.full(d, -1)  # of each column in the shared set
    urgency = np.abs(design.correlate(np.array([fold.training_part(design.target) for fold in folds])))
    times = _TIMES / max(urgency.max(), 1e-300)
    support, limit, above = _FIRST_SUPPORT, gram_limit(design) // 2, 0.0
    n_passes, lowest = 2, np.inf
    while True:
        wanted = [largest(row, 3 * support // 2, above) for row in urgency]
        new = np.unique(np.concatenate(wanted))
        new = new[place[new] < 0]
        place[new] = shared.size + np.arange(new.size)
        shared.add(new)
        whole = whole_moments(shared)
        for fold, columns in zip(folds, wanted, strict=True):
            fold.own = np.append(fold.own, place[columns])
            fold.refresh(whole)
        traces = [_follow(fold, times, support) for fold in folds]

        n_times, n_sizes = min(len(t.averages) for t in traces), max(len(t.refits) for t in traces)
        mse = np.column_stack(
            [
                fold.losses(np.vstack([trace.averages[:n_times], _rows(trace.refits, n_sizes)]))
                for fold, trace in zip(folds[scored], traces[scored], strict=True)
            ]
        )
        before, (refitted, index, lowest) = lowest, _choose(mse[:n_times], mse[n_times:], design)
        sizes = np.array([np.count_nonzero(trace.iterates[:n_times], axis=1) for trace in traces]).max(axis=0)
        used = index if refitted else int(sizes[index])
        cramped = n_times < times.size and (1.25 * used + 5 > support or not refitted and index + 3 > n_times)
        helped = lowest < before * (1 - max(_EVIDENCE / design.n_samples, 0) / 5)
        truncated = cramped and support >= limit
        if truncated or not (cramped or helped):
            break

        # A column has reached its jump when its summed correlation is 1.
        sums, ends = np.zeros((len(folds), shared.size)), np.zeros(len(folds))
        for k, (fold, trace) in enumerate(zip(folds, traces, strict=True)):
            ends[k] = times[len(trace.averages) - 1]
            sums[k, fold.own] = trace.averages[-1]
        residuals = ends[:, None] * (design.target - shared.fitted(sums))
        if all(fold.own.size == np.count_nonzero(design.scale) for fold in folds):
            urgency[:] = 0.0
        else:
            parts = [fold.training_part(row) for fold, row in zip(folds, residuals, strict=True)]
            urgency, n_passes = np.abs(design.correlate(np.array(parts))), n_passes + 1
        for row, fold in zip(urgency, folds, strict=True):
            row[shared.columns[fold.own]] = 0.0
        if not cramped and urgency.max() <= 1:
            break
        support, above = (min(2 * support, limit), 0.0) if cramped else (support, 0.7)

    trace = Trace(traces[-1].iterates[:n_times], traces[-1].averages[:n_times], _rows(traces[-1].refits, n_sizes))
    columns = shared.columns[folds[-1].own]
    return FlowResult(
        columns, times[:n_times], trace, mse[:n_times], mse[n_times:], refitted, index, n_passes, truncated
    )
