"""What every way of storing X offers: `Columns` for passes over all of it, and a `Block` for a few gathered columns."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from sparsebench.common import Array, Matrix
from sparsebench.engines.arrays import holds_integers
from sparsebench.engines.progress import count_pass
from sparsebench.engines.threads import over_range


class Scaling(NamedTuple):
    """What turns X into `A = root[:, None] * (X[rows] - offset) * scale`. `rows` is increasing."""

    rows: Array
    root: Array
    offset: Array
    scale: Array

    def on(self, part: slice) -> "Scaling":
        """That of `A[part]`."""
        return self._replace(rows=self.rows[part], root=self.root[part])

    def has_equal_weights(self) -> bool:
        """Whether all of `rows` weigh the same."""
        return bool(np.all(self.root == self.root[0]))


class Moments(NamedTuple):
    """Of each column of `source`, under some row weights. Without centring they are taken about an offset of 0."""

    source: "Columns"  # those that were asked, or a copy in which large means have been `removed`
    offset: Array
    variance: Array
    covariance: Array  # with y


class Block(ABC):
    """A growing copy of some columns: `A[:, columns].T = matrix - outer(shift, root)`. Products are in float64."""

    matrix: Matrix
    shift: Array

    @property
    def entries(self) -> int:
        """The numbers that it stores."""
        return int(self.matrix.size)

    @abstractmethod
    def extend(self, columns: Array) -> None:
        """Hold these columns, of which the first are those that it holds already."""

    @abstractmethod
    def products_from(self, first: int, out: Array) -> None:
        """`out = matrix[first:] @ matrix.T`."""

    @abstractmethod
    def times(self, vectors: Array) -> Array:
        """`vectors @ matrix.T`, for one vector or a row of them each."""

    @abstractmethod
    def fitted(self, w: Array) -> Array:
        """`w @ A[:, columns].T`, for one coefficient vector or a row of them each."""

    @abstractmethod
    def take(self, places: Array, rows: Array, out: Array) -> None:
        """`out = matrix[places][:, rows]`."""

    @abstractmethod
    def view(self, target: Array, w: Array) -> Any:
        """The least-squares problem at w, for coordinate descent: see `kernels/coordinates.py`."""


class Columns(ABC):
    """X alone: it knows nothing of y or of row weights, so any number of designs can share it."""

    is_sparse: bool

    def __init__(self, X: Matrix) -> None:
        self.X = X
        self.dtype: np.dtype[Any] = np.dtype(float) if holds_integers(X) else X.dtype  # that of coefficients
        self.n_rows, self.n_features = X.shape
        self.entries: int = X.size  # those that are stored
        self.removed: Array | float = 0.0  # from each column of the user's X, to give this one

    @abstractmethod
    def moments(self, share: Array, weighted_y: Array, centre: bool) -> Moments | None:
        """In one pass, under row weights `share` that sum to 1. None if X holds NaN, infinity, or overflows."""

    @abstractmethod
    def products(self, R: Array) -> Array:
        """`R @ X` in one pass, for whole batches of rows in R."""

    @abstractmethod
    def squares(self, R: Array, offset: Array) -> Array:
        """`R @ (X - offset)**2`, for whole batches of rows in R."""

    @abstractmethod
    def block(self, scaling: Scaling) -> Block:
        """An empty block, to gather columns of A in."""

    @abstractmethod
    def gram(self, scaling: Scaling, small_means: bool) -> Array:
        """`A.T @ A`. With `small_means`, centring after the product loses nothing."""

    def _pass(self, kernel: Any, *arguments: Any) -> None:
        """Run a kernel of `kernels/passes.py` over all columns."""
        count_pass()
        over_range(kernel, arguments, self.n_features, self.entries)


def centred_gram(block: Block, products: Array, root: Array) -> Array:
    """`A[:, columns].T @ A[:, columns]`, from `products = matrix @ matrix.T`."""
    if not block.shift.any():
        return products
    half = np.outer(block.shift, block.times(root) - block.shift / 2)
    return products - half - half.T
