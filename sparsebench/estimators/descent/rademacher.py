"""The offset Rademacher complexity of Liang, Rakhlin and Sridharan (2015)."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array, check_random_state

from sparsebench.common import Matrix
from sparsebench.engines.descent.rademacher import suprema_over_span, supremum_over_ball
from sparsebench.estimators.inputs import check_data
from sparsebench.estimators.parameters import COUNT, POSITIVE, check_parameters, one_of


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

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The design. It may be sparse only with a `radius`.
    c : float
        The offset, which is positive.
    radius : float, default=None
        The largest l1 norm of w. None sets no limit.
    n_draws : int, default=200
        The number of sign vectors.
    random_state : int, RandomState or None, default=0
        Seeds the signs.

    Returns
    -------
    mean : float
        The Monte Carlo estimate, as the first field of a named tuple.
    standard_error : float
        Its standard error.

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
        values = suprema_over_span(X, signs, c)
    else:
        data = check_data(None, X, signs[0])
        designs = (data._replace(y=r).design(fit_intercept=False, standardize=False) for r in signs)
        values = np.array([supremum_over_ball(design, c, radius) for design in designs])
    return Complexity(float(values.mean()), float(values.std() / np.sqrt(max(n_draws - 1, 1))))
