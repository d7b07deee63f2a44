"""What the theory of early-stopped mirror descent is about (Vaskevicius, Kanade and Rebeschini, 2020).

Each function has a value for each row of `path`.
"""

import numpy as np

from sparsebench.common import Array, Matrix


def euclidean_divergence(reference: Array, path: Array) -> Array:
    """The Bregman divergence of half the squared length."""
    return ((reference - path) ** 2).sum(axis=1) / 2


def hyperbolic_divergence(reference: Array, path: Array, gamma: float) -> Array:
    """The Bregman divergence of the hyperbolic entropy, whose mirror map is `arcsinh(w / gamma)`."""
    gain = reference * (np.arcsinh(reference / gamma) - np.arcsinh(path / gamma))
    return (gain - np.hypot(reference, gamma) + np.hypot(path, gamma)).sum(axis=1)


def offset_losses(X: Matrix, y: Array, reference: Array, path: Array, fit_intercept: bool) -> Array:
    """`L(w) - L(reference) + |X (w - reference)|^2 / n`, where L is the mean squared error."""
    fitted = X @ path.T
    residuals, gaps = fitted - y[:, None], fitted - (X @ reference)[:, None]
    if fit_intercept:
        residuals -= residuals.mean(axis=0)
    return 2 * np.mean(residuals * gaps, axis=0)
