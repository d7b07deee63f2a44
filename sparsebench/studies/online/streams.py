"""Running online learners on the streams of Gaillard and Wintenberger's experiments."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from sparsebench.estimators.online.ball_learners import BOA, ExponentiatedGradient
from sparsebench.estimators.online.rda import RDA
from sparsebench.estimators.online.saew import SAEW
from sparsebench.harness.measure import Row
from sparsebench.harness.metrics import squared_error
from sparsebench.problems.generator import Problem, make_problem
from sparsebench.studies.tools import average, exponent

_CLASSES: dict[str, Any] = {"saew": SAEW, "boa": BOA, "rda": RDA, "eg": ExponentiatedGradient}
LONG = sorted(
    {
        *np.geomspace(100, 1e4, 9).round().astype(int).tolist(),
        *np.geomspace(1e4, 1e5, 11).round().astype(int).tolist(),
        20_000,
    }
)


def paper_problem(seed: int, n: int = 1, d: int = 500, k: int = 5, noise: float = 0.1, **options: Any) -> Problem:
    """Gaussian coefficients of l1 norm 1."""
    return make_problem(n, d, k, signal="normal", noise=noise, random_state=seed, **options)


def learner(label: str, **parameters: Any) -> Any:
    """The class that the label's first word names, as published: no intercept and no scaling."""
    return _CLASSES[label.split()[0]](**{"fit_intercept": False, "store_plays": True} | parameters)


def follow(part: str, seed: int, marks: list[int], learners: dict[str, dict[str, Any]], **setting: Any) -> list[Row]:
    """Each learner's log squared error and cumulative excess risk after each number of rows in `marks`."""
    problem = paper_problem(seed, **setting)
    models = {label: learner(label, **parameters) for label, parameters in learners.items()}
    risks, inside, rows, seen = dict.fromkeys(models, 0.0), dict.fromkeys(models, True), [], 0
    for X, y in problem.stream(marks[-1], 500):
        cuts = [mark - seen for mark in marks if seen < mark < seen + y.size]
        for piece, targets in zip(np.split(X, cuts), np.split(y, cuts), strict=True):
            seen += targets.size
            for label, model in models.items():
                model.partial_fit(piece, targets)
                quantile = model.quantile if model.loss == "pinball" else None
                risks[label] += problem.excess_risk(model.plays_, model.play_intercepts_, quantile).sum()
                if isinstance(model, SAEW):
                    inside[label] &= bool(np.abs(model.center_ - problem.coef).sum() <= model.radius_ * (1 + 1e-9))
                if seen in marks:
                    row = {"part": part, "solver": label, "seed": seed, "n_samples": seen, "n_features": X.shape[1]}
                    rows.append(
                        row | {"cumulative_risk": risks[label], "inside": int(inside[label])} | scores(model, problem)
                    )
    return rows


def scores(model: Any, problem: Problem) -> Row:
    """The log squared error, the intercept's included, and SAEW's restarts."""
    quantile = getattr(model, "quantile", 0.5) if getattr(model, "loss", "") == "pinball" else 0.5
    level = problem.noise * ndtri(quantile)
    row = {"log_error": np.log(squared_error(model.coef_, problem.coef) + (model.intercept_ - level) ** 2)}
    if isinstance(model, SAEW):
        row |= {"restarts": model.restarts_.size, "first_restart": next(iter(model.restarts_), np.nan)}
    return row


def mean(
    rows: pd.DataFrame, part: str, column: str = "log_error", by: str = "solver", at: int | None = None
) -> pd.Series:
    """The mean over seeds, at the end of the stream or after `at` rows. NaN if a seed's value is missing."""
    rows = rows[rows["part"] == part]
    return rows[rows["n_samples"] == (at or rows["n_samples"].max())].groupby(by)[column].agg(average)


def slopes(rows: pd.DataFrame, part: str) -> pd.DataFrame:
    """By solver, the log-log slopes over rows 10,000 to 100,000 of the error, the risk of a step, and its sum."""
    late = rows[(rows["part"] == part) & (rows["n_samples"] >= 10_000) & (rows["n_samples"] != 20_000)]
    means, fitted = late.groupby(["solver", "n_samples"])[["log_error", "cumulative_risk"]].agg(average), {}
    for solver in means.index.unique("solver"):
        error, total = np.exp(means.loc[solver, "log_error"]), means.loc[solver, "cumulative_risk"]
        step = (total.diff() / total.index.to_series().diff()).iloc[1:]
        fitted[solver] = {"error": exponent(error), "step": exponent(step), "cumulative": exponent(total)}
    return pd.DataFrame(fitted).T
