"""Sparse X. Centring would fill it, so each column's mean is carried beside it as a shift."""

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import read_only
from sparsebench.engines.columns.interface import Block, Columns, Moments, Scaling, centred_gram
from sparsebench.kernels import passes
from sparsebench.kernels.coordinates import SparseView

_SWAMPED = 1e4  # a squared mean of this many variances takes four digits from every centred product


class SparseColumns(Columns):
    """A canonical CSC array."""

    is_sparse = True

    def __init__(self, X: Matrix) -> None:
        super().__init__(X)
        self._csc = tuple(map(read_only, (X.data, X.indices, X.indptr)))

    def moments(self, share: Array, weighted_y: Array, centre: bool) -> Moments | None:
        """If a mean swamps its column's variance, they are those of a copy of X in which it does not."""
        zeros, sums = np.zeros(self.n_features), np.zeros((3, self.n_features))
        self._pass(passes.moments_sparse, self._csc, share, weighted_y, zeros, sums)
        if not np.isfinite(sums).all():
            return None
        values, squares, products = sums
        source, mean = self, values if centre else zeros
        swamped = np.flatnonzero(_SWAMPED * (squares - mean**2) < mean**2)
        if swamped.size:
            source = self._less_row(int(np.argmax(share)), swamped)
            moved = source.X[:, swamped].astype(float)
            mean[swamped], squares[swamped] = share @ moved, share @ moved.power(2)
            products[swamped] = weighted_y @ moved
        return Moments(source, mean, squares - mean**2, products - mean * weighted_y.sum())

    def _less_row(self, row: int, columns: Array) -> "SparseColumns":
        """A copy with one row taken from these nearly constant columns. They are full, so it does not grow."""
        removed = np.zeros(self.n_features)
        removed[columns] = self.X[:, columns][[row]].toarray()[0]
        ones = sparse.csc_array(np.ones((self.n_rows, 1), self.dtype))
        moved = SparseColumns(sparse.csc_array(self.X - ones @ sparse.csc_array(removed[None].astype(self.dtype))))
        moved.removed = self.removed + removed
        return moved

    def products(self, R: Array) -> Array:
        """It reads X once for each batch."""
        out = np.zeros((len(R), self.n_features))
        self._pass(passes.products_sparse, self._csc, R, out)
        return out

    def squares(self, R: Array, offset: Array) -> Array:
        """It reads X once for each batch."""
        out = np.zeros((len(R), self.n_features))
        self._pass(passes.squares_sparse, self._csc, R, offset, out)
        return out

    def block(self, scaling: Scaling) -> Block:
        """It stays sparse."""
        return SparseBlock(self, scaling)

    def gram(self, scaling: Scaling, small_means: bool) -> Array:
        """From a block of all columns."""
        everything, products = self.block(scaling), np.empty((self.n_features, self.n_features))
        everything.extend(np.arange(self.n_features))
        everything.products_from(0, products)
        return centred_gram(everything, products, scaling.root)

    def gather(self, scaling: Scaling, columns: Array) -> tuple[Matrix, Array]:
        """`(B, shift)` such that `A[:, columns].T = B - outer(shift, root)`, with B in CSR."""
        block = self.X[:, columns].T
        if scaling.rows.size < self.n_rows:
            block = block[:, scaling.rows]
        scale = scaling.scale[columns]
        block.data = block.data * np.repeat(scale, np.diff(block.indptr)) * scaling.root[block.indices]
        return block, scaling.offset[columns] * scale


class SparseBlock(Block):
    """`matrix` is a CSR array of float64."""

    def __init__(self, source: SparseColumns, scaling: Scaling) -> None:
        self._source, self._scaling = source, scaling
        self.matrix, self.shift = sparse.csr_array((0, scaling.rows.size)), np.empty(0)
        self._transposed = self.matrix.T  # making it costs more than a small product does

    def extend(self, columns: Array) -> None:
        """Only the new columns are read from X."""
        held = self.shift.size
        fresh, shift = self._source.gather(self._scaling, columns[held:])
        self.matrix = sparse.vstack([self.matrix, fresh], format="csr") if held else fresh
        self.shift, self._transposed = np.append(self.shift, shift), self.matrix.T

    def products_from(self, first: int, out: Array) -> None:
        """By SciPy's sparse product."""
        out[:] = (self.matrix[first:] @ self.matrix.T).toarray()

    def times(self, vectors: Array) -> Array:
        """The shift is left out."""
        return (self.matrix @ vectors.T).T

    def fitted(self, w: Array) -> Array:
        """The shift is taken in."""
        return (self._transposed @ w.T).T - np.multiply.outer(w @ self.shift, self._scaling.root)

    def take(self, places: Array, rows: Array, out: Array) -> None:
        """It fills in the zeros."""
        out[:] = self.matrix[places][:, rows].toarray()

    def view(self, target: Array, w: Array) -> SparseView:
        """Its state is the residual of the columns as they are stored, and then the shift's part."""
        matrix, state = self.matrix, np.append(target - w @ self.matrix, self.shift @ w)
        return SparseView(state, matrix.data, matrix.indices, matrix.indptr, self.shift)
