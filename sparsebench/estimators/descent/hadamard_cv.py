"""The estimator to use first: Hadamard descent with every choice made by cross-validation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sparsebench.common import Array, Matrix
from sparsebench.docstrings import inherit_docs
from sparsebench.engines.descent.flow_cv import FlowResult, cross_validate_flow
from sparsebench.engines.descent.flow_lasso import carry_on
from sparsebench.engines.design import Design
from sparsebench.engines.progress import reporting
from sparsebench.engines.threads import own_threads
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.inputs import Data, leaves_folds_to_us
from sparsebench.estimators.routing import RoutesToSplitter
from sparsebench.estimators.unpenalized import adjust_for_covariates


@inherit_docs()
class HadamardGDCV(LinearRegressor, RoutesToSplitter):
    """Sparse regression with nothing to tune, at the cost of a few passes over X.

    It follows the path of `HadamardGD` in the limit of a small start and small steps, where the descent jumps
    from one least-squares fit to the next and a whole plateau takes one step. Columns are standardised.
    Cross-validation scores the iterates, their running averages, and least-squares refits on pruned
    supports. The candidates on all rows are blended by their held-out errors, and by how well they
    describe all rows. If one support has most of the weight, least squares on it
    is returned. If nothing is significantly better than the intercept, all coefficients are zero. Coefficients off
    `support_` are exactly zero. The Lasso carries on from the path where hundreds of effects need shrinking, or
    thousands outgrow it.

    The model does not depend on the order of the rows or on a common factor in the weights.

    Parameters
    ----------
    cv : int, splitter or iterable of splits, default=None
        None means five folds. They are dealt in the order of y. Copies of a row, and the rows of a group, stay in
        one fold.
    unpenalized : indices, names or a boolean mask, default=None
        Columns that are always fitted, such as age and sex: by least squares, on each fold's training rows. Adding a
        combination of them to y changes their coefficients alone, since the folds are dealt in the order of y's
        residual from them. Collinear ones share their effect; beside an intercept, a constant one gets 0.
        Names need a DataFrame.

    Attributes
    ----------
    support_ : ndarray of shape (n_nonzero,)
        The indices of the non-zero coefficients.
    refitted_ : bool
        Whether `coef_` is least squares on `support_`, and not a blend.
    times_ : ndarray of shape (n_times,)
        The times at which the path is scored. A lone standardised column whose covariance with y is c joins at
        time `1 / abs(c)`.
    coef_path_ : sparse array of shape (n_times, n_features)
        The iterates on all rows.
    mse_path_ : ndarray of shape (n_times, n_folds)
        The held-out error of the iterates.
    average_mse_path_ : ndarray of shape (n_times, n_folds)
        The held-out error of their running averages.
    refit_mse_path_ : ndarray of shape (n_sizes, n_folds)
        The held-out error of the refit on 0, 1, 2, ... columns, beside the unpenalized ones.
    n_iter_ : int
        The jumps of the path on all rows.

    References
    ----------
    T. Vaskevicius, V. Kanade and P. Rebeschini, "Implicit regularization for optimal sparse recovery", 2019.
    S. Pesme and N. Flammarion, "Saddle-to-saddle dynamics in diagonal linear networks", 2023.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> problem = make_problem(200, 2000, 5)
    >>> model = HadamardGDCV().fit(problem.X, problem.y)
    >>> np.array_equal(model.support_, problem.support)
    True
    """

    def __init__(
        self, *, cv: Any = None, fit_intercept: bool = True, unpenalized: Any = None, verbose: bool | int = False
    ) -> None:
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.unpenalized = unpenalized
        self.verbose = verbose

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit to X of shape (n_samples, n_features) and y of shape (n_samples,). `groups` goes to `cv`.

        With scikit-learn's metadata routing enabled, so do `sample_weight` and `params`, if `cv` requests them.
        """
        data = self._check(X, y, sample_weight)
        cv = self._routed_cv(data, sample_weight, groups, **params)
        with reporting(type(self).__name__, self.verbose):
            self._fit(data, cv, groups)
        return self

    def _fit(self, data: Data, cv: Any, groups: ArrayLike | None) -> None:
        adjusted = adjust_for_covariates(self, data)
        data, design, covariates, baseline, whole = adjusted
        splits = adjusted.splits(cv, groups)
        independent = groups is None and leaves_folds_to_us(self.cv)
        with own_threads():
            flow = cross_validate_flow(design, splits, independent, covariates)
        w, self.refitted_ = np.zeros(design.n_features), flow.choice.fits is not None
        w[flow.columns] = flow.choice.w
        if flow.tail is not None:
            sides = [data.sides(split, self.fit_intercept, standardize=True) for split in splits]
            if (lasso := carry_on(design, sides, covariates, flow.tail)) is not None:
                w, self.refitted_ = lasso, False
        w[covariates] += baseline.w
        self._set_model(whole, w)
        self.support_ = np.flatnonzero(self.coef_)
        self._keep_path(flow, whole, baseline.w)

    def _keep_path(self, flow: FlowResult, design: Design, baseline: Array) -> None:
        """`baseline` is the covariates' fit to y, which the flow's last columns only correct."""
        self.times_, self.n_iter_ = flow.times, flow.n_jumps
        self.mse_path_, self.average_mse_path_, self.refit_mse_path_ = flow.mse
        path = flow.path + np.pad(baseline, (flow.columns.size - baseline.size, 0))
        rows, places = np.nonzero(path)
        columns = flow.columns[places]
        values, shape = path[rows, places] * design.scale[columns], (len(path), design.n_features)
        self.coef_path_ = sparse.csr_array((values, (rows, columns)), shape=shape)
