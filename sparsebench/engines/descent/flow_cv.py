"""Cross-validated early stopping of the Hadamard flow.

Each round follows the flow of every fold, and of all rows, on its own few columns. It scores the candidates
on held-out rows, and then one pass over X finds, for all folds at once, the columns that should have joined.
"""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array, Split
from sparsebench.engines.descent.flow import Candidates, Trace
from sparsebench.engines.descent.flow_lasso import LassoTail
from sparsebench.engines.descent.flow_stops import folds_agree, is_sparse, leaves_only_noise, shrinkage_wins
from sparsebench.engines.descent.fold_flows import FoldFlows
from sparsebench.engines.descent.selection import Choice, choose, turn_of
from sparsebench.engines.design import Design
from sparsebench.engines.growth import grow_and_check
from sparsebench.engines.working_set import gram_limit, largest
from sparsebench.kernels.cholesky import TIE

# These set the cost of the search.
_FIRST_SUPPORT = 40
_LARGE_SUPPORT = 320  # from here on, the flows and their Gram matrices cost more than the passes over X
_NEARLY = 0.7  # a missing column brings along those that are this far towards joining, which saves rounds
_LATE = 1.25  # a large flow is not repeated for columns short of this position: they would only just have joined
_TIMES = 1.1 ** np.arange(-0.5, 170)  # from just before the first jump, at 1, until the averages are within RESOLUTION
_MOST_TALL_COLUMNS = 4000  # up to here, all the columns of tall data may be worth keeping


class FlowResult(NamedTuple):
    """The model and the flow on all rows, both on `columns`, and the held-out errors of the candidates."""

    columns: Array
    choice: Choice
    times: Array
    path: Array
    mse: Candidates
    n_jumps: int
    tail: LassoTail | None  # if the flows ended while the error could still fall


class _Round(NamedTuple):
    """The flows on the columns so far, a fold each, and the model that they suggest."""

    traces: list[Trace]
    candidates: list[Candidates]  # those of the traces, at the same times and sizes in every fold
    mse: Candidates
    choice: Choice


def cross_validate_flow(design: Design, splits: list[Split], independent: bool, covariates: Array) -> FlowResult:
    """Run rounds until a sparse fit leaves only noise, or the averages' error has turned and no column is missing.

    The columns `covariates` are in every candidate. They must vary, and y must be its residual from them on all rows.
    """
    flows = FoldFlows(design, splits, covariates)
    search, first = _FlowSearch.start(flows, independent)
    last = grow_and_check(search, first)
    fold = flows.all_rows
    columns = np.append(flows.shared.columns[fold.own], covariates)
    choice = last.choice._replace(w=fold.with_covariates(last.choice.w))
    path = fold.with_covariates(last.candidates[-1].iterates)
    times, n_jumps = search.times[: len(path)], last.traces[-1].n_jumps
    return FlowResult(columns, choice, times, path, last.mse, n_jumps, search.tail)


