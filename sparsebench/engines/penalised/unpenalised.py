"""Least squares on the columns that have no penalty, given the other coefficients."""

import numpy as np
from scipy import optimize

from sparsebench.common import Array
from sparsebench.engines.design import Design
from sparsebench.engines.penalised.penalty import Penalty
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.cholesky import DEPENDENT


class Unpenalised:
    """Holds a square root of their Gram matrix, less the directions in which they depend on each other."""

    def __init__(self, design: Design, penalty: Penalty) -> None:
        self.columns, self._positive = penalty.unpenalised(design.scale > 0), penalty.positive
        if not self.columns.size:
            return
        block, self._lengths = WorkingSet(design), np.sqrt(design.norms[self.columns])
        block.add(self.columns)
        values, vectors = np.linalg.eigh(block.gram() / np.outer(self._lengths, self._lengths))
        kept = values > DEPENDENT
        self._root = (vectors[:, kept] * np.sqrt(values[kept])).T
        self._inverse_root = (vectors[:, kept] / np.sqrt(values[kept])).T

    def best(self, w: Array, correlations: Array) -> Array:
        """Their coefficients at the optimum, from the present ones and their correlations with the residual."""
        shortfall = self._inverse_root @ (correlations / self._lengths)
        if not self._positive:
            return w + shortfall @ self._inverse_root / self._lengths
        return optimize.nnls(self._root, self._root @ (w * self._lengths) + shortfall)[0] / self._lengths
