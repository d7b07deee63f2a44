"""Checking the arguments of `make_problem` without drawing anything."""

from numbers import Integral, Real

import numpy as np
import psutil
from numpy.typing import ArrayLike
from scipy import sparse

from sparsebench.common import Array, Matrix, check_choice
from sparsebench.problems.designs import DESIGNS
from sparsebench.problems.outcomes import OUTCOMES
from sparsebench.problems.population import check_matrix
from sparsebench.problems.signals import LAYOUTS, SIGNALS, noise_floor

# X, the test rows and one solver's own copy must fit together.
_COPIES = 3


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
    check_count("n_samples", n_samples, 1)
    check_count("n_features", n_features, 1)
    check_count("n_nonzero", n_nonzero, 0)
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


def check_count(name: str, count: int, least: int) -> None:
    """Refuse anything but an integer of at least `least`."""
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
