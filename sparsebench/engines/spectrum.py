"""The curvature of a loss, which sets the step of plain gradient methods."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import eigh_tridiagonal

from sparsebench.common import Array
from sparsebench.engines.descent.loop import compiled_for
from sparsebench.engines.design import Design
from sparsebench.kernels.gradients import evaluate

_FEWEST_PRODUCTS, _MOST_PRODUCTS = 8, 100
_RESIDUAL = 2e-3  # of the eigenvalue, at which it is known well enough
_SPANNED = 1e-5  # of the eigenvalue: a new direction that is shorter may be rounding, in float32


def top_eigenvalue(loss: Any, design: Design, scale: Array) -> float:
    """The largest eigenvalue of the Gram matrix with its columns times `scale`, plus 2% since Lanczos's
    method approaches it from below."""
    g = np.empty(design.n_features)
    size = 1e6 * np.sqrt(design.null / (design.norms * scale**2).max())  # so that z takes none of the precision

    def product(vector: Array) -> Array:
        compiled_for(loss, evaluate)(loss, size * scale * vector, g)
        return scale * (g + design.z) / size

    # z has no part in the Gram matrix's null space. Rounding would supply one, which grows until it moves the
    # estimate. An odd function of z has one, and still follows the order and the signs of the columns.
    z = scale * design.z / np.abs(scale * design.z).max()
    value, spanned = _lanczos(product, z * (1 + np.abs(z)))
    if spanned:  # on a symmetric design, the top eigenvector can lie outside what the start reaches
        value = max(value, _lanczos(product, np.random.default_rng(0).normal(size=z.size))[0])
    return 1.02 * value


def _lanczos(product: Callable[[Array], Array], start: Array) -> tuple[float, bool]:
    """The top eigenvalue as seen from `start`, and whether the products ran out of new directions."""
    previous, vector, length = np.zeros(start.size), start / np.linalg.norm(start), 0.0
    diagonal: list[float] = []
    off_diagonal: list[float] = []
    for count in range(1, _MOST_PRODUCTS + 1):
        new = product(vector) - length * previous
        diagonal.append(float(new @ vector))
        new -= diagonal[-1] * vector
        length = float(np.linalg.norm(new))
        values, vectors = eigh_tridiagonal(diagonal, off_diagonal)
        top, residual = float(values[-1]), length * abs(vectors[-1, -1])
        if length <= _SPANNED * top:
            return top, True
        if count >= _FEWEST_PRODUCTS and residual <= _RESIDUAL * top:
            break
        previous, vector = vector, new / length
        off_diagonal.append(length)
    return top, False
