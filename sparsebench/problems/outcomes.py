"""The kinds of outcome: drawing one from a linear predictor, and recognising one in a target."""

import numpy as np
from scipy.special import expit

from sparsebench.common import Array, check_choice

OUTCOMES = ("continuous", "binary", "count")
_LARGEST_LOG_COUNT = 40.0  # NumPy draws no Poisson count beyond about exp(43)


def draw_outcome(rng: np.random.Generator, eta: Array, outcome: str, noise: float) -> Array:
    """eta plus Gaussian noise, a 0 or 1 with the log odds eta, or a Poisson count with the mean exp(eta)."""
    if outcome == "continuous":
        return eta + noise * rng.standard_normal(eta.size)
    if outcome == "binary":
        return (rng.random(eta.size) < expit(eta)).astype(float)
    if eta.max(initial=0.0) > _LARGEST_LOG_COUNT:
        raise ValueError(f"A count would be about exp({eta.max():.0f}). Lower the amplitude, or give snr.")
    return rng.poisson(np.exp(eta)).astype(float)


def outcome_of(y: Array, given: str | None = None) -> str:
    """The kind that is given, once y is seen to allow it. Otherwise "binary" if y has two values."""
    n_values = np.unique(y).size
    if given is None:
        return "binary" if n_values == 2 else "continuous"
    check_choice("outcome", given, OUTCOMES)
    if given == "binary" and n_values != 2:
        raise ValueError(f"A binary outcome has two values, and the target has {n_values}.")
    if given == "count" and y.min() < 0:
        raise ValueError(f"A count is at least 0, and the target holds {y.min():g}.")
    return given


def describe_binary(y: Array) -> str:
    """The note that a target was recognised as binary."""
    return (
        f"The target has two values, {y.min():g} and {y.max():g}, so it is scored as a binary outcome, by deviance "
        'and AUC. The outcome "continuous" overrides that.'
    )
