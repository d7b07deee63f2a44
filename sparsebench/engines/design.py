"""The weighted least-squares problem over some columns: rows weighted, columns centred and scaled, X not copied."""

from copy import copy
from functools import cached_property
from typing import Any, cast

import numpy as np

from sparsebench.common import Array, Matrix
from sparsebench.engines.columns.dense import DenseColumns
from sparsebench.engines.columns.interface import Columns, Scaling
from sparsebench.engines.columns.sparse import SparseColumns
from sparsebench.engines.predict import linear_product
from sparsebench.engines.progress import count_pass
from sparsebench.engines.ranks import rank_rows
from sparsebench.kernels.passes import centre_products, whole_batches


class Design:
    """The problem `|target - A w|^2`, where `A = root[:, None] * (X[rows] - offset) * scale`.

    `root**2` is the row weights, which sum to 1, and `rows` lists those that are not zero. A column whose
    values are all equal has a scale of 0. `z` is `target @ A`, and `norms` the squared length of each column of A.
    Making one takes a pass over X. If that finds a NaN or an infinity, `finite` is False and nothing else may be used.
    """

    def __init__(self, source: Columns, y: Array, weight: Array, fit_intercept: bool, standardize: bool) -> None:
        self.y, self.fit_intercept = y, fit_intercept
        self.n_features, self.entries = source.n_features, source.entries
        self.is_sparse, self.dtype = source.is_sparse, source.dtype
        share, heaviest = weight / weight.sum(), int(np.argmax(weight))
        self.y_offset = y[heaviest] + share @ (y - y[heaviest]) if fit_intercept else 0.0
        self._set_rows(weight)

        moments = source.moments(share, share * (y - self.y_offset), centre=fit_intercept)
        self.finite = moments is not None
        if moments is None:
            return
        self.source, self.offset, self._moments = moments.source, moments.offset, moments
        varies = moments.variance > 0
        unit = np.sqrt(np.where(varies, moments.variance, 1.0)) if standardize else 1.0
        self._set_scale(np.where(varies, 1 / unit, 0.0))

    def _set_rows(self, weight: Array) -> None:
        self.rows = np.flatnonzero(weight)
        self.root = np.sqrt(weight[self.rows] / weight.sum())
        self.target = self.root * (self.y[self.rows] - self.y_offset)
        self.null = float(self.target @ self.target)
        self.__dict__.pop("ranks", None)

    def _set_scale(self, scale: Array) -> None:
        self.scale = scale
        self.norms = self._moments.variance * scale**2
        self.z = self._moments.covariance * scale

    def reweighted(self, y: Array, weight: Array) -> "Design":
        """The problem with other targets and weights, centred afresh. It keeps the scales, so w keeps its meaning."""
        other = Design(self.source, y, weight, self.fit_intercept, standardize=False)
        if other.finite:
            other._set_scale(other.scale * self.scale)
        return other

    def without(self, columns: Array) -> "Design":
        """The problem in which these columns have a scale of 0, so that no solver uses them."""
        other, scale = copy(self), self.scale.copy()
        scale[columns] = 0.0
        other._set_scale(scale)
        return other

    def on_rows(self, weight: Array) -> "Design":
        """Other rows under the same offsets and scales, for scoring. It has no `z` and no `norms`."""
        other = copy(self)
        other._set_rows(weight)
        del other.z, other.norms
        return other

    @property
    def X(self) -> Matrix:
        """As it is stored. See `dtype` for the type to compute in."""
        return self.source.X

    @property
    def scaling(self) -> Scaling:
        """What turns X into A."""
        return Scaling(self.rows, self.root, self.offset, self.scale)

    @property
    def has_small_means(self) -> bool:
        """Whether no column's offset exceeds its standard deviation."""
        return bool(np.all((self.offset**2 <= self._moments.variance) | (self.scale == 0)))

    @cached_property
    def ranks(self) -> Array:
        """The place of each of `rows` in an order that depends on their content alone; copies share one."""
        return rank_rows(self.y[self.rows], self.root, self._marginal_fit)

    @property
    def n_samples(self) -> int:
        """The number of observations: neither a weight nor a copy of a row adds to the evidence."""
        return int(self.ranks.max()) + 1

    @property
    def effective_rows(self) -> float:
        """The number of equally weighted rows whose mean is as precise (Kish's formula). Copies count as one row."""
        return float(1 / np.sum(np.bincount(self.ranks, self.root**2) ** 2))

    def _marginal_fit(self) -> Array:
        """The sum of every column's own least-squares fit, which no order or unit of the columns changes."""
        variance, covariance = self._moments.variance, self._moments.covariance
        coef = np.divide(covariance, variance, out=np.zeros(variance.size), where=variance > 0)
        count_pass()
        return linear_product(self.X, coef)[self.rows] - np.sum(coef * self.offset)

    def correlate(self, residuals: Array) -> Array:
        """`residuals @ A`, for a few residuals in one pass over X."""
        R = self._batches(residuals * self.root)
        products = self.source.products(R)[: len(residuals)]
        centre_products(R, self.offset, self.scale, products)
        return products

    def sum_squares(self, counts: Array) -> Array:
        """`counts @ A**2`, in one pass over X if each row has a non-zero count only once."""
        squares = self.source.squares(self._batches(counts * self.root**2), self.offset)[: len(counts)]
        squares *= self.scale**2
        return squares

    def _batches(self, vectors: Array) -> Array:
        """The vectors on all rows of X, padded to whole batches."""
        R = np.zeros((whole_batches(len(vectors)), self.source.n_rows))
        R[: len(vectors), self.rows if self.rows.size < R.shape[1] else slice(None)] = vectors
        return R

    def copy_columns(self, columns: Array, out: Array) -> Array:
        """Fill `out` with `A[:, columns].T`, for dense X."""
        return cast(DenseColumns, self.source).copy_columns(self.scaling, columns, out)

    def copy_rows(self, out: Array, part: slice = slice(None)) -> Array:
        """Fill `out` with `A[part]`, for dense X."""
        return cast(DenseColumns, self.source).copy_rows(self.scaling.on(part), out)

    def sparse_columns(self, columns: Array) -> tuple[Matrix, Array]:
        """For sparse X, `(B, shift)` such that `A[:, columns].T = B - outer(shift, root)`, with B in CSR."""
        return cast(SparseColumns, self.source).gather(self.scaling, columns)

    @property
    def means(self) -> Array:
        """Those of the user's columns, or zeros without an intercept."""
        return self.offset + self.source.removed

    def intercept(self, coef: Array) -> Any:
        """The intercept that goes with `coef = w * scale`."""
        return self.y_offset - np.sum(coef * self.means)  # a BLAS call would wake its threads
