"""Checking data and splits, once for every estimator."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils import assert_all_finite, check_array, check_X_y
from sklearn.utils.validation import validate_data

from sparsebench.common import STORED_TYPES, Array, Matrix, Split
from sparsebench.engines.arrays import is_moderate, without_duplicates
from sparsebench.engines.columns import columns_of
from sparsebench.engines.design import Design
from sparsebench.engines.folds import dealt_folds
from sparsebench.engines.slabs import is_mapped

_NO_TARGET = "no_validation"  # scikit-learn's word for a y that is not given


class Data(NamedTuple):
    """Checked training data. X is searched for NaN by `design`, in the pass that takes its moments."""

    X: Matrix
    y: Array
    weight: Array

    def weight_on(self, rows: Array) -> Array:
        """The weights of these rows, and zero for the rest."""
        return self.weight * np.bincount(rows, minlength=self.weight.size)

    def design(self, fit_intercept: bool, standardize: bool, rows: Array | None = None) -> Design:
        """The least-squares problem on `rows`, or on all of them."""
        weight = self.weight if rows is None else self.weight_on(rows)
        design = Design(columns_of(self.X), self.y, weight, fit_intercept, standardize)
        if not design.finite:
            assert_all_finite(self.X, input_name="X")
            raise ValueError("X or y holds values whose squares overflow. Rescale them.")
        return design

    def sides(self, split: Split, fit_intercept: bool, standardize: bool) -> tuple[Design, Design]:
        """The problem on a split's training rows, and its held-out rows under the same offsets and scales."""
        train = self.design(fit_intercept, standardize, split[0])
        return train, train.on_rows(self.weight_on(split[1]))

    def splits(self, cv: Any, groups: ArrayLike | None = None, design: Design | None = None) -> list[Split]:
        """The splits of any scikit-learn `cv`, less those that have no weight on one side.

        None or a number of folds means `dealt_folds` if the `design` of all rows is given, and otherwise
        scikit-learn's consecutive folds. Either way `groups` stay whole.
        """
        everything, splitter = np.arange(self.y.size), check_cv(cv)
        if leaves_folds_to_us(cv):
            if design is not None:
                return dealt_folds(design, splitter.get_n_splits(), groups)
            if groups is not None:
                splitter = GroupKFold(min(splitter.get_n_splits(), max(np.unique(groups).size, 2)))
        pairs = splitter.split(self.X, self.y) if groups is None else splitter.split(self.X, self.y, groups)
        splits = [(everything[train], everything[test]) for train, test in pairs]
        splits = [split for split in splits if all(self.weight[rows].any() for rows in split)]
        if not splits:
            raise ValueError("cv gave no split with rows of positive weight to both train and validate on.")
        return splits


def leaves_folds_to_us(cv: Any) -> bool:
    """Whether `cv` is None or a number of folds, and not a splitter or splits."""
    return cv is None or isinstance(cv, Integral)


def validated(estimator: Any, X: Any, y: Any = _NO_TARGET, *, reset: bool = True, **options: Any) -> Any:
    """scikit-learn's `validate_data`, which takes longer than a fit over the type of each column of a wide DataFrame.

    So a DataFrame of one NumPy type has its labels checked, and then is checked as an array.
    """
    if not _has_one_type(X):
        return validate_data(estimator, X, y, reset=reset, **options)
    validate_data(estimator, X, y, reset=reset, skip_check_array=True)
    if y is _NO_TARGET:
        return check_array(X.to_numpy(), input_name="X", estimator=estimator, **options)
    return check_X_y(X.to_numpy(), y, estimator=estimator, **options)


def _has_one_type(X: Any) -> bool:
    """Whether X is a DataFrame whose columns all have the same NumPy type of number."""
    is_frame = hasattr(X, "iloc") and X.ndim == 2  # the estimators do not need pandas
    kinds = set(X.dtypes.tolist()) if is_frame else set()
    return len(kinds) == 1 and all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in kinds)


def check_data(estimator: Any, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Data:
    """Check the arguments of `fit`, and record the features on `estimator` unless it is None."""
    options: Any = {"accept_sparse": "csc", "dtype": STORED_TYPES, "ensure_all_finite": False, "y_numeric": True}
    X, target = check_X_y(X, y, **options) if estimator is None else validated(estimator, X, y, **options)
    if sparse.issparse(X):
        X = without_duplicates(sparse.csc_array(X))
    elif not (X.flags.aligned and (X.flags.forc or is_mapped(X))):
        X = X.copy(order="K")
    target = target.astype(float)
    if not np.abs(target).max() < 1e150:
        assert_all_finite(target, input_name="y")
        raise ValueError("y holds values whose squares overflow. Rescale them.")
    return Data(X, target, _check_weight(sample_weight, target.size))


def check_finite(X: Matrix) -> None:
    """Raise scikit-learn's ValueError if X holds NaN or infinity."""
    if not is_moderate(X):
        assert_all_finite(X, input_name="X")


def _check_weight(sample_weight: ArrayLike | None, n_samples: int) -> Array:
    if sample_weight is None:
        return np.ones(n_samples)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_samples, sample_weight)
    weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weight.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weight.shape}, expected ({n_samples},).")
    if weight.min() < 0:
        raise ValueError("Negative values in sample_weight are not allowed.")
    if not weight.any():
        raise ValueError("sample_weight is all zero: at least one weight must be a non-zero number.")
    return weight
