"""Dense X, in C or Fortran order."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.arrays import CHUNK, read_only
from sparsebench.engines.columns.interface import Block, Columns, Moments, Scaling
from sparsebench.engines.threads import matrix_product, ranges
from sparsebench.kernels import passes

_LEAST_ROWS = 1024  # in a chunk; with fewer, adding up the chunks' Gram matrices costs as much as forming them


def _row_chunks(n_rows: int, width: int) -> list[slice]:
    return [slice(*part) for part in ranges(n_rows, -(-n_rows // max(CHUNK // max(width, 1), _LEAST_ROWS)))]


class DenseColumns(Columns):
    """A contiguous array."""

    is_sparse = False

    def __init__(self, X: Array) -> None:
        super().__init__(read_only(X))
        self.dtype = X.dtype

    def _pass_in_order(self, by_row: Any, by_column: Any, *arguments: Array) -> None:
        if self.X.flags.c_contiguous:
            self._pass(by_row, self.X, *arguments)
        else:
            self._pass(by_column, self.X.T, *arguments)

    def moments(self, share: Array, weighted_y: Array, centre: bool) -> Moments | None:
        """They are taken about a row of X, so that a large mean does not swamp a small variance."""
        pivot, sums = np.zeros(self.n_features), np.zeros((3, self.n_features))
        if centre:
            pivot[:] = self.X[np.argmax(share)]
        self._pass_in_order(passes.moments_by_row, passes.moments_by_column, share, weighted_y, pivot, sums)
        if not np.isfinite(sums).all():
            return None
        values, squares, products = sums
        mean = values if centre else pivot
        return Moments(self, pivot + mean, squares - mean**2, products - mean * weighted_y.sum())

    def products(self, R: Array) -> Array:
        """A row of C-ordered X that is zero in all of R is not read."""
        out = np.zeros((len(R), self.n_features))
        self._pass_in_order(passes.products_by_row, passes.products_by_column, R, out)
        return out

    def squares(self, R: Array, offset: Array) -> Array:
        """It is one pass if each column of R has one non-zero."""
        out = np.zeros((len(R), self.n_features))
        self._pass_in_order(passes.squares_by_row, passes.squares_by_column, R, offset, out)
        return out

    def block(self, scaling: Scaling) -> Block:
        """Its columns are centred as they are copied."""
        return DenseBlock(self, scaling)

    def gram(self, scaling: Scaling, small_means: bool) -> Array:
        """Without holding a copy of X."""
        X, d, (rows, root, offset, scale) = self.X, self.n_features, scaling
        uniform = rows.size == len(X) and np.all(root == root[0])
        if uniform and X.dtype == np.float64 and small_means:
            return (X.T @ X / len(X) - np.outer(offset, offset)) * np.outer(scale, scale)
        gram, parts = np.zeros((d, d)), _row_chunks(rows.size, d)
        room = np.empty(d * (parts[0].stop + 1))
        for part in parts:
            chunk = room[: d * (part.stop - part.start)]
            if X.flags.c_contiguous:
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


class DenseBlock(Block):
    """`matrix` is C-ordered, in the columns' `dtype`, and the shift is zero."""

    def __init__(self, source: DenseColumns, scaling: Scaling) -> None:
        self._source, self._scaling = source, scaling
        self.matrix = self._room = np.empty((0, scaling.rows.size), source.dtype)
        self.shift = np.empty(0)

    def extend(self, columns: Array) -> None:
        """The room doubles when it is full."""
        if columns.size > len(self._room):
            self._make_room(min(2 * columns.size, self._source.n_features))
        held = len(self.matrix)
        self._source.copy_columns(self._scaling, columns[held:], self._room[held : columns.size])
        self.matrix, self.shift = self._room[: columns.size], np.zeros(columns.size)

    def _make_room(self, capacity: int) -> None:
        if capacity + len(self._room) > self._source.n_features:
            # The old and the new together would outweigh X, so let go first and copy from X again.
            self.matrix = self._room = self.matrix[:0].copy()
        self._room = np.empty((capacity, self.matrix.shape[1]), self.matrix.dtype)
        self._room[: len(self.matrix)] = self.matrix

    def _pieces(self) -> Iterator[Array]:
        """The matrix in float64, a range of rows of X at a time if it has to be converted."""
        if self.matrix.dtype == np.float64:
            yield self.matrix
            return
        for part in _row_chunks(self.matrix.shape[1], len(self.matrix)):
            yield self.matrix[:, part].astype(float)

    def products_from(self, first: int, out: Array) -> None:
        """By BLAS."""
        out[:] = 0.0
        for piece in self._pieces():
            fresh = piece[first:]
            matrix_product(fresh, piece[:first], out[:, :first])
            out[:, first:] += fresh @ fresh.T

    def times(self, vectors: Array) -> Array:
        """In one pass over the block."""
        rows, size = np.atleast_2d(vectors), len(self.matrix)
        padded = np.zeros((passes.whole_batches(len(rows)), rows.shape[1]))
        padded[: len(rows)] = rows
        out = np.empty((len(padded), size))
        passes.products_by_column(read_only(self.matrix), padded, out, 0, size)
        return out[: len(rows)].reshape(*vectors.shape[:-1], size)

    def fitted(self, w: Array) -> Array:
        """At a cost in proportion to the non-zeros of w."""
        out = np.zeros((*w.shape[:-1], self.matrix.shape[1]))
        passes.combine_rows(self.matrix, np.ascontiguousarray(np.atleast_2d(w)), np.atleast_2d(out))
        return out
