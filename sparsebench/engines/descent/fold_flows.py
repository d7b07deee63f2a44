"""The flows of all folds side by side, each on its own few columns, and the pass over X that checks them all."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sparsebench.common import Array, Split
from sparsebench.engines.descent.flow import RESOLUTION, Candidates, Depth, Flow, Trace
from sparsebench.engines.descent.flow_folds import Fold, whole_moments
from sparsebench.engines.descent.selection import turn_of
from sparsebench.engines.design import Design
from sparsebench.engines.folds import Result, over_folds
from sparsebench.engines.threads import thread_count
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.cholesky import TIE

# With nearly as many columns as rows, least squares is mostly noise, and elimination would drop columns at random.
_REFIT_SHARE = 0.8  # of a fold's training rows
_TIMES_PER_LOOK = 6  # at the held-out error


class FoldFlows:
    """A fold for each split, then one of all rows, and the columns that each has asked for."""

    def __init__(self, design: Design, splits: list[Split], covariates: Array) -> None:
        self.design, self.shared = design, WorkingSet(design)
        self.folds = [Fold(self.shared, split, covariates.size) for split in (*splits, None)]
        self.validated, self.all_rows = self.folds[:-1], self.folds[-1]
        self.negligible = np.sqrt(RESOLUTION * design.null)  # a smaller correlation is rounding
        self._place = np.full(design.n_features, -1)  # of each column in the shared set
        self._n_train = [int(np.count_nonzero(np.bincount(design.ranks, fold.counts))) for fold in self.folds]
        # A fold standardises by its own rows, or it would never see a rare column extrapolate.
        self._spreads = np.ones((len(self.folds), design.n_features))
        left_out = design.sum_squares(np.array([1.0 - fold.counts for fold in self.validated]))
        for spread, fold, squares in zip(self._spreads, self.validated, left_out, strict=False):
            np.sqrt(np.maximum(1 - squares, TIE) / fold.weight, out=spread)
        self.covariates = covariates
        if covariates.size:
            self.shared.add(covariates)
            self._refresh()

    def _each(self, work: Callable[[Any], Result], folds: Sequence[Any]) -> list[Result]:
        """On several threads, once the folds have columns enough."""
        return over_folds(work, folds, thread_count(self.all_rows.own.size**3 // 4))

    def has_every_column(self) -> bool:
        """Whether no fold has a column left to ask for."""
        n_choices = np.count_nonzero(self.design.scale) - self.covariates.size
        return all(fold.own.size == n_choices for fold in self.folds)

    def add(self, wanted: list[Array]) -> None:
        """Give each fold the columns that it wants."""
        new = np.unique(np.concatenate(wanted))
        new = new[self._place[new] < 0]
        self._place[new] = self.shared.size + np.arange(new.size)
        self.shared.add(new)
        for fold, columns in zip(self.folds, wanted, strict=True):
            fold.own = np.append(fold.own, self._place[columns])
        self._refresh()

    def _refresh(self) -> None:
        whole = whole_moments(self.shared)
        self._each(lambda fold: fold.refresh(whole), self.folds)

    def follow(self, times: Array, support: int, stop_at_turn: bool) -> list[Trace]:
        """Each fold's flow, until it has `support` columns or fits its rows exactly; or, with `stop_at_turn`, until
        the held-out error of the averages has risen."""
        flows = [self._start(k, times, support) for k in range(len(self.folds))]
        if not (stop_at_turn and self._advance_to_turn(flows, times.size)):
            self._advance(flows, times.size)
        return self._each(Flow.trace, flows)

    def _start(self, k: int, times: Array, support: int) -> Flow:
        fold, n_train = self.folds[k], max(self._n_train[k] - self.folds[k].covariate_rank, 1)
        depth = Depth(min(support, n_train + 1), max(int(_REFIT_SHARE * n_train), 1))
        spread = self._spreads[k, self.shared.columns[fold.own]]
        return Flow(fold.gram, fold.z, spread, self.negligible, times, depth)

    def _advance(self, flows: list[Flow], n_times: int) -> None:
        self._each(lambda flow: flow.advance(n_times), flows)

    def _advance_to_turn(self, flows: list[Flow], n_times: int) -> bool:
        """Advance in step. Returns whether the error turned before a flow was full."""
        errors = np.empty(0)
        while errors.size < n_times:
            self._advance(flows, errors.size + _TIMES_PER_LOOK)
            if any(flow.is_full for flow in flows):
                return False
            pairs = zip(self.validated, flows, strict=False)
            errors = np.append(errors, np.mean([fold.losses(flow.averages[errors.size :]) for fold, flow in pairs], 0))
            if turn_of(errors, self.design) is not None:
                return True
        return False

    def held_out_errors(self, candidates: list[Candidates]) -> Candidates:
        """The mean squared errors, a column a fold."""

        def of_fold(k: int) -> Array:
            fold, (iterates, averages, refits) = self.folds[k], candidates[k]
            return np.append(fold.losses(np.vstack([iterates, averages])), fold.losses(refits))

        losses = self._each(of_fold, range(len(self.validated)))
        n_times = len(candidates[0].iterates)
        return Candidates(*np.split(np.column_stack(losses), [n_times, 2 * n_times]))

    def residuals(self, coefs: list[Array]) -> Array:
        """Each fold's residual on all rows, given the coefficients of its own columns."""
        models = np.array([fold.on_shared_columns(w) for fold, w in zip(self.folds, coefs, strict=True)])
        return self.design.target - self.shared.fitted(models)

    def integrated_residuals(self, traces: list[Trace], times: Array, end: int) -> list[Array]:
        """The residual of each fold, integrated to `times[end]`; with -1, to the last time that it reached."""
        averages = [trace.candidates.averages for trace in traces]
        residuals = self.residuals([path[end] for path in averages])
        return [times[: len(path)][end] * row for path, row in zip(averages, residuals, strict=True)]

    def positions(self, integrated_residuals: list[Array]) -> Array:
        """How far each column that a fold lacks has drifted, a row a fold. It would have joined at 1."""
        if self.has_every_column():
            return np.zeros(self._spreads.shape)
        parts = [fold.training_part(total) for fold, total in zip(self.folds, integrated_residuals, strict=True)]
        positions = self.design.correlate(np.array(parts))
        np.abs(positions, out=positions)
        positions /= self._spreads
        positions[:, self.covariates] = 0.0
        for row, fold in zip(positions, self.folds, strict=True):
            row[self.shared.columns[fold.own]] = 0.0
        return positions
