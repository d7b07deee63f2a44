"""The field's standard simulations: those of Hastie, Tibshirani and Tibshirani (2020)."""

from typing import Any

import numpy as np

from sparsebench.problems.generator import Problem, make_problem

SETTINGS = {"low": (100, 10, 5), "medium": (500, 100, 5), "high-5": (50, 1000, 5), "high-10": (100, 1000, 10)}
SIGNALS: dict[str, dict[str, Any]] = {  # their types 1, 2, 3 and 5
    "spaced": {"layout": "spaced"},
    "first": {"layout": "first"},
    "falling": {"layout": "first", "signal": "linear", "amplitude": 10},
    "decaying": {"layout": "first", "signal": "decaying"},
}
CORRELATIONS = (0.0, 0.35, 0.7)
SNRS = np.geomspace(0.05, 6, 10).tolist()


def standard_problem(setting: str, signal: str, correlation: float, snr: float, seed: int) -> Problem:
    """One draw."""
    options = {"correlation": correlation, "snr": snr, "signs": "positive", **SIGNALS[signal]}
    return make_problem(*SETTINGS[setting], design="toeplitz", **options, random_state=seed)
