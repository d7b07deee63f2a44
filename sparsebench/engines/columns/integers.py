"""Gathered columns of small integers. They stay integers, and are centred and scaled as they are used."""

from collections.abc import Iterable

import numpy as np

from sparsebench.common import Array
from sparsebench.engines.arrays import CHUNK, row_chunks
from sparsebench.engines.columns.dense_block import CopyColumns, DenseBlock, add_products, sum_products
from sparsebench.engines.columns.interface import Block, Scaling
from sparsebench.kernels.coordinates import IntegerView

_EXACT_IN_FLOAT32 = 2**24  # every integer below it


class IntegerBlock(Block):
    """`A[:, columns].T = (stored - offset[:, None]) * scale[:, None] * root`, and the shift is zero."""

    def __init__(self, copy_columns: CopyColumns, scaling: Scaling, dtype: np.dtype[np.integer]) -> None:
        self._scaling, self._root, self._copy_columns = scaling, scaling.root, copy_columns
        self._stored = DenseBlock(self._copy_unscaled, scaling, dtype)
        self.shift = self._offset = self._scale = np.empty(0)

    def _copy_unscaled(self, scaling: Scaling, columns: Array, out: Array) -> Array:
        n, d = scaling.rows.size, scaling.scale.size
        return self._copy_columns(Scaling(scaling.rows, np.ones(n), np.zeros(d), np.ones(d)), columns, out)

    @property
    def matrix(self) -> Array:  # type: ignore[override]
        """A copy in float64, made at each use. The other methods do without it."""
        return self._scaled(slice(None))

    def _scaled(self, rows: slice) -> Array:
        part = self._stored.matrix[:, rows] - self._offset[:, None]
        part *= self._scale[:, None]
        part *= self._root[rows]
        return part

    @property
    def entries(self) -> int:
        """Those of the integers."""
        return self._stored.entries

    def extend(self, columns: Array) -> None:
        """Only the new columns are read from X."""
        self._stored.extend(columns)
        self._offset, self._scale = self._scaling.offset[columns], self._scaling.scale[columns]
        self.shift = self._stored.shift

    def products_from(self, first: int, out: Array) -> None:
        """Under equal row weights, from the exact products of the integers."""
        parts = row_chunks(self._root.size, self._scale.size)
        if self._scaling.has_equal_weights():
            chunks = (self._stored.matrix[:, part] for part in parts)
            integer_products(chunks, self._offset, self._scale * self._root[0], first, out)
        else:
            sum_products(map(self._scaled, parts), first, out)

    def times(self, vectors: Array) -> Array:
        """In one pass over the integers."""
        weighted = vectors * self._root
        return (self._stored.times(weighted) - np.multiply.outer(weighted.sum(axis=-1), self._offset)) * self._scale

    def fitted(self, w: Array) -> Array:
        """At a cost in proportion to the non-zeros of w."""
        coef = w * self._scale
        out = self._stored.fitted(coef)
        out -= (coef @ self._offset)[..., None]
        out *= self._root
        return out

    def take(self, places: Array, rows: Array, out: Array) -> None:
        """Scaled as it is copied."""
        self._stored.take_scaled(Scaling(rows, self._root[rows], self._offset, self._scale), places, out)

    def view(self, target: Array, w: Array) -> IntegerView:
        """Its sweeps read the integers."""
        return IntegerView(target - self.fitted(w), self._stored.matrix, self._offset, self._scale, self._root)


def integer_products(chunks: Iterable[Array], offset: Array, scale: Array, first: int, out: Array) -> None:
    """`out = B[first:] @ B.T`, where B is the chunks side by side, less `offset` and times `scale` in each row.

    The products are taken about the integer nearest to each offset. They are then exact, and centring them
    afterwards loses nothing. For genotypes and the like they are exact even in float32, which is twice as fast.
    """
    pivot, sums, count = np.rint(offset), np.zeros(offset.size), 0
    out[:] = 0.0
    for chunk in chunks:
        values = np.subtract(chunk, pivot[:, None].astype(np.float32), dtype=np.float32)
        # By the Cauchy-Schwarz inequality, no partial sum of products exceeds the largest sum of squares.
        if np.einsum("ij,ij->i", values, values).max() >= _EXACT_IN_FLOAT32:
            values = values.astype(float)
        add_products(values, first, out)
        sums, count = sums + values.sum(axis=1), count + chunk.shape[1]
    rest = offset - pivot
    left, right = np.array([sums, rest]).T[first:], np.array([rest, sums - count * rest])
    step = max(CHUNK // offset.size, 1)
    for start in range(0, len(out), step):  # a few rows at a time, which stay in cache
        part = slice(start, start + step)
        out[part] -= left[part] @ right
        out[part] *= np.outer(scale[first:][part], scale)
