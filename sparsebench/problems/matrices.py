"""Low-rank matrix sensing problems."""

import numpy as np

from sparsebench.common import Array
from sparsebench.problems.arguments import check_problem


def make_matrix_problem(
    n_samples: int, size: int, rank: int, *, noise: float = 0.0, random_state: int | None = 0
) -> tuple[Array, Array, Array]:
    """Draw a low-rank matrix and linear measurements of it, for `MatrixSensing`.

    Parameters
    ----------
    n_samples : int
        The number of measurements.
    size : int
        The rows and columns of the matrix.
    rank : int
        Its rank, from 1 to `size`.
    noise : float, default=0.0
        The standard deviation of the Gaussian noise.
    random_state : int or None, default=0
        The seed. None draws a new one.

    Returns
    -------
    X : ndarray of shape (n_samples, size, size)
        Symmetric Gaussian measurements.
    y : ndarray of shape (n_samples,)
        Their values `<X_i, W>`, plus noise.
    W : ndarray of shape (size, size)
        The positive semidefinite matrix, of spectral norm 1.

    Examples
    --------
    >>> X, y, W = make_matrix_problem(100, 8, 2)
    >>> X.shape, int(np.linalg.matrix_rank(W))
    ((100, 8, 8), 2)
    """
    if not 1 <= rank <= size:
        raise ValueError(f"rank must be between 1 and size ({size}), got {rank}.")
    check_problem(n_samples, size * size, rank, noise=noise)
    rng = np.random.default_rng(random_state)
    factor = rng.standard_normal((size, rank))
    truth = factor @ factor.T / np.linalg.norm(factor, 2) ** 2
    X = rng.standard_normal((n_samples, size, size))
    X = (X + X.transpose(0, 2, 1)) / 2
    return X, np.tensordot(X, truth) + noise * rng.standard_normal(n_samples), truth
