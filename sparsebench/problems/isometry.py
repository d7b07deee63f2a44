"""How far a design is from the restricted isometry property (RIP)."""

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix


def rip_lower_bound(X: Matrix, n_nonzero: int, *, n_draws: int = 20, random_state: int = 0) -> float:
    """A lower bound on the restricted isometry constant of order `n_nonzero`.

    The constant is the largest `|eigenvalue - 1|` of `X[:, S].T @ X[:, S] / n` over all supports S of that
    size, which is too costly to compute. This takes the largest over sampled supports: `n_draws` uniform
    ones, and `n_draws` made of a random column and those most correlated with it, which finds
    near-duplicates. A value of 1 or more proves that X violates RIP; a small value proves nothing.

    Parameters
    ----------
    X : {ndarray, sparse matrix} of shape (n_samples, n_features)
        The design, whose columns should have mean square 1.
    n_nonzero : int
        The size of the supports.
    n_draws : int, default=20
        The number of supports of each kind.
    random_state : int, default=0
        Seeds the supports.

    Returns
    -------
    float
        The bound.

    Examples
    --------
    >>> from sparsebench import make_problem
    >>> rip_lower_bound(make_problem(500, 200, 5).X, 5) < 1
    True
    >>> rip_lower_bound(make_problem(500, 200, 5, design="blocks").X, 5) > 1
    True
    """
    n, d = X.shape
    if not 1 <= n_nonzero <= d:
        raise ValueError(f"n_nonzero must be between 1 and the number of features ({d}), got {n_nonzero}.")
    X = sparse.csc_array(X) if sparse.issparse(X) else np.asarray(X)

    def columns(support: Array) -> Array:
        return (X[:, support].toarray() if sparse.issparse(X) else X[:, support]).astype(float)

    rng = np.random.default_rng(random_state)
    supports = [rng.choice(d, n_nonzero, replace=False) for _ in range(n_draws)]
    closeness = np.abs(columns(rng.integers(d, size=n_draws)).T @ X)
    supports.extend(np.argpartition(-closeness, n_nonzero - 1)[:, :n_nonzero])
    spectra = [np.linalg.eigvalsh(block.T @ block / n) for block in map(columns, supports)]
    return float(np.abs(np.subtract(spectra, 1)).max())
