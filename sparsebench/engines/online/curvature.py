"""What a stream's kept rows tell of the Gram matrix of all its rows."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import CHUNK, holds_integers, read_only
from sparsebench.engines.online.kept_rows import DENSE, Pivot
from sparsebench.engines.predict import linear_product
from sparsebench.engines.threads import ranges
from sparsebench.kernels.online.epoch import add_moments, add_products

MOST_WATCHED = 2048  # columns, whose Gram matrix takes 32 MB
ROWS_A_DIRECTION = 8  # kept rows for each watched column; thinning then leaves about four along any direction
_RIDGE = 1e-10  # on a unit diagonal, so that no direction is quite flat


class Curvature:
    """Weighted rows, less the pivot. A model is its coefficients and then its value at the pivot.

    `scale` gives each centred column a unit norm. The Gram matrix is formed only for a few watched `columns`.
    """

    def __init__(self, X: Matrix, y: Array, weights: Array, pivot: Pivot, forgotten: Array, centred: bool) -> None:
        """`forgotten` holds the sums of the forgotten rows' squares."""
        self._is_integer = holds_integers(X) and not sparse.issparse(X)  # a copy in floats would dwarf it
        self.X = X if self._is_integer else X.astype(float, copy=False)
        self.y, self.weights, self.pivot, self.centred = y, weights, pivot, centred
        self.rows, self.n, self.stand_ins = pivot.rows(self.X), float(weights.sum()), weights - 1.0
        self.sampling_weights = self.stand_ins * weights
        sums, squares, kept_squares = np.zeros((3, forgotten.size))
        add_moments(self.rows, weights, sums, squares, kept_squares)
        self.mean = sums / self.n if centred else np.zeros(sums.size)
        self.forgotten_squares, self.exact_squares = forgotten, kept_squares + forgotten
        # What the stand-ins lack of a column's squares goes on the diagonal. A common column lacks some by chance,
        # and a ridge of that size would hold back the differences of similar columns; there only gross lacks count.
        self.missed = np.maximum(forgotten - np.where(pivot.rare, 1.0, 2.0) * (squares - kept_squares), 0.0)
        scatter = squares - sums * self.mean + self.missed
        self.usable = scatter > 1e-12 * squares
        self.n_usable = int(np.count_nonzero(self.usable))
        self.scale = 1.0 / np.sqrt(np.where(self.usable, scatter, np.inf))
        self.columns = np.empty(0, np.int64)

    def discounted(self, factor: float) -> "Curvature":
        """With the forgotten rows weighing less by this factor."""
        weights, squares = 1.0 + factor * self.stand_ins, factor * self.forgotten_squares
        return Curvature(self.X, self.y, weights, self.pivot, squares, self.centred)

    def residuals(self, model: Array) -> Array:
        """The targets less the model's predictions."""
        return self.y - self.predict(model)

    def predict(self, model: Array) -> Array:
        """The model's prediction for each row."""
        coef, used = model[:-1], np.flatnonzero(model[:-1] != 0)
        if not used.size:
            return np.full(self.y.size, model[-1])
        if sparse.issparse(self.X) or 10 * used.size > coef.size:
            product = linear_product(self.X, coef) if self._is_integer else self.X @ coef
            return product + (model[-1] - self.pivot.values @ coef)
        return self._gather(used) @ coef[used] + model[-1]

    def gradient(self, slopes: Array) -> Array:
        """The plain sums of x times the slope, and last of the slope."""
        if not slopes.any():
            return np.zeros(self.mean.size + 1)
        total, sums = slopes.sum(), np.zeros(self.mean.size)
        if self._is_integer:
            add_products(np.ascontiguousarray(slopes[None]), read_only(self.X), sums[None])
        else:
            sums = slopes @ self.X
        return np.append(sums - total * self.pivot.values, total)

    def products(self, steps: Array) -> Array:
        """Each row of `steps`, on the scaled watched columns, times their Gram matrix with all scaled columns."""
        slopes = np.ascontiguousarray(self.weights * ((steps * self.scale[self.columns]) @ self._block.T))
        sums = -slopes.sum(axis=1, keepdims=True) * (self.pivot.values + self.mean)
        if sparse.issparse(self.X):
            rows = np.flatnonzero(slopes.any(axis=0))  # rare columns move few rows
            sums += slopes[:, rows] @ self.X[rows] if 2 * rows.size < self.y.size else slopes @ self.X
        else:
            add_products(slopes, read_only(self.X), sums)
        sums *= self.scale
        return sums

    def sampling_variance(self, values: Array) -> float:
        """That of the stand-ins' estimate of the sum of such values over the forgotten rows."""
        return float(values**2 @ self.sampling_weights)

    def search_charge(self, size: Any) -> Any:
        """The degrees of freedom of the best k of d columns: `k log(e d / k)`, if all of them are useless."""
        return size * (1 + np.log(max(self.n_usable, 1) / np.maximum(size, 1)))

    def watch(self, size: int, support: Array, promise: Array) -> None:
        """Set `gram` for `size` columns: the support, those watched so far, and those of most promise."""
        ranks = np.where(self.usable, promise, -1.0)
        ranks[self.columns], ranks[support] = 1e300, np.inf
        columns = np.sort(np.argpartition(-ranks, size - 1)[:size])
        if np.array_equal(columns, self.columns):
            return
        self.columns, self._block = columns, self._gather(columns)
        root, scale, mean = np.sqrt(self.weights)[:, None], self.scale[columns], self.mean[columns]
        weighted = self._block
        if self.stand_ins.any():
            weighted = weighted.multiply(root).tocsc() if sparse.issparse(weighted) else weighted * root
        products = weighted.T @ weighted
        self.gram = products.toarray(order="C") if sparse.issparse(products) else products
        blas.dger(-self.n, mean, mean, a=self.gram.T, overwrite_a=True)
        self.gram *= scale
        self.gram *= (1 - _RIDGE) * scale[:, None]
        np.fill_diagonal(self.gram, 1.0)

    def _gather(self, columns: Array) -> Matrix:
        pivot = self.pivot.values[columns]
        if not sparse.issparse(self.X):
            block = self.X.take(columns, axis=1, mode="clip")  # it then skips the checks of bounds
            block = block.astype(float, copy=False)
            return np.subtract(block, pivot, out=block)
        block = self.X[:, columns]
        if self.y.size * columns.size <= max(CHUNK, block.nnz / DENSE):
            return block.toarray() - pivot
        if not pivot.any():
            return block
        return block - sparse.csr_array(np.ones((self.y.size, 1))) @ sparse.csr_array(pivot[None])

    def entries(self, places: Array) -> tuple[Array, Array, Array]:
        """The non-zeros of the watched columns at these places, scaled: their rows, places among those, and values."""
        block = sparse.coo_array(self._block[:, places])
        return block.row, block.col, block.data * self.scale[self.columns[places]][block.col]

    def claimants(self, rows: Array) -> Array:
        """For each of these rows, about how many rare columns could fit it alone: the sum of its shares of their
        squares, each squared."""
        scale, ones = np.where(self.pivot.rare, self.scale, 0.0), np.ones(self.scale.size)
        parts = np.array_split(rows, 1 if sparse.issparse(self.X) else 1 + rows.size * scale.size // CHUNK)
        return np.hstack([(self.X[part] * scale) ** 4 @ ones for part in parts])

    def moves(self, steps: Array) -> Array:
        """How far each row of `steps`, on the scaled watched columns, moves the centred predictions."""
        coefs = steps * self.scale[self.columns]
        moves = coefs @ self._block.T
        moves -= (coefs @ self.mean[self.columns])[:, None]
        return moves

    def whitening(self, places: Array) -> Array:
        """The inverse Cholesky factor of the Gram matrix of the watched columns at these places."""
        gram = self.gram.take(places, axis=0).take(places, axis=1)
        gram.flat[:: places.size + 1] += 10 * _RIDGE
        factor, failed = lapack.dpotrf(gram.T, overwrite_a=True)
        return np.eye(places.size) if failed else lapack.dtrtri(factor, overwrite_c=True)[0]

    def leverages(self) -> tuple[Array, Array]:
        """Each row's weighted leverage on the watched columns, and a probe that guesses it for a new row.

        The probe is a random model, drawn so that its squared prediction is on average the leverage over its mean.
        """
        places = np.arange(0, self.columns.size, 1 + ROWS_A_DIRECTION * self.columns.size // (2 * self.y.size))
        columns, probe, norms = self.columns[places], np.zeros(self.mean.size + 1), np.zeros(self.y.size)
        if columns.size:
            whitening = self.whitening(places) * self.scale[columns, None]
            block, centre = (
                self._block if places.size == self.columns.size else self._block[:, places],
                self.mean[columns] @ whitening,
            )
            for start, stop in ranges(self.y.size, 1 + self.y.size * columns.size // CHUNK):
                white = block[start:stop] @ whitening - centre
                norms[start:stop] = np.einsum("ij,ij->i", white, white)
            probe[columns] = whitening @ _normal_draws()[: columns.size] * np.sqrt(self.n / columns.size)
            probe[-1] = -probe[:-1] @ self.mean
        return self.weights * (norms + 1 / self.n), probe


@cache
def _normal_draws() -> Array:
    return np.random.default_rng(0).standard_normal(MOST_WATCHED)
