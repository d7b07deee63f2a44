"""Sizes and places of the non-zero coefficients, and the noise scales that they are measured against.

The "spaced" and "first" layouts and the "linear" and "decaying" signals give the coefficients of Hastie, Tibshirani
and Tibshirani, "Best subset, forward stepwise or lasso?" (Statistical Science, 2020).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsebench.common import Array

_HALVINGS = np.finfo(float).nmant  # after so many, a coefficient is lost in the rounding of the largest


class Signal(NamedTuple):
    """`sizes(k, amplitude, floor, rng)` gives k positive sizes."""

    sizes: Callable[[int, float, float, np.random.Generator], Array]
    description: str
    needs_noise: bool = True
    has_tail: bool = False  # smaller coefficients follow the k


class Layout(NamedTuple):
    """`columns(d, k, rng)` gives k of d columns, in the order in which they take the signal's sizes."""

    columns: Callable[[int, int, np.random.Generator], Array]
    description: str


def noise_floor(n_samples: int, n_features: int, noise: float) -> float:
    """The size of the largest correlation between a column and pure noise."""
    return noise * float(np.sqrt(2 * np.log(2 * n_features) / n_samples))


def minimax_error(n_samples: int, n_features: int, n_nonzero: int, noise: float) -> float:
    """The minimax rate of the squared error, k sigma^2 ln(d) / n."""
    return n_nonzero * noise**2 * float(np.log(n_features)) / n_samples


def halving_tail(support: Array, n_features: int) -> tuple[Array, Array]:
    """The free columns after the support's last, going round to the first column, and the shares 1/2, 1/4, ..."""
    following = np.roll(np.arange(n_features), -1 - support.max())
    columns = following[~np.isin(following, support)][:_HALVINGS]
    return columns, 0.5 ** np.arange(1, columns.size + 1)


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
    "linear": Signal(
        lambda k, top, *_: np.linspace(top, top / 20, k), "evenly from amplitude to amplitude / 20", needs_noise=False
    ),
    "decaying": Signal(
        lambda k, top, *_: np.full(k, top),
        "all of size amplitude, then a halving tail outside the support",
        needs_noise=False,
        has_tail=True,
    ),
}

LAYOUTS = {
    "random": Layout(lambda d, k, rng: rng.choice(d, k, replace=False), "columns drawn by the seed"),
    "spaced": Layout(
        lambda d, k, _: np.linspace(1, d, k).round().astype(int) - 1, "evenly spaced from the first column to the last"
    ),
    "first": Layout(lambda d, k, _: np.arange(k), "the first columns"),
}
