"""The estimator to use first: Hadamard descent with every choice made by cross-validation."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sparsebench.common import Matrix
from sparsebench.engines.flow_cv import cross_validate_flow
from sparsebench.estimators.base import LinearRegressor


class HadamardGDCV(LinearRegressor):
    """DOC"""

    def __init__(self, *, cv: Any = None, fit_intercept: bool = True) -> None:
        self.cv = cv
        self.fit_intercept = fit_intercept

    def fit(
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit to X of shape (n_samples, n_features) and y of shape (n_samples,). `groups` goes to `cv`."""
        data = self._check(X, y, sample_weight)
        design = data.design(self.fit_intercept, standardize=True)
        result = self.r = cross_validate_flow(design, data.splits(self.cv, groups))
        candidates = result.trace.refits if result.refitted else result.trace.averages
        self._set_model(design, candidates[result.index], result.columns)
        return self
