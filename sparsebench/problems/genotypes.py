"""Genotypes with strong linkage, as in a population that was bred from a few founders."""

import numpy as np

from sparsebench.common import Array


def mosaic_genotypes(
    n_samples: int, n_features: int, n_founders: int = 8, switch: float = 0.01, random_state: int = 0
) -> Array:
    """Counts of an allele, 0, 1 or 2, in int8. Each of two chromosomes is a mosaic of the founders', and draws a new
    founder with probability `switch` at each marker (after Li and Stephens, 2003).

    Examples
    --------
    >>> X = mosaic_genotypes(30, 50)
    >>> X.shape, np.unique(X).tolist()
    ((30, 50), [0, 1, 2])
    """
    rng = np.random.default_rng(random_state)
    X = np.empty((n_samples, n_features), np.int8, order="F")
    founder = rng.integers(n_founders, size=(2, n_samples))
    for marker in X.T:
        carries = rng.permutation(n_founders) < rng.integers(1, n_founders)  # some founders, but never all
        switching = rng.random(founder.shape) < switch
        founder[switching] = rng.integers(n_founders, size=np.count_nonzero(switching))
        marker[:] = carries[founder].sum(axis=0)
    return X
