"""Making room in a Cholesky factor."""

from sparsebench.kernels.cholesky import Factor, empty_factor


def enlarged(factor: Factor, capacity: int) -> Factor:
    """A copy with room for `capacity` columns."""
    larger, k = empty_factor(capacity), factor.size[0]
    larger.R[:k, :k], larger.members[:k], larger.size[0] = factor.R[:k, :k], factor.members[:k], k
    return larger
