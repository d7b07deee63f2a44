"""Low-rank matrix sensing problems."""

import numpy as np

from sparsebench.common import Array
from sparsebench.problems.generator import check_problem


def make_matrix_problem(
    n_samples: int, size: int, rank: int, *, noise: float = 0.0, random_state: int | None = 0
) -> tuple[Array, Array, Array]:
    """`(X, y, W)`: symmetric Gaussian measurements of shape (n_samples, size, size), their values
    `<X_i, W>` plus noise, and the positive semidefinite W of that rank and of spectral norm 1."""
    if not 1 <= rank <= size:
        raise ValueError(f"rank must be between 1 and size ({size}), got {rank}.")
    check_problem(n_samples, size * size, rank, noise=noise)
    rng = np.random.default_rng(random_state)
    factor = rng.standard_normal((size, rank))
    truth = factor @ factor.T / np.linalg.norm(factor, 2) ** 2
    X = rng.standard_normal((n_samples, size, size))
    X = (X + X.transpose(0, 2, 1)) / 2
    return X, np.tensordot(X, truth) + noise * rng.standard_normal(n_samples), truth
