"""The uncertainty of a median."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc


def median_standard_error(values: ArrayLike) -> float:
    """The bootstrap's standard error, in the closed form of Maritz and Jarrett (1978). NaN for one value.

    Examples
    --------
    >>> round(median_standard_error([1.0, 2.0, 3.0]), 3)
    0.72
    """
    ordered = np.sort(np.asarray(values, float))
    if ordered.size < 2:
        return np.nan
    middle = (ordered.size + 1) / 2
    chance_of_being_the_median = np.diff(betainc(middle, middle, np.linspace(0, 1, ordered.size + 1)))
    deviations = ordered - chance_of_being_the_median @ ordered
    return float(np.sqrt(chance_of_being_the_median @ deviations**2))
