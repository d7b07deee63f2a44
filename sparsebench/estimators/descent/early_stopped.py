"""What the early-stopped estimators share: splits, stopping, paths and warnings. Each adds an update rule."""

import warnings
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sparsebench.common import Array, Matrix, Split
from sparsebench.engines.descent.loop import Outcome, Plan, descend_dense
from sparsebench.engines.descent.stop_choice import choose_stop, run_folds
from sparsebench.engines.descent.watched import descend_watched
from sparsebench.engines.design import Design
from sparsebench.engines.folds import dealt_folds, random_holdout
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.inputs import Data
from sparsebench.estimators.parameters import COUNT, one_of
from sparsebench.estimators.routing import RoutesToSplitter
from sparsebench.kernels.descent.loop import RECORD, Settings
from sparsebench.kernels.descent.stopping import DIVERGED, EXHAUSTED, FINISHED, GAIN, SCORE_TIE

_HELD_OUT = 200  # rows, whose mean squared error is known to a tenth
_MAX_ITER = 200_000
_DORMANT = 1e-5  # of the largest coefficient


def w_max_of(design: Design) -> float:
    """The authors' estimate of the largest coefficient, for columns of mean square 1."""
    return 4 / 3 * float(np.abs(design.z).max())


@dataclass(kw_only=True, repr=False, eq=False)
class EarlyStopped(LinearRegressor, RoutesToSplitter):
    """An iterative least-squares fit that is regularised by when it stops.

    Parameters
    ----------
    max_iter : int, optional
        The most steps. The default is 200,000.
    early_stopping : bool
        Whether to stop on held-out rows. If not, the last iterate is returned.
    engine : {"auto", "dense"}
        "dense" reads all of X at every step. "auto" works from Gram matrices where that is cheaper; its
        coefficients differ by at most 1e-4 of the largest.
    fit_intercept, standardize : bool
        Whether to centre, and whether to scale each column to mean square 1. `coef_` is in X's units.
    cv : int, splitter or iterable of splits, optional
        The splits on which the stop is chosen; the descent is then run to it on all rows. The default is as few
        folds as hold out 200 rows in all. Given a single split, the best iterate on its training part is returned,
        as in the papers.
    validation_fraction : float
        The share of the rows in each default fold.
    record_every : int, optional
        Steps between the iterates that are scored and stored. The default is 10, or 1 when stopping steepest
        descent or plain gradient descent, whose automatic steps are long.
    store_path : bool
        Whether to keep those iterates in `coef_path_`.
    random_state : int, RandomState or None
        Seeds a random start, and the default split where a single one is enough.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : float
    n_iter_, best_iter_ : int
        The steps taken, and the step of `coef_`.
    diverged_ : bool
    w_max_ : float
        The estimate of the largest coefficient, on the scaled columns.
    scale_ : array of shape (n_features,)
        What each column was multiplied by; 0 for a constant one.
    path_iter_, loss_path_ : arrays of shape (n_records,)
        The recorded steps, and their mean squared error: held-out with early stopping, else in training.
        Where the stop is chosen for all rows, the errors are pooled over the folds and smoothed.
    coef_path_ : array of shape (n_records, n_features)
        With `store_path` only. Where the stop is chosen for all rows, it is their path, up to `best_iter_`.
    """

    max_iter: int | None = None
    early_stopping: bool = True
    engine: str = "auto"
    fit_intercept: bool = True
    standardize: bool = True
    cv: Any = None
    validation_fraction: float = 0.2
    record_every: int | None = None
    store_path: bool = False
    random_state: Any = 0

    _RANGES: ClassVar = dict.fromkeys(("max_iter", "record_every"), COUNT | one_of(None))

    def _plan(self, design: Design) -> Plan:
        """The update rule and its constants, which all folds share. `w_max_` is set, and is not zero."""
        raise NotImplementedError

    def _design(self, data: Data, rows: Array | None) -> Design:
        return data.design(self.fit_intercept, self.standardize, rows)

    def _settings(self, *, guarded: bool, w_max: float, long_steps: bool = False) -> Settings:
        """With `long_steps`, ten steps could pass over the best stop, so by default each is scored."""
        record_every = self.record_every or (1 if long_steps and self.early_stopping else 10)
        return Settings(int(record_every), guarded, _DORMANT * w_max)

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit to X of shape (n_samples, n_features) and y of shape (n_samples,). No split divides `groups`.

        With scikit-learn's metadata routing enabled, `sample_weight` and `params` go to `cv`, if it requests them.
        """
        data = self._check(X, y, sample_weight)
        cv = self._routed_cv(data, sample_weight, groups, **params)
        design, holdout = self._design(data, None), None
        splits = self._splits(cv, data, design, groups) if self.early_stopping else []
        if self.cv is not None and len(splits) == 1:
            design, holdout = self._sides(data, splits[0])
        self.w_max_, self.scale_ = w_max_of(design), design.scale

        if not self.w_max_:
            outcome = _at_rest(design, holdout)
        else:
            plan = self._plan(design).ending(max_iter=int(self.max_iter or _MAX_ITER))
            if splits and holdout is None:
                outcome = self._cross_validate(plan, data, design, splits)
            else:
                outcome = self._descend(plan._replace(keep_path=self.store_path), design, holdout)

        self._keep(design, outcome.w, outcome.path)
        self.n_iter_, self.best_iter_, self.diverged_ = outcome.n_iter, outcome.t, outcome.status == DIVERGED
        self.path_iter_, self.loss_path_ = outcome.records["t"], outcome.records["score"]
        if self.diverged_:
            message = f"The descent diverged, so the best model before that, at step {outcome.t}, is returned."
            warnings.warn(f"{message} Lower step_size or set it to 'auto'.", ConvergenceWarning, stacklevel=2)
        elif outcome.status == EXHAUSTED and splits and self._could_improve(design):
            message = f"The held-out error could still fall after {outcome.n_iter} steps. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _could_improve(self, design: Design) -> bool:
        """A user's budget may end on a plateau. The default is so long that a flat second half settles the matter."""
        best, earlier = self.loss_path_.min(), self.loss_path_[: self.loss_path_.size // 2 + 1].min()
        return best > SCORE_TIE * design.null and (self.max_iter is not None or best < (1 - GAIN) * earlier)

    def _keep(self, design: Design, w: Array, path: Array) -> None:
        self._set_model(design, w)
        if self.store_path:
            self.coef_path_ = np.multiply(path, design.scale, out=path)

    def _splits(self, cv: Any, data: Data, whole: Design, groups: ArrayLike | None) -> list[Split]:
        """Those of `cv`, or as few folds as hold out `_HELD_OUT` rows in all."""
        if cv is not None:
            return data.splits(cv, groups, whole)
        needed = ceil(_HELD_OUT / (self.validation_fraction * whole.effective_rows) - SCORE_TIE)
        if needed <= 1:
            return [random_holdout(whole, self.validation_fraction, self.random_state, groups)]
        return dealt_folds(whole, max(round(1 / self.validation_fraction), 2), groups)[:needed]

    def _sides(self, data: Data, split: Split) -> tuple[Design, Design]:
        train = self._design(data, split[0])
        return train, train.on_rows(data.weight_on(split[1]))

    def _cross_validate(self, plan: Plan, data: Data, whole: Design, splits: list[Split]) -> Outcome:
        """Choose the stop on the splits, and run to it on all rows."""
        evidence = plan.stopping.evidence / len(splits)  # that of the folds adds up

        def on_fold(split: Split, min_iter: int) -> Outcome:
            train, holdout = self._sides(data, split)
            outcome = self._descend(plan.ending(min_iter=min_iter, evidence=evidence), train, holdout)
            to_whole = np.divide(train.scale, whole.scale, out=np.zeros(whole.n_features), where=whole.scale > 0)
            return outcome._replace(w=outcome.w * to_whole)

        folds = run_folds([partial(on_fold, split) for split in splits])
        choice = choose_stop(folds, whole, plan)
        to_stop = plan.ending(min_iter=choice.t, target_loss=choice.expected_loss)
        rerun = self._descend(to_stop._replace(keep_path=self.store_path), whole, None)
        status = max(fold.status for fold in folds)  # the gravest
        if rerun.status in (EXHAUSTED, DIVERGED):  # it never fitted the rows as well as the folds did
            status = DIVERGED if rerun.status == DIVERGED else status
            rerun = rerun._replace(w=np.mean([fold.w for fold in folds], axis=0), t=choice.t)
        return rerun._replace(records=choice.records, n_iter=max(int(choice.records["t"][-1]), rerun.t), status=status)

    def _descend(self, plan: Plan, train: Design, holdout: Design | None) -> Outcome:
        if not train.z.any():
            return _at_rest(train, holdout)
        plan = plan.ending(
            held_out=holdout.effective_rows if holdout else 0.0,
            n_samples=float(train.n_samples),
            least_norm=float(train.norms[train.norms > 0].min()),
            null_loss=train.null,
        )
        return (descend_dense if self.engine == "dense" else descend_watched)(train, holdout, plan)


def _at_rest(train: Design, holdout: Design | None) -> Outcome:
    """The outcome where the gradient is zero, and stays so."""
    records, path = np.zeros(1, RECORD), np.zeros((1, train.n_features))
    records["loss"], records["score"] = train.null, (holdout or train).null
    return Outcome(path[0], 0, 0, FINISHED, records, path, path)
