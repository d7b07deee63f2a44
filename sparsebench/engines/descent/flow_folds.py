"""The folds of a cross-validation, as views of one shared working set."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsebench.common import Array, Matrix, Split
from sparsebench.engines.arrays import CHUNK
from sparsebench.engines.covariates import whitening
from sparsebench.engines.working_set import WorkingSet
from sparsebench.kernels.cholesky import DEPENDENT
from sparsebench.kernels.descent.flow import training_gram
from sparsebench.kernels.passes import copy_square

_ROWS_AT_ONCE = 128


class WholeMoments(NamedTuple):
    """Products over all rows."""

    products: Array  # of the shared columns
    border: Array  # of y and of the constant, a row each, with the shared columns, y, and the constant


class Fold:
    """One split of a design's rows, with the columns that it has asked for.

    A fold sees only its own columns: those that other folds chose were chosen with its held-out rows.
    `refresh` sets `gram` and `z`, the training problem, which is centred by the training means.

    The first `n_covariates` shared columns are always fitted. y and the own columns then stand for their residuals
    from a regression on those, which is fitted on the training rows and applied to the held-out ones.
    """

    def __init__(self, shared: WorkingSet, split: Split | None, n_covariates: int = 0) -> None:
        design = shared.design
        self.shared, self.own = shared, np.empty(0, np.int64)
        self.covariates = np.arange(n_covariates)
        self.covariate_rank = 0
        self._known = np.empty((0, 0))  # the held-out products of the own columns at the last refresh
        self._slopes = np.zeros((n_covariates, 1))  # of each own column, and then of y, on the covariates
        place = np.full(design.X.shape[0], -1)
        place[design.rows] = np.arange(design.rows.size)
        train, test = (design.rows, design.rows[:0]) if split is None else split
        train, self.test = (rows[rows >= 0] for rows in (place[train], place[test]))
        counts = np.bincount(train, minlength=design.rows.size)
        self._complementary = bool(np.all(counts + np.bincount(self.test, minlength=counts.size) == 1))
        self.weight = float(counts @ design.root**2)
        self.counts = counts.astype(np.min_scalar_type(counts.max()))
        self._test_weight = float(design.root[self.test] @ design.root[self.test])

    def _moments(self, columns: Array, rows: Array, known: Array) -> Array:
        """All products, over these rows, of these shared columns, y, and the constant.

        `known` holds those of the first columns with each other.
        """
        old, moments = len(known), np.zeros((columns.size + 2, columns.size + 2))
        moments[:old, :old] = known
        for part in self._parts(columns, rows):
            fresh = part[old:]
            if sparse.issparse(part):
                (fresh @ part.T).toarray(out=moments[old:])
            else:
                moments[old:, :old] += fresh @ part[:old].T
                moments[old:, old:] += fresh @ fresh.T
        moments[:old, old:] = moments[old:, :old].T
        return moments

    def _parts(self, columns: Array, rows: Array) -> Iterator[Matrix]:
        """These shared columns, y, and the constant, a row each: if X is dense, on some of `rows` at a time."""
        p, design = columns.size, self.shared.design
        ends = np.array([design.target[rows], design.root[rows]])
        if design.is_sparse:
            yield sparse.vstack([self.shared.block[columns][:, rows], sparse.csr_array(ends)], format="csr")
            return
        step = max(CHUNK // (p + 2), 2 * p)
        for start in range(0, rows.size, step):
            some = rows[start : start + step]
            part = np.empty((p + 2, some.size))
            self.shared.take(columns, some, part[:p])
            part[p:] = ends[:, start : start + step]
            yield part

    def refresh(self, whole: WholeMoments) -> None:
        """Rebuild the training and held-out problems, after columns have been appended to `own`."""
        columns = np.append(self.own, self.covariates)
        p, self._held_out = columns.size, self._moments(columns, self.test, self._known)
        left_out, self._known = self._held_out, self._held_out[: self.own.size, : self.own.size]
        if not self._complementary:  # the training rows are not just the others, so take their products directly
            train = self._moments(columns, np.repeat(np.arange(self.counts.size), self.counts), np.empty((0, 0)))
            whole, columns, left_out = WholeMoments(train, train[-2:]), np.arange(p), np.zeros(train.shape)
        with_y, sums = whole.border[:, np.append(columns, [-2, -1])] - left_out[-2:]
        self._means = means = sums[:-1] * (1 / self.weight if self.shared.design.fit_intercept else 0.0)
        self.gram, self.z = np.empty((p, p)), with_y[:p] / self.weight - means[p] * means[:p]
        training_gram(whole.products, columns, left_out, 1 / self.weight, means, self.gram)
        if self.covariates.size:
            self._eliminate_covariates()

    def _eliminate_covariates(self) -> None:
        """Replace y and the own columns by their residuals, in the training problem and the held-out moments."""
        p, end = self.own.size, len(self.gram)
        basis = whitening(self.gram[p:, p:])
        explained = basis.T @ np.column_stack([self.gram[p:, :p], self.z[p:]])
        self._slopes, self.covariate_rank = basis @ explained, basis.shape[1]
        of_columns, of_y = explained[:, :p], explained[:, p]
        self.gram, self.z = self.gram[:p, :p] - of_columns.T @ of_columns, self.z[:p] - of_y @ of_columns
        spanned = self.gram.diagonal() <= DEPENDENT  # what is left of these columns is rounding
        self.gram[spanned], self.gram[:, spanned], self.z[spanned] = 0.0, 0.0, 0.0

        kept = np.append(np.arange(p), [end, end + 1])
        self._means = self._means[kept[:-1]] - self._means[p:end] @ self._slopes
        slopes, held_out = np.pad(self._slopes, ((0, 0), (0, 1))), self._held_out  # the constant stays as it is
        half = slopes.T @ (held_out[p:end, kept] - held_out[p:end, p:end] @ slopes / 2)
        self._held_out = square_of(held_out, kept) - half - half.T

    def with_covariates(self, w: Array) -> Array:
        """Coefficients of the own columns, or rows of them, followed by the covariates' that go with them."""
        if not self.covariates.size:
            return w
        return np.concatenate([w, self._slopes[:, -1] - w @ self._slopes[:, :-1].T], axis=-1)

    def on_shared_columns(self, w: Array) -> Array:
        """The coefficients of all shared columns, given those of the own ones."""
        whole = np.zeros(self.shared.size)
        whole[np.append(self.own, self.covariates)] = self.with_covariates(w)
        return whole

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
        if design.fit_intercept:
            residual = residual - ((residual * share) @ design.root) * design.root
        return share * residual


def whole_moments(shared: WorkingSet) -> WholeMoments:
    """Those of the shared set as it now is."""
    ends = np.array([shared.design.target, shared.design.root])
    return WholeMoments(shared.products(), np.hstack([shared.times(ends), ends @ ends.T]))


def square_of(matrix: Array, index: Array) -> Array:
    """`matrix[np.ix_(index, index)]`, several times faster."""
    out = np.empty((index.size, index.size))
    copy_square(matrix, index % len(matrix), out)
    return out
