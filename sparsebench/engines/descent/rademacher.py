"""The largest `mean(2 r f - c f^2)` over `f = X w`, for signs r. It is `(1 - min |c X w - r|^2 / n) / c`."""

import numpy as np
from scipy import linalg

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.lars import lars_knots


def suprema_over_span(X: Array, signs: Array, c: float) -> Array:
    """Over all w, for each row of `signs`."""
    return ((signs @ linalg.orth(X)) ** 2).sum(axis=1) / (c * X.shape[0])


def supremum_over_ball(design: Design, c: float, radius: float) -> float:
    """Over the l1 ball, for a design whose y is the signs, neither centred nor scaled."""
    residual = design.y - design.X @ _least_squares_in_ball(design, c * radius)
    return float(1 - np.mean(residual**2)) / c


def _least_squares_in_ball(design: Design, radius: float) -> Array:
    """The point of the Lasso path with this l1 norm, or the path's end."""
    max_knots = 60
    while True:
        path = lars_knots(design, 0.0, max_knots, lasso=True, positive=False)
        norms = [np.abs(knot.coefs).sum() for knot in path]
        if norms[-1] >= radius or len(path) <= max_knots:
            break
        max_knots *= 4
    place = float(np.interp(radius, norms, np.arange(len(path))))
    before, after, along = path[int(place)], path[int(np.ceil(place))], place % 1
    w = np.zeros(design.n_features)
    w[before.columns] = (1 - along) * before.coefs
    w[after.columns] += along * after.coefs
    return w
