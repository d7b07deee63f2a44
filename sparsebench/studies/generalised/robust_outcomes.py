"""The part of the study `robustness` for binary outcomes and counts: its problems, with y drawn anew."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.preprocessing import StandardScaler

from sparsebench.common import Array
from sparsebench.harness.cells import Cell, cell
from sparsebench.harness.measure import Row
from sparsebench.harness.outcomes import deviances
from sparsebench.harness.solvers import SOLVERS
from sparsebench.problems.mixture import mixed_problem
from sparsebench.problems.outcomes import draw_outcome
from sparsebench.studies.study import Claim, measured_on, targets
from sparsebench.studies.tools import geometric_mean

SOLVER_OF = {"binary": "logistic-cv", "count": "poisson-cv"}
_MEANS: dict[str, Any] = {"binary": special.expit, "count": np.exp}
# Effects are scaled down to keep eta within these: classes that all but separate, and counts up to thousands.
_MOST_SPREAD, _MOST_ETA = {"binary": 5.0, "count": 1.5}, {"binary": np.inf, "count": 7.5}
_FIRST_SEED, _PROBLEMS_A_CELL, _LEAST_ROWS = 400_000, 25, 40
_TAIL = 2.0


def _one(seed: int, outcome: str) -> list[Row]:
    """No row if y came out constant."""
    problem, rng = mixed_problem(seed), np.random.default_rng([seed, 18])
    signals = np.vstack([problem.X, problem.X_test]) @ problem.coef
    signals -= signals.mean()
    excess = max(1.0, signals.std() / _MOST_SPREAD[outcome], signals.max() / _MOST_ETA[outcome])
    etas = rng.normal() + signals / excess
    y, y_test = np.split(draw_outcome(rng, etas, outcome, 1.0), [len(problem.X)])
    if y.size < _LEAST_ROWS or not np.ptp(y):
        return []
    scaler, model = StandardScaler().fit(problem.X), SOLVERS[SOLVER_OF[outcome]].make()
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(scaler.transform(problem.X), y, problem.weight)

    def deviance(mean: Array | float) -> float:
        return float(
            deviances(y_test, np.clip(mean, 1e-15, 1 - 1e-15 if outcome == "binary" else None), outcome).mean()
        )

    fitted = scaler.transform(problem.X_test) @ model.coef_.ravel() + model.intercept_
    over_mean = deviance(_MEANS[outcome](np.minimum(fitted, 100))) / deviance(np.average(y, weights=problem.weight))
    labels = {"call": outcome, "solver": SOLVER_OF[outcome], "seed": seed, **problem.traits}
    return [labels | {"over_mean": over_mean, "warned": int(bool(caught))}]


def problems(first: int) -> list[Row]:
    """Both outcomes, on a few problems from this seed on."""
    return [row for seed in range(first, first + _PROBLEMS_A_CELL) for kind in SOLVER_OF for row in _one(seed, kind)]


def cells(full: bool) -> list[Cell]:
    """A thousand problems, or 150."""
    return [cell(problems, first=_FIRST_SEED + i) for i in range(0, 1000 if full else 150, _PROBLEMS_A_CELL)]


def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Test deviance over that of predicting the mean."""
    groups = rows[rows["call"].isin(list(SOLVER_OF))].groupby("solver", sort=False)
    table = groups.agg(
        problems=("seed", "size"),
        geometric_mean=("over_mean", geometric_mean),
        median=("over_mean", "median"),
        share_over_tail=("over_mean", lambda ratios: np.mean(~(ratios <= _TAIL))),
        most=("over_mean", "max"),
        warned=("warned", "sum"),
    )
    return {"other outcomes": table.reset_index()}


def claims(rows: pd.DataFrame) -> list[Claim]:
    """That each converges, and is seldom far worse than no model."""
    table, found = tables(rows)["other outcomes"].set_index("solver").reindex(list(SOLVER_OF.values())), []
    for name, line in table.iterrows():
        found += measured_on(
            f"{line['problems']:g} unlike problems of {_LEAST_ROWS} rows or more, a seed each",
            Claim(f"{name} always converges", "The problems on which it warned", line["warned"], high=0),
            Claim(
                f"{name}'s deviance is seldom over {_TAIL:g} times the mean's",
                f"The share of problems on which its test deviance is over {_TAIL:g} times that of the mean",
                line["share_over_tail"],
                high=0.05,
            ),
        )
    return targets("accuracy", *found)
