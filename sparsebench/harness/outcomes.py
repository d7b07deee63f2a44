"""Scores on test rows, for each kind of outcome. Like `metrics`, they use none of our solvers."""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special
from sklearn.metrics import roc_auc_score

from sparsebench.common import Array, Matrix
from sparsebench.harness.coefficients import finite

_CLIP = 1e-6  # predicted means are kept this far inside their range, so that each row's deviance is finite


class Scores(NamedTuple):
    """Each measure's loss on every row, and the measures that are no mean of rows."""

    by_row: dict[str, Array]
    whole: dict[str, float]
    pairs: tuple[Array, Array] | None = None  # y and its predicted mean; for a binary outcome, as 0 or 1 and a chance


def deviances(y: Array, mean: Array, outcome: str) -> Array:
    """Of each row. A binary y is 0 or 1."""
    halves = special.kl_div(y, mean)
    return 2 * (halves + special.kl_div(1 - y, 1 - mean) if outcome == "binary" else halves)


def score_numbers(model: Any, X: Matrix, y: Array, outcome: str) -> Scores:
    """A regressor on a continuous outcome or a count."""
    mean = finite(model.predict(X), "predictions").reshape(y.shape)
    by_row = {"test_mse": (mean - y) ** 2}
    if outcome == "count":
        by_row["test_deviance"] = deviances(y, np.maximum(mean, _CLIP), outcome)
    return Scores(by_row, {}, (y, mean))


def score_classes(model: Any, X: Matrix, y: Array, levels: tuple[float, float], is_classifier: bool) -> Scores:
    """A classifier that was fitted to 0 and 1, or a regressor that was fitted to the two `levels` of y.

    A classifier without probabilities has only an AUC.
    """
    low, high = levels
    is_high, chance = (y == high).astype(float), None
    if not is_classifier:
        chance = (finite(model.predict(X), "predictions") - low) / (high - low)
    elif hasattr(model, "predict_proba"):
        chance = finite(np.asarray(model.predict_proba(X))[:, -1], "probabilities")
    order = finite(getattr(model, "decision_function", model.predict)(X), "predictions") if chance is None else chance
    whole = {"test_auc": float(roc_auc_score(is_high, order))} if np.ptp(is_high) else {}
    if chance is None:
        return Scores({}, whole)
    deviance = deviances(is_high, np.clip(chance, _CLIP, 1 - _CLIP), "binary")
    return Scores(
        {"test_mse": ((chance - is_high) * (high - low)) ** 2, "test_deviance": deviance}, whole, (is_high, chance)
    )


def generalised_gap(X: Matrix, y: Array, coefs: Array, alphas: Array, outcome: str) -> float:
    """The largest duality gap of l1-penalised logistic or Poisson models, over the null deviance.

    `coefs` has a column for each alpha. Each model is given its best intercept, which a dual point needs.
    """
    etas = X @ coefs.astype(float)
    means = _at_best_intercepts(etas, y, outcome)
    residuals = y[:, None] - means
    scale = alphas / np.maximum(np.abs(X.T @ residuals).max(axis=0) / y.size, alphas)
    penalty = alphas * np.abs(coefs).sum(axis=0) - scale * np.mean(residuals * etas, axis=0)
    gaps = penalty + deviances(y[:, None] - scale * residuals, means, outcome).mean(axis=0) / 2
    return float(gaps.max() / deviances(y, np.full(y.size, y.mean()), outcome).mean())


def _at_best_intercepts(etas: Array, y: Array, outcome: str) -> Array:
    if outcome == "count":
        return y.sum() * special.softmax(etas, axis=0)

    def best(eta: Array) -> float:
        centre = special.logit(y.mean())
        ends = centre - eta.max() - 1, centre - eta.min() + 1
        return float(optimize.brentq(lambda shift: special.expit(eta + shift).mean() - y.mean(), *ends))

    return np.clip(special.expit(etas + [best(eta) for eta in np.ascontiguousarray(etas.T)]), 1e-300, 1 - 1e-16)
