"""The noise level, for the methods whose theory takes it as known."""

import numpy as np

from sparsebench.common import Array, Matrix
from sparsebench.estimators.hadamard_cv import HadamardGDCV


def pilot_fit(X: Matrix, y: Array, fit_intercept: bool) -> tuple[Array, float]:
    """The coefficients of `HadamardGDCV`, and its cross-validated root mean squared error."""
    if y.size < 5:
        return np.zeros(X.shape[1]), float(np.sqrt(np.mean((y - fit_intercept * y.mean()) ** 2)))
    rows = np.arange(y.size)
    folds = [(rows[rows % 5 != k], rows[k::5]) for k in range(5)]  # interleaved, in case the rows are sorted
    model = HadamardGDCV(cv=folds, fit_intercept=fit_intercept).fit(X, y)
    least = min(path.mean(axis=1).min() for path in (model.refit_mse_path_, model.average_mse_path_))
    return model.coef_.astype(float), float(np.sqrt(max(least, 1e-12 * model.refit_mse_path_[0].mean())))
