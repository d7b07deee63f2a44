"""The one seeded generator behind every study and benchmark."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import ndtr, ndtri

from sparsebench.common import Array, Matrix, check_choice
from sparsebench.problems.designs import DESIGNS
from sparsebench.problems.outcomes import OUTCOMES, draw_outcome
from sparsebench.problems.population import Population, check_matrix, forget_scan, sample_population
from sparsebench.problems.signals import LAYOUTS, SIGNALS, halving_tail, minimax_error, noise_floor

# X, the test rows and one solver's own copy must fit together.
_COPIES = 3
# A signal with less than this share of its variance on independent columns has cancelled, up to rounding.
_CANCELLED = 1e-20


@dataclass(frozen=True, eq=False)
class Problem:
    """`y = X @ coef + noise * N(0, 1)`, and the distribution that it was drawn from.

    For another `outcome`, `X @ coef` is the log odds or the log mean, `noise` is 1, and risks are those of `X @ coef`.
    `make_problem` makes one.

    Attributes
    ----------
    X : {ndarray, sparse array} of shape (n_samples, n_features)
        The design.
    y : ndarray of shape (n_samples,)
        The target.
    coef : ndarray of shape (n_features,)
        The true coefficients.
    design : str
        The name of the rows' distribution, or "data".
    parameter : float
        Its correlation or density, if it has one.
    noise : float
        The standard deviation of the noise.
    seed : int
        The seed of this draw, and of its fresh rows.
    n_nonzero : int
        The number of planted coefficients.
    population : Population, default=None
        For a design from data, all of its rows.
    outcome : {"continuous", "binary", "count"}, default="continuous"
        The kind of y.

    Examples
    --------
    >>> problem = make_problem(100, 500, 4)
    >>> X, y = problem.test_rows(10)
    >>> X.shape, float(problem.relative_risk(problem.coef / 2))
    ((10, 500), 0.25)
    """

    X: Matrix = field(repr=False)
    y: Array = field(repr=False)
    coef: Array = field(repr=False)
    design: str
    parameter: float
    noise: float
    seed: int
    n_nonzero: int
    population: Population | None = field(default=None, repr=False)  # for a design from the user's data
    outcome: str = "continuous"

    @property
    def support(self) -> Array:
        """Indices of the `n_nonzero` planted coefficients. The tail of a "decaying" signal is not among them."""
        nonzero = np.flatnonzero(self.coef)
        return np.sort(nonzero[np.argsort(-np.abs(self.coef[nonzero]))[: self.n_nonzero]])

    @property
    def snr(self) -> float:
        """The population variance of `x @ coef` over the variance of the noise; infinite without noise."""
        return float(self._moments(self.coef)[1] / self.noise**2) if self.noise else np.inf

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
        """Fresh rows from the same distribution; every call gives the same ones.

        A design from data gives at most the rows that X left over, or X's own with fresh noise if it left none.
        """
        rng = np.random.default_rng([self.seed, 2])
        if self.population is None:
            return self._draw(rng, n_samples)
        X = self.population.X[self.population.held_out[:n_samples]]
        return X, draw_outcome(rng, X @ self.coef, self.outcome, self.noise)

    def stream(self, n_samples: int, chunk_size: int = 1000) -> Iterator[tuple[Matrix, Array]]:
        """Fresh rows in chunks, with one chunk in memory at a time. The same chunk size gives the same rows.

        A design from data draws from all of its rows with replacement, and adds fresh noise.
        """
        _check_count("chunk_size", chunk_size, 1)
        rng = np.random.default_rng([self.seed, 3])
        for start in range(0, n_samples, chunk_size):
            yield self._draw(rng, min(chunk_size, n_samples - start))

    def relative_risk(self, coef: ArrayLike) -> Any:
        """`(w - b)' S (w - b) / b' S b`, with b the truth and S the rows' covariance, for one w or a row of them each.

        It is 0 for the truth and 1 for all zeros, and NaN if there is no signal.
        """
        return self._moments(coef - self.coef)[1] / (self._moments(self.coef)[1] or np.nan)

    def excess_risk(self, coef: ArrayLike, intercept: ArrayLike = 0.0, quantile: float | None = None) -> Any:
        """The expected loss on a new row over the least possible, for one model or a row of them each.

        It is exact, for the square loss or, given a `quantile`, for the pinball loss on a Gaussian design.
        For a design from data, the new row is any one of the data's.
        """
        mean, variance = self._moments(coef - self.coef)
        level = mean + np.asarray(intercept)
        if quantile is None:
            return variance + level**2
        if self.design in ("rademacher", "sparse", "data"):
            raise ValueError(f"The pinball risk is exact only for Gaussian rows, not for the {self.design} design.")
        spread = np.sqrt(self.noise**2 + variance + 1e-300)
        heights = spread * np.exp(-((level / spread) ** 2) / 2) - self.noise * np.exp(-(ndtri(quantile) ** 2) / 2)
        return heights / np.sqrt(2 * np.pi) + level * (ndtr(level / spread) - quantile)

    def _moments(self, w: ArrayLike) -> tuple[Any, Any]:
        return _moments(np.asarray(w), self.design, self.parameter, self.population)

    def _draw(self, rng: np.random.Generator, n: int) -> tuple[Matrix, Array]:
        if self.population is None:
            X = DESIGNS[self.design].draw(rng, n, self.coef.size, self.parameter)
        else:
            X = self.population.X[rng.integers(self.population.X.shape[0], size=n)]
        return X, draw_outcome(rng, X @ self.coef, self.outcome, self.noise)


def make_problem(
    n_samples: int,
    n_features: int,
    n_nonzero: int,
    *,
    design: str | Matrix = "gaussian",
    correlation: float | None = None,
    density: float | None = None,
    signal: str | ArrayLike = "equal",
    amplitude: float = 1.0,
    signs: str = "mixed",
    layout: str = "random",
    noise: float | None = None,
    snr: float | None = None,
    outcome: str = "continuous",
    random_state: int | None = 0,
) -> Problem:
    """Draw a sparse regression problem.

    Parameters
    ----------
    n_samples : int
        The rows of X.
    n_features : int
        The columns of X.
    n_nonzero : int
        The number of non-zero coefficients.
    design : str or matrix, default="gaussian"
        The distribution of a row: "gaussian", "rademacher", "toeplitz", "equicorrelated", "blocks" or "sparse".
        Columns have mean 0 and variance 1.
        From an array, sparse matrix or DataFrame, the seed picks `n_samples` distinct rows and `n_features` adjacent
        columns, passing over constant ones. Columns are standardised over all rows; sparse ones are not centred.
    correlation : float in [0, 1), default=None
        None means 0.6 for "toeplitz", 0.5 for "equicorrelated" and 0.95 for "blocks". The others take none.
    density : float in (0, 1], default=None
        The share of stored entries, for "sparse". None means 0.01.
    signal : str or array-like of shape (n_nonzero,), default="equal"
        The sizes of the coefficients: "equal", "geometric", "mixed", "floor", "spike", "normal", "linear" or
        "decaying". The last is "equal" with a tail of 1/2, 1/4, ... times `amplitude` in the columns that follow;
        the tail is in `coef`, but not in `support`.
    amplitude : float, default=1.0
        The largest size; for "floor", the size in units of the noise floor; for "normal", the l1 norm.
    signs : {"mixed", "positive"}, default="mixed"
        With "mixed", half of the coefficients are negated.
    layout : {"random", "spaced", "first"}, default="random"
        The columns that have the non-zero coefficients.
    noise : float, default=None
        The standard deviation of the Gaussian noise: 1 if neither it nor `snr` is given.
    snr : float, default=None
        In place of `noise`: the population variance of `x @ coef` over the variance of the noise.
    outcome : {"continuous", "binary", "count"}, default="continuous"
        `x @ coef` is the mean, the log odds of a 1, or the logarithm of a Poisson mean. The last two take no `noise`,
        and `snr` scales the coefficients to give `x @ coef` that variance.
    random_state : int or None, default=0
        The seed. The support and signs do not depend on `n_samples`. None draws a new seed.

    Returns
    -------
    Problem
        X, y, the true coefficients, and a source of fresh rows.

    Examples
    --------
    >>> problem = make_problem(100, 500, 4, design="toeplitz", correlation=0.8)
    >>> problem.X.shape, problem.support.size
    ((100, 500), 4)
    >>> problem = make_problem(100, 7, 3, layout="spaced", signs="positive", snr=12)
    >>> problem.coef, problem.noise
    (array([1., 0., 0., 1., 0., 0., 1.]), 0.5)
    """
    seed = int(np.random.default_rng().integers(2**63)) if random_state is None else random_state
    _check_count("random_state", seed, 0)
    forget_scan(design)
    shape = n_samples, n_features, n_nonzero
    parameter, sizes = check_problem(
        *shape, design, correlation, density, signal, amplitude, signs, layout, noise, snr, seed, outcome
    )
    has_tail = isinstance(signal, str) and SIGNALS[signal].has_tail
    coef = _plant(np.random.default_rng([seed, 0]), n_features, sizes, layout, signs, has_tail)
    rng = np.random.default_rng([seed, 1])
    if isinstance(design, str):
        X, population = DESIGNS[design].draw(rng, n_samples, n_features, parameter), None
    else:
        X, population = sample_population(design, n_samples, n_features, rng)
        design = "data"
    if snr is not None:
        variance = _moments(coef, design, parameter, population)[1]
        if variance <= _CANCELLED * (coef @ coef):
            raise ValueError(f"With seed {seed} the signal's columns cancel each other, so no noise gives an snr.")
        noise = float(np.sqrt(variance / snr))
        if outcome != "continuous":
            coef, noise = coef / noise, 1.0
    noise = 1.0 if noise is None else noise
    y = draw_outcome(rng, X @ coef, outcome, noise)
    return Problem(X, y, coef, design, parameter, noise, seed, n_nonzero, population, outcome)


def check_problem(
    n_samples: int,
    n_features: int,
    n_nonzero: int,
    design: str | Matrix = "gaussian",
    correlation: float | None = None,
    density: float | None = None,
    signal: str | ArrayLike = "equal",
    amplitude: float = 1.0,
    signs: str = "mixed",
    layout: str = "random",
    noise: float | None = None,
    snr: float | None = None,
    seed: int = 0,
    outcome: str = "continuous",
) -> tuple[float, Array]:
    """Refuse impossible arguments, without drawing. Returns the design's parameter and the signal's sizes."""
    _check_count("n_samples", n_samples, 1)
    _check_count("n_features", n_features, 1)
    _check_count("n_nonzero", n_nonzero, 0)
    if n_nonzero > n_features:
        raise ValueError(f"n_nonzero ({n_nonzero}) cannot exceed n_features ({n_features}).")
    check_choice("outcome", outcome, OUTCOMES)
    if outcome != "continuous" and noise is not None:
        raise ValueError(f"A {outcome} outcome has its own noise. Set the signal's strength by amplitude or snr.")
    if snr is not None:
        _check_snr(snr, noise, signal, n_nonzero)
    noise = 1.0 if noise is None else noise
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise must be a finite standard deviation of at least 0, got {noise!r}.")
    check_choice("signs", signs, ("mixed", "positive"))
    check_choice("layout", layout, LAYOUTS)
    if isinstance(design, str):
        parameter = _design_parameter(design, correlation, density)
        entries = int(n_samples) * int(n_features) * (2 * parameter if design == "sparse" else 1)
    else:
        if correlation is not None or density is not None:
            raise ValueError("A design from data takes no correlation or density: it has those of its own columns.")
        check_matrix(design, n_samples, n_features)
        column = 2 * design.nnz / design.shape[1] if sparse.issparse(design) else design.shape[0]
        parameter, entries = 0.0, column * int(n_features)
    _check_memory(8 * (entries + n_samples + n_features), n_samples, n_features)
    return parameter, _sizes(signal, n_nonzero, amplitude, noise_floor(n_samples, n_features, noise), seed)


def _check_count(name: str, count: int, least: int) -> None:
    if not isinstance(count, Integral) or int(count) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, got {count!r}.")


def _check_snr(snr: float, noise: float | None, signal: str | ArrayLike, n_nonzero: int) -> None:
    if noise is not None:
        raise ValueError("Give noise or snr, not both: snr sets the noise.")
    if not isinstance(snr, Real) or not float(snr) > 0:
        raise ValueError(f"snr must be a positive number, got {snr!r}.")
    if n_nonzero == 0:
        raise ValueError("snr needs a signal, but n_nonzero is 0. Give noise instead.")
    if isinstance(signal, str) and signal in SIGNALS and SIGNALS[signal].needs_noise:
        raise ValueError(f"The {signal} signal is sized by the noise floor, so give noise instead of snr.")


def _plant(rng: np.random.Generator, d: int, sizes: Array, layout: str, signs: str, has_tail: bool) -> Array:
    def signed(values: Array) -> Array:
        return values * rng.permutation((-1.0) ** np.arange(values.size)) if signs == "mixed" else values

    coef = np.zeros(d)
    support = LAYOUTS[layout].columns(d, sizes.size, rng)
    coef[support] = signed(sizes)
    if has_tail and support.size:
        columns, shares = halving_tail(support, d)
        coef[columns] = signed(sizes[-1] * shares)
    return coef


def _moments(w: Array, design: str, parameter: float, population: Population | None) -> tuple[Any, Any]:
    """The mean and the variance of `x @ w` for a new row x."""
    return (0.0, DESIGNS[design].variance(w, parameter)) if population is None else population.moments(w)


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
