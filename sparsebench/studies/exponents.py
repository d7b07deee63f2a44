"""Power laws, fitted to runs that were repeated over seeds."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from sparsebench.harness.uncertainty import half_interval, mean_standard_error


class Exponent(NamedTuple):
    """A log-log slope and its 95% interval."""

    exponent: float
    low: float
    high: float


def fit_exponent(rows: pd.DataFrame, x: str, y: str) -> Exponent:
    """The exponent of the column y in the column x: the mean of each seed's least-squares slope of the logarithms.

    The runs of one seed share a signal, so only seeds are independent, and the interval is Student's over them. With
    one seed, or no `seed` column, it comes from the residuals. A missing or zero measurement leaves no exponent.

    Parameters
    ----------
    rows : DataFrame
        The measurements, such as those that `run_study` returns.
    x : str
        The column that was varied.
    y : str
        The column that was measured.

    Returns
    -------
    exponent : float
        The first field of a named tuple, whose fields are all NaN if there is no exponent.
    low : float
        The lower end of its 95% interval.
    high : float
        The upper end.

    Examples
    --------
    >>> rows = pd.DataFrame({"seed": [0, 0, 1, 1], "n": [1, 4, 1, 4], "cost": [1, 8, 3, 24]})
    >>> round(fit_exponent(rows, "n", "cost").exponent, 6)
    1.5
    """
    if _obstacle(rows, x, y):
        return Exponent(np.nan, np.nan, np.nan)
    fits = [stats.linregress(np.log(run[x].astype(float)), np.log(run[y].astype(float))) for run in _by_seed(rows, x)]
    slopes = [fit.slope for fit in fits]
    if len(fits) > 1:
        half = half_interval(mean_standard_error(slopes), len(fits) - 1)
    else:
        half = half_interval(fits[0].stderr, len(rows) - 2)
    mean = float(np.mean(slopes))
    return Exponent(mean, mean - half, mean + half)


def exponent_row(rows: pd.DataFrame, x: str, y: str) -> dict[str, Any]:
    """A row of a table of exponents. Its note says why it has none."""
    rows = rows[rows[x] > 0]
    fit = fit_exponent(rows, x, y)
    figures = {"exponent": fit.exponent, "low_95": fit.low, "high_95": fit.high}
    return {"measure": y, "against": x, **figures} | ({"note": note} if (note := _obstacle(rows, x, y)) else {})


def _by_seed(rows: pd.DataFrame, x: str) -> list[pd.DataFrame]:
    """The runs of each seed that has two values of x. If none has, no two runs share a signal, and all are one."""
    runs = [run for _, run in rows.groupby("seed") if run[x].nunique() > 1] if "seed" in rows else []
    return runs or [rows]


def _obstacle(rows: pd.DataFrame, x: str, y: str) -> str:
    if rows[x].nunique() < 2 or not (rows[x] > 0).all():
        return f"{x} needs two or more values, all positive"
    usable = int(rows[y].between(0, np.inf, inclusive="neither").sum()) if y in rows else 0
    return "" if usable == len(rows) else f"{len(rows) - usable} of {len(rows)} runs have no positive {y}"
