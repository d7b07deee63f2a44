"""The one seeded generator behind every study and benchmark."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from sparsebench.common import Array, Matrix, check_choice
from sparsebench.problems.designs import DESIGNS
from sparsebench.problems.signals import SIGNALS, minimax_error, noise_floor

# X, the test rows and one solver's own copy must fit together.
_COPIES = 3


@dataclass(frozen=True, eq=False)
class Problem:
    """`y = X @ coef + noise * N(0, 1)`, and the distribution that it was drawn from."""

    X: Matrix = field(repr=False)
    y: Array = field(repr=False)
    coef: Array = field(repr=False)
    design: str
    parameter: float
    noise: float
    seed: int

    @property
    def support(self) -> Array:
        """Indices of the non-zero coefficients."""
        return np.flatnonzero(self.coef)

    @property
    def noise_floor(self) -> float:
        """`noise * sqrt(2 ln(2d) / n)`: smaller coefficients cannot be told from noise."""
        n, d = self.X.shape
        return noise_floor(n, d, self.noise)

    @property
    def minimax_error(self) -> float:
        """`k noise^2 ln(d) / n`, the squared error that an optimal method reaches."""
        n, d = self.X.shape
        return minimax_error(n, d, self.support.size, self.noise)

    def test_rows(self, n_samples: int = 1000) -> tuple[Matrix, Array]:
        """Fresh rows from the same distribution; every call gives the same ones."""
        rng = np.random.default_rng([self.seed, 2])
        return _draw(rng, n_samples, self.coef, self.design, self.parameter, self.noise)

    def stream(self, n_samples: int, chunk_size: int = 1000) -> Iterator[tuple[Matrix, Array]]:
        """Fresh rows in chunks, with one chunk in memory at a time. The same chunk size gives the same rows."""
        _check_count("chunk_size", chunk_size, 1)
        rng = np.random.default_rng([self.seed, 3])
        for start in range(0, n_samples, chunk_size):
            yield _draw(rng, min(chunk_size, n_samples - start), self.coef, self.design, self.parameter, self.noise)

    def excess_risk(self, coef: ArrayLike, intercept: ArrayLike = 0.0, quantile: float | None = None) -> Any:
        """The expected loss on a new row over the least possible, for one model or a row of them each.

        It is exact, for the square loss or, given a `quantile`, for the pinball loss on a Gaussian design.
        """
        variance, level = DESIGNS[self.design].variance(coef - self.coef, self.parameter), np.asarray(intercept)
        if quantile is None:
            return variance + level**2
        if self.design in ("rademacher", "sparse"):
            raise ValueError(f"The pinball risk is exact only for Gaussian rows, not for the {self.design} design.")
        spread = np.sqrt(self.noise**2 + variance + 1e-300)
        heights = spread * np.exp(-((level / spread) ** 2) / 2) - self.noise * np.exp(-(ndtri(quantile) ** 2) / 2)
        return heights / np.sqrt(2 * np.pi) + level * (ndtr(level / spread) - quantile)


def make_problem(
    n_samples: int,
    n_features: int,
    n_nonzero: int,
    *,
    design: str = "gaussian",
    correlation: float | None = None,
    density: float | None = None,
    signal: str | ArrayLike = "equal",
    amplitude: float = 1.0,
    signs: str = "mixed",
    noise: float = 1.0,
    random_state: int | None = 0,
) -> Problem:
    """Draw a sparse regression problem.

    Parameters
    ----------
    n_samples, n_features, n_nonzero : int
        The shape of X and the number of non-zero coefficients, which are placed at random.
    design : {"gaussian", "rademacher", "toeplitz", "equicorrelated", "blocks", "sparse"}
        The distribution of a row. Columns have mean 0 and variance 1.
    correlation : float in [0, 1), optional
        For "toeplitz" (default 0.6), "equicorrelated" (0.5) and "blocks" (0.95).
    density : float in (0, 1], optional
        The share of stored entries, for "sparse" (default 0.01).
    signal : {"equal", "geometric", "mixed", "floor", "spike", "normal"} or array of shape (n_nonzero,)
        The sizes of the non-zero coefficients.
    amplitude : float
        The largest size; for "floor", the size in units of the noise floor; for "normal", the l1 norm.
    signs : {"mixed", "positive"}
        With "mixed", half of the coefficients are negated.
    noise : float
        The standard deviation of the Gaussian noise.
    random_state : int or None
        The seed. The support and signs do not depend on `n_samples`. None draws a new seed.

    Examples
    --------
    >>> problem = make_problem(100, 500, 4, design="toeplitz", correlation=0.8)
    >>> problem.X.shape, problem.support.size
    ((100, 500), 4)
    """
    seed = int(np.random.default_rng().integers(2**63)) if random_state is None else random_state
    _check_count("random_state", seed, 0)
    parameter, sizes = check_problem(
        n_samples, n_features, n_nonzero, design, correlation, density, signal, amplitude, signs, noise, seed
    )
    rng = np.random.default_rng([seed, 0])
    coef = np.zeros(n_features)
    support = rng.choice(n_features, n_nonzero, replace=False)
    coef[support] = sizes * (rng.permutation((-1.0) ** np.arange(n_nonzero)) if signs == "mixed" else 1)
    X, y = _draw(np.random.default_rng([seed, 1]), n_samples, coef, design, parameter, noise)
    return Problem(X, y, coef, design, parameter, noise, seed)


def check_problem(
    n_samples: int,
    n_features: int,
    n_nonzero: int,
    design: str = "gaussian",
    correlation: float | None = None,
    density: float | None = None,
    signal: str | ArrayLike = "equal",
    amplitude: float = 1.0,
    signs: str = "mixed",
    noise: float = 1.0,
    seed: int = 0,
) -> tuple[float, Array]:
    """Refuse impossible arguments, without drawing. Returns the design's parameter and the signal's sizes."""
    _check_count("n_samples", n_samples, 1)
    _check_count("n_features", n_features, 1)
    _check_count("n_nonzero", n_nonzero, 0)
    if n_nonzero > n_features:
        raise ValueError(f"n_nonzero ({n_nonzero}) cannot exceed n_features ({n_features}).")
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise must be a finite standard deviation of at least 0, got {noise!r}.")
    check_choice("signs", signs, ("mixed", "positive"))
    parameter = _design_parameter(design, correlation, density)
    entries = int(n_samples) * int(n_features) * (2 * parameter if design == "sparse" else 1)
    _check_memory(8 * (entries + n_samples + n_features), n_samples, n_features)
    return parameter, _sizes(signal, n_nonzero, amplitude, noise_floor(n_samples, n_features, noise), seed)


def _check_count(name: str, count: int, least: int) -> None:
    if not isinstance(count, Integral) or int(count) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, got {count!r}.")


def _draw(
    rng: np.random.Generator, n: int, coef: Array, design: str, parameter: float, noise: float
) -> tuple[Matrix, Array]:
    X = DESIGNS[design].draw(rng, n, coef.size, parameter)
    return X, X @ coef + noise * rng.standard_normal(n)


def _design_parameter(design: str, correlation: float | None, density: float | None) -> float:
    check_choice("design", design, DESIGNS)
    if correlation is not None and not 0 <= correlation < 1:
        raise ValueError(f"correlation must be in [0, 1), got {correlation!r}.")
    if density is not None and not 0 < density <= 1:
        raise ValueError(f"density must be in (0, 1], got {density!r}.")
    given = {"correlation": correlation, "density": density}
    value = given.pop(DESIGNS[design].parameter, None)
    for name, unused in given.items():
        if unused:
            takers = ", ".join(key for key, entry in DESIGNS.items() if entry.parameter == name)
            raise ValueError(f"The {design} design takes no {name}; these do: {takers}.")
    return DESIGNS[design].default if value is None else value


def _sizes(signal: str | ArrayLike, k: int, amplitude: float, floor: float, seed: int) -> Array:
    if not isinstance(signal, str):
        sizes = np.asarray(signal, dtype=float)
        if sizes.shape != (k,) or not np.all(np.isfinite(sizes) & (sizes != 0)):
            raise ValueError(f"signal must hold n_nonzero ({k}) finite, non-zero sizes.")
        return sizes
    check_choice("signal", signal, SIGNALS)
    if not 0 < amplitude < np.inf:
        raise ValueError(f"amplitude must be positive and finite, got {amplitude!r}.")
    if SIGNALS[signal].needs_noise and floor == 0:
        raise ValueError(f"The {signal} signal is sized by the noise floor, so noise must be positive.")
    return SIGNALS[signal].sizes(k, amplitude, floor, np.random.default_rng([seed, 4]))


def _check_memory(n_bytes: float, n: int, d: int) -> None:
    available = psutil.virtual_memory().available
    if _COPIES * n_bytes > available:
        raise ValueError(
            f"A {n:,} x {d:,} problem needs {_COPIES * n_bytes / 1e9:,.1f} GB of memory "
            f"({_COPIES} copies of X), and {available / 1e9:,.1f} GB is available."
        )
