"""The folds of a cross-validation, as views of one shared working set."""

import numpy as np

from sparsebench.common import Array, Split
from sparsebench.engines.arrays import CHUNK
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.passes import centre_moments, copy_square

_ROWS_AT_ONCE = 128


class Fold:
    """One split of a design's rows, with the columns that it has asked for.

    A fold sees only its own columns: those that other folds chose were chosen with its held-out rows.
    `refresh` sets `gram` and `z`, the training problem, which is centred by the training means.
    """

    def __init__(self, shared: WorkingSet, split: Split | None) -> None:
        design = shared.design
        self.shared, self.own = shared, np.empty(0, np.int64)
        place = np.full(design.X.shape[0], -1)
        place[design.rows] = np.arange(design.rows.size)
        train, test = (design.rows, design.rows[:0]) if split is None else split
        train, self.test = (rows[rows >= 0] for rows in (place[train], place[test]))
        counts = np.bincount(train, minlength=design.rows.size)
        self._complementary = bool(np.all(counts + np.bincount(self.test, minlength=counts.size) == 1))
        self.weight = float(counts @ design.root**2)
        self.counts = counts.astype(np.min_scalar_type(counts.max()))
        self._test_weight = float(design.root[self.test] @ design.root[self.test])

    def _moments(self, rows: Array) -> Array:
        """All products, over these rows, of the own columns, y, and the constant."""
        p, design = self.own.size, self.shared.design
        ends = np.array([design.target[rows], design.root[rows]])
        if self.shared.design.is_sparse:
            part = self.shared.block[self.own][:, rows]
            return _bordered((part @ part.T).toarray(), ends @ part.T, ends)
        moments = np.zeros((p + 2, p + 2))
        step = max(CHUNK // (p + 2), 2 * p)
        for start in range(0, rows.size, step):
            some = rows[start : start + step]
            part = np.empty((p + 2, some.size))
            self.shared.take(self.own, some, part[:p])
            part[p:] = ends[:, start : start + step]
            moments += part @ part.T
        return moments

    def refresh(self, whole: Array) -> None:
        """Rebuild the training and held-out problems. `whole` is `whole_moments(shared)`."""
        p, self._held_out = self.own.size, self._moments(self.test)
        if self._complementary:
            index = np.append(self.own, [-2, -1])
            moments = square_of(whole, index)
            moments -= self._held_out
        else:
            moments = self._moments(np.repeat(np.arange(self.counts.size), self.counts))
        self._means = means = moments[-1, :-1] * (self.shared.design.fit_intercept / self.weight)
        self.gram, self.z = np.empty((p, p)), moments[p, :p] / self.weight - means[p] * means[:p]
        centre_moments(moments, 1 / self.weight, means, self.gram)

    def _residual_terms(self, coefs: Array, columns: Array) -> tuple[Array, Array]:
        """Each model's held-out residual as a combination of y, the constant and `columns`, and their moments."""
        terms = np.empty((len(coefs), columns.size + 2))
        terms[:, 0], terms[:, 1] = -1.0, self._means[-1] - coefs @ self._means[:-1]
        terms[:, 2:] = coefs.take(columns, axis=1)
        return terms, square_of(self._held_out, np.append([-2, -1], columns))

    def residual_products(self, coefs: Array) -> Array:
        """The mean product of the held-out residuals of each two rows of `coefs`."""
        terms, moments = self._residual_terms(coefs, np.flatnonzero(coefs.any(axis=0)))
        return terms @ moments @ terms.T / self._test_weight

    def losses(self, coefs: Array) -> Array:
        """The held-out mean squared error of each row of `coefs`."""
        # With the columns that most rows use first, a few rows of a path need only a corner of the moments.
        uses = coefs != 0
        counts = uses.sum(axis=0)
        order = np.argsort(-counts)[: np.count_nonzero(counts)]
        (terms, moments), squares = self._residual_terms(coefs, order), np.empty(len(coefs))
        for start in range(0, len(coefs), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            width = 3 + np.flatnonzero(uses[part].any(axis=0)[order]).max(initial=-1)
            some = terms[part, :width]
            squares[part] = np.einsum("ij,ij->i", some @ moments[:width, :width], some)
        return np.maximum(squares, 0.0) / self._test_weight

    def training_part(self, residual: Array) -> Array:
        """The vector whose product with a column is their covariance over the training rows."""
        design = self.shared.design
        share = self.counts / self.weight
        return share * (residual - design.fit_intercept * ((residual * share) @ design.root) * design.root)


def whole_moments(shared: WorkingSet) -> Array:
    """All products, over all rows, of the shared columns, y, and the constant."""
    ends = np.array([shared.design.target, shared.design.root])
    return _bordered(shared.products(), shared.times(ends), ends)


def square_of(matrix: Array, index: Array) -> Array:
    """`matrix[np.ix_(index, index)]`, several times faster."""
    out = np.empty((index.size, index.size))
    copy_square(matrix, index % len(matrix), out)
    return out


def _bordered(products: Array, border: Array, ends: Array) -> Array:
    return np.block([[products, border.T], [border, ends @ ends.T]])