class _FlowSearch:
    """The `Search` of the flows. They end at `support` columns, which grows from round to round up to `limit`."""

    def __init__(self, flows: FoldFlows, times: Array, independent: bool) -> None:
        design = flows.design
        self.flows, self.design, self.times, self.independent = flows, design, times, independent
        self.tall = design.n_features <= min(design.rows.size, _MOST_TALL_COLUMNS)
        self.limit = max(gram_limit(design) // 2, design.n_features if self.tall else 0)
        self.support = _FIRST_SUPPORT
        self.tail: LassoTail | None = None

    @classmethod
    def start(cls, flows: FoldFlows, independent: bool) -> tuple["_FlowSearch", list[Array]]:
        """The search, and its first columns: those that drift fastest from w = 0."""
        speeds = flows.positions(list(flows.residuals([np.empty(0)] * len(flows.folds))))
        search = cls(flows, _TIMES / (speeds.max() or 1.0), independent)
        return search, search._foremost(speeds)

    @property
    def is_large(self) -> bool:
        """Whether a round is dear enough that it should do no more than is needed."""
        return self.support >= _LARGE_SUPPORT

    def grow(self, wanted: list[Array]) -> None:
        self.flows.add(wanted)

    def fit(self) -> _Round:
        traces = self.flows.follow(self.times, self.support, stop_at_turn=self.is_large)
        candidates = _aligned([trace.candidates for trace in traces])
        mse = self.flows.held_out_errors(candidates)
        return _Round(traces, candidates, mse, choose(self.flows.folds, candidates, mse, self.independent))

    def check(self, attempt: _Round) -> list[Array] | None:
        flows, choice = self.flows, attempt.choice
        agreed, past_best = folds_agree(flows, choice), self._is_past_best_refit(attempt)
        most = self.support - 1 if agreed or past_best else self.support // 2
        sparse = is_sparse(flows, choice, attempt.candidates, most)
        if sparse and agreed and leaves_only_noise(flows, choice.w):
            return None  # the folds confirm each other, so their flows need not be exact

        turn = turn_of(attempt.mse.averages.mean(axis=1), self.design)
        positions = flows.positions(flows.integrated_residuals(attempt.traces, self.times, turn or -1))
        could_fall = turn is None and self._can_go_further(attempt)
        if self._missed_a_column(positions) and (sparse or past_best or not could_fall):
            return self._foremost(positions, beyond=_NEARLY)  # the same flows again, to make them exact
        if not could_fall or (sparse and not agreed and leaves_only_noise(flows, choice.w)):
            return None
        if self.support >= self.limit or (self.is_large and shrinkage_wins(attempt.mse, self.design)):
            self.tail = self._hand_over(attempt, positions)
            return None
        self.support = self._next_support(unexplained=choice.error / self.design.null)
        return self._foremost(positions)

    def _hand_over(self, attempt: _Round, positions: Array) -> LassoTail:
        """An average is near the Lasso at an alpha of one over its time. Where columns are missing, the Lasso gets
        that far at a larger alpha."""
        last_time = self.times[len(attempt.mse.averages) - 1]
        return LassoTail(max(positions.max(), 1.0) / last_time, attempt.choice.error)

    def describe(self) -> str:
        return f"following the flows to a support of {self.support}, among {self.flows.shared.size} columns"

    def _foremost(self, positions: Array, beyond: float = 0.0) -> list[Array]:
        """For each fold, the columns that are nearest to joining: half as many again as its flow can take.

        A large flow has most of its columns already. It gets half of that number, unless more have nearly joined.
        """
        most = 3 * self.support // 2
        least = most // 2 if self.is_large else most
        counts = np.clip(np.count_nonzero(positions > _NEARLY, axis=1), least, most)
        return [largest(row, count, beyond) for row, count in zip(positions, counts, strict=True)]

    def _missed_a_column(self, positions: Array) -> bool:
        """Whether a column that a fold lacks would have joined. The twin of a member is at 1, and would not."""
        return bool(positions.max() >= (_LATE if self.is_large else 1 + np.sqrt(TIE)))

    def _is_past_best_refit(self, attempt: _Round) -> bool:
        """Whether large flows have so many columns that refits get worse with more. Small ones simply go further."""
        return self.is_large and turn_of(attempt.mse.refits.mean(axis=1), self.design) is not None

    def _can_go_further(self, attempt: _Round) -> bool:
        """Whether it was the size of the support that ended the flows, and not the last time or an exact fit."""
        return len(attempt.mse.averages) < self.times.size and self.support <= self.design.n_samples

    def _next_support(self, unexplained: float) -> int:
        """Twice as many columns. On tall data a round costs passes over many rows, so there the steps are longer
        while the support is small."""
        larger = (4 if self.tall and unexplained > 0.5 else 2) * self.support
        if self.tall and 2 * larger >= self.design.n_features:
            larger = self.limit
        return min(larger, max(_LARGE_SUPPORT, 2 * self.support), self.limit)


def _aligned(folds: list[Candidates]) -> list[Candidates]:
    """The times that all folds reached, and the sizes that any did; a fold's largest stands in beyond it."""
    n_times, sizes = min(len(c.iterates) for c in folds), np.arange(max(len(c.refits) for c in folds))
    refits = (c.refits if len(c.refits) == sizes.size else c.refits.take(sizes, axis=0, mode="clip") for c in folds)
    return [Candidates(c.iterates[:n_times], c.averages[:n_times], r) for c, r in zip(folds, refits, strict=True)]
