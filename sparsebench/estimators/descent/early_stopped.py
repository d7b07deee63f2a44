"""What the early-stopped estimators share: splits, stopping, paths and warnings. Each adds an update rule."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sparsebench.common import Array, Matrix, Split
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.descent.early_stopping import at_rest, cross_validate, default_splits, descend_once
from sparsebench.engines.descent.loop import Outcome, Plan, descend_dense
from sparsebench.engines.descent.watched import descend_watched
from sparsebench.engines.design import Design
from sparsebench.engines.progress import reporting
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.inputs import Data
from sparsebench.estimators.parameters import COUNT, one_of
from sparsebench.estimators.routing import RoutesToSplitter
from sparsebench.kernels.descent.loop import Settings
from sparsebench.kernels.descent.stopping import DIVERGED, EXHAUSTED, GAIN, SCORE_TIE

_MAX_ITER = 200_000
_DORMANT = 1e-5  # of the largest coefficient


def w_max_of(design: Design) -> float:
    """The authors' estimate of the largest coefficient, for columns of mean square 1."""
    return 4 / 3 * float(np.abs(design.z).max())


@inherit_docs()
@dataclass(kw_only=True, repr=False, eq=False)
class EarlyStopped(LinearRegressor, RoutesToSplitter):
    """The base of the iterative least-squares fits that are regularised by when they stop.

    A subclass gives the update rule, and gets dense and sparse X, weights, threads and the choice of the stop.

    Parameters
    ----------
    max_iter : int, default=None
        The most steps. None means 200,000.
    early_stopping : bool, default=True
        Whether to stop on held-out rows. If not, the last iterate is returned.
    engine : {"auto", "dense"}, default="auto"
        "dense" reads all of X at every step. "auto" works from Gram matrices where that is cheaper; its
        coefficients differ by at most 1e-4 of the largest.
    standardize : bool, default=True
        Whether to scale each column to mean square 1. `coef_` is in X's units either way.
    cv : int, splitter or iterable of splits, default=None
        The splits on which the stop is chosen; the descent is then run to it on all rows. None means as few folds
        as hold out 200 rows in all. Given a single split, the best iterate on its training part is returned, as
        in the papers.
    validation_fraction : float, default=0.2
        The share of the rows in each default fold.
    record_every : int, default=None
        The steps between the iterates that are scored and stored. None means 10, or 1 when stopping steepest
        descent or plain gradient descent, whose automatic steps are long.
    store_path : bool, default=False
        Whether to keep those iterates in `coef_path_`.
    random_state : int, RandomState or None, default=0
        Seeds a random start, and the default split where a single one is enough.

    Attributes
    ----------
    n_iter_ : int
        The steps taken.
    best_iter_ : int
        The step of `coef_`.
    diverged_ : bool
        Whether the descent diverged. `coef_` is then the best model before that, and `fit` warns.
    w_max_ : float
        The estimate of the largest coefficient, on the scaled columns.
    scale_ : ndarray of shape (n_features,)
        What each column was multiplied by; 0 for a constant one.
    path_iter_ : ndarray of shape (n_records,)
        The recorded steps.
    loss_path_ : ndarray of shape (n_records,)
        Their mean squared error: held-out with early stopping, else in training. Where the stop is chosen for all
        rows, the errors are pooled over the folds and smoothed.
    coef_path_ : ndarray of shape (n_records, n_features)
        The recorded iterates, with `store_path` only. Where the stop is chosen for all rows, it is their path, up
        to `best_iter_`.

    See Also
    --------
    Boosting, HadamardGD, MatrixSensing, MirrorDescent, ProductGD

    Examples
    --------
    >>> from sparsebench import HadamardGD, make_problem
    >>> problem = make_problem(100, 50, 3)
    >>> model = HadamardGD(max_iter=20, early_stopping=False).fit(problem.X, problem.y)
    >>> isinstance(model, EarlyStopped), model.path_iter_.tolist()
    (True, [0, 10, 20])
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
    verbose: bool | int = False

    _RANGES: ClassVar = dict.fromkeys(("max_iter", "record_every"), COUNT | one_of(None))

    def _plan(self, design: Design) -> Plan:
        """The update rule and its constants, which all folds share. `w_max_` is set, and is not zero."""
        raise NotImplementedError

    def _rescaled(self, design: Design) -> Design:
        """The design, with the column scales that the rule needs."""
        return design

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
        design, holdout = self._rescaled(data.design(self.fit_intercept, self.standardize)), None
        splits = self._splits(cv, data, design, groups) if self.early_stopping else []
        if self.cv is not None and len(splits) == 1:
            design, holdout = self._sides(data, splits[0])
        self.w_max_, self.scale_ = w_max_of(design), design.scale

        with reporting(type(self).__name__, self.verbose):
            outcome = self._descend(data, design, holdout, splits)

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

    def _descend(self, data: Data, design: Design, holdout: Design | None, splits: list[Split]) -> Outcome:
        if not self.w_max_:
            return at_rest(design, holdout)
        plan = self._plan(design).ending(max_iter=int(self.max_iter or _MAX_ITER))._replace(keep_path=self.store_path)
        engine = descend_dense if self.engine == "dense" else descend_watched
        if splits and holdout is None:
            return cross_validate(engine, plan, design, splits, partial(self._sides, data))
        return descend_once(engine, plan, design, holdout)

    def _could_improve(self, design: Design) -> bool:
        """A user's budget may end on a plateau. The default is so long that a flat second half settles the matter."""
        best, earlier = self.loss_path_.min(), self.loss_path_[: self.loss_path_.size // 2 + 1].min()
        return best > SCORE_TIE * design.null and (self.max_iter is not None or best < (1 - GAIN) * earlier)

    def _keep(self, design: Design, w: Array, path: Array) -> None:
        self._set_model(design, w)
        if self.store_path:
            self.coef_path_ = np.multiply(path, design.scale, out=path)

    def _splits(self, cv: Any, data: Data, whole: Design, groups: ArrayLike | None) -> list[Split]:
        if cv is None:
            return default_splits(whole, self.validation_fraction, self.random_state, groups)
        return data.splits(cv, groups, whole)

    def _sides(self, data: Data, split: Split) -> tuple[Design, Design]:
        train, holdout = data.sides(split, self.fit_intercept, self.standardize)
        return self._rescaled(train), self._rescaled(holdout)
