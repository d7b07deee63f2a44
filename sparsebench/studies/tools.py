"""Statistics and fits that several studies share."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from sparsebench.common import Array
from sparsebench.estimators.penalised.paths import lasso_path
from sparsebench.harness.hitting import literal, quiet
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import alpha_max, squared_error
from sparsebench.harness.tasks import problem_labels
from sparsebench.problems.generator import Problem

DESCENT, LASSO, ORACLE = "hadamard-increasing", "oracle-lasso", "oracle-least-squares"


class Line(NamedTuple):
    """A fitted slope, and the share of variance that the line explains."""

    slope: float
    r_squared: float


def fit_line(x: Any, y: Any) -> Line:
    """Least squares of y on x."""
    fit = stats.linregress(x, y)
    return Line(fit.slope, fit.rvalue**2)


def exponent(values: pd.Series) -> float:
    """The log-log slope of a series on its index."""
    return fit_line(np.log(values.index.astype(float)), np.log(values)).slope


def select(rows: pd.DataFrame, **equal: Any) -> pd.DataFrame:
    """The rows with these values."""
    for name, value in equal.items():
        rows = rows[rows[name] == value]
    return rows


def seed_count(rows: pd.DataFrame, **equal: Any) -> int:
    """The number of seeds among the rows with these values."""
    return select(rows, **equal)["seed"].nunique()


def median(rows: pd.DataFrame, column: str, by: Any = None, **equal: Any) -> Any:
    """The median of a column over the rows with these values, for each value of `by` if given.

    A missing measurement makes it NaN, and so fails the claim.
    """
    rows = select(rows, **equal)
    if by is None:
        return rows[column].median(skipna=False)
    return rows.groupby(by)[column].agg(lambda values: values.median(skipna=False))


def average(values: pd.Series) -> float:
    """The mean, or NaN if a value is missing; pandas would leave that value out."""
    return values.mean(skipna=False)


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


def oracle_lasso(problem: Problem) -> Array:
    """The Lasso at the alpha of least true error, which favours it."""
    X, y = problem.X, problem.y
    top, least = alpha_max(X, y, centre=False), 0.4 * problem.noise / np.sqrt(y.size)
    path = lasso_path(X, y, alphas=np.geomspace(top, min(least, top / 2), 80), tol=1e-6)[1]
    return path[:, ((path.T - problem.coef) ** 2).sum(axis=1).argmin()]


def descent_against_lasso(problem: Problem, max_iter: int = 20_000, **labels: Any) -> list[Row]:
    """The squared errors of increasing steps with a holdout stop, the best Lasso, and the true support."""
    support, fitted = problem.support, np.zeros(problem.coef.size)
    fitted[support] = np.linalg.lstsq(problem.X[:, support], problem.y)[0]
    with quiet():
        descent = holdout_descent(problem, max_iter=max_iter).coef_
    rows = []
    for solver, coef in {DESCENT: descent, LASSO: oracle_lasso(problem), ORACLE: fitted}.items():
        scores = {"squared_error": squared_error(coef, problem.coef), "off_support": off_support(coef, problem)}
        rows.append({"solver": solver, **problem_labels(problem), **labels, **scores})
    return rows


def error_ratio(rows: pd.DataFrame, over: str, by: Any = None, **equal: Any) -> Any:
    """The median error of descent over that of another solver."""
    errors = [median(rows, "squared_error", by, solver=solver, **equal) for solver in (DESCENT, over)]
    return errors[0] / errors[1]


def off_support(coef: Array, problem: Problem) -> float:
    """The largest entry where the truth is zero."""
    return float(np.abs(coef[problem.coef == 0]).max())


def successive_ratios(values: Any) -> Array:
    """Each value over the one before it; all are under 1 if the values fall throughout."""
    values = np.asarray(values, float)
    return values[1:] / values[:-1]


def curve(x: Any, values: dict[str, Any], x_name: str, **labels: Any) -> list[Row]:
    """Rows for plotting some series against x."""
    return [{**labels, x_name: at, **{name: series[i] for name, series in values.items()}} for i, at in enumerate(x)]
