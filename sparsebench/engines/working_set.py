"""A growing set of columns, copied out of X, and their Gram matrix."""

from typing import Any

import numpy as np

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import holds_integers
from sparsebench.engines.columns.interface import centred_gram
from sparsebench.engines.design import Design
from sparsebench.kernels.cholesky import TIE


def largest(scores: Array, count: int, above: float = 0.0) -> Array:
    """Indices of at most `count` of the largest scores that exceed `above`, in increasing order.

    Among scores that differ only by rounding, the first are taken.
    """
    found = np.flatnonzero(scores > above)
    if found.size <= count or not count:
        return found[:count]
    values = scores[found]
    last = np.partition(values, -count)[-count]
    ahead, level = (values > last + TIE * abs(last)), (values >= last - TIE * abs(last))
    ahead[np.flatnonzero(level & ~ahead)[: count - np.count_nonzero(ahead)]] = True
    return found[ahead]


def gram_limit(design: Design) -> int:
    """The most columns whose Gram matrix is small beside X, or small in any case."""
    words = design.X.nbytes / 8 if holds_integers(design.X) and not design.is_sparse else design.entries
    return max(2000, int(np.sqrt(words / 8)))


def whole_gram(design: Design) -> Array:
    """`A.T @ A` for all columns, without holding a copy of dense X."""
    return design.source.gram(design.scaling, design.has_small_means)


class WorkingSet:
    """Some columns of a design: `A[:, columns].T = block - outer(shift, root)`. Products are in float64."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.columns = np.empty(0, np.int64)
        self._gathered = design.source.block(design.scaling)
        self._products = np.empty((0, 0))

    @property
    def block(self) -> Matrix:
        """A row for each column: a CSR array if X is sparse, and otherwise C-ordered in the design's `dtype`.

        For dense integers it is a copy eight times their size, which `take`, `view` and `entries` do without.
        """
        return self._gathered.matrix

    @property
    def shift(self) -> Array:
        """What is left to centre each column by, which is zero unless X is sparse."""
        return self._gathered.shift

    @property
    def size(self) -> int:
        """The number of columns."""
        return self.columns.size

    @property
    def entries(self) -> int:
        """The numbers that a sweep over the set reads."""
        return self._gathered.entries

    def add(self, columns: Array) -> None:
        """Append columns that are not yet in the set."""
        self.columns = np.append(self.columns, columns)
        self._gathered.extend(self.columns)

    def products(self) -> Array:
        """`block @ block.T`. Only the rows of new columns are computed."""
        old, new = len(self._products), self.size
        if old < new:
            grown = np.empty((new, new))
            grown[:old, :old] = self._products
            self._gathered.products_from(old, grown[old:])
            grown[:old, old:] = grown[old:, :old].T
            self._products = grown
        return self._products

    def gram(self) -> Array:
        """The Gram matrix of the centred columns."""
        return centred_gram(self._gathered, self.products(), self.design.root)

    def gram_rows(self, first: int, out: Array) -> None:
        """`out = gram()[first:]`, without the other rows."""
        self._gathered.products_from(first, out)
        if self.shift.any():
            rest = self.times(self.design.root) - self.shift / 2
            out -= np.column_stack([self.shift, rest])[first:] @ np.array([rest, self.shift])

    def times(self, vectors: Array) -> Array:
        """`vectors @ block.T`, for one vector or a row of them each."""
        return self._gathered.times(vectors)

    def correlate(self, residuals: Array) -> Array:
        """`residuals @ A[:, columns]`."""
        return self.times(residuals) - np.multiply.outer(residuals @ self.design.root, self.shift)

    def fitted(self, w: Array) -> Array:
        """`w @ A[:, columns].T`, for one coefficient vector or a row of them each."""
        return self._gathered.fitted(w)

    def take(self, places: Array, rows: Array, out: Array) -> None:
        """`out = block[places][:, rows]`."""
        self._gathered.take(places, rows, out)

    def view(self, w: Array) -> Any:
        """The design's problem on these columns at w, for coordinate descent: see `kernels/coordinates.py`."""
        return self._gathered.view(self.design.target, w)


class GrowingGram:
    """A working set's Gram matrix, with room to grow in place. So each of its `rows` may be longer than the set."""

    def __init__(self, working_set: WorkingSet) -> None:
        self._set, self._room, self.size = working_set, np.empty((0, 0)), 0

    def rows(self) -> Array:
        """C-ordered, and up to date with the set."""
        old, new = self.size, self._set.size
        if new > len(self._room):
            capacity = min(3 * new // 2 if old else new, self._set.design.n_features)
            known, self._room = self._room[:old, :old], np.empty((capacity, capacity))
            self._room[:old, :old] = known
        if new > old:
            self._set.gram_rows(old, self._room[old:new, :new])
            self._room[:old, old:new], self.size = self._room[old:new, :old].T, new
        return self._room[:new]
