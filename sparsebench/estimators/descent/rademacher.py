"""The offset Rademacher complexity of Liang, Rakhlin and Sridharan (2015)."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from sklearn.utils import check_array, check_random_state

from sparsebench.common import Array, Matrix
from sparsebench.estimators.parameters import COUNT, POSITIVE, check_parameters, one_of
from sparsebench.estimators.penalised.lars import lars_path


class Complexity(NamedTuple):
    """A Monte Carlo mean and its standard error."""

    mean: float
    standard_error: float


def offset_rademacher_complexity(
    X: Matrix, c: float, *, radius: float | None = None, n_draws: int = 200, random_state: Any = 0
) -> Complexity:
    """The mean over random signs r of the largest `mean(2 r f - c f^2)` over `f = X w`.

    The maximum is `(1 - min |c X w - r|^2 / n) / c`, a least-squares fit to the signs. With `radius`, w is
    kept to that l1 ball, and the fit is read off the Lasso path. Without, the exact mean is `rank(X) / (c n)`.

    Examples
    --------
    >>> round(offset_rademacher_complexity(np.eye(4), 0.5).mean, 6)
    2.0
    """
    check_parameters(
        "offset_rademacher_complexity", locals(), c=POSITIVE, radius=POSITIVE | one_of(None), n_draws=COUNT
    )
    X = check_array(X, accept_sparse=radius is not None, dtype=np.float64)
    signs = check_random_state(random_state).choice([-1.0, 1.0], (n_draws, X.shape[0]))
    if radius is None:
        values = ((signs @ linalg.orth(X)) ** 2).sum(axis=1) / (c * X.shape[0])
    else:
        values = np.array([1 - np.mean((r - X @ _within_ball(X, r, c * radius)) ** 2) for r in signs]) / c
    return Complexity(float(values.mean()), float(values.std() / np.sqrt(max(n_draws - 1, 1))))


def _within_ball(X: Matrix, y: Array, radius: float) -> Array:
    knots = 60
    while True:
        alphas, _, coefs = lars_path(X, y, method="lasso", max_iter=knots)
        norms = np.abs(coefs).sum(axis=0)
        if norms[-1] >= radius or alphas.size <= knots:
            place = np.interp(radius, norms, np.arange(norms.size))
            low, high = coefs[:, int(place)], coefs[:, int(np.ceil(place))]
            return low + place % 1 * (high - low)
        knots *= 4
