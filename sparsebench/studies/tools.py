"""Statistics and fits that several studies share."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from sparsebench.harness.hitting import literal
from sparsebench.problems.generator import Problem


class Line(NamedTuple):
    """A fitted slope, its 95% interval, and the share of variance that the line explains."""

    slope: float
    low: float
    high: float
    r_squared: float


def fit_line(x: Any, y: Any) -> Line:
    """Least squares of y on x."""
    fit = stats.linregress(x, y)
    half = stats.t.ppf(0.975, max(len(x) - 2, 1)) * fit.stderr
    return Line(fit.slope, fit.slope - half, fit.slope + half, fit.rvalue**2)


def exponent(values: pd.Series) -> float:
    """The log-log slope of a series on its index."""
    return fit_line(np.log(values.index.astype(float)), np.log(values)).slope


def median(rows: pd.DataFrame, column: str, by: Any = None, **equal: Any) -> Any:
    """The median of a column over the rows with these values, for each value of `by` if given.

    A missing measurement makes it NaN, and so fails the claim.
    """
    for name, value in equal.items():
        rows = rows[rows[name] == value]
    if by is None:
        return rows[column].median(skipna=False)
    return rows.groupby(by)[column].agg(lambda values: values.median(skipna=False))


def geometric_mean(values: Any) -> float:
    """NaN if there are no values, or one is missing."""
    return float(np.exp(np.mean(np.log(np.asarray(values, float))))) if len(values) else np.nan


def with_extra_rows(model: Any, problem: Problem) -> Any:
    """Fit with a holdout stop on n / 4 further rows, as the authors do."""
    n = problem.y.size
    X, y = problem.test_rows(n // 4)
    model.set_params(early_stopping=True, cv=[(np.arange(n), np.arange(n, n + y.size))])
    return model.fit(np.vstack([problem.X, X]), np.append(problem.y, y))


def holdout_descent(problem: Problem, schedule: str = "increasing", max_iter: int = 200_000, **overrides: Any) -> Any:
    """The talk's recursion, stopped on extra rows."""
    return with_extra_rows(literal(problem, schedule, max_iter, **overrides), problem)
