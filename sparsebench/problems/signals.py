"""Sizes of the non-zero coefficients, and the noise scales that they are measured against."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsebench.common import Array


class Signal(NamedTuple):
    """`sizes(k, amplitude, floor, rng)` gives k positive sizes."""

    sizes: Callable[[int, float, float, np.random.Generator], Array]
    description: str
    needs_noise: bool = True


def noise_floor(n_samples: int, n_features: int, noise: float) -> float:
    """The size of the largest correlation between a column and pure noise."""
    return noise * float(np.sqrt(2 * np.log(2 * n_features) / n_samples))


def minimax_error(n_samples: int, n_features: int, n_nonzero: int, noise: float) -> float:
    """The minimax rate of the squared error, k sigma^2 ln(d) / n."""
    return n_nonzero * noise**2 * float(np.log(n_features)) / n_samples


def _normal(k: int, total: float, _: float, rng: np.random.Generator) -> Array:
    sizes = np.abs(rng.standard_normal(k))
    return sizes * (total / sizes.sum()) if k else sizes


SIGNALS = {
    "normal": Signal(_normal, "Gaussian draws, scaled to an l1 norm of amplitude", needs_noise=False),
    "equal": Signal(lambda k, top, *_: np.full(k, top), "all of size amplitude", needs_noise=False),
    "geometric": Signal(lambda k, top, *_: top * 0.5 ** np.arange(k), "halving from amplitude", needs_noise=False),
    "mixed": Signal(
        lambda k, top, floor, _: np.geomspace(top, floor, k), "geometric from amplitude to the noise floor"
    ),
    "floor": Signal(lambda k, top, floor, _: np.full(k, top * floor), "all at amplitude times the noise floor"),
    "spike": Signal(
        lambda k, top, floor, _: np.where(np.arange(k) == 0, top, 4 * floor),
        "one of size amplitude, the rest at 4 times the noise floor",
    ),
}
