"""Columns gathered from dense X."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.arrays import read_only, row_chunks
from sparsebench.engines.columns.interface import Block, Scaling
from sparsebench.engines.threads import matrix_product
from sparsebench.kernels import passes
from sparsebench.kernels.coordinates import DenseView

CopyColumns = Callable[[Scaling, Array, Array], Array]  # as `DenseColumns.copy_columns`


class DenseBlock(Block):
    """`matrix` is C-ordered, and centred as it is copied, so the shift is zero."""

    def __init__(self, copy_columns: CopyColumns, scaling: Scaling, dtype: np.dtype[Any]) -> None:
        self._copy_columns, self._scaling = copy_columns, scaling
        self.matrix = self._room = np.empty((0, scaling.rows.size), dtype)
        self.shift = np.empty(0)

    def extend(self, columns: Array) -> None:
        """The room doubles when it is full."""
        if columns.size > len(self._room):
            self._make_room(min(2 * columns.size, self._scaling.scale.size))
        held = len(self.matrix)
        self._copy_columns(self._scaling, columns[held:], self._room[held : columns.size])
        self.matrix, self.shift = self._room[: columns.size], np.zeros(columns.size)

    def _make_room(self, capacity: int) -> None:
        if capacity + len(self._room) > self._scaling.scale.size:
            # The old and the new together would outweigh X, so let go first and copy from X again.
            self.matrix = self._room = self.matrix[:0].copy()
        self._room = np.empty((capacity, self.matrix.shape[1]), self.matrix.dtype)
        self._room[: len(self.matrix)] = self.matrix

    def products_from(self, first: int, out: Array) -> None:
        """A float32 block is converted a range of X's rows at a time."""
        size, n_rows = self.matrix.shape
        parts = [slice(None)] if self.matrix.dtype == np.float64 else row_chunks(n_rows, size)
        sum_products((self.matrix[:, part].astype(float, copy=False) for part in parts), first, out)

    def times(self, vectors: Array) -> Array:
        """In one pass over the block."""
        if vectors.ndim == 1 and self.matrix.dtype == np.float64:
            return self.matrix @ vectors
        rows, size = np.atleast_2d(vectors), len(self.matrix)
        padded = np.zeros((passes.whole_batches(len(rows)), rows.shape[1]))
        padded[: len(rows)] = rows
        out = np.empty((len(padded), size))
        passes.products_by_column(read_only(self.matrix), padded, out, 0, size)
        return out[: len(rows)].reshape(*vectors.shape[:-1], size)

    def fitted(self, w: Array) -> Array:
        """At a cost in proportion to the non-zeros of w."""
        models = np.ascontiguousarray(w if w.ndim == 2 else w[None])
        out = np.zeros((len(models), self.matrix.shape[1]))
        passes.combine_rows(read_only(self.matrix), models, out)
        return out if w.ndim == 2 else out[0]

    def take(self, places: Array, rows: Array, out: Array) -> None:
        """Without the entries in between."""
        size = len(self.matrix)
        self.take_scaled(Scaling(rows, np.ones(rows.size), np.zeros(size), np.ones(size)), places, out)

    def take_scaled(self, scaling: Scaling, places: Array, out: Array) -> None:
        """As `DenseColumns.copy_columns`, with `matrix.T` for X."""
        rows, root, offset, scale = scaling
        passes.copy_columns(read_only(self.matrix.T), rows, root, places, offset, scale, out)

    def view(self, target: Array, w: Array) -> DenseView:
        """Its state is the residual."""
        return DenseView(target - self.fitted(w), self.matrix)


def add_products(piece: Array, first: int, out: Array) -> None:
    """`out += piece[first:] @ piece.T`, at half the cost for the part that is symmetric."""
    fresh = piece[first:]
    matrix_product(fresh, piece[:first], out[:, :first])
    out[:, first:] += fresh @ fresh.T


def sum_products(pieces: Iterable[Array], first: int, out: Array) -> None:
    """`out = B[first:] @ B.T`, where B is the pieces side by side."""
    out[:] = 0.0
    for piece in pieces:
        add_products(piece, first, out)
