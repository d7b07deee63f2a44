"""Dense X, in C or Fortran order, of floats or small integers."""

from typing import Any

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.arrays import holds_integers, read_only, row_chunks
from sparsebench.engines.columns.dense_block import DenseBlock
from sparsebench.engines.columns.integers import IntegerBlock, integer_products
from sparsebench.engines.columns.interface import Block, Columns, Moments, Scaling
from sparsebench.engines.progress import count_pass
from sparsebench.engines.slabs import is_by_row
from sparsebench.kernels import passes


class DenseColumns(Columns):
    """A contiguous array. Its entries are converted to float64 as they are read."""

    is_sparse = False

    def __init__(self, X: Array) -> None:
        super().__init__(read_only(X))
        self.by_row = is_by_row(X)

    def _pass_in_order(self, by_row: Any, by_column: Any, per_row: list[Array], per_column: list[Array]) -> None:
        """Run the kernel that suits X's order. The last axis of its arguments is over X's rows, or over its
        columns. It fills the last of them."""
        kernel, lines = (by_row, self.X) if self.by_row else (by_column, self.X.T)
        self._pass(kernel, lines, *per_row, *per_column)

    def moments(self, share: Array, weighted_y: Array, centre: bool) -> Moments | None:
        """They are taken about a row of X, so that a large mean does not swamp a small variance."""
        pivot, sums = np.zeros(self.n_features), np.zeros((3, self.n_features))
        if centre:
            pivot[:] = self.X[np.argmax(share)]
        self._pass_in_order(passes.moments_by_row, passes.moments_by_column, [share, weighted_y], [pivot, sums])
        if not np.isfinite(sums).all():
            return None
        values, squares, products = sums
        mean = values if centre else pivot
        return Moments(self, pivot + mean, squares - mean**2, products - mean * weighted_y.sum())

    def products(self, R: Array) -> Array:
        """A row of C-ordered X that is zero in all of R is not read."""
        out = np.zeros((len(R), self.n_features))
        self._pass_in_order(passes.products_by_row, passes.products_by_column, [R], [out])
        return out

    def squares(self, R: Array, offset: Array) -> Array:
        """It is one pass if each column of R has one non-zero."""
        out = np.zeros((len(R), self.n_features))
        self._pass_in_order(passes.squares_by_row, passes.squares_by_column, [R], [offset, out])
        return out

    def block(self, scaling: Scaling) -> Block:
        """It is stored in X's own type."""
        kind = IntegerBlock if holds_integers(self.X) else DenseBlock
        return kind(self.copy_columns, scaling, self.X.dtype)

    def gram(self, scaling: Scaling, small_means: bool) -> Array:
        """Without holding a copy of X."""
        count_pass()
        X, d, (rows, root, offset, scale) = self.X, self.n_features, scaling
        plain = scaling.has_equal_weights() and rows.size == len(X) and X.flags.forc
        if plain and X.dtype == np.float64 and small_means:
            return (X.T @ X / len(X) - np.outer(offset, offset)) * np.outer(scale, scale)
        gram, parts = np.zeros((d, d)), row_chunks(rows.size, d)
        if holds_integers(X) and scaling.has_equal_weights():
            integer_products((X[part if plain else rows[part]].T for part in parts), offset, scale * root[0], 0, gram)
            return gram
        room = np.empty(d * (parts[0].stop + 1))
        for part in parts:
            chunk = room[: d * (part.stop - part.start)]
            if self.by_row:
                block = self.copy_rows(scaling.on(part), chunk.reshape(-1, d)).T
            else:
                block = self.copy_columns(scaling.on(part), np.arange(d), chunk.reshape(d, -1))
            gram += block @ block.T
        return gram

    def copy_columns(self, scaling: Scaling, columns: Array, out: Array) -> Array:
        """Fill `out` with `A[:, columns].T`."""
        passes.copy_columns(self.X, scaling.rows, scaling.root, columns, scaling.offset, scaling.scale, out)
        return out

    def copy_rows(self, scaling: Scaling, out: Array) -> Array:
        """Fill `out` with A."""
        passes.copy_rows(self.X, *scaling, out)
        return out
