"""The `unpenalized` parameter: columns that are always fitted."""

from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsebench.common import Array, Split
from sparsebench.engines.covariates import CovariateFit, fit_covariates
from sparsebench.engines.design import Design
from sparsebench.estimators.inputs import Data


class Adjusted(NamedTuple):
    """Standardised data in which y is its residual from the `covariates`, the unpenalized columns that vary."""

    data: Data
    design: Design
    covariates: Array
    baseline: CovariateFit
    whole: Design  # with y as it was given

    def splits(self, cv: Any, groups: ArrayLike | None) -> list[Split]:
        """As `Data.splits`. The covariates must leave the folds something to learn from."""
        splits = self.data.splits(cv, groups, self.design)
        if 0 < self.covariates.size < np.count_nonzero(self.whole.scale):
            n_train = max(int(np.count_nonzero(self.data.weight[train])) for train, _ in splits)
            check_rows_are_left(self.baseline.rank, self.design.fit_intercept, n_train, "training rows of a fold")
        return splits


def adjust_for_covariates(estimator: Any, data: Data) -> Adjusted:
    """Under the estimator's `unpenalized` and `fit_intercept`."""
    whole = design = data.design(estimator.fit_intercept, standardize=True)
    covariates = unpenalized_columns(estimator)
    covariates = covariates[whole.scale[covariates] > 0]
    baseline = fit_covariates(whole, data.X, covariates)
    if covariates.size:
        check_rows_are_left(baseline.rank, estimator.fit_intercept, whole.n_samples, "distinct rows")
        data = data._replace(y=baseline.residual)
        design = whole.reweighted(data.y, data.weight)
    return Adjusted(data, design, covariates, baseline, whole)


def unpenalized_columns(estimator: Any) -> Array:
    """The distinct indices, in order, that `estimator.unpenalized` stands for. X has been checked already.

    It may be None, a boolean mask, or one or several indices or names. A negative index counts from the end.
    """
    given, n_features = estimator.unpenalized, estimator.n_features_in_
    if given is None:
        return np.empty(0, np.int64)
    items = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_features:
            raise ValueError(f"unpenalized is a mask of length {len(items)}, but X has {n_features} columns.")
        return np.flatnonzero(items)
    places = {name: place for place, name in enumerate(getattr(estimator, "feature_names_in_", []))}
    columns = [_named(item, places) if isinstance(item, str) else _indexed(item, n_features) for item in items]
    return np.unique(np.array(columns, np.int64))


def check_rows_are_left(rank: int, fit_intercept: bool, n_rows: int, rows: str) -> None:
    """Raise a ValueError if unpenalized columns of this rank fit any y on `n_rows` rows. `rows` says what they are."""
    if rank + int(fit_intercept) >= n_rows:
        intercept = " and the intercept" if fit_intercept else ""
        raise ValueError(
            f"The unpenalized columns ({rank} independent ones){intercept} fit the {n_rows} {rows} exactly, "
            "which leaves no rows to learn from. Leave fewer columns unpenalized."
        )


def _named(name: str, places: dict[str, int]) -> int:
    if name in places:
        return places[name]
    if not places:
        raise ValueError(
            f"unpenalized names the column {str(name)!r}, but X has no column names. "
            "Give indices, or a DataFrame whose column names are all strings."
        )
    by_lower_case = {known.lower(): known for known in places}
    nearest = by_lower_case[get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.0)[0]]
    raise ValueError(f"unpenalized names {str(name)!r}, which is not a column of X. The nearest name is {nearest!r}.")


def _indexed(index: Any, n_features: int) -> int:
    if isinstance(index, bool) or not isinstance(index, int | np.integer):
        raise ValueError(f"unpenalized must hold column indices, column names or a boolean mask. Got {index!r} in it.")
    if not -n_features <= index < n_features:
        raise ValueError(f"unpenalized holds the index {index}, but X has {n_features} columns.")
    return int(index) % n_features
