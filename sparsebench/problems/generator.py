"""The one seeded generator behind every study and benchmark."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from sparsebench.common import Array, Matrix
from sparsebench.problems.arguments import check_count, check_problem
from sparsebench.problems.designs import DESIGNS
from sparsebench.problems.outcomes import draw_outcome
from sparsebench.problems.population import Moments, Population, forget_scan, sample_population
from sparsebench.problems.signals import LAYOUTS, SIGNALS, halving_tail, minimax_error, noise_floor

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
        return float(self._moments(self.coef).variance / self.noise**2) if self.noise else np.inf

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
        check_count("chunk_size", chunk_size, 1)
        rng = np.random.default_rng([self.seed, 3])
        for start in range(0, n_samples, chunk_size):
            yield self._draw(rng, min(chunk_size, n_samples - start))

    def relative_risk(self, coef: ArrayLike) -> Any:
        """`(w - b)' S (w - b) / b' S b`, with b the truth and S the rows' covariance, for one w or a row of them each.

        It is 0 for the truth and 1 for all zeros, and NaN if there is no signal.
        """
        return self._moments(coef - self.coef).variance / (self._moments(self.coef).variance or np.nan)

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

    def _moments(self, w: ArrayLike) -> Moments:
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
    check_count("random_state", seed, 0)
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
        variance = _moments(coef, design, parameter, population).variance
        if variance <= _CANCELLED * (coef @ coef):
            raise ValueError(f"With seed {seed} the signal's columns cancel each other, so no noise gives an snr.")
        noise = float(np.sqrt(variance / snr))
        if outcome != "continuous":
            coef, noise = coef / noise, 1.0
    noise = 1.0 if noise is None else noise
    y = draw_outcome(rng, X @ coef, outcome, noise)
    return Problem(X, y, coef, design, parameter, noise, seed, n_nonzero, population, outcome)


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


def _moments(w: Array, design: str, parameter: float, population: Population | None) -> Moments:
    """The mean and the variance of `x @ w` for a new row x."""
    return Moments(0.0, DESIGNS[design].variance(w, parameter)) if population is None else population.moments(w)
