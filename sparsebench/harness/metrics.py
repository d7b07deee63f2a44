"""Scores. They use NumPy alone, so that no solver grades itself."""

import numpy as np

from sparsebench.common import Array, Matrix

_NEGLIGIBLE = 1e-6  # a coefficient under this share of the largest counts as zero


def squared_error(coef: Array, truth: Array) -> float:
    """`|coef - truth|^2`."""
    return float(np.sum((coef - truth) ** 2))


def support_f1(coef: Array, truth: Array, noise_floor: float) -> float:
    """The F1 score of the support. Iterates are never exactly sparse, so entries count from half the floor."""
    found, wanted = np.abs(coef) > max(noise_floor / 2, _NEGLIGIBLE * np.abs(truth).max()), truth != 0
    total = found.sum() + wanted.sum()
    return float(2 * (found & wanted).sum() / total) if total else 1.0


def is_nonzero(coef: Array) -> Array:
    """Which coefficients are above a millionth of the largest."""
    return np.abs(coef) > _NEGLIGIBLE * np.abs(coef).max()


def support_scores(coef: Array, truth: Array) -> dict[str, float]:
    """The precision and recall of the coefficients that `is_nonzero`, and whether they are the true support.

    Selecting nothing has precision 0, unless there was nothing to find.
    """
    found, wanted = is_nonzero(coef), truth != 0
    hits, exact = int((found & wanted).sum()), int(np.array_equal(found, wanted))
    return {
        "precision": hits / int(found.sum()) if found.any() else float(exact),
        "recall": hits / int(wanted.sum()) if wanted.any() else 1.0,
        "exact_support": exact,
    }


def alpha_max(X: Matrix, y: Array, centre: bool = True) -> float:
    """The smallest alpha at which the Lasso is zero."""
    if centre:
        y = y - y.mean()
    return float(np.abs(y @ X).max() / len(y))


def fixed_alpha(X: Matrix, y: Array) -> float:
    """The alpha of the Lasso solvers that are not tuned."""
    return alpha_max(X, y) / 10 or 1.0


def relative_gap(X: Matrix, y: Array, coefs: Array, alphas: Array, centre: bool = True) -> float:
    """The Lasso's largest duality gap over the mean square of y, with a column of `coefs` for each alpha."""
    if centre:
        y = y - y.mean()
    residuals = y[:, None] - X @ coefs.astype(float)
    if centre:
        residuals -= residuals.mean(axis=0)
    penalties = len(y) * alphas
    scale = penalties / np.maximum(np.abs(X.T @ residuals).max(axis=0), penalties)
    primal = (residuals**2).sum(axis=0) / 2 + penalties * np.abs(coefs).sum(axis=0)
    dual = scale * (y @ residuals) - scale**2 * (residuals**2).sum(axis=0) / 2
    return float(max((primal - dual).max(), 0.0) / (y @ y or 1.0))
