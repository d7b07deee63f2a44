"""Cross-validated early stopping of the Hadamard flow.

Each round follows the flow of every fold, and of all rows, on its own few columns. It scores the candidates
on held-out rows, and then one pass over X finds, for all folds at once, the columns that should have joined.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from sparsebench.common import Array, Split
from sparsebench.engines.design import Design
from sparsebench.engines.folds import Fold, square_of, whole_moments
from sparsebench.engines.selection import Candidates, Choice, choose
from sparsebench.engines.threads import T, over_calls
from sparsebench.engines.working_set import WorkingSet, gram_limit, largest
from sparsebench.kernels.cholesky import Factor, empty_factor
from sparsebench.kernels.flow import eliminate_backwards, follow_flow

_FIRST_SUPPORT = 40
_PATIENCE = 4  # rounds that may add missing columns to a blend without lowering its error
_STAGE = 128  # removals between updates of the inverse, which BLAS does many times faster than a loop
_TIMES = 1.1 ** np.arange(194)  # in units of the first jump's time; they span eight decades


class FlowResult(NamedTuple):
    """The model, the flow on all rows, and the held-out errors of its candidates."""

    columns: Array
    choice: Choice  # on `columns`
    times: Array
    path_columns: Array
    path: Array
    mse: Candidates
    n_jumps: int
    truncated: bool  # the support reached its limit before the choice was sure


def trace_flow(gram: Array, z: Array, negligible: float, times: Array, max_support: int) -> tuple[Candidates, int]:
    """The candidates of one least-squares problem, and the number of jumps."""
    w, factor, path = np.zeros(z.size), empty_factor(min(max_support, z.size + 1)), np.empty((2, times.size, z.size))
    reached, jumps = follow_flow(gram, z, negligible, times, factor, w, path[0], path[1])
    return Candidates(path[0, :reached], path[1, :reached], _refits(factor, w)), jumps


def _refits(factor: Factor, w: Array) -> Array:
    """Row s is least squares on the s members that backward elimination keeps."""
    size = factor.size[0]
    refits, members = np.zeros((size + 1, w.size)), factor.members[:size]
    if not size:
        return refits
    inverse = lapack.dpotri(factor.R[:size, :size])[0].T
    fit = np.array([w[members], inverse.diagonal(), np.ones(size)])
    while True:
        removed = np.empty((min(members.size, _STAGE), members.size))
        eliminate_backwards(inverse, members, fit, removed, refits)
        kept = np.flatnonzero(fit[2])
        if not kept.size:
            return refits
        members, fit, rest = members[kept], fit.take(kept, axis=1), square_of(inverse, kept)
        inverse = blas.dsyrk(-1.0, removed.take(kept, axis=1).T, 1.0, rest.T, overwrite_c=True).T


class _Search:
    def __init__(self, design: Design, splits: list[Split]) -> None:
        self.design, self.shared = design, WorkingSet(design)
        self.folds = [Fold(self.shared, split) for split in (*splits, None)]
        self._place = np.full(design.n_features, -1)  # of each column in the shared set

    def _share(self, function: Callable[..., T], calls: list[Any]) -> list[T]:
        """A call a fold, on several threads once the folds have columns enough."""
        return over_calls(function, calls, self.folds[-1].own.size ** 3 // 4)

    def progress(self, sums: list[Array]) -> Array:
        """How far each fold's other columns are towards joining, at 1, given the residual summed over time."""
        if all(fold.own.size == np.count_nonzero(self.design.scale) for fold in self.folds):
            return np.zeros((len(self.folds), self.design.n_features))
        parts = [fold.training_part(total) for fold, total in zip(self.folds, sums, strict=True)]
        progress = np.abs(self.design.correlate(np.array(parts)))
        for row, fold in zip(progress, self.folds, strict=True):
            row[self.shared.columns[fold.own]] = 0.0
        return progress

    def grant(self, wanted: list[Array]) -> None:
        """Give each fold the columns that it wants."""
        new = np.unique(np.concatenate(wanted))
        new = new[self._place[new] < 0]
        self._place[new] = self.shared.size + np.arange(new.size)
        self.shared.add(new)
        whole = whole_moments(self.shared)
        for fold, columns in zip(self.folds, wanted, strict=True):
            fold.own = np.append(fold.own, self._place[columns])
        self._share(Fold.refresh, [(fold, whole) for fold in self.folds])

    def follow(self, times: Array, max_support: int) -> list[Candidates]:
        """Each fold's candidates, as far as its flow goes."""
        negligible = 1e-10 * np.sqrt(self.design.null)
        calls = [(fold.gram, fold.z, negligible, times, max_support) for fold in self.folds]
        traces, jumps = zip(*self._share(trace_flow, calls), strict=True)
        self.n_jumps = jumps[-1]
        return list(traces)

    def score(self, traces: list[Candidates]) -> Candidates:
        """The held-out errors, a column a fold."""
        pairs = list(zip(self.folds[:-1], traces, strict=False))
        mse = np.column_stack(self._share(lambda fold, trace: fold.losses(np.vstack(trace)), pairs))
        n_times = len(traces[0].iterates)
        return Candidates(mse[:n_times], mse[n_times : 2 * n_times], mse[2 * n_times :])

    def summed_residuals(self, traces: list[Candidates], times: Array, end: int) -> list[Array]:
        """The residual of each fold, integrated to `times[end]`; with -1, to the last time that it reached."""
        means = np.zeros((len(traces), self.shared.size))
        for mean, fold, trace in zip(means, self.folds, traces, strict=True):
            mean[fold.own] = trace.averages[end]
        residuals = self.design.target - self.shared.fitted(means)
        return [times[: len(trace.averages)][end] * row for trace, row in zip(traces, residuals, strict=True)]

    def leaves_only_noise(self, w: Array) -> bool:
        """Whether no column that a fold lacks correlates with the residual more than noise would."""
        design = self.design
        residual = design.target - self.shared.fitted(w)
        correlations = np.abs(design.correlate(residual[None])[0])
        holders = np.bincount(np.concatenate([fold.own for fold in self.folds]))
        correlations[self.shared.columns[holders == len(self.folds)]] = 0.0
        floor = 2 * np.log(2 * design.n_features) * (residual @ residual) / design.n_samples
        return bool(correlations.max() ** 2 <= floor + 1e-20 * design.null)


