"""What all linear estimators share."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from sparsebench.common import STORED_TYPES, Array, Matrix
from sparsebench.engines.arrays import holds_integers
from sparsebench.engines.design import Design
from sparsebench.engines.predict import linear_product
from sparsebench.estimators.inputs import Data, check_data, check_finite, validated
from sparsebench.estimators.parameters import Valid, check_parameters


class LinearModel(BaseEstimator):
    """A linear model, on dense or sparse X. Subclasses inherit these entries through `inherit_docs`.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.
    penalty_factor : array-like of shape (n_features,), dict or Series, default=None
        A factor of at least 0 on each column's penalty, used as given. 0 leaves a column unpenalised, and infinity
        leaves it out. A dict or Series goes by the columns' labels, and those that it omits get 1.
    verbose : bool or int, default=False
        Whether to report progress on standard error, at most once a second.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.
    coef_ : ndarray of shape (n_features,)
        The coefficients, in the units of X and y.
    intercept_ : float
        The intercept, or 0 without `fit_intercept`.
    """

    coef_: Array
    intercept_: Any
    _RANGES: ClassVar[dict[str, Valid]] = {}  # where a parameter's range is not the usual one

    def _check(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None) -> Data:
        check_parameters(type(self).__name__, vars(self), **self._RANGES)
        return check_data(self, X, y, sample_weight)

    def _check_new(self, X: Matrix) -> Matrix:
        check_is_fitted(self, "coef_")
        options = {"accept_sparse": ["csr", "csc"], "dtype": STORED_TYPES, "ensure_all_finite": False}
        return validated(self, X, reset=False, **options)

    def _predict(self, X: Matrix) -> Array:
        """X has yet to be searched for NaN."""
        product = self._product(X)
        if not np.isfinite(product).all():
            check_finite(X)
        dtype = float if holds_integers(X) else np.result_type(X.dtype, self.coef_)
        return (product + self.intercept_).astype(dtype, copy=False)

    def _product(self, X: Matrix) -> Array:
        return linear_product(X, np.ascontiguousarray(self.coef_).ravel())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(RegressorMixin, LinearModel):
    """One for the square loss."""

    def _set_model(self, design: Design, w: Array, columns: Array | slice = slice(None)) -> None:
        whole = np.zeros(design.n_features)
        whole[columns] = w
        self.coef_ = (whole * design.scale).astype(design.dtype, copy=False)
        self.intercept_ = design.intercept(self.coef_)

    def predict(self, X: Matrix) -> Array:
        """`X @ coef_ + intercept_`, for X of shape (n_samples, n_features)."""
        return self._predict(self._check_new(X))
