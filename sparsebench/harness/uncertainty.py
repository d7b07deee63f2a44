"""Standard errors, and the tests that tell a difference from a tie."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, stdtrit

LEVEL = 0.05  # of a verdict that one is worse; each t-test is one-sided at half of it
_RESOLUTION = 1e-3  # tables show three figures, so a smaller relative difference is a tie however steady it is


def median_standard_error(values: ArrayLike) -> float:
    """The bootstrap's standard error, in the closed form of Maritz and Jarrett (1978). NaN for one value.

    Examples
    --------
    >>> round(median_standard_error([1.0, 2.0, 3.0]), 3)
    0.72
    """
    ordered = np.sort(np.asarray(values, float))
    if ordered.size < 2 or not np.isfinite(ordered).all():
        return np.nan
    middle = (ordered.size + 1) / 2
    chance_of_being_the_median = np.diff(betainc(middle, middle, np.linspace(0, 1, ordered.size + 1)))
    deviations = ordered - chance_of_being_the_median @ ordered
    return float(np.sqrt(chance_of_being_the_median @ deviations**2))


def mean_standard_error(values: ArrayLike, independent: int | None = None) -> float:
    """The standard error of a mean that is worth `independent` values, by default all. NaN for one value."""
    sample = np.asarray(values, float)
    return float(sample.std(ddof=1) / np.sqrt(independent or sample.size)) if sample.size > 1 else np.nan


def half_interval(standard_error: float, freedom: float) -> float:
    """Half the width of Student's 95% interval. NaN with no degree of freedom."""
    return float(stdtrit(freedom, 1 - LEVEL / 2) * standard_error)


def is_larger_in_pairs(values: ArrayLike, reference: ArrayLike, independent: int | None = None) -> bool:
    """Whether a paired t-test finds `values` above `reference`, in their differences or in their ratios.

    A few pairs can show a gap on the scale on which it is steady: a bias adds to an error, and a slower method
    multiplies a time. One pair is taken at its word.
    """
    log_ratios = _log(values) - _log(reference)
    differences = np.subtract(values, reference) / (np.mean(np.add(values, reference)) / 2 or 1.0)
    pairs = independent or differences.size
    return any(
        _is_positive(gaps.mean(), mean_standard_error(gaps, pairs), pairs - 1) for gaps in (differences, log_ratios)
    )


def is_larger(values: ArrayLike, reference: ArrayLike) -> bool:
    """A t-test of the logarithms of unpaired samples. Their variances are pooled, so one may be a single value."""
    first, second = _log(values), _log(reference)
    freedom = first.size + second.size - 2
    variance = (first.size * first.var() + second.size * second.var()) / max(freedom, 1)
    return _is_positive(first.mean() - second.mean(), np.sqrt(variance / first.size + variance / second.size), freedom)


def _log(values: ArrayLike) -> np.ndarray:
    return np.log(np.maximum(np.asarray(values, float), np.finfo(float).tiny))


def _is_positive(difference: float, standard_error: float, freedom: int) -> bool:
    margin = half_interval(standard_error, freedom) if freedom else 0.0
    return bool(difference > max(margin, _RESOLUTION))