def _aligned(traces: list[Candidates]) -> list[Candidates]:
    """The times that all folds reached, and the sizes that any did; a fold's largest stands in beyond it."""
    n_times, sizes = min(len(t.iterates) for t in traces), np.arange(max(len(t.refits) for t in traces))
    refits = (t.refits if len(t.refits) == sizes.size else t.refits.take(sizes, axis=0, mode="clip") for t in traces)
    return [Candidates(t.iterates[:n_times], t.averages[:n_times], r) for t, r in zip(traces, refits, strict=True)]


def cross_validate_flow(design: Design, splits: list[Split]) -> FlowResult:
    """Run rounds until no column is missing, or more columns stop helping."""
    search = _Search(design, splits)
    progress = search.progress([design.target] * len(search.folds))
    times = _TIMES / (progress.max() or 1.0)
    tall = design.n_features <= min(design.rows.size, 4000)  # then all the columns may be worth keeping
    support, limit = _FIRST_SUPPORT, max(gram_limit(design) // 2, tall * design.n_features)
    nearly, before, idle = 0.0, np.inf, 0
    while True:
        search.grant([largest(row, 3 * support // 2, nearly) for row in progress])
        traces = search.follow(times, support)
        aligned = _aligned(traces)
        mse = search.score(aligned)
        choice = choose(search.folds, aligned, mse)
        cramped = choice.cramped and len(mse.iterates) < times.size
        idle = 0 if cramped or choice.error < before * (1 - 1 / design.n_samples) else idle + 1
        if (cramped and support >= limit) or idle > (0 if choice.refitted else _PATIENCE):
            break
        sure = choice.unanimous or (choice.refitted and before < np.inf)
        if sure and not cramped and search.leaves_only_noise(choice.w):
            break
        progress = search.progress(search.summed_residuals(traces, times, choice.horizon))
        if not cramped and progress.max() <= 1:
            break
        larger = (4 if tall and choice.error > design.null / 2 else 2) * support
        larger = limit if tall and 2 * larger >= design.n_features else min(larger, limit)
        support, nearly = (larger, 0.0) if cramped else (support, 0.7)
        before = min(before, choice.error)

    columns, path = search.shared.columns, aligned[-1].iterates
    if not choice.refitted:  # no fold can test such a column, and its coefficient is a residual over one entry
        used = np.flatnonzero(choice.w)
        choice.w[used[design.rest_on_one_row(columns[used])]] = 0.0
    own = columns[search.folds[-1].own]
    return FlowResult(columns, choice, times[: len(path)], own, path, mse, search.n_jumps, cramped)
