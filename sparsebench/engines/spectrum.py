"""The curvature of a loss, which sets the step of plain gradient methods."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from sparsebench.common import Array
from sparsebench.engines.descent import compiled_for
from sparsebench.engines.design import Design
from sparsebench.kernels.gradients import evaluate


def top_eigenvalue(loss: Any, design: Design, scale: Array) -> float:
    """The largest eigenvalue of the Gram matrix with its columns times `scale`, plus 2% since Lanczos's
    method approaches it from below."""
    d, g = design.n_features, np.empty(design.n_features)
    if d == 1:
        return float(1.02 * design.norms[0] * scale[0] ** 2)
    size = 1e6 * np.sqrt(design.null / (design.norms * scale**2).max())  # so that z takes none of the precision

    def product(vector: Array) -> Array:
        compiled_for(loss, evaluate)(loss, size * scale * vector.ravel(), g)
        return scale * (g + design.z) / size

    operator = LinearOperator((d, d), product, dtype=float)
    start = scale * design.z
    return 1.02 * float(eigsh(operator, 1, which="LA", v0=start / np.abs(start).max(), ncv=min(d, 8), tol=1e-2)[0][0])
