"""The exact piecewise-linear path."""

import numpy as np
from numpy.typing import ArrayLike

from sparsebench.common import Array, Matrix
from sparsebench.engines.lars import lars_knots
from sparsebench.estimators.inputs import check_data
from sparsebench.estimators.parameters import NON_NEGATIVE, check_parameters, one_of


def lars_path(
    X: Matrix, y: ArrayLike, *, max_iter: int = 500, alpha_min: float = 0, method: str = "lar", positive: bool = False
) -> tuple[Array, list[int], Array]:
    """The knots of least angle regression, with no intercept. Arguments and results are scikit-learn's.

    Parameters
    ----------
    max_iter : int
        The most knots after the first.
    alpha_min : float
        Where the path ends, in the units of `Lasso`'s alpha.
    method : {"lar", "lasso"}
        With "lar", a coefficient may change sign; scikit-learn's path differs from there on.
        With "lasso", a coefficient that reaches zero leaves, and the path is the Lasso's.
    positive : bool
        For "lasso" only.

    Returns
    -------
    alphas : array of shape (n_knots,), decreasing
    active : list of the columns that are non-zero at the end, in the order in which they first joined
    coefs : array of shape (n_features, n_knots); the path is linear in alpha between knots

    Examples
    --------
    >>> alphas, active, coefs = lars_path([[1, 0], [0, 1]], [2, 4])
    >>> alphas.round(6), active
    (array([2., 1., 0.]), [1, 0])
    """
    check_parameters("lars_path", locals(), method=one_of("lar", "lasso"), alpha_min=NON_NEGATIVE)
    if positive and method == "lar":
        raise ValueError("positive=True needs method='lasso'.")
    design = check_data(None, X, y).design(fit_intercept=False, standardize=False)
    path = lars_knots(design, float(alpha_min), max_iter, method == "lasso", bool(positive))
    coefs = np.zeros((len(path), design.n_features), design.X.dtype)
    for row, knot in zip(coefs, path, strict=True):
        row[knot.columns] = knot.coefs
    active = path[-1].columns
    order = np.argsort((coefs[:, active] != 0).argmax(axis=0), kind="stable")
    return np.array([knot.alpha for knot in path]), active[order].tolist(), coefs.T
