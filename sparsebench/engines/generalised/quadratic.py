"""The weighted least-squares problem that stands in for a loss near one model.

Its gradient is always the loss's own. Its curvature is that of the model at which it was made, so a Gram matrix can
serve many steps and many alphas. The intercept is eliminated by centring under that curvature.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.arrays import row_chunks
from sparsebench.engines.columns.dense_block import sum_products
from sparsebench.engines.penalised.on_gram import GramSolver
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.cholesky import empty_factor
from sparsebench.kernels.coordinates import DenseView, GramView, SparseView
from sparsebench.kernels.generalised.reweigh import reweigh_dense, reweigh_sparse
from sparsebench.kernels.penalised.coordinate_descent import MEMORY, solve_by_columns
from sparsebench.kernels.penalised.objective import Objective

_LEAST_CURVATURE = 1e-9  # of the mean; a row that is fitted all but exactly would otherwise divide by zero
_ITERATIONS = 30  # of one solve; the next step goes on from wherever it ends
_COLUMNS_A_STEP = 24  # a Gram matrix costs about one step for every so many of its columns


class Quadratic(ABC):
    """On the columns at `places` of a working set."""

    lifetime = 0.0  # the steps that cost as much as making it again

    def __init__(self, working_set: WorkingSet, places: Array, curvature: Array) -> None:
        design = working_set.design
        self._set, self.places = working_set, places
        self._scale = np.sqrt(np.maximum(curvature, _LEAST_CURVATURE * (curvature @ design.root**2)))
        root = design.root * self._scale
        self._root = root / np.sqrt(root @ root) if design.fit_intercept else np.zeros(root.size)

    def _dense_pieces(self, parts: list[slice]) -> Any:
        """The reweighted columns, a range of rows at a time."""
        shift, every = self._set.times(self._scale * self._root)[self.places], np.arange(self._root.size)
        for part in parts:
            piece = np.empty((self.places.size, every[part].size))
            self._set.take(self.places, every[part], piece)
            reweigh_dense(piece, self._scale[part], self._root[part], shift)
            yield piece

    @abstractmethod
    def minimise(self, objective: Objective, w: Array, c: Array, residual: Array, is_new_alpha: bool) -> int:
        """Update w, at which the loss has these residuals, and the columns these correlations c with them.

        Returns about how many sweeps over the columns that took.
        """


class OnGram(Quadratic):
    """Solved exactly. Along a path it also learns its own error, and allows for it at the next alpha."""

    def __init__(self, working_set: WorkingSet, places: Array, curvature: Array, has_ridge: bool) -> None:
        super().__init__(working_set, places, curvature)
        self._gram, self.lifetime = np.empty((places.size, places.size)), places.size / _COLUMNS_A_STEP
        sum_products(self._dense_pieces(list(row_chunks(curvature.size, places.size))), 0, self._gram)
        rank = places.size if has_ridge else min(places.size, curvature.size)
        self._norms, self._solver = self._gram.diagonal().copy(), GramSolver(rank, has_ridge, exact_at_once=True)
        self._last_z: Array | None = None  # it would never change if the loss were this quadratic

    def minimise(self, objective: Objective, w: Array, c: Array, residual: Array, is_new_alpha: bool) -> int:
        """By the Lasso's solver on a Gram matrix."""
        working = residual / self._scale
        z = true_z = c + self._gram @ w
        if is_new_alpha:
            if self._last_z is not None:
                z, c = 2 * true_z - self._last_z, c + true_z - self._last_z
            self._last_z = true_z
        view = GramView(c, self._gram, z, float(working @ working + w @ (z + c)))
        self._solver.iterate(view, objective._replace(norms=self._norms), w, _ITERATIONS, int(not is_new_alpha))
        return 0


class OnColumns(Quadratic):
    """For sparse columns, or too many for a Gram matrix."""

    def minimise(self, objective: Objective, w: Array, c: Array, residual: Array, is_new_alpha: bool) -> int:
        """By coordinate descent."""
        view: Any
        working = residual / self._scale
        if self._set.design.is_sparse:
            block = self._set.block
            data, shift, norms = reweigh_sparse(block.data, block.indices, block.indptr, self._scale, self._root)
            view = SparseView(np.append(working, 0.0), data, block.indices, block.indptr, shift)
        else:
            [columns] = self._dense_pieces([slice(None)])
            view, norms = DenseView(working, columns), np.einsum("ij,ij->i", columns, columns)
        taken = solve_by_columns(view, objective._replace(norms=norms), w, c, _ITERATIONS, empty_factor(MEMORY))[0]
        return MEMORY * max(taken - 1, 0)
