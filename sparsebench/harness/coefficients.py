"""What a fitted model holds, however it is wrapped: its coefficients in X's units, and its iterations.

The coefficients are those that reproduce its predictions. So pipelines, searches, selectors and ensembles need no rule
of their own, and a `coef_` in other units is not mistaken for them.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline

from sparsebench.common import Array, Matrix

_ENTRIES = 4_000_000  # of the dense rows that are predicted at once
_PAIRS = 8  # of rows, between which a model is first tried for linearity
_AGREEMENT = 1e-4  # of the predictions' range; float32 arithmetic is well within it
# A probe lies this many times further out than the data, so that the intercept's rounding is lost beside its effect.
_PROBE_SCALE = 2.0**40
_BRANCHES = 8  # the parts into which a group of columns is split if it has any effect


def _nested(model: Any) -> Iterator[Any]:
    """The model, and then each final estimator inside the last."""
    while model is not None:
        yield model
        inner = (
            getattr(model, name) for name in ("best_estimator_", "regressor_", "estimator_") if hasattr(model, name)
        )
        model = model[-1] if isinstance(model, Pipeline) else next(inner, None)


def _first(model: Any, attribute: str) -> Any:
    return next((value for one in _nested(model) if (value := getattr(one, attribute, None)) is not None), None)


def iterations_of(model: Any) -> int | None:
    """The `n_iter_` of the model, or else of the final estimator inside it, if that is a single number."""
    n_iter = _first(model, "n_iter_")
    return int(np.ravel(n_iter)[0]) if n_iter is not None and np.size(n_iter) == 1 else None


def final_coefficients(model: Any) -> Array | None:
    """The `coef_` of the final estimator, whatever columns it was given."""
    coef = _first(model, "coef_")
    return None if coef is None else finite(coef, "coefficients")


def coefficients_of(model: Any, X: Matrix, of_counts: bool = False) -> Array | None:
    """The w for which `model.predict(X)` is `X @ w` plus a constant, or None if the model is not linear in X.

    For a classifier that is its `decision_function`. For a model `of_counts` it may be the predictions' logarithm.
    """
    if isinstance(model, DummyRegressor | DummyClassifier):
        return None  # the baseline that uses no features is not to be ranked as the sparsest fit
    own = finite(model.coef_, "coefficients") if np.size(getattr(model, "coef_", [])) == X.shape[1] else None
    if own is not None and type(model).__module__.startswith("sparsebench."):
        return own  # ours are in X's units, though some clip their predictions
    with suppress(Exception), np.errstate(all="ignore"):  # a model may refuse rows unlike those that it was fitted to
        linear = _from_predictions(getattr(model, "decision_function", model.predict), X, own)
        if linear is None and of_counts:
            return _from_predictions(lambda rows: np.log(model.predict(rows)), X, own)
        return linear
    return None


def selected_by(model: Any, coef: Array) -> Array:
    """The coefficients of the features that a model selects. A posterior mean is seldom zero, so there they are
    those that are more likely than not to have an effect."""
    chances = getattr(model, "inclusion_probability_", ())
    return np.where(np.asarray(chances) > 0.5, coef, 0.0) if np.shape(chances) == coef.shape else coef


def finite(values: Any, what: str) -> Array:
    """A solver's output as a flat array, or a ValueError that names it."""
    array = np.asarray(values, dtype=float).ravel()
    if not np.isfinite(array).all():
        raise ValueError(f"its {what} hold NaN or infinity")
    return array


def _from_predictions(output: Callable[[Matrix], Any], X: Matrix, own: Array | None) -> Array | None:
    def predict(rows: Matrix) -> Array:
        return finite(output(rows.copy()), "predictions")

    rows, eps = _some_rows(X), float(np.finfo(np.float32 if X.dtype == np.float32 else float).eps)
    if not _is_linear_between_rows(predict, rows, eps):
        return None
    predicted = predict(rows)

    def reproduces(coef: Array) -> bool:
        terms = abs(rows) @ np.abs(coef) + np.abs(predicted)
        return _is_negligible(np.ptp(predicted - rows @ coef), predicted, eps * terms.max())

    if own is not None and reproduces(own):
        return own
    coef = _probe(predict, X, float(np.abs(predicted).max()))
    return coef if reproduces(coef) else None


def _some_rows(X: Matrix) -> Matrix:
    """Evenly spaced rows in float64. All of a sparse X, since a few would leave most columns untried."""
    if sparse.issparse(X):
        return sparse.csr_matrix(X, dtype=float)
    wanted = max(2 * _PAIRS, _ENTRIES // X.shape[1])
    return np.array(X[:: max(X.shape[0] // wanted, 1)], dtype=float, order="C")


def _is_negligible(error: float, predicted: Array, rounding: float) -> bool:
    return bool(error <= _AGREEMENT * np.ptp(predicted) + 16 * rounding)


def _is_linear_between_rows(predict: Callable[[Matrix], Array], rows: Matrix, eps: float) -> bool:
    """Whether the prediction for a mixture of two rows is that mixture of their predictions."""
    pairs = max(min(_PAIRS, rows.shape[0] // 2), 1)
    first, second = rows[:pairs], rows[-pairs:]
    ends = np.array([predict(first), predict(second)])
    error = np.abs(predict(0.25 * first + 0.75 * second) - (0.25 * ends[0] + 0.75 * ends[1])).max()
    return _is_negligible(error, ends, eps * np.abs(ends).max())


def _probe(predict: Callable[[Matrix], Array], X: Matrix, size: float) -> Array:
    """Each column's effect on predictions of about this size. A group of columns that has none is dropped whole.

    So k non-zero coefficients take about k log d rows, and the rest are exactly zero.
    """
    d = X.shape[1]
    steps = _PROBE_SCALE * _column_sizes(X) * np.random.default_rng(0).uniform(1, 2, d)  # uneven, lest effects cancel
    try:
        intercept, as_dense = predict(sparse.csr_matrix((1, d)))[0], False
    except Exception:  # it does not take sparse rows, which are far cheaper
        intercept, as_dense = predict(np.zeros((1, d)))[0], True

    def effects(groups: list[Array]) -> Array:
        columns, starts = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
        probes = sparse.csr_matrix((steps[columns], columns, starts), shape=(len(groups), d))
        chunk = max(_ENTRIES // d, 1) if as_dense else len(groups)
        chunks = (probes[start : start + chunk] for start in range(0, len(groups), chunk))
        return np.concatenate([predict(rows.toarray() if as_dense else rows) for rows in chunks]) - intercept

    coef, groups, rounding = np.zeros(d), [np.arange(d)], _AGREEMENT * (size + abs(intercept))
    while groups:
        parts: list[Array] = []
        for group, effect in zip(groups, effects(groups), strict=True):
            if abs(effect) <= rounding:
                continue
            if group.size == 1:
                coef[group] = effect / steps[group]
            else:
                parts += np.array_split(group, min(_BRANCHES, group.size))
        groups = parts
    return coef


def _column_sizes(X: Matrix) -> Array:
    """The largest absolute value in each column, or 1 if it is empty."""
    if sparse.issparse(X):
        sizes = abs(sparse.csc_matrix(X)).max(axis=0).toarray().ravel()
    else:
        sizes = np.maximum(X.max(axis=0), -X.min(axis=0))
    return np.where(sizes > 0, sizes, 1).astype(float)
