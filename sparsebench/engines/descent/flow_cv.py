"""Cross-validated early stopping of the Hadamard flow.

Each round follows the flow of every fold, and of all rows, on its own few columns. It scores the candidates
on held-out rows, and then one pass over X finds, for all folds at once, the columns that should have joined.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array, Split
from sparsebench.engines.descent.flow import RESOLUTION, Candidates, Depth, trace_flow
from sparsebench.engines.descent.flow_folds import Fold, square_of, whole_moments
from sparsebench.engines.descent.selection import SIGNIFICANT, Choice, choose, evidence
from sparsebench.engines.design import Design
from sparsebench.engines.threads import T, over_calls
from sparsebench.engines.working_set import WorkingSet, gram_limit, largest
from sparsebench.kernels.cholesky import TIE

# With nearly as many columns as rows, least squares is mostly noise, and elimination would drop columns at random.
_REFIT_SHARE = 0.8  # of a fold's training rows

# These set the cost of the search.
_FIRST_SUPPORT = 40
_NEARLY = 0.7  # a missing column brings along those that are this far towards joining, which saves rounds
_TIMES = 1.1 ** np.arange(-0.5, 170)  # from just before the first jump, at 1, until the averages are within RESOLUTION


class FlowResult(NamedTuple):
    """The model and the flow on all rows, both on `columns`, and the held-out errors of the candidates."""

    columns: Array
    choice: Choice
    times: Array
    path: Array
    mse: Candidates
    n_jumps: int
    truncated: bool  # the support reached its limit while the error could still fall


class _Search:
    """The folds, the last of which is all rows, and the columns that each has asked for."""

    def __init__(self, design: Design, splits: list[Split]) -> None:
        self.design, self.shared = design, WorkingSet(design)
        self.folds = [Fold(self.shared, split) for split in (*splits, None)]
        self._place = np.full(design.n_features, -1)  # of each column in the shared set
        self._negligible = np.sqrt(RESOLUTION * design.null)
        self._n_train = [int(np.count_nonzero(np.bincount(design.ranks, fold.counts))) for fold in self.folds]
        # A fold standardises by its own rows, or it would never see a rare column extrapolate.
        self._spreads = np.ones((len(self.folds), design.n_features))
        left_out = design.sum_squares(np.array([1.0 - fold.counts for fold in self.folds[:-1]]))
        for spread, fold, squares in zip(self._spreads, self.folds, left_out, strict=False):
            np.sqrt(np.maximum(1 - squares, TIE) / fold.weight, out=spread)

    def _share(self, function: Callable[..., T], calls: list[Any]) -> list[T]:
        """A call a fold, on several threads once the folds have columns enough."""
        return over_calls(function, calls, self.folds[-1].own.size ** 3 // 4)

    def _has_every_column(self) -> bool:
        return all(fold.own.size == np.count_nonzero(self.design.scale) for fold in self.folds)

    def progress(self, sums: list[Array]) -> Array:
        """How far each fold's other columns are towards joining, at 1, given the residual summed over time."""
        if self._has_every_column():
            return np.zeros(self._spreads.shape)
        parts = [fold.training_part(total) for fold, total in zip(self.folds, sums, strict=True)]
        progress = self.design.correlate(np.array(parts))
        np.abs(progress, out=progress)
        progress /= self._spreads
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

    def follow(self, times: Array, support: int) -> list[Candidates]:
        """Each fold's candidates, until its flow has `support` columns or fits its rows exactly."""
        calls = []
        for fold, spread, n_train in zip(self.folds, self._spreads, self._n_train, strict=True):
            depth = Depth(min(support, n_train + 1), max(int(_REFIT_SHARE * n_train), 1))
            calls.append((fold.gram, fold.z, spread[self.shared.columns[fold.own]], self._negligible, times, depth))
        traces = self._share(trace_flow, calls)
        self.n_jumps = traces[-1].n_jumps
        return [trace.candidates for trace in traces]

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

    def agree(self, choice: Choice) -> bool:
        """Whether the choice is a least-squares fit, and most folds have the same support for it."""
        if choice.fits is None:
            return False
        supports = [set(fold.own[w != 0]) for fold, w in zip(self.folds, choice.fits, strict=True)]
        return supports.count(supports[-1]) > len(supports) / 2

    def is_sparse(self, choice: Choice, traces: list[Candidates], most: int) -> bool:
        """Whether the choice is a least-squares fit on at most `most` columns that the rest of the flow does not help.

        Many small effects can each be lost in the noise, and yet predict together. Then a step towards the last
        iterate lowers the held-out error significantly.
        """
        if choice.fits is None or not 0 < np.count_nonzero(choice.w) <= most:
            return False
        lines = [np.array([w, trace.iterates[-1]]) for w, trace in zip(choice.fits, traces, strict=True)]
        products = [fold.residual_products(line) for fold, line in zip(self.folds[:-1], lines, strict=False)]
        (start, cross), (_, end) = np.mean(products, axis=0)
        curvature = start - 2 * cross + end + RESOLUTION * self.design.null
        gain = max(start - cross, 0.0) ** 2 / curvature if curvature > 0 else 0.0
        return bool(evidence(max(start, 0.0), max(start - gain, 0.0), self.design) <= SIGNIFICANT)

    def large_effect_remains(self, w: Array) -> bool:
        """Whether a column correlates with the residual more than the best of as many useless ones would."""
        if self._has_every_column():
            return False
        design, fold, used = self.design, self.folds[-1], np.flatnonzero(w)
        residual = design.target - self.shared.fitted(np.bincount(fold.own, w, self.shared.size))
        # Only the part of a column that the support does not explain can correlate. If the columns are nearly
        # collinear, that part is small, and so is the correlation of a useful one.
        overlap = fold.gram[used][:, w == 0]
        unexplained = np.max(
            1 - np.sum(overlap * np.linalg.solve(square_of(fold.gram, used), overlap), axis=0), initial=0
        )
        variance = unexplained * (residual @ residual) / max(design.n_samples - 1 - used.size, 1)
        by_chance = (2 * np.log(np.count_nonzero(design.scale)) + SIGNIFICANT) * variance
        return bool(np.abs(design.correlate(residual[None])).max() ** 2 > by_chance + self._negligible**2)


