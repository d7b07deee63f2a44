"""The exact piecewise-linear path."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from sparsebench.common import Array, Matrix
from sparsebench.engines.penalised.lars import Knot, lars_knots, lars_knots_on_gram
from sparsebench.estimators.inputs import check_data
from sparsebench.estimators.parameters import FLAG, NON_NEGATIVE, POSITIVE, Valid, check_parameters, one_of

_EPSILON = np.finfo(float).eps
_RANGES = {
    "Gram": FLAG | one_of("auto", None) | Valid("a matrix", lambda value: np.ndim(value) == 2),
    "alpha_min": NON_NEGATIVE,
    "eps": POSITIVE | one_of(None),
    "max_iter": Valid("an integer of at least 0", lambda value: isinstance(value, Integral) and int(value) >= 0),
    "method": one_of("lar", "lasso"),
    **dict.fromkeys(("copy_Gram", "return_n_iter", "return_path"), FLAG),
}


def lars_path(
    X: Matrix,
    y: ArrayLike,
    Xy: ArrayLike | None = None,
    *,
    Gram: Any = None,
    max_iter: int = 500,
    alpha_min: float = 0,
    method: str = "lar",
    copy_X: bool = True,
    eps: float | None = _EPSILON,
    copy_Gram: bool = True,
    verbose: bool | int = 0,
    return_path: bool = True,
    return_n_iter: bool = False,
    positive: bool = False,
) -> tuple[Any, ...]:
    """The knots of least angle regression, with no intercept. Arguments and results are scikit-learn's.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The design.
    y : array-like of shape (n_samples,)
        The target.
    Xy : array-like of shape (n_features,), default=None
        `X.T @ y`. It is used together with a matrix for `Gram`.
    Gram : array-like of shape (n_features, n_features), "auto" or bool, default=None
        A matrix stands for `X.T @ X`. Otherwise only as much of that is computed as the path needs.
    max_iter : int, default=500
        The most knots after the first.
    alpha_min : float, default=0
        Where the path ends, in the units of the Lasso's alpha.
    method : {"lar", "lasso"}, default="lar"
        With "lar", a coefficient may change sign; scikit-learn's path differs from there on.
        With "lasso", a coefficient that reaches zero leaves, and the path is the Lasso's.
    copy_X : bool, default=True
        Accepted as in scikit-learn, and has no effect here. X is never changed.
    eps : float, default=np.finfo(float).eps
        Accepted as in scikit-learn, and has no effect here. A column that depends on the active ones is passed
        over, so no factor needs regularising.
    copy_Gram : bool, default=True
        Accepted as in scikit-learn, and has no effect here. `Gram` is never changed.
    verbose : bool or int, default=0
        Accepted as in scikit-learn, and has no effect here.
    return_path : bool, default=True
        If False, only the last knot is returned: `alphas` has shape (1,), and `coefs` (n_features,).
    return_n_iter : bool, default=False
        Whether to return `n_iter` too.
    positive : bool, default=False
        Whether to keep the coefficients non-negative. For "lasso" only.

    Returns
    -------
    alphas : ndarray of shape (n_knots,)
        The penalty at each knot, in decreasing order.
    active : list of int
        The columns that are non-zero at the end, in the order in which they last joined.
    coefs : ndarray of shape (n_features, n_knots)
        The solutions. The path is linear in alpha between knots.
    n_iter : int
        The knots after the first. With `return_n_iter` only.

    Examples
    --------
    >>> alphas, active, coefs = lars_path([[1, 0], [0, 1]], [2, 4])
    >>> alphas.round(6), active
    (array([2., 1., 0.]), [1, 0])
    """
    check_parameters("lars_path", locals(), **_RANGES)
    if positive and method == "lar":
        raise ValueError("positive=True needs method='lasso'.")
    design = check_data(None, X, y).design(fit_intercept=False, standardize=False)
    n, d = design.X.shape
    z = design.z if Xy is None else _check_product(Xy, "Xy", (d,)) / n
    options = float(alpha_min), int(max_iter), method == "lasso", bool(positive)
    given = [design.X, y] if Xy is None else [design.X, y, Xy]
    if np.ndim(Gram) == 2:
        path = lars_knots_on_gram(_check_product(Gram, "Gram", (d, d)) / n, z, design.null, *options)
        given.append(Gram)
    else:
        path = lars_knots(design, *options)

    dtype = np.float32 if all(getattr(array, "dtype", None) == np.float32 for array in given) else np.float64
    knots = path if return_path else path[-1:]
    coefs = np.zeros((len(knots), d), dtype)
    for row, knot in zip(coefs, knots, strict=True):
        row[knot.columns] = knot.coefs
    alphas = np.array([knot.alpha for knot in knots], dtype)
    results = alphas, _in_order_of_joining(path, d), coefs.T if return_path else coefs[0]
    return (*results, len(path) - 1) if return_n_iter else results


def _check_product(value: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
    product = check_array(value, ensure_2d=False, dtype=np.float64, order="C", input_name=name)
    if product.shape != shape:
        raise ValueError(f"{name} has shape {product.shape}, but X calls for {shape}.")
    return product


def _in_order_of_joining(path: list[Knot], n_features: int) -> list[int]:
    """The last knot's columns, by how long they have been active without a break."""
    age, previous = np.zeros(n_features, int), path[0].columns
    for knot in path:
        ages = age[knot.columns] + 1
        age[previous] = 0
        age[knot.columns], previous = ages, knot.columns
    return previous[np.argsort(-age[previous], kind="stable")].tolist()
