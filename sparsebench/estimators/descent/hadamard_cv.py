"""The estimator to use first: Hadamard descent with every choice made by cross-validation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sparsebench.common import Matrix, Split
from sparsebench.engines.descent.flow_cv import FlowResult, cross_validate_flow
from sparsebench.engines.descent.selection import SIGNIFICANT, evidence
from sparsebench.engines.design import Design
from sparsebench.engines.threads import own_threads
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.inputs import Data, leaves_folds_to_us
from sparsebench.estimators.penalised.lasso_cv import LassoCV
from sparsebench.estimators.routing import RoutesToSplitter

_DECADE = np.geomspace(1, 0.1, 13)


class _StandardisedLassoCV(LassoCV):
    _STANDARDIZE = True


class HadamardGDCV(LinearRegressor, RoutesToSplitter):
    """Sparse regression with nothing to tune, at the cost of a few passes over X.

    It follows the path of `HadamardGD` in the limit of a small start and small steps, where the descent jumps
    from one least-squares fit to the next and a whole plateau takes one step. Columns are standardised.
    Cross-validation scores the iterates, their running averages, and least-squares refits on pruned
    supports. The candidates on all rows are blended by their held-out errors, and by how well they
    describe all rows. If one support has most of the weight, least squares on it
    is returned. If nothing is significantly better than the intercept, all coefficients are zero. Coefficients off
    `support_` are exactly zero. A signal with thousands of effects outgrows the path, and the Lasso carries on from it.

    The model does not depend on the order of the rows or on a common factor in the weights.

    Parameters
    ----------
    cv : int, splitter or iterable of splits, optional
        A number of folds, five by default, which are dealt in the order of y. Copies of a row, and the rows of a
        group, stay in one fold.
    fit_intercept : bool

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : float
    support_ : array
        The indices of the non-zero coefficients.
    refitted_ : bool
        Whether `coef_` is least squares on `support_`, and not a blend.
    times_ : array of shape (n_times,)
        A lone standardised column whose covariance with y is c joins at time `1 / abs(c)`.
    coef_path_ : sparse array of shape (n_times, n_features)
        The iterates on all rows.
    mse_path_, average_mse_path_ : arrays of shape (n_times, n_folds)
        The held-out error of the iterates, and of their running averages.
    refit_mse_path_ : array of shape (n_sizes, n_folds)
        The held-out error of the refit on 0, 1, 2, ... columns.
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

    def __init__(self, *, cv: Any = None, fit_intercept: bool = True) -> None:
        self.cv = cv
        self.fit_intercept = fit_intercept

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
        design = data.design(self.fit_intercept, standardize=True)
        splits = data.splits(self._routed_cv(data, sample_weight, groups, **params), groups, design)
        with own_threads():
            result = cross_validate_flow(design, splits, independent=groups is None and leaves_folds_to_us(self.cv))
        self._set_model(design, result.choice.w, result.columns)
        self.refitted_ = result.choice.fits is not None
        if result.truncated:
            self._carry_on(data, design, splits, result)
        self.support_ = np.flatnonzero(self.coef_)
        self.times_, self.n_iter_ = result.times, result.n_jumps
        self.mse_path_, self.average_mse_path_, self.refit_mse_path_ = result.mse
        rows, places = np.nonzero(result.path)
        columns = result.columns[places]
        values, shape = result.path[rows, places] * design.scale[columns], (len(result.path), design.n_features)
        self.coef_path_ = sparse.csr_array((values, (rows, columns)), shape=shape)
        return self

    def _carry_on(self, data: Data, design: Design, splits: list[Split], result: FlowResult) -> None:
        """Past the flow's last time, the Lasso stands in for its averages: it needs no Gram matrix.

        The penalty falls tenfold at a time, for as long as the last is the best and the error falls significantly.
        """
        lasso = _StandardisedLassoCV(fit_intercept=self.fit_intercept, cv=splits, max_iter=10_000)
        best, before, alpha = result.choice.error, np.inf, 1 / result.times[-1]
        while True:
            lasso.set_params(alphas=alpha * _DECADE).fit(data.X, data.y, data.weight)
            error = lasso.mse_path_.reshape(_DECADE.size, -1).mean(axis=1).min()
            if error < best:
                self.coef_, self.intercept_, self.refitted_, best = lasso.coef_, lasso.intercept_, False, error
            if lasso.alpha_ > lasso.alphas_[-1] or evidence(before, error, design) < SIGNIFICANT:
                return
            before, alpha = error, lasso.alpha_
