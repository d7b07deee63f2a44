"""What the online estimators share: checking chunks, and `fit` as a fresh stream."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sparsebench.common import STORED_TYPES, Array, Matrix
from sparsebench.engines.arrays import is_moderate
from sparsebench.estimators.base import LinearRegressor
from sparsebench.estimators.inputs import validated
from sparsebench.estimators.parameters import check_parameters
from sparsebench.kernels.online.stream import SQUARED

_OPERATIONS_A_MINUTE = 4e11  # roughly, on one core


class OnlineRegressor(LinearRegressor):
    """A model that learns a chunk at a time, and is the same however the rows are chunked.

    Parameters
    ----------
    loss : {"squared_error", "pinball"}, default="squared_error"
        The square loss estimates the mean of y, and the pinball loss a quantile.
    quantile : float, default=0.5
        The quantile for the pinball loss, strictly between 0 and 1.

    Attributes
    ----------
    n_samples_seen_ : int
        The number of rows so far.
    n_iter_ : int
        The same as `n_samples_seen_`.
    """

    _state: Any
    _latest: list[tuple[Array, Any]]  # the estimate, once it has been asked for
    n_samples_seen_: int

    def _start(self, n_features: int) -> Any:
        """The state before any row."""
        raise NotImplementedError

    def _check_size(self, n_samples: int, n_features: int) -> None:
        """Refuse a stream that has grown too large."""

    def _operations(self, X: Matrix) -> float:
        """The arithmetic that these rows will take, if it is worth a warning when large."""
        return 0.0

    def _feed(self, X: Matrix, y: Array) -> None:
        raise NotImplementedError

    def _estimate(self) -> tuple[Array, Any]:
        raise NotImplementedError

    def _model(self) -> tuple[Array, Any]:
        if not self.__sklearn_is_fitted__():  # many times quicker than the check that words the error
            check_is_fitted(self)
        if not self._latest:
            self._latest.append(self._estimate())
        return self._latest[0]

    def _quantile(self) -> float:
        return float(self.quantile) if self.loss == "pinball" else SQUARED

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    @property
    def coef_(self) -> Array:  # type: ignore[override]
        """The coefficients, of shape (n_features,)."""
        return self._model()[0]

    @property
    def intercept_(self) -> float:  # type: ignore[override]
        """The intercept."""
        return float(self._model()[1])

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Forget everything, and learn from these rows in order."""
        self.__dict__.pop("_state", None)
        return self.partial_fit(X, y)

    def partial_fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Learn from the next rows: X of shape (n_samples, n_features) and y of shape (n_samples,).

        A chunk that is refused leaves the model as it was.
        """
        X, target = self._check_chunk(X, y)
        self._warn_if_slow(X)
        self._feed(X, target)
        self.n_samples_seen_ += target.size
        self.n_iter_ = self.n_samples_seen_
        return self

    def _warn_if_slow(self, X: Matrix) -> None:
        minutes = self._operations(X) / _OPERATIONS_A_MINUTE
        if minutes >= 1:
            warnings.warn(
                f"{type(self).__name__} will take about {np.ceil(minutes):.0f} minutes on {X.shape[0]:,} rows of "
                f"{X.shape[1]:,} columns, since each row updates every weight. OnlineSparseRegressor is faster, "
                "and a sparse row costs it only the stored entries.",
                stacklevel=3,
            )

    def _check_chunk(self, X: Any, y: Any) -> tuple[Matrix, Array]:
        first = not hasattr(self, "_state")
        if first:
            check_parameters(type(self).__name__, vars(self), **self._RANGES)
        if first or not self._is_plain(X, y):
            options = {"accept_sparse": "csr", "dtype": STORED_TYPES, "y_numeric": True, "ensure_all_finite": False}
            X, y = validated(self, X, y, reset=first, **options)
            y = np.ascontiguousarray(y, dtype=float)
        for name, values in ("X", X), ("y", y):
            if not is_moderate(values):
                raise ValueError(f"Input {name} contains NaN, infinity, or a value whose square overflows.")
        self._check_size(y.size + (0 if first else self.n_samples_seen_), X.shape[1])
        if first:
            self._state, self.n_samples_seen_ = self._start(X.shape[1]), 0
        self._latest = []
        return X, y

    def _is_plain(self, X: Any, y: Any) -> bool:
        """Whether scikit-learn's checks, which cost many times what one row does, have nothing to find."""
        arrays = type(X) is type(y) is np.ndarray and X.dtype in STORED_TYPES and y.dtype == np.float64
        shaped = arrays and y.ndim == 1 and y.size > 0 and X.shape == (y.size, self.n_features_in_)
        return shaped and y.flags.c_contiguous and not hasattr(self, "feature_names_in_")