def _aligned(traces: list[Candidates]) -> list[Candidates]:
    """The times that all folds reached, and the sizes that any did; a fold's largest stands in beyond it."""
    n_times, sizes = min(len(t.iterates) for t in traces), np.arange(max(len(t.refits) for t in traces))
    refits = (t.refits if len(t.refits) == sizes.size else t.refits.take(sizes, axis=0, mode="clip") for t in traces)
    return [Candidates(t.iterates[:n_times], t.averages[:n_times], r) for t, r in zip(traces, refits, strict=True)]


def _turn(errors: Array, design: Design) -> int | None:
    """The time from which the held-out error stays significantly over its least, if there is one."""
    last_level = np.flatnonzero(evidence(errors, errors.min(), design) <= SIGNIFICANT)[-1]
    return int(last_level) + 1 if last_level + 1 < errors.size else None


def cross_validate_flow(design: Design, splits: list[Split], independent: bool) -> FlowResult:
    """Run rounds until a sparse fit leaves only noise, or the averages' error has turned and no column is missing."""
    search, d = _Search(design, splits), design.n_features
    progress = search.progress([design.target] * len(search.folds))
    times = _TIMES / (progress.max() or 1.0)
    tall = d <= min(design.rows.size, 4000)  # then all the columns may be worth keeping
    limit = max(gram_limit(design) // 2, d if tall else 0)
    support, wanted_from, truncated = _FIRST_SUPPORT, 0.0, False
    while not truncated:
        search.grant([largest(row, 3 * support // 2, wanted_from) for row in progress])
        traces = search.follow(times, support)
        aligned = _aligned(traces)
        mse = search.score(aligned)
        choice = choose(search.folds, aligned, mse, independent)
        agreed = search.agree(choice)
        sparse = search.is_sparse(choice, aligned, support - 1 if agreed else support // 2)
        if sparse and agreed and not search.large_effect_remains(choice.w):
            break  # the folds confirm each other, so their flows need not be exact

        turn = _turn(mse.averages.mean(axis=1), design)
        progress = search.progress(search.summed_residuals(traces, times, turn or -1))
        exact = progress.max() < 1 + np.sqrt(TIE)  # the twin of a member is at 1
        could_fall = turn is None and len(mse.averages) < times.size and support <= design.n_samples
        if not exact and (sparse or not could_fall):
            wanted_from = _NEARLY
        elif could_fall and (not sparse or agreed or search.large_effect_remains(choice.w)):  # if agreed, it was seen
            truncated = support >= limit
            support, wanted_from = _next_support(support, limit, d, tall, choice.error / design.null), 0.0
        else:
            break

    columns, path = search.shared.columns[search.folds[-1].own], aligned[-1].iterates
    return FlowResult(columns, choice, times[: len(path)], path, mse, search.n_jumps, truncated)


def _next_support(support: int, limit: int, n_features: int, tall: bool, unexplained: float) -> int:
    """Twice as many columns. On tall data a round costs passes over many rows, so there the steps are longer."""
    larger = (4 if tall and unexplained > 0.5 else 2) * support
    return limit if tall and 2 * larger >= n_features else min(larger, limit)
