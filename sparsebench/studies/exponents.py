"""Power laws, fitted to runs that were repeated over seeds."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats


class Exponent(NamedTuple):
    """A log-log slope and its 95% interval."""

    exponent: float
    low: float
    high: float


def fit_exponent(rows: pd.DataFrame, x: str, y: str) -> Exponent:
    """The mean of each seed's least-squares slope. The runs of one seed share a signal, so only seeds are independent.

    A missing measurement leaves no exponent.

    Examples
    --------
    >>> rows = pd.DataFrame({"seed": [0, 0, 1, 1], "n": [1, 4, 1, 4], "cost": [1, 8, 3, 24]})
    >>> round(fit_exponent(rows, "n", "cost").exponent, 6)
    1.5
    """
    slopes = pd.Series([stats.linregress(np.log(run[x]), np.log(run[y])).slope for _, run in rows.groupby("seed")])
    mean, half = slopes.mean(skipna=False), stats.t.ppf(0.975, len(slopes) - 1) * slopes.sem(skipna=False)
    return Exponent(float(mean), float(mean - half), float(mean + half))
