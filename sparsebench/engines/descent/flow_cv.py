"""Cross-validated early stopping of the Hadamard flow.

Each round follows the flow of every fold, and of all rows, on its own few columns. It scores the candidates
on held-out rows, and then one pass over X finds, for all folds at once, the columns that should have joined.
"""

from typing import NamedTuple

import numpy as np

from sparsebench.common import Array, Split
from sparsebench.engines.descent.flow import Candidates, Trace
from sparsebench.engines.descent.flow_stops import folds_agree, is_sparse, leaves_only_noise, turn_of
from sparsebench.engines.descent.fold_flows import FoldFlows
from sparsebench.engines.descent.selection import Choice, choose
from sparsebench.engines.design import Design
from sparsebench.engines.growth import grow_and_check
from sparsebench.engines.working_set import gram_limit, largest
from sparsebench.kernels.cholesky import TIE

# These set the cost of the search.
_FIRST_SUPPORT = 40
_NEARLY = 0.7  # a missing column brings along those that are this far towards joining, which saves rounds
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
    truncated: bool  # the support reached its limit while the error could still fall


class _Round(NamedTuple):
    """The flows on the columns so far, a fold each, and the model that they suggest."""

    traces: list[Trace]
    candidates: list[Candidates]  # those of the traces, at the same times and sizes in every fold
    mse: Candidates
    choice: Choice


def cross_validate_flow(design: Design, splits: list[Split], independent: bool) -> FlowResult:
    """Run rounds until a sparse fit leaves only noise, or the averages' error has turned and no column is missing."""
    flows = FoldFlows(design, splits)
    search, first = _FlowSearch.start(flows, independent)
    last = grow_and_check(search, first)
    columns, path = flows.shared.columns[flows.all_rows.own], last.candidates[-1].iterates
    times, n_jumps = search.times[: len(path)], last.traces[-1].n_jumps
    return FlowResult(columns, last.choice, times, path, last.mse, n_jumps, search.truncated)


class _FlowSearch:
    """The `Search` of the flows. They end at `support` columns, which grows from round to round up to `limit`."""

    def __init__(self, flows: FoldFlows, times: Array, independent: bool) -> None:
        design = flows.design
        self.flows, self.design, self.times, self.independent = flows, design, times, independent
        self.tall = design.n_features <= min(design.rows.size, _MOST_TALL_COLUMNS)
        self.limit = max(gram_limit(design) // 2, design.n_features if self.tall else 0)
        self.support = _FIRST_SUPPORT
        self.truncated = False

    @classmethod
    def start(cls, flows: FoldFlows, independent: bool) -> tuple["_FlowSearch", list[Array]]:
        """The search, and its first columns: those that drift fastest from w = 0."""
        speeds = flows.positions([flows.design.target] * len(flows.folds))
        search = cls(flows, _TIMES / (speeds.max() or 1.0), independent)
        return search, search._foremost(speeds)

    def grow(self, wanted: list[Array]) -> None:
        self.flows.add(wanted)

    def fit(self) -> _Round:
        traces = self.flows.follow(self.times, self.support)
        candidates = _aligned([trace.candidates for trace in traces])
        mse = self.flows.held_out_errors(candidates)
        return _Round(traces, candidates, mse, choose(self.flows.folds, candidates, mse, self.independent))

    def check(self, attempt: _Round) -> list[Array] | None:
        flows, choice = self.flows, attempt.choice
        agreed = folds_agree(flows, choice)
        sparse = is_sparse(flows, choice, attempt.candidates, self.support - 1 if agreed else self.support // 2)
        if sparse and agreed and leaves_only_noise(flows, choice.w):
            return None  # the folds confirm each other, so their flows need not be exact

        turn = turn_of(attempt.mse.averages.mean(axis=1), self.design)
        positions = flows.positions(flows.integrated_residuals(attempt.traces, self.times, turn or -1))
        could_fall = turn is None and self._can_go_further(attempt)
        if _missed_a_column(positions) and (sparse or not could_fall):
            return self._foremost(positions, beyond=_NEARLY)  # the same flows again, to make them exact
        if not could_fall or (sparse and not agreed and leaves_only_noise(flows, choice.w)):
            return None
        if self.support >= self.limit:
            self.truncated = True
            return None
        self.support = self._next_support(unexplained=choice.error / self.design.null)
        return self._foremost(positions)

    def describe(self) -> str:
        return f"following the flows to a support of {self.support}, among {self.flows.shared.size} columns"

    def _foremost(self, positions: Array, beyond: float = 0.0) -> list[Array]:
        """For each fold, the columns that are nearest to joining: half as many again as its flow can take."""
        return [largest(row, 3 * self.support // 2, beyond) for row in positions]

    def _can_go_further(self, attempt: _Round) -> bool:
        """Whether it was the size of the support that ended the flows, and not the last time or an exact fit."""
        return len(attempt.mse.averages) < self.times.size and self.support <= self.design.n_samples

    def _next_support(self, unexplained: float) -> int:
        """Twice as many columns. On tall data a round costs passes over many rows, so there the steps are longer."""
        larger = (4 if self.tall and unexplained > 0.5 else 2) * self.support
        return self.limit if self.tall and 2 * larger >= self.design.n_features else min(larger, self.limit)


def _missed_a_column(positions: Array) -> bool:
    """Whether a column that a fold lacks would have joined its flow. The twin of a member is at 1, and would not."""
    return bool(positions.max() >= 1 + np.sqrt(TIE))


def _aligned(folds: list[Candidates]) -> list[Candidates]:
    """The times that all folds reached, and the sizes that any did; a fold's largest stands in beyond it."""
    n_times, sizes = min(len(c.iterates) for c in folds), np.arange(max(len(c.refits) for c in folds))
    refits = (c.refits if len(c.refits) == sizes.size else c.refits.take(sizes, axis=0, mode="clip") for c in folds)
    return [Candidates(c.iterates[:n_times], c.averages[:n_times], r) for c, r in zip(folds, refits, strict=True)]
